"""The event stream from a search to the terminal, the journal and a cluster job's log.

Tags and field names in quotes are storage keys of the journal, and must not change.
"""

from collections.abc import Callable
from typing import Literal

from msgspec import Struct, field

PhaseKind = Literal["screening", "race", "validation", "other"]


class PhaseStarted(Struct, frozen=True, tag="phase"):
    title: str = field(name="title")
    kind: PhaseKind = field(name="kind", default="other")


class ConfigsEliminated(Struct, frozen=True, tag="elimination"):
    """A race eliminated ``config_ids`` after ``row_count`` rows."""

    row_count: int = field(name="rows")
    config_ids: list[int] = field(name="configs")
    survivor_count: int = field(name="survivors")
    reason: str = field(name="reason")


class IncumbentChanged(Struct, frozen=True, tag="incumbent"):
    config_id: int = field(name="config")


class LogMessage(Struct, frozen=True, tag="message"):
    """A message for the user. A warning is shown even if progress is not."""

    text: str = field(name="text")
    is_warning: bool = field(name="warning", default=False)


class ProgressUpdated(Struct, frozen=True, tag="progress"):
    """The finished and expected runs of the search or of the validation. It is not stored."""

    finished_count: int = field(name="finished")
    total_count: int = field(name="total")
    compiling_count: int = field(name="compiling", default=0)  # workers


Event = PhaseStarted | ConfigsEliminated | IncumbentChanged | LogMessage | ProgressUpdated
Observer = Callable[[Event], None]
