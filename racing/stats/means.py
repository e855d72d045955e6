"""Paired t-tests: of one pair with its interval, and of every column against the best."""

from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from racing.numerics import HUGE, Floats, apply_scale, get_safe_scale
from racing.stats.base import (
    TestResult,
    convert_to_table,
    create_inconclusive_result,
    get_significance_level,
)

Correction = Literal["holm", "bonferroni"] | None

_HUGE_COST_FACTOR = 2.0**-64  # sums of huge costs do not overflow, small costs do not underflow


class Difference(NamedTuple):
    """A mean paired difference with its confidence interval and two-sided p-value."""

    mean: float
    low: float
    high: float
    p_value: float


def compute_paired_t(differences: ArrayLike, confidence: float = 0.95) -> Difference:
    """Test whether two or more finite paired differences have mean zero."""
    values = np.asarray(differences, dtype=float)
    scale = get_safe_scale(values)
    values = values / scale
    n, mean = len(values), float(values.mean())
    error = float(values.std(ddof=1) / np.sqrt(n))
    margin = error * float(special.stdtrit(n - 1, 1 - get_significance_level(confidence) / 2))
    _, p_value = _test_two_sided(np.array([mean]), np.array([error]), n)
    mean, low, high = apply_scale([mean, mean - margin, mean + margin], scale).tolist()
    return Difference(mean, low, high, float(p_value[0]))


def t_tests(
    costs: ArrayLike, confidence: float = 0.95, correction: Correction = None
) -> TestResult:
    """Test each column against the one with the lowest mean.

    The statistic and the corrected p-value are those of the most significant difference.
    """
    table = convert_to_table(costs)
    test = PairedTTests(table.shape[1], correction)
    test.add_rows(table)
    return test.get_result(get_significance_level(confidence))


def adjust_p_values(p_values: Floats, correction: Correction) -> Floats:
    """Adjust a family of p-values for multiple testing."""
    count = len(p_values)
    if correction is None:
        return p_values
    if correction == "bonferroni":
        return np.minimum(p_values * count, 1)
    order = np.argsort(p_values)
    adjusted = np.empty(count)
    adjusted[order] = np.maximum.accumulate(p_values[order] * np.arange(count, 0, -1))
    return np.minimum(adjusted, 1)


class PairedTTests:
    """Keeps running sums against each column that has been best, to avoid rereading rows.

    A huge cost would make those sums imprecise, so after one each test reads the whole table.
    """

    def __init__(self, column_count: int, correction: Correction) -> None:
        self._correction = correction
        self._chunks: list[Floats] = []
        self._row_count = 0
        self._totals = np.zeros(column_count)
        self._squares: dict[int, tuple[int, Floats]] = {}  # by column: chunk count, sums
        self._has_huge = False

    def add_rows(self, rows: Floats) -> None:
        if len(rows):
            if self._has_huge or not np.abs(rows).max() <= HUGE:
                rows = self._make_summable(rows)
            self._chunks.append(rows - rows.min(axis=1, keepdims=True))  # keeps the sums accurate
            self._row_count += len(rows)
            self._totals += self._chunks[-1].sum(axis=0)

    def get_scores(self) -> Floats:
        if self._has_huge:  # a penalty that two columns share cancels in their differences
            return np.asarray(self._compute_differences(int(self._totals.argmin())).sum(axis=0))
        return self._totals

    def get_result(self, alpha: float) -> TestResult:
        n, best = self._row_count, int(self.get_scores().argmin())
        if n < 2:
            return create_inconclusive_result(len(self._totals))
        if self._has_huge:
            differences = self._compute_differences(best)
            differences /= get_safe_scale(differences, axis=0)
            means = np.maximum(differences.mean(axis=0), 0)
            variances = differences.var(axis=0, ddof=1)
        else:
            means = (self._totals - self._totals[best]) / n
            variances = np.maximum(self._sum_squared_differences(best) - n * means**2, 0) / (n - 1)
        statistics, p_values = _test_two_sided(means, np.sqrt(variances / n), n)
        p_values = adjust_p_values(p_values, self._correction)
        survivors = np.flatnonzero(p_values >= alpha).tolist()
        return TestResult(float(statistics.max()), float(p_values.min()), survivors)

    def _make_summable(self, rows: Floats) -> Floats:
        """Return finite rows that can be added to the earlier ones."""
        if not self._has_huge and get_safe_scale(rows) > 1:
            self._has_huge = True
            self._chunks = [chunk * _HUGE_COST_FACTOR for chunk in self._chunks]
            self._totals *= _HUGE_COST_FACTOR
        factor = _HUGE_COST_FACTOR if self._has_huge else 1
        return _replace_infinities(rows * factor, factor)

    def _compute_differences(self, best: int) -> Floats:
        table = np.concatenate(self._chunks)
        self._chunks = [table]
        return table - table[:, [best]]

    def _sum_squared_differences(self, best: int) -> Floats:
        chunk_count, sums = self._squares.get(best, (0, np.zeros(len(self._totals))))
        if chunk_count < len(self._chunks):
            rows = np.concatenate(self._chunks[chunk_count:])
            sums = sums + ((rows - rows[:, [best]]) ** 2).sum(axis=0)
            self._squares[best] = len(self._chunks), sums
        return sums


def _test_two_sided(means: Floats, errors: Floats, n: int) -> tuple[Floats, Floats]:
    with np.errstate(divide="ignore", invalid="ignore"):
        statistics = np.where(means == 0, 0.0, np.abs(means) / errors)
    return statistics, 2 * special.stdtr(n - 1, -statistics)


def _replace_infinities(rows: Floats, default_gap: float) -> Floats:
    """Replace infinity by the row's worst cost plus its distance from zero or from the best."""
    is_infinite = np.isinf(rows)
    if not is_infinite.any():
        return rows
    known = np.ma.masked_array(rows, is_infinite)
    worst, best = known.max(axis=1).filled(0), known.min(axis=1).filled(0)
    gap = np.maximum(worst - best, np.abs(worst))
    return np.where(is_infinite, (worst + np.where(gap > 0, gap, default_gap))[:, None], rows)
