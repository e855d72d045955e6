"""Budgets: a number of runs, or a time."""

from dataclasses import dataclass
from typing import Literal

from racing.errors import check_positive

BudgetUnit = Literal["runs", "cpu_time", "wall_time"]


@dataclass(frozen=True)
class TimeBudget:
    seconds: float

    def __post_init__(self) -> None:
        check_positive("A time budget", self.seconds)


class CpuTime(TimeBudget):
    """A budget on the summed time of the training runs, in seconds.

    A run's time is its cost under a `Runtime` objective, and otherwise its CPU time.
    """


class WallTime(TimeBudget):
    """A budget on the wall-clock duration of the search, in seconds, summed over invocations."""


Budget = int | CpuTime | WallTime


def get_budget_amount(budget: Budget) -> float:
    return budget.seconds if isinstance(budget, TimeBudget) else budget


def get_budget_unit(budget: Budget) -> BudgetUnit:
    if isinstance(budget, TimeBudget):
        return "cpu_time" if isinstance(budget, CpuTime) else "wall_time"
    return "runs"


def resize_budget(budget: Budget, amount: float) -> Budget:
    """Return a budget of ``amount`` in the unit of ``budget``."""
    return type(budget)(amount)
