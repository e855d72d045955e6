"""Identity, text and JSON forms of the arbitrary objects that a choice may hold."""

import ast
import contextlib
import inspect
import json
import re
import sys
from collections import Counter
from collections.abc import Sequence
from typing import Any


def is_numpy_instance(value: Any, *type_names: str) -> bool:
    """Like `isinstance`, but without importing NumPy, which reading a journal does not need."""
    numpy = sys.modules.get("numpy")
    return numpy is not None and any(isinstance(value, getattr(numpy, n)) for n in type_names)


def get_value_key(value: Any) -> Any:
    """Return a dictionary key under which 1 equals 1.0 but not True."""
    try:
        hash(value)
    except TypeError:
        return _format_in_full(value), None
    return value, isinstance(value, bool) or is_numpy_instance(value, "bool_")


def convert_to_json_value(value: Any) -> Any:
    """Return the JSON form of ``value`` if it has one, and otherwise its complete text."""
    with contextlib.suppress(TypeError, ValueError):
        return json.loads(json.dumps(value, allow_nan=False))
    return _format_value(value)


def convert_to_distinct_json_values(values: Sequence[Any]) -> list[Any]:
    """Convert each value to JSON. Those whose forms collide become text that ends in the index."""
    converted = [convert_to_json_value(value) for value in values]
    counts = Counter(map(get_value_key, converted))
    return [
        item if counts[get_value_key(item)] == 1 else f"{item} [{index}]"
        for index, item in enumerate(converted)
    ]


def format_literal(value: Any) -> str | None:
    """Return a Python literal that evaluates to ``value``, or None if there is none."""
    # Unlike repr, unparse writes infinity as a literal.
    is_constant = type(value) in (float, tuple)
    text = ast.unparse(ast.Constant(value)) if is_constant else _format_value(value)
    with contextlib.suppress(SyntaxError, ValueError, TypeError):
        restored = ast.literal_eval(text)
        if type(restored) is type(value) and restored == value:
            return text
    return None


def _format_value(value: Any) -> str:
    """Return a text that is the same in every process: no addresses, no hash order."""
    if inspect.isclass(value) or inspect.isroutine(value) or is_numpy_instance(value, "ufunc"):
        return str(value.__name__)
    if isinstance(value, set | frozenset) and value:
        items = "{" + ", ".join(sorted(map(_format_value, value))) + "}"
        return items if isinstance(value, set) else f"frozenset({items})"
    return re.sub(r" at 0x[0-9a-fA-F]+", "", _format_in_full(value))


def _format_in_full(value: Any) -> str:
    if (numpy := sys.modules.get("numpy")) is None:
        return repr(value)
    with numpy.printoptions(threshold=sys.maxsize, floatmode="unique"):
        return repr(value)
