"""The result of validation on the test set, as plain data. Undefined numbers are NaN.

Field names in quotes are keys of the journal and of ``--json``, and must not change.
"""

from dataclasses import dataclass
from typing import Any

from msgspec import Struct, field

from racing.runs import Outcome


class PairedDifference(Struct, frozen=True):
    """A configuration's value minus a baseline's, over the rows on which both succeeded.

    Attributes
    ----------
    mean, low, high, p_value
        The mean difference, its 95% confidence interval, and the two-sided p-value. The interval
        is NaN if the data cannot support one.
    wins, losses
        The numbers of observations on which the configuration was better and worse.
    rank_p_value
        The p-value of the signed-rank test on the same observations, or of the sign test in a
        validation under `MeanRank` and in a geometric mean.
    """

    mean: float = field(name="mean")
    low: float = field(name="low")
    high: float = field(name="high")
    p_value: float = field(name="p_value")
    wins: int = field(name="wins")
    losses: int = field(name="losses")
    rank_p_value: float = field(name="rank_p_value")


class ValidationEntry(Struct, frozen=True):
    """The test-set figures of one configuration.

    Attributes
    ----------
    mean, difference
        In units of the objective's metric. ``difference`` is from the default. They and ``metrics``
        cover the rows on which the winner and the default both succeeded, and are undefined for a
        configuration that failed on one of those.
    mean_rank
        Over all rows. A failure ranks last.
    failures, timeouts
        Numbers of runs. A time-out is a cost under `Runtime`, and otherwise also a failure.
    metrics
        The mean of each other numeric metric.
    """

    config_id: int = field(name="config_id")
    config: dict[str, Any] = field(name="config")
    is_default: bool = field(name="is_default")
    mean: float = field(name="mean")
    mean_rank: float = field(name="mean_rank")
    failures: int = field(name="failures")
    difference: PairedDifference | None = field(name="difference")
    instance_means: list[float] = field(name="instance_means")
    timeouts: int = field(name="timeouts", default=0)
    is_initial: bool = field(name="is_initial", default=False)
    metrics: dict[str, float] = field(name="metrics", default_factory=dict)


class Validation(Struct, frozen=True):
    """The comparison of the survivors with the default on the test set.

    Attributes
    ----------
    entries
        The winner, the other survivors, and then the remaining initial configurations and default.
    instances, also_trained
        The name of each test instance, and whether it is also a training instance. Those that are
        count only in ``instance_means``, unless there are no others.
    seeds
        The number of runs of each configuration on each instance.
    helped
        Whether the winner is significantly better than the default (True) or worse (False).
    verdict
        The same conclusion as text.
    relative_difference
        The winner's mean relative change from the default, as a fraction, if the verdict uses it:
        under `RelativeMean` the difference in the objective, and under `Mean` with mixed scales
        the geometric mean of the instances' ratios minus 1.
    """

    entries: list[ValidationEntry] = field(name="entries")
    instances: list[str] = field(name="instances")
    also_trained: list[bool] = field(name="also_trained")
    seeds: int = field(name="seeds")
    helped: bool | None = field(name="helped")
    verdict: str = field(name="verdict")
    relative_difference: PairedDifference | None = field(name="relative_difference", default=None)


@dataclass(frozen=True)
class ValidationRuns:
    """The test runs from which a `Validation` is computed.

    Attributes
    ----------
    outcomes
        Indexed by instance, seed and configuration. An evaluator's costs have been applied.
    config_ids
        The configuration of each column. The first is the winner.
    winner_training_failures
        The number of training instances on which the winner has a confirmed failure.
    """

    outcomes: list[list[list[Outcome]]]
    config_ids: list[int]
    default_id: int | None
    initial_ids: list[int]
    instance_indices: range
    instance_names: list[str]
    also_trained: list[bool]
    winner_training_failures: int = 0
