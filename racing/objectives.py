"""Objectives: what the model, the race, the choice of the winner and the verdict optimize.

An objective turns a run into a *loss*, which is minimized and has the unit of the metric. The loss
of a failure is infinite. Dividing the losses on an instance by its *scale* gives the values whose
mean, or mean rank, is the objective.
"""

import dataclasses
import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, ClassVar, Protocol, Self

from racing.errors import StudyError, check_positive
from racing.runs import COST, Status

_STATUSES_WITH_VALUE = (Status.OK, Status.CAPPED)


class Objective(Protocol):
    """The interface through which all layers read an objective."""

    uses_ranks: ClassVar[bool]

    @property
    def metric(self) -> str: ...

    @property
    def maximize(self) -> bool | None: ...

    @property
    def sign(self) -> int:
        """The factor between a metric and its loss: -1 if higher is better, otherwise 1."""

    @property
    def mean_label(self) -> str:
        """The name of the mean of the losses, such as "mean" or "PAR10"."""

    def bind(self, instances: Sequence[Any], *, maximize: bool) -> Self:
        """Return a copy whose direction and instance-dependent settings are resolved."""

    def compute_loss(self, status: Status, value: float) -> float: ...

    def compute_scale(self, instance_index: int, losses: Iterable[float]) -> float:
        """Return the positive divisor of the ``losses`` that were observed on an instance."""

    def format_description(self) -> str:
        """Return a phrase such as "minimize the mean of cost"."""


@dataclass(frozen=True)
class _MetricObjective:
    metric: str = COST
    _: KW_ONLY
    maximize: bool | None = None

    uses_ranks: ClassVar[bool] = False

    def __post_init__(self) -> None:
        if not isinstance(self.metric, str) or not self.metric:
            raise StudyError(f"metric must be the name of a metric, not {self.metric!r}.")

    @property
    def sign(self) -> int:
        return -1 if self.maximize else 1

    @property
    def mean_label(self) -> str:
        return "mean"

    def bind(self, instances: Sequence[Any], *, maximize: bool) -> Self:
        if maximize and self.maximize is False:
            raise StudyError(f"maximize=True is incompatible with objective={self!r}.")
        return dataclasses.replace(self, maximize=True) if maximize else self

    def compute_loss(self, status: Status, value: float) -> float:
        if status in _STATUSES_WITH_VALUE:
            return -value if self.maximize else value
        return math.inf

    def compute_scale(self, instance_index: int, losses: Iterable[float]) -> float:
        return 1.0

    def format_description(self) -> str:
        return f"{'maximize' if self.maximize else 'minimize'} the mean of {self.metric}"


@dataclass(frozen=True)
class Mean(_MetricObjective):
    """The mean of a metric over the instances. Instances with large costs weigh most.

    Parameters
    ----------
    metric
        A key of the dict that the target returns. A single number is the metric ``cost``.
    maximize
        Whether higher is better. By default the study's ``maximize`` decides.

    Examples
    --------
    >>> Mean("accuracy", maximize=True).format_description()
    'maximize the mean of accuracy'
    """


@dataclass(frozen=True)
class MeanRank(_MetricObjective):
    """The mean rank of a metric among the configurations on each row, as in classic F-Race.

    The size of a difference has no effect. The parameters are those of `Mean`.
    """

    uses_ranks: ClassVar[bool] = True

    def format_description(self) -> str:
        direction = "higher" if self.maximize else "lower"
        return f"the best mean rank by {self.metric} ({direction} is better)"


@dataclass(frozen=True)
class RelativeMean(_MetricObjective):
    """The mean of a metric divided by a reference for each instance, so all scales weigh alike.

    Parameters
    ----------
    reference
        ``reference(instance)`` returns a nonzero number, such as the best known cost. By default
        it is the mean absolute value among the configurations that are compared on the instance.

    The other parameters are those of `Mean`.
    """

    _: KW_ONLY
    reference: Callable[[Any], float] | None = None
    reference_values: tuple[float, ...] | None = field(default=None, repr=False)  # set by `bind`

    def __post_init__(self) -> None:
        super().__post_init__()
        if not (self.reference is None or callable(self.reference)):
            raise StudyError(
                f"reference must be a function of the instance, not {self.reference!r:.200}."
            )

    def bind(self, instances: Sequence[Any], *, maximize: bool) -> Self:
        bound = super().bind(instances, maximize=maximize)
        if self.reference is None:
            return bound
        values = tuple(_get_reference_value(self.reference, item) for item in instances)
        return dataclasses.replace(bound, reference=None, reference_values=values)

    def compute_scale(self, instance_index: int, losses: Iterable[float]) -> float:
        if self.reference_values is not None:
            return self.reference_values[instance_index]
        sizes = [abs(loss) for loss in losses if math.isfinite(loss)]
        return sum(size / len(sizes) for size in sizes) or 1.0

    def format_description(self) -> str:
        is_typical = self.reference is None and self.reference_values is None
        divisor = "typical value" if is_typical else "reference"
        return f"{super().format_description()} relative to each instance's {divisor}"


@dataclass(frozen=True)
class Runtime:
    """The penalized mean running time (PAR-k) of a target whose cost is its running time.

    Parameters
    ----------
    cutoff
        A run that takes at least 99% of this time, or returns infinity, has timed out.
    penalty
        The k of PAR-k: a time-out costs ``penalty * cutoff``.
    capping
        Stop runs that cannot affect the result. The target must take ``run`` and stop at
        ``run.bound``.
    metric
        The metric that holds the time.
    """

    cutoff: float
    _: KW_ONLY
    penalty: float = 10
    capping: bool = True
    metric: str = COST

    uses_ranks: ClassVar[bool] = False
    maximize: ClassVar[bool] = False
    sign: ClassVar[int] = 1

    def __post_init__(self) -> None:
        check_positive("cutoff", self.cutoff)
        check_positive("penalty", self.penalty)
        if self.penalty < 1:
            raise StudyError(f"penalty must be at least 1, not {self.penalty}.")

    @property
    def mean_label(self) -> str:
        return f"PAR{self.penalty:g}"

    def bind(self, instances: Sequence[Any], *, maximize: bool) -> Self:
        if maximize:
            raise StudyError(f"maximize=True is incompatible with objective={self!r}.")
        return self

    def compute_loss(self, status: Status, value: float) -> float:
        if status in _STATUSES_WITH_VALUE:
            return value
        return self.penalty * self.cutoff if status is Status.TIMED_OUT else math.inf

    def compute_scale(self, instance_index: int, losses: Iterable[float]) -> float:
        return 1.0

    def format_description(self) -> str:
        return f"minimize {self.mean_label} of {self.metric}, with a cut-off of {self.cutoff:g}"


def _get_reference_value(reference: Callable[[Any], float], instance: Any) -> float:
    call = f"reference({instance!r:.200})"
    try:
        value = abs(float(reference(instance)))
    except Exception as error:
        raise StudyError(f"{call} failed: {type(error).__name__}: {error}") from error
    if not 0 < value < math.inf:
        raise StudyError(f"{call} must be finite and nonzero, not {value}.")
    return value
