"""The costs, metrics and objective values of a comparison."""

import functools
import math
from dataclasses import dataclass

import numpy as np

from racing.analysis.ranking import Ranking, compute_ranking
from racing.analysis.summary import MetricMeans
from racing.journal.history import read_history
from racing.journal.reader import JournalReader
from racing.numerics import Floats, Mask, apply_scale, compute_finite_mean, get_safe_scale
from racing.objectives import Objective, RelativeMean
from racing.runs import COST, Status


@dataclass(frozen=True)
class ConfigTotals:
    """One configuration's figures over the rows that all have run. Instances weigh equally.

    Attributes
    ----------
    mean
        Of the objective's metric, without failed runs: PAR-k under `Runtime`, and the mean ratio
        under `RelativeMean`.
    failures, timeouts
        Numbers of runs. A time-out is a cost under `Runtime`, and otherwise also a failure.
    metrics
        The mean of each other numeric metric.
    """

    mean: float
    failures: int
    timeouts: int
    metrics: MetricMeans


@dataclass(frozen=True, eq=False, repr=False)
class ComparisonData:
    """The runs of a comparison as arrays that are indexed by instance, seed and configuration.

    ``metrics`` holds the numeric metrics of successful runs, except the objective's.
    """

    names: list[str]
    instances: list[str]
    objective: Objective
    costs: Floats
    is_timeout: Mask
    metrics: dict[str, Floats]
    finished: bool

    @functools.cached_property
    def means(self) -> Floats:
        return compute_finite_mean(self.costs.transpose(0, 2, 1))

    @functools.cached_property
    def sds(self) -> Floats:
        is_finite, scale = np.isfinite(self.costs), get_safe_scale(self.costs, axis=1)
        deviations = self.costs / scale[:, None] - (self.means / scale)[:, None]
        squares = (np.where(is_finite, deviations, 0) ** 2).sum(axis=1)
        degrees = is_finite.sum(axis=1) - 1
        return apply_scale(np.sqrt(squares / np.where(degrees > 0, degrees, np.nan)), scale)

    @functools.cached_property
    def ranking(self) -> Ranking | None:
        return compute_ranking(self.objective.sign * self.costs, self.names)

    @functools.cached_property
    def totals(self) -> dict[str, ConfigTotals]:
        """By name, the best by the objective first. Empty until a row is complete."""
        if self.ranking is None:
            return {}
        is_complete = ~np.isnan(self.costs).any(axis=2, keepdims=True)
        objective, costs = self.objective, np.where(is_complete, self.costs, np.nan)

        def average(values: Floats) -> list[float]:
            by_instance = compute_finite_mean(np.where(is_complete, values, np.nan).swapaxes(1, 2))
            return list(map(float, compute_finite_mean(by_instance.T)))

        scales = [objective.compute_scale(i, table.flat) for i, table in enumerate(costs)]
        means = average(costs / np.reshape(scales, (-1, 1, 1)))
        metrics = {name: average(values) for name, values in self.metrics.items()}
        failures = np.isinf(costs).sum(axis=(0, 1)).tolist()
        timeouts = (self.is_timeout & is_complete).sum(axis=(0, 1)).tolist()
        totals = {
            name: ConfigTotals(
                means[i], failures[i], timeouts[i], {key: m[i] for key, m in metrics.items()}
            )
            for i, name in enumerate(self.names)
        }
        order = list(self.ranking.mean_ranks)
        if not objective.uses_ranks:
            order.sort(key=lambda name: (totals[name].failures, objective.sign * totals[name].mean))
        return {name: totals[name] for name in order}

    @property
    def mean_label(self) -> str:
        """The name of `ConfigTotals.mean`."""
        return "relative " * isinstance(self.objective, RelativeMean) + self.objective.mean_label

    def format_verdict(self) -> str:
        run_count = np.count_nonzero(~np.isnan(self.costs))
        text = "" if self.finished else f"Unfinished, after {run_count:,} runs. "
        if self.ranking is None:
            return f"{text}Nothing can be compared yet."
        if not self.objective.uses_ranks and not math.isnan(self.ranking.p_value):
            text += self._format_objective_verdict()
        return text + self.ranking.format_verdict()

    def _format_objective_verdict(self) -> str:
        (name, best), (next_name, second), *_ = self.totals.items()
        figure = self.mean_label + f" {self.objective.metric}" * (self.objective.metric != COST)
        if best.failures < second.failures:
            text = f"{name} is best by the objective: it has the fewest failures, and a {figure}"
            return f"{text} of {best.mean:.6g}. "
        if best.mean == second.mean:
            return f"{name} and {next_name} share the best {figure}, {best.mean:.6g}. "
        scope = " of those with the fewest failures" * any(t.failures for t in self.totals.values())
        return (
            f"{name} has the best {figure}{scope}, {best.mean:.6g}, "
            f"followed by {next_name} with {second.mean:.6g}. "
        )


def read_comparison(journal: JournalReader) -> ComparisonData:
    experiment, history = journal.experiment, read_history(journal)
    names, objective = list(experiment.named_configs or ()), experiment.objective
    runs, pass_size = history[history.step > 0], len(experiment.instances) * len(names)
    shape = len(experiment.instances), math.ceil(experiment.budgets[-1] / pass_size), len(names)

    def tabulate(values: Floats | Mask) -> Floats:
        table = np.full(shape, np.nan)
        table[runs.instance_index, (runs.step - 1) // pass_size, runs.config_id] = values
        return table

    return ComparisonData(
        names=names,
        instances=experiment.list_instance_names(),
        objective=objective,
        costs=objective.sign * tabulate(runs.loss),
        is_timeout=tabulate(runs.status == Status.TIMED_OUT) == 1,
        metrics={
            name: tabulate(np.where(runs.status == Status.OK, values, np.nan))
            for name, values in runs.metrics.items()
            if name != objective.metric
        },
        finished=journal.metadata.result is not None,
    )
