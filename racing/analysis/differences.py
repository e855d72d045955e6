"""Paired differences between two configurations, with tests that allow for skewed costs.

``python -m benchmarks.verdict_calibration`` measures the effect of the constants.
"""

import math
import sys
from collections.abc import Sequence

import numpy as np
from scipy import special

from racing.numerics import HUGE, Floats, compute_finite_mean, subtract_safely
from racing.stats import wilcoxon
from racing.validation import PairedDifference

# From this many instances on, an instance's seeds are averaged into one observation, so that a
# conclusion is about new instances. With fewer, it can only be about these.
MIN_INSTANCES = 5
MIN_OBSERVATIONS = 3  # fewer say nothing about skewness, so they get no test
MAX_READABLE_RATIO = 1e6  # beyond it, as with a penalty, a percentage is unreadable
ALPHA = 0.05

_MIXED_SCALE_RATIO = 10
_MIN_EFFECTIVE_COUNT = 4
_SKEW_HIDING_RATIO = 3

# Fitted by simulation, so that log-normal differences with sigma = 1 keep the error rate and
# Gaussian ones keep most of the t-test's power. The two goals are closest at 10 observations.
_SKEWNESS_WEIGHT = 120
_SKEWNESS_OFFSET = 0.24
_SMALL_SAMPLE_SIZE = 8.8
_SMALL_SAMPLE_EXPONENT = 1.25
_MAX_MARGIN_FACTOR = 4.0
_MAX_RELATIVE_MARGIN_FACTOR = 1.5

_DOMINANCE_PENALTY = 10  # two sides, at a fifth of `ALPHA`, since the t-test uses the rest
_MIN_WIN_PROBABILITY = 0.25  # that of a win between two equal configurations with costs 0 or 1


def compute_paired_difference(own: Floats, baseline: Floats, sign: int) -> PairedDifference:
    """Compare two tables of losses whose rows are independent observations.

    The mean difference covers the cells in which both are finite, and is multiplied by ``sign``.
    For ``wins``, ``losses`` and the signed-rank test, more infinite losses lose the row.
    """
    cell_differences = subtract_safely(own, baseline)
    differences = compute_finite_mean(cell_differences)
    excess_failures = np.isinf(own).sum(axis=1) - np.isinf(baseline).sum(axis=1)
    is_known = np.isfinite(differences)
    ranked = np.where(is_known, differences, 0)
    ranked = np.where(excess_failures, np.copysign(np.inf, excess_failures), ranked)
    rank_p_value = math.nan
    if len(ranked):  # sorted, because the test inserts each value into a sorted list
        rank_p_value = wilcoxon(np.sort(ranked), np.zeros(len(ranked))).p_value

    paired = np.where(np.isnan(cell_differences), np.nan, [own, baseline])
    means, known = compute_finite_mean(paired)[:, is_known], sign * differences[is_known]
    skewnesses = _compute_relative_skewnesses(known, means)
    mean, low, high, p_value = compute_skew_adjusted_t(known, skewnesses)
    if not math.isnan(p_value):
        p_value = min(p_value, compute_dominance_p_value(*means))
        is_contradicted = p_value < ALPHA and low <= 0 <= high
        if is_contradicted or _is_dominated_by_few(means):
            low = high = math.nan
    wins, losses = int((ranked < 0).sum()), int((ranked > 0).sum())
    return PairedDifference(mean, low, high, p_value, wins, losses, rank_p_value)


def compute_skew_adjusted_t(
    differences: Floats, relative_skewnesses: Sequence[float] = ()
) -> tuple[float, float, float, float]:
    """Return the mean of finite ``differences``, its 95% interval and the two-sided p-value.

    A small sample tends to miss a long tail, which biases its mean and shrinks its variance at
    once. So the t-interval is widened on the side of the longer tail, and the p-value is that of
    the same interval. ``relative_skewnesses`` can widen either side too, but by less.
    """
    count = len(differences)
    if count < MIN_OBSERVATIONS:
        return float(compute_finite_mean(differences)), math.nan, math.nan, math.nan
    if differences.min() == differences.max():
        value = float(differences[0]) + 0.0  # no negative zero
        return value, value, value, float(value == 0)
    scale = math.ldexp(0.5, math.frexp(np.abs(differences).max())[1])  # a power of two is exact
    values = differences / scale
    mean, error = float(values.mean()), float(values.std(ddof=1)) / math.sqrt(count)
    quantile = float(special.stdtrit(count - 1, 1 - ALPHA / 2))
    skewnesses = np.array([compute_l_skewness(values), *relative_skewnesses])
    lower_error = error * _compute_margin_factor(-skewnesses, count, quantile)
    upper_error = error * _compute_margin_factor(skewnesses, count, quantile)
    statistic = mean / (upper_error if mean < 0 else lower_error)
    mean, low, high = (
        max(-sys.float_info.max, min(value * scale, sys.float_info.max))
        for value in (mean, mean - quantile * lower_error, mean + quantile * upper_error)
    )
    return mean, low, high, 2 * float(special.stdtr(count - 1, -abs(statistic)))


def compute_l_skewness(values: Floats) -> float:
    """Return Hosking's L-skewness of three or more values that are not all equal.

    It lies between -1 and 1, and separates shapes better than the third moment in small samples.
    """
    count, ordered = len(values), np.sort(values)
    ordered -= ordered[0]
    indices = np.arange(count)
    first = indices / (count - 1)
    second = first * (indices - 1) / (count - 2)
    return float((ordered * (6 * second - 6 * first + 1)).sum() / (ordered * (2 * first - 1)).sum())


def compute_dominance_p_value(own: Floats, baseline: Floats) -> float:
    """Test the means of two vectors of losses, if one is lower in every position; else return 1.

    The t-test misses a gain that is proportional to widely varying costs. This test bounds the
    probability that every ratio is as extreme as the least extreme one, taking as the null
    hypothesis log-normal costs with sigma = 1 against their mean, which they undercut in 69%.
    """
    if not ((own < baseline).all() or (own > baseline).all()):
        return 1.0
    sizes = np.abs([own, baseline])
    has_ratio = np.sign(own) * np.sign(baseline) >= 0
    ratio = float(np.where(has_ratio, sizes.min(axis=0) / sizes.max(axis=0), 1).max())
    probability = float(special.ndtr(math.log(ratio) + 0.5)) if ratio else 0.0
    return min(1.0, _DOMINANCE_PENALTY * max(probability, _MIN_WIN_PROBABILITY) ** len(own))


def compute_sign_p_value(wins: int, losses: int) -> float:
    """Return the two-sided mid-p value of the sign test, which is McNemar's test for failures."""
    if wins == losses:
        return 1.0
    smaller, count = min(wins, losses), wins + losses
    below = special.bdtr(smaller - 1, count, 0.5) if smaller else 0.0
    return float(below + special.bdtr(smaller, count, 0.5))


def has_mixed_scales(costs: Floats) -> bool:
    """Return whether ``costs[configuration, instance]`` are positive and differ over tenfold."""
    if not costs.size or costs.min() <= 0:
        return False
    sizes = costs.max(axis=0)
    return bool(sizes.max() / _MIXED_SCALE_RATIO > sizes.min())


def _compute_margin_factor(skewnesses: Floats, count: int, quantile: float) -> float:
    """Return the factor on a t-interval's upper margin. All but the first skewness are relative."""
    factors = 1 + _SKEWNESS_WEIGHT / count * (skewnesses - _SKEWNESS_OFFSET / math.sqrt(count))
    # No margin is below the normal one, and a very small sample cannot show that it has no skew.
    normal_factor = float(special.ndtri(1 - ALPHA / 2)) / quantile
    minimum = max(normal_factor, (_SMALL_SAMPLE_SIZE / count) ** _SMALL_SAMPLE_EXPONENT)
    relative_factor = min(factors[1:].max(initial=0), _MAX_RELATIVE_MARGIN_FACTOR)
    return float(max(minimum, min(factors[0], _MAX_MARGIN_FACTOR), relative_factor))


def _compute_relative_skewnesses(differences: Floats, losses: Floats) -> list[float]:
    """Return the weighted L-skewness of ``differences`` divided by each row of ``losses``.

    Varying scales hide skewed noise in the differences, but not in these ratios. The weights keep
    the power where a ratio is a steady gain, or is skewed only because its divisor is noisy.
    """
    if len(differences) < MIN_OBSERVATIONS or losses.min() <= 0 <= losses.max():
        return []
    sizes = np.abs(losses)
    if sizes.max() / _SKEW_HIDING_RATIO <= sizes.max(axis=0).min():
        return []
    with np.errstate(over="ignore"):
        all_ratios = np.clip(differences / sizes, -HUGE, HUGE)
    log_sizes = np.log(sizes)
    log_sizes -= log_sizes.mean(axis=1, keepdims=True)
    log_ratios = log_sizes[0] - log_sizes[1]
    skewnesses = []
    for ratios, log_divisors in zip(all_ratios, log_sizes, strict=True):
        variance_product = (log_ratios**2).sum() * (log_divisors**2).sum()
        if ratios.min() < ratios.max() and variance_product:
            # The squared correlation is 0 for a pure scale, and 1/2 if both rows are pure noise.
            squared_correlation = (log_ratios * log_divisors).sum() ** 2 / variance_product
            weight = ratios.var() / (ratios**2).mean() * max(1 - 2 * squared_correlation, 0)
            skewnesses.append(float(weight) * compute_l_skewness(ratios))
    return skewnesses


def _is_dominated_by_few(losses: Floats) -> bool:
    """Return whether so few observations carry the means that their spread is unknown."""
    if losses.min() < 0 < losses.max():
        return False  # without a natural zero, the size of a loss is not its scale
    sizes = np.abs(losses).max(axis=0)
    if sizes.max() / _MIXED_SCALE_RATIO <= sizes.min():
        return False
    weights = sizes / sizes.max()
    effective_count = weights.sum() ** 2 / (weights**2).sum()  # Kish's effective sample size
    return bool(effective_count < min(_MIN_EFFECTIVE_COUNT, len(sizes) / 2))
