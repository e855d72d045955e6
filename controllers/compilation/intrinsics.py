"""Scalar and memory intrinsics that numba does not expose.

They emit generic LLVM IR, so they compile for any processor, and they obey NUMBA_BOUNDSCHECK.
"""

from collections.abc import Callable, Iterator
from typing import Any, cast

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils, imputils
from numba.core.types.common import SimpleIteratorType
from numba.extending import intrinsic, lower_builtin, models, register_model

from controllers.compilation.jit import inline_kernel

# An unsigned index avoids numba's negative-index check; arithmetic is done on signed values.
to_unsigned: Callable[[Any], int] = cast(Any, np.uint32)
to_signed: Callable[[Any], int] = cast(Any, np.int64)

INT64 = ir.IntType(64)
declare_intrinsic: Callable[[Any], Callable[..., int]] = intrinsic
_declare_float_intrinsic: Callable[[Any], Callable[[float, float], float]] = intrinsic
_declare_iterator: Callable[[Any], Callable[..., Iterator[int]]] = intrinsic


@declare_intrinsic
def popcount(typing_context: Any, word: Any) -> Any:
    return types.int64(types.int64), lambda context, builder, sig, args: builder.ctpop(*args)


@declare_intrinsic
def count_trailing_zeros(typing_context: Any, word: Any) -> Any:
    """Return the position of the lowest set bit, or 64 if `word` is 0."""

    def emit(context: Any, builder: Any, sig: Any, args: Any) -> Any:
        return builder.cttz(*args, cgutils.false_bit)

    return types.int64(types.int64), emit


@declare_intrinsic
def copy_range(
    typing_context: Any, target: Any, target_start: Any, source: Any, start: Any, size: Any
) -> Any:
    """Copy `size` elements from `source` at `start` to `target` at `target_start`; same dtype."""

    def emit(context: Any, builder: Any, sig: Any, args: Any) -> Any:
        target_pointer = emit_element_pointer(context, builder, target, args[0], args[1], args[4])
        source_pointer = emit_element_pointer(context, builder, source, args[2], args[3], args[4])
        cgutils.raw_memmove(
            builder, target_pointer, source_pointer, args[4], target.dtype.bitwidth // 8
        )
        return context.get_dummy_value()

    return types.none(target, types.int64, target, types.int64, types.int64), emit


class _RowIteratorType(SimpleIteratorType):
    """Lowered to the address of two pointers: the next entry and the end."""


_ROW_ITERATOR = _RowIteratorType("row", types.int64)
_BOUNDS = ir.ArrayType(ir.IntType(32).as_pointer(), 2)
register_model(_RowIteratorType)(
    lambda manager, numba_type: models.PrimitiveModel(manager, numba_type, _BOUNDS.as_pointer())
)


@_declare_iterator
def iterate_row(typing_context: Any, entries: Any, starts: Any, item: Any) -> Any:
    """Iterate over ``entries[starts[item] : starts[item + 1]]``, for arrays of uint32.

    Rows are short and uneven. LLVM would unroll or vectorise a counted loop over one, and each
    of the resulting loops would end in a mispredicted branch.
    """

    def emit(context: Any, builder: Any, sig: Any, args: Any) -> Any:
        pair = emit_element_pointer(context, builder, starts, args[1], args[2], INT64(2))
        bounds = cgutils.alloca_once(builder, _BOUNDS)
        for side in range(2):
            offset = builder.zext(builder.load(builder.gep(pair, [INT64(side)])), INT64)
            pointer = emit_element_pointer(context, builder, entries, args[0], offset, INT64(0))
            builder.store(pointer, cgutils.gep(builder, bounds, 0, side))
        return bounds

    return _ROW_ITERATOR(entries, starts, types.int64), emit


def _emit_row_next(context: Any, builder: Any, sig: Any, args: Any, result: Any) -> None:
    cursor, end = (cgutils.gep(builder, args[0], 0, side) for side in range(2))
    current = builder.load(cursor)
    result.set_valid(builder.icmp_unsigned("!=", current, builder.load(end)))
    with builder.if_then(result.is_valid()):
        result.yield_(builder.zext(builder.load(current), INT64))
        # Empty inline assembly is free on any processor, but hides the trip count from LLVM.
        identity = ir.FunctionType(current.type, [current.type])
        next_pointer = builder.gep(current, [INT64(1)])
        builder.store(builder.asm(identity, "", "=r,0", [next_pointer], side_effect=False), cursor)


lower_builtin("iternext", _RowIteratorType)(
    imputils.iternext_impl(imputils.RefType.UNTRACKED)(_emit_row_next)
)


def emit_element_pointer(
    context: Any, builder: Any, array_type: Any, value: Any, start: Any, size: Any
) -> Any:
    """Return a pointer to `size` elements of a contiguous array, bounds-checked if enabled."""
    array = context.make_array(array_type)(context, builder, value)
    if context.enable_boundscheck:
        for index in (start, builder.add(start, size)):
            cgutils.do_boundscheck(context, builder, index, builder.add(array.nitems, INT64(1)))
    return builder.gep(array.data, [start])


@inline_kernel
def copy_array(target: Any, source: Any) -> None:
    copy_range(target, 0, source, 0, len(source))


@_declare_float_intrinsic
def fast_max(typing_context: Any, first: Any, second: Any) -> Any:
    """Return the maximum of two floats that are not NaN; unlike `max`, a loop of it vectorises."""

    def emit(context: Any, builder: Any, sig: Any, args: Any) -> Any:
        double = ir.DoubleType()
        function_type = ir.FunctionType(double, [double, double])
        maximum = builder.module.declare_intrinsic("llvm.maxnum", [double], function_type)
        return builder.call(maximum, args, fastmath=("nnan", "nsz"))

    return types.float64(types.float64, types.float64), emit
