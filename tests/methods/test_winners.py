"""Studies with a known optimum by their objective."""

import math
import random

import pytest

from racing import (
    Choice,
    Command,
    CpuTime,
    FRace,
    Integer,
    IteratedRace,
    Mean,
    MeanRank,
    Real,
    RelativeMean,
    Runtime,
    ScreenAndRace,
    Study,
    tune,
)
from tests.methods.helpers import draw_noise, list_used_runs, list_winners


def lose_on_rare_instances(config, instance, seed):
    effect = 2.0 if instance % 5 == 0 else -0.05
    return 1 + effect * config["x"] + draw_noise(0.01, config, instance, seed)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("options", "max_x"), [({}, 0.15), ({"method": IteratedRace(), "objective": Mean()}, 0.25)]
)
def test_small_gain_on_most_instances_does_not_outweigh_large_loss(options, max_x):
    space, default = {"x": Real(0, 1)}, {"x": 0.1}
    study = Study(lose_on_rare_instances, space, range(50), budget=400, default=default, **options)
    assert all(winner["x"] <= max_x for winner in list_winners(study))


@pytest.mark.parametrize("budget", [400, CpuTime(500)])
def test_rare_instances_count_in_default_grid_race(budget):
    def target(config, instance, seed):
        effect = 2.0 if instance % 20 == 0 else -0.05
        return 1 + effect * config["x"] + draw_noise(0.005, config, instance, seed)

    objective = Runtime(10) if isinstance(budget, CpuTime) else None
    space = {"x": Choice([1, 0.8, 0.6, 0.4, 0.2, 0])}
    study = Study(target, space, range(40), budget=budget, objective=objective)
    assert list_winners(study) == [{"x": 0}] * 10


@pytest.mark.parametrize(("objective", "expected"), [(Mean(), 0), (MeanRank(), 1)])
def test_friedman_test_keeps_better_mean(objective, expected):
    space, method = {"x": Choice([0, 0.5, 1])}, FRace(shuffle=False)
    options = {"budget": 150, "method": method, "objective": objective}
    assert tune(Study(lose_on_rare_instances, space, range(50), **options), workers=0).best == {
        "x": expected
    }


@pytest.mark.slow
def test_t_test_optimizes_mean():
    def target(config, instance, seed):  # the mean is lowest at x = 0.1
        cost = 1 + 20 * config["x"] ** 2 if instance % 5 == 0 else 2 - config["x"]
        return cost + draw_noise(0.02, config, seed)

    method = ScreenAndRace(test="t-test")
    study = Study(target, {"x": Real(0, 1)}, range(50), budget=400, method=method)
    assert all(winner["x"] < 0.3 for winner in list_winners(study))


@pytest.mark.slow
def test_runtime_mean_includes_rare_hard_instances():
    seconds = {"quick": (1, 90), "steady": (4, 10)}  # easy, hard; means 18.8 and 5.2

    def target(config, instance, seed, *, run):
        base = seconds[config["kind"]][instance % 5 == 0] * (1 + abs(config["x"] - 0.3))
        return min(base * math.exp(draw_noise(0.1, config, seed)), run.bound)

    space = {"kind": Choice(list(seconds)), "x": Real(0, 1)}
    study = Study(target, space, range(50), budget=1000, objective=Runtime(300))
    assert sum(winner["kind"] == "steady" for winner in list_winners(study)) >= 9


def test_penalized_mean_decides_under_runtime(method):
    def target(config, instance, seed):
        return 2 if config["steady"] else (1 if instance % 4 else 10)

    space = {"steady": Choice([False, True])}
    study = Study(target, space, range(4), budget=200, method=method, objective=Runtime(10))
    assert tune(study, workers=0).best == {"steady": True}


def test_stop_just_below_bound_counts_as_timeout():
    def target(config, instance, seed, *, run):
        if config["risky"] and instance % 5 == 0:
            return 0.999 * run.bound
        return min(0.2 if config["risky"] else 0.6, run.bound)

    space, method = {"risky": Choice([True, False])}, FRace(first_test=20)
    study = Study(target, space, range(20), budget=80, objective=Runtime(1), method=method)
    assert not any(winner["risky"] for winner in list_winners(study))


@pytest.mark.parametrize(
    ("objective", "expected"),
    [(Mean(), 1), (RelativeMean(), 0), (RelativeMean(reference=float), 0)],
)
def test_relative_mean_weighs_all_scales_alike(method, objective, expected):
    def target(config, size, seed):
        return size * (1 + (-0.1 if size > 100 else 0.5) * config["x"])

    options = {"budget": 150, "method": method, "objective": objective}
    winners = list_winners(Study(target, {"x": Real(0, 1)}, [1, 2, 1000, 2000], **options), 2)
    assert [winner["x"] for winner in winners] == pytest.approx([expected] * 2, abs=0.2)


@pytest.mark.parametrize("objective_class", [Mean, MeanRank, RelativeMean])
def test_maximized_named_metric_decides(method, objective_class):
    def target(config, instance, seed):
        accuracy = 1 - abs(config["x"] - 0.7) + draw_noise(0.01, config, seed)
        return {"cost": config["x"], "accuracy": accuracy}

    options = {"method": method, "objective": objective_class("accuracy", maximize=True)}
    study = Study(target, {"x": Real(0, 1)}, range(10), budget=150, **options)
    assert tune(study, workers=0).best["x"] == pytest.approx(0.7, abs=0.1)


@pytest.mark.slow
@pytest.mark.parametrize("method", [None, FRace(), IteratedRace()])
def test_good_initial_configuration_is_not_lost(method):
    optimum = {f"x{j}": random.Random(j).uniform(0.15, 0.85) for j in range(10)}

    def compute_cost(config):
        return sum(abs(config[name] - best) for name, best in optimum.items())

    study = Study(
        lambda config, instance, seed: compute_cost(config) + draw_noise(0.7, config, seed),
        {name: Real(0, 1) for name in optimum},
        range(30),
        budget=300,
        default=dict.fromkeys(optimum, 0.05),
        initial=[{name: best + 0.02 for name, best in optimum.items()}],  # costs 0.2
        method=method,
    )
    assert sum(compute_cost(winner) < 0.3 for winner in list_winners(study)) >= 7


def test_initial_configurations_survive_unless_shown_to_be_worse(method):
    initial = [{"x": x} for x in (0.11, 0.22, 0.33, 0.44)]
    options = {"budget": 200, "default": {"x": 0.9}, "initial": initial, "method": method}
    result = tune(Study(lambda *_: 1.0, {"x": Real(0, 1)}, range(20), **options), workers=0)
    assert all(config in result.survivors for config in initial)


def test_initial_configurations_are_raced_and_validated_even_if_worse(method):
    initial = [{"x": 0.7}, {"x": 0.8}]
    options = {"test": [50, 51], "default": {"x": 0.9}, "initial": initial, "method": method}
    study = Study(lambda c, *_: c["x"], {"x": Real(0, 1)}, range(20), budget=200, **options)
    result = tune(study, workers=0)
    assert [entry.config for entry in result.validation.entries if entry.is_initial] == initial
    used_ids = [record.run.config_id for record in list_used_runs(result)]
    assert all(used_ids.count(i) >= method.first_test for i in result.experiment.initial_ids)


@pytest.mark.parametrize("objective", [None, Mean(), MeanRank(), Runtime(5)])
@pytest.mark.parametrize("parameter", [Real(0, 9), Integer(0, 9)], ids=["real", "grid"])
def test_default_wins_when_all_costs_tie(method, objective, parameter):
    options = {"default": {"x": 7}, "method": method, "objective": objective}
    study = Study(lambda *_: 1.0, {"x": parameter}, range(20), budget=120, **options)
    assert list_winners(study, 2) == [{"x": 7}] * 2


def test_default_wins_ties_under_default_method():
    space, default = {"x": Real(0, 1), "y": Real(0, 1)}, {"x": 0.9, "y": 0.9}
    study = Study(lambda *_: 1.0, space, range(20), budget=200, default=default)
    assert list_winners(study, 3) == [default] * 3


def test_explicit_list_is_raced_as_given():
    listed = [{"x": 0.2}, {"x": 0.1}]
    options = {"default": {"x": 0.9}, "initial": [{"x": 0.5}], "method": FRace(listed)}
    result = tune(Study(lambda *_: 1.0, {"x": Real(0, 1)}, [0], budget=40, **options), workers=0)
    assert result.survivors == listed
    assert {record.run.config_id for record in list_used_runs(result)} == set(result.survivor_ids)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("workers", [0, pytest.param(2, marks=pytest.mark.slow)])
def test_target_that_mutates_its_instance_does_not_affect_later_runs(workers):
    def target(config, items, seed):
        cost = abs(config["x"] - items[0])
        random.Random(seed).shuffle(items)
        return cost

    instances = [[0.2, 0.9, 0.9, 0.9, 0.9] for _ in range(6)]
    result = tune(Study(target, {"x": Real(0, 1)}, instances, budget=100), workers=workers)
    assert result.best["x"] == pytest.approx(0.2, abs=0.05)


@pytest.mark.slow
def test_program_killed_once_is_retried(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    program = tmp_path / "solver"
    program.write_text(
        "#!/bin/sh\nif [ $1 = 3 ] && mkdir killed 2>/dev/null; then kill -9 $$; fi\n"
        "echo $((($1-3)*($1-3)))\n"
    )
    program.chmod(0o755)
    target = Command(["./solver", "{n}"])
    study = Study(target, {"n": Integer(0, 5)}, range(3), budget=40, deterministic=True)
    assert tune(study, workers=1).best == {"n": 3}
