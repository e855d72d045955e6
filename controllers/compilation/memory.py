"""Mutable records that Python and compiled code share through a single pointer.

A tuple of arrays is copied and reference-counted at every call, which costs more than a
controller's arithmetic. A kernel receives a `Memory` as one machine word and borrows its arrays.

Every `Memory` has the same calling convention, so a `CompiledMethod` can erase the type of the
part that it calls: solvers compile once for all controllers, and only parts in use are compiled.
"""

# numba's extension points carry no annotations.
# mypy: allow-untyped-calls, allow-untyped-decorators

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any

import numba
import numpy as np
from numba.core import cgutils, imputils, types
from numba.core.typing import templates
from numba.extending import NativeValue, lower_builtin, models, register_model, unbox
from numba.np.numpy_support import as_dtype
from numpy.typing import NDArray

from controllers.compilation.intrinsics import INT64

Array = NDArray[Any]
FloatArray = NDArray[np.float64]
Float32Array = NDArray[np.float32]


class Memory:
    """Numbers, NumPy arrays and other memories, accessed as attributes in Python and kernels.

    Numbers are assignable and keep their initial type. Arrays are modified in place. A field whose
    name starts with an underscore is visible only to Python. Compiled code borrows a memory, so
    Python must hold a reference to it for as long as it is used.
    """

    def __init__(self, **fields: Any) -> None:
        layout, references = [], {}
        words: list[int] = []
        for name, value in fields.items():
            if name.startswith("_"):
                references[name] = value
                continue
            numba_type, content = _encode_field(name, value)
            layout.append((name, numba_type, len(words)))
            words += content
            if not isinstance(value, _NUMBER_TYPES):
                references[name] = value
        block = np.array(words, np.int64)
        vars(self).update(
            references,
            _names=tuple(fields),
            _block=block,
            _address=block.ctypes.data,
            _numba_type_=_get_memory_type(tuple(layout)),
        )

    def __getattr__(self, name: str) -> Any:
        return self._get_scalar_view(name).item()

    def __setattr__(self, name: str, value: float) -> None:
        self._get_scalar_view(name)[0] = value

    def _get_scalar_view(self, name: str) -> Any:
        numba_type, offset = vars(self)["_numba_type_"].fields.get(name, (None, 0))
        if numba_type is None or name in vars(self):
            raise AttributeError(f"{type(self).__name__} has no numeric field {name!r}")
        return self._block[offset : offset + 1].view(numba_type.name)

    def __reduce__(self) -> tuple[Any, ...]:
        fields = {name: getattr(self, name) for name in self._names}
        return _unpickle_memory, (type(self), fields)


def _unpickle_memory(cls: type[Memory], fields: dict[str, Any]) -> Memory:
    memory = cls.__new__(cls)
    for name, value in fields.items():
        if isinstance(value, np.ndarray):  # Ray deserialises arrays as read-only views
            fields[name] = np.require(value, requirements="W")
    Memory.__init__(memory, **fields)
    return memory


@dataclass(frozen=True)
class CompiledMethod:
    """A field that kernels can call: ``function(memory, *arguments)``, by its address."""

    function: Callable[..., Any]
    memory: Memory
    signature: Any
    """The numba signature without the first argument."""


_INTEGER_TYPES = (int, np.integer, np.bool_)
_NUMBER_TYPES = (*_INTEGER_TYPES, float, np.floating)


def _encode_field(name: str, value: Any) -> tuple[Any, list[int]]:
    """Return the numba type of a field and the 64-bit words that represent `value`."""
    if isinstance(value, _INTEGER_TYPES):
        return types.int64, [int(value)]
    if isinstance(value, _NUMBER_TYPES):
        return types.float64, [int(np.float64(value).view(np.int64))]
    if isinstance(value, np.ndarray) and value.flags.c_contiguous:
        return _get_array_type(value.dtype, value.ndim), [value.ctypes.data, *value.shape]
    if isinstance(value, Memory):
        return value._numba_type_, [value._address]
    if isinstance(value, CompiledMethod):
        numba_type, address = _compile_method(
            value.function, value.memory._numba_type_, value.signature
        )
        return numba_type, [address, value.memory._address]
    raise TypeError(f"field {name!r} must be a number, a contiguous array or a Memory: {value!r}")


@cache
def _get_array_type(dtype: np.dtype[Any], dimensions: int) -> Any:
    return types.Array(numba.from_dtype(dtype), dimensions, "C")


@cache
def _compile_method(function: Any, memory: Any, signature: Any) -> tuple[Any, int]:
    if not hasattr(function, "overloads"):
        raise TypeError(f"{function.__qualname__} must be decorated with controllers.kernel")
    arguments = (memory, *signature.args)
    function.compile(signature.return_type(*arguments))
    compiled = function.overloads[arguments]
    if compiled.signature.return_type != signature.return_type:
        raise TypeError(f"{function.__qualname__} must return {signature.return_type}")
    address = compiled.library.get_pointer_to_function(compiled.fndesc.llvm_func_name)
    return _MethodType(signature), address


class _MemoryType(types.Type):
    def __init__(self, layout: tuple[tuple[str, Any, int], ...]) -> None:
        self.fields = {name: (numba_type, offset) for name, numba_type, offset in layout}
        super().__init__(
            f"Memory({', '.join(f'{name}: {numba_type}' for name, numba_type, _ in layout)})"
        )


_get_memory_type = cache(_MemoryType)


class _MethodType(types.Callable):
    def __init__(self, signature: Any) -> None:
        self.arguments, self.return_type = signature.args, signature.return_type
        super().__init__(f"CompiledMethod({signature})")

    def get_call_type(self, context: Any, args: Any, kws: Any) -> Any:
        return templates.signature(self.return_type, *self.arguments, recvr=self)

    def get_call_signatures(self) -> Any:
        return [self.return_type(*self.arguments)], False

    def get_impl_key(self, sig: Any) -> Any:
        return _MethodType


@register_model(_MemoryType)
@register_model(_MethodType)
class _PointerModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, INT64.as_pointer())


@unbox(_MemoryType)
def _unbox_memory(numba_type: Any, memory: Any, c: Any) -> Any:
    address = c.pyapi.object_getattr_string(memory, "_address")
    pointer = c.builder.bitcast(c.pyapi.long_as_voidptr(address), INT64.as_pointer())
    c.pyapi.decref(address)
    return NativeValue(pointer)


@templates.infer_getattr
class _MemoryAttributes(templates.AttributeTemplate):
    key = _MemoryType

    def generic_resolve(self, memory: Any, name: str) -> Any:  # type: ignore[override]
        return memory.fields[name][0] if name in memory.fields else None


def _get_field_pointer(builder: Any, block: Any, offset: int, content: Any = INT64) -> Any:
    return builder.bitcast(builder.gep(block, [INT64(offset)]), content.as_pointer())


@imputils.lower_getattr_generic(_MemoryType)
def _get_field(context: Any, builder: Any, memory: Any, block: Any, name: str) -> Any:
    numba_type, offset = memory.fields[name]
    if isinstance(numba_type, _MethodType):
        return _get_field_pointer(builder, block, offset)
    if not isinstance(numba_type, types.Array):
        return builder.load(
            _get_field_pointer(builder, block, offset, context.get_value_type(numba_type))
        )
    return _load_array(context, builder, numba_type, block, offset)


def _load_array(context: Any, builder: Any, array_type: Any, block: Any, offset: int) -> Any:
    """Build a borrowed array as a value; numba's `populate_array` emits several times more IR."""
    model = context.data_model_manager[array_type]
    item_size = INT64(as_dtype(array_type.dtype).itemsize)
    array = model.get_value_type()(None)
    position = model.get_field_position
    data_type = array.type.elements[position("data")]
    data = builder.load(_get_field_pointer(builder, block, offset, data_type))
    array = builder.insert_value(array, data, position("data"))
    array = builder.insert_value(array, item_size, position("itemsize"))
    item_count, stride = INT64(1), item_size
    for axis in reversed(range(array_type.ndim)):
        extent = builder.load(_get_field_pointer(builder, block, offset + 1 + axis))
        array = builder.insert_value(array, extent, [position("shape"), axis])
        array = builder.insert_value(array, stride, [position("strides"), axis])
        item_count, stride = builder.mul(item_count, extent), builder.mul(stride, extent)
    return builder.insert_value(array, item_count, position("nitems"))


@imputils.lower_setattr_generic(_MemoryType)
def _set_field(context: Any, builder: Any, sig: Any, args: Any, name: str) -> None:
    numba_type, offset = sig.args[0].fields[name]
    if numba_type not in (types.int64, types.float64):
        raise TypeError(f"field {name!r} cannot be replaced; change it in place")
    value = context.cast(builder, args[1], sig.args[1], numba_type)
    builder.store(value, _get_field_pointer(builder, args[0], offset, value.type))


@lower_builtin(_MethodType, _MethodType, types.VarArg(types.Any))
def _call_method(context: Any, builder: Any, sig: Any, args: Any) -> Any:
    # The method's type substitutes for that of its memory: both are pointers to words.
    convention = context.call_conv
    function_type = convention.get_function_type(sig.return_type, sig.args)
    function = builder.load(_get_field_pointer(builder, args[0], 0, function_type.as_pointer()))
    memory = builder.load(_get_field_pointer(builder, args[0], 1, INT64.as_pointer()))
    status, result = convention.call_function(
        builder, function, sig.return_type, sig.args, [memory, *args[1:]]
    )
    with cgutils.if_unlikely(builder, status.is_error):
        convention.return_status_propagate(builder, status)
    return result
