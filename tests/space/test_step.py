import pickle
from collections import Counter

import msgspec
import pytest

from racing import FRace, Integer, IteratedRace, Real, ScreenAndRace, Study, load, tune
from racing.errors import StudyError
from racing.space import Space
from racing.space.conditions import Condition
from racing.space.spec import SpaceSpec, describe_space


@pytest.mark.parametrize(
    ("parameter", "expected"),
    [
        (Real(0, 0.7, step=0.1), [0.0, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7]),
        (Real(-0.15, 0.15, step=0.1), [-0.15, -0.05, 0.05, 0.15]),
        (Real(0, 1, step=1 / 3), [0.0, 1 / 3, 2 / 3, 1.0]),
        (Real(2, 2, step=1), [2.0]),
        (Integer(-3, 9, step=4), [-3, 1, 5, 9]),
    ],
)
def test_steps_are_exact_and_equally_likely(parameter, expected):
    assert repr(list(parameter.list_codes())) == repr(expected)
    count = 10 * len(expected)
    codes = [parameter.from_unit((index + 0.5) / count) for index in range(count)]
    assert Counter(codes) == dict.fromkeys(expected, 10)
    assert [parameter.from_unit(parameter.to_unit(code)) for code in expected] == expected
    assert [parameter.from_unit(0), parameter.from_unit(1)] == [expected[0], expected[-1]]
    assert pickle.loads(pickle.dumps(parameter)) == parameter


def test_a_stepped_real_is_finite():
    space = Space({"x": Real(0, 1, step=0.25), "n": Integer(0, 10, step=5)})
    assert space.is_finite
    assert len(space.list_grid()) == 15
    assert Space({"x": Real(0, 1, step=1e-12)}).list_grid() is None


def test_a_given_value_must_be_a_step():
    assert Real(0, 1, step=0.1).get_code(0.1 + 0.2) == 0.3
    with pytest.raises(StudyError, match=r"nearest value is 0\.3"):
        Real(0, 1, step=0.1).get_code(0.33)
    with pytest.raises(StudyError, match="nearest value is 4"):
        Integer(0, 8, step=4).get_code(3)
    with pytest.raises(StudyError, match="nearest value is 0"):
        Integer(0, 10**12, step=10**12).get_code(1)


@pytest.mark.parametrize(
    ("kind", "options", "message"),
    [
        (Real, {"step": 0}, "positive"),
        (Real, {"step": "1"}, "positive"),
        (Real, {"step": 0.7}, "does not divide"),
        (Real, {"step": 1e12}, "does not divide"),
        (Real, {"step": 1e-20}, "too small"),
        (Real, {"step": 1, "log": True}, "incompatible"),
        (Real, {"step": 1, "digits": 2}, "not both"),
        (Integer, {"step": 0.5}, "integer"),
        (Integer, {"step": 2}, "does not divide"),
        (Integer, {"step": 1, "high": Condition("n")}, "incompatible"),
    ],
)
def test_invalid_steps(kind, options, message):
    with pytest.raises(StudyError, match=message):
        kind(**{"low": 1, "high": 4} | options)


def test_the_spec_stores_a_step_only_if_there_is_one():
    space = Space({"x": Real(0, 1, step=0.1), "n": Integer(0, 8, step=2), "y": Real(0, 1)})
    stored = msgspec.json.encode(describe_space(space))
    assert stored.count(b'"step"') == 2
    assert dict(msgspec.json.decode(stored, type=SpaceSpec).load()) == dict(space)


@pytest.mark.parametrize("method", [FRace(candidates=12), IteratedRace(), ScreenAndRace()])
def test_methods_propose_only_steps(method, tmp_path):
    configs = []

    def target(config, instance, seed):
        configs.append(config)
        return abs(config["x"] - 0.3) + abs(config["n"] - 35) / 100

    space = {"x": Real(0, 1, step=0.1), "n": Integer(5, 95, step=10)}
    study = Study(target, space, range(5), budget=200, method=method)
    result = tune(study, workers=0, out=tmp_path / "run")
    assert {config["x"] for config in configs} <= {index / 10 for index in range(11)}
    assert {config["n"] for config in configs} <= set(range(5, 96, 10))
    assert load(tmp_path / "run").best == result.best
