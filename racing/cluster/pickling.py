"""Pickles whose absolute paths can be redirected to the copies on another machine."""

import io
import os
import pickle
import sys
from collections.abc import Sequence
from pathlib import Path, PurePath
from types import ModuleType
from typing import Any

from racing.execution.bundle import StudyPickler, load_study_pickle

_MAX_PATH_LENGTH = 4096
_INTERPRETER_TAG, _PATH_TAG, _STRING_TAG = b"x", b"p", b"t"


class RelocatablePickle:
    """A pickled value and what it refers to.

    Parameters
    ----------
    by_value
        Modules whose functions and classes are pickled as code instead of by name.

    Attributes
    ----------
    strings
        Every string and path in the value, any of which may name a file.
    modules
        The names of the modules that it refers to, or that its functions may import.
    """

    def __init__(self, value: Any, by_value: Sequence[ModuleType] = ()) -> None:
        stream = io.BytesIO()
        pickler = _RelocatingPickler(stream, by_value)
        pickler.dump(value)
        self.data, self.strings, self.modules = stream.getvalue(), pickler.strings, pickler.modules


def load_relocated(data: bytes, mirror_root: str) -> Any:
    return load_study_pickle(_RelocatingUnpickler(io.BytesIO(data), mirror_root))


def relocate_path(path: str, mirror_root: str) -> str:
    """Return the copy of an absolute path below ``mirror_root``, or ``path`` if there is none."""
    normalized = os.path.normpath(path)
    if not normalized.strip(os.sep) or not os.path.exists(mirror_root + normalized):
        return path
    return mirror_root + normalized + os.sep * path.endswith(os.sep)


class _RelocatingPickler(StudyPickler):
    def __init__(self, stream: io.BytesIO, by_value: Sequence[ModuleType]) -> None:
        super().__init__(stream, by_value)
        self.strings: set[str | PurePath] = set()

    def persistent_id(self, obj: Any) -> bytes | None:
        if not (type(obj) is str or isinstance(obj, Path)):
            return None
        text = str(obj)
        if len(text) >= _MAX_PATH_LENGTH or not text.isprintable():
            return None
        self.strings.add(obj)
        if obj == sys.executable:
            return _INTERPRETER_TAG
        if not os.path.isabs(text):
            return None
        return (_PATH_TAG if isinstance(obj, Path) else _STRING_TAG) + text.encode()


class _RelocatingUnpickler(pickle.Unpickler):
    def __init__(self, stream: io.BytesIO, mirror_root: str) -> None:
        super().__init__(stream)
        self._mirror_root = mirror_root

    def persistent_load(self, pid: bytes) -> str | Path:
        if pid == _INTERPRETER_TAG:
            return sys.executable
        text = relocate_path(pid[1:].decode(), self._mirror_root)
        return Path(text) if pid.startswith(_PATH_TAG) else text
