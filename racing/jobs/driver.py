"""The runner of an experiment inside a job, which reports through the job's log."""

import contextlib
import math
import os
import shutil
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from racing.analysis.validation import summarize_validation
from racing.cluster.executor import RayExecutor
from racing.cluster.messages import RelayConfig
from racing.cluster.unpacking import MIRROR_DIRECTORY, PackageSetup, load_experiment, read_manifest
from racing.errors import JournalError
from racing.events import Event, LogMessage, ProgressUpdated
from racing.experiment import Experiment
from racing.jobs.log_format import compress_json, write_record
from racing.jobs.records import find_job_record, get_backup_path
from racing.journal.metadata import encode_json
from racing.journal.replication import (
    JournalReplica,
    export_changes,
    has_only_timing,
    split_changes,
)
from racing.journal.schema import FILE_NAME, ChangeSet
from racing.journal.writer import JournalWriter
from racing.provenance.fingerprint import Provenance
from racing.provenance.manifest import Manifest
from racing.provenance.recorder import Resource
from racing.runner import ExperimentRunner

_PAGE_SIZE = 1000  # rows in a record; a follower fetches the last records repeatedly
_PROGRESS_INTERVAL = 1.0
_TIMING_INTERVAL = 30.0


class DriverOptions(NamedTuple):
    """``run_directory`` is an absolute path on the submitting machine."""

    job_id: str
    run_directory: str
    workers: int | None
    run_ahead: bool
    keep_results: bool


def run_job(options: DriverOptions) -> None:
    """Continue the experiment whose package and journal are in the working directory."""
    package_directory = Path.cwd()
    experiment = load_experiment(package_directory)
    provenance = Provenance(experiment)
    provenance.manifest = SenderManifest(experiment, package_directory)
    setup = PackageSetup(experiment.cpus, str(package_directory))
    config = RelayConfig("auto", options.workers, experiment.cpus, experiment.gpus, setup)
    with contextlib.ExitStack() as stack:
        directory = stack.enter_context(tempfile.TemporaryDirectory())
        file = Path(shutil.copy(package_directory / FILE_NAME, directory))
        publisher = JobPublisher(Path(options.run_directory), options.job_id)
        executor = RayExecutor(lambda _: config, publisher.publish_event)
        stack.callback(executor.close)
        stack.callback(publisher.close)  # before the executor: a stopped job is killed after 3 s
        publisher.publish_journal(file)
        journal = JournalWriter(file, publisher.publish_commit)
        stack.callback(journal.close)
        ExperimentRunner(
            experiment,
            provenance,
            journal,
            executor,
            publisher.publish_event,
            run_ahead=options.run_ahead,
            keep_results=options.keep_results,
        ).run(summarize_validation)


class SenderManifest(Manifest):
    """Records only the package's files, under keys that are valid on the submitting machine."""

    def __init__(self, experiment: Experiment, package_directory: Path) -> None:
        super().__init__(experiment)
        self._path_map = read_manifest(package_directory).map_to_sender(package_directory)
        self._mirror_root = str(package_directory / MIRROR_DIRECTORY)
        self._copies: dict[str, Path] = {}

    def list_keys(self, resource: Resource) -> list[str]:
        kind, path = resource
        for prefix, sender_prefix in self._path_map.items():
            if kind == "file" and path.startswith(prefix + os.sep):
                mirrored = self._mirror_root + sender_prefix + path.removeprefix(prefix)
                keys = super().list_keys((kind, os.path.relpath(mirrored, self.root)))
                self._copies |= dict.fromkeys(keys, Path(path))
                return keys
        return []

    def resolve_path(self, key: str) -> Path:
        return self._copies[key]


class JobPublisher:
    """Writes events and commits to the log, which stays short while no run finishes.

    If this machine sees the job's run directory, commits also go to a journal copy there, which
    survives the loss of the cluster. The directory's own journal is left to its one writer.
    """

    def __init__(self, run_directory: Path, job_id: str) -> None:
        self._change_count = 0
        self._deferred_timing: ChangeSet = {}
        self._progress = ProgressUpdated(0, 0)
        self._progress_sent_at = self._changes_sent_at = -math.inf
        self._job_id, self._backup = job_id, None
        if (record := find_job_record(run_directory)) and record.job_id == job_id:
            self._address, backup_file = record.address, get_backup_path(run_directory, job_id)
            with self._abandon_backup_on_error():
                self._backup = JournalReplica(backup_file)
                self.publish_event(LogMessage(f"The job keeps its journal in {backup_file} too."))

    def publish_event(self, event: Event) -> None:
        if isinstance(event, ProgressUpdated):
            now = time.monotonic()
            if event == self._progress or now < self._progress_sent_at + _PROGRESS_INTERVAL:
                return
            self._progress, self._progress_sent_at = event, now
        write_record("event", encode_json(event))

    def publish_journal(self, file: Path) -> None:
        """Publish what the journal already holds, so the log alone can fill an empty directory."""
        self._publish_pages(list(export_changes(file, _PAGE_SIZE)))

    def publish_commit(self, changes: ChangeSet) -> None:
        if has_only_timing(changes) and time.monotonic() < self._changes_sent_at + _TIMING_INTERVAL:
            self._deferred_timing = changes
        else:
            self._publish_pages(list(split_changes(changes, _PAGE_SIZE)))

    def close(self) -> None:
        self._publish_pages(list(split_changes(self._deferred_timing, _PAGE_SIZE)))
        if self._backup is not None:
            self._backup.close()

    def _publish_pages(self, pages: list[ChangeSet]) -> None:
        self._deferred_timing, self._changes_sent_at = {}, time.monotonic()
        for page in pages:
            write_record("changes", [self._change_count, compress_json(page)])
            self._change_count += 1
        if self._backup is not None:
            with self._abandon_backup_on_error():
                self._backup.apply_changes(
                    pages,
                    address=self._address,
                    job_id=self._job_id,
                    change_count=self._change_count,
                )

    @contextlib.contextmanager
    def _abandon_backup_on_error(self) -> Iterator[None]:
        """A run directory that is full, read-only or moved must not stop the job."""
        try:
            yield
        except JournalError as error:
            self._backup = None
            text = f"From now on, only the job's log holds its results. {error}"
            self.publish_event(LogMessage(text, is_warning=True))
