"""MAB2 and MAB2 with stuck detection (Maturana et al. 2012, section 7.4.4)."""

from dataclasses import dataclass

import numpy as np

from controllers.checks import check_integer, check_real
from controllers.compilation import Memory, kernel
from controllers.feedback import Feedback
from controllers.parts import Rule, Search
from controllers.rng import create_wheel, find_argmax, sample_weighted, set_weight
from controllers.windows import MAX_WINDOW, Window, clear_window, push_value

_MAX_EXPONENT = 50
_HIGHEST, _LOWEST = 0, 1


@dataclass(frozen=True, kw_only=True)
class _IdleBonusRule(Rule):
    slope: float = 0.2
    patience: float = 1.5

    def __post_init__(self) -> None:
        check_real("slope", self.slope, 0.001, 10)
        check_real("patience", self.patience, 0, 100)

    def memory(self, search: Search) -> Memory:
        idle_threshold = self.patience * search.n_arms
        idle = np.arange(idle_threshold + _MAX_EXPONENT / self.slope)
        return Memory(
            bonus=2 * np.exp(np.maximum(self.slope * (idle - idle_threshold), -500)),
            reward=np.zeros(search.n_arms),
            last_pull_step=np.zeros(search.n_arms, np.int64),
            scores=np.zeros(search.n_arms),
        )


@kernel
def _select(memory: Memory, search: Search) -> int:
    bonus, reward, scores = memory.bonus, memory.reward, memory.scores
    last_pull_step, step = memory.last_pull_step, search.step
    for i in range(len(scores)):
        scores[i] = reward[i] + bonus[np.uint64(min(step - last_pull_step[i], len(bonus) - 1))]
    return find_argmax(scores, search.random)


@kernel(forceinline=True)
def _record_reward(memory: Memory, search: Search, arm: int, reward: float) -> None:
    memory.reward[arm] = reward
    memory.last_pull_step[arm] = search.step


@dataclass(frozen=True, kw_only=True)
class MAB2(_IdleBonusRule):
    """Select the highest reward + 2·exp(p·(idle − x·K)) (Maturana et al. 2012, equation 7.2).

    Parameters
    ----------
    slope
        p: how steeply the bonus for idle time rises.
    patience
        x: after x·K idle steps, an operator's bonus exceeds any reward in [0, 1].
    """

    select = staticmethod(_select)

    @staticmethod
    @kernel
    def update(memory: Memory, search: Search, arm: int, reward: float, feedback: Feedback) -> None:
        _record_reward(memory, search, arm, reward)

    @staticmethod
    @kernel
    def forget(memory: Memory, search: Search, arm: int) -> None:
        _record_reward(memory, search, arm, 0.0)


@dataclass(frozen=True, kw_only=True)
class MAB2Stuck(_IdleBonusRule):
    """M2D: `MAB2`, restricted to operators that recently added diversity while quality is flat.

    It reads ``quality_level`` and ``diversity_level`` of the feedback.

    Parameters
    ----------
    history
        Steps over which the quality must be flat, and the maximum length of an escape.
    flat_slope, flat_range
        Bounds on the slope of the quality's regression line, and on its highest minus its lowest.
    escape
        The rise in diversity that ends an escape.
    slope, patience
        As for `MAB2`.
    """

    history: int = 100
    flat_slope: float = 0.0001
    flat_range: float = 0.001
    escape: float = 0.05
    needs_diversity = True

    def __post_init__(self) -> None:
        super().__post_init__()
        check_integer("history", self.history, 2, MAX_WINDOW)
        for name in ("flat_slope", "flat_range", "escape"):
            check_real(name, getattr(self, name), 0, 1)

    def memory(self, search: Search) -> Memory:
        return Memory(
            bandit=super().memory(search),
            diversity=Window("average", 10).create_memory(search.n_arms),
            explorers=create_wheel(np.zeros(search.n_arms)),
            levels=Window("extreme", self.history).create_memory(2),
            flat_slope=float(self.flat_slope),
            flat_range=float(self.flat_range),
            escape=float(self.escape),
            steps_left=0,
            target_diversity=0.0,
        )

    @staticmethod
    @kernel
    def select(memory: Memory, search: Search) -> int:
        if memory.steps_left > 0 and memory.explorers[1] > 0.0:
            return sample_weighted(memory.explorers, search.random)
        return _select(memory.bandit, search)

    @staticmethod
    @kernel
    def update(memory: Memory, search: Search, arm: int, reward: float, feedback: Feedback) -> None:
        _record_reward(memory.bandit, search, arm, reward)
        explores = push_value(memory.diversity, arm, feedback.diversity) > 0.0
        set_weight(memory.explorers, arm, 1.0 * explores)
        if memory.steps_left > 0:
            memory.steps_left -= 1
        elif _is_stuck(memory, feedback.quality_level):
            memory.steps_left = memory.levels.size
            memory.target_diversity = feedback.diversity_level + memory.escape
            for side in range(2):
                clear_window(memory.levels, side)
        if feedback.diversity_level >= memory.target_diversity or memory.explorers[1] == 0.0:
            memory.steps_left = 0

    @staticmethod
    @kernel
    def forget(memory: Memory, search: Search, arm: int) -> None:
        _record_reward(memory.bandit, search, arm, 0.0)
        clear_window(memory.diversity, arm)
        set_weight(memory.explorers, arm, 0.0)


@kernel(error_model="numpy")
def _is_stuck(memory: Memory, level: float) -> bool:
    """Record the quality `level`, and return whether the history is full and flat."""
    levels = memory.levels
    quality_range = push_value(levels, _HIGHEST, level) + push_value(levels, _LOWEST, -level)
    n, statistics = levels.size, levels.statistics[_HIGHEST]
    if statistics.filled < n or quality_range >= memory.flat_range:
        return False
    moment = 0.0
    for time in range(n):
        moment += (time - (n - 1) / 2) * levels.values[_HIGHEST, statistics.next + time - n]
    return bool(abs(moment) / (n * (n * n - 1) / 12) <= memory.flat_slope)
