"""Tune operator selection and management for the EA with 307 crossovers, on SATLIB files.

Set ``RACE_DATA``, fill it with ``race fetch``, and run this file with ``race tune FILE --ray``.
"""

import math
from pathlib import Path
from typing import Any

import controllers
from controllers import Blacksmith, Controller, Window
from racing import Choice, Integer, Real, Study
from solvers import data, sat

SOLVER = sat.CrossoverEA(steps=10_000)


def get_satlib_paths(indices: range) -> list[Path]:
    templates = ("sat/uuf250/uuf250-0{}.cnf", "sat/flat200/flat200-{}.cnf")
    return [data.path(template.format(index)) for template in templates for index in indices]


def build_controller(config: dict[str, Any]) -> Controller:
    return controllers.preset(
        f"{config['credit']}-{config['rule']}",
        w1=Window(config["w1"], config["w1_size"]),
        w2=Window(config["w2"], config["w2_size"]),
        manager=Blacksmith(registry=config["registry"], interval=config["interval"]),
        **{name: config[name] for name in ("theta", "exploration", "patience") if name in config},
    )


def count_false_clauses(config: dict[str, Any], formula: sat.Formula, seed: int) -> float:
    return SOLVER.run(formula, build_controller(config), seed=seed).cost


study = Study(
    target=count_false_clauses,
    space={
        "credit": Choice(["c", "pd", "pr"]),  # Compass, Pareto dominance, Pareto rank
        "theta": Real(0, math.pi / 2, when="credit == 'c'"),
        "w1": Choice(["average", "extreme"]),
        "w1_size": Integer(1, 100, log=True),
        "w2": Choice(["average", "extreme"]),
        "w2_size": Integer(1, 100, log=True),
        "rule": Choice(["r", "pm", "m2", "m2d"]),  # random, probability matching, two bandits
        "exploration": Real(0.01, 0.9, when="rule == 'pm'"),
        "patience": Real(1, 10, log=True, when="rule in ('m2', 'm2d')"),
        "registry": Integer(3, 60, log=True),
        "interval": Integer(5, 1000, log=True),
    },
    train=get_satlib_paths(range(1, 11)),
    test=get_satlib_paths(range(11, 21)),
    test_seeds=3,
    load=sat.read,
    budget=1500,
    default={  # PD-PM, as in Maturana et al. 2012
        "credit": "pd",
        "w1": "average",
        "w1_size": 10,
        "w2": "average",
        "w2_size": 10,
        "rule": "pm",
        "exploration": 1 / 3,
        "registry": 10,
        "interval": 50,
    },
)
