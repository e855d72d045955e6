"""Connections to a journal, and the translation of SQLite's errors.

The journal uses SQLite's default rollback journal. Unlike a write-ahead log, it works on network
file systems and leaves all committed data in the one file.
"""

import contextlib
import shutil
import sqlite3
import tempfile
from collections.abc import Iterator
from pathlib import Path

import msgspec

from racing.errors import JournalError
from racing.journal.migrations import migrate_format_1
from racing.journal.schema import APPLICATION_ID, FORMAT_VERSION, STATEMENTS, TABLES, ChangeSet

BUSY_TIMEOUT = 600
_DECODING_ERRORS = (msgspec.MsgspecError, ValueError, LookupError, TypeError)


def connect_for_writing(file: Path | None) -> sqlite3.Connection:
    """Open, create or migrate a journal. If ``file`` is None it is kept in memory."""
    with translate_errors(file):
        connection = sqlite3.connect(file or ":memory:", timeout=BUSY_TIMEOUT)
        with contextlib.ExitStack() as cleanup:
            cleanup.callback(connection.close)
            _upgrade_schema(connection, file)
            cleanup.pop_all()
    return connection


def prepare_for_reading(file: Path) -> Path | bytes:
    """Return ``file`` if it can be read as it is, and otherwise a current image of it in memory.

    The file is never modified.
    """
    with translate_errors(file), contextlib.ExitStack() as stack:
        connection = stack.enter_context(connect_for_reading(file))
        try:
            if _read_version(connection, file) == FORMAT_VERSION:
                return file
        except sqlite3.OperationalError as error:
            if error.sqlite_errorname != "SQLITE_READONLY_ROLLBACK":
                raise
            # The writer was killed during a commit, so SQLite must roll back: let it use a copy.
            directory = stack.enter_context(tempfile.TemporaryDirectory())
            shutil.copyfile(f"{file}-journal", Path(directory, f"{file.name}-journal"))
            copy = shutil.copyfile(file, Path(directory, file.name))
            connection = stack.enter_context(contextlib.closing(sqlite3.connect(copy)))
        image = stack.enter_context(contextlib.closing(sqlite3.connect(":memory:")))
        connection.backup(image)
        _upgrade_schema(image, file)
        return image.serialize()


@contextlib.contextmanager
def connect_for_reading(source: Path | bytes) -> Iterator[sqlite3.Connection]:
    uri = f"{source.resolve().as_uri()}?mode=ro" if isinstance(source, Path) else ":memory:"
    with contextlib.closing(sqlite3.connect(uri, uri=True, timeout=60)) as connection:
        if isinstance(source, bytes):
            connection.deserialize(source)
        yield connection


def apply_changes(connection: sqlite3.Connection, changes: ChangeSet) -> None:
    """Execute a change set within the caller's transaction."""
    for key, statement in STATEMENTS.items():
        if rows := changes.get(key):
            connection.executemany(statement, rows)


@contextlib.contextmanager
def translate_errors(file: Path | None) -> Iterator[None]:
    """Raise `JournalError` for errors of SQLite and for content that cannot be decoded."""
    try:
        yield
    except sqlite3.Error as error:
        code = getattr(error, "sqlite_errorname", "")  # absent from the module's own errors
        advice = ""
        if code.endswith(("LOCK", "NOLFS")):
            advice = " Its file system does not support locking: choose another run directory."
        elif code.startswith(("SQLITE_FULL", "SQLITE_IOERR")):
            advice = " Free some disk space, and the same command continues."
        raise JournalError(f"Cannot use the journal {file}: {error}.{advice}") from None
    except _DECODING_ERRORS as error:
        raise JournalError(f"The journal {file} is damaged: {error!r}.") from error


def _upgrade_schema(connection: sqlite3.Connection, file: Path | None) -> None:
    """Bring a journal to the current format in one transaction, so an interruption is harmless."""
    if (version := _read_version(connection, file)) == FORMAT_VERSION:
        return
    with connection:
        connection.execute("BEGIN IMMEDIATE")
        if version == 1:
            migrate_format_1(connection)
        else:
            for name, columns in TABLES.items():
                connection.execute(f"CREATE TABLE {name} ({columns})")
        connection.execute(f"PRAGMA application_id = {APPLICATION_ID}")
        connection.execute(f"PRAGMA user_version = {FORMAT_VERSION}")


def _read_version(connection: sqlite3.Connection, file: Path | None) -> int:
    """Return the format version, or 0 for a file without tables."""
    if not connection.execute("SELECT count(*) FROM sqlite_master").fetchone()[0]:
        return 0
    if connection.execute("PRAGMA application_id").fetchone()[0] != APPLICATION_ID:
        raise JournalError(f"{file} is not a journal of Racing.")
    version: int = connection.execute("PRAGMA user_version").fetchone()[0]
    if version > FORMAT_VERSION:
        raise JournalError(
            f"{file} has format {version}, but this release reads up to format {FORMAT_VERSION}. "
            "Upgrade Racing."
        )
    return version


def has_application_id(file: Path) -> bool:
    """Check the file's header, which a damaged or locked journal still has."""
    with file.open("rb") as stream:
        return stream.read(72)[68:] == APPLICATION_ID.to_bytes(4)
