"""What every executor must do. Subclasses define ``tune_options``: keywords for `tune`."""

import collections
import contextlib
import ctypes
import errno
import math
import os
import signal
import subprocess
import sys
import time

import psutil
import pytest

from racing import Choice, FRace, IteratedRace, RacingError, Study, tune
from racing.errors import ProgramKilledError
from racing.events import ProgressUpdated
from tests.fixtures import make_bowl_study, wait_until


def make_choice_study(target, values, **options):
    options = {"train": range(2), "deterministic": True, "budget": 100} | options
    return Study(target, {"mode": Choice(values)}, **options)


def list_outcomes(result):
    return [record.outcome for record in result.journal.read_runs()]


def get_outcomes_by_mode(result):
    configs = result.journal.read_configs()
    return {configs[r.run.config_id]["mode"]: r.outcome for r in result.journal.read_runs()}


def has_exited(process_id):
    try:
        return psutil.Process(process_id).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def count_attempt(file):
    with open(file, "a") as stream:
        stream.write("x")
    return file.stat().st_size


class ExecutorContract:
    @pytest.mark.parametrize("method", [FRace(), IteratedRace(), None])
    def test_result_equals_in_process_result(self, tune_options, method):
        default = {"x": 0.9, "rule": "a", "window": 1}
        study = make_bowl_study(method=method, test=range(30, 36), default=default, budget=200)
        result = tune(study, seed=3, **tune_options)
        assert result == tune(study, seed=3, workers=0)
        assert result.unused < study.budget / 4

    def test_closures_work_and_instances_load_once_per_worker(self, tune_options, tmp_path):
        def load(instance):
            with open(tmp_path / "loads", "a") as log:
                print(os.getpid(), instance, file=log)
            return 10 * instance

        weights = {"a": 2, "b": 1}
        study = make_choice_study(
            lambda config, loaded, seed: weights[config["mode"]] * (loaded + 1),
            ["a", "b"],
            load=load,
            deterministic=False,
        )
        result = tune(study, **tune_options)
        assert result.best == {"mode": "b"}
        assert {outcome.cost for outcome in list_outcomes(result)} == {1, 2, 11, 22}
        assert max(collections.Counter((tmp_path / "loads").read_text().splitlines()).values()) == 1

    def test_invalid_returns_and_exceptions_fail_only_their_run(self, tune_options):
        def target(config, instance, seed):
            if config["mode"] == "exit":
                raise SystemExit(4)
            if config["mode"] == "memory":
                return len(bytearray(2**62))
            values = {"nan": math.nan, "inf": -math.inf, "text": "0", "none": None}
            return (values | {"ok": {"cost": 1, "solver": "a"}})[config["mode"]]

        modes = ["nan", "inf", "text", "none", "raise", "exit", "memory", "ok"]
        result = tune(make_choice_study(target, modes), **tune_options)
        outcomes = get_outcomes_by_mode(result)
        assert result.best == {"mode": "ok"}
        assert [outcomes[mode].status for mode in modes] == ["failed"] * 7 + ["ok"]
        assert outcomes["ok"].metrics == {"solver": "a"}
        assert "returned '0'" in outcomes["text"].message
        assert "in target" in outcomes["raise"].message
        assert 'File "/' not in outcomes["raise"].message
        assert outcomes["memory"].message.endswith("MemoryError")

    def test_mutations_do_not_reach_later_runs(self, tune_options):
        def target(config, instance, seed):
            config["mode"].append(0)
            instance.append(0)
            return len(config["mode"]) + 10 * len(instance)

        study = make_choice_study(target, [[1], [1, 2]], train=[[]], deterministic=False)
        result = tune(study, **tune_options)
        assert result.best == {"mode": [1]}
        assert {outcome.cost for outcome in list_outcomes(result)} == {12, 13}

    def test_forked_child_does_not_report_runs(self, tune_options):
        def target(config, instance, seed):
            if not (child_id := os.fork()):
                return sys.exit(3) if instance else -1
            return 10 * config["mode"] + os.waitstatus_to_exitcode(os.waitpid(child_id, 0)[1])

        result = tune(make_choice_study(target, [1, 2]), **tune_options)
        assert sorted(outcome.cost for outcome in list_outcomes(result)) == [10, 13, 20, 23]

    def test_machine_errors_are_retried(self, tune_options, tmp_path):
        def target(config, instance, seed):
            if count_attempt(tmp_path / config["mode"]) > 1:
                return 1
            raise ProgramKilledError() if config["mode"] == "kill" else OSError(errno.ENOSPC, "")

        result = tune(make_choice_study(target, ["kill", "disk"], train=[0]), **tune_options)
        assert [outcome.status for outcome in list_outcomes(result)] == ["ok", "ok"]

    def test_file_that_runs_read_is_a_dependency(self, tune_options, tmp_path):
        def target(config, instance, seed):
            return int((tmp_path / "data").read_text())

        study = make_choice_study(target, [1, 2])
        (tmp_path / "data").write_text("1")
        tune(study, out=tmp_path / "run", **tune_options)
        (tmp_path / "data").write_text("2")
        with pytest.raises(RacingError, match=r"Changed: the file \S*data"):
            tune(study, out=tmp_path / "run", **tune_options)


class IsolatedExecutorContract(ExecutorContract):
    """The further duties of an executor whose runs are in other processes."""

    def test_crashes_and_hangs_fail_only_their_run(self, tune_options, tmp_path):
        def target(config, instance, seed):
            print("final output")
            if config["mode"] == "segfault":
                ctypes.string_at(0)
            if config["mode"] == "_exit":
                os._exit(0)
            if config["mode"] == "hang":
                (tmp_path / "child").write_text(str(subprocess.Popen(["sleep", "600"]).pid))
                ctypes.PyDLL(None).sleep(600)  # compiled code that holds the GIL
            return len(config["mode"])

        modes = ["fine", "segfault", "_exit", "hang", "ok"]
        result = tune(make_choice_study(target, modes, timeout=1, train=[0]), **tune_options)
        outcomes = get_outcomes_by_mode(result)
        statuses = [outcomes[mode].status for mode in modes]
        assert result.best == {"mode": "ok"}
        assert statuses == ["ok", "failed", "failed", "timed out", "ok"]
        assert "Segmentation fault" in outcomes["segfault"].message
        assert all("final output" in outcomes[mode].message for mode in modes[1:4])
        assert "in target" in outcomes["hang"].message
        wait_until(lambda: has_exited(int((tmp_path / "child").read_text())))

    def test_crash_does_not_affect_rest_of_batch(self, tune_options):
        def target(config, instance, seed):
            return os._exit(1) if (config["mode"], instance) == (300, 1) else config["mode"]

        result = tune(make_choice_study(target, range(400), budget=800), **tune_options)
        statuses = collections.Counter(outcome.status for outcome in list_outcomes(result))
        assert statuses == {"ok": 799, "failed": 1}

    def test_killed_worker_is_retried_three_times(self, tune_options, tmp_path):
        def target(config, instance, seed):
            if count_attempt(tmp_path / config["mode"]) == 1 or config["mode"] == "always":
                os.kill(os.getpid(), signal.SIGKILL)
            return 1

        study = make_choice_study(target, ["once", "always"], train=[0])
        outcomes = get_outcomes_by_mode(result := tune(study, **tune_options))
        assert (outcomes["once"].status, outcomes["always"].status) == ("ok", "failed")
        # The method repeats a failure with another seed, which is a run of its own.
        failure_count = sum(outcome.status == "failed" for outcome in list_outcomes(result))
        assert (tmp_path / "always").read_text() == "xxx" * failure_count

    def test_progress_counts_compiling_workers(self, tune_options, monkeypatch):
        import numba
        from numba.extending import overload

        def target(config, instance, seed):
            def compile_slowly():
                pass

            @overload(compile_slowly)
            def _():
                time.sleep(1.5)
                return lambda: 1.0

            numba.njit(lambda: compile_slowly()).compile(())
            return 1

        events = []
        observer = contextlib.nullcontext(events.append)
        monkeypatch.setattr("racing.tuning.open_progress", lambda shown: observer)
        tune(make_choice_study(target, ["a"], train=[0]), **tune_options)
        assert {e.compiling_count for e in events if isinstance(e, ProgressUpdated)} == {0, 1}

    def test_loading_and_compiling_do_not_count_towards_timeout(self, tune_options):
        def target(config, instance, seed):
            import numba
            from numba.extending import overload

            def compile_slowly():
                pass

            @overload(compile_slowly)
            def _():
                time.sleep(2)
                return lambda: 1.0

            return numba.njit(lambda: compile_slowly())()

        study = make_choice_study(
            target, ["a"], train=[0], timeout=1, load=lambda _: time.sleep(1.5)
        )
        assert get_outcomes_by_mode(tune(study, **tune_options))["a"].status == "ok"
