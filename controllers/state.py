"""The state of a controller during one run, and the kernels that operate on it."""

import math
from functools import cache
from typing import Any

import numpy as np
from numba import types
from numpy.typing import ArrayLike

from controllers.compilation import FloatArray, Memory, kernel
from controllers.feedback import FEEDBACK_TYPE, Feedback
from controllers.profile import PHASE_COUNT, Profile
from controllers.samples import Samples, read_log

_USES, _GAIN, _WORK = range(3)


class State(Memory):
    """A controller during one run, made by `Controller.start`.

    Python code calls the methods. Compiled code passes the state to `select`, `update`, `focus`
    and `observe`; it has the same numba type for every controller.
    """

    def select(self) -> int:
        """Choose the next operator."""
        operator: int = _get_entry_point(select, self._numba_type_)(self)
        return operator

    def update(
        self,
        operator: int,
        gain: float = 0.0,
        *,
        quality: float = math.nan,
        diversity: float = 0.0,
        work: float = 1.0,
        scans: float = 1.0,
        quality_level: float = 0.0,
        diversity_level: float = 0.0,
        progress: float = 0.0,
        cost: float = 0.0,
    ) -> None:
        """Report the effect of an operator; `Feedback` explains the arguments."""
        feedback = (
            quality, diversity, gain, work, scans, quality_level, diversity_level, progress, cost
        )  # fmt: skip
        _get_entry_point(update, self._numba_type_, True)(self, operator, feedback)

    def observe(self, features: ArrayLike) -> None:
        """Set the search `features`, each in [0, 1], before a `select`."""
        observe(self, np.ascontiguousarray(features, np.float64))

    def focus(self, member: int, mate: int = 0) -> None:
        """Set the `member` that the next `select` or `update` refers to, and its `mate`."""
        focus(self, member, mate)

    def profile(self) -> Profile:
        """Return the uses, gain and work of each operator in each phase so far."""
        uses, gain, work = np.moveaxis(self.totals, 2, 0)
        return Profile(uses.astype(np.int64), gain.copy(), work.copy())

    def samples(self) -> Samples:
        """Return the steps recorded by a controller with ``collect``."""
        if self._log is None:
            raise ValueError(
                "no samples were recorded because collect=0; set collect=<number of steps>"
            )
        return read_log(self._log, self.search.n_operators)

    @property
    def rule(self) -> Memory:
        """The selection rule's memory."""
        memory: Memory = self._rule
        return memory


def create_totals(n_operators: int) -> FloatArray:
    return np.zeros((PHASE_COUNT, n_operators, 3))


@cache
def _get_entry_point(function: Any, state_type: Any, takes_feedback: bool = False) -> Any:
    """Return a kernel's compiled entry point, bypassing type dispatch, which dominates a step."""
    feedback_types = (types.int64, FEEDBACK_TYPE)
    return function.compile((state_type, *feedback_types) if takes_feedback else (state_type,))


@kernel
def select(state: State) -> int:
    """Choose the next operator."""
    search = state.search
    arm = state.bound.select(search)
    if not 0 <= arm < search.n_arms:
        raise ValueError("the selection rule returned an arm outside 0 to n_arms - 1")
    operator: int = search.operators[arm]
    return operator


@kernel
def update(state: State, operator: int, feedback: Feedback) -> None:
    """Report the effect of the operator that was just applied."""
    quality, diversity, gain, work, scans, quality_level, diversity_level, progress, cost = feedback
    search = state.search
    if not 0 <= operator < search.n_operators:
        raise ValueError("operator must be from 0 to n_operators - 1")
    quality = gain if math.isnan(quality) else quality
    levels = quality_level + diversity_level
    if not math.isfinite(quality + diversity + gain + work + scans + levels + progress + cost):
        raise ValueError("feedback must be finite")
    if work < 0 or scans < 0 or cost < 0:
        raise ValueError("work, scans and cost must not be negative")
    progress = min(max(progress, 0.0), 1.0)
    search.phase = phase = min(int(progress * PHASE_COUNT), PHASE_COUNT - 1)
    state.totals[phase, operator, _USES] += 1.0
    state.totals[phase, operator, _GAIN] += max(gain, 0.0)
    state.totals[phase, operator, _WORK] += work
    search.step += 1
    arm = search.arms[operator]
    if arm >= 0:  # in a batch, a manager may have deactivated it since selection
        feedback = Feedback(
            quality, diversity, gain, work, scans, quality_level, diversity_level, progress, cost
        )
        reward = state.assign(search, arm, feedback)
        if not math.isfinite(reward):
            raise ValueError("the credit scheme returned a reward that is not finite")
        state.bound.update(search, arm, reward, feedback)


@kernel
def observe(state: State, features: FloatArray) -> None:
    """Set the search `features` before a `select`; values are clipped to [0, 1]."""
    stored = state.search.features
    if len(features) != len(stored):
        raise ValueError("the number of features differs from n_features of Controller.start")
    for i in range(len(stored)):
        if math.isnan(features[i]):
            raise ValueError("a feature is NaN")
        stored[i] = min(max(features[i], 0.0), 1.0)


@kernel
def focus(state: State, member: int, mate: int = 0) -> None:
    """Set the `member` that the next `select` or `update` refers to, and its `mate`."""
    search = state.search
    if not (0 <= member < search.n_members and 0 <= mate < search.n_members):
        raise ValueError("member must be from 0 to n_members - 1, as given to Controller.start")
    search.member, search.mate = member, mate


@kernel
def needs_features(state: State) -> bool:
    """Return whether the controller requires an `observe` before each `select`."""
    return bool(state.needs_features)


@kernel
def needs_diversity(state: State) -> bool:
    """Return whether the controller reads the diversity in `Feedback`."""
    return bool(state.needs_diversity)
