import pickle
from dataclasses import dataclass

import numba
import numpy as np
import pytest

import controllers as c
from tests.controllers.helpers import run_steps

pytestmark = pytest.mark.slow


@numba.njit
def run_compiled_loop(state, n_operators, steps):
    chosen, features = np.empty(steps, np.int64), np.zeros(15)
    for step in range(steps):
        if c.needs_features(state):
            c.observe(state, features)
        chosen[step] = operator = c.select(state)
        gain = (operator + 1) / n_operators
        c.update(state, operator, c.Feedback(gain=gain, diversity=gain, scans=1))
    return chosen


@pytest.mark.parametrize("name", c.PRESETS)
def test_python_and_compiled_loops_agree_across_pickling(name):
    controller = pickle.loads(pickle.dumps(c.preset(name)))
    assert controller == c.preset(name)
    state, chosen = controller.start(6, seed=5), []
    for step in range(400):
        if step == 200:
            state = pickle.loads(pickle.dumps(state))
        chosen.append(state.select())
        state.update(chosen[-1], (chosen[-1] + 1) / 6, diversity=(chosen[-1] + 1) / 6)
    assert list(run_compiled_loop(controller.start(6, seed=5), 6, 400)) == chosen
    assert list(run_compiled_loop(controller.start(6, seed=6), 6, 400)) != chosen
    assert len(run_compiled_loop.signatures) == 1


@pytest.mark.parametrize("n_operators", [1, 2, 307])
@pytest.mark.parametrize("name", c.PRESETS)
def test_any_number_of_operators(name, n_operators):
    state = c.preset(name).start(n_operators)
    chosen = run_compiled_loop(state, n_operators, 3000)
    assert state.profile().shares == pytest.approx(np.bincount(chosen, None, n_operators) / 3000)


def test_overrides_reach_their_parts():
    controller = c.preset("excodymab", scale=5, theta=0.5, manager=c.Blacksmith(), registry=4)
    assert controller.rule == c.DMAB(scale=5, threshold=1)
    assert (controller.credit.theta, controller.manager.registry) == (0.5, 4)


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: c.preset("exco"), "one of .*'excodymab'"),
        (lambda: c.preset("excodymab", gamma=1), "unknown setting 'gamma'; .*'threshold'"),
        (lambda: c.preset("excodymab", theta=45), r"theta must be a number in \[0, 1.5708\]"),
        (lambda: c.preset("excodymab", w1=10), "w1 must be an instance of Window"),
        (lambda: c.DMAB(scale=float("nan")), r"scale must be a number in \[0, inf\)"),
        (lambda: c.AdaptivePursuit(pursuit=0), r"\(0, 1\]"),
        (lambda: c.Window("average", 2.5), "an integer from 1 to 100,000"),
        (lambda: c.FixedWeights([1, -1]), r"weights\[1\]"),
        (lambda: c.FixedWeights([0, 0]), "sum of the weights"),
        (lambda: c.Controller(rule=c.UCB), "an instance of Rule"),
        (lambda: c.Controller(rule=c.FixedWeights([1])).start(2), "1 weights for 2 operators"),
        (lambda: c.preset("pm", floor=0.3).start(4), r"4 operators, floor .* \[0, 0.25\]"),
        (lambda: c.Controller().start(0), "n_operators"),
        (lambda: c.Controller().start(2).update(2), "operator must be from 0"),
        (lambda: c.Controller().start(2).update(-1), "operator must be from 0"),
        (lambda: c.Controller().start(2).update(0, np.inf), "finite"),
        (lambda: c.Controller().start(2).update(0, quality_level=np.nan), "finite"),
        (lambda: c.Controller().start(2).update(0, diversity_level=np.nan), "finite"),
        (lambda: c.Profile(*np.ones((3, 1, 4))), r"one shape, \(10, K\), not \[\(1, 4\)"),
        (lambda: c.Profile(*np.ones((3, 10, 4))) + c.Profile(*np.ones((3, 10, 1))), "4 and 1"),
        (lambda: c.Controller().start(2).update(0, work=-1), "negative"),
        (lambda: c.Controller().start(2).observe([0.5]), "number of features"),
        (lambda: c.Controller().start(2).samples(), "collect="),
    ],
)
def test_invalid_arguments_raise_descriptive_errors(build, message):
    with pytest.raises((ValueError, TypeError), match=message):
        build()


@dataclass(frozen=True)
class FaultyRule(c.Rule):
    arm: int

    def memory(self, search):
        return c.Memory(arm=self.arm)

    @staticmethod
    @numba.njit
    def select(memory, search):
        return 6 // memory.arm


def test_errors_in_a_user_rule_propagate():
    assert list(run_compiled_loop(c.Controller(rule=FaultyRule(3)).start(3), 3, 2)) == [2, 2]
    with pytest.raises(ZeroDivisionError):
        run_compiled_loop(c.Controller(rule=FaultyRule(0)).start(3), 3, 1)
    with pytest.raises(ValueError, match="returned an arm outside"):
        run_compiled_loop(c.Controller(rule=FaultyRule(2)).start(3), 3, 1)


def test_profile_separates_phases_and_seeds_a_run():
    state = c.Controller().start(3, seed=1)
    for step in range(3000):
        operator = state.select()
        state.update(operator, 6 * (operator == (step >= 1500)), work=2, progress=step / 3000)
    profile = state.profile()
    assert profile.payoff.tolist() == [[3, 0, 0]] * 5 + [[0, 3, 0]] * 5
    assert (profile + profile).uses.sum() == 6000

    chosen = run_steps(c.preset("uniform", profile=profile, trust=0.7).start(3), lambda _: 0, 4000)
    assert np.mean(chosen[:2000] == 0) == pytest.approx(0.8, abs=0.03)
    assert np.mean(chosen[2000:] == 1) == pytest.approx(0.8, abs=0.03)
    with pytest.raises(ValueError, match="profile has 3 operators"):
        c.Controller(profile=profile).start(4)
