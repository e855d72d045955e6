import gzip
import json
import subprocess
import sys

import pytest
from click.testing import CliRunner

import controllers
from solvers import qap
from solvers.commands import solve

pytestmark = pytest.mark.slow

DAT = "3\n0 5 2\n5 0 3\n2 3 0\n0 8 15\n8 0 13\n15 13 0\n"
CNF = "p cnf 3 3\n1 0\n-2 0\n-1 2 3 0\n"


def invoke_solve(directory, name, content, *options):
    (directory / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return CliRunner().invoke(solve, [str(directory / name), *options], catch_exceptions=False)


def test_qap_text(tmp_path):
    lines = invoke_solve(tmp_path, "THREE.DAT", DAT, "--runs", "2").stdout.splitlines()
    assert lines[1:4] == [
        "cost        218",
        "runs        2: mean 218.00, sd 0.00, worst 218, best with seed 1",
        "solution    1 2 3",
    ]
    assert {line.split()[0] for line in lines[6:]} == {"cx", "dpx", "pmx", "ox"}


def test_a_compressed_qap_file(tmp_path):
    assert (
        "cost        218" in invoke_solve(tmp_path, "a.dat.gz", gzip.compress(DAT.encode())).stdout
    )


def test_json_reports_the_runs_that_the_library_makes(tmp_path):
    instance = qap.random_uniform(15)
    numbers = " ".join(map(str, [15, *instance.flows.flat, *instance.distances.flat]))
    options = "--json", "--runs", "3", "--seed", "7", "--steps", "2", "--controller", "PM"
    report = json.loads(invoke_solve(tmp_path, "a.dat", numbers, *options).stdout)
    solver, controller = qap.Memetic(generations=2), controllers.preset("pm")
    runs = {seed: solver.run(instance, controller, seed) for seed in (7, 8, 9)}
    assert report["runs"] == [
        {"seed": seed, "cost": run.cost, "steps": 2, "work": run.work} for seed, run in runs.items()
    ]
    assert report["cost"] == min(run.cost for run in runs.values()) == runs[report["seed"]].cost
    assert instance.cost(report["solution"]) == report["cost"]
    assert report["shares"]["cx"] == sum(run.uses[0] for run in runs.values()) / 6


@pytest.mark.parametrize(
    ("name", "content"), [("a.cnf", CNF), ("a.cnf.gz", gzip.compress(CNF.encode(), mtime=0))]
)
def test_sat_text(tmp_path, name, content):
    assert "0 (satisfied)\nsolution    1 -2 3\n" in invoke_solve(tmp_path, name, content).stdout


def test_settings_reach_the_controller_and_the_report(tmp_path):
    options = "--set", "rule=FixedWeights", "--set", "weights=0,0,1,0"
    lines = invoke_solve(tmp_path, "a.dat", DAT, *options).stdout.splitlines()
    assert lines[1] == "settings    rule=FixedWeights weights=0,0,1,0"
    assert lines[6].split() == ["pmx", "100.0%"]


def test_rare_operators_are_aggregated(tmp_path):
    options = "--solver", "crossover", "--work", "500"
    output = invoke_solve(tmp_path, "a.cnf", "p cnf 1 2\n1 0\n-1 0\n", *options).stdout
    assert "1 (false clauses)" in output
    assert output.splitlines()[-1].startswith("287 others")


@pytest.mark.parametrize(
    ("name", "content", "options", "message"),
    [
        ("a.txt", DAT, [], "must end in .dat"),
        ("a.dat", "3\n1 x", [], "a.dat, line 2"),
        ("a.cnf", "p cnf 1 1\n2 0\n", [], "a.cnf, line 2"),
        ("a.cnf.xz", CNF, [], "a.cnf.xz"),
        ("a.dat", DAT, ["--controller", "best"], "'uniform'"),
        ("a.dat", DAT, ["--solver", "crossover"], "needs --solver memetic"),
        ("a.cnf", CNF, ["--solver", "memetic"], "needs --solver local-search"),
        ("a.dat", DAT, ["--work", "9"], "--work is for SAT"),
        ("a.dat", DAT, ["--runs", "0"], "--runs"),
        ("a.dat", DAT, ["--set", "scale"], "expected NAME=VALUE, not 'scale'"),
        ("a.dat", DAT, ["--set", "colour=red"], "unknown setting 'colour'"),
        ("a.dat", DAT, ["--set", "profile=1"], "profile must be an instance of Profile"),
        ("a.dat", DAT, ["--winner", ".", "--controller", "ap"], "not both"),
        ("a.dat", DAT, ["--study", __file__], "--study needs --winner"),
    ],
)
def test_errors_name_their_cause(tmp_path, name, content, options, message):
    result = invoke_solve(tmp_path, name, content, *options)
    assert result.exit_code != 0
    assert message in result.stderr
    assert not result.stdout


def test_the_commands_import_nothing_heavy():
    code = "import sys, solvers.commands; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"numpy", "numba", "pooch", "controllers"} & set(modules)


def test_a_warm_start_compiles_nothing(tmp_path):
    expected = invoke_solve(tmp_path, "a.dat", DAT).stdout
    command = [sys.executable, "-c", "from solvers.commands import solve; solve()"]
    again = subprocess.run([*command, tmp_path / "a.dat"], capture_output=True, text=True)
    assert (again.stdout, again.stderr) == (expected, "")
