"""Compile and run the C baselines that our solvers are timed against."""

import json
import os
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

SOURCES = Path(__file__).parent / "baselines"
# Neither set of flags is the faster on every instance.
FLAGS = ("-O2", "-O3 -march=native")


@dataclass(frozen=True)
class BaselineProgram:
    """One C program, built once for each set of flags."""

    programs: dict[str, Path]

    def run(self, flags: str, *arguments: object) -> dict[str, float]:
        """Run the build with `flags` and return the JSON report that it prints."""
        command = [str(self.programs[flags]), *map(str, arguments)]
        return json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)

    def run_fastest(self, *arguments: object) -> tuple[str, dict[str, float]]:
        """Run every build; return the flags and the report of the one with the least CPU time."""
        reports = {flags: self.run(flags, *arguments) for flags in self.programs}
        return min(reports.items(), key=lambda item: item[1]["cpu_ms_per_run"])


@contextmanager
def compile_baseline(name: str) -> Iterator[BaselineProgram]:
    """Build ``baselines/<name>.c`` in a temporary directory, with `CC` or else gcc."""
    compiler = os.environ.get("CC", "gcc")
    with tempfile.TemporaryDirectory() as directory:
        programs = {flags: Path(directory, f"{name}-{k}") for k, flags in enumerate(FLAGS)}
        for flags, program in programs.items():
            command = [compiler, *flags.split(), "-o", program, SOURCES / f"{name}.c", "-lm"]
            subprocess.run(command, check=True)
        yield BaselineProgram(programs)
