"""Validating what a target returns, and converting it to an `Outcome`."""

import contextlib
import math
from collections.abc import Mapping
from typing import Any, SupportsFloat

from racing.runs import COST, Outcome, Status

MAX_METRIC_COUNT = 100
MAX_NAME_LENGTH = 80
MAX_TEXT_LENGTH = 200


class InvalidReturnError(Exception):
    """A target returned a value that is neither a number, an `Outcome` nor a dict of metrics."""


def convert_returned_value(value: Any) -> Outcome:
    """Return an outcome of plain floats and texts. Its numbers need not be finite."""
    if type(value) is float:
        return Outcome(Status.OK, value)
    if isinstance(value, Outcome):
        return _convert_outcome(value)
    if isinstance(value, Mapping):
        return _add_metrics(Outcome(Status.OK), value)
    if (cost := _convert_number(value)) is None:
        raise InvalidReturnError(
            f"The target returned {value!r:.200}, not a number or a dict of metrics."
        )
    return Outcome(Status.OK, cost)


def describe_invalid_metric(outcome: Outcome, metric: str) -> str:
    """Explain why the objective's ``metric`` has no finite value in ``outcome``."""
    returned = dict(outcome.metrics or {})
    if not math.isnan(outcome.cost):
        returned = {COST: outcome.cost, **returned}
    if metric == COST and not outcome.metrics:
        return f"The target returned {outcome.cost} as {COST!r}, not a finite number."
    if metric in returned:
        problem = f"is {returned[metric]!r}, not a finite number"
    else:
        problem = "is missing or NaN" if metric == COST else "is missing"
    names = ", ".join(map(repr, returned)) or "no metric"
    return f"The objective's metric {metric!r} {problem}. The target returned {names}."


def _convert_outcome(outcome: Outcome) -> Outcome:
    if outcome.status not in list(Status):
        raise InvalidReturnError(f"The target returned the unknown status {outcome.status!r:.200}.")
    cost, seconds = (math.nan if n is None else n for n in map(_convert_number, outcome[1:3]))
    converted = Outcome(Status(outcome.status), cost, seconds, str(outcome.message))
    return _add_metrics(converted, outcome.metrics) if outcome.metrics else converted


def _add_metrics(outcome: Outcome, returned: Mapping[Any, Any]) -> Outcome:
    if len(returned) > MAX_METRIC_COUNT:
        raise InvalidReturnError(
            f"The target returned {len(returned):,} metrics; the limit is {MAX_METRIC_COUNT}."
        )
    metrics = dict(map(_convert_metric, returned.keys(), returned.values()))
    if isinstance(cost := metrics.pop(COST, outcome.cost), str):
        raise InvalidReturnError(f"The metric {COST!r} must be a number, not {cost!r}.")
    return outcome._replace(cost=cost, metrics=metrics or None)


def _convert_metric(name: Any, value: Any) -> tuple[str, float | str]:
    if not (isinstance(name, str) and 0 < len(name) <= MAX_NAME_LENGTH and name.isprintable()):
        raise InvalidReturnError(
            f"A metric's name must be a text of 1 to {MAX_NAME_LENGTH} printable characters, "
            f"not {name!r:.200}."
        )
    if isinstance(value, str) and len(value) <= MAX_TEXT_LENGTH:
        return str(name), value.encode(errors="replace").decode()
    if (number := _convert_number(value)) is None:
        raise InvalidReturnError(
            f"The metric {name!r} must be a number or a text of at most {MAX_TEXT_LENGTH} "
            f"characters, not {value!r:.200}."
        )
    return str(name), number


def _convert_number(value: Any) -> float | None:
    if type(value) in (float, int, bool) or (
        isinstance(value, SupportsFloat) and not isinstance(value, str | bytes | complex)
    ):
        # PyTorch raises RuntimeError for a tensor of several elements.
        with contextlib.suppress(TypeError, ValueError, OverflowError, RuntimeError):
            return float(value)
    return None
