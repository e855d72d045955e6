"""The figure of the scores against the runs spent."""

import numpy as np

from racing.analysis.scores import ConfigurationScores
from racing.analysis.summary import ExperimentSummary
from racing.events import IncumbentChanged
from racing.numerics import select_evenly
from racing.objectives import Runtime
from racing.report.blocks import Figure
from racing.report.svg import MAX_AXIS_VALUE, PAGE_WIDTH, Chart, compute_padded_range, compute_ticks

_MAX_DOTS = 3000


def draw_progress(summary: ExperimentSummary, analysis: ConfigurationScores) -> Figure:
    values, axis, caption = _select_measure(summary, analysis)
    total, default_id = int(analysis.runs.step.max()), summary.experiment.default_id
    last_steps = np.zeros(len(analysis.points))
    np.maximum.at(last_steps, analysis.runs.config_id, analysis.runs.step)
    changes = [
        (step, e.config_id) for step, e in analysis.events if isinstance(e, IncumbentChanged)
    ]
    changes += [(total, config_id) for config_id in summary.survivor_ids[:1]]
    changes = [(step, config_id) for step, config_id in changes if config_id in values]
    marked = [values[i] for i in (default_id, *(i for _, i in changes)) if i in values]
    limits = compute_padded_range([*np.quantile(list(values.values()), [0.01, 0.99]), *marked])
    ticks = compute_ticks(limits)
    left = 36 + 7 * max(len(label) for _, label in ticks)
    chart = Chart(axis, (0, total), limits, (PAGE_WIDTH, 300), (14, 24, 44, left))
    chart.draw_y_axis(axis, ticks)
    chart.draw_x_axis("training runs spent", compute_ticks(chart.x_range, integers=True))
    visible = [config_id for config_id, value in values.items() if limits[0] <= value <= limits[1]]
    dot_ids = [visible[i] for i in select_evenly(len(visible), _MAX_DOTS)]
    style = "dots sparse" if len(dot_ids) < 300 else "dots"
    chart.draw_dots(last_steps[dot_ids], [values[i] for i in dot_ids], style)
    legend = [("candidate", "a candidate, at its last run")]
    if default_id in values:
        chart.draw_line([0, total], [values[default_id]] * 2, "default-line")
        legend.append(("baseline", "the default"))
    if changes:
        changes = [changes[i] for i in select_evenly(len(changes), _MAX_DOTS)]
        steps, heights = [step for step, _ in changes], [values[i] for _, i in changes]
        chart.draw_line(np.repeat(steps, 2)[1:], np.repeat(heights, 2)[:-1], "curve")
        chart.draw_point(total, heights[-1], "winner", f"#{changes[-1][1]}", 5)
        legend += [("incumbent", "the incumbent"), *[("winner", "the winner")] * summary.finished]
    return Figure([("", chart)], caption, legend)


def _select_measure(
    summary: ExperimentSummary, analysis: ConfigurationScores
) -> tuple[dict[int, float], str, str]:
    """Return the plotted value of each configuration, the axis title and the caption."""
    objective = analysis.objective
    is_runtime = isinstance(objective, Runtime)
    if summary.experiment.train_count == 1 and not is_runtime:
        means = {
            i: m for i, m in enumerate(analysis.mean_costs.tolist()) if abs(m) < MAX_AXIS_VALUE
        }
        axis = f"mean {objective.metric} ({'higher' if objective.maximize else 'lower'} is better)"
        if means:
            return means, axis, "Means are over all training runs, which favor the winner."
    source = "ranks" if objective.uses_ranks else "results"
    caption = (
        "Candidates ran on different instances, so their means are not comparable. The score "
        f"instead comes from a candidate's {source} against the others on the same rows, and from "
        "similar candidates where its own runs are few. It is computed afterwards from the "
        "training runs, which favor the winner."
    )
    capping_note = " A capped run counts as slower than its bound." * is_runtime
    return analysis.scores, "score (lower is better)", caption + capping_note
