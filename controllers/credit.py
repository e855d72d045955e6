"""Credit schemes (Maturana et al. 2012, sections 7.3 and 7.4.3)."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from controllers.checks import check_choice, check_real, check_type
from controllers.compilation import Memory, kernel
from controllers.compilation.intrinsics import fast_max
from controllers.feedback import Feedback
from controllers.parts import Credit, Search
from controllers.rng import find_max
from controllers.windows import Window, clear_window, push_value

_COST_UNITS = ("step", "scans", "work")
_PER_STEP, _PER_SCANS = 0, 1
_NO_WINDOW, _LAST_TEN, _LAST_HUNDRED = Window(), Window("average", 10), Window("average", 100)


@dataclass(frozen=True, kw_only=True)
class _WindowedCredit(Credit):
    w1: Window = _NO_WINDOW
    w2: Window = _NO_WINDOW
    per: str = "step"

    def __post_init__(self) -> None:
        check_type("w1", self.w1, Window)
        check_type("w2", self.w2, Window)
        check_choice("per", self.per, _COST_UNITS)

    def memory(self, search: Search) -> Memory:
        return self._create_memory(search)

    def _create_memory(self, search: Search, **extra_fields: Any) -> Memory:
        return Memory(
            quality=self.w1.create_memory(search.n_arms),
            diversity=self.w1.create_memory(search.n_arms),
            costs=self.w1.to_average().create_memory(search.n_arms),
            rewards=self.w2.create_memory(search.n_arms),
            per=_COST_UNITS.index(self.per),
            inverse_cost=np.ones(search.n_arms),  # of the mean over `w1`
            **extra_fields,
        )

    @staticmethod
    @kernel
    def forget(memory: Memory, search: Search, arm: int) -> None:
        for windows in (memory.quality, memory.diversity, memory.costs, memory.rewards):
            clear_window(windows, arm)
        memory.inverse_cost[arm] = 1.0


@kernel(forceinline=True)
def _update_cost(memory: Memory, arm: int, feedback: Feedback) -> None:
    if memory.per != _PER_STEP:
        cost = feedback.scans if memory.per == _PER_SCANS else feedback.work
        mean = push_value(memory.costs, arm, cost)
        memory.inverse_cost[arm] = 1.0 / mean if mean > 0.0 else 1.0


@kernel(forceinline=True)
def _update_windows(memory: Memory, arm: int, feedback: Feedback) -> None:
    push_value(memory.quality, arm, feedback.quality)
    push_value(memory.diversity, arm, feedback.diversity)
    _update_cost(memory, arm, feedback)


@dataclass(frozen=True, kw_only=True)
class Improvement(_WindowedCredit):
    """Fitness improvement: the positive part of the gain.

    Parameters
    ----------
    w1
        Window over the measurements.
    w2
        Window over the rewards that follow from them.
    per
        Divide by the operator's mean ``"work"`` or ``"scans"`` in `w1`; ``"step"`` does not.
    """

    @staticmethod
    @kernel
    def assign(memory: Memory, search: Search, arm: int, feedback: Feedback) -> float:
        _update_cost(memory, arm, feedback)
        gain = push_value(memory.quality, arm, max(feedback.gain, 0.0))
        return push_value(memory.rewards, arm, gain * memory.inverse_cost[arm])


@dataclass(frozen=True, kw_only=True)
class Compass(_WindowedCredit):
    """How far an operator moves the population in a target direction of diversity and quality.

    Each axis is divided by its largest absolute value among operators. The reward is
    v = ΔD·cos θ + ΔQ·sin θ, less the lowest v of any operator (Maturana et al. 2012, 7.3.1).

    Parameters
    ----------
    theta
        The direction in radians: 0 rewards diversity and π/2 quality.
    final_theta
        If given, θ moves linearly to this value as the budget is spent.
    normalize
        Divide by the highest reward of any operator, so that rewards lie in [0, 1].
    w1, w2, per
        As for `Improvement`.
    """

    w1: Window = _LAST_HUNDRED
    theta: float = math.pi / 4
    final_theta: float | None = None
    normalize: bool = False
    needs_diversity = True

    def __post_init__(self) -> None:
        super().__post_init__()
        check_real("theta", self.theta, 0, math.pi / 2)
        if self.final_theta is not None:
            check_real("final_theta", self.final_theta, 0, math.pi / 2)
        check_choice("normalize", self.normalize, (False, True))

    def memory(self, search: Search) -> Memory:
        return self._create_memory(
            search,
            theta=float(self.theta),
            theta_range=0.0 if self.final_theta is None else float(self.final_theta - self.theta),
            cosine=math.cos(self.theta),
            sine=math.sin(self.theta),
            normalize=bool(self.normalize),
            scores=np.zeros(search.n_arms),
        )

    @staticmethod
    @kernel(error_model="numpy")
    def assign(memory: Memory, search: Search, arm: int, feedback: Feedback) -> float:
        _update_windows(memory, arm, feedback)
        if memory.theta_range != 0.0:
            theta = memory.theta + memory.theta_range * feedback.progress
            memory.cosine, memory.sine = math.cos(theta), math.sin(theta)
        diversity, quality = memory.diversity.summary, memory.quality.summary
        scores, inverse_cost = memory.scores, memory.inverse_cost
        diversity_scale = quality_scale = 1e-300  # avoids division by zero
        for i in range(len(scores)):
            diversity_scale = fast_max(diversity_scale, abs(diversity[i]))
            quality_scale = fast_max(quality_scale, abs(quality[i]))
        diversity_weight = memory.cosine / diversity_scale
        quality_weight = memory.sine / quality_scale
        offset = -math.inf  # minus the lowest score
        for i in range(len(scores)):
            scores[i] = score = diversity[i] * diversity_weight + quality[i] * quality_weight
            offset = fast_max(offset, -score)
        reward = (scores[arm] + offset) * inverse_cost[arm]
        if memory.normalize and reward > 0.0:
            for i in range(len(scores)):
                scores[i] = (scores[i] + offset) * inverse_cost[i]
            reward /= find_max(scores)
        return push_value(memory.rewards, arm, reward)


@kernel(error_model="numpy")
def _compute_dominated_fraction(memory: Memory, arm: int, sign: float) -> float:
    """Return the fraction of other arms that `arm` dominates (`sign` 1) or is dominated by (-1)."""
    diversity = memory.diversity.summary
    quality = memory.quality.summary
    inverse_cost = memory.inverse_cost
    x, y = sign * diversity[arm] * inverse_cost[arm], sign * quality[arm] * inverse_cost[arm]
    count = 0
    for i in range(len(inverse_cost)):
        count += (x > sign * diversity[i] * inverse_cost[i]) & (
            y > sign * quality[i] * inverse_cost[i]
        )
    return count / max(len(inverse_cost) - 1, 1)


@dataclass(frozen=True, kw_only=True)
class _ParetoCredit(_WindowedCredit):
    w1: Window = _LAST_TEN
    w2: Window = _LAST_TEN
    needs_diversity = True


@dataclass(frozen=True, kw_only=True)
class ParetoDominance(_ParetoCredit):
    """The fraction of other operators that this one dominates in diversity and quality.

    Maturana et al. 2012, section 7.4.3. `w1`, `w2` and `per` are as for `Improvement`.
    """

    @staticmethod
    @kernel
    def assign(memory: Memory, search: Search, arm: int, feedback: Feedback) -> float:
        _update_windows(memory, arm, feedback)
        return push_value(memory.rewards, arm, _compute_dominated_fraction(memory, arm, 1.0))


@dataclass(frozen=True, kw_only=True)
class ParetoRank(_ParetoCredit):
    """The fraction of other operators that do not dominate this one in diversity and quality.

    Maturana et al. 2012, section 7.4.3. `w1`, `w2` and `per` are as for `Improvement`.
    """

    @staticmethod
    @kernel
    def assign(memory: Memory, search: Search, arm: int, feedback: Feedback) -> float:
        _update_windows(memory, arm, feedback)
        return push_value(memory.rewards, arm, 1.0 - _compute_dominated_fraction(memory, arm, -1.0))
