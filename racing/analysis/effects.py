"""Parameter importance from an additive model of the configurations' scores.

Each parameter has a curve, or a value for each choice, with a Gaussian prior whose variance is
fitted to the evidence. The effect of a parameter that explains nothing thereby shrinks to zero.
"""

import functools
import itertools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from racing.methods.screening.regression import BayesianRegression
from racing.numerics import Floats, select_evenly
from racing.space import Choice, Parameter, Point, Space

_MAX_FEATURES = 1200
_MAX_MATRIX_SIZE = 10_000_000
_MAX_LEVELS = 400
_MAX_DISCRETE_LEVELS = 7  # a number that took no more values is treated as a choice
_FREQUENCIES = np.arange(1, 7)
_SPECTRAL_DECAY = 2  # that of the cosine series of a line or a parabola
_GRID = np.linspace(0, 1, 41)
_PRIOR_VARIANCE = 0.02
_INITIAL_VARIANCE = 0.2  # a few configurations could not raise a smaller one


@dataclass(frozen=True)
class Effect:
    """What one parameter adds to the score where it is active.

    Attributes
    ----------
    levels
        Positions on the unit interval if ``is_smooth``, and otherwise codes.
    values
        The effect at each level.
    variance
        Of ``values``, times the fraction of configurations in which the parameter is active.
    observed_levels, partial_residuals
        For those configurations: the level, and the score minus all other effects.
    """

    name: str
    is_smooth: bool
    levels: Floats
    values: Floats
    variance: float
    observed_levels: Floats
    partial_residuals: Floats


class AdditiveModel:
    """A weighted regression on the configurations ``points``, which `fit` refines on each call.

    Attributes
    ----------
    explained_fraction
        The fraction of the configurations' variance that the effects explain.
    """

    def __init__(self, space: Space, points: Sequence[Point]) -> None:
        codes = np.array(points, dtype=float).reshape(len(points), len(space)).T
        terms = [
            _Term(name, parameter, column)
            for (name, parameter), column in zip(space.items(), codes, strict=True)
            if len(np.unique(column[~np.isnan(column)])) > 1
        ]
        self._terms = terms if sum(term.size for term in terms) <= _MAX_FEATURES else []
        self._offsets = np.cumsum([0, *(term.size for term in self._terms)])
        self._sample = select_evenly(len(points), _MAX_MATRIX_SIZE // max(self._offsets[-1], 1))
        self._regression: BayesianRegression | None = None
        self._weights: Floats = np.empty(0)
        self.explained_fraction = 0.0

    def fit(self, values: Floats, weights: Floats) -> Floats:
        """Fit one value for each configuration, and return the predictions."""
        predictions = np.zeros(len(values))
        if self._terms and np.ptp(values) > 1e-9:
            if self._regression is None or not np.array_equal(self._weights, weights[self._sample]):
                self._regression = self._create_regression(weights[self._sample])
            targets = self._whiten(values[self._sample, None])[:, 0]
            self._regression.update_variances(targets)
            self._regression.fit(targets)
            variance = float(targets @ targets) / (len(targets) - 1)
            self.explained_fraction = max(1 - self._regression.noise / (variance or 1e-9), 0)
            for term, coefficients in self._split_coefficients():
                predictions += term.predict(coefficients)
        predictions += np.average(values - predictions, weights=weights)
        self._residuals = values - predictions
        return predictions

    @functools.cached_property
    def effects(self) -> list[Effect]:
        """The largest first. Empty if there is too little to learn from, or too much to fit."""
        effects = [t.compute_effect(c, self._residuals) for t, c in self._split_coefficients()]
        return sorted(effects, key=lambda effect: -effect.variance)

    def compute_importances(self) -> dict[str, float]:
        """Return each parameter's fraction of the effects' summed variance, the largest first."""
        total = sum(effect.variance for effect in self.effects) or 1
        return {effect.name: effect.variance / total for effect in self.effects}

    def _create_regression(self, weights: Floats) -> BayesianRegression:
        self._weights = weights
        features = self._whiten(np.hstack([t.get_features(self._sample) for t in self._terms]))
        groups = np.repeat(np.arange(len(self._terms)), np.diff(self._offsets))
        priors = np.full(len(self._terms), _PRIOR_VARIANCE)
        regression = BayesianRegression(features, groups, priors)
        regression.variances[:] = _INITIAL_VARIANCE
        regression.factorize()
        return regression

    def _split_coefficients(self) -> list[tuple["_Term", Floats]]:
        if self._regression is None:
            return []
        parts = (self._regression.weights[a:b] for a, b in itertools.pairwise(self._offsets))
        return list(zip(self._terms, parts, strict=True))

    def _whiten(self, table: Floats) -> Floats:
        weights = self._weights
        return np.asarray((table - weights @ table / weights.sum()) * np.sqrt(weights)[:, None])


class _Term:
    """One parameter's features.

    They are centered where it is active and zero elsewhere, so that the effect of a branch is
    attributed to the parameter that selects it.
    """

    def __init__(self, name: str, parameter: Parameter, codes: Floats) -> None:
        self._name, self._is_active = name, ~np.isnan(codes)
        self._observed = codes[self._is_active]
        levels, indices, counts = np.unique(self._observed, return_inverse=True, return_counts=True)
        self._is_smooth = not isinstance(parameter, Choice) and len(levels) > _MAX_DISCRETE_LEVELS
        if self._is_smooth:
            knots = levels[select_evenly(len(levels), _MAX_LEVELS)]
            self._observed = np.interp(self._observed, knots, list(map(parameter.to_unit, knots)))
            self._levels, indices = _GRID, np.rint(self._observed * (len(_GRID) - 1)).astype(int)
            basis = np.cos(np.pi * np.outer(_GRID, _FREQUENCIES)) / _FREQUENCIES**_SPECTRAL_DECAY
        else:
            # The rarest of very many choices share one coefficient.
            columns = np.argsort(np.argsort(-counts, kind="stable")).clip(max=_MAX_LEVELS - 1)
            self._levels, basis = levels, np.eye(columns.max() + 1)[columns]
        self._basis = basis - np.bincount(indices, minlength=len(basis)) @ basis / len(indices)
        self._level_indices = np.zeros(len(codes), dtype=int)
        self._level_indices[self._is_active] = indices
        self.size = basis.shape[1]

    def get_features(self, sample: list[int]) -> Floats:
        return np.asarray(self._basis[self._level_indices[sample]] * self._is_active[sample, None])

    def predict(self, coefficients: Floats) -> Floats:
        return np.asarray((self._basis @ coefficients)[self._level_indices] * self._is_active)

    def compute_effect(self, coefficients: Floats, residuals: Floats) -> Effect:
        values, partial = self._basis @ coefficients, residuals + self.predict(coefficients)
        return Effect(
            name=self._name,
            is_smooth=self._is_smooth,
            levels=self._levels,
            values=values - values.mean(),
            variance=float(values.var() * self._is_active.mean()),
            observed_levels=self._observed,
            partial_residuals=partial[self._is_active] - values.mean(),
        )
