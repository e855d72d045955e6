"""The report's section on the test set."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from rich.table import Table

from racing.analysis.differences import MAX_READABLE_RATIO
from racing.analysis.instances import compute_instance_differences
from racing.journal.history import RunHistory
from racing.journal.metadata import ExperimentRecord
from racing.numerics import select_evenly
from racing.objectives import RelativeMean
from racing.report.blocks import Collapsible, Figure
from racing.report.svg import MAX_LABELS, create_interval_chart
from racing.terminal.formatting import format_difference, format_number
from racing.terminal.tables import create_table, create_validation_table, format_mean_header
from racing.validation import Validation, ValidationEntry

_MAX_INSTANCES = 400


def generate_validation_blocks(
    experiment: ExperimentRecord, validation: Validation, history: RunHistory
) -> Iterator[Any]:
    count_text = "once" if validation.seeds == 1 else f"{validation.seeds} times"
    yield (
        f"Each configuration ran {count_text} on each of {len(validation.instances):,} test "
        "instances, with the same new seeds. These runs played no part in choosing the winner."
    )
    yield create_validation_table(validation, experiment.objective)
    default = next((entry for entry in validation.entries[1:] if entry.is_default), None)
    if default is not None:
        test_runs = history[history.instance_index >= experiment.train_count]
        yield _draw_instance_figure(experiment, validation, default, test_runs)
    title = f"The {format_mean_header(experiment.objective)} on each test instance"
    yield Collapsible(title, [_create_instance_table(validation, default)])


def _draw_instance_figure(
    experiment: ExperimentRecord,
    validation: Validation,
    default: ValidationEntry,
    test_runs: RunHistory,
) -> Figure:
    objective, winner = experiment.objective, validation.entries[0]
    sign, indices = objective.sign, select_evenly(len(validation.instances), _MAX_INSTANCES)
    table = compute_instance_differences(test_runs, winner, default, sign, indices)
    means, axis = np.array(default.instance_means)[indices], "winner minus default"
    # The overall figure is the verdict's own, so that the two cannot disagree.
    overall, factor, unit = winner.difference, 1, ""
    is_out_of_scale = (means == 0) | (np.abs(table[:, 0]) / MAX_READABLE_RATIO > np.abs(means))
    is_relative = validation.relative_difference is not None or objective.uses_ranks
    if is_relative and not is_out_of_scale.any() and not np.ptp(np.sign(means)) > 0:
        table = table / np.abs(means)[:, None] * 100
        axis += f", % of the default's {objective.mean_label}"
        overall, factor, unit = validation.relative_difference, 100, "%, as a geometric mean"
    has_same_unit = not isinstance(objective, RelativeMean)
    if not has_same_unit:
        overall, factor, unit = validation.relative_difference, 100, "% of each instance's scale"
    order = np.argsort(sign * table[:, 0], kind="stable").tolist()
    names, intervals = [_format_name(validation, indices[i]) for i in order], table[order].tolist()
    caption = f"{'Right' if sign < 0 else 'Left'} of the line, the winner is better."
    if overall is not None and not math.isnan(overall.mean):
        interval = [factor * value for value in (overall.mean, overall.low, overall.high)]
        mean_text, interval_text = format_difference(*interval)
        caption += f" Over all instances, the difference is {mean_text}{unit}"
        caption += "." if math.isnan(overall.low) else f" (95% interval {interval_text})."
        if has_same_unit and len(names) < MAX_LABELS:
            names, intervals = [*names, "all instances"], [*intervals, interval]
    if np.isfinite(table[:, 1]).any():
        caption += " An instance's bar is a paired 95% interval over its seeds."
    elif validation.seeds == 1 and not experiment.deterministic:
        caption += " An interval on each instance needs more seeds: set test_seeds."
    if len(indices) < len(validation.instances):
        caption += f" These are {len(indices)} of the {len(validation.instances):,} instances."
    chart = create_interval_chart(names, intervals, axis, sign)
    return Figure([("The winner against the default, on each test instance", chart)], caption)


def _create_instance_table(validation: Validation, default: ValidationEntry | None) -> Table:
    entries = {"winner": validation.entries[0]} | ({"default": default} if default else {})
    table = create_table("instance", *entries)
    for index in range(min(len(validation.instances), _MAX_INSTANCES)):
        means = (format_number(entry.instance_means[index]) for entry in entries.values())
        table.add_row(_format_name(validation, index), *means)
    if table.row_count < len(validation.instances):
        table.caption = f"The first {table.row_count}. race export gives every run."
    return table


def _format_name(validation: Validation, index: int) -> str:
    return validation.instances[index] + " (trained on)" * validation.also_trained[index]
