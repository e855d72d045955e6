"""Tune the ExCoDyMAB controller of a SAT solver on graph colouring. Needs no download.

Run this file with ``race tune``.
"""

import math
from typing import Any

import optuna

import controllers
from controllers import Controller, Window
from racing import Choice, Integer, Real, ScreenAndRace, Study
from solvers import sat

WINDOW_KINDS = ["average", "extreme", "instantaneous"]
PUBLISHED_CONFIG = {  # the setting of Maturana et al. 2012
    "C": 7,
    "gamma": 1,
    "theta": math.pi / 4,
    "w1": "extreme",
    "w1_size": 10,
    "w2": "average",
    "w2_size": 50,
}


def generate_colouring_formula(seed: int) -> sat.Formula:
    return sat.flat_graph(600, 1440, seed=seed)


def build_controller(config: dict[str, Any]) -> Controller:
    return controllers.preset(
        "excodymab",
        scale=config["C"],
        threshold=config["gamma"],
        theta=config["theta"],
        w1=Window(config["w1"], config.get("w1_size", 1)),
        w2=Window(config["w2"], config.get("w2_size", 1)),
    )


def count_false_clauses(config: dict[str, Any], formula: sat.Formula, seed: int) -> float:
    # With a budget in steps, a configuration could win by selecting more expensive operators.
    return sat.LocalSearchEA(work=100_000).run(formula, build_controller(config), seed=seed).cost


study = Study(
    target=count_false_clauses,
    space={
        "C": Real(0.01, 100, log=True),
        "gamma": Real(0.01, 1000, log=True),
        "theta": Real(0, math.pi / 2),
        "w1": Choice(WINDOW_KINDS),
        "w1_size": Integer(2, 500, log=True, when="w1 != 'instantaneous'"),
        "w2": Choice(WINDOW_KINDS),
        "w2_size": Integer(2, 500, log=True, when="w2 != 'instantaneous'"),
    },
    train=range(50),
    test=range(50, 100),
    load=generate_colouring_formula,
    budget=1000,
    method=ScreenAndRace(sampler=optuna.samplers.TPESampler()),
    default=PUBLISHED_CONFIG,
)
