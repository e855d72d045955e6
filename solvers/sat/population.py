"""A population of assignments as packed bits, with its costs, its diversity and its best ever."""

import numpy as np

from controllers import rng
from controllers.compilation import Memory, borrowing_kernel, inline_kernel
from controllers.compilation.intrinsics import copy_array
from solvers.sat.bits import count_words, get_bit, list_set_bits


def create_population(n_variables: int, size: int, random: rng.RandomState) -> Memory:
    """Allocate all-zero members of cost 0. New ones are written to `child`, then inserted."""
    words = count_words(n_variables)
    return Memory(
        n_variables=n_variables,
        random=random,
        values=np.zeros((size, words), np.int64),
        costs=np.zeros(size, np.int64),
        total_cost=0,
        child=np.zeros(words, np.int64),
        best=np.zeros(words, np.int64),
        best_cost=np.iinfo(np.int64).max,
        ones=np.zeros(n_variables, np.int32),  # Number of members that set each variable.
        total_distance=0,  # Over all pairs.
        changed=np.empty(words, np.int64),
        indices=np.empty(n_variables + 2, np.uint32),
    )


@borrowing_kernel
def insert_child(population: Memory, member: int, cost: int, track_diversity: bool) -> None:
    """Replace `member` by `child`, whose cost is `cost`."""
    if track_diversity:
        _update_total_distance(population, member)
    copy_array(population.values[member], population.child)
    population.total_cost += cost - population.costs[member]
    population.costs[member] = cost
    if cost < population.best_cost:
        population.best_cost = cost
        copy_array(population.best, population.child)


@inline_kernel
def _update_total_distance(population: Memory, member: int) -> None:
    """Update `total_distance`: a variable set in k of P members contributes k(P − k)."""
    child, old, changed = population.child, population.values[member], population.changed
    indices, ones, size = population.indices, population.ones, len(population.costs)
    for word in range(len(child)):
        changed[word] = child[word] ^ old[word]
    total = population.total_distance
    for i in range(list_set_bits(changed, indices)):
        variable = indices[i]
        before = ones[variable]
        change = 2 * get_bit(child, variable) - 1
        ones[variable] = after = before + change
        total += change * (size - before - after)
    population.total_distance = total


@inline_kernel
def compute_diversity(population: Memory) -> float:
    """Return the mean Hamming distance between two members, as a fraction of the variables."""
    size = len(population.costs)
    return float(2 * population.total_distance / max(size * (size - 1) * population.n_variables, 1))


@borrowing_kernel
def compute_total_distance(population: Memory, member: int) -> int:
    """Return the sum of the distances from `member` to all others; diversity must be tracked."""
    values, ones, size = population.values[member], population.ones, len(population.costs)
    total = 0
    for word in range(len(values)):
        bits, word_ones = values[word], ones[64 * word :]
        for offset in range(min(len(word_ones), 64)):
            total += size - word_ones[offset] if bits >> offset & 1 else word_ones[offset]
    return total


@borrowing_kernel
def find_min_cost(population: Memory) -> int:
    min_cost: int = population.costs[0]
    for cost in population.costs:
        min_cost = min(min_cost, cost)
    return min_cost
