"""Rank tests. Implemented here because importing ``scipy.stats`` takes most of a second.

Friedman's test has Conover's post-hoc step, as in F-Race (Birattari et al., 2002). Wilcoxon's
signed-rank test is two-sided, with the conventions of R's ``wilcox.test``. Nemenyi's test
follows Demšar (2006).
"""

import bisect
import functools
import math
from collections import Counter
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from racing.numerics import Floats
from racing.stats.base import (
    SequentialTest,
    TestResult,
    convert_to_table,
    create_inconclusive_result,
    get_significance_level,
)

_EXACT_PAIR_LIMIT = 50
_INTEGRATION_GRID = np.linspace(-9, 9, 361)


def rank_rows(table: Floats) -> Floats:
    """Rank each row from 1; equal values share their mean rank."""
    ranks = np.empty(table.shape)
    for row, ordered, out in zip(table, np.sort(table, axis=1), ranks, strict=True):
        np.add(ordered.searchsorted(row, "left"), ordered.searchsorted(row, "right"), out=out)
    ranks += 1
    ranks /= 2
    return ranks


def friedman(costs: ArrayLike, confidence: float = 0.95) -> TestResult:
    """Find the columns that are not significantly worse than the best.

    Ties are corrected for. Two columns get Wilcoxon's signed-rank test instead, and the
    statistic and p-value are then that test's.

    Parameters
    ----------
    costs
        Rows are instances and columns are configurations. Lower is better.

    Examples
    --------
    >>> friedman([[1, 2, 9], [2, 1, 8], [1, 3, 7], [2, 1, 9], [1, 2, 6]]).survivors
    [0, 1]
    """
    table = convert_to_table(costs)
    test = create_rank_test(table.shape[1])
    test.add_rows(table)
    return test.get_result(get_significance_level(confidence))


def create_rank_test(column_count: int) -> SequentialTest:
    return SignedRankTest() if column_count == 2 else FriedmanTest(column_count)


class FriedmanTest:
    """Keeps only sums of ranks, so that a row costs the same however long the race is."""

    def __init__(self, column_count: int) -> None:
        self._row_count = 0
        self._rank_sums = np.zeros(column_count)
        self._squared_ranks = 0.0

    def add_rows(self, rows: Floats) -> None:
        ranks = rank_rows(rows)
        self._row_count += len(rows)
        self._rank_sums += ranks.sum(axis=0)
        self._squared_ranks += float((ranks * ranks).sum())

    def get_scores(self) -> Floats:
        return self._rank_sums

    def get_result(self, alpha: float) -> TestResult:
        n, k, sums = self._row_count, len(self._rank_sums), self._rank_sums
        rank_variation = self._squared_ranks - n * k * (k + 1) ** 2 / 4
        if rank_variation <= 0:
            return create_inconclusive_result(k)
        between = float(((sums - n * (k + 1) / 2) ** 2).sum())
        statistic = (k - 1) * between / rank_variation
        p_value = float(special.chdtrc(k - 1, statistic))
        if p_value >= alpha or n < 2:
            return TestResult(statistic, p_value, list(range(k)))
        degrees_of_freedom = (n - 1) * (k - 1)
        error = math.sqrt(2 * max(n * rank_variation - between, 0) / degrees_of_freedom)
        critical_difference = special.stdtrit(degrees_of_freedom, 1 - alpha / 2) * error
        survivors = np.flatnonzero(sums - sums.min() <= critical_difference)
        return TestResult(statistic, p_value, survivors.tolist())


def wilcoxon(first: ArrayLike, second: ArrayLike, confidence: float = 0.95) -> TestResult:
    """Compare paired costs. The statistic is the rank sum of the pairs where ``first`` is higher.

    The p-value is exact for fewer than 50 pairs without zeros or ties, and otherwise comes from
    the normal approximation with tie and continuity corrections.
    """
    test = SignedRankTest()
    test.add_rows(convert_to_table(np.column_stack([np.asarray(first), np.asarray(second)])))
    return test.get_result(get_significance_level(confidence))


class SignedRankTest:
    """Counts positive Walsh sums as rows arrive, which gives the rank sum without re-ranking."""

    def __init__(self) -> None:
        self._differences: list[float] = []  # sorted, without zeros
        self._magnitudes: Counter[float] = Counter()
        self._statistic = 0.0
        self._tie_term = 0  # the sum of t^3 - t over groups of t equal magnitudes
        self._has_zeros = False

    def add_rows(self, rows: Floats) -> None:
        differences = self._differences
        for first, second in rows.tolist():
            if first == second:
                self._has_zeros = True
                continue
            difference = first - second
            bisect.insort(differences, difference)
            below = bisect.bisect_left(differences, -difference)
            above = len(differences) - bisect.bisect_right(differences, -difference)
            self._statistic += above + (len(differences) - above - below) / 2
            equal = self._magnitudes[abs(difference)]
            self._tie_term += 3 * equal * (equal + 1)
            self._magnitudes[abs(difference)] = equal + 1

    def get_scores(self) -> Floats:
        """Count each column's lost rows, which orders the two as rank sums do."""
        first_wins = bisect.bisect_left(self._differences, 0)
        return np.array([len(self._differences) - first_wins, first_wins], dtype=float)

    def get_result(self, alpha: float) -> TestResult:
        m = len(self._differences)
        if m == 0:
            return create_inconclusive_result(2)
        middle = m * (m + 1) / 4
        distance = abs(self._statistic - middle)
        if m < _EXACT_PAIR_LIMIT and not self._has_zeros and not self._tie_term:
            p_value = min(1.0, 2 * float(_compute_rank_sum_cdf(m)[round(middle - distance)]))
        else:
            variance = m * (m + 1) * (2 * m + 1) / 24 - self._tie_term / 48
            p_value = math.erfc(max(distance - 0.5, 0) / math.sqrt(2 * variance))
        survivors = [int(self._statistic > middle)] if p_value < alpha else [0, 1]
        return TestResult(self._statistic, p_value, survivors)


@functools.cache
def _compute_rank_sum_cdf(m: int) -> Floats:
    """Return the distribution function of the rank sum of ``m`` pairs with random signs."""
    counts = np.zeros(m * (m + 1) // 2 + 1)
    counts[0] = 1
    for rank in range(1, m + 1):
        counts[rank:] += counts[:-rank].copy()
    return np.cumsum(counts) / 2.0**m


class RankDifferences(NamedTuple):
    """The result of Nemenyi's test.

    Attributes
    ----------
    critical_difference
        Two columns differ significantly if their mean ranks are at least this far apart.
    p_values
        For each pair of columns, corrected for the number of pairs.
    """

    mean_ranks: Floats
    critical_difference: float
    p_values: Floats


def nemenyi(costs: ArrayLike, confidence: float = 0.95) -> RankDifferences:
    """Compare every pair of columns by mean rank. Rows are instances, and lower is better."""
    table = convert_to_table(costs)
    n, k = table.shape
    ranks = rank_rows(table).mean(axis=0)
    error = math.sqrt(k * (k + 1) / (12 * n))
    p_values = np.array([_compute_range_tail(np.abs(ranks - rank) / error, k) for rank in ranks])
    return RankDifferences(
        ranks, _compute_range_quantile(get_significance_level(confidence), k) * error, p_values
    )


def _compute_range_tail(widths: Floats, k: int) -> Floats:
    """Return the probability that ``k`` standard normal values span more than each width."""
    below = special.ndtr(_INTEGRATION_GRID)
    within = below - special.ndtr(_INTEGRATION_GRID - widths[:, None])
    density = np.exp(-(_INTEGRATION_GRID**2) / 2) / math.sqrt(2 * math.pi)
    tail = np.trapezoid(k * density * (below ** (k - 1) - within ** (k - 1)), _INTEGRATION_GRID)
    return np.asarray(np.clip(tail, 0, 1))


def _compute_range_quantile(alpha: float, k: int) -> float:
    low, high = 0.0, 20.0
    while high - low > 1e-10:
        middle = (low + high) / 2
        low, high = (
            (middle, high) if _compute_range_tail(np.array([middle]), k) > alpha else (low, middle)
        )
    return high
