"""The surrogate model, which pools the evidence of all blocks."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from racing.methods.screening.basis import InteractionBasis, MainEffectBasis
from racing.methods.screening.encoder import UnitCubeEncoder
from racing.methods.screening.mean_model import estimate_mean
from racing.methods.screening.regression import BayesianRegression
from racing.methods.targets import BlockObservations, compute_rank_targets, compute_time_targets
from racing.numerics import Floats, Ints, Mask
from racing.objectives import Objective, Runtime
from racing.space import Point

_CENTER_COUNT = 128
_MAIN_EFFECT_VARIANCE = 0.3  # prior of all parameters' main effects together
_INTERACTION_VARIANCE = 1.0
_FIT_ITERATIONS = 5
_REBUILD_GROWTH = 1.25  # the model is rebuilt whenever its runs have grown by this factor
_MIN_UPDATE_FRACTION = 0.005  # of its runs: fewer new ones are not worth an update
_DISCARDED_FRACTION, _DISCARD_THRESHOLD = 0.2, 200
_DISAGREEMENT_THRESHOLD = 1.5  # on the product of the gap and its z-score
_TOLERATED_RISK, _RISK_PENALTY, _RISK_NOISE = 0.2, 10.0, 0.1
_MAX_RUNS = 6_000
_MAX_ELEMENTS = 600_000  # runs times parameters


class Observation(NamedTuple):
    """A finished screening run."""

    config_id: int
    point: Point
    block: int
    loss: float
    is_capped: bool


class BlockProperties(NamedTuple):
    """By block id: the weight of its losses in the objective, and whether its failures recur."""

    weights: Floats
    is_failing: Mask
    has_disagreed: bool = False  # an earlier model found that the mean and the consensus differ


class SurrogateModel:
    """A Gaussian process with a finite basis, which its first observations determine.

    It fits the *consensus* of the blocks. Its values follow the mean instead where that differs
    clearly, and include a penalty where configurations are predicted to fail.

    Attributes
    ----------
    config_ids, vectors, means
        For each observation: its configuration, its unit vector, and the model's value there.
    uses_mean_model
        Whether the values come from `estimate_mean`, because the blocks disagree.
    """

    def __init__(
        self,
        encoder: UnitCubeEncoder,
        observations: Sequence[Observation],
        objective: Objective,
        blocks: BlockProperties,
    ) -> None:
        self.encoder, self._models_times = encoder, isinstance(objective, Runtime)
        self.config_ids = [observation.config_id for observation in observations]
        self.vectors = encoder.encode_points([observation.point for observation in observations])
        self.runs = _convert_to_arrays(observations)
        self._consensus = np.zeros(len(observations))
        if self._models_times:
            targets = compute_time_targets(self.runs, None)
        else:
            targets = compute_rank_targets(self.runs, self._consensus, 1)
        dimension = encoder.dimension
        self._main_effects = MainEffectBasis(encoder, self.vectors, targets)
        priors = np.r_[
            np.full(dimension, _MAIN_EFFECT_VARIANCE / dimension), _INTERACTION_VARIANCE, 1
        ]
        features = np.c_[self._main_effects(self.vectors), np.ones(len(observations))]
        groups = np.r_[self._main_effects.parameter_indices, dimension + 1]
        self._regression = additive = BayesianRegression(features, groups, priors)
        targets = self._fit_variances(targets)
        self.means = self._consensus
        centers = self.vectors[self.select_representatives(_CENTER_COUNT)]
        self._interactions = InteractionBasis(encoder, centers, self._compute_importance())
        interactions = self._interactions(self.vectors)
        groups = np.r_[groups, np.full(interactions.shape[1], dimension)]
        self._regression = BayesianRegression(np.hstack([features, interactions]), groups, priors)
        self._regression.variances, self._regression.noise = additive.variances, additive.noise
        self._fit_variances(targets)
        self._groups, self._priors = groups, priors
        self._mean_weights = None if objective.uses_ranks else self._fit_mean(blocks)
        self.uses_mean_model = self._mean_weights is not None
        self._update_values(blocks)

    def add_observations(
        self, observations: Sequence[Observation], blocks: BlockProperties
    ) -> None:
        vectors = self.encoder.encode_points([observation.point for observation in observations])
        features = self._compute_features(vectors)
        self.config_ids += [observation.config_id for observation in observations]
        self.vectors = np.vstack([self.vectors, vectors])
        self.runs = BlockObservations._make(
            map(np.append, self.runs, _convert_to_arrays(observations))
        )
        self._consensus = np.r_[self._consensus, features @ self._regression.weights]
        self._regression.append_rows(features)
        self._regression.factorize()
        self._consensus = self._regression.fit(self._compute_targets())
        self._update_values(blocks)

    def predict(self, vectors: Floats) -> Floats:
        return self._compute_values(self._compute_features(vectors))

    def sample_values(self, vectors: Floats, rng: np.random.Generator, count: int) -> Floats:
        """Return ``count`` rows of joint samples from the posterior at ``vectors``."""
        features, regression = self._compute_features(vectors), self._regression
        deviations = regression.sample_weights(rng, count) - regression.weights[:, None]
        return self._compute_values(features) + (features @ deviations).T

    def select_representatives(self, count: int) -> Ints:
        """Select up to ``count`` observations from the whole ranking, most densely at its top."""
        ranks = (np.linspace(0, 1, count) ** 1.5 * (len(self.means) - 1)).astype(np.intp)
        return np.argsort(self.means, kind="stable")[np.unique(ranks)]

    def estimate_failure_risks(self) -> Floats:
        """Estimate for each observation the probability that its configuration fails."""
        regression = self._regression
        if self._risk_weights is None:
            return regression.features @ regression.solve(self.runs.find_failures().astype(float))
        return regression.features @ self._risk_weights

    def _update_values(self, blocks: BlockProperties) -> None:
        features, self._weights = self._regression.features, self._regression.weights
        if self._mean_weights is not None:
            self._weights = self._mean_weights[-1] * self._weights
            self._weights[: len(self._mean_weights) - 1] += self._mean_weights[:-1]
        self._risk_weights = None
        if (is_failing := blocks.is_failing[self.runs.blocks]).any():
            failures = 2.0 * np.isinf(self.runs.losses[is_failing])  # in the priors' unit
            regression = BayesianRegression(features[is_failing], self._groups, self._priors)
            regression.noise = _RISK_NOISE
            regression.factorize()
            self._risk_weights = regression.solve(failures) / 2
        is_plain = self._risk_weights is None and not self.uses_mean_model
        self.means = self._consensus if is_plain else self._compute_values(features)

    def _compute_values(self, features: Floats) -> Floats:
        values = features @ self._weights
        if self._risk_weights is not None:
            values += _RISK_PENALTY * np.maximum(features @ self._risk_weights - _TOLERATED_RISK, 0)
        return values

    def _fit_mean(self, blocks: BlockProperties) -> Floats | None:
        """Return the weights of the mean model if it disagrees with the consensus."""
        indices, weights = self._main_effects.parameter_indices, blocks.weights[self.runs.blocks]
        is_used = weights > 0
        if not is_used.any():
            return None
        features = np.c_[self._regression.features[:, : len(indices)], self._consensus][is_used]
        runs = BlockObservations._make(column[is_used] for column in self.runs)
        estimate = estimate_mean(features, indices, runs, weights[is_used])
        is_distinct = estimate.gap * estimate.z_score > _DISAGREEMENT_THRESHOLD
        return estimate.weights if blocks.has_disagreed or is_distinct else None

    def _compute_features(self, vectors: Floats) -> Floats:
        intercept = np.ones((len(vectors), 1))
        return np.hstack([self._main_effects(vectors), intercept, self._interactions(vectors)])

    def _compute_targets(self) -> Floats:
        if self._models_times:
            return compute_time_targets(self.runs, self._consensus)
        return compute_rank_targets(self.runs, self._consensus, math.sqrt(self._regression.noise))

    def _fit_variances(self, targets: Floats) -> Floats:
        """Improve the variances and the targets in turn, since each depends on the other."""
        regression = self._regression
        regression.factorize()
        for _ in range(_FIT_ITERATIONS):
            regression.update_variances(targets)
            self._consensus = regression.fit(targets)
            targets = self._compute_targets()
        self._consensus = regression.fit(targets)
        return targets

    def _compute_importance(self) -> Floats:
        """Return each parameter's fraction of the main effects. Important ones tend to interact."""
        indices, regression = self._main_effects.parameter_indices, self._regression
        effects = (regression.features.var(axis=0) * regression.weights**2)[: len(indices)]
        sizes = np.sqrt(np.bincount(indices, effects, self.encoder.dimension)) + 1e-6
        return np.asarray(sizes / sizes.sum())


class LazyModel:
    """Records how the model would be updated, and computes it only when it is needed.

    A resumed search therefore builds one model, the same one that it had when it was interrupted.
    """

    def __init__(
        self,
        encoder: UnitCubeEncoder,
        observations: Sequence[Observation],
        objective: Objective,
        describe_blocks: Callable[[], BlockProperties],
    ) -> None:
        self._describe_blocks = describe_blocks
        self._encoder, self._observations, self._objective = encoder, observations, objective
        self._max_runs = int(np.clip(_MAX_ELEMENTS // encoder.dimension, 200, _MAX_RUNS))
        self._model: SurrogateModel | None = None
        self._updates: list[tuple[slice, BlockProperties]] = []
        self._scheduled_count = self._rebuild_threshold = 0

    def schedule_update(self, *, rebuild: bool = False) -> None:
        """Include the observations that were appended since the last call."""
        count = len(self._observations)
        if rebuild or count >= self._rebuild_threshold:
            # The oldest runs lie far from the optimum, and would distort the model near it.
            # The mean model needs them, since they show how widely each block's losses spread.
            start = int(_DISCARDED_FRACTION * max(count - _DISCARD_THRESHOLD, 0))
            blocks = self._describe_blocks()
            start = max(0 if blocks.has_disagreed else start, count - self._max_runs)
            self._model, self._updates = None, [(slice(start, count), blocks)]
            self._rebuild_threshold = start + math.ceil(_REBUILD_GROWTH * (count - start))
            self._scheduled_count = count
        elif count > self._scheduled_count + _MIN_UPDATE_FRACTION * min(count, self._max_runs):
            self._updates.append((slice(self._scheduled_count, count), self._describe_blocks()))
            self._scheduled_count = count

    def get_model(self) -> SurrogateModel:
        while self._updates:
            indices, blocks = self._updates.pop(0)
            observations = self._observations[indices]
            if self._model is None:
                self._model = SurrogateModel(self._encoder, observations, self._objective, blocks)
            else:
                self._model.add_observations(observations, blocks)
        assert self._model is not None
        return self._model


def _convert_to_arrays(observations: Sequence[Observation]) -> BlockObservations:
    _, _, blocks, losses, is_capped = zip(*observations, strict=True)
    return BlockObservations(np.array(blocks), np.array(losses, dtype=float), np.array(is_capped))
