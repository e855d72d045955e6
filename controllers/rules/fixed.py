"""Rules that do not learn."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from controllers import rng
from controllers.checks import check_real
from controllers.compilation import Memory, kernel
from controllers.parts import Rule, Search
from controllers.rng import create_wheel, sample_weighted, set_weight


@dataclass(frozen=True)
class Uniform(Rule):
    """Every operator has the same probability."""

    @staticmethod
    @kernel
    def select(memory: Memory, search: Search) -> int:
        return rng.below(search.random, search.n_arms)


@dataclass(frozen=True)
class FixedWeights(Rule):
    """Each operator's probability is in proportion to its weight."""

    weights: Sequence[float]

    def __post_init__(self) -> None:
        for index, weight in enumerate(self.weights):
            check_real(f"weights[{index}]", weight, 0)
        object.__setattr__(self, "weights", tuple(map(float, self.weights)))
        check_real("the sum of the weights", sum(self.weights), 0, exclude_low=True)

    def memory(self, search: Search) -> Memory:
        if len(self.weights) != search.n_operators:
            raise ValueError(f"{len(self.weights)} weights for {search.n_operators} operators")
        weights = np.array(self.weights)
        return Memory(weights=weights, wheel=create_wheel(weights[search.operators]))

    @staticmethod
    @kernel
    def select(memory: Memory, search: Search) -> int:
        if memory.wheel[1] == 0.0:  # a manager has deactivated every operator of positive weight
            return rng.below(search.random, search.n_arms)
        return sample_weighted(memory.wheel, search.random)

    @staticmethod
    @kernel
    def forget(memory: Memory, search: Search, arm: int) -> None:
        set_weight(memory.wheel, arm, memory.weights[search.operators[arm]])
