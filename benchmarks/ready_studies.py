"""Measure the gain in CPU time of each ready study's winner over its solver's default.

A study without a finished run in DIRECTORY/NAME is tuned first. Otherwise only the comparison is
repeated. Its instances are in neither the training nor the test set, and its runs are not capped.
"""

import importlib
import math
import subprocess
import sys
from pathlib import Path
from typing import Any

import click
import numpy as np
from scipy import stats

import racing
from benchmarks.measurement import print_header, print_row

STUDY_NAMES = ("cpsat", "highs", "scip", "cadical")
FIRST_INSTANCE = 1000


def load_or_tune(name: str, run_directory: Path, workers: int) -> racing.Result:
    if not (run_directory.exists() and racing.load(run_directory).finished):
        study_file = Path(__file__).parent.parent / "studies" / f"{name}.py"
        options = ["--out", str(run_directory), "--workers", str(workers), "--seed", "1"]
        command = [sys.executable, "-m", "racing", "tune", str(study_file), *options]
        subprocess.run(command, stdout=sys.stderr, check=True)
    return racing.load(run_directory)


def measure_runs(name: str, winner: dict[str, Any], instance_count: int) -> list[list[Any]]:
    """Return the metrics of the default's and the winner's runs, which alternate in order."""
    module = importlib.import_module(f"studies.{name}")
    configs, runs = [{}, winner], [[], []]
    for instance in range(FIRST_INSTANCE, FIRST_INSTANCE + instance_count):
        answers = []
        for index in (0, 1) if instance % 2 else (1, 0):
            metrics, answer = module.solve_instance(configs[index], instance, instance, math.inf)
            runs[index].append(metrics)
            answers.append(answer)
        if not (answers[0] == answers[1] or np.allclose(*answers, rtol=2e-4)):
            raise click.ClickException(f"{name} gave the answers {answers} on {instance=}.")
    return runs


def compute_gain(default: np.ndarray, winner: np.ndarray, axis: int = -1) -> Any:
    return default.sum(axis) / winner.sum(axis)


def format_gain(runs: list[list[Any]], metric: str) -> str:
    """Format the ratio of the totals of `metric`, with its 95% bootstrap interval."""
    if metric not in runs[0][0]:
        return ""
    values = np.array([[run[metric] for run in config_runs] for config_runs in runs])
    interval = stats.bootstrap(values, compute_gain, paired=True, method="percentile", rng=0)
    low, high = interval.confidence_interval
    return f"{compute_gain(*values):.2f} ({low:.2f} to {high:.2f})"


@click.command(help=__doc__)
@click.argument("directory", type=click.Path(file_okay=False, path_type=Path))
@click.argument("names", nargs=-1, type=click.Choice(STUDY_NAMES))
@click.option(
    "--instances", "instance_count", type=click.IntRange(2), default=40, show_default=True
)
@click.option("--workers", type=click.IntRange(0), default=1, show_default=True)
def main(directory: Path, names: tuple[str, ...], instance_count: int, workers: int) -> None:
    results = {name: load_or_tune(name, directory / name, workers) for name in names or STUDY_NAMES}
    print_header("Study", "Runs", "Default, s", "Winner, s", "Gain in CPU time", "Gain in effort")
    for name, result in results.items():
        runs = measure_runs(name, result.best, instance_count)
        means = (np.mean([run["cpu_seconds"] for run in config_runs]) for config_runs in runs)
        gains = format_gain(runs, "cpu_seconds"), format_gain(runs, "effort")
        print_row(f"`{name}`", result.evaluations, *(f"{mean:.3f}" for mean in means), *gains)


if __name__ == "__main__":
    main()
