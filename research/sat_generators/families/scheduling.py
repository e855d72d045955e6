"""Scheduling of tasks and sequencing of items."""

from collections import defaultdict
from itertools import combinations, pairwise, product
from random import Random

import numpy as np

from research.sat_generators.encoding import Encoding, PlantedFormula
from research.sat_generators.sampling import sample_log_uniform
from solvers import sat

# (p, q) per option: at most p of any q consecutive cars have it.
_CAPACITIES = ((1, 2), (2, 3), (1, 3), (2, 5), (1, 5))


def generate_job_shop(
    seed: int, *, job_count: int = 8, machine_count: int = 8, max_duration: int = 5
) -> PlantedFormula:
    """Encode a job shop with the makespan of a greedy schedule, in the order encoding.

    A task is a (job, machine) pair. `started[task][time]` means that it starts by `time`.
    """
    rng, cnf = np.random.default_rng(seed), Encoding()
    routes = [rng.permutation(machine_count) for _ in range(job_count)]
    durations = rng.integers(1, max_duration, (job_count, machine_count), endpoint=True)
    start = _build_greedy_schedule(routes, durations)
    horizon = (start + durations).max()
    started = {
        task: [
            cnf.add_variable(start.item(task) <= time)
            for time in range(horizon - durations[task] + 1)
        ]
        for task in np.ndindex(job_count, machine_count)
    }

    def add_precedence(a: tuple[int, int], b: tuple[int, int], *guard: int) -> None:
        for time, b_started in enumerate(started[b]):
            a_done = [started[a][time - durations[a]]] if time >= durations[a] else []
            cnf.add_clause(*guard, -b_started, *a_done)

    for times in started.values():
        cnf.add_clause(times[-1])
        for earlier, later in pairwise(times):
            cnf.add_clause(-earlier, later)
    for job, route in enumerate(routes):
        for machine, next_machine in pairwise(route):
            add_precedence((job, machine), (job, next_machine))
    for machine, (i, j) in product(range(machine_count), combinations(range(job_count), 2)):
        i_first = cnf.add_variable(start[i, machine] < start[j, machine])
        add_precedence((i, machine), (j, machine), -i_first)
        add_precedence((j, machine), (i, machine), i_first)
    return cnf.build_planted_formula()


def _build_greedy_schedule(routes: list[np.ndarray], durations: np.ndarray) -> np.ndarray:
    """Return the start times that result from always scheduling the earliest available task."""
    start, remaining = (
        np.zeros_like(durations),
        {job: list(route) for job, route in enumerate(routes)},
    )
    job_free, machine_free = np.zeros(len(durations), int), np.zeros(durations.shape[1], int)
    for _ in range(durations.size):
        time, job = min(
            (max(job_free[j], machine_free[r[0]]), j) for j, r in remaining.items() if r
        )
        machine = remaining[job].pop(0)
        start[job, machine] = time
        job_free[job] = machine_free[machine] = time + durations[job, machine]
    return start


def generate_project_scheduling(
    seed: int,
    *,
    task_count: int = 30,
    resource_count: int = 3,
    capacity: int = 6,
    max_duration: int = 5,
) -> PlantedFormula:
    """Encode resource-constrained project scheduling with the makespan of a serial schedule."""
    rng, cnf = np.random.default_rng(seed), Encoding()
    durations, demands = rng.integers(1, (max_duration + 1, capacity - 1), (task_count, 2)).T
    task_resources = rng.integers(resource_count, size=task_count)
    predecessors = np.tril(rng.random((task_count, task_count)) < 3 / task_count, -1)
    start, load = np.zeros(task_count, int), np.zeros((resource_count, durations.sum()), int)
    for task, (duration, demand, resource) in enumerate(
        zip(durations, demands, task_resources, strict=True)
    ):
        time = (start + durations)[predecessors[task]].max(initial=0)
        while load[resource, time : time + duration].max() + demand > capacity:
            time += 1
        start[task] = time
        load[resource, time : time + duration] += demand
    horizon, usage_terms = (start + durations).max(), defaultdict(list)
    starts = [
        cnf.add_one_hot(horizon - duration + 1, start_time)
        for duration, start_time in zip(durations, start, strict=True)
    ]
    for task, earlier in np.argwhere(predecessors):
        for time, starts_now in enumerate(starts[task]):
            cnf.add_clause(-starts_now, *starts[earlier][: max(time - durations[earlier] + 1, 0)])
    for task, time in np.ndindex(task_count, horizon):
        running = cnf.add_or_gate(*starts[task][max(time - durations[task] + 1, 0) : time + 1])
        usage_terms[task_resources[task], time].append((demands.item(task), running))
    for terms in usage_terms.values():
        cnf.add_weighted_at_most(sorted(terms, reverse=True), capacity)
    return cnf.build_planted_formula()


def generate_temporal(rng: Random) -> sat.Formula:
    """Encode a disjunctive temporal network in the order encoding."""
    cnf, event_count, horizon = Encoding(), sample_log_uniform(rng, 40, 150), rng.randint(8, 24)
    times = [cnf.add_ordered_integer(horizon) for _ in range(event_count)]
    for _ in range(int(event_count * rng.uniform(5.5, 7.5))):
        selectors = cnf.add_variables(2)
        cnf.add_clause(*selectors)
        for selector in selectors:
            first, second = rng.sample(times, 2)
            cnf.add_precedence(first, rng.randint(-horizon // 4, horizon // 3), second, -selector)
    return cnf.build_formula()


def generate_car_sequencing(
    seed: int, *, car_count: int = 60, model_count: int = 20
) -> PlantedFormula:
    """Encode an assembly sequence that respects the capacity of every option's station."""
    rng, cnf, options = np.random.default_rng(seed), Encoding(), range(len(_CAPACITIES))
    # Model 0 has no options, so a feasible model always exists.
    codes = [0, *rng.choice(np.arange(1, 2 ** len(options)), model_count - 1, replace=False)]
    requirements = np.array([[code >> option & 1 for option in options] for code in codes])
    line: list[int] = []
    for _ in range(car_count):
        has_capacity = [
            requirements[line[1 - q :], o].sum() < p for o, (p, q) in enumerate(_CAPACITIES)
        ]
        weights = (requirements <= has_capacity).all(axis=1) * 2.0 ** requirements.sum(axis=1)
        line.append(rng.choice(model_count, p=weights / weights.sum()))
    used_models, planted, demands = np.unique(line, return_inverse=True, return_counts=True)
    slots = np.array([cnf.add_one_hot(len(used_models), model) for model in planted])
    for model_slots, demand in zip(slots.T, demands, strict=True):
        cnf.add_sequential_counter(model_slots.tolist(), demand)
    for required, (p, q) in zip(requirements[used_models].T, _CAPACITIES, strict=True):
        has_option = [cnf.add_or_gate(*slot[required == 1]) for slot in slots]
        for start in range(car_count - q + 1):
            cnf.add_binomial_at_most(has_option[start : start + q], p)
    return cnf.build_planted_formula()


def generate_betweenness(
    seed: int, *, item_count: int = 50, triple_count: int = 150
) -> PlantedFormula:
    """Encode a total order with betweenness constraints, with one variable per pair of items."""
    rng, cnf = np.random.default_rng(seed), Encoding()
    positions, before = rng.permutation(item_count), {}
    for a, b in combinations(range(item_count), 2):
        before[a, b] = cnf.add_variable(positions[a] < positions[b])
        before[b, a] = -before[a, b]
    for a, b, c in combinations(range(item_count), 3):
        cnf.add_clause(before[a, b], before[b, c], before[c, a])
        cnf.add_clause(before[b, a], before[c, b], before[a, c])
    for _ in range(triple_count):
        a, b, c = sorted(rng.choice(item_count, 3, replace=False), key=positions.item)
        cnf.add_clause(before[a, b], before[c, b])
        cnf.add_clause(before[b, a], before[b, c])
    return cnf.build_planted_formula()
