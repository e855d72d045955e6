"""The studies for third-party solvers. A solver's tests skip if it is not installed."""

import dataclasses
import importlib
import importlib.util
import json
import math
import runpy
import shutil
import subprocess
import sys

import pytest
from click.testing import CliRunner

from benchmarks import ready_studies
from racing import Choice, RacingError, tune
from racing.cli import main
from racing.runs import RunInfo, Status
from racing.study_file import load_study
from tests.fixtures import ROOT, run_race

PACKAGES = {"cpsat": "ortools", "highs": "highspy", "scip": "pyscipopt", "cadical": None}
LP_TEMPLATE = """Maximize
 obj: 3 x + 2 y
Subject To
 c1: 2 x + 2 y <= 7
 c2: x + y >= {minimum}
General
 x y
End
"""


@pytest.fixture(params=PACKAGES)
def name(request):
    package = PACKAGES[request.param]
    if not (importlib.util.find_spec(package) if package else shutil.which("cadical")):
        pytest.skip(f"{package or 'cadical'} is not installed")
    return request.param


@pytest.fixture
def module(name):
    return importlib.import_module(f"studies.{name}")


@pytest.fixture
def files(name, tmp_path):
    """Four small instance files. The first two have the maximum 9, the others are infeasible."""
    (directory := tmp_path / "instances").mkdir()
    for index, minimum in enumerate([1, 2, 4, 5]):
        if name == "cadical":
            text = f"p cnf {minimum} 2\n1 0\n{minimum if minimum < 4 else -1} 0\n"
            (directory / f"{index}.cnf").write_text(text)
        elif name == "cpsat":
            model = importlib.import_module("ortools.sat.python.cp_model").CpModel()
            x, y = model.new_int_var(0, 9, "x"), model.new_int_var(0, 9, "y")
            model.add(2 * x + 2 * y <= 7)
            model.add(x + y >= minimum)
            model.maximize(3 * x + 2 * y)
            model.export_to_file(str(directory / f"{index}.pb{'.txt' * (index % 2)}"))
        else:
            (directory / f"{index}.lp").write_text(LP_TEMPLATE.format(minimum=minimum))
    return sorted(directory.iterdir())


def get_extreme_config(module, index):
    """Return the first (`index=0`) or last (`index=-1`) value of every parameter."""
    return {
        key: (p.values if hasattr(p, "values") else (p.low, p.high))[index]
        for key, p in module.study.space.items()
    }


@pytest.mark.parametrize("name", PACKAGES)
def test_missing_solver_is_named(name, monkeypatch):
    monkeypatch.setenv("PATH", "")
    for key in ["ortools.sat", *filter(None, PACKAGES.values())]:
        monkeypatch.setitem(sys.modules, key, None)
    monkeypatch.setattr(sys, "path", sys.path.copy())
    with pytest.raises(RacingError, match=f"This study needs .* install {PACKAGES[name] or name}"):
        load_study(ROOT / f"studies/{name}.py")


def test_answers_on_feasible_and_infeasible_files(name, module, files):
    answers = [module.load_instance(file)[1] for file in files]
    if name == "cadical":
        assert answers == 2 * ["satisfiable"] + 2 * ["unsatisfiable"]
    else:
        assert answers[:2] == 2 * [(9, 9) if name == "cpsat" else (-9, -9)]
        assert all(lower == upper >= 1e20 for lower, upper in answers[2:])


@pytest.mark.parametrize("index", [0, -1])
def test_solver_accepts_the_bounds_of_the_space(module, files, index):
    config, loaded = get_extreme_config(module, index), module.load_instance(files[0])
    outcome = module.study.target(config, loaded, 2**31 - 1, run=RunInfo(0, 0, 1, None))
    assert outcome.status is Status.OK
    assert outcome.get_value(module.study.objective.metric) < 1


@pytest.mark.slow
def test_generated_instance_is_solved_and_a_bound_stops_the_run(name, module):
    metric = module.study.objective.metric
    metrics, answer = module.solve_instance({}, 6, 1, module.CUTOFF)
    assert metrics[metric] < module.CUTOFF
    assert answer == "unsatisfiable" if name == "cadical" else metrics["gap"] <= 1e-4
    bound = metrics[metric] / 20
    capped = module.study.target(module.DEFAULT, (6, answer), 1, run=RunInfo(0, 0, bound, None))
    assert capped.status is Status.OK
    assert capped.get_value(metric) >= bound
    assert module.solve_instance({}, 6, 1, bound)[1] != answer
    if metric == "effort":  # also shows that `DEFAULT` is the solver's own
        assert module.solve_instance(module.DEFAULT, 6, 1, math.inf)[0][metric] == metrics[metric]


def test_scip_bound_that_is_exceeded_during_a_restart():
    pytest.importorskip("pyscipopt")
    config = {
        "presolving/maxrounds": 0,
        "separating/maxroundsroot": 10,
        "heuristics/rens/freq": -1,
        "heuristics/alns/freq": -1,
    }
    solve_instance = importlib.import_module("studies.scip").solve_instance
    metrics, (lower, upper) = solve_instance(config, 46, 435793502, 0.01403)
    assert metrics["effort"] >= 0.01403
    assert lower < upper


def test_wrong_answer_on_one_instance_never_wins(name, module, monkeypatch):
    right, wrong = ("satisfiable", "unsatisfiable") if name == "cadical" else ((5, 5), (6, 6))

    def solve_instance(config, instance, seed, limit):
        is_faulty = config.get("faulty", False)
        metrics = dict.fromkeys(["effort", "cpu_seconds"], 0.01 if is_faulty else 0.5)
        return metrics, wrong if is_faulty and instance == 2 else right

    monkeypatch.setattr(module, "solve_instance", solve_instance)
    monkeypatch.setattr(module, "DEFAULT", {"faulty": False})
    options = {"space": {"faulty": Choice([False, True])}, "default": {"faulty": False}}
    study = dataclasses.replace(module.study, **options, train=range(3), test=(), budget=40)
    result = tune(study, workers=0, seed=1)
    assert result.survivors == [{"faulty": False}]
    assert "contradict" in str(result.failures)


def test_solver_reads_the_printed_parameters(name, module, files, tmp_path):
    config = get_extreme_config(module, 0)
    switches = module.study.target.format_switches(config)
    (file := tmp_path / "winner.set").write_text("\n".join(switches) + "\n")
    if name == "cadical":
        output = subprocess.run(["cadical", *switches, files[0]], capture_output=True, text=True)
        assert output.returncode == 10
        assert "--restartint=1 " in output.stdout
    elif name == "cpsat":
        parameters = module.text_format.Parse(file.read_text(), type(module.PARAMETERS)())
        assert (parameters.cp_model_presolve, parameters.restart_period) == (False, 5)
    elif name == "highs":
        solver = module.highspy.Highs()
        solver.readOptions(str(file))
        assert {key: solver.getOptionValue(key)[1] for key in config} == config
    else:
        model = module.Model()
        model.readParams(str(file))
        assert {key: model.getParam(key) for key in config} == config


@pytest.mark.slow
def test_example_tunes_on_a_directory(name, files, tmp_path, monkeypatch, capsys):
    file = tmp_path / f"{name}.py"
    assert CliRunner().invoke(main, ["init", str(file), "--example", name]).exit_code == 0
    file.write_text(file.read_text().replace("str | None = None", 'str | None = "instances"'))
    options = ["--budget", 20, "--workers", 1, "--out", "run", "--json"]
    process = run_race("tune", file, *options, cwd=tmp_path)
    assert process.returncode == 0, process.stderr
    result = json.loads(process.stdout)
    assert result["failures"] == []
    assert result["validation"]["instances"] == [f"instances/{f.name}" for f in files[1::2]]
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "argv", [file.name, "run"])
    runpy.run_path(str(file), run_name="__main__")
    assert capsys.readouterr().out.split() == result["switches"]


def test_benchmark_reports_the_ratio_of_totals():
    runs = [[{"cpu_seconds": seconds} for seconds in row] for row in ([1, 3, 8], [1, 1, 2])]
    assert ready_studies.format_gain(runs, "cpu_seconds").startswith("3.00 (")
