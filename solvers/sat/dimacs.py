"""Read DIMACS CNF files."""

import os
import re
from dataclasses import dataclass
from typing import IO

import numpy as np

from controllers.compilation import Array
from solvers.data import open_text
from solvers.sat.formula import MAX_CLAUSES, MAX_VARIABLES, Formula

MAX_CHARACTERS = 2**30

_HEADER = re.compile(r"p\s+cnf\s+([0-9]{1,99})\s+([0-9]{1,99})", re.IGNORECASE)
# A leading newline, unlike ^, lets the search skip from line to line.
_COMMENT = re.compile(r"\n[ \t]*[cC].*")
_END = re.compile(r"\n[ \t]*%")
_TOKEN = re.compile(r"\S+", re.ASCII)
_NOT_AN_INTEGER = re.compile(r"(?<!\S)(?![-+]?[0-9]+(?!\S))\S+", re.ASCII)


class _ParseError(Exception):
    """A syntax or limit error, with its line number."""

    def __init__(self, line: int, message: str) -> None:
        super().__init__(f"line {line}: {message}")


def read(path: str | os.PathLike[str]) -> Formula:
    """Read a DIMACS CNF file: plain, or compressed if its name ends in .gz, .xz or .bz2.

    Raises
    ------
    ValueError
        With the line number and the cause, if the file is malformed or past a limit: 20 million
        variables, 100 million clauses or 1 GiB of text.
    """
    with open_text(path) as file:
        try:
            n_variables, n_clauses, header_line = _read_header(file)
            body = _read_body(file, header_line)
            return Formula._from_arrays(n_variables, *_parse_clauses(body, n_variables, n_clauses))
        except _ParseError as error:
            raise ValueError(f"{path}, {error}") from None


def _read_header(file: IO[str]) -> tuple[int, int, int]:
    """Return the declared numbers of variables and clauses, and the header's line number."""
    line_number, remaining = 0, MAX_CHARACTERS
    while line := file.readline(remaining + 1):
        line_number, remaining, text = line_number + 1, remaining - len(line), line.strip()
        if remaining < 0:
            raise _create_length_error(line_number)
        if text[:1] in ("", "c", "C"):
            continue
        if not (header := _HEADER.fullmatch(text)):
            raise _ParseError(
                line_number, f"expected 'p cnf VARIABLES CLAUSES', found {text[:40]!r}"
            )
        n_variables, n_clauses = map(int, header.groups())
        for name, count, limit in (
            ("variables", n_variables, MAX_VARIABLES),
            ("clauses", n_clauses, MAX_CLAUSES),
        ):
            if count > limit:
                raise _ParseError(
                    line_number, f"{count:,} {name} are more than the limit of {limit:,}"
                )
        return n_variables, n_clauses, line_number
    raise _ParseError(line_number + 1, "the file ends without a header 'p cnf VARIABLES CLAUSES'")


def _create_length_error(line: int) -> _ParseError:
    return _ParseError(line, f"the text is longer than the limit of {MAX_CHARACTERS:,} characters")


@dataclass(frozen=True)
class _Body:
    """The text from the end of the header line on, with comment lines left blank."""

    text: str
    header_line: int

    def parse_integers(self) -> Array:
        raw = self.text.encode()
        # NumPy's parser would take "1-2" and "- 2" for numbers.
        characters = np.frombuffer(raw + b" ", np.uint8)
        signs = np.flatnonzero((characters == ord("-")) | (characters == ord("+")))
        misplaced_signs = (characters[signs - 1] > ord(" ")) | (characters[signs + 1] < ord("0"))
        may_be_invalid = misplaced_signs.any() or raw.translate(None, b"0123456789+- \t\n\v\f")
        if may_be_invalid and (token_text := _NOT_AN_INTEGER.search(self.text)):
            raise self._create_error(
                token_text.start(), f"expected an integer, found {token_text[0][:40]!r}"
            )
        return np.fromstring(raw.strip(), np.int64, sep=" ")

    def find_token_starts(self) -> Array:
        is_token = np.frombuffer(self.text.encode(), np.uint8) > ord(" ")
        return np.flatnonzero(is_token[1:] > is_token[:-1]) + 1

    def find_line_ends(self) -> Array:
        """Return, for each token, whether it is the last on its line."""
        newlines = np.flatnonzero(np.frombuffer(self.text.encode(), np.uint8) == ord("\n"))
        return np.diff(np.searchsorted(newlines, self.find_token_starts()), append=-1).astype(bool)

    def create_token_error(self, token: int, message: str) -> _ParseError:
        """Create an error at the index `token`; the token's text replaces {} in `message`."""
        start = self.find_token_starts()[token]
        token_text = _TOKEN.findall(self.text, start, start + 40)[0]
        return self._create_error(start, message.format(token_text))

    def _create_error(self, position: int, message: str) -> _ParseError:
        return _ParseError(self.header_line + self.text.count("\n", 0, position), message)


def _read_body(file: IO[str], header_line: int) -> _Body:
    chunks, remaining = ["\n"], MAX_CHARACTERS
    while chunk := file.read(2**22):
        chunks.append(chunk)
        if (remaining := remaining - len(chunk)) < 0:
            raise _create_length_error(header_line + sum(chunk.count("\n") for chunk in chunks))
    text = "".join(chunks)
    if "%" in text:  # SATLIB's end mark.
        text = _END.split(text, maxsplit=1)[0]
    return _Body(_COMMENT.sub("\n", text), header_line)


def _parse_clauses(body: _Body, n_variables: int, n_clauses: int) -> tuple[Array, Array]:
    """Return all literals in order, and the length of each clause."""
    tokens = body.parse_integers()
    out_of_range = (tokens > n_variables) | (tokens < -n_variables)
    if out_of_range.any():
        message = f"literal {{}} is outside the {n_variables:,} variables that the header declares"
        raise body.create_token_error(int(out_of_range.argmax()), message)
    is_literal = tokens != 0
    ends = _find_clause_ends(body, is_literal, n_clauses)
    return tokens[is_literal], np.diff(np.cumsum(is_literal)[ends], prepend=0)


def _find_clause_ends(body: _Body, is_literal: Array, n_clauses: int) -> Array:
    """Return the index of each clause's last token: its 0, unless the file omits that."""
    is_end = ~is_literal
    is_end[-1:] = True
    ends = np.flatnonzero(is_end)
    if len(ends) < n_clauses:
        line_ends = body.find_line_ends()
        if np.count_nonzero(line_ends) == n_clauses and line_ends[ends].all():
            return np.flatnonzero(line_ends)
        message = f"the header declares {n_clauses:,} clauses, but the file holds {len(ends):,}"
        raise _ParseError(body.header_line, message)
    surplus_start = ends[n_clauses - 1] + 1 if n_clauses else 0
    if is_literal[surplus_start:].any():  # Stray zeros are harmless.
        message = f"more clauses follow the {n_clauses:,} that the header declares"
        raise body.create_token_error(
            surplus_start + int(is_literal[surplus_start:].argmax()), message
        )
    return ends[:n_clauses]
