from dataclasses import fields

import pytest

import controllers as c
from controllers.parsing import apply_text_settings


def apply_to_preset(name, text):
    return apply_text_settings(c.preset(name), dict(item.split("=") for item in text.split()))


@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [
        ("excodymab", "scale=5 theta=.5 per=work", {"scale": 5, "theta": 0.5, "per": "work"}),
        ("pm", "w1=extreme:10 w2=instantaneous", {"w1": c.Window("extreme", 10)}),
        ("compass-schedule", "final_theta=none", {"final_theta": None}),
        ("falcon", "online=False contribution=1,0,0", {"online": False, "contribution": (1, 0, 0)}),
        ("auto", "patience=0.3 rule=climbandkick", {"rule": c.ClimbAndKick(patience=0.3)}),
        ("uniform", "rule=FixedWeights weights=1,2", {"rule": c.FixedWeights([1, 2])}),
        ("uniform", "rule=Auto credit=Compass", {"rule": c.Auto(), "credit": c.Compass()}),
        ("ap", "manager=Blacksmith registry=3", {"manager": c.Blacksmith(registry=3)}),
        ("pd-pm", "manager=none", {"manager": None}),
    ],
)
def test_text_gives_the_same_controller_as_keywords(name, text, expected):
    assert apply_to_preset(name, text) == c.preset(name, **expected)


def format_value(value):
    if isinstance(value, c.Window):
        return f"{value.kind}:{value.size}"
    return ",".join(map(str, value)) if isinstance(value, tuple) else str(value)


@pytest.mark.parametrize("controller", c.PRESETS.values(), ids=c.PRESETS)
def test_every_setting_of_a_preset_survives_a_round_trip(controller):
    settings = {
        item.name: format_value(getattr(part, item.name))
        for part in filter(None, (controller.credit, controller.rule, controller.manager))
        for item in fields(part)
    }
    assert apply_text_settings(controller, settings) == controller


def test_a_falcon_file_gives_the_rule_or_only_its_network(tmp_path):
    samples = c.Samples([[0.5]], [0], [0.2], [[0.1]], n_operators=1)
    c.Falcon(choice=0.01).train(samples).save(path := tmp_path / "rule.json")
    for name, expected_choice in (("rule", 0.01), ("network", 0.1)):
        rule = apply_text_settings(c.preset("falcon"), {name: str(path)}).rule
        assert (rule.choice, len(rule.network)) == (expected_choice, 1)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("C=5 gamma=1", "unknown setting 'C', 'gamma'; the settings of this .*'scale'"),
        ("scale=high", "scale must be a number in"),
        ("w1=extreme", "w1 must be average:N"),
        ("w1=extreme:1.5", "size must be an integer"),
        ("w1=longest:3", "kind must be one of"),
        ("rule=Compass", "rule must be one of .*'DMAB'"),
        ("rule=FixedWeights", "also needs the setting weights"),
        ("rule=FixedWeights weights=1,x", "weights=1,x is not a list of numbers"),
    ],
)
def test_errors_name_the_setting(text, message):
    with pytest.raises(ValueError, match=message):
        apply_to_preset("excodymab", text)
