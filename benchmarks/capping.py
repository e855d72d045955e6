"""The benefit of adaptive capping on simulated heavy-tailed runtimes.

python -m benchmarks.capping [SEEDS] [--budgets SECONDS...]

With RSCRIPT set to an Rscript that has irace, irace with its capping is run too.
"""

import argparse
import math
import os
import random
import statistics
import subprocess
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from benchmarks.measurement import print_header, print_row
from racing import CpuTime, IteratedRace, Real, Runtime, ScreenAndRace, Study, tune
from racing.runs import RunInfo

CUTOFF, PENALTY, PARAMETER_COUNT, INSTANCE_COUNT = 300, 10, 8, 100
BUDGETS = (10_000, 20_000, 40_000)


class SimulatedSolver:
    """Pareto-tailed runtimes with a median of 1 s at the optimum and about 20 s elsewhere."""

    def __init__(self, seed: int) -> None:
        rng = random.Random(seed)
        self._optimum = [rng.uniform(0.1, 0.9) for _ in range(PARAMETER_COUNT)]
        self._hardness = [rng.lognormvariate(0, 0.5) for _ in range(INSTANCE_COUNT)]

    def compute_slowdown(self, values: list[float]) -> float:
        pairs = enumerate(zip(values, self._optimum, strict=True))
        return math.exp(4 * sum(0.7**i * abs(value - optimum) for i, (value, optimum) in pairs))

    def sample_runtime(self, values: list[float], instance: int, seed: int) -> float:
        noise = random.Random(f"{values}{seed}").paretovariate(1.5) / 2 ** (1 / 1.5)
        return self.compute_slowdown(values) * self._hardness[instance] * noise

    def __call__(
        self, config: dict[str, float], instance: int, seed: int, *, run: RunInfo
    ) -> float:
        return min(self.sample_runtime(list(config.values()), instance, seed), run.bound or CUTOFF)


def tune_with_racing(seed: int, budget: int, method: Any, capping: bool) -> tuple[float, float]:
    """Return the winner's slowdown against the optimum, and the fraction of `budget` used."""
    solver = SimulatedSolver(seed)
    study = Study(
        solver,
        {f"p{i}": Real(0, 1) for i in range(PARAMETER_COUNT)},
        range(INSTANCE_COUNT),
        budget=CpuTime(budget),
        method=method,
        objective=Runtime(CUTOFF, penalty=PENALTY, capping=capping),
    )
    result = tune(study, seed=seed, workers=0)
    used_seconds = sum(record.outcome.time for record in result.journal.read_runs())
    return solver.compute_slowdown(list(result.best.values())), used_seconds / budget


def tune_with_irace(seed: int, budget: int) -> tuple[float, float]:
    solver, used_seconds = SimulatedSolver(seed), 0.0
    arguments = [PARAMETER_COUNT, INSTANCE_COUNT, budget, CUTOFF, PENALTY, seed + 1]
    command = [os.environ["RSCRIPT"], str(Path(__file__).with_suffix(".R")), *map(str, arguments)]
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as r_process:
        assert r_process.stdout is not None
        for tag, *fields in (line.split() or [""] for line in r_process.stdout):
            if tag == "best":
                return solver.compute_slowdown(list(map(float, fields))), used_seconds / budget
            if tag == "run":
                instance, run_seed, bound, *values = map(float, fields)
                seconds = min(solver.sample_runtime(values, int(instance), int(run_seed)), bound)
                used_seconds += seconds
                print(seconds, file=r_process.stdin, flush=True)
    raise RuntimeError(
        f"irace exited with code {r_process.returncode} before printing a 'best' line"
    )


def main(seeds: range, budgets: Sequence[int]) -> None:
    tuners: dict[str, Any] = {
        f"{type(method).__name__}, {'capping' if capping else 'no capping'}": (
            lambda seed, budget, m=method, c=capping: tune_with_racing(seed, budget, m, c)
        )
        for method in (ScreenAndRace(), IteratedRace())
        for capping in (True, False)
    }
    if "RSCRIPT" in os.environ:
        tuners["irace, capping"] = tune_with_irace
    print_header("Winner's time over the optimum's (budget spent)", *(f"{b:,} s" for b in budgets))
    for name, tuner in tuners.items():
        cells = []
        for budget in budgets:
            slowdowns, budget_fractions = zip(*(tuner(seed, budget) for seed in seeds), strict=True)
            mean = statistics.geometric_mean(slowdowns)
            cells.append(f"{mean:.2f} ({statistics.fmean(budget_fractions):.0%})")
        print_row(name, *cells)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("seed_count", metavar="SEEDS", nargs="?", type=int, default=10)
    parser.add_argument("--budgets", metavar="SECONDS", nargs="+", type=int, default=BUDGETS)
    options = parser.parse_args()
    main(range(100, 100 + options.seed_count), options.budgets)
