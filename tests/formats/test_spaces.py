import itertools
import json
import sys

import pytest
from optuna.distributions import CategoricalDistribution, FloatDistribution, IntDistribution

from racing import Choice, Integer, Real, read_space
from racing.errors import StudyError


@pytest.fixture
def cs():
    return pytest.importorskip("ConfigSpace")


def test_optuna_distributions():
    space, default = read_space(
        {
            "rule": CategoricalDistribution([None, "a", 2]),
            "rate": FloatDistribution(0.1, 1, log=True),
            "share": FloatDistribution(0, 1, step=0.1),
            "size": IntDistribution(1, 64, log=True),
        }
    )
    assert default is None
    assert dict(space) == {
        "rule": Choice([None, "a", 2]),
        "rate": Real(0.1, 1, log=True),
        "share": Real(0, 1, step=0.1),
        "size": Integer(1, 64, log=True),
    }


@pytest.mark.parametrize(
    ("source", "message"),
    [({"x": (0, 1)}, "'x'.*not an Optuna"), (3, "takes a path"), ("none.pcs", "no file")],
)
def test_invalid_sources(source, message):
    with pytest.raises(StudyError, match=message):
        read_space(source)


@pytest.mark.parametrize("form", ["object", "json", "yaml"])
def test_configspace_rules_allow_the_same_configurations(cs, form, tmp_path):
    mode, level = cs.Categorical("my-mode", ["a", "b"]), cs.OrdinalHyperparameter("lv", [9, 1, 5])
    n, m, child = cs.Integer("n", (0, 3), default=0), cs.Integer("m", (0, 3)), cs.Constant("c", "z")
    source = cs.ConfigurationSpace()
    source.add(mode, level, n, m, child)
    both = cs.AndConjunction(
        cs.GreaterThanCondition(child, level, 1), cs.InCondition(child, n, [1])
    )
    source.add(cs.OrConjunction(both, cs.NotEqualsCondition(child, mode, "a")))
    source.add(cs.ForbiddenGreaterThanRelation(n, m))
    source.add(
        cs.ForbiddenAndConjunction(cs.ForbiddenInClause(level, [1]), cs.ForbiddenEqualsClause(m, 3))
    )
    if form != "object":
        getattr(source, f"to_{form}")(tmp_path / f"space.{form}")
    space, default = read_space(source if form == "object" else tmp_path / f"space.{form}")
    assert default == dict(source.get_default_configuration())
    expected = [
        {"my-mode": a, "lv": b, "n": c, "m": d} | ({"c": "z"} if a == "b" or b * c == 5 else {})
        for a, b, c, d in itertools.product("ab", [9, 1, 5], range(4), range(4))
        if c <= d and (b, d) != (1, 3)
    ]
    configs = list(map(space.get_config, space.list_grid()))
    assert len(configs) == len(expected)
    assert all(config in configs for config in expected)


def test_a_relation_between_choices(cs):
    source = cs.ConfigurationSpace()
    pair = cs.Categorical("a", ["1"]), cs.Categorical("b", ["2", "1"])
    source.add(*pair, cs.ForbiddenEqualsRelation(*pair))
    space, _ = read_space(source)
    assert list(map(space.get_config, space.list_grid())) == [{"a": "1", "b": "2"}]


def test_priors_are_named(cs):
    source = cs.ConfigurationSpace()
    source.add(cs.Float("x", (0, 1), distribution=cs.Normal(0.5, 0.1)))
    source.add(cs.Categorical("w", ["a", "b"], weights=[1, 3]))
    with pytest.warns(UserWarning, match="of w, x have no effect"):
        assert read_space(source)[0]["x"] == Real(0, 1)


def test_a_dropped_field_is_named(cs, tmp_path):
    item = {"type": "uniform_int", "name": "n", "lower": 0, "upper": 8, "q": 2, "default": 2}
    (file := tmp_path / "space.json").write_text(json.dumps({"hyperparameters": [item]}))
    with pytest.warns(UserWarning, match="'q'"):
        assert read_space(file)[1] == {"n": 2}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"hyperparameters": [], "condition": []}', "Did you mean 'conditions'"),
        ('{"hyperparameters": [{"type": "other"}]}', "other"),
        ("{\n,}", "line 2"),
        ("[]", "mapping"),
        ("{}", "dict of parameters"),
        ("[" * 5000, "RecursionError"),
    ],
    ids=lambda text: text[:20],
)
def test_invalid_configspace_files(cs, tmp_path, text, message):
    (file := tmp_path / "space.json").write_text(text)
    with pytest.raises(StudyError, match=f"space.json.*{message}"):
        read_space(file)


def test_a_missing_extra_is_named(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "ConfigSpace", None)
    (file := tmp_path / "space.json").write_text("{}")
    with pytest.raises(StudyError, match=r"racing\[configspace\]"):
        read_space(file)
