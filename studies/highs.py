"""Tune the MIP solver of HiGHS on your models or generated facility location problems.

``race tune highs.py`` tunes. ``python highs.py RUN_DIRECTORY`` prints the winner as a file for
``highs --options_file``.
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
    import highspy
except ModuleNotFoundError:
    raise RacingError("This study needs HiGHS. Install it with: pip install highspy") from None

INSTANCE_DIRECTORY: str | None = None  # of *.mps or *.lp files
CUTOFF = 10  # CPU seconds: HiGHS has no deterministic clock
TIMEOUT = 120  # wall-clock seconds

# Tolerances, limits and gaps are left out: they would let the tuner solve an easier problem.
SPACE: dict[str, Parameter] = {
    "presolve": Choice(["choose", "off"]),
    "mip_allow_restart": Choice([False, True]),
    "mip_detect_symmetry": Choice([False, True]),
    "mip_allow_cut_separation_at_nodes": Choice([False, True]),
    "mip_heuristic_effort": Real(0.005, 0.5, log=True, digits=3),
    "mip_heuristic_run_feasibility_jump": Choice([False, True]),
    "mip_heuristic_run_rins": Choice([False, True]),
    "mip_heuristic_run_rens": Choice([False, True]),
    "mip_heuristic_run_root_reduced_cost": Choice([False, True]),
    "mip_heuristic_run_zi_round": Choice([False, True]),
    "mip_heuristic_run_shifting": Choice([False, True]),
    "mip_pscost_minreliable": Ordinal([0, 1, 2, 4, 8, 16]),
    "mip_lp_age_limit": Integer(2, 50, log=True),
    "mip_pool_age_limit": Integer(5, 200, log=True),
    "mip_pool_soft_limit": Integer(10, 100_000, log=True),
}
DEFAULT = {name: highspy.Highs().getOptionValue(name)[1] for name in SPACE}

Metrics = dict[str, float]


def add_facility_location(
    solver: highspy.Highs, seed: int, facility_count: int = 15, customer_count: int = 30
) -> None:
    """Open capacitated facilities in the unit square, and split each demand among them."""
    rng = random.Random(seed)
    demands = [rng.randint(5, 35) for _ in range(customer_count)]
    customers = [(rng.random(), rng.random()) for _ in demands]
    sizes = [rng.randint(10, 160) for _ in range(facility_count)]
    fractions = []
    for size in sizes:
        position, capacity = (rng.random(), rng.random()), 3 * sum(demands) * size // sum(sizes)
        is_open = solver.addBinary(obj=rng.uniform(0, 90) + rng.uniform(100, 110) * math.sqrt(size))
        served = [
            solver.addVariable(0, 1, obj=10 * demand * math.dist(position, customer))
            for demand, customer in zip(demands, customers, strict=True)
        ]
        load = solver.qsum(demand * x for demand, x in zip(demands, served, strict=True))
        solver.addConstrs([load <= capacity * is_open, *(x <= is_open for x in served)])
        fractions.append(served)
    solver.addConstrs(solver.qsum(column) == 1 for column in zip(*fractions, strict=True))


def solve_instance(
    config: dict[str, Any], instance: Path | int, seed: int, limit: float
) -> tuple[Metrics, tuple[float, float]]:
    """Return the metrics, and the proven lower and upper bounds on the minimized objective."""
    solver = highspy.Highs()
    for name, value in ({"output_flag": False, "threads": 1, "random_seed": seed} | config).items():
        if solver.setOptionValue(name, value) != highspy.HighsStatus.kOk:
            raise ValueError(f"HiGHS does not accept {name}={value!r}.")
    if isinstance(instance, int):
        add_facility_location(solver, instance)
    elif solver.readModel(str(instance)) == highspy.HighsStatus.kError:
        raise ValueError(f"HiGHS cannot read {instance}.")
    start_time = time.process_time()
    if limit < math.inf:  # the option `time_limit` is in wall-clock time
        solver.cbMipInterrupt.subscribe(
            lambda event: event.interrupt(time.process_time() - start_time > limit)
        )
    solver.run()
    seconds, status, info = (
        time.process_time() - start_time,
        solver.getModelStatus(),
        solver.getInfo(),
    )
    metrics = {"cpu_seconds": seconds}
    if status == highspy.HighsModelStatus.kInfeasible:
        return metrics, (math.inf, math.inf)
    if status not in (highspy.HighsModelStatus.kOptimal, highspy.HighsModelStatus.kInterrupt):
        raise RuntimeError(f"HiGHS ended with the status {solver.modelStatusToString(status)!r}.")
    if info.mip_node_count < 0:
        raise ValueError(f"{instance} has no integer variables.")
    if not math.isfinite(info.mip_gap):
        return metrics, (-math.inf, math.inf)
    sign = int(solver.getObjectiveSense()[1])
    bounds = sign * info.mip_dual_bound, sign * info.objective_function_value
    return metrics | {"gap": info.mip_gap}, bounds


def load_instance(instance: Path | int) -> tuple[Path | int, tuple[float, float]]:
    """Pair an instance with the bounds that the default proves."""
    return instance, solve_instance({}, instance, 1, CUTOFF)[1]


class Target:
    def __call__(self, config: dict[str, Any], loaded: Any, seed: int, *, run: RunInfo) -> Any:
        instance, expected = loaded
        metrics, bounds = solve_instance(config, instance, seed, run.bound or CUTOFF)
        lower, upper = max(bounds[0], expected[0]), min(bounds[1], expected[1])
        if lower > upper and not math.isclose(lower, upper, rel_tol=1e-4, abs_tol=1e-6):
            message = f"The bounds {bounds} contradict the default's, {expected}."
            return Outcome(Status.REJECTED, message=message)
        return Outcome(Status.OK, time=metrics["cpu_seconds"], metrics=metrics)

    def format_switches(self, config: dict[str, Any]) -> list[str]:
        return [f"{k}={str(v).lower()}" for k, v in config.items() if v != DEFAULT[k]]


def list_model_files(directory: str) -> list[Path]:
    return sorted(path for path in Path(directory).iterdir() if {".mps", ".lp"} & {*path.suffixes})


instances = list_model_files(INSTANCE_DIRECTORY) if INSTANCE_DIRECTORY else range(60)
study = Study(
    target=Target(),
    space=SPACE,
    default=DEFAULT,
    train=instances[::2],
    test=instances[1::2],
    load=load_instance,
    objective=Runtime(CUTOFF, metric="cpu_seconds"),
    timeout=TIMEOUT,
    budget=600,
)

if __name__ == "__main__":
    print(*racing.load(sys.argv[1]).switches or [], sep="\n")
