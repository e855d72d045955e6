"""Replicating a job's journal from its log into a run directory."""

import re
import time
from pathlib import Path

from racing.events import Event, LogMessage, Observer
from racing.jobs.client import JobInfo, JobsClient
from racing.jobs.log_format import decompress_json, parse_line
from racing.jobs.records import (
    DivergedJournalError,
    count_applied_changes,
    get_backup_path,
    restore_backup,
)
from racing.journal.metadata import decode_json
from racing.journal.replication import JournalReplica
from racing.journal.schema import FILE_NAME

_MIN_POLL_INTERVAL, _MAX_POLL_INTERVAL = 0.5, 30.0
_POLL_DELAY_FACTOR = 4  # bounds the server's load if every poll must fetch the whole log
_FIRST_TAIL_LENGTH = 8
_RAY_MESSAGE = re.compile("^Running entrypoint for job |-- Runtime env is setting up")


class LogReader:
    """Returns each complete line of a job's log once.

    The server offers no offsets, so this fetches longer tails until one has the last record read.
    """

    def __init__(self, client: JobsClient) -> None:
        self._client = client
        self._last_record: str | None = None
        self._trailing_line_count = 0  # lines read after the last record

    def read_new_lines(self, job: JobInfo) -> list[str]:
        lines = self._fetch_tail(job) or _split_lines(self._client.read_log(job.job_id))
        if self._last_record is not None:
            if self._last_record not in lines:
                return []  # the log was deleted
            lines = lines[lines.index(self._last_record) + 1 :]
        lines = lines[self._trailing_line_count :]
        self._trailing_line_count += len(lines)
        for trailing_count, line in enumerate(reversed(lines)):
            if parse_line(line)[0] != "text":
                self._last_record, self._trailing_line_count = line, trailing_count
                break
        return lines

    def _fetch_tail(self, job: JobInfo) -> list[str] | None:
        line_count, previous_text = _FIRST_TAIL_LENGTH + self._trailing_line_count, None
        while self._last_record and (text := self._client.read_log_tail(job, line_count)):
            if self._last_record in (lines := _split_lines(text)):
                return lines
            if text == previous_text:
                break
            line_count, previous_text = 4 * line_count, text
        return None


class Collector:
    """Applies a job's log to a run directory, which the caller has locked. Close it after use.

    Attributes
    ----------
    error_message
        From the job's last record, if it failed.
    """

    def __init__(
        self, client: JobsClient, job: JobInfo, directory: Path, observer: Observer | None = None
    ) -> None:
        job.check_format()
        self._client, self._job_id, self._directory = client, job.job_id, directory
        self._observer, self._log_reader = observer, LogReader(client)
        self._change_count = count_applied_changes(directory, job.job_id)
        self._replica = JournalReplica(directory / FILE_NAME)
        self.error_message: str | None = None

    def close(self) -> None:
        self._replica.close()

    def collect_log(self) -> JobInfo:
        """Apply the new lines of the log, and return the job's state from just before."""
        job = self._client.get_job(self._job_id)
        compressed_changes: list[str] = []
        for kind, content in map(parse_line, self._log_reader.read_new_lines(job)):
            if kind == "changes":
                expected_number = self._change_count + len(compressed_changes)
                if content[0] > expected_number:
                    self._apply_changes(compressed_changes, has_ended=False)
                    raise DivergedJournalError(
                        f"The log of {self._job_id} has a gap. The records before it are in "
                        f"{self._directory}: submit the study again to resume from there."
                    )
                if content[0] == expected_number:
                    compressed_changes.append(content[1])
            elif kind == "end":
                self.error_message = content
            elif self._observer and kind == "event":
                self._observer(decode_json(content, Event))  # type: ignore[arg-type]
            elif self._observer and content.strip() and not _RAY_MESSAGE.search(content):
                self._observer(LogMessage(content))
        if compressed_changes or job.has_ended:
            self._apply_changes(compressed_changes, job.has_ended)
        if job.has_ended:
            self._remove_backup()
        return job

    def follow_log(self) -> JobInfo:
        """Poll the log, and return the job once it has ended."""
        while True:
            started_at = time.monotonic()
            if (job := self.collect_log()).has_ended:
                return job
            delay = _POLL_DELAY_FACTOR * (time.monotonic() - started_at)
            time.sleep(min(max(delay, _MIN_POLL_INTERVAL), _MAX_POLL_INTERVAL))

    def _apply_changes(self, compressed_changes: list[str], has_ended: bool) -> None:
        self._change_count += len(compressed_changes)
        self._replica.apply_changes(
            map(decompress_json, compressed_changes),
            address=self._client.address,
            job_id=self._job_id,
            change_count=self._change_count,
            has_ended=has_ended,
        )

    def _remove_backup(self) -> None:
        # The copy is ahead of the log if the log was lost with the driver's node.
        if restore_backup(self._directory, self._job_id):
            self._change_count = count_applied_changes(self._directory, self._job_id)
            self._apply_changes([], has_ended=True)
            get_backup_path(self._directory, self._job_id).unlink()


def _split_lines(text: str) -> list[str]:
    """Return the complete lines. Ray translates newlines in the whole log, but not in a tail."""
    return re.split("\r\n|\r|\n", text)[:-1]
