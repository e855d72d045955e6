"""Public spaces, against what ConfigSpace reads and samples from them."""

import json

import pytest

from racing import Ordinal, read_space
from racing.space import Range

KINDS = {"Choice": "categorical", "Ordinal": "ordinal", "Real": "real", "Integer": "integer"}


def describe_parameter(name, parameter):
    description = {"name": name, "type": KINDS[type(parameter).__name__]}
    if isinstance(parameter, Range):
        return description | {"low": parameter.low, "high": parameter.high, "log": parameter.log}
    return description | {"choices": list(parameter.values)}


@pytest.mark.filterwarnings("error::UserWarning")
@pytest.mark.parametrize(("suffixes", "count"), [((".pcs", ".txt"), 11), ((".json", ".yaml"), 2)])
def test_spaces_agree_with_configspace(shared, suffixes, count):
    if ".json" in suffixes:
        pytest.importorskip("ConfigSpace")
    pairs = [
        (file, json.loads(answers.read_text()))
        for answers in sorted((shared / "smac-files").glob("*.expected.json"))
        if (file := answers.with_suffix("").with_suffix("")).suffix in suffixes
    ]
    assert len(pairs) == count
    for file, expected in pairs:
        space, default = read_space(file)
        defaults = {item["name"]: item.pop("default") for item in expected["parameters"]}
        assert space.keys() == defaults.keys(), file
        for item in expected["parameters"]:
            actual = describe_parameter(item["name"], space[item["name"]])
            assert actual.pop("choices", None) == item.pop("choices", None), file
            assert actual == pytest.approx(item), file
        assert default == pytest.approx(space.get_config(space.encode_config(defaults))), file
        for sample in expected["samples"]:
            # Defaults for the inactive parameters reveal one that is wrongly active.
            assert space.get_config(space.encode_config(defaults | sample)) == sample, file


def test_a_forbidden_expression_that_configspace_refuses(shared):
    space, default = read_space(shared / "smac-files/HyVar__abs_optimizer__params.pcs")
    assert isinstance(space["cooling_off_time_1"], Ordinal)
    (rule,) = space.forbidden
    assert [rule(default | {"scale_out_threshold_4": n}) for n in (97, 98)] == [False, True]
