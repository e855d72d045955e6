"""What a run directory stores about its job: the job record, and the job's own journal copy."""

import contextlib
from pathlib import Path

from racing.directories import read_stored_metadata
from racing.errors import JournalError
from racing.journal.metadata import JobRecord
from racing.journal.reader import JournalReader
from racing.journal.schema import FILE_NAME
from racing.journal.writer import JournalWriter


class DivergedJournalError(JournalError):
    """A job's log does not continue the journal of the run directory."""


def find_job_record(directory: Path) -> JobRecord | None:
    with contextlib.suppress(JournalError, OSError):
        return read_stored_metadata(directory).job
    return None


def get_backup_path(directory: Path, job_id: str) -> Path:
    """Return where a job keeps a copy of its journal, if its driver sees the run directory."""
    return directory / f"{job_id}.sqlite"


def count_applied_changes(directory: Path, job_id: str) -> int:
    """Return how many of the job's change sets the directory's journal already holds."""
    if not (directory / FILE_NAME).exists():
        return 0
    reader = JournalReader(directory / FILE_NAME)
    record = reader.metadata.job
    if record is None and reader.metadata.experiment is None:
        return 0
    if record is None or (record.job_id, record.run_count) != (job_id, reader.count_runs().total):
        raise DivergedJournalError(
            f"{directory} holds results that did not come from {job_id}, and the two cannot "
            "be merged. Collect the job into a new directory with --out."
        )
    return record.change_count


def restore_backup(directory: Path, job_id: str) -> bool:
    """Update a locked directory from the job's journal copy, and return whether there is one."""
    backup_file = get_backup_path(directory, job_id)
    if not backup_file.is_file():
        return False
    applied_count = count_applied_changes(directory, job_id)
    with contextlib.closing(JournalWriter(backup_file)) as backup:
        if (record := backup.metadata.job) and record.change_count > applied_count:
            backup.save_copy(directory / FILE_NAME)
    return True
