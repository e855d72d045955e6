import json
from dataclasses import replace

import numpy as np
import pytest

import controllers as c
from controllers.falcon import art

pytestmark = pytest.mark.slow

GRID = np.random.default_rng(9).random((400, 2))


def get_best_operator(features):
    return int(features[0] > 0.5) + int(features[0] > 0.5 and features[1] > 0.5)


def run_planted(controller, steps, rewards=(1, 1, 1)):
    """Run a problem in which the features determine the only operator with a reward."""
    state = controller.start(3, n_features=2)
    for features in np.random.default_rng(0).random((steps, 2)):
        state.observe(features)
        operator = state.select()
        state.update(operator, rewards[operator] * (operator == get_best_operator(features)))
    return state


def collect_selections(rule):
    state, chosen = c.Controller(rule=rule).start(3, n_features=2), []
    for features in GRID:
        state.observe(features)
        chosen.append(state.select())
    return np.array(chosen)


def compute_accuracy(rule):
    return np.mean(collect_selections(rule) == [get_best_operator(features) for features in GRID])


@pytest.fixture(scope="module")
def samples():
    return run_planted(c.Controller(collect=1500), 1600).samples()


def test_samples_pair_each_state_with_its_operator_and_reward(samples):
    assert len(samples) == 1500
    assert (
        samples.rewards == (samples.operators == [*map(get_best_operator, samples.features)])
    ).all()
    assert (samples.next_features[:-1] == samples.features[1:]).all()
    assert len(c.Samples.join([samples, samples])) == 3000


@pytest.mark.parametrize("readout", ["values", "direct"])
def test_training_learns_a_policy_that_depends_on_the_state(samples, readout):
    rule = c.Falcon(readout=readout).train(samples)
    assert compute_accuracy(rule) > 0.9
    assert len(rule.network) < len(samples) / 2


def test_values_readout_avoids_a_dominant_node():
    samples = run_planted(c.Controller(collect=1500), 1500, (1, 0.3, 0.3)).samples()
    assert set(collect_selections(c.Falcon(readout="direct").train(samples))) == {0}
    assert compute_accuracy(c.Falcon().train(samples)) > 0.9


def test_bounded_q_learning_of_one_sample():
    samples = c.Samples([[0.5]], [0], [0.2], [[0.1]], n_operators=1)
    value = 0.5 + 0.5 * (0.2 + 0.9 * 0.5 - 0.5) * (1 - 0.5)
    assert c.Falcon(target="q").train(samples).network.rewards[0] == pytest.approx(
        [value, 1 - value]
    )


def test_online_learning_within_a_node_limit():
    rule = c.Falcon(max_nodes=200)
    learned = rule.after(run_planted(c.Controller(rule=rule), 3000))
    assert len(learned.network) == 200
    assert compute_accuracy(replace(learned, online=False)) > 0.85


def test_perform_mode_does_not_modify_the_network(samples):
    rule = c.Falcon().train(samples)
    after = rule.after(run_planted(c.Controller(rule=rule), 200))
    assert np.array_equal(after.network.states, rule.network.states)


@pytest.mark.parametrize("readout", ["values", "direct"])
def test_only_active_operators_are_selected(samples, readout):
    rule = c.Falcon(readout=readout).train(samples)
    state = run_planted(c.Controller(rule=rule, manager=c.Blacksmith(interval=1000)), 300)
    assert set(np.flatnonzero(state.profile().shares)) == set(state.search.operators)


def learn_in_order(rule, features, operators, rewards):
    state = c.Controller(rule=rule).start(3, n_features=features.shape[1])
    for sample in zip(features, operators, rewards, strict=True):
        art.learn_sample(state.rule.network, *sample)
    return rule.after(state).network


def test_the_same_state_with_another_reward_overwrites_its_node():
    network = learn_in_order(c.Falcon(), np.full((3, 2), 0.3), [0, 1, 0], [1.0, 1.0, 0.0])
    assert network.operators.tolist() == [0, 1]
    assert network.rewards.tolist() == [[0, 1], [1, 0]]


def complement_code(values):
    return np.column_stack([values, 1 - values])


def test_choice_and_template_learning_against_artlib():
    artlib, random = pytest.importorskip("artlib"), np.random.default_rng(0)
    features, rewards = random.random((150, 4)), random.random(150)
    rule = c.Falcon(vigilance=0.7, reward_vigilance=0, learning_rate=0.6)
    rule = replace(rule, contribution=(0.75, 0, 0.25))
    network = learn_in_order(rule, features, [0] * 150, rewards)
    modules = [artlib.FuzzyART(rho=rho, alpha=0.1, beta=0.6) for rho in (0.7, 0.0)]
    oracle = artlib.FusionART(modules, gamma_values=[0.75, 0.25], channel_dims=[8, 2])
    oracle.fit(
        np.hstack([complement_code(features), complement_code(rewards)]), match_tracking="MT~"
    )
    assert network.states == pytest.approx(np.array(modules[0].W))
    assert network.rewards == pytest.approx(np.array(modules[1].W))


def test_match_tracking_against_artlib():
    artlib, random = pytest.importorskip("artlib"), np.random.default_rng(0)
    features, operators = random.random((150, 4)), random.integers(3, size=150)
    rule = c.Falcon(vigilance=0.6, contribution=(1, 0, 0))
    network = learn_in_order(rule, features, operators, np.zeros(150))
    oracle = artlib.SimpleARTMAP(artlib.FuzzyART(rho=0.6, alpha=0.1, beta=1.0))
    oracle.fit(complement_code(features), operators, match_tracking="MT+", epsilon=0.001)
    assert network.states == pytest.approx(np.array(oracle.module_a.W))


def create_random_network(random, n_features, n_operators, spread):
    """Create boxes from points to the whole cube, whose centres lie within `spread`."""
    centres = 0.5 + spread * (random.random((150, n_features)) - 0.5)
    radii = random.choice([0, 0, 1e-4, 0.05, 0.4999, 1], (150, 1))
    states = np.hstack([centres - radii, 1 - centres - radii]).clip(0, 1)
    operators = random.integers(n_operators, size=150)
    return c.Network(states, operators, complement_code(random.random(150)), n_operators)


@pytest.mark.parametrize(("n_features", "n_operators"), [(1, 3), (15, 6), (4, 40), (1000, 2)])
@pytest.mark.parametrize("spread", [1, 1e-3])
@pytest.mark.parametrize("settings", [{}, {"perform_vigilance": 0.8}, {"choice": 1e-9}])
def test_screening_agrees_with_exhaustive_search(n_features, n_operators, spread, settings):
    random = np.random.default_rng(0)
    network = create_random_network(random, n_features, n_operators, spread)
    rule = c.Falcon(network=network, online=False, readout="direct", **settings)
    state = c.Controller(rule=rule).start(n_operators, n_features=n_features)
    for features in 0.5 + spread * (random.random((30, n_features)) - 0.5):
        overlaps = np.minimum(np.r_[features, 1 - features], network.states).sum(axis=1)
        scores = overlaps / (rule.choice + network.states.sum(axis=1))
        scores[overlaps < rule.perform_vigilance * n_features] = -np.inf
        art.read_values(state.rule.network, features)
        for operator, value in enumerate(state.rule.network.values):
            own_scores = np.where(network.operators == operator, scores, -np.inf)
            is_best = np.isfinite(own_scores) & (own_scores >= own_scores.max() - 1e-12)
            assert value in (network.rewards[is_best, 0] if is_best.any() else [0.5])
        if np.isfinite(scores).any():
            state.observe(features)
            best_node = np.argmax(scores + network.rewards[:, 0] / (rule.choice + 1))
            assert state.select() == network.operators[best_node]


def test_a_full_network_replaces_the_least_recently_updated_node():
    features = np.array([[0.1], [0.3], [0.5], [0.1], [0.7], [0.9]])
    network = learn_in_order(c.Falcon(max_nodes=3), features, [0] * 6, [1.0] * 6)
    assert network.states[:, 0].tolist() == [0.1, 0.7, 0.9]


def test_a_saved_rule_makes_the_same_choices(samples, tmp_path):
    rule = c.Falcon(choice=0.01, readout="direct").train(samples)
    rule.save(tmp_path / "rule.json")
    loaded = c.Falcon.load(tmp_path / "rule.json")
    assert replace(loaded, network=None) == replace(rule, network=None)
    assert np.array_equal(collect_selections(loaded), collect_selections(rule))
    with pytest.raises(ValueError, match="does not match n_features=15, n_operators=4"):
        c.Controller(rule=loaded).start(4)


@pytest.mark.parametrize(
    ("corruption", "message"),
    [
        ({"version": 2}, "has version 2"),
        ({"format": "other"}, "format"),
        ({"n_operators": 2}, "integers from 0 to 1"),
        ({"rewards": [[0, 1]]}, "each node needs"),
        ({"settings": {"vigilance": 2}}, r"vigilance must be a number in \[0, 1\]"),
        ({"settings": {"colour": 2}}, "colour"),
    ],
)
def test_corrupt_file_is_rejected(samples, tmp_path, corruption, message):
    path = tmp_path / "rule.json"
    c.Falcon(vigilance=0.5).train(samples).save(path)
    path.write_text(json.dumps(json.loads(path.read_text()) | corruption))
    with pytest.raises(ValueError, match=f"rule.json is not a valid FALCON file.*{message}"):
        c.Falcon.load(path)
