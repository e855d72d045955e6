"""Tune OR-Tools CP-SAT, with one search worker, on your models or generated job shops.

``race tune cpsat.py`` tunes. ``python cpsat.py RUN_DIRECTORY`` prints the winner as the text of
``SatParameters``.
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
    from google.protobuf import text_format
    from ortools.sat import cp_model_pb2, sat_parameters_pb2
    from ortools.sat.python import cp_model
except ModuleNotFoundError:
    raise RacingError("This study needs OR-Tools. Install it with: pip install ortools") from None

INSTANCE_DIRECTORY: str | None = None  # of files from `model.export_to_file`: *.pb or *.pb.txt
CUTOFF = 5  # in CP-SAT's deterministic seconds
TIMEOUT = 120  # wall-clock seconds

# Limits and gaps are left out, because they would let the tuner solve an easier problem.
SPACE: dict[str, Parameter] = {
    "cp_model_presolve": Choice([False, True]),
    "cp_model_probing_level": Ordinal([0, 1, 2]),
    "symmetry_level": Ordinal([0, 1, 2]),
    "linearization_level": Ordinal([0, 1, 2]),
    "cut_level": Ordinal([0, 1]),
    "search_branching": Choice(
        ["AUTOMATIC_SEARCH", "PORTFOLIO_SEARCH", "PORTFOLIO_WITH_QUICK_RESTART_SEARCH"]
    ),
    "optimize_with_core": Choice([False, True]),
    "use_phase_saving": Choice([False, True]),
    "use_erwa_heuristic": Choice([False, True]),
    "use_sat_inprocessing": Choice([False, True]),
    "restart_period": Integer(5, 500, log=True),
    "glucose_max_decay": Real(0.8, 0.99, digits=3),
    "use_precedences_in_disjunctive_constraint": Choice([False, True]),
    "use_dynamic_precedence_in_disjunctive": Choice([False, True]),
    "use_strong_propagation_in_disjunctive": Choice([False, True]),
    "max_size_to_create_precedence_literals_in_disjunctive": Ordinal([0, 60, 200]),
}
PARAMETERS = sat_parameters_pb2.SatParameters()
DEFAULT = {name: getattr(PARAMETERS, name) for name in SPACE} | {
    "search_branching": PARAMETERS.SearchBranching.Name(PARAMETERS.search_branching)
}

Metrics = dict[str, float]


def generate_job_shop(seed: int, job_count: int = 9, machine_count: int = 8) -> cp_model.CpModel:
    """Minimize the makespan, with random machine orders and durations from 1 to 99."""
    rng, model, horizon = random.Random(seed), cp_model.CpModel(), 99 * job_count * machine_count
    makespan = model.new_int_var(0, horizon, "makespan")
    intervals: list[list[cp_model.IntervalVar]] = [[] for _ in range(machine_count)]
    for _ in range(job_count):
        previous_end: cp_model.LinearExprT = 0
        for machine in rng.sample(range(machine_count), machine_count):
            start, duration = model.new_int_var(0, horizon, ""), rng.randint(1, 99)
            intervals[machine].append(model.new_fixed_size_interval_var(start, duration, ""))
            model.add(start >= previous_end)
            previous_end = start + duration
        model.add(makespan >= previous_end)
    for machine_intervals in intervals:
        model.add_no_overlap(machine_intervals)
    model.minimize(makespan)
    return model


def read_model(path: Path) -> cp_model.CpModel:
    model = cp_model.CpModel()
    if path.name.endswith("txt"):
        text = path.read_text()
    else:
        text = text_format.MessageToString(cp_model_pb2.CpModelProto.FromString(path.read_bytes()))
    if not model.proto.parse_text_format(text):
        raise ValueError(f"{path} is not a CpModelProto.")
    return model


def solve_instance(
    config: dict[str, Any], instance: Path | int, seed: int, limit: float
) -> tuple[Metrics, tuple[float, float]]:
    """Return the metrics, and the proven lower and upper bounds on the optimum."""
    model = generate_job_shop(instance) if isinstance(instance, int) else read_model(instance)
    solver = cp_model.CpSolver()
    options = config | {"num_workers": 1, "random_seed": seed, "max_deterministic_time": limit}
    if not solver.parameters.parse_text_format(" ".join(f"{k}:{v}" for k, v in options.items())):
        raise ValueError(f"CP-SAT does not accept {options}.")
    solver.parameters.catch_sigint_signal = False  # Ctrl-C must not count as a time-out
    start_time = time.process_time()
    status = solver.solve(model)
    metrics = {"effort": math.inf, "cpu_seconds": time.process_time() - start_time}
    if status == cp_model.MODEL_INVALID:
        raise ValueError(f"Invalid model or parameters: {solver.solution_info()}")
    if status == cp_model.UNKNOWN:
        return metrics, (-math.inf, math.inf)
    if status != cp_model.FEASIBLE:
        metrics["effort"] = solver.deterministic_time
    if status == cp_model.INFEASIBLE:
        return metrics, (math.inf, math.inf)
    lower, upper = sorted([solver.objective_value, solver.best_objective_bound])
    return metrics | {"gap": (upper - lower) / max(1, abs(solver.objective_value))}, (lower, upper)


def load_instance(instance: Path | int) -> tuple[Path | int, tuple[float, float]]:
    """Pair an instance with the bounds that the default proves."""
    return instance, solve_instance({}, instance, 1, CUTOFF)[1]


class Target:
    def __call__(self, config: dict[str, Any], loaded: Any, seed: int, *, run: RunInfo) -> Any:
        instance, expected = loaded
        metrics, bounds = solve_instance(config, instance, seed, run.bound or CUTOFF)
        lower, upper = max(bounds[0], expected[0]), min(bounds[1], expected[1])
        if lower > upper and not math.isclose(lower, upper, rel_tol=1e-9, abs_tol=1e-4):
            message = f"The bounds {bounds} contradict the default's, {expected}."
            return Outcome(Status.REJECTED, message=message)
        return Outcome(Status.OK, time=metrics["cpu_seconds"], metrics=metrics)

    def format_switches(self, config: dict[str, Any]) -> list[str]:
        changed = {name: value for name, value in config.items() if value != DEFAULT[name]}
        return [f"{name}:{value}" for name, value in (changed | {"num_workers": 1}).items()]


instances = sorted(Path(INSTANCE_DIRECTORY).glob("*.pb*")) if INSTANCE_DIRECTORY else range(60)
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
