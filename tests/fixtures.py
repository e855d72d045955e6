"""Small targets and studies with known answers, and helpers for subprocesses."""

import random
import subprocess
import sys
import time
from pathlib import Path

from racing import Choice, Integer, Real, Study

ROOT = Path(__file__).parent.parent
RACE_COMMAND = [sys.executable, "-m", "racing"]

SPACE = {
    "x": Real(0, 1),
    "rule": Choice(["a", "b"]),
    "scale": Real(0.01, 100, log=True, when="rule == 'b'"),
    "window": Integer(1, 50, log=True),
}


def bowl_target(config, instance, seed):
    """Lowest at x = 0.3 and rule a, on instances whose scales differ a thousandfold."""
    noise = random.Random(f"{seed} {sorted(config.items())}").gauss(0, 0.02)
    return 10 ** (instance % 4) * (1 + (config["x"] - 0.3) ** 2 + 0.2 * ("scale" in config) + noise)


def make_bowl_study(**options):
    defaults = {"target": bowl_target, "space": SPACE, "train": range(20), "budget": 300}
    return Study(**defaults | options)


def run_race(*arguments, cwd):
    """Run the `race` command in a new process."""
    command = [*RACE_COMMAND, *map(str, arguments)]
    return subprocess.run(command, cwd=cwd, capture_output=True, text=True, timeout=300)


def wait_until(condition, timeout=60):
    """Poll `condition` and return its first true value."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        assert time.monotonic() < deadline, f"{condition} was still false after {timeout=} s."
        time.sleep(0.01)
    return value
