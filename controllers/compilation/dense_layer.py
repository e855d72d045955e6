"""A single-precision vector-matrix product for the dense layers of a small neural network."""

# numba's extension points carry no annotations.
# mypy: allow-untyped-calls

from collections.abc import Callable
from functools import partial
from typing import Any, cast

import numpy as np
from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic

from controllers.compilation.intrinsics import INT64
from controllers.compilation.jit import inline_kernel
from controllers.compilation.memory import Float32Array
from controllers.compilation.simd import allocate_aligned, emit_broadcast

_ACCUMULATOR_COUNT = 128  # held in registers; a narrow layer sums several rows independently
_FMA_FLAGS = ["contract"]


def pad_weights(weights: Float32Array, width: int) -> Float32Array:
    """Return an aligned copy of `weights`, zero-padded to a shape that `add_product` accepts."""
    rows, columns = weights.shape
    result = allocate_aligned((rows + -rows % (_ACCUMULATOR_COUNT // width), width), np.float32)
    result[:rows, :columns] = weights
    return result


@inline_kernel
def apply_relu(units: Float32Array) -> None:
    """Apply ReLU in place, and set the first unit to 1 as the next layer's bias input."""
    for unit in range(len(units)):
        units[unit] = max(units[unit], np.float32(0))
    units[0] = 1


def _emit_product(width: int, context: Any, builder: Any, signature: Any, arguments: Any) -> None:
    """Emit the product; LLVM keeps a plain loop's sums in memory, which is several times slower."""
    start, inputs, weights, outputs = (
        context.make_array(array_type)(context, builder, value)
        for array_type, value in zip(signature.args[:4], arguments, strict=False)
    )
    vector = ir.VectorType(ir.FloatType(), width)
    start, weights, outputs = (
        builder.bitcast(array.data, vector.as_pointer()) for array in (start, weights, outputs)
    )
    accumulators = [
        cgutils.alloca_once_value(builder, vector(None)) for _ in range(_ACCUMULATOR_COUNT // width)
    ]
    # Without AVX-512 the registers hold half of the sums. Two passes give the same result.
    passes = 1 if "+avx512f" in context.codegen().magic_tuple()[-1] else 2
    for offsets in np.array_split(range(len(accumulators)), passes):
        _emit_row_pass(builder, inputs, weights, accumulators, offsets.tolist())
    terms = [builder.load(start, align=4), *map(builder.load, accumulators)]
    while len(terms) > 1:
        terms = [*terms[2:], builder.fadd(*terms[:2])]
    builder.store(terms[0], outputs, align=4)


def _emit_row_pass(
    builder: Any, inputs: Any, weights: Any, accumulators: list[Any], offsets: list[int]
) -> None:
    """Emit one pass. Rows map to `accumulators` round-robin; only those at `offsets` are added."""
    vector = weights.type.pointee
    stride = INT64(len(accumulators))
    with cgutils.for_range_slice(builder, INT64(0), inputs.nitems, stride) as (first_row, _):
        for offset in offsets:
            row, accumulator = builder.add(first_row, INT64(offset)), accumulators[offset]
            value = builder.load(builder.gep(inputs.data, [row]))
            lanes = emit_broadcast(builder, value, vector)
            factors = builder.load(builder.gep(weights, [row]), align=4)
            product = builder.fmul(lanes, factors, flags=_FMA_FLAGS)
            builder.store(
                builder.fadd(builder.load(accumulator), product, flags=_FMA_FLAGS), accumulator
            )


def _add_product(
    context: Any, start: Any, inputs: Any, weights: Any, outputs: Any, width: Any
) -> Any:
    """Set ``outputs[:] = start + inputs @ weights``, for padded `weights` and a literal `width`."""
    signature = types.none(start, inputs, weights, outputs, width)
    return signature, partial(_emit_product, width.literal_value)


add_product = cast(
    Callable[[Float32Array, Float32Array, Float32Array, Float32Array, int], None],
    intrinsic(prefer_literal=True)(_add_product),
)
