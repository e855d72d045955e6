"""Printing a result."""

import shlex
import sys
from collections.abc import Iterator, Sequence

from rich.cells import cell_len
from rich.console import Console, RenderableType
from rich.padding import Padding
from rich.segment import Segment, Segments
from rich.style import Style
from rich.table import Table
from rich.text import Text

from racing.analysis.summary import ExperimentSummary, MetricMeans, encode_config
from racing.terminal import formatting, tables

_MAX_FAILURE_GROUPS = 3
_MAX_MESSAGE_LINES = 12
_COLUMN_GAP = 2
_VERDICT_COLORS = {True: "green", False: "red", None: "yellow"}


def create_console() -> Console:
    """Return a console that prints users' text verbatim, and wraps only on a terminal."""
    width = None if sys.stdout.isatty() else 1000
    return Console(markup=False, emoji=False, highlight=False, width=width)


def print_tuning_summary(
    summary: ExperimentSummary, means: Sequence[MetricMeans], console: Console
) -> None:
    """Print the result of tuning. ``means`` holds the survivors' training means."""
    for part in (*_render_failures(summary), *_render_tuning(summary, means, console.width)):
        console.print()
        console.print(part, crop=False)


def print_tables(
    summary: ExperimentSummary, result_tables: Sequence[Table], verdict: str, console: Console
) -> None:
    """Print the result of a comparison or an ablation."""
    for part in _render_failures(summary):
        console.print(part)
    for table in result_tables:
        # Rich would wrap the title and caption to the table's width.
        title, caption = Text(f"\n{table.title}", "bold"), Text(str(table.caption), "dim")
        console.print(title, *_split_table(table, console.width), caption)
    console.print(f"\n{formatting.format_objective(summary)}\n{verdict}{_format_out(summary)}")


def _render_tuning(
    summary: ExperimentSummary, means: Sequence[MetricMeans], width: int
) -> Iterator[RenderableType]:
    if summary.survivors:
        yield tables.create_survivor_table(summary)
    if validation := summary.validation:
        objective = summary.experiment.objective
        yield from _split_table(tables.create_validation_table(validation, objective), width)
        yield Text(validation.verdict, style=_VERDICT_COLORS[validation.helped])
    elif table := tables.create_training_table(summary, means):
        yield from _split_table(table, width)
    if text := formatting.format_default_win(summary, means):
        yield Text(text, style="yellow")
    # Segments are never wrapped, so that they can be copied into code or a shell.
    if summary.survivors:
        label = Segment("Best: " if summary.finished else "Leading so far: ", Style(bold=True))
        yield Segments([label, Segment(f"{encode_config(summary.survivors[0])}\n")])
    if summary.survivor_switches:
        config_ids = summary.survivor_ids[: tables.MAX_SHOWN_SURVIVORS]
        pairs = zip(config_ids, summary.survivor_switches, strict=False)
        lines = "".join(
            f"  #{config_id}  {shlex.join(switches)}\n" for config_id, switches in pairs
        )
        yield Segments([Segment(f"As switches, best first:\n{lines}")])
    budget = formatting.format_budget_use(summary)
    yield f"{formatting.format_objective(summary)}\n{budget}{_format_out(summary)}"


def _render_failures(summary: ExperimentSummary) -> Iterator[RenderableType]:
    for failure in summary.failures[:_MAX_FAILURE_GROUPS]:
        run = f"#{failure.config} on {failure.instance} with seed {failure.seed}"
        title = f"{formatting.format_failure_count(failure)}, first {run}"
        yield Text(title + (":" if failure.message else "."), style="red")
        if tail := "\n".join(failure.message.splitlines()[-_MAX_MESSAGE_LINES:]):
            yield Padding(Text.from_ansi(tail), (0, 0, 0, 4), expand=False)
    if others := summary.failures[_MAX_FAILURE_GROUPS:]:
        yield formatting.format_other_failures(others)
    if summary.broken_instances:
        yield formatting.format_broken_instances(summary.broken_instances)


def _split_table(table: Table, width: int) -> Iterator[Table]:
    """Yield parts that fit ``width`` without wrapping numbers. Each repeats the text columns."""
    columns = [[column.header, *column.cells] for column in table.columns]
    widths = [max(cell_len(str(cell)) for cell in cells) + _COLUMN_GAP for cells in columns]
    text_count = sum(column.justify == "left" for column in table.columns)
    available = max(width + _COLUMN_GAP - sum(widths[:text_count]), width // 2)
    groups: list[list[int]] = []
    for index in range(text_count, len(columns)):
        if not groups or sum(widths[groups[-1][0] : index + 1]) > available:
            groups.append([])
        groups[-1].append(index)
    for group in groups:
        headers, *rows = zip(*(columns[i] for i in (*range(text_count), *group)), strict=True)
        part = tables.create_table(*headers, text_column_count=text_count)
        for row in rows:
            part.add_row(*row)
        yield part


def _format_out(summary: ExperimentSummary) -> str:
    return f"\nRun directory: {summary.out}" if summary.out else ""
