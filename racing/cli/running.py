"""Reading an experiment and running it with the options of the command line."""

import dataclasses
from pathlib import Path
from typing import TYPE_CHECKING

import click

from racing.cli.output import print_result, redirect_stdout_to_stderr, write_report

if TYPE_CHECKING:
    from racing.experiment import Experiment
    from racing.study import Comparison, Study


def read_experiment(
    file: Path, budget: int | None = None, method: str | None = None, seeds: int | None = None
) -> "tuple[Experiment, Study | Comparison]":
    """Read a Python study file, or any other file as a scenario, and apply the options."""
    from racing.budget import resize_budget
    from racing.methods.registry import switch_method
    from racing.study import Comparison
    from racing.study_file import load_study

    study: Study | Comparison
    if is_python := file.suffix.lower() == ".py":
        with redirect_stdout_to_stderr():
            study = load_study(file)
    else:
        from racing.scenarios import read_scenario

        study = scenario = read_scenario(file, method=method)
        for note in scenario.notes:
            click.echo(note, err=True)
    if isinstance(study, Comparison):
        if budget or method:
            raise click.UsageError(
                f"{file} is a comparison, which takes no --budget or --method. "
                "For more runs, use race compare --seeds."
            )
        study = dataclasses.replace(study, seeds=seeds) if seeds else study
    else:
        if method and is_python:
            study = dataclasses.replace(study, method=switch_method(study.method, method))
        if budget:
            study = dataclasses.replace(study, budget=resize_budget(study.budget, budget))
    source = file.resolve() if is_python else None
    experiment = dataclasses.replace(
        study.experiment, source=source, source_name=file.name, method_option=method
    )
    return experiment, study


def select_seed(study: "Study | Comparison", seed: int | None) -> int:
    """Return ``seed`` if it is given, and otherwise the seed of a scenario, or 0."""
    return getattr(study, "seed", 0) if seed is None else seed


def select_workers(
    study: "Study | Comparison", workers: int | None, ray: bool | str | None
) -> int | None:
    """Return ``workers`` if it is given, and otherwise a scenario's limit on one machine."""
    if workers is not None or ray:
        return workers
    if (limit := getattr(study, "workers", None)) == 1:
        tuner_name = getattr(study, "tuner_name", "")
        click.echo(f"One run at a time, as in {tuner_name}. For more, add --workers N.", err=True)
    return limit


def run_experiment(
    experiment: "Experiment",
    study: "Study | Comparison",
    name: str,
    *,
    seed: int | None,
    out: Path | None,
    keep_results: bool,
    workers: int | None,
    ray: bool | str | None,
    as_json: bool,
    style: str | None = None,
    width: int | None = None,
    run_ahead: bool = True,
) -> None:
    """Run in ``out`` or a numbered directory for ``name``, write the report, print the result."""
    from racing.plan import ExperimentPlan
    from racing.terminal.progress import open_progress

    workers = select_workers(study, workers, ray)
    plan = ExperimentPlan(experiment, select_seed(study, seed), width, keep_results)
    try:
        with redirect_stdout_to_stderr(), open_progress() as observer:
            out = out or plan.select_directory(name, observer)
            result = plan.run(out, observer, workers=workers, ray=ray, run_ahead=run_ahead)
    except KeyboardInterrupt:
        if out is not None:
            click.echo(f"Stopped. The same command resumes {out}.", err=True)
        raise
    write_report(result)
    print_result(result, as_json, style)
