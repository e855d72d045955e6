"""Finding the packages and data files that an experiment needs on another machine."""

import ast
import contextlib
import importlib.metadata
import os
import sys
import tomllib
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path, PurePath

from racing.provenance.sources import is_data_directory, is_user_file, list_source_imports

INSTALLATION_ROOT = Path(__file__).parents[2]  # a clone, or site-packages
_SYSTEM_DIRECTORIES = (
    *(f"{prefix}/{name}" for prefix in ("", "/usr") for name in ("bin", "lib", "lib64", "sbin")),
    *("/dev", "/etc", "/proc", "/sys", os.path.dirname(sys.executable)),
)
_EXCLUDED_DIRECTORIES = {"__pycache__", ".git", ".venv"}
_MAX_JOIN_DEPTH = 3


def make_absolute(path: str | PurePath) -> Path:
    """Symbolic links are not resolved, so a node gets each file under the name that was used."""
    return Path(os.path.abspath(path))


def list_distribution_packages() -> set[str]:
    """Return the top-level packages of Racing's own distribution."""
    names = {"racing"}
    for wheel in importlib.metadata.distributions(name="racing", path=[str(INSTALLATION_ROOT)]):
        names |= {file.parts[0] for file in wheel.files or () if file.parts[1:] == ("__init__.py",)}
    # The metadata of an editable installation list no packages, so read the clone's build settings.
    with contextlib.suppress(FileNotFoundError, KeyError):
        settings = tomllib.loads((INSTALLATION_ROOT / "pyproject.toml").read_text("utf-8"))
        if settings["project"]["name"] == "racing":
            names.update(settings["tool"]["hatch"]["build"]["targets"]["wheel"]["packages"])
    return names


def find_used_packages(
    packages: set[str], module_names: Iterable[str], sources: Iterable[Path]
) -> set[str]:
    """Return ``racing`` and those of ``packages`` that the modules and sources import."""
    used = {"racing"}
    imported = {*module_names, *_list_imports(sources)}
    while new := ({name.partition(".")[0] for name in imported} & packages) - used:
        used |= new
        files = (file for name in new for file in list_files(INSTALLATION_ROOT / name))
        imported = set(_list_imports(files))
    return used


def is_system_file(file: Path) -> bool:
    return any(map(file.is_relative_to, _SYSTEM_DIRECTORIES)) or not is_user_file(str(file))


def list_files(path: Path) -> Iterator[Path]:
    """Yield a file, or the files below a directory."""
    if os.path.isfile(path):
        yield path
    for directory, subdirectories, names in os.walk(path):
        subdirectories[:] = sorted(set(subdirectories) - _EXCLUDED_DIRECTORIES)
        yield from filter(os.path.isfile, (Path(directory, name) for name in sorted(names)))


def find_instance_files(strings: Iterable[str | PurePath]) -> Iterator[Path]:
    """Yield the files that these strings of instances name, directly or by their directory."""
    for string in strings:
        if os.path.isfile(string) or is_data_directory(string):
            yield from list_files(make_absolute(string))


def find_referenced_files(strings: set[str | PurePath], sources: set[Path]) -> Iterator[Path]:
    """Yield the files that ``strings`` and the literals of ``sources`` name, alone or joined.

    So ``HERE / "data" / instance`` is found, and ``f"{instance}.cnf"`` is not.
    """
    sources = {source for source in sources if source.suffix == ".py"}
    paths = {Path.cwd(), *(directory for source in sources for directory in source.parents[:2])}
    relative_paths: defaultdict[str, list[PurePath]] = defaultdict(list)  # by their first part
    for name in map(PurePath, strings.union(_list_string_literals(sources))):
        if name.is_absolute() and name.name:
            paths.add(make_absolute(name))
        elif name.name and name.name != os.pardir:
            relative_paths[name.parts[0]].append(name)
    frontier = paths
    for _ in range(_MAX_JOIN_DEPTH):
        frontier = {p for parent in frontier for p in _join_paths(parent, relative_paths)} - paths
        paths |= frontier
    return (path for path in paths if os.path.isfile(path) and not is_system_file(path))


def _join_paths(parent: Path, relative_paths: Mapping[str, list[PurePath]]) -> Iterator[Path]:
    with contextlib.suppress(OSError):  # usually because `parent` is a file
        for entry in [os.pardir, *os.listdir(parent)]:
            yield from (make_absolute(parent / name) for name in relative_paths.get(entry, ()))


def _list_string_literals(sources: Iterable[Path]) -> Iterator[str]:
    for source in sources:
        with contextlib.suppress(SyntaxError):  # reported by whoever imports it
            for node in ast.walk(ast.parse(source.read_bytes())):
                if isinstance(node, ast.Constant) and isinstance(text := node.value, str):
                    yield from [text] if text.isprintable() else []


def _list_imports(files: Iterable[Path]) -> Iterator[str]:
    for file in files:
        if file.suffix == ".py":
            yield from list_source_imports(file.read_bytes(), file.parent.name)
