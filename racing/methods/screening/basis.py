"""The basis functions of the model: each parameter's main effect, and their interactions."""

import numpy as np
from numpy.polynomial import legendre
from scipy import linalg

from racing.methods.screening.encoder import UnitCubeEncoder
from racing.numerics import Floats, Ints

_MAX_COLUMNS = 384
_MAX_LEVELS = 32  # rarer values of a choice get no effect of their own
# Prior standard deviations: of being active, of each degree from 1, and of each value of a choice.
_DEGREE_SCALES = np.array([0.5, 1.0, 1.0, 0.5, 0.35, 0.25, 0.2])
_LEVEL_SCALE = 1.4
_WARP_FRACTION = 0.3  # how far an axis moves towards the quantiles of its runs
_INVERSE_LENGTH_SCALE = 2.5
_QUANTILES = np.linspace(0, 1, 9)


class MainEffectBasis:
    """Legendre polynomials of each ordered parameter, and an indicator for each value of a choice.

    All are zero while their parameter is inactive. An axis is stretched where the runs are dense,
    so the resolution grows as the search converges. If there are too many columns, those that
    correlate most with ``targets`` are kept.

    Attributes
    ----------
    parameter_indices
        The parameter of each column.
    """

    def __init__(self, encoder: UnitCubeEncoder, vectors: Floats, targets: Floats) -> None:
        self._ordered_indices = ordered = encoder.ordered_indices
        self._degree = int(np.clip(_MAX_COLUMNS // encoder.dimension, 2, len(_DEGREE_SCALES) - 1))
        self._knots = [_compute_knots(vectors[:, index]) for index in ordered]
        self._choice_indices, self._levels = _list_levels(encoder, vectors)
        indices = np.r_[np.repeat(ordered, self._degree + 1), self._choice_indices]
        columns = self._compute_all_columns(vectors)
        varying = np.flatnonzero(np.ptp(columns, axis=0) > 0)
        correlations = np.abs(targets @ columns)[varying]
        self._kept = np.sort(varying[np.argsort(-correlations, kind="stable")[:_MAX_COLUMNS]])
        self._column_means = columns.mean(axis=0)[self._kept]
        self.parameter_indices = indices[self._kept]

    def __call__(self, vectors: Floats) -> Floats:
        return np.asarray(self._compute_all_columns(vectors)[:, self._kept] - self._column_means)

    def _compute_all_columns(self, vectors: Floats) -> Floats:
        units = vectors[:, self._ordered_indices]
        for column, knots in zip(units.T, self._knots, strict=True):
            column += _WARP_FRACTION * (np.interp(column, knots, _QUANTILES) - column)
        curves = legendre.legvander(2 * units - 1, self._degree)  # NaN spreads to every degree
        curves = np.nan_to_num(curves * _DEGREE_SCALES[: self._degree + 1], copy=False)
        indicators = vectors[:, self._choice_indices] == self._levels
        return np.hstack([curves.reshape(len(vectors), -1), _LEVEL_SCALE * indicators])


class InteractionBasis:
    """A Matérn-5/2 kernel, as Nyström features around ``centers`` (Williams and Seeger, 2001).

    A parameter counts in the distance by its entry in ``weights``, in units of its variance.
    """

    def __init__(self, encoder: UnitCubeEncoder, centers: Floats, weights: Floats) -> None:
        choice_indices, levels = _list_levels(encoder, centers)
        kept = np.argsort(-weights[choice_indices], kind="stable")[:_MAX_COLUMNS]
        self._choice_indices, self._levels = choice_indices[kept], levels[kept]
        self._ordered_indices = encoder.ordered_indices
        indices = np.r_[self._ordered_indices, self._choice_indices]
        variances = np.bincount(indices, self._embed(centers).var(axis=0), len(weights))
        self._scales = _INVERSE_LENGTH_SCALE * np.sqrt(weights / (variances + 1e-3))[indices]
        self._centers = self._embed(centers) * self._scales
        identity = np.eye(len(centers))
        factor = linalg.cholesky(self._compute_kernel(centers) + 1e-4 * identity, lower=True)
        self._whitening = linalg.solve_triangular(factor, identity, lower=True).T

    def __call__(self, vectors: Floats) -> Floats:
        return np.asarray(self._compute_kernel(vectors) @ self._whitening)

    def _embed(self, vectors: Floats) -> Floats:
        indicators = vectors[:, self._choice_indices] == self._levels
        return np.hstack([np.nan_to_num(vectors[:, self._ordered_indices] - 0.5), 0.5 * indicators])

    def _compute_kernel(self, vectors: Floats) -> Floats:
        points, centers = self._embed(vectors) * self._scales, self._centers
        squares = (
            (points**2).sum(axis=1)[:, None] + (centers**2).sum(axis=1) - 2 * points @ centers.T
        )
        distances = np.sqrt(np.maximum(squares, 0))
        return np.asarray((1 + distances + squares / 3) * np.exp(-distances))


def _compute_knots(units: Floats) -> Floats:
    """Return the quantiles of a parameter, spread slightly so that they rise from 0 to 1."""
    ordered = np.sort(np.r_[0, units[~np.isnan(units)], 1])
    quantiles = ordered[(_QUANTILES * (len(ordered) - 1)).astype(np.intp)]
    return np.asarray(0.95 * quantiles + 0.05 * _QUANTILES)


def _list_levels(encoder: UnitCubeEncoder, vectors: Floats) -> tuple[Ints, Floats]:
    """Return the parameter index and the unit value of the most frequent values of each choice."""
    indices, levels = [], []
    for index in encoder.choice_indices:
        column = vectors[:, index]
        values, counts = np.unique(column[~np.isnan(column)], return_counts=True)
        frequent = values[np.argsort(-counts, kind="stable")[:_MAX_LEVELS]].tolist()
        indices += [index] * len(frequent)
        levels += frequent
    return np.array(indices, dtype=np.int64), np.array(levels)
