"""Unsuccessful runs, grouped by error, and the instances on which no run can succeed."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from racing.journal.reader import JournalReader, RunRecord
from racing.runs import Status
from racing.space import Point
from racing.space.spec import ParameterSpec

_MIN_FAILED_CONFIGS = 3
_MIN_RANGE_FRACTION = 0.5


class Failure(NamedTuple):
    """Unsuccessful runs with the same error: their number, and the first of them."""

    status: str
    runs: int
    config: int
    instance: str
    seed: int
    message: str


def format_status(status: Status) -> str:
    """Return the status that users see, for whom a rejection is a failure."""
    return (Status.FAILED if status is Status.REJECTED else status).value


def group_failures(records: Sequence[RunRecord], instance_names: Sequence[str]) -> list[Failure]:
    """Group unsuccessful runs by status and error, the largest group first."""
    keys = [(record.outcome.status, record.outcome.message) for record in records]
    first_runs = {key: record.run for key, record in zip(keys[::-1], records[::-1], strict=True)}
    groups: dict[tuple[str, str], Failure] = {}
    for (status, message), count in Counter(keys).items():
        run, label = first_runs[status, message], format_status(status)
        # The last line names the error. Its numbers differ from run to run.
        key = label, re.sub(r"\d", "", message.rpartition("\n")[2])
        name = instance_names[run.instance_index]
        group = groups.get(key, Failure(label, 0, run.config_id, name, run.seed, message))
        groups[key] = group._replace(runs=group.runs + count)
    return sorted(groups.values(), key=lambda failure: -failure.runs)


def find_broken_instances(journal: JournalReader, records: Sequence[RunRecord]) -> list[str]:
    """Return the instances on which all runs failed, if similar configurations cannot be the cause.

    ``records`` holds the unsuccessful runs.
    """
    experiment = journal.experiment
    compute_loss = experiment.objective.compute_loss
    failure_statuses = {status for status in Status if compute_loss(status, 0) == math.inf}
    failed_ids: dict[int, set[int]] = defaultdict(set)
    for run, outcome, *_ in records:
        if outcome.status in failure_statuses:
            failed_ids[run.instance_index].add(run.config_id)
    suspects = journal.find_failed_instances(failure_statuses) if failed_ids else []
    if not suspects:
        return []
    points = journal.read_points()
    parameters = zip(experiment.space.parameters, zip(*points, strict=True), strict=True)
    varying = {i: (p, codes) for i, (p, codes) in enumerate(parameters) if len(set(codes)) > 1}

    def are_diverse(failed_points: list[Point]) -> bool:
        return all(
            _is_spread(parameter, codes, [point[index] for point in failed_points])
            for index, (parameter, codes) in varying.items()
        )

    return [
        experiment.instances[instance_index].name
        for instance_index in suspects
        if len(config_ids := failed_ids[instance_index]) >= min(_MIN_FAILED_CONFIGS, len(points))
        and (experiment.default_id in config_ids or are_diverse([points[i] for i in config_ids]))
    ]


def _is_spread(
    parameter: ParameterSpec, all_codes: Sequence[float | None], codes: Sequence[float | None]
) -> bool:
    active = [code for code in codes if code is not None]
    if len(active) < len(codes):
        return True  # the failure also occurs without this parameter
    if parameter.values is not None:
        return len(set(active)) > 1
    bounds = [parameter.low, parameter.high]
    limits = [bound for bound in bounds if isinstance(bound, int | float)]
    if len(limits) < len(bounds):  # a dependent bound
        limits = [code for code in all_codes if code is not None]
    transform = math.log if parameter.log else float
    width, full_width = (transform(max(v)) - transform(min(v)) for v in (active, limits))
    return width >= _MIN_RANGE_FRACTION * full_width
