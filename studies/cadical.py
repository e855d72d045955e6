"""Tune the SAT solver CaDiCaL on your formulas or generated random 3-SAT.

``race tune cadical.py`` tunes. ``python cadical.py RUN_DIRECTORY`` prints the winner as switches.
"""

import math
import random
import re
import resource
import shutil
import signal
import subprocess
import sys
from pathlib import Path
from typing import Any

import racing
from racing import Choice, Integer, Ordinal, Outcome, RacingError, RunInfo, Runtime, Status, Study
from racing.errors import ProgramKilledError
from racing.space import Parameter

INSTANCE_DIRECTORY: str | None = None  # of DIMACS files, *.cnf, which may be compressed
CUTOFF = 20  # millions of propagations
TIMEOUT = 120  # wall-clock seconds

if not shutil.which("cadical"):
    raise RacingError("This study needs cadical on the PATH. Install it with: apt install cadical")

SEARCH_FLAGS = ["bumpreason", "phase", "rephase", "restart", "stabilize", "stabilizeonly", "walk"]
INPROCESSING_FLAGS = ["elim", "probe", "subsume", "vivify"]
# The `reduce` options are left out: more learned clauses mean fewer but slower propagations.
SPACE: dict[str, Parameter] = {
    **{name: Choice([0, 1]) for name in SEARCH_FLAGS + INPROCESSING_FLAGS},
    "chrono": Ordinal([0, 1]),
    "shrink": Ordinal([0, 1, 2, 3]),
    "target": Ordinal([0, 1, 2]),
    "scorefactor": Integer(850, 999),
    "restartint": Integer(1, 1000, log=True),
    "restartmargin": Integer(1, 50, log=True),
    "reluctant": Integer(100, 100_000, log=True),
    "stabilizeint": Integer(100, 100_000, log=True),
}

Metrics = dict[str, float]


def read_defaults() -> dict[str, int]:
    """Return the defaults of those options in `SPACE` that the installed version has."""
    usage = subprocess.check_output(["cadical", "--help"], text=True)
    usage = usage.replace("[false]", "[0]").replace("[true]", "[1]")
    options = re.findall(r"--(\w+)=.*\[([\de]+)\]", usage)
    return {name: int(float(value)) for name, value in options if name in SPACE}


DEFAULT = read_defaults()


def generate_random_3sat(seed: int, variable_count: int = 175) -> str:
    """Return a formula at the satisfiability threshold of 4.26 clauses a variable."""
    rng, clause_count = random.Random(seed), round(4.26 * variable_count)
    lines = [f"p cnf {variable_count} {clause_count}\n"]
    for _ in range(clause_count):
        variables = rng.sample(range(1, variable_count + 1), 3)
        lines.append("".join(f"{v * rng.choice((-1, 1))} " for v in variables) + "0\n")
    return "".join(lines)


def run_cadical(arguments: list[str], formula: str) -> tuple[Metrics, str]:
    start_time = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    process = subprocess.run(["cadical", *arguments], input=formula, capture_output=True, text=True)
    seconds = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - start_time
    if -process.returncode in (signal.SIGKILL, signal.SIGTERM, signal.SIGINT):
        raise ProgramKilledError(f"cadical received signal {-process.returncode}.")  # is retried
    answers = {0: "unknown", 10: "satisfiable", 20: "unsatisfiable"}
    if process.returncode not in answers:
        raise RuntimeError(f"{process.args} exited with {process.returncode}: {process.stderr}")
    match = re.search(r"^c propagations: +(\d+)", process.stdout, re.MULTILINE)  # absent if zero
    effort = int(match[1]) / 1e6 if match else 0.0
    return {"effort": effort, "cpu_seconds": seconds}, answers[process.returncode]


def solve_instance(
    config: dict[str, Any], instance: Path | int, seed: int, limit: float
) -> tuple[Metrics, str]:
    """Return the metrics and the answer, which is "unknown" only beyond `limit`."""
    arguments = ["-n", f"--seed={seed % 10**9}", *(f"--{k}={v}" for k, v in config.items())]
    formula = generate_random_3sat(instance) if isinstance(instance, int) else ""
    arguments += [] if formula else [str(instance)]
    # CaDiCaL can limit conflicts but not propagations, so extrapolate from shorter runs.
    conflict_limit = 300.0
    while True:
        is_limited = limit < math.inf and conflict_limit < 2e9
        limit_arguments = ["-c", str(int(conflict_limit))] if is_limited else []
        metrics, answer = run_cadical([*limit_arguments, *arguments], formula)
        if answer != "unknown" or metrics["effort"] >= limit:
            return metrics, answer
        if not is_limited:
            raise RuntimeError(f"cadical {arguments} ended without an answer.")
        conflict_limit *= 1.5 * limit / max(metrics["effort"], 1e-6)


def load_instance(instance: Path | int) -> tuple[Path | int, str]:
    """Pair an instance with the default's answer."""
    return instance, solve_instance({}, instance, 1, CUTOFF)[1]


class Target:
    def __call__(self, config: dict[str, Any], loaded: Any, seed: int, *, run: RunInfo) -> Any:
        instance, expected = loaded
        metrics, answer = solve_instance(config, instance, seed, run.bound or CUTOFF)
        if {answer, expected} == {"satisfiable", "unsatisfiable"}:
            message = f"The answer {answer!r} contradicts the default's, {expected!r}."
            return Outcome(Status.REJECTED, message=message)
        return Outcome(Status.OK, time=metrics["cpu_seconds"], metrics=metrics)

    def format_switches(self, config: dict[str, Any]) -> list[str]:
        return [f"--{name}={value}" for name, value in config.items() if value != DEFAULT[name]]


instances = sorted(Path(INSTANCE_DIRECTORY).glob("*.cnf*")) if INSTANCE_DIRECTORY else range(60)
study = Study(
    target=Target(),
    space={name: SPACE[name] for name in DEFAULT},
    default=DEFAULT,
    train=instances[::2],
    test=instances[1::2],
    load=load_instance,
    objective=Runtime(CUTOFF, metric="effort"),
    timeout=TIMEOUT,
    budget=1000,
)

if __name__ == "__main__":
    print(*racing.load(sys.argv[1]).switches or [], sep="\n")
