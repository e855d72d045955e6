"""The interface and argument checks shared by the elimination tests."""

from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import ArrayLike

from racing.errors import StudyError
from racing.numerics import Floats


class TestResult(NamedTuple):
    """The result of one test.

    Attributes
    ----------
    statistic, p_value
        NaN if the table has no variation between columns.
    survivors
        Indices of the columns that are not shown to be worse than the best, in ascending order.
    """

    statistic: float
    p_value: float
    survivors: list[int]


TestResult.__test__ = False  # type: ignore[attr-defined]  # keeps pytest from collecting it


class SequentialTest(Protocol):
    """A test on a table that grows by rows."""

    def add_rows(self, rows: Floats) -> None: ...

    def get_result(self, alpha: float) -> TestResult: ...

    def get_scores(self) -> Floats:
        """Return a sort key for the columns: the lowest is best."""


def create_inconclusive_result(column_count: int) -> TestResult:
    return TestResult(np.nan, np.nan, list(range(column_count)))


def convert_to_table(costs: ArrayLike) -> Floats:
    table = np.asarray(costs, dtype=float)
    if table.ndim != 2 or table.shape[0] < 1 or table.shape[1] < 2:
        raise StudyError(f"costs must have rows and two or more columns, not shape {table.shape}.")
    if np.isnan(table).any():
        row, column = np.argwhere(np.isnan(table))[0]
        raise StudyError(f"costs[{row}][{column}] is NaN. Use infinity for a failed run.")
    return table


def get_significance_level(confidence: float) -> float:
    if not isinstance(confidence, float | np.floating) or not 0 < confidence < 1:
        raise StudyError(f"confidence must lie between 0 and 1, not {confidence!r}.")
    return 1 - confidence
