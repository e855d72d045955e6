"""Adaptive capping in a race: a run stops once its configuration is far behind the incumbent."""

import math
from collections import defaultdict
from collections.abc import Container, Mapping, Sequence

from racing.methods.search import Search
from racing.runs import Row, Run, Status

_BATCH_GROWTH = 4


class Capping:
    """Limits each configuration's total time to a multiple of the best total.

    The multiple, 1 + 2/√rows, shrinks as the totals become reliable. A capped run is only a lower
    bound, so it never enters a test: its configuration leaves the race.
    """

    def __init__(
        self, search: Search, budget_fraction: float, weights: Mapping[Row, float]
    ) -> None:
        self._weights = weights
        self._search, self._budget_fraction = search, budget_fraction
        self._recorded_totals: defaultdict[int, float] = defaultdict(float)
        self._totals = self._recorded_totals.copy()  # with the rows that are in progress
        self._row_count = 0

    def add_row(self, config_ids: Sequence[int], weighted_losses: Sequence[float]) -> None:
        """Record a row's final losses, in which repetitions have replaced the flakes."""
        for config_id, loss in zip(config_ids, weighted_losses, strict=True):
            if loss < math.inf:
                self._recorded_totals[config_id] += loss

    def run_rows(
        self, ranking: Sequence[int], rows: Sequence[Row], exempt_ids: Container[int]
    ) -> dict[int, list[Run]] | None:
        """Return the runs of each configuration that completes ``rows`` without being capped.

        The incumbent runs first and sets the limit. On the first rows there is no incumbent, so
        the others follow in growing batches, each limited by the best total so far. Returns None
        if a time budget ends before the comparison is complete.
        """
        search, is_first_call = self._search, not self._row_count
        self._row_count += len(rows)
        self._totals = self._recorded_totals.copy()
        factor = 1 + 2 / math.sqrt(self._row_count)
        completed: dict[int, list[Run]] = {}
        best_total, start, size = math.inf, 0, 1
        while batch := ranking[start : start + size]:
            if is_first_call and completed and not search.affordable(self._budget_fraction):
                break
            batch_runs = self._run_batch(batch, rows, factor * best_total, exempt_ids)
            if batch_runs is None:
                return completed if is_first_call and completed else None
            completed |= batch_runs
            # A total of zero comes from a clock that is too coarse, and sets no limit.
            totals = (self._totals[i] for i, runs in batch_runs.items() if self._sets_limit(runs))
            best_total = min([best_total, *(total or math.inf for total in totals)])
            start += size
            size = _BATCH_GROWTH * min(size, search.width) if is_first_call else len(ranking)
        return completed

    def _run_batch(
        self, batch: Sequence[int], rows: Sequence[Row], limit: float, exempt_ids: Container[int]
    ) -> dict[int, list[Run]] | None:
        search, cutoff = self._search, self._search.experiment.cutoff or math.inf
        completed: dict[int, list[Run]] = {config_id: [] for config_id in batch}
        if limit == math.inf:
            search.request_runs(search.resolve_cached_run(Run(i, *r)) for i in batch for r in rows)
        for row in rows:
            runs, weight = [], self._weights.get(row, 1)
            for config_id in list(completed):
                bound = (
                    math.inf
                    if config_id in exempt_ids
                    else (limit - self._totals[config_id]) / weight
                )
                if bound > 0:
                    run = Run(config_id, *row, bound if bound < cutoff else None)
                    runs.append(search.resolve_cached_run(run))
                else:
                    del completed[config_id]
            if not search.collect_runs(runs):
                return None
            for run in runs:
                completed[run.config_id].append(run)
                if (loss := search.experiment.compute_loss(search.outcomes[run])) < math.inf:
                    self._totals[run.config_id] += weight * loss
                if search.outcomes[run].status is Status.CAPPED:
                    del completed[run.config_id]
        return completed

    def _sets_limit(self, runs: Sequence[Run]) -> bool:
        """Return False for a configuration whose total lacks failed runs that others completed."""
        search, failures = self._search, self._search.failures
        return not failures.is_unsafe(runs[0].config_id) and all(
            search.experiment.compute_loss(search.outcomes[run]) < math.inf for run in runs
        )
