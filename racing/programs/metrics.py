"""Reading the cost and other metrics of a program that has exited."""

import re
from collections.abc import Callable, Mapping
from types import EllipsisType
from typing import Any

from racing.errors import StudyError, format_suggestion
from racing.runs import COST

MetricSource = str | re.Pattern[str] | Callable[[str], Any]

LAST_LINE, CPU_TIME, WALL_TIME = _NAMED_SOURCES = ("last line", "cpu time", "wall time")


class MetricReader:
    """The ``cost`` and ``metrics`` options of a `Command`.

    Attributes
    ----------
    sources
        By metric name, including ``cost`` if it is required.
    """

    def __init__(
        self, cost: MetricSource | EllipsisType | None, metrics: Mapping[str, MetricSource] | None
    ) -> None:
        metrics = {} if metrics is None else metrics
        if not isinstance(metrics, Mapping) or not all(isinstance(n, str) and n for n in metrics):
            raise StudyError(
                f'metrics must be a dict such as {{"seconds": "cpu time"}}, not {metrics!r:.200}.'
            )
        if COST in metrics:
            raise StudyError(f"Pass metrics[{COST!r}] as the option cost.")
        if cost is None and not metrics:
            raise StudyError("cost=None requires metrics, or the command has no result.")
        self.has_optional_cost = cost is ... and bool(metrics)
        self.sources = {
            name: _compile_source(f"metrics[{name!r}]", source) for name, source in metrics.items()
        }
        if cost is not None and not self.has_optional_cost:
            self.sources[COST] = _compile_source(COST, LAST_LINE if cost is ... else cost)

    @property
    def uses_wall_time(self) -> bool:
        """Whether a run's bound applies to wall-clock time instead of CPU time."""
        sources = [self.sources[COST]] if COST in self.sources else list(self.sources.values())
        return WALL_TIME in sources and CPU_TIME not in sources

    def read_metrics(
        self, output: str, cpu_time: float, wall_time: float
    ) -> dict[str, float | str]:
        """Return the metrics that were found, or raise if a required cost is not among them."""
        values: dict[str, Any] = {}
        for name, source in self.sources.items():
            if source in (CPU_TIME, WALL_TIME):
                values[name] = cpu_time if source == CPU_TIME else wall_time
            elif (value := _read_source(source, output)) is not None:
                values |= value if name == COST and isinstance(value, Mapping) else {name: value}
            elif name == COST:
                raise ValueError(f"nothing matches {_format_source(source)}")
        metrics = {name: _convert_value(v) for name, v in values.items() if v is not None}
        if self.has_optional_cost and isinstance(
            cost := _convert_value(_get_last_line(output)), float
        ):
            metrics[COST] = cost
        if isinstance(metrics.get(COST), str):
            raise ValueError(f"{metrics[COST]!r:.200} is not a number")
        if not metrics:
            raise ValueError(f"none of the metrics {list(self.sources)} was found")
        return metrics


def _compile_source(option: str, source: MetricSource) -> MetricSource:
    if callable(source) or source in _NAMED_SOURCES:
        return source
    try:
        pattern = source if isinstance(source, re.Pattern) else re.compile(source, re.MULTILINE)
    except (re.error, TypeError) as error:
        raise StudyError(f"{option}={source!r} is not a regular expression: {error}.") from None
    if pattern.groups != 1:
        raise StudyError(
            f"{option} must be one of {_NAMED_SOURCES}, a function, or a regular expression "
            f"with one group, not {pattern.pattern!r}."
            + format_suggestion(pattern.pattern, _NAMED_SOURCES)
        )
    return pattern


def _read_source(source: MetricSource, output: str) -> Any:
    if callable(source):
        return source(output)
    if isinstance(source, str):
        return _get_last_line(output) or None
    matches = source.findall(output.replace("\r\n", "\n"))
    return matches[-1] if matches else None


def _format_source(source: MetricSource) -> str:
    return source.pattern if isinstance(source, re.Pattern) else repr(source)


def _get_last_line(output: str) -> str:
    return output.rstrip().rpartition("\n")[2].rpartition("\r")[2]


def _convert_value(value: Any) -> float | str:
    if not isinstance(value, str):
        return float(value)
    try:
        return float(value)
    except ValueError:
        return value.strip()
