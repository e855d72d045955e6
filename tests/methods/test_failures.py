"""Which failures decide a search."""

import random
import warnings

import pytest

from racing import (
    Choice,
    Comparison,
    FRace,
    Integer,
    IteratedRace,
    Mean,
    Real,
    Runtime,
    Study,
    compare,
    tune,
)
from racing.methods.failures import FailureLog
from racing.runs import Row, Run
from tests.methods.helpers import draw_noise, list_used_runs, list_winners


def create_log(*events):
    """Apply (config_id, has_succeeded) pairs to instance 0, each with a fresh seed."""
    log = FailureLog()
    for seed, (config_id, has_succeeded) in enumerate(events):
        (log.add_success if has_succeeded else log.add_failure)(Run(config_id, 0, seed))
    return log


@pytest.mark.parametrize(
    ("events", "is_unsafe"),
    [
        ([(1, True), (0, False)], False),
        ([(0, False), (0, False)], False),
        ([(0, False), (0, False), (0, True)], False),
        ([(0, False), (0, False), (1, True)], True),
        ([(1, True), (0, False), (0, True), (0, False)], False),
        ([(1, False), (1, True), (0, False), (0, False)], False),
        ([(1, False), (1, True), (0, False), (0, False), (0, False)], True),
    ],
)
def test_failure_is_confirmed_by_recurrence_and_another_success(events, is_unsafe):
    log = create_log(*events)
    assert log.is_unsafe(0) is is_unsafe
    assert bool(log.list_confirmed_rows()) is is_unsafe


def test_same_seed_is_no_recurrence():
    log = create_log((1, True), (0, False))
    log.add_failure(Run(0, 0, 1))
    assert not log.is_unsafe(0)
    assert log.list_open_rows(0) == [Row(0, 1)]


@pytest.mark.parametrize("seed", range(4))
def test_best_configuration_that_often_crashes_does_not_win(method, seed):
    def target(config, instance, seed):
        if config["n"] >= 6 and instance % 3 == 0:
            raise RuntimeError("too large")
        return -config["n"] + draw_noise(0.3, seed, config)

    study = Study(target, {"n": Integer(0, 11)}, range(12), budget=400, method=method)
    result = tune(study, workers=0, seed=seed)
    assert result.best == {"n": 5}
    assert "too large" in result.failures[0].message


def test_single_flake_is_repeated_with_fresh_seed(method):
    flakes = []

    def target(config, instance, seed):
        if config["n"] == 0 and not flakes:
            flakes.append((instance, seed))
            raise OSError
        return config["n"]

    study = Study(target, {"n": Integer(0, 5)}, range(12), budget=300, method=method)
    result = tune(study, workers=0)
    assert result.best == {"n": 0}
    [(instance, seed)], winner_id = flakes, result.survivor_ids[0]
    runs = [record.run for record in list_used_runs(result)]
    assert {run.seed for run in runs if run[:2] == (winner_id, instance)} > {seed}


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:The winner failed")
@pytest.mark.parametrize("rate", [0.02, 0.1])
@pytest.mark.parametrize("objective", [None, Runtime(100)], ids=["default", "runtime"])
def test_random_flakes_do_not_change_winner(method, rate, objective):
    def target(config, instance, seed, *, run):
        if random.Random(f"flake {config} {seed}").random() < rate:
            raise OSError
        cost = (1 + 9 * (instance == 3)) * (2 + config["n"] + draw_noise(0.3, config, seed))
        return min(cost, run.bound or cost)

    options = {"method": method, "objective": objective}
    study = Study(target, {"n": Integer(0, 7)}, range(10), budget=200, **options)
    assert list_winners(study) == [{"n": 0}] * 10


def test_broken_instance_is_reported_and_decides_nothing(method):
    def target(config, instance, seed):
        return config["n"] / instance**2

    study = Study(target, {"n": Integer(1, 50)}, range(4), budget=400, method=method)
    result = tune(study, workers=0)
    assert (result.best, result.broken_instances) == ({"n": 1}, ["0"])


def crash_on_rare_instances(config, instance, seed):
    if config["x"] > 0.6 and instance % 25 == 0:
        raise MemoryError
    return 2 - config["x"] + (config.get("y", 0) - 0.5) ** 2 + draw_noise(0.05, config, seed)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:The winner failed")
def test_rare_crash_loses_under_default_method():
    space, default = {"x": Real(0, 1), "y": Real(0, 1)}, {"x": 0.3, "y": 0.5}
    study = Study(crash_on_rare_instances, space, range(100), budget=300, default=default)
    assert sum(winner["x"] > 0.6 for winner in list_winners(study, 20)) <= 2


@pytest.mark.parametrize("deterministic", [False, True])
def test_rare_crash_loses_in_default_grid_race(deterministic):
    space = {"x": Choice([0.1, 0.2, 0.3, 0.4, 0.5, 0.7, 0.8, 0.9])}
    options = {"budget": 300, "deterministic": deterministic}
    study = Study(crash_on_rare_instances, space, range(1, 50), **options)
    assert list_winners(study) == [{"x": 0.5}] * 10


@pytest.mark.slow
@pytest.mark.parametrize("objective", [None, Mean()])
def test_rare_crash_loses_in_iterated_race(objective):
    options = {"default": {"x": 0.3}, "method": IteratedRace(), "objective": objective}
    study = Study(crash_on_rare_instances, {"x": Real(0, 1)}, range(12), budget=300, **options)
    assert all(0.3 <= winner["x"] <= 0.6 for winner in list_winners(study))


def test_eliminated_candidates_return_if_all_survivors_crash():
    def target(config, instance, seed):
        if config["n"] < 2 and instance == 8:
            raise MemoryError
        return max(config["n"], 1)

    method = FRace(shuffle=False)
    study = Study(target, {"n": Integer(0, 5)}, range(12), budget=100, method=method)
    assert tune(study, workers=0).survivors == [{"n": 2}]


def fail_on_own_instance(config, instance, seed):
    return 1 / (config["n"] - instance) ** 2


def test_unsafe_winner_is_reported():
    method = FRace(first_test=6)
    study = Study(fail_on_own_instance, {"n": Integer(0, 1)}, range(2), budget=40, method=method)
    with pytest.warns(UserWarning, match="The winner failed on 1"):
        tune(study, workers=0)


def test_comparison_has_no_winner_to_warn_of():
    comparison = Comparison(fail_on_own_instance, {"a": {"n": 0}, "b": {"n": 9}}, [0, 1], seeds=3)
    with warnings.catch_warnings(action="error"):
        assert compare(comparison, workers=0).run.failures[0].runs == 3
