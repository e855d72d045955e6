"""The set of allowed configurations."""

import graphlib
import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

from racing.errors import StudyError, format_suggestion
from racing.space.conditions import BACKTICK_HINT, Condition, Config, Expression
from racing.space.parameters import Choice, Code, Ordinal, Parameter, Range, Real

MAX_PARAMETERS = 10_000
MAX_GRID = 1_000_000

# A configuration's identity: a code for each parameter as declared, None where it is inactive.
Point = tuple[Code | None, ...]


class Space(Mapping[str, Parameter]):
    """Parameters by name, with their conditions and the forbidden combinations."""

    def __init__(
        self, parameters: Mapping[str, Parameter], forbidden: Iterable[str | Expression] = ()
    ) -> None:
        _check_parameters(parameters)
        self._parameters = dict(parameters)
        self._choices = {n: p.values for n, p in self.items() if isinstance(p, Choice)}
        self._ordinals = {n: p.values for n, p in self.items() if isinstance(p, Ordinal)}
        self.forbidden = [self._bind_expression(rule) for rule in forbidden]
        self.conditions = {
            n: self._bind_expression(p.when) for n, p in self.items() if p.when is not None
        }
        indices = {name: index for index, name in enumerate(self)}
        self._steps = [
            (indices[name], name, self[name], self.conditions.get(name))
            for name in self._sort_by_dependency()
        ]

    def __getitem__(self, name: str) -> Parameter:
        return self._parameters[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._parameters)

    def __len__(self) -> int:
        return len(self._parameters)

    def __repr__(self) -> str:
        return f"Space({self._parameters}, forbidden={[str(rule) for rule in self.forbidden]})"

    @property
    def is_finite(self) -> bool:
        return all(not isinstance(p, Real) or p.list_codes() is not None for p in self.values())

    def build_point(self, choose: Callable[[int, str, Parameter], Code]) -> Point | None:
        """Ask ``choose(index, name, parameter)`` for each active parameter, parents first.

        Returns None if the result is forbidden.
        """
        config: Config = {}
        codes: list[Code | None] = [None] * len(self._steps)
        for index, name, declared, condition in self._steps:
            if (parameter := _resolve_if_active(declared, condition, config)) is None:
                continue
            if (
                parameter.dependent_bounds
                and isinstance(parameter, Range)
                and not _has_valid_bounds(parameter)
            ):
                return None
            code = choose(index, name, parameter)
            if isinstance(parameter, Range) and parameter.step:  # a sampler may know only bounds
                code = parameter.round_value(code)
            codes[index] = code
            config[name] = parameter.get_value(code)
        return None if self._is_forbidden(config) else tuple(codes)

    def get_config(self, point: Point) -> Config:
        """Return the values of the active parameters."""
        pairs = zip(self._parameters.items(), point, strict=True)
        return {name: p.get_value(code) for (name, p), code in pairs if code is not None}

    def encode_config(self, config: Mapping[str, Any], label: str = "The configuration") -> Point:
        """Check a user's configuration. Values of inactive parameters are ignored."""
        if not isinstance(config, Mapping):
            raise StudyError(f"{label} must be a dict of parameter values, not {config!r}.")
        self._check_names(config, label)

        def look_up_code(index: int, name: str, parameter: Parameter) -> Code:
            if name not in config:
                if (codes := parameter.list_codes()) is not None and len(codes) == 1:
                    return codes[0]
                raise StudyError(f"{label} gives no value for {name!r}.")
            try:
                return parameter.get_code(config[name])
            except StudyError as error:
                raise StudyError(f"{label}, parameter {name!r}: {error}") from None

        if (point := self.build_point(look_up_code)) is None:
            raise StudyError(f"{label} is forbidden: {dict(config)}.")
        return point

    def from_unit(self, units: Sequence[float]) -> Point | None:
        """Map a vector in the unit cube to a point, or to None if that is forbidden."""
        return self.build_point(lambda index, _, parameter: parameter.from_unit(units[index]))

    def to_unit(self, point: Point) -> list[float]:
        """Map a point into the unit cube; inactive parameters are NaN."""
        units = [math.nan] * len(point)
        for index, _, parameter, _ in self._steps:
            if (code := point[index]) is not None:
                if parameter.dependent_bounds:
                    parameter = (
                        _resolve_if_active(parameter, None, self.get_config(point)) or parameter
                    )
                units[index] = parameter.to_unit(code)
        return units

    def list_grid(self, maximum: int = MAX_GRID) -> list[Point] | None:
        """List every point, or return None if there are more than ``maximum``."""
        unconditional = [
            p.list_codes()
            for _, _, p, when in self._steps
            if when is None and not p.dependent_bounds
        ]
        minimum_size = math.prod(
            MAX_GRID + 1 if codes is None else len(codes) for codes in unconditional
        )
        if minimum_size > (MAX_GRID if self.forbidden else maximum):
            return None
        points: list[Point] = []
        iterator = _GridIterator()
        for _ in range(MAX_GRID):
            point = self.build_point(iterator.choose_code)
            if point is not None:
                points.append(point)
            if iterator.is_unbounded or len(points) > maximum:
                return None
            if not iterator.advance():
                return points
        return None

    def list_constrained_names(self) -> list[str]:
        """Return the parameters that decide whether a configuration is allowed."""
        names = [name for rule in self.forbidden for name in rule.names]
        return self.include_ancestors(
            names + [name for name, p in self.items() if p.dependent_bounds]
        )

    def create_subspace(
        self, names: Iterable[str], forbidden: Iterable[Expression] = ()
    ) -> "Space":
        return Space({name: self[name] for name in names}, forbidden)

    def include_ancestors(self, names: Iterable[str]) -> list[str]:
        """Return these parameters and all that their conditions and bounds depend on, in order."""
        required = set(names)
        for _, name, _, _ in reversed(self._steps):
            if name in required:
                required.update(self._list_parents(name))
        return [name for name in self if name in required]

    def _is_forbidden(self, config: Config) -> bool:
        return any(rule(config) for rule in self.forbidden)

    def _bind_expression(self, rule: str | Expression) -> Expression:
        if isinstance(rule, str):
            rule = Condition(rule, self._choices, self._ordinals)
        elif not isinstance(rule, Expression):
            raise StudyError(f'forbidden takes conditions as text, such as "a > b", not {rule!r}.')
        label = f"The condition {str(rule)!r}"
        if isinstance(rule, Condition) and not rule.names <= self.keys():
            for name in self:
                if not name.isidentifier() and name in str(rule) and name not in rule.names:
                    raise StudyError(f"{label} does not quote {name!r}. {BACKTICK_HINT}")
        self._check_names(sorted(rule.names), label)
        return rule

    def _check_names(self, names: Iterable[str], label: str) -> None:
        for name in names:
            if name not in self:
                hint = format_suggestion(name, self)
                raise StudyError(f"{label} names {name!r}, which is not a parameter.{hint}")

    def _list_parents(self, name: str) -> list[str]:
        expressions = [self._bind_expression(bound) for bound in self[name].dependent_bounds]
        if name in self.conditions:
            expressions.append(self.conditions[name])
        return sorted({parent for expression in expressions for parent in expression.names})

    def _sort_by_dependency(self) -> list[str]:
        parents = {name: self._list_parents(name) for name in self}
        try:
            return list(graphlib.TopologicalSorter(parents).static_order())
        except graphlib.CycleError as error:
            cycle = " -> ".join(error.args[1])
            raise StudyError(f"Parameters depend on each other in a cycle: {cycle}.") from None


class _GridIterator:
    """Traverses a tree of choices, one leaf for each call of `Space.build_point`."""

    def __init__(self) -> None:
        self._path: list[list[int]] = []  # index and size, for each choice on the path
        self._depth = 0
        self.is_unbounded = False

    def choose_code(self, index: int, name: str, parameter: Parameter) -> Code:
        if (codes := parameter.list_codes()) is None or len(codes) > MAX_GRID:
            self.is_unbounded = True
            return parameter.from_unit(0.5)
        if self._depth == len(self._path):
            self._path.append([0, len(codes)])
        self._depth += 1
        return codes[self._path[self._depth - 1][0]]

    def advance(self) -> bool:
        self._depth = 0
        while self._path and self._path[-1][0] + 1 == self._path[-1][1]:
            self._path.pop()
        if self._path:
            self._path[-1][0] += 1
        return bool(self._path)


def _resolve_if_active(
    parameter: Parameter, when: Expression | None, config: Config
) -> Parameter | None:
    if when is not None and not when(config):
        return None
    if parameter.dependent_bounds and isinstance(parameter, Range):
        return parameter.resolve_bounds(config)
    return parameter


def _has_valid_bounds(parameter: Range) -> bool:
    return bool(-math.inf < parameter.low <= parameter.high < math.inf)


def _check_parameters(parameters: object) -> None:
    if not isinstance(parameters, Mapping) or not parameters:
        raise StudyError('space must be a dict of parameters, such as {"rate": Real(0, 1)}.')
    if len(parameters) > MAX_PARAMETERS:
        raise StudyError(f"A space may have at most {MAX_PARAMETERS:,} parameters.")
    for name, parameter in parameters.items():
        if not isinstance(name, str):
            raise StudyError(f"A parameter's name must be text, not {name!r}.")
        if not isinstance(parameter, Parameter):
            raise StudyError(
                f"Parameter {name!r} must be a Real, Integer, Choice or Ordinal, not {parameter!r}."
                ' Write a range as Real(0, 1) or Integer(1, 9), and a list as Choice(["a", "b"]).'
            )
