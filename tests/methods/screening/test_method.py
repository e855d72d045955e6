import dataclasses
import math
import random

import pytest
from optuna.samplers import RandomSampler, TPESampler

from racing import (
    Choice,
    CpuTime,
    Integer,
    Ordinal,
    RacingError,
    Real,
    Runtime,
    ScreenAndRace,
    Study,
    tune,
)
from racing.events import PhaseStarted
from racing.methods.screening import model
from racing.runs import Outcome, Status
from tests.methods.helpers import list_used_costs, list_used_runs, tune_with_interruptions

SPACE = {
    "x": Real(0, 1),
    "rule": Choice(["a", "b", "c"]),
    "size": Integer(1, 100, log=True, when="rule == 'b'"),
    "level": Ordinal([1, 2, 4, 8]),
}
DEFAULT = {"x": 0.9, "rule": "a", "level": 1}


def compute_regret(config):
    branch = 0.1 * abs(math.log(config["size"] / 10)) if config["rule"] == "b" else 0.4
    return 4 * (config["x"] - 0.3) ** 2 + branch + 0.1 * abs(math.log2(config["level"] / 4))


def compute_cost(config, instance, seed):
    noise = random.Random(f"{config} {seed}").gauss(0, 0.05)
    return (1 + instance) * (1 + compute_regret(config) + noise)


def compute_runtime(config, instance, seed, *, run):
    return min(0.01 * math.exp(4 * compute_cost(config, 0, seed) - 4), run.bound)


def make_study(target=compute_cost, space=SPACE, train=range(40), *, budget=300, **options):
    return Study(target, space, train, budget=budget, **{"method": ScreenAndRace(), **options})


def run_search(*args, **options):
    return tune(make_study(*args, **options), workers=0)


def test_is_the_default_and_finds_the_optimum():
    result = run_search(method=None)
    assert result.experiment.method_name == "ScreenAndRace"
    assert compute_regret(result.best) < 0.05
    assert 285 <= result.evaluations <= 300


def test_maximize_reverses_result():
    assert compute_regret(run_search(lambda *run: -compute_cost(*run), maximize=True).best) < 0.05


@pytest.mark.parametrize("budget", [1, 2, 3, 4, 5, 7, 10, 16, 25, 50])
@pytest.mark.parametrize("options", [{}, {"default": DEFAULT}, {"deterministic": True}])
def test_small_budgets_give_a_winner_that_has_run(budget, options):
    result = run_search(budget=budget, train=range(3), **options)
    assert 0.7 * budget <= result.evaluations <= budget
    assert result.instances_seen >= 1


def test_starting_points_come_first_and_the_default_races_on_unseen_instances():
    seen = []

    def target(config, instance, seed):
        seen.append((config, instance))
        return compute_cost(config, instance, seed)

    other = DEFAULT | {"x": 0.8}
    run_search(target, train=range(200), default=DEFAULT, initial=[other])
    assert [config for config, _ in seen[:2]] == [DEFAULT, other]
    screened = {instance for _, instance in seen[:250]}
    assert len({instance for config, instance in seen if config == DEFAULT} - screened) >= 5


@pytest.mark.parametrize("instances", [1, 3])
def test_deterministic_target_never_repeats_a_run(instances):
    result = run_search(
        lambda c, i, _: compute_regret(c) + i, train=range(instances), deterministic=True
    )
    pairs = [record.run[:2] for record in list_used_runs(result)]
    assert len(set(pairs)) == len(pairs) > 280
    assert result.instances_seen == instances
    assert compute_regret(result.best) < 0.02


def test_forbidden_points_never_run():
    def target(config, instance, seed):
        assert config["x"] >= 0.5 or config["rule"] != "b"
        return compute_cost(config, instance, seed)

    result = run_search(target, forbidden="x < 0.5 and rule == 'b'")
    assert not result.failures
    assert result.evaluations > 285


@pytest.mark.parametrize("values", [1, 2, 30])
def test_exhausted_space_ends_the_search(values):
    space = {"n": Integer(1, values)}
    result = run_search(lambda config, *_: config["n"], space, budget=5000)
    assert result.best == {"n": 1}
    assert result.evaluations < 500


def test_more_parameters_than_the_model_has_columns():
    space = {f"x{i}": Real(0, 1) for i in range(250)}
    result = run_search(lambda config, *_: config["x200"] + config["x7"], space, budget=200)
    assert result.best["x200"] + result.best["x7"] < 0.25


def test_space_of_choices_alone():
    space = {f"c{i}": Choice(list("abcd")) for i in range(8)}
    result = run_search(lambda config, *_: sum(value != "c" for value in config.values()), space)
    assert set(result.best.values()) == {"c"}


@pytest.mark.parametrize("budget", [1, 20, 300])
@pytest.mark.parametrize("objective", [None, Runtime(1)])
def test_broken_target_has_no_winner(budget, objective):
    with pytest.raises(RacingError, match="ZeroDivisionError"):
        run_search(lambda *_: 1 / 0, budget=budget, objective=objective)


def test_broken_instance_decides_nothing():
    result = run_search(lambda c, i, s: compute_cost(c, i, s) if i else math.nan, train=range(5))
    assert compute_regret(result.best) < 0.05
    assert len(result.broken_instances) == 1


@pytest.mark.slow
def test_workers_change_nothing():
    study = make_study(budget=150)
    assert list_used_costs(tune(study, workers=2)) == list_used_costs(tune(study, workers=0))


def test_constant_target_spends_budget():
    assert run_search(lambda *_: 1.0).evaluations > 285


def test_safe_configuration_beats_better_ones_that_crash():
    def target(config, instance, seed):
        if config["x"] < 0.5 and instance % 3 == 0:
            raise RuntimeError("crash")
        return compute_cost(config, instance, seed)

    assert 0.5 <= run_search(target, budget=500).best["x"] < 0.7


def test_rejected_configuration_never_runs_again():
    def target(config, instance, seed):
        return Outcome(Status.REJECTED) if config["n"] < 20 else config["n"]

    result = run_search(target, {"n": Integer(1, 500)}, default={"n": 3})
    records = list_used_runs(result)
    rejected = [record for record in records if record.outcome.status is Status.REJECTED]
    assert [record.run.config_id for record in records].count(0) == 1
    assert len(rejected) < 100
    assert 20 <= result.best["n"] < 40


def test_under_a_runtime_objective_the_mean_decides():
    def target(config, instance, seed):
        stuck = random.Random(f"{config} {seed}").random() < 0.3 * (1 - config["x"])
        return 20.0 if stuck else 1 + config["x"]

    result = run_search(target, {"x": Real(0, 1)}, budget=600, objective=Runtime(100))
    assert result.best["x"] > 0.8


def test_capping_saves_time():
    def measure_time(capping):
        result = run_search(compute_runtime, objective=Runtime(10, capping=capping))
        assert compute_regret(result.best) < 0.1
        return sum(cost for _, cost in list_used_costs(result))

    assert measure_time(True) < 0.7 * measure_time(False)


def test_budget_in_time_is_spent_and_leaves_room_for_the_race():
    result = run_search(compute_runtime, objective=Runtime(1), budget=CpuTime(15))
    assert 14 < sum(cost for _, cost in list_used_costs(result)) < 15.3
    assert result.instances_seen >= 5
    assert compute_regret(result.best) < 0.1


def test_sampler_supplies_a_quarter():
    class MarkingSampler(RandomSampler):
        def sample_independent(self, study, trial, name, distribution):
            return (
                0.125
                if name == "mark"
                else super().sample_independent(study, trial, name, distribution)
            )

    marks = []

    def target(config, instance, seed):
        marks.append(config["mark"] == 0.125)
        return config["x"]

    # With few instances, no run goes to the survey of unseen ones.
    run_search(
        target,
        {"x": Real(0, 1), "mark": Real(0, 1)},
        range(8),
        method=ScreenAndRace(sampler=MarkingSampler()),
    )
    assert 45 <= sum(marks[:200]) <= 55


def test_evaluator_is_refused_but_has_a_default():
    def evaluator(runs, outcomes, instance):
        return [outcome.cost for outcome in outcomes]

    with pytest.raises(RacingError, match="evaluator"):
        run_search(evaluator=evaluator)
    result = run_search(evaluator=evaluator, method=None, budget=30)
    assert result.experiment.method_name == "IteratedRace"


def compute_cost_or_runtime(config, instance, seed, *, run):
    if run.bound:
        return compute_runtime(config, instance, seed, run=run)
    return compute_cost(config, 0, seed)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"space": SPACE | {"x": Ordinal([0.1, 0.3, 0.9]), "size": Integer(8, 10)}},
        {"method": ScreenAndRace(sampler=TPESampler()), "budget": 120},
        {"objective": Runtime(1), "budget": CpuTime(8)},
    ],
)
@pytest.mark.slow
def test_interruptions_change_nothing(options, tmp_path):
    study = make_study(compute_cost_or_runtime, **{"budget": 200, **options})
    expected = tune(study, workers=0)
    result = tune_with_interruptions(study, tmp_path, 23)
    assert list_used_costs(result) == list_used_costs(expected)
    assert result.survivors == expected.survivors


def test_raised_budget_screens_on_and_resuming_builds_no_old_model(tmp_path, monkeypatch):
    first = tune(make_study(budget=100), workers=0, out=tmp_path)
    first_runs = list_used_costs(first)
    larger = dataclasses.replace(make_study(), budget=500)
    second = tune(larger, workers=0, out=tmp_path)
    assert list_used_costs(second)[: len(first_runs)] == first_runs
    assert second.evaluations > 480
    assert compute_regret(second.best) < 0.05
    monkeypatch.setattr(model, "SurrogateModel", None)
    assert tune(larger, workers=0, out=tmp_path).survivors == second.survivors


def test_finished_race_is_not_announced_again():
    def target(config, instance, seed):
        return config["x"] + random.Random(seed).random()

    study = Study(target, {"x": Real(0, 1)}, range(10), budget=400, default={"x": 0.5})
    events = tune(study, workers=0).journal.read_events()
    phases = [(step, event) for step, event in events if isinstance(event, PhaseStarted)]
    assert len(phases) > 2
    assert len(set(phases)) == len(phases)
