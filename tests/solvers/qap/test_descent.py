import numpy as np
import pytest

from controllers import rng
from solvers import qap
from solvers.qap.descent import create_descent, run_descent, shuffle_swaps

pytestmark = pytest.mark.slow


def run_naive_descent(instance, p, swaps, position):
    """First improvement in a cyclic order, with every cost computed from scratch."""
    cost, untried, moves = instance.cost(p), len(swaps), 0
    while untried:
        pair = list(divmod(int(swaps[position]), 2**16))
        other = p.copy()
        other[pair] = p[pair[::-1]]
        if (other_cost := instance.cost(other)) < cost:
            p, cost, untried, moves = other, other_cost, len(swaps), moves + 1
        position, untried = (position + 1) % len(swaps), untried - 1
    return p.tolist(), cost, moves


def check_against_naive(instance, seed):
    start = np.random.default_rng(seed).permutation(instance.size)
    permutations, random = start[None].astype(np.uint16), rng.create_state(seed)
    descent = create_descent(instance, permutations, random)
    shuffle_swaps(descent)
    position = rng.below(random.copy(), len(descent.swaps))
    cost = run_descent(descent, np.uint32(0))
    assert len(set(descent.swaps)) == instance.size * (instance.size - 1) // 2
    expected = run_naive_descent(instance, start, descent.swaps, position)
    assert (permutations[0].tolist(), cost, descent.swap_count) == expected
    return descent


@pytest.mark.parametrize("size", [2, 3, 16, 19, 33])
@pytest.mark.parametrize("symmetric", ["", "a", "b", "ab"])
@pytest.mark.parametrize("largest", [10, 1000, 10**7])
def test_the_same_moves_as_a_naive_descent(size, symmetric, largest):
    a, b = np.random.default_rng(size).integers(-largest, largest, (2, size, size)) // 4
    a, b = a + a.T * ("a" in symmetric), b + b.T * ("b" in symmetric)
    check_against_naive(qap.Instance(a, b), seed=size)


@pytest.mark.parametrize(
    ("largest", "dtype"), [(45, np.int16), (46, np.int32), (11_585, np.int32), (11_586, np.int64)]
)
def test_exact_on_both_sides_of_the_16_and_32_bit_bounds(largest, dtype):
    for seed in range(5):
        generator = np.random.default_rng(seed)
        a, b = largest * generator.choice([-1, 1, 1, 1, 1], (2, 8, 8))
        assert check_against_naive(qap.Instance(a, b), seed).table.dtype == dtype


def test_huge_entries_beside_an_all_zero_matrix():
    flows = np.random.default_rng(0).integers(0, 2**50, (5, 5))
    assert check_against_naive(qap.Instance(flows, np.zeros((5, 5))), 0).swap_count == 0
