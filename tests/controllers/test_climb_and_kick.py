import pickle
from itertools import pairwise

import numpy as np
import pytest

import controllers as c
from controllers.rules import perturbations
from controllers.rules.roles import DIVERSIFICATION, LOCAL_SEARCH, MERGE, REPAIR
from solvers import sat
from tests.controllers.helpers import run_steps, start_rule

pytestmark = pytest.mark.slow

STRONG_MERGE, WEAK_MERGE, DIVERSIFY, CHEAP_SEARCH, DEEP_SEARCH = range(5)


class SyntheticProblem:
    """One member, and five operators with unambiguous roles.

    Both local searches repair a perturbation. Only `DEEP_SEARCH` improves further, and only after
    the perturbation `productive`. `STRONG_MERGE` loses more diversity than `WEAK_MERGE`.
    """

    def __init__(self, productive):
        self.productive, self.perturbation, self.deficit, self.available_gain = productive, (), 0, 0

    def apply_operator(self, operator):
        if operator in (STRONG_MERGE, WEAK_MERGE, DIVERSIFY):
            self.perturbation = (*self.perturbation, operator) if self.deficit else (operator,)
            self.deficit = self.deficit + 5
            self.available_gain = int(self.perturbation == self.productive)
            return {"quality": -5, "diversity": (-0.2, -0.01, 0.02)[operator], "work": 10}
        gain, self.deficit = self.deficit, 0
        if operator == DEEP_SEARCH and not gain:
            gain, self.available_gain = self.available_gain, 0
        return {"gain": gain, "work": 50 if operator == DEEP_SEARCH else 1 + gain}


def run_search(problem, steps=3000, seed=0):
    state, chosen = c.preset("auto").start(5, seed=seed), []
    for step in range(steps):
        chosen.append(state.select())
        effect = problem.apply_operator(chosen[-1])
        state.update(chosen[-1], **effect, diversity_level=0.3, progress=step / steps)
    return state, chosen


def get_best_operators(state, n_operators):
    wheels = state.rule.roles.wheels
    first = wheels.shape[1] // 2
    return wheels[:, first : first + n_operators].argmax(axis=1)


@pytest.mark.parametrize("seed", range(3))
def test_each_role_is_assigned_to_the_matching_operator(seed):
    state, _ = run_search(SyntheticProblem((DIVERSIFY,)), seed=seed)
    assert list(get_best_operators(state, 5)[[MERGE, DIVERSIFICATION, REPAIR, LOCAL_SEARCH]]) == [
        WEAK_MERGE,
        DIVERSIFY,
        CHEAP_SEARCH,
        DEEP_SEARCH,
    ]


@pytest.mark.parametrize(
    "productive", [(WEAK_MERGE,), (DIVERSIFY,), (WEAK_MERGE, DIVERSIFY), (DIVERSIFY, DIVERSIFY)]
)
def test_perturbation_is_credited_with_later_improvements(productive):
    _, chosen = run_search(SyntheticProblem(productive), steps=20_000)
    text = "".join(
        str(o) if o in (STRONG_MERGE, WEAK_MERGE, DIVERSIFY) else " " for o in chosen[-3000:]
    )
    assert np.mean(np.array(text.split()) == "".join(map(str, productive))) > 0.8


def test_perturbation_is_followed_by_repair_and_local_search():
    _, chosen = run_search(SyntheticProblem((DIVERSIFY,)))
    pairs = list(pairwise(chosen[-1000:]))
    after = {first: [b for a, b in pairs if a == first] for first in (DIVERSIFY, CHEAP_SEARCH)}
    assert np.mean(np.array(after[DIVERSIFY]) == CHEAP_SEARCH) > 0.9
    assert np.mean(np.array(after[CHEAP_SEARCH]) == DEEP_SEARCH) > 0.9


def test_perturbation_follows_its_plan_and_ends_on_deviation():
    for first in (MERGE, DIVERSIFICATION):
        one = perturbations.append_role(perturbations.NO_PERTURBATION, first)
        assert [
            perturbations.get_next_role(one, done) for done in (perturbations.NO_PERTURBATION, one)
        ] == [
            first,
            REPAIR,
        ]
        for second in (MERGE, DIVERSIFICATION):
            two = perturbations.append_role(one, second)
            roles = [
                perturbations.get_next_role(two, done)
                for done in (perturbations.NO_PERTURBATION, one, two, one ^ 1)
            ]
            assert roles == [first, second, REPAIR, REPAIR]
            assert perturbations.append_role(two, first) == two


def collect_roles_of_second_member(steps):
    """Perturb member 0, then return the roles of `steps` steps on member 1."""
    state, roles = c.Controller(rule=c.ClimbAndKick(patience=0)).start(2, n_members=3), []

    def run_step(member):
        state.focus(member)
        state.update(state.select())
        return state.rule.role

    assert [run_step(member) for member in range(3)] == [LOCAL_SEARCH] * 3
    assert run_step(0) in (MERGE, DIVERSIFICATION)
    for _ in range(steps):
        roles.append(run_step(1))
    return roles


def test_no_perturbation_starts_while_another_member_is_perturbed():
    assert set(collect_roles_of_second_member(15)) == {REPAIR}


def test_unselected_perturbed_member_does_not_block_perturbations():
    assert (
        sum(role in (MERGE, DIVERSIFICATION) for role in collect_roles_of_second_member(300)) > 80
    )


@pytest.mark.parametrize("member", [-1, 3])
def test_out_of_range_member_is_rejected(member):
    with pytest.raises(ValueError, match="member must be from 0 to n_members - 1"):
        c.preset("auto").start(2, n_members=3).focus(member)


def test_perturbed_count_is_consistent_under_random_feedback():
    random = np.random.default_rng(0)
    state = c.preset("auto").start(4, n_members=5)
    for step in range(3000):
        state.focus(random.integers(5))
        operator = state.select()
        state.focus(random.integers(5))
        quality, diversity, work = *random.integers(-1, 2, 2), random.integers(3)
        state.update(operator, quality, diversity=diversity, work=work, progress=step / 3000)
        assert state.rule.n_perturbed == np.count_nonzero(state.rule.states == 0)
    for wheels in (state.rule.roles.wheels, state.rule.perturbations.wheel):
        assert np.isfinite(wheels).all()
    copy = pickle.loads(pickle.dumps(state))
    assert list(run_steps(copy, float, 50)) == list(run_steps(state, float, 50))


def test_every_operator_is_tried_once_first():
    state = start_rule(c.ClimbAndKick(exploration=0), 307)
    assert sorted(run_steps(state, lambda operator: 1 + operator, 307)) == list(range(307))


def test_choices_do_not_depend_on_units():
    def collect_selections(cost_unit, diversity_unit, work_unit):
        state, chosen = c.preset("auto").start(5, seed=1), []
        for quality, diversity in np.random.default_rng(0).integers(-2, 3, (1000, 2)):
            chosen.append(operator := state.select())
            gain, work = (quality + operator - 2) * cost_unit, (1 + operator) * work_unit
            state.update(operator, gain, diversity=diversity * diversity_unit, work=work)
        return chosen

    assert collect_selections(1, 1, 1) == collect_selections(1e12, 1e-9, 1e-6)


def test_tracks_a_change_of_the_best_operator_from_gains_alone():
    state = c.preset("auto").start(4)
    for best in (1, 3):
        chosen = run_steps(state, lambda operator, best=best: float(operator == best), 3000)
        assert np.mean(chosen[-500:] == best) > 0.6


def run_with_acceptance_test(reports_losses, get_progress, work=(1, 1, 1)):
    """Return the shares of operators that gain in 20%, 5% and 0% of their steps."""
    state, random = c.preset("auto").start(3), np.random.default_rng(0)
    spent = 0
    for step in range(4000):
        operator = state.select()
        is_accepted = random.random() < (0.2, 0.05, 0)[operator]
        gain, spent = 1.0 if is_accepted else -10.0 * reports_losses, spent + work[operator]
        state.update(operator, gain, work=work[operator], progress=get_progress(step, spent))
    return state.profile().shares


@pytest.mark.parametrize("reports_losses", [False, True])
def test_rejected_moves_are_not_taken_for_perturbations(reports_losses):
    shares = run_with_acceptance_test(reports_losses, lambda step, spent: 0)
    assert shares[0] > 0.75
    assert shares[2] < 0.1


@pytest.mark.parametrize(
    ("get_progress", "expected_operator"),
    [
        (lambda step, spent: step / 4000, 0),
        (lambda step, spent: (step + 1) / 4000, 0),
        (lambda step, spent: spent / 80_000, 1),
        (lambda step, spent: 0, 1),
    ],
)
def test_work_counts_unless_the_budget_is_in_steps(get_progress, expected_operator):
    shares = run_with_acceptance_test(True, get_progress, work=(20, 1, 1))
    assert shares[expected_operator] > 0.6


@pytest.mark.parametrize("seed", range(3))
def test_recovered_losses_enable_perturbations_without_diversity(seed):
    problem, state, chosen = (
        SyntheticProblem((DIVERSIFY,)),
        c.preset("auto").start(5, seed=seed),
        [],
    )
    for _ in range(3000):
        chosen.append(state.select())
        state.update(chosen[-1], **problem.apply_operator(chosen[-1]) | {"diversity": 0})
    assert not state.rule.yields.is_in_use
    assert np.mean(np.array(chosen[-1000:]) <= DIVERSIFY) > 0.2


def test_activated_operator_has_reset_statistics():
    state = c.preset("auto", manager=c.Blacksmith()).start(30)
    first, new_operator_count = set(state.search.operators), 0
    for _ in range(2000):
        before = state.search.operators.copy()
        state.update(state.select())
        for arm in np.flatnonzero(state.search.operators != before):
            new_operator_count += state.search.operators[arm] not in first
            assert not state.rule.roles.uses[arm].any()
            assert not state.rule.yields.sums[arm].any()
    assert new_operator_count > 0


def test_finds_the_only_improving_operator_under_a_manager():
    state = c.preset("auto", manager=c.Blacksmith()).start(30)
    chosen = run_steps(state, lambda operator: float(operator == 17), 5000)
    assert np.bincount(chosen[-500:]).argmax() == 17


@pytest.mark.parametrize("setting", [{"adaptation": 1.5}, {"scatter": -1}, {"thrift": "2"}])
def test_invalid_settings_are_rejected(setting):
    with pytest.raises(ValueError, match=f"{next(iter(setting))} must be a number in"):
        c.ClimbAndKick(**setting)


def test_beats_uniform_selection_on_a_flat_graph():
    solver, formula = sat.LocalSearchEA(work=85_000), sat.flat_graph(600, 1440, seed=9)
    adaptive, uniform = (
        sum(solver.run(formula, c.Controller(rule=rule), seed).cost for seed in range(20))
        for rule in (c.ClimbAndKick(), c.Uniform())
    )
    assert adaptive < 0.65 * uniform
