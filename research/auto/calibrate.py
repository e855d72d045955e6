"""Tune the biases and sharpness of the trained policy, on design cases not used in training.

Training optimises an entropy bonus and a critic's estimate; this objective is the false clauses
alone. Copy a new policy.npz to solvers/sat, set ``RACE_DATA``, and run ``race tune
research/auto/calibrate.py``.
"""

import math
from typing import Any

from controllers import Controller
from racing import Real, Study
from research.auto import design
from solvers import sat
from solvers.sat import advice

OPERATORS = sat.LocalSearchEA().operators


def load_case(instance: tuple[str, int]) -> design.Case:
    return design.create_case(*instance)


def evaluate_config(config: dict[str, Any], case: design.Case, seed: int) -> float:
    policy = advice.create_policy(tuple(config[name] for name in OPERATORS), config["sharpness"])
    return math.log1p(case.solver.run(case.formula, Controller(rule=policy), seed).cost)


study = Study(
    target=evaluate_config,
    space={"sharpness": Real(1, 4, log=True), **dict.fromkeys(OPERATORS, Real(-1.5, 1.5))},
    default={"sharpness": advice.SHARPNESS, **dict(zip(OPERATORS, advice.BIASES, strict=True))},
    train=design.list_cases(range(100, 101)),
    test=design.list_cases(range(200, 201)),
    test_seeds=4,
    load=load_case,
    budget=15_000,
)
