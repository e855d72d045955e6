"""A model of the mean itself, for when it disagrees with the consensus of the blocks.

The consensus weighs all blocks alike and discounts outliers, which is efficient while the instances
agree on what is good. The mean can prefer other configurations if the instances with the widest
spread of losses disagree with the rest, or if rare runs have large losses.
"""

from typing import NamedTuple

import numpy as np

from racing.methods.screening.regression import BayesianRegression
from racing.methods.targets import BlockObservations
from racing.numerics import Floats, Ints

_FIT_ITERATIONS = 4
_PRIOR_VARIANCE = 0.3  # of all parameters' corrections together
_TOP_FRACTION = 0.2


class MeanEstimate(NamedTuple):
    """The mean loss as ``features @ weights``.

    Attributes
    ----------
    gap, z_score
        How much worse the mean is at the consensus' best runs than at its own best runs: in
        standard deviations of the mean over all runs, and in standard errors.
    """

    weights: Floats
    gap: float
    z_score: float


def estimate_mean(
    features: Floats, parameter_indices: Ints, runs: BlockObservations, weights: Floats
) -> MeanEstimate:
    """Regress standardized losses on ``features``, and on their product with the block's spread.

    Parameters
    ----------
    features
        For each run, the main-effect features and, in the last column, the consensus.
    parameter_indices
        The parameter of each main-effect feature.
    weights
        The weight of each run's block in the objective.
    """
    values, spreads = runs.standardize_losses()
    masses = weights * spreads / np.bincount(runs.blocks)[runs.blocks]
    if not masses.any():
        return MeanEstimate(np.zeros(features.shape[1]), 0, 0)
    covariates = (spreads - np.median(spreads)) / spreads.max()
    centered, count = runs.center_columns(features), parameter_indices.max(initial=0) + 1
    groups, priors = (
        np.r_[parameter_indices, count],
        np.r_[np.full(count, _PRIOR_VARIANCE / count), 1],
    )
    regression = BayesianRegression(
        np.hstack([centered, covariates[:, None] * centered]),
        np.r_[groups, groups + len(priors)],
        np.tile(priors, 2),
    )
    regression.factorize()
    for _ in range(_FIT_ITERATIONS):
        regression.update_variances(values)
    regression.fit(values)
    mixture = np.array([1, np.average(covariates, weights=masses)])
    mean_weights = mixture @ regression.weights.reshape(2, -1)
    means, top_count = features @ mean_weights, max(int(_TOP_FRACTION * len(features)), 1)
    first, second = (features[np.argsort(v)[:top_count]] for v in (features[:, -1], means))
    contrast = first.mean(axis=0) - second.mean(axis=0)
    error = regression.compute_error(np.outer(mixture, contrast).ravel())
    gap, scale = float(contrast @ mean_weights), max(float(means.std()), 1e-12)
    return MeanEstimate(mean_weights / scale, gap / scale, gap / max(error, 1e-12))
