import dataclasses
import importlib

import pytest

import controllers
from racing import tune

pytestmark = pytest.mark.slow


@pytest.fixture
def excodymab(shared, monkeypatch):
    monkeypatch.setenv("RACE_DATA", str(shared / "data"))
    return importlib.import_module("studies.excodymab")


def test_default_equals_the_published_winner(excodymab):
    assert excodymab.build_controller(excodymab.study.default) == controllers.preset("excodymab")


def test_training_and_test_files_are_disjoint(excodymab):
    train, test = (
        {trial.file for trial in trials} for trials in (excodymab.study.train, excodymab.study.test)
    )
    assert len(train) == 7
    assert not train & test


def test_race_eliminates_from_round_11_and_ends_after_round_80(excodymab):
    def compute_cost(config, trial, seed):
        """Two configurations always tie, and all others are worse."""
        return (config["w1"], config["w2"], config["scale"]) != ("E(10)", "I(1)", 7) or (
            config["threshold"] == 5
        )

    study = dataclasses.replace(
        excodymab.study, target=lambda *run: float(compute_cost(*run)), test=()
    )
    result = tune(study, workers=0)
    assert len(result.survivors) == 2
    assert result.evaluations == 7 * (225 * 11 + 2 * 69)
    assert study.budget == 225 * 7 * 80
