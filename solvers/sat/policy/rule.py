"""The selection rule that evaluates the trained policy network."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np

from controllers import rng
from controllers.checks import check_integer
from controllers.compilation import Float32Array, Memory, borrowing_kernel, inline_kernel
from controllers.compilation.dense_layer import add_product, apply_relu, pad_weights
from controllers.compilation.intrinsics import fast_max
from controllers.compilation.simd import allocate_aligned
from controllers.feedback import Feedback
from controllers.parts import Rule, Search
from solvers.sat.policy.feature_update import update_features
from solvers.sat.policy.features import (
    create_features,
    get_input_sizes,
    write_history_inputs,
    write_step_inputs,
)

HIDDEN1_SIZE, HIDDEN2_SIZE = 64, 32  # hidden units
_OUTPUT_SIZE = 16
# The history inputs change slowly, so they are refreshed only after this many steps or this
# fraction of the budget.
_REFRESH_STEPS, _REFRESH_BUDGET = 64, 0.005
# A quantile table avoids the logarithms. It rounds probabilities below 1/15,000 to zero.
_GUMBEL_QUANTILES = -np.log(-np.log((np.arange(1024) + 0.5) / 1024)).astype(np.float32)


def get_layer_sizes(n_operators: int) -> tuple[int, ...]:
    return sum(get_input_sizes(n_operators)), HIDDEN1_SIZE, HIDDEN2_SIZE, n_operators


@dataclass(frozen=True, eq=False)
class Policy(Rule):
    """A neural network scores the operators from the features, and one is sampled by softmax.

    The weights are constant during a run. The policy adapts through its inputs, which hold running
    statistics of each operator and perturbation. It requires `focus` and the `cost` in `Feedback`.

    Parameters
    ----------
    roles
        Per operator, `LOCAL_SEARCH`, `MERGE` or `DIVERSIFICATION` of `controllers.rules.roles`.
    weights
        Three matrices, from the inputs through the two hidden layers to the operators.
    """

    roles: Sequence[int]
    weights: Sequence[Float32Array]
    needs_diversity = True

    def __post_init__(self) -> None:
        check_integer("the number of roles", len(self.roles), 1, _OUTPUT_SIZE)
        sizes = get_layer_sizes(len(self.roles))
        if [layer.shape for layer in self.weights] != list(pairwise(sizes)):
            raise ValueError(f"weights must connect layers of sizes {sizes}")

    @cached_property
    def _layers(self) -> Memory:
        first, second, last = self.weights
        history_size, _ = get_input_sizes(len(self.roles))
        return Memory(
            history_weights=pad_weights(first[:history_size], HIDDEN1_SIZE),
            step_weights=pad_weights(first[history_size:], HIDDEN1_SIZE),
            hidden_weights=pad_weights(second, HIDDEN2_SIZE),
            output_weights=pad_weights(last, _OUTPUT_SIZE),
            zeros=allocate_aligned((HIDDEN1_SIZE,), np.float32),
        )

    def memory(self, search: Search) -> Memory:
        if not search.n_arms == search.n_operators == len(self.roles):
            raise ValueError(f"the policy needs its {len(self.roles)} operators, all active")
        layers = self._layers
        return Memory(
            features=create_features(self.roles, search.n_members),
            layers=layers,
            history_inputs=np.zeros(len(layers.history_weights), np.float32),
            step_inputs=np.zeros(len(layers.step_weights), np.float32),
            history_activations=allocate_aligned((HIDDEN1_SIZE,), np.float32),
            hidden1=allocate_aligned((HIDDEN1_SIZE,), np.float32),
            hidden2=allocate_aligned((HIDDEN2_SIZE,), np.float32),
            scores=allocate_aligned((_OUTPUT_SIZE,), np.float32),
        )

    @staticmethod
    @borrowing_kernel
    def select(memory: Memory, search: Search) -> int:
        layers, zeros = memory.layers, memory.layers.zeros
        budget_since_refresh = memory.features.progress - memory.features.budget_statistics.progress
        if search.step % _REFRESH_STEPS == 0 or budget_since_refresh > _REFRESH_BUDGET:
            write_history_inputs(memory.features, memory.history_inputs)
            add_product(
                zeros,
                memory.history_inputs,
                layers.history_weights,
                memory.history_activations,
                HIDDEN1_SIZE,
            )
        write_step_inputs(memory.features, search, memory.step_inputs)
        add_product(
            memory.history_activations,
            memory.step_inputs,
            layers.step_weights,
            memory.hidden1,
            HIDDEN1_SIZE,
        )
        apply_relu(memory.hidden1)
        add_product(zeros, memory.hidden1, layers.hidden_weights, memory.hidden2, HIDDEN2_SIZE)
        apply_relu(memory.hidden2)
        add_product(zeros, memory.hidden2, layers.output_weights, memory.scores, _OUTPUT_SIZE)
        return _sample_softmax(memory.scores[: search.n_arms], search.random)

    @staticmethod
    @borrowing_kernel
    def update(memory: Memory, search: Search, arm: int, reward: float, feedback: Feedback) -> None:
        update_features(memory.features, search, arm, feedback)


@inline_kernel
def _sample_softmax(scores: Float32Array, random: rng.RandomState) -> int:
    """Sample an index from the softmax of `scores` with the Gumbel-max trick."""
    best_score, best_arm = -math.inf, 0
    for arm in range(len(scores)):
        noisy_score = scores[arm] + _GUMBEL_QUANTILES[rng.below(random, len(_GUMBEL_QUANTILES))]
        best_score, best_arm = (
            fast_max(best_score, noisy_score),
            arm if noisy_score > best_score else best_arm,
        )
    return best_arm
