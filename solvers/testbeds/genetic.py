"""A generational genetic algorithm for the Royal Road."""

from dataclasses import dataclass

import numpy as np

import controllers
from controllers import rng
from controllers.compilation import FloatArray, Memory, kernel
from solvers import features
from solvers.arrays import (
    copy_elements,
    count_differences,
    flip_bits,
    sample_binomial,
    shuffle_prefix,
)
from solvers.run import MAX_POPULATION, Run, RunContext, check_count, check_instance
from solvers.testbeds.problems import Bits, RoyalRoad, compute_royal_road_cost
from solvers.trace import create_rows, record_step

_OPERATORS = ("1-point", "2-point", "4-point", "uniform", "mutation")
_UNIFORM, _MUTATION = 3, 4
_BITS = RoyalRoad.bits
_OPTIMUM = 12.8


@dataclass(frozen=True, kw_only=True)
class GeneticAlgorithm:
    """Each generation replaces the population, but the best string ever replaces the worst child.

    A step makes one child, from the winners of two binary tournaments. The operators are four
    crossovers, each followed by mutation at the rate 1/100, and mutation alone at 1/30.

    Parameters
    ----------
    generations
        The budget; a run ends earlier, with the generation that reaches the optimum.
    population
        The number of members, and so of steps in a generation.
    """

    generations: int = 25_000
    population: int = 100

    def __post_init__(self) -> None:
        check_count("generations", self.generations, 1, 10**12)
        check_count("population", self.population, 2, MAX_POPULATION)

    @property
    def operators(self) -> tuple[str, ...]:
        """The names of the operators."""
        return _OPERATORS

    def run(
        self,
        instance: RoyalRoad,
        controller: controllers.Controller,
        seed: int = 1,
        trace: bool = False,
    ) -> Run:
        """Search from random strings; the cost is 12.8 less the best fitness."""
        check_instance(instance, RoyalRoad)
        context = RunContext(self.operators, controller, seed, trace)
        search = Memory(
            max_steps=int(self.generations) * int(self.population),
            random=context.random,
            members=np.zeros((self.population, _BITS), np.uint8),
            costs=np.zeros(self.population),
            children=np.zeros((self.population, _BITS), np.uint8),
            child_costs=np.zeros(self.population),
            best=np.zeros(_BITS, np.uint8),
            best_cost=np.inf,
            ones=np.zeros(_BITS, np.int32),
            diversity=0.0,
            mean_cost=0.0,
            positions=np.arange(_BITS, dtype=np.int64),
            cuts=np.arange(1, _BITS, dtype=np.int64),
            work=0,
            uses=np.zeros(len(_OPERATORS), np.int64),
            features=np.zeros(features.COUNT),
        )
        rows = _run_generations(search, context.state, context.tracing)
        cost, solution = search.best_cost, search.best
        return context.create_result(
            rows, search.uses, cost=cost, solution=solution, work=search.work
        )


@kernel
def _run_generations(search: Memory, controller: controllers.State, tracing: bool) -> FloatArray:
    size, rows, step = len(search.members), create_rows(), 0
    for child in range(size):
        for i in range(_BITS):
            search.children[child, i] = rng.below(search.random, 2)
        _evaluate_child(search, child)
    while step < search.max_steps and search.best_cost > 0:
        _replace_population(search)
        if controllers.needs_features(controller):
            features.set_population(search.features, search.costs, search.diversity, False)
        min_cost = search.best_cost
        for child in range(size):
            operator = _create_offspring(search, controller, child, step / search.max_steps)
            if tracing:
                best, mean, diversity = search.best_cost, search.mean_cost, search.diversity
                rows = record_step(
                    rows, step, operator, search.work, best, min_cost, mean, diversity
                )
            step += 1
    return rows


@kernel
def _create_offspring(
    search: Memory, controller: controllers.State, child: int, progress: float
) -> int:
    """Make one child with the operator that the controller chooses, and return that operator."""
    costs, size, best = search.costs, len(search.costs), search.best_cost
    first = _run_tournament(search, size)
    second = _run_tournament(search, first)
    observing = controllers.needs_features(controller)
    if observing:
        _update_parent_features(search, first, second)
        controllers.observe(controller, search.features)
    operator = controllers.select(controller)
    search.uses[operator] += 1
    bits, parent = search.children[child], search.members[first]
    second = first if operator == _MUTATION else second
    _apply_operator(search, operator, bits, parent, search.members[second])
    cost, work = _evaluate_child(search, child), 1 + count_differences(bits, parent)
    search.work += work
    diversity_change = 0.0
    if controllers.needs_diversity(controller):  # as if the child replaced its first parent
        change = (
            _compute_total_distance(search, bits)
            - (work - 1) / _BITS
            - _compute_total_distance(search, parent)
        )
        diversity_change = change / (size * (size - 1) // 2)
    feedback = controllers.Feedback(
        quality=(costs[first] - cost) / size,
        diversity=diversity_change,
        gain=max(min(costs[first], costs[second]) - cost, 0.0),
        work=float(work),
        quality_level=max(1 - search.mean_cost / _OPTIMUM, 0.0),
        diversity_level=search.diversity,
        progress=progress,
    )
    controllers.update(controller, operator, feedback)
    if observing:
        features.decay_offspring(search.features, 1 - 1 / size)
        features.add_offspring(search.features, cost, costs[first], costs[second], best, 1 / size)
    return operator


@kernel
def _run_tournament(search: Memory, excluded: int) -> int:
    """Return the better of two random members other than `excluded`, which may be out of range."""
    count = len(search.costs) - (excluded < len(search.costs))
    first, second = rng.below(search.random, count), rng.below(search.random, count)
    first, second = first + (first >= excluded), second + (second >= excluded)
    return first if search.costs[first] <= search.costs[second] else second


@kernel
def _apply_operator(search: Memory, operator: int, child: Bits, a: Bits, b: Bits) -> None:
    random, cuts = search.random, search.cuts
    if operator == _UNIFORM:
        for word in range(_BITS // 60):
            random_bits = rng.draw_uint64(random)
            for bit in range(60):
                i = 60 * word + bit
                child[i] = b[i] if random_bits >> np.uint64(bit) & np.uint64(1) else a[i]
    else:
        copy_elements(child, a)
        count = 0 if operator == _MUTATION else 1 << operator
        shuffle_prefix(cuts, count, random)
        for cut in range(count):  # Each cut switches the parent of all that follows it.
            for i in range(max(cuts[cut], 0), _BITS):  # `max` avoids tests for a negative index.
                child[i] ^= a[i] ^ b[i]
    count = sample_binomial(_BITS, 1 / 30 if operator == _MUTATION else 1 / 100, random)
    shuffle_prefix(search.positions, count, random)
    flip_bits(child, search.positions, count)


@kernel
def _evaluate_child(search: Memory, child: int) -> float:
    cost = search.child_costs[child] = compute_royal_road_cost(search.children[child])
    if cost < search.best_cost:
        search.best_cost = cost
        copy_elements(search.best, search.children[child])
    return cost


@kernel
def _replace_population(search: Memory) -> None:
    """Replace the members by the children, keeping the best string, and update the statistics."""
    costs, members, ones, size = search.child_costs, search.members, search.ones, len(search.costs)
    if costs.min() > search.best_cost:
        worst = costs.argmax()
        costs[worst] = search.best_cost
        copy_elements(search.children[worst], search.best)
    ones[:] = 0
    for member in range(size):
        search.costs[member] = costs[member]
        child = search.children[member]
        copy_elements(members[member], child)
        for i in range(_BITS):
            ones[i] += child[i]
    differences = 0
    for count in ones:
        differences += count * (size - count)
    search.diversity = differences / (_BITS * (size * (size - 1) // 2))
    search.mean_cost = costs.sum() / size


@kernel
def _update_parent_features(search: Memory, first: int, second: int) -> None:
    a, b = search.members[first], search.members[second]
    parent_distance = count_differences(a, b) / _BITS
    total_a = _compute_total_distance(search, a)
    total_b = _compute_total_distance(search, b)
    features.clear_parents(search.features)
    features.add_parents(
        search.features, search.costs, first, second, parent_distance, total_a, total_b, 1.0
    )


@kernel
def _compute_total_distance(search: Memory, bits: Bits) -> float:
    """Return the sum of the distances from `bits` to all members, as fractions of the length."""
    total, ones, size = 0, search.ones, len(search.costs)
    for i in range(_BITS):
        total += size - ones[i] if bits[i] else ones[i]
    return total / _BITS
