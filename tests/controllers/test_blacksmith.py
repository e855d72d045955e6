import numpy as np
import pytest

import controllers as c
from tests.controllers.helpers import run_steps

pytestmark = pytest.mark.slow


def test_untried_operators_precede_removed_ones_and_the_best_stay_active():
    state = c.Controller(manager=c.Blacksmith()).start(40, seed=1)
    tried, registry = set(state.search.operators), set(state.search.operators)
    for _ in range(150):
        assert set(run_steps(state, lambda operator: operator / 40, 50)) <= registry
        before, registry = registry, set(state.search.operators)
        assert len(registry) == 10
        assert len(registry - before) <= 1
        for new_operator in registry - before:
            assert state.select() == new_operator
            assert (new_operator in tried) == (len(tried) == 40)
            assert sum(other < min(before - registry) for other in before) <= 3
            tried.add(new_operator)
    assert len(tried) == 40
    assert registry >= set(range(34, 40))


def test_operator_is_not_removed_before_min_uses():
    state = c.Controller(manager=c.Blacksmith(min_uses=1000)).start(40)
    assert len(set(run_steps(state, lambda operator: operator, 1000))) == 10


def test_activated_operator_inherits_no_credit():
    credit = c.Improvement(w1=c.Window("extreme", 100))
    manager = c.Blacksmith(registry=1, interval=3, min_uses=1)
    state = c.Controller(credit=credit, rule=c.UCB(), manager=manager).start(2)
    first = state.select()
    assert list(run_steps(state, lambda operator: 9 if operator == first else 2, 4))[2:] == [
        first,
        1 - first,
    ]
    assert (state.rule.bounds.value[0], state.rule.bounds.pull_counts[0]) == (2, 1)


def test_fixed_weights_follow_their_operators():
    manager = c.Blacksmith(registry=3, interval=500, min_uses=1)
    state = c.Controller(rule=c.FixedWeights([1, 1, 1, 50]), manager=manager).start(4, seed=3)
    assert np.mean(run_steps(state, lambda operator: operator, 5000)[1000:] == 3) > 0.9


@pytest.mark.parametrize("name", ["pm", "ap", "apgain", "ex-dmab", "auc", "frrmab", "q-learning"])
def test_other_rules_run_under_management(name):
    state = c.preset(name, manager=c.Blacksmith(interval=20)).start(20, seed=1)
    chosen = run_steps(state, lambda operator: operator / 20, 4000)
    assert len(set(chosen)) > 10
    assert state.search.operators.mean() > 12


def test_feedback_for_an_inactive_operator_updates_only_the_profile():
    state = c.Controller(rule=c.UCB(), manager=c.Blacksmith(registry=1)).start(2)
    state.update(1 - state.select(), 1.0)
    assert (state.profile().uses.sum(), state.rule.bounds.total) == (1, 0)
