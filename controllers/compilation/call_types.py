"""Memoisation of numba's call typing, which tries every overload at each use of an operator."""

# numba's extension points carry no annotations.
# mypy: allow-untyped-calls

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from numba.core import targetconfig, types

# Registering an overload gives a function a new numba type, so no entry becomes stale.
_resolved_calls: dict[tuple[Any, ...], tuple[Any, Any]] = {}


@contextmanager
def cache_call_types() -> Iterator[None]:
    """Memoise `Function.get_call_type` in this block; the caller holds numba's compiler lock."""
    types.Function.get_call_type = _get_call_type  # type: ignore[method-assign, assignment]
    try:
        yield
    finally:
        del types.Function.get_call_type


def _get_call_type(function_type: Any, context: Any, args: Any, kws: Any) -> Any:
    flags = targetconfig.ConfigStack.top_or_none()
    # An overload inherits these flags from its caller, and they change its semantics.
    inherited = flags and (flags.nrt, frozenset(flags.fastmath.flags), flags.error_model)
    key = function_type, context, tuple(args), tuple(dict(kws).items()), inherited
    if key not in _resolved_calls:
        signature = types.BaseFunction.get_call_type(function_type, context, args, kws)
        _resolved_calls[key] = signature, function_type.get_impl_key(signature)
    signature, implementation_key = _resolved_calls[key]
    function_type._impl_keys[signature.args] = implementation_key
    return signature
