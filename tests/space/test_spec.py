import dataclasses
import functools
import math
from fractions import Fraction

import msgspec
import numpy as np
import pytest

import racing
from racing.irace.r_expression import RBound, RCondition
from racing.space import Choice, Integer, Ordinal, Real, Space
from racing.space.conditions import Condition
from racing.space.spec import (
    ExpressionSpec,
    ParameterSpec,
    SpaceSpec,
    convert_to_json_value,
    describe_space,
)


@dataclasses.dataclass(frozen=True)
class Preset:
    padding: str
    pursuit: float


def store_space(space):
    return msgspec.json.decode(msgspec.json.encode(describe_space(space)), type=SpaceSpec)


def decode_values(values):
    spec = store_space(Space({"c": Choice(values)}))
    return [spec.decode_point((index,))["c"] for index in range(len(values))]


def test_a_space_round_trips():
    parameters = {
        "level": Ordinal(["low", "high"]),
        "rate": Real(0.1, 10, log=True, digits=2, when="level > 'low'"),
        "size": Integer(1, 4),
        "part": Integer(1, Condition("size - 1")),
    }
    space = Space(parameters, ["size == 3"])
    spec = store_space(space)
    assert describe_space(spec.load()) == spec
    assert spec.decode_point((0, None, 4, 2)) == {"level": "low", "size": 4, "part": 2}
    for units in np.random.default_rng(0).random((50, 4)).tolist():
        assert spec.load().from_unit(units) == space.from_unit(units)


def test_literals_keep_their_type():
    values = [(1, 2), [1, 2], {1: (2,)}, {"a", "b"}, b"x", math.inf, "inf", None, True, 1, 2j]
    decoded = decode_values(values)
    assert decoded == values
    assert list(map(type, decoded)) == list(map(type, values))


@pytest.mark.parametrize(
    "values",
    [
        [Preset("x" * 300, 0.3), Preset("x" * 300, 0.9)],
        [object(), object()],
        [lambda: 1, lambda: 2],
        [math.sin, "sin"],
        [functools.partial(store_space, 1), functools.partial(store_space, 2)],
        [np.arange(2000), np.where(np.arange(2000) == 1000, 0, np.arange(2000))],
    ],
)
def test_objects_are_stored_as_distinct_texts_that_encode_again(values):
    decoded, choice = decode_values(values), Choice(values)
    assert decoded[0] != decoded[1]
    assert "0x" not in "".join(decoded)
    assert list(map(choice.get_code, decoded)) == [0, 1]


def test_texts_are_complete_and_independent_of_hash_order():
    assert convert_to_json_value(Preset("x" * 300, 0.9)).endswith("pursuit=0.9)")
    assert convert_to_json_value(frozenset("cba")) == "frozenset({'a', 'b', 'c'})"


def test_r_expressions_are_left_out_and_bounds_come_from_points():
    parameters = {
        "n": Integer(1, 9),
        "m": Integer(1, RBound("n", ["n"]), when=RCondition("n > 1", ["n"])),
    }
    spec = store_space(Space(parameters, [RCondition("n == 5", ["n"])]))
    assert spec.forbidden == [ExpressionSpec("n == 5", "r")]
    loaded = spec.load([(1, None), (4, 2), (8, 6)])
    assert (loaded["m"], loaded.forbidden) == (Integer(2, 6), [])


def test_a_condition_on_objects_is_left_out():
    parameters = {"c": Choice([Fraction(1), Fraction(2)]), "x": Real(0, 1, when="c == 1")}
    assert store_space(Space(parameters)).load()["x"] == Real(0, 1)


def test_a_spec_of_format_1_loads():
    condition = ExpressionSpec("c %in% 1", None)
    parameters = [
        ParameterSpec("c", "choice", values=["f", "f", [1, 2]]),
        ParameterSpec("x", "real", condition, low=0.0, high=condition),
    ]
    spec = SpaceSpec(parameters, [condition])
    assert spec.load([(0, 0.5)])["c"].values == ("f [0]", "f [1]", [1, 2])
    assert spec.decode_point((1, 0.5)) == {"c": "f [1]", "x": 0.5}


@pytest.mark.slow
def test_a_loaded_winner_is_valid_as_default(tmp_path):
    presets = [Preset("x" * 300, 0.9), Preset("x" * 300, 0.3)]
    space = {"preset": Choice(presets), "shape": Choice([(2, 2), (1, 2)])}
    study = racing.Study(lambda c, *_: c["preset"].pursuit + c["shape"][0], space, [1], budget=40)
    racing.tune(study, workers=0, out=tmp_path)
    best = racing.load(tmp_path).best
    assert best == {"preset": repr(presets[1]), "shape": (1, 2)}
    assert dataclasses.replace(study, default=best).experiment.default_point == (1, 1)
