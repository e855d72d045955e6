"""Functions of bit strings. A cost is the optimum's fitness minus the string's, so 0 is optimal."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from controllers.compilation import kernel
from solvers.run import check_count

Bits = NDArray[np.uint8]
MAX_BITS = 10**7
_MAX_DOUBLINGS = 40  # keeps a path's length exact as a float
_REGION_COUNT, _BLOCK_BITS, _REGION_BITS = 16, 8, 15


@dataclass(frozen=True)
class OneMax:
    """The fitness is the number of ones among `bits` bits."""

    bits: int = 10_000

    def __post_init__(self) -> None:
        check_count("bits", self.bits, 1, MAX_BITS)

    def cost(self, solution: ArrayLike) -> int:
        """Return the number of zeros."""
        return self.bits - int(_validate_bits(solution, self.bits).sum())


@dataclass(frozen=True)
class LongPath:
    """A path of exponential length, from all zeros, with no shortcut of fewer than `k` bits.

    The fitness is `bits` plus the index on the path, and `bits` less the ones off it.
    """

    bits: int = 49
    k: int = 3

    def __post_init__(self) -> None:
        check_count("k", self.k, 1, 1000)
        check_count("bits", self.bits, 1, 1 + _MAX_DOUBLINGS * self.k)
        if (self.bits - 1) % self.k:
            raise ValueError(f"bits - 1 must be a multiple of k = {self.k}, not {self.bits - 1}")

    @property
    def length(self) -> int:
        """The number of points on the path."""
        bits, k = int(self.bits), int(self.k)  # A NumPy integer could overflow.
        return ((k + 1) << (bits - 1) // k) - k + 1

    def cost(self, solution: ArrayLike) -> int:
        """Return the fitness of the path's end minus that of `solution`."""
        bits = _validate_bits(solution, self.bits)
        return self.length - 1 - compute_path_height(bits, int(self.k), int(bits.sum()))


@dataclass(frozen=True)
class RoyalRoad:
    """Holland's Royal Road: 16 regions, each a block of 8 bits and 7 ignored bits.

    A block with z ones scores 0.02 z up to z = 4, then −0.02 (z − 4), and 0 when full. For each
    size of 1, 2, 4, 8 and 16 aligned blocks, c ≥ 1 full groups add 1 + 0.3 (c − 1).
    """

    bits: ClassVar[int] = _REGION_COUNT * _REGION_BITS

    def cost(self, solution: ArrayLike) -> float:
        """Return the optimal fitness, 12.8, minus that of `solution`."""
        return compute_royal_road_cost(_validate_bits(solution, self.bits))


def _validate_bits(solution: ArrayLike, count: int) -> Bits:
    bits = np.asarray(solution)
    if bits.shape != (count,) or not np.isin(bits, (0, 1)).all():
        raise ValueError(f"expected {count} values, each 0 or 1")
    return bits.astype(np.uint8)


@kernel
def compute_path_height(bits: Bits, k: int, ones: int) -> int:
    """Return the index of `bits` on the long k-path, or ``-ones`` if it is off the path.

    The path on k more bits is the shorter one after the prefix 0^k, a bridge of its last point
    after each prefix 0^(k−j) 1^j, and the shorter one reversed after 1^k.
    """
    index, length = 1 if bits[-1] else 0, 2
    for start in range(len(bits) - 1 - k, -1, -k):
        j = 0
        for i in range(start, start + k):
            if j > 0 and not bits[i]:
                return -ones
            j += 1 if bits[i] else 0
        if j == k:
            index = 2 * length + k - 2 - index
        elif j > 0:
            if index != length - 1:
                return -ones
            index += j
        length = 2 * length + k - 1
    return index


@kernel
def compute_royal_road_cost(bits: Bits) -> float:
    hundredths, full = 0, 0
    for region in range(_REGION_COUNT):
        ones = 0
        for i in range(_BLOCK_BITS):
            ones += bits[region * _REGION_BITS + i] != 0
        if ones == _BLOCK_BITS:
            full |= 1 << region
        else:
            hundredths += 2 * ones if ones <= 4 else -2 * (ones - 4)
    for size in (1, 2, 4, 8, 16):
        groups, mask = 0, (1 << size) - 1
        for first in range(0, _REGION_COUNT, size):
            groups += full >> first & mask == mask
        if groups:
            hundredths += 100 + 30 * (groups - 1)
    return (1280 - hundredths) / 100
