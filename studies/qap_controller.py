"""Race ExCoDyMAB's C, γ, θ and windows for the memetic QAP solver. Needs no download.

Run this file with ``race tune``, then use the winner with ``race solve FILE --winner DIRECTORY``.
"""

import math
from typing import Any

from racing import Choice, Integer, Real, Study
from solvers import qap
from studies.quickstart import PUBLISHED_CONFIG, WINDOW_KINDS, build_controller

SOLVER = qap.Memetic(generations=100)


def generate_instance(seed: int) -> qap.Instance:
    return qap.random_uniform(30, seed=seed)


def compute_cost(config: dict[str, Any], instance: qap.Instance, seed: int) -> float:
    return SOLVER.run(instance, build_controller(config), seed=seed).cost


study = Study(
    target=compute_cost,
    space={
        "C": Real(0.01, 100, log=True),
        "gamma": Real(0.01, 1000, log=True),
        "theta": Real(0, math.pi / 2),
        # A run has 100 steps for four crossovers, so a longer window would hardly ever fill.
        "w1": Choice(WINDOW_KINDS),
        "w1_size": Integer(2, 50, log=True, when="w1 != 'instantaneous'"),
        "w2": Choice(WINDOW_KINDS),
        "w2_size": Integer(2, 50, log=True, when="w2 != 'instantaneous'"),
    },
    train=range(50),
    test=range(50, 100),
    load=generate_instance,
    budget=1000,
    default=PUBLISHED_CONFIG,
)
