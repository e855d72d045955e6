"""Allocation-free kernels for solutions stored as arrays: sampling, copying and mutation."""

import math

import numpy as np
from numpy.typing import NDArray

from controllers import rng
from controllers.compilation import Array, kernel


@kernel(forceinline=True)
def shuffle_prefix(items: Array, count: int, random: rng.RandomState) -> None:
    """Move `count` items, sampled without replacement, to the front (partial Fisher-Yates)."""
    for i in range(count):
        j = np.uint64(i + rng.below(random, len(items) - i))
        items[i], items[j] = items[j], items[i]


@kernel(forceinline=True)
def draw_pair(size: int, random: rng.RandomState) -> tuple[int, int]:
    """Draw two distinct indices below `size`."""
    first, second = rng.below(random, size), rng.below(random, size - 1)
    return first, second + (second >= first)


@kernel(forceinline=True)
def shuffle_array(items: Array, random: rng.RandomState) -> None:
    shuffle_prefix(items, len(items) - 1, random)


@kernel(forceinline=True)
def copy_elements(target: Array, source: Array) -> None:
    """Copy `source` to `target`; this compiles much faster than a slice assignment."""
    for i in range(len(source)):
        target[i] = source[i]


@kernel(forceinline=True)
def count_differences(a: Array, b: Array) -> int:
    """Return the Hamming distance between `a` and `b`."""
    count = 0
    for i in range(len(a)):
        count += a[i] != b[i]
    return count


@kernel
def sample_binomial(trials: int, probability: float, random: rng.RandomState) -> int:
    """Sample a binomial count by skipping the geometric gaps between successes."""
    if probability >= 1:
        return trials
    count, position, log_failure = -1, 0.0, math.log1p(-probability)
    while position <= trials:
        position += 1 + math.floor(math.log(1 - rng.uniform(random)) / log_failure)
        count += 1
    return count


@kernel(forceinline=True)
def flip_bits(bits: NDArray[np.uint8], positions: NDArray[np.int64], count: int) -> int:
    """Flip the bits at the first `count` positions; return the change in the number of ones."""
    change = 0
    for i in range(count):
        bits[positions[i]] ^= 1
        change += 1 if bits[positions[i]] else -1
    return change
