import dataclasses

import pytest

from racing import Comparison, RacingError, Study, compare, tune
from tests.fixtures import bowl_target, make_bowl_study

COMPARISON = Comparison(bowl_target, {"low": {"x": 0.1}, "high": {"x": 0.9}}, [0, 1])


@pytest.mark.parametrize(
    ("name", "value"),
    [("default", {"x": 1, "rule": "a", "window": 1}), ("forbidden", "x > 0.5"), ("budget", 20)],
)
def test_study_is_frozen_and_replace_makes_variant(name, value):
    study = make_bowl_study()
    with pytest.raises(dataclasses.FrozenInstanceError):
        setattr(study, name, value)
    assert getattr(dataclasses.replace(study, **{name: value}), name) == value


def test_comparison_is_frozen():
    with pytest.raises(dataclasses.FrozenInstanceError):
        COMPARISON.seeds = 3


def test_replaced_fields_are_checked_and_used():
    def target(config, instance, seed, *, run):
        assert config["x"] <= 0.5
        return run.instance_index

    study = make_bowl_study()
    with pytest.raises(RacingError, match="budget must be an integer"):
        dataclasses.replace(study, budget=1e3)
    variant = dataclasses.replace(study, target=target, budget=20, forbidden="x > 0.5")
    result = tune(variant, workers=0)
    assert not result.failures
    assert result.evaluations <= 20


def test_later_changes_of_instance_list_do_not_reach_study():
    study = make_bowl_study(train=(instances := [1, 2]))
    instances.append(3)
    assert study.train == study.experiment.instances == (1, 2)


def test_tune_and_compare_refuse_the_other_kind():
    assert not isinstance(COMPARISON, Study)
    with pytest.raises(RacingError, match=r"racing\.compare"):
        tune(COMPARISON, workers=0)
    with pytest.raises(RacingError, match="takes a Comparison"):
        compare(make_bowl_study(), workers=0)
