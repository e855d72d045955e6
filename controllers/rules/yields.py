"""Selection by yield, for searches in which `ClimbAndKick` cannot perturb.

An acceptance test discards a perturbation, so planning one only wastes the budget on the operators
that lose most. Such a search gets a roulette wheel over each arm's credit per unit of budget.
This module also keeps the evidence of whether a search retains its losses.
"""

import math
from collections.abc import Mapping

import numpy as np

from controllers.compilation import Memory, kernel
from controllers.feedback import Feedback
from controllers.rng import create_wheel, set_weight
from controllers.rules.roles import DENORMAL_GUARD, normalize_value

# An arm's sums, which decay with the number of credited steps.
_CREDIT, _WORK, _USES, _LOSSES = range(4)
_REWARD_SCALE, _QUALITY_SCALE = range(2)

_PRIOR_CREDIT = 2.0  # earned at the mean yield, so that an arm with little evidence is still used
_HALF_WEIGHT_YIELD = 0.9  # relative to the mean
_NEAR_MISS_LIMIT = 2.0  # in typical gains
_PERTURBING_LOSS_RATE = 0.75  # a random walk loses at most every second step
_MIN_RECOVERED_FRACTION = 0.5
_PROGRESS_TOLERANCE = 1e-3


def create_statistics(n_arms: int, settings: Mapping[str, float]) -> Memory:
    return Memory(
        **settings,
        wheel=create_wheel(np.ones(n_arms)),
        sums=np.zeros((n_arms, 4)),
        scales=np.zeros(2),
        quality_gained=0.0,
        quality_lost=0.0,
        mean_work=0.0,
        # Since the last refresh of the wheel.
        step_count=0,
        credited_count=0.0,
        progress=0.0,
        progress_increment=0.0,
        has_uneven_progress=False,
        is_in_use=False,
    )


@kernel
def reset_arm(statistics: Memory, arm: int) -> None:
    statistics.sums[arm].fill(0.0)
    set_weight(statistics.wheel, arm, 1.0)


@kernel(error_model="numpy")
def record_step(statistics: Memory, arm: int, reward: float, feedback: Feedback) -> None:
    """Record a step. Every K steps, refresh the wheel and decide whether it `is_in_use`."""
    sums, quality = statistics.sums[arm], feedback.quality
    if reward > 0.0:
        sums[_CREDIT] += 2.0 * normalize_value(statistics.scales, _REWARD_SCALE, reward)
        statistics.credited_count += 1.0
    elif 0.0 < -quality < _NEAR_MISS_LIMIT * statistics.scales[_QUALITY_SCALE]:
        # An operator that only reverts accepted losses would otherwise displace their source.
        credit = statistics.near_miss_credit
        if not _counts_steps(statistics) and feedback.work < statistics.mean_work:
            credit *= feedback.work / statistics.mean_work  # small moves miss narrowly by nature
        sums[_CREDIT] += credit
        statistics.credited_count += credit
    normalize_value(statistics.scales, _QUALITY_SCALE, max(quality, 0.0))
    sums[_WORK] += feedback.work
    sums[_USES] += 1.0
    sums[_LOSSES] += quality < 0.0
    statistics.quality_gained += max(quality, 0.0)
    statistics.quality_lost += max(-quality, 0.0)
    _record_progress(statistics, feedback.progress)
    statistics.step_count += 1
    if statistics.step_count >= len(statistics.sums):
        _decay_sums(statistics)
        statistics.is_in_use = _refresh_wheel(statistics) and not _can_perturb(statistics)


@kernel(forceinline=True)
def _record_progress(statistics: Memory, progress: float) -> None:
    """Equal increments of `progress` show that the budget counts steps, whatever their work."""
    increment, expected = progress - statistics.progress, statistics.progress_increment
    if expected > 0.0 and progress < 1.0:
        is_uneven = abs(increment - expected) > _PROGRESS_TOLERANCE * expected
        statistics.has_uneven_progress |= is_uneven
    elif statistics.progress > 0.0:  # a loop may count its first step from any offset
        statistics.progress_increment = increment
        statistics.has_uneven_progress |= increment <= 0.0 and progress < 1.0
    statistics.progress = progress


@kernel(forceinline=True)
def _counts_steps(statistics: Memory) -> bool:
    return statistics.progress_increment > 0.0 and not statistics.has_uneven_progress


@kernel(forceinline=True, error_model="numpy")
def _decay_sums(statistics: Memory) -> None:
    """Decay by credited steps, so that a stalled search keeps what it has learned."""
    sums = statistics.sums
    decay = math.exp(-statistics.credited_count / (statistics.yield_horizon * len(sums)))
    for arm in range(len(sums)):
        for column in range(sums.shape[1]):
            sums[arm, column] = decay * sums[arm, column] + DENORMAL_GUARD
    statistics.quality_gained = decay * statistics.quality_gained + DENORMAL_GUARD
    statistics.quality_lost = decay * statistics.quality_lost + DENORMAL_GUARD
    statistics.step_count, statistics.credited_count = 0, 0.0


@kernel(forceinline=True, error_model="numpy")
def _refresh_wheel(statistics: Memory) -> bool:
    """Return whether there is any reward to weigh the arms by.

    The weight saturates because good operators complement each other: only poor ones are dropped.
    """
    if statistics.scales[_REWARD_SCALE] == 0.0:
        return False
    sums, budget_column = statistics.sums, _USES if _counts_steps(statistics) else _WORK
    total_credit = total_budget = total_uses = 0.0
    for arm in range(len(sums)):
        total_credit += sums[arm, _CREDIT]
        total_budget += sums[arm, budget_column]
        total_uses += sums[arm, _USES]
    statistics.mean_work = total_budget / total_uses
    for arm in range(len(sums)):
        expected_credit = total_credit * (sums[arm, budget_column] / total_budget)
        relative_yield = (sums[arm, _CREDIT] + _PRIOR_CREDIT) / (expected_credit + _PRIOR_CREDIT)
        odds_against = (_HALF_WEIGHT_YIELD / relative_yield) ** statistics.yield_power
        set_weight(statistics.wheel, arm, 1.0 / (1.0 + odds_against))
    return True


@kernel(forceinline=True)
def _can_perturb(statistics: Memory) -> bool:
    """Return whether some arm nearly always loses, and later steps recover the losses.

    Rejected candidates fail one test or the other: reported as 0 they are no losses, and reported
    as losses they leave nothing to recover.
    """
    if statistics.quality_gained < _MIN_RECOVERED_FRACTION * statistics.quality_lost:
        return False
    sums, has_perturbing_arm = statistics.sums, False
    for arm in range(len(sums)):
        has_perturbing_arm |= sums[arm, _LOSSES] > _PERTURBING_LOSS_RATE * (sums[arm, _USES] + 1.0)
    return has_perturbing_arm
