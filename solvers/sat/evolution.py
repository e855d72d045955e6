"""The steady-state loop of both SAT solvers, including all calls to the controller."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np
from numba import types

import controllers
from controllers import rng
from controllers.compilation import CompiledMethod, FloatArray, Memory, borrowing_kernel, kernel
from controllers.compilation.intrinsics import to_signed
from solvers import features
from solvers.run import MAX_COUNT, MAX_POPULATION, Run, RunContext, check_count, check_instance
from solvers.sat.bits import count_differing_bits, get_prefix_mask, unpack_bits
from solvers.sat.formula import Formula
from solvers.sat.index import get_index
from solvers.sat.population import (
    compute_diversity,
    compute_total_distance,
    create_population,
    find_min_cost,
    insert_child,
)
from solvers.trace import create_rows, record_step

# A step creates one child, so the offspring features are running means over about 20 steps.
_CHILD_WEIGHT = 1 / 20


class OffspringResult(NamedTuple):
    """Description of the child that an operator wrote to `population.child`."""

    replaced_member: int
    cost: int
    mate: int  # The second parent, or the first again if the operator used no other.
    flips: int
    greedy_moves: int
    clause_work: int  # The work of reading clauses other than through flips.


class SolverKernels(NamedTuple):
    """A solver's kernels, and the memory that each takes as its first argument."""

    memory: Memory
    evaluate: Callable[[Memory, int], int]
    """Set up a member's counts for the values in `child`, and return its cost."""
    draw_parents: Callable[[Memory], tuple[int, int]]
    create_offspring: Callable[[Memory, int, int, int, int], OffspringResult]
    """Takes the step, the operator and the two parents."""


_INT = types.int64
_EVALUATE = _INT(_INT)
_DRAW_PARENTS = types.UniTuple(_INT, 2)()
_CREATE_OFFSPRING = types.NamedUniTuple(_INT, len(OffspringResult._fields), OffspringResult)(
    _INT, _INT, _INT, _INT
)


@dataclass(frozen=True, kw_only=True)
class SteadyStateEA(ABC):
    """A solver in which each step applies one operator and replaces one member."""

    steps: int | None = None
    work: int | None = None
    population: int
    _default_steps: ClassVar[int]
    _in_place: ClassVar[bool]  # Whether a child replaces its own parent.

    def __post_init__(self) -> None:
        self._get_budget()
        check_count("population", self.population, 2, MAX_POPULATION)

    def _get_budget(self) -> tuple[int, int]:
        default_steps = self._default_steps if self.work is None else MAX_COUNT
        return (
            default_steps if self.steps is None else check_count("steps", self.steps),
            MAX_COUNT if self.work is None else check_count("work", self.work),
        )

    @property
    @abstractmethod
    def operators(self) -> tuple[str, ...]:
        """The operators' names, in the order in which the controller numbers them."""

    @abstractmethod
    def _create_kernels(self, index: Memory, population: Memory) -> SolverKernels: ...

    def _get_advice(self) -> controllers.Rule | None:
        return None

    def run(
        self,
        instance: Formula,
        controller: controllers.Controller,
        seed: int = 1,
        trace: bool = False,
    ) -> Run:
        """Search until the budget is spent or no clause is false.

        The result's `solution` holds 0 or 1 for each variable in order. The same seed gives the
        same run, with or without a `trace`.
        """
        check_instance(instance, Formula)
        n_members = self.population if self._in_place else 1
        context = RunContext(self.operators, controller, seed, trace, n_members, self._get_advice())
        search = self._create_search(instance, context.random)
        feature_values = np.zeros(features.COUNT) if context.state.needs_features else None
        rows = _run_steps(
            search, context.state, feature_values, *self._get_budget(), context.tracing
        )
        return context.create_result(
            rows,
            search.uses,
            cost=search.population.best_cost,
            solution=unpack_bits(search.population.best, instance.n_variables),
            work=search.work,
            final_cost=int(search.population.costs.min()),
        )

    def _create_search(self, formula: Formula, random: rng.RandomState) -> Memory:
        population = create_population(formula.n_variables, self.population, random)
        memory, evaluate, draw_parents, create_offspring = self._create_kernels(
            get_index(formula), population
        )
        return Memory(
            population=population,
            evaluate=CompiledMethod(evaluate, memory, _EVALUATE),
            draw_parents=CompiledMethod(draw_parents, memory, _DRAW_PARENTS),
            create_offspring=CompiledMethod(create_offspring, memory, _CREATE_OFFSPRING),
            n_clauses=max(formula.n_clauses, 1),
            in_place=self._in_place,
            steps=0,
            work=0,
            uses=np.zeros(len(self.operators), np.int64),
        )


@kernel(error_model="numpy")
def _run_steps(
    search: Memory,
    state: controllers.State,
    feature_values: FloatArray | None,
    max_steps: int,
    max_work: int,
    tracing: bool,
) -> FloatArray:
    """Run until the budget is spent. If `feature_values` is None, numba prunes the feature code."""
    population = search.population
    size = len(population.costs)
    track_diversity = feature_values is not None or tracing or controllers.needs_diversity(state)
    _initialize_population(search, track_diversity)
    if feature_values is not None:
        features.set_population(
            feature_values, population.costs, compute_diversity(population), False
        )
    rows = create_rows()
    while population.best_cost > 0 and search.steps < max_steps and search.work < max_work:
        first, second = search.draw_parents()
        if feature_values is not None:
            _update_parent_features(feature_values, population, first, second)
            controllers.observe(state, feature_values)
        if search.in_place:
            controllers.focus(state, first, second)
        operator = controllers.select(state)
        offspring = search.create_offspring(search.steps, operator, first, second)
        if search.in_place:
            controllers.focus(state, offspring.replaced_member)

        parent_cost, mate_cost = population.costs[first], population.costs[offspring.mate]
        old_cost, old_best = population.costs[offspring.replaced_member], population.best_cost
        old_diversity = compute_diversity(population)
        insert_child(population, offspring.replaced_member, offspring.cost, track_diversity)
        search.steps += 1
        work = 1 + offspring.flips + offspring.clause_work
        search.work += work
        search.uses[operator] += 1

        mean_cost, new_diversity = population.total_cost / size, compute_diversity(population)
        feedback = controllers.Feedback(
            quality=(old_cost - offspring.cost) / size,
            diversity=new_diversity - old_diversity,
            gain=float(max(min(parent_cost, mate_cost) - offspring.cost, 0)),
            work=float(work),
            scans=1.0 + offspring.greedy_moves,
            quality_level=1.0 - mean_cost / search.n_clauses,
            diversity_level=new_diversity,
            progress=max(search.steps / max_steps, search.work / max_work),
            cost=offspring.cost,
        )
        controllers.update(state, operator, feedback)
        if feature_values is not None:
            feature_values[features.DIVERSITY] = new_diversity
            features.replace_member(feature_values, population.costs, old_cost, offspring.cost)
            features.decay_offspring(feature_values, 1.0 - _CHILD_WEIGHT)
            features.add_offspring(
                feature_values, offspring.cost, parent_cost, mate_cost, old_best, _CHILD_WEIGHT
            )
        if tracing:
            step, best, min_cost = search.steps - 1, population.best_cost, find_min_cost(population)
            rows = record_step(
                rows, step, operator, search.work, best, min_cost, mean_cost, new_diversity
            )
    return rows


@borrowing_kernel
def _initialize_population(search: Memory, track_diversity: bool) -> None:
    population = search.population
    for member in range(len(population.costs)):
        for word in range(len(population.child)):
            random_bits = to_signed(rng.draw_uint64(population.random))
            population.child[word] = random_bits & get_prefix_mask(population.n_variables, word)
        insert_child(population, member, search.evaluate(member), track_diversity)


@borrowing_kernel
def _update_parent_features(
    feature_values: FloatArray, population: Memory, first: int, second: int
) -> None:
    n = max(population.n_variables, 1)
    parent_distance = count_differing_bits(population.values[first], population.values[second]) / n
    first_total = compute_total_distance(population, first) / n
    second_total = compute_total_distance(population, second) / n
    features.clear_parents(feature_values)
    features.add_parents(
        feature_values,
        population.costs,
        first,
        second,
        parent_distance,
        first_total,
        second_total,
        1.0,
    )
