from collections import deque
from itertools import groupby

import numpy as np
import pytest

import controllers as c
from tests.controllers.helpers import estimate_probabilities, run_steps, start_rule

pytestmark = pytest.mark.slow


def test_fixed_weights():
    assert estimate_probabilities(start_rule(c.FixedWeights([1, 0, 3]), 3)) == pytest.approx(
        [0.25, 0, 0.75], abs=0.01
    )


@pytest.mark.parametrize(
    ("rule", "expected"),
    [
        (c.ProbabilityMatching(floor=0.1), 0.1 + 0.5 * np.arange(1, 6) / 15),
        (c.AdaptivePursuit(floor=0.1), [0.1, 0.1, 0.1, 0.1, 0.6]),
        (c.AdaptivePursuit(floor=0.1, pursuit=1), [0.1, 0.1, 0.1, 0.1, 0.6]),
        (c.APGain(floor=0.1, period=4000), 0.1 + 0.5 * np.arange(1, 6) / 15),
    ],
)
def test_limits_on_the_mean_rewards_of_thierens(rule, expected):
    state = start_rule(rule, 5)
    run_steps(state, lambda operator: operator + 1, 3000)
    assert estimate_probabilities(state) == pytest.approx(expected, abs=0.012)


def test_one_step_of_pursuit():
    state = start_rule(c.AdaptivePursuit(floor=0.05, pursuit=0.3), 4)
    state.update(2, 9.0)
    assert estimate_probabilities(state) == pytest.approx([0.19, 0.19, 0.43, 0.19], abs=0.012)


def test_matching_is_uniform_without_any_quality():
    state = start_rule(c.ProbabilityMatching(adaptation=1, exploration=0), 3)
    run_steps(state, lambda operator: 0, 3)
    assert estimate_probabilities(state) == pytest.approx([1 / 3] * 3, abs=0.012)


def test_apgain_resets_in_each_period():
    chosen = run_steps(start_rule(c.APGain(exploration=0), 3), lambda operator: operator == 1, 400)
    for period in chosen.reshape(2, 200):
        assert set(period[:50]) == {0, 1, 2}
        assert set(period[50:]) == {1}


def assert_selects_highest_bound(state, scale, values, pull_counts):
    with np.errstate(divide="ignore", invalid="ignore"):
        bounds = values + scale * np.sqrt(np.log(max(pull_counts.sum(), 1)) / pull_counts)
    bounds[pull_counts == 0] = np.inf
    arm = state.select()
    assert bounds[arm] == pytest.approx(bounds.max())
    return arm


@pytest.mark.parametrize(
    ("rule", "sign"),
    [(c.UCB(scale=2), 0), (c.DMAB(scale=2), 1), (c.DMAB(scale=2, detect="rise"), -1)],
)
def test_ucb_and_page_hinkley_match_the_formulas(rule, sign):
    state, random, restarts = start_rule(rule, 4), np.random.default_rng(0), 0
    pull_counts, means, m, peak = table = np.zeros((4, 4))
    for step in range(600):
        arm = assert_selects_highest_bound(state, 2, means, pull_counts)
        reward = (arm + step // 100) % 4 + random.random()
        state.update(arm, reward)
        pull_counts[arm] += 1
        means[arm] += (reward - means[arm]) / pull_counts[arm]
        m[arm] += sign * (reward - means[arm]) + 0.15
        peak[arm] = max(peak[arm], m[arm])
        if peak[arm] - m[arm] > 1:
            table[:], restarts = 0, restarts + 1
    assert (restarts > 0) == (sign != 0)


def test_sliding_mab_matches_the_formulas():
    state, random = start_rule(c.SlidingMAB(window=20), 3), np.random.default_rng(0)
    pull_counts, values, last = np.zeros((3, 3))
    for step in range(1, 300):
        arm = assert_selects_highest_bound(state, 1, values, pull_counts)
        state.update(arm, reward := random.random() * (arm + 1))
        decay_factor, n = 20 / (20 + step - last[arm]), pull_counts[arm]
        values[arm] = decay_factor * values[arm] + reward / (n + 1)
        pull_counts[arm], last[arm] = n * (decay_factor + 1 / (n + 1)) or 1, step


def compute_naive_credits(rule, window, n_arms):
    credits, height = np.zeros((2, n_arms))
    if isinstance(rule, c.FRRMAB):
        for arm, reward in window:
            credits[arm] += reward
        return credits * rule.decay ** (credits[:, None] < credits).sum(axis=1)
    weights = iter([rule.decay**rank * (rule.window - rank) for rank in range(rule.window)])
    for _, tied in groupby(sorted(window, key=lambda entry: -entry[1]), lambda entry: entry[1]):
        arms = [arm for arm, _ in tied]
        weight = sum(next(weights) for _ in arms)
        up = np.bincount(arms, minlength=n_arms) * weight / len(arms)
        credits += (weight - up) * (height + up / 2)
        height += up
    return credits if isinstance(rule, c.AUC) else height


@pytest.mark.parametrize("decay", [0.5, 1])
@pytest.mark.parametrize("rule_class", [c.SumOfRanks, c.AUC, c.FRRMAB])
def test_window_bandits_match_naive_rank_credits(rule_class, decay):
    rule, random = rule_class(scale=0.3, window=12, decay=decay), np.random.default_rng(0)
    state, window = start_rule(rule, 4), deque(maxlen=12)
    for _ in range(300):
        credits = compute_naive_credits(rule, window, 4)
        values = credits / (credits.sum() or 1)
        assert state.rule.bounds.value == pytest.approx(values, abs=1e-9)
        pull_counts = np.bincount([arm for arm, _ in window], minlength=4)
        arm = assert_selects_highest_bound(state, 0.3, values, pull_counts)
        window.append((arm, float(random.integers(4))))
        state.update(*window[-1])


def test_frrmab_follows_rewards_that_shrink_by_many_orders():
    rule, random = c.FRRMAB(window=12), np.random.default_rng(0)
    state, window = start_rule(rule, 2), deque(maxlen=12)
    for step, size in enumerate(np.geomspace(1e6, 1e-30, 1000)):
        window.append((step % 2, size * random.random()))
        state.update(*window[-1])
        credits = compute_naive_credits(rule, window, 2)
        assert state.rule.bounds.value == pytest.approx(credits / credits.sum(), abs=1e-4)


def test_mab2_matches_equation_7_2():
    state, random = start_rule(c.MAB2(), 6), np.random.default_rng(0)
    rewards, idle = np.zeros((2, 6))
    for _ in range(300):
        scores, arm = rewards + 2 * np.exp(0.2 * idle - 0.2 * 1.5 * 6), state.select()
        assert scores[arm] == pytest.approx(scores.max())
        rewards[arm] = random.random()
        state.update(arm, rewards[arm])
        idle += 1
        idle[arm] = 0


def run_m2d(quality, diversity, explorer=2):
    state, chosen = start_rule(c.MAB2Stuck(), 3), []
    for step in range(300):
        chosen.append(arm := state.select())
        levels = {"quality_level": quality(step), "diversity_level": diversity(step)}
        state.update(arm, arm == 0, diversity=0.1 if arm == explorer else -0.1, **levels)
    return chosen


def test_m2d_selects_only_explorers_while_stuck():
    chosen = run_m2d(lambda step: 0.9, lambda step: 0.1)
    assert set(chosen[100:200]) == {2}
    assert set(chosen[90:100]) == set(chosen[200:210]) == {0, 1, 2}


def test_m2d_stops_escaping_once_diversity_has_risen():
    chosen = run_m2d(lambda step: 0.9, lambda step: 0.1 if step < 120 else 0.2)
    assert set(chosen[100:121]) == {2}
    assert set(chosen[121:131]) == {0, 1, 2}


@pytest.mark.parametrize(("rise", "explorer"), [(0.001, 2), (0, None)])
def test_m2d_does_not_escape_while_improving_or_without_explorers(rise, explorer):
    chosen = run_m2d(lambda step: step * rise, lambda step: 0.1, explorer)
    assert set(chosen[100:110]) == {0, 1, 2}


def test_q_learning_matches_the_formula_and_carries_over():
    rule, random = c.QLearning(learning_rate=0.2), np.random.default_rng(0)
    state, table, last = start_rule(rule, 2), np.zeros((18, 2)), None
    for _ in range(500):
        restart, diversity, improving = random.integers([2, 3, 3])
        state.observe([restart, diversity / 2, 0, 0, improving / 4] + [0] * 10)
        row, arm = 9 * restart + 3 * diversity + improving, state.select()
        if last:
            table[last[:2]] += 0.2 * (last[2] + 0.9 * table[row].max() - table[last[:2]])
        last = (row, arm, float(arm == restart))
        state.update(arm, last[2])
    assert start_rule(rule.after(state), 2).rule.table == pytest.approx(table)
