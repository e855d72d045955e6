"""The measurements that a search reports to its controller after applying an operator."""

import math
from typing import NamedTuple

from numba import types

from controllers.compilation import kernel
from controllers.compilation.jit import KernelConstructed, register_named_tuple


class _FeedbackFields(NamedTuple):
    quality: float = math.nan
    diversity: float = 0.0
    gain: float = 0.0
    work: float = 1.0
    scans: float = 1.0
    quality_level: float = 0.0
    diversity_level: float = 0.0
    progress: float = 0.0
    cost: float = 0.0


class Feedback(_FeedbackFields, metaclass=KernelConstructed):
    """The effect of one application of an operator: a named tuple of floats, each optional.

    Attributes
    ----------
    quality
        Change in the population's quality; higher is better. Defaults to `gain`.
    diversity
        Change in the population's diversity.
    gain
        The problem's own reward, such as the child's improvement over its parent.
    work
        Cost of the application, in the units of the work budget.
    scans
        One plus the number of best-move scans: a deterministic proxy for running time.
    quality_level, diversity_level
        The population's current quality and diversity, each from 0 to 1.
    progress
        Fraction of the run's budget that is spent, from 0 to 1.
    cost
        The cost of the member in `focus` after the step, where 0 is optimal.
    """

    __slots__ = ()


FEEDBACK_TYPE = types.NamedUniTuple(types.float64, len(_FeedbackFields._fields), _FeedbackFields)


@kernel(forceinline=True)
def _create_feedback(
    quality: float = math.nan,
    diversity: float = 0.0,
    gain: float = 0.0,
    work: float = 1.0,
    scans: float = 1.0,
    quality_level: float = 0.0,
    diversity_level: float = 0.0,
    progress: float = 0.0,
    cost: float = 0.0,
) -> _FeedbackFields:
    # numba's own constructor cannot skip a field, and gives integer arguments another type.
    return _FeedbackFields(
        1.0 * quality,
        1.0 * diversity,
        1.0 * gain,
        1.0 * work,
        1.0 * scans,
        1.0 * quality_level,
        1.0 * diversity_level,
        1.0 * progress,
        1.0 * cost,
    )


register_named_tuple(Feedback, FEEDBACK_TYPE, _create_feedback)
