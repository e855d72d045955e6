"""The figures of validation on the test set.

Tables are indexed by instance, seed and, if they have a third axis, configuration. A failure is
infinite, and a run that the figures leave out is NaN.
"""

import math
from collections.abc import Iterable

import msgspec
import numpy as np

from racing.analysis.differences import (
    MIN_INSTANCES,
    compute_paired_difference,
    compute_sign_p_value,
    compute_skew_adjusted_t,
    has_mixed_scales,
)
from racing.analysis.verdict import VerdictInput, decide_verdict, format_scope
from racing.numerics import Floats, Mask, apply_scale, compute_finite_mean, subtract_safely
from racing.objectives import Mean, Objective, RelativeMean
from racing.runs import COST, Outcome, Status
from racing.stats import rank_rows
from racing.validation import PairedDifference, Validation, ValidationEntry, ValidationRuns

_MAX_LOG_RATIO = 709.0  # `math.expm1` overflows slightly above this


def summarize_validation(runs: ValidationRuns, objective: Objective) -> Validation:
    """Compare each configuration with the default. The entries' ``config`` is left empty."""
    shape = (len(runs.outcomes), len(runs.outcomes[0]), len(runs.config_ids))
    outcomes = [outcome for rows in runs.outcomes for row in rows for outcome in row]
    metric, sign = objective.metric, objective.sign
    all_losses = _create_table(
        (objective.compute_loss(o.status, o.get_value(metric)) for o in outcomes), shape
    )
    all_losses[~np.isfinite(all_losses)] = np.inf
    is_counted = ~np.array(runs.also_trained) | all(runs.also_trained)
    losses = all_losses[is_counted]
    has_failed = np.isinf(losses)
    default_column = None if runs.default_id is None else runs.config_ids.index(runs.default_id)
    pair = [0, default_column or 0]

    is_shown = _select_shown_runs(has_failed, pair)
    shown = np.where(is_shown, losses, np.nan)
    by_instance = _is_instance_observation(shown[..., pair])
    means = sign * _compute_column_means(shown, by_instance)
    metric_means = {
        name: _compute_column_means(np.where(is_shown, table[is_counted], np.nan), by_instance)
        for name, table in _create_metric_tables(outcomes, shape, metric).items()
    }
    mean_ranks = rank_rows(losses.reshape(-1, shape[2])).mean(axis=0)
    has_timed_out = _create_table((o.status is Status.TIMED_OUT for o in outcomes), shape)
    timeouts, failures = has_timed_out[is_counted].sum(axis=(0, 1)), has_failed.sum(axis=(0, 1))
    instance_means = sign * compute_finite_mean(all_losses.transpose(2, 0, 1))
    entries = [
        ValidationEntry(
            config_id=config_id,
            config={},
            is_default=column == default_column,
            mean=float(means[column]),
            mean_rank=float(mean_ranks[column]),
            failures=int(failures[column]),
            difference=None
            if default_column in (None, column)
            else _compute_difference(shown[..., [column, pair[1]]], objective, by_instance),
            instance_means=instance_means[column].tolist(),
            timeouts=int(timeouts[column]),
            is_initial=config_id in runs.initial_ids,
            metrics={
                name: float(values[column])
                for name, values in metric_means.items()
                if not math.isnan(values[column])
            },
        )
        for column, config_id in enumerate(runs.config_ids)
    ]

    relative_difference = None
    if default_column and isinstance(objective, RelativeMean):
        indices = np.array(runs.instance_indices)[is_counted].tolist()
        scaled = _divide_by_scales(shown[..., pair], indices, objective)
        relative_difference = _compute_difference(scaled, objective, by_instance)
    elif default_column and isinstance(objective, Mean):
        relative_difference = _compute_relative_change(shown[..., pair], sign)
    failure_direction, failure_p_value = _test_failures(has_failed[..., pair])
    helped, verdict = decide_verdict(
        VerdictInput(
            objective=objective,
            winner=entries[0],
            default=None if default_column is None else entries[default_column],
            run_count=len(losses) * shape[1],
            training_failures=runs.winner_training_failures,
            by_instance=by_instance,
            failure_direction=failure_direction,
            failure_p_value=failure_p_value,
            relative_difference=relative_difference,
        )
    )
    verdict += format_scope(runs.also_trained, by_instance=by_instance, seed_count=shape[1])
    return Validation(
        entries=entries,
        instances=list(runs.instance_names),
        also_trained=list(runs.also_trained),
        seeds=shape[1],
        helped=helped,
        verdict=verdict,
        relative_difference=relative_difference,
    )


def _create_table(values: Iterable[float], shape: tuple[int, ...]) -> Floats:
    return np.fromiter(values, float).reshape(shape)


def _create_metric_tables(
    outcomes: list[Outcome], shape: tuple[int, ...], objective_metric: str
) -> dict[str, Floats]:
    names = dict.fromkeys([COST, *(name for o in outcomes if o.metrics for name in o.metrics)])
    return {
        name: _create_table((outcome.get_value(name) for outcome in outcomes), shape)
        for name in names
        if name != objective_metric
    }


def _select_shown_runs(has_failed: Mask, pair: list[int]) -> Mask:
    """Select the rows on which the winner and the default, the columns in ``pair``, succeeded.

    One that never succeeds is ignored, so that the other keeps its figures. A configuration that
    failed on a selected row gets no run at all, since its mean would not be comparable.
    """
    columns = [column for column in pair if not has_failed[..., column].all()]
    is_shared = np.asarray(~has_failed[..., columns].any(axis=-1))
    return np.asarray(is_shared[..., None] & ~has_failed[is_shared].any(axis=0))


def _is_instance_observation(table: Floats) -> bool:
    """Return whether there are enough instances, or seeds only repeat the same values."""
    if len(table) >= MIN_INSTANCES:
        return True
    return not (np.fmax.reduce(table, axis=1) > np.fmin.reduce(table, axis=1)).any()


def _compute_column_means(table: Floats, by_instance: bool) -> Floats:
    columns = table.transpose(2, 0, 1)
    values = compute_finite_mean(columns) if by_instance else columns.reshape(len(columns), -1)
    return compute_finite_mean(values)


def _compute_difference(pair: Floats, objective: Objective, by_instance: bool) -> PairedDifference:
    if not (by_instance or _is_instance_observation(pair)):
        pair = pair.reshape(-1, 1, 2)
    pair = pair[np.isfinite(pair).all(axis=-1).any(axis=-1)]
    own, baseline = pair[..., 0], pair[..., 1]
    difference = compute_paired_difference(own, baseline, objective.sign)
    if not objective.uses_ranks:
        return difference
    # The signed-rank test would use the sizes of the differences, which the objective ignores.
    net_signs = np.nansum(np.sign(subtract_safely(own, baseline)), axis=1)
    wins, losses = int((net_signs < 0).sum()), int((net_signs > 0).sum())
    return msgspec.structs.replace(
        difference, wins=wins, losses=losses, rank_p_value=compute_sign_p_value(wins, losses)
    )


def _divide_by_scales(pair: Floats, instance_indices: list[int], objective: Objective) -> Floats:
    losses = pair.reshape(len(pair), -1).tolist()
    scales = np.array(list(map(objective.compute_scale, instance_indices, losses)))
    with np.errstate(over="ignore"):
        return apply_scale(pair / scales[:, None, None], 1)


def _compute_relative_change(pair: Floats, sign: int) -> PairedDifference | None:
    """Return the geometric mean of the instances' cost ratios minus 1, if scales are mixed.

    The arithmetic mean of noisy ratios exceeds 1 even between equal configurations.
    """
    costs = sign * compute_finite_mean(pair.transpose(2, 0, 1))
    costs = costs[:, np.isfinite(costs).all(axis=0)]
    if not has_mixed_scales(costs):
        return None
    log_ratios = np.log(costs[0]) - np.log(costs[1])
    *logarithms, p_value = compute_skew_adjusted_t(log_ratios)
    mean, low, high = np.expm1(np.minimum(logarithms, _MAX_LOG_RATIO)).tolist()
    wins, losses = int((sign * log_ratios < 0).sum()), int((sign * log_ratios > 0).sum())
    rank_p_value = compute_sign_p_value(wins, losses)
    return PairedDifference(mean, low, high, p_value, wins, losses, rank_p_value)


def _test_failures(has_failed: Mask) -> tuple[int, float]:
    """Return on how many more observations the first column fails more often, and the p-value."""
    table = has_failed.astype(float)
    excess = table[..., 0] - table[..., 1]
    if _is_instance_observation(table):
        excess = excess.sum(axis=1)
    more, fewer = int((excess > 0).sum()), int((excess < 0).sum())
    return more - fewer, compute_sign_p_value(more, fewer)
