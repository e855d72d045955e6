"""Each tuner benchmark runs at a minimal size. No assertion depends on a measured time."""

import importlib
import os
import re
import subprocess
import sys

import pytest

from tests.fixtures import ROOT

pytestmark = pytest.mark.slow

ARENA = ROOT / "benchmarks/arena"
METHODS = ["ScreenAndRace", "FRace", "IteratedRace"]
DECIMAL = r"\d+\.\d+"
TIME_AND_MEMORY = rf"{DECIMAL} s, \d+ MB"


def run_python(*arguments, cwd=ROOT, expected_code=0):
    # Without RSCRIPT the benchmarks omit their irace rows.
    environment = {name: value for name, value in os.environ.items() if name != "RSCRIPT"}
    process = subprocess.run(
        [sys.executable, *map(str, arguments)],
        cwd=cwd,
        env=environment | {"PYTHONPATH": str(ROOT)},
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert process.returncode == expected_code, process.stderr
    return process


def run_benchmark(name, *arguments):
    """Return the body rows of the Markdown tables that benchmark `name` prints."""
    tables = run_python("-m", f"benchmarks.{name}", *arguments).stdout.strip().split("\n\n")
    return [
        [cell.strip() for cell in line.split("|")[1:-1]]
        for table in tables
        for line in table.splitlines()[2:]
    ]


def assert_rows_match(rows, expected_labels, *cell_patterns):
    assert [label for label, *_ in rows] == expected_labels
    for row in rows:
        for cell, pattern in zip(row[1:], cell_patterns, strict=True):
            assert re.fullmatch(pattern, cell), row


@pytest.mark.parametrize(
    "name",
    [
        "busy_workers",
        "capping",
        "command_overhead",
        "controller_overhead",
        "everything",
        "qap_speed",
        "sat_speed",
        "tuner_cost",
    ],
)
def test_docstring_states_the_command(name):
    module = f"benchmarks.{name}"
    assert f"python -m {module}" in importlib.import_module(module).__doc__


def test_peak_memory_is_in_millions_of_bytes():
    # A child inherits its parent's peak, so the parent is a separate small process.
    script = """
import sys
from benchmarks.measurement import run_process
for size in (100, 300):
    print(run_process([sys.executable, "-c", f"b'x' * {size}_000_000"])[1])
"""
    small, large = map(float, run_python("-c", script).stdout.split())
    assert large - small == pytest.approx(200, abs=3)


def test_busy_workers_reports_utilisation_of_sleeping_runs():
    rows = run_benchmark("busy_workers", "--quick", "sleeping")
    assert_rows_match(rows, ["ScreenAndRace", *METHODS], "256|128|16", r"\d+%", r"\d+")


def test_busy_workers_reports_speedup_of_short_runs():
    rows = run_benchmark("busy_workers", "--quick", "short")
    assert_rows_match(rows, METHODS, DECIMAL, f"{DECIMAL}x")


def test_busy_workers_reports_throughput_of_simulated_workers():
    rows = run_benchmark("busy_workers", "--quick", "simulated")
    assert_rows_match(rows, METHODS[:2], "0.001", r"\d+%", r"[\d,]+")


def test_capping_reports_slowdown_and_budget_fraction():
    rows = run_benchmark("capping", 1, "--budgets", 5000)
    labels = [
        f"{method}, {mode}"
        for method in ("ScreenAndRace", "IteratedRace")
        for mode in ("capping", "no capping")
    ]
    assert_rows_match(rows, labels, rf"{DECIMAL} \(\d+%\)")
    # The runtimes are simulated, so these values are deterministic.
    for _, cell in rows:
        slowdown, percent = map(float, re.findall(r"[\d.]+", cell))
        assert slowdown >= 1
        assert 50 <= percent <= 110
    assert rows[0][1] != rows[1][1]


def test_command_overhead_reports_each_interface_against_the_bare_process():
    rows = run_benchmark("command_overhead", 60)
    labels = [
        "The process alone",
        "Command",
        "Command with limits",
        "A target-runner",
        "A race of Commands",
        "A race of the scenario",
    ]
    assert_rows_match(rows, labels, DECIMAL, f"-?{DECIMAL}")
    assert rows[0][2] == "0.000"


def test_tuner_cost_reports_screening_race_and_journal():
    rows = run_benchmark("tuner_cost", "--quick")
    assert_rows_match(rows[:1], ["3 parameters"], "100", DECIMAL, r"\d+")
    assert_rows_match(rows[1:3], ["2 candidates", "10 candidates"], DECIMAL, DECIMAL, DECIMAL)
    labels = ["tune, and the file's size", "racing.load", "race show", "replay to the end"]
    assert_rows_match(rows[3:], labels, DECIMAL, r"\d*")


@pytest.mark.parametrize(
    ("part", "expected_labels"),
    [
        ("start", ["`race --help`", "`import racing`", "`from racing import *`", "`race check`"]),
        (
            "tune",
            [
                *(f"`race tune --method {method}`" for method in ("screen", "iterated", "frace")),
                "`race tune` again, finished",
                "`tune()`",
                "`tune(workers=0)`",
            ],
        ),
        (
            "results",
            [
                "`race show`",
                "`race report`",
                "`race export` to .csv",
                "`race export` to .db",
                "`race ablate`",
                "`race compare`",
            ],
        ),
    ],
)
def test_everything_measures_each_command(part, expected_labels):
    rows = run_benchmark("everything", "--quick", part)
    assert_rows_match(rows, expected_labels, TIME_AND_MEMORY)


def test_everything_measures_solvers_and_readers():
    rows = run_benchmark("everything", "--quick", "solve")
    labels = ["1000.cnf", "1000.cnf --solver crossover", "20.dat"]
    assert_rows_match(rows[:3], labels, TIME_AND_MEMORY)
    labels = ["CNF, 100 clauses", "QAP, n = 20"]
    assert_rows_match(rows[3:], labels, TIME_AND_MEMORY, TIME_AND_MEMORY)


def test_everything_measures_large_studies():
    rows = run_benchmark("everything", "--quick", "scale")
    labels = ["100 instances", "10 parameters", "A grid of 400, 1,000 runs"]
    assert_rows_match(rows[:3], labels, TIME_AND_MEMORY, TIME_AND_MEMORY)
    assert_rows_match(rows[3:4], ["`race report`, 1,000 runs"], TIME_AND_MEMORY)
    assert_rows_match(rows[4:], ["Its size"], f"{DECIMAL} MB")


@pytest.mark.parametrize(
    ("target", "min_cost", "max_cost"),
    [("evolution", -12, 4), ("quickstart", 0, 200)],
)
def test_real_targets_prints_the_test_cost_of_the_winner(target, min_cost, max_cost):
    options = ["--targets", target, "--seeds", 1, "--budgets", 30, "--test-runs", 4]
    output = run_python("benchmarks/real_targets.py", "ours", *options).stdout
    *key, evaluation_count, cost = output.split("\t")
    assert key == ["ours", target, "1", "30"]
    assert 0 < int(evaluation_count) <= 30
    assert min_cost <= float(cost) <= max_cost


@pytest.mark.parametrize(
    ("driver", "label"),
    [
        ("ours.py", "ScreenAndRace"),
        ("peer_frace.py", "random-frace"),
        ("peer_optuna.py", "optuna-pruned-10"),
    ],
)
def test_arena_driver_prints_a_row_that_the_summary_reads(tmp_path, driver, label):
    output = run_python(driver, "--kinds", "two", "--seeds", 1, "--budgets", 96, cwd=ARENA).stdout
    *key, evaluation_count, regret, _ = output.split("\t")
    assert key == [label, "two", "1", "96"]
    assert 0 < int(evaluation_count) <= 96
    assert 0 <= float(regret) < 1  # 1 is the median random configuration
    (tmp_path / "rows.tsv").write_text(output)
    summary = run_python("summary.py", tmp_path / "rows.tsv", cwd=ARENA).stdout
    *row_key, mean_regret, run_count = summary.splitlines()[-1].split()
    assert (row_key, run_count) == (["two", label], "(1)")
    assert float(mean_regret) == pytest.approx(float(regret), abs=1e-4)


def test_arena_runs_every_variant_kind():
    kinds = ["deterministic", "exact", "few", "clusters", "forbidden", "narrow", "ordinals", "wide"]
    output = run_python(
        "ours.py", "--kinds", *kinds, "--seeds", 1, "--budgets", 30, cwd=ARENA
    ).stdout
    rows = [line.split("\t") for line in output.splitlines()]
    assert [kind for _, kind, *_ in rows] == kinds
    for *_, evaluation_count, regret, _ in rows:
        assert 0 < int(evaluation_count) <= 30
        assert float(regret) >= 0


def test_driver_without_forbidden_regions_rejects_kinds_that_have_them():
    process = run_python("peer_frace.py", "--kinds", "narrow", cwd=ARENA, expected_code=2)
    assert "invalid choice: 'narrow'" in process.stderr
