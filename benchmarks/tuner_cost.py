"""The tuner's overhead per run, measured with a trivial target.

python -m benchmarks.tuner_cost [--quick] [screen] [race] [journal]

With RSCRIPT set to an Rscript that has irace, the race is timed there too, except with --quick.
"""

import os
import resource
import tempfile
import time
from pathlib import Path

import racing
from benchmarks.measurement import (
    RACE_COMMAND,
    get_peak_megabytes,
    measure_seconds,
    print_header,
    print_row,
    run_parts,
    run_process,
)
from racing import FRace, Integer, Real, ScreenAndRace, Study, tune

# (parameter count, budget)
SCREENING_SIZES = [(12, 500), (12, 2000), (30, 2000), (200, 2000), (12, 10_000), (30, 100_000)]
IRACE_SCRIPT = """
suppressPackageStartupMessages(library(irace))
runs <- 0
runner <- function(experiment, scenario) { runs <<- runs + 1; list(cost = 0) }
scenario <- list(
  parameters = readParameters(text = 'n "" i (1, 1000000)'), targetRunner = runner,
  instances = 1:100, maxExperiments = 20000, nbIterations = 1, nbConfigurations = 100,
  elitistLimit = 0, logFile = "", quiet = TRUE, seed = 1)
cat(1000 * system.time(irace(scenario))[["elapsed"]] / runs)
"""


def build_tied_race(candidate_count: int, budget: int) -> Study:
    """Build a race that eliminates no candidate, and so uses the whole `budget`."""
    return Study(
        lambda config, instance, seed: (config["n"] + instance) % candidate_count,
        {"n": Integer(1, candidate_count)},
        range(candidate_count),
        budget=budget,
        method=FRace(confidence=1 - 1e-12),
    )


def benchmark_race(quick: bool) -> None:
    budget, candidate_counts = (200, (2, 10)) if quick else (20_000, (2, 10, 100, 2000))
    repeat_count = 1 if quick else 3
    print_header(
        f"FRace, {budget:,} runs, ms a run", "in-process", "with a journal", "pool, with a journal"
    )
    for candidate_count in candidate_counts:
        study = build_tied_race(candidate_count, budget)
        assert tune(study, workers=0).evaluations == budget

        def tune_with_journal(workers: int | None, study: Study = study) -> None:
            with tempfile.TemporaryDirectory() as output_directory:
                tune(study, workers=workers, out=output_directory)

        times = [
            measure_seconds(lambda study=study: tune(study, workers=0), repeat_count),
            measure_seconds(lambda: tune_with_journal(0), repeat_count),
            measure_seconds(lambda: tune_with_journal(None), repeat_count),
        ]
        print_row(
            f"{candidate_count:,} candidates",
            *(f"{1000 * elapsed / budget:.4f}" for elapsed in times),
        )
    if "RSCRIPT" in os.environ and not quick:
        output = run_process([os.environ["RSCRIPT"], "-e", IRACE_SCRIPT])[2]
        print_row("irace, 100 candidates", f"{float(output.split()[-1]):.4f}", "", "")


def benchmark_journal(quick: bool) -> None:
    candidate_count, budget = (10, 200) if quick else (1000, 1_000_000)
    print_header(f"A race of {budget:,} runs", "seconds", "MB")
    study = build_tied_race(candidate_count, budget)
    with tempfile.TemporaryDirectory() as output_directory:
        elapsed = measure_seconds(lambda: tune(study, workers=0, out=output_directory))
        megabytes = Path(output_directory, "journal.sqlite").stat().st_size / 1e6
        print_row("tune, and the file's size", f"{elapsed:.1f}", f"{megabytes:.0f}")
        print_row(
            "racing.load", f"{measure_seconds(lambda: racing.load(output_directory)):.2f}", ""
        )
        print_row(
            "race show", f"{run_process([*RACE_COMMAND, 'show', output_directory])[0]:.2f}", ""
        )
        print_row(
            "replay to the end",
            f"{measure_seconds(lambda: tune(study, workers=0, out=output_directory)):.1f}",
            "",
        )


def benchmark_screening(quick: bool) -> None:
    print_header("ScreenAndRace", "budget", "CPU ms a run", "peak MB so far")
    for parameter_count, budget in [(3, 100)] if quick else SCREENING_SIZES:
        study = Study(
            lambda config, instance, seed: (
                sum(config.values()) + hash((*config.values(), seed)) % 97 / 97
            ),
            {f"p{i}": Real(0, 1) for i in range(parameter_count)},
            range(100),
            budget=budget,
            method=ScreenAndRace(),
        )
        start_time = time.process_time()
        run_count = tune(study, workers=0).evaluations
        cpu_milliseconds = 1000 * (time.process_time() - start_time) / run_count
        peak = get_peak_megabytes(resource.getrusage(resource.RUSAGE_SELF))
        print_row(
            f"{parameter_count} parameters", f"{budget:,}", f"{cpu_milliseconds:.2f}", f"{peak:.0f}"
        )


if __name__ == "__main__":
    tune(build_tied_race(2, 20), workers=0)  # keeps lazy imports out of the measurements
    # "screen" runs first because it reports the peak memory of this process.
    run_parts(
        __doc__,
        {"screen": benchmark_screening, "race": benchmark_race, "journal": benchmark_journal},
    )
