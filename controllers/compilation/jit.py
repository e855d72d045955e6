"""The decorators for compiled functions, and the dispatcher that caches them on disk."""

# numba's extension points carry no annotations.
# mypy: allow-untyped-calls

import gc
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from functools import cached_property
from typing import Any, TypeVar, cast, overload

from numba.core import types
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import CPUDispatcher
from numba.extending import typeof_impl

from controllers.compilation.cache import KernelCache
from controllers.compilation.call_types import cache_call_types
from controllers.compilation.callees import CalleeDispatcher

Function = TypeVar("Function", bound=Callable[..., Any])

_OPTIONS = {
    "nopython": True,
    "nogil": True,
    "no_cfunc_wrapper": True,
    # Left unset, these are inherited from whichever caller happens to compile first.
    "fastmath": False,
    "forceinline": False,
    "error_model": "python",
}

_constructors: dict[type, Any] = {}
_is_compiling = ContextVar("is_compiling", default=False)


@overload
def kernel(function: Function, /, **options: Any) -> Function: ...
@overload
def kernel(**options: Any) -> Callable[[Function], Function]: ...
def kernel(function: Any = None, /, **options: Any) -> Any:
    """Compile a function with numba: no GIL, cached on disk, and once for all workers.

    Use it bare, or with options of `numba.njit` such as ``inline="always"``. Any edit to
    `controllers`, or to the top-level package or module of `function`, invalidates the cache.
    """
    if function is None:
        return lambda function: kernel(function, **options)
    return cast(Any, _KernelDispatcher)(function, targetoptions=_OPTIONS | options)


class _KernelDispatcher(CPUDispatcher):
    def __init__(self, function: Any, *args: Any, **kwargs: Any) -> None:
        super().__init__(function, *args, **kwargs)
        file = function.__code__.co_filename
        # Loading from the cache imports the module, which a function pickled by value may lack.
        if file.endswith(".py") and os.path.isfile(file) and function.__module__ in sys.modules:
            self._cache = KernelCache(function)

    @cached_property
    def _callee(self) -> CalleeDispatcher:
        return CalleeDispatcher(self)

    @property
    def _numba_type_(self) -> Any:
        # A caller that is not a kernel may have no cache, so it links to this kernel's cached code.
        return types.Dispatcher(self._callee if _is_compiling.get() else self)

    def __reduce__(self) -> Any:
        # Pickle a package's kernel by name; numba would pickle its code and that of its callees.
        name = self.py_func.__qualname__
        importable = self.py_func.__globals__.get("__package__") and "<" not in name
        return name if importable else super().__reduce__()

    def compile(self, sig: Any) -> Any:
        with global_compiler_lock, _enter_compilation(), ExitStack() as lock_stack:
            self._cache.lock_stack = lock_stack
            return super().compile(sig)


@contextmanager
def _enter_compilation() -> Iterator[None]:
    """Memoise call types and pause garbage collection; the caller holds numba's compiler lock."""
    with ExitStack() as stack:
        if not _is_compiling.get():
            stack.callback(_is_compiling.reset, _is_compiling.set(True))
            stack.enter_context(cache_call_types())
        if gc.isenabled():
            gc.disable()
            stack.callback(gc.enable)
        yield


# For kernels that only borrow arrays from a Memory, and so need no reference counts.
borrowing_kernel = kernel(_nrt=False, error_model="numpy")
inline_kernel = kernel(_nrt=False, error_model="numpy", forceinline=True)


class KernelConstructed(type):
    """Metaclass of a named tuple that is registered with `register_named_tuple`."""


def register_named_tuple(cls: KernelConstructed, numba_type: Any, constructor: Any) -> None:
    """Type instances of `cls` as `numba_type`, and compile calls of `cls` as `constructor`."""
    _constructors[cls] = constructor
    typeof_impl.register(cls, lambda value, context: numba_type)


typeof_impl.register(
    KernelConstructed, lambda cls, context: typeof_impl(_constructors[cls], context)
)
