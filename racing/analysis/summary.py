"""The outcome of an experiment as plain data, which the terminal, JSON and the report show."""

import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec

from racing.analysis.failures import Failure, find_broken_instances, group_failures
from racing.events import IncumbentChanged
from racing.experiment import Experiment, apply_evaluated_cost
from racing.journal.metadata import ExperimentRecord
from racing.journal.reader import JournalReader
from racing.objectives import Objective
from racing.runs import COST, Outcome, Row, Status
from racing.space import Config
from racing.space.spec import convert_to_json_value
from racing.validation import Validation

MetricMeans = dict[str, float]


@dataclass(frozen=True, eq=False, repr=False)
class ExperimentSummary:
    """The data of a `Result`, which documents the fields."""

    survivors: list[Config]
    survivor_ids: list[int]
    survivor_switches: list[list[str]]
    default: Config | None
    evaluations: int
    unused: int
    instances_seen: int
    validation: Validation | None
    failures: list[Failure]
    broken_instances: list[str]
    finished: bool
    out: Path | None
    experiment: ExperimentRecord
    kept_changes: list[str]

    @property
    def has_test_set(self) -> bool:
        return self.experiment.train_count < len(self.experiment.instances)

    @property
    def default_won(self) -> bool:
        return self.finished and self.survivor_ids[0] == self.experiment.default_id


def summarize_experiment(
    journal: JournalReader, experiment: Experiment | None = None
) -> ExperimentSummary:
    """Summarize a journal. With ``experiment``, configurations hold the study's own objects."""
    record, final = journal.experiment, journal.metadata.result
    provenance = journal.metadata.provenance

    def read_configs(config_ids: list[int]) -> list[Config]:
        if experiment is None:
            return journal.read_configs(config_ids)
        return list(map(experiment.space.get_config, journal.read_points(config_ids)))

    survivor_ids = final.survivor_ids if final else read_incumbent_ids(journal)[-1:]
    if validation := final.validation if final else None:
        configs = read_configs([entry.config_id for entry in validation.entries])
        entries = [
            msgspec.structs.replace(entry, config=config)
            for entry, config in zip(validation.entries, configs, strict=True)
        ]
        validation = msgspec.structs.replace(validation, entries=entries)
    counts, unsuccessful = journal.count_runs(), list(journal.read_unsuccessful_runs())
    return ExperimentSummary(
        survivors=read_configs(survivor_ids),
        survivor_ids=survivor_ids,
        survivor_switches=final.switches if final else [],
        default=None if record.default_id is None else read_configs([record.default_id])[0],
        evaluations=counts.used,
        unused=counts.unused,
        instances_seen=journal.count_instances(survivor_ids[0]) if survivor_ids else 0,
        validation=validation,
        failures=group_failures(unsuccessful, record.list_instance_names()),
        broken_instances=find_broken_instances(journal, unsuccessful),
        finished=final is not None,
        out=journal.file.parent if journal.file else None,
        experiment=record,
        kept_changes=provenance.kept_changes if provenance else [],
    )


def read_incumbent_ids(journal: JournalReader) -> list[int]:
    events = journal.read_events()
    return [event.config_id for _, event in events if isinstance(event, IncumbentChanged)]


def compute_training_means(journal: JournalReader, config_ids: Sequence[int]) -> list[MetricMeans]:
    """Return each configuration's means over the training rows on which all of them have run."""
    outcomes: dict[int, dict[Row, Outcome]] = {config_id: {} for config_id in config_ids}
    for run, outcome, _, evaluated_cost, step in journal.read_runs(config_ids):
        if step and outcome.status is not Status.CAPPED:
            row = Row(run.instance_index, run.seed)
            outcomes[run.config_id][row] = apply_evaluated_cost(outcome, evaluated_cost)
    tables, objective = list(outcomes.values()), journal.experiment.objective
    rows = [row for first in tables[:1] for row in first if all(row in table for table in tables)]
    return [_compute_means([table[row] for row in rows], objective) for table in tables]


def read_displayed_means(summary: ExperimentSummary, journal: JournalReader) -> list[MetricMeans]:
    """Return the survivors' training means if a summary depends on them, and otherwise []."""
    is_needed = not summary.has_test_set or summary.default_won
    return compute_training_means(journal, summary.survivor_ids if is_needed else [])


def _compute_means(outcomes: list[Outcome], objective: Objective) -> MetricMeans:
    """Only the objective's metric counts a time-out, at its penalty."""
    metric = objective.metric
    losses = [objective.compute_loss(o.status, o.get_value(metric)) for o in outcomes]
    columns = {metric: [objective.sign * loss for loss in losses]}
    successful = [outcome for outcome in outcomes if outcome.status is Status.OK]
    for name in dict.fromkeys([COST, *(name for o in successful for name in o.metrics or ())]):
        columns.setdefault(name, [outcome.get_value(name) for outcome in successful])
    finite = {name: list(filter(math.isfinite, values)) for name, values in columns.items()}
    return {name: statistics.mean(values) for name, values in finite.items() if values}


def format_value(value: Any) -> str:
    """Return a parameter's value as short text."""
    return f"{value:.4g}" if isinstance(value, float) else str(value)


def encode_config(config: Config) -> Config:
    """Return ``config`` with values that JSON can hold."""
    return {name: convert_to_json_value(value) for name, value in config.items()}


def replace_undefined_numbers(data: Any) -> Any:
    """Return nested dicts and sequences with None for NaN and infinity, which JSON lacks."""
    if isinstance(data, dict):
        return {key: replace_undefined_numbers(value) for key, value in data.items()}
    if isinstance(data, list | tuple):
        return list(map(replace_undefined_numbers, data))
    return None if isinstance(data, float) and not math.isfinite(data) else data
