"""A huge cost, such as the largest float, is a cost like any other."""

import json
import random
import re
import statistics
import sys

import numpy as np
import pytest
from scipy import stats

from racing import Comparison, FRace, IteratedRace, Real, ScreenAndRace, Study, compare, tune
from racing.comparison.result import AblationResult
from racing.methods.ablation import create_ablation
from racing.plan import ExperimentPlan
from racing.stats import PairedTTests, compute_paired_t, t_tests
from tests.report.helpers import Page

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
LARGEST = sys.float_info.max


def make_target(penalty, sign=1):
    def target(config, instance, seed):
        if config["x"] > 0.6 or (instance == 22 and config["x"] < 0.5 and seed % 2):
            return sign * penalty
        noise = random.Random(f"{seed}{config}").gauss(0, 0.01)
        return sign * (0.1 + (config["x"] - 0.3) ** 2 + noise)

    return target


def make_study(penalty=LARGEST, default=0.8, sign=1, **options):
    options |= {"test": range(20, 26), "default": {"x": default}, "maximize": sign < 0}
    return Study(make_target(penalty, sign), {"x": Real(0, 1)}, range(10), budget=150, **options)


def assert_readable(result, directory):
    page = Page.from_report(result, directory)
    assert page.is_drawable()
    assert not re.search(r"\b(inf|nan)\b|\d{30}", page.text)
    json.dumps(result.to_json(), allow_nan=False)


@pytest.mark.parametrize("unit", [1e200, 1e307])
def test_t_tests_against_scipy_on_a_smaller_scale(unit):
    table = np.random.default_rng(0).normal([0, 0.1, 3], 1, (12, 3))
    ours, theirs = compute_paired_t(unit * table[:, 2]), stats.ttest_1samp(table[:, 2], 0)
    expected = [table[:, 2].mean(), *theirs.confidence_interval()]
    assert [value / unit for value in ours[:3]] == pytest.approx(expected)
    assert ours.p_value == pytest.approx(theirs.pvalue)
    large, small = t_tests(unit * table), t_tests(table)
    assert large.survivors == small.survivors == [0, 1]
    assert large[:2] == pytest.approx(small[:2])


def test_penalty_hides_no_difference_between_the_others():
    table = np.random.default_rng(0).normal([2, 1, 1, 1, 1], 0.01, (12, 5))
    table[3, :2] = table[5:7, 2] = table[1:, 3] = LARGEST
    table[3, 4] = np.inf
    test = PairedTTests(5, None)
    for row in table:
        test.add_rows(row[None])
    assert test.get_scores().argmin() == 1
    assert test.get_result(0.05).survivors == [1, 2, 4]


@pytest.mark.parametrize("method", [FRace, IteratedRace, ScreenAndRace])
@pytest.mark.parametrize("test", ["friedman", "t-test"])
def test_tuning_ends_as_with_a_moderate_penalty(method, test):
    huge, moderate = (
        tune(make_study(p, method=method(test=test)), workers=0) for p in (LARGEST, 1e6)
    )
    assert huge.best == moderate.best
    assert huge.best["x"] == pytest.approx(0.3, abs=0.1)
    assert huge.validation.helped is True
    assert huge.validation.entries[-1].mean == pytest.approx(LARGEST)
    ours, theirs = (result.validation.entries[0].difference for result in (huge, moderate))
    assert ours.p_value == pytest.approx(theirs.p_value, rel=1e-3)


@pytest.mark.parametrize(("default", "sign"), [(0.8, 1), (0.55, 1), (0.55, -1)])
def test_reports_and_ablation(tmp_path, default, sign):
    study = make_study(default=default, sign=sign, test_seeds=4)
    tuned = tune(study, workers=0, out=tmp_path)
    assert_readable(tuned, tmp_path)
    json.dumps([trial.user_attrs for trial in tuned.to_optuna().trials], allow_nan=False)
    [winner_point] = tuned.journal.read_points(tuned.survivor_ids[:1])
    ablation = create_ablation(study.experiment, winner_point, 0, on_test=True, seeds=None)
    plan = ExperimentPlan(ablation, 0, None, False)
    ablated = plan.run(None, lambda event: None, workers=0, ray=None, run_ahead=True)
    assert_readable(AblationResult(ablated), tmp_path)


def test_comparison_against_exact_arithmetic(tmp_path):
    configs = {name: {"x": x} for name, x in {"a": 0.3, "b": 0.55, "c": 0.9}.items()}
    result = compare(Comparison(make_target(LARGEST), configs, range(20, 26), seeds=6), workers=0)
    runs = result.costs.transpose(0, 2, 1).reshape(-1, 6).tolist()
    for ours, exact in (result.means, statistics.mean), (result.sds, statistics.stdev):
        for value, costs in zip(ours.ravel(), runs, strict=True):
            assert value == pytest.approx(exact(costs), abs=1e-12 * max(costs))
    assert list(result.ranking.mean_ranks) == ["a", "b", "c"]
    assert_readable(result, tmp_path)
