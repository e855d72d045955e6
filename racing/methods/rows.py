"""Sequences of rows: the instances and seeds on which configurations are compared."""

import random
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Protocol

from racing.runs import Row, Run

# Training and test seeds come from separate halves of the positive 32-bit integers.
_SEED_RANGE = 2**30


class RowSource(Protocol):
    def get_rows(self, start: int, stop: int) -> list[Row]:
        """Return rows ``start`` to ``stop - 1``, or fewer if the sequence ends before."""


class RowStream:
    """Passes over the training set, each shuffled by whole blocks, with a new seed for each row.

    Only ``random.Random.random`` is used, whose sequence is stable across Python versions.
    """

    def __init__(
        self,
        instance_count: int,
        seed: int,
        *,
        single_pass: bool,
        block_size: int = 1,
        shuffle: bool = True,
    ) -> None:
        self._instance_count, self._single_pass = instance_count, single_pass
        self._block_size, self._shuffle = block_size, shuffle
        self._random = random.Random(f"train {seed}").random
        self._rows: list[Row] = []

    def get_rows(self, start: int, stop: int) -> list[Row]:
        while len(self._rows) < stop and not (self._single_pass and self._rows):
            block_starts = list(range(0, self._instance_count, self._block_size))
            if self._shuffle:
                block_starts.sort(key=lambda _: self._random())
            self._rows += [
                Row(instance_index, 1 + int(self._random() * (_SEED_RANGE - 1)))
                for block_start in block_starts
                for instance_index in range(block_start, block_start + self._block_size)
            ]
        return self._rows[start:stop]


@dataclass(frozen=True)
class PrefixedRows:
    """The rows of ``prefix``, followed by those of ``source`` from index ``offset``."""

    prefix: Sequence[Row]
    source: RowSource
    offset: int = 0

    def get_rows(self, start: int, stop: int) -> list[Row]:
        first, last = (max(self.get_source_index(i), self.offset) for i in (start, stop))
        return [*self.prefix[start:stop], *self.source.get_rows(first, last)]

    def get_source_index(self, index: int) -> int:
        return self.offset + index - len(self.prefix)


def create_test_rows(instance_indices: range, seed_count: int, seed: int) -> list[Row]:
    """Give each instance ``seed_count`` seeds that no training run has."""
    draw = random.Random(f"test {seed}").random
    return [
        Row(instance_index, _SEED_RANGE + int(draw() * _SEED_RANGE))
        for instance_index in instance_indices
        for _ in range(seed_count)
    ]


def create_retry(run: Run) -> Run:
    """Return ``run`` with a fresh seed, which is the same for all runs of its row."""
    return run._replace(
        seed=1 + int(random.Random(f"retry {run.seed}").random() * (_SEED_RANGE - 1))
    )


def list_row_runs(config_ids: Iterable[int], row: Row) -> list[Run]:
    instance_index, seed = row
    return [Run(config_id, instance_index, seed) for config_id in config_ids]
