import contextlib
import errno
import fcntl
import os
import sqlite3
from pathlib import Path

import pytest

from racing import RacingError, tune
from racing.directories import lock_directory
from racing.plan import ExperimentPlan
from tests.fixtures import make_bowl_study

STUDY = make_bowl_study(budget=20)


@pytest.fixture(autouse=True)
def enter_temporary_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def select_directory(observer=pytest.fail):
    return ExperimentPlan(STUDY.experiment, 0, None, False).select_directory("study", observer)


def test_concurrent_commands_get_separate_directories():
    first, second = select_directory(), select_directory()
    with lock_directory(first):
        third = select_directory()
    assert [first.name, second.name, third.name] == ["study-1", "study-2", "study-3"]


def test_number_taken_after_listing_is_skipped(monkeypatch):
    select_directory()
    monkeypatch.setattr(Path, "iterdir", lambda directory: iter(()))
    assert select_directory().name == "study-2"


def test_directory_that_cannot_be_created_is_reported():
    Path("race-runs").symlink_to("missing")
    with pytest.raises(RacingError, match="Cannot create"), lock_directory(select_directory()):
        pass


@pytest.mark.parametrize("code", [errno.ENOLCK, errno.EOPNOTSUPP])
def test_file_system_without_locks_is_named(monkeypatch, code):
    def fail_to_lock(*arguments):
        raise OSError(code, os.strerror(code))

    monkeypatch.setattr(fcntl, "flock", fail_to_lock)
    with pytest.raises(RacingError, match="support locking"), lock_directory(Path("run")):
        pass


@pytest.mark.parametrize(
    "statement",
    [
        None,
        "DELETE FROM metadata",
        "DELETE FROM metadata WHERE key = 'provenance'",
        "UPDATE metadata SET json = '{}' WHERE key = 'experiment'",
        "UPDATE runs SET status = 'unknown'",
        "UPDATE configs SET point = '['",
        "UPDATE decisions SET json = '['",
        "DROP TABLE runs",
    ],
)
def test_damaged_journal_is_named(statement):
    file = tune(STUDY, workers=0, out=select_directory()).out / "journal.sqlite"
    if statement is None:
        os.truncate(file, file.stat().st_size // 2)
    else:
        with contextlib.closing(sqlite3.connect(file)) as connection, connection:
            connection.execute(statement)
    with pytest.raises(RacingError, match=r"study-1/journal\.sqlite"):
        tune(STUDY, workers=0, out=select_directory())


def test_empty_journal_is_named():
    (select_directory() / "journal.sqlite").touch()
    messages = []
    assert select_directory(messages.append).name == "study-2"
    assert "study-1/journal.sqlite is empty" in messages[0].text
