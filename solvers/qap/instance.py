"""Instances of the quadratic assignment problem, and random ones like Taillard's families."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from solvers.run import check_count, check_seed

Permutation = NDArray[np.uint16]
MAX_SIZE = 2048
# Keeps the sums of costs in a swap's delta from overflowing 64 bits.
MAX_COST = 2**58


@dataclass(frozen=True, init=False, eq=False, repr=False)
class Instance:
    """Place n facilities at n locations, one each, at the least cost.

    A permutation p costs the sum over i and j of ``flows[i, j] * distances[p[i], p[j]]``.

    Parameters
    ----------
    flows, distances
        Square integer matrices of one size, QAPLIB's A and B. They may be asymmetric and have
        negative entries and non-zero diagonals. Read-only copies are kept.
    name
        The instance's name in reports.
    """

    flows: NDArray[np.int64]
    distances: NDArray[np.int64]
    name: str

    def __init__(self, flows: ArrayLike, distances: ArrayLike, name: str = "qap") -> None:
        object.__setattr__(self, "flows", _validate_matrix("flows", flows))
        object.__setattr__(self, "distances", _validate_matrix("distances", distances))
        object.__setattr__(self, "name", name)
        if self.flows.shape != self.distances.shape:
            raise ValueError(
                f"flows has {len(self.flows)} rows but distances has {len(self.distances)}"
            )
        a, b = np.abs(self.flows), np.abs(self.distances)
        bound = min(a.sum(dtype=float) * b.max(), b.sum(dtype=float) * a.max())
        if bound > MAX_COST:
            raise ValueError(
                f"costs could reach {bound:.3g}, above the limit of 2^58: scale a matrix down"
            )

    @property
    def size(self) -> int:
        """The number of facilities."""
        return len(self.flows)

    def cost(self, permutation: ArrayLike) -> int:
        """Return the exact cost of assigning each facility i to location ``permutation[i]``."""
        p = np.asarray(permutation)
        if p.ndim != 1 or not np.array_equal(np.sort(p), np.arange(self.size)):
            raise ValueError(f"expected a permutation of 0 to {self.size - 1}, not {p}")
        p = p.astype(np.intp)
        return int((self.flows * self.distances[np.ix_(p, p)]).sum())

    def __repr__(self) -> str:
        return f"qap.Instance({self.name!r}, size={self.size})"

    def __reduce__(self) -> tuple[Any, ...]:
        # Unpickled arrays would be writable, and the solver caches what it derives from them.
        return Instance, (self.flows, self.distances, self.name)


def _validate_matrix(name: str, values: ArrayLike) -> NDArray[np.int64]:
    array = np.asarray(values)
    if array.ndim != 2 or array.shape[0] != array.shape[1]:
        raise ValueError(f"{name} must be a square matrix, not of shape {array.shape}")
    if not 1 <= len(array) <= MAX_SIZE:
        raise ValueError(f"{name} must have between 1 and {MAX_SIZE} rows, not {len(array)}")
    if array.dtype.kind not in "biuf" or not np.all(np.abs(array, dtype=float) <= MAX_COST):
        raise ValueError(f"{name} must hold integers between -2^58 and 2^58")
    matrix = array.astype(np.int64, order="C")
    if (matrix != array).any():
        i, j = np.argwhere(matrix != array)[0]
        raise ValueError(f"{name}[{i}, {j}] is {array[i, j]}, not an integer: scale and round it")
    matrix.flags.writeable = False
    return matrix


def random_uniform(size: int, *, seed: int = 0) -> Instance:
    """Draw symmetric flows and distances uniformly from 0 to 99, like QAPLIB's ``tai*a``."""
    size = check_count("size", size, 1, MAX_SIZE)
    flows, distances = np.random.default_rng(check_seed(seed)).integers(0, 100, (2, size, size))
    return Instance(_symmetrize(flows), _symmetrize(distances), f"uniform-{size}-{seed}")


def random_structured(size: int, *, seed: int = 0) -> Instance:
    """Draw clustered locations and a few heavy flows, like QAPLIB's ``tai*b``.

    Locations lie in about √n clusters in the plane, at rounded Euclidean distances. A flow is
    ⌊10^x⌋ for x uniform in [−3, 4], drawn for each direction, so 3 in 7 are zero.
    """
    size = check_count("size", size, 1, MAX_SIZE)
    rng = np.random.default_rng(check_seed(seed))
    centres = rng.uniform(0, 1000, (round(size**0.5), 2))
    x, y = (rng.choice(centres, size) + rng.normal(0, 30, (size, 2))).T
    distances = np.hypot(x[:, None] - x, y[:, None] - y).round()
    flows = np.floor(10 ** rng.uniform(-3, 4, (size, size)))
    np.fill_diagonal(flows, 0)
    return Instance(flows, distances, f"structured-{size}-{seed}")


def _symmetrize(matrix: NDArray[np.int64]) -> NDArray[np.int64]:
    upper = np.triu(matrix, 1)
    return upper + upper.T
