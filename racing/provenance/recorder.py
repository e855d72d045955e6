"""Observing the files, environment variables and packages that the user's code uses."""

import contextlib
import functools
import os
import shutil
import stat
import sys
import time
from collections.abc import Iterator, Mapping
from types import FrameType
from typing import Any, NamedTuple

from racing.provenance.sources import (
    PACKAGE_PREFIX,
    STUDY_MODULE,
    find_installed_package,
    is_user_file,
)
from racing.runs import Outcome

Signature = tuple[int, int]  # a file's size and modification time
Resource = tuple[str, str]  # ("file", absolute path), ("env", name) or ("package", top-level name)

_WRITE_FLAGS = os.O_WRONLY | os.O_RDWR
_IMPORT_MODULES = ("importlib._bootstrap_external", "_frozen_importlib_external")
_find_program = functools.lru_cache(maxsize=256)(shutil.which)
_active_recorders: list["DependencyRecorder"] = []


class Dependencies(NamedTuple):
    """What code used since the previous report of its process.

    Attributes
    ----------
    inputs
        A file has the signature that it had when it was read, unless it is a shipped copy.
    outputs
        What the code wrote itself.
    fresh_inputs
        Files that had been modified during the run that read them, as by its child process.
    """

    inputs: dict[Resource, Signature | None]
    outputs: set[Resource]
    fresh_inputs: frozenset[Resource] = frozenset()


class ObservedOutcome(Outcome):
    """An outcome that carries dependencies, so that executors forward both as one report."""

    dependencies: list[Dependencies]


def attach_dependencies(outcome: Outcome, dependencies: Dependencies | None) -> Outcome:
    if dependencies is None:
        return outcome
    observed = ObservedOutcome(*outcome)
    later = outcome.dependencies if isinstance(outcome, ObservedOutcome) else []
    observed.dependencies = [dependencies, *later]
    return observed


def read_signature(path: str) -> Signature | None:
    """Return the signature of a regular file, and None for any other path."""
    try:
        status = os.stat(path)
    except (OSError, ValueError):
        return None
    return (status.st_size, status.st_mtime_ns) if stat.S_ISREG(status.st_mode) else None


class DependencyRecorder:
    """A reusable context manager that records what this process uses while it is entered."""

    def __init__(self) -> None:
        _install_hooks()
        self._known_inputs: dict[Resource, Signature | None] = {}
        self._known_outputs: set[Resource] = set()
        self._inputs: dict[Resource, Signature | None] = {}
        self._outputs: set[Resource] = set()
        self._fresh_inputs: set[Resource] = set()

    def __enter__(self) -> None:
        self._entered_at = time.time_ns()
        _active_recorders.append(self)

    def __exit__(self, *exception: object) -> None:
        _active_recorders.remove(self)

    def take_dependencies(self, path_map: Mapping[str, str] | None = None) -> Dependencies | None:
        """Return what is new since the last call. ``path_map`` replaces leading directories."""
        if not (self._inputs or self._outputs):
            return None
        inputs, outputs, fresh_inputs = self._inputs, self._outputs, self._fresh_inputs
        self._inputs, self._outputs, self._fresh_inputs = {}, set(), set()
        for resource in outputs - self._known_inputs.keys():
            if resource[0] == "file" and read_signature(resource[1]) is None:  # a temporary file
                outputs.remove(resource)
                self._known_outputs.remove(resource)
        if path_map:  # the driver cannot check the variables and packages of another machine
            inputs = {resource: None for resource in inputs if resource[0] == "file"}
        if not (inputs or outputs):
            return None
        relocate = functools.partial(_relocate, path_map or {})
        return Dependencies(
            {relocate(item): signature for item, signature in inputs.items()},
            set(map(relocate, outputs)),
            frozenset(map(relocate, fresh_inputs)),
        )

    def add_input(self, resource: Resource, signature: Signature | None, is_code: bool) -> None:
        is_known = self._known_inputs.get(resource, ()) == signature
        if is_known or (resource in self._known_outputs and not is_code):
            return
        if not _is_setup_code(is_code):
            self._known_inputs[resource] = self._inputs[resource] = signature
            if signature is not None and _is_modified_since(signature, self._entered_at):
                self._fresh_inputs.add(resource)

    def add_output(self, resource: Resource) -> None:
        if resource not in self._known_outputs and not _is_setup_code(is_code=False):
            self._known_outputs.add(resource)
            self._outputs.add(resource)


def _is_modified_since(signature: Signature, start_ns: int) -> bool:
    # Timestamps come from a clock that lags by up to one kernel tick.
    return start_ns - 10_000_000 <= signature[1] <= time.time_ns()


def _relocate(path_map: Mapping[str, str], resource: Resource) -> Resource:
    kind, name = resource
    for prefix in sorted(path_map, key=len, reverse=True):
        if kind == "file" and name.startswith(prefix + os.sep):
            return kind, path_map[prefix] + name[len(prefix) :]
    return resource


def _is_setup_code(is_code: bool) -> bool:
    """Return whether this package is being imported, or a study file itself reads data to load.

    The latter may read its budget, for example. The values that it passes on have digests.
    """
    for frame in _walk_stack():
        name = frame.f_globals.get("__name__", "")
        if frame.f_code.co_name == "<module>" and name == STUDY_MODULE:
            return not is_code
        if frame.f_code.co_name == "<module>" and name.startswith("racing."):
            return True
        if name != STUDY_MODULE and is_user_file(frame.f_code.co_filename):
            return False
    return False


def _walk_stack() -> Iterator[FrameType]:
    """Yield the callers' frames, from the innermost to the start of the run."""
    frame: FrameType | None = sys._getframe(1)
    while frame is not None and frame.f_code.co_name != "perform_run":
        yield frame
        frame = frame.f_back


def _is_importing() -> bool:
    return any(frame.f_code.co_name == "<module>" for frame in _walk_stack())


def _record_input(resource: Resource, signature: Signature | None, is_code: bool) -> None:
    for recorder in _active_recorders:
        recorder.add_input(resource, signature, is_code)


def _record_output(resource: Resource) -> None:
    for recorder in _active_recorders:
        recorder.add_output(resource)


@functools.lru_cache(maxsize=1 << 14)
def _identify_file(directory: str, name: str | bytes) -> Resource | None:
    path = os.path.normpath(os.path.join(directory, os.fsdecode(name)))
    if is_user_file(path):
        return None if f"{os.sep}__pycache__{os.sep}" in path else ("file", path)
    real_path = os.path.realpath(path)
    package = None if real_path.startswith(PACKAGE_PREFIX) else find_installed_package(real_path)
    return None if package is None else ("package", package)


def _record_file(path: Any, *, is_written: bool = False, is_code: bool = False) -> None:
    if isinstance(path, int):
        return
    name = os.fspath(path)
    if (resource := _identify_file("" if os.path.isabs(name) else os.getcwd(), name)) is None:
        return
    if resource[0] == "package":
        _record_input(resource, None, is_code=True)
    elif is_written:
        _record_output(resource)
    elif not is_code and resource[1].endswith(".py") and _is_importing():
        return  # a compiler's cache hashes whole packages, including modules that never run
    elif (signature := read_signature(resource[1])) is not None:
        _record_input(resource, signature, is_code)


def _record_program(name: Any, directory: Any, environment: Mapping[str, str] | None) -> None:
    if os.sep in (name := os.fsdecode(name)):
        _record_file(os.path.join(os.fsdecode(directory or ""), name))
    elif path := _find_program(name, path=(environment or os.environ).get("PATH")):
        _record_file(path)


_EVENTS = frozenset(
    ("open", "exec", "import", "ctypes.dlopen", "subprocess.Popen", "os.rename", "os.remove")
)


def _handle_audit_event(event: str, arguments: tuple[Any, ...]) -> None:
    if not _active_recorders or event not in _EVENTS:
        return
    with contextlib.suppress(OSError, TypeError, ValueError):  # the operation itself reports these
        match event, arguments:
            case "open", (path, _, flags):
                reader = sys._getframe(1).f_globals.get("__name__")
                if reader != "tokenize":  # it reads source lines for tracebacks and warnings
                    is_written = bool(flags & _WRITE_FLAGS)
                    _record_file(path, is_written=is_written, is_code=reader in _IMPORT_MODULES)
            case "exec", (code,) if not code.co_filename.startswith("<"):
                _record_file(code.co_filename, is_code=True)
            case ("import", (_, str(path), *_)) | ("ctypes.dlopen", (str(path),)):
                _record_file(path, is_code=True)
            case "subprocess.Popen", (program, _, directory, environment):
                _record_program(program, directory, environment)
            case ("os.rename", (_, path, _, -1)) | ("os.remove", (path, -1)):  # -1: no dir_fd
                _record_file(path, is_written=True)


class _ObservedEnvironment(os._Environ):  # type: ignore[type-arg]
    """The class of ``os.environ``, whose reads raise no audit event."""

    _iterated_keys: dict[str, str]

    def __iter__(self) -> Iterator[str]:
        self._iterated_keys = {key: key for key in super().__iter__()}
        return iter(list(self._iterated_keys))

    def __getitem__(self, key: str) -> Any:
        # A copy of the environment reads every key, as the object that the iteration yielded.
        if _active_recorders and self._iterated_keys.pop(key, None) is not key:
            frame = sys._getframe(1)
            while frame.f_back and frame.f_globals.get("__name__") in ("os", "collections.abc"):
                frame = frame.f_back
            is_script = frame.f_globals.get("__name__") == "__main__"
            if isinstance(key, str) and (is_script or is_user_file(frame.f_code.co_filename)):
                _record_input(("env", key), None, is_code=False)
        return super().__getitem__(key)

    def __setitem__(self, key: str, value: str) -> None:
        super().__setitem__(key, value)
        _record_output(("env", key))


@functools.cache
def _install_hooks() -> None:
    """Install the hooks once. They cannot be removed, and are idle without an active recorder."""
    sys.addaudithook(_handle_audit_event)
    vars(os.environ)["_iterated_keys"] = {}
    os.environ.__class__ = _ObservedEnvironment
