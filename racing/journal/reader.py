"""Reading a journal without the study that wrote it."""

import json
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from racing.errors import JournalError
from racing.events import Event
from racing.journal import database
from racing.journal.metadata import ExperimentRecord, decode_json, decode_metadata
from racing.journal.schema import FILE_NAME, OUTPUT_DIGEST, STATUS_TAGS, decode_run
from racing.runs import Outcome, Run, Status
from racing.space import Config, Point

_PAGE_SIZE = 50_000  # rows per query, so that a reader never blocks the writer for long
_IS_COUNTED = "(step OR instance >= ?)"  # used by the method, or a test run


class RunRecord(NamedTuple):
    """A stored run.

    Attributes
    ----------
    origin
        The run directory from which it was imported, or None if this search executed it.
    evaluated_cost
        The evaluator's cost, if there is one. Infinity is a failure.
    step
        Its position, from 1, among the runs that the method used. None for all other runs.
    """

    run: Run
    outcome: Outcome
    origin: str | None
    evaluated_cost: float | None
    step: int | None


class RunCounts(NamedTuple):
    """Training runs that the method used, speculative ones that it did not, and all runs."""

    used: int
    unused: int
    total: int


class JournalReader:
    """A journal file, which may still be growing, or the image of a journal in memory.

    Attributes
    ----------
    file
        None for an image.
    metadata
        As it was when the reader was created.
    """

    def __init__(self, source: Path | bytes) -> None:
        self.file = source if isinstance(source, Path) else None
        self._source = database.prepare_for_reading(self.file) if self.file else source
        with database.translate_errors(self.file):
            self.metadata = decode_metadata(self._query("SELECT * FROM metadata"))
        if self.metadata.provenance is not None:
            sql = "SELECT * FROM dependencies WHERE digest != ? ORDER BY key"
            self.metadata.provenance.fingerprint.update(self._query(sql, OUTPUT_DIGEST))

    @property
    def experiment(self) -> ExperimentRecord:
        if self.metadata.experiment is None:
            raise JournalError(f"{self.file} holds no experiment yet.")
        return self.metadata.experiment

    def read_points(self, config_ids: Sequence[int] | None = None) -> list[Point]:
        """Return the points of these configurations, or of all in the order of their ids."""
        if config_ids is None:
            rows = self._query("SELECT point FROM configs ORDER BY id")
        else:
            sql = "SELECT point FROM json_each(?) JOIN configs ON configs.id = value ORDER BY key"
            rows = self._query(sql, json.dumps(list(config_ids)))
        with database.translate_errors(self.file):
            return list(map(tuple, json.loads(f"[{','.join(text for (text,) in rows)}]")))

    def read_configs(self, config_ids: Sequence[int] | None = None) -> list[Config]:
        """Return configurations. Choices that are not Python literals are represented as text."""
        with database.translate_errors(self.file):
            return list(map(self.experiment.space.decode_point, self.read_points(config_ids)))

    def read_runs(self, config_ids: Sequence[int] | None = None) -> Iterator[RunRecord]:
        """Yield the runs of these configurations, or of all, in the order of their completion."""
        if config_ids is None:
            return self._select_runs("1")
        condition = "config IN (SELECT value FROM json_each(?))"
        return self._select_runs(condition, json.dumps(list(config_ids)))

    def find_failed_instances(self, failure_statuses: Iterable[Status]) -> list[int]:
        """Return the instances on which every stored run has one of ``failure_statuses``."""
        sql = """SELECT instance FROM runs GROUP BY instance
            HAVING min(status IN (SELECT value FROM json_each(?))) ORDER BY instance"""
        tags = [STATUS_TAGS[status] for status in failure_statuses]
        return [index for (index,) in self._query(sql, json.dumps(tags))]

    def read_unsuccessful_runs(self) -> Iterator[RunRecord]:
        """Yield the failures and time-outs among the used training runs and the test runs."""
        condition = f"status NOT IN ('ok', 'capped') AND {_IS_COUNTED}"
        return self._select_runs(condition, self.experiment.train_count)

    def read_events(self) -> list[tuple[int, Event]]:
        """Return the events, each with the number of runs that the method had used by then."""
        rows = self._query("SELECT step, json FROM events ORDER BY id")
        with database.translate_errors(self.file):
            return [(step, decode_json(text, Event)) for step, text in rows]  # type: ignore[arg-type]

    def count_runs(self) -> RunCounts:
        sql = "SELECT count(step), total(step IS NULL AND instance < ?), count(*) FROM runs"
        train_count = self.metadata.experiment.train_count if self.metadata.experiment else 0
        return RunCounts(*map(int, self._query(sql, train_count)[0]))

    def count_instances(self, config_id: int) -> int:
        """Return on how many training instances the method used a run of this configuration."""
        sql = "SELECT count(DISTINCT instance) FROM runs WHERE config = ? AND step"
        return int(self._query(sql, config_id)[0][0])

    def _select_runs(self, condition: str, *parameters: Any) -> Iterator[RunRecord]:
        sql = f"SELECT * FROM runs WHERE {condition} AND id >= ? ORDER BY id LIMIT {_PAGE_SIZE}"
        start = 0
        while page := self._query(sql, *parameters, start):
            with database.translate_errors(self.file):
                records = [RunRecord(*decode_run(row), *row[12:]) for row in page]
            yield from records
            start = page[-1][0] + 1

    def _query(self, sql: str, *parameters: Any) -> list[Any]:
        with (
            database.translate_errors(self.file),
            database.connect_for_reading(self._source) as connection,
        ):
            return connection.execute(sql, parameters).fetchall()


def open_journal(directory: Path) -> JournalReader:
    """Open the journal of a run directory. The path of the journal itself is accepted too."""
    file = directory if directory.is_file() else directory / FILE_NAME
    if not file.is_file():
        children = sorted(str(path.parent) for path in directory.glob(f"*/{FILE_NAME}"))
        hint = f" These are run directories: {', '.join(children[-5:])}." if children else ""
        raise JournalError(f"{directory} is not a run directory: it has no {FILE_NAME}.{hint}")
    return JournalReader(file)


def is_journal(file: Path) -> bool:
    """Return whether ``file`` is a journal of any format, or one of SQLite's files beside it."""
    return file.resolve().name.removesuffix("-journal") == FILE_NAME or (
        file.is_file() and database.has_application_id(file)
    )
