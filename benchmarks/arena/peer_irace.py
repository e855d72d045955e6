"""irace with its defaults. RSCRIPT names an Rscript that has irace and jsonlite."""

from __future__ import annotations

import functools
import json
import os
import subprocess
from pathlib import Path

from harness import run_driver
from landscapes import Config, Parameter
from variants import Task


@functools.cache
def get_r_process() -> subprocess.Popen[str]:
    """Start one R process for all runs. It exits when its stdin closes."""
    command = [os.environ.get("RSCRIPT", "Rscript"), str(Path(__file__).with_suffix(".R"))]
    return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)


def format_parameter(parameter: Parameter, is_ordinal: bool) -> str:
    """Format `parameter` as a line of irace's parameter file."""
    type_code = {"real": "r", "log": "r,log", "int": "i", "logint": "i,log", "cat": "c"}[
        parameter.type
    ]
    domain = (
        ", ".join(parameter.choices) or f"{round(parameter.low, 4)}, {round(parameter.high, 4)}"
    )
    if is_ordinal:
        type_code, domain = "o", ", ".join(map(str, range(parameter.low, parameter.high + 1)))
    condition = (
        f" | {parameter.parent} %in% c({json.dumps(parameter.when)[1:-1]})"
        if parameter.parent
        else ""
    )
    return f'{parameter.name} "" {type_code} ({domain}){condition}'


def tune(scenario: Task, budget: int, seed: int) -> tuple[Config, int, float]:
    def parse_config(values: list[str]) -> Config:
        pairs = zip(scenario.space, values, strict=True)
        return {
            parameter.name: value if parameter.choices else float(value)
            for parameter, value in pairs
            if value != "NA"
        }

    r_process, evaluation_count = get_r_process(), 0
    assert r_process.stdin
    assert r_process.stdout
    if len(scenario.space) >= 16:
        budget = max(budget, 504)  # irace's minimum for 16 to 31 parameters
    lines = [
        format_parameter(parameter, parameter.name in scenario.ordinals)
        for parameter in scenario.space
    ]
    if scenario.forbidden:
        lines += ["[forbidden]", *(rule.replace(" and ", " & ") for rule in scenario.forbidden)]
    job = {
        "parameters": "\n".join(lines),
        "deterministic": scenario.deterministic,
        "instances": scenario.instance_count,
        "budget": budget,
        "seed": seed,
    }
    print(json.dumps(job), file=r_process.stdin, flush=True)
    for line in r_process.stdout:
        tag, *fields = line.rstrip().split("\t")
        if tag == "run":
            evaluation_count += 1
            cost = scenario.cost(parse_config(fields[2:]), int(fields[0]), int(fields[1]))
            print(repr(cost), file=r_process.stdin, flush=True)
        elif tag == "best":
            return parse_config(fields[1:]), evaluation_count, float(fields[0])
    raise RuntimeError("irace closed its stdout before printing a 'best' line")


if __name__ == "__main__":
    run_driver("irace", tune)
