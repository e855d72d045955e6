"""The subset of R that irace's files use, interpreted from its syntax tree."""

import functools
import math
import re
from collections.abc import Callable, Collection, Iterator, Mapping
from typing import Any

from lark import Lark, Token, Tree, UnexpectedCharacters, UnexpectedToken
from lark.lark import PostLex

from racing.errors import StudyError, format_suggestion
from racing.formats.lines import check_text
from racing.irace import r_values

MAX_DEPTH = 100

_ESCAPES = {"n": "\n", "t": "\t", "\\": "\\", '"': '"', "'": "'", " ": " "}

_Evaluator = Callable[[Mapping[str, Any]], Any]
Node = Tree[Token]

# By increasing precedence, as in R's ?Syntax. Chains stay flat.
_GRAMMAR = r"""
assignments: _END* (assignment _END+)* assignment?
assignment: NAME ("=" | "<-") either
expression: either

?either: both (OR both)*
?both: negation (AND negation)*
?negation: NOT negation -> prefix | comparison
?comparison: sum (COMPARE sum)?
?sum: product (SIGN product)*
?product: special (TIMES special)*
?special: sequence (SPECIAL sequence)*
?sequence: signed (COLON signed)?
?signed: SIGN signed -> prefix | power
?power: atom (POWER signed)?
?atom: NUMBER -> number
    | STRING -> string
    | NAME -> name
    | NAME _OPEN (either ("," either)*)? _CLOSE -> call
    | _OPEN either _CLOSE

OR: /\|\|?/
AND: /&&?/
NOT: "!"
COMPARE: /[=!<>]=|<(?!-)|>/
SIGN: /[+-]/
TIMES: /\*(?!\*)|\//
SPECIAL: /%(in|\/)?%/
COLON: ":"
POWER: /\^|\*\*/
_OPEN: "("
_CLOSE: ")"
_END: /[\n;]/
NUMBER.2: /([0-9]+(\.[0-9]*)?|\.[0-9]+)([eE][+-]?[0-9]+)?L?/
NAME: /([^\W\d_]|\.)[\w.]*|`[^`\n]+`/
STRING: /"([^"\\\n]|\\.)*"|'([^'\\\n]|\\.)*'/

%ignore /[^\S\n]+|#[^\n]*/
"""
_OPERAND_ENDS = {"NUMBER", "STRING", "NAME", "_CLOSE"}


class RSyntaxError(StudyError):
    def __init__(self, reason: str, line: int) -> None:
        super().__init__(f"This R code cannot be read: {reason}.")
        self.line = line


def parse_r_code(text: str, start: str) -> Node:
    """Parse an ``"expression"`` or a series of ``"assignments"``."""
    try:
        return _get_parser().parse(text, start=start)
    except UnexpectedCharacters as error:
        quote = error.char in "\"'"
        reason = "a quote is not closed" if quote else f"{error.char!r} is unexpected"
        raise RSyntaxError(reason, error.line) from None
    except UnexpectedToken as error:
        word = error.token.strip()[:40]
        reason = f"{word!r} is unexpected" if word else "it ends too early"
        raise RSyntaxError(reason, error.line or 1) from None


class _LineContinuations(PostLex):
    """A line continues inside parentheses and after an operator."""

    def process(self, stream: Iterator[Token]) -> Iterator[Token]:
        depth, is_complete = 0, False
        for token in stream:
            if token != "\n" or (is_complete and not depth):
                depth += (token.type == "_OPEN") - (token.type == "_CLOSE")
                is_complete = token.type in _OPERAND_ENDS
                yield token


@functools.cache
def _get_parser() -> Lark:
    starts = ["expression", "assignments"]
    return Lark(_GRAMMAR, parser="lalr", lexer="basic", start=starts, postlex=_LineContinuations())


class CompiledExpression:
    """A syntax tree as a function of ``variables``, which shadow R's constants such as T."""

    def __init__(
        self,
        tree: Node,
        variables: Collection[str],
        functions: r_values.FunctionTable = r_values.FUNCTIONS,
    ) -> None:
        self._variables, self._functions = variables, functions
        self.names: list[str] = []
        self.evaluate = self._compile(tree, 0)

    def _compile(self, node: Any, depth: int) -> _Evaluator:
        if depth > MAX_DEPTH:
            raise StudyError(f"An expression may be nested at most {MAX_DEPTH} levels deep.")
        name_count = len(self.names)
        evaluate = self._compile_node(node, depth)
        # Constants are folded, because conditions are evaluated for every candidate.
        return evaluate if len(self.names) > name_count else _compile_constant(evaluate({}))

    def _compile_node(self, node: Any, depth: int) -> _Evaluator:
        tokens = [str(child) for child in node.children if isinstance(child, Token)]
        operands = [self._compile(c, depth + 1) for c in node.children if not isinstance(c, Token)]
        match node.data:
            case "number":
                return _compile_constant(float(tokens[0].removesuffix("L")))
            case "string":
                return _compile_constant(_decode_string(tokens[0]))
            case "name":
                return self._compile_variable(tokens[0].strip("`"))
            case "call":
                return _compile_call(
                    _get_function(self._functions, tokens[0], len(operands)), operands
                )
            case "prefix":
                return _compile_call(r_values.PREFIXES[tokens[0]], operands)
        return _compile_chain([r_values.OPERATORS[token] for token in tokens], operands)

    def _compile_variable(self, name: str) -> _Evaluator:
        if name in self._variables:
            self.names.append(name)
            return lambda values: values.get(name)
        if name in r_values.CONSTANTS:
            return _compile_constant(r_values.CONSTANTS[name])
        hint = format_suggestion(name[:100], [*self._variables, *r_values.CONSTANTS])
        raise StudyError(f"{name[:100]!r} is not defined.{hint or ' A string needs quotes.'}")


class _RExpression:
    """An `Expression` in R syntax."""

    def __init__(self, text: str, parameters: Collection[str]) -> None:
        self._text = text
        compiled = CompiledExpression(parse_r_code(text, "expression"), parameters)
        self._evaluate, self.names = compiled.evaluate, frozenset(compiled.names)

    def __str__(self) -> str:
        return self._text

    def __repr__(self) -> str:
        return repr(self._text)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self._text, self.names)


class RCondition(_RExpression):
    """True, False or, for R's NA, None."""

    def __call__(self, config: Mapping[str, Any], /) -> bool | None:
        return r_values.convert_to_logical(self._evaluate(config))


class RBound(_RExpression):
    """A bound of a range. None if it is not a finite number, which makes its parameter inactive."""

    def __call__(self, config: Mapping[str, Any], /) -> float | None:
        number: float | None = r_values.PREFIXES["+"](self._evaluate(config))
        return number if number is not None and math.isfinite(number) else None


def _compile_constant(value: Any) -> _Evaluator:
    return lambda values: value


def _compile_call(function: Callable[..., Any], operands: list[_Evaluator]) -> _Evaluator:
    return lambda values: function(*[operand(values) for operand in operands])


def _compile_chain(
    operators: list[Callable[[Any, Any], Any]], operands: list[_Evaluator]
) -> _Evaluator:
    first, steps = operands[0], list(zip(operators, operands[1:], strict=True))

    def evaluate(values: Mapping[str, Any]) -> Any:
        result = first(values)
        for operator, operand in steps:
            result = operator(result, operand(values))
        return result

    return evaluate


def _get_function(
    functions: r_values.FunctionTable, name: str, argument_count: int
) -> Callable[..., Any]:
    if name not in functions:
        raise StudyError(
            f"R is never run, and {name[:100]}() is not among the functions that can be read: "
            f"{', '.join(functions)}."
        )
    function, minimum, maximum = functions[name]
    if not minimum <= argument_count <= maximum:
        raise StudyError(f"{name}() does not take {argument_count} arguments.")
    return function


def _decode_string(literal: str) -> str:
    def decode_escape(match: re.Match[str]) -> str:
        if match[1] not in _ESCAPES:
            raise StudyError(f"The escape {match[0]} cannot be read. In paths, write / for \\.")
        return _ESCAPES[match[1]]

    check_text(literal)
    return re.sub(r"\\(.)", decode_escape, literal[1:-1])
