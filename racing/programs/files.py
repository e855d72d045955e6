"""Locating a program and the files that it depends on."""

import os
import re
import shutil
from collections.abc import Iterable, Iterator
from pathlib import Path

from racing.errors import StudyError
from racing.journal.schema import FILE_NAME

_SCRIPT_SUFFIXES = {".jar", ".jl", ".js", ".lua", ".pl", ".py", ".r", ".rb", ".sh"}
# ELF, and Mach-O for one or several architectures
_BINARY_SIGNATURES = (b"\x7fELF", b"\xcf\xfa\xed\xfe", b"\xca\xfe\xba\xbe")
_SYSTEM_DIRECTORIES = ("/bin/", "/sbin/", "/usr/bin/", "/usr/sbin/", "/usr/lib/", "/usr/local/bin/")
_IGNORED_NAMES = {"__MACOSX", "__pycache__", "desktop.ini", "race-runs", "thumbs.db", "Thumbs.db"}
_PATH_LIKE = re.compile(r"[\w~./+-]+")
_SCANNED_BYTES = 1 << 18


def find_program(name: str, directory: Path | None, search_path: str | None = None) -> Path:
    """Find a program as a shell in ``directory`` would, and check that it can start."""
    local_path = Path(directory or "", name)
    if os.sep not in name:
        if found := shutil.which(name, path=search_path):
            return Path(found).absolute()
        hint = (
            f" For the file in this directory, write ./{name}."
            if os.path.isfile(local_path)
            else ""
        )
        raise StudyError(f"There is no program {name!r} on the PATH.{hint}")
    if not os.path.isfile(local_path):
        raise StudyError(f"There is no program {os.path.abspath(local_path)}.")
    if not os.access(local_path, os.X_OK):
        raise StudyError(f"{local_path} is not executable. Run chmod +x on it.")
    first_line = _read_header(local_path, 256).partition(b"\n")[0]
    if first_line.startswith(b"#!") and first_line.endswith(b"\r"):
        raise StudyError(
            f"{local_path} has Windows line endings, so it cannot start. Run dos2unix on it."
        )
    return local_path.absolute()


def needs_shell(program: Path) -> bool:
    """Whether this is a script without ``#!``, which only a shell can start."""
    header = _read_header(program, 256)
    return not header.startswith(b"#!") and b"\0" not in header


def find_referenced_programs(words: Iterable[str], directory: Path | None) -> list[Path]:
    """Return the user's programs and scripts among ``words``, and those that they reference.

    Other files are left out because they may be output, which changes from run to run.
    """
    base = Path(directory or "")
    found: dict[Path, None] = {}
    candidates = [base / word for word in words]
    for candidate in candidates:
        path = Path(os.path.abspath(candidate))
        if path not in found and _is_user_program(path):
            found[path] = None
            candidates += _extract_paths(path, base)
    return list(found)


def read_script_text(script: Path) -> str:
    """Return the start of a script without its comment lines, or "" for a binary."""
    header = _read_header(script, _SCANNED_BYTES)
    return "" if b"\0" in header else re.sub(r"(?m)^[ \t]*#.*", "", header.decode(errors="replace"))


def list_files(paths: Iterable[Path]) -> list[Path]:
    """Expand each directory to its files, except hidden files, caches and run directories."""
    files = []
    for path in paths:
        if not path.is_dir():
            files.append(path)
        else:
            files += _walk_directory(path, set())
    return files


def _walk_directory(directory: Path, visited: set[Path]) -> Iterator[Path]:
    if (real_path := directory.resolve()) in visited:  # symbolic links may form a cycle
        return
    visited.add(real_path)
    for path in sorted(directory.glob("[!.]*")):
        if path.name in _IGNORED_NAMES:
            continue
        if path.is_file():
            yield path
        elif path.is_dir() and not os.path.exists(path / FILE_NAME):
            yield from _walk_directory(path, visited)


def _is_user_program(path: Path) -> bool:
    if str(path).startswith(_SYSTEM_DIRECTORIES) or not os.path.isfile(path):
        return False
    has_signature = _read_header(path, 4).startswith((b"#!", *_BINARY_SIGNATURES))
    return has_signature or path.suffix.lower() in _SCRIPT_SUFFIXES


def _extract_paths(script: Path, directory: Path) -> Iterator[Path]:
    for word in dict.fromkeys(_PATH_LIKE.findall(read_script_text(script))):
        yield directory / os.path.expanduser(word)
        yield script.parent / word.lstrip("/")  # as in "$(dirname "$0")/solver"
        variable, _, rest = word.partition("/")
        if variable == "HOME":
            yield Path.home() / rest
        elif rest and variable.isidentifier():  # as in "$HERE/solver"
            yield from (directory / rest, script.parent / rest)


def _read_header(path: Path, size: int) -> bytes:
    if not os.access(path, os.R_OK):
        return b"\0"  # only a binary can run without being readable
    with path.open("rb") as file:
        return file.read(size)
