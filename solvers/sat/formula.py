"""A formula in conjunctive normal form."""

from collections.abc import Iterable, Sequence
from itertools import chain, pairwise
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from controllers.compilation import Array
from solvers.run import check_count

MAX_VARIABLES = 20_000_000
MAX_CLAUSES = 100_000_000
MAX_LITERALS = 2**29


class Formula:
    """A SAT instance; the cost of an assignment is its number of false clauses.

    Parameters
    ----------
    n_variables
        The number of variables, which are numbered from 1.
    clauses
        Each a sequence of literals as in DIMACS: 3 is variable 3, and -3 its negation.
        A repeated clause counts each time, and an empty one is always false.
    """

    n_variables: int
    n_clauses: int

    def __init__(self, n_variables: int, clauses: Iterable[Sequence[int]]) -> None:
        clause_list = list(clauses)
        try:
            literals = np.array(list(chain.from_iterable(clause_list)))
        except (TypeError, ValueError):
            raise TypeError("clauses must be lists of literals, as in [[1, -2], [3]]") from None
        if literals.ndim > 1 or (literals.size and literals.dtype.kind not in "iu"):
            raise TypeError("literals must be integers, such as 3 for a variable and -3 for not")
        self._set_clauses(
            n_variables, literals, np.array([len(clause) for clause in clause_list], np.int64)
        )

    @classmethod
    def _from_arrays(cls, n_variables: int, literals: Array, lengths: Array) -> Self:
        formula = cls.__new__(cls)
        formula._set_clauses(n_variables, literals, lengths)
        return formula

    def _set_clauses(self, n_variables: int, literals: Array, lengths: Array) -> None:
        self.n_variables = check_count("n_variables", n_variables, 0, MAX_VARIABLES)
        self.n_clauses = check_count("the number of clauses", len(lengths), 0, MAX_CLAUSES)
        check_count("the number of literals", len(literals), 0, MAX_LITERALS)
        self._starts = compute_offsets(lengths)
        is_invalid = (
            (literals == 0) | (literals > self.n_variables) | (literals < -self.n_variables)
        )
        if is_invalid.any():
            clause = np.searchsorted(self._starts, is_invalid.argmax(), side="right")
            raise ValueError(
                f"clause {clause} holds {literals[is_invalid.argmax()]}, "
                f"but the variables are 1 to {n_variables}"
            )
        self._literals = literals.astype(np.int32)

    @property
    def clauses(self) -> list[list[int]]:
        """The clauses as they were given."""
        literals = self._literals.tolist()
        return [literals[start:stop] for start, stop in pairwise(self._starts.tolist())]

    def cost(self, solution: ArrayLike) -> int:
        """Count the false clauses, given 0 or 1 for each variable in order."""
        values = np.asarray(solution)
        if values.shape != (self.n_variables,) or not np.isin(values, (0, 1)).all():
            raise ValueError(f"a solution is 0 or 1 for each of the {self.n_variables} variables")
        true_before = compute_offsets(values[np.abs(self._literals) - 1] == (self._literals > 0))
        return int(np.count_nonzero(np.diff(true_before[self._starts]) == 0))

    def __repr__(self) -> str:
        return f"<Formula of {self.n_variables} variables and {self.n_clauses} clauses>"


def compute_offsets(lengths: Array) -> Array:
    """Return the start offsets of consecutive segments of these `lengths`, then the total."""
    starts = np.zeros(len(lengths) + 1, np.uint32)
    starts[1:] = np.cumsum(lengths)
    return starts
