"""New candidates and finalists: many are sampled around the elites, and the model selects."""

import functools
from collections.abc import Iterator

import numpy as np

from racing.methods.screening.encoder import UnitCubeEncoder
from racing.methods.screening.model import SurrogateModel
from racing.numerics import Floats
from racing.space import Point

_ELITE_FRACTION, _TOP_FRACTION = 0.2, 0.05
_MIN_ELITES, _MAX_ELITES = 8, 600
_SAMPLES_PER_CANDIDATE = 12
_INFLATION = 1.4  # of the elites' standard deviation, against premature convergence
_UNIFORM_WEIGHT = 0.5  # pseudo-elites for each parameter, and for each value of a choice
_MAX_SAFE_RISK = 0.02
_FINAL_SAMPLES, _POSTERIOR_SAMPLES = 300, 200


class EliteDistribution:
    """The distribution of each parameter among the elite vectors in which it is active."""

    def __init__(self, encoder: UnitCubeEncoder, vectors: Floats) -> None:
        self._encoder, self._vectors = encoder, vectors
        weights = (~np.isnan(vectors)).sum(axis=0) + _UNIFORM_WEIGHT
        self._means = (np.nansum(vectors, axis=0) + _UNIFORM_WEIGHT / 2) / weights
        squares = np.nansum((vectors - self._means) ** 2, axis=0) + _UNIFORM_WEIGHT / 12
        self._deviations = np.sqrt(squares / weights)

    @classmethod
    def from_model(cls, model: SurrogateModel, fraction: float) -> "EliteDistribution":
        count = int(np.clip(fraction * len(model.means), _MIN_ELITES, _MAX_ELITES))
        return cls(model.encoder, model.vectors[np.argsort(model.means, kind="stable")[:count]])

    def compute_centroid(self) -> Floats:
        """Return the means of the ordered parameters, and the modes of the choices."""
        centroid = self._means.copy()
        for index in self._encoder.choice_indices:
            column = self._vectors[:, index]
            values, counts = np.unique(column[~np.isnan(column)], return_counts=True)
            if len(values):
                centroid[index] = values[counts.argmax()]
        return np.asarray(centroid)

    def sample_vectors(self, rng: np.random.Generator, count: int) -> Floats:
        steps = _INFLATION * self._deviations * rng.standard_normal((count, len(self._means)))
        vectors = np.clip(self._means + steps, 0, 1)
        vectors[:, self._encoder.choice_indices] = self._sample_choices(rng, count)
        return self._encoder.snap_vectors(vectors)

    def _sample_choices(self, rng: np.random.Generator, count: int) -> Floats:
        indices = self._encoder.choice_indices
        values = np.sort(self._vectors[:, indices], axis=0)  # inactive ones last
        active_counts = (~np.isnan(values)).sum(axis=0)
        uniform = _UNIFORM_WEIGHT * np.minimum(self._encoder.level_counts[indices], len(values))
        donors = (rng.random((count, len(indices))) * (active_counts + uniform)).astype(np.intp)
        copied = np.take_along_axis(values, np.minimum(donors, len(values) - 1), axis=0)
        return np.where(donors < active_counts, copied, rng.random(donors.shape))


def rank_proposals(
    model: SurrogateModel, rng: np.random.Generator, count: int
) -> list[Iterator[Point]]:
    """Order the same proposals by each of ``count`` posterior samples (Thompson sampling)."""
    elites = EliteDistribution.from_model(model, _ELITE_FRACTION)
    vectors = elites.sample_vectors(rng, _SAMPLES_PER_CANDIDATE * count)
    decode = functools.cache(lambda index: model.encoder.decode_vector(vectors[index]))
    orders = np.argsort(model.sample_values(vectors, rng, count), kind="stable")
    return [filter(None, map(decode, order)) for order in orders.tolist()]


def list_best_observed(model: SurrogateModel, count: int) -> list[int]:
    """Return the configurations with a successful run that have the best predicted values."""
    order = np.argsort(model.means, kind="stable")
    order = order[np.isfinite(model.runs.losses[order])]
    best_ids: dict[int, None] = {}
    for index in order:
        if len(best_ids) == count:
            break
        best_ids[model.config_ids[index]] = None
    return list(best_ids)


def find_safe_config(model: SurrogateModel) -> int | None:
    """Return the best configuration with a low predicted risk, or None if nothing has failed."""
    has_failed = model.runs.find_failures()
    if not has_failed.any():
        return None
    failed_ids = {model.config_ids[index] for index in np.flatnonzero(has_failed)}
    is_clean = np.isfinite(model.runs.losses) & [i not in failed_ids for i in model.config_ids]
    if not is_clean.any():
        return None
    risks = model.estimate_failure_risks()
    max_risk = max(_MAX_SAFE_RISK, np.quantile(risks[is_clean], 0.1))
    safe_indices = np.flatnonzero(is_clean & (risks <= max_risk))
    return model.config_ids[int(safe_indices[model.means[safe_indices].argmin()])]


def estimate_optima(model: SurrogateModel, rng: np.random.Generator) -> list[Point]:
    """Return estimates of the optimum, which average out the noise of single runs."""
    encoder = model.encoder
    top, elites = (EliteDistribution.from_model(model, f) for f in (_TOP_FRACTION, _ELITE_FRACTION))
    vectors = np.vstack([each.sample_vectors(rng, _FINAL_SAMPLES) for each in (top, elites)])
    minimizers = vectors[model.sample_values(vectors, rng, _POSTERIOR_SAMPLES).argmin(axis=1)]
    centroids = [
        each.compute_centroid() for each in (EliteDistribution(encoder, minimizers), top, elites)
    ]
    allowed = filter(None, map(encoder.decode_vector, vectors[np.argsort(model.predict(vectors))]))
    return list(filter(None, [*map(encoder.decode_vector, centroids), next(allowed, None)]))
