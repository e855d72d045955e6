"""Read QAPLIB's instance (``.dat``) and solution (``.sln``) files, plain or compressed."""

import os
import re
import warnings
from array import array
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from solvers.data import open_text, strip_compression_suffix
from solvers.qap.instance import MAX_SIZE, Instance

MAX_CHARACTERS = 2**27
_Lines = Iterator[tuple[int, "array[int]"]]


@dataclass(frozen=True, eq=False)
class Solution:
    """The cost that a ``.sln`` file states, and its permutation counted from 0."""

    cost: int
    permutation: NDArray[np.int64]


def read(path: str | os.PathLike[str]) -> Instance:
    """Read a ``.dat`` file: the size n, then the n × n flows, then the n × n distances.

    Rows may wrap. If the first line holds just two numbers, the second is ignored: a few QAPLIB
    files state their optimum there. A name that ends in .gz, .xz or .bz2 marks a compressed file.

    Raises
    ------
    ValueError
        If the file is malformed or past a limit; the message names the file and the cause.
    """
    path = Path(path)
    lines = _parse_lines(path)
    size, head = _read_size(path, lines)
    entries = head if len(head) > 1 else array("q")
    _read_entries(path, lines, entries, 2 * size * size, f"two {size} × {size} matrices")
    flows, distances = np.asarray(entries).reshape(2, size, size)
    try:
        return Instance(flows, distances, strip_compression_suffix(path).stem)
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from None


def read_solution(path: str | os.PathLike[str], instance: Instance | None = None) -> Solution:
    """Read a ``.sln`` file: the size n, a cost and a permutation counted from 0 or from 1.

    Some QAPLIB files list the inverse permutation. Given the `instance`, the one that has the
    stated cost is returned; if neither has, a warning says so.
    """
    path = Path(path)
    lines = _parse_lines(path)
    size, entries = _read_size(path, lines)
    _read_entries(path, lines, entries, size + 1, f"a cost and {size} locations")
    cost, permutation = entries[0], np.array(entries[1:], np.int64)
    if permutation.min() == 1:
        permutation -= 1
    if not np.array_equal(np.sort(permutation), np.arange(size)):
        raise ValueError(f"{path}: the locations are not a permutation of 1 to {size}")
    if instance is None:
        return Solution(cost, permutation)
    if instance.size != size:
        raise ValueError(f"{path}: the size is {size}, but {instance.name} has {instance.size}")
    for candidate in permutation, np.argsort(permutation):
        if instance.cost(candidate) == cost:
            return Solution(cost, candidate)
    true_cost = instance.cost(permutation)
    warnings.warn(f"{path} states {cost}, but its permutation costs {true_cost}", stacklevel=2)
    return Solution(cost, permutation)


def _read_size(path: Path, lines: _Lines) -> tuple[int, "array[int]"]:
    """Return the size, and the numbers that follow it on its line."""
    for line_number, values in lines:
        if not 1 <= values[0] <= MAX_SIZE:
            raise ValueError(
                f"{path}, line {line_number}: "
                f"the size must be between 1 and {MAX_SIZE}, not {values[0]}"
            )
        return values[0], values[1:]
    raise ValueError(f"{path}: the file is empty")


def _read_entries(
    path: Path, lines: _Lines, entries: "array[int]", count: int, description: str
) -> None:
    for line_number, values in lines:
        entries.extend(values)
        if len(entries) > count:
            raise ValueError(
                f"{path}, line {line_number}: more numbers than the {count} of {description}"
            )
    if len(entries) != count:
        raise ValueError(f"{path}: found {len(entries)} numbers, but {description} need {count}")


def _parse_lines(path: Path) -> _Lines:
    """Yield the line number and the integers of each non-empty line."""
    with open_text(path) as file:
        text = file.read(MAX_CHARACTERS + 1)
    if len(text) > MAX_CHARACTERS:
        raise ValueError(f"{path}: the text is above the limit of {MAX_CHARACTERS >> 20} MiB")
    for line_number, line in enumerate(re.finditer(r"^.*", text, re.MULTILINE), 1):
        tokens = line[0].replace(",", " ").replace(";", " ").split()
        try:
            values = array("q", map(int, tokens))
        except (ValueError, OverflowError):
            values = array(
                "q", (_parse_integer(token, f"{path}, line {line_number}") for token in tokens)
            )
        if values:
            yield line_number, values


def _parse_integer(token: str, location: str) -> int:
    """Parse `token`, accepting integers in floating-point notation as `numpy.savetxt` writes."""
    with suppress(ArithmeticError):
        value = Decimal(token)
        if -(2**63) < value < 2**63 and value == value.to_integral_value():
            return int(value)
    raise ValueError(f"{location}: expected a 64-bit integer, found {token[:30]!r}")
