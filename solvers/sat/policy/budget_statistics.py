"""Exponentially decayed sums of budget fraction and cost improvement per activity.

An activity is an operator, a perturbation or a stage of a long local search. Improvement is
measured against the member's cost before its last perturbation, and against its lowest cost.
"""

import math

import numpy as np

from controllers.compilation import Float32Array, Memory, inline_kernel
from solvers.sat.policy.layout import DENORMAL_GUARD, apply_softsign

_BUDGET_FRACTION, _IMPROVEMENT, _BEST_IMPROVEMENT, ACTIVITY_SIZE = range(4)
_DECAY_HORIZON = 0.15  # as a fraction of the budget
_PRIOR_BUDGET_FRACTION = 0.003
_MAX_GAIN = 3.0  # prevents the first descent from dominating the sums


def create_budget_statistics(activity_count: int) -> Memory:
    return Memory(sums=np.zeros((activity_count, ACTIVITY_SIZE)), progress=0.0)


@inline_kernel
def record_activity(
    statistics: Memory,
    activity: int,
    budget_fraction: float,
    improvement: float,
    best_improvement: float,
) -> None:
    sums = statistics.sums[activity]
    sums[_BUDGET_FRACTION] += budget_fraction
    sums[_IMPROVEMENT] += improvement
    sums[_BEST_IMPROVEMENT] += best_improvement


@inline_kernel
def compute_relative_gain(previous_cost: float, cost: float) -> float:
    return min(max(previous_cost - cost, 0.0), _MAX_GAIN) / (cost + 1.0)


@inline_kernel
def write_budget_inputs(statistics: Memory, progress: float, inputs: Float32Array) -> None:
    """Write each activity's budget fraction and improvement rates to `inputs`; decay the sums."""
    decay = math.exp(-abs(progress - statistics.progress) / _DECAY_HORIZON)
    statistics.progress = progress
    for activity in range(len(statistics.sums)):
        sums, activity_inputs = statistics.sums[activity], inputs[activity * ACTIVITY_SIZE :]
        budget_fraction = abs(sums[_BUDGET_FRACTION])
        activity_inputs[_BUDGET_FRACTION] = 2.0 * apply_softsign(
            budget_fraction + DENORMAL_GUARD, 0.1 * _DECAY_HORIZON
        )
        activity_inputs[_IMPROVEMENT] = 2.0 * apply_softsign(
            sums[_IMPROVEMENT] + DENORMAL_GUARD, 6.0 * (budget_fraction + _PRIOR_BUDGET_FRACTION)
        )
        activity_inputs[_BEST_IMPROVEMENT] = 2.0 * apply_softsign(
            sums[_BEST_IMPROVEMENT] + DENORMAL_GUARD,
            1.5 * (budget_fraction + _PRIOR_BUDGET_FRACTION),
        )
        for column in range(ACTIVITY_SIZE):
            sums[column] = decay * sums[column] + DENORMAL_GUARD
