import contextlib
import socket
import subprocess
import sys

from tests.fixtures import ROOT

# Unlike `python -m`, this keeps the working directory off the import path, as `race` itself does.
_RACE_CODE = f"import sys; sys.path.insert(0, {str(ROOT)!r}); from racing.cli import main; main()"

SMALL_STUDY = """
from racing import *
study = Study(lambda c, i, s: c["x"], {"x": Choice([1, 2])}, range(9), budget=50)
"""


def find_free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@contextlib.contextmanager
def start_race(*arguments, **options):
    command = [sys.executable, "-P", "-c", _RACE_CODE, *map(str, arguments)]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(command, text=True, **pipes, **options) as process:
        try:
            yield process
        finally:
            process.kill()


def check_race(*arguments, status=0, **options):
    """Run the command in a new process, check its exit status, and return stdout and stderr."""
    with start_race(*arguments, **options) as process:
        stdout, stderr = process.communicate(timeout=240)
    assert process.returncode == status, stderr
    assert "Traceback" not in stderr or status, stderr
    return stdout, stderr
