"""Small SVG charts. Importing matplotlib would take longer than writing a report."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any
from xml.etree import ElementTree

import numpy as np
from markupsafe import Markup
from numpy.typing import ArrayLike

MAX_AXIS_VALUE = 1e300  # a penalty such as the largest float would overflow an axis
PAGE_WIDTH = 880
MAX_LABELS = 64  # a chart with more rows has no labels
_CHARACTER_WIDTH = 6.8
AxisRange = tuple[float, float]
Ticks = Iterable[tuple[float, str]]


class Chart:
    """A drawing whose methods take data coordinates. Colours come from the page's style sheet.

    ``x`` runs from left to right, and ``y`` from bottom to top. ``margins`` are in pixels: top,
    right, bottom and left.
    """

    def __init__(
        self,
        label: str,
        x: AxisRange,
        y: AxisRange,
        size: tuple[float, float],
        margins: tuple[float, float, float, float],
    ) -> None:
        self.x_range, self.y_range = x, y
        self.top, self.left = margins[0], margins[3]
        self.right, self.bottom = size[0] - margins[1], size[1] - margins[2]
        self._height = size[1]
        box = {"viewBox": f"0 0 {size[0]:.0f} {size[1]:.0f}", "width": f"{size[0]:.0f}"}
        self._root = ElementTree.Element("svg", box | {"role": "img", "aria-label": label})

    def scale_x(self, value: Any) -> Any:
        return np.interp(_normalize(value, self.x_range), (0, 1), (self.left, self.right))

    def scale_y(self, value: Any) -> Any:
        return np.interp(_normalize(value, self.y_range), (0, 1), (self.bottom, self.top))

    def add_element(
        self, tag: str, style: str, tooltip: str = "", **attributes: Any
    ) -> ElementTree.Element:
        """Add an element whose ``attributes`` are in pixels."""
        texts = {k: v if isinstance(v, str) else f"{v:.1f}" for k, v in attributes.items()}
        element = ElementTree.SubElement(self._root, tag, {"class": style} | texts)
        if tooltip:
            ElementTree.SubElement(element, "title").text = tooltip
        return element

    def draw_text(self, x: float, y: float, text: str, style: str = "", angle: float = 0) -> None:
        """Draw text at a position in pixels."""
        transform = f"translate({x:.1f} {y:.1f})" + (f" rotate({angle})" if angle else "")
        self.add_element("text", style, transform=transform, dy=".35em").text = text

    def draw_line(self, xs: ArrayLike, ys: ArrayLike, style: str) -> None:
        self.add_element("path", style, d="M" + "L".join(self._format_positions(xs, ys)))

    def draw_dots(self, xs: ArrayLike, ys: ArrayLike, style: str) -> None:
        """Draw many points in few bytes, as lines of no length with round ends."""
        path = "".join(f"M{position}h0" for position in self._format_positions(xs, ys))
        self.add_element("path", style, d=path)

    def draw_point(
        self, x: float, y: float, style: str, tooltip: str = "", radius: float = 4
    ) -> None:
        self.add_element("circle", style, tooltip, cx=self.scale_x(x), cy=self.scale_y(y), r=radius)

    def draw_box(self, x: AxisRange, y: AxisRange, style: str, tooltip: str = "") -> None:
        (left, right), (top, bottom) = sorted(self.scale_x(x)), sorted(self.scale_y(y))
        width, height = right - left, bottom - top
        self.add_element("rect", style, tooltip, x=left, y=top, width=width, height=height)

    def draw_x_axis(
        self, title: str, ticks: Ticks | None = None, *, rotate_labels: bool = False
    ) -> None:
        self.add_element("path", "axis", d=f"M{self.left} {self.bottom}H{self.right}")
        for value, label in compute_ticks(self.x_range) if ticks is None else ticks:
            self.add_element("path", "axis", d=f"M{self.scale_x(value):.1f} {self.bottom}v4")
            style, offset, angle = ("end", 10, -45) if rotate_labels else ("middle", 14, 0)
            self.draw_text(self.scale_x(value), self.bottom + offset, label, style, angle)
        self.draw_text((self.left + self.right) / 2, self._height - 9, title, "middle")

    def draw_y_axis(self, title: str, ticks: Ticks) -> None:
        for value, label in ticks:
            y = self.scale_y(value)
            self.add_element("path", "grid", d=f"M{self.left} {y:.1f}H{self.right}")
            self.draw_text(self.left - 7, y, label, "end")
        self.draw_text(9, (self.top + self.bottom) / 2, title, "middle", -90)

    def __html__(self) -> Markup:
        return Markup(ElementTree.tostring(self._root, encoding="unicode"))

    def _format_positions(self, xs: ArrayLike, ys: ArrayLike) -> list[str]:
        return [f"{x:.1f} {y:.1f}" for x, y in zip(self.scale_x(xs), self.scale_y(ys), strict=True)]


def create_row_chart(label: str, names: Sequence[str], x: AxisRange, right: float = 24) -> Chart:
    """Return a chart with a row for each name, at y = 0, 1, ... from the top."""
    names = [shorten_text(name, 44) for name in names]
    left = 24 + _CHARACTER_WIDTH * max(map(len, names))
    has_labels = len(names) <= MAX_LABELS
    row_height = min(24, 900 / len(names)) if has_labels else 400 / len(names)
    size = PAGE_WIDTH, 52 + row_height * len(names)
    margins = 8, right, 44, left if has_labels else right
    chart = Chart(label, x, (len(names) - 0.5, -0.5), size, margins)
    chart.draw_y_axis("", enumerate(names) if has_labels else ())
    return chart


def create_bar_chart(lengths: Mapping[str, float], labels: Sequence[str], axis: str) -> Chart:
    chart = create_row_chart(axis, list(lengths), (0, max(*lengths.values(), 1)), right=70)
    for row, (length, label) in enumerate(zip(lengths.values(), labels, strict=True)):
        chart.draw_box((0, length), (row - 0.32, row + 0.32), "bar")
        chart.draw_text(chart.scale_x(length) + 6, chart.scale_y(row), label, "outlined")
    chart.draw_x_axis(axis)
    return chart


def create_interval_chart(
    names: Sequence[str], intervals: Sequence[Sequence[float]], axis: str, sign: int
) -> Chart:
    """Draw differences as (mean, low, high), without NaN parts. ``sign`` is the objective's."""
    values, unit = np.append(intervals, 0), 1.0
    if (np.abs(values) > MAX_AXIS_VALUE).any():
        unit, axis = MAX_AXIS_VALUE, f"{axis}, in units of {MAX_AXIS_VALUE:g}"
    chart = create_row_chart(axis, names, compute_padded_range(values / unit))
    chart.draw_x_axis(axis)
    chart.draw_line([0, 0], chart.y_range, "default-line")
    has_labels = len(names) <= MAX_LABELS
    for row, (name, (mean, low, high)) in enumerate(zip(names, intervals, strict=True)):
        style = "better" if sign * mean < 0 else "worse" if mean else "equal"
        tooltip = f"{name}: {mean:+.4g}"
        if not math.isnan(low):
            chart.draw_line([low / unit, high / unit], [row, row], f"whisker {style}")
            tooltip += f" ({low:+.4g} to {high:+.4g})"
        if not math.isnan(mean):
            chart.draw_point(mean / unit, row, style, tooltip, 4 if has_labels else 2)
        elif has_labels:
            chart.draw_text(chart.scale_x(0) + 6, chart.scale_y(row), "failed", "outlined")
    return chart


def compute_padded_range(values: ArrayLike, fraction: float = 0.06) -> AxisRange:
    """Return a range with a margin around the finite values."""
    known = np.asarray(values, dtype=float)
    known = known[np.isfinite(known)]
    low, high = (float(known.min()), float(known.max())) if known.size else (0.0, 0.0)
    margin = max(fraction * (high - low), 1e-9 * abs(low)) if high > low else 0.1 * abs(low) or 1.0
    return low - margin, high + margin


def compute_ticks(
    limits: AxisRange, maximum: int = 7, *, integers: bool = False
) -> list[tuple[float, str]]:
    low, high = sorted(limits)
    power = 10.0 ** math.floor(math.log10((high - low) / maximum))
    step = next(power * k for k in (1, 2, 5, 10) if (high - low) / (power * k) <= maximum)
    step = max(step, 1) if integers else step
    multiples = range(math.ceil(low / step - 1e-9), math.floor(high / step + 1e-9) + 1)
    return [(k * step, f"{k * step:,.8g}".replace("-", "−")) for k in multiples]


def shorten_text(text: str, maximum: int) -> str:
    """Shorten in the middle, since names in a series differ at either end."""
    head, tail = text[: maximum // 2], text[-((maximum - 1) // 2) :]
    return text if len(text) <= maximum else f"{head}…{tail}"


def _normalize(value: Any, limits: AxisRange) -> Any:
    return (np.asarray(value, dtype=float) - limits[0]) / (limits[1] - limits[0])
