"""The memetic algorithm for the quadratic assignment problem: its settings and their checks."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from controllers import Controller, rng
from controllers.checks import check_choice, check_real
from controllers.compilation import Memory
from solvers import features
from solvers.qap.descent import create_descent
from solvers.qap.evolution import REWARDS, run_generations
from solvers.qap.instance import MAX_SIZE, Instance
from solvers.qap.operators import NAMES
from solvers.qap.population import create_population
from solvers.run import (
    MAX_POPULATION,
    Run,
    RunContext,
    check_count,
    check_instance,
    check_operators,
)


@dataclass(frozen=True, kw_only=True)
class Memetic:
    """The memetic algorithm of Teng, Handoko and Lau (2016), section 5.1.

    In each generation the controller picks a crossover, each child is improved by swaps until it
    is a local optimum, and the best distinct permutations survive.

    Parameters
    ----------
    generations
        The budget; a generation is one step of the controller.
    population, offspring
        The number of members, and of children in a generation.
    crossovers
        The available operators, from ``"cx"``, ``"dpx"``, ``"pmx"`` and ``"ox"``.
    restart_distance
        Restart when two members differ in fewer positions than this, on average. The default is
        min(10, 0.3 n). The paper has 10, which restarts every generation for n up to 10.
    stall
        Also restart when the mean cost has not changed for this many generations.
    mutation
        The fraction of positions that a restart changes in every member but the best.
    reward
        ``"teng"`` rewards a child better than both parents with best cost / child's cost.
        ``"francesca"`` multiplies that by the relative improvement on the better parent.
    reward_cap
        The maximum reward of a child: the paper's ζ.
    """

    generations: int = 100
    population: int = 40
    offspring: int = 20
    crossovers: Sequence[str] = NAMES
    restart_distance: float | None = None
    stall: int = 30
    mutation: float = 0.3
    reward: str = "teng"
    reward_cap: float = 1.0

    def __post_init__(self) -> None:
        check_count("generations", self.generations)
        check_count("population", self.population, 2, MAX_POPULATION)
        check_count("offspring", self.offspring, 1, MAX_POPULATION)
        check_count("stall", self.stall)
        if self.restart_distance is not None:
            check_real("restart_distance", self.restart_distance, 0, MAX_SIZE)
        check_real("mutation", self.mutation, 0, 1, exclude_low=True)
        check_choice("reward", self.reward, REWARDS)
        check_real("reward_cap", self.reward_cap, 0, 1, exclude_low=True)
        object.__setattr__(self, "crossovers", check_operators("crossovers", self.crossovers))
        for name in self.crossovers:
            check_choice("a crossover", name, NAMES)

    @property
    def operators(self) -> tuple[str, ...]:
        """The names of the operators, in the order in which the controller numbers them."""
        return tuple(self.crossovers)

    def run(
        self, instance: Instance, controller: Controller, seed: int = 1, trace: bool = False
    ) -> Run:
        """Minimise the cost; the solution gives each facility's location, from 0."""
        check_instance(instance, Instance)
        context = RunContext(self.operators, controller, seed, trace)
        search = self._create_search(instance, context.random)
        rows = run_generations(search, context.state, context.tracing)
        population = search.population
        return context.create_result(
            rows,
            search.uses,
            cost=int(population.costs[0]),
            solution=population.genes[population.rows[0]].astype(np.int64),
            work=search.generations + search.descent.swap_count,
        )

    def _create_search(self, instance: Instance, random: rng.RandomState) -> Memory:
        size, distance = instance.size, self.restart_distance
        population = create_population(size, self.population, self.offspring)
        return Memory(
            generations=self.generations,
            crossovers=np.array([NAMES.index(name) for name in self.crossovers], np.int64),
            restart_distance=float(min(10, 0.3 * size) if distance is None else distance),
            stall=self.stall,
            # Rounded first, because 0.28 * 25 is a little over 7.
            mutation=min(size, max(2, math.ceil(round(self.mutation * size, 9)))),
            reward=REWARDS.index(self.reward),
            reward_cap=float(self.reward_cap),
            random=random,
            population=population,
            descent=create_descent(instance, population.genes, random),
            parents=np.zeros((self.offspring, 2), np.int64),
            scratch=np.zeros(size, np.uint16),
            features=np.zeros(features.COUNT),
            uses=np.zeros(len(self.crossovers), np.int64),
        )
