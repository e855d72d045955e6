import contextlib
import json
import os
import random
import resource
import shutil
import signal
import sqlite3
import subprocess
import sys
import tempfile

import optuna
import pytest

import racing
from racing import CpuTime, FRace, Integer, IteratedRace, RacingError, Runtime, Study, tune
from racing.errors import MachineFaultError
from racing.events import LogMessage
from racing.plan import ExperimentPlan
from racing.runs import Outcome, Status
from tests.execution.contract import has_exited
from tests.fixtures import RACE_COMMAND, ROOT, bowl_target, make_bowl_study, run_race, wait_until

METHODS = [
    FRace(),
    IteratedRace(),
    IteratedRace(sampler=optuna.samplers.CmaEsSampler(popsize=4)),
    IteratedRace(sampler=optuna.samplers.QMCSampler()),
    None,
]


class InterruptedTarget:
    """A target that raises KeyboardInterrupt in every ``period``-th call."""

    def __init__(self, period):
        self.period, self.call_count = period, 0

    def get_fingerprint_state(self):
        return "bowl"

    def __call__(self, config, instance, seed):
        self.call_count += 1
        if self.call_count % self.period == 0:
            raise KeyboardInterrupt
        return bowl_target(config, instance, seed)


def tune_through_interruptions(study, out):
    for _ in range(200):
        with contextlib.suppress(KeyboardInterrupt):
            return tune(study, workers=0, out=out)
    pytest.fail("Resuming makes no progress.")


@pytest.mark.parametrize("method", METHODS, ids=range(len(METHODS)))
@pytest.mark.slow
def test_interrupted_search_equals_uninterrupted_search(tmp_path, method):
    target = InterruptedTarget(37)
    study = make_bowl_study(target=target, method=method, test=[50])
    result = tune_through_interruptions(study, tmp_path)
    expected = tune(make_bowl_study(method=method, test=[50]), workers=0)
    assert result == expected == racing.load(tmp_path)
    assert result.journal.read_events() == expected.journal.read_events()
    assert target.call_count - target.call_count // 37 == result.journal.count_runs().total


@pytest.mark.parametrize("method", [FRace(), IteratedRace(), None])
@pytest.mark.slow
def test_larger_budget_continues(tmp_path, method):
    target = InterruptedTarget(10**9)
    first = tune(make_bowl_study(target=target, method=method, budget=100), workers=0, out=tmp_path)
    larger = make_bowl_study(target=target, method=method, budget=250)
    second = tune(larger, workers=0, out=tmp_path)
    assert first.evaluations < second.evaluations == target.call_count <= 250
    assert tune(larger, workers=0, out=tmp_path) == second
    assert target.call_count == second.evaluations


@pytest.mark.slow
def test_larger_budget_continues_search_with_only_timeouts(tmp_path):
    def make_study(budget):
        def target(config, instance, seed):
            return 1 if config["x"] > 0.97 else 10

        return make_bowl_study(target=target, objective=Runtime(10), budget=budget)

    with pytest.raises(RacingError, match="no winner"):
        tune(make_study(6), workers=0, out=tmp_path)
    assert tune(make_study(400), workers=0, out=tmp_path).best["x"] > 0.97


def test_time_budget_below_one_row_has_no_winner_until_raised(tmp_path):
    def make_study(seconds):
        def target(config, instance, seed):
            return Outcome(Status.OK, -config["n"], time=1)

        return Study(target, {"n": Integer(1, 12)}, range(9), budget=CpuTime(seconds))

    with pytest.raises(RacingError, match="Raise the budget"):
        tune(make_study(10), workers=0, out=tmp_path)
    assert racing.load(tmp_path).evaluations <= 10
    assert tune(make_study(100), workers=0, out=tmp_path).best == {"n": 12}


def test_resuming_does_not_call_sampler_again(tmp_path, monkeypatch):
    study = make_bowl_study(method=IteratedRace())
    first = tune(study, workers=0, out=tmp_path)
    monkeypatch.delattr(optuna, "create_study")
    assert tune(study, workers=0, out=tmp_path) == first


def test_failures_are_repeated_if_no_run_succeeded(tmp_path):
    licence = tmp_path / "licence"
    study = make_bowl_study(target=lambda *arguments: len(licence.read_text()), budget=60)
    with pytest.raises(RacingError, match="FileNotFoundError"):
        tune(study, workers=0, out=tmp_path / "run")
    licence.write_text("granted")
    assert not tune(study, workers=0, out=tmp_path / "run").failures


def test_outage_stops_search_and_leaves_no_failures(tmp_path):
    calls = []

    def target(config, instance, seed):
        calls.append(seed)
        if len(calls) > 50 and not (tmp_path / "repaired").exists():
            raise ConnectionError("licence server")
        return bowl_target(config, instance, seed)

    study = make_bowl_study(target=target)
    with pytest.raises(MachineFaultError, match="licence server"):
        tune(study, workers=0, out=tmp_path / "run")
    (tmp_path / "repaired").touch()
    result = tune(study, workers=0, out=tmp_path / "run")
    assert result == tune(make_bowl_study(), workers=0)
    assert not result.failures


@pytest.mark.filterwarnings("ignore:The finished runs are saved")
def test_search_without_out_is_saved_only_if_interrupted(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    monkeypatch.chdir(tmp_path)
    expected = tune(make_bowl_study(), workers=0)
    assert os.listdir(tmp_path) == []
    study = make_bowl_study(target=(target := InterruptedTarget(200)))
    with pytest.raises(KeyboardInterrupt) as interrupt:
        tune(study, workers=0)
    [directory] = tmp_path.iterdir()
    assert f"out={str(directory)!r}" in interrupt.value.__notes__[0]
    assert tune(study, workers=0, out=directory) == expected
    assert target.call_count == expected.evaluations + 1


def test_outside_reader_does_not_stall_tuning(tmp_path, monkeypatch):
    def release_when_finished(event):
        if isinstance(event, LogMessage) and "Waiting for another process" in event.text:
            call_counts.append(target.call_count)
            connection.close()

    monkeypatch.setattr("racing.journal.writer._COMMIT_INTERVAL", 0)
    monkeypatch.setattr("racing.runner._COMMIT_TIMEOUT", 0.01)
    target, call_counts = InterruptedTarget(10**9), []
    tune(make_bowl_study(target=target, budget=20), workers=0, out=tmp_path)
    connection = sqlite3.connect(tmp_path / "journal.sqlite")
    connection.executescript("BEGIN; SELECT * FROM runs")
    plan = ExperimentPlan(make_bowl_study(target=target, budget=40).experiment, 0, None, False)
    result = plan.run(tmp_path, release_when_finished, workers=0, ray=None, run_ahead=True)
    assert call_counts == [result.evaluations]
    assert racing.load(tmp_path) == result


def test_foreign_and_future_files_are_refused(tmp_path):
    tune(make_bowl_study(budget=20), workers=0, out=tmp_path)
    with contextlib.closing(sqlite3.connect(tmp_path / "journal.sqlite")) as connection:
        connection.execute("PRAGMA user_version = 99")
    with pytest.raises(RacingError, match="format 99"):
        racing.load(tmp_path)
    (tmp_path / "journal.sqlite").write_text("unrelated notes")
    with pytest.raises(RacingError, match="not a database"):
        tune(make_bowl_study(), workers=0, out=tmp_path)
    assert (tmp_path / "journal.sqlite").read_text() == "unrelated notes"


SLEEPING_STUDY = """
import os, random, time
from racing import Real, Study

def target(config, instance, seed):
    with open("calls", "a") as log:
        print(os.getpid(), file=log)
    time.sleep(float(os.environ["DELAY"]))
    return (config["x"] - 0.3) ** 2 + random.Random(f"{seed}{config}").gauss(0, 0.1)

study = Study(target, {"x": Real(0, 1)}, range(20), test=range(20, 30), budget=600)
"""


@pytest.fixture
def project(tmp_path, monkeypatch):
    (tmp_path / "study.py").write_text(SLEEPING_STUDY)
    (tmp_path / ".raceignore").write_text("env:DELAY")
    (tmp_path / "calls").touch()
    monkeypatch.setenv("DELAY", "0")
    return tmp_path


def finish_tuning(directory, *options):
    result = json.loads(run_race("tune", "study.py", "--json", *options, cwd=directory).stdout)
    return {key: result[key] for key in ("best", "survivors", "evaluations", "validation")}


def list_callers(directory):
    return list(map(int, (directory / "calls").read_text().split()))


def start_tuning(directory, run_count):
    """Return the process once about ``run_count`` further runs have started."""
    total = len(list_callers(directory)) + run_count
    command = [*RACE_COMMAND, "tune", "study.py", "--workers", "2"]
    process = subprocess.Popen(command, cwd=directory, stderr=subprocess.PIPE, text=True)
    wait_until(lambda: process.poll() is not None or len(list_callers(directory)) >= total)
    return process


@pytest.mark.slow
def test_signals_at_random_moments_do_not_change_result(project, monkeypatch):
    expected, rng = finish_tuning(project, "--out", "uninterrupted"), random.Random(0)
    monkeypatch.setenv("DELAY", "0.02")
    for number in [signal.SIGKILL] * 6 + [signal.SIGINT, signal.SIGTERM]:
        process = start_tuning(project, rng.randrange(1, 90))
        process.send_signal(number)
        errors = process.communicate()[1]
        assert process.returncode in (-number, 128 + number)
        assert "Traceback" not in errors
    assert "same command" in errors
    wait_until(lambda: all(map(has_exited, set(list_callers(project)))))
    assert not racing.load(project / "race-runs/study-1").finished
    monkeypatch.setenv("DELAY", "0")
    assert finish_tuning(project) == expected
    assert os.listdir(project / "race-runs") == ["study-1"]


@pytest.mark.slow
def test_running_search_can_be_read_but_not_joined(project, monkeypatch):
    monkeypatch.setenv("DELAY", "600")
    process = start_tuning(project, 2)
    try:
        assert "Unfinished" in run_race("show", "race-runs/study-1", cwd=project).stdout
        assert "Another process" in run_race("tune", "study.py", cwd=project).stderr
    finally:
        process.kill()
        process.communicate()
    wait_until(lambda: all(map(has_exited, list_callers(project))))


@pytest.mark.slow
def test_full_disk_stops_cleanly_and_moved_project_resumes(project, tmp_path_factory):
    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (60_000, 60_000))

    expected = finish_tuning(project, "--out", "uninterrupted")
    command = [*RACE_COMMAND, "tune", "study.py"]
    stopped = subprocess.run(command, cwd=project, preexec_fn=limit_file_size, capture_output=True)
    assert stopped.returncode == 1
    assert b"disk space" in stopped.stderr
    moved = shutil.move(project, tmp_path_factory.mktemp("destination") / "project")
    assert finish_tuning(moved) == expected
    assert os.listdir(moved / "race-runs") == ["study-1"]
    assert str(moved).encode() not in (moved / "race-runs/study-1/journal.sqlite").read_bytes()


@pytest.mark.slow
def test_injected_faults_end_with_undisturbed_result():
    command = [sys.executable, "-m", "benchmarks.fault_injection", "--count", "12", "--jobs", "1"]
    assert "12 of 12 cases" in subprocess.check_output(command, cwd=ROOT, text=True)
