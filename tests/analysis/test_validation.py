"""The figures and the verdict of validation on the test set."""

import dataclasses
import math
import re
import sys

import numpy as np
import pytest
from scipy import stats

from racing import Mean, MeanRank, RelativeMean, Runtime, tune
from racing.analysis.validation import summarize_validation
from racing.runs import Outcome, Status
from racing.validation import ValidationRuns
from tests.fixtures import make_bowl_study

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
DEFAULT = {"x": 0.9, "rule": "a", "window": 1}
FAILED, TIMED_OUT = Outcome(Status.FAILED), Outcome(Status.TIMED_OUT)
SCALES = np.geomspace(1, 1e6, 20)
MEAN = Mean()


def summarize(*columns, objective=MEAN, **fields):
    """Summarize the costs of the winner, other survivors and the default, in this order.

    A column has a cost or `Outcome` for each instance, or a list of them for its seeds.
    """

    def create_outcomes(cell):
        values = cell if isinstance(cell, list) else [cell]
        return [v if isinstance(v, Outcome) else Outcome(Status.OK, float(v)) for v in values]

    outcomes = [
        list(map(list, zip(*map(create_outcomes, cells), strict=True)))
        for cells in zip(*columns, strict=True)
    ]
    indices = range(len(outcomes))
    runs = ValidationRuns(
        outcomes=outcomes,
        config_ids=list(range(len(columns))),
        default_id=len(columns) - 1,
        initial_ids=[],
        instance_indices=indices,
        instance_names=list(map(str, indices)),
        also_trained=[False] * len(indices),
    )
    return summarize_validation(dataclasses.replace(runs, **fields), objective)


@pytest.mark.parametrize("maximize", [False, True])
def test_figures_are_in_units_of_metric(maximize):
    winner, default = np.random.default_rng(0).normal([[5], [6]], 0.5, (2, 200))
    validation = summarize(winner, default, objective=Mean(maximize=maximize))
    entry, expected = validation.entries[0], stats.ttest_rel(winner, default).confidence_interval()
    assert entry.mean == pytest.approx(winner.mean())
    assert entry.instance_means == winner.tolist()
    assert (entry.difference.low, entry.difference.high) == pytest.approx(expected, abs=0.01)
    assert validation.helped is not maximize
    assert validation.relative_difference is None


@pytest.mark.parametrize(
    ("winner", "default", "helped", "pattern"),
    [
        ([1] * 10, [2] * 10, True, "Tuning helped: .* 1 lower than the default's 2, or 50.0%"),
        ([2] * 10, [1] * 10, False, "Tuning made things worse"),
        ([2] * 10, [2] * 10, None, "There is no clear evidence.* equals"),
        ([1, 3] * 4, [2, 2.1] * 4, None, "There is no clear evidence"),
        ([1] * 11 + [99], [2] * 12, None, "There is no clear.*Rank and mean disagree"),
        ([0.1, 3, 20, 100, 4000], [1, 30, 200, 1000, 40_000], True, "Tuning helped.*no interval"),
        ([1], [2], None, "There is no clear evidence.*no interval or test"),
        ([1] * 9 + [FAILED], [2] * 10, True, "The winner failed in 1 of 10.*Tuning helped"),
        ([1] * 7 + [FAILED] * 3, [2] * 10, None, "The winner failed in 3 of 10.*may fail more"),
        ([1] * 5 + [FAILED] * 5, [2] * 10, False, "The winner failed in 5 of 10.*did not help"),
        ([FAILED] * 5, [1] * 5, False, "The winner failed in 5 of 5.*did not help"),
        ([2] * 10, [2] * 8 + [FAILED] * 2, None, "There is no clear.*default failed in 2 of 10"),
        ([2] * 10, [2] * 4 + [FAILED] * 6, True, "Tuning helped with failures"),
        ([2] * 3, [FAILED] * 3, True, "Tuning helped with failures"),
        ([3] * 20, [2] * 10 + [FAILED] * 10, False, "Tuning made things worse"),
        ([10, 50, 900] + [1] * 7, [1, 5, 90] + [FAILED] * 7, None, "There is no.*may be worse"),
        ([1, FAILED], [FAILED, 1], None, "The winner failed in 1 of 2.*no pair of costs"),
    ],
)
def test_verdict(winner, default, helped, pattern):
    validation = summarize(winner, default)
    assert validation.helped is helped
    assert re.match(pattern, validation.verdict)
    assert not re.search(r"\b(nan|inf)\b", validation.verdict)


def test_verdict_opens_with_training_failures():
    verdict = summarize([1] * 10, [2] * 10, winner_training_failures=2).verdict
    assert verdict.startswith("The winner failed on 2 training instances. Tuning helped")


@pytest.mark.parametrize(
    ("default_id", "text"), [(0, "the default itself won"), (None, "test mean is 1. Give")]
)
def test_verdict_without_comparison(default_id, text):
    validation = summarize([1] * 9 + [FAILED], [2] * 10, default_id=default_id)
    assert validation.helped is None
    assert validation.entries[0].difference is None
    assert validation.verdict.startswith("The winner failed in 1 of 10 test runs")
    assert text in validation.verdict


def test_identical_repeats_are_one_observation():
    repeated = summarize([[1] * 4, [2] * 4, [FAILED, 3, 3, 3]], [[2] * 4, [4] * 4, [3.5] * 4])
    assert repeated.entries[0].difference == summarize([1, 2, 3], [2, 4, 3.5]).entries[0].difference
    assert repeated.helped is None


def test_repeated_failures_on_one_instance_are_one_observation():
    costs = list(range(10, 15))
    assert summarize([costs, costs], [costs, [FAILED] * 5]).helped is None


def test_distinct_runs_are_observations_on_few_instances():
    winner, default = np.random.default_rng(0).normal([[[5]], [[9]]], 0.5, (2, 2, 5)).tolist()
    validation = summarize(winner, default)
    assert (validation.helped, validation.entries[0].difference.wins) == (True, 10)
    assert "these instances only" in validation.verdict


@pytest.mark.parametrize("instance_count", [3, 6])
def test_means_cover_runs_of_difference(instance_count):
    winner, other, default = (
        np.random.default_rng(0).lognormal(size=(3, instance_count, 2)).tolist()
    )
    winner[0][0] = default[1][1] = other[0][0] = FAILED
    *entries, baseline = summarize(winner, other, default).entries
    for entry in entries:
        assert entry.mean - baseline.mean == pytest.approx(entry.difference.mean)


@pytest.mark.parametrize("objective", [Mean(), MeanRank(), RelativeMean()])
@pytest.mark.parametrize("other", [[FAILED] * 10, [0] * 9 + [FAILED]])
def test_failing_survivor_loses_only_its_own_figures(objective, other):
    winner, default = range(1, 11), range(5, 15)
    validation = summarize(winner, other, default, objective=objective)
    assert validation.verdict == summarize(winner, default, objective=objective).verdict
    means = [entry.mean for entry in validation.entries]
    assert means == pytest.approx([5.5, math.nan, 9.5], nan_ok=True)
    assert math.isnan(validation.entries[1].difference.mean)


def test_winner_keeps_its_mean_if_default_always_fails():
    assert summarize([1, 2, 3], [FAILED] * 3).entries[0].mean == 2


def test_other_metrics_cover_same_runs():
    def create_outcome(error, seconds):
        return Outcome(Status.OK, metrics={"error": error, "seconds": seconds, "note": "text"})

    winner = [create_outcome(1, 2), create_outcome(1, 4), FAILED]
    default = [create_outcome(2, 5), create_outcome(2, 7), create_outcome(2, 1000)]
    entries = summarize(winner, default, objective=Mean("error"), initial_ids=[0]).entries
    assert [entry.metrics for entry in entries] == [{"seconds": 3}, {"seconds": 6}]
    assert [(entry.mean, entry.is_initial) for entry in entries] == [(1, True), (2, False)]


def test_timeouts_are_costs_under_runtime():
    validation = summarize([0.1] * 9 + [TIMED_OUT] * 3, [0.5] * 12, objective=Runtime(1))
    winner = validation.entries[0]
    assert (winner.timeouts, winner.failures, winner.mean) == (3, 0, pytest.approx(30.9 / 12))
    assert "PAR10" in validation.verdict
    assert "timed out in 3 of 12" in validation.verdict


def test_timeouts_are_failures_under_mean():
    winner = summarize([1] * 9 + [TIMED_OUT], [2] * 10).entries[0]
    assert (winner.timeouts, winner.failures, winner.mean) == (1, 1, 1)


@pytest.mark.parametrize(
    ("objective", "helped"), [(Mean(), None), (MeanRank(), True), (RelativeMean(), True)]
)
def test_verdict_follows_objective(objective, helped):
    winner = SCALES * ([0.7] * 18 + [1.1] * 2)
    validation = summarize(winner, SCALES, objective=objective)
    assert validation.helped is helped
    assert validation.entries[0].difference.mean == pytest.approx((winner - SCALES).mean())


def test_mean_rank_ignores_sizes():
    winner = np.array([-10.0 - i for i in range(12)] + [0.1] * 8)
    validation = summarize(winner, np.zeros(20), objective=MeanRank())
    assert stats.wilcoxon(winner).pvalue < 0.05
    assert validation.helped is None
    assert [entry.mean_rank for entry in validation.entries] == pytest.approx([1.4, 1.6])


def test_relative_mean_uses_references_of_test_instances():
    objective = RelativeMean(reference=float).bind([7, 7, *SCALES], maximize=False)
    fields = {"instance_indices": range(2, 22), "also_trained": [True] + [False] * 19}
    validation = summarize(1.1 * SCALES, 1.5 * SCALES, objective=objective, **fields)
    assert validation.relative_difference.mean == pytest.approx(-0.4)
    assert "-40.0% of each instance's scale" in validation.verdict


@pytest.mark.parametrize("maximize", [False, True])
def test_mixed_scales_add_relative_change(maximize):
    ratios = np.random.default_rng(0).normal(0.982, 0.01, 20)
    validation = summarize(ratios * SCALES, SCALES, objective=Mean(maximize=maximize))
    change = validation.relative_difference
    assert change.mean == pytest.approx(stats.gmean(ratios) - 1)
    assert change.low < -0.018 < change.high < 0
    assert math.isnan(validation.entries[0].difference.low)
    for text in "no interval", f"{change.low:+.1%} to {change.high:+.1%}", "RelativeMean":
        assert text in validation.verdict


@pytest.mark.parametrize("objective", [Mean(), MeanRank(), RelativeMean(), Mean(maximize=True)])
@pytest.mark.parametrize("small", [0, 1e-300, 1, -sys.float_info.max])
@pytest.mark.parametrize("penalty_count", [1, 9, 10])
def test_largest_float_is_a_cost(objective, small, penalty_count):
    penalized = [sys.float_info.max] * penalty_count + [2] * (10 - penalty_count)
    for columns in ([small] * 10, penalized), (penalized, [small] * 10):
        validation = summarize(*columns, objective=objective)
        assert all(math.isfinite(entry.mean) for entry in validation.entries)
        assert 0 <= validation.entries[0].difference.p_value <= 1
        assert not re.search(r"\b(nan|inf)\b|\d{30}", validation.verdict)


def test_training_instances_stay_out_of_verdict():
    also_trained = [True] * 6 + [False] * 6
    validation = summarize([0] * 6 + [2] * 6, [9] * 6 + [2] * 6, also_trained=also_trained)
    assert (validation.helped, validation.entries[0].mean) == (None, 2)
    assert "Left out: 6" in validation.verdict
    assert "new seeds only" in summarize([0] * 6, [9] * 6, also_trained=[True] * 6).verdict


def test_test_seeds_are_shared_and_fresh():
    calls = []

    def target(config, instance, seed):
        calls.append((instance, seed))
        return config["x"] + seed % 7 / 1000

    study = make_bowl_study(target=target, test=[3, 40], default=DEFAULT)
    validation = tune(study, workers=0).validation
    test_run_count = 10 * len(validation.entries)
    training_rows, test_rows = set(calls[:-test_run_count]), set(calls[-test_run_count:])
    assert validation.also_trained == [True, False]
    assert len(test_rows) == 10
    assert not {seed for _, seed in test_rows} & {seed for _, seed in training_rows}
    assert validation.helped


@pytest.mark.parametrize("default", [None, DEFAULT, DEFAULT | {"x": 0}])
def test_winner_that_fails_only_on_test_set_is_reported(default):
    def target(config, instance, seed):
        if instance >= 27 and config["x"] < 0.5:
            raise MemoryError
        return config["x"]

    study = make_bowl_study(target=target, test=range(20, 30), default=default, budget=60)
    with pytest.warns(UserWarning, match="The winner failed in 3 of its test runs"):
        result = tune(study, workers=0)
    assert result.validation.verdict.startswith("The winner failed in 3 of 10 test runs")
