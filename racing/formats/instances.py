"""The instances of a scenario."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from racing.errors import StudyError
from racing.formats.lines import SourceLine, read_lines
from racing.programs.files import list_files
from racing.study import MAX_INSTANCES

MAX_LIST_BYTES = 100_000_000


@dataclass(frozen=True, slots=True)
class ScenarioInstance:
    """A line of an instance file: a path or any other name, and optional further arguments.

    Attributes
    ----------
    words
        As the runner receives them, but for ``prefix``.
    prefix
        The instance directory, which is prepended to the first word.
    directory
        The runner's working directory, where relative paths start.
    name
        The label that is stored. It has no expanded variable, which might hold a secret.
    secrets
        The value and the name of each expanded variable, for masking in messages.
    seed
        Replaces the seed of each run, if the file lists one.
    """

    words: tuple[str, ...]
    prefix: Path | None
    directory: Path
    name: str
    secrets: tuple[tuple[str, str], ...] = ()
    seed: int | None = None

    def __repr__(self) -> str:
        return f"ScenarioInstance({self.name!r})"

    @property
    def arguments(self) -> list[str]:
        first, *rest = self.words
        return [f"{self.prefix}/{first}" if self.prefix else first, *rest]

    def exists(self) -> bool:
        """Return whether the first word names a file or directory."""
        return os.path.exists(self.directory / self.arguments[0])

    def files(self) -> list[Path]:
        return list_files(path for path in self._resolve_paths() if path)

    def get_fingerprint_state(self) -> list[object]:
        """Represent a word that names a file by that file's content."""
        parts: list[object] = []
        for word, path in zip(self.words, self._resolve_paths(), strict=True):
            text = "".join(word.rpartition("=")[:2]) if path else word
            parts += [os.fsencode(text), list_files([path] if path else [])]
        return parts if self.seed is None else [*parts, self.seed]

    def _resolve_paths(self) -> list[Path | None]:
        first, *rest = self.arguments
        # Only the first word may be a directory: later ones may be output directories.
        paths = [self.directory / name for name in (first, *(w.rpartition("=")[2] for w in rest))]
        return [
            path if os.path.isfile(path) or (index == 0 and self._is_data_directory(path)) else None
            for index, path in enumerate(paths)
        ]

    def _is_data_directory(self, path: Path) -> bool:
        return os.path.isdir(path) and not self.directory.is_relative_to(os.path.abspath(path))


def read_instance_file(
    list_file: Path, parse_line: Callable[[SourceLine], ScenarioInstance]
) -> list[ScenarioInstance]:
    instances = []
    for line in read_lines(list_file, MAX_LIST_BYTES):
        with line.attribute_errors():
            instances.append(parse_line(line))
            if len(instances) > MAX_INSTANCES:
                raise StudyError(f"There may be at most {MAX_INSTANCES:,} instances.")
    if not instances:
        raise StudyError(f"{list_file} lists no instance.")
    return instances
