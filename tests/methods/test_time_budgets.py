"""Time budgets and capping under the built-in methods. The targets report simulated times."""

import math
import random

import pytest

from racing import Choice, CpuTime, Real, Runtime, ScreenAndRace, Study, WallTime, tune
from racing.runs import Outcome, Status
from tests.fixtures import bowl_target, make_bowl_study
from tests.methods.helpers import sum_run_times


@pytest.mark.slow
def test_time_budget_is_spent_nearly_in_full(method):
    def target(config, instance, seed):
        return Outcome(Status.OK, bowl_target({"x": 0}, instance, seed), time=1 + config["x"])

    study = Study(target, {"x": Real(0, 1)}, range(20), budget=CpuTime(900), method=method)
    assert 810 <= sum_run_times(tune(study, workers=0)) <= 902


@pytest.mark.slow
@pytest.mark.parametrize(
    ("capping", "workers", "seed_count"), [(False, 0, 5), (True, 0, 2), (False, 2, 1), (True, 2, 1)]
)
def test_time_budget_holds_with_slow_instances(method, capping, workers, seed_count):
    # Where 0.1 s would buy thousands of runs, the test would be too slow.
    easy_seconds = 4 if capping or workers or isinstance(method, ScreenAndRace) else 0.1

    def target(config, instance, seed, *, run):
        base = (50 if instance >= 21 else easy_seconds) * (1 + 20 * abs(config["x"] - 0.3))
        return min(base * random.Random(f"{seed}{config}").lognormvariate(0, 0.3), run.bound)

    space, objective = {"x": Real(0, 1), "y": Real(0, 1)}, Runtime(2000, capping=capping)
    study = Study(
        target, space, range(24), budget=CpuTime(6000), objective=objective, method=method
    )
    for seed in range(seed_count):
        result = tune(study, seed=seed, workers=workers)
        times = sorted(record.outcome.time for record in result.journal.read_runs())
        assert 0.9 * 6000 <= sum(times) <= 6000 + sum(times[-max(workers, 1) :]), seed


@pytest.mark.slow
def test_slow_first_run_does_not_end_search_early(method):
    times = iter([3.0])

    def target(config, instance, seed):
        return Outcome(Status.OK, bowl_target(config, instance, seed), time=next(times, 0.01))

    result = tune(make_bowl_study(target=target, budget=CpuTime(10), method=method), workers=0)
    assert 9 <= sum_run_times(result) <= 10.011


@pytest.mark.slow
def test_wall_time_budget_replays_without_new_runs(method, tmp_path):
    study = make_bowl_study(budget=WallTime(0.3), method=method)
    first, second = (tune(study, workers=0, out=tmp_path) for _ in range(2))
    assert first == second


@pytest.mark.slow
def test_capping_saves_time_and_capped_cost_is_its_bound(method):
    def target(config, instance, seed, *, run):
        noise = random.Random(f"{seed}{config}").lognormvariate(0, 0.7)
        return min(math.exp(8 * abs(config["x"] - 0.3)) * noise, run.bound)

    def run_study(capping):
        options = {"method": method, "objective": Runtime(300, capping=capping)}
        result = tune(Study(target, {"x": Real(0, 1)}, range(20), budget=500, **options), workers=0)
        assert result.best["x"] == pytest.approx(0.3, abs=0.08)
        return result

    result = run_study(True)
    assert sum_run_times(result) < 0.8 * sum_run_times(run_study(False))
    records = list(result.journal.read_runs())
    capped = [record for record in records if record.outcome.status is Status.CAPPED]
    assert capped
    assert all(record.outcome.cost == record.run.bound < 300 for record in capped)
    completed = [record.run[:3] for record in records if record.outcome.status is not Status.CAPPED]
    assert len(completed) == len(set(completed))


@pytest.mark.slow
@pytest.mark.parametrize("budget", [60, 80, 100])
def test_default_does_not_win_because_the_budget_ends_within_a_race(budget):
    def target(config, instance, seed, *, run):
        noise = random.Random(f"{seed}{config}").lognormvariate(0, 0.2)
        return min(math.exp(4 * abs(config["x"] - 0.3)) * noise, run.bound)

    options = {"budget": CpuTime(budget), "objective": Runtime(100), "default": {"x": 0.7}}
    result = tune(Study(target, {"x": Real(0, 1)}, range(5), **options), workers=0)
    assert result.best["x"] == pytest.approx(0.3, abs=0.2)


def test_effort_is_not_charged_as_seconds():
    objective = Runtime(1e8, metric="effort")
    options = {"budget": CpuTime(60), "objective": objective, "deterministic": True}
    study = Study(
        lambda c, i, s: {"effort": 1e6 * c["n"]}, {"n": Choice([3, 1, 2])}, range(5), **options
    )
    result = tune(study, workers=0)
    assert result.best == {"n": 1}
    assert sum_run_times(result) < 60
