"""``race submit``."""

import json
from pathlib import Path
from typing import Any

import click

from racing.cli import jobs, options
from racing.cli.output import redirect_stdout_to_stderr
from racing.cli.running import read_experiment, select_seed


@click.command()
@options.study_argument
@jobs.address_option
@options.search_options
@click.option(
    "--workers", type=click.IntRange(1), help="Maximum concurrent runs.  [default: no limit]"
)
@click.option("--detach", is_flag=True, help="Print the job's id and return at once.")
@click.option(
    "--include",
    multiple=True,
    type=click.Path(exists=True, path_type=Path),
    help="Also send this file or directory.",
)
@click.option(
    "--shared",
    multiple=True,
    type=click.Path(exists=True, path_type=Path),
    help="Do not send this file or directory: every node has it at the same absolute path.",
)
@click.option("--pip", multiple=True, metavar="PACKAGE", help="Have Ray install this on the nodes.")
@click.option(
    "--python",
    default="python",
    show_default=True,
    metavar="COMMAND",
    help="The Python that Ray runs under on the head node.",
)
@options.json_option
def submit(
    file: Path,
    address: str | None,
    seed: int | None,
    budget: int | None,
    method: str | None,
    width: int | None,
    out: Path | None,
    keep_results: bool,
    detach: bool,
    as_json: bool,
    **job_options: Any,
) -> None:
    """Tune the study or scenario in FILE on a Ray cluster, and fetch the journal.

    The cluster needs none of your files. The same command follows a job that is still running,
    and resumes one that was stopped.
    """
    from racing.directories import lock_directory
    from racing.jobs.submission import Submission
    from racing.plan import ExperimentPlan
    from racing.terminal.progress import open_progress

    experiment, study = read_experiment(file, budget, method)
    plan = ExperimentPlan(experiment, select_seed(study, seed), width, keep_results)
    submission = Submission(file.name, plan, keep_results, **job_options)
    client = jobs.create_client(address)
    with redirect_stdout_to_stderr(), open_progress() as observer:
        out = out or plan.select_directory(file.stem, observer)
        with lock_directory(out):
            job = submission.submit_job(client, out, observer)
    if job is None:
        jobs.show_result(out, as_json)
    elif detach:
        click.echo(json.dumps({"job": job.job_id, "out": str(out)}) if as_json else job.job_id)
        click.echo(jobs.format_next_steps(out), err=True)
    else:
        jobs.follow_until_end(client, job, out, as_json)
