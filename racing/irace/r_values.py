"""R's operators and functions, on Python values.

None is NA. A vector is a tuple, in which ``a:b`` stays a `range` to take constant memory.
"""

import math
import operator
import re
from collections.abc import Callable
from decimal import Decimal
from typing import Any

from racing.errors import StudyError

MAX_LENGTH = 10_000  # of a vector or a text that is concatenated

_NUMERAL = re.compile(r"\s*+[+-]?([0-9]++(\.[0-9]*+)?|\.[0-9]++)([eE][+-]?[0-9]++)?\s*+")


def format_fixed_notation(number: float) -> str:
    """Write 15 significant digits without an exponent, as irace passes numbers."""
    text = f"{number + 0:.15g}"
    return format(Decimal(text), "f") if "e" in text else text


def convert_to_text(value: Any) -> Any:
    """R's ``as.character``: a number takes the shorter of its two notations."""
    if _check_scalar(value) is None or isinstance(value, str):
        return value
    if isinstance(value, bool):
        return str(value).upper()
    if math.isinf(value):
        return "Inf" if value > 0 else "-Inf"
    mantissa, exponent = f"{value:.14e}".split("e")
    return min(
        format_fixed_notation(value), f"{mantissa.rstrip('0').rstrip('.')}e{exponent}", key=len
    )


def convert_to_number(value: Any) -> float | None:
    """R's ``as.numeric``."""
    if _check_scalar(value) is None or (isinstance(value, str) and not _NUMERAL.fullmatch(value)):
        return None
    return float(value)


def convert_to_logical(value: Any) -> bool | None:
    if isinstance(_check_scalar(value), str):
        raise StudyError(f"The text {value[:40]!r} is neither TRUE nor FALSE.")
    return None if value is None else bool(value)


def _check_scalar(value: Any) -> Any:
    if isinstance(value, tuple):
        raise StudyError("One value is expected here. To compare with several, use %in%.")
    return value


def _create_arithmetic(function: Callable[..., float]) -> Callable[..., float | None]:
    def evaluate(*operands: Any) -> float | None:
        for operand in operands:
            if isinstance(_check_scalar(operand), str):
                raise StudyError(
                    f"{operand[:40]!r} is text, as all values of c and o parameters are. "
                    "To calculate with it, use as.numeric()."
                )
        if None in operands:
            return None
        try:
            result = float(function(*map(float, operands)))
        except (ArithmeticError, ValueError):
            return None  # R's NaN, which conditions treat as NA
        return None if math.isnan(result) else result

    return evaluate


def _divide(a: float, b: float) -> float:
    return a / b if b else a * math.inf


def _create_comparison(compare: Callable[[Any, Any], bool]) -> Callable[[Any, Any], bool | None]:
    def evaluate(a: Any, b: Any) -> bool | None:
        if None in (_check_scalar(a), _check_scalar(b)):
            return None
        if isinstance(a, str) or isinstance(b, str):
            return compare(
                _get_collation_key(convert_to_text(a)), _get_collation_key(convert_to_text(b))
            )
        return compare(a, b)

    return evaluate


def _get_collation_key(text: str) -> tuple[str, str, str]:
    return text.lower(), text.swapcase(), text


def _create_connective(is_or: bool) -> Callable[[Any, Any], bool | None]:
    def evaluate(a: Any, b: Any) -> bool | None:
        operands = convert_to_logical(a), convert_to_logical(b)
        return is_or if is_or in operands else None if None in operands else not is_or

    return evaluate


def _is_in(value: Any, group: Any) -> bool:
    """Unlike ``==``, this is never NA."""
    is_text = isinstance(_check_scalar(value), str)
    for member in group if isinstance(group, tuple) else (group,):
        if isinstance(member, range):
            number = convert_to_number(value)
            is_in_range = number is not None and number.is_integer() and int(number) in member
            is_member = is_in_range and (not is_text or value == convert_to_text(number))
        elif is_text or isinstance(member, str):
            is_member = convert_to_text(value) == convert_to_text(member)
        else:
            is_member = value == member
        if is_member:
            return True
    return False


def _create_sequence(first: Any, last: Any) -> tuple[range]:
    bounds = [convert_to_number(first), convert_to_number(last)]
    integers = [
        int(bound)
        for bound in bounds
        if bound is not None and bound.is_integer() and abs(bound) < 2**53
    ]
    if len(integers) < 2:
        raise StudyError("Both bounds of a:b must be integers.")
    step = 1 if integers[0] <= integers[1] else -1
    return (range(integers[0], integers[1] + step, step),)


def _combine_values(*values: Any) -> Any:
    vectors = [value if isinstance(value, tuple) else (value,) for value in values]
    if sum(map(len, vectors)) > MAX_LENGTH:
        raise StudyError(f"A vector may have at most {MAX_LENGTH:,} elements.")
    members = tuple(member for vector in vectors for member in vector)
    return members[0] if len(members) == 1 and not isinstance(members[0], range) else members


def _create_joiner(separator: str) -> Callable[..., str]:
    def join(*values: Any) -> str:
        texts = ["NA" if value is None else convert_to_text(value) for value in values]
        if sum(map(len, texts)) > MAX_LENGTH:
            raise StudyError(f"A joined text may have at most {MAX_LENGTH:,} characters.")
        return separator.join(texts)

    return join


_truncate = _create_arithmetic(math.trunc)

PREFIXES: dict[str, Callable[[Any], Any]] = {
    "-": _create_arithmetic(operator.neg),
    "+": _create_arithmetic(operator.pos),
    "!": lambda value: None if value is None else not convert_to_logical(value),
}
OPERATORS: dict[str, Callable[[Any, Any], Any]] = {
    **dict.fromkeys(["|", "||"], _create_connective(True)),
    **dict.fromkeys(["&", "&&"], _create_connective(False)),
    **dict.fromkeys(["^", "**"], _create_arithmetic(math.pow)),
    "==": _create_comparison(operator.eq),
    "!=": _create_comparison(operator.ne),
    "<": _create_comparison(operator.lt),
    "<=": _create_comparison(operator.le),
    ">": _create_comparison(operator.gt),
    ">=": _create_comparison(operator.ge),
    "+": _create_arithmetic(operator.add),
    "-": _create_arithmetic(operator.sub),
    "*": _create_arithmetic(operator.mul),
    "/": _create_arithmetic(_divide),
    "%%": _create_arithmetic(operator.mod),
    "%/%": _create_arithmetic(operator.floordiv),
    "%in%": _is_in,
    ":": _create_sequence,
}
# Each with its minimum and maximum number of arguments.
FunctionTable = dict[str, tuple[Callable[..., Any], int, float]]
FUNCTIONS: FunctionTable = {
    "abs": (_create_arithmetic(abs), 1, 1),
    "as.character": (convert_to_text, 1, 1),
    "as.integer": (lambda value: _truncate(convert_to_number(value)), 1, 1),
    "as.numeric": (convert_to_number, 1, 1),
    "c": (_combine_values, 0, math.inf),
    "ceiling": (_create_arithmetic(math.ceil), 1, 1),
    "exp": (_create_arithmetic(math.exp), 1, 1),
    "file.path": (_create_joiner("/"), 1, math.inf),
    "floor": (_create_arithmetic(math.floor), 1, 1),
    "is.na": (lambda value: _check_scalar(value) is None, 1, 1),
    "log": (_create_arithmetic(math.log), 1, 2),
    "max": (_create_arithmetic(lambda *numbers: max(numbers)), 1, math.inf),
    "min": (_create_arithmetic(lambda *numbers: min(numbers)), 1, math.inf),
    "paste": (_create_joiner(" "), 1, math.inf),
    "paste0": (_create_joiner(""), 1, math.inf),
    "round": (_create_arithmetic(lambda number, digits=0: round(number, int(digits))), 1, 2),
    "sqrt": (_create_arithmetic(math.sqrt), 1, 1),
    "trunc": (_truncate, 1, 1),
}
CONSTANTS: dict[str, Any] = {
    "TRUE": True,
    "T": True,
    "FALSE": False,
    "F": False,
    **dict.fromkeys(["NA", "NA_character_", "NA_integer_", "NA_real_"]),
    "NULL": (),
    "Inf": math.inf,
    "pi": math.pi,
}
