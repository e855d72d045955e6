"""Random search: one F-Race (Friedman test, Conover's post-hoc test) over random candidates."""

from __future__ import annotations

import numpy as np
from harness import run_driver
from landscapes import Config
from scipy import stats
from variants import BASIC_KINDS, Task

FIRST_TEST = 5


def find_survivors(costs: np.ndarray, alpha: float = 0.05) -> np.ndarray:
    """Return a mask of the columns of `costs[instance, candidate]` that the test retains."""
    block_count, candidate_count = costs.shape
    ranks = stats.rankdata(costs, axis=1)
    rank_sums, sum_of_squares = ranks.sum(axis=0), (ranks**2).sum()
    rank_variance = sum_of_squares - block_count * candidate_count * (candidate_count + 1) ** 2 / 4
    between_candidates = (candidate_count - 1) * (
        (rank_sums - block_count * (candidate_count + 1) / 2) ** 2
    ).sum()
    if (
        rank_variance == 0
        or stats.chi2.sf(between_candidates / rank_variance, candidate_count - 1) >= alpha
    ):
        return np.ones(candidate_count, dtype=bool)
    degrees_of_freedom = (block_count - 1) * (candidate_count - 1)
    standard_error = np.sqrt(
        2 * (block_count * sum_of_squares - (rank_sums**2).sum()) / degrees_of_freedom
    )
    return (
        rank_sums - rank_sums.min()
        <= stats.t.ppf(1 - alpha / 2, degrees_of_freedom) * standard_error
    )


def tune(scenario: Task, budget: int, seed: int) -> tuple[Config, int, float]:
    rng, evaluation_count = np.random.default_rng(seed), 0
    candidates = [scenario.sample(rng) for _ in range(budget // 7)]
    instances, costs = (
        rng.permutation(scenario.instance_count).tolist(),
        np.empty((0, len(candidates))),
    )
    while len(candidates) > 1 and evaluation_count + len(candidates) <= budget:
        step = len(costs)
        row = [
            scenario.cost(config, instances[step % scenario.instance_count], step)
            for config in candidates
        ]
        costs, evaluation_count = np.vstack([costs, row]), evaluation_count + len(candidates)
        if len(costs) >= FIRST_TEST:
            survivor_mask = find_survivors(costs)
            candidates, costs = (
                [
                    config
                    for config, survives in zip(candidates, survivor_mask, strict=True)
                    if survives
                ],
                costs[:, survivor_mask],
            )
    return candidates[stats.rankdata(costs, axis=1).sum(axis=0).argmin()], evaluation_count, 0.0


if __name__ == "__main__":
    run_driver("random-frace", tune, BASIC_KINDS)
