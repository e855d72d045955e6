"""Runs, their outcomes, and the optional protocols of a target."""

import enum
import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple, Protocol, runtime_checkable

COST = "cost"  # the metric of a target that returns a single number

Metrics = Mapping[str, float | str]


class Row(NamedTuple):
    """An instance and a seed, shared by the configurations that are compared on it.

    ``instance_index`` counts from 0 through the training set and then through the test set.
    """

    instance_index: int
    seed: int


class Run(NamedTuple):
    """One call of the target. ``bound`` caps its running time below the objective's cut-off."""

    config_id: int
    instance_index: int
    seed: int
    bound: float | None = None
    fidelity: float | None = None


class RunInfo(NamedTuple):
    """The value of a target's optional keyword-only parameter ``run``.

    Attributes
    ----------
    config_id, instance_index
        Both count from 0 and are stable when a search is resumed.
    bound
        Under a `Runtime` objective, the cut-off or the lower cap, in seconds.
    timeout
        The study's limit in wall-clock seconds.
    """

    config_id: int
    instance_index: int
    bound: float | None
    timeout: float | None


class Status(enum.StrEnum):
    OK = "ok"
    FAILED = "failed"
    TIMED_OUT = "timed out"
    CAPPED = "capped"  # stopped at a bound below the cut-off: the cost is a lower bound
    REJECTED = "rejected"  # a failure that excludes its configuration from the search


class Outcome(NamedTuple):
    """The result of a run. A target may return one instead of a number or a dict.

    Attributes
    ----------
    cost
        The metric ``cost``, or NaN if the target returned none.
    time
        The seconds that a `CpuTime` budget is charged.
    message
        The traceback or output of an unsuccessful run.
    elapsed
        Wall-clock seconds, measured by the worker.
    metrics
        The metrics other than ``cost``, if there are any.
    """

    status: Status
    cost: float = math.nan
    time: float = math.nan
    message: str = ""
    elapsed: float = 0.0
    metrics: Metrics | None = None

    def get_value(self, metric: str) -> float:
        """Return a numeric metric, or NaN if it is missing or a text."""
        if metric == COST:
            return self.cost
        value = (self.metrics or {}).get(metric, math.nan)
        return math.nan if isinstance(value, str) else value


@runtime_checkable
class SwitchFormatter(Protocol):
    """A target that can express a configuration in its solver's own syntax."""

    def format_switches(self, config: Mapping[str, Any]) -> list[str]:
        """Return the command-line arguments, or lines of a parameter file, that set ``config``."""


@runtime_checkable
class ProgramTarget(SwitchFormatter, Protocol):
    """A target that passes its configuration to a program."""

    def check_parameters(self, parameters: Mapping[str, bool]) -> None:
        """Raise `StudyError` unless all are passed. A value is true if its key can be absent."""


@runtime_checkable
class FileProvider(Protocol):
    """A target or instance that declares the files that it needs."""

    def files(self) -> list[Path]: ...


@runtime_checkable
class Fingerprintable(Protocol):
    """An object that declares which of its state affects results."""

    def get_fingerprint_state(self) -> Any: ...
