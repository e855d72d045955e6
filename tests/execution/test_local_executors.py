import os
import resource
import subprocess
import sys
import tempfile
import threading

import psutil
import pytest

from racing import FRace, RacingError, Runtime, load, tune
from racing.errors import MachineFaultError
from tests.execution import contract
from tests.execution.contract import list_outcomes, make_choice_study
from tests.fixtures import make_bowl_study, run_race


def run_script(text, directory):
    (directory / "script.py").write_text(text)
    return subprocess.check_output([sys.executable, "script.py"], cwd=directory, text=True)


class TestInProcess(contract.ExecutorContract):
    @pytest.fixture
    def tune_options(self):
        return {"workers": 0}


@pytest.mark.slow
class TestPool(contract.IsolatedExecutorContract):
    @pytest.fixture
    def tune_options(self):
        return {"workers": 2}


def test_speculation_can_be_disabled():
    assert tune(make_bowl_study(method=FRace()), workers=3, run_ahead=False).unused == 0


def test_cutoff_beyond_timer_range_is_no_failure():
    study = make_bowl_study(objective=Runtime(1e12), budget=20)  # as when "time" counts flips
    assert not tune(study, workers=1).failures


def test_pool_starts_no_more_workers_than_runs():
    def count_workers(config, instance, seed):
        children = psutil.Process().parent().children()
        return sum("worker_main" in " ".join(child.cmdline()) for child in children)

    result = tune(make_choice_study(count_workers, [1, 2], train=[0]), workers=16)
    assert max(outcome.cost for outcome in list_outcomes(result)) <= 2


def test_error_in_removed_directory_is_reported():
    def target(config, instance, seed):
        with tempfile.TemporaryDirectory() as directory:
            os.chdir(directory)
            raise ValueError("original")

    with pytest.raises(RacingError, match="ValueError: original"):
        tune(make_bowl_study(target=target, budget=3), workers=1)


def test_in_process_chdir_affects_only_the_target(tmp_path, monkeypatch):
    def target(config, instance, seed):
        if os.path.isdir("inner"):
            os.chdir("inner")
            open("entered", "x").close()  # fails on a second entry
        return config["x"]

    monkeypatch.chdir(tmp_path)
    (tmp_path / "inner").mkdir()
    result = tune(make_bowl_study(target=target, budget=40), workers=0, out="run")
    assert not result.failures
    assert result.report().samefile(tmp_path / "run/report.html")
    assert os.listdir("inner") == ["entered"]


def test_in_process_target_may_remove_its_directory():
    def target(config, instance, seed):
        with tempfile.TemporaryDirectory() as directory:
            os.chdir(directory)
        return config["x"]

    before = os.getcwd()
    assert not tune(make_bowl_study(target=target, budget=20), workers=0).failures
    assert os.getcwd() == before


@pytest.mark.slow
def test_descriptor_leak_fails_no_run():
    def target(config, instance, seed):
        resource.setrlimit(resource.RLIMIT_NOFILE, (40, 40))
        os.open(os.devnull, os.O_RDONLY)
        return config["mode"]

    result = tune(make_choice_study(target, range(50)), workers=1)
    assert [outcome.status for outcome in list_outcomes(result)] == ["ok"] * 100


@pytest.mark.slow
def test_worker_that_keeps_failing_is_replaced():
    calls = []

    def target(config, instance, seed):
        calls.append(seed)
        if len(calls) > 30:
            raise RuntimeError("corrupt state")
        return config["mode"]

    result = tune(make_choice_study(target, range(100), train=[0]), workers=1)
    # Only the failures before the first replacement are stored.
    assert sum(outcome.status == "failed" for outcome in list_outcomes(result)) == 3


@pytest.mark.slow
def test_legitimate_failures_cause_few_replacements(tmp_path):
    def target(config, instance, seed):
        (tmp_path / str(os.getpid())).touch()
        return 1 / (config["mode"] % 10 == 0)

    result = tune(make_choice_study(target, range(300), train=[0], budget=300), workers=1)
    assert sum(outcome.status == "failed" for outcome in list_outcomes(result)) == 270
    assert len(os.listdir(tmp_path)) <= 3


def test_unusable_temporary_directory_is_a_machine_fault(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "missing"))
    with pytest.raises(MachineFaultError, match="TMPDIR"):
        tune(make_bowl_study(), workers=1)


def test_unpicklable_object_is_named():
    lock = threading.Lock()
    with pytest.raises(RacingError, match=r"cannot be sent to workers.*lock"):
        tune(make_bowl_study(target=lambda config, instance, seed: lock.locked()))


def test_workers_iterate_over_sets_in_a_fixed_order(monkeypatch):
    def target(config, instance, seed):
        return int("".join(set("123456789")))

    monkeypatch.delenv("PYTHONHASHSEED", raising=False)
    result = tune(make_choice_study(target, [1, 2]), workers=2)
    assert len({outcome.cost for outcome in list_outcomes(result)}) == 1


NUMBA_SCRIPT = """
import numba, racing

@numba.njit(cache=True)
def kernel(x):
    return x * x

def target(config, instance, seed):
    return kernel(config["n"]) + 100 * sum(kernel.stats.cache_misses.values())

study = racing.Study(target, {"n": racing.Integer(-1, 1)}, [0], budget=20)
print(min(record.outcome.cost for record in racing.tune(study, workers=1).journal.read_runs()))
"""


@pytest.mark.slow
def test_script_needs_no_main_guard_and_keeps_numba_cache(tmp_path):
    (tmp_path / "script.py").write_text(NUMBA_SCRIPT)
    outputs = [subprocess.check_output([sys.executable, "script.py"], cwd=tmp_path) for _ in "ab"]
    assert outputs == [b"100.0\n", b"0.0\n"]


MULTIPROCESSING_SCRIPT = """
import multiprocessing, racing

def square(x):
    return x * x

def target(config, instance, seed):
    with multiprocessing.get_context("fork").Pool(1) as pool:
        return sum(pool.map(square, [config["n"], 1]))

study = racing.Study(target, {"n": racing.Integer(-1, 1)}, [0], budget=3, deterministic=True)
print(racing.tune(study, workers=1).best)
"""


@pytest.mark.slow
def test_target_can_map_script_function_over_its_own_pool(tmp_path):
    assert run_script(MULTIPROCESSING_SCRIPT, tmp_path) == "{'n': 0}\n"


WINDOWS_SCRIPT = """
import os, select, signal, sys
import filelock, numpy, psutil, scipy.stats, subprocess  # these have their own Windows code

sys.modules.update(dict.fromkeys(["resource", "fcntl", "pwd", "termios"]))
del select.poll, signal.SIGKILL, signal.SIGHUP, os.fork, os.pread, os.killpg, os.sched_getaffinity
import racing

study = racing.Study(lambda c, i, s: c["n"], {"n": racing.Integer(1, 3)}, [0], budget=9, timeout=9)
print(racing.tune(study, workers=0, out="run").best)
sys.platform = "win32"
try:
    racing.tune(study)
except racing.RacingError as error:
    print(error)
"""


@pytest.mark.slow
def test_in_process_tuning_needs_no_posix_modules(tmp_path):
    best, message = run_script(WINDOWS_SCRIPT, tmp_path).splitlines()
    assert best == "{'n': 1}"
    assert "WSL" in message


UNSEEDED_STUDY = """
import ctypes, random, racing
LIBRARY, OFFSET = ctypes.CDLL(None), random.random()
study = racing.Study(
    lambda config, instance, seed: LIBRARY.abs(config["n"]) + (OFFSET != instance),
    {"n": racing.Integer(-2, 2)}, [OFFSET], test=[OFFSET], budget=50)
"""


@pytest.mark.slow
def test_workers_share_libraries_and_unseeded_data_of_study_file(tmp_path):
    (tmp_path / "study.py").write_text(UNSEEDED_STUDY)
    assert run_race("tune", "study.py", "--out", "run", cwd=tmp_path).returncode == 0
    assert load(tmp_path / "run").validation.entries[0].mean == 0
