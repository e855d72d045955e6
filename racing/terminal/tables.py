"""The tables of a tuning run and of an ablation."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING

from rich import box
from rich.table import Table

from racing.analysis.summary import ExperimentSummary, MetricMeans, format_value
from racing.objectives import Objective, Runtime
from racing.runs import COST
from racing.terminal.formatting import format_difference, format_number, format_p_value
from racing.validation import PairedDifference, Validation, ValidationEntry

if TYPE_CHECKING:
    from racing.analysis.ablation import AblationPath, AblationStep
    from racing.analysis.comparison import ConfigTotals

MAX_SHOWN_SURVIVORS = 5

Columns = list[tuple[str, list[str]]]  # headers with their cells; users' names may repeat a header


def create_table(*headers: str, text_column_count: int = 1) -> Table:
    """Return a table whose first columns are text, and whose others are numbers."""
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for index, header in enumerate(headers):
        is_text = index < text_column_count
        table.add_column(header, justify="left" if is_text else "right", overflow="fold")
    return table


def create_table_from_columns(columns: Columns) -> Table:
    table = create_table(*(header for header, _ in columns))
    for row in zip(*(cells for _, cells in columns), strict=True):
        table.add_row(*row)
    return table


def list_count_columns(
    rows: "Sequence[ValidationEntry | AblationStep | ConfigTotals]", objective: Objective
) -> Columns:
    columns = [("failures", [str(row.failures) for row in rows])]
    if isinstance(objective, Runtime) or any(row.timeouts for row in rows):
        columns.append(("time-outs", [str(row.timeouts) for row in rows]))
    return columns


def list_metric_columns(rows: Sequence[MetricMeans]) -> Columns:
    names = dict.fromkeys(name for row in rows for name in row)
    return [(name, [format_number(row.get(name, math.nan)) for row in rows]) for name in names]


def format_mean_header(objective: Objective, label: str | None = None) -> str:
    """Return "mean" or "PAR10", with the name of the metric unless that is ``cost``."""
    metric = "" if objective.metric == COST else f" {objective.metric}"
    return (label or objective.mean_label) + metric


def create_tuning_tables(summary: ExperimentSummary, means: Sequence[MetricMeans]) -> list[Table]:
    """Return the titled tables for a document. ``means`` holds the survivors' training means."""
    tables = {}
    if summary.survivors:
        tables["The best configurations"] = create_survivor_table(summary)
    if summary.validation:
        objective = summary.experiment.objective
        tables["On the test set"] = create_validation_table(summary.validation, objective)
    elif training_table := create_training_table(summary, means):
        tables["On the training rows that the survivors share"] = training_table
    for title, table in tables.items():
        table.title = title
    return list(tables.values())


def create_survivor_table(summary: ExperimentSummary) -> Table:
    experiment = summary.experiment
    configs = dict(zip(summary.survivor_ids[:MAX_SHOWN_SURVIVORS], summary.survivors, strict=False))
    if experiment.default_id is not None and summary.default is not None:
        configs.setdefault(experiment.default_id, summary.default)
    table = create_table("parameter", *(_format_survivor_label(summary, i) for i in configs))
    for name in (parameter.name for parameter in experiment.space.parameters):
        if any(name in config for config in configs.values()):
            table.add_row(name, *(format_value(c.get(name, "-")) for c in configs.values()))
    if len(summary.survivors) > MAX_SHOWN_SURVIVORS:
        table.caption = f"the best {MAX_SHOWN_SURVIVORS} of {len(summary.survivors):,} survivors"
    return table


def create_training_table(summary: ExperimentSummary, means: Sequence[MetricMeans]) -> Table | None:
    """Return the survivors' training means, which are shown only if there is no test set."""
    if summary.has_test_set or not any(means):
        return None
    objective, config_ids = summary.experiment.objective, summary.survivor_ids[:MAX_SHOWN_SURVIVORS]
    columns = [
        (format_mean_header(objective) if name == objective.metric else name, cells)
        for name, cells in list_metric_columns(means[:MAX_SHOWN_SURVIVORS])
    ]
    labels = [_format_survivor_label(summary, config_id) for config_id in config_ids]
    return create_table_from_columns([("training set", labels), *columns])


def create_validation_table(validation: Validation, objective: Objective) -> Table:
    entries = validation.entries
    labels = [
        _format_label(entry.config_id, index == 0, entry.is_default, entry.is_initial)
        for index, entry in enumerate(entries)
    ]
    columns = [
        ("test set", labels),
        (format_mean_header(objective), [format_number(entry.mean) for entry in entries]),
        ("rank", [f"{entry.mean_rank:.2f}" for entry in entries]),
        *list_count_columns(entries, objective),
    ]
    if any(differences := [entry.difference for entry in entries]):
        rank_test = ["rank p"] * objective.uses_ranks  # on which the verdict then rests
        headers = ["vs default", "95% interval", "p", *rank_test]
        columns += _list_difference_columns(differences, headers)
    return create_table_from_columns(columns + list_metric_columns([e.metrics for e in entries]))


def create_ablation_tables(path: "AblationPath") -> list[Table]:
    from racing.analysis.differences import MAX_READABLE_RATIO  # `race show` must not load scipy

    if not (steps := path.steps):
        return []
    total = steps[-1].mean - steps[0].mean
    has_gain = path.finished and path.objective.sign * total < 0
    fractions = [(s.mean - steps[0].mean) / total if has_gain else math.nan for s in steps[1:]]
    gains = [f"{f:.0%}" if abs(f) < MAX_READABLE_RATIO else "-" for f in fractions]
    headers = ["difference", "95% interval", "win/loss", "p"]
    columns = [
        ("change", [step.change for step in steps]),
        (format_mean_header(path.objective), [format_number(step.mean) for step in steps]),
        *(pair for pair in list_count_columns(steps, path.objective) if set(pair[1]) != {"0"}),
        *_list_difference_columns([step.difference for step in steps], headers),
        ("gain so far", ["", *gains]),
    ]
    table = create_table_from_columns(columns + list_metric_columns([s.metrics for s in steps]))
    set_name = "test" if path.ablated_set == "test" else "training"
    table.title = f"From the default to the winner, on the {set_name} set"
    table.caption = (
        "Each line adds the best remaining change, and is compared with the line above by a "
        f"paired test over {'instances' if path.by_instance else 'runs'}. The same runs "
        "chose the order, so the p-values are a guide only."
    )
    return [table]


def _list_difference_columns(
    differences: Sequence[PairedDifference | None], headers: Sequence[str]
) -> Columns:
    """Return the columns ``headers``, of which the first holds the mean difference."""

    def format_cells(d: PairedDifference) -> dict[str, str]:
        mean, interval = format_difference(d.mean, d.low, d.high)
        tests = {"p": format_p_value(d.p_value), "rank p": format_p_value(d.rank_p_value)}
        counts = f"{d.wins}/{d.losses}"
        return {headers[0]: mean, "95% interval": interval, "win/loss": counts, **tests}

    rows = [format_cells(d) if d else {} for d in differences]
    return [(header, [row.get(header, "") for row in rows]) for header in headers]


def _format_survivor_label(summary: ExperimentSummary, config_id: int) -> str:
    experiment, is_best = summary.experiment, summary.survivor_ids[0] == config_id
    is_default, is_initial = config_id == experiment.default_id, config_id in experiment.initial_ids
    return _format_label(config_id, is_best and summary.finished, is_default, is_initial)


def _format_label(config_id: int, is_best: bool, is_default: bool, is_initial: bool) -> str:
    origin = " default" if is_default else " initial" * is_initial
    return f"#{config_id}" + " best" * is_best + origin
