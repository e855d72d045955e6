"""Train the policy that `auto` uses with `LocalSearchEA`, on the design set alone.

RACE_DATA=DIR python -m research.auto.train OUT

It writes OUT/policy.npz. Run it again to resume after an interruption.
"""

import math
import pickle
from collections.abc import Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from pathlib import Path
from statistics import fmean

import click
import numpy as np
from threadpoolctl import threadpool_limits

from controllers import Controller, FixedWeights
from racing.execution.cores import count_usable_cores
from research.auto import design
from research.auto.design import Case
from research.auto.episodes import (
    N_PRIVILEGED_INPUTS,
    RunStatistics,
    compute_episode_gradients,
    run_episode,
)
from research.auto.network import KfacNetwork, LayerGradients
from solvers import data
from solvers.sat.advice import ROLES
from solvers.sat.policy.rule import Policy, get_layer_sizes

BATCHES = range(5)  # of the design set
RUNS_PER_ROUND = 32  # sampled cases
# Each decays geometrically from the first round to the last.
STEP_SIZE, CRITIC_STEP_SIZE, ENTROPY_WEIGHT = (0.025, 0.005), (0.014, 0.005), (0.35, 0.07)
CLIP_RATIO, CRITIC_CLIP_RATIO = 1.5, 3.0
WEIGHT_DECAY = 0.01
REGRET_WEIGHT, REGRET_BOUNDS = 2.5, (-0.4, 0.5)
WARM_UP_ROUNDS = 40  # rounds for the critic alone
INITIAL_PROBABILITIES = (0.02, 0.15, 0.55, 0.6, 0.3, 0.2)
ROUNDS_PER_SAVE = 200
# Fixed weights that suit different cases; comparing with them shows where the policy is weakest.
# Order: crossover, contagion, hill-climbing, tunneling, badswap, wave.
REFERENCE_WEIGHTS: tuple[tuple[float, ...], ...] = (
    (0.005, 0.15, 0.55, 1, 0.4, 0.1),
    (0.001, 0.6, 0.05, 1, 0.4, 0.05),
    (0.001, 0.01, 0.02, 1, 0.8, 0.02),
    (0.001, 0.02, 1, 0.025, 0.07, 0.33),
    (0.001, 0.06, 1, 0.007, 0.3, 0.3),
    (0.001, 0.5, 1, 0.001, 0.25, 0.7),
)


class Training:
    """The training state, which a checkpoint stores."""

    def __init__(self, rounds: int, seed: int, reference_losses: Sequence[float] = ()) -> None:
        self.rounds, self.completed_rounds, self.rng = rounds, 0, np.random.default_rng(seed)
        sizes = get_layer_sizes(len(ROLES))
        self.actor = KfacNetwork(sizes, self.rng, momentum=0.9)
        self.actor.weights[-1][0] = np.log(INITIAL_PROBABILITIES)
        self.critic = KfacNetwork(
            [sizes[0] + N_PRIVILEGED_INPUTS, 128, 48, 1], self.rng, momentum=0.8
        )
        # The mean of the recent weights is free of most of their noise.
        self.average = [weights.copy() for weights in self.actor.weights]
        self.baseline: dict[int, RunStatistics] = {}
        self.reference_losses = np.array(reference_losses)
        self.losses = self.reference_losses.copy()  # each case's baseline loss

    def compute_case_probabilities(self, run_costs: np.ndarray) -> np.ndarray:
        """Favour cases that are cheap, that fixed weights do better on, and that stay unsolved."""
        regrets = np.clip(self.losses - self.reference_losses, *REGRET_BOUNDS)
        odds = run_costs**-0.5 * np.exp(REGRET_WEIGHT * regrets) * np.minimum(self.losses + 0.05, 1)
        return np.asarray(odds / odds.sum())

    def run_round(self, cases: Sequence[Case], run_costs: np.ndarray, pool: Executor) -> None:
        policy = Policy(ROLES, self.actor.weights)

        def run_case(
            case: int, seed: int
        ) -> tuple[RunStatistics, tuple[LayerGradients, LayerGradients]]:
            episode, rng = run_episode(policy, cases[case], seed), np.random.default_rng(seed)
            baseline = self.baseline.get(case, episode.outcome)
            entropy_weight = self._interpolate_schedule(ENTROPY_WEIGHT)
            return episode.outcome, compute_episode_gradients(
                episode, baseline, self.actor, self.critic, entropy_weight, rng
            )

        case_indices = np.sort(
            self.rng.choice(
                len(cases), RUNS_PER_ROUND, p=self.compute_case_probabilities(run_costs)
            )
        ).tolist()
        seeds = self.rng.integers(2**63, size=RUNS_PER_ROUND).tolist()
        outcomes, gradients = zip(*pool.map(run_case, case_indices, seeds), strict=True)
        for case, outcome in zip(case_indices, outcomes, strict=True):
            pairs = zip(self.baseline.get(case, outcome), outcome, strict=True)
            self.baseline[case] = RunStatistics(*(0.88 * old + 0.12 * new for old, new in pairs))
            self.losses[case] = self.baseline[case].loss
        actor_gradients, critic_gradients = zip(*gradients, strict=True)
        self.critic.apply_gradients(
            critic_gradients, self._interpolate_schedule(CRITIC_STEP_SIZE), CRITIC_CLIP_RATIO
        )
        if self.completed_rounds >= WARM_UP_ROUNDS:
            self.actor.apply_gradients(
                actor_gradients, self._interpolate_schedule(STEP_SIZE), CLIP_RATIO, WEIGHT_DECAY
            )
        for average, weights in zip(self.average, self.actor.weights, strict=True):
            average += (weights - average) / (1 + 0.05 * self.completed_rounds)
        self.completed_rounds += 1

    def _interpolate_schedule(self, schedule: tuple[float, float]) -> float:
        first, last = schedule
        return first * math.pow(last / first, self.completed_rounds / self.rounds)


def compute_reference_loss(case: Case) -> float:
    """Select fixed weights by successive halving, and return their mean loss on new seeds."""

    def compute_loss(weights: tuple[float, ...], seed: int) -> float:
        controller = Controller(rule=FixedWeights(weights))
        return math.log1p(case.solver.run(case.formula, controller, seed).cost)

    first_losses = {weights: compute_loss(weights, 0) for weights in REFERENCE_WEIGHTS}
    better_half = sorted(REFERENCE_WEIGHTS, key=first_losses.__getitem__)[
        : len(REFERENCE_WEIGHTS) // 2
    ]
    best = min(better_half, key=lambda weights: first_losses[weights] + compute_loss(weights, 1))
    return fmean(compute_loss(best, seed) for seed in (2, 3, 4))


def estimate_run_cost(case: Case) -> float:
    """Estimate the number of clauses that a run of `case` visits."""
    work = case.solver.work or 200 * (case.solver.steps or 0)
    return work * (5 + case.formula.n_clauses / case.formula.n_variables)


def train_policy(output_directory: Path, cases: Sequence[Case], rounds: int, seed: int) -> None:
    cases = sorted(
        cases, key=estimate_run_cost, reverse=True
    )  # so that a round ends with short runs
    run_costs = np.array([estimate_run_cost(case) for case in cases])
    output_directory.mkdir(parents=True, exist_ok=True)
    checkpoint = output_directory / f"training-{len(cases)}-{rounds}-{seed}.pickle"
    with ThreadPoolExecutor(count_usable_cores()) as pool, threadpool_limits(1):
        if checkpoint.exists():
            training = Training(rounds, seed)
            vars(training).update(pickle.loads(checkpoint.read_bytes()))
        else:
            training = Training(rounds, seed, list(pool.map(compute_reference_loss, cases)))
        while training.completed_rounds < rounds:
            training.run_round(cases, run_costs, pool)
            if (
                training.completed_rounds % ROUNDS_PER_SAVE == 0
                or training.completed_rounds == rounds
            ):
                np.savez(output_directory / "policy.npz", *training.average)
                (output_directory / "saving").write_bytes(pickle.dumps(vars(training)))
                (output_directory / "saving").replace(checkpoint)
                loss = training.losses.mean()
                click.echo(
                    f"round {training.completed_rounds:,} of {rounds:,}: loss {loss:.3f}", err=True
                )


@click.command(help=__doc__)
@click.argument("out", type=click.Path(file_okay=False, path_type=Path))
@click.option("--rounds", type=click.IntRange(1), default=13_000, show_default=True)
@click.option("--seed", type=click.IntRange(0), default=0, show_default=True)
def main(out: Path, rounds: int, seed: int) -> None:
    try:
        cases = [design.create_case(*arguments) for arguments in design.list_cases(BATCHES)]
    except data.MissingDataError as error:
        raise click.ClickException(str(error)) from None
    train_policy(out, cases, rounds, seed)


if __name__ == "__main__":
    main()
