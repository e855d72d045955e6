"""The disk cache of kernels, keyed on all sources that a kernel can call.

numba stamps a cached function with its own file alone, so it misses an edit to a callee in another
file. Here the name of the cache directory contains a hash of the packages involved.
"""

# numba's extension points carry no annotations.
# mypy: allow-untyped-calls

import hashlib
import os
import secrets
import shutil
import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any

import platformdirs
from numba.core import caching, config

_MAX_CACHE_DIRECTORIES = 48
_PACKAGE = Path(__file__).parents[1]

_listeners: list[Callable[[], object]] = []


@contextmanager
def on_compile(notify: Callable[[], object]) -> Iterator[None]:
    """Call `notify` once, as soon as a kernel used in this block is missing from the cache."""
    _listeners.append(notify)
    try:
        yield
    finally:
        with suppress(ValueError):
            _listeners.remove(notify)


def _get_cache_root() -> Path:
    configured = vars(config)["CACHE_DIR"]
    base = Path(configured) / "racing" if configured else platformdirs.user_cache_path("racing")
    return base / "jit"


@cache
def _hash_sources(source: Path) -> str:
    """Hash a file or package by content and relative paths, independently of its location."""
    digest = hashlib.sha256()
    for file in sorted(source.rglob("*.py")) if source.is_dir() else [source]:
        digest.update(file.relative_to(source).as_posix().encode() + file.read_bytes())
    return digest.hexdigest()


def _get_cache_directory(function: Any) -> Path:
    source = Path(function.__code__.co_filename).absolute()
    if package := function.__globals__.get("__package__"):
        source = source.parents[package.count(".")]
    settings = [vars(config)[name] for name in ("BOUNDSCHECK", "OPT")]
    top_level_name = function.__module__.split(".")[0]
    key = f"{_hash_sources(_PACKAGE)} {_hash_sources(source)} {top_level_name} {settings}"
    return _get_cache_root() / f"{source.stem}-{hashlib.sha256(key.encode()).hexdigest()[:20]}"


@cache
def _prepare_directory(directory: Path) -> bool:
    """Create or touch `directory` and evict the least recently used; return False on failure."""
    try:
        directory.mkdir(parents=True, exist_ok=True)
        os.utime(directory)
    except OSError as error:
        warnings.warn(f"compiled code is not cached ({error}); set NUMBA_CACHE_DIR", stacklevel=1)
        return False
    with suppress(FileNotFoundError):  # another process is evicting too
        directories = [entry for entry in directory.parent.iterdir() if entry.is_dir()]
        for old in sorted(directories, key=os.path.getmtime)[:-_MAX_CACHE_DIRECTORIES]:
            shutil.rmtree(old, ignore_errors=True)
    return True


@cache
def _get_compile_lock(process_id: int) -> Any:
    """Return this process's only lock; it is re-entrant, so nested kernels cannot deadlock."""
    from filelock import FileLock

    # Two hex digits bound the number of lock files, yet keep most installed versions apart.
    return FileLock(_get_cache_root() / f"{_hash_sources(_PACKAGE)[:2]}.lock")


class _SourceHashLocator(caching._CacheLocator):
    def __init__(self, function: Any, file: str) -> None:
        self._function, self._py_file = function, file
        self._directory = _get_cache_directory(function)

    def get_cache_path(self) -> str:
        return str(self._directory)

    def get_source_stamp(self) -> bytes:
        # The directory is named once in a process, which would miss a module edited and reloaded.
        return hashlib.sha256(Path(self._py_file).read_bytes()).digest()

    def get_disambiguator(self) -> str:
        return f"{self._function.__module__}-{self._function.__code__.co_firstlineno}"


class _KernelCacheImpl(caching.CompileResultCacheImpl):
    def __init__(self, function: Any) -> None:
        # Not super().__init__: NUMBA_CACHE_LOCATOR_CLASSES would replace the locator with one
        # that ignores callees, and so loads stale code.
        code = function.__code__
        self._lineno = code.co_firstlineno
        self._locator = _SourceHashLocator(function, code.co_filename)
        name = f"{Path(code.co_filename).stem}.{function.__qualname__}"
        self._filename_base = self.get_filename_base(name, getattr(sys, "abiflags", ""))


class _UniqueNameCacheFile(caching.IndexDataCacheFile):
    def _data_name(self, number: int) -> str:
        # With sequential numbers, unlocked writers could save two signatures under one name.
        return f"{Path(self._index_name).stem}.{secrets.token_hex(8)}.nbc"


class KernelCache(caching.FunctionCache):
    """A kernel's cache. On a miss it takes the compile lock, until `lock_stack` is closed."""

    _impl_class = _KernelCacheImpl
    lock_stack: ExitStack

    def __init__(self, function: Any) -> None:
        super().__init__(function)
        source_stamp = self._impl.locator.get_source_stamp()
        self._cache_file = _UniqueNameCacheFile(
            self.cache_path, self._impl.filename_base, source_stamp
        )

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        if not _prepare_directory(Path(self.cache_path)):
            self.disable()
        if (result := super().load_overload(sig, target_context)) is not None:
            return result
        while _listeners:
            _listeners.pop()()
        if self._enabled:
            # The lock only avoids duplicate work, so a file system without locks is usable.
            with suppress(OSError, NotImplementedError):
                self.lock_stack.enter_context(_get_compile_lock(os.getpid()))
        # The process that held the lock has probably compiled this kernel.
        return super().load_overload(sig, target_context)
