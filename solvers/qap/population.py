"""The memetic algorithm's members and children, and the selection of survivors."""

import numpy as np

from controllers.compilation import Memory, kernel
from solvers.arrays import count_differences
from solvers.qap.instance import Permutation


def create_population(length: int, size: int, offspring: int) -> Memory:
    """Allocate `size` members at the indices from 0, followed by `offspring` children.

    A permutation stays in its row of `genes`; `rows` and `costs` are ordered by index.
    ``assignment_counts[i, l]`` is the number of members with facility i at location l, so that
    distances to the whole population take O(n) and are updated incrementally.
    """
    capacity = size + offspring
    return Memory(
        size=size,
        genes=np.tile(np.arange(length, dtype=np.uint16), (capacity, 1)),
        rows=np.arange(capacity, dtype=np.uint32),
        costs=np.zeros(capacity, np.int64),
        assignment_counts=np.zeros((length, length), np.int32),
        counted=np.zeros(capacity, np.bool_),
        agreements=0,
    )


@kernel(forceinline=True)
def get_permutation(population: Memory, index: int) -> Permutation:
    permutation: Permutation = population.genes[population.rows[index]]
    return permutation


@kernel
def select_survivors(population: Memory, candidate_count: int) -> None:
    """Sort the first `candidate_count` entries by cost, duplicates last; the best are members."""
    _sort_by_cost(population, candidate_count)
    distinct_count = 1
    for index in range(1, candidate_count):
        if not _is_duplicate(population, index, distinct_count):
            _swap_entries(population, index, distinct_count)
            distinct_count += 1
    for index in range(candidate_count):
        set_counted(population, index, index < population.size)


@kernel(forceinline=True)
def set_counted(population: Memory, index: int, counted: bool) -> None:
    """Add a permutation to `assignment_counts` or remove it; remove it before modifying it."""
    row, assignment_counts = population.rows[index], population.assignment_counts
    if population.counted[row] != counted:
        population.counted[row] = counted
        p, change, others = population.genes[row], 1 if counted else -1, 0
        for i in range(len(p)):
            others += assignment_counts[i, p[i]] - (not counted)
            assignment_counts[i, p[i]] += change
        population.agreements += change * others


@kernel(forceinline=True)
def compute_mean_distance(population: Memory) -> float:
    """Return the Hamming distance between two members, averaged over all pairs."""
    pairs = population.size * (population.size - 1) // 2
    mean: float = len(population.assignment_counts) - population.agreements / pairs
    return mean


@kernel(forceinline=True)
def compute_total_distance(population: Memory, index: int) -> int:
    """Return the sum of the distances from the member at `index` to all members."""
    p, total = get_permutation(population, index), 0
    for i in range(len(p)):
        total += population.size - population.assignment_counts[i, p[i]]
    return total


@kernel(forceinline=True)
def compute_mean_cost(population: Memory) -> float:
    total = 0.0
    for index in range(population.size):
        total += population.costs[index]
    return total / int(population.size)


@kernel(forceinline=True)
def _sort_by_cost(population: Memory, candidate_count: int) -> None:
    """Insertion sort, as the members are in order already. Children win ties, to cross plateaus."""
    rows, costs = population.rows, population.costs
    for start in range(1, candidate_count):
        row, cost, index = rows[start], costs[start], start
        while index > 0 and costs[index - 1] >= cost + (start < population.size):
            rows[index], costs[index] = rows[index - 1], costs[index - 1]
            index -= 1
        rows[index], costs[index] = row, cost


@kernel(forceinline=True)
def _is_duplicate(population: Memory, index: int, distinct_count: int) -> bool:
    other = distinct_count - 1
    while other >= 0 and population.costs[other] == population.costs[index]:
        if (
            count_differences(
                get_permutation(population, index), get_permutation(population, other)
            )
            == 0
        ):
            return True
        other -= 1
    return False


@kernel(forceinline=True)
def _swap_entries(population: Memory, first: int, second: int) -> None:
    rows, costs = population.rows, population.costs
    rows[first], rows[second] = rows[second], rows[first]
    costs[first], costs[second] = costs[second], costs[first]
