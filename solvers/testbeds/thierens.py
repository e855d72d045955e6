"""Thierens' dynamic scenario: five operators whose reward levels are permuted periodically."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

import controllers
from controllers import rng
from controllers.compilation import FloatArray, Memory, kernel
from solvers import features
from solvers.arrays import shuffle_array
from solvers.run import Run, RunContext, check_count, check_instance
from solvers.trace import create_rows, record_step

_ARM_COUNT = 5
_MAX_LEVEL = _ARM_COUNT - 1
MAX_STEPS = 10**8


@dataclass(frozen=True)
class Thierens:
    """The arm at level j, from 0 to 4, has a reward uniform in [j, j + 2].

    The levels are assigned to the arms at random every `period` steps.
    """

    period: int = 50

    def __post_init__(self) -> None:
        check_count("period", self.period)

    def cost(self, levels: ArrayLike) -> float:
        """Return the mean regret of `levels`: 5 minus their mean expected reward."""
        selected_levels = np.asarray(levels)
        if (
            selected_levels.ndim != 1
            or not selected_levels.size
            or not np.isin(selected_levels, range(_ARM_COUNT)).all()
        ):
            raise ValueError(f"expected one or more levels, each from 0 to {_MAX_LEVEL}")
        return (_MAX_LEVEL * len(selected_levels) - int(selected_levels.sum())) / len(
            selected_levels
        )


@dataclass(frozen=True, kw_only=True)
class Bandit:
    """A controller selects one of five arms in each of `steps` steps."""

    steps: int = 500

    def __post_init__(self) -> None:
        check_count("steps", self.steps, 1, MAX_STEPS)

    @property
    def operators(self) -> tuple[str, ...]:
        """The names of the arms."""
        return tuple(f"arm-{arm}" for arm in range(_ARM_COUNT))

    def run(
        self,
        instance: Thierens,
        controller: controllers.Controller,
        seed: int = 1,
        trace: bool = False,
    ) -> Run:
        """Run the scenario; the solution lists each step's level, and costs are mean regrets."""
        check_instance(instance, Thierens)
        context = RunContext(self.operators, controller, seed, trace)
        search = Memory(
            period=instance.period,
            random=context.random,
            levels=np.arange(_ARM_COUNT),
            selected_levels=np.zeros(self.steps, np.int8),
            uses=np.zeros(_ARM_COUNT, np.int64),
            features=np.zeros(features.COUNT),
        )
        rows = _run_steps(search, context.state, context.tracing)
        cost = instance.cost(search.selected_levels)
        return context.create_result(
            rows,
            search.uses,
            cost=cost,
            solution=search.selected_levels,
            work=len(search.selected_levels),
        )


@kernel
def _run_steps(search: Memory, controller: controllers.State, tracing: bool) -> FloatArray:
    rows, regret = create_rows(), 0
    for step in range(len(search.selected_levels)):
        if step % search.period == 0:
            shuffle_array(search.levels, search.random)
        if controllers.needs_features(controller):  # The features stay zero.
            controllers.observe(controller, search.features)
        arm = controllers.select(controller)
        level = search.levels[arm]
        reward = level + 2 * rng.uniform(search.random)
        progress = step / len(search.selected_levels)
        controllers.update(controller, arm, controllers.Feedback(gain=reward, progress=progress))
        search.uses[arm] += 1
        search.selected_levels[step] = level
        regret += _MAX_LEVEL - level
        if tracing:
            mean = regret / (step + 1)
            rows = record_step(rows, step, arm, step + 1, mean, mean, mean, 0.0)
    return rows
