"""Upper confidence bounds on mean rewards: UCB, DMAB and the sliding-window MAB."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from controllers.checks import check_choice, check_integer, check_real
from controllers.compilation import Memory, kernel
from controllers.feedback import Feedback
from controllers.parts import Rule, Search
from controllers.rng import find_argmax

# Added to the bound of an arm with no pulls. It absorbs the other terms, so all such arms tie.
_UNTRIED_BONUS = 1e200


@dataclass(frozen=True, kw_only=True)
class UpperConfidenceRule(Rule):
    """Select the highest value + C·√(ln Σn / n), untried arms first; subclasses set the values."""

    scale: float = 1.0

    def __post_init__(self) -> None:
        check_real("scale", self.scale, 0)

    def _create_memory(self, search: Search, **extra_fields: Any) -> Memory:
        bounds = Memory(
            scale=float(self.scale),
            total=0.0,
            pull_counts=np.zeros(search.n_arms),
            value=np.zeros(search.n_arms),
            width=np.zeros(search.n_arms),  # 1/√n
            untried_bonus=np.full(search.n_arms, _UNTRIED_BONUS),
            scores=np.zeros(search.n_arms),
        )
        return Memory(bounds=bounds, **extra_fields)

    @staticmethod
    @kernel
    def select(memory: Memory, search: Search) -> int:
        return _select_highest_bound(memory.bounds, search)

    @staticmethod
    @kernel
    def forget(memory: Memory, search: Search, arm: int) -> None:
        reset_arm(memory.bounds, arm)


@kernel
def _select_highest_bound(bounds: Memory, search: Search) -> int:
    value = bounds.value
    width = bounds.width
    untried_bonus = bounds.untried_bonus
    scores = bounds.scores
    bonus = bounds.scale * math.sqrt(math.log(max(bounds.total, 1.0)))
    for i in range(len(scores)):
        scores[i] = value[i] + bonus * width[i] + untried_bonus[i]
    return find_argmax(scores, search.random)


@kernel(forceinline=True, error_model="numpy")
def set_pull_count(bounds: Memory, arm: int, pull_count: float) -> None:
    bounds.total += pull_count - bounds.pull_counts[arm]
    bounds.pull_counts[arm] = pull_count
    bounds.width[arm] = 1.0 / math.sqrt(pull_count) if pull_count > 0.0 else 0.0
    bounds.untried_bonus[arm] = 0.0 if pull_count > 0.0 else _UNTRIED_BONUS


@kernel(forceinline=True)
def reset_arm(bounds: Memory, arm: int) -> None:
    set_pull_count(bounds, arm, 0.0)
    bounds.value[arm] = 0.0


@kernel(forceinline=True, error_model="numpy")
def _update_mean(bounds: Memory, arm: int, reward: float) -> None:
    set_pull_count(bounds, arm, bounds.pull_counts[arm] + 1.0)
    bounds.value[arm] += (reward - bounds.value[arm]) / bounds.pull_counts[arm]


@dataclass(frozen=True, kw_only=True)
class UCB(UpperConfidenceRule):
    """Select the highest mean reward + C·√(ln Σn / n) (Maturana et al. 2012, equation 7.1).

    Parameters
    ----------
    scale
        C. The MAB of Teng et al. 2016 (4.3) is this rule with C = γ·√2.
    """

    def memory(self, search: Search) -> Memory:
        return self._create_memory(search)

    @staticmethod
    @kernel
    def update(memory: Memory, search: Search, arm: int, reward: float, feedback: Feedback) -> None:
        _update_mean(memory.bounds, arm, reward)


@dataclass(frozen=True, kw_only=True)
class DMAB(UpperConfidenceRule):
    """UCB that restarts when a Page-Hinkley test detects a change (Maturana et al. 2012, 7.3.2).

    Each pull adds ±(reward − mean) + δ to the arm's sum m. The test fires when max m − m > γ.

    Parameters
    ----------
    scale
        C, as for `UCB`.
    threshold
        γ.
    tolerance
        δ.
    detect
        Whether the test fires when an arm's rewards ``"fall"`` or when they ``"rise"``.
    """

    threshold: float = 1.0
    tolerance: float = 0.15
    detect: str = "fall"

    def __post_init__(self) -> None:
        super().__post_init__()
        check_real("threshold", self.threshold, 0)
        check_real("tolerance", self.tolerance, 0)
        check_choice("detect", self.detect, ("fall", "rise"))

    def memory(self, search: Search) -> Memory:
        return self._create_memory(
            search,
            threshold=float(self.threshold),
            tolerance=float(self.tolerance),
            sign=1.0 if self.detect == "fall" else -1.0,
            drop=np.zeros(search.n_arms),  # max m − m
        )

    @staticmethod
    @kernel
    def update(memory: Memory, search: Search, arm: int, reward: float, feedback: Feedback) -> None:
        bounds, drop = memory.bounds, memory.drop
        _update_mean(bounds, arm, reward)
        change = memory.sign * (reward - bounds.value[arm]) + memory.tolerance
        drop[arm] = max(drop[arm] - change, 0.0)
        if drop[arm] > memory.threshold:
            for item in range(len(drop)):
                reset_arm(bounds, item)
                drop[item] = 0.0

    @staticmethod
    @kernel
    def forget(memory: Memory, search: Search, arm: int) -> None:
        reset_arm(memory.bounds, arm)
        memory.drop[arm] = 0.0


@dataclass(frozen=True, kw_only=True)
class SlidingMAB(UpperConfidenceRule):
    """UCB that discounts an arm's statistics by its idle time (Fialho et al. 2010).

    After Δ steps, with w = W/(W + Δ): value ← w·value + reward/(n + 1), n ← n·(w + 1/(n + 1)).

    Parameters
    ----------
    scale
        C, as for `UCB`.
    window
        W.
    """

    window: int = 50

    def __post_init__(self) -> None:
        super().__post_init__()
        check_integer("window", self.window, 1, 10**9)

    def memory(self, search: Search) -> Memory:
        last_pull_step = np.zeros(search.n_arms, np.int64)
        return self._create_memory(search, window=self.window, last_pull_step=last_pull_step)

    @staticmethod
    @kernel(error_model="numpy")
    def update(memory: Memory, search: Search, arm: int, reward: float, feedback: Feedback) -> None:
        bounds = memory.bounds
        pull_count = bounds.pull_counts[arm]
        decay = memory.window / (memory.window + search.step - memory.last_pull_step[arm])
        value = decay * bounds.value[arm] + reward / (pull_count + 1.0)
        bounds.value[arm] = value if abs(value) > 1e-200 else 0.0  # denormal numbers are slow
        set_pull_count(
            bounds,
            arm,
            pull_count * (decay + 1.0 / (pull_count + 1.0)) if pull_count > 0.0 else 1.0,
        )
        memory.last_pull_step[arm] = search.step
