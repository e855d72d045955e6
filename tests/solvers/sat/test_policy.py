import pickle
from itertools import pairwise

import numpy as np
import pytest
from scipy.special import softmax

import controllers as c
from controllers.rules.roles import DIVERSIFICATION, LOCAL_SEARCH, MERGE
from solvers.sat.policy import budget_statistics, features, layout
from solvers.sat.policy.rule import Policy, get_layer_sizes

pytestmark = pytest.mark.slow

ROLES = (LOCAL_SEARCH, MERGE, DIVERSIFICATION)
SEARCH, MERGE_OPERATOR, DIVERSIFY = range(3)


def create_random_policy(roles=ROLES):
    sizes = get_layer_sizes(len(roles))
    random = np.random.default_rng(0)
    return Policy(roles, [random.normal(0, m**-0.5, (m, n)) for m, n in pairwise(sizes)])


def start_policy(policy, n_members=3):
    return c.Controller(rule=policy).start(len(policy.roles), n_members=n_members)


def run_random_steps(state, steps, max_cost=10, seed=0):
    """Give random feedback, and yield each step's member and cost."""
    random, n_members = np.random.default_rng(seed), state.search.n_members
    costs = random.integers(max_cost, size=n_members)
    for step in range(steps):
        state.focus(*random.integers(n_members, size=2))
        operator, member, work = state.select(), random.integers(n_members), random.integers(1, 4)
        if work > 1:
            costs[member] = random.integers(max_cost)
        state.focus(member)
        state.update(
            operator,
            diversity=random.normal(0, 0.01),
            work=work * max_cost if work > 1 else 1,
            quality_level=random.random(),
            diversity_level=random.random(),
            progress=(step + 1) / steps,
            cost=costs[member],
        )
        yield member, costs[member]


def get_inputs(state):
    history_size, step_size = features.get_input_sizes(state.search.n_arms)
    return np.r_[state.rule.history_inputs[:history_size], state.rule.step_inputs[:step_size]]


def compute_naive_scores(policy, units):
    for weights in policy.weights[:-1]:
        units = np.r_[1, np.maximum(units @ weights, 0)[1:]]
    return units @ policy.weights[-1]


@pytest.mark.parametrize("n_operators", [1, 3, 6, 16])
def test_the_scores_are_those_of_a_plain_network(n_operators):
    policy = create_random_policy((ROLES * 6)[:n_operators])
    state = start_policy(policy)
    for _ in run_random_steps(state, 50):
        expected = compute_naive_scores(policy, get_inputs(state))
        assert state.rule.scores[:n_operators] == pytest.approx(expected, abs=1e-4)


def test_selection_probabilities_are_the_softmax_of_the_scores():
    policy = create_random_policy()
    policy.weights[-1][:] = 0
    policy.weights[-1][0] = scores = [2.0, -1.5, 0.5]
    state = start_policy(policy)
    shares = np.bincount([state.select() for _ in range(100_000)]) / 100_000
    assert shares == pytest.approx(softmax(scores), abs=0.004)


@pytest.mark.parametrize(("n_members", "max_cost"), [(1, 3), (3, 10), (40, 10), (3, 10**9)])
def test_running_counts_are_consistent_and_inputs_are_bounded(n_members, max_cost):
    state, costs, best_cost = start_policy(create_random_policy(), n_members), {}, np.inf
    statistics = state.rule.features
    for member, cost in run_random_steps(state, 1000, max_cost):
        costs[member], best_cost = cost, min(best_cost, cost)
        assert statistics.best_cost == best_cost
        assert statistics.n_best == list(costs.values()).count(best_cost)
        assert statistics.n_perturbed == statistics.members[:, layout.IS_PERTURBED].sum()
        assert np.abs(get_inputs(state)).max() < 2.5
    assert statistics.total_cost == sum(costs.values())


def test_perturbation_outcome_is_the_cost_after_local_search():
    state = start_policy(create_random_policy(), n_members=1)
    script = [
        (SEARCH, 10),
        (DIVERSIFY, 30),
        (SEARCH, 12),
        (SEARCH, 9),
        (MERGE_OPERATOR, 15),
        (DIVERSIFY, 40),
        (SEARCH, 11),
        (DIVERSIFY, 30),
    ]
    for operator, cost in script:
        state.update(operator, work=5, cost=cost)
    better, worse, *_ = state.rule.features.perturbations.reshape(layout.N_PERTURBATIONS, -1).T
    diversification, merge_diversification = 0b11 - 2, 0b101 - 2
    assert (list(np.flatnonzero(better > 0.1)), list(np.flatnonzero(worse > 0.1))) == (
        [diversification],
        [merge_diversification],
    )


def test_perturbation_is_reverted_only_if_cost_and_diversity_are_restored():
    state = start_policy(create_random_policy(), n_members=1)
    script = [
        (SEARCH, 10, 0),
        (DIVERSIFY, 30, 0.25),
        (SEARCH, 10, -0.25),
        (MERGE_OPERATOR, 15, -0.25),
        (SEARCH, 10, 0.125),
    ]
    for operator, cost, diversity in [*script, (DIVERSIFY, 30, 0.25)]:
        state.update(operator, work=5, cost=cost, diversity=diversity)
    reverted = state.rule.features.perturbations[layout.REVERTED_RATE :: layout.PERTURBATION_SIZE]
    assert list(np.flatnonzero(reverted > 0.1)) == [0b11 - 2]


def test_step_is_attributed_to_its_operator_and_its_perturbation_or_search_stage():
    state = start_policy(create_random_policy(), n_members=1)
    script = [
        (SEARCH, 7),
        (SEARCH, 7),
        (DIVERSIFY, 30),
        (SEARCH, 9),
        (SEARCH, 5),
        (SEARCH, 4),
        (SEARCH, 4),
        (SEARCH, 4),
        (SEARCH, 3),
    ]
    for step, (operator, cost) in enumerate(script, 1):
        state.update(operator, work=5, cost=cost, progress=step / 100)
    budget_fractions, improvements, _ = state.rule.features.budget_statistics.sums.T
    assert 100 * budget_fractions == pytest.approx([8, 0, 1, *(0, 3, 0, 0, 0, 0), *(5, 1, 0)])
    assert improvements[3:] == pytest.approx([0, 2 / 6, 0, 0, 0, 0, 3 / 8 + 1 / 5, 1 / 4, 0])


def test_budget_statistics_decay_independently_of_refresh_frequency():
    def compute_decayed_sums(refresh_count):
        statistics = budget_statistics.create_budget_statistics(1)
        budget_statistics.record_activity(statistics, 0, 1.0, 2.0, 3.0)
        for progress in np.linspace(0, 0.3, refresh_count + 1)[1:]:
            budget_statistics.write_budget_inputs(statistics, progress, np.empty(3, "f4"))
        return statistics.sums[0]

    for refresh_count in (1, 50):
        assert compute_decayed_sums(refresh_count) == pytest.approx(
            np.exp(-2) * np.array([1, 2, 3])
        )


def test_state_resumes_after_pickling():
    state = start_policy(create_random_policy())
    list(run_random_steps(state, 101))
    copy = pickle.loads(pickle.dumps(state))
    assert [copy.select() for _ in run_random_steps(copy, 50)] == [
        state.select() for _ in run_random_steps(state, 50)
    ]


def test_mismatched_weights_and_operators_are_rejected():
    policy = create_random_policy()
    with pytest.raises(ValueError, match="must connect layers of sizes"):
        Policy(ROLES[:2], policy.weights)
    with pytest.raises(ValueError, match="needs its 3 operators"):
        c.Controller(rule=policy).start(4)


def test_out_of_range_mate_and_negative_cost_are_rejected():
    state = start_policy(create_random_policy())
    with pytest.raises(ValueError, match="member must be from 0"):
        state.focus(0, 3)
    with pytest.raises(ValueError, match="cost must not be negative"):
        state.update(0, cost=-1)
