"""Copying a journal as change sets, which are JSON values that other packages treat as opaque."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from racing.journal import database
from racing.journal.metadata import JobRecord, encode_metadata
from racing.journal.schema import STATEMENTS, TABLES, ChangeSet


def export_changes(file: Path, page_size: int) -> Iterator[ChangeSet]:
    """Yield change sets of at most ``page_size`` rows that rebuild a journal from nothing."""
    with (
        database.translate_errors(file),
        database.connect_for_reading(database.prepare_for_reading(file)) as connection,
    ):
        for table in TABLES:
            cursor = connection.execute(f"SELECT * FROM {table}")
            while page := cursor.fetchmany(page_size):
                yield {table: page}


def split_changes(changes: ChangeSet, page_size: int) -> Iterator[ChangeSet]:
    """Split a change set into pages. The journal is consistent after each of them."""
    metadata_last = sorted(STATEMENTS, key=lambda key: key == "metadata")
    page: ChangeSet = {}
    row_count = 0
    for key in metadata_last:
        for row in changes.get(key, ()):
            if row_count == page_size:
                yield page
                page, row_count = {}, 0
            page.setdefault(key, []).append(row)
            row_count += 1
    if page:
        yield page


def has_only_timing(changes: ChangeSet) -> bool:
    """Return whether a change set only updates the durations of the invocations."""
    [(timing_key, _)] = encode_metadata(invocations=[])
    has_other_rows = any(rows for key, rows in changes.items() if key != "metadata")
    return not has_other_rows and all(key == timing_key for key, _ in changes.get("metadata", ()))


class JournalReplica:
    """A journal that receives the change sets of a cluster job. The caller locks its directory."""

    def __init__(self, file: Path) -> None:
        self._file, self._connection = file, database.connect_for_writing(file)

    def apply_changes(
        self,
        change_sets: Iterable[ChangeSet],
        *,
        address: str,
        job_id: str,
        change_count: int,
        has_ended: bool = False,
    ) -> None:
        """Apply ``change_sets`` and write the `JobRecord`, in one transaction."""
        with database.translate_errors(self._file), self._connection:
            for changes in change_sets:
                database.apply_changes(self._connection, changes)
            [(run_count,)] = self._connection.execute("SELECT count(*) FROM runs")
            job = JobRecord(address, job_id, change_count, run_count, has_ended)
            database.apply_changes(self._connection, {"metadata": encode_metadata(job=job)})

    def close(self) -> None:
        self._connection.close()
