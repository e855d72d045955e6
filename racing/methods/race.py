"""The race that all methods share."""

import itertools
import math
import random
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence

from racing.events import ConfigsEliminated, IncumbentChanged
from racing.methods.capping import Capping
from racing.methods.loss_table import LossTable
from racing.methods.rows import RowSource, create_retry, list_row_runs
from racing.methods.rules import Rules
from racing.methods.search import Search
from racing.runs import Row, Run

_PILOT_COUNT = 5


class Race:
    """Runs candidates row by row, and eliminates those that are shown to be worse.

    A failed run is repeated with a fresh seed. If that succeeds it replaces the failure, and
    otherwise the candidate is eliminated in favor of any that has no confirmed failure.

    Parameters
    ----------
    min_survivors
        Stop when at most this many candidates are left.
    budget_fraction
        Stop before this fraction of the whole budget is exceeded.
    protected
        For some candidates, the number of rows before which they cannot be eliminated.
    patience
        Stop after this many consecutive tests without an elimination.
    min_row_count
        Continue for this many rows, even with a single candidate.
    weights
        For some rows, a weight other than 1 in the mean.
    should_stop
        Receives the remaining candidates after each test, and returns True to end the race.

    Attributes
    ----------
    history
        For each row, the candidates that ran on it and their scaled losses.
    """

    def __init__(
        self,
        search: Search,
        candidates: Sequence[int],
        rows: RowSource,
        rules: Rules,
        *,
        min_survivors: int = 1,
        budget_fraction: float = 1.0,
        protected: Mapping[int, int] | None = None,
        patience: int | None = None,
        min_row_count: int = 0,
        weights: Mapping[Row, float] | None = None,
        should_stop: Callable[[list[int]], bool] = lambda config_ids: False,
    ) -> None:
        self._search, self._rows, self._rules = search, rows, rules
        self._min_survivors, self._budget_fraction = min_survivors, budget_fraction
        self._protected, self._max_idle_tests = protected or {}, patience
        self._protected_row_count = max([min_row_count, *self._protected.values()])
        experiment = search.experiment
        self._table = LossTable(candidates, rules, experiment.objective)
        self._weights, self._should_stop = weights or {}, should_stop
        self._capping = (
            Capping(search, budget_fraction, self._weights) if experiment.uses_capping else None
        )
        self._default_id = search.registry.config_ids.get(experiment.default_point or ())
        self._idle_test_count = 0
        self._incumbent_id: int | None = None
        self.history: list[tuple[Row, list[int], list[float]]] = []

    @property
    def row_count(self) -> int:
        return len(self.history)

    def run(self, after_initial_rows: Callable[[], None] = lambda: None) -> list[int]:
        """Return the survivors, best first."""
        rules = self._rules
        is_complete = self._run_rows(rules.first_test * rules.block_size)
        after_initial_rows()
        while (
            is_complete
            and self._test_candidates()
            and not self._should_stop(self._table.config_ids)
        ):
            is_complete = self._run_rows(rules.each_test * rules.block_size)
        self._search.scheduler.set_speculative_runs(())
        self._eliminate_unsafe()
        # A protected candidate is not displaced by those that have yet to run all of its rows.
        ranking = self._table.rank_configs(self._default_id)
        ranking.sort(key=lambda i: (self._search.failures.is_unsafe(i), not self._is_protected(i)))
        self._set_incumbent(ranking[0])
        return ranking

    def _run_rows(self, count: int) -> bool:
        """Run the next ``count`` rows, and return whether the rows and the budget sufficed."""
        search, stop = self._search, self.row_count + count
        rows = self._select_affordable(self._rows.get_rows(self.row_count, stop))
        if rows and self._capping is not None:
            self._run_capped(self._capping, rows)
        elif search.budget_tracker.is_timed or search.failures.rejected_ids:
            # One row can use up a time budget, or reject most of the candidates.
            all(self._run_uncapped([row]) for row in rows)
        elif rows:
            self._run_uncapped(rows)
        return self.row_count == stop

    def _select_affordable(self, rows: list[Row]) -> list[Row]:
        search, config_ids = self._search, self._table.config_ids
        available = search.affordable(self._budget_fraction)
        if search.budget_tracker.is_timed and available:
            return rows
        if search.failures.rows and self.row_count:  # keep enough to repeat a failure
            available = min(available, max(search.affordable() - 1, 0))
        counts = (search.count_new_runs(list_row_runs(config_ids, row)) for row in rows)
        count = sum(total <= available for total in itertools.accumulate(counts))
        if count < len(rows) and self.row_count:
            return []  # rows short of the next test could change little
        return rows[:count]

    def _run_uncapped(self, rows: list[Row]) -> bool:
        search = self._search
        table = [list_row_runs(self._table.config_ids, row) for row in rows]
        runs = list(itertools.chain.from_iterable(table))
        if not search.budget_tracker.is_timed and search.count_new_runs(runs) > search.affordable():
            return False  # retries have used the runs that were planned for these rows
        if not self.row_count:
            # In mixed order, the first few runs distinguish a broken target from a bad instance.
            draw = random.Random(0).random
            runs.sort(key=lambda _: draw())
        search.request_runs(runs)
        self._speculate(self.row_count + len(rows), len(self._table.config_ids))
        return search.collect_runs(runs) and self._add_rows(rows, table)

    def _run_capped(self, capping: Capping, rows: list[Row]) -> None:
        # A time budget can end within the first rows, so these follow the order of the candidates.
        ranking = self._table.rank_configs(self._default_id if self.row_count else None)
        self._speculate(self.row_count + len(rows), 1)  # only the incumbent's bounds are known
        completed = capping.run_rows(ranking, rows, set(filter(self._is_protected, ranking)))
        if completed is not None:
            self._keep_only(completed, "capped", self.row_count + len(rows))
            columns = [completed[config_id] for config_id in self._table.config_ids]
            self._add_rows(rows, list(map(list, zip(*columns, strict=True))))

    def _add_rows(self, rows: list[Row], table: list[list[Run]]) -> bool:
        """Record collected runs, and return whether some candidate is not rejected."""
        search, config_ids = self._search, self._table.config_ids
        for row, runs in zip(rows, table, strict=True):
            losses = search.compute_row_losses(runs)
            while math.inf in losses and (retried := self._retry_failures(runs, losses)) != runs:
                runs, losses = retried, search.compute_row_losses(retried)
            scale = search.experiment.objective.compute_scale(row.instance_index, losses)
            scale /= self._weights.get(row, 1)
            losses = losses if scale == 1 else [loss / scale for loss in losses]
            self.history.append((row, config_ids, losses))
            if math.inf in losses and self._has_probable_flake(losses):
                continue
            self._table.add_row(losses)
            if self._capping is not None:
                self._capping.add_row(config_ids, losses)
        if not search.failures.rejected_ids:
            return True
        allowed_ids = set(config_ids) - search.failures.rejected_ids
        self._keep_only(allowed_ids, "rejected by the target")
        return bool(allowed_ids)

    def _retry_failures(self, runs: list[Run], losses: list[float]) -> list[Run]:
        """Return ``runs`` with each failure that may be a flake replaced by its repetition."""
        search, failures = self._search, self._search.failures
        retries: dict[Run, Run] = {}
        for run, loss in zip(runs, losses, strict=True):
            config_id, instance_index = run.config_id, run.instance_index
            if loss < math.inf or config_id in failures.rejected_ids:
                continue
            # Where nothing has succeeded, one candidate suffices to show that it is not a flake.
            is_informative = failures.has_other_success(config_id, instance_index) or (
                run == runs[0] and not failures.has_recurred(config_id, instance_index)
            )
            retry = create_retry(run)._replace(bound=None)
            if retry in search.outcomes or (is_informative and not failures.is_unsafe(config_id)):
                retries[run] = retry
        for run, retry in retries.items():
            if search.affordable():
                search.request_runs([retry])
            elif retry not in search.outcomes and not failures.has_flakes:
                failures.mark_recurring(run)  # without a repetition, the failure counts
        search.collect_runs([run for run in retries.values() if not search.count_new_runs([run])])
        return [retries[run] if retries.get(run) in search.outcomes else run for run in runs]

    def _has_probable_flake(self, losses: list[float]) -> bool:
        """Return whether a row has a failure that is unconfirmed, since the budget has ended."""
        failures = self._search.failures
        return any(
            loss == math.inf and not (failures.is_unsafe(i) or i in failures.rejected_ids)
            for i, loss in zip(self._table.config_ids, losses, strict=True)
        )

    def _speculate(self, start: int, config_count: int) -> None:
        """Offer the rows from ``start`` of the best ``config_count`` candidates to idle workers."""
        search, stop = self._search, self._estimate_last_row(start)

        def generate_runs(available: int) -> Iterator[Run]:
            config_ids = self._table.rank_configs()[:config_count]
            for index in itertools.count(start):
                rows = self._rows.get_rows(index, index + 1)
                if not rows or available <= 0 or index >= stop:
                    return
                runs = list(map(search.resolve_cached_run, list_row_runs(config_ids, rows[0])))
                available -= search.count_new_runs(runs)
                yield from runs

        search.scheduler.set_speculative_runs(
            generate_runs(search.affordable(self._budget_fraction))
        )

    def _estimate_last_row(self, next_row: int) -> float:
        """Return the row index from which speculative runs would mostly be wasted."""
        if not self.row_count:  # the first test may eliminate nearly all candidates
            return next_row + 1
        if self._max_idle_tests is None:
            return math.inf
        test_count = self._max_idle_tests - self._idle_test_count + 2
        step = self._rules.each_test * self._rules.block_size
        return max(next_row, self._protected_row_count) + step * test_count

    def _test_candidates(self) -> bool:
        """Eliminate the candidates that are shown to be worse, and return whether to continue."""
        has_protected = self.row_count < self._protected_row_count
        has_eliminated = self._eliminate_unsafe()
        if len(config_ids := self._table.config_ids) > 1:
            columns, p_value = self._table.find_survivors()
            if len(columns) < len(config_ids):
                kept_ids = {*map(config_ids.__getitem__, columns), *self._list_protected()}
                has_eliminated |= self._keep_only(kept_ids, f"p = {p_value:.2g}")
            self._idle_test_count = (
                0 if has_eliminated else self._idle_test_count + (not has_protected)
            )
            if self.row_count % 8 == 0 or has_eliminated or self._incumbent_id is None:
                self._set_incumbent(self._table.rank_configs(self._default_id)[0])
        if self._table.config_ids[0] in self._search.failures.rejected_ids:
            return False  # a rejected candidate stays only if all are rejected
        is_idle = self._max_idle_tests is not None and self._idle_test_count >= self._max_idle_tests
        return has_protected or (len(self._table.config_ids) > self._min_survivors and not is_idle)

    def _eliminate_unsafe(self) -> bool:
        failures = self._search.failures
        if not failures.rows:
            return False
        safe_ids = {i for i in self._table.config_ids if not failures.is_unsafe(i)}
        kept_ids = safe_ids and {*safe_ids, *self._list_protected()}
        return self._keep_only(kept_ids, "confirmed failures")

    def _keep_only(self, kept_ids: Collection[int], reason: str, row_count: int = 0) -> bool:
        """Eliminate the other candidates unless none would be left, and return whether any went."""
        config_ids = self._table.config_ids
        columns = [column for column, config_id in enumerate(config_ids) if config_id in kept_ids]
        if len(columns) in (0, len(config_ids)):
            return False
        eliminated_ids = [config_id for config_id in config_ids if config_id not in kept_ids]
        self._table.keep_columns(columns)
        row_count = row_count or self.row_count
        self._search.emit(ConfigsEliminated(row_count, eliminated_ids, len(columns), reason))
        return True

    def _list_protected(self) -> list[int]:
        return list(filter(self._is_protected, self._protected))

    def _is_protected(self, config_id: int) -> bool:
        return self.row_count < self._protected.get(config_id, 0)

    def _set_incumbent(self, config_id: int) -> None:
        if config_id != self._incumbent_id:
            self._incumbent_id = config_id
            self._search.emit(IncumbentChanged(config_id))


def run_pilots(search: Search, rows: RowSource) -> None:
    """Under a time budget, time a few runs from which to estimate how many it buys."""
    if search.outcomes or not search.budget_tracker.is_timed:
        return
    config_ids = list(map(search.registry.register, search.starting_points[:2]))
    config_ids += search.draw(_PILOT_COUNT - len(config_ids))
    pilot_rows = itertools.cycle(rows.get_rows(0, len(config_ids)))
    search.collect_runs([Run(config_id, *next(pilot_rows)) for config_id in config_ids])
