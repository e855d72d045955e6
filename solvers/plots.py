"""Plots of runs that were made with ``trace=True``, or recorded in a `History`."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from controllers.checks import check_choice, check_integer
from controllers.compilation import Array
from solvers.history import History
from solvers.run import Run
from solvers.trace import Trace

__all__ = ["History", "convergence", "operator_use"]

Runs = Run | History | Sequence[Run | History]
TimeAxis = Literal["steps", "work"]

_MEASURES = {
    "best_cost": "best cost so far",
    "cost": "best cost in the population",
    "mean_cost": "mean cost",
    "diversity": "diversity",
}
_POINT_COUNT = 400
_MAX_OPERATORS = 19  # plus one band for the rest: the 20 colours of tab20


def convergence(
    runs: Runs | Mapping[str, Runs],
    *,
    measure: str = "best_cost",
    against: TimeAxis = "steps",
    log: bool = False,
    axes: Axes | None = None,
) -> Axes:
    """Plot a measure over time: the median of each group of runs, in a band of its quartiles.

    Parameters
    ----------
    runs
        A run, several runs, or several groups of runs by name. A run that has ended keeps its
        last value.
    measure
        ``"best_cost"``, ``"cost"``, ``"mean_cost"`` or ``"diversity"``, as in `Trace`.
    log
        Put time on a log scale.
    axes
        Where to draw; by default on a new figure, which is ``axes.figure``.
    """
    check_choice("measure", measure, _MEASURES)
    groups = runs if isinstance(runs, Mapping) else {"": runs}
    axes, lines = axes or _create_axes(), []
    for group in groups.values():
        times, values = _resample_traces(_get_traces(group), measure, against, log)
        low, median, high = np.quantile(values, [0.25, 0.5, 0.75], axis=0)
        lines += axes.plot(times, median, drawstyle="steps-post", linewidth=1.5)
        colour = lines[-1].get_color()
        axes.fill_between(times, low, high, step="post", color=colour, alpha=0.18, linewidth=0)
    axes.set(xlabel=against, ylabel=_MEASURES[measure], xscale="log" if log else "linear")
    axes.margins(x=0)
    axes.grid(alpha=0.25)
    if isinstance(runs, Mapping):
        _add_legend(axes, lines, list(runs))
    return axes


def operator_use(
    runs: Runs, *, against: TimeAxis = "steps", bins: int = 50, axes: Axes | None = None
) -> Axes:
    """Plot each operator's fraction of the steps, or of the work, as stacked bands over time.

    Several runs of one solver are pooled. Of many operators, the least used share one band.
    """
    check_integer("bins", bins, 1, 100_000)
    runs = _list_runs(runs)
    traces, names = _get_traces(runs), list(runs[0].operators)
    if any(list(run.operators) != names for run in runs):
        raise ValueError("All `runs` must have the same operators.")
    edges, use = _bin_operator_use(traces, len(names), against, bins)
    colours = [matplotlib.colormaps["tab20"](i) for i in (*range(0, 20, 2), *range(1, 20, 2))]
    colours.append(colours.pop(17))  # light grey last, for the rest
    if len(names) > _MAX_OPERATORS + 1:
        top = np.argsort(-use.sum(axis=1), kind="stable")[:_MAX_OPERATORS]
        use = np.vstack([use[top], np.delete(use, top, axis=0).sum(axis=0)])
        names = [*(names[i] for i in top), f"{len(names) - len(top)} others"]
    shares = use / use.sum(axis=0)
    axes = axes or _create_axes()
    bands = axes.stackplot(edges, np.c_[shares, shares[:, -1]], colors=colours, step="post")
    axes.set(xlabel=against, ylabel=f"share of the {against}", xlim=(0, edges[-1]), ylim=(0, 1))
    _add_legend(axes, bands[::-1], names[::-1], loc="upper left", bbox_to_anchor=(1.01, 1))
    return axes


def _list_runs(runs: Runs) -> Sequence[Run | History]:
    return [runs] if isinstance(runs, Run | History) else runs


def _get_traces(runs: Runs) -> list[Trace]:
    traces = [run.trace for run in _list_runs(runs)]
    if any(trace is None for trace in traces):
        raise ValueError("A run has no trace. Make it with trace=True.")
    if not any(traces):
        raise ValueError("There is no step to plot.")
    return [trace for trace in traces if trace]


def _get_times(trace: Trace, against: TimeAxis) -> Array:
    check_choice("against", against, ("steps", "work"))
    if against == "work" and trace.work[-1] <= 0:
        raise ValueError("A run has a total work of 0; use against='steps'.")
    return trace.work if against == "work" else np.arange(1, len(trace) + 1)


def _has_integer_times(trace_times: list[Array]) -> bool:
    """A `History` may count its work in fractions, such as seconds, which must not be rounded."""
    return all((step_times % 1 == 0).all() for step_times in trace_times)


def _resample_traces(
    traces: list[Trace], measure: str, against: TimeAxis, log: bool
) -> tuple[Array, Array]:
    trace_times = [_get_times(trace, against) for trace in traces]
    if any(np.isnan(getattr(trace, measure)).all() for trace in traces):
        raise ValueError(f"A run has no values of {measure}. Pass them to History.record.")
    start = max(step_times[step_times > 0][0] for step_times in trace_times)
    stop = max(step_times[-1] for step_times in trace_times)
    times = (np.geomspace if log else np.linspace)(start, stop, _POINT_COUNT).clip(start, stop)
    if _has_integer_times(trace_times):
        times = np.unique(times.round())
    values = [
        getattr(trace, measure)[step_times.searchsorted(times, "right") - 1]
        for trace, step_times in zip(traces, trace_times, strict=True)
    ]
    return times, np.array(values)


def _bin_operator_use(
    traces: list[Trace], operator_count: int, against: TimeAxis, bins: int
) -> tuple[Array, Array]:
    """Return the edges of the bins, and ``use[operator, bin]``. No bin is empty."""
    trace_times = [_get_times(trace, against) for trace in traces]
    ends = np.linspace(0, max(step_times[-1] for step_times in trace_times), bins + 1)[1:]
    if _has_integer_times(trace_times):
        ends = np.unique(np.ceil(ends))
    use = np.zeros((operator_count, len(ends)))
    for trace, step_times in zip(traces, trace_times, strict=True):
        np.add.at(
            use, (trace.operator, ends.searchsorted(step_times)), np.diff(step_times, prepend=0)
        )
    filled = use.any(axis=0)
    return np.r_[0, ends[filled]], use[:, filled]


def _create_axes() -> Axes:
    axes = Figure(figsize=(7, 4), layout="constrained").add_subplot()
    axes.spines[["top", "right"]].set_visible(False)
    return axes


def _add_legend(
    axes: Axes, handles: Sequence[Any], names: Sequence[str], **legend_options: Any
) -> None:
    """Show `names` literally: matplotlib would parse dollar signs and hide a leading underscore."""
    size = "x-small" if len(names) > 12 else "small"
    legend = axes.legend(
        handles, ["-"] * len(names), frameon=False, fontsize=size, **legend_options
    )
    for text, name in zip(legend.get_texts(), names, strict=True):
        text.set(text=str(name), parse_math=False, usetex=False)
