"""The overhead per run of an external program, in milliseconds.

python -m benchmarks.command_overhead [RUNS [REPEATS]]

The baseline is posix_spawn and waitpid of the same program, with its output discarded. With
RSCRIPT set to an Rscript that has irace, the same scenario is timed there too.
"""

import os
import shutil
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

from benchmarks.measurement import measure_seconds, print_header, print_row, run_process
from racing import Command, FRace, Integer, Study, tune
from racing.irace import read_scenario
from racing.runs import RunInfo, Status

PARAMETERS = [f"p{i}" for i in range(10)]
IRACE_SCRIPT = """
suppressPackageStartupMessages(library(irace))
scenario <- readScenario("scenario.txt", list(quiet = TRUE))
elapsed <- system.time(irace(scenario))[["elapsed"]]
cat("\n", 1000 * elapsed / nrow(read_logfile("irace.Rdata")$state$experiment_log))
"""


def write_scenario(directory: Path, run_count: int) -> Path:
    (directory / "target-runner").write_text("#!/bin/sh\necho 1\n")
    (directory / "target-runner").chmod(0o755)
    lines = [f'{name} "--{name} " i (1, 1000)\n' for name in PARAMETERS]
    (directory / "parameters.txt").write_text("".join(lines))
    (directory / "train.txt").write_text("".join(f"{i}\n" for i in range(100)))
    (directory / "scenario.txt").write_text(
        f'trainInstancesFile = "train.txt"\nmaxExperiments = {run_count}\nseed = 1\n'
        "nbIterations = 1\nnbConfigurations = 10\nminNbSurvival = 1\nelitistLimit = 0\n"
    )
    return directory / "scenario.txt"


def spawn_and_wait(program: str) -> None:
    file_actions = [(os.POSIX_SPAWN_OPEN, 1, os.devnull, os.O_WRONLY, 0)]
    os.waitpid(os.posix_spawn(program, [program], os.environb, file_actions=file_actions), 0)


def main(directory: Path, run_count: int = 2000, repeat_count: int = 5) -> None:
    scenario_path, program = write_scenario(directory, run_count), str(directory / "target-runner")
    command, config = Command([program, "{parameters}"]), dict.fromkeys(PARAMETERS, 500)
    scenario = read_scenario(scenario_path, method="frace")
    unlimited_run, limited_run = RunInfo(0, 0, None, None), RunInfo(0, 0, 10.0, 20.0)
    assert command(config, 0, 1).status is Status.OK

    def measure_call(function: Callable[[], object]) -> float:
        seconds = measure_seconds(lambda: [function() for _ in range(run_count)], repeat_count)
        return 1000 * seconds / run_count

    def measure_tuning(study: Study) -> float:
        evaluation_count = tune(study, workers=0).evaluations
        seconds = measure_seconds(lambda: tune(study, workers=0), repeat_count)
        return 1000 * seconds / evaluation_count

    def print_result(label: str, milliseconds: float) -> None:
        print_row(label, f"{milliseconds:.3f}", f"{milliseconds - baseline_milliseconds:.3f}")

    print_header("A shell script, 10 parameters", "ms a run", "beyond the process")
    baseline_milliseconds = measure_call(lambda: spawn_and_wait(program))
    print_result("The process alone", baseline_milliseconds)
    print_result("Command", measure_call(lambda: command(config, 0, 1)))
    print_result(
        "Command with limits", measure_call(lambda: command(config, 0, 1, run=limited_run))
    )
    print_result(
        "A target-runner",
        measure_call(lambda: scenario.target(config, scenario.train[0], 1, run=unlimited_run)),
    )
    space = dict.fromkeys(PARAMETERS, Integer(1, 1000))
    print_result(
        "A race of Commands",
        measure_tuning(Study(command, space, [1], budget=run_count, method=FRace(10))),
    )
    print_result("A race of the scenario", measure_tuning(scenario))
    if rscript := shutil.which(os.environ.get("RSCRIPT", "")):
        print_result(
            "The same in irace",
            float(run_process([rscript, "-e", IRACE_SCRIPT], cwd=directory)[2].split()[-1]),
        )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary_directory:
        main(Path(temporary_directory), *map(int, sys.argv[1:]))
