"""Interface between a tuning method and the scheduler, the random generator and the journal."""

import dataclasses
import math
import zlib
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from typing import Any, Protocol

import numpy as np

from racing.errors import EmptySpaceError, NoWinnerError, StudyError
from racing.events import Observer
from racing.experiment import Experiment, apply_evaluated_cost
from racing.methods.budget_tracker import BudgetTracker
from racing.methods.failures import FailureLog
from racing.methods.rows import RowStream
from racing.runs import Outcome, Run, Status
from racing.space import Point, Space
from racing.space.sampling import RandomSampler

# A search without a success is aborted once its failures cover this much.
_ABORT_CHECK_INTERVAL, _ABORT_RUNS = 32, 256
_ABORT_CONFIGS, _ABORT_INSTANCES = 48, 3


class RunScheduler(Protocol):
    """The source of outcomes."""

    def request_runs(self, runs: Iterable[Run]) -> None: ...

    def cancel_runs(self, runs: Iterable[Run]) -> None: ...

    def set_speculative_runs(self, runs: Iterable[Run]) -> None:
        """Name runs for otherwise idle workers, most probable first. They are read lazily."""

    def prefetch_runs(self, runs: Iterable[Run]) -> None:
        """Name runs that will be requested. Idle workers take them before speculative ones."""

    def wait_for_outcome(self, run: Run) -> Outcome: ...

    def measure_lap(self) -> float:
        """Return the seconds since the last call."""


class DecisionLog(Protocol):
    """The persistent state of a search."""

    points: list[Point]

    def register_point(self, point: Point) -> int: ...

    def mark_used(self, run: Run) -> None: ...

    def store_evaluated_cost(self, run: Run, cost: float) -> None: ...

    def decide(self, kind: str, compute: Callable[[], Any]) -> Any: ...


class ConfigRegistry:
    """The configurations of a search.

    Attributes
    ----------
    points
        By id. When a search is resumed, this includes points that it has yet to register again.
    config_ids
        The id of each point that the search has registered so far.
    is_exhausted
        The latest random sample found fewer new configurations than were requested.
    """

    def __init__(self, space: Space, log: DecisionLog) -> None:
        self._log, self.points = log, log.points
        self.config_ids: dict[Point, int] = {}
        self.sampler, self.is_exhausted = RandomSampler(space), False

    @property
    def may_miss_points(self) -> bool:
        return self.sampler.may_miss_points

    def register(self, point: Sequence[Any]) -> int:
        """Return the id of a configuration, given as a point or as its JSON form."""
        point = tuple(point)
        config_id = self.config_ids[point] = self._log.register_point(point)
        return config_id

    def register_ids(self, config_ids: Iterable[int]) -> None:
        """Repeat the registrations of a stored decision that holds only ids."""
        for config_id in config_ids:
            self.register(self.points[config_id])


class Search:
    """The state of one search, as its method sees it.

    A method gets the same answers with any executor and timing, provided that all its random
    numbers and all results of its models pass through `decide`.

    Attributes
    ----------
    experiment
        Without its test set.
    width
        How many runs a method may keep in flight without knowing their outcomes.
    outcomes
        The runs that have been collected, in order.
    starting_points
        The default, the initial configurations, and the incumbent of a migrated search.
    """

    def __init__(
        self,
        experiment: Experiment,
        seed: int,
        width: int,
        scheduler: RunScheduler,
        log: DecisionLog,
        emit: Observer,
    ) -> None:
        training_set = experiment.instances[: experiment.train_count]
        self.experiment = dataclasses.replace(experiment, instances=training_set)
        self.width, self.scheduler, self.emit = width, scheduler, emit
        self.registry, self.failures = ConfigRegistry(experiment.space, log), FailureLog()
        self.budget_tracker = BudgetTracker(lambda: log.decide("clock", scheduler.measure_lap))
        self.outcomes: dict[Run, Outcome] = {}
        self.starting_points = experiment.starting_points
        self._seed, self._log = seed, log
        self._pending: set[Run] = set()
        self._uncapped_runs: dict[Run, Run] = {}
        self._decision_counts: Counter[str] = Counter()
        self._has_success = False

    # The released manual shows `draw`, `rows` and `affordable` under these names.

    def draw(self, count: int) -> list[int]:
        """Register ``count`` new random configurations, or fewer if the space is exhausted."""
        registry = self.registry
        if not count:
            return []
        points = self.decide(
            "draw", lambda rng: registry.sampler.sample_points(rng, count, registry.config_ids)
        )
        if not points and not registry.config_ids:
            raise EmptySpaceError
        registry.is_exhausted = len(points) < count
        return list(map(registry.register, points))

    def rows(self, *, block_size: int = 1, shuffle: bool = True) -> RowStream:
        count, single_pass = self.experiment.train_count, self.experiment.deterministic
        if count % block_size:
            raise StudyError(f"block_size={block_size} does not divide {count} training instances.")
        return RowStream(
            count, self._seed, single_pass=single_pass, block_size=block_size, shuffle=shuffle
        )

    def affordable(self, fraction: float = 1.0) -> int:
        """Return how many more runs fit in ``fraction`` of the budget; for a time, an estimate."""
        return self.budget_tracker.count_affordable_runs(fraction, len(self._pending))

    def decide(self, kind: str, compute: Callable[[np.random.Generator], Any]) -> Any:
        """Return ``compute(rng)`` in its JSON form, or on resuming the stored value.

        ``compute`` is skipped on resuming, so later decisions must not rely on its side effects.
        Each ``kind`` has its own random streams.
        """
        self._decision_counts[kind] += 1
        entropy = [self._seed, zlib.crc32(kind.encode()), self._decision_counts[kind]]
        return self._log.decide(kind, lambda: compute(np.random.default_rng(entropy)))

    @property
    def spent_fraction(self) -> float:
        return self.budget_tracker.get_spent_fraction(len(self._pending))

    @property
    def requested_count(self) -> int:
        return len(self.outcomes) + len(self._pending)

    @property
    def expected_run_count(self) -> int:
        """How many runs the whole budget buys. Reading it does not affect the search."""
        return max(self.budget_tracker.estimate_total_runs(), self.requested_count)

    def count_new_runs(self, runs: Iterable[Run]) -> int:
        """Count the runs that have not been requested yet."""
        runs = map(self.resolve_cached_run, runs) if self._uncapped_runs else runs
        return sum(run not in self.outcomes and run not in self._pending for run in runs)

    def resolve_cached_run(self, run: Run) -> Run:
        """Return a completed, uncapped run that differs only in ``bound``, or else ``run``."""
        unbounded = run if run.bound is None else run._replace(bound=None)
        return unbounded if unbounded in self.outcomes else self._uncapped_runs.get(unbounded, run)

    def request_runs(self, runs: Iterable[Run]) -> None:
        """Start runs without blocking. They count against the budget and must be collected."""
        new = [run for run in runs if run not in self.outcomes and run not in self._pending]
        self._pending.update(new)
        if new and not self.budget_tracker.is_timed and self.spent_fraction > 1:
            raise RuntimeError("The method requested more runs than its budget allows.")
        self.scheduler.request_runs(new)

    def collect_runs(self, runs: Sequence[Run]) -> bool:
        """Request runs and wait until they are in `outcomes`.

        Returns False if a time budget ends first, which cancels every pending run.
        """
        self.request_runs(runs)
        is_timed = self.budget_tracker.is_timed
        for run in runs:
            if run in self.outcomes:
                continue
            if is_timed and self.budget_tracker.get_spent_fraction() >= 1:
                self.scheduler.cancel_runs(self._pending)
                self._pending.clear()
                return False
            self._add_outcome(run, self.scheduler.wait_for_outcome(run))
            self._pending.remove(run)
            self._log.mark_used(run)
            if not self._has_success:
                self._abort_if_all_runs_failed()
        return True

    def compute_row_losses(self, runs: Sequence[Run]) -> list[float]:
        """Return the losses of the collected runs of one instance, as any evaluator gives them."""
        experiment, outcomes = self.experiment, [self.outcomes[run] for run in runs]
        if experiment.evaluator is not None:
            costs = self._log.decide("evaluate", lambda: experiment.evaluate_row(runs, outcomes))
            for run, cost in zip(runs, costs, strict=True):
                if cost is not None:
                    self._log.store_evaluated_cost(run, cost)
                    if cost == math.inf:
                        self.failures.add_failure(run)
                    else:
                        self.failures.add_success(run)
            outcomes = list(map(apply_evaluated_cost, outcomes, costs))
        return list(map(experiment.compute_loss, outcomes))

    def inherit_runs(self, runs: Sequence[Run], incumbent_id: int | None, seconds: float) -> None:
        """Take over the stored runs of a search whose decisions cannot be replayed."""
        for run in runs:
            self.registry.register_ids([run.config_id])
            self._add_outcome(run, self.scheduler.wait_for_outcome(run))
        self.budget_tracker.charge_wall_time(lambda: seconds)
        if incumbent_id is not None:
            points = [*self.starting_points, self.registry.points[incumbent_id]]
            self.starting_points = list(dict.fromkeys(points))

    def check_success(self) -> None:
        """Raise `NoWinnerError` unless some run has succeeded."""
        if self._has_success:
            return
        if not self.outcomes:
            raise NoWinnerError("The budget allowed no run, so there is no winner.")
        run, outcome = next(iter(self.outcomes.items()))
        instance_name = self.experiment.format_instance_name(run.instance_index)
        config = self.experiment.get_config(self.registry.points[run.config_id])
        raise NoWinnerError(
            f"None of the first {len(self.outcomes)} runs succeeded, so there is no winner. "
            f"The first {outcome.status} on {instance_name} with seed {run.seed} and {config}:"
            f"\n\n{outcome.message}"
        )

    def _add_outcome(self, run: Run, outcome: Outcome) -> None:
        self.outcomes[run] = outcome
        self.budget_tracker.charge_run(outcome.time)
        if run.bound is not None and outcome.status is not Status.CAPPED:
            self._uncapped_runs[run._replace(bound=None)] = run
        if outcome.status is Status.OK:
            self._has_success = True
            if self.experiment.evaluator is None:  # otherwise the evaluator may still fail the run
                self.failures.add_success(run)
        elif outcome.status is Status.REJECTED:
            self.failures.rejected_ids.add(run.config_id)
        elif self.experiment.compute_loss(outcome) == math.inf:
            self.failures.add_failure(run)

    def _abort_if_all_runs_failed(self) -> None:
        experiment, run_count = self.experiment, len(self.outcomes)
        if run_count % _ABORT_CHECK_INTERVAL:
            return
        # Under `Runtime`, a series of time-outs indicates a hard problem rather than a bug.
        if any(experiment.compute_loss(outcome) < math.inf for outcome in self.outcomes.values()):
            return
        config_count = len({run.config_id for run in self.outcomes} - self.failures.rejected_ids)
        instance_count = len({run.instance_index for run in self.outcomes})
        grid = experiment.space.list_grid(_ABORT_CONFIGS)
        if run_count >= _ABORT_RUNS or (
            config_count >= (len(grid) if grid else _ABORT_CONFIGS)
            and instance_count >= min(_ABORT_INSTANCES, experiment.train_count)
        ):
            self.check_success()
