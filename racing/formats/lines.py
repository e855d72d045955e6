"""Reading a file by lines, errors that name the line, and shell-like word splitting."""

import contextlib
import math
import re
import shlex
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from racing.errors import StudyError

MAX_BYTES = 2_000_000
MAX_LINE_LENGTH = 100_000

_BEFORE_COMMENT = re.compile(r'(?:[^#"]++|"[^"]*+"|")*+')
_NOT_TEXT = re.compile("[\0\udc80-\udcff]")
_NUMBER = re.compile(r"[+-]?([0-9]++\.?[0-9]*+|\.[0-9]++)([eE][+-]?[0-9]++)?")
_QUOTING = re.compile(r"""["'\\]""")
_WORD = re.compile(r"[^ \t\n]+")


class SourceLine(NamedTuple):
    """A line, as ``text`` without its comment and as ``source`` with it."""

    path: Path
    number: int
    text: str
    source: str = ""

    def create_error(self, reason: object) -> StudyError:
        excerpt = _NOT_TEXT.sub("?", self.text.strip()[:200])
        return StudyError(f"{self.path}, line {self.number}: {reason}\n    {excerpt}")

    @contextlib.contextmanager
    def attribute_errors(self) -> Iterator[None]:
        """Add the file and line to any `StudyError` from the block."""
        try:
            yield
        except StudyError as error:
            raise self.create_error(error) from None


def read_text(path: Path, max_bytes: int = MAX_BYTES) -> str:
    """Read UTF-8. Other bytes are kept for `check_text`, because comments may hold them."""
    try:
        if not path.is_file():
            raise StudyError(f"There is no file {path}.")
        if path.stat().st_size > max_bytes:
            raise StudyError(f"{path} is larger than the limit of {max_bytes:,} bytes.")
        return path.read_text(encoding="utf-8-sig", errors="surrogateescape")
    except OSError as error:
        raise StudyError(f"{path} cannot be read: {error.strerror}.") from None


def check_text(text: str) -> None:
    if _NOT_TEXT.search(text):
        raise StudyError("This is not UTF-8 text. Save the file as UTF-8.")


def read_lines(path: Path, max_bytes: int = MAX_BYTES) -> Iterator[SourceLine]:
    """Yield the lines that are neither empty nor only a comment."""
    for number, source in enumerate(read_text(path, max_bytes).split("\n"), 1):
        if text := strip_comment(source):
            line = SourceLine(path, number, text, source)
            if len(text) > MAX_LINE_LENGTH:
                raise line.create_error(f"A line may have at most {MAX_LINE_LENGTH:,} characters.")
            with line.attribute_errors():
                check_text(text)
            yield line


def strip_comment(text: str) -> str:
    code = _BEFORE_COMMENT.match(text)
    return code[0].strip() if code else ""


def parse_number(text: str) -> float | None:
    """Return a finite decimal number. Unlike `float`, this refuses "nan" and "1_0"."""
    return number if _NUMBER.fullmatch(text) and math.isfinite(number := float(text)) else None


def split_words(text: str) -> list[str]:
    """Split at whitespace outside quotes. Nothing is expanded."""
    if not _QUOTING.search(text):
        return _WORD.findall(text)  # shlex would dominate the overhead of a run
    try:
        return shlex.split(text)
    except ValueError as error:
        raise StudyError(f"{error} in {text[:200]}") from None
