"""Validation of settings, with error messages that give the valid range."""

import math
from collections.abc import Collection
from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

MAX_OPERATORS = 100_000


def check_real(
    name: str, value: Any, low: float, high: float = math.inf, *, exclude_low: bool = False
) -> None:
    """Require a finite `value` in [low, high], or in (low, high] with `exclude_low`."""
    valid = isinstance(value, Real) and math.isfinite(value) and low <= float(value) <= high
    if not valid or (exclude_low and value == low):
        interval = (
            f"{'(' if exclude_low else '['}{low:g}, {high:g}{']' if high < math.inf else ')'}"
        )
        raise ValueError(f"{name} must be a number in {interval}, not {value!r}")


def check_integer(name: str, value: Any, low: int, high: int = 1_000_000) -> None:
    if not isinstance(value, Integral) or not low <= int(value) <= high:
        raise ValueError(f"{name} must be an integer from {low} to {high:,}, not {value!r}")


def check_choice(name: str, value: Any, choices: Collection[Any]) -> None:
    if value not in list(choices):
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}")


def check_operators(operators: ArrayLike, n_operators: int) -> None:
    check_integer("n_operators", n_operators, 1, MAX_OPERATORS)
    if not np.isin(operators, np.arange(n_operators)).all():
        raise ValueError(f"operators must be integers from 0 to {n_operators - 1}")


def check_type(name: str, value: Any, expected: type) -> None:
    if not isinstance(value, expected):
        raise TypeError(f"{name} must be an instance of {expected.__name__}, not {value!r}")
