"""Project directories for the stored journals, and the commands that wrote them."""

import contextlib
import csv
import hashlib
import shutil
import sqlite3
from pathlib import Path

from click.testing import CliRunner

from racing.cli import main

EXAMPLES = Path(__file__).parent
TUNING_CASES = ["screen", "frace", "iterated", "evaluator", "runtime", "scenario"]
CASES = [*TUNING_CASES, "comparison", "ablation"]


def create_project(case, directory):
    """Write the study of `case`, and return the arguments that run it in the directory `run`."""
    options = ["--out", "run", "--workers", "0", "--json"]
    if case == "scenario":
        shutil.copytree(EXAMPLES / "scenario", directory, dirs_exist_ok=True)
        return ["tune", "scenario.txt", *options]
    source = (EXAMPLES / "stored_studies.py").read_text()
    (directory / "study.py").write_text(f"{source}study = STUDIES[{case!r}]\n")
    if case == "ablation":
        return ["ablate", "study.py", "tuned", *options]
    return ["compare" if case == "comparison" else "tune", "study.py", *options]


def invoke_cli(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)


def restore_journal(dump, directory):
    directory.mkdir(exist_ok=True)
    with contextlib.closing(sqlite3.connect(directory / "journal.sqlite")) as connection:
        connection.executescript(dump.read_text())
    return directory / "journal.sqlite"


def dump_journal(file):
    with contextlib.closing(sqlite3.connect(file)) as connection:
        header = [
            f"PRAGMA {name} = {connection.execute(f'PRAGMA {name}').fetchone()[0]};"
            for name in ("application_id", "user_version")
        ]
        # Older versions of SQLite dump infinity as a name that they cannot read.
        return "\n".join([*header, *connection.iterdump(), ""]).replace(",Inf,", ",9e999,")


def digest_csv_columns(file):
    with open(file, encoding="utf-8-sig", newline="") as stream:
        columns = zip(*csv.reader(stream), strict=True)
        return {c[0]: hashlib.sha256(repr(c).encode()).hexdigest()[:8] for c in columns}
