"""Paired differences, against scipy, exact values and a seeded part of the calibration grid."""

import itertools
import math
import sys

import numpy as np
import pytest
from scipy import stats

from benchmarks import verdict_calibration as calibration
from racing.analysis.differences import (
    compute_dominance_p_value,
    compute_l_skewness,
    compute_paired_difference,
    compute_sign_p_value,
    compute_skew_adjusted_t,
)

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
LARGEST = sys.float_info.max


def compare_vectors(own, baseline, sign=1):
    own, baseline = np.array([own, baseline], dtype=float)[..., None]
    return compute_paired_difference(own, baseline, sign)


def test_l_skewness_equals_its_definition_by_order_statistics():
    values = np.random.default_rng(0).lognormal(size=11)
    pairs, triples = (list(itertools.combinations(sorted(values), size)) for size in (2, 3))
    second = np.mean([high - low for low, high in pairs]) / 2
    third = np.mean([high - 2 * middle + low for low, middle, high in triples]) / 3
    assert compute_l_skewness(values) == pytest.approx(third / second)


def test_l_skewness_of_exponential_distribution_is_one_third():
    quantiles = stats.expon.ppf((np.arange(100_000) + 0.5) / 100_000)
    assert compute_l_skewness(quantiles) == pytest.approx(1 / 3, abs=1e-3)


def test_large_gaussian_sample_gets_t_interval():
    differences = np.random.default_rng(0).normal(0.03, 1, 5000)
    mean, low, high, p_value = compute_skew_adjusted_t(differences)
    expected = stats.ttest_1samp(differences, 0)
    assert mean == pytest.approx(differences.mean())
    assert (low, high) == pytest.approx(expected.confidence_interval(), abs=1e-4)
    assert p_value == pytest.approx(expected.pvalue, rel=0.02)


def test_interval_is_widened_toward_long_tail():
    differences = stats.lognorm.ppf((np.arange(20) + 0.5) / 20, 1)
    mean, low, high, _ = compute_skew_adjusted_t(differences)
    assert high > stats.ttest_1samp(differences, 0).confidence_interval().high
    assert low == pytest.approx(stats.norm.ppf(0.025, mean, stats.sem(differences)))


@pytest.mark.parametrize("count", [3, 5, 10, 40])
def test_p_value_is_alpha_at_both_bounds(count):
    differences = np.random.default_rng(count).lognormal(size=count)
    for bound in compute_skew_adjusted_t(differences)[1:3]:
        assert compute_skew_adjusted_t(differences - bound)[3] == pytest.approx(0.05)


@pytest.mark.parametrize(("wins", "losses"), [(5, 0), (0, 3), (8, 2), (4, 5), (480, 520)])
def test_sign_test_is_binomial_mid_p(wins, losses):
    count = wins + losses
    expected = stats.binomtest(wins, count).pvalue - stats.binom.pmf(wins, count, 0.5)
    assert compute_sign_p_value(wins, losses) == pytest.approx(expected)


def test_dominance_needs_every_instance():
    baseline = np.geomspace(1, 1e6, 20)
    own = 0.7 * baseline
    expected = 10 * stats.lognorm.cdf(0.7 * math.exp(0.5), 1) ** 20
    assert compute_dominance_p_value(own, baseline) == pytest.approx(expected)
    assert compute_dominance_p_value(-baseline, -own) == pytest.approx(expected)
    own[-1] = 1.01 * baseline[-1]
    assert compute_dominance_p_value(own, baseline) == 1


def test_rank_p_value_is_signed_rank_test():
    own, baseline = np.random.default_rng(0).normal([[0], [0.5]], 1, (2, 15))
    expected = stats.wilcoxon(own, baseline).pvalue
    assert compare_vectors(own, baseline).rank_p_value == pytest.approx(expected)


def test_sign_mirrors_interval_but_not_wins():
    own, baseline = np.random.default_rng(0).lognormal(size=(2, 30))
    loss, value = compare_vectors(own, baseline), compare_vectors(own, baseline, sign=-1)
    assert (value.mean, value.low, value.high) == pytest.approx((-loss.mean, -loss.high, -loss.low))
    assert (value.p_value, value.wins) == pytest.approx((loss.p_value, loss.wins))


def test_failure_loses_its_row_but_stays_out_of_mean():
    difference = compare_vectors([1, 1, 1, math.inf], [2, 3, 4, 5])
    assert (difference.mean, difference.wins, difference.losses) == (-2, 3, 1)


@pytest.mark.parametrize("count", [0, 1, 2])
def test_too_few_observations_get_no_test(count):
    difference = compare_vectors([1, 2][:count], [30, 50][:count])
    assert np.isnan([difference.low, difference.high, difference.p_value]).all()


@pytest.mark.parametrize("unit", [1e-300, 1e200, 1e307])
def test_result_does_not_depend_on_unit(unit):
    own, baseline = np.random.default_rng(0).normal([[5], [6]], 1, (2, 12))
    scaled, expected = compare_vectors(unit * own, unit * baseline), compare_vectors(own, baseline)
    assert (scaled.low / unit, scaled.high / unit) == pytest.approx((expected.low, expected.high))
    assert scaled.p_value == pytest.approx(expected.p_value)


def test_bounds_saturate_at_largest_float():
    difference = compare_vectors([LARGEST, -LARGEST, LARGEST], [-LARGEST, LARGEST, -LARGEST])
    assert (difference.low, difference.high) == (-LARGEST, LARGEST)


@pytest.mark.parametrize(("max_scale", "has_interval"), [(100, True), (1e6, False)])
def test_interval_is_withheld_if_few_instances_carry_mean(max_scale, has_interval):
    scales = np.geomspace(1, max_scale, 20)
    difference = compare_vectors(scales * np.resize([0.95, 1.05], 20), scales)
    assert math.isfinite(difference.low) == math.isfinite(difference.high) == has_interval


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "instance_count"),
    [
        ("Log-normal against constant", 10),
        ("Constant against log-normal", 20),
        ("Log-normal against constant, mixed scales", 50),
        ("Log-normal against constant, seed ignored", 3),
        ("Gaussian, 10% failures", 50),
        ("`MeanRank`, 2% failures", 10),
    ],
)
def test_null_is_calibrated(name, instance_count):
    rates = calibration.measure_rates(calibration.NULLS[name], instance_count, 2000, seed=0)
    assert rates.helped <= calibration.MAX_FALSE_POSITIVE_RATE
    assert rates.coverage >= calibration.MIN_COVERAGE
    assert rates.withheld <= 0.15


@pytest.mark.slow
def test_gaussian_gain_keeps_power():
    rates = calibration.measure_rates(calibration.create_power_scenario(10, 0.8), 10, 2000, seed=0)
    assert rates.t_test_helped == pytest.approx(0.8, abs=0.03)
    assert rates.helped >= calibration.MIN_POWER_RATIO * rates.t_test_helped


def test_log_normal_gain_keeps_power():
    scenario = calibration.SKEWED_GAINS["Log-normal, 60% lower"]
    rates = calibration.measure_rates(scenario, 20, 300, seed=0)
    assert rates.helped >= calibration.MIN_POWER_RATIO * rates.t_test_helped > 0.4


@pytest.mark.parametrize(
    ("name", "instance_count"),
    [
        ("Mixed scales, 90% lower", 5),
        ("Mixed scales, 90% lower", 10),
        ("Mixed scales, 30% lower", 20),
    ],
)
def test_overwhelming_gain_is_recognized(name, instance_count):
    assert (
        calibration.measure_rates(calibration.GAINS[name], instance_count, 50, seed=0).helped == 1
    )
