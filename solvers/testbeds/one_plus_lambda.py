"""The (1 + λ) evolutionary algorithm, for OneMax and long k-paths."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

import controllers
from controllers.compilation import FloatArray, Memory, kernel
from solvers import features
from solvers.arrays import flip_bits, sample_binomial, shuffle_prefix
from solvers.run import Run, RunContext, check_count, check_instance, check_operators
from solvers.testbeds.problems import LongPath, OneMax, compute_path_height
from solvers.trace import create_rows, record_step

_MUTATION = re.compile(r"([1-9][0-9]{0,8})(-bit|/n)")


@dataclass(frozen=True, kw_only=True)
class OnePlusLambda:
    """From all zeros, replace the parent by its best child unless that is worse.

    Parameters
    ----------
    generations
        The budget; a run ends earlier at the optimum. One operator serves a whole generation.
    offspring
        The number of children in a generation.
    mutations
        ``"3-bit"`` flips exactly 3 bits, and ``"3/n"`` each of the n bits with probability 3/n.
        Any number may stand for the 3; one above n counts as n.
    """

    generations: int = 30_000
    offspring: int = 50
    mutations: Sequence[str] = ("1-bit", "3-bit", "5-bit", "1/n")

    def __post_init__(self) -> None:
        check_count("generations", self.generations)
        check_count("offspring", self.offspring)
        object.__setattr__(self, "mutations", check_operators("mutations", self.mutations))
        for name in self.mutations:
            _parse_mutation(name)

    @property
    def operators(self) -> tuple[str, ...]:
        """The names of the mutations."""
        return tuple(self.mutations)

    def run(
        self,
        instance: OneMax | LongPath,
        controller: controllers.Controller,
        seed: int = 1,
        trace: bool = False,
    ) -> Run:
        """Search; if the cost is 0, `steps` is the number of generations to the optimum."""
        check_instance(instance, OneMax, LongPath)
        context = RunContext(self.operators, controller, seed, trace)
        sizes, exact = zip(*map(_parse_mutation, self.mutations), strict=True)
        zeros = np.zeros(instance.bits, np.uint8)
        initial_cost = instance.cost(zeros)
        search = Memory(
            generations=self.generations,
            offspring=self.offspring,
            sizes=np.minimum(sizes, instance.bits, dtype=np.int64),
            exact=np.array(exact),
            k=instance.k if isinstance(instance, LongPath) else 0,
            initial_cost=initial_cost,
            cost=initial_cost,
            ones=0,
            work=0,
            random=context.random,
            bits=zeros,
            positions=np.arange(instance.bits, dtype=np.int64),
            best_flips=np.zeros(instance.bits, np.int64),
            uses=np.zeros(len(sizes), np.int64),
            features=np.zeros(features.COUNT),
        )
        rows = _run_generations(search, context.state, context.tracing)
        cost, solution = search.cost, search.bits
        return context.create_result(
            rows, search.uses, cost=cost, solution=solution, work=search.work
        )


def _parse_mutation(name: str) -> tuple[int, bool]:
    """Return the number of bits that mutation `name` flips, and whether it is exact or a mean."""
    if not (match := _MUTATION.fullmatch(str(name))):
        raise ValueError(f"a mutation must be named like '3-bit' or '1/n', not {name!r}")
    return int(match[1]), match[2] == "-bit"


@kernel
def _run_generations(search: Memory, controller: controllers.State, tracing: bool) -> FloatArray:
    rows, observing = create_rows(), controllers.needs_features(controller)
    for generation in range(search.generations):
        if observing:
            controllers.observe(controller, search.features)
        operator = controllers.select(controller)
        search.uses[operator] += 1
        cost_before, work_before = search.cost, search.work
        _run_generation(search, operator, observing)
        cost = search.cost
        feedback = controllers.Feedback(
            gain=float(cost_before - cost),
            work=float(search.work - work_before),
            quality_level=1 - cost / search.initial_cost,
            progress=generation / search.generations,
        )
        controllers.update(controller, operator, feedback)
        if tracing:
            rows = record_step(rows, generation, operator, search.work, cost, cost, cost, 0.0)
        if cost == 0:
            break
    return rows


@kernel
def _run_generation(search: Memory, operator: int, observing: bool) -> None:
    """Evaluate each child in place in the parent's bits, and keep the flips of the best."""
    bits, positions, parent_cost = search.bits, search.positions, search.cost
    best_count = 0
    features.decay_offspring(search.features, 0.0)
    for _ in range(search.offspring):
        count = search.sizes[operator]
        if not search.exact[operator]:
            count = sample_binomial(len(bits), count / len(bits), search.random)
        shuffle_prefix(positions, count, search.random)
        ones = search.ones + flip_bits(bits, positions, count)
        cost = search.initial_cost - (
            compute_path_height(bits, search.k, ones) if search.k else ones
        )
        flip_bits(bits, positions, count)
        search.work += count
        if cost <= search.cost:
            search.cost, best_count = cost, count
            for i in range(count):
                search.best_flips[i] = positions[i]
        if observing:
            weight = 1 / search.offspring
            features.add_offspring(
                search.features, cost, parent_cost, parent_cost, parent_cost, weight
            )
    search.ones += flip_bits(bits, search.best_flips, best_count)
    search.work += 1
