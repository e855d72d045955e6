"""SIMD for kernels: aligned arrays, integer vectors with +, − and ×, and comparison masks.

On rows that are a few vectors long, a loop vectorised by LLVM spends most of its time on overlap
checks and remainders. LLVM maps these vectors to the registers that the processor has. Arithmetic
wraps around in the array's dtype.
"""

# numba's extension points carry no annotations.
# mypy: allow-untyped-calls, allow-untyped-decorators

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable
from numpy.typing import DTypeLike

from controllers.compilation.intrinsics import INT64, declare_intrinsic, emit_element_pointer
from controllers.compilation.memory import Array

LANE_COUNT = 16
BLOCK_SIZE = 16  # Most occurrence lists of a SAT formula fit in one block.
_CACHE_LINE_BYTES = 64

_declare_vector_intrinsic: Callable[[Any], Callable[..., Any]] = intrinsic


def allocate_aligned(shape: tuple[int, ...], dtype: DTypeLike) -> Array:
    """Allocate zeros aligned to a cache line; a vector load across two lines is twice as slow."""
    byte_count = int(np.prod(shape)) * np.dtype(dtype).itemsize
    buffer = np.zeros(byte_count + _CACHE_LINE_BYTES, np.uint8)
    offset = -buffer.ctypes.data % _CACHE_LINE_BYTES
    return buffer[offset : offset + byte_count].view(dtype).reshape(shape)


def allocate_padded(shape: tuple[int, ...], dtype: DTypeLike) -> Array:
    """Allocate aligned zeros whose last axis is padded to a multiple of `LANE_COUNT`."""
    return allocate_aligned((*shape[:-1], -(-shape[-1] // LANE_COUNT) * LANE_COUNT), dtype)


class _VectorType(types.Type):
    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        super().__init__(f"Vector({dtype})")


@register_model(_VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(
            manager, numba_type, ir.VectorType(ir.IntType(numba_type.dtype.bitwidth), LANE_COUNT)
        )


def _emit_vector_pointer(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    """Return a vector pointer to ``array[index]``; with bounds checking, both ends are checked."""
    numba_type, index_type = signature.args[:2]
    array = context.make_array(numba_type)(context, builder, arguments[0])
    index = [
        context.cast(builder, value, source, types.intp)
        for value, source in zip(
            cgutils.unpack_tuple(builder, arguments[1]), index_type, strict=True
        )
    ]
    check_bounds = context.enable_boundscheck
    if check_bounds:
        last = [*index[:-1], builder.add(index[-1], index[-1].type(LANE_COUNT - 1))]
        cgutils.get_item_pointer(context, builder, numba_type, array, last, boundscheck=True)
    first = cgutils.get_item_pointer(
        context, builder, numba_type, array, index, boundscheck=check_bounds
    )
    return builder.bitcast(
        first, context.get_value_type(_VectorType(numba_type.dtype)).as_pointer()
    )


@_declare_vector_intrinsic
def load_vector(typing_context: Any, array: Any, index: Any) -> Any:
    """Load the `LANE_COUNT` elements that start at `index`, a tuple of non-negative integers."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_emit_vector_pointer(context, builder, signature, arguments), align=1)

    return _VectorType(array.dtype)(array, index), emit


@_declare_vector_intrinsic
def store_vector(typing_context: Any, array: Any, index: Any, vector: Any) -> Any:
    """Store `vector` at `index`; the inverse of `load_vector`."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.store(
            arguments[2], _emit_vector_pointer(context, builder, signature, arguments), align=1
        )

    return types.none(array, index, vector), emit


def emit_broadcast(builder: Any, scalar: Any, vector_type: Any) -> Any:
    """Return an LLVM vector of `vector_type` with `scalar` in every lane."""
    first = builder.insert_element(vector_type(None), scalar, INT64(0))
    zero_indices = ir.VectorType(ir.IntType(32), vector_type.count)(None)
    return builder.shuffle_vector(first, first, zero_indices)


def _register_operator(function: Any, instruction: str) -> None:
    """Define `function` for a vector on the left and a vector or an integer on the right."""

    @type_callable(function)
    def infer_type(context: Any) -> Any:
        return lambda left, right: left if isinstance(left, _VectorType) else None

    @lower_builtin(function, _VectorType, types.Any)
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        (left_type, right_type), (left, right) = signature.args, arguments
        if right_type != left_type:
            scalar = context.cast(builder, right, right_type, left_type.dtype)
            right = emit_broadcast(builder, scalar, left.type)
        return getattr(builder, instruction)(left, right)


_register_operator(operator.add, "add")
_register_operator(operator.sub, "sub")
_register_operator(operator.mul, "mul")


@declare_intrinsic
def compute_less_mask(typing_context: Any, array: Any, word: Any, bound: Any) -> Any:
    """Return a word whose bit i is ``array[64 * word + i] < bound``."""

    def emit(context: Any, builder: Any, sig: Any, args: Any) -> Any:
        values, word, bound = args
        start = emit_element_pointer(
            context, builder, array, values, builder.mul(word, INT64(64)), INT64(64)
        )
        vector = ir.VectorType(bound.type, 64)
        lanes = builder.load(builder.bitcast(start, vector.as_pointer()), align=1)
        return _emit_less_than_mask(builder, array, lanes, bound)

    return types.int64(array, types.int64, array.dtype), emit


@declare_intrinsic
def gather_less_mask(typing_context: Any, array: Any, indices: Any, start: Any, bound: Any) -> Any:
    """Return a word whose bit i < `BLOCK_SIZE` is ``array[indices[start + i]] < bound``."""

    def emit(context: Any, builder: Any, sig: Any, args: Any) -> Any:
        block = emit_element_pointer(context, builder, indices, args[1], args[2], INT64(BLOCK_SIZE))
        lanes = ir.VectorType(args[3].type, BLOCK_SIZE)(None)
        for lane in map(INT64, range(BLOCK_SIZE)):
            index = builder.zext(builder.load(builder.gep(block, [lane])), INT64)
            entry = builder.load(
                emit_element_pointer(context, builder, array, args[0], index, INT64(1))
            )
            lanes = builder.insert_element(lanes, entry, lane)
        return _emit_less_than_mask(builder, array, lanes, args[3])

    return types.int64(array, indices, types.int64, array.dtype), emit


def _emit_less_than_mask(builder: Any, array: Any, lanes: Any, bound: Any) -> Any:
    size = lanes.type.count
    bounds = emit_broadcast(builder, bound, lanes.type)
    compare = builder.icmp_signed if array.dtype.signed else builder.icmp_unsigned
    return builder.zext(builder.bitcast(compare("<", lanes, bounds), ir.IntType(size)), INT64)
