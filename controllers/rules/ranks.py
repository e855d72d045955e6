"""Bandits on one window that all arms share: sum of ranks, AUC and FRRMAB."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from controllers.checks import check_integer, check_real
from controllers.compilation import FloatArray, Memory, kernel
from controllers.feedback import Feedback
from controllers.parts import Search
from controllers.rules.bandits import UpperConfidenceRule, reset_arm, set_pull_count
from controllers.windows import MAX_WINDOW, correct_drift

_ARMS_PER_REFRESH = 32
_EMPTY = -1e300


@dataclass(frozen=True, kw_only=True)
class _SharedWindowRule(UpperConfidenceRule):
    window: int | None = None
    decay: float = 1.0

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.window is not None:
            check_integer("window", self.window, 1, MAX_WINDOW)
        check_real("decay", self.decay, 0, 1, exclude_low=True)

    def _get_window_size(self, search: Search) -> int:
        return self.window or max(50, 2 * search.n_arms)

    def _create_memory(self, search: Search, **extra_fields: Any) -> Memory:
        # Empty entries, and those of deactivated operators, belong to the sentinel arm `n_arms`.
        recent = Memory(
            arms=np.full(self._get_window_size(search), search.n_arms),
            rewards=np.full(self._get_window_size(search), _EMPTY),
            oldest=0,
            filled=0,
            refresh_interval=1 + search.n_arms // _ARMS_PER_REFRESH,
            steps_until_refresh=1,
        )
        return super()._create_memory(search, recent=recent, **extra_fields)


@kernel(forceinline=True)
def _push_entry(recent: Memory, bounds: Memory, arm: int, reward: float) -> tuple[int, float]:
    """Append an entry to the window, and return the arm and reward of the evicted one."""
    index = recent.oldest
    old_arm, old_reward = recent.arms[index], recent.rewards[index]
    recent.arms[index], recent.rewards[index] = arm, reward
    recent.oldest = index + 1 if index + 1 < len(recent.arms) else 0
    recent.filled = min(recent.filled + 1, len(recent.arms))
    if old_arm != arm:
        set_pull_count(bounds, arm, bounds.pull_counts[arm] + 1.0)
        if old_arm < len(bounds.pull_counts):
            set_pull_count(bounds, old_arm, bounds.pull_counts[old_arm] - 1.0)
    return old_arm, old_reward


@kernel(forceinline=True)
def _advance_refresh_counter(recent: Memory) -> bool:
    due: bool = recent.steps_until_refresh == 1
    recent.steps_until_refresh = recent.refresh_interval if due else recent.steps_until_refresh - 1
    return due


@kernel
def _reassign_entries(arms: np.ndarray, arm: int, sentinel_arm: int) -> None:
    for i in range(len(arms)):
        arms[i] = sentinel_arm if arms[i] == arm else arms[i]


@kernel(fastmath={"reassoc"}, error_model="numpy")
def _normalize_credits(credits: FloatArray, fractions: FloatArray) -> None:
    total = 0.0
    for i in range(len(fractions)):
        total += credits[i]
    factor = 1.0 / total if total > 1e-300 else 0.0
    for i in range(len(fractions)):
        fractions[i] = credits[i] * factor


@dataclass(frozen=True, kw_only=True)
class _RankRule(_SharedWindowRule):
    def _create_rank_memory(self, search: Search, *, area: bool) -> Memory:
        size = self._get_window_size(search)
        weights = np.maximum(self.decay ** np.arange(size), 1e-100) * np.arange(size, 0, -1)
        return self._create_memory(
            search,
            area=area,
            # An entry and its ties occupy the ranks in [better, not_worse).
            better=np.zeros(size, np.int64),
            not_worse=np.full(size, size),
            suffix_weights=np.append(np.cumsum(weights[::-1])[::-1], 0.0),  # indexed by rank
            reciprocal=1 / np.arange(size + 1).clip(1),
            weight=np.zeros(search.n_arms + 1),
            credit=np.zeros(search.n_arms + 1),
        )

    @staticmethod
    @kernel
    def update(memory: Memory, search: Search, arm: int, reward: float, feedback: Feedback) -> None:
        recent, better, not_worse = memory.recent, memory.better, memory.not_worse
        index, rewards = recent.oldest, recent.rewards
        _, evicted = _push_entry(recent, memory.bounds, arm, reward)
        better_count = not_worse_count = 0
        for i in range(len(rewards)):  # counting has no branches, unlike keeping a sorted list
            other = rewards[i]
            better[i] += (reward > other) - (evicted > other)
            not_worse[i] += (reward >= other) - (evicted >= other)
            better_count += other > reward
            not_worse_count += other >= reward
        better[index], not_worse[index] = better_count, not_worse_count
        if _advance_refresh_counter(recent):
            _update_rank_values(memory)

    @staticmethod
    @kernel
    def forget(memory: Memory, search: Search, arm: int) -> None:
        _reassign_entries(memory.recent.arms, arm, search.n_arms)
        reset_arm(memory.bounds, arm)


@kernel(error_model="numpy")
def _update_rank_values(memory: Memory) -> None:
    """Set each arm's value from the weight of its ranks, or from the area under its curve."""
    better, not_worse, arms = memory.better, memory.not_worse, memory.recent.arms
    suffix_weights = memory.suffix_weights
    reciprocal = memory.reciprocal
    weight = memory.weight
    credit = memory.credit
    weight.fill(0.0)
    credit.fill(0.0)
    for i in range(len(arms)):
        # Unsigned indices avoid the test for negative ones.
        first, end, owner = np.uint64(better[i]), np.uint64(not_worse[i]), np.uint64(arms[i])
        before, after = suffix_weights[first], suffix_weights[end]
        # Tied entries share their weights, and the curve crosses them diagonally.
        tied_weight = (before - after) * reciprocal[end - first]
        weight[owner] += tied_weight
        credit[owner] += tied_weight * (before + after)
    if memory.area:
        unused = suffix_weights[memory.recent.filled]
        for arm in range(len(credit)):
            # The sums count all lower ranks as horizontal steps; subtract own and unused ranks.
            area = (credit[arm] - weight[arm] ** 2) / 2 - weight[arm] * unused
            credit[arm] = area if area > 1e-12 * credit[arm] else 0.0
    _normalize_credits(credit if memory.area else weight, memory.bounds.value)


@dataclass(frozen=True, kw_only=True)
class SumOfRanks(_RankRule):
    """UCB on each operator's fraction of the rank weights D^k·(W − k) (Fialho et al. 2010).

    Only the order of the last W rewards matters, not their scale. With K operators active, the
    values are recomputed every 1 + K // 32 steps.

    Parameters
    ----------
    scale
        C, as for `UCB`; n counts an operator's entries in the window.
    window
        W: by default 50, or two per operator if that is more.
    decay
        D: the lower, the more the top ranks count.
    """

    def memory(self, search: Search) -> Memory:
        return self._create_rank_memory(search, area=False)


@dataclass(frozen=True, kw_only=True)
class AUC(_RankRule):
    """UCB on the area under each operator's curve through the ranks (Fialho et al. 2010).

    From the best reward down, the curve goes up by the weight of the operator's own entries and
    right by that of the others. The parameters are those of `SumOfRanks`.
    """

    def memory(self, search: Search) -> Memory:
        return self._create_rank_memory(search, area=True)


@dataclass(frozen=True, kw_only=True)
class FRRMAB(_SharedWindowRule):
    """UCB on each operator's sum of recent rewards, times D^rank, normalised (Li et al. 2014).

    The parameters are those of `SumOfRanks`, but the ranks are those of the operators' sums.
    """

    scale: float = 5.0

    def memory(self, search: Search) -> Memory:
        return self._create_memory(
            search,
            decay=float(self.decay),
            sums=np.zeros(search.n_arms + 1),
            recomputed_sums=np.zeros(search.n_arms + 1),
            successes=np.zeros(search.n_arms + 1, np.int64),
            order=np.arange(search.n_arms),
            credit=np.zeros(search.n_arms),
        )

    @staticmethod
    @kernel
    def update(memory: Memory, search: Search, arm: int, reward: float, feedback: Feedback) -> None:
        sums, successes, reward = memory.sums, memory.successes, max(reward, 0.0)
        old_arm, old_reward = _push_entry(memory.recent, memory.bounds, arm, reward)
        successes[old_arm] -= old_reward > 0.0
        sums[old_arm] = max(sums[old_arm] - old_reward, 0.0) * (successes[old_arm] > 0)
        successes[arm] += reward > 0.0
        sums[arm] += reward
        if memory.recent.oldest == 0:
            _recompute_sums(memory.recent, sums, memory.recomputed_sums)
        if _advance_refresh_counter(memory.recent):
            if memory.decay < 1.0:
                _decay_by_rank(sums, memory.order, memory.decay, memory.credit)
            _normalize_credits(memory.credit if memory.decay < 1.0 else sums, memory.bounds.value)

    @staticmethod
    @kernel
    def forget(memory: Memory, search: Search, arm: int) -> None:
        _reassign_entries(memory.recent.arms, arm, search.n_arms)
        memory.sums[arm] = memory.successes[arm] = 0
        reset_arm(memory.bounds, arm)


@kernel
def _recompute_sums(recent: Memory, sums: FloatArray, recomputed: FloatArray) -> None:
    recomputed.fill(0.0)
    for i in range(len(recent.arms)):
        recomputed[recent.arms[i]] += recent.rewards[i]
    for arm in range(len(sums)):
        sums[arm] = correct_drift(sums[arm], recomputed[arm], recomputed[arm])


@kernel
def _decay_by_rank(sums: FloatArray, order: np.ndarray, decay: float, credit: FloatArray) -> None:
    for i in range(1, len(order)):  # insertion sort, as the last order is nearly right
        while i > 0 and sums[order[i]] > sums[order[i - 1]]:
            order[i], order[i - 1] = order[i - 1], order[i]
            i -= 1
    factor = tied_factor = 1.0
    for rank in range(len(order)):
        if sums[order[rank]] < sums[order[max(rank - 1, 0)]]:  # equal sums share the better rank
            tied_factor = factor
        credit[order[rank]] = sums[order[rank]] * tied_factor
        factor = factor * decay if factor > 1e-100 else 0.0
