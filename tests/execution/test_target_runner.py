import errno
import math
import socket
import subprocess
import sys
import threading
import time

import numpy as np
import pytest

from racing import Choice, Command, CpuTime, Mean, Runtime, Study
from racing.execution.executor import WorkerLost
from racing.execution.target_runner import TargetRunner
from racing.execution.watchdog import Stopwatch
from racing.runs import Outcome, Run, Status


def perform_runs(target, count=1, *, bound=None, value=0, instance=0, **options):
    study = Study(target, {"a": Choice([value])}, [instance], **{"budget": 9} | options)
    runner = TargetRunner.from_experiment(study.experiment)
    return [runner.perform_run(Run(0, 0, seed, bound), (0,), Stopwatch()) for seed in range(count)]


def classify_value(returned, **options):
    return perform_runs(lambda config, instance, seed: returned, **options)[0]


def test_dict_is_split_into_cost_and_plain_metrics():
    returned = {"cost": np.int64(2), "solved": np.True_, "by": np.str_("a"), "gap": math.inf}
    outcome = classify_value(returned)
    assert (outcome.status, outcome.cost) == (Status.OK, 2)
    assert outcome.metrics == {"solved": 1, "by": "a", "gap": math.inf}
    assert list(map(type, outcome.metrics.values())) == [float, str, float]
    assert classify_value({"cost": 1}).metrics is None


def test_only_the_objectives_metric_must_be_finite():
    assert classify_value({"a": 1, "b": math.nan}, objective=Mean("a")).status is Status.OK


@pytest.mark.parametrize(
    ("returned", "fragments"),
    [
        ({"acc": 1, "loss": 2}, ["'accuracy' is missing", "'acc', 'loss'"]),
        (1.0, ["'accuracy' is missing", "'cost'"]),
        ({}, ["no metric"]),
        ({"accuracy": math.nan}, ["'accuracy' is nan"]),
        ({"accuracy": "high"}, ["'accuracy' is 'high'"]),
        ({"accuracy": 1, "log": "x" * 201}, ["'log'", "200"]),
        ({"accuracy": 1, "path": [1, 2]}, ["'path'", "[1, 2]"]),
        ({"accuracy": 1, "cost": "low"}, ["'cost' must be a number"]),
        ({"accuracy": 1, 7: 1}, ["name", "7"]),
        ({f"m{i}": i for i in range(101)}, ["101 metrics"]),
        ((1, 2), ["(1, 2)", "dict"]),
        (Outcome("done", 1), ["'done'"]),
    ],
)
def test_invalid_return_fails_with_explanation(returned, fragments):
    outcome = classify_value(returned, objective=Mean("accuracy"))
    assert outcome.status is Status.FAILED
    assert [fragment for fragment in fragments if fragment not in outcome.message] == []


@pytest.mark.parametrize("metric", ["cost", "seconds"])
@pytest.mark.parametrize(
    ("seconds", "bound", "status", "value"),
    [
        (9.8, None, Status.OK, 9.8),
        (9.95, None, Status.TIMED_OUT, 10),
        (math.inf, None, Status.TIMED_OUT, 10),
        (1.9, 2, Status.OK, 1.9),
        (1.99, 2, Status.CAPPED, 2),
        (math.inf, 2, Status.CAPPED, 2),
    ],
)
def test_time_near_bound_is_capped_or_timed_out(metric, seconds, bound, status, value):
    outcome = classify_value({metric: seconds}, bound=bound, objective=Runtime(10, metric=metric))
    assert (outcome.status, outcome.get_value(metric)) == (status, value)
    # Another metric may count effort, so the measured time is charged.
    assert outcome.time == (value if metric == "cost" else outcome.elapsed)


@pytest.mark.parametrize(("code", "is_lost"), [(errno.EMFILE, True), (errno.ENOENT, False)])
def test_only_resource_errors_are_retried(code, is_lost):
    def target(config, instance, seed):
        raise RuntimeError from OSError(code, "cause")

    assert isinstance(perform_runs(target)[0], WorkerLost) == is_lost


def test_eagain_of_non_blocking_socket_is_a_failure():
    def target(config, instance, seed):
        first, second = socket.socketpair()
        with first, second:
            return first.recv(1, socket.MSG_DONTWAIT)

    [outcome] = perform_runs(target)
    assert outcome.status is Status.FAILED
    assert "BlockingIOError" in outcome.message


@pytest.mark.parametrize("target", [lambda *_: subprocess.call("true"), Command(["true", "{a}"])])
def test_eagain_at_process_limit_is_retried(target, monkeypatch):
    def raise_eagain(*arguments):
        raise BlockingIOError(errno.EAGAIN, "Resource temporarily unavailable")

    monkeypatch.setattr(subprocess, "_fork_exec", raise_eagain)
    assert isinstance(perform_runs(target)[0], WorkerLost)


def test_cpu_time_budget_is_charged_cpu_time_including_children():
    def wait(config, instance, seed):
        return time.sleep(0.3) or 1

    def compute(config, instance, seed):
        return subprocess.call(
            [sys.executable, "-c", "import time\nwhile time.process_time() < 0.2: 0"]
        )

    assert perform_runs(wait, budget=CpuTime(9))[0].time < 0.1
    assert perform_runs(compute, budget=CpuTime(9))[0].time > 0.15


class Counter:
    def __init__(self, size):
        self.values = np.zeros(size)


def increment(container):
    values = container.values if isinstance(container, Counter) else container
    values[0] += 1
    return values[0]


@pytest.mark.parametrize("size", [1, 100_000])
@pytest.mark.parametrize("create", [np.zeros, lambda size: [0] * size, Counter])
@pytest.mark.parametrize("role", ["value", "instance", "load"])
def test_mutation_does_not_reach_later_runs(role, create, size):
    def target(config, instance, seed):
        return increment(config["a"] if role == "value" else instance)

    original = create(size)
    options = {role: (lambda _: create(size)) if role == "load" else original}
    assert [outcome.cost for outcome in perform_runs(target, 6, **options)] == [1] * 6
    assert increment(original) == 1


def test_unmutated_large_instance_is_shared_after_its_first_runs():
    array = np.zeros(100_000)
    outcomes = perform_runs(lambda config, instance, seed: instance is array, 6, instance=array)
    assert [outcome.cost for outcome in outcomes[3:]] == [1] * 3


def test_values_that_a_copy_would_break_keep_their_identity():
    constant = np.zeros(3)
    constant.flags.writeable = False
    members = [constant, object(), lambda: None]
    sentinel, loaded = Counter(1), {"lock": threading.Lock()}

    def target(config, instance, seed):
        return config["a"] is sentinel and instance is loaded

    def compare_members(config, instance, seed):
        return all(a is b for a, b in zip(instance, members, strict=True))

    outcomes = perform_runs(target, 2, value=sentinel, load=lambda _: loaded)
    outcomes += perform_runs(compare_members, 2, instance=members)
    assert [outcome.cost for outcome in outcomes] == [1] * 4
