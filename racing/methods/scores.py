"""Scores that compare configurations which ran on different rows."""

from collections.abc import Callable, Mapping

import numpy as np

from racing.methods.targets import BlockObservations, compute_rank_targets
from racing.numerics import Floats, Ints
from racing.objectives import Objective
from racing.runs import Row

_ITERATIONS = 20
_SPREAD_WEIGHT = 4.0  # against 1 for equal weights, so that the narrowest blocks still count
_MIN_NOISE = 0.25  # expected values scatter less than real ones, so the estimate drifts down
_RESIDUAL_VARIANCE = 0.15  # of a configuration about the model, relative to one run's noise


def fit_config_scores(
    objective: Objective,
    observations: BlockObservations,
    config_indices: Ints,
    fit_model: Callable[[Floats, Floats], Floats] | None = None,
) -> Floats:
    """Return a score for each configuration, in standard deviations. Lower is better.

    Late blocks hold only strong configurations, so the runs' values and the scores are estimated
    in turn. Under a mean, a block weighs more the more widely its losses spread.

    ``fit_model(mean_values, weights)`` returns a prediction for each configuration,
    towards which a score shrinks as far as its runs are few.
    """
    run_weights = np.ones(len(config_indices))
    if not objective.uses_ranks and (spreads := observations.standardize_losses()[1]).any():
        run_weights += _SPREAD_WEIGHT * spreads / spreads.mean()
    run_weights /= run_weights.mean()
    counts = np.bincount(config_indices, run_weights)
    weights = 1 / (_RESIDUAL_VARIANCE + 1 / counts)
    scores, noise = np.zeros(len(counts)), 1.0
    for _ in range(_ITERATIONS):
        values = compute_rank_targets(observations, scores[config_indices], noise)
        scores = np.bincount(config_indices, run_weights * values) / counts
        if fit_model is not None:
            scores -= (1 - _RESIDUAL_VARIANCE * weights) * (scores - fit_model(scores, weights))
        noise = max(float(np.std(values - scores[config_indices])), _MIN_NOISE)
    return scores


def score_race_history(
    losses: Mapping[Row, Mapping[int, float]], objective: Objective
) -> dict[int, float]:
    """Score the configurations in ``losses[row][config_id]``. Rows of failures are ignored."""
    rows = [row for row in losses.values() if min(row.values()) < np.inf]
    if not rows:
        return {}
    config_ids, config_indices = np.unique([i for row in rows for i in row], return_inverse=True)
    blocks = np.repeat(np.arange(len(rows)), list(map(len, rows)))
    values = np.array([loss for row in rows for loss in row.values()])
    observations = BlockObservations(blocks, values, np.zeros(len(values), dtype=bool))
    scores = fit_config_scores(objective, observations, config_indices)
    return dict(zip(config_ids.tolist(), scores.tolist(), strict=True))
