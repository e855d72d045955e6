"""The four kinds of parameter.

Each maps between three forms: the *value* that the target gets, a *code* that is hashable and
fits in JSON (the number itself, or the index of a choice), and a position on the unit interval.
"""

import copy
import functools
import math
import numbers
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from fractions import Fraction
from typing import Any, ClassVar, Never, Self

from racing.errors import StudyError, check_count, check_positive, format_suggestion
from racing.space.conditions import Condition, Expression
from racing.space.values import convert_to_distinct_json_values, get_value_key, is_numpy_instance

MAX_VALUES = 100_000
_MAX_STEPS = 10**15

Code = int | float


class _Steps(Sequence[Code]):
    """Equally spaced numbers. Each is computed in exact decimals, so three steps of 0.1 are 0.3."""

    def __init__(self, low: Code, high: Code, step: Code) -> None:
        self._low, self._high, self._step = Fraction(repr(low)), high, Fraction(repr(step))
        quotient = (Fraction(repr(high)) - self._low) / self._step
        self._last_index = round(quotient)
        # Admits rounding errors, as in 1 / 3 and 0.1 + 0.2.
        self.tolerance = 1e-9 * min(step, high - low) if isinstance(step, float) else 0
        if self._last_index > _MAX_STEPS:
            raise StudyError(f"step={step} is too small for the range from {low} to {high}.")
        if abs(quotient - self._last_index) * self._step > self.tolerance:
            raise StudyError(f"step={step} does not divide the range from {low} to {high}.")

    def __len__(self) -> int:
        return self._last_index + 1

    def __getitem__(self, index: Any) -> Any:
        if (index := range(len(self))[index]) == self._last_index:
            return self._high
        return type(self._high)(self._low + index * self._step)

    def find_nearest_index(self, number: float) -> int:
        return min(max(round((Fraction(number) - self._low) / self._step), 0), self._last_index)


@dataclass
class Range:
    """Base class of `Real` and `Integer`. A bound may be an expression over other parameters."""

    low: Any
    high: Any
    _: KW_ONLY
    log: bool = False
    when: str | Expression | None = None
    step: Any = None
    _WIDTH_LIMIT: ClassVar[float] = math.inf

    def __post_init__(self) -> None:
        _check_when(self.when)
        self.dependent_bounds = [
            bound for bound in (self.low, self.high) if isinstance(bound, Expression)
        ]
        self.low, self.high = (
            bound if isinstance(bound, Expression) else self._convert_number(bound, "A bound")
            for bound in (self.low, self.high)
        )
        if not self.dependent_bounds and self.low > self.high:
            raise StudyError(f"The lower bound {self.low} is above the upper bound {self.high}.")
        if not self.dependent_bounds and self.high - self.low >= self._WIDTH_LIMIT:
            raise StudyError(
                f"The range from {self.low} to {self.high} is too wide to sample from."
            )
        if self.log and (self.dependent_bounds or self.low <= 0):
            raise StudyError(f"A log scale needs fixed positive bounds, not {self.low}.")
        self._steps: _Steps | None = None
        if self.step is not None:
            check_positive("step", self.step)
            self.step = self._convert_number(self.step, "step")
            if self.log or self.dependent_bounds:
                raise StudyError("step is incompatible with log=True and with dependent bounds.")
            self._steps = _Steps(self.low, self.high, self.step)

    def resolve_bounds(self, config: Mapping[str, Any]) -> Self | None:
        """Evaluate dependent bounds; None if they read an inactive parameter."""
        bounds = [bound(config) if callable(bound) else bound for bound in (self.low, self.high)]
        if None in bounds:
            return None
        resolved = copy.copy(self)
        resolved.low, resolved.high = map(self._convert_bound, bounds)
        return resolved

    def get_value(self, code: Code) -> Any:
        return code

    def get_code(self, value: Any) -> Code:
        number = self._convert_number(value, "The value")
        if not self.low <= number <= self.high:
            raise StudyError(f"{value!r} is outside the range {self.low} to {self.high}.")
        if self._steps is None:
            return number
        if abs((nearest := self.round_value(number)) - number) > self._steps.tolerance:
            raise StudyError(
                f"{value!r} is not {self.low} plus a multiple of step={self.step}. "
                f"The nearest value is {nearest}."
            )
        return nearest

    def round_value(self, number: float) -> Code:
        """Return the nearest value of this parameter."""
        if self._steps is not None:
            nearest: Code = self._steps[self._steps.find_nearest_index(number)]
            return nearest
        return self._convert_bound(min(max(self._round_number(number), self.low), self.high))

    def _round_number(self, number: float) -> Code:
        return round(number)

    def _convert_number(self, value: Any, label: str) -> Code:
        if not isinstance(value, numbers.Real) or not math.isfinite(value):
            raise StudyError(f"{label} must be a finite number, not {value!r}.")
        return float(value)

    def _convert_bound(self, value: Any) -> Code:
        return float(value)

    def _interpolate(self, unit: float, low: float, high: float) -> float:
        return float(low * (high / low) ** unit if self.log else low + unit * (high - low))

    def _normalize(self, number: float, low: float, high: float) -> float:
        if low == high:
            return 0.5
        if self.log:
            return math.log(number / low) / math.log(high / low)
        return (number - low) / (high - low)


@dataclass
class Real(Range):
    """A number from ``low`` to ``high``, both included.

    Parameters
    ----------
    log
        Search on a log scale.
    when
        The condition under which it is active, such as ``"rule == 'dmab'"``.
    step
        Allow only ``low``, ``low + step`` and so on. It must divide the range.
    digits
        Round proposals to this many decimal places.
    """

    _: KW_ONLY
    digits: int | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.digits is not None:
            check_count("digits", self.digits, 0)
            if self.step is not None:
                raise StudyError("Give step or digits, not both.")

    def list_codes(self) -> Sequence[Code] | None:
        """List every code, or return None for a continuum."""
        return [self.low] if self.low == self.high else self._steps

    def from_unit(self, unit: float) -> Code:
        margin = (self.step or 0) / 2  # gives the bounds the same share as the other steps
        return self.round_value(self._interpolate(unit, self.low - margin, self.high + margin))

    def to_unit(self, code: Code) -> float:
        margin = (self.step or 0) / 2
        return self._normalize(code, self.low - margin, self.high + margin)

    def _round_number(self, number: float) -> Code:
        return number if self.digits is None else round(number, self.digits)


@dataclass
class Integer(Range):
    """An integer from ``low`` to ``high``, both included. Options are as for `Real`."""

    _WIDTH_LIMIT = 2**63 - 1  # for the length of a `range`

    def list_codes(self) -> Sequence[Code]:
        return range(self.low, self.high + 1, self.step or 1)

    def from_unit(self, unit: float) -> Code:
        margin = (self.step or 1) / 2
        number = self._interpolate(unit, self.low - margin, self.high + margin)
        if self.step:
            return self.round_value(number)
        return int(min(max(math.floor(number + 0.5), self.low), self.high))

    def to_unit(self, code: Code) -> float:
        margin = (self.step or 1) / 2
        return self._normalize(code, self.low - margin, self.high + margin)

    def _convert_number(self, value: Any, label: str) -> Code:
        if super()._convert_number(value, label) % 1 or abs(value) > 2**62:
            raise StudyError(f"{label} must be an integer within ±2^62, not {value!r}.")
        return int(value)

    def _convert_bound(self, value: Any) -> Code:
        return int(value)


@dataclass(init=False)
class Enumerated:
    """Base class of `Choice` and `Ordinal`."""

    values: tuple[Any, ...]
    when: str | Expression | None

    def __init__(
        self, values: Iterable[Any], *extra_arguments: Never, when: str | Expression | None = None
    ) -> None:
        kind = type(self).__name__
        if extra_arguments:
            raise StudyError(
                f"{kind} takes one list, as in {kind}({[values, *extra_arguments]!r})."
            )
        if isinstance(values, str | bytes | set | frozenset) or not isinstance(values, Iterable):
            raise StudyError(f"{kind} takes a list of values, not {values!r}.")
        _check_when(when)
        self.when, self.dependent_bounds = when, list[Expression]()
        self._indices: dict[Any, int] = {}
        items: list[Any] = []
        for value in values:
            if len(items) == MAX_VALUES:
                raise StudyError(f"{kind} takes at most {MAX_VALUES:,} values.")
            if get_value_key(value) in self._indices:
                raise StudyError(f"{kind} lists {value!r} twice.")
            self._indices[get_value_key(value)] = len(items)
            is_scalar = is_numpy_instance(value, "generic", "ndarray") and value.ndim == 0
            items.append(value.item() if is_scalar else value)
        if not items:
            raise StudyError(f"{kind} needs at least one value.")
        self.values = tuple(items)

    def list_codes(self) -> Sequence[Code]:
        return range(len(self.values))

    def get_value(self, code: Code) -> Any:
        return self.values[int(code)]

    def get_code(self, value: Any) -> Code:
        """Return the index of a value, given as itself or as a journal stores it."""
        key = get_value_key(value)
        if (index := self._indices.get(key)) is None and (
            index := self._stored_indices.get(key)
        ) is None:
            examples = ", ".join(map(repr, self.values[:20]))
            raise StudyError(
                f"{value!r} is not one of {examples}.{format_suggestion(value, self.values)}"
            )
        return index

    @functools.cached_property
    def _stored_indices(self) -> dict[Any, int]:
        stored = convert_to_distinct_json_values(self.values)
        return {get_value_key(value): index for index, value in enumerate(stored)}

    def from_unit(self, unit: float) -> Code:
        return min(max(int(unit * len(self.values)), 0), len(self.values) - 1)

    def to_unit(self, code: Code) -> float:
        return (code + 0.5) / len(self.values)


class Choice(Enumerated):
    """One of the given values, which have no order and may be any picklable objects."""


class Ordinal(Enumerated):
    """One of the given values, of which neighbours in the list behave alike."""


Parameter = Real | Integer | Choice | Ordinal


def _check_when(when: object) -> None:
    if isinstance(when, str):
        Condition(when)  # here, so that a syntax error is reported at the parameter's own line
    elif when is not None and not isinstance(when, Expression):
        raise StudyError(f"when takes a condition as text, such as \"rule == 'a'\", not {when!r}.")
