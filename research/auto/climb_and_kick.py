"""Tune the roles and perturbations of `ClimbAndKick`, on searches that keep their losses.

Set ``RACE_DATA`` and run ``race tune research/auto/climb_and_kick.py``.
"""

import math
from typing import Any

from controllers import ClimbAndKick, Controller
from racing import Real, Study
from research.auto import design
from solvers import sat
from solvers.run import Solver

# The solver, the family, and the work as a multiple of √variables.
CASES = [
    *(("local-search", family, 2000) for family in (*design.GENERATED, *design.FILES)),
    *(("local-search", family, 600) for family in ("flat600", "hoons")),
    *(("local-search", family, 6000) for family in ("3-sat", "5-sat")),
    *(("crossover", family, 200_000) for family in ("flat200", "3-sat", "logistics.a")),
]
SPACE = {
    "gain_power": Real(1, 5, log=True),
    "quality_weight": Real(1, 10, log=True),
    "loss_weight": Real(5, 20, log=True),
    "diversity_weight": Real(25, 100, log=True),
    "leniency": Real(10, 70, log=True),
    "thoroughness": Real(20, 90, log=True),
    "thrift": Real(10, 50, log=True),
    "repair_weight": Real(8, 50, log=True),
    "loss_power": Real(2.5, 9, log=True),
    "contrast": Real(6, 20, log=True),
    "drain_power": Real(3, 11, log=True),
    "adaptation": Real(0.004, 0.06, log=True),
    "sharpening": Real(1, 1.7),
    "patience": Real(0.03, 0.6, log=True),
    "scatter": Real(0.2, 5, log=True),
    "merge_merge": Real(0.3, 10, log=True),
    "merge_scatter": Real(0.01, 1.5, log=True),
    "scatter_scatter": Real(0.01, 0.8, log=True),
    "optimism": Real(1, 5, log=True),
    "success_power": Real(1.5, 5.5),
    "early_caution": Real(-4, 1),
    "late_caution": Real(0, 6),
    "kick_adaptation": Real(0.06, 0.5, log=True),
}
Problem = tuple[Solver[Any], Any]


def load_problem(instance: tuple[str, str, int, int]) -> Problem:
    solver, family, work_factor, seed = instance
    formula = design.create_formula(family, seed)
    work = int(work_factor * math.sqrt(formula.n_variables))
    return (sat.CrossoverEA if solver == "crossover" else sat.LocalSearchEA)(work=work), formula


def evaluate_config(config: dict[str, Any], problem: Problem, seed: int) -> float:
    """Return ln(1 + cost), so that a gain of 10% has the same weight on every family."""
    solver, instance = problem
    return math.log1p(solver.run(instance, Controller(rule=ClimbAndKick(**config)), seed).cost)


study = Study(
    target=evaluate_config,
    space=SPACE,
    default={name: getattr(ClimbAndKick(), name) for name in SPACE},
    train=[(*case, 1) for case in CASES],
    test=[(*case, 2) for case in CASES],
    test_seeds=20,
    load=load_problem,
    budget=30_000,
)
