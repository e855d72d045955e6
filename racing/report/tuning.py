"""The contents of the report of a tuning run."""

import json
import shlex
from collections.abc import Iterator
from typing import Any

from rich.table import Table

from racing.analysis.scores import ConfigurationScores
from racing.analysis.summary import (
    ExperimentSummary,
    MetricMeans,
    encode_config,
    read_displayed_means,
)
from racing.journal.reader import JournalReader
from racing.objectives import Runtime
from racing.report.blocks import Code, Collapsible, Section, Verdict
from racing.report.diagnostics import create_diagnostic_sections, format_command
from racing.report.parameters import generate_bound_notes, generate_parameter_blocks
from racing.report.progress import draw_progress
from racing.report.race_heatmap import draw_race_heatmap
from racing.report.validation import generate_validation_blocks
from racing.space.spec import ExpressionSpec, SpaceSpec
from racing.terminal import formatting, tables

_MAX_ROWS = 15  # a longer table of survivors is collapsed
_MAX_LISTED_VALUES = 30
_UNIT_NAMES = {"runs": "runs", "cpu_time": "seconds of runs", "wall_time": "seconds"}


def create_tuning_sections(summary: ExperimentSummary, journal: JournalReader) -> list[Section]:
    analysis, means = ConfigurationScores(journal), read_displayed_means(summary, journal)
    overview = list(_generate_outcome_blocks(summary, means))
    if summary.survivors:
        winner_json = json.dumps(encode_config(summary.survivors[0]), ensure_ascii=False)
        table = tables.create_survivor_table(summary)
        overview += [
            Collapsible("As JSON", [Code("", winner_json)]),
            *generate_bound_notes(summary, analysis),
            table if table.row_count <= _MAX_ROWS else Collapsible("Side by side", [table]),
            *filter(None, [tables.create_training_table(summary, means)]),
        ]
    sections = [Section("", [*overview, _format_usage(summary)])]
    if len(analysis.runs):
        sections.append(Section("The race", [draw_race_heatmap(summary, analysis)]))
    if analysis.scores:
        sections.append(Section("Progress", [draw_progress(summary, analysis)]))
    if validation := summary.validation:
        blocks = generate_validation_blocks(summary.experiment, validation, analysis.history)
        sections.append(Section("Validation", list(blocks)))
    if analysis.scores:
        sections.append(Section("Parameters", list(generate_parameter_blocks(summary, analysis))))
    recipe = list(_generate_recipe(summary))
    return sections + create_diagnostic_sections(summary, journal, analysis.history, recipe)


def create_tuning_overview(summary: ExperimentSummary, journal: JournalReader) -> list[Any]:
    """Return the blocks that a notebook shows."""
    means, usage = read_displayed_means(summary, journal), _format_usage(summary)
    if count := sum(failure.runs for failure in summary.failures):
        usage += f" {count:,} runs failed or timed out: see failures."
    outcome = _generate_outcome_blocks(summary, means)
    return [*outcome, *tables.create_tuning_tables(summary, means), usage]


def _format_usage(summary: ExperimentSummary) -> str:
    return f"{formatting.format_objective(summary)} {formatting.format_budget_use(summary)}"


def _generate_outcome_blocks(summary: ExperimentSummary, means: list[MetricMeans]) -> Iterator[Any]:
    if summary.validation:
        yield Verdict(summary.validation.verdict, summary.validation.helped)
    elif summary.finished:
        missing = "a test set" + " and a default" * (summary.default is None)
        yield Verdict(
            "The winner was chosen on the training set and has not been validated. "
            f"Give the study {missing} to learn whether tuning helped."
        )
    else:
        state = "What follows may yet change." if summary.survivors else "It has no incumbent yet."
        yield Verdict(f"This run is unfinished. {state}")
    if text := formatting.format_default_win(summary, means):
        yield text
    if summary.survivors:
        title = f"The {'winner' if summary.finished else 'incumbent'}, #{summary.survivor_ids[0]}"
        yield Code(title, repr(encode_config(summary.survivors[0])))
    if any(summary.survivor_switches[:1]):
        yield Code("As switches", shlex.join(summary.survivor_switches[0]))


def _generate_recipe(summary: ExperimentSummary) -> Iterator[Any]:
    experiment = summary.experiment
    seed, width, budgets = experiment.seed, experiment.width, experiment.budgets
    if experiment.source_name:
        options = ["--seed", seed, "--width", width]
        options += ["--method", experiment.method_option] if experiment.method_option else []
        # --budget takes integers, so any other budget was the study's own.
        budget_options = ([] if budget % 1 else ["--budget", int(budget)] for budget in budgets)
        lines = (format_command(summary, "tune", *options, *more) for more in budget_options)
        yield Code("Command", "\n".join(lines))
    else:
        yield Code("Python", f"racing.tune(study, seed={seed}, width={width})")
    amounts = ", then ".join(f"{budget:,}" for budget in budgets)
    text = f"The budget was {amounts} {_UNIT_NAMES[experiment.budget_unit]}. "
    is_runtime = isinstance(experiment.objective, Runtime)
    if experiment.budget_unit != "runs" or is_runtime or experiment.timeout:
        yield text + "Time plays a part in this study, so a repetition may end differently."
    else:
        yield text + "The same code and data give the same result with any number of workers."
    yield Collapsible("The space", [_create_space_table(experiment.space)])


def _create_space_table(space: SpaceSpec) -> Table:
    table = tables.create_table("parameter", "kind", "values", "active when", text_column_count=4)
    for p in space.parameters:
        if p.values is None:
            low, high = (b.text if isinstance(b, ExpressionSpec) else b for b in (p.low, p.high))
            text = f"{low} to {high}" + ", log scale" * p.log + f", step {p.step}" * bool(p.step)
        else:
            text = ", ".join(map(str, p.load_values()[:_MAX_LISTED_VALUES]))
            text += ", …" * (len(p.values) > _MAX_LISTED_VALUES)
        table.add_row(p.name, p.kind.title(), text, p.when.text if p.when else "")
    table.caption = "; ".join(f"Forbidden: {rule.text}" for rule in space.forbidden)
    return table
