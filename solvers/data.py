"""Find benchmark instances in the directory that `RACE_DATA` names, and open them."""

import bz2
import gzip
import lzma
import os
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

_OPENERS: dict[str, Callable[..., Any]] = {".gz": gzip.open, ".xz": lzma.open, ".bz2": bz2.open}


class MissingDataError(FileNotFoundError):
    """Benchmark data is absent; the message says how to get it."""


def get_data_directory() -> Path | None:
    """Return the directory that `RACE_DATA` names, or None if it is unset or empty."""
    name = os.environ.get("RACE_DATA")
    return Path(name).expanduser() if name else None


def find(pattern: str) -> list[Path]:
    """Return the files under `RACE_DATA` that match the glob `pattern`, sorted by path.

    A file stored compressed, such as ``g125.17.cnf.xz``, also matches its plain name.

    Raises
    ------
    MissingDataError
        If there is none.
    """
    root = get_data_directory()
    if root is None:
        raise MissingDataError(
            f"{pattern} is benchmark data, but RACE_DATA is not set: "
            "set it to a directory and run `race fetch`"
        )
    matches = set(filter(Path.is_file, [*root.glob(pattern), *root.glob(f"{pattern}.xz")]))
    found = matches - {file.with_name(f"{file.name}.xz") for file in matches}
    if not found:
        raise MissingDataError(
            f"nothing matches {pattern} in {root} (RACE_DATA): run `race fetch` to download "
            "QAPLIB and SATLIB, or put the files there"
        )
    return sorted(found)


def path(name: str) -> Path:
    """Return one file under `RACE_DATA`, such as ``qaplib/nug20.dat``; see `find`."""
    return find(name)[0]


@contextmanager
def open_text(file: str | os.PathLike[str]) -> Iterator[IO[str]]:
    """Open an instance file: plain, or compressed if its name ends in .gz, .xz or .bz2.

    Raises
    ------
    ValueError
        If decompression fails.
    """
    opener = _OPENERS.get(Path(file).suffix.lower(), open)
    with opener(file, "rt", encoding="utf-8-sig", errors="replace") as text:
        try:
            yield text
        except (OSError, EOFError, lzma.LZMAError, zlib.error) as error:
            raise ValueError(f"{file} cannot be decompressed: {error}") from None


def strip_compression_suffix(file: Path) -> Path:
    """Return the base name without a compression suffix: ``nug20.dat`` for ``nug20.dat.xz``."""
    return Path(file.stem if file.suffix.lower() in _OPENERS else file.name)
