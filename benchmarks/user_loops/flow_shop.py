"""Iterated greedy search for the makespan of a permutation flow shop.

It starts from the NEH schedule and accepts at a constant temperature. The work of a step is its
number of best-position insertions, which take nearly all the time.
"""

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

SIZES = ((30, 10), (30, 20), (50, 10), (50, 20), (75, 15))  # jobs, machines
TEMPERATURE_FACTOR = 0.04  # of the mean processing time
OPERATORS = {  # removed jobs, whether they are consecutive, whether local search follows
    "remove 2": (2, False, False),
    "remove 4": (4, False, False),
    "remove 8": (8, False, False),
    "remove a block of 6": (6, True, False),
    "remove 2, local search": (2, False, True),
    "remove 4, local search": (4, False, True),
}
OPERATOR_SETTINGS = np.array(list(OPERATORS.values()))


def create_search(instance_seed: int, seed: int) -> Memory:
    job_count, machine_count = SIZES[instance_seed % len(SIZES)]
    times = np.random.default_rng(instance_seed).integers(1, 100, (job_count, machine_count))
    search = Memory(
        times=times,
        heads=np.zeros((job_count + 1, machine_count), np.int64),
        tails=np.zeros((job_count + 1, machine_count), np.int64),
        current=np.zeros(job_count, np.int64),
        candidate=np.zeros(job_count, np.int64),
        temperature=TEMPERATURE_FACTOR * times.mean(),
        cost=0,
        best_cost=0,
        work=0,
        random=rng.create_state(seed),
    )
    for length, job in enumerate(np.argsort(-times.sum(axis=1), kind="stable")):
        search.cost = search.best_cost = insert_at_best_position(search, length, job)
    search.current[:] = search.candidate
    return search


@kernel
def insert_at_best_position(search: Memory, length: int, job: int) -> int:
    """Insert `job` into the partial candidate in O(jobs · machines); return the makespan."""
    times, heads, tails, order = search.times, search.heads, search.tails, search.candidate
    machine_count = times.shape[1]
    tails[length] = 0
    for i in range(length):
        j, head, tail = length - 1 - i, 0, 0
        for machine in range(machine_count):
            head = max(head, heads[i, machine]) + times[order[i], machine]
            mirrored = machine_count - 1 - machine
            tail = max(tail, tails[j + 1, mirrored]) + times[order[j], mirrored]
            heads[i + 1, machine], tails[j, mirrored] = head, tail
    best_index, best_makespan = 0, 2**62
    for index in range(length + 1):
        completion = makespan = 0
        for machine in range(machine_count):
            completion = max(completion, heads[index, machine]) + times[job, machine]
            makespan = max(makespan, completion + tails[index, machine])
        if makespan < best_makespan:
            best_index, best_makespan = index, makespan
    insert_item(order, length, best_index, job)
    search.work += 1
    return best_makespan


@kernel
def run_local_search(search: Memory, makespan: int) -> int:
    """Reinsert every job, in random order, until a whole pass does not improve."""
    size, previous_makespan = len(search.candidate), makespan + 1
    while makespan < previous_makespan:
        previous_makespan = makespan
        for job in draw_permutation(size, search.random):
            remove_item(search.candidate, size, find_item(search.candidate, job))
            makespan = insert_at_best_position(search, size - 1, job)
    return makespan


@kernel
def apply_operator(search: Memory, operator: int, member: int, progress: float) -> StepResult:
    count, is_block, has_local_search = OPERATOR_SETTINGS[operator]
    size, makespan, search.work = len(search.current), 0, 0
    copy_array(search.candidate, search.current)
    removed, block_start = np.empty(count, np.int64), rng.below(search.random, size - count + 1)
    for i in range(count):
        index = block_start if is_block else rng.below(search.random, size - i)
        removed[i] = remove_item(search.candidate, size - i, index)
    for i in range(count):
        makespan = insert_at_best_position(search, size - count + i, removed[i])
    if has_local_search:
        makespan = run_local_search(search, makespan)
    gain = float(search.cost - makespan)
    accepted = accept_by_metropolis(gain, search.temperature, search.random)
    if accepted:
        copy_array(search.current, search.candidate)
        search.cost, search.best_cost = makespan, min(makespan, search.best_cost)
    return gain, accepted, search.work


LOOP = Loop(
    operators=tuple(OPERATORS),
    create_search=create_search,
    apply_operator=apply_operator,
    budget=30_000,
    budget_unit="work",
)
