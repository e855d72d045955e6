"""Indices and scaling functions of the policy's inputs. The trained weights depend on both.

A *perturbation* is the sequence of operators applied to a member between two local searches,
encoded as in `controllers.rules.perturbations`.
"""

import math

from controllers.compilation import Float32Array, inline_kernel
from controllers.rules.perturbations import NO_PERTURBATION

# Inputs that describe the run.
BIAS, PROGRESS, REMAINING_BUDGET, IS_STEP_BUDGET, POPULATION, BEST_COST = range(6)
QUALITY, DIVERSITY, STAGNATION, TREND, BEST_FRACTION, PERTURBED_FRACTION = range(6, 12)
MEAN_GAP, LOCAL_OPTIMUM_GAP, PARENT_ORDER, PARENTS_TIED, STEP_RATE, RUN_SIZE = range(12, 18)

# Running means per operator, over the steps that changed a member.
BUDGET, MEAN_WORK, IMPROVEMENT_RATE, NEUTRAL_RATE, COST_INCREASE, OPERATOR_SIZE = range(6)

# Running means per perturbation, over its outcomes.
BETTER_RATE, WORSE_RATE, MEAN_DRIFT, REVERTED_RATE = range(4)
MEAN_COST_CHANGE, DURATION, CONFIDENCE, PERTURBATION_SIZE = range(4, 8)
N_PERTURBATIONS, FIRST_PERTURBATION = 6, NO_PERTURBATION + 1

# A step is attributed to its operator, and to its perturbation or one of three local search stages.
REPAIR_STEPS, LONG_SEARCH_STEPS, VERY_LONG_SEARCH_STEPS, N_STAGES = 2, 5, 13, 3

# Inputs that describe a member, then its last perturbation (one-hot) and three values per operator.
GAP_FINE, GAP_MEDIUM, GAP_COARSE, IS_BEST, BASELINE_GAP, IS_PERTURBED = range(6)
COST_CHANGE, BASELINE_CHANGE, STALENESS, WORK, DRIFT, SEARCH_LENGTH = range(6, 12)
STALL, OWN_BEST_GAP, AGE, PERTURBATION = range(12, 16)
LAST_USE = PERTURBATION + N_PERTURBATIONS
EARLIER_USE, IDLE = LAST_USE + 1, LAST_USE + 2

DENORMAL_GUARD = 1e-20  # keeps decaying values out of the slow denormal range
_MIN_LEARNING_RATE = 0.03


@inline_kernel
def append_inputs(inputs: Float32Array, start: int, values: Float32Array) -> int:
    """Copy `values` to `inputs` at `start`, and return the index after them."""
    target = inputs[start:]
    for i in range(len(values)):
        target[i] = values[i]
    return start + len(values)


@inline_kernel
def update_mean(means: Float32Array, column: int, uses: float, value: float) -> None:
    means[column] += max(_MIN_LEARNING_RATE, 1.0 / uses) * (value + DENORMAL_GUARD - means[column])


@inline_kernel
def apply_softsign(value: float, scale: float) -> float:
    """Map `value` into (−1, 1), with `scale` mapped to ½."""
    return value / (abs(value) + scale)


@inline_kernel
def apply_log_scale(value: float, typical: float) -> float:
    """Return ½·ln(value / typical), clipped so that inputs stay near the training range."""
    return 0.5 * math.log(min(max(value / typical, 0.01), 100.0))
