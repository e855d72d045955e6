"""Sliding windows over each arm's latest values."""

from dataclasses import dataclass

import numpy as np

from controllers.checks import check_choice, check_integer
from controllers.compilation import FloatArray, Memory, kernel

MAX_WINDOW = 100_000
_DRIFT_TOLERANCE = 1e-6


@dataclass(frozen=True)
class Window:
    """Aggregation of an operator's latest values (Maturana et al. 2012, section 7.3.3).

    Parameters
    ----------
    kind
        ``"average"``, ``"extreme"`` (the maximum) or ``"instantaneous"`` (the last value).
    size
        How many applications of the operator are kept. An instantaneous window ignores it.
    """

    kind: str = "instantaneous"
    size: int = 1

    def __post_init__(self) -> None:
        check_choice("a window's kind", self.kind, ("average", "extreme", "instantaneous"))
        check_integer("a window's size", self.size, 1, MAX_WINDOW)

    def to_average(self) -> "Window":
        """Return an average window of the same size; an instantaneous one is returned unchanged."""
        return self if self.kind == "instantaneous" else Window("average", self.size)

    def create_memory(self, n_arms: int) -> Memory:
        """Create an empty window for each arm; ``summary[arm]`` is its current value."""
        size = 1 if self.kind == "instantaneous" else self.size
        return Memory(
            size=size,
            extreme=self.kind == "extreme",
            values=np.zeros((n_arms, size)),
            summary=np.zeros(n_arms),
            statistics=np.zeros(n_arms, _STATISTICS_DTYPE),
        )


_STATISTICS_DTYPE = np.dtype(
    [("filled", "i8"), ("next", "i8"), ("max_index", "i8"), ("nonzero", "i8"), ("total", "f8")],
    align=True,
)


@kernel(error_model="numpy")
def push_value(windows: Memory, arm: int, value: float) -> float:
    """Append `value` to the window of `arm` and return the window's new summary."""
    size, summary = windows.size, windows.summary
    if size == 1:
        summary[arm] = value
        return value
    values, statistics = windows.values[arm], windows.statistics[arm]
    index = statistics.next
    evicted = values[index] if statistics.filled == size else 0.0
    values[index] = value
    statistics.next = index + 1 if index + 1 < size else 0
    statistics.filled = min(statistics.filled + 1, size)
    if not windows.extreme:
        # Rounding must not leave a window of zeros with a mean that outranks a true zero.
        statistics.nonzero += (value != 0.0) - (evicted != 0.0)
        statistics.total = (statistics.total - evicted + value) * (statistics.nonzero > 0)
        if statistics.next == 0:
            statistics.total = _recompute_total(statistics.total, values)
        summary[arm] = statistics.total / statistics.filled
    elif value >= summary[arm] or statistics.filled == 1:
        summary[arm], statistics.max_index = value, index
    elif statistics.max_index == index:
        maximum = value
        for age in range(1, size):  # of equal maxima the newest is evicted last
            if values[index - age] > maximum:
                maximum = values[index - age]
                statistics.max_index = index - age + size * (age > index)
        summary[arm] = maximum
    result: float = summary[arm]
    return result


@kernel
def _recompute_total(total: float, values: FloatArray) -> float:
    recomputed = magnitude = 0.0
    for value in values:
        recomputed, magnitude = recomputed + value, magnitude + abs(value)
    return correct_drift(total, recomputed, magnitude)


@kernel(forceinline=True)
def correct_drift(running: float, recomputed: float, magnitude: float) -> float:
    """Return `recomputed` if `running` differs from it by a significant fraction of `magnitude`.

    A running sum retains the rounding errors of evicted values. If gains shrink by many orders of
    magnitude, those errors exceed the values in the window.
    """
    return recomputed if abs(running - recomputed) > _DRIFT_TOLERANCE * magnitude else running


@kernel
def clear_window(windows: Memory, arm: int) -> None:
    statistics = windows.statistics[arm]
    statistics.filled = statistics.next = statistics.nonzero = 0
    statistics.total = windows.summary[arm] = 0.0
