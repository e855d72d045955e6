"""The history of a user's own search loop, in the form that `solvers.plots` draws."""

import math
from collections.abc import Iterable

import numpy as np

from controllers.checks import check_integer, check_real
from solvers.run import check_operators
from solvers.trace import COLUMN_COUNT, Trace


class History:
    """Records the steps of one run. `operators` are the names of the operators 0, 1, …"""

    def __init__(self, operators: Iterable[str]) -> None:
        self.operators = check_operators("operators", operators)
        self._rows: list[tuple[float, ...]] = []

    def record(
        self,
        operator: int,
        cost: float,
        *,
        work: float = 1,
        mean_cost: float = math.nan,
        diversity: float = math.nan,
    ) -> None:
        """Append a step: its `operator`, its own `work`, and the other measures after it."""
        check_integer("operator", operator, 0, len(self.operators) - 1)
        check_real("work", work, 0)
        self._rows.append((operator, work, cost, cost, mean_cost, diversity))

    @property
    def trace(self) -> Trace:
        """The steps so far. Its `work` is in the unit given to `record`, which may be seconds."""
        operator, work, cost, *measures = np.array(self._rows, float).reshape(-1, COLUMN_COUNT).T
        return Trace(operator.astype(np.int64), work.cumsum(), np.fmin.accumulate(cost), *measures)
