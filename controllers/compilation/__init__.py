"""Kernel decorators, their disk cache, and every use of numba's and llvmlite's internals.

Only this subpackage depends on interfaces that can change in a minor release of numba.
"""

from controllers.compilation.cache import on_compile
from controllers.compilation.jit import borrowing_kernel, inline_kernel, kernel
from controllers.compilation.memory import Array, CompiledMethod, Float32Array, FloatArray, Memory

__all__ = [
    "Array",
    "CompiledMethod",
    "Float32Array",
    "FloatArray",
    "Memory",
    "borrowing_kernel",
    "inline_kernel",
    "kernel",
    "on_compile",
]
