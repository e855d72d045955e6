"""Random-order first-improvement descent over the swaps of two facilities.

For a permutation p, with flows A and distances B, the descent keeps

    table[i, l] = Σ_k A[i, k]·B[l, p[k]] + A[k, i]·B[p[k], l],

what facility i would cost at location l if the others stayed. A swap's delta then takes O(1), and
making the swap is a rank-one update for each of the two terms. If either matrix is symmetric the
terms merge into one.
"""

from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from controllers import rng
from controllers.compilation import Array, Memory, kernel
from controllers.compilation.simd import LANE_COUNT, allocate_padded, load_vector, store_vector
from solvers.arrays import shuffle_array
from solvers.qap.instance import Instance, Permutation

_BLOCK_ROWS = 4  # table rows processed together
_constants_cache: WeakKeyDictionary[Instance, dict[str, Array]] = WeakKeyDictionary()


def create_descent(
    instance: Instance, permutations: Permutation, random: rng.RandomState
) -> Memory:
    """Create the state of descents on the rows of `permutations`; `swap_count` counts moves."""
    if instance not in _constants_cache:
        _constants_cache[instance] = _derive_constants(instance)
    constants, size = _constants_cache[instance], instance.size
    dtype = constants["flows"].dtype
    table = allocate_padded((-(-size // _BLOCK_ROWS) * _BLOCK_ROWS, size), dtype)
    return Memory(
        flows=constants["flows"],
        distances=constants["distances"],
        pair_flow=constants["pair_flow"].ravel(),
        pair_distance=constants["pair_distance"].ravel(),
        swaps=constants["swaps"].copy(),
        permutations=permutations,
        table=table,
        flat_table=table.ravel(),
        flow_change=allocate_padded((size,), dtype),
        random=random,
        swap_count=0,
    )


def _derive_constants(instance: Instance) -> dict[str, Array]:
    a, b = instance.flows, instance.distances
    if np.array_equal(a, a.T):
        flows, distances = [a], [b + b.T]
    elif np.array_equal(b, b.T):
        flows, distances = [a + a.T], [b]
    else:
        flows, distances = [a.T, a], [b.T, b]
    matrices = {
        "flows": np.array(flows),
        "distances": np.array(distances),
        "pair_flow": _compute_pair_terms(a),
        "pair_distance": _compute_pair_terms(b),
    }
    bound = sum(map(_compute_product_bound, flows, distances))
    largest = max(bound, *(np.abs(matrix).max() for matrix in matrices.values()))
    dtype = np.int16 if largest < 2**15 - 1 else np.int32 if largest < 2**31 - 1 else np.int64
    constants = {}
    for name, matrix in matrices.items():
        constants[name] = allocate_padded(matrix.shape, dtype)
        constants[name][..., : instance.size] = matrix
    first, second = np.triu_indices(instance.size, 1)
    return constants | {"swaps": (first << 16 | second).astype(np.uint32)}


def _compute_pair_terms(matrix: NDArray[np.int64]) -> NDArray[np.int64]:
    """Return one factor of the delta's correction for both facilities moving at once."""
    diagonal = matrix.diagonal()
    return diagonal[:, None] + diagonal - matrix - matrix.T


def _compute_product_bound(a: NDArray[np.int64], b: NDArray[np.int64]) -> float:
    """Bound a column of `a` times any permuted column of `b` (rearrangement inequality)."""
    largest_a, largest_b = (np.sort(np.abs(m), axis=0).max(axis=1) for m in (a, b))
    return float(np.multiply(largest_a, largest_b, dtype=float).sum())


@kernel
def shuffle_swaps(descent: Memory) -> None:
    """Draw a new cyclic order of the swaps. Each descent enters it at a random point."""
    shuffle_array(descent.swaps, descent.random)


@kernel
def run_descent(descent: Memory, row: int) -> int:
    """Improve the permutation in `row` until a full pass finds no better swap; return its cost."""
    p = descent.permutations[row]  # Borrowed: an array argument would be reference-counted.
    _fill_table(descent, p)
    count = len(descent.swaps)
    position, untried = rng.below(descent.random, count), count
    while untried > 0:
        stop = min(position + untried, count)
        found = _find_improving_swap(descent, p, position, stop)
        if found < stop:
            _apply_swap(descent, p, *_decode_swap(descent.swaps[np.uint64(found)]))
            position, untried = found + 1, count - 1
        else:
            position, untried = 0, untried - (stop - position)
    doubled_cost = 0
    for facility in range(len(p)):
        doubled_cost += descent.table[facility, p[facility]]
    return doubled_cost // 2


@kernel(forceinline=True)
def _decode_swap(swap: np.uint32) -> tuple[Any, Any]:
    # Unsigned, here and elsewhere, because numba tests each signed index for being negative.
    return swap >> np.uint64(16), swap & np.uint64(0xFFFF)


@kernel(forceinline=True)
def _find_improving_swap(descent: Memory, p: Permutation, start: int, stop: int) -> int:
    """Return the position of the first swap with a negative delta, or `stop`."""
    # Flat, so that the three matrices share the offsets of their rows.
    swaps, table, width = descent.swaps, descent.flat_table, np.uint64(descent.table.shape[1])
    pair_flow, pair_distance = descent.pair_flow, descent.pair_distance
    position = start
    while position < stop:
        r, s = _decode_swap(swaps[np.uint64(position)])
        u, v = p[r], p[s]
        row_r, row_s = r * width, s * width
        correction = pair_flow[row_r + s] * pair_distance[u * width + v]
        if table[row_r + v] + table[row_s + u] + correction < table[row_r + u] + table[row_s + v]:
            break
        position += 1
    return position


@kernel(forceinline=True)
def _apply_swap(descent: Memory, p: Permutation, r: int, s: int) -> None:
    table, flows, distances = descent.table, descent.flows, descent.distances
    flow_change = descent.flow_change
    u, v = p[r], p[s]
    for term in range(len(flows)):
        for i in range(0, len(flow_change), LANE_COUNT):
            store_vector(
                flow_change,
                (i,),
                load_vector(flows, (term, r, i)) - load_vector(flows, (term, s, i)),
            )
        for location in range(0, len(flow_change), LANE_COUNT):
            change = load_vector(distances, (term, v, location)) - load_vector(
                distances, (term, u, location)
            )
            for group in range(len(table) // _BLOCK_ROWS):
                for row in range(_BLOCK_ROWS):
                    i = _BLOCK_ROWS * group + row
                    index = (i, location)
                    store_vector(
                        table, index, load_vector(table, index) + change * flow_change[np.uint64(i)]
                    )
    p[r], p[s] = v, u
    descent.swap_count += 1


@kernel(forceinline=True)
def _fill_table(descent: Memory, p: Permutation) -> None:
    """Compute the table as a matrix product, with the sums of four rows held in registers."""
    table, flows, distances = descent.table, descent.flows, descent.distances
    for location in range(0, table.shape[1], LANE_COUNT):
        for group in range(len(table) // _BLOCK_ROWS):
            i = _BLOCK_ROWS * group
            sum0 = sum1 = sum2 = sum3 = load_vector(table, (i, location)) * 0
            for term in range(len(flows)):
                for k in range(len(p)):
                    distance = load_vector(distances, (term, p[k], location))
                    sum0 = sum0 + distance * flows[term, k, np.uint64(i)]
                    sum1 = sum1 + distance * flows[term, k, np.uint64(i + 1)]
                    sum2 = sum2 + distance * flows[term, k, np.uint64(i + 2)]
                    sum3 = sum3 + distance * flows[term, k, np.uint64(i + 3)]
            store_vector(table, (i, location), sum0)
            store_vector(table, (i + 1, location), sum1)
            store_vector(table, (i + 2, location), sum2)
            store_vector(table, (i + 3, location), sum3)
