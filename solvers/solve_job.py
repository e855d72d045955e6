"""Implementation of ``race solve``: select a solver for a file, run it, and format the result."""

import importlib.metadata
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from statistics import fmean, stdev
from typing import Any

import numpy as np

from controllers import Controller, preset
from controllers.checks import check_type
from controllers.parsing import apply_text_settings
from solvers.data import strip_compression_suffix
from solvers.run import Solver, compute_shares

_MAX_LISTED_OPERATORS = 20
_PLUGIN_GROUP = "solvers.plugins"


@dataclass(frozen=True)
class ControllerChoice:
    """A controller, the `settings` to report with its `name`, and the solver it was tuned for."""

    name: str
    controller: Controller
    settings: Mapping[str, Any] = field(default_factory=dict)
    tuned_solver: object = None


@dataclass(frozen=True)
class SolveJob:
    problem: str
    solver_name: str
    solver: Solver[Any]
    instance: object


def choose_controller(
    preset_name: str, winner: Path | None, study_file: Path | None, settings: Mapping[str, str]
) -> ControllerChoice:
    """Apply `settings` to the winner of the run directory `winner`, or else to a preset."""
    if winner is None:
        choice = ControllerChoice(preset_name, preset(preset_name))
    else:
        plugins = importlib.metadata.entry_points(group=_PLUGIN_GROUP)
        if "load_winner" not in plugins.names:
            raise ValueError(f"--winner needs an entry point in {_PLUGIN_GROUP}; reinstall racing")
        choice = plugins["load_winner"].load()(winner, study_file)
        check_type("the result of build_controller", choice.controller, Controller)
    return replace(
        choice,
        controller=apply_text_settings(choice.controller, settings),
        settings={**choice.settings, **settings},
    )


def create_job(
    file: Path, *, solver: str | None, steps: int | None, work: int | None, tuned_solver: object
) -> SolveJob:
    """Read `file` according to its suffix, and configure `solver` or the default one.

    The default is of the class of `tuned_solver`, if that solves the file's problem.
    """
    name = strip_compression_suffix(file).name.lower()
    if name.endswith(".cnf"):
        from solvers import sat

        if solver == "memetic":
            raise ValueError("a .cnf file needs --solver local-search or crossover")
        if solver is None and isinstance(tuned_solver, sat.CrossoverEA):
            solver = "crossover"
        solver_class = sat.CrossoverEA if solver == "crossover" else sat.LocalSearchEA
        return SolveJob(
            "sat", solver or "local-search", solver_class(steps=steps, work=work), sat.read(file)
        )
    if name.endswith(".dat"):
        from solvers import qap

        if solver not in (None, "memetic"):
            raise ValueError("a .dat file needs --solver memetic")
        if work is not None:
            raise ValueError("--work is for SAT; give the QAP solver its generations with --steps")
        memetic = qap.Memetic() if steps is None else qap.Memetic(generations=steps)
        return SolveJob("qap", "memetic", memetic, qap.read(file))
    raise ValueError(
        f"cannot infer the problem type of {file}: the name must end in .dat for QAP "
        "or .cnf for SAT, with or without .gz, .xz or .bz2"
    )


def run_job(job: SolveJob, controller: Controller, seeds: Iterable[int]) -> dict[str, Any]:
    """Run once per seed; return the best run's cost, seed and solution, and the pooled shares."""
    runs, uses = [], np.zeros(len(job.solver.operators), np.int64)
    best: dict[str, Any] = {}
    for seed in seeds:
        run = job.solver.run(job.instance, controller, seed)
        runs.append({"seed": seed, "cost": run.cost, "steps": run.steps, "work": run.work})
        uses += run.uses
        if not best or run.cost < best["cost"]:
            best = {"cost": run.cost, "seed": seed, "solution": run.solution.tolist()}
    return {
        "problem": job.problem,
        "solver": job.solver_name,
        **best,
        "shares": compute_shares(job.solver.operators, uses),
        "runs": runs,
    }


def format_report(report: dict[str, Any]) -> str:
    """Format `report` as text, with the 1-based solution notation of the problem's file format."""
    values, cost = report["solution"], str(report["cost"])
    if report["problem"] == "sat":
        numbers = [variable if is_true else -variable for variable, is_true in enumerate(values, 1)]
        cost += " (false clauses)" if report["cost"] else " (satisfied)"
    else:
        numbers = [location + 1 for location in values]
    lines = [f"controller  {report['controller']}", f"cost        {cost}"]
    if settings := report["settings"]:
        lines.insert(1, f"settings    {' '.join(map(_format_setting, settings.items()))}")
    if len(costs := [run["cost"] for run in report["runs"]]) > 1:
        lines.append(
            f"runs        {len(costs)}: mean {fmean(costs):.2f}, sd {stdev(costs):.2f}, "
            f"worst {max(costs)}, best with seed {report['seed']}"
        )
    lines.append(f"solution    {' '.join(map(str, numbers))}")
    return "\n".join([*lines, "", *_format_shares(report["shares"])])


def _format_setting(setting: tuple[str, Any]) -> str:
    name, value = setting
    return f"{name}={value:.4g}" if isinstance(value, float) else f"{name}={value}"


def _format_shares(fractions: dict[str, float]) -> list[str]:
    rows = sorted(fractions.items(), key=lambda row: -row[1])
    if rest := rows[_MAX_LISTED_OPERATORS:]:
        rows[_MAX_LISTED_OPERATORS:] = [(f"{len(rest)} others", sum(share for _, share in rest))]
    width = max(10, *(len(name) for name, _ in rows))
    return [f"{'operator':{width}}   share", *(f"{n:{width}}  {share:6.1%}" for n, share in rows)]
