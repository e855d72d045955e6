"""Bayesian linear regression, whose cost per added row does not grow with the number of rows."""

import numpy as np
from scipy import linalg

from racing.numerics import Floats, Ints

_PRIOR_WEIGHT = 1.0  # a prior variance counts like this many well-determined weights
_PRIOR_NOISE, _MIN_NOISE = 0.3, 0.003


class BayesianRegression:
    """A regression whose weights have normal priors, with one variance for each group of columns.

    Parameters
    ----------
    groups
        The group index of each column of ``features``.
    prior_variances
        For each group, the variance to expect before any evidence.
    """

    def __init__(self, features: Floats, groups: Ints, prior_variances: Floats) -> None:
        self._features, self._gram = features, features.T @ features
        self._row_count = len(features)
        self._groups, self._prior_variances = groups, prior_variances
        self.variances, self.noise = prior_variances.copy(), _PRIOR_NOISE
        self.weights = np.zeros(len(groups))

    @property
    def features(self) -> Floats:
        return self._features[: self._row_count]

    def append_rows(self, features: Floats) -> None:
        stop = self._row_count + len(features)
        if stop > len(self._features):
            self._features = np.pad(self.features, ((0, stop // 4 + len(features)), (0, 0)))
        self._features[self._row_count : stop] = features
        self._row_count = stop
        self._gram += features.T @ features

    def factorize(self) -> None:
        precision = self._gram / self.noise
        precision[np.diag_indices_from(precision)] += 1 / self.variances[self._groups]
        self._factor = linalg.cholesky(
            precision.T, lower=True, overwrite_a=True, check_finite=False
        )

    def solve(self, targets: Floats) -> Floats:
        """Return the posterior mean of the weights."""
        moments = targets @ self.features / self.noise
        return np.asarray(linalg.cho_solve((self._factor, True), moments, check_finite=False))

    def fit(self, targets: Floats) -> Floats:
        """Set the weights, and return the fitted values."""
        self.weights = self.solve(targets)
        return self.features @ self.weights

    def update_variances(self, targets: Floats) -> None:
        """Move the variances one step towards the maximum of the evidence (MacKay, 1992)."""
        residuals = targets - self.fit(targets)
        inverse, _ = linalg.lapack.dtrtri(self._factor, lower=True)
        determined = 1 - np.einsum("ij,ij->j", inverse, inverse) / self.variances[self._groups]
        squares = np.bincount(self._groups, self.weights**2, len(self.variances))
        counts = np.bincount(self._groups, determined, len(self.variances))
        self.variances = (squares + _PRIOR_WEIGHT * self._prior_variances) / (
            counts + _PRIOR_WEIGHT
        )
        degrees_of_freedom = len(targets) - determined.sum()
        noise = (residuals @ residuals + 2 * _PRIOR_NOISE) / (degrees_of_freedom + 2)
        self.noise = max(float(noise), _MIN_NOISE)
        self.factorize()

    def compute_error(self, contrast: Floats) -> float:
        """Return the posterior standard deviation of ``contrast @ weights``."""
        return float(np.linalg.norm(linalg.solve_triangular(self._factor, contrast, lower=True)))

    def sample_weights(self, rng: np.random.Generator, count: int) -> Floats:
        """Return ``count`` columns of weights from the posterior."""
        normals = rng.standard_normal((len(self.weights), count))
        deviations = linalg.solve_triangular(
            self._factor, normals, lower=True, trans="T", check_finite=False
        )
        return np.asarray(self.weights[:, None] + deviations)
