"""Keeping a run's mutations of its arguments from reaching later runs."""

import io
import pickle
import types
from pathlib import Path
from typing import Any

import numpy as np

_MAX_SMALL_BYTES = 1 << 14
_CHECKED_RUN_COUNT = 3
_IMMUTABLE_TYPES = frozenset({type(None), bool, int, float, str, bytes, range, type(Path())})
_SHARED_TYPES = (type, types.FunctionType, types.BuiltinFunctionType, types.ModuleType, np.memmap)


class ArgumentIsolator:
    """Provides instances and parameter values in their original state.

    A small value is copied for each run. A large one is checked after its first runs, and copied
    only once a mutation was seen. A value that cannot be pickled is shared.
    """

    def __init__(self) -> None:
        self._entries: dict[int, _Entry] = {}
        self._unchecked: list[_Entry] = []

    def provide(self, value: Any, *, is_loaded: bool = False) -> Any:
        """Return ``value`` or a copy. ``is_loaded`` marks a result of ``load``."""
        if type(value) in _IMMUTABLE_TYPES:
            return value
        if (entry := self._entries.get(id(value))) is None:
            entry = self._entries[id(value)] = _Entry(value, is_loaded)
        if entry.snapshot is None:
            return value
        if entry.must_copy:
            return entry.snapshot.create_copy()
        self._unchecked.append(entry)
        return entry.working_value

    def check_mutations(self) -> None:
        """Check the values that were provided since the last call."""
        while self._unchecked:
            self._unchecked.pop().check_mutation()


class _Snapshot(pickle.Pickler):
    """A pickle that refers to code, handles and read-only arrays instead of copying them."""

    def __init__(self, value: Any) -> None:
        stream = io.BytesIO()
        super().__init__(stream, pickle.HIGHEST_PROTOCOL)
        self._shared: list[Any] = []
        self.dump(value)
        self.clear_memo()
        self.data = stream.getvalue()

    def reducer_override(self, obj: Any) -> Any:
        if obj is _SharedReference or not _is_shared(obj):
            return NotImplemented
        self._shared.append(obj)
        return _SharedReference, (len(self._shared) - 1,)

    def create_copy(self) -> Any:
        return _SnapshotReader(self.data, self._shared).load()


class _SharedReference:
    """The only global in a snapshot. It stands for a lookup in the list of shared objects."""


class _SnapshotReader(pickle.Unpickler):
    def __init__(self, data: bytes, shared: list[Any]) -> None:
        super().__init__(io.BytesIO(data))
        self._shared = shared

    def find_class(self, module_name: str, name: str) -> Any:
        return self._shared.__getitem__


class _Entry:
    """The state of one value. ``snapshot`` is None if the value is shared without checks."""

    def __init__(self, value: Any, is_loaded: bool) -> None:
        self._original = self.working_value = value
        self.must_copy, self._check_count = False, 0
        self.snapshot = None if _is_immutable(value) else _take_snapshot(value)
        if self.snapshot is None:
            return
        self._is_small = len(self.snapshot.data) <= _MAX_SMALL_BYTES
        self._expected_data = self.snapshot.data
        # A copy could break a loaded object, or one that is compared by identity.
        if not is_loaded and any("__eq__" in vars(base) for base in type(value).__mro__[:-1]):
            self.must_copy = self._is_small
            if not self._is_small:
                self.working_value = self.snapshot.create_copy()
                self._expected_data = _Snapshot(self.working_value).data

    def check_mutation(self) -> None:
        if self.snapshot is None or self.must_copy:
            return
        self._check_count += 1
        if _serialize(self.working_value) != self._expected_data:
            self.must_copy = True
            if self.working_value is self._original and hasattr(self._original, "__dict__"):
                _restore_attributes(self._original, self.snapshot.create_copy())
        elif self._is_small or self._check_count < _CHECKED_RUN_COUNT:
            return
        else:
            self.snapshot = None
        self.working_value, self._expected_data = None, b""


def _take_snapshot(value: Any) -> _Snapshot | None:
    try:
        snapshot = _Snapshot(value)
        snapshot.create_copy()
    except Exception:  # the user's __reduce__ or __setstate__ may raise anything
        return None
    return snapshot


def _serialize(value: Any) -> bytes | None:
    try:
        return _Snapshot(value).data
    except Exception:  # the run has stored something in it that cannot be pickled
        return None


def _restore_attributes(original: Any, copy: Any) -> None:
    """Undo a mutation of the user's own object, which the result may return."""
    attributes = dict(vars(copy))
    vars(original).clear()
    vars(original).update(attributes)


def _is_immutable(value: Any) -> bool:
    if isinstance(value, tuple | frozenset):
        return all(map(_is_immutable, value))
    return type(value) in _IMMUTABLE_TYPES or isinstance(value, np.number) or _is_shared(value)


def _is_shared(value: Any) -> bool:
    kind = type(value)
    return (
        isinstance(value, _SHARED_TYPES)
        or kind is object
        or kind.__module__.startswith("numba.")  # a copy would lose its compiled code
        or hasattr(kind, "__del__")  # a copy would release the same resource again
        or (isinstance(value, np.ndarray) and not value.flags.writeable)
    )
