"""Digests of files and Python objects that are equal from one process to the next."""

import ast
import contextlib
import hashlib
import inspect
import os
import sys
import textwrap
import types
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from racing.errors import StudyError
from racing.provenance.sources import SCRIPT_MODULES, is_data_directory, list_function_imports
from racing.runs import Fingerprintable

_BUDGET_KEYWORDS = {"Study": "budget", "Comparison": "seeds"}  # these may rise on resuming
_RANDOM_GENERATOR_TYPES = {"Random", "Generator", "RandomState"}  # often unseeded
_CONSTANT_MEMBER_TYPES = (int, float, str, property, classmethod, staticmethod)
_MAX_PATH_LENGTH = 4096


def compute_file_digest(path: Path) -> bytes:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").digest()


def compute_text_digest(text: str | bytes) -> str:
    return hashlib.blake2b(os.fsencode(text), digest_size=10).hexdigest()


def compute_source_digest(source: bytes) -> str:
    """Digest Python code without its comments, docstrings, layout and a study's ``budget=``."""
    try:
        return compute_text_digest(_normalize_code(ast.parse(source)))
    except (SyntaxError, ValueError):  # also an extension module
        return compute_text_digest(source)


class Digester:
    """Digests values by content, and functions by their source and the values that they read.

    Parameters
    ----------
    root
        Paths below it count as relative, so that a project can move.

    Attributes
    ----------
    modules
        The names of the modules that the values refer to.
    """

    def __init__(self, root: Path) -> None:
        self.modules: set[str] = set()
        self._root, self._reads_files = str(root), False
        self._memo: dict[tuple[int, bool], tuple[Any, bytes]] = {}

    def compute_digest(self, value: Any, *, read_files: bool = False) -> str:
        """Return a digest. With ``read_files``, a path stands for the content of its file."""
        self._reads_files = read_files
        try:
            return compute_text_digest(self._hash(value))
        except RecursionError:
            raise StudyError(
                f"An object of type {type(value).__name__} in the study is nested too deeply to "
                "fingerprint. Give a name or path as the instance, and build the object in load."
            ) from None
        except OSError as error:
            raise StudyError(f"Cannot read {error.filename}: {error.strerror}.") from None

    def clear_memo(self) -> None:
        """Forget all digests but those of `Fingerprintable` objects, which may cover files."""
        self._memo = {k: v for k, v in self._memo.items() if _is_fingerprintable(v[0])}

    def _hash(self, value: Any) -> bytes:
        if value is None or type(value) in (int, float, bool, complex):
            return f"{value!r};".encode()
        key = id(value), self._reads_files
        if key not in self._memo:
            self._memo[key] = value, b"cycle"  # the reference keeps the id from being reused
            hasher = hashlib.sha256()
            for part in self._encode(value):
                hasher.update(part)
            self._memo[key] = value, hasher.digest()
        return self._memo[key][1]

    def _encode(self, value: Any) -> Iterator[Any]:
        if isinstance(value, str | os.PathLike):
            yield from self._encode_text(value)
        elif isinstance(value, bytes | bytearray):
            yield value
        elif type(value) in (list, tuple):
            yield type(value).__name__.encode()
            is_numeric = set(map(type, value)) <= {int, float}
            yield from [repr(value).encode()] if is_numeric else map(self._hash, value)
        elif type(value) is dict:
            yield b"dict"
            yield from (self._hash(part) for item in value.items() for part in item)
        elif isinstance(value, set | frozenset):
            yield from sorted(map(self._hash, value))
        elif isinstance(value, types.ModuleType):
            yield self._encode_name(value.__name__, "")
        elif value is os.environ:  # the variables that are read are observed one by one
            yield b"environ"
        elif _is_fingerprintable(value):
            yield self._hash(value.get_fingerprint_state())
        elif type(value) is np.ndarray and not value.dtype.hasobject:
            yield from (f"{value.dtype}{value.shape}".encode(), value.tobytes())
        elif isinstance(value, types.FunctionType | type):
            yield from self._encode_definition(value)
        elif isinstance(value, property | classmethod):
            yield self._hash(value.fget if isinstance(value, property) else value.__func__)
        elif callable(value) and hasattr(value, "__wrapped__"):  # compiled or cached
            yield self._hash(value.__wrapped__)
        else:
            yield from self._encode_pickled_state(value)

    def _encode_text(self, value: str | os.PathLike[str]) -> Iterator[bytes]:
        text = str(value)
        if self._reads_files and len(text) < _MAX_PATH_LENGTH and os.path.isfile(text):
            yield compute_file_digest(Path(text))
        elif self._reads_files and is_data_directory(value if isinstance(value, Path) else text):
            yield from map(compute_file_digest, filter(Path.is_file, sorted(Path(text).rglob("*"))))
        else:
            if (text + os.sep).startswith(self._root + os.sep):
                text = text[len(self._root) :]
            yield b"text" + text.encode(errors="replace")

    def _encode_name(self, module: str | None, name: str) -> bytes:
        self.modules.add(module or "")
        return f"{module}.{name}".encode()

    def _encode_definition(self, value: Any) -> Iterator[bytes]:
        yield self._encode_name(value.__module__, value.__qualname__)
        has_module_file = value.__module__ in sys.modules and value.__module__ not in SCRIPT_MODULES
        if has_module_file and "<" not in value.__qualname__:
            return  # the digest of the file, or the version of its package, covers it
        if isinstance(value, type):
            yield self._hash({k: v for k, v in vars(value).items() if _is_declared_member(k, v)})
            yield from (self._hash(base) for base in value.__bases__ if base is not object)
        else:
            yield from self._encode_function(value)

    def _encode_function(self, function: types.FunctionType) -> Iterator[bytes]:
        code = function.__code__
        if function.__module__ == "__main__":  # other modules are searched for imports as files
            self.modules.update(list_function_imports(function))
        yield self._hash(_read_source(function) or _list_instructions(code, function.__doc__))
        values = {"<defaults>": function.__defaults__, "<keywords>": function.__kwdefaults__}
        for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
            with contextlib.suppress(ValueError):  # not yet assigned
                values[name] = cell.cell_contents
        names = sorted(_collect_names(code) & function.__globals__.keys())
        values |= {name: function.__globals__[name] for name in names}
        yield self._hash(
            {k: v for k, v in values.items() if type(v).__name__ not in _RANDOM_GENERATOR_TYPES}
        )

    def _encode_pickled_state(self, value: Any) -> Iterator[bytes]:
        yield self._hash(type(value))
        try:
            state = value.__reduce_ex__(4)
        except Exception:  # such as a lock or a loaded library, of which only the type counts
            return
        for part in [state] if isinstance(state, str) else state[1:]:
            yield self._hash(list(part) if isinstance(part, Iterator) else part)


def _is_fingerprintable(value: Any) -> bool:
    return issubclass(type(value), Fingerprintable)


def _normalize_code(tree: ast.AST) -> str:
    for node in ast.walk(tree):
        match node:
            case ast.Call(ast.Name(name) | ast.Attribute(_, name)) if name in _BUDGET_KEYWORDS:
                node.keywords = [k for k in node.keywords if k.arg != _BUDGET_KEYWORDS[name]]
            case ast.Module() | ast.ClassDef() | ast.FunctionDef() | ast.AsyncFunctionDef():
                if ast.get_docstring(node, clean=False) is not None:
                    del node.body[0]
    return ast.unparse(tree)


def _is_declared_member(name: str, member: Any) -> bool:
    """Distinguish the members in a class's source from Python's own and from private caches."""
    if inspect.isfunction(member) or not name.startswith("_"):
        return True
    return not name.endswith("_") and isinstance(member, _CONSTANT_MEMBER_TYPES)


def _read_source(function: types.FunctionType) -> str | None:
    if function.__name__ == "<lambda>":  # its line holds other code too
        return None
    try:
        return _normalize_code(ast.parse(textwrap.dedent(inspect.getsource(function.__code__))))
    except (OSError, SyntaxError):
        return None


def _list_instructions(code: types.CodeType, docstring: str | None = None) -> list[Any]:
    constants = [_list_instructions(c) if inspect.iscode(c) else c for c in code.co_consts]
    return [code.co_code, code.co_names, [None if c is docstring else c for c in constants]]


def _collect_names(code: types.CodeType) -> set[str]:
    nested = (_collect_names(c) for c in code.co_consts if inspect.iscode(c))
    return set(code.co_names).union(*nested)
