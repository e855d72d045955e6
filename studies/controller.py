"""Race the whole composition of a controller: credit, windows, rule and manager.

Run this file with ``race tune FILE --ray``. It uses SATLIB files if ``RACE_DATA`` is
set, and generated formulas of the same sizes otherwise.
"""

import math
from pathlib import Path
from typing import Any

import optuna

import controllers
from racing import Choice, Integer, Real, ScreenAndRace, Study
from solvers import data, sat

CREDITS = {
    "improvement": controllers.Improvement,
    "compass": controllers.Compass,
    "pareto-dominance": controllers.ParetoDominance,
    "pareto-rank": controllers.ParetoRank,
}
RULES = {
    "matching": controllers.ProbabilityMatching(),
    "pursuit": controllers.AdaptivePursuit(),
    "ucb": controllers.UCB(),
    "dmab": controllers.DMAB(),
    "sliding": controllers.SlidingMAB(),
    "frrmab": controllers.FRRMAB(),
    "mab2": controllers.MAB2(),
    "falcon": controllers.Falcon(max_nodes=100),
}
OPTIONAL_PARAMETERS = ("theta", "scale", "threshold", "exploration", "vigilance")


def get_instances(indices: range) -> list[Path] | list[tuple[str, int]]:
    if data.get_data_directory() is None:
        return [(kind, index) for kind in ("random", "flat") for index in indices]
    templates = ("sat/uuf250/uuf250-0{}.cnf", "sat/flat200/flat200-{}.cnf")
    return [data.path(template.format(index)) for template in templates for index in indices]


def load_formula(instance: Path | tuple[str, int]) -> sat.Formula:
    if not isinstance(instance, tuple):
        return sat.read(instance)
    kind, seed = instance
    if kind == "random":
        return sat.random_ksat(250, 1065, seed=seed)
    return sat.flat_graph(200, 479, seed=seed)


def build_controller(config: dict[str, Any]) -> controllers.Controller:
    return controllers.Controller(
        credit=CREDITS[config["credit"]](
            w1=controllers.Window(config["w1"], config["w1_size"]),
            w2=controllers.Window(config["w2"], config["w2_size"]),
            per=config["per"],
        ),
        rule=RULES[config["rule"]],
        manager=controllers.Blacksmith() if config["blacksmith"] else None,
    ).replace(**{name: config[name] for name in OPTIONAL_PARAMETERS if name in config})


def count_false_clauses(config: dict[str, Any], formula: sat.Formula, seed: int) -> float:
    return sat.LocalSearchEA(work=50_000).run(formula, build_controller(config), seed=seed).cost


study = Study(
    target=count_false_clauses,
    space={
        "credit": Choice(list(CREDITS)),
        "theta": Real(0, math.pi / 2, when="credit == 'compass'"),
        "per": Choice(["step", "scans", "work"]),
        "w1": Choice(["average", "extreme"]),
        "w1_size": Integer(1, 500, log=True),
        "w2": Choice(["average", "extreme"]),
        "w2_size": Integer(1, 500, log=True),
        "rule": Choice(list(RULES)),
        # The papers call `scale` C and `threshold` γ.
        "scale": Real(0.01, 100, log=True, when="rule in ('ucb', 'dmab', 'sliding', 'frrmab')"),
        "threshold": Real(0.01, 1000, log=True, when="rule == 'dmab'"),
        "exploration": Real(0.01, 0.9, when="rule in ('matching', 'pursuit')"),
        "vigilance": Real(0.5, 0.99, when="rule == 'falcon'"),
        "blacksmith": Choice([False, True]),
    },
    train=get_instances(range(1, 11)),
    test=get_instances(range(11, 21)),
    test_seeds=5,
    load=load_formula,
    budget=3000,
    method=ScreenAndRace(sampler=optuna.samplers.TPESampler()),
    default={  # ExCoDyMAB, as in Maturana et al. 2012
        "credit": "compass",
        "theta": math.pi / 4,
        "per": "scans",
        "w1": "extreme",
        "w1_size": 10,
        "w2": "average",
        "w2_size": 50,
        "rule": "dmab",
        "scale": 7,
        "threshold": 1,
        "blacksmith": False,
    },
)
