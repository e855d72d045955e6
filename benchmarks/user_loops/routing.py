"""Large neighbourhood search for capacitated vehicle routing, with simulated annealing.

A solution is one tour that visits the depot, node 0, between routes. It always ends with an empty
route. The work of a step is the number of customers for which it scans all positions.
"""

import math

import numpy as np

from benchmarks.user_loops.loop import (
    Loop,
    StepResult,
    accept_by_metropolis,
    draw_permutation,
    find_item,
    insert_item,
    remove_item,
)
from controllers import Memory, kernel, rng
from controllers.compilation.intrinsics import copy_array

SIZES = ((60, 100), (80, 200), (100, 100), (100, 250), (150, 150))  # customers, capacity
DESTROY_OPERATORS = ("random", "worst", "related", "segment")
RANDOM, WORST, RELATED, SEGMENT = range(4)
REPAIR_OPERATORS = ("sequential", "cheapest", "regret")
SEQUENTIAL, CHEAPEST, REGRET = range(3)
MIN_REMOVED, MAX_REMOVED = 5, 20
INITIAL_TEMPERATURE, FINAL_TEMPERATURE = 100.0, 1.0  # in a square of side 1,000


def create_search(instance_seed: int, seed: int) -> Memory:
    customer_count, capacity = SIZES[instance_seed % len(SIZES)]
    random = np.random.default_rng(instance_seed)
    points = random.uniform(0, 1000, (1 + customer_count, 2))
    distances = np.linalg.norm(points[:, None] - points, axis=2).round()
    max_length = 2 * customer_count + MAX_REMOVED + 2
    search = Memory(
        distances=distances,
        neighbours=1 + distances[:, 1:].argsort(axis=1, kind="stable"),
        demands=np.r_[0, random.integers(1, 31, customer_count)],
        capacity=capacity,
        current=np.zeros(max_length, np.int64),
        current_length=0,
        tour=np.zeros(max_length, np.int64),
        length=2,
        loads=np.zeros(max_length, np.int64),
        cost=0.0,
        best_cost=0.0,
        work=0,
        random=rng.create_state(seed),
    )
    repair_tour(search, np.arange(1, 1 + customer_count), CHEAPEST)
    search.current[:], search.current_length = search.tour, search.length
    search.cost = search.best_cost = compute_tour_cost(search)
    return search


@kernel
def compute_tour_cost(search: Memory) -> float:
    cost = 0.0
    for i in range(search.length - 1):
        cost += search.distances[search.tour[i], search.tour[i + 1]]
    return cost


@kernel(forceinline=True)
def compute_detour(search: Memory, before: int, customer: int, after: int) -> float:
    distances = search.distances
    return distances[customer, before] + distances[customer, after] - distances[before, after]


@kernel
def choose_customers(search: Memory, operator: int, count: int) -> np.ndarray:
    tour, random, customer_count = search.tour, search.random, len(search.demands) - 1
    if operator == RANDOM:
        return 1 + draw_permutation(customer_count, random)[:count]
    if operator == RELATED:
        return search.neighbours[1 + rng.below(random, customer_count), :count].copy()
    chosen = np.empty(count, np.int64)
    if operator == SEGMENT:
        index = rng.below(random, search.length)
        for i in range(count):
            index = (index + 1) % search.length
            while tour[index] == 0:
                index = (index + 1) % search.length
            chosen[i] = tour[index]
        return chosen
    savings = np.full(search.length, -math.inf)
    for i in range(search.length):
        if tour[i] != 0:  # the noise keeps the operator from repeating itself
            savings[i] = rng.uniform(random) * compute_detour(
                search, tour[i - 1], tour[i], tour[i + 1]
            )
    for i in range(count):
        index = savings.argmax()
        chosen[i], savings[index] = tour[index], -math.inf
    return chosen


@kernel
def update_routes(search: Memory) -> None:
    """Keep one empty route, at the end, and store each route's load at its first index."""
    tour, loads, length, route_start = search.tour, search.loads, 1, 0
    loads[0] = 0
    for node in tour[1 : search.length]:
        if node != 0 or tour[length - 1] != 0:
            route_start = length if node == 0 else route_start
            tour[length], loads[length] = node, 0
            loads[route_start] += search.demands[node]
            length += 1
    tour[length], search.length = 0, length + 1


@kernel
def find_insertion(search: Memory, customer: int) -> tuple[int, float, float]:
    """Return the best feasible index, its detour, and the least detour in any other route."""
    tour, max_load = search.tour, search.capacity - search.demands[customer]
    best_index, best_route, best_detour, second_detour, route = 0, -1, 1e9, 1e9, 0
    for i in range(search.length - 1):
        route = i if tour[i] == 0 else route
        if search.loads[route] <= max_load:
            detour = compute_detour(search, tour[i], customer, tour[i + 1])
            if route != best_route:
                second_detour = min(second_detour, max(detour, best_detour))
            if detour < best_detour:
                best_index, best_route, best_detour = i + 1, route, detour
    search.work += 1
    return best_index, best_detour, second_detour


@kernel
def repair_tour(search: Memory, removed: np.ndarray, operator: int) -> None:
    pending = removed[draw_permutation(len(removed), search.random)]
    update_routes(search)
    for count in range(len(pending), 0, -1):
        best_priority, best_pending, best_index = -math.inf, 0, 0
        for i in range(1 if operator == SEQUENTIAL else count):
            index, detour, second_detour = find_insertion(search, pending[i])
            priority = second_detour - detour if operator == REGRET else -detour
            if priority > best_priority:
                best_priority, best_pending, best_index = priority, i, index
        customer = remove_item(pending, count, best_pending)
        insert_item(search.tour, search.length, best_index, customer)
        search.length += 1
        update_routes(search)


@kernel
def apply_operator(search: Memory, operator: int, member: int, progress: float) -> StepResult:
    destroy, repair = divmod(operator, len(REPAIR_OPERATORS))
    copy_array(search.tour, search.current)
    search.length, search.work = search.current_length, 0
    count = MIN_REMOVED + rng.below(search.random, MAX_REMOVED - MIN_REMOVED + 1)
    removed = choose_customers(search, destroy, count)
    for customer in removed:
        remove_item(search.tour, search.length, find_item(search.tour, customer))
        search.length -= 1
    repair_tour(search, removed, repair)
    cost = compute_tour_cost(search)
    gain = search.cost - cost
    temperature = INITIAL_TEMPERATURE * (FINAL_TEMPERATURE / INITIAL_TEMPERATURE) ** progress
    accepted = accept_by_metropolis(gain, temperature, search.random)
    if accepted:
        copy_array(search.current, search.tour)
        search.current_length = search.length
        search.cost, search.best_cost = cost, min(cost, search.best_cost)
    return gain, accepted, search.work


LOOP = Loop(
    operators=tuple(f"{d}, {r}" for d in DESTROY_OPERATORS for r in REPAIR_OPERATORS),
    create_search=create_search,
    apply_operator=apply_operator,
    budget=3000,
    budget_unit="steps",
    repair_count=len(REPAIR_OPERATORS),
)
