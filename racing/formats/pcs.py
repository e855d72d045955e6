"""SMAC's parameter files, in the old and the new syntax. Rules become conditions in Python."""

import dataclasses
import functools
import re
from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from lark import Lark, Token, Tree, UnexpectedInput

from racing.errors import StudyError, format_suggestion
from racing.formats.lines import SourceLine, parse_number, read_lines
from racing.space import Choice, Config, Integer, Ordinal, Parameter, Range, Real, Space
from racing.space.conditions import (
    FUNCTIONS,
    MAX_DEPTH,
    Condition,
    format_membership,
    quote_name,
)
from racing.space.parameters import Enumerated

_GRAMMAR = r"""
?clause: NAME [LIST_KIND] values "[" VALUE "]" -> listed
    | NAME [RANGE_KIND] "[" VALUE "," VALUE "]" "[" VALUE "]" [FLAGS] -> range
    | NAME "|" any_test -> condition
    | "{" pair ("," pair)* "}" -> all
values: "{" VALUE ("," VALUE)* "}"
?any_test: all_tests ("||" all_tests)* -> any
?all_tests: test ("&&" test)* -> all
test: NAME COMPARE VALUE | NAME IN values
pair: NAME EQUALS VALUE -> test

?expression: "{" either "}"
?either: both | both ("||" both)+ -> any
?both: comparison | comparison ("&&" comparison)+ -> all
?comparison: sum (COMPARE sum)?
?sum: product (SIGN product)*
?product: signed (TIMES signed)*
?signed: SIGN signed | power
?power: atom ("^" signed)?
?atom: WORD | WORD "(" either ")" -> call | "(" either ")"

LIST_KIND: "categorical" | "ordinal"
RANGE_KIND: "real" | "integer"
FLAGS: /log|il|li|i|l/
IN: "in"
EQUALS: "="
COMPARE: /[=!<>]=|<|>/
SIGN: /[+-]/
TIMES: /[*\/%]/
NAME: /([^\s,"'`(){}\[\]|&=<>!]|\[\w+\])+/
VALUE: /([^\s,"'`{}\[\]|&]|\[\w*\])+/
WORD: /`[^`]+`|[0-9.]+[eE][+-][0-9]+|[\w.]+/

%ignore /\s+/
"""
_HEADING = re.compile(r"(parameters|conditionals?|conditions|forbiddens?)\s*:", re.IGNORECASE)
_EXPRESSION = re.compile(r"\{(?![^=<>!]*=(?!=))")  # a forbidden rule that does not start {name=
_KINDS = {"categorical": Choice, "ordinal": Ordinal, "real": Real, "integer": Integer}

_Node = Tree[Token] | Token


def read_pcs(path: Path) -> tuple[Space, Config]:
    """Return the space of a parameter file, and the defaults of all its parameters."""
    parameters: dict[str, Parameter] = {}
    defaults: Config = {}
    rules: list[tuple[SourceLine, Any]] = []
    for line in read_lines(path):
        if _HEADING.fullmatch(line.text):
            continue
        with line.attribute_errors():
            # An expression is parsed later, because its tokens depend on the parameters' names.
            tree = None if _EXPRESSION.match(line.text) else _parse_line(line.text, "clause")
            if tree is None or tree.data not in ("listed", "range"):
                rules.append((line, tree))
            elif (name := str(tree.children[0])) in parameters:
                raise StudyError(f"{name[:100]} is defined twice.")
            else:
                parameters[name], defaults[name] = _create_parameter(tree)
    if not parameters:
        raise StudyError(f"{path} defines no parameter.")
    translator, conditions, forbidden = _RuleTranslator(parameters), defaultdict(list), []
    for line, tree in rules:
        with line.attribute_errors():
            if tree is not None and tree.data == "condition":
                child, tests = tree.children
                translator.get_parameter(child)
                conditions[str(child)].append(translator.translate_rule(tests))
                when = _join_conditions("and", conditions[child])
                parameters[child] = _replace_condition(parameters[child], when)
            else:
                tree = tree or _parse_line(translator.quote_words(line.text), "expression")
                forbidden.append(translator.translate_rule(tree))
    try:
        return Space(parameters, forbidden), defaults
    except StudyError as error:
        raise StudyError(f"{path}: {error}") from None


@functools.cache
def _get_parser() -> Lark:
    return Lark(_GRAMMAR, parser="lalr", start=["clause", "expression"])


def _parse_line(text: str, start: str) -> Any:
    try:
        return _get_parser().parse(text, start=start)
    except UnexpectedInput as error:
        is_end = getattr(getattr(error, "token", None), "type", "") == "$END"
        reason = "it ends too early" if is_end else f"at {text[error.pos_in_stream :][:30]!r}"
        raise StudyError(
            f"This line cannot be read: {reason}. Expected name {{a, b}} [a], name [0, 1] [0.5], "
            "child | parent in {a}, or a forbidden rule in braces."
        ) from None


def _create_parameter(tree: Any) -> tuple[Parameter, Any]:
    parameter: Parameter
    if tree.data == "listed":
        _, kind, values, default = tree.children
        parameter = _KINDS[kind or "categorical"](list(map(str, values.children)))
    else:
        _, kind, low, high, default, flags = tree.children
        if kind == "real" and "i" in (flags or ""):
            raise StudyError("A real parameter cannot have the suffix i.")
        range_class = Integer if "i" in (flags or "") else _KINDS[kind or "real"]
        parameter = range_class(_read_number(low), _read_number(high), log="l" in (flags or ""))
    try:
        return parameter, _read_value(parameter, default)
    except StudyError as error:
        raise StudyError(f"The default is invalid: {error}") from None


def _replace_condition(parameter: Parameter, when: str) -> Parameter:
    if isinstance(parameter, Range):
        return dataclasses.replace(parameter, when=when)
    return type(parameter)(parameter.values, when=when)


def _read_number(text: str) -> int | float:
    if (number := parse_number(text)) is None:
        raise StudyError(f"{text[:100]!r} is not a finite number.")
    return int(text) if len(text) < 30 and text.lstrip("+-").isdigit() else number


def _read_value(parameter: Parameter, text: str) -> Any:
    """Return the value that ``text`` names. Among listed values, 1.0 also names a single "1"."""
    if isinstance(parameter, Range):
        return parameter.get_code(_read_number(text))
    if text not in parameter.values and (number := parse_number(text)) is not None:
        matches = [value for value in parameter.values if parse_number(value) == number]
        text = matches[0] if len(matches) == 1 else text
    return parameter.get_value(parameter.get_code(str(text)))


def _join_conditions(operator: str, texts: list[str]) -> str:
    if len(texts) == 1:
        return texts[0]
    return f" {operator} ".join(f"({text})" if " or " in text else text for text in texts)


class _RuleTranslator:
    """Translates conditions and forbidden rules, and checks their names and values."""

    def __init__(self, parameters: Mapping[str, Parameter]) -> None:
        self._parameters = parameters

    def get_parameter(self, name: str) -> Parameter:
        if name not in self._parameters:
            hint = format_suggestion(name[:100], self._parameters)
            raise StudyError(f"{name[:100]!r} is not a parameter.{hint}")
        return self._parameters[name]

    def quote_words(self, text: str) -> str:
        """Put known names and values in backticks, so that rnd-init is not a subtraction."""
        used = {name: p for name, p in self._parameters.items() if name in text}
        values = [v for p in used.values() if isinstance(p, Enumerated) for v in p.values]
        words = sorted({*used, *(v for v in values if v in text)}, key=len, reverse=True)
        # A value such as + or -1 is an operator or a number, unless it follows == or !=.
        patterns = [
            rf"(?<![\w.]){re.escape(word)}"
            if re.search(r"\w", word) and parse_number(word) is None
            else rf"(?<=[=!]=)\s*{re.escape(word)}(?=\s*[)}}&|])"
            for word in words
        ]
        pattern = rf"(?:{'|'.join(patterns) or '(?!)'})(?![\w.])"
        return re.sub(pattern, lambda match: f"`{match[0].strip()}`", text)

    def translate_rule(self, tree: _Node) -> str:
        return str(Condition(self._translate_node(tree, 0)))

    def _translate_node(self, node: Any, depth: int) -> str:
        if depth > MAX_DEPTH:
            raise StudyError(f"A rule may be nested at most {MAX_DEPTH} levels deep.")
        if isinstance(node, Token):
            return self._translate_operand(node.strip("`"))

        def translate(child: _Node) -> str:
            text = self._translate_node(child, depth + 1)
            return text if isinstance(child, Token) else f"({text})"

        match node.data, node.children:
            case ("any" | "all") as kind, children:
                texts = [self._translate_node(child, depth + 1) for child in children]
                return _join_conditions("or" if kind == "any" else "and", texts)
            case "test", [name, "in", values]:
                parameter = self.get_parameter(name)
                return format_membership(name, [_read_value(parameter, v) for v in values.children])
            case "test", [name, operator, value]:
                return self._compare_with_value(name, "==" if operator == "=" else operator, value)
            case "comparison", [left, operator, right]:
                text = self._compare_listed(left, operator, right)
                return text or f"{translate(left)} {operator} {translate(right)}"
            case "call", [function, argument]:
                if (name := function.strip("`")) not in FUNCTIONS or name in ("min", "max", "fmod"):
                    raise StudyError(f"{name[:100]!r} is not a function of one argument.")
                return f"{name}({self._translate_node(argument, depth + 1)})"
            case "signed", [sign, operand]:
                return f"{sign}{translate(operand)}"
            case "power", [base, exponent]:
                return f"{translate(base)} ** {translate(exponent)}"
        text = translate(node.children[0])
        for operator, operand in zip(node.children[1::2], node.children[2::2], strict=True):
            right = translate(operand)
            # SMAC's remainder has the sign of the dividend, unlike Python's.
            text = f"fmod({text}, {right})" if operator == "%" else f"{text} {operator} {right}"
        return text

    def _translate_operand(self, word: str) -> str:
        """Translate a number, or a parameter that is used as one."""
        if word not in self._parameters and parse_number(word) is not None:
            return repr(_read_number(word))
        if isinstance(parameter := self.get_parameter(word), Range):
            return quote_name(word)
        if not _has_numeric_values(parameter):
            raise StudyError(f"{word!r} is used as a number, but not all its values are numbers.")
        return f"float({quote_name(word)})"

    def _compare_with_value(self, name: str, operator: str, text: str) -> str:
        parameter = self.get_parameter(name)
        is_level = isinstance(parameter, Ordinal) and (
            text in parameter.values or not _has_numeric_values(parameter)
        )
        if is_level or operator in ("==", "!="):
            return f"{quote_name(name)} {operator} {_read_value(parameter, text)!r}"
        return f"{self._translate_operand(name)} {operator} {_read_number(text)!r}"

    def _compare_listed(self, left: _Node, operator: str, right: _Node) -> str | None:
        """Translate a comparison of listed values, or return None if it is one of numbers."""
        if not (isinstance(left, Token) and isinstance(right, Token)):
            return None
        name, other = left.strip("`"), right.strip("`")
        if name not in self._parameters and other in self._parameters:
            name, other, operator = other, name, operator.translate(str.maketrans("<>", "><"))
        first, second = self._parameters.get(name), self._parameters.get(other)
        if not isinstance(first, Enumerated):
            return None
        if second is None or other in first.values:
            return self._compare_with_value(name, operator, other)
        if not isinstance(second, Enumerated):
            return None
        share_levels = isinstance(first, Ordinal) and first.values == second.values
        are_numbers = _has_numeric_values(first) and _has_numeric_values(second)
        if share_levels or (operator in ("==", "!=") and not are_numbers):
            return f"{quote_name(name)} {operator} {quote_name(other)}"
        return None


def _has_numeric_values(parameter: Enumerated) -> bool:
    return all(parse_number(value) is not None for value in parameter.values)
