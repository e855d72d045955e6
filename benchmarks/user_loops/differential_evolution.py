"""Differential evolution with five mutation strategies, on shifted and rotated test functions.

A step makes one trial vector, by binomial crossover, which replaces its target unless it is worse.
"""

import math

import numpy as np

from benchmarks.user_loops.loop import Loop, StepResult, draw_permutation
from controllers import Memory, kernel, rng
from controllers.compilation.intrinsics import copy_array

SPHERE, ELLIPSOID, ROSENBROCK, RASTRIGIN, ACKLEY = FUNCTIONS = range(5)
DIMENSIONS = (10, 20)
OPERATORS = ("rand/1", "rand/2", "best/2", "current-to-best/1", "current-to-rand/1")
RAND_1, RAND_2, BEST_2, CURRENT_TO_BEST, CURRENT_TO_RAND = range(5)
POPULATION_SIZE = 40
MIN_SCALE, MAX_SCALE, CROSSOVER_RATE = 0.4, 0.9, 0.9
BOUND = 5.0
TARGET_ERROR = 1e-8  # smaller errors count as equal


def create_search(instance_seed: int, seed: int) -> Memory:
    dimension = DIMENSIONS[instance_seed % len(DIMENSIONS)]
    random = np.random.default_rng(instance_seed)
    search = Memory(
        function=FUNCTIONS[instance_seed % len(FUNCTIONS)],
        optimum=random.uniform(-4, 4, dimension),
        rotation=np.linalg.qr(random.normal(size=(dimension, dimension))).Q.copy(),
        members=np.random.default_rng(seed).uniform(-BOUND, BOUND, (POPULATION_SIZE, dimension)),
        costs=np.zeros(POPULATION_SIZE),
        best_cost=0.0,
        random=rng.create_state(seed),
    )
    search.costs[:] = [compute_error(search, member) for member in search.members]
    search.best_cost = search.costs.min()
    return search


@kernel
def compute_error(search: Memory, point: np.ndarray) -> float:
    size, squares, cosines, total, previous = len(point), 0.0, 0.0, 0.0, 0.0
    for i in range(size):
        z = 0.0
        for j in range(size):
            z += search.rotation[i, j] * (point[j] - search.optimum[j])
        squares += z * z
        if search.function == ELLIPSOID:
            total += 1e6 ** (i / (size - 1)) * z * z
        elif search.function == ROSENBROCK and i > 0:
            total += 100 * (z + 1 - (previous + 1) ** 2) ** 2 + previous**2
        elif search.function in (RASTRIGIN, ACKLEY):
            cosines += math.cos(2 * math.pi * z)
        previous = z
    if search.function == RASTRIGIN:
        return squares + 10 * (size - cosines)
    if search.function == ACKLEY:
        envelope = math.exp(-0.2 * math.sqrt(squares / size))
        return 20 * (1 - envelope) + math.e - math.exp(cosines / size)
    return squares if search.function == SPHERE else total


@kernel
def create_trial(search: Memory, operator: int, target: int) -> np.ndarray:
    x, random, best = search.members, search.random, search.costs.argmin()
    a, b, c, d, e = (target + 1 + draw_permutation(len(x) - 1, random)[:5]) % len(x)
    scale = MIN_SCALE + (MAX_SCALE - MIN_SCALE) * rng.uniform(random)
    trial = x[target].copy()
    forced_index = rng.below(random, len(trial))
    for i in range(len(trial)):
        if i == forced_index or rng.uniform(random) < CROSSOVER_RATE:
            base = x[best if operator in (BEST_2, CURRENT_TO_BEST) else a, i]
            if operator in (CURRENT_TO_BEST, CURRENT_TO_RAND):
                base = trial[i] + scale * (base - trial[i])
            value = base + scale * (x[b, i] - x[c, i])
            if operator in (RAND_2, BEST_2):
                value += scale * (x[d, i] - x[e, i])
            trial[i] = value if abs(value) <= BOUND else (trial[i] + np.sign(value) * BOUND) / 2
    return trial


@kernel
def apply_operator(search: Memory, operator: int, member: int, progress: float) -> StepResult:
    trial = create_trial(search, operator, member)
    cost = compute_error(search, trial)
    gain = search.costs[member] - cost
    accepted = gain >= 0
    if accepted:
        copy_array(search.members[member], trial)
        search.costs[member] = cost
        search.best_cost = max(min(cost, search.best_cost), TARGET_ERROR)
    return gain, accepted, 1


LOOP = Loop(
    operators=OPERATORS,
    create_search=create_search,
    apply_operator=apply_operator,
    budget=8000,
    budget_unit="steps",
    member_count=POPULATION_SIZE,
)
