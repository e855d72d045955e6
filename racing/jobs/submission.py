"""Submitting an experiment to a Jobs server."""

import contextlib
import json
import os
import re
import secrets
import shlex
import sys
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from racing.cluster.errors import ClusterError
from racing.cluster.package import Package, PackageTooLargeError
from racing.directories import read_stored_metadata
from racing.events import LogMessage, Observer
from racing.jobs.client import JobInfo, JobsClient
from racing.jobs.collector import Collector
from racing.jobs.driver import DriverOptions
from racing.jobs.records import DivergedJournalError, find_job_record, restore_backup
from racing.journal.replication import JournalReplica
from racing.journal.schema import FILE_NAME
from racing.plan import ExperimentPlan

MAX_UPLOAD_BYTES = 100 << 20  # the Jobs server's limit on a request


@dataclass(frozen=True)
class Submission:
    """An experiment and how to run it. The options are those of ``race submit``."""

    study_name: str
    plan: ExperimentPlan
    keep_results: bool = False
    workers: int | None = None
    run_ahead: bool = True
    include: Sequence[Path] = ()
    shared: Sequence[Path] = ()
    pip: Sequence[str] = ()
    python: str = "python"

    def submit_job(self, client: JobsClient, directory: Path, observer: Observer) -> JobInfo | None:
        """Return the job that works on a locked run directory, or None if that is finished."""
        if job := self._resolve_previous_job(client, directory, observer):
            observer(LogMessage(f"{job.job_id} is already working on {directory}."))
            return job
        with contextlib.closing(self.plan.open_journal(directory)) as journal:
            if journal.metadata.result is not None:
                return None
            if journal.outcomes:
                observer(LogMessage(f"Resuming {directory} with {len(journal.outcomes):,} runs."))
        stem = re.sub(r"[^A-Za-z0-9_]+", "-", Path(self.study_name).stem).strip("-") or "study"
        job_id = f"{stem}-{secrets.token_hex(4)}"
        command = self._format_command(job_id, directory)
        with tempfile.TemporaryDirectory() as temporary_directory:
            archive = Path(temporary_directory, "package.zip")
            self._write_package(archive, directory, observer)
            runtime_env: dict[str, Any] = {"working_dir": str(archive)}
            runtime_env |= {"pip": list(self.pip)} if self.pip else {}
            # Recorded before the request, whose response may be lost although the job has started.
            with contextlib.closing(JournalReplica(directory / FILE_NAME)) as replica:
                replica.apply_changes([], address=client.address, job_id=job_id, change_count=0)
            relative_path = os.path.relpath(directory)
            client.submit_job(job_id, command, runtime_env, self.study_name, relative_path)
        observer(LogMessage(f"Submitted {job_id} to {client.address}."))
        return client.get_job(job_id)

    def _resolve_previous_job(
        self, client: JobsClient, directory: Path, observer: Observer
    ) -> JobInfo | None:
        """Return the directory's last job if it is still running, and otherwise collect it."""
        if (record := find_job_record(directory)) is None or record.has_ended:
            return None
        job = client.find_job(record.job_id)
        if job is not None and not job.has_ended:
            self._check_running_job(job, directory)
            return job
        with contextlib.suppress(DivergedJournalError):
            if job is not None:
                with contextlib.closing(Collector(client, job, directory)) as collector:
                    collector.collect_log()
            elif restore_backup(directory, record.job_id):
                observer(LogMessage(f"Recovered the results of {record.job_id} from its copy."))
            elif read_stored_metadata(directory).result is None:
                text = (
                    f"{client.address} has no job {record.job_id}, so any runs that it finished "
                    "after it was last collected are repeated."
                )
                observer(LogMessage(text, is_warning=True))
        return None

    def _check_running_job(self, job: JobInfo, directory: Path) -> None:
        job.check_format()
        metadata, identity = read_stored_metadata(directory), self.plan.identity
        assert metadata.experiment is not None
        has_same_budget = metadata.experiment.budgets[-1] == identity.record.budgets[-1]
        if identity.find_changes(metadata) or not has_same_budget:
            raise ClusterError(
                f"{job.job_id} is still working on {directory}, with another study or budget. "
                f"Wait for it, or stop it with: race jobs stop {shlex.quote(str(directory))}"
            )

    def _write_package(self, archive: Path, directory: Path, observer: Observer) -> None:
        journal = {FILE_NAME: (directory / FILE_NAME).read_bytes()}
        try:
            metadata = read_stored_metadata(directory)
            package = Package(self.plan.experiment, self.include, self.shared, metadata)
            package.write_archive(archive, MAX_UPLOAD_BYTES, journal)
        except PackageTooLargeError as error:
            raise ClusterError(
                f"{error} Put large files on every node at the same absolute path and name "
                "their directory with --shared, or fetch them in the study's load, or run "
                "race tune --ray auto on the cluster."
            ) from None
        count, size = len(package.code_files | package.data_files), archive.stat().st_size / 2**20
        observer(LogMessage(f"Uploading Racing and {count:,} of your files: {size:,.1f} MiB."))

    def _format_command(self, job_id: str, directory: Path) -> str:
        options = DriverOptions(
            job_id, os.path.abspath(directory), self.workers, self.run_ahead, self.keep_results
        )
        arguments = ["{}.{}".format(*sys.version_info), json.dumps(options._asdict())]
        return shlex.join(["exec", self.python, "-m", "racing.jobs", *arguments])
