import math

import pytest

import racing
from racing import (
    Comparison,
    FRace,
    IteratedRace,
    Mean,
    MeanRank,
    RacingError,
    RelativeMean,
    Runtime,
    ScreenAndRace,
)
from racing.runs import Status
from tests.fixtures import bowl_target, make_bowl_study


def keep_costs(runs, outcomes, instance):
    return [outcome.cost for outcome in outcomes]


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"method": FRace(test="t-test")}, Mean()),
        ({"method": IteratedRace(test="t-test-holm"), "evaluator": keep_costs}, Mean()),
        ({"method": ScreenAndRace(test="t-test")}, Mean()),
        ({"method": FRace()}, MeanRank()),
        ({"method": IteratedRace()}, MeanRank()),
        ({"evaluator": keep_costs}, MeanRank()),
        ({"method": ScreenAndRace()}, Mean()),
        ({}, Mean()),
        ({"maximize": True}, Mean(maximize=True)),
        ({"maximize": True, "method": FRace()}, MeanRank(maximize=True)),
        ({"maximize": True, "objective": Mean("score")}, Mean("score", maximize=True)),
        ({"objective": Mean(maximize=True)}, Mean(maximize=True)),
        ({"objective": MeanRank(), "method": FRace(test="t-test")}, MeanRank()),
        ({"objective": Mean(), "method": FRace()}, Mean()),
    ],
)
def test_objective_of_study(options, expected):
    assert make_bowl_study(**options).experiment.objective == expected


def test_comparison_defaults_to_mean_rank():
    comparison = Comparison(bowl_target, {"low": {"x": 0}, "high": {"x": 1}}, [0])
    assert comparison.experiment.objective == MeanRank()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"maximize": True, "objective": Mean(maximize=False)}, "maximize=True is incompatible"),
        ({"maximize": True, "objective": Runtime(5)}, "maximize=True is incompatible"),
        ({"evaluator": keep_costs, "objective": Mean("error")}, "evaluator"),
        ({"objective": Mean}, "objective must be"),
        ({"objective": "mean"}, "objective must be"),
        ({"objective": RelativeMean(reference=lambda instance: instance)}, "nonzero"),
        ({"objective": RelativeMean(reference=lambda instance: math.nan)}, "finite"),
        ({"objective": RelativeMean(reference={}.__getitem__)}, "KeyError"),
    ],
)
def test_conflicting_options_are_refused(options, message):
    with pytest.raises(RacingError, match=message):
        make_bowl_study(**options)


@pytest.mark.parametrize(
    ("objective_class", "options", "message"),
    [
        (Mean, {"metric": ""}, "metric"),
        (MeanRank, {"metric": 3}, "metric"),
        (RelativeMean, {"reference": {0: 1}}, "reference"),
        (Runtime, {"cutoff": 0}, "cutoff"),
        (Runtime, {"cutoff": 1, "penalty": 0.5}, "penalty"),
    ],
)
def test_invalid_settings_are_refused(objective_class, options, message):
    with pytest.raises(RacingError, match=message):
        objective_class(**options)


@pytest.mark.parametrize(
    ("objective", "success_loss", "timeout_loss"),
    [
        (Mean(), 2, math.inf),
        (MeanRank(maximize=True), -2, math.inf),
        (Runtime(5, penalty=3), 2, 15),
    ],
)
def test_loss_of_each_status(objective, success_loss, timeout_loss):
    assert {status: objective.compute_loss(status, 2) for status in Status} == {
        Status.OK: success_loss,
        Status.CAPPED: success_loss,
        Status.TIMED_OUT: timeout_loss,
        Status.FAILED: math.inf,
        Status.REJECTED: math.inf,
    }


def test_relative_mean_divides_by_reference_or_typical_value():
    objective = RelativeMean(reference=float).bind([4, -8], maximize=False)
    assert [objective.compute_scale(index, [1]) for index in (0, 1)] == [4, 8]
    assert RelativeMean().compute_scale(0, [2, -4, math.inf]) == 3
    assert RelativeMean().compute_scale(0, [0, math.inf]) == 1


@pytest.mark.parametrize(
    "objective",
    [Mean(maximize=True), MeanRank(), RelativeMean(reference=lambda i: i + 1), Runtime(1e4)],
)
def test_journal_stores_objective(objective, tmp_path):
    study = make_bowl_study(objective=objective, budget=10, method=FRace())
    racing.tune(study, workers=0, out=tmp_path)
    stored = racing.load(tmp_path).experiment.objective
    assert stored.format_description() == objective.format_description()
    assert stored.compute_scale(3, [1]) == study.experiment.objective.compute_scale(3, [1])
