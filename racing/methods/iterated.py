"""Iterated F-Race: a series of races whose challengers come from an Optuna sampler."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from racing.errors import check_count
from racing.events import PhaseStarted
from racing.methods.proposers import create_proposer
from racing.methods.race import Race, run_pilots
from racing.methods.rows import PrefixedRows, list_row_runs
from racing.methods.rules import Rules
from racing.methods.scores import score_race_history
from racing.methods.search import Search
from racing.objectives import MeanRank, Objective
from racing.runs import Row, Status

_FINAL_FRACTION = 0.15  # of the budget, which is better spent on the elites than on challengers
_MIN_TIME_FRACTION = 0.9  # of a time budget; below it, a race gets at least one challenger
_PLANNING_HORIZON = 20  # under a time budget, a race plans for at most this times the runs so far
_SURVEY_FRACTION = 0.15  # of the budget that the first race leaves
_MAX_CANDIDATES = 1024
_MAX_FAILING_ROWS = 2  # at the start of a race
_MAX_SCORED = 1024  # a sampler's cost per proposal grows with its number of trials


@dataclass(frozen=True, kw_only=True)
class IteratedRace(Rules):
    """Elitist iterated F-Race (López-Ibáñez et al., 2016) with a sampler, TPE by default.

    Parameters
    ----------
    iterations, min_survivors
        The number of races to plan for, and of elites that pass from one to the next. Both default
        to 2 + log2 of the number of parameters. Remaining budget buys further races.
    candidates
        The number of candidates in each race; by default as many as its part of the budget allows.
    elitist
        Challengers must run the elites' rows before they can displace them.
    new_blocks
        The number of unseen blocks at the start of each elitist race.
    patience
        A race ends after this many consecutive tests without an elimination. None means never.
    planned_blocks
        The blocks to budget for each candidate, if more than ``first_test``: irace's ``mu``.

    The other options are those of `Rules`.
    """

    iterations: int | None = None
    min_survivors: int | None = None
    candidates: int | None = None
    elitist: bool = True
    new_blocks: int = 1
    patience: int | None = 2
    planned_blocks: int | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        check_count("new_blocks", self.new_blocks, 0)
        for name in ("iterations", "min_survivors", "candidates", "patience", "planned_blocks"):
            if getattr(self, name) is not None:
                check_count(name, getattr(self, name))

    def get_default_objective(self) -> Objective:
        return super().get_default_objective() or MeanRank()

    def search(self, search: Search) -> Iterator[list[int]]:
        series = _RaceSeries(self, search)
        while True:
            yield series.spend_budget()


class _RacePlan(NamedTuple):
    """A race's challengers and, if they were fixed in advance, its first rows."""

    challengers: list[int]
    initial_rows: list[Row]


class _RaceSeries:
    """The state that passes from race to race."""

    def __init__(self, method: IteratedRace, search: Search) -> None:
        from optuna.samplers import TPESampler

        self._method, self._search = method, search
        self._proposer = create_proposer(search, method.sampler or TPESampler())
        self._stream = method.create_rows(search)
        default_count = int(2 + math.log2(len(search.experiment.space)))
        self._planned_races = method.iterations or default_count
        self._elite_count = method.min_survivors or default_count
        self._elites: list[int] = []
        self._losses: dict[Row, dict[int, float]] = {}
        self._next_plan: _RacePlan | None = None
        self._seen_row_count = self._race_count = 0
        objective = search.experiment.objective
        # Under `Runtime` the worst candidate is too slow for a survey.
        self._is_surveying = method.elitist and not (
            objective.uses_ranks or search.experiment.cutoff
        )
        if search.outcomes:
            self._adopt_inherited_runs()
        run_pilots(search, self._stream)

    def spend_budget(self) -> list[int]:
        search = self._search
        for remaining_races in range(self._planned_races, 0, -1):
            self._run_iteration(remaining_races)
        while True:
            if len(self._elites) > 1 and search.spent_fraction > 1 - _FINAL_FRACTION:
                self._race_elites()
            if not self._run_iteration(1):
                break
        if len(self._elites) > 1:
            self._race_elites()
        return self._elites

    def _adopt_inherited_runs(self) -> None:
        search = self._search
        for run, outcome in search.outcomes.items():
            if outcome.status is not Status.CAPPED:
                losses = self._losses.setdefault(Row(run.instance_index, run.seed), {})
                losses[run.config_id] = search.experiment.compute_loss(outcome)
        rows = self._stream.get_rows(0, len(self._losses))
        self._seen_row_count = sum(row in self._losses for row in rows)
        scores = self._compute_scores([])
        ranking = sorted(
            scores, key=lambda i: (-sum(i in row for row in self._losses.values()), scores[i])
        )
        self._elites, self._race_count = ranking[: self._elite_count], 1

    def _run_iteration(self, remaining_races: int) -> bool:
        """Race the elites against challengers, if this race's part of the budget allows any."""
        search = self._search
        fraction = search.spent_fraction + (1 - search.spent_fraction) / remaining_races
        plan, self._next_plan = self._next_plan, None
        plan = plan or _RacePlan(self._propose_challengers(search.affordable(fraction)), [])
        if not plan.challengers:
            return False
        requested_count = search.requested_count
        self._race_count += 1
        title = f"Race {self._race_count}: {len(plan.challengers)} new candidates"
        search.emit(PhaseStarted(title, "race"))
        needs_survey = self._race_count == 1 and self._is_surveying
        later_races = 0 if needs_survey else remaining_races - 1
        self._run_race(plan, self._elite_count, fraction, self._method.patience, later_races)
        if needs_survey and self._elites:
            self._survey_instances()
        return search.requested_count > requested_count

    def _race_elites(self) -> None:
        if self._search.affordable() >= len(self._elites):
            self._search.emit(PhaseStarted(f"Race of {len(self._elites)} elites", "race"))
            self._run_race(
                _RacePlan([], list(self._search.failures.rows.values())), 1, 1.0, None, 0
            )

    def _propose_challengers(self, run_count: int) -> list[int]:
        search, config_ids = self._search, self._search.registry.config_ids
        max_runs = run_count
        if search.budget_tracker.is_timed:  # a few runs may all have missed the slow instances
            max_runs = min(run_count, _PLANNING_HORIZON * len(search.outcomes))
        count = self._count_challengers(max_runs, len(self._elites))
        if self._race_count:
            is_last = run_count == search.affordable() > 0
            is_unspent = (
                search.budget_tracker.is_timed and search.spent_fraction < _MIN_TIME_FRACTION
            )
            count = max(count, 0, int(is_last and (is_unspent or not self._elites)))
            return self._proposer.propose(count, self._compute_scores)
        if count < 2 and run_count < search.affordable():
            return []  # wait for a larger part of a small budget
        for point in search.starting_points:
            search.registry.register(point)
        missing_count = max(count, min(2, run_count)) - len(config_ids)
        self._proposer.propose(max(missing_count, int(not config_ids)))
        return list(config_ids.values())[: max(search.affordable(), 1)]

    def _count_challengers(self, run_count: int, elite_count: int) -> int:
        """Return how many challengers a race of ``run_count`` runs can take."""
        method, experiment = self._method, self._search.experiment
        initial_count = method.count_initial_rows(experiment)
        if method.candidates:
            return min(run_count // initial_count, method.candidates - elite_count)
        old_count = self._seen_row_count if method.elitist and elite_count else 0
        planned_count = max(initial_count, (method.planned_blocks or 0) * method.block_size)
        row_count = max(
            planned_count + method.each_test * method.block_size * min(5, self._race_count + 1),
            old_count + method.new_blocks * method.block_size,
        )
        if experiment.deterministic:
            row_count = min(row_count, experiment.train_count)
        return (
            min(_MAX_CANDIDATES, (run_count + elite_count * old_count) // row_count) - elite_count
        )

    def _run_race(
        self,
        plan: _RacePlan,
        min_survivors: int,
        budget_fraction: float,
        patience: int | None,
        later_races: int,
    ) -> None:
        search, rows = self._search, self._order_rows(plan.initial_rows)
        race = Race(
            search,
            self._elites + plan.challengers,
            rows,
            self._method,
            min_survivors=min_survivors,
            budget_fraction=budget_fraction,
            protected=dict.fromkeys(self._elites, len(rows.prefix)),
            patience=patience,
        )

        def record_losses() -> None:
            for row, config_ids, losses in race.history:
                self._losses.setdefault(row, {}).update(zip(config_ids, losses, strict=True))
            self._seen_row_count = max(self._seen_row_count, rows.get_source_index(race.row_count))

        def after_initial_rows() -> None:
            record_losses()
            if later_races:
                self._plan_next_race(budget_fraction, later_races)

        ranking = [i for i in race.run(after_initial_rows) if i not in search.failures.rejected_ids]
        record_losses()
        # The user's configurations stay until a test shows them to be worse.
        starting_ids = set(map(search.registry.config_ids.get, search.starting_points))
        others = filter(starting_ids.__contains__, ranking[self._elite_count :])
        self._elites = [*ranking[: self._elite_count], *others]

    def _survey_instances(self) -> None:
        """Run the best and the worst of the first candidates on unseen instances.

        Their difference reveals the rare instances that dominate a mean, which races could miss.
        """
        search, first_row = self._search, next(iter(self._losses.values()), {})
        finite_ids = [config_id for config_id, loss in first_row.items() if loss < math.inf]
        worst_ids = sorted(
            set(finite_ids) - search.failures.rejected_ids, key=first_row.__getitem__
        )
        pair = list(dict.fromkeys(self._elites[:1] + worst_ids[-1:]))
        count = int(_SURVEY_FRACTION * search.affordable()) // 2
        stop = min(self._seen_row_count + count, search.experiment.train_count)
        rows = self._stream.get_rows(self._seen_row_count, stop)
        search.request_runs(run for row in rows for run in list_row_runs(pair, row))
        for row in rows:
            if not search.collect_runs(runs := list_row_runs(pair, row)):
                return
            losses = search.compute_row_losses(runs)
            scale = search.experiment.objective.compute_scale(row.instance_index, losses)
            self._losses[row] = {i: loss / scale for i, loss in zip(pair, losses, strict=True)}
            self._seen_row_count += 1
        if rows:  # the worst on the first rows may have the better mean
            self._elites = list(dict.fromkeys(self._elites + pair))

    def _plan_next_race(self, budget_fraction: float, race_count: int) -> None:
        """Choose the next race's challengers and first rows while the current race continues.

        The sampler already has most of this race's evidence, and those rows fill the workers that
        the eliminations leave idle.
        """
        method, search = self._method, self._search
        row_count = method.count_initial_rows(search.experiment)
        is_predictable = not (search.budget_tracker.is_timed or search.experiment.uses_capping)
        if not (method.elitist and is_predictable) or self._seen_row_count < row_count:
            return
        run_count = (search.affordable() - search.affordable(budget_fraction)) // race_count
        count = self._count_challengers(run_count, self._elite_count)
        count = min(count, run_count // row_count - self._elite_count)
        if count > 0:
            rows = list(dict.fromkeys(self._list_critical_rows() + self._shuffle_seen_rows()))
            rows = rows[:row_count]
            challengers = self._proposer.propose(count, self._compute_scores)
            self._next_plan = _RacePlan(challengers, rows)
            search.scheduler.prefetch_runs(
                run for row in rows for run in list_row_runs(challengers, row)
            )

    def _order_rows(self, initial_rows: list[Row]) -> PrefixedRows:
        """Follow ``initial_rows`` with a few unseen rows, and then with the elites' other rows."""
        method, seen_count = self._method, self._seen_row_count
        if not method.elitist or not seen_count:
            offset = 0 if self._search.experiment.deterministic else seen_count
            return PrefixedRows(initial_rows, self._stream, offset)
        stop = seen_count + method.new_blocks * method.block_size
        new_rows = self._stream.get_rows(seen_count, stop)
        first_rows = self._list_critical_rows() + initial_rows + new_rows
        prefix = list(dict.fromkeys(first_rows + self._shuffle_seen_rows()))
        return PrefixedRows(prefix, self._stream, seen_count + len(new_rows))

    def _list_critical_rows(self) -> list[Row]:
        """Return the rows that challengers must run before a test, which a shuffle could miss."""
        failures = self._search.failures
        open_rows = [row for i in self._elites[:1] for row in failures.list_open_rows(i)]
        failing_rows = dict.fromkeys(failures.list_confirmed_rows()[:1] + open_rows[::-1])
        rows = list(failing_rows)[:_MAX_FAILING_ROWS]
        if self._losses and not self._search.experiment.objective.uses_ranks:
            rows.append(max(self._losses, key=self._compute_loss_range))  # it dominates the mean
        return rows

    def _compute_loss_range(self, row: Row) -> float:
        losses = [loss for loss in self._losses[row].values() if loss < math.inf]
        return max(losses) - min(losses) if losses else 0

    def _shuffle_seen_rows(self) -> list[Row]:
        rows = self._stream.get_rows(0, self._seen_row_count)
        if not self._method.shuffle:
            return rows
        order = self._search.decide("rows", lambda rng: rng.permutation(len(rows)).tolist())
        return [rows[index] for index in order]

    def _compute_scores(self, required_ids: Sequence[int]) -> dict[int, float]:
        search = self._search
        scores = score_race_history(self._losses, search.experiment.objective)
        # Unsafe configurations, and those that completed no row, are worse than all others.
        worst = max(scores.values(), default=0) + 1
        run_ids = sorted({run.config_id for run in search.outcomes})
        return {
            config_id: worst
            if search.failures.is_unsafe(config_id)
            else scores.get(config_id, worst)
            for config_id in {
                *run_ids[-_MAX_SCORED:],
                *self._elites,
                *set(required_ids) & set(run_ids),
            }
        }
