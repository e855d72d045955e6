"""The importable contract, on the built-in methods and on a method of another package."""

import json
import sys
from dataclasses import dataclass

import pytest
from click.testing import CliRunner

import racing
from racing import FRace, Real, Study, tune
from racing.cli import main
from racing.methods.race import Race
from racing.methods.registry import list_method_names, switch_method
from racing.methods.rules import Rules
from racing.testing import MethodContract


@dataclass(frozen=True)
class KingOfTheHill(Rules):
    """The example in the manual of release 0.1.0, unchanged."""

    def search(self, search):
        rows, best = search.rows(), []
        while True:
            while search.affordable() >= 4 * self.first_test and (new := search.draw(3)):
                best = Race(search, best + new, rows, self, patience=2).run()[:1]
            yield best


class TestBuiltInMethods(MethodContract):
    """The fixture `method` of conftest.py names all three."""

    @pytest.mark.slow
    def test_workers_do_not_affect_runs(self, method):
        super().test_workers_do_not_affect_runs(method)

    @pytest.mark.parametrize("deterministic", [False, True])
    def test_budget_of_ten_runs_holds(self, method, deterministic):
        self.test_runs_are_allowed_distinct_and_within_budget(method, 10, deterministic)


@pytest.mark.slow
class TestKingOfTheHill(MethodContract):
    @pytest.fixture
    def method(self):
        return KingOfTheHill()


def test_manual_example_finds_optimum():
    method = KingOfTheHill()
    study = Study(lambda c, i, s: c["x"], {"x": Real(0, 1)}, [0], budget=300, method=method)
    assert tune(study, workers=0).best["x"] < 0.1


PLUGIN_SOURCE = """
from tests.methods.test_contract import KingOfTheHill

class PluginMethod(KingOfTheHill):
    pass
"""


@pytest.fixture
def installed_plugin(tmp_path, monkeypatch):
    metadata = tmp_path / "site/hill-1.0.dist-info"
    metadata.mkdir(parents=True)
    (metadata / "METADATA").write_text("Metadata-Version: 2.1\nName: hill\nVersion: 1.0\n")
    (metadata / "entry_points.txt").write_text("[racing.methods]\nhill = hill:PluginMethod\n")
    (metadata.parent / "hill.py").write_text(PLUGIN_SOURCE)
    monkeypatch.syspath_prepend(metadata.parent)
    yield
    sys.modules.pop("hill", None)


@pytest.mark.usefixtures("installed_plugin")
def test_entry_point_adds_method_option(tmp_path):
    file = tmp_path / "study.py"
    file.write_text(
        "from racing import Real, Study\n"
        "study = Study(lambda c, i, s: c['x'], {'x': Real(0, 1)}, [0], budget=300)\n"
    )
    options = ["--method", "hill", "--workers", "0", "--json", "--out", str(tmp_path / "run")]
    invocation = CliRunner().invoke(main, ["tune", str(file), *options], catch_exceptions=False)
    assert invocation.exit_code == 0, invocation.output
    assert json.loads(invocation.stdout)["best"]["x"] < 0.1
    assert racing.load(tmp_path / "run").experiment.method_name == "PluginMethod"


@pytest.mark.usefixtures("installed_plugin")
def test_plugin_is_listed_and_keeps_shared_settings():
    assert list_method_names() == ["screen", "iterated", "frace", "hill"]
    assert switch_method(FRace(first_test=7), "hill").first_test == 7
    with pytest.raises(racing.RacingError, match="Did you mean 'hill'"):
        switch_method(None, "hil")
