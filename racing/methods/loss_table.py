"""The losses of a race, and the ranking and eliminations that follow from them."""

import math
from collections.abc import Sequence

import numpy as np

from racing.methods.rules import Rules
from racing.numerics import Floats
from racing.objectives import Objective
from racing.stats import PairedTTests, rank_rows


class LossTable:
    """The scaled losses of the candidates that are still in a race.

    A failure is infinite, and a row on which all candidates fail is ignored.

    Attributes
    ----------
    config_ids
        The candidate of each column.
    """

    def __init__(self, config_ids: Sequence[int], rules: Rules, objective: Objective) -> None:
        self.config_ids = list(config_ids)
        self._rules, self._objective = rules, objective
        self._reset(np.empty((0, len(config_ids))))

    def add_row(self, losses: Sequence[float]) -> None:
        if min(losses) < math.inf:
            self._add_rows(np.array([losses]))

    def keep_columns(self, columns: Sequence[int]) -> None:
        self.config_ids = [self.config_ids[column] for column in columns]
        table = np.concatenate(self._chunks)[:, columns]
        self._reset(table[np.isfinite(table).any(axis=1)])

    def find_survivors(self) -> tuple[list[int], float]:
        """Return the columns that are not shown to be worse, and the test's p-value."""
        result = self._test.get_result(1 - self._rules.confidence)
        if len(result.survivors) == len(self.config_ids):
            return result.survivors, result.p_value
        # The test's best column cannot eliminate one that is better by the objective or fails less.
        incumbent, scores = int(self._test.get_scores().argmin()), self._scorer.get_scores()
        is_kept = (scores < scores[incumbent]) | (self._failures < self._failures[incumbent])
        is_kept[result.survivors] = True
        return np.flatnonzero(is_kept).tolist(), result.p_value

    def rank_configs(self, preferred_id: int | None = None) -> list[int]:
        """Return the candidates, best first. ``preferred_id`` wins a tie; others keep the order."""
        is_other = np.not_equal(self.config_ids, -1 if preferred_id is None else preferred_id)
        order = np.lexsort((is_other, self._scorer.get_scores(), self._failures))
        return [self.config_ids[column] for column in order]

    def _reset(self, table: Floats) -> None:
        column_count = table.shape[1]
        self._chunks: list[Floats] = []
        self._failures = np.zeros(column_count, dtype=np.int64)
        self._test = self._scorer = self._rules.create_test(self._objective, column_count)
        self._tests_means = isinstance(self._test, PairedTTests)
        if not (self._objective.uses_ranks or self._tests_means):
            self._scorer = PairedTTests(column_count, None)
        self._add_rows(table)

    def _add_rows(self, rows: Floats) -> None:
        self._chunks.append(rows)
        if rows.max(initial=0) == math.inf:
            self._failures += np.isinf(rows).sum(axis=0)
        uses_ranks = self._objective.uses_ranks and self._tests_means
        self._test.add_rows(rank_rows(rows) if uses_ranks else rows)
        if self._scorer is not self._test:
            self._scorer.add_rows(rows)
