import json
import math

import pytest

from racing import Choice, Study, load, tune
from tests.fixtures import make_bowl_study


def test_a_result_holds_the_studys_objects_and_equals_the_loaded_one(tmp_path):
    study = Study(
        lambda config, instance, seed: config["f"](-1),
        {"f": Choice([abs, math.floor])},
        [0],
        test=[1],
        test_seeds=1,
        default={"f": abs},
        budget=20,
    )
    result, loaded = tune(study, workers=0, out=tmp_path), load(tmp_path)
    assert [entry.config["f"] for entry in result.validation.entries] == [math.floor, abs]
    assert (result.best, loaded.best) == ({"f": math.floor}, {"f": "floor"})
    assert math.isnan(result.validation.entries[0].difference.low)
    assert result == loaded
    assert json.loads(json.dumps(result.to_json(), allow_nan=False)) == loaded.to_json()


def test_results_of_different_searches_differ():
    study = make_bowl_study(budget=40)
    assert tune(study, workers=0) == tune(study, workers=0) != tune(study, workers=0, seed=1)


def test_training_means_cover_the_rows_that_the_survivors_share():
    def target(config, instance, seed):
        return {"cost": 1, "instance": instance, "x": config["x"]}

    result = tune(make_bowl_study(target=target, budget=200), workers=0)
    means = result.to_json()["training_means"]
    assert len(result.survivors) > 1
    assert [m["x"] for m in means] == pytest.approx([config["x"] for config in result.survivors])
    assert len({m["instance"] for m in means}) == 1
