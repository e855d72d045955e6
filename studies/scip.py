"""Tune SCIP on your models or generated set covering problems.

``race tune scip.py`` tunes. ``python scip.py RUN_DIRECTORY`` prints the winner as a settings file
for ``scip -s``.
"""

import math
import random
import sys
import time
from pathlib import Path
from typing import Any

import racing
from racing import (
    Choice,
    Integer,
    Ordinal,
    Outcome,
    RacingError,
    Real,
    RunInfo,
    Runtime,
    Status,
    Study,
)
from racing.space import Parameter

try:
    from pyscipopt import SCIP_EVENTTYPE, SCIP_STAGE, Model, quicksum
except ModuleNotFoundError:
    raise RacingError("This study needs SCIP. Install it with: pip install pyscipopt") from None

INSTANCE_DIRECTORY: str | None = None  # of *.mps, *.lp or *.cip files, which may be gzipped
CUTOFF = 10  # in SCIP's deterministic time
TIMEOUT = 120  # wall-clock seconds

# Tolerances, limits and gaps are left out: they would let the tuner solve an easier problem.
SPACE: dict[str, Parameter] = {
    "presolving/maxrounds": Ordinal([0, 1, 5, -1]),  # -1 is unlimited
    "presolving/maxrestarts": Ordinal([0, 1, -1]),
    "separating/maxroundsroot": Ordinal([0, 1, 3, 10, -1]),
    "separating/maxrounds": Ordinal([0, 1, -1]),
    "separating/maxcutsroot": Integer(20, 5000, log=True),
    "separating/aggregation/freq": Ordinal([-1, 0, 10]),  # never, at the root, every tenth depth
    "separating/gomory/freq": Ordinal([-1, 0, 10]),
    "separating/zerohalf/freq": Ordinal([-1, 0, 10]),
    "branching/relpscost/maxreliable": Ordinal([1, 2, 5, 10]),
    "branching/relpscost/initcand": Integer(2, 200, log=True),
    "branching/relpscost/sbiterquot": Real(0.05, 2, log=True, digits=2),
    "heuristics/rens/freq": Ordinal([-1, 0]),
    "heuristics/alns/freq": Ordinal([-1, 0, 20]),
    "heuristics/farkasdiving/freq": Ordinal([-1, 0, 10]),
    "conflict/enable": Choice([False, True]),
    "lp/pricing": Choice(["l", "s", "q", "d"]),  # default, steepest edge, its quick start, devex
}
DEFAULT = {name: value for name, value in Model().getParams().items() if name in SPACE}

Metrics = dict[str, float]


def add_set_cover(model: Model, seed: int, row_count: int = 150, column_count: int = 300) -> None:
    """Cover each row by one of a random 5% of the columns, whose costs are from 1 to 100."""
    rng = random.Random(seed)
    columns = [model.addVar(vtype="B", obj=rng.randint(1, 100)) for _ in range(column_count)]
    for _ in range(row_count):
        model.addCons(quicksum(rng.sample(columns, column_count // 20)) >= 1)


def solve_instance(
    config: dict[str, Any], instance: Path | int, seed: int, limit: float
) -> tuple[Metrics, tuple[float, float]]:
    """Return the metrics, and the proven lower and upper bounds on the minimized objective."""
    model = Model()
    model.hideOutput()
    if isinstance(instance, int):
        add_set_cover(model, instance)
    else:
        model.readProblem(str(instance))
    # SCIP adds offsets to the seed, which must not overflow.
    model.setParams(
        config | {"randomization/randomseedshift": seed % 2**30, "misc/catchctrlc": False}
    )

    def interrupt_at_limit(model: Model, event: object) -> None:
        # SCIP refuses an interrupt in the stage INITSOLVE.
        if model.getStage() == SCIP_STAGE.SOLVING and model.getDeterministicTime() > limit:
            model.interruptSolve()

    if limit < math.inf:  # no parameter limits the deterministic time
        events = [SCIP_EVENTTYPE.NODEFOCUSED, SCIP_EVENTTYPE.DUALBOUNDIMPROVED]
        model.attachEventHandlerCallback(interrupt_at_limit, events)
    start_time = time.process_time()
    model.optimize()
    metrics = {
        "effort": model.getDeterministicTime(),
        "cpu_seconds": time.process_time() - start_time,
    }
    if model.getNSols() and not model.isInfinity(model.getGap()):
        metrics["gap"] = model.getGap()
    status, sign = model.getStatus(), 1 if model.getObjectiveSense() == "minimize" else -1
    bounds = sign * model.getDualbound(), sign * model.getPrimalbound()
    model.free()  # the event handler forms a reference cycle
    if status not in ("optimal", "infeasible", "userinterrupt"):
        raise RuntimeError(f"SCIP ended with the status {status!r}.")
    return metrics, bounds


def load_instance(instance: Path | int) -> tuple[Path | int, tuple[float, float]]:
    """Pair an instance with the bounds that the default proves."""
    return instance, solve_instance({}, instance, 1, CUTOFF)[1]


class Target:
    def __call__(self, config: dict[str, Any], loaded: Any, seed: int, *, run: RunInfo) -> Any:
        instance, expected = loaded
        metrics, bounds = solve_instance(config, instance, seed, run.bound or CUTOFF)
        lower, upper = max(bounds[0], expected[0]), min(bounds[1], expected[1])
        if lower > upper and not math.isclose(lower, upper, rel_tol=1e-6, abs_tol=1e-6):
            message = f"The bounds {bounds} contradict the default's, {expected}."
            return Outcome(Status.REJECTED, message=message)
        return Outcome(Status.OK, time=metrics["cpu_seconds"], metrics=metrics)

    def format_switches(self, config: dict[str, Any]) -> list[str]:
        return [f"{name}={value}" for name, value in config.items() if value != DEFAULT[name]]


def list_model_files(directory: str) -> list[Path]:
    return sorted(p for p in Path(directory).iterdir() if {".mps", ".lp", ".cip"} & {*p.suffixes})


instances = list_model_files(INSTANCE_DIRECTORY) if INSTANCE_DIRECTORY else range(60)
study = Study(
    target=Target(),
    space=SPACE,
    default=DEFAULT,
    train=instances[::2],
    test=instances[1::2],
    load=load_instance,
    objective=Runtime(CUTOFF, metric="effort"),
    timeout=TIMEOUT,
    budget=600,
)

if __name__ == "__main__":
    print(*racing.load(sys.argv[1]).switches or [], sep="\n")
