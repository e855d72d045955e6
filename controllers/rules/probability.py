"""Rules that draw from probabilities: probability matching, adaptive pursuit, APGAIN-style."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from controllers.checks import check_integer, check_real
from controllers.compilation import Memory, kernel
from controllers.feedback import Feedback
from controllers.parts import Rule, Search
from controllers.rng import (
    create_wheel,
    find_argmax,
    get_weight,
    sample_with_exploration,
    set_weight,
)

# Smaller qualities are set to 0, because denormal arithmetic is slow.
_DENORMAL_THRESHOLD = 1e-200


@dataclass(frozen=True, kw_only=True)
class _RouletteRule(Rule):
    exploration: float = 1 / 3
    floor: float | None = None

    def __post_init__(self) -> None:
        check_real("exploration", self.exploration, 0, 1)
        if self.floor is not None:
            check_real("floor", self.floor, 0, 1)

    def _create_memory(self, search: Search, **extra_fields: Any) -> Memory:
        exploration = self.exploration
        if self.floor is not None:
            check_real(f"with {search.n_arms} operators, floor", self.floor, 0, 1 / search.n_arms)
            exploration = self.floor * search.n_arms
        wheel = create_wheel(np.ones(search.n_arms))
        return Memory(wheel=wheel, exploration=float(exploration), **extra_fields)

    @staticmethod
    @kernel
    def select(memory: Memory, search: Search) -> int:
        return sample_with_exploration(
            memory.wheel, search.n_arms, memory.exploration, search.random
        )


@kernel(forceinline=True)
def _update_average(quality: float, reward: float, rate: float) -> float:
    quality += rate * (reward - quality)
    return quality if abs(quality) > _DENORMAL_THRESHOLD else 0.0


@dataclass(frozen=True, kw_only=True)
class ProbabilityMatching(_RouletteRule):
    """Select in proportion to quality: p = p_min + (1 − K·p_min)·Q/ΣQ (Teng et al. 2016, 4.1).

    Parameters
    ----------
    adaptation
        α in Q ← Q + α·(reward − Q). Q starts at 1.
    exploration
        The fraction K·p_min of choices that is spread evenly, whatever the number of operators K.
    floor
        p_min itself, at most 1/K. If given, it replaces `exploration`.
    """

    adaptation: float = 0.3

    def __post_init__(self) -> None:
        super().__post_init__()
        check_real("adaptation", self.adaptation, 0, 1, exclude_low=True)

    def memory(self, search: Search) -> Memory:
        return self._create_memory(search, adaptation=float(self.adaptation))

    @staticmethod
    @kernel
    def update(memory: Memory, search: Search, arm: int, reward: float, feedback: Feedback) -> None:
        quality = _update_average(
            get_weight(memory.wheel, arm), max(reward, 0.0), memory.adaptation
        )
        set_weight(memory.wheel, arm, quality)

    @staticmethod
    @kernel
    def forget(memory: Memory, search: Search, arm: int) -> None:
        set_weight(memory.wheel, arm, 1.0)


@dataclass(frozen=True, kw_only=True)
class AdaptivePursuit(_RouletteRule):
    """Move the best operator's probability toward p_max and all others' toward p_min.

    Thierens 2005, as given by Teng et al. 2016, section 4.2.

    Parameters
    ----------
    pursuit
        β: the fraction of the remaining distance that the probabilities move in a step.
    adaptation, exploration, floor
        As for `ProbabilityMatching`.
    """

    adaptation: float = 0.3
    pursuit: float = 0.3

    def __post_init__(self) -> None:
        super().__post_init__()
        check_real("adaptation", self.adaptation, 0, 1, exclude_low=True)
        check_real("pursuit", self.pursuit, 0, 1, exclude_low=True)

    def memory(self, search: Search) -> Memory:
        return self._create_memory(
            search,
            quality=np.ones(search.n_arms),
            adaptation=float(self.adaptation),
            growth=self.pursuit / max(1 - self.pursuit, 1e-12),
        )

    @staticmethod
    @kernel
    def update(memory: Memory, search: Search, arm: int, reward: float, feedback: Feedback) -> None:
        quality, wheel = memory.quality, memory.wheel
        quality[arm] = _update_average(quality[arm], reward, memory.adaptation)
        best = find_argmax(quality, search.random)
        # Growing the winner by β/(1 − β) of the total shrinks every other share by 1 − β.
        set_weight(wheel, best, get_weight(wheel, best) + memory.growth * wheel[1])
        if wheel[1] > 2.0**600:
            for node in range(len(wheel)):
                wheel[node] = wheel[node] * 2.0**-600 if wheel[node] > 1.0 else 0.0

    @staticmethod
    @kernel
    def forget(memory: Memory, search: Search, arm: int) -> None:
        memory.quality[arm] = 1.0
        set_weight(memory.wheel, arm, memory.wheel[1] / search.n_arms)


@dataclass(frozen=True, kw_only=True)
class APGain(_RouletteRule):
    """APGAIN-style: select uniformly for a quarter of each period, then by those rewards.

    Maturana et al. 2012 (7.2.2) give only this outline, so the details are our own.

    Parameters
    ----------
    period
        Steps in a period: by default 200, or 8 per operator if that is more.
    exploration, floor
        As for `ProbabilityMatching`.
    """

    period: int | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.period is not None:
            check_integer("period", self.period, 4, 10**9)

    def memory(self, search: Search) -> Memory:
        period = self.period or max(200, 8 * search.n_arms)
        return self._create_memory(
            search, period=period, period_step=0, uses=np.zeros(search.n_arms)
        )

    @staticmethod
    @kernel
    def select(memory: Memory, search: Search) -> int:
        exploration = 1.0 if memory.period_step < memory.period // 4 else memory.exploration
        return sample_with_exploration(memory.wheel, search.n_arms, exploration, search.random)

    @staticmethod
    @kernel(error_model="numpy")
    def update(memory: Memory, search: Search, arm: int, reward: float, feedback: Feedback) -> None:
        if memory.period_step == 0:
            memory.wheel.fill(0.0)
            memory.uses.fill(0.0)
        if memory.period_step < memory.period // 4:
            memory.uses[arm] += 1.0
            mean = _update_average(
                get_weight(memory.wheel, arm), max(reward, 0.0), 1 / memory.uses[arm]
            )
            set_weight(memory.wheel, arm, mean)
        memory.period_step = memory.period_step + 1 if memory.period_step + 1 < memory.period else 0

    @staticmethod
    @kernel
    def forget(memory: Memory, search: Search, arm: int) -> None:
        memory.uses[arm] = 0.0
        set_weight(memory.wheel, arm, memory.wheel[1] / search.n_arms)
