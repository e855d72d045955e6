"""Run every preset on every solver and print what happened, as JSON, for test_contract.py.

This needs a process of its own, because numba reads NUMBA_BOUNDSCHECK when it is imported.
"""

import hashlib
import json
import traceback

import numpy as np

import controllers
from controllers.compilation.simd import load_vector
from solvers import qap, sat, testbeds

# Unsatisfiable, with a unit clause, a tautology, a repeated literal and an unused variable.
DEGENERATE = sat.Formula(5, [[1], [-1], [2, -2], [3, 3, -4], [-3, 4], [1, 2, 3, 4]])
FORMULAS = [sat.random_ksat(70, 450, seed=1), DEGENERATE]


def generate_signed_qap(size, largest):
    return qap.Instance(*np.random.default_rng(size).integers(-largest, largest, (2, size, size)))


CASES = {
    "sat-local-search": (sat.LocalSearchEA(steps=150), FORMULAS),
    "sat-crossover": (sat.CrossoverEA(steps=400, population=8), FORMULAS),
    "sat-one-crossover": (sat.CrossoverEA(work=3000, population=4, crossovers=["cc"]), FORMULAS),
    "qap": (
        qap.Memetic(generations=12, population=6, offspring=3, stall=2),
        [
            qap.random_uniform(16),
            generate_signed_qap(17, 50),
            generate_signed_qap(5, 10**7),
            generate_signed_qap(2, 9),
            generate_signed_qap(1, 9),
            qap.Instance(np.zeros((4, 4)), np.zeros((4, 4))),
        ],
    ),
    "thierens": (testbeds.Bandit(steps=200), [testbeds.Thierens()]),
    "one-plus-lambda": (
        testbeds.OnePlusLambda(generations=60, offspring=4),
        [testbeds.OneMax(100), testbeds.OneMax(2), testbeds.LongPath(13, 3)],
    ),
    "genetic": (testbeds.GeneticAlgorithm(generations=20, population=6), [testbeds.RoyalRoad()]),
}
# Collecting samples makes every solver compute its state features, whatever the presets need.
CONTROLLERS = {**controllers.PRESETS, "collecting": controllers.Controller(collect=1000)}


def summarize_run(run):
    return [run.cost, run.final_cost, run.work, run.uses.tolist(), hash_array(run.solution)]


def hash_array(array):
    return hashlib.sha256(array.tobytes()).hexdigest()


def collect_observations(solver, instance, controller):
    run = solver.run(instance, controller, seed=3, trace=True)
    return {
        "cost": run.cost,
        "final_cost": run.final_cost,
        "true_cost": instance.cost(run.solution),
        "run": summarize_run(run),
        "again": summarize_run(solver.run(instance, controller, seed=3)),
        "other_seed": summarize_run(solver.run(instance, controller, seed=4)),
        "steps": [run.steps, len(run.trace), int(run.uses.sum())],
        "uses": run.uses.tolist(),
        "traced_uses": np.bincount(run.trace.operator, minlength=len(solver.operators)).tolist(),
        "profiled_uses": run.controller.profile().uses.sum(axis=0).tolist(),
        "end": [run.cost, run.work],
        "traced_end": [run.trace.best_cost[-1], int(run.trace.work[-1])],
    }


def run_case(case, controller):
    solver, instances = CASES[case]
    try:
        return [
            collect_observations(solver, instance, CONTROLLERS[controller])
            for instance in instances
        ]
    except Exception:
        return traceback.format_exc()


@controllers.kernel
def _read_scalar(array):
    return array[len(array)]


@controllers.kernel
def _read_vector(array):
    load_vector(array, (1,))


def raises_index_error(overrun):
    try:
        overrun(np.zeros(32, np.int32)[:16])
    except IndexError:
        return True
    return False


if __name__ == "__main__":
    report = {case: {name: run_case(case, name) for name in CONTROLLERS} for case in CASES}
    print(
        json.dumps(
            {
                **report,
                "caught": [raises_index_error(_read_scalar), raises_index_error(_read_vector)],
            }
        )
    )
