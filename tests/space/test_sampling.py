"""Sampling from spaces in which nearly all configurations are forbidden."""

import itertools

import numpy as np
import pytest

from racing import Choice, Integer, Real
from racing.space import Space
from racing.space.sampling import RandomSampler

pytestmark = pytest.mark.slow


def create_reals(names):
    return {name: Real(0, 1) for name in names}


def sample_checked_points(space, count, known=()):
    known = [space.encode_config(config) for config in known]
    points = RandomSampler(space).sample_points(np.random.default_rng(0), count, known)
    assert len(set(points) - set(known)) == count
    assert all(space.encode_config(space.get_config(point)) == point for point in points)
    return points


def test_an_ordinary_space_uses_rejection_sampling():
    vectors = np.random.default_rng(0).random((200, 2)).tolist()
    expected = [(a, b) for a, b in vectors if a <= b][:50]
    assert sample_checked_points(Space(create_reals("ab"), ["a > b"]), 50) == expected


def test_a_feasible_fraction_of_1e_5_is_sampled_uniformly():
    points = np.array(
        sample_checked_points(Space(create_reals("abcdef"), ["a + b + c + d + e > 0.26"]), 200)
    )
    assert points[:, :5].mean(axis=0) == pytest.approx(0.26 / 6, abs=0.012)  # as Dirichlet's
    assert points[:, 5].std() == pytest.approx(12**-0.5, abs=0.04)


def test_many_rules_are_met_without_a_known_point():
    rules = [f"{low} >= {high}" for low, high in itertools.pairwise("abcdefgh")]
    means = np.mean(sample_checked_points(Space(create_reals("abcdefgh"), rules), 200), axis=0)
    assert means == pytest.approx(np.arange(1, 9) / 9, abs=0.05)  # those of order statistics


def test_walks_from_a_known_point_cover_a_thin_region():
    space = Space(create_reals("ab"), ["abs(a + 2 * b - 1) > 1e-8"])
    points = np.array(sample_checked_points(space, 150, [{"a": 0.5, "b": 0.25}]))
    assert points[:, 0].min() < 0.1 < 0.9 < points[:, 0].max()


def test_walks_respect_conditions():
    parameters = {
        "kind": Choice(["x", "y"]),
        "a": Real(0, 1, when="kind == 'x'"),
        "b": Real(0, 1, when="kind == 'y'"),
        "n": Integer(1, 1000),
    }
    space = Space(parameters, ["a > 0.01", "b > 0.01", "n != 7"])
    assert {point[0] for point in sample_checked_points(space, 40)} == {0, 1}


def test_a_few_points_in_a_grid_too_large_to_list_are_all_found():
    sampler = RandomSampler(Space({name: Integer(0, 2000) for name in "ab"}, ["a + b > 3"]))
    assert len(sampler.sample_points(np.random.default_rng(0), 20, [(0, 0)])) == 9
    assert sampler.may_miss_points


def test_samples_do_not_depend_on_earlier_calls():
    space = Space(create_reals("ab"), ["a > 0.003", "b > 0.003"])
    used_sampler = RandomSampler(space)
    known = used_sampler.sample_points(np.random.default_rng(0), 5, ())
    later = [
        sampler.sample_points(np.random.default_rng(1), 5, known)
        for sampler in (used_sampler, RandomSampler(space))
    ]
    assert later[0] == later[1]
