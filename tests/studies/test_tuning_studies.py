import json

import pytest

from tests.fixtures import ROOT, run_race

pytestmark = pytest.mark.slow


def tune_bundled_study(name, budget, working_directory):
    """Tune a copy that `race init` writes."""
    assert run_race("init", "--example", name, cwd=working_directory).returncode == 0
    process = run_race("tune", f"{name}.py", "--budget", budget, "--json", cwd=working_directory)
    assert process.returncode == 0, process.stderr
    result = json.loads(process.stdout)
    assert (result["evaluations"] <= budget, result["failures"]) == (True, [])
    return result


def test_quickstart_improves_on_the_published_configuration(tmp_path):
    assert tune_bundled_study("quickstart", 200, tmp_path)["validation"]["helped"]


@pytest.mark.parametrize("name", ["blacksmith", "controller"])
def test_studies_run_on_satlib(name, shared, tmp_path, monkeypatch):
    monkeypatch.setenv("RACE_DATA", str(shared / "data"))
    assert "flat200-11.cnf" in tune_bundled_study(name, 100, tmp_path)["validation"]["instances"]


def test_without_data_a_study_generates_formulas_or_names_race_fetch(tmp_path, monkeypatch):
    monkeypatch.delenv("RACE_DATA", raising=False)
    assert "Warning" not in run_race("check", ROOT / "studies/controller.py", cwd=tmp_path).stdout
    assert "race fetch" in run_race("tune", ROOT / "studies/blacksmith.py", cwd=tmp_path).stderr
