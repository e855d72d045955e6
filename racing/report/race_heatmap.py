"""The race as a heatmap: a panel for each phase, and a cell for each run."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from racing.analysis.scores import ConfigurationScores
from racing.analysis.summary import ExperimentSummary, format_value
from racing.events import ConfigsEliminated, IncumbentChanged, PhaseStarted
from racing.journal.history import RunHistory
from racing.numerics import Floats, Ints, select_evenly
from racing.report.blocks import Figure
from racing.report.svg import PAGE_WIDTH, Chart, compute_ticks, shorten_text
from racing.runs import Row, Status
from racing.stats import rank_rows

_MAX_PANELS = 12
_MAX_LINES, _MAX_COLUMNS = 72, 150
_SHADE_COUNT = 7
_STATUS_STYLES = {
    "failed": ("failed", [Status.FAILED, Status.REJECTED]),
    "timeout": ("timed out", [Status.TIMED_OUT]),
    "capped": ("capped", [Status.CAPPED]),
}
_MARGIN_LEFT, _MARGIN_RIGHT, _HALF_WIDTH = 112, 12, 432


@dataclass
class _Phase:
    """A phase, which holds the steps after ``start`` up to ``stop``."""

    title: str
    start: int
    is_screening: bool = False
    stop: float = np.inf
    eliminations: dict[int, ConfigsEliminated] = field(default_factory=dict)
    incumbent_id: int | None = None


def draw_race_heatmap(summary: ExperimentSummary, analysis: ConfigurationScores) -> Figure:
    steps = analysis.runs.step
    phases = [p for p in _list_phases(analysis) if ((steps > p.start) & (steps <= p.stop)).any()]
    shown = [phases[i] for i in select_evenly(len(phases), _MAX_PANELS)]
    row_ids = analysis.runs.get_row_ids()
    panels = [_draw_panel(phase, summary, analysis, row_ids) for phase in shown]
    caption = (
        "A column is one instance with one seed. A cell is a run, shaded by its rank in that "
        "column, so the scale of an instance plays no part. Where there are too many to draw, "
        "neighbours are averaged."
    )
    if len(shown) < len(phases):
        caption += f" These are {len(shown)} of the {len(phases)} phases."
    legend = [("ranks", "best to worst in its column")]
    for style, (label, statuses) in _STATUS_STYLES.items():
        legend += [(style, label)] * bool(np.isin(analysis.runs.status, statuses).any())
    legend += [("eliminated", "dropped")] * any(phase.eliminations for phase in shown)
    return Figure(panels, caption, legend)


def _list_phases(analysis: ConfigurationScores) -> list[_Phase]:
    phases = [_Phase("Initial runs", 0)]
    for step, event in analysis.events:
        phase = phases[-1]
        if isinstance(event, PhaseStarted) and event.title != phase.title:
            phase.stop = step
            phases.append(_Phase(event.title, step, event.kind == "screening"))
        elif isinstance(event, ConfigsEliminated):
            phase.eliminations |= dict.fromkeys(event.config_ids, event)
        elif isinstance(event, IncumbentChanged):
            phase.incumbent_id = event.config_id
    return phases


def _draw_panel(
    phase: _Phase, summary: ExperimentSummary, analysis: ConfigurationScores, rows: Ints
) -> tuple[str, Chart]:
    runs = analysis.runs
    in_phase = (runs.step > phase.start) & (runs.step <= phase.stop)
    candidate_ids, columns = np.unique(runs.config_id[in_phase]), _drop_duplicates(rows[in_phase])
    title = f"{phase.title} · {in_phase.sum():,} runs"
    if phase.is_screening:
        column = _find_indices(rows[in_phase], columns)
        return title, _draw_screening(runs[in_phase], column, summary, analysis)
    # Elites bring the runs that they made on the same rows in earlier phases.
    is_relevant = np.isin(runs.config_id, candidate_ids) & np.isin(rows, columns)
    is_relevant &= runs.step <= phase.stop
    column = _find_indices(rows[is_relevant], columns)
    eliminated_at = np.full(len(analysis.points), len(columns))
    eliminated_at[list(phase.eliminations)] = [e.row_count for e in phase.eliminations.values()]
    is_counted = in_phase[is_relevant] | (column < eliminated_at[runs.config_id[is_relevant]])
    runs, column = runs[is_relevant][is_counted], column[is_counted]
    return title, _draw_race(phase, runs, column, summary, analysis)


def _draw_screening(
    runs: RunHistory, column: Ints, summary: ExperimentSummary, analysis: ConfigurationScores
) -> Chart:
    """Stack each row's candidates in the order in which they ran."""
    order = np.argsort(column, kind="stable")
    line = np.empty(len(runs), dtype=np.int64)
    line[order] = np.arange(len(runs)) - column[order].searchsorted(column[order])
    fractions = _compute_rank_fractions(runs, column, analysis)
    grid = _Grid(runs, column, line, fractions, unmerged_count=0)
    chart = grid.draw_chart(summary, [], "instance (each cell is another candidate)")
    chart.draw_text(_MARGIN_LEFT - 8, chart.top + 6, "first tried", "end")
    chart.draw_text(_MARGIN_LEFT - 8, chart.bottom - 6, "last tried" * (grid.line_count > 2), "end")
    return chart


def _draw_race(
    phase: _Phase,
    runs: RunHistory,
    column: Ints,
    summary: ExperimentSummary,
    analysis: ConfigurationScores,
) -> Chart:
    """Give each candidate a line, those that survived longest on top."""
    fractions = _compute_rank_fractions(runs, column, analysis)
    config_ids, index = np.unique(runs.config_id, return_inverse=True)
    ends = np.zeros(len(config_ids), dtype=np.int64)
    np.maximum.at(ends, index, column)
    is_eliminated = np.isin(config_ids, list(phase.eliminations))
    is_final = phase.stop == np.inf and summary.survivor_ids
    incumbent_id = summary.survivor_ids[0] if is_final else phase.incumbent_id
    mean_fractions = np.bincount(index, fractions) / np.bincount(index)
    order = np.lexsort((mean_fractions, -ends, is_eliminated, config_ids != incumbent_id))
    grid = _Grid(runs, column, np.argsort(order)[index], fractions, unmerged_count=12)
    labeled_ids = config_ids[order[: grid.unmerged_line_count]].tolist()
    labels = [_format_label(config_id, summary) for config_id in labeled_ids]
    chart = grid.draw_chart(summary, labels, "instance, in the order of the race")
    for line, (first, stop) in enumerate(itertools.pairwise(grid.line_edges)):
        if is_eliminated[order[first:stop]].all():
            end = grid.column_edges.searchsorted(ends[order[first:stop]].max(), "right")
            x, y = chart.scale_x(end), chart.scale_y([line, line + 1])
            chart.add_element("rect", "eliminated", x=x + 1, y=y[0], width=2.5, height=y[1] - y[0])
    for line, config_id in enumerate(labeled_ids):
        config = summary.experiment.space.decode_point(analysis.points[config_id])
        values = ", ".join(f"{name} = {format_value(value)}" for name, value in config.items())
        tooltip = f"#{config_id}: {values}"
        if elimination := phase.eliminations.get(config_id):
            tooltip += f"\ndropped after row {elimination.row_count} ({elimination.reason})"
        chart.draw_box(chart.x_range, (line, line + 1), "hover", shorten_text(tooltip, 600))
    if others := len(config_ids) - len(labeled_ids):
        middle = chart.scale_y((len(labeled_ids) + grid.line_count) / 2)
        chart.draw_text(_MARGIN_LEFT - 8, middle, f"{others:,} more", "end")
    return chart


class _Grid:
    """Runs at integer coordinates, merged into few enough cells to draw."""

    def __init__(
        self, runs: RunHistory, column: Ints, line: Ints, fractions: Floats, unmerged_count: int
    ) -> None:
        count = int(line.max()) + 1
        self.unmerged_line_count = count if count <= 2 * unmerged_count else unmerged_count
        self.line_edges = _compute_bin_edges(count, self.unmerged_line_count, _MAX_LINES)
        self.column_edges = _compute_bin_edges(
            int(column.max()) + 1, 0, _MAX_COLUMNS, stretch=unmerged_count > 0
        )
        self.line_count, self.column_count = len(self.line_edges) - 1, len(self.column_edges) - 1
        self._runs, self._fractions, self._column = runs, fractions, column
        self._cell = (self.line_edges.searchsorted(line, "right") - 1) * self.column_count
        self._cell += self.column_edges.searchsorted(column, "right") - 1

    def draw_chart(self, summary: ExperimentSummary, labels: Sequence[str], axis: str) -> Chart:
        rest = self.line_count - len(labels)
        heights = [14.0] * len(labels) + [min(14, (110 if labels else 260) / max(rest, 1))] * rest
        width = _HALF_WIDTH if self.column_count <= 18 else PAGE_WIDTH
        names = self._list_instance_names(summary) if self.column_count <= 48 else []
        bottom_margin = 40 + 4.8 * max(map(len, names), default=0)
        chart = _LineChart(heights, self.column_count, width, bottom_margin)
        for style, cells in self._group_cells_by_style():
            lines, columns = np.divmod(cells, self.column_count)
            sides = [*chart.scale_x([columns, columns + 1]), *chart.scale_y([lines, lines + 1])]
            path = "".join(
                f"M{left:.0f} {top:.0f}H{right:.0f}V{bottom:.0f}H{left:.0f}"
                for left, right, top, bottom in zip(*(s.tolist() for s in sides), strict=True)
            )
            chart.add_element("path", style, d=path)
        for line, label in enumerate(labels):
            style = "end strong" if " " in label else "end"
            chart.draw_text(_MARGIN_LEFT - 8, chart.scale_y(line + 0.5), label, style)
        ticks = [(i + 0.5, name) for i, name in enumerate(names)] or self._list_numbered_ticks()
        chart.draw_x_axis(axis, ticks, rotate_labels=bool(names))
        return chart

    def _group_cells_by_style(self) -> Iterator[tuple[str, Ints]]:
        cells, index, counts = np.unique(self._cell, return_inverse=True, return_counts=True)
        shades = (np.bincount(index, self._fractions) / counts * _SHADE_COUNT).astype(int)
        styles = np.array([f"rank{shade}" for shade in range(_SHADE_COUNT)] + list(_STATUS_STYLES))
        shades = shades.clip(max=_SHADE_COUNT - 1)
        for i, (_, statuses) in enumerate(_STATUS_STYLES.values()):
            has_status = np.isin(self._runs.status, statuses)
            shades[np.bincount(index, has_status) > counts / 2] = _SHADE_COUNT + i
        return ((str(styles[shade]), cells[shades == shade]) for shade in np.unique(shades))

    def _list_instance_names(self, summary: ExperimentSummary) -> list[str]:
        instances = self._runs.instance_index[np.unique(self._column, return_index=True)[1]]
        return [shorten_text(summary.experiment.instances[i].name, 16) for i in instances]

    def _list_numbered_ticks(self) -> list[tuple[float, str]]:
        edges = self.column_edges
        numbers = [number for number, _ in compute_ticks((0, edges[-1]), 8, integers=True)[1:]]
        positions = np.interp([1, *numbers], edges, range(len(edges))) - 0.5
        return list(zip(positions.tolist(), (f"{n:,.0f}" for n in (1, *numbers)), strict=True))


class _LineChart(Chart):
    """A chart whose lines, counted from the top, each have their own height."""

    def __init__(
        self, heights: Sequence[float], columns: int, width: float, bottom_margin: float
    ) -> None:
        self._tops = 4 + np.cumsum([0, *heights])
        size = width, round(self._tops[-1]) + bottom_margin
        margins = 4, _MARGIN_RIGHT, bottom_margin, _MARGIN_LEFT
        super().__init__(
            "Runs by configuration and row", (0, columns), (len(heights), 0), size, margins
        )

    def scale_y(self, value: Any) -> Any:
        return np.interp(value, range(len(self._tops)), self._tops)


def _compute_bin_edges(
    count: int, unmerged_count: int, max_bins: int, *, stretch: bool = False
) -> Ints:
    """Split ``count`` indices into bins. With ``stretch``, the first bins are narrower."""
    bins = min(count, max_bins) - unmerged_count
    fractions = np.linspace(0, 1, bins + 1) ** (3 if stretch else 1)
    offsets = np.arange(bins + 1) + np.rint(fractions * (count - unmerged_count - bins))
    return np.array([*range(unmerged_count), *(unmerged_count + offsets)], dtype=np.int64)


def _compute_rank_fractions(
    runs: RunHistory, column: Ints, analysis: ConfigurationScores
) -> Floats:
    """Return each run's rank in its column, from 0 for the best to 1 for the worst."""
    keys = zip(
        runs.instance_index.tolist(), runs.seed.tolist(), runs.config_id.tolist(), strict=True
    )
    losses = np.array([analysis.row_losses[Row(i, seed)][config_id] for i, seed, config_id in keys])
    loss_indices = np.unique(losses, return_inverse=True)[1]
    sizes = np.bincount(column)
    ranks = rank_rows((column * len(runs) + loss_indices)[None].astype(float))[0] - 1
    ranks -= (np.cumsum(sizes) - sizes)[column]
    return np.asarray(ranks / np.maximum(sizes[column] - 1, 1))


def _drop_duplicates(values: Ints) -> Ints:
    return np.array(list(dict.fromkeys(values.tolist())))


def _find_indices(values: Ints, order: Ints) -> Ints:
    sorter = np.argsort(order)
    return np.asarray(sorter[order.searchsorted(values, sorter=sorter)])


def _format_label(config_id: int, summary: ExperimentSummary) -> str:
    if summary.finished and config_id == summary.survivor_ids[0]:
        return f"winner #{config_id}"
    return "default " * (config_id == summary.experiment.default_id) + f"#{config_id}"
