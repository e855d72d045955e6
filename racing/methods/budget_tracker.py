"""Budget accounting, in runs or in time."""

import math
from collections.abc import Callable

from racing.budget import Budget, CpuTime, TimeBudget, WallTime

_RECENT_FRACTION = 0.25  # runs get faster as the search improves, so the estimate forgets old ones
_MIN_RECENT_RUNS = 20
_MIN_SECONDS_PER_RUN = 1e-5
_INITIAL_RUN_ESTIMATE = 32  # what a time budget is assumed to buy before any run has been timed


class BudgetTracker:
    """Converts the remaining budget into a number of runs.

    ``measure_lap`` returns the wall-clock seconds since its last call.
    """

    def __init__(self, measure_lap: Callable[[], float]) -> None:
        self.budget: Budget = 1
        self._measure_lap = measure_lap
        self._run_count = 0
        self._cumulative_seconds = [0.0]  # after each run, as far as the clock has been read

    @property
    def is_timed(self) -> bool:
        return isinstance(self.budget, TimeBudget)

    def charge_run(self, seconds: float) -> None:
        self._run_count += 1
        if isinstance(self.budget, CpuTime):
            self._cumulative_seconds.append(self._cumulative_seconds[-1] + seconds)

    def charge_wall_time(self, measure_seconds: Callable[[], float]) -> None:
        """Spread ``measure_seconds()`` over the runs that were charged since the last call."""
        untimed_count = self._run_count + 1 - len(self._cumulative_seconds)
        if isinstance(self.budget, WallTime) and untimed_count:
            start, step = self._cumulative_seconds[-1], measure_seconds() / untimed_count
            self._cumulative_seconds += [start + step * (i + 1) for i in range(untimed_count)]

    def get_spent_fraction(self, pending_count: int = 0) -> float:
        if not isinstance(self.budget, TimeBudget):
            return (self._run_count + pending_count) / self.budget
        self.charge_wall_time(self._measure_lap)
        pending_seconds = pending_count * self._estimate_seconds_per_run(self.budget)
        return (self._cumulative_seconds[-1] + pending_seconds) / self.budget.seconds

    def count_affordable_runs(self, fraction: float, pending_count: int) -> int:
        """Count the runs within ``fraction`` of the budget. Any time left buys at least one."""
        remaining = min(fraction, 1) - self.get_spent_fraction(pending_count)
        if not isinstance(self.budget, TimeBudget):
            return max(0, math.floor(remaining * self.budget + 1e-6))
        count = remaining * self.budget.seconds / self._estimate_seconds_per_run(self.budget)
        return max(1, math.floor(count + 1e-6)) if remaining > 0 else 0

    def estimate_total_runs(self) -> int:
        """Return how many runs the whole budget buys, without reading the clock."""
        if not isinstance(self.budget, TimeBudget):
            return self.budget
        remaining = max(self.budget.seconds - self._cumulative_seconds[-1], 0)
        timed_count = len(self._cumulative_seconds) - 1
        return timed_count + int(remaining / self._estimate_seconds_per_run(self.budget))

    def _estimate_seconds_per_run(self, budget: TimeBudget) -> float:
        timed_count = len(self._cumulative_seconds) - 1
        if not timed_count:
            return budget.seconds / _INITIAL_RUN_ESTIMATE
        count = min(timed_count, max(_MIN_RECENT_RUNS, int(_RECENT_FRACTION * self._run_count)))
        seconds = self._cumulative_seconds[-1] - self._cumulative_seconds[-1 - count]
        return max(seconds / count, _MIN_SECONDS_PER_RUN)
