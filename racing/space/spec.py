"""The stored form of a space. Field names in quotes are journal keys, and must not change."""

import ast
import contextlib
import functools
from collections.abc import Sequence
from typing import Any, Literal

from msgspec import Struct, field

from racing.errors import StudyError
from racing.space.conditions import Condition, Config, Expression
from racing.space.parameters import Choice, Integer, Ordinal, Parameter, Range, Real
from racing.space.space import Point, Space
from racing.space.values import (
    convert_to_distinct_json_values,
    convert_to_json_value,
    format_literal,
)

__all__ = [
    "ExpressionSpec",
    "ParameterKind",
    "ParameterSpec",
    "SpaceSpec",
    "convert_to_json_value",
    "describe_space",
]

ParameterKind = Literal["real", "integer", "choice", "ordinal"]


class ExpressionSpec(Struct, frozen=True):
    """A condition or a dependent bound. ``syntax`` is None where a journal did not record it."""

    text: str = field(name="text")
    syntax: Literal["python", "r"] | None = field(name="syntax")


class ParameterSpec(Struct, frozen=True, omit_defaults=True):
    """One parameter.

    Attributes
    ----------
    values
        Of a choice or an ordinal, as distinct JSON values. Other objects are stored as text.
    literals
        By index, the Python literals of those values that JSON would change, such as tuples.
    """

    name: str = field(name="name")
    kind: ParameterKind = field(name="kind")
    when: ExpressionSpec | None = field(name="when", default=None)
    low: int | float | ExpressionSpec | None = field(name="low", default=None)
    high: int | float | ExpressionSpec | None = field(name="high", default=None)
    log: bool = field(name="log", default=False)
    digits: int | None = field(name="digits", default=None)
    values: list[Any] | None = field(name="values", default=None)
    literals: dict[int, str] = field(name="literals", default_factory=dict)
    step: int | float | None = field(name="step", default=None)

    def load_values(self) -> list[Any]:
        """Return the values of a choice or an ordinal, with literals restored."""
        values = convert_to_distinct_json_values(self.values or [])  # format 1 has duplicates
        for index, literal in self.literals.items():
            values[index] = ast.literal_eval(literal)
        return values


class SpaceSpec(Struct, frozen=True, dict=True):
    """A space that can be read without the study's code."""

    parameters: list[ParameterSpec] = field(name="parameters")
    forbidden: list[ExpressionSpec] = field(name="forbidden")

    def decode_point(self, point: Point) -> Config:
        """Return the values of the active parameters. Objects are represented by their text."""
        return {
            name: code if values is None else values[int(code)]
            for (name, values), code in zip(self._value_tables, point, strict=True)
            if code is not None
        }

    def load(self, points: Sequence[Point] = ()) -> Space:
        """Rebuild the space, without the expressions that are not in Python syntax.

        A dependent bound that is left out is replaced by the range of the codes in ``points``.
        """
        # A condition may be invalid once the objects that it compares are replaced by text.
        with contextlib.suppress(StudyError):
            return self._build_space(points, syntax="python")
        return self._build_space(points, syntax=None)

    def _build_space(self, points: Sequence[Point], syntax: Literal["python"] | None) -> Space:
        def is_loadable(spec: ExpressionSpec) -> bool:
            return syntax is not None and spec.syntax == syntax

        def load_parameter(index: int, spec: ParameterSpec) -> Parameter:
            when = spec.when.text if spec.when and is_loadable(spec.when) else None
            if spec.values is not None:
                if spec.kind == "ordinal":
                    return Ordinal(spec.load_values(), when=when)
                return Choice(spec.load_values(), when=when)
            bounds: list[Any] = [spec.low, spec.high]
            if all(is_loadable(b) for b in bounds if isinstance(b, ExpressionSpec)):
                bounds = [Condition(b.text) if isinstance(b, ExpressionSpec) else b for b in bounds]
            else:
                codes = [code for point in points if (code := point[index]) is not None] or [0]
                bounds = [min(codes), max(codes)]
            if spec.kind == "integer":
                return Integer(*bounds, log=spec.log, when=when, step=spec.step)
            return Real(*bounds, log=spec.log, when=when, step=spec.step, digits=spec.digits)

        parameters = {p.name: load_parameter(index, p) for index, p in enumerate(self.parameters)}
        return Space(parameters, [rule.text for rule in self.forbidden if is_loadable(rule)])

    @functools.cached_property
    def _value_tables(self) -> list[tuple[str, list[Any] | None]]:
        return [(p.name, None if p.values is None else p.load_values()) for p in self.parameters]


def describe_space(space: Space) -> SpaceSpec:
    """Return the stored form of ``space``."""
    return SpaceSpec(
        [_describe_parameter(name, p, space.conditions.get(name)) for name, p in space.items()],
        [_describe_expression(rule) for rule in space.forbidden],
    )


def _describe_parameter(
    name: str, parameter: Parameter, condition: Expression | None
) -> ParameterSpec:
    when = None if condition is None else _describe_expression(condition)
    if isinstance(parameter, Range):
        low, high = (
            _describe_expression(bound) if isinstance(bound, Expression) else bound
            for bound in (parameter.low, parameter.high)
        )
        log, step = parameter.log, parameter.step
        if isinstance(parameter, Real):
            return ParameterSpec(name, "real", when, low, high, log, parameter.digits, step=step)
        return ParameterSpec(name, "integer", when, low, high, log, step=step)
    values = convert_to_distinct_json_values(parameter.values)
    literals = {
        index: literal
        for index, (value, stored) in enumerate(zip(parameter.values, values, strict=True))
        if repr(value) != repr(stored) and (literal := format_literal(value)) is not None
    }
    kind: ParameterKind = "ordinal" if isinstance(parameter, Ordinal) else "choice"
    return ParameterSpec(name, kind, when, values=values, literals=literals)


def _describe_expression(expression: Expression) -> ExpressionSpec:
    return ExpressionSpec(str(expression), "python" if isinstance(expression, Condition) else "r")
