"""Timing, memory measurement and table output shared by the benchmarks."""

import os
import resource
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import click

RACE_COMMAND = [str(Path(sys.executable).with_name("race"))]


def print_header(*titles: str) -> None:
    print()
    print_row(*titles)
    print("|---" * len(titles) + "|")


def print_row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def measure_seconds(function: Callable[[], Any], repeat_count: int = 1) -> float:
    """Return the median wall-clock time of `repeat_count` calls of `function`."""
    times = []
    for _ in range(repeat_count):
        start_time = time.perf_counter()
        function()
        times.append(time.perf_counter() - start_time)
    return statistics.median(times)


def get_peak_megabytes(usage: resource.struct_rusage) -> float:
    """Convert `usage.ru_maxrss`, which is in KiB on Linux and in bytes on macOS, to MB."""
    return usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6


def run_process(command: Sequence[object], **options: Any) -> tuple[float, float, str]:
    """Run `command`; return its seconds, the peak MB of its largest process, and its output."""
    start_time = time.perf_counter()
    child = subprocess.Popen(
        list(map(str, command)), stdout=subprocess.PIPE, stderr=subprocess.STDOUT, **options
    )
    assert child.stdout is not None
    output = child.stdout.read().decode()
    _, status, usage = os.wait4(child.pid, 0)
    child.returncode = os.waitstatus_to_exitcode(status)
    if child.returncode:
        raise RuntimeError(f"{command} exited with code {child.returncode}:\n{output[-2000:]}")
    return time.perf_counter() - start_time, get_peak_megabytes(usage), output


def run_parts(description: str | None, parts: Mapping[str, Callable[[bool], None]]) -> None:
    """Run the `parts` named on the command line, or all. Each receives the `--quick` flag."""

    @click.command(help=description)
    @click.argument("names", nargs=-1, type=click.Choice(list(parts)))
    @click.option("--quick", is_flag=True, help="Use minimal sizes, as a smoke test.")
    def main(names: tuple[str, ...], quick: bool) -> None:
        for name in names or parts:
            parts[name](quick)

    main()
