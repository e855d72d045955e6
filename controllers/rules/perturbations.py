"""Selection weights of perturbations, learned from the local search that follows each one.

A perturbation is one or two steps, each a merge or a diversification. It is encoded in binary as a
1 followed by its roles, so `2 * code + role` appends a step and `code >> 1` removes the last.
"""

import math
from collections.abc import Mapping

import numpy as np

from controllers.compilation import Memory, kernel
from controllers.rng import create_wheel, set_weight
from controllers.rules.roles import DENORMAL_GUARD, REPAIR

NO_PERTURBATION = 1
_MERGE, _TWO_STEPS = 0b10, 0b100
# A merge after a diversification mostly reverts it, so that sequence is never planned.
_CODES_BY_SETTING = {
    "scatter": 0b11,
    "merge_merge": 0b100,
    "merge_scatter": 0b101,
    "scatter_scatter": 0b111,
}
_PRIOR_LOSSES = 0.2
_SUCCESS_OFFSET = 0.01
_LOSS_SCALE = 0.2


def create_statistics(settings: Mapping[str, float]) -> Memory:
    odds = np.zeros(2 * _TWO_STEPS)
    odds[_MERGE] = 1.0
    for name, code in _CODES_BY_SETTING.items():
        odds[code] = settings[name]
    return Memory(
        **settings,
        odds=odds,
        wheel=create_wheel(odds * settings["optimism"] ** settings["success_power"]),
        uses=np.zeros(len(odds)),
        successes=np.full(len(odds), settings["optimism"]),
        losses=np.full(len(odds), _PRIOR_LOSSES),
    )


@kernel(forceinline=True)
def get_next_role(planned: int, applied: int) -> int:
    """Return the next role of `planned`, or `REPAIR` if `applied` completes or deviates from it."""
    if planned >> 2 == applied:
        return planned >> 1 & 1
    return planned & 1 if planned >> 1 == applied else REPAIR


@kernel(forceinline=True)
def append_role(code: int, role: int) -> int:
    return 2 * code + role if code < _TWO_STEPS else code


@kernel(forceinline=True, error_model="numpy")
def record_outcome(
    statistics: Memory, code: int, succeeded: bool, worsened: bool, progress: float
) -> None:
    """Update the rates and the weight of a perturbation whose local search has ended."""
    statistics.uses[code] += 1.0
    rate = max(statistics.kick_adaptation, 1.0 / (statistics.uses[code] + 1.0))
    statistics.successes[code] += rate * (succeeded + DENORMAL_GUARD - statistics.successes[code])
    statistics.losses[code] += rate * (worsened + DENORMAL_GUARD - statistics.losses[code])
    caution = statistics.early_caution + progress * (
        statistics.late_caution - statistics.early_caution
    )
    score = statistics.success_power * math.log(statistics.successes[code] + _SUCCESS_OFFSET)
    score -= caution * math.log1p(statistics.losses[code] / _LOSS_SCALE)
    set_weight(statistics.wheel, code, statistics.odds[code] * math.exp(score))
