"""The tables of journal format 2, and the conversion of runs to and from their rows."""

import json
import math
from collections.abc import Sequence
from typing import Any

from racing.runs import Outcome, Run, Status

FILE_NAME = "journal.sqlite"
FORMAT_VERSION = 2
APPLICATION_ID = int.from_bytes(b"Race")
OUTPUT_DIGEST = ""  # marks a dependency that the runs write themselves

TABLES = {
    "metadata": "key TEXT PRIMARY KEY, json TEXT NOT NULL",
    "dependencies": "key TEXT PRIMARY KEY, digest TEXT NOT NULL",
    "configs": "id INTEGER PRIMARY KEY, point TEXT NOT NULL",
    "runs": """
        id INTEGER PRIMARY KEY,
        config INTEGER NOT NULL, instance INTEGER NOT NULL, seed INTEGER NOT NULL,
        bound REAL, fidelity REAL,
        status TEXT NOT NULL, cost REAL, time REAL NOT NULL, message TEXT NOT NULL,
        elapsed REAL NOT NULL, metrics TEXT,
        origin TEXT, evaluated_cost REAL, step INTEGER""",
    "decisions": "id INTEGER PRIMARY KEY, kind TEXT NOT NULL, json TEXT NOT NULL",
    "events": "id INTEGER PRIMARY KEY, step INTEGER NOT NULL, json TEXT NOT NULL",
}

# A change set maps these keys to rows of parameters. Every statement is idempotent.
STATEMENTS = {
    "metadata": "INSERT OR REPLACE INTO metadata VALUES (?, ?)",
    "dependencies": "INSERT OR REPLACE INTO dependencies VALUES (?, ?)",
    "configs": "INSERT OR IGNORE INTO configs VALUES (?, ?)",
    "runs": f"INSERT OR IGNORE INTO runs VALUES ({', '.join('?' * 15)})",
    "decisions": "INSERT OR IGNORE INTO decisions VALUES (?, ?, ?)",
    "events": "INSERT OR IGNORE INTO events VALUES (?, ?, ?)",
    "steps": "UPDATE runs SET step = ? WHERE id = ?",
    "evaluations": "UPDATE runs SET evaluated_cost = ? WHERE id = ?",
}
ChangeSet = dict[str, list[Any]]

STATUS_TAGS = {
    Status.OK: "ok",
    Status.FAILED: "failed",
    Status.TIMED_OUT: "timeout",
    Status.CAPPED: "capped",
    Status.REJECTED: "rejected",
}
STATUSES_BY_TAG = {tag: status for status, tag in STATUS_TAGS.items()}


def encode_run(run_id: int, run: Run, outcome: Outcome) -> tuple[Any, ...]:
    """Return the row of a run that this journal's own search executed, which has no origin."""
    status, cost, seconds, message, elapsed, metrics = outcome
    text = json.dumps(metrics, separators=(",", ":")) if metrics else None
    return run_id, *run, STATUS_TAGS[status], cost, seconds, message, elapsed, text, *[None] * 3


def decode_run(row: Sequence[Any]) -> tuple[Run, Outcome]:
    tag, cost, seconds, message, elapsed, text = row[6:12]
    cost = math.nan if cost is None else cost  # SQLite stores NaN as NULL
    metrics = text and json.loads(text)
    return Run(*row[1:6]), Outcome(STATUSES_BY_TAG[tag], cost, seconds, message, elapsed, metrics)
