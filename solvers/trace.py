"""The history of a run: recorded row by row in compiled code, read by column in Python."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from controllers.compilation import FloatArray, kernel

COLUMN_COUNT = 6


@dataclass(frozen=True, eq=False)
class Trace:
    """One entry for each step of a run, taken after the step.

    Attributes
    ----------
    operator
        The operator applied, as an index into `Run.operators`.
    work
        The work done since the run began.
    best_cost
        The lowest cost so far.
    cost, mean_cost
        The lowest and the mean cost in the population.
    diversity
        The diversity of the population, from 0 to 1.
    """

    operator: NDArray[np.int64]
    work: NDArray[np.int64]
    best_cost: FloatArray
    cost: FloatArray
    mean_cost: FloatArray
    diversity: FloatArray

    @classmethod
    def from_rows(cls, rows: FloatArray, steps: int) -> Self:
        """Take the first `steps` rows that `record_step` wrote."""
        operator, work, *measures = rows[:steps].T
        return cls(operator.astype(np.int64), work.astype(np.int64), *map(np.array, measures))

    def __len__(self) -> int:
        return len(self.operator)


@kernel
def create_rows() -> FloatArray:
    return np.empty((0, COLUMN_COUNT))


@kernel
def record_step(
    rows: FloatArray,
    step: int,
    operator: int,
    work: int,
    best_cost: float,
    cost: float,
    mean_cost: float,
    diversity: float,
) -> FloatArray:
    """Write row `step`, indexed from 0, and return the buffer, which may have been reallocated.

    The buffer doubles when full, so memory is proportional to the steps made, not to the budget.
    """
    if step == len(rows):
        rows = _grow_rows(rows)
    rows[step, 0] = operator
    rows[step, 1] = work
    rows[step, 2] = best_cost
    rows[step, 3] = cost
    rows[step, 4] = mean_cost
    rows[step, 5] = diversity
    return rows


@kernel
def _grow_rows(rows: FloatArray) -> FloatArray:
    grown = np.empty((max(2 * len(rows), 128), COLUMN_COUNT))
    for step in range(len(rows)):  # A slice assignment takes seconds to compile.
        for column in range(COLUMN_COUNT):
            grown[step, column] = rows[step, column]
    return grown
