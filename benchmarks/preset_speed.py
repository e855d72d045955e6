"""Each preset's running time on each solver, as a multiple of uniform choice's for equal work.

The number of steps for that work is in brackets, also as a multiple.

python -m benchmarks.preset_speed
"""

import time
from typing import Any

import numpy as np

import controllers
from benchmarks.measurement import print_header, print_row
from solvers import qap, sat

SEEDS = range(3)


def generate_unsatisfiable(n_variables: int) -> sat.Formula:
    """A random formula with an empty clause, so that no run stops early."""
    clauses = sat.random_ksat(n_variables, int(4.26 * n_variables), seed=1).clauses
    return sat.Formula(n_variables, [*clauses, []])


def measure_per_work(solver: Any, instance: Any, name: str) -> tuple[float, float]:
    """Return the seconds and the steps per unit of work for the preset `name`."""
    controller = controllers.preset(name)
    solver.run(instance, controller, seed=99)
    start_time = time.process_time()
    runs = [solver.run(instance, controller, seed=seed) for seed in SEEDS]
    seconds, work = time.process_time() - start_time, sum(run.work for run in runs)
    return seconds / work, sum(run.steps for run in runs) / work


def main() -> None:
    small, large = generate_unsatisfiable(250), generate_unsatisfiable(2500)
    cases = {
        "LocalSearchEA, 250 variables": (sat.LocalSearchEA(work=200_000), small),
        "2,500": (sat.LocalSearchEA(work=500_000), large),
        "CrossoverEA, 250 variables": (sat.CrossoverEA(work=2_000_000), small),
        "2,500 ": (sat.CrossoverEA(work=10_000_000), large),
        "Memetic, n = 20": (qap.Memetic(), qap.random_uniform(20, seed=1)),
        "60": (qap.Memetic(generations=30), qap.random_uniform(60, seed=1)),
    }
    print_header("Time for equal work", *cases)
    uniform = [measure_per_work(*case, "uniform") for case in cases.values()]
    print_row("uniform, ns a unit", *(f"{1e9 * seconds:.0f}" for seconds, _ in uniform))
    for name in (name for name in controllers.PRESETS if name != "uniform"):
        measurements = [measure_per_work(*case, name) for case in cases.values()]
        print_row(
            name,
            *(
                f"{seconds:.2f} ({steps:.1f})"
                for seconds, steps in np.divide(measurements, uniform)
            ),
        )


if __name__ == "__main__":
    main()
