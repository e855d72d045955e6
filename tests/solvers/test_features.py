import numpy as np
import pytest

from solvers import features
from tests.solvers.naive_features import compute_parent_features, compute_population_features

pytestmark = pytest.mark.slow


@pytest.fixture
def state():
    return np.zeros(features.COUNT)


def test_population_and_parents_match_their_definitions(state):
    rng = np.random.default_rng(0)
    members, costs = rng.integers(0, 3, (7, 20)), rng.integers(1, 50, 7)
    distances = (members[:, None] != members).mean(axis=2)
    features.set_population(state, costs, distances.sum() / 42, True)
    totals, pairs = distances.sum(axis=1), [(0, 1), (1, 0), (5, 2), (3, 6)]
    for a, b in pairs:
        features.add_parents(state, costs, a, b, distances[a, b], totals[a], totals[b], 0.25)
    assert state[:3] == pytest.approx([1, *compute_population_features(members, costs)])
    expected = np.mean([compute_parent_features(members, costs, *pair) for pair in pairs], axis=0)
    assert state[9:] == pytest.approx(expected)


def test_replacements_keep_the_cost_diversity_current(state):
    rng = np.random.default_rng(1)
    costs, recomputed = rng.integers(0, 9, 6), state.copy()
    features.set_population(state, costs, 0.0, False)
    for member, cost in rng.integers(0, 6, (200, 2)):
        old, costs[member] = costs[member], cost
        features.replace_member(state, costs, old, cost)
        features.set_population(recomputed, costs, 0.0, False)
        assert state == pytest.approx(recomputed)


def test_offspring_are_classed_against_their_parents(state):
    for cost in (40, 80, 100, 200, 250):
        features.add_offspring(state, cost, 200, 100, 50, 0.2)
    assert state[3:9] == pytest.approx([0.2, 0.4, 0.2, 0.4, (0.6 + 0.2) / 5, 0.25 / 5])
    features.decay_offspring(state, 0.0)
    assert not state.any()


@pytest.mark.parametrize(("a", "b", "gap"), [(0, 0, 0), (0, 5, 1), (-4, -2, 0.5), (-3, 3, 1)])
def test_a_gap_is_defined_for_any_costs(a, b, gap):
    assert features.compute_gap(a, b) == gap
