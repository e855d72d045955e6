"""Policy and critic gradients from one run. The critic predicts the run's final loss.

The loss of a run is ln(1 + false clauses). A selection's advantage is the change in the critic's
prediction over the following part of the budget (generalised advantage estimation: Schulman et al.
2016). This credits a perturbation with later improvements, and accounts for its work.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import log_softmax

from controllers import Controller, Feedback, Memory, Rule, Search, kernel
from controllers.compilation import Float32Array
from controllers.compilation.intrinsics import copy_range
from controllers.parts import bind_rule
from research.auto.design import Case
from research.auto.network import KfacNetwork, LayerGradients
from solvers.sat.policy.features import get_input_sizes
from solvers.sat.policy.rule import Policy

N_PRIVILEGED_INPUTS = 8
_MAX_STEPS = 60_000
_POLICY_HORIZON, _CRITIC_HORIZON = 0.025, 0.15  # fractions of the budget
_EARLY_PROGRESS = 0.3
_POLICY_SAMPLE, _CRITIC_SAMPLE, _CURVATURE_SAMPLE = 2000, 768, 40
# Small steps cost little work but take time, so a run's loss gains this times (steps / work)².
_STEP_PENALTY = 2.0


class RunStatistics(NamedTuple):
    """A run's final loss, its improvement after `_EARLY_PROGRESS`, and its total step penalty."""

    loss: float
    late_improvement: float
    step_penalty: float


class Episode(NamedTuple):
    """The inputs and the selected operator of each step, and the statistics of the run."""

    inputs: Float32Array
    operators: np.ndarray
    progress: Float32Array
    losses: Float32Array
    step_penalties: Float32Array
    outcome: RunStatistics


@dataclass(frozen=True)
class _RecordingPolicy(Rule):
    policy: Policy
    needs_diversity = True

    def memory(self, search: Search) -> Memory:
        policy_memory = self.policy.memory(search)
        return Memory(
            policy_memory=policy_memory,
            history_size=get_input_sizes(search.n_arms)[0],
            inner=bind_rule(self.policy.select, self.policy.update, policy_memory, search),
            inputs=np.empty((_MAX_STEPS, sum(get_input_sizes(search.n_arms))), np.float32),
            log=np.empty((_MAX_STEPS, 4), np.float32),
        )

    @staticmethod
    @kernel
    def select(memory: Memory, search: Search) -> int:
        arm: int = memory.inner.select(search)
        if search.step < _MAX_STEPS:
            policy_memory = memory.policy_memory
            inputs = memory.inputs[search.step]
            log = memory.log[search.step]
            # Not the policy's own kernel: the cache does not track calls into a third package.
            copy_range(inputs, 0, policy_memory.history_inputs, 0, memory.history_size)
            step_size = len(inputs) - memory.history_size
            copy_range(inputs, memory.history_size, policy_memory.step_inputs, 0, step_size)
            log[0], log[1] = arm, policy_memory.features.progress
            log[2], log[3] = policy_memory.features.best_cost, policy_memory.features.recent_work
        return arm

    @staticmethod
    @kernel
    def update(memory: Memory, search: Search, arm: int, reward: float, feedback: Feedback) -> None:
        memory.inner.update(search, arm, reward, feedback)


def run_episode(policy: Policy, case: Case, seed: int) -> Episode:
    run = case.solver.run(case.formula, Controller(rule=_RecordingPolicy(policy)), seed)
    operators, progress, best_cost, recent_work = run.controller.rule.log[: run.steps].T
    losses, loss = np.log1p(best_cost), math.log1p(run.cost)
    early_loss = next(iter(losses[progress > _EARLY_PROGRESS]), loss)
    step_penalties = _STEP_PENALTY / (case.solver.work or math.inf) / recent_work
    outcome = RunStatistics(loss, float(early_loss) - loss, float(step_penalties.sum()))
    inputs = run.controller.rule.inputs[: run.steps]
    return Episode(inputs, operators.astype(int), progress.copy(), losses, step_penalties, outcome)


def compute_episode_gradients(
    episode: Episode,
    baseline: RunStatistics,
    actor: KfacNetwork,
    critic: KfacNetwork,
    entropy_weight: float,
    rng: np.random.Generator,
) -> tuple[LayerGradients, LayerGradients]:
    """Return actor and critic gradients. `entropy_weight` prevents premature convergence."""
    progress, steps = episode.progress, len(episode.progress)
    excess = np.minimum(episode.losses - baseline.loss, 2)
    units, outputs = critic.run_forward(
        np.hstack([episode.inputs, _compute_privileged_inputs(progress, excess, baseline)])
    )
    # As the remaining budget shrinks, the prediction converges to the current loss.
    output_scale = np.sqrt(1.0001 - progress)[:, None]
    values = (
        excess * progress + (output_scale * outputs)[:, 0] + baseline.step_penalty * (1 - progress)
    )
    td_errors = np.diff(values, append=np.float32(episode.outcome.loss - baseline.loss))
    td_errors += episode.step_penalties

    indices = rng.integers(steps, size=_CRITIC_SAMPLE)
    units, output_scale = [layer[indices] for layer in units], output_scale[indices]
    errors = -_sum_discounted_errors(td_errors, progress, _CRITIC_HORIZON)[indices, None]
    advantages = _sum_discounted_errors(td_errors, progress, _POLICY_HORIZON)
    return (
        _compute_policy_gradients(episode, advantages, actor, entropy_weight, rng),
        _compute_layer_gradients(critic, units, errors * output_scale, output_scale),
    )


def _compute_privileged_inputs(
    progress: Float32Array, excess: Float32Array, baseline: RunStatistics
) -> Float32Array:
    """Return the critic-only inputs, which compare this run with the `baseline` of its case."""
    log_progress = np.log(progress + 0.01)
    expected_improvement = baseline.late_improvement * log_progress / math.log(_EARLY_PROGRESS)
    columns = (
        *(
            excess,
            np.tanh(4 * excess),
            np.tanh(excess - expected_improvement),
            expected_improvement,
        ),
        *(
            np.sqrt(1 - progress),
            log_progress / 2,
            baseline.late_improvement,
            baseline.loss / 2 - 1.5,
        ),
    )
    return np.stack(np.broadcast_arrays(*columns), axis=1, dtype=np.float32)


@kernel
def _sum_discounted_errors(
    td_errors: Float32Array, progress: Float32Array, horizon: float
) -> Float32Array:
    """Sum each step's TD error with the later ones, discounted by the budget spent in between."""
    sums = td_errors.copy()
    for step in range(len(sums) - 2, -1, -1):
        sums[step] += sums[step + 1] / (1 + (progress[step + 1] - progress[step]) / horizon)
    return sums


def _compute_policy_gradients(
    episode: Episode,
    advantages: Float32Array,
    actor: KfacNetwork,
    entropy_weight: float,
    rng: np.random.Generator,
) -> LayerGradients:
    indices = rng.permutation(len(advantages))[:_POLICY_SAMPLE]
    units, scores = actor.run_forward(episode.inputs[indices])
    log_probabilities = log_softmax(scores, axis=1)
    probabilities = np.exp(log_probabilities)
    log_probability_gradient = (
        np.eye(scores.shape[1], dtype="f4")[episode.operators[indices]] - probabilities
    )
    entropy_gradient = -probabilities * (
        log_probabilities - (probabilities * log_probabilities).sum(axis=1, keepdims=True)
    )
    loss_gradient = (
        len(advantages) * advantages[indices, None] * log_probability_gradient
        - entropy_weight * entropy_gradient
    )
    return _compute_layer_gradients(actor, units, loss_gradient, log_probability_gradient)


def _compute_layer_gradients(
    network: KfacNetwork,
    units: list[Float32Array],
    loss_gradient: Float32Array,
    model_gradient: Float32Array,
) -> LayerGradients:
    curvature_units = [layer[:_CURVATURE_SAMPLE] for layer in units]
    gradients = network.compute_gradients(units, loss_gradient / np.float32(len(loss_gradient)))
    return LayerGradients(
        gradients,
        curvature_units,
        network.run_backward(curvature_units, model_gradient[:_CURVATURE_SAMPLE]),
    )
