import itertools
import math
import pickle

import numpy as np
import pytest

from racing import Choice, Integer, Ordinal, RacingError, Real
from racing.space import Space
from racing.space.conditions import Condition
from racing.space.sampling import RandomSampler
from tests.fixtures import SPACE, make_bowl_study

TREE = {
    "leaf": Integer(1, 3, when="branch == 'x'"),
    "root": Choice(["a", "b"]),
    "branch": Choice(["x", "y"], when="root == 'b'"),
    "level": Ordinal(["low", "mid", "high"]),
}


def test_the_grid_has_each_active_combination_once():
    space = Space(TREE, ["level > 'low' and leaf == 2"])
    expected = set()
    for leaf, root, branch, level in itertools.product([1, 2, 3], "ab", "xy", TREE["level"].values):
        branch = branch if root == "b" else None
        leaf = leaf if branch == "x" else None
        if not (leaf == 2 and level != "low"):
            expected.add((leaf, root, branch, level))
    actual = [tuple(map(space.get_config(point).get, TREE)) for point in space.list_grid()]
    assert len(actual) == len(expected) == 13
    assert set(actual) == expected
    assert space.list_grid(12) is None


def test_sampling_exhausts_a_finite_space():
    space, rng = Space(TREE), np.random.default_rng(0)
    first = RandomSampler(space).sample_points(rng, 10)
    assert sorted(first + RandomSampler(space).sample_points(rng, 100, first), key=repr) == sorted(
        space.list_grid(), key=repr
    )


def test_inactive_values_do_not_affect_the_point():
    space = Space(SPACE)
    config = {"x": 0.5, "rule": "a", "window": 3}
    assert space.encode_config(config | {"scale": 1}) == space.encode_config(config)


def test_points_round_trip():
    space = pickle.loads(pickle.dumps(Space(SPACE | TREE)))
    for point in RandomSampler(space).sample_points(np.random.default_rng(1), 300):
        assert space.encode_config(space.get_config(point)) == point
        assert space.from_unit(space.to_unit(point)) == pytest.approx(point)


def test_samples_are_uniform_on_the_declared_scale():
    space = Space({"r": Real(0.01, 100, log=True), "i": Integer(1, 4)})
    reals, integers = zip(
        *RandomSampler(space).sample_points(np.random.default_rng(2), 4000), strict=True
    )
    assert np.mean(np.array(reals) < 0.1) == pytest.approx(0.25, abs=0.03)
    assert np.bincount(integers)[1:] / 4000 == pytest.approx([0.25] * 4, abs=0.03)


def test_a_bound_may_follow_another_parameter():
    space = Space({"part": Integer(1, Condition("whole - 1")), "whole": Integer(1, 4)})
    assert sorted(space.list_grid()) == [(1, 2), (1, 3), (1, 4), (2, 3), (2, 4), (3, 4)]


def test_choices_may_be_any_objects():
    values = [None, True, 1, [1, 2], math.sin]
    space = Space({"c": Choice(values), "d": Choice([0], when="c is None")})
    assert [space.get_config(space.encode_config({"c": value}))["c"] for value in values] == values
    assert space.get_config(space.list_grid()[0]) == {"c": None, "d": 0}


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("1 < a <= 2 and b in ('x', 'y')", True),
        ("max(a, 5) ** 2 % 7 == 4", True),
        ("off != 1", None),
        ("not off == 1", None),
        ("off == 1 or a == 2", True),
        ("off == 1 and a == 3", False),
    ],
)
def test_conditions_treat_inactive_parameters_as_unknown(text, value):
    assert Condition(text)({"a": 2, "b": "x"}) is value


@pytest.mark.parametrize(
    ("create", "message"),
    [
        (lambda: Real(2, 1), "above the upper bound"),
        (lambda: Real(0, 1, log=True), "positive"),
        (lambda: Real("0", 1), "finite number"),
        (lambda: Integer(0.5, 3), "integer"),
        (lambda: Integer(-(2**62), 2**62), "too wide"),
        (lambda: Real(-1e308, 1e308), "too wide"),
        (lambda: make_bowl_study(initial={"x": 1}), "list of configurations"),
        (lambda: Choice("abc"), "list of values"),
        (lambda: Choice("a", "b"), r"Choice\(\['a', 'b'\]\)"),
        (lambda: Choice([1, 1.0]), "twice"),
        (lambda: Real(0, 1, when="rule = 'a'"), "not a Python expression"),
        (lambda: Real(0, 1, when="open('f')"), "may only use"),
        (lambda: Real(0, 1, when="a.b == 1"), "may only use"),
        (lambda: Real(0, 1, when="-" * 500 + "a"), "nested"),
        (lambda: Real(0, 1, when="a == 1, b == 2"), "Join conditions with and"),
        (lambda: Real(0, 1, when=" "), "is empty"),
        (lambda: Real(0, 1, when="rule is 'dmab'"), "Use == or !="),
        (lambda: Real(0, 1, when="lambda > 1"), "backticks"),
        (lambda: Space({"rnd-init": Real(0, 1)}, ["rnd-init > 0.5"]), "backticks"),
        (lambda: Space(SPACE, ["rul == 'a'"]), "Did you mean 'rule'"),
        (lambda: Space(SPACE, ["rule in ['a', 'B']"]), "Did you mean 'b'"),
        (lambda: Space({"a": Real(0, 1, when="b"), "b": Real(0, 1, when="a")}), "cycle"),
        (lambda: Space({"a": [1, 2]}), "must be a Real.*a list as Choice"),
        (lambda: make_bowl_study(default={"x": 2, "rule": "a", "window": 1}), "'x'.* outside"),
        (
            lambda: make_bowl_study(default={"x": 1, "rule": "b", "window": 1}),
            "no value for 'scale'",
        ),
        (lambda: make_bowl_study(train=[]), "train is empty"),
        (lambda: make_bowl_study(train="directory"), "list of instances"),
        (lambda: make_bowl_study(train=itertools.count()), "at most 1,000,000"),
        (lambda: make_bowl_study(budget=0.5), "budget"),
        (lambda: make_bowl_study(target=lambda config: 0), r"\(config, instance, seed\)"),
    ],
)
def test_invalid_input_is_rejected(create, message):
    with pytest.raises(RacingError, match=message):
        create()


@pytest.mark.parametrize("name", ["rnd-init", "heuristics/rins", "lambda", "a.b", "it's"])
def test_conditions_accept_any_name_in_backticks(name):
    parameters = {name: Choice(["`on`", "off"]), "n": Integer(1, 2, when=f"`{name}` == '`on`'")}
    space = pickle.loads(pickle.dumps(Space(parameters, [f"`{name}` != 'off' and `n` == 2"])))
    assert list(map(space.get_config, space.list_grid())) == [{name: "`on`", "n": 1}, {name: "off"}]
