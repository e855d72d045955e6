from statistics import geometric_mean

import pytest

import controllers as c
from research.auto import design
from research.sat_generators.registry import get_families
from tests.controllers.helpers import run_steps

pytestmark = pytest.mark.slow

LAST_OPERATOR_ONLY = c.FixedWeights([0] * 29 + [1])


def collect_selections(controller, **options):
    return list(run_steps(controller.start(30, **options), float, 200))


def test_auto_uses_the_advice():
    assert set(collect_selections(c.preset("auto"), advice=LAST_OPERATOR_ONLY)) == {29}


def test_auto_without_advice_equals_climb_and_kick():
    assert collect_selections(c.preset("auto")) == collect_selections(
        c.Controller(rule=c.ClimbAndKick())
    )


def test_a_manager_and_other_presets_ignore_the_advice():
    for controller in (c.preset("auto", manager=c.Blacksmith()), c.preset("ap")):
        assert collect_selections(controller, advice=LAST_OPERATOR_ONLY) == collect_selections(
            controller
        )


def test_trained_policy_beats_climb_and_kick_on_the_training_families():
    """This fails if the inputs change under the stored weights."""
    cases = [design.create_case(family, 500) for family in get_families("training")]
    trained, untrained = (
        geometric_mean(1 + solver.run(formula, controller).cost for solver, formula in cases)
        for controller in (c.preset("auto"), c.Controller(rule=c.ClimbAndKick()))
    )
    assert trained < 0.9 * untrained
