import math

import numpy as np
import pytest

from controllers import Compass, Controller, Improvement, ParetoDominance, ParetoRank, Window
from tests.controllers.helpers import RecordingRule

pytestmark = pytest.mark.slow

SUMMARIES = {"average": np.mean, "extreme": max}


def summarize_window(window, values):
    return SUMMARIES[window.kind](values[-window.size :]) if values else 0.0


def compute_naive_reward(credit, history, arm, progress):
    def summarize_column(name):
        return np.array(
            [summarize_window(credit.w1, [step[name] for step in steps]) for steps in history]
        )

    recent = [[step.get(credit.per, 1) for step in steps[-credit.w1.size :]] for steps in history]
    cost = np.array([np.mean(item or [1]) for item in recent])
    if isinstance(credit, Improvement):
        return (
            summarize_window(credit.w1, [max(step["gain"], 0) for step in history[arm]]) / cost[arm]
        )
    d, q = summarize_column("diversity"), summarize_column("quality")
    if isinstance(credit, Compass):
        final = credit.theta if credit.final_theta is None else credit.final_theta
        theta = credit.theta + progress * (final - credit.theta)
        v = d / (abs(d).max() or 1) * math.cos(theta) + q / (abs(q).max() or 1) * math.sin(theta)
        v = (v - v.min()) / cost
        return v[arm] / ((v.max() or 1) if credit.normalize else 1)
    d, q = d / cost, q / cost
    if isinstance(credit, ParetoDominance):
        return np.sum((d[arm] > d) & (q[arm] > q)) / (len(d) - 1)
    return 1 - np.sum((d[arm] < d) & (q[arm] < q)) / (len(d) - 1)


@pytest.mark.parametrize(
    "credit",
    [
        Improvement(),
        Improvement(per="work"),
        Compass(theta=0.3, per="scans"),
        Compass(theta=0, final_theta=1.5),
        Compass(normalize=True, per="work"),
        ParetoDominance(),
        ParetoDominance(per="work"),
        ParetoRank(),
    ],
)
@pytest.mark.parametrize("kinds", [("average", "extreme"), ("extreme", "average")])
def test_rewards_match_the_formulas(credit, kinds):
    controller = Controller(credit=credit, rule=RecordingRule())
    controller = controller.replace(w1=Window(kinds[0], 4), w2=Window(kinds[1], 3))
    state, random = controller.start(4), np.random.default_rng(0)
    history, rewards = [[] for _ in range(4)], [[] for _ in range(4)]
    for progress in np.linspace(0, 1, 120):
        arm = random.integers(4)
        step = dict(zip(("gain", "quality", "diversity"), random.normal(size=3), strict=True))
        step |= {"work": random.integers(1, 50), "scans": random.integers(1, 5)}
        state.update(arm, **step, progress=progress)
        history[arm].append(step)
        rewards[arm].append(compute_naive_reward(controller.credit, history, arm, progress))
        assert state.rule.reward == pytest.approx(
            summarize_window(controller.credit.w2, rewards[arm])
        )


def test_dominance_is_strict_on_both_axes():
    state = Controller(credit=ParetoDominance(), rule=RecordingRule()).start(3)
    state.update(1, quality=-1, diversity=-1)
    state.update(0, quality=5, diversity=0)
    assert state.rule.reward == 0.5


def test_quality_defaults_to_the_gain():
    state = Controller(credit=Compass(theta=math.pi / 2), rule=RecordingRule()).start(2)
    state.update(0, 3.0)
    assert state.rule.reward == 1.0
