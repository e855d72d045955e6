"""Scores that put configurations which ran on different training rows on one scale."""

import bisect
import functools
import math
from collections import Counter
from collections.abc import Mapping, Sequence

import numpy as np

from racing.analysis.effects import AdditiveModel
from racing.journal.history import RunHistory, read_history
from racing.journal.reader import JournalReader
from racing.methods.scores import fit_config_scores
from racing.methods.targets import BlockObservations
from racing.numerics import Floats, apply_scale, get_safe_scale
from racing.runs import Row, Status
from racing.space import Choice, Integer, Parameter, Point, Real, Space
from racing.space.spec import ParameterSpec

RowLosses = dict[Row, dict[int, float]]  # for each row, the loss of each configuration


class ConfigurationScores:
    """A journal's runs and configurations, with their scores and the parameters' effects.

    Attributes
    ----------
    history, runs
        Every run, and those that the method used.
    space
        The parameters without their conditions. Choices and ordinals are choices of labels.
    row_losses
        The losses, with an estimate for each capped run.
    scores
        By id, for each configuration that shares a row with another. Lower is better.
    """

    def __init__(self, journal: JournalReader) -> None:
        # The journal may be growing, so each part is read before what it refers to.
        self.events = journal.read_events()
        self.history = read_history(journal)
        self.points = journal.read_points()
        self.runs = self.history[self.history.step > 0]
        self.objective = journal.experiment.objective
        specs = enumerate(journal.experiment.space.parameters)
        self.space = Space({p.name: _create_parameter(p, i, self.points) for i, p in specs})
        self.row_losses = _group_losses(self.runs)
        config_ids, observations = self._collect_observations()
        unique_ids, config_indices = np.unique(config_ids, return_inverse=True)
        self.model = AdditiveModel(self.space, [self.points[i] for i in unique_ids.tolist()])
        self.scores: dict[int, float] = {}
        if config_ids:
            scores = fit_config_scores(self.objective, observations, config_indices, self.model.fit)
            self.scores = dict(zip(unique_ids.tolist(), scores.tolist(), strict=True))

    @functools.cached_property
    def mean_costs(self) -> Floats:
        """Each configuration's mean over its successful runs, whatever their instances."""
        runs = self.runs[(self.runs.status == Status.OK) & np.isfinite(self.runs.loss)]
        scale = get_safe_scale(runs.loss)
        totals = np.bincount(runs.config_id, runs.loss / scale, len(self.points))
        counts = np.bincount(runs.config_id, minlength=len(self.points))
        return apply_scale(self.objective.sign * totals / np.where(counts, counts, np.nan), scale)

    def _collect_observations(self) -> tuple[list[int], BlockObservations]:
        config_ids: list[int] = []
        sizes, losses = [], []
        for row, known in self.row_losses.items():
            # A row with one run, or on which all runs failed, compares nothing.
            if len(known) > 1 and min(known.values()) < math.inf:
                scale = self.objective.compute_scale(row.instance_index, known.values())
                config_ids += known
                sizes.append(len(known))
                losses += [loss / scale for loss in known.values()]
        blocks = np.repeat(np.arange(len(sizes)), np.array(sizes, dtype=int))
        return config_ids, BlockObservations(blocks, np.array(losses), np.zeros(len(losses), bool))


def _group_losses(runs: RunHistory) -> RowLosses:
    completed: RowLosses = {}
    bounds: RowLosses = {}
    columns = runs.instance_index, runs.seed, runs.config_id, runs.loss, runs.status
    for index, seed, config_id, loss, status in zip(*(c.tolist() for c in columns), strict=True):
        row = Row(index, seed)
        row_losses, row_bounds = completed.setdefault(row, {}), bounds.setdefault(row, {})
        if status == Status.CAPPED:
            row_bounds[config_id] = max(loss, row_bounds.get(config_id, loss))
        else:
            row_losses[config_id] = loss
    return {row: v | _impute_capped_losses(bounds[row], v) for row, v in completed.items()}


def _impute_capped_losses(
    bounds: Mapping[int, float], completed: Mapping[int, float]
) -> dict[int, float]:
    """Estimate each capped run by the median of the runs that are known to exceed its bound."""
    capped = {config_id: bound for config_id, bound in bounds.items() if config_id not in completed}
    losses = sorted(loss for loss in completed.values() if loss < math.inf)
    estimates = {}
    for bound, count in sorted(Counter(capped.values()).items(), reverse=True):
        first = bisect.bisect_right(losses, bound)
        middle = (first + len(losses)) // 2
        has_longer = first < len(losses)
        estimates[bound] = losses[middle] if has_longer else math.nextafter(bound, math.inf)
        losses[middle:middle] = [estimates[bound]] * count
    return {config_id: estimates[bound] for config_id, bound in capped.items()}


def _create_parameter(spec: ParameterSpec, index: int, points: Sequence[Point]) -> Parameter:
    if spec.values is not None:
        values = spec.load_values()
        labels = [v if isinstance(v, str | float | int | None) else str(v) for v in values]
        are_distinct = len(set(labels)) == len(labels)
        return Choice(labels if are_distinct else [f"{v} [{i}]" for i, v in enumerate(labels)])
    low, high = spec.low, spec.high
    if not (isinstance(low, int | float) and isinstance(high, int | float)):  # a dependent bound
        codes = [code for point in points if (code := point[index]) is not None] or [1]
        low, high = min(codes), max(codes)
    return (Integer if spec.kind == "integer" else Real)(low, high, log=spec.log)
