"""The built-in methods on spaces that are mostly forbidden or rejected."""

import math

import pytest

from racing import FRace, Integer, RacingError, Real, Study, tune
from racing.runs import Outcome, Status
from tests.fixtures import make_bowl_study
from tests.methods.helpers import draw_noise, tune_with_interruptions


def make_narrow_study(method, budget):
    space = {name: Real(0, 1) for name in "abc"}
    options = {"forbidden": [f"{name} > 0.02" for name in space], "method": method}
    return Study(lambda config, *_: config["a"], space, range(20), budget=budget, **options)


@pytest.mark.slow
@pytest.mark.filterwarnings("error:The search ran out")
def test_nearly_forbidden_space_is_tuned_in_full(method):
    result = tune(make_narrow_study(method, 200), workers=0)
    assert result.evaluations >= (120 if isinstance(method, FRace) else 180)
    assert result.best["a"] < 0.004


@pytest.mark.slow
def test_nearly_forbidden_space_resumes_identically(method, tmp_path):
    study = make_narrow_study(method, 100)
    assert tune_with_interruptions(study, tmp_path, 35) == tune(study, workers=0)


def test_running_out_of_candidates_is_reported(method):
    space, options = {"x": Real(0, 1, digits=1)}, {"forbidden": "x > 0.25", "method": method}
    study = Study(lambda config, *_: config["x"], space, range(6), budget=300, **options)
    with pytest.warns(UserWarning, match="new configurations after 3"):
        assert tune(study, workers=0).best == {"x": 0}


def test_space_without_allowed_configuration_is_an_error(method, monkeypatch):
    monkeypatch.setattr("racing.space.sampling._MAX_SEARCH_ATTEMPTS", 100)
    with pytest.raises(RacingError, match="No allowed configuration"):
        tune(make_bowl_study(forbidden="x >= 0", method=method), workers=0)


def test_rejected_configuration_is_excluded(method):
    def target(config, instance, seed):
        return Outcome(Status.REJECTED) if (config["n"], instance) == (0, 1) else config["n"]

    study = Study(target, {"n": Integer(0, 5)}, range(3), budget=200, method=method)
    assert tune(study, workers=0).best == {"n": 1}


@pytest.mark.parametrize("seed", range(5))
def test_feasible_winner_is_found_if_nine_tenths_are_rejected(method, seed):
    def target(config, instance, seed):
        if config["x"] < 0.9:
            return Outcome(Status.REJECTED, math.inf)
        return config["y"] + draw_noise(0.1, config, seed)

    study = Study(target, {"x": Real(0, 1), "y": Real(0, 1)}, range(20), budget=120, method=method)
    assert tune(study, seed=seed, workers=0).best["x"] >= 0.9
