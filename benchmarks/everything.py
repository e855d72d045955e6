"""Time every feature through each interface, at a typical size and at ten times that size.

python -m benchmarks.everything [--quick] [PART]...

The parts are start, solve, presets, tune, results, scale and submit. Each figure is the wall-clock
time of a whole process, with the peak memory of its largest process. --quick uses minimal sizes,
and omits `race tune --ray` and compilation with an empty cache. It does not affect presets.
"""

import os
import sys
import tempfile
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from benchmarks.measurement import RACE_COMMAND, print_header, print_row, run_parts, run_process

PYTHON_COMMAND = [sys.executable, "-c"]
STUDY_TEMPLATE = """
from racing import *

def compute_cost(config, size, seed):
    distance = sum((value - 0.3) ** 2 for value in config.values())
    return (1 + size) * (distance + hash((seed, distance)) % 1000 / 1000)

space = {space}
study = Study(compute_cost, space, range({train_count}), test=range(10**5, 10**5 + 20),
              budget={budget}, default=dict.fromkeys(space, 1))
"""
INSTANCE_WRITER_SCRIPT = """
import sys
import numpy as np
from solvers import sat
for m in map(int, sys.argv[1:]):
    lines = [f"{a} {b} {c} 0\\n" for a, b, c in sat.random_ksat(m // 4, m).clauses]
    open(f"{m}.cnf", "w").write(f"p cnf {m // 4} {m}\\n" + "".join(lines))
for n in (20, 200):
    np.savetxt(f"{n}.dat", np.random.default_rng(0).integers(0, 99, (2 * n, n)), "%d",
               header=str(n), comments="")
"""


def write_study(
    name: str,
    parameter_count: int = 10,
    train_count: int = 100,
    budget: int = 1000,
    space: str = "",
) -> str:
    space = space or f"{{f'x{{i}}': Real(0, 1) for i in range({parameter_count})}}"
    source = STUDY_TEMPLATE.format(space=space, train_count=train_count, budget=budget)
    Path(f"{name}.py").write_text(source)
    return f"{name}.py"


def build_tune_command(budget: int, method: str) -> list[object]:
    options = ["--budget", budget, "--method", method, "--out", f"{method}{budget}"]
    return [*RACE_COMMAND, "tune", write_study("study"), *options]


def measure_commands(title: str, *commands: Sequence[object], **options: object) -> None:
    results = [run_process(command, **options) for command in commands]
    print_row(title, *(f"{seconds:.2f} s, {megabytes:.0f} MB" for seconds, megabytes, _ in results))


class BudgetTable:
    """A table with one column per budget. Its header is printed on construction."""

    def __init__(self, title: str, quick: bool) -> None:
        self.budgets = (100,) if quick else (1000, 10_000)
        print_header(title, *(f"{budget:,} runs" for budget in self.budgets))

    def measure_row(
        self, title: str, build_command: Callable[[int], Sequence[object]], **options: object
    ) -> None:
        measure_commands(title, *map(build_command, self.budgets), **options)


def benchmark_startup(quick: bool) -> None:
    print_header("Start-up", "")
    run_process([*RACE_COMMAND, "--help"])
    measure_commands("`race --help`", [*RACE_COMMAND, "--help"])
    measure_commands("`import racing`", [*PYTHON_COMMAND, "import racing"])
    measure_commands("`from racing import *`", [*PYTHON_COMMAND, "from racing import *"])
    measure_commands("`race check`", [*RACE_COMMAND, "check", write_study("study")])


def benchmark_solving(quick: bool) -> None:
    clause_counts = (100, 1000) if quick else (100_000, 1_000_000)
    run_process([*PYTHON_COMMAND, INSTANCE_WRITER_SCRIPT, 1000, *clause_counts])
    print_header("`race solve`", *(["default cache"] if quick else ["no cache", "warm"]))
    for arguments in (["1000.cnf"], ["1000.cnf", "--solver", "crossover"], ["20.dat"]):
        title, command = " ".join(arguments), [*RACE_COMMAND, "solve", *arguments]
        if quick:
            measure_commands(title, command)
            continue
        with tempfile.TemporaryDirectory() as cache_directory:
            environment = os.environ | {"NUMBA_CACHE_DIR": cache_directory}
            measure_commands(title, command, command, env=environment)
    print_header("Reading, with imports", "usual", "ten times")
    for title, package, files in [
        (f"CNF, {clause_counts[0]:,} clauses", "sat", [f"{count}.cnf" for count in clause_counts]),
        ("QAP, n = 20", "qap", ["20.dat", "200.dat"]),
    ]:
        scripts = [f"from solvers import {package}; {package}.read('{file}')" for file in files]
        measure_commands(title, *([*PYTHON_COMMAND, script] for script in scripts))


def benchmark_presets(quick: bool) -> None:
    command = [sys.executable, "-m", "benchmarks.preset_speed"]
    print(run_process(command, cwd=Path(__file__).parents[1])[2])


def benchmark_tuning(quick: bool) -> None:
    def build_library_command(budget: int, workers: int | None) -> list[str]:
        write_study(f"study{budget}", budget=budget)
        return [*PYTHON_COMMAND, f"from study{budget} import *; tune(study, workers={workers})"]

    table = BudgetTable("Tuning an instant target", quick)
    for method in ("screen", "iterated", "frace"):
        table.measure_row(
            f"`race tune --method {method}`", partial(build_tune_command, method=method)
        )
    if not quick:
        ray_command = [*RACE_COMMAND, "tune", write_study("study"), "--ray", "--budget"]
        table.measure_row("`race tune --ray`", lambda n: [*ray_command, n, "--out", f"ray{n}"])
    table.measure_row("`race tune` again, finished", partial(build_tune_command, method="screen"))
    table.measure_row("`tune()`", partial(build_library_command, workers=None))
    table.measure_row("`tune(workers=0)`", partial(build_library_command, workers=0))


def benchmark_results(quick: bool) -> None:
    table = BudgetTable("Reading a run directory", quick)
    for budget in table.budgets:
        run_process(build_tune_command(budget, "screen"))
    for name in ("show", "report"):
        table.measure_row(
            f"`race {name}`", lambda n, name=name: [*RACE_COMMAND, name, f"screen{n}"]
        )
    for suffix in ("csv", "db"):
        table.measure_row(
            f"`race export` to .{suffix}",
            lambda n, suffix=suffix: [*RACE_COMMAND, "export", f"screen{n}", f"{n}.{suffix}"],
        )
    table.measure_row(
        "`race ablate`", lambda n: [*RACE_COMMAND, "ablate", "study.py", f"screen{n}"]
    )
    Path("comparison.py").write_text(
        "from study import *\n"
        "study = Comparison(compute_cost, {f'c{i}': {'x': i / 10} for i in range(10)}, range(10))"
    )
    command = [*RACE_COMMAND, "compare", "comparison.py", "--seeds"]
    table.measure_row("`race compare`", lambda n: [*command, n // 100, "--out", f"comparison{n}"])


def benchmark_large_studies(quick: bool) -> None:
    def build_commands(*study_options: dict[str, Any]) -> list[list[str]]:
        return [
            [*RACE_COMMAND, "tune", write_study(f"s{i}", **{"budget": default_budget, **options})]
            for i, options in enumerate(study_options)
        ]

    train_count, parameter_count, grid_side, default_budget, large_budget = (
        (100, 10, 10, 100, 500) if quick else (10_000, 200, 100, 1000, 100_000)
    )
    divisors = {1: "whole"} if quick else {10: "a tenth", 1: "whole"}
    print_header("`race tune`, large studies", *divisors.values())
    format_grid = "{{'a': Integer(1, {}), 'b': Integer(1, {})}}".format
    for title, study_options in {
        f"{train_count:,} instances": [{"train_count": train_count // d} for d in divisors],
        f"{parameter_count} parameters": [
            {"parameter_count": parameter_count // d} for d in divisors
        ],
        f"A grid of {grid_side**2:,}, {large_budget:,} runs": [
            {"space": format_grid(grid_side, grid_side // d), "budget": large_budget // d}
            for d in divisors
        ],
    }.items():
        measure_commands(title, *build_commands(*study_options))
    study_file = write_study("long", budget=large_budget)
    run_process([*RACE_COMMAND, "tune", study_file, "--method", "frace", "--out", "long"])
    measure_commands(f"`race report`, {large_budget:,} runs", [*RACE_COMMAND, "report", "long"])
    print_row("Its size", f"{Path('long/report.html').stat().st_size / 1e6:.2f} MB")


def benchmark_submission(quick: bool) -> None:
    from tests.cluster.local import local_cluster

    table = BudgetTable("On a Jobs server of two cores", quick)
    with local_cluster() as cluster:
        command = [*RACE_COMMAND, "submit", write_study("study"), "--address", cluster.url]
        table.measure_row(
            "`race submit`",
            lambda n: [*command, "--budget", n, "--out", f"job{n}"],
            env=os.environ | cluster.settings,
        )


PARTS = {
    "start": benchmark_startup,
    "solve": benchmark_solving,
    "presets": benchmark_presets,
    "tune": benchmark_tuning,
    "results": benchmark_results,
    "scale": benchmark_large_studies,
    "submit": benchmark_submission,
}

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as working_directory:
        os.chdir(working_directory)
        run_parts(__doc__, PARTS)
