"""Continuing a journal of format 1, which migrates it."""

import contextlib
import itertools
import json
import signal
import sqlite3
import subprocess
import sys
from pathlib import Path

import pytest

import racing
from racing.errors import JournalError
from racing.execution.in_process import InProcessExecutor
from racing.journal.database import connect_for_writing
from racing.runs import Status
from tests.fixtures import ROOT
from tests.journal.examples.projects import (
    CASES,
    EXAMPLES,
    TUNING_CASES,
    create_project,
    dump_journal,
    invoke_cli,
    restore_journal,
)
from tests.methods.helpers import interrupt_periodically, list_used_costs, list_used_runs


@pytest.fixture(autouse=True)
def enter_temporary_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("racing.cli.running.write_report", lambda result: None)  # it is slow


@pytest.fixture
def submitted_runs(monkeypatch):
    runs, submit = [], InProcessExecutor.submit

    def record_and_submit(executor, batch):
        runs.extend(run for run, _ in batch)
        submit(executor, batch)

    monkeypatch.setattr(InProcessExecutor, "submit", record_and_submit)
    return runs


def restore_project(case, state):
    """Return the arguments that continue the stored journal."""
    Path("run/journal.sqlite").unlink(missing_ok=True)
    restore_journal(EXAMPLES / f"format_1/{case}_{state}.sql", Path("run"))
    if case == "ablation" and not Path("tuned").exists():
        restore_journal(EXAMPLES / "format_1/ablation_tuned.sql", Path("tuned"))
    return create_project(case, Path())


def continue_journal(*arguments):
    invocation = invoke_cli(*arguments, "--keep-results")
    assert invocation.exit_code == 0, invocation.output
    return racing.load("run")


def assert_continues(result, old_records, submitted_runs):
    """The old runs are kept, counted and not repeated, and the budget holds."""
    old_used = sorted((record for record in old_records if record.step), key=lambda r: r.step)
    used, budget = list_used_runs(result), result.experiment.budgets[-1]
    assert result.finished
    assert [record.run for record in used[: len(old_used)]] == [record.run for record in old_used]
    assert len({record.run for record in used}) == len(used) == result.evaluations
    completed = {r.run[:3] for r in old_records if r.outcome.status is not Status.CAPPED}
    assert not completed & {run[:3] for run in submitted_runs}
    if result.experiment.budget_unit == "runs":
        assert len(old_used) < result.evaluations <= budget
    else:
        assert 0.9 * budget <= sum(record.outcome.time for record in used) <= budget + 5


def assert_right_winner(case, result):
    if case == "scenario":
        assert result.best == {"n": 4, "k": 1}
    else:
        assert abs(result.best["x"] - 0.3) + result.best.get("y", 0) < 0.21  # the default has 0.5


@pytest.mark.parametrize("state", ["finished", "unfinished"])
@pytest.mark.parametrize("case", CASES)
def test_refusal_names_keep_results_and_leaves_file_unchanged(case, state):
    arguments = restore_project(case, state)
    content = Path("run/journal.sqlite").read_bytes()
    invocation = invoke_cli(*arguments)
    assert invocation.exit_code == 1
    assert "--keep-results" in invocation.stderr
    assert Path("run/journal.sqlite").read_bytes() == content


@pytest.mark.parametrize("case", CASES)
def test_unfinished_journal_continues(case, submitted_runs):
    arguments = restore_project(case, "unfinished")
    old_records = list(racing.load("run").journal.read_runs())
    result = continue_journal(*arguments)
    assert_continues(result, old_records, submitted_runs)
    if case in TUNING_CASES:
        assert_right_winner(case, result)
    else:
        shown = json.loads(invoke_cli("show", "run", "--json").stdout)
        expected = json.loads((EXAMPLES / f"format_1/{case}_finished.json").read_text())["show"]
        assert shown.get("means") == expected.get("means")
        assert [s["config"] for s in shown.get("steps", ())] == [
            s["config"] for s in expected.get("steps", ())
        ]


@pytest.mark.slow
@pytest.mark.parametrize("case", CASES)
def test_continuation_can_be_interrupted(case):
    expected = continue_journal(*restore_project(case, "unfinished"))
    expected_costs, expected_events = list_used_costs(expected), expected.journal.read_events()
    arguments = restore_project(case, "unfinished")
    with interrupt_periodically(3):
        assert invoke_cli(*arguments, "--keep-results").exit_code == 130
        assert invoke_cli(*arguments).exit_code == 130
    assert invoke_cli(*arguments).exit_code == 0
    result = racing.load("run")
    assert (result, result.journal.read_events()) == (expected, expected_events)
    assert repr(list_used_costs(result)) == repr(expected_costs)  # a failure's cost is NaN


@pytest.mark.parametrize("case", CASES)
def test_finished_journal_needs_no_new_run(case, submitted_runs):
    arguments = restore_project(case, "finished")
    shown = invoke_cli("show", "run", "--json").stdout
    assert invoke_cli(*arguments, "--keep-results").stdout == shown
    assert invoke_cli(*arguments).stdout == shown
    assert not submitted_runs


@pytest.mark.slow
@pytest.mark.parametrize("case", [*TUNING_CASES, "comparison"])
def test_finished_journal_continues_under_larger_budget(case, submitted_runs):
    arguments = restore_project(case, "finished")
    arguments += ["--seeds", "3"] if case == "comparison" else ["--budget", "160"]
    old_records = list(racing.load("run").journal.read_runs())
    result = continue_journal(*arguments)
    assert_continues(result, old_records, submitted_runs)
    if case in TUNING_CASES:
        assert_right_winner(case, result)
    submitted_runs.clear()
    assert continue_journal(*arguments) == result
    assert not submitted_runs


def test_error_at_any_statement_of_migration_loses_nothing(monkeypatch):
    file = restore_journal(EXAMPLES / "format_1/evaluator_finished.sql", Path("run"))
    original, expected, connect = dump_journal(file), racing.load("run"), sqlite3.connect

    def connect_until_limit(*arguments, **options):
        connection, statement_numbers = connect(*arguments, **options), itertools.count()

        def interrupt_at_limit(statement):
            if next(statement_numbers) == limit:
                connection.interrupt()

        connection.set_trace_callback(interrupt_at_limit)
        return connection

    for limit in itertools.count():  # noqa: B007
        with monkeypatch.context() as patch, contextlib.suppress(JournalError):
            patch.setattr(sqlite3, "connect", connect_until_limit)
            connect_for_writing(file).close()
        if (dump := dump_journal(file)) != original:
            break
    assert limit > 50
    assert "user_version = 2" in dump
    assert racing.load("run") == expected


KILLED_MIGRATION = """
import os, signal, sqlite3, sys
from pathlib import Path
from racing.journal.database import connect_for_writing

def connect(*arguments, connect=sqlite3.connect, **options):
    connection = connect(*arguments, **options)
    connection.execute("PRAGMA cache_size = 1")  # so that uncommitted pages reach the file
    connection.set_trace_callback(
        lambda statement: statement.startswith(sys.argv[1]) and os.kill(os.getpid(), signal.SIGKILL)
    )
    return connection

sqlite3.connect = connect
connect_for_writing(Path(sys.argv[2]))
"""


@pytest.mark.slow
@pytest.mark.parametrize("statement", ["DROP TABLE runs_1", "COMMIT"])
def test_sigkill_during_migration_loses_nothing(statement):
    arguments = restore_project("evaluator", "finished")
    file, expected = Path("run/journal.sqlite").resolve(), racing.load("run")
    original = file.read_bytes()
    command = [sys.executable, "-c", KILLED_MIGRATION, statement, file]
    assert subprocess.run(command, cwd=ROOT).returncode == -signal.SIGKILL
    assert (content := file.read_bytes()) != original
    assert racing.load("run") == expected
    assert file.read_bytes() == content
    assert continue_journal(*arguments) == expected
