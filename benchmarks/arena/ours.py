"""Racing's default method. WIDTH sets the width, and METHOD names another method."""

from __future__ import annotations

import os

from harness import run_driver
from landscapes import Config, Parameter
from variants import Task

import racing

METHOD = os.environ.get("METHOD", "ScreenAndRace")
WIDTH = int(os.environ.get("WIDTH", "0")) or None


def convert_parameter(parameter: Parameter, is_ordinal: bool) -> racing.space.Parameter:
    when = f"{parameter.parent} in {list(parameter.when)}" if parameter.parent else None
    if parameter.type == "cat":
        return racing.Choice(parameter.choices, when=when)
    if is_ordinal:
        return racing.Ordinal(range(parameter.low, parameter.high + 1), when=when)
    parameter_class = racing.Integer if parameter.type.endswith("int") else racing.Real
    return parameter_class(
        parameter.low, parameter.high, log=parameter.type.startswith("log"), when=when
    )


def build_study(scenario: Task, budget: int) -> racing.Study:
    space = {
        parameter.name: convert_parameter(parameter, parameter.name in scenario.ordinals)
        for parameter in scenario.space
    }
    method = getattr(racing, METHOD)()
    return racing.Study(
        scenario.cost,
        space,
        range(scenario.instance_count),
        budget=budget,
        method=method,
        forbidden=scenario.forbidden,
        deterministic=scenario.deterministic,
    )


def tune(scenario: Task, budget: int, seed: int) -> tuple[Config, int, float]:
    result = racing.tune(build_study(scenario, budget), seed=seed, workers=0, width=WIDTH)
    return result.best, result.evaluations, 0.0


if __name__ == "__main__":
    run_driver(METHOD + (f"-{WIDTH}" if WIDTH else ""), tune)
