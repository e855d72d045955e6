"""Late-acceptance local search for one-dimensional bin packing.

The cost is the sum of 1 − (load / capacity)² over the bins in use, because their number alone is
almost flat. The search starts from best fit in random order. The work of a step is the number of
items that it tries to assign.
"""

import numpy as np

from benchmarks.user_loops.loop import Loop, StepResult, draw_permutation
from controllers import Memory, kernel, rng
from controllers.compilation.intrinsics import copy_array

CLASSES = (  # items, smallest and largest size, capacity
    (120, 20, 100, 150),
    (250, 20, 100, 150),
    (120, 250, 500, 1000),
    (200, 100, 700, 1000),
    (200, 50, 400, 1000),
)
OPERATORS = (
    "move an item",
    "swap two items",
    "empty the lightest bin",
    "repack 3 random bins",
    "repack the lightest and 2 random bins",
    "reinsert 6 random items",
)
MOVE, SWAP, EMPTY_LIGHTEST, REPACK_RANDOM, REPACK_LIGHTEST, REINSERT = range(6)
HISTORY_LENGTH = 20
UNASSIGNED = -1


def create_search(instance_seed: int, seed: int) -> Memory:
    item_count, smallest, largest, capacity = CLASSES[instance_seed % len(CLASSES)]
    sizes = np.random.default_rng(instance_seed).integers(smallest, largest + 1, item_count)
    search = Memory(
        sizes=-np.sort(-sizes),
        capacity=capacity,
        **{name: np.zeros(item_count, np.int64) for name in ("bins", "loads")},
        **{name: np.zeros(item_count, np.int64) for name in ("current_bins", "current_loads")},
        history=np.zeros(HISTORY_LENGTH),
        step=0,
        cost=0.0,
        best_cost=0.0,
        work=0,
        random=rng.create_state(seed),
    )
    for item in draw_permutation(item_count, search.random):
        assign_by_best_fit(search, item)
    search.current_bins[:], search.current_loads[:] = search.bins, search.loads
    search.history[:] = search.cost = search.best_cost = compute_cost(search)
    return search


@kernel
def compute_cost(search: Memory) -> float:
    total = 0
    for load in search.loads:
        total += (load > 0) * (search.capacity**2 - load**2)
    return total / search.capacity**2


@kernel
def assign_item(search: Memory, item: int, bin_index: int) -> None:
    search.bins[item] = bin_index
    search.loads[bin_index] += search.sizes[item]
    search.work += 1


@kernel
def unassign_item(search: Memory, item: int) -> None:
    if search.bins[item] != UNASSIGNED:
        search.loads[search.bins[item]] -= search.sizes[item]
        search.bins[item] = UNASSIGNED


@kernel
def assign_by_best_fit(search: Memory, item: int) -> None:
    best_bin, best_load, max_load = 0, -1, search.capacity - search.sizes[item]
    for bin_index, load in enumerate(search.loads):
        if best_load < load <= max_load:
            best_bin, best_load = bin_index, load
    assign_item(search, item, best_bin)


@kernel
def empty_bin(search: Memory, bin_index: int) -> None:
    for item in range(len(search.bins)):
        if search.bins[item] == bin_index:
            unassign_item(search, item)


@kernel
def find_lightest_bin(search: Memory) -> int:
    lightest = search.bins[0]
    for bin_index, load in enumerate(search.loads):
        if 0 < load < search.loads[lightest]:
            lightest = bin_index
    return lightest


@kernel
def swap_items(search: Memory, item: int) -> None:
    """Swap `item` with the first feasible partner of another size, from a random index on."""
    sizes, bins, loads = search.sizes, search.bins, search.loads
    offset = rng.below(search.random, len(sizes))
    for i in range(len(sizes)):
        other = (offset + i) % len(sizes)
        first, second, difference = bins[item], bins[other], sizes[other] - sizes[item]
        fits = max(loads[first] + difference, loads[second] - difference) <= search.capacity
        if fits and difference != 0 and first != second:
            bins[item], bins[other] = second, first
            loads[first] += difference
            loads[second] -= difference
            break
    search.work += 2


@kernel
def modify_packing(search: Memory, operator: int) -> None:
    item_count, random = len(search.sizes), search.random
    if operator == SWAP:
        swap_items(search, rng.below(random, item_count))
    elif operator in (MOVE, REINSERT):
        for _ in range(1 if operator == MOVE else 6):
            unassign_item(search, rng.below(random, item_count))
    else:
        if operator != REPACK_RANDOM:
            empty_bin(search, find_lightest_bin(search))
        if operator != EMPTY_LIGHTEST:
            for _ in range(3 if operator == REPACK_RANDOM else 2):
                empty_bin(search, search.current_bins[rng.below(random, item_count)])
    for item in range(item_count):  # by decreasing size
        if search.bins[item] == UNASSIGNED:
            assign_by_best_fit(search, item)


@kernel
def apply_operator(search: Memory, operator: int, member: int, progress: float) -> StepResult:
    copy_array(search.bins, search.current_bins)
    copy_array(search.loads, search.current_loads)
    search.work, search.step = 0, search.step + 1
    modify_packing(search, operator)
    cost, slot = compute_cost(search), search.step % HISTORY_LENGTH
    gain = search.cost - cost
    accepted = cost <= max(search.cost, search.history[slot])
    if accepted:
        copy_array(search.current_bins, search.bins)
        copy_array(search.current_loads, search.loads)
        search.cost, search.best_cost = cost, min(cost, search.best_cost)
    search.history[slot] = search.cost
    return gain, accepted, search.work


LOOP = Loop(
    operators=OPERATORS,
    create_search=create_search,
    apply_operator=apply_operator,
    budget=20_000,
    budget_unit="work",
)
