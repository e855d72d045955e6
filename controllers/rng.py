"""Random numbers for kernels: SplitMix64 (Steele, Lea and Flood 2014) and weighted sampling.

The generator's state is an array of one word.
"""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from controllers.compilation import FloatArray, kernel
from controllers.compilation.intrinsics import fast_max

RandomState = NDArray[np.uint64]


@kernel
def create_state(value: int) -> RandomState:
    """Create a generator state from a 64-bit seed; adjacent seeds give unrelated streams."""
    random = np.empty(1, np.uint64)
    random[0] = value
    random[0] = draw_uint64(random)
    return random


@kernel(forceinline=True)
def draw_uint64(random: RandomState) -> np.uint64:
    """Draw 64 random bits."""
    bits: np.uint64 = random[0] + np.uint64(0x9E3779B97F4A7C15)
    random[0] = bits
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))


@kernel(forceinline=True)
def below(random: RandomState, n: int) -> int:
    """Draw an integer in [0, n), for n up to 2³²; each probability is within 2⁻³² of 1/n."""
    scaled = (draw_uint64(random) >> np.uint64(32)) * np.uint64(n)
    return np.int64(scaled >> np.uint64(32))  # type: ignore[return-value]


@kernel(forceinline=True)
def uniform(random: RandomState) -> float:
    """Draw a float in [0, 1)."""
    return float(np.int64(draw_uint64(random) >> np.uint64(11))) * 2.0**-53


def create_wheel(weights: ArrayLike) -> FloatArray:
    """Create a roulette wheel: a sum tree with the total at index 1 and `weights` as leaves.

    Updating a weight and sampling are both O(log K), and rounding errors do not accumulate.
    """
    weights = np.asarray(weights, np.float64)
    first_leaf = 1 << (len(weights) - 1).bit_length()
    wheel = np.zeros(2 * first_leaf)
    wheel[first_leaf : first_leaf + len(weights)] = weights
    while (first_leaf := first_leaf // 2) > 0:
        children = wheel[2 * first_leaf : 4 * first_leaf]
        wheel[first_leaf : 2 * first_leaf] = children[::2] + children[1::2]
    return wheel


@kernel(forceinline=True)
def get_weight(wheel: FloatArray, index: int) -> float:
    weight: float = wheel[len(wheel) // 2 + index]
    return weight


@kernel(forceinline=True)
def set_weight(wheel: FloatArray, index: int, weight: float) -> None:
    node = len(wheel) // 2 + index
    wheel[node] = weight
    while node > 1:
        weight += wheel[node ^ 1]
        node >>= 1
        wheel[node] = weight


@kernel(forceinline=True)
def sample_weighted(wheel: FloatArray, random: RandomState) -> int:
    """Sample an index in proportion to its weight; the total weight must be positive."""
    point = uniform(random) * wheel[1]
    node, first_leaf = 1, len(wheel) // 2
    while node < first_leaf:
        left = wheel[2 * node]
        go_right = (point >= left) & (wheel[2 * node + 1] > 0.0)
        point -= left * go_right
        node = 2 * node + go_right
    return node - first_leaf


@kernel
def sample_with_exploration(
    wheel: FloatArray, n_items: int, exploration: float, random: RandomState
) -> int:
    """Sample uniformly with probability `exploration` or if all weights are 0, else by weight."""
    if wheel[1] <= 0.0 or uniform(random) < exploration:
        return below(random, n_items)
    return sample_weighted(wheel, random)


@kernel
def find_max(values: FloatArray) -> float:
    maximum: float = values[0]
    for i in range(len(values)):
        maximum = fast_max(maximum, values[i])
    return maximum


@kernel
def find_argmax(scores: FloatArray, random: RandomState) -> int:
    """Return the index of the highest score, breaking ties at random."""
    maximum = find_max(scores)
    tie_count = best = 0
    for i in range(len(scores)):
        tie_count += scores[i] == maximum
        best += i * (scores[i] == maximum)
    if tie_count <= 1:
        return best
    ties_to_skip = below(random, tie_count)
    best = -1
    while ties_to_skip >= 0:
        best += 1
        ties_to_skip -= scores[best] == maximum
    return best
