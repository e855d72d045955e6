"""The options of a scenario file, each validated when it is read."""

import abc
import contextlib
import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from racing.errors import StudyError
from racing.formats.lines import SourceLine

MAX_SCENARIO_BYTES = 200_000

_FLAGS = {"0": False, "1": True, "false": False, "true": True}


class ScenarioOptions(abc.ABC):
    """Values by name, which a subclass parses. It records which of them have been read.

    Attributes
    ----------
    directory
        Where relative paths start; by default the scenario's directory.
    files
        The scenario, and the results of `get_file`.
    """

    def __init__(self, file: Path) -> None:
        self.file, self.directory = file, Path(os.path.abspath(file.parent))
        self.files = [file]
        self._values: dict[str, Any] = {}
        self._lines: dict[str, SourceLine] = {}
        self._used: set[str] = set()

    def __contains__(self, name: str) -> bool:
        return self._values.get(name) not in (None, "", ())

    def is_assigned(self, name: str) -> bool:
        """Return whether the file assigns ``name``, even an empty value."""
        return name in self._values

    def create_error(self, name: str, reason: object) -> StudyError:
        """Return an error at the option's line or, for a default, at the file."""
        if name in self:
            return self._lines[name].create_error(reason)
        return StudyError(f"{self.file} does not set {name}. {reason}")

    @contextlib.contextmanager
    def attribute_errors(self, name: str) -> Iterator[None]:
        """Add the option's file and line to any `StudyError` from the block."""
        try:
            yield
        except StudyError as error:
            raise self.create_error(name, error) from None

    def list_unused(self, names: Iterable[str]) -> list[str]:
        """Return, in the file's order, the options that are set but have had no effect."""
        unused = set(names) - self._used
        return [name for name in self._values if name in unused and name in self]

    def mark_unused(self, name: str) -> None:
        self._used.discard(name)

    def get_value(self, name: str) -> Any:
        self._used.add(name)
        return self._values[name] if name in self else None

    def get_text(self, name: str, default: str = "") -> str:
        if not isinstance(value := self.get_value(name), str | None):
            raise self.create_error(name, f"{name} must be a string in quotes.")
        return value or default

    def get_path(self, name: str, default: Path | None = None) -> Path:
        """Return an absolute path."""
        text = os.path.expanduser(self.get_text(name, str(default or "")))
        return Path(os.path.abspath(self.directory / text))

    def get_file(self, name: str, default: Path | None = None) -> Path:
        if not os.path.isfile(path := self.get_path(name, default)):
            raise self.create_error(name, f"There is no file {path}.")
        self.files.append(path)
        return path

    def get_directory(self, name: str, default: Path | None = None) -> Path:
        if not os.path.isdir(path := self.get_path(name, default)):
            raise self.create_error(name, f"There is no directory {path}.")
        return path

    def get_seed(self) -> int:
        return self.get_count("seed", minimum=-(2**31)) % 2**63

    def get_number(
        self, name: str, default: float = 0, minimum: float = 0, maximum: float = 1e15
    ) -> float:
        if (value := self.get_value(name)) is None:
            return default
        number = self._convert_number(value)
        if number is None or not minimum <= number <= maximum:
            raise self.create_error(
                name, f"{name} must be a number from {minimum:g} to {maximum:g}."
            )
        return number

    def get_count(
        self, name: str, default: int = 0, minimum: int = 0, maximum: float = 1e15
    ) -> int:
        if (number := self.get_number(name, default, minimum, maximum)) % 1:
            raise self.create_error(name, f"{name} must be an integer.")
        return int(number)

    def get_flag(self, name: str, default: bool = False) -> bool:
        value = self.get_value(name)
        flag = _FLAGS.get(value.lower(), value) if isinstance(value, str) else value
        if flag not in (None, 0, 1):
            raise self.create_error(name, f"{name} must be 0, 1, TRUE or FALSE.")
        return default if flag is None else bool(flag)

    @abc.abstractmethod
    def _convert_number(self, value: Any) -> float | None:
        """Return the number that ``value`` stands for in this format, if there is one."""


def format_unused_note(names: list[str]) -> list[str]:
    """Return the note that names options without effect, if there are any."""
    return [f"These options have no effect here: {', '.join(names)}."] if names else []
