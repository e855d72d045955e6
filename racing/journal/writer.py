"""Writing a journal, and replaying it."""

import contextlib
import json
import sqlite3
import time
from collections import defaultdict, deque
from collections.abc import Callable
from pathlib import Path
from typing import Any

import msgspec

from racing.errors import JournalError
from racing.events import Event
from racing.journal import database
from racing.journal.metadata import (
    InheritedState,
    Metadata,
    decode_metadata,
    encode_json,
    encode_metadata,
)
from racing.journal.reader import JournalReader
from racing.journal.schema import ChangeSet, decode_run, encode_run
from racing.runs import Outcome, Run
from racing.space import Point

_COMMIT_INTERVAL = 0.4
_PERIODIC_BUSY_TIMEOUT = 0.05
_NOTHING_INHERITED = InheritedState(0, 0, 0, 1, 0, None)
_encode_compactly = json.JSONEncoder(separators=(",", ":")).encode


class JournalWriter:
    """The journal of an experiment in progress.

    A resumed search restarts from its beginning and finds its earlier runs and decisions here.
    Writes are buffered and idempotent.

    A failed run can be stored *provisionally*. It and all that the method derives from it are then
    withheld from the file until `confirm_failures`, so a fault of the machine leaves no trace.

    Parameters
    ----------
    file
        None keeps the journal in memory.
    on_commit
        Receives the change set of each commit.

    Attributes
    ----------
    points
        The configurations, by id.
    outcomes
        Every finished run.
    dependencies
        The digests of the files, variables and packages that runs have used, by key.
    inherited_runs
        The runs that a migrated search had used, in order.
    unused_runs
        The stored training runs that the method had not used.
    """

    metadata: Metadata

    def __init__(
        self, file: Path | None, on_commit: Callable[[ChangeSet], None] | None = None
    ) -> None:
        self.file, self._on_commit = file, on_commit
        self._connection = database.connect_for_writing(file)
        # The first is ready to commit. Each of the others starts with a provisional run.
        self._change_sets: deque[ChangeSet] = deque([defaultdict(list)])
        self._committed_at = time.monotonic()
        with database.translate_errors(file):
            self._load_decisions()
            self._load_runs()

    @property
    def is_replaying(self) -> bool:
        return self._step < self._stored_step_count

    def update_metadata(self, **fields: Any) -> None:
        """Replace these fields of `Metadata`."""
        self.metadata = msgspec.structs.replace(self.metadata, **fields)
        self._change_sets[0]["metadata"] += encode_metadata(**fields)

    def store_dependency(self, key: str, digest: str) -> None:
        if self.dependencies.get(key) != digest:
            self.dependencies[key] = digest
            self._change_sets[0]["dependencies"].append((key, digest))

    def register_point(self, point: Point) -> int:
        """Return the id of a configuration, and assign the next one if it is new."""
        if point not in self._config_ids:
            self._change_sets[-1]["configs"].append((len(self.points), _encode_compactly(point)))
            self._config_ids[point] = len(self.points)
            self.points.append(point)
        return self._config_ids[point]

    def store_run(self, run: Run, outcome: Outcome, *, is_provisional: bool = False) -> None:
        if is_provisional:
            self._change_sets.append(defaultdict(list))
        run_id = self._run_ids[run] = self._next_run_id
        self._next_run_id += 1
        self._change_sets[-is_provisional]["runs"].append(encode_run(run_id, run, outcome))
        self.outcomes[run] = outcome

    def confirm_failures(self, count: int) -> None:
        """Release the oldest ``count`` provisional runs for the next commit."""
        ready = self._change_sets.popleft()
        for _ in range(count):
            for key, rows in self._change_sets.popleft().items():
                ready[key] += rows
        self._change_sets.appendleft(ready)

    def mark_used(self, run: Run) -> None:
        self._step += 1
        if self._step > self._stored_step_count:
            self._change_sets[-1]["steps"].append((self._step, self._run_ids[run]))

    def store_evaluated_cost(self, run: Run, cost: float) -> None:
        self._change_sets[-1]["evaluations"].append((cost, self._run_ids[run]))

    def store_event(self, event: Event) -> None:
        self._change_sets[-1]["events"].append((self._event_count, self._step, encode_json(event)))
        self._event_count += 1

    def decide(self, kind: str, compute: Callable[[], Any]) -> Any:
        """Return the next stored decision, or else store ``compute()`` and return its JSON form."""
        if self._stored_decisions:
            stored_kind, value = self._stored_decisions.popleft()
            if stored_kind != kind:
                raise JournalError(
                    f"Cannot resume {self.file}: decision {self._decision_count} has kind "
                    f"{stored_kind!r}, expected {kind!r}. It can still be read. To tune again, "
                    "pass a new run directory."
                )
        else:
            self.commit_if_due()
            text = _encode_compactly(compute())
            self._change_sets[-1]["decisions"].append((self._decision_count, kind, text))
            value = json.loads(text)
        self._decision_count += 1
        return value

    def commit_if_due(self) -> None:
        """Commit unless the last commit was recent, or another process is reading."""
        if self.file is not None and time.monotonic() >= self._committed_at + _COMMIT_INTERVAL:
            self.try_commit(_PERIODIC_BUSY_TIMEOUT)

    def try_commit(self, timeout: float) -> bool:
        """Commit, or return False if another process is still reading after ``timeout`` seconds."""
        with database.translate_errors(self.file):
            try:
                self._commit(timeout)
            except sqlite3.OperationalError as error:
                if error.sqlite_errorname != "SQLITE_BUSY":
                    raise
                self._committed_at = time.monotonic()
                return False
        return True

    def commit(self) -> None:
        # Ctrl-C cannot interrupt SQLite's own waiting, so each attempt is short.
        if not any(self.try_commit(1) for _ in range(database.BUSY_TIMEOUT)):
            raise JournalError(
                f"Cannot write {self.file}: another process has been reading it for "
                f"{database.BUSY_TIMEOUT} s. Close that process, and the same command continues."
            )

    def create_reader(self) -> JournalReader:
        """Commit, and return a reader that outlives this writer."""
        self.commit()
        return JournalReader(self.file or self._connection.serialize())

    def save_copy(self, file: Path) -> None:
        """Commit, and copy the journal to a new file."""
        self.commit()
        with database.translate_errors(file), contextlib.closing(sqlite3.connect(file)) as copy:
            self._connection.backup(copy)

    def close(self) -> None:
        try:
            self.commit()
        finally:
            self._connection.close()

    def _commit(self, busy_timeout: float) -> None:
        changes = self._change_sets[0]
        if changes:
            self._connection.execute(f"PRAGMA busy_timeout = {1000 * busy_timeout:.0f}")
            with self._connection:
                self._connection.execute("BEGIN EXCLUSIVE")
                database.apply_changes(self._connection, changes)
            self._change_sets[0] = defaultdict(list)
            if self._on_commit is not None:
                self._on_commit(changes)
        self._committed_at = time.monotonic()

    def _load_decisions(self) -> None:
        execute = self._connection.execute
        self.metadata = decode_metadata(execute("SELECT * FROM metadata").fetchall())
        self.dependencies: dict[str, str] = dict(execute("SELECT * FROM dependencies"))
        self.inherited = inherited = self.metadata.inherited or _NOTHING_INHERITED
        self._step, self._event_count = inherited.step_count, inherited.event_count
        self._decision_count = inherited.decision_count
        sql = "SELECT kind, json FROM decisions WHERE id >= ? ORDER BY id"
        rows = execute(sql, [self._decision_count])
        self._stored_decisions = deque((kind, json.loads(text)) for kind, text in rows)
        rows = execute("SELECT point FROM configs ORDER BY id")
        self.points: list[Point] = [tuple(json.loads(text)) for (text,) in rows]
        self._config_ids = {point: config_id for config_id, point in enumerate(self.points)}

    def _load_runs(self) -> None:
        self.outcomes: dict[Run, Outcome] = {}
        self.unused_runs: list[Run] = []
        self._run_ids: dict[Run, int] = {}
        self._stored_step_count = self._next_run_id = 0
        inherited: dict[int, Run] = {}
        train_count = self.metadata.experiment.train_count if self.metadata.experiment else 0
        for row in self._connection.execute("SELECT * FROM runs ORDER BY id"):
            run, outcome = decode_run(row)
            self.outcomes[run], self._run_ids[run], self._next_run_id = outcome, row[0], row[0] + 1
            if (step := row[-1]) is not None:
                self._stored_step_count += 1
                if step <= self.inherited.step_count:
                    inherited[step] = run
            elif run.instance_index < train_count:
                self.unused_runs.append(run)
        self.inherited_runs = [inherited[step] for step in sorted(inherited)]
