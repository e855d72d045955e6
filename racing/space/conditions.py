"""Conditions in Python syntax, interpreted from their syntax tree and never passed to ``eval``.

An inactive parameter is unknown, and so is anything computed from it; ``and`` and ``or`` follow
three-valued logic. A name that is not an identifier is written in backticks.
"""

import ast
import keyword
import math
import operator
import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Protocol, runtime_checkable

from racing.errors import StudyError, format_suggestion
from racing.space.values import format_literal

MAX_LENGTH = 10_000
MAX_DEPTH = 100
BACKTICK_HINT = "Write a name that is not a Python identifier in backticks, as in `rnd-init`."

_UNKNOWN = object()  # not None, which is a valid value for a choice
_OPERATORS: dict[type[ast.AST], Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.Pow: lambda base, exponent: float(base) ** exponent,  # integers could exhaust the memory
    ast.USub: operator.neg,
    ast.UAdd: operator.pos,
    ast.Not: operator.not_,
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Is: operator.is_,
    ast.IsNot: operator.is_not,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
    ast.In: lambda item, group: item in group,
    ast.NotIn: lambda item, group: item not in group,
}
_MATH_NAMES = (
    "sqrt cbrt exp log log2 log10 floor ceil fmod sin cos tan asin acos atan sinh cosh tanh"
)
FUNCTIONS: dict[str, Callable[..., Any]] = {
    **{function.__name__: function for function in (abs, min, max, round, float)},
    **{name: getattr(math, name) for name in _MATH_NAMES.split()},
}
_ORDERINGS = ast.Lt | ast.LtE | ast.Gt | ast.GtE

# String literals are matched too, so that backticks inside them are left alone.
_QUOTED = re.compile(
    r"""  "(?:\\.|[^"\\])*"  |  '(?:\\.|[^'\\])*'  |  `(?P<name>[^`]+)`""", re.VERBOSE
)

Config = dict[str, Any]
_Evaluator = Callable[[Mapping[str, Any]], Any]


@runtime_checkable
class Expression(Protocol):
    """A condition or a dependent bound, in any syntax. ``str()`` gives its text."""

    @property
    def names(self) -> frozenset[str]:
        """The parameters that it reads."""

    def __call__(self, config: Mapping[str, Any], /) -> Any:
        """Return its value, or None if inactive parameters, absent here, leave that unknown."""


class Condition:
    """An `Expression` in Python syntax.

    ``choices`` and ``ordinals`` give the values of such parameters, to catch misspelt values and
    to compare levels by their position.
    """

    def __init__(
        self,
        text: str,
        choices: Mapping[str, tuple[Any, ...]] | None = None,
        ordinals: Mapping[str, tuple[Any, ...]] | None = None,
    ) -> None:
        self._text, self._choices, self._ordinals = text, choices or {}, ordinals or {}
        self.names: frozenset[str] = frozenset()
        if len(text) > MAX_LENGTH:
            raise StudyError(f"A condition may have at most {MAX_LENGTH:,} characters.")
        try:
            tree = _parse_expression(text)
        except SyntaxError as error:
            raise self._create_error(
                f"is not a Python expression: {error.msg}. {BACKTICK_HINT}"
            ) from None
        except (ValueError, RecursionError, MemoryError):
            raise self._create_error(
                "is not a Python expression: it is nested too deeply"
            ) from None
        if not text.strip():
            raise self._create_error("is empty.")
        if isinstance(tree.body, ast.Tuple | ast.List | ast.Set):  # which would always be true
            raise self._create_error("is a list. Join conditions with and, or with or.")
        self._evaluate = self._compile(tree.body, 0)

    def __call__(self, config: Mapping[str, Any], /) -> Any:
        try:
            value = self._evaluate(config)
        except (TypeError, ValueError, ArithmeticError) as error:
            values = {name: config[name] for name in sorted(self.names) if name in config}
            raise self._create_error(f"cannot be evaluated for {values}: {error}") from None
        return None if value is _UNKNOWN else value

    def __str__(self) -> str:
        return self._text

    def __reduce__(self) -> tuple[Any, ...]:
        return Condition, (self._text, self._choices, self._ordinals)

    def _create_error(self, reason: str) -> StudyError:
        return StudyError(f"The condition {self._text[:200]!r} {reason}")

    def _compile(self, node: ast.expr, depth: int) -> _Evaluator:
        if depth > MAX_DEPTH:
            raise self._create_error(f"is nested more than {MAX_DEPTH} levels deep.")

        def compile_operands(*nodes: ast.expr) -> list[_Evaluator]:
            return [self._compile(part, depth + 1) for part in nodes]

        match node:
            case ast.Constant(value):
                return lambda config: value
            case ast.Name(name):
                self.names |= {name}
                return lambda config: config.get(name, _UNKNOWN)
            case ast.Tuple(items) | ast.List(items) | ast.Set(items):
                kind = list if isinstance(node, ast.List) else tuple
                return _compile_call(lambda *values: kind(values), compile_operands(*items))
            case ast.BoolOp(op, values):
                return _compile_boolean(compile_operands(*values), is_or=isinstance(op, ast.Or))
            case ast.UnaryOp(op, operand) if type(op) in _OPERATORS:
                return _compile_call(_OPERATORS[type(op)], compile_operands(operand))
            case ast.BinOp(left, op, right) if type(op) in _OPERATORS:
                return _compile_call(_OPERATORS[type(op)], compile_operands(left, right))
            case ast.Call(ast.Name(name), arguments, []) if name in FUNCTIONS:
                return _compile_call(FUNCTIONS[name], compile_operands(*arguments))
            case ast.Compare(first, ops, rest):
                terms, operands = [first, *rest], compile_operands(first, *rest)
                comparisons = [
                    _compile_call(
                        self._compile_comparison(terms[i], op, terms[i + 1]), operands[i : i + 2]
                    )
                    for i, op in enumerate(ops)
                ]
                return (
                    comparisons[0]
                    if len(comparisons) == 1
                    else _compile_boolean(comparisons, is_or=False)
                )
        raise self._create_error(
            "may only use parameters, constants, comparisons, arithmetic, and, or, not, in, "
            f"{', '.join(FUNCTIONS)}."
        )

    def _compile_comparison(
        self, left: ast.expr, op: ast.cmpop, right: ast.expr
    ) -> Callable[..., Any]:
        compare = _OPERATORS[type(op)]
        if isinstance(op, ast.Is | ast.IsNot) and not any(map(_is_singleton, (left, right))):
            raise self._create_error(
                "uses is, which applies only to None, True and False. Use == or !=."
            )
        for side, other in ((left, right), (right, left)):
            if not isinstance(side, ast.Name):
                continue
            levels = self._ordinals.get(side.id, ())
            if not isinstance(op, _ORDERINGS):
                if isinstance(op, ast.Eq | ast.NotEq) or not isinstance(other, ast.Constant):
                    self._check_spelling(side.id, other)
            elif any(isinstance(level, str) for level in levels):
                self._check_spelling(side.id, other)
                return lambda a, b: compare(levels.index(a), levels.index(b))
        return compare

    def _check_spelling(self, name: str, node: ast.expr) -> None:
        values = self._choices.get(name) or self._ordinals.get(name)
        if not values or not all(isinstance(value, str) for value in values):
            return
        for item in node.elts if isinstance(node, ast.Tuple | ast.List | ast.Set) else [node]:
            if isinstance(item, ast.Constant) and item.value not in values:
                hint = format_suggestion(item.value, values)
                raise self._create_error(
                    f"names {item.value!r}, which is not a value of {name!r}.{hint}"
                )


def quote_name(name: str) -> str:
    """Return a parameter's name as a condition writes it."""
    if "`" in name:
        raise StudyError(f"A condition cannot use {name!r}, which contains a backtick.")
    is_plain = name.isascii() and name.isidentifier() and not keyword.iskeyword(name)
    return name if is_plain else f"`{name}`"


def format_membership(name: str, values: Sequence[Any]) -> str:
    """Return the condition that a parameter has one of ``values``.

    >>> format_membership("rnd-init", ["a", 2])
    "`rnd-init` in ('a', 2)"
    """
    literals = []
    for value in values:
        if (literal := format_literal(value)) is None:
            raise StudyError(f"A condition cannot compare {name!r} with {value!r:.200}.")
        literals.append(literal)
    if len(literals) == 1:
        return f"{quote_name(name)} == {literals[0]}"
    return f"{quote_name(name)} in ({', '.join(literals)})"


def _parse_expression(text: str) -> ast.Expression:
    names: dict[str, str] = {}

    def replace_name(match: re.Match[str]) -> str:
        if match["name"] is None:
            return match[0]
        placeholder = f"__quoted_{len(names)}"
        names[placeholder] = match["name"]
        return f" {placeholder} "

    tree = ast.parse(f"({_QUOTED.sub(replace_name, text)}\n)", mode="eval")
    for node in ast.walk(tree):
        if isinstance(node, ast.Name):
            node.id = names.get(node.id, node.id)
    return tree


def _is_singleton(node: ast.expr) -> bool:
    return isinstance(node, ast.Constant) and isinstance(node.value, bool | None)


def _compile_call(function: Callable[..., Any], operands: list[_Evaluator]) -> _Evaluator:
    def evaluate(config: Mapping[str, Any]) -> Any:
        values = []
        for operand in operands:
            if (value := operand(config)) is _UNKNOWN:
                return _UNKNOWN
            values.append(value)
        return function(*values)

    return evaluate


def _compile_boolean(operands: list[_Evaluator], *, is_or: bool) -> _Evaluator:
    def evaluate(config: Mapping[str, Any]) -> Any:
        result: Any = not is_or
        for operand in operands:
            if (value := operand(config)) is _UNKNOWN:
                result = _UNKNOWN
            elif bool(value) is is_or:
                return is_or
        return result

    return evaluate
