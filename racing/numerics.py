"""Array types, and arithmetic that does not overflow on penalties up to the largest float.

Huge values are divided by a power of two, which is exact. Other values are left unscaled.
"""

import sys

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Mask = NDArray[np.bool_]

HUGE = 1e150  # sums of squares overflow slightly above this
_HUGE_SCALE = 2.0**600


def get_safe_scale(values: Floats, axis: int | None = None) -> Floats:
    """Return a divisor under which the values along ``axis`` can be squared and summed."""
    largest = np.abs(values).max(axis, initial=0, where=np.isfinite(values))
    return np.where(largest > HUGE, _HUGE_SCALE, 1.0)


def apply_scale(values: ArrayLike, scale: ArrayLike) -> Floats:
    """Multiply ``values`` by ``scale``, saturating at the largest float."""
    limit = np.divide(sys.float_info.max, scale)
    return np.asarray(np.clip(values, -limit, limit) * scale)


def subtract_safely(first: ArrayLike, second: ArrayLike) -> Floats:
    """Subtract, saturating at the largest float. The result is NaN unless both are finite."""
    with np.errstate(over="ignore", invalid="ignore"):
        saturated = apply_scale(np.subtract(first, second), 1)
    return np.where(np.isfinite(first) & np.isfinite(second), saturated, np.nan)


def compute_finite_mean(values: Floats) -> Floats:
    """Return the mean of the finite values along the last axis, or NaN where there is none."""
    is_finite, scale = np.isfinite(values), get_safe_scale(values, axis=-1)
    totals = (np.where(is_finite, values, 0) / scale[..., None]).sum(axis=-1)
    with np.errstate(invalid="ignore"):
        return apply_scale(totals / is_finite.sum(axis=-1), scale)


def select_evenly(count: int, maximum: int) -> list[int]:
    """Return at most ``maximum`` evenly spaced indices below ``count``, including both ends."""
    return [round(index) for index in np.linspace(0, count - 1, min(count, maximum)).tolist()]
