"""The critical-difference diagram of Demšar (2006)."""

import io
import math

import matplotlib
from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from racing.analysis.ranking import Ranking
from racing.report.svg import compute_ticks, shorten_text

_LINE_COLOR, _BAR_COLOR = "#1c2430", "#1f5fa8"
_AXIS_WIDTH, _LINE_HEIGHT, _CHARACTER_WIDTH = 4.0, 0.22, 0.085  # inches
_BAR_SPACING = 0.42  # lines


def draw_critical_difference_diagram(ranking: Ranking) -> Figure:
    ranks, groups = ranking.mean_ranks, ranking.find_groups()
    count, half = len(ranks), math.ceil(len(ranks) / 2)
    first_line = 1.1 + _BAR_SPACING * len(groups)
    labels = [shorten_text(" ".join(name.split()), 40) for name in ranks]
    widths = [0.7 + _CHARACTER_WIDTH * len(label) for label in labels]
    left, right = max(widths[:half]), max(widths[half:])
    ranks_per_inch = (count - 1) / _AXIS_WIDTH
    top, bottom = -2.6, first_line + half - 0.3
    figure = Figure(figsize=(left + _AXIS_WIDTH + right, _LINE_HEIGHT * (bottom - top)))
    axes = figure.add_axes((0, 0, 1, 1))
    axes.set(xlim=(1 - left * ranks_per_inch, count + right * ranks_per_inch), ylim=(bottom, top))
    axes.set_axis_off()
    _draw_rank_axis(axes, count, ranking.critical_difference)
    for i, (label, rank) in enumerate(zip(labels, ranks.values(), strict=True)):
        side, edge, line = (-1, 1, i) if i < half else (1, count, count - 1 - i)
        y, end = first_line + line, edge + side * 0.42 * ranks_per_inch
        axes.plot([rank, rank, end], [0, y, y], color=_LINE_COLOR, linewidth=0.7)
        _draw_text(axes, (edge + end) / 2, y - 0.34, f"{rank:.2f}", size=7.5)
        alignment = "right" if side < 0 else "left"
        _draw_text(axes, end + side * 0.06 * ranks_per_inch, y, label, alignment, 10)
    for i, group in enumerate(groups):
        ends = ranks[group[0]] - 0.03 * ranks_per_inch, ranks[group[-1]] + 0.03 * ranks_per_inch
        axes.hlines(0.5 + _BAR_SPACING * i, *ends, color=_BAR_COLOR, linewidth=3, zorder=3)
    return figure


def convert_to_svg(figure: Figure) -> Markup:
    """Return the figure for a page, with its text left as text."""
    stream = io.StringIO()
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "racing"}):
        metadata = dict.fromkeys(["Creator", "Date", "Format", "Type"])
        figure.savefig(stream, format="svg", metadata=metadata)
    text = stream.getvalue()
    return Markup(text[text.index("<svg") :])


def _draw_rank_axis(axes: Axes, count: int, critical_difference: float) -> None:
    axes.plot([1, count], [0, 0], color=_LINE_COLOR, linewidth=1)
    ticks = {1, *(round(tick) for tick, _ in compute_ticks((1, count), 12, integers=True))}
    axes.vlines([*ticks, count], 0, -0.25, color=_LINE_COLOR, linewidth=1)
    for tick in ticks:
        _draw_text(axes, tick, -0.7, str(tick))
    end = min(1 + critical_difference, count)
    axes.plot([1, end], [-1.55, -1.55], color=_LINE_COLOR, linewidth=1)
    axes.vlines([1, end] if end < count else [1], -1.4, -1.7, color=_LINE_COLOR, linewidth=1)
    _draw_text(axes, (1 + end) / 2, -2.05, f"CD = {critical_difference:.2f}")


def _draw_text(
    axes: Axes, x: float, y: float, text: str, align: str = "center", size: float = 9
) -> None:
    axes.text(x, y, text, ha=align, va="center", size=size, parse_math=False, usetex=False)
