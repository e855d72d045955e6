"""The blocks of a page. A rich table and a string, which is a paragraph, are blocks too."""

from collections.abc import Sequence
from typing import Any, NamedTuple


class Section(NamedTuple):
    title: str
    blocks: Sequence[Any]


class Verdict(NamedTuple):
    """The opening statement. ``is_positive`` is None if it is neutral."""

    text: str
    is_positive: bool | None = None


class Note(NamedTuple):
    """Something that the reader may want to act on."""

    text: str


class Code(NamedTuple):
    title: str
    text: str


class Figure(NamedTuple):
    """Drawings, each with a title or "". ``legend`` pairs a style with its meaning."""

    panels: Sequence[tuple[str, Any]]
    caption: str
    legend: Sequence[tuple[str, str]] = ()


class Collapsible(NamedTuple):
    """Blocks that are hidden until the reader expands them."""

    title: str
    blocks: Sequence[Any]
