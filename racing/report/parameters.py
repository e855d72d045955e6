"""The report's section on parameter importance and effects."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from racing.analysis.effects import AdditiveModel, Effect
from racing.analysis.scores import ConfigurationScores
from racing.analysis.summary import ExperimentSummary, format_value
from racing.numerics import Floats, select_evenly
from racing.report.blocks import Figure, Note
from racing.report.svg import (
    AxisRange,
    Chart,
    compute_padded_range,
    compute_ticks,
    create_bar_chart,
    shorten_text,
)
from racing.space import Integer, Parameter, Real
from racing.space.spec import ExpressionSpec, ParameterSpec

_MAX_BARS, _MAX_PANELS, _MAX_LEVELS = 20, 12, 14
_STRIP_WIDTH, _DOTS_PER_STRIP = 8, 20
_PANEL_SIZE = 282, 200
_BOUND_TOLERANCE = 0.05  # of the range
_MIN_EXPLAINED_FRACTION = 0.2
_MIN_CANDIDATES_PER_PARAMETER = 5

Markers = dict[str, float]  # by style, the codes of the default and the winner


def generate_parameter_blocks(
    summary: ExperimentSummary, analysis: ConfigurationScores
) -> Iterator[Any]:
    model = analysis.model
    if not model.effects:
        yield "The runs cannot tell: too few candidates differ, or there are too many parameters."
        return
    if len(model.effects) > 1:
        yield from _generate_importance_blocks(model, len(analysis.scores))
    effects = model.effects[:_MAX_PANELS]
    extents = [np.r_[e.values, np.quantile(e.partial_residuals, [0.03, 0.97])] for e in effects]
    limits = compute_padded_range(np.concatenate(extents), 0.15)
    panels = [_draw_panel(effect, limits, summary, analysis) for effect in effects]
    caption = (
        "What each value adds to the score. Lower is better, and the panels share one scale. Dots "
        "are candidates, minus the other parameters' effects: trust the line where they are many."
    )
    legend = [("winner", "the winner" if summary.finished else "the incumbent")]
    legend += [("default", "the default")] * (summary.experiment.default_id is not None)
    yield Figure(panels, caption, legend)


def generate_bound_notes(
    summary: ExperimentSummary, analysis: ConfigurationScores
) -> Iterator[Note]:
    """Name the parameters for which a better value may lie outside the range."""
    texts, point = [], analysis.points[summary.survivor_ids[0]]
    for spec, code in zip(summary.experiment.space.parameters, point, strict=True):
        name = spec.name
        if code is not None and (side := _find_near_bound(spec, analysis.space[name], code)):
            importance = analysis.model.compute_importances().get(name, 1)
            remark = ", but it seems not to matter" * (importance < 0.01)
            texts.append(f"{name} = {format_value(summary.survivors[0][name])} ({side}{remark})")
    if texts:
        yield Note(
            f"At or near a bound: {', '.join(texts)}. If the range can be widened, "
            "a better value may lie beyond."
        )


def _find_near_bound(spec: ParameterSpec, parameter: Parameter, code: float) -> str | None:
    codes = parameter.list_codes()
    if spec.kind == "choice" or (codes is not None and len(codes) < 3):
        return None
    ends = (spec.low, spec.high) if spec.values is None else (0, len(spec.values) - 1)
    unit = parameter.to_unit(code)
    for side, end, distance in zip(("lower", "upper"), ends, (unit, 1 - unit), strict=True):
        if not isinstance(end, ExpressionSpec) and (code == end or distance < _BOUND_TOLERANCE):
            return side
    return None


def _generate_importance_blocks(model: AdditiveModel, candidate_count: int) -> Iterator[Any]:
    if model.explained_fraction < _MIN_EXPLAINED_FRACTION:
        yield Note("Single parameters explain little here, so the importances below may be noise.")
    elif candidate_count < _MIN_CANDIDATES_PER_PARAMETER * len(model.effects):
        yield Note("With so few candidates, the importances below may be far off.")
    importances = list(model.compute_importances().items())[:_MAX_BARS]
    percentages = {name: 100 * fraction for name, fraction in importances}
    labels = [f"{fraction:.0%}" for _, fraction in importances]
    chart = create_bar_chart(percentages, labels, "importance, %")
    caption = (
        "How much the score varies over each parameter's range, by an additive model of "
        f"{candidate_count:,} candidates. A conditional parameter counts as often as it was "
        "active. The model has no interactions; race ablate measures the winner's changes."
    )
    yield Figure([("", chart)], caption)


def _draw_panel(
    effect: Effect, limits: AxisRange, summary: ExperimentSummary, analysis: ConfigurationScores
) -> tuple[str, Chart]:
    index, experiment = list(analysis.space).index(effect.name), summary.experiment
    winner_id = next(iter(summary.survivor_ids), None)
    markers = {
        style: code
        for style, config_id in (("default", experiment.default_id), ("winner", winner_id))
        if config_id is not None and (code := analysis.points[config_id][index]) is not None
    }
    draw_effect: Any = _draw_curve if effect.is_smooth else _draw_levels
    when = experiment.space.parameters[index].when
    title = effect.name + (f" · when {when.text}" if when else "")
    return title, draw_effect(effect, limits, analysis.space[effect.name], markers)


def _draw_curve(
    effect: Effect, limits: AxisRange, parameter: Real | Integer, markers: Markers
) -> Chart:
    chart = Chart(f"Effect of {effect.name}", (0, 1), limits, _PANEL_SIZE, (8, 20, 40, 40))
    chart.draw_y_axis("", compute_ticks(limits, 5))
    ticks = [(parameter.to_unit(value), label) for value, label in _compute_range_ticks(parameter)]
    chart.draw_x_axis("log scale" * parameter.log, ticks)
    _draw_scatter(chart, effect.observed_levels, effect.partial_residuals)
    chart.draw_line(effect.levels, effect.values, "curve")
    for style, code in markers.items():
        unit = parameter.to_unit(code)
        height = float(np.interp(unit, effect.levels, effect.values))
        _draw_marker(chart, unit, height, style, format_value(code))
    return chart


def _draw_levels(
    effect: Effect, limits: AxisRange, parameter: Parameter, markers: Markers
) -> Chart:
    codes = effect.levels.tolist()
    order = sorted(
        range(len(codes)), key=lambda i: (codes[i] not in markers.values(), effect.values[i])
    )
    shown = sorted(order[:_MAX_LEVELS])
    labels = [shorten_text(_format_level(parameter, codes[i]), 14) for i in shown]
    longest = max(map(len, labels))
    rotate_labels = longest * len(shown) > 32
    margins = 8, 20, 36 + 4.5 * longest if rotate_labels else 40, 40
    size = _PANEL_SIZE[0], _PANEL_SIZE[1] + margins[2] - 40
    chart = Chart(f"Effect of {effect.name}", (-0.5, len(shown) - 0.5), limits, size, margins)
    chart.draw_y_axis("", compute_ticks(limits, 5))
    title = f"the best {len(shown)} of {len(codes):,}" * (len(shown) < len(codes))
    chart.draw_x_axis(title, enumerate(labels), rotate_labels=rotate_labels)
    is_shown = np.isin(effect.observed_levels, effect.levels[shown])
    jitter = np.arange(is_shown.sum()) * 0.618 % 1 * 0.5 - 0.25
    positions = effect.levels[shown].searchsorted(effect.observed_levels[is_shown])
    _draw_scatter(chart, positions + jitter, effect.partial_residuals[is_shown])
    for position, i in enumerate(shown):
        value = effect.values[i]
        chart.draw_line([position - 0.33, position + 0.33], [value, value], "curve")
        for style in (style for style, code in markers.items() if code == codes[i]):
            _draw_marker(chart, position, value, style, labels[position])
    return chart


def _draw_scatter(chart: Chart, xs: Floats, ys: Floats) -> None:
    inside = np.flatnonzero((ys > chart.y_range[0]) & (ys < chart.y_range[1]))
    # Thinned strip by strip, since a search concentrates its candidates in one.
    strips = np.rint(chart.scale_x(xs[inside]) / _STRIP_WIDTH)
    groups = [inside[strips == strip] for strip in np.unique(strips)]
    shown = [group[i] for group in groups for i in select_evenly(len(group), _DOTS_PER_STRIP)]
    chart.draw_dots(xs[shown], ys[shown], "dots")


def _draw_marker(chart: Chart, x: float, y: float, style: str, value: str) -> None:
    chart.draw_point(x, y, style, f"{style}: {value}", 6 if style == "default" else 4.5)


def _format_level(parameter: Parameter, code: float) -> str:
    return format_value(int(code) if isinstance(parameter, Integer) else parameter.get_value(code))


def _compute_range_ticks(parameter: Real | Integer) -> list[tuple[float, str]]:
    limits = parameter.low, parameter.high
    if parameter.log:
        powers = compute_ticks((math.log10(limits[0]), math.log10(limits[1])), 5, integers=True)
        values = [10.0**power for power, _ in powers]
        return [(value, f"{value:.4g}") for value in (values if len(values) > 1 else limits)]
    return compute_ticks(
        limits, 5 if abs(limits[1]) < 1e5 else 3, integers=isinstance(parameter, Integer)
    )
