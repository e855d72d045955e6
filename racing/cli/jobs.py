"""``race jobs``."""

import contextlib
import datetime
import json
import os
import shlex
import time
from pathlib import Path
from typing import TYPE_CHECKING

import click

from racing.cli import options
from racing.cli.output import print_result, write_report
from racing.cluster.errors import ClusterError
from racing.errors import JournalError
from racing.jobs.client import JobInfo, JobsClient

if TYPE_CHECKING:
    from racing.journal.metadata import JobRecord

_STOP_POLL_INTERVAL = 0.2
_STATUS_TEXTS = {"succeeded": "has finished", "failed": "has failed", "stopped": "was stopped"}

address_option = click.option(
    "--address",
    metavar="URL",
    help="Ray's Jobs server, such as http://HOST:8265.  [default: RAY_API_SERVER_ADDRESS]",
)
_job_argument = click.argument("job")
_out_option = click.option(
    "--out",
    type=click.Path(file_okay=False, path_type=Path),
    help="Run directory.  [default: the one that the job was submitted from]",
)


@click.group()
def jobs() -> None:
    """List, follow, stop and collect submitted jobs.

    JOB is a job's id, or the run directory that it was submitted from.
    """


@jobs.command("list")
@address_option
@options.json_option
def list_jobs(address: str | None, as_json: bool) -> None:
    """List the cluster's jobs of Racing, oldest first."""
    rows = [
        {
            "job": job.job_id,
            "status": job.status,
            "started": _format_time(job.started_at),
            "study": job.study_name,
        }
        for job in create_client(address).list_jobs()
    ]
    if as_json:
        click.echo(json.dumps(rows))
        return
    width = max((len(row["job"]) for row in rows), default=0)
    lines = ("{job:{0}}  {status:9}  {started}  {study}".format(width, **row) for row in rows)
    click.echo("\n".join(lines) or "There are no jobs of Racing.")


@jobs.command("follow")
@_job_argument
@address_option
@_out_option
@options.json_option
def follow_job(job: str, address: str | None, out: Path | None, as_json: bool) -> None:
    """Show a job's progress and collect its journal until it ends."""
    follow_until_end(*_locate_job(job, address, out), as_json)


@jobs.command("collect")
@_job_argument
@address_option
@_out_option
@options.json_option
def collect_job(job: str, address: str | None, out: Path | None, as_json: bool) -> None:
    """Fetch a job's results so far, and show them."""
    from racing.directories import lock_directory
    from racing.jobs.records import restore_backup

    try:
        client, info, directory = _locate_job(job, address, out)
        _collect_once(client, info, directory)
    except ClusterError as error:  # the head may be lost
        source, record = _find_submitting_directory(job, out)
        if record is None or (out or source).resolve() != source.resolve():
            raise
        with lock_directory(directory := source):
            if not restore_backup(directory, record.job_id):
                raise
        click.echo(f"{error} Collected the job's journal copy in {directory} instead.", err=True)
    show_result(directory, as_json)


@jobs.command("stop")
@_job_argument
@address_option
@_out_option
def stop_job(job: str, address: str | None, out: Path | None) -> None:
    """Stop a job and collect it. Submitting the study again resumes it."""
    client, info, directory = _locate_job(job, address, out)
    client.stop_job(info.job_id)
    while not (info := client.get_job(info.job_id)).has_ended:
        time.sleep(_STOP_POLL_INTERVAL)
    try:
        _collect_once(client, info, directory)
    except JournalError as error:  # usually a follower holds the lock, and collects by itself
        click.echo(f"{_format_status(info)} It was not collected: {error}", err=True)


def create_client(address: str | None) -> JobsClient:
    defaults = (os.environ.get(name, "") for name in ("RAY_API_SERVER_ADDRESS", "RAY_ADDRESS"))
    address = address or next((url for url in defaults if url.startswith("http")), None)
    if address is None:
        raise click.UsageError("Name Ray's Jobs server with --address, such as http://HOST:8265.")
    return JobsClient(address)


def follow_until_end(client: JobsClient, job: JobInfo, directory: Path, as_json: bool) -> None:
    from racing.directories import lock_directory
    from racing.jobs.collector import Collector
    from racing.terminal.progress import open_progress

    job.check_format()
    try:
        with (
            lock_directory(directory),
            open_progress() as observer,
            contextlib.closing(Collector(client, job, directory, observer)) as collector,
        ):
            job = collector.follow_log()
    except KeyboardInterrupt:
        click.echo(f"{_fetch_status(client, job)} {format_next_steps(directory)}", err=True)
        raise
    except ClusterError as error:
        raise ClusterError(
            f"{error}\n{job.job_id} may still be running. {format_next_steps(directory)}"
        ) from None
    if job.status == "stopped":
        advice = f"Submitting or tuning it again resumes {directory}."
        raise ClusterError(f"{_format_status(job)} {advice}")
    if job.status != "succeeded":
        reason = collector.error_message or job.message.partition(", last available logs")[0]
        raise ClusterError(f"{_format_status(job)} {reason}")
    show_result(directory, as_json)


def show_result(directory: Path, as_json: bool) -> None:
    from racing.result import load

    if (result := load(directory)).finished:
        write_report(result)
    print_result(result, as_json)


def format_next_steps(directory: Path) -> str:
    name = shlex.quote(str(directory))
    return f"To follow it: race jobs follow {name}. To stop it: race jobs stop {name}."


def _find_submitting_directory(job: str, out: Path | None) -> "tuple[Path, JobRecord | None]":
    from racing.directories import RUNS_DIRECTORY
    from racing.jobs.records import find_job_record

    if os.path.isdir(job):
        if (record := find_job_record(Path(job))) is None:
            raise ClusterError(f"No job was submitted from {job}.")
        return Path(job), record
    for directory in [out] if out else sorted(RUNS_DIRECTORY.glob("*")):
        if (record := find_job_record(directory)) and record.job_id == job:
            return directory, record
    return RUNS_DIRECTORY / Path(job).name, None


def _locate_job(
    job: str, address: str | None, out: Path | None
) -> tuple[JobsClient, JobInfo, Path]:
    from racing.jobs.records import find_job_record

    directory, record = _find_submitting_directory(job, out)
    client = create_client(address or (record.address if record else None))
    info = client.get_job(record.job_id if record else job)
    if record is None and (record := find_job_record(Path(info.directory))):
        directory = Path(info.directory) if record.job_id == info.job_id else directory
    return client, info, out or directory


def _collect_once(client: JobsClient, job: JobInfo, directory: Path) -> None:
    from racing.directories import lock_directory
    from racing.jobs.collector import Collector

    with (
        lock_directory(directory),
        contextlib.closing(Collector(client, job, directory)) as collector,
    ):
        job = collector.collect_log()
    reason = (collector.error_message or "") if job.status == "failed" else ""
    click.echo(f"{_format_status(job)} Collected into {directory}. {reason}".strip(), err=True)


def _format_status(job: JobInfo) -> str:
    return f"{job.job_id} {_STATUS_TEXTS.get(job.status, 'is still running')}."


def _fetch_status(client: JobsClient, job: JobInfo) -> str:
    try:
        return _format_status(client.get_job(job.job_id))
    except ClusterError:
        return f"{job.job_id} may still be running: the server does not answer."


def _format_time(timestamp: float) -> str:
    return datetime.datetime.fromtimestamp(timestamp).astimezone().isoformat(timespec="seconds")
