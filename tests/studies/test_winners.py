import importlib
import json
import tomllib

import pytest
from click.testing import CliRunner

import controllers
import racing
from solvers import qap, sat
from solvers.commands import solve
from studies import winners
from tests.fixtures import ROOT

pytestmark = pytest.mark.slow

PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
EXAMPLES = PROJECT["entry-points"]["racing.examples"]
EXTERNAL_SOLVERS = {"cadical", "cpsat", "highs", "scip"}  # their studies tune no controller


def tune_space(space, target=lambda config, instance, seed: len(str(config))):
    """Leave a run directory `run` for `space`, without running a solver."""
    study = racing.Study(target=target, space=space, train=range(3), budget=40)
    return racing.tune(study, workers=0, out="run").best


def invoke_solve(*arguments):
    return CliRunner().invoke(solve, list(map(str, arguments)), catch_exceptions=False)


@pytest.fixture(autouse=True)
def formula_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "a.cnf").write_text("p cnf 2 3\n1 0\n-1 0\n1 2 0\n")
    return tmp_path / "a.cnf"


@pytest.mark.parametrize("name", sorted(EXAMPLES.keys() - EXTERNAL_SOLVERS))
def test_the_winner_of_every_bundled_study_solves_a_file(name, shared, formula_file, monkeypatch):
    monkeypatch.setenv("RACE_DATA", str(shared / "data"))
    module = importlib.import_module(EXAMPLES[name])
    best = tune_space(module.study.space)
    if name in ("vigilance", "qap_controller"):
        file = shared / "data/qaplib/nug20.dat"
        solver, instance = qap.Memetic(generations=20), qap.read(file)
    else:
        solver_class = sat.CrossoverEA if name == "blacksmith" else sat.LocalSearchEA
        file, solver, instance = formula_file, solver_class(steps=20), sat.read(formula_file)
    report = json.loads(invoke_solve(file, "--winner", "run", "--steps", 20, "--json").stdout)
    expected = solver.run(instance, module.build_controller(best))
    assert (report["settings"], report["shares"]) == (best, expected.shares)


def test_a_study_file_builds_the_controller_and_settings_apply_on_top(formula_file, tmp_path):
    best = tune_space({"c": racing.Real(1, 2)})
    assert "give --study FILE" in invoke_solve(formula_file, "--winner", "run").stderr
    arguments = formula_file, "--winner", "run", "--study", "own.py"
    for source, message in [
        ("", "own.py defines no function build_controller"),
        ("build_controller = lambda config: config['x']", "no key 'x'"),
        ("build_controller = dict", "must be an instance of Controller"),
    ]:
        (tmp_path / "own.py").write_text(source)
        assert message in invoke_solve(*arguments).stderr
    (tmp_path / "own.py").write_text(
        "import controllers\n"
        "build_controller = lambda config: controllers.preset('mab', scale=config['c'])"
    )
    choice = winners.load_winner(tmp_path / "run", tmp_path / "own.py")
    assert choice.controller == controllers.preset("mab", scale=best["c"])
    report = json.loads(invoke_solve(*arguments, "--set", "per=work", "--json").stdout)
    assert report["settings"] == best | {"per": "work"}


def test_a_directory_without_a_run_is_an_error(formula_file):
    result = invoke_solve(formula_file, "--winner", ".")
    assert result.exit_code == 1
    assert "cannot read a winner from ." in result.stderr


def test_an_interrupted_run_has_no_winner(formula_file):
    def interrupt(config, instance, seed):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        tune_space({"c": racing.Real(1, 2)}, interrupt)
    result = invoke_solve(formula_file, "--winner", "run")
    assert result.exit_code == 1
    assert "run has no winner yet" in result.stderr
