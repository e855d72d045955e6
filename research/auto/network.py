"""A small neural network that learns by natural gradients (K-FAC: Martens and Grosse 2015)."""

import math
from collections.abc import Sequence
from itertools import pairwise
from statistics import median
from typing import NamedTuple

import numpy as np

from controllers.compilation import Float32Array

_DAMPING = 0.1
_CURVATURE_ADAPTATION = 0.05
_STEPS_PER_INVERSION = 5


class LayerGradients(NamedTuple):
    """For each layer: the gradient, and samples of its inputs and pre-activation derivatives."""

    gradients: list[Float32Array]
    inputs: list[Float32Array]
    derivatives: list[Float32Array]


class KfacNetwork:
    """A batched, trainable version of the network in `solvers.sat.policy.rule`."""

    def __init__(self, sizes: Sequence[int], rng: np.random.Generator, momentum: float) -> None:
        self.weights = [rng.normal(0, m**-0.5, (m, n)).astype("f4") for m, n in pairwise(sizes)]
        self.weights[-1] *= 0.2
        self._optimizers = [_LayerOptimizer(momentum) for _ in self.weights]

    def run_forward(self, inputs: Float32Array) -> tuple[list[Float32Array], Float32Array]:
        """Return the inputs of each layer, and the outputs of the last."""
        units = [inputs]
        for weights in self.weights[:-1]:
            units.append(np.maximum(units[-1] @ weights, 0))
            units[-1][:, 0] = 1
        return units, units[-1] @ self.weights[-1]

    def run_backward(
        self, units: list[Float32Array], output_gradient: Float32Array
    ) -> list[Float32Array]:
        """Backpropagate `output_gradient` to the pre-activations of each layer."""
        derivatives = [output_gradient]
        for weights, layer_inputs in zip(self.weights[:0:-1], units[:0:-1], strict=True):
            derivatives.insert(0, derivatives[0] @ weights.T * (layer_inputs > 0))
            derivatives[0][:, 0] = 0
        return derivatives

    def compute_gradients(
        self, units: list[Float32Array], output_gradient: Float32Array
    ) -> list[Float32Array]:
        return [
            a.T @ b for a, b in zip(units, self.run_backward(units, output_gradient), strict=True)
        ]

    def apply_gradients(
        self,
        samples: Sequence[LayerGradients],
        step_size: float,
        clip_ratio: float,
        decay: float = 0.0,
    ) -> None:
        """Take a descent step that changes each layer's pre-activations by about `step_size`.

        Each gradient's norm is clipped to `clip_ratio` times the median, or outliers would
        dominate.
        """
        norms = [math.hypot(*map(np.linalg.norm, sample.gradients)) for sample in samples]
        max_norm = clip_ratio * median(norms)
        clip_factors = np.array([max_norm / norm if norm > max_norm else 1 for norm in norms], "f4")
        for i, (weights, optimizer) in enumerate(zip(self.weights, self._optimizers, strict=True)):
            gradient = np.tensordot(clip_factors, [sample.gradients[i] for sample in samples], 1)
            inputs = np.concatenate([sample.inputs[i] for sample in samples])
            derivatives = np.concatenate([sample.derivatives[i] for sample in samples])
            weights -= step_size * (
                optimizer.compute_direction(gradient, inputs, derivatives) + decay * weights
            )


class _LayerOptimizer:
    """The running estimates that turn one layer's gradients into steps."""

    def __init__(self, momentum: float) -> None:
        self._momentum, self._steps = momentum, 0
        self._moments = [np.zeros(()), np.zeros(())]
        self._inverses: list[Float32Array] = []
        self._mean_norm, self._velocity = 0.0, np.zeros((), np.float32)

    def compute_direction(self, gradient: Float32Array, *samples: Float32Array) -> Float32Array:
        rate = max(_CURVATURE_ADAPTATION, 1 / (self._steps + 1))
        for side, rows in enumerate(samples):
            added = rate * rows.T @ rows / len(rows)
            self._moments[side] = (1 - rate) * self._moments[side] + added
        if self._steps % _STEPS_PER_INVERSION == 0:
            self._inverses = [_compute_damped_inverse(moments) for moments in self._moments]
        self._steps += 1
        natural = self._inverses[0] @ gradient @ self._inverses[1]
        norm = float(np.sqrt(np.sum(natural * (self._moments[0] @ natural)) / natural.shape[1]))
        self._mean_norm += rate * (norm - self._mean_norm)
        # Clip the step to twice the running mean norm.
        step = natural / max(self._mean_norm, norm / 2)
        self._velocity = self._momentum * self._velocity + (1 - self._momentum) * step
        return self._velocity


def _compute_damped_inverse(moments: np.ndarray) -> Float32Array:
    damping = _DAMPING * np.trace(moments) / len(moments)
    return np.linalg.inv(moments + damping * np.eye(len(moments))).astype(np.float32)
