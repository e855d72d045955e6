"""Write the journals of format 1, and what release 0.1.0 shows for them.

Usage: PYTHONPATH=RELEASE_0_1_0 python write_format_1.py CASE...
"""

import contextlib
import json
import os
import sqlite3
import sys
import tempfile
from pathlib import Path
from unittest import mock


def write_example(case, state):
    import projects

    from racing.journal.writer import Journal

    def use_until_limit(journal, run, use=Journal.use):
        if journal._step == {"comparison": 14, "ablation": 6, "runtime": 25}.get(case, 35):
            raise KeyboardInterrupt
        use(journal, run)

    def write_file(name, text):
        (output_directory / name).write_text(text)

    def store_dump(directory, name):
        """Remove the machine's path from the journal, and dump it."""
        file = Path(directory, "journal.sqlite")
        with contextlib.closing(sqlite3.connect(file)) as connection, connection:
            connection.execute("UPDATE runs SET message = replace(message, ?, '.')", [os.getcwd()])
        dump = projects.dump_journal(file)
        write_file(f"{name}.sql", dump)

    output_directory, arguments = (
        projects.EXAMPLES / "format_1",
        projects.create_project(case, Path()),
    )
    if case == "ablation":
        projects.invoke_cli("tune", "study.py", "--out", "tuned", "--workers", "0")
        store_dump("tuned", "ablation_tuned")
    with mock.patch.object(Journal, "use", Journal.use if state == "finished" else use_until_limit):
        invocation = projects.invoke_cli(*arguments)
    assert invocation.exit_code == (0 if state == "finished" else 130), invocation.output
    store_dump("run", f"{case}_{state}")
    projects.invoke_cli("export", "run", "runs.csv")
    shown = json.loads(projects.invoke_cli("show", "run", "--json").stdout)
    expected = {"show": shown, "csv": projects.digest_csv_columns("runs.csv")}
    write_file(f"{case}_{state}.json", json.dumps(expected) + "\n")


if __name__ == "__main__":
    json.JSONEncoder.default = lambda _, value: value.item()  # the release leaks a NumPy bool
    for case in sys.argv[1:]:
        for state in ("finished", "unfinished"):
            with tempfile.TemporaryDirectory() as directory, contextlib.chdir(directory):
                write_example(case, state)
