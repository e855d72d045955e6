"""Time the SAT solvers beside their C baselines, and measure their memory and the reader.

    RACE_DATA=DIR python -m benchmarks.sat_speed [--repeat N] [--smoke]

Run it on an idle machine. It takes about three minutes, and prints Markdown.
"""

import os
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from statistics import fmean, geometric_mean, stdev

import click

import controllers
from benchmarks import c_baseline
from benchmarks.measurement import measure_seconds, print_header, print_row, run_process
from solvers import data, sat

# How many runs each C build makes of the two algorithms; ours are cheaper, so ten more.
RUNS = {
    "uf250/uf250-01": (40, 20),
    "satlib/f1000": (8, 4),
    "flat200/flat200-1": (40, 10),
    "satlib/sw100-8-lp1-c5/sw100-1": (10, 4),
    "satlib/par16-1": (8, 4),
    "satlib/logistics.a": (8, 3),
    "satlib/4blocks": (2, 1),
    "satlib/g125.17": (2, 1),
    "industrial/grieu-vmpc-s05-24s": (1, 1),
    "industrial/bmc-ibm-13": (1, 1),
    "industrial/hoons-vbmc-lucky7": (2, 1),
    "industrial/manol-pipe-c9": (1, 1),
}
LARGEST = "industrial/manol-pipe-f6b"
WHOLE_PROCESS = """
import sys, controllers
from solvers import sat
sat.{solver}(steps=1000).run(sat.read(sys.argv[1]), controllers.preset("uniform"))
"""

SatSolver = sat.LocalSearchEA | sat.CrossoverEA


def time_runs(solver: SatSolver, path: Path, runs: int) -> tuple[float, list[float]]:
    """Return the CPU milliseconds per run, and each run's cost."""
    original, uniform = sat.read(path), controllers.preset("uniform")
    # The baselines continue after finding a model; an empty clause makes our solver do the same.
    formula = sat.Formula(original.n_variables, [*original.clauses, []])
    solver.run(formula, uniform)  # As in C, reading and indexing are not timed.
    start_time = time.process_time()
    costs = [solver.run(formula, uniform, seed=seed).cost - 1 for seed in range(runs)]
    return 1e3 * (time.process_time() - start_time) / runs, costs


@contextmanager
def decompress_file(path: Path) -> Iterator[Path]:
    """Yield a temporary plain copy of `path`, because the baselines read no compressed files."""
    with tempfile.TemporaryDirectory() as directory, data.open_text(path) as text:
        copy = Path(directory, data.strip_compression_suffix(path))
        copy.write_text(text.read())
        yield copy


def compare_solver(title: str, baseline: str, solver: SatSolver, runs: dict[str, int]) -> None:
    columns = "C build", "C ms", "our ms", "ratio", "C cost", "our cost (sd)", "runs, C / ours"
    print_header(f"{title}, {solver.steps:,} steps", *columns)
    ratios = []
    with c_baseline.compile_baseline(baseline) as program:
        for name, count in runs.items():
            with decompress_file(data.path(f"sat/{name}.cnf")) as path:
                flags, report = program.run_fastest(path, solver.steps, count, 1)
                our_ms, costs = time_runs(solver, path, count + 10)
            c_ms = report["cpu_ms_per_run"]
            ratios.append(c_ms / our_ms)
            times = f"{c_ms:.1f}", f"{our_ms:.2f}", f"{ratios[-1]:.1f}"
            quality = f"{report['mean_best']:.1f}", f"{fmean(costs):.1f} ({stdev(costs):.1f})"
            print_row(path.stem, f"`{flags}`", *times, *quality, f"{count} / {len(costs)}")
    print(f"\nGeometric mean of the ratios {geometric_mean(ratios):.1f}, lowest {min(ratios):.1f}.")


def measure_processes() -> None:
    path = data.path(f"sat/{LARGEST}.cnf")
    print_header(f"A process that runs 1,000 steps on {path.name}", "cache", "s", "peak MB")
    for solver in ("LocalSearchEA", "CrossoverEA"):
        command = [sys.executable, "-c", WHOLE_PROCESS.format(solver=solver), str(path)]
        with tempfile.TemporaryDirectory() as cache:
            for state in ("cold", "warm"):
                elapsed, peak, _ = run_process(command, env=os.environ | {"NUMBA_CACHE_DIR": cache})
                print_row(solver, state, f"{elapsed:.1f}", round(peak))


def measure_reader(n_clauses: int) -> None:
    n_variables = n_clauses // 4
    lines = [f"{a} {b} {c} 0\n" for a, b, c in sat.random_ksat(n_variables, n_clauses).clauses]
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "random.cnf")
        path.write_text(f"p cnf {n_variables} {n_clauses}\n{''.join(lines)}")
        seconds = measure_seconds(lambda: sat.read(path))
    print(f"\nReading {n_clauses:,} clauses takes {seconds:.2f} s.")


@click.command(help=__doc__.splitlines()[0])
@click.option("--repeat", type=click.IntRange(1), default=1, help="Multiply the numbers of runs.")
@click.option("--smoke", is_flag=True, help="Only check that the benchmark runs.")
def main(repeat: int, smoke: bool) -> None:
    # First, because a child process inherits the peak memory of its parent.
    measure_processes()
    local_search_runs, crossover_runs = (
        {name: repeat * runs[k] for name, runs in RUNS.items()} for k in range(2)
    )
    local_search = sat.LocalSearchEA(steps=5 if smoke else 5000)
    crossover = sat.CrossoverEA(steps=5 if smoke else 10_000, crossovers=["cc"])
    compare_solver("LocalSearchEA", "sat_six", local_search, local_search_runs)
    compare_solver("CrossoverEA with CC", "sat_crossover", crossover, crossover_runs)
    measure_reader(1000 if smoke else 1_000_000)


if __name__ == "__main__":
    main()
