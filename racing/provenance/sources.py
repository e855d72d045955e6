"""The user's own Python files: those that are neither installed nor part of this package."""

import ast
import contextlib
import dis
import functools
import os
import site
import sys
import sysconfig
from collections.abc import Iterable, Iterator
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path, PurePath
from types import CodeType, FunctionType

STUDY_MODULE = "__study__"
SCRIPT_MODULES = ("__main__", STUDY_MODULE)
PACKAGE_PREFIX = os.path.realpath(Path(__file__).parents[1]) + os.sep
_SITE_PREFIXES = tuple(
    os.path.realpath(directory) + os.sep
    for directory in (*site.getsitepackages(), site.getusersitepackages())
)
_STDLIB_PREFIXES = tuple(
    os.path.realpath(sysconfig.get_path(name)) + os.sep for name in ("stdlib", "platstdlib")
)


@functools.lru_cache(maxsize=4096)
def is_user_file(file: str | None) -> bool:
    if not file or file.startswith("<") or file in ("built-in", "frozen"):
        return False
    path = os.path.realpath(file)
    is_library = path.startswith((PACKAGE_PREFIX, *_STDLIB_PREFIXES))
    return not is_library and find_installed_package(path) is None


def find_installed_package(real_path: str) -> str | None:
    """Return the top-level name of the installed package that contains a file, if any does."""
    for prefix in _SITE_PREFIXES:
        if real_path.startswith(prefix):
            return real_path[len(prefix) :].partition(os.sep)[0].partition(".")[0]
    _, separator, rest = real_path.rpartition(f"{os.sep}site-packages{os.sep}")
    return rest.partition(os.sep)[0].partition(".")[0] if separator else None


def is_data_directory(name: str | PurePath) -> bool:
    """Return whether a text or path in an instance stands for the files of a directory.

    A bare word does not, nor does the working directory or an ancestor, such as the text ``"/"``.
    """
    is_path = isinstance(name, PurePath) or os.sep in name
    return is_path and os.path.isdir(name) and not Path.cwd().is_relative_to(os.path.abspath(name))


def find_user_modules(names: Iterable[str] = (), script: Path | None = None) -> dict[str, Path]:
    """Return the user's files among those of `find_imported_modules`."""
    modules = find_imported_modules(names, script).items()
    return {name: path for name, path in modules if is_user_file(str(path))}


def find_imported_modules(names: Iterable[str], script: Path | None) -> dict[str, Path]:
    """Return the files of these modules, and of all that ``script`` and the user's modules import.

    Imports are read from the source, so those inside functions count and nothing is executed.
    """
    files: dict[str, Path] = {}
    pending = [*names, *(list_source_imports(script.read_bytes(), "") if script else ())]
    visited = {"", *SCRIPT_MODULES}
    while pending:
        if (name := pending.pop()) in visited:
            continue
        visited.add(name)
        pending.append(name.rpartition(".")[0])
        if (spec := _find_spec(name)) is not None and spec.origin and spec.has_location:
            files[name] = path = Path(spec.origin)
            if path.suffix == ".py" and is_user_file(spec.origin) and path.is_file():
                pending += list_source_imports(path.read_bytes(), spec.parent or "")
    return dict(sorted(files.items()))


def list_function_imports(function: FunctionType) -> list[str]:
    """Return the modules that a function may import. A function from a prompt has no source."""
    package = function.__globals__.get("__package__") or ""
    return list(_read_code_imports(function.__code__, package))


def _find_spec(name: str) -> ModuleSpec | None:
    spec: ModuleSpec | None = getattr(sys.modules.get(name), "__spec__", None)
    if spec is not None:
        return spec
    parent, _, last_part = name.rpartition(".")
    if not parent:
        return PathFinder.find_spec(name)
    if (package := _find_spec(parent)) is None or not package.submodule_search_locations:
        return None
    # With the full name, a namespace package would look for its parent in sys.modules.
    spec = PathFinder.find_spec(last_part, list(package.submodule_search_locations))
    if spec is not None:
        spec.name = name
    return spec


@functools.cache
def list_source_imports(source: bytes, package: str) -> tuple[str, ...]:
    """Return the modules that a file of ``package`` may import."""
    names: list[str] = []
    with contextlib.suppress(SyntaxError):  # the import reports it
        for node in ast.walk(ast.parse(source)):
            if isinstance(node, ast.Import):
                names += (alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                members = [alias.name for alias in node.names]
                names += _resolve_import(package, node.level, members, node.module)
    return tuple(names)


def _read_code_imports(code: CodeType, package: str) -> Iterator[str]:
    steps = [step for step in dis.get_instructions(code) if step.opname != "EXTENDED_ARG"]
    for level, members, step in zip(steps, steps[1:], steps[2:], strict=False):
        if step.opname == "IMPORT_NAME":
            yield from _resolve_import(package, level.argval, members.argval or (), step.argval)
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _read_code_imports(constant, package)


def _resolve_import(
    package: str, level: int, members: Iterable[str], name: str | None
) -> list[str]:
    """Return the module of a ``from`` import, and its members, which may be modules too."""
    base = package.rsplit(".", level - 1)[0] if level else ""
    module = ".".join(filter(None, [base, name]))
    return [module, *(f"{module}.{member}" for member in members)]
