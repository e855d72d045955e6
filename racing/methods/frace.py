"""F-Race: one race over a fixed set of candidates."""

import dataclasses
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from racing.errors import StudyError, check_count
from racing.events import PhaseStarted
from racing.methods.proposers import Proposer, create_proposer
from racing.methods.race import Race, run_pilots
from racing.methods.rows import PrefixedRows, RowSource, list_row_runs
from racing.methods.rules import Rules
from racing.methods.search import Search
from racing.objectives import MeanRank, Objective
from racing.runs import Row
from racing.space.space import MAX_GRID

_INITIAL_FRACTION = 0.6  # of the budget, spent before the first test if `candidates` is None
_MIN_TIME_FRACTION = 0.9  # of a time budget; below it, further candidates are sampled
_MAX_CHECKED_ROWS = 4  # each costs a run of every candidate, and its instance may just be broken


@dataclass(frozen=True)
class FRace(Rules):
    """Race candidates, eliminating those that a test shows to be worse (Birattari et al., 2002).

    Parameters
    ----------
    candidates
        A list of configurations, or how many to take from ``sampler`` (uniformly without one).
        By default the full grid of a finite space if there is no sampler, and otherwise as many
        samples as use 60% of the budget up to the first test.
    min_survivors
        Stop when at most this many candidates are left.

    The other options are those of `Rules`.
    """

    candidates: Sequence[Mapping[str, Any]] | int | None = None
    min_survivors: int = 1

    def __post_init__(self) -> None:
        super().__post_init__()
        check_count("min_survivors", self.min_survivors)
        if isinstance(self.candidates, int):
            check_count("candidates", self.candidates)
        elif self.candidates is not None and not (
            isinstance(self.candidates, Sequence) and self.candidates
        ):
            raise StudyError("candidates must be a number or a list of configurations.")

    def get_default_objective(self) -> Objective:
        return super().get_default_objective() or MeanRank()

    def search(self, search: Search) -> Iterator[list[int]]:
        rows, proposer = self.create_rows(search), create_proposer(search, self.sampler)
        listed_ids = self._register_listed(search)
        self._check_budget(search, len(listed_ids))
        can_grow = not listed_ids and self.candidates is None
        protected: dict[int, int] = {}
        while True:  # a further race repeats the finished rows at no cost, and then continues
            requested_count = search.requested_count
            candidates = listed_ids or self._sample_candidates(search, rows, proposer)
            survivors, row_count = self._run_race(search, candidates, rows, protected)
            if can_grow and search.budget_tracker.is_timed and survivors:
                protected = {survivors[0]: row_count}
                has_progress = search.requested_count > requested_count
                if has_progress and search.spent_fraction < _MIN_TIME_FRACTION:
                    continue
            if search.budget_tracker.is_timed and _covers_training_set(search):
                survivors = self._delay_first_test(search, survivors, candidates, rows)
            yield survivors

    def _delay_first_test(
        self, search: Search, survivors: list[int], candidates: list[int], rows: RowSource
    ) -> list[int]:
        """Repeat the race with twice the rows before its first test, while a time budget lasts."""
        method, train_count = self, search.experiment.train_count
        while method.first_test < train_count and search.affordable():
            method = dataclasses.replace(method, first_test=min(2 * method.first_test, train_count))
            candidates = list(dict.fromkeys(survivors + candidates))
            ranking, row_count = method._run_race(search, candidates, rows, {})
            survivors = ranking if row_count >= method.first_test else survivors
        return survivors

    def _run_race(
        self, search: Search, candidates: list[int], rows: RowSource, protected: dict[int, int]
    ) -> tuple[list[int], int]:
        """Return the survivors, or none if a time budget bought no row, and the rows completed."""
        failures, survivors, row_count = search.failures, list[int](), 0
        checked_rows: list[Row] = []
        title = f"Race of {len(candidates)} candidates"

        # The survivors may fail on an instance that the eliminated candidates never ran.
        def list_unchecked_rows(config_id: int) -> list[Row]:
            return [
                row
                for row in failures.list_open_rows(config_id)
                if row not in checked_rows and search.count_new_runs(list_row_runs(candidates, row))
            ][: _MAX_CHECKED_ROWS - len(checked_rows)][:1]

        is_surveying = _covers_training_set(search) and not search.budget_tracker.is_timed
        while True:
            search.emit(PhaseStarted(title, "race"))
            race = Race(
                search,
                candidates,
                PrefixedRows(checked_rows, rows),
                self,
                min_survivors=self.min_survivors,
                protected=protected,
                min_row_count=is_surveying * (len(checked_rows) + search.experiment.train_count),
                should_stop=lambda config_ids: all(map(list_unchecked_rows, config_ids)),
            )
            ranking = race.run()
            if race.row_count < max(len(checked_rows), 1) and not protected:
                return survivors, row_count
            survivors, row_count = ranking, race.row_count
            excluded_ids = {*filter(failures.is_unsafe, candidates), *failures.rejected_ids}
            candidates = [config_id for config_id in candidates if config_id not in excluded_ids]
            unchecked_rows = list_unchecked_rows(survivors[0])
            if not (candidates and (unchecked_rows or survivors[0] in excluded_ids)):
                return survivors, row_count
            checked_rows, protected = checked_rows + unchecked_rows, {}
            title = f"Race of {len(candidates)} candidates without a confirmed failure"

    def _register_listed(self, search: Search) -> list[int]:
        space = search.experiment.space
        if isinstance(self.candidates, Sequence):
            points = [
                space.encode_config(config, f"candidates[{index}]")
                for index, config in enumerate(self.candidates)
            ]
        elif self.candidates or self.sampler or not space.is_finite:
            return []
        elif (grid := space.list_grid()) is None:
            raise StudyError(
                f"The grid has more than {MAX_GRID:,} points, the limit of FRace. "
                "Omit method, or pass FRace a number of candidates."
            )
        else:
            points = grid
        return list(map(search.registry.register, dict.fromkeys(points)))

    def _sample_candidates(self, search: Search, rows: RowSource, proposer: Proposer) -> list[int]:
        run_pilots(search, rows)
        config_ids = search.registry.config_ids
        known_count = len(config_ids)
        if isinstance(self.candidates, int):
            count = self.candidates
        else:
            runs = int(_INITIAL_FRACTION * search.affordable())
            new_count = runs // self.count_initial_rows(search.experiment)
            is_timed = search.budget_tracker.is_timed
            count = max(2, known_count + max(new_count, is_timed and bool(search.affordable())))
        for point in search.starting_points:
            search.registry.register(point)
        missing_count = max(count - len(config_ids), 0)
        self._check_budget(search, len(config_ids) + missing_count - known_count)
        proposer.propose(missing_count)
        return list(config_ids.values())

    def _check_budget(self, search: Search, count: int) -> None:
        row_count, available = self.count_initial_rows(search.experiment), search.affordable()
        if not search.budget_tracker.is_timed and count * row_count > available + len(
            search.outcomes
        ):
            raise StudyError(
                f"FRace needs a budget of {count * row_count:,} to run {count:,} candidates on "
                f"the {row_count} rows before its first test, but has {available:,}. "
                "Raise the budget, or omit method."
            )


def _covers_training_set(search: Search) -> bool:
    """Return whether the race is the default one for a mean, which rare instances can dominate."""
    return search.experiment.method is None and not search.experiment.objective.uses_ranks
