"""Tuners on real programs: two of our studies, and SciPy's differential evolution.

Prints a row for each tuning run: tuner, target, seed, budget, runs used, and the winner's mean cost
on unseen instances. No tuner is given a default. The peers are the drivers in ``arena``, with the
same environment variables.
"""

import argparse
import functools
import importlib
import math
import statistics
import sys
from pathlib import Path

import numpy as np
from scipy.optimize import differential_evolution

from racing import Choice, Integer, Real, Study

sys.path.insert(0, str(Path(__file__).with_name("arena")))
from landscapes import N_TRAIN, Config, Parameter

TEST_RUN_COUNT = 200
DIMENSION_COUNT, MAX_EVALUATIONS = 5, 400
FUNCTIONS = (
    lambda z: (10 ** np.linspace(0, 3, DIMENSION_COUNT)) @ z**2,  # ellipsoid
    lambda z: (100 * ((z[:-1] + 1) ** 2 - z[1:] - 1) ** 2 + z[:-1] ** 2).sum(axis=0),  # Rosenbrock
    lambda z: (z**2 + 10 - 10 * np.cos(2 * np.pi * z)).sum(axis=0),  # Rastrigin
    lambda z: np.abs(z).sum(axis=0),
)


def compute_log_error(config: Config, instance: int, seed: int) -> float:
    """Return log₁₀ of the error on a shifted, rotated function after `MAX_EVALUATIONS`."""
    rng = np.random.default_rng(instance)
    shift = rng.uniform(-4, 4, (DIMENSION_COUNT, 1))
    rotation, _ = np.linalg.qr(rng.normal(size=(DIMENSION_COUNT, DIMENSION_COUNT)))
    function, scale = FUNCTIONS[instance % len(FUNCTIONS)], config["mutation"]
    result = differential_evolution(
        lambda x: function(rotation @ (x - shift)),
        [(-5, 5)] * DIMENSION_COUNT,
        strategy=f"{config['base']}{config['crossover']}",
        popsize=config["popsize"],
        maxiter=MAX_EVALUATIONS // (DIMENSION_COUNT * config["popsize"]) - 1,
        mutation=(scale, scale + config["jitter"]) if config["dither"] else scale,
        recombination=config["recombination"],
        init=config["init"],
        tol=0,
        polish=False,
        vectorized=True,
        updating="deferred",
        seed=seed,
    )
    return math.log10(result.fun + 1e-12)


def build_evolution_study() -> Study:
    space = {
        "base": Choice(["best1", "best2", "rand1", "rand2", "randtobest1", "currenttobest1"]),
        "crossover": Choice(["bin", "exp"]),
        "popsize": Integer(2, 20, log=True),
        "mutation": Real(0.05, 1.2),
        "dither": Choice([False, True]),
        "jitter": Real(0.01, 0.75, when="dither"),
        "recombination": Real(0, 1),
        "init": Choice(["latinhypercube", "random"]),
    }
    return Study(compute_log_error, space, range(N_TRAIN), test=range(N_TRAIN, 300), budget=1)


class StudyTask:
    """Adapter from a `Study` to the arena's `Task`. The i-th value of a `Choice` is named v{i}."""

    deterministic, ordinals, forbidden = False, (), ()

    def __init__(self, study: Study) -> None:
        self._study, self.instance_count = study, len(study.train)
        self._load_instance = functools.cache(study.load or (lambda instance: instance))
        self.space = tuple(map(self._convert_parameter, study.experiment.space))

    def cost(self, config: Config, instance: int, seed: int) -> float:
        study, values = self._study, {}
        for name, value in config.items():
            if isinstance(parameter := study.experiment.space[name], Choice):
                value = parameter.values[int(value.removeprefix("v"))]
            values[name] = int(value) if isinstance(parameter, Integer) else value
        loaded_instance = self._load_instance(study.experiment.instances[instance])
        return float(study.target(values, loaded_instance, seed))

    def compute_test_cost(self, config: Config, run_count: int) -> float:
        test_count = len(self._study.test)
        runs = [(self.instance_count + i % test_count, 2**30 + i) for i in range(run_count)]
        return statistics.fmean(self.cost(config, *run) for run in runs)

    def _convert_parameter(self, name: str) -> Parameter:
        space = self._study.experiment.space
        parent, when = None, ()
        if condition := space.conditions.get(name):
            [parent] = condition.names
            values = enumerate(space[parent].values)
            when = tuple(f"v{i}" for i, value in values if condition({parent: value}))
        if isinstance(parameter := space[name], Choice):
            choices = tuple(f"v{i}" for i in parameter.list_codes())
            return Parameter(name, "cat", choices=choices, parent=parent, when=when)
        kinds = ("int", "logint") if isinstance(parameter, Integer) else ("real", "log")
        return Parameter(
            name, kinds[parameter.log], parameter.low, parameter.high, parent=parent, when=when
        )


def main() -> None:
    targets = ["quickstart", "controller", "evolution"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tuner", choices=["ours", "peer_irace", "peer_optuna", "peer_smac"])
    parser.add_argument("--targets", nargs="+", default=targets, choices=targets)
    parser.add_argument("--seeds", nargs="+", type=int, default=list(range(100, 108)))
    parser.add_argument("--budgets", nargs="+", type=int, default=[250])
    parser.add_argument("--test-runs", type=int, default=TEST_RUN_COUNT, help="runs per winner")
    args = parser.parse_args()
    tune = importlib.import_module(args.tuner).tune
    for target in args.targets:
        if target == "evolution":
            task = StudyTask(build_evolution_study())
        else:
            task = StudyTask(importlib.import_module(f"studies.{target}").study)
        for seed in args.seeds:
            for budget in args.budgets:
                winner, evaluation_count, _ = tune(task, budget, seed)
                test_cost = f"{task.compute_test_cost(winner, args.test_runs):.4f}"
                print(
                    args.tuner,
                    target,
                    seed,
                    budget,
                    evaluation_count,
                    test_cost,
                    sep="\t",
                    flush=True,
                )


if __name__ == "__main__":
    main()
