"""The commands that take a study file: init, check, tune, compare and ablate."""

import ast
import datetime
import importlib.metadata
import importlib.resources
import math
from importlib.resources.abc import Traversable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from racing.cli import options
from racing.cli.output import redirect_stdout_to_stderr
from racing.cli.running import read_experiment, run_experiment, select_workers
from racing.errors import format_suggestion

if TYPE_CHECKING:
    from racing.runs import Outcome

_EXAMPLE_GROUP = "racing.examples"  # entry points that name a module which is a study file


class _InitCommand(click.Command):
    def format_epilog(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        names = sorted(importlib.metadata.entry_points(group=_EXAMPLE_GROUP).names)
        if names:
            with formatter.section("Examples"):
                formatter.write_dl([(name, _read_example_summary(name)) for name in names])


@click.command(cls=_InitCommand)
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path), required=False)
@click.option("--example", metavar="NAME", help="Write one of the examples below instead.")
def init(file: Path | None, example: str | None) -> None:
    """Write a starter study to FILE, by default study.py."""
    starter = importlib.resources.files("racing") / "starter.py"
    source = starter if example is None else _find_example(example)
    file = file or Path(f"{example or 'study'}.py")
    if file.suffix.lower() != ".py":
        raise click.UsageError("FILE must end in .py: any other file is read as a scenario.")
    try:
        with file.open("xb") as stream:
            stream.write(source.read_bytes())
    except FileExistsError:
        raise click.ClickException(f"{file} exists already. Give another name.") from None
    except OSError as error:
        raise click.FileError(str(file), error.strerror) from None
    click.echo(f"Wrote {file}. Next: race check {file}, then race tune {file}")


@click.command()
@options.study_argument
@options.executor_options
def check(file: Path, workers: int | None, ray: bool | str | None) -> None:
    """Try a few runs of the study in FILE, and estimate its duration."""
    from racing.checking import check_experiment
    from racing.terminal.progress import open_progress

    experiment, study = read_experiment(file)
    workers = select_workers(study, workers, ray)
    with redirect_stdout_to_stderr(), open_progress() as observer:
        result = check_experiment(experiment, workers, ray, observer)
    click.echo(
        f"Parameters: {len(experiment.space)}. Instances: {experiment.train_count} to train, "
        f"{experiment.test_count} to test. Method: {result.method_name}.\n"
        f"Objective: {experiment.objective.format_description()}."
    )
    for run in result.runs:
        click.echo(f"  {_format_outcome(run.outcome)} on {run.instance_name} with {run.config}")
    for warning in result.warnings:
        click.secho(f"Warning: {warning}", fg="yellow")
    failed = [r.outcome for r in result.runs if experiment.compute_loss(r.outcome) == math.inf]
    if len(failed) < len(result.runs):
        duration = datetime.timedelta(seconds=max(round(result.seconds), 1))
        click.echo(
            f"The training runs should take about {duration} with --workers {result.worker_count}."
        )
    if failed:
        raise click.ClickException(
            f"{len(failed)} of {len(result.runs)} runs failed. The first:\n\n{failed[0].message}"
        )


@click.command()
@options.study_argument
@options.search_options
@options.executor_options
@options.json_option
def tune(file: Path, budget: int | None, method: str | None, **run_options: Any) -> None:
    """Tune the study, or the irace or SMAC scenario, in FILE, then validate the survivors.

    The same command continues an interrupted run, and a larger --budget a finished one.
    """
    experiment, study = read_experiment(file, budget, method)
    if experiment.kind == "comparison":
        raise click.ClickException(f"{file} is a comparison. Run it with: race compare {file}")
    run_experiment(experiment, study, file.stem, **run_options)


@click.command()
@options.study_argument
@click.option("--seeds", type=click.IntRange(1), help="Replace the number of runs per instance.")
@click.option("--seed", type=click.IntRange(0), default=0, help="Seed of the seeds.  [default: 0]")
@options.table_options
def compare(file: Path, seeds: int | None, **run_options: Any) -> None:
    """Run the named configurations of FILE, which sets study = Comparison(...).

    The same command continues an interrupted run, and more --seeds a finished one.
    """
    experiment, study = read_experiment(file, seeds=seeds)
    if experiment.kind != "comparison":
        raise click.ClickException(
            f"{file} is a study for race tune. To compare, set "
            "study = Comparison(target, configs, instances)."
        )
    run_experiment(experiment, study, file.stem, **run_options)


@click.command()
@options.study_argument
@options.directory_argument
@click.option(
    "--on",
    type=click.Choice(["test", "train"], case_sensitive=False),
    help="The instances to run on.  [default: test, if there are any]",
)
@click.option(
    "--seeds", type=click.IntRange(1), help="Runs per instance.  [default: as in validation]"
)
@options.table_options
def ablate(
    file: Path, directory: Path, on: str | None, seeds: int | None, **run_options: Any
) -> None:
    """Change FILE's default into the winner in DIRECTORY, one parameter at a time."""
    from racing.analysis.ablation import read_winner_point
    from racing.journal.reader import open_journal
    from racing.methods.ablation import create_ablation

    (experiment, study), journal = read_experiment(file), open_journal(directory)
    winner, seed = read_winner_point(journal, experiment), journal.experiment.seed
    on_test = on == "test" if on else experiment.test_count > 0
    ablation = create_ablation(experiment, winner, seed, on_test=on_test, seeds=seeds)
    run_experiment(ablation, study, f"{file.stem}-ablation", seed=seed, **run_options)


def _find_example(name: str) -> Traversable:
    examples = importlib.metadata.entry_points(group=_EXAMPLE_GROUP)
    if name not in examples.names:
        known, hint = ", ".join(sorted(examples.names)), format_suggestion(name, examples.names)
        raise click.ClickException(f"There is no example {name!r}.{hint} There are: {known}.")
    package, _, module = examples[name].module.rpartition(".")
    return importlib.resources.files(package) / f"{module}.py"


def _read_example_summary(name: str) -> str:
    """Return the first line of the docstring, without an import, which may need a solver."""
    docstring = ast.get_docstring(ast.parse(_find_example(name).read_bytes()))
    return (docstring or "").partition("\n")[0]


def _format_outcome(outcome: "Outcome") -> str:
    from racing.analysis.failures import format_status
    from racing.runs import COST, Status

    if outcome.status is not Status.OK:
        return format_status(outcome.status)
    metrics = {
        **({} if math.isnan(outcome.cost) else {COST: outcome.cost}),
        **(outcome.metrics or {}),
    }
    return ", ".join(
        f"{name} {value!r}" if isinstance(value, str) else f"{name} {value:.6g}"
        for name, value in metrics.items()
    )
