"""A few trial runs of an experiment, which find its faults before a long search."""

import contextlib
import statistics
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from racing.budget import CpuTime, WallTime
from racing.errors import EmptySpaceError
from racing.events import Observer
from racing.execution.executor import Executor
from racing.execution.factory import open_executor
from racing.execution.scheduler import Scheduler
from racing.experiment import Experiment, apply_evaluated_cost
from racing.journal.writer import JournalWriter
from racing.methods.registry import select_method
from racing.methods.rows import RowStream
from racing.runs import Outcome, Run, Status
from racing.space import Config, Point
from racing.space.sampling import RandomSampler

_RUN_COUNT = 4


class CheckedRun(NamedTuple):
    config: Config
    instance_name: str
    outcome: Outcome


class CheckResult(NamedTuple):
    """``seconds`` estimates the duration of the search with ``worker_count`` workers."""

    method_name: str
    runs: list[CheckedRun]
    warnings: list[str]
    worker_count: int
    seconds: float


def check_experiment(
    experiment: Experiment, workers: int | None, ray: bool | str | None, observer: Observer
) -> CheckResult:
    """Run a few configurations, then each again with the same seed and with another."""
    points = experiment.starting_points[:1]
    rng = np.random.default_rng(0)
    points += RandomSampler(experiment.space).sample_points(rng, _RUN_COUNT - len(points), points)
    if not points:
        raise EmptySpaceError
    rows = RowStream(experiment.train_count, 0, single_pass=False).get_rows(0, _RUN_COUNT)
    runs = [Run(index % len(points), *row) for index, row in enumerate(rows)]
    if experiment.evaluator is not None:  # it needs a complete row
        runs = [Run(config_id, *rows[0]) for config_id in range(len(points))]
    with contextlib.closing(open_executor(experiment, workers, ray, observer)) as executor:
        outcomes = _execute_runs(executor, points, runs)
        successful = {r: o for r, o in zip(runs, outcomes, strict=True) if o.status is Status.OK}
        reseeded = [run._replace(seed=run.seed + 1) for run in successful]
        repeats = _execute_runs(executor, points, [*successful, *reseeded])
        worker_count = max(executor.worker_count, 1)
    evaluated = map(apply_evaluated_cost, outcomes, experiment.evaluate_row(runs, outcomes))
    # The first runs may have compiled or loaded something.
    seconds_per_run = statistics.fmean(outcome.elapsed for outcome in repeats or outcomes)
    return CheckResult(
        method_name=type(select_method(experiment, experiment.budget)).__name__,
        runs=[
            CheckedRun(
                experiment.space.get_config(points[run.config_id]),
                experiment.format_instance_name(run.instance_index),
                outcome,
            )
            for run, outcome in zip(runs, evaluated, strict=True)
        ],
        warnings=_check_seed_use(experiment, list(successful.values()), repeats),
        worker_count=worker_count,
        seconds=_estimate_duration(experiment, seconds_per_run, worker_count),
    )


def _execute_runs(executor: Executor, points: list[Point], runs: Sequence[Run]) -> list[Outcome]:
    with contextlib.closing(JournalWriter(None)) as journal:  # a new one, so that no run is reused
        for point in points:
            journal.register_point(point)
        scheduler = Scheduler(executor, journal, is_failure=lambda outcome: False)
        scheduler.request_runs(runs)
        return list(map(scheduler.wait_for_outcome, runs))


def _check_seed_use(
    experiment: Experiment, outcomes: list[Outcome], repeats: list[Outcome]
) -> list[str]:
    """Return warnings. ``repeats`` holds the runs with the same seeds, and then with others."""
    losses = list(map(experiment.compute_loss, outcomes))
    repeat_losses = list(map(experiment.compute_loss, repeats))
    repeated, reseeded = repeat_losses[: len(losses)], repeat_losses[len(losses) :]
    if not losses or experiment.cutoff is not None:  # measured times never repeat
        return []
    if experiment.evaluator is not None and not np.nan_to_num(losses).any():
        return []  # only the evaluator computes costs
    metric = experiment.objective.metric
    if repeated != losses:
        return [
            "The target is not repeatable: the same configuration, instance and seed gave another "
            f"{metric}. Unless that is a measured time, draw all randomness from the seed."
        ]
    if reseeded == losses and not experiment.deterministic:
        return [
            "The target seems to ignore its seed. Pass the seed on, or set deterministic=True so "
            "that no run is spent on a repeat."
        ]
    if reseeded != losses and experiment.deterministic:
        return [f"The study sets deterministic=True, but another seed gave another {metric}."]
    return []


def _estimate_duration(experiment: Experiment, seconds_per_run: float, worker_count: int) -> float:
    budget = experiment.budget
    if isinstance(budget, WallTime):
        return budget.seconds
    total = budget.seconds if isinstance(budget, CpuTime) else budget * seconds_per_run
    return total / worker_count
