"""The method: rounds of screening, each of which ends in a race."""

import dataclasses
import math
import sys
from collections.abc import Iterator
from dataclasses import dataclass

from racing.errors import StudyError
from racing.events import PhaseStarted
from racing.methods.race import Race
from racing.methods.rules import Rules
from racing.methods.screening.blocks import RUNS_PER_BLOCK
from racing.methods.screening.screen import SURVEY_FRACTION, Finalists, Screening
from racing.methods.search import Search

_RACE_FRACTION, _MIN_RACE_FRACTION = 0.15, 0.06
_STARTING_FRACTION = 0.05  # more for the default and for each initial configuration
_RUNS_PER_REQUIRED_ROW, _MAX_RACE_FRACTION = 4, 0.25  # for the rows that every finalist must run
_MIN_RACE_RUNS = 10
_ROWS_PER_FINALIST = 10
_MIN_FINALISTS, _MAX_FINALISTS = 2, 5
_MAX_FINALISTS_IF_EXHAUSTED = 1024
_MIN_TIME_FRACTION = 0.9


@dataclass(frozen=True, kw_only=True)
class ScreenAndRace(Rules):
    """Run many candidates once each, pool the evidence in a model, and race the best.

    The default and the initial configurations are screened first, and are finalists. The options
    are those of `Rules`: ``sampler`` supplies a quarter of the candidates, and the others govern
    the final race.
    """

    is_pipelined = True

    def search(self, search: Search) -> Iterator[list[int]]:
        if search.experiment.evaluator is not None:
            raise StudyError(
                "ScreenAndRace is incompatible with an evaluator, which needs complete rows. "
                "Use IteratedRace, or omit method."
            )
        rounds = _ScreeningRounds(self, search)
        while True:
            yield rounds.spend_budget()


class _ScreeningRounds:
    """The state that passes from round to round. Budget that a race leaves buys a further round."""

    def __init__(self, rules: Rules, search: Search) -> None:
        self._rules, self._search, experiment = rules, search, search.experiment
        self._screening = Screening(search, rules)
        self._survivors: list[int] = []
        self._raced_row_count = 0
        self._last_race: tuple[set[int], int] | None = None  # its candidates, and runs at its end
        self._max_rows = experiment.train_count if experiment.deterministic else sys.maxsize

    def spend_budget(self) -> list[int]:
        search, self._last_race = self._search, None
        min_runs = _MIN_FINALISTS * self._rules.count_initial_rows(search.experiment)
        while True:
            requested_count = search.requested_count
            self._screen_candidates()
            self._race_finalists()
            is_unspent = (
                search.budget_tracker.is_timed and search.spent_fraction < _MIN_TIME_FRACTION
            )
            is_spent = search.affordable() < min_runs and not is_unspent
            if (
                is_spent
                or self._screening.is_exhausted
                or search.requested_count == requested_count
            ):
                return self._survivors

    def _screen_candidates(self) -> None:
        search, blocks = self._search, self._screening.blocks
        available, seen_count = search.affordable(), blocks.seen_count
        reserve, unspent_fraction = self._count_race_runs(available), 1 - search.spent_fraction

        def get_budget_fraction() -> float:
            row_count = len(search.failures.rows) + blocks.needs_all_blocks * len(set(blocks.rows))
            runs = max(
                reserve, min(_RUNS_PER_REQUIRED_ROW * row_count, _MAX_RACE_FRACTION * available)
            )
            return 1 - unspent_fraction * runs / max(available, 1)

        if (reserve < available or not seen_count) and not self._screening.is_exhausted:
            search.emit(PhaseStarted("Screening", "screening"))
            self._screening.screen_candidates(get_budget_fraction)
        if blocks.seen_count > seen_count:
            self._raced_row_count = 0  # the race moves on to rows that screening has not seen

    def _count_race_runs(self, available: int) -> int:
        """Return how many of the ``available`` runs to reserve for the race."""
        search, starting_count = self._search, len(self._search.starting_points)
        # The survey and the race both check on unseen instances, so they share one allowance.
        seen_count = max(self._screening.blocks.seen_count, available // RUNS_PER_BLOCK)
        survey_count = min(
            max(search.experiment.train_count - seen_count, 0), SURVEY_FRACTION * available
        )
        min_fraction = min(_MIN_RACE_FRACTION + _STARTING_FRACTION * starting_count, 0.5)
        count = max(
            _RACE_FRACTION * available - survey_count,
            min_fraction * available,
            min(_MIN_RACE_RUNS, available // 6 * 2),
            # Challengers need enough runs to repeat the rows of the last race.
            min(available, _MIN_FINALISTS * self._raced_row_count),
        )
        return min(int(count), (_MAX_FINALISTS + max(starting_count, 1)) * self._max_rows)

    def _race_finalists(self) -> None:
        search, rejected_ids = self._search, self._search.failures.rejected_ids
        finalists = self._screening.select_finalists(self._count_finalists())
        starting_ids = list(map(search.registry.register, search.starting_points))
        config_ids = self._survivors + finalists.promising + finalists.safe + starting_ids
        candidates = [i for i in dict.fromkeys(config_ids) if i not in rejected_ids]
        if (set(candidates), search.requested_count) == self._last_race:
            return  # the race would repeat itself
        ranking = self._run_race(candidates, finalists) if candidates else []
        fallback = [i for i in self._survivors + finalists.observed if i not in rejected_ids]
        self._survivors = ranking or fallback[:1] or [next(iter(search.outcomes)).config_id]

    def _run_race(self, candidates: list[int], finalists: Finalists) -> list[int]:
        """Return the survivors that have a successful run in the race, best first."""
        search, rules, blocks = self._search, self._rules, self._screening.blocks
        suffix = ", again on the rest of the budget" if self._survivors else ""
        search.emit(PhaseStarted(f"Race of {len(candidates)} finalists{suffix}", "race"))
        # Every finalist meets each instance with a failure, those with recurring ones first.
        rows = {
            row.instance_index: row
            for row in [*blocks.failing_rows, *search.failures.rows.values()]
        }
        protected = dict.fromkeys(finalists.safe, len(rows))
        protected |= dict.fromkeys(self._survivors[:1], self._raced_row_count)
        weights = blocks.get_weights() if blocks.needs_all_blocks else {}
        first_rows = list(dict.fromkeys([*rows.values(), *blocks.outlier_rows, *weights]))
        if weights:
            block_count = math.ceil(len(first_rows) / rules.block_size)
            rules = dataclasses.replace(rules, first_test=max(block_count, rules.first_test))
        race = Race(
            search,
            candidates,
            blocks.create_race_rows(first_rows),
            rules,
            protected=protected,
            min_row_count=len(first_rows),
            weights=weights,
        )
        ranking = race.run()
        self._last_race = set(candidates), search.requested_count
        self._raced_row_count = max(self._raced_row_count, race.row_count)
        successful_ids = {
            config_id
            for _, config_ids, losses in race.history
            for config_id, loss in zip(config_ids, losses, strict=True)
            if loss < math.inf and config_id not in search.failures.rejected_ids
        }
        safe_ids = [
            config_id for config_id in candidates if not search.failures.is_unsafe(config_id)
        ]
        if safe_ids and search.failures.is_unsafe(ranking[0]):
            # The survivors failed on an instance that the eliminated finalists never ran.
            self._survivors, self._raced_row_count = [], 0
            return self._run_race(safe_ids, finalists) or safe_ids[:1]
        return [config_id for config_id in ranking if config_id in successful_ids]

    def _count_finalists(self) -> int:
        """Return how many finalists the remaining budget can distinguish."""
        available = self._search.affordable()
        if self._screening.is_exhausted:
            row_count = 2 * self._rules.count_initial_rows(self._search.experiment)
            return min(max(available // row_count, _MIN_FINALISTS), _MAX_FINALISTS_IF_EXHAUSTED)
        blocks = self._screening.blocks
        required_count = max(self._raced_row_count, blocks.needs_all_blocks * len(set(blocks.rows)))
        row_count = min(max(_ROWS_PER_FINALIST, required_count), self._max_rows)
        count = available // row_count - len(self._search.starting_points)
        return min(max(count, _MIN_FINALISTS), _MAX_FINALISTS)
