"""Screening: a pipeline in which each candidate runs once."""

import functools
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np
from threadpoolctl import ThreadpoolController

from racing.events import IncumbentChanged
from racing.methods.proposers import create_proposer
from racing.methods.rules import Rules
from racing.methods.screening import proposals
from racing.methods.screening.blocks import ScreeningBlocks
from racing.methods.screening.encoder import UnitCubeEncoder
from racing.methods.screening.model import LazyModel, Observation, SurrogateModel
from racing.methods.screening.survey import InstanceSurvey
from racing.methods.search import Search
from racing.runs import Row, Run, Status
from racing.space import Point

T = TypeVar("T")

_UNIFORM_FRACTION = 0.12
_MIN_UNIFORM, _MAX_UNIFORM = 8, 1500
_PLANNING_HORIZON = 9  # under a time budget, plan for at most this many times the runs so far
SURVEY_FRACTION, _SURVEY_START = 0.16, 0.35  # of the planned runs
_MIN_SURVEY_RUNS = 4
_MIN_BATCH_SIZE = 4
_SAMPLER_PERIOD = 4  # a sampler supplies every fourth candidate
_SAMPLER_BATCH_SIZE = 8
_MAX_SCORED = 64  # a sampler's cost per proposal grows with its number of trials


class Finalists(NamedTuple):
    """The result of screening, as configuration ids.

    Attributes
    ----------
    promising, observed
        The candidates for the race, and the best configurations with a successful run.
    safe
        The best configuration that is predicted not to fail; empty if nothing has failed.
    """

    promising: list[int]
    observed: list[int]
    safe: list[int]


class Screening:
    """Keeps runs in flight, and bases each decision on the runs that lie a fixed distance behind.

    Attributes
    ----------
    is_exhausted
        No new configuration is left.
    """

    def __init__(self, search: Search, rules: Rules) -> None:
        self._search, experiment = search, search.experiment
        self.blocks = ScreeningBlocks(search, rules)
        self.is_exhausted = False
        self._observations: list[Observation] = []
        encoder = UnitCubeEncoder(experiment.space)
        describe_blocks = self.blocks.describe_blocks
        self._model = LazyModel(encoder, self._observations, experiment.objective, describe_blocks)
        self._survey = InstanceSurvey(search, self.blocks)
        self._thread_pools = ThreadpoolController()
        self._in_flight: deque[Run] = deque()
        self._assigned: set[tuple[int, Row]] = set()
        self._incumbent_id: int | None = None
        self._proposer = rules.sampler and create_proposer(search, rules.sampler)
        self._sampled_ids: deque[int] = deque()
        self._starting_ids = deque(map(search.registry.register, search.starting_points))
        for run in search.outcomes:  # inherited from a migrated search
            self._handle_outcome(run)
        self._run_count = len(search.outcomes)

    def screen_candidates(self, get_budget_fraction: Callable[[], float]) -> None:
        """Screen until ``get_budget_fraction()`` of the whole budget is spent."""
        search, is_timed = self._search, self._search.budget_tracker.is_timed
        start_count, has_surveyed = self._run_count, False
        while not self.is_exhausted:
            budget_fraction = get_budget_fraction()
            remaining = search.affordable(budget_fraction) or int(not self._run_count)
            if not remaining:
                break
            planned_count = self._run_count + remaining
            if is_timed:  # the first estimates of what the budget buys are rough
                planned_count = min(planned_count, _PLANNING_HORIZON * (self._run_count + 3))
            self.blocks.plan_blocks(planned_count)
            done_count = self._run_count - start_count
            is_due = done_count >= _SURVEY_START * (done_count + remaining)
            if is_due and not has_surveyed and self._incumbent_id is not None:
                has_surveyed, count = True, int(SURVEY_FRACTION * (done_count + remaining))
                self._survey.start(self._incumbent_id, count if count >= _MIN_SURVEY_RUNS else 0)
            width = min(search.width, max(planned_count // 3, 2))
            batch_size = self._get_batch_size(width)
            self._collect_runs(len(self._in_flight) - width + batch_size)
            if is_timed and self._run_count:
                remaining = search.affordable(budget_fraction)
            self._launch_runs(min(batch_size, remaining), planned_count)
        self._collect_runs(len(self._in_flight))
        # In an exhausted space, a configuration whose only run was a flake needs its repetition.
        while self.is_exhausted and self._survey.queued_runs and search.affordable():
            self._in_flight.append(self._survey.queued_runs.popleft())
            self._collect_runs(1)

    def select_finalists(self, count: int) -> Finalists:
        registry, rejected_ids = self._search.registry, self._search.failures.rejected_ids

        def list_allowed(config_ids: Iterable[int | None]) -> list[int]:
            return [i for i in dict.fromkeys(config_ids) if i is not None and i not in rejected_ids]

        def select(model: SurrogateModel, rng: np.random.Generator) -> list[Any]:
            observed = list_allowed(proposals.list_best_observed(model, count + len(rejected_ids)))
            optima = list(map(registry.register, proposals.estimate_optima(model, rng)))
            order = [*optima[:3], *observed[:1], *optima[3:], *observed[1:count]]
            if model.uses_mean_model:  # its optimum is less certain, so the finalists differ more
                order = [*optima[:1], *observed[:1], *optima[2:3], *order]
            # If there is room for all, a single failure, which may be a flake, excludes none.
            finalists = list_allowed(order + (model.config_ids if self.is_exhausted else []))[
                :count
            ]
            safe = list_allowed([proposals.find_safe_config(model)])
            return [optima, finalists, observed, safe]

        if not self._observations:  # every run so far failed, and awaits its repetition
            return Finalists([], [], [])
        self._model.schedule_update(rebuild=True)
        optima, finalists, observed, safe = self._decide("finalists", select)
        registry.register_ids(optima)
        return Finalists(finalists, observed, safe)

    def _get_batch_size(self, width: int) -> int:
        """Return how many runs to decide at once, which grows with the cost of a model update."""
        dimension = len(self._search.experiment.space)
        size = max(_MIN_BATCH_SIZE, width // 32, self._run_count // 100, dimension // 8)
        return min(size, (width + 1) // 2, max(width // 8, 2 * _MIN_BATCH_SIZE))

    def _collect_runs(self, count: int) -> None:
        for _ in range(count):
            run = self._in_flight.popleft()
            if not self._search.collect_runs([run]):
                self._in_flight.clear()
                return
            self._handle_outcome(run)

    def _handle_outcome(self, run: Run) -> None:
        search, outcome = self._search, self._search.outcomes[run]
        loss, is_capped = search.experiment.compute_loss(outcome), outcome.status is Status.CAPPED
        if (row := self._survey.handle_loss(run, loss)) is not None:
            point, block = search.registry.points[run.config_id], self.blocks.get_block_id(row)
            self._observations.append(Observation(run.config_id, point, block, loss, is_capped))
        if run == self._survey.last_random_run:
            self._model.schedule_update(rebuild=True)

    def _launch_runs(self, count: int, planned_count: int) -> None:
        rows, queued_runs = self.blocks.rows, self._survey.queued_runs
        uniform_count = min(_UNIFORM_FRACTION * planned_count, _MAX_UNIFORM)
        uniform_count = max(uniform_count, _MIN_UNIFORM, 2 * len(rows))
        is_guided = self._run_count >= uniform_count and len(self._observations) > len(rows)
        runs, open_rows = [queued_runs.popleft() for _ in range(min(count, len(queued_runs)))], []
        self._in_flight += runs
        if is_guided and len(runs) < count:
            self._model.schedule_update()
        for index in range(self._run_count + len(runs), self._run_count + count):
            row = rows[index % len(rows)]
            if (config_id := self._take_supplied(index, row, is_guided)) is None:
                open_rows.append(row)
            else:
                runs.append(self._assign_run(config_id, row))
        self._run_count += count
        if is_guided and open_rows:
            pairs = list(zip(self._select_candidates(open_rows), open_rows, strict=True))
            runs += [self._assign_run(i, row) for i, row in pairs if i is not None]
            open_rows = [row for config_id, row in pairs if config_id is None]
        if open_rows:
            random_ids = self._search.draw(len(open_rows))
            runs += map(self._assign_run, random_ids, open_rows)
            self.is_exhausted = len(random_ids) < len(open_rows)
        self._search.request_runs(runs)

    def _assign_run(self, config_id: int, row: Row) -> Run:
        run = self._search.resolve_cached_run(Run(config_id, *row, self.blocks.get_bound(row)))
        self._assigned.add((config_id, row))
        self._in_flight.append(run)
        return run

    def _take_supplied(self, run_index: int, row: Row, is_guided: bool) -> int | None:
        """Return a configuration for this run that does not come from the model, if one is due."""
        if self._starting_ids:
            return self._starting_ids.popleft()
        # The incumbent may rest on an extrapolation for the block that matters most.
        is_unverified = (
            self.blocks.has_disagreed and (self._incumbent_id, row) not in self._assigned
        )
        if is_unverified and row == self.blocks.find_dominant_row():
            return self._incumbent_id
        # The shift by one block per pass keeps the sampler from always getting the same blocks.
        if not self._proposer or sum(divmod(run_index, len(self.blocks.rows))) % _SAMPLER_PERIOD:
            return None
        if not self._sampled_ids:
            compute_scores = self._compute_scores if is_guided else None
            self._sampled_ids.extend(self._proposer.propose(_SAMPLER_BATCH_SIZE, compute_scores))
        return self._sampled_ids.popleft() if self._sampled_ids else None

    def _compute_scores(self, required_ids: Sequence[int]) -> dict[int, float]:
        model = self._use_model(lambda model: model)
        scores = dict(zip(model.config_ids, model.means.round(3).tolist(), strict=True))
        config_ids = [model.config_ids[i] for i in model.select_representatives(_MAX_SCORED)]
        return {i: scores[i] for i in [*config_ids, *required_ids] if i in scores}

    def _select_candidates(self, rows: list[Row]) -> list[int | None]:
        """Let the model fill these rows. A configuration may run again, but on another row."""
        search, registry = self._search, self._search.registry

        def select(model: SurrogateModel, rng: np.random.Generator) -> list[Any]:
            selected_ids: list[int | None] = []
            for row, points in zip(
                rows, proposals.rank_proposals(model, rng, len(rows)), strict=True
            ):
                point = next(
                    filter(functools.partial(is_available, row, selected_ids), points), None
                )
                selected_ids.append(None if point is None else registry.register(point))
            return [
                selected_ids,
                proposals.list_best_observed(model, 1),
                int(model.uses_mean_model),
            ]

        def is_available(row: Row, selected_ids: list[int | None], point: Point) -> bool:
            config_id = registry.config_ids.get(point)
            return config_id is None or not (
                (config_id, row) in self._assigned
                or config_id in selected_ids
                or config_id in search.failures.rejected_ids
                or config_id in self._sampled_ids
            )

        selected_ids, best_ids, uses_mean = self._decide("screen", select)
        self.blocks.has_disagreed = bool(uses_mean)
        registry.register_ids(i for i in selected_ids if i is not None)
        if best_ids and best_ids[0] != self._incumbent_id:
            self._incumbent_id = best_ids[0]
            search.emit(IncumbentChanged(best_ids[0]))
        return list(selected_ids)

    def _decide(
        self, kind: str, compute: Callable[[SurrogateModel, np.random.Generator], Any]
    ) -> Any:
        return self._search.decide(
            kind, lambda rng: self._use_model(lambda model: compute(model, rng))
        )

    def _use_model(self, compute: Callable[[SurrogateModel], T]) -> T:
        with self._thread_pools.limit(limits=1, user_api="blas"):  # the cores are the workers'
            return compute(self._model.get_model())
