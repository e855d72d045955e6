"""Scores of each operator in the four roles of `ClimbAndKick`, learned from feedback.

The roles are merge, diversification, repair and local search. Each has a roulette wheel over the
arms, whose weights are computed from the arms' running means.
"""

import math
from collections.abc import Mapping

import numpy as np

from controllers.compilation import FloatArray, Memory, kernel
from controllers.feedback import Feedback
from controllers.rng import create_wheel, set_weight

MERGE, DIVERSIFICATION, REPAIR, LOCAL_SEARCH = range(4)

# An arm's means over all its uses. The first three also have a typical magnitude over all arms.
_GAIN, _QUALITY, _DIVERSITY, _LOSS = range(4)
# Over its uses on an unperturbed member, and over its repairs.
_RELATIVE_WORK, _REPAIRED = range(4, 6)
# Over the perturbations that it starts.
_PERTURBATION_LOSS, _DIVERSITY_SIGN, _DIVERSITY_CHANGE, _DIVERSITY_TOTAL = range(6, 10)
# Each mean's prior value, and the prior's weight in uses.
_PRIORS = np.array([0.5, 0.0, 0.0, 0.5, 0.2, 1.0, 0.5, 0.0, 0.0, 0.0])
_PRIOR_USES = np.array([0.3, 0.3, math.nan, 0.3, 0.0, 1.0, 0.6, 0.6, 0.0, 0.0])

_SCALE_ADAPTATION = 0.3
_GAIN_OFFSET = 0.008  # leaves some weight to an arm that never gained
_RELATIVE_WORK_CAP = 0.3  # penalises idle operators without favouring expensive ones
_DIVERSITY_LOSS_SCALE = 0.02
_FALLBACK_SCORE_OFFSET = -25.0  # if no arm loses quality, improving arms perturb
_MAX_SCORE = 400.0
_UNTRIED_WEIGHT = 1e200  # outweighs every score
DENORMAL_GUARD = 1e-100  # keeps decaying values out of the slow denormal range


def create_statistics(n_arms: int, settings: Mapping[str, float]) -> Memory:
    prior_uses = _PRIOR_USES.copy()
    prior_uses[_DIVERSITY] = settings["leniency"]
    return Memory(
        **settings,
        sharpness=math.log(max(n_arms, 2), 6) ** settings["sharpening"],
        wheels=np.tile(create_wheel(np.full(n_arms, _UNTRIED_WEIGHT)), (4, 1)),
        means=np.tile(_PRIORS, (n_arms, 1)),
        uses=np.zeros((n_arms, len(_PRIORS))),
        prior_uses=prior_uses,
        scales=np.zeros(3),
    )


@kernel
def reset_arm(statistics: Memory, arm: int) -> None:
    for column in range(len(_PRIORS)):
        statistics.means[arm, column], statistics.uses[arm, column] = _PRIORS[column], 0.0
    for role in range(len(statistics.wheels)):
        set_weight(statistics.wheels[role], arm, _UNTRIED_WEIGHT)


@kernel(forceinline=True, error_model="numpy")
def record_use(
    statistics: Memory, arm: int, reward: float, feedback: Feedback, quality_deficit: float
) -> None:
    """Record any use of `arm`. `quality_deficit` is the unrepaired loss from a perturbation."""
    diversity = normalize_value(statistics.scales, _DIVERSITY, feedback.diversity)
    if quality_deficit > 0.0 and reward > 0.0:
        diversity = 0.0  # a repair only reverts the perturbation's diversity change
    _update_mean(
        statistics, arm, _GAIN, normalize_value(statistics.scales, _GAIN, max(reward, 0.0))
    )
    _update_mean(
        statistics, arm, _QUALITY, normalize_value(statistics.scales, _QUALITY, feedback.quality)
    )
    _update_mean(statistics, arm, _DIVERSITY, diversity)
    _update_mean(statistics, arm, _LOSS, feedback.quality < 0.0)
    if quality_deficit > 0.0:
        _update_mean(
            statistics, arm, _REPAIRED, min(max(feedback.quality / quality_deficit, 0.0), 1.0)
        )


@kernel(forceinline=True, error_model="numpy")
def record_work(statistics: Memory, arm: int, relative_work: float) -> None:
    """Record the `relative_work`, in [0, 1], of a step on an unperturbed member."""
    _update_mean(statistics, arm, _RELATIVE_WORK, relative_work)


@kernel(forceinline=True, error_model="numpy")
def record_perturbation(statistics: Memory, arm: int, feedback: Feedback) -> None:
    """Record the first step of a perturbation."""
    change = abs(feedback.diversity)
    _update_mean(statistics, arm, _PERTURBATION_LOSS, feedback.quality < 0.0)
    _update_mean(statistics, arm, _DIVERSITY_SIGN, np.sign(feedback.diversity))
    _update_mean(statistics, arm, _DIVERSITY_CHANGE, change)
    _update_mean(statistics, arm, _DIVERSITY_TOTAL, change + max(feedback.diversity_level, 0.0))


@kernel(forceinline=True, error_model="numpy")
def update_weights(statistics: Memory, arm: int, started_perturbation: bool) -> None:
    """Update the local search and repair weights of `arm`; all four if `started_perturbation`."""
    means = statistics.means[arm]
    merit = (
        statistics.gain_power * math.log(means[_GAIN] + _GAIN_OFFSET)
        + statistics.quality_weight * means[_QUALITY]
        - statistics.loss_weight * means[_LOSS]
        + statistics.diversity_weight * min(means[_DIVERSITY], 0.0)
    )
    # Relative work only ranks operators that never lose quality, such as local searches.
    no_loss_factor = (1.0 - means[_LOSS]) ** 4
    repair_score = (
        statistics.repair_weight * means[_REPAIRED] - statistics.thrift * means[_RELATIVE_WORK]
    )
    _set_score(
        statistics,
        LOCAL_SEARCH,
        arm,
        merit
        + no_loss_factor * statistics.thoroughness * min(means[_RELATIVE_WORK], _RELATIVE_WORK_CAP),
    )
    _set_score(statistics, REPAIR, arm, merit + no_loss_factor * repair_score)
    if started_perturbation:
        loss_score = statistics.loss_power * math.log(means[_PERTURBATION_LOSS])
        diversity_loss = means[_DIVERSITY_CHANGE] / means[_DIVERSITY_TOTAL]
        diversity_penalty = statistics.drain_power * math.log1p(
            diversity_loss / _DIVERSITY_LOSS_SCALE
        )
        sign_score = statistics.contrast * means[_DIVERSITY_SIGN]
        min_score = merit + _FALLBACK_SCORE_OFFSET
        _set_score(
            statistics, MERGE, arm, max(loss_score - sign_score - diversity_penalty, min_score)
        )
        _set_score(statistics, DIVERSIFICATION, arm, max(loss_score + sign_score, min_score))


@kernel(forceinline=True)
def _set_score(statistics: Memory, role: int, arm: int, score: float) -> None:
    set_weight(
        statistics.wheels[role], arm, math.exp(min(statistics.sharpness * score, _MAX_SCORE))
    )


@kernel(forceinline=True, error_model="numpy")
def _update_mean(statistics: Memory, arm: int, column: int, value: float) -> None:
    statistics.uses[arm, column] += 1.0
    rate = max(
        statistics.adaptation, 1.0 / (statistics.uses[arm, column] + statistics.prior_uses[column])
    )
    statistics.means[arm, column] += rate * (value + DENORMAL_GUARD - statistics.means[arm, column])


@kernel(forceinline=True, error_model="numpy")
def normalize_value(scales: FloatArray, measure: int, value: float) -> float:
    """Map `value` into (−1, 1) independently of its unit, and update the typical magnitude.

    The magnitude changes by a bounded factor, so the large gains of the first descent decay
    quickly.
    """
    if abs(value) < DENORMAL_GUARD:
        return 0.0
    scale = scales[measure] if scales[measure] > 0.0 else abs(value)
    relative: float = value / (abs(value) + scale)
    scales[measure] = scale * (1.0 + _SCALE_ADAPTATION * (abs(relative) - 0.5))
    return relative
