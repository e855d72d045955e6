import json

import optuna
import pytest

from racing import Choice, FRace, Integer, RacingError, Study, tune
from racing.events import ConfigsEliminated
from tests.fixtures import make_bowl_study


def make_table_study(costs, budget, **options):
    return Study(
        lambda config, instance, seed: costs[instance][config["column"]],
        {"column": Integer(0, len(costs[0]) - 1)},
        range(len(costs)),
        budget=budget,
        deterministic=True,
        method=FRace(shuffle=False, **options),
    )


def test_races_agree_with_irace(shared):
    races = json.loads((shared / "oracle/races.json").read_text())["races"]
    races = [
        race for race in races if race["settings"]["test"] == "F-test" and not race["rejected"]
    ]
    assert len(races) == 12
    for race in races:
        settings = dict(race["settings"], test="friedman")
        result = tune(
            make_table_study(race["costs"], settings.pop("max_evaluations"), **settings), workers=0
        )
        assert result.evaluations == race["evaluations"], race["name"]
        assert [config["column"] for config in result.survivors] == race["final_order"]
        eliminations = [
            (event.row_count, event.survivor_count)
            for _, event in result.journal.read_events()
            if isinstance(event, ConfigsEliminated)
        ]
        steps = [step for step in race["steps"] if step["marker"] == "-"]
        assert eliminations == [(step["instance"] + 1, len(step["alive"])) for step in steps]


@pytest.mark.parametrize("test", ["friedman", "t-test", "t-test-holm", "t-test-bonferroni"])
def test_each_test_finds_best_and_eliminates_worst(test):
    costs = [[column + (7 * row + 3 * column) % 5 / 2 for column in range(8)] for row in range(60)]
    result = tune(make_table_study(costs, 480, test=test), workers=0)
    assert result.survivors == [{"column": 0}]
    assert result.evaluations < 200


def test_rows_share_instance_and_seed_and_blocks_stay_together():
    study = Study(
        lambda config, instance, seed: 0,
        {"c": Choice(["a", "b", "c"])},
        range(6),
        budget=100,
        method=FRace(block_size=3, first_test=1),
    )
    runs = [record.run for record in tune(study, workers=0).journal.read_runs()]
    assert len(runs) == len({run[:3] for run in runs}) == 99
    rows = [run[1:3] for run in runs if run.config_id == 0]
    assert all({run[1:3] for run in runs if run.config_id == c} == set(rows) for c in (1, 2))
    assert all(rows[i][0] % 3 == i % 3 for i in range(3, 33))


def test_given_list_is_raced_without_duplicates():
    listed = [
        {"x": x, "rule": "a", "window": 1, "scale": i + 1} for i, x in enumerate([0.9, 0.3, 0.3])
    ]
    result = tune(make_bowl_study(method=FRace(listed)), workers=0)
    assert result.best == {"x": 0.3, "rule": "a", "window": 1}
    assert len(result.journal.read_configs()) == 2


def test_sampler_spreads_candidates():
    method = FRace(candidates=33, sampler=optuna.samplers.QMCSampler())
    configs = tune(make_bowl_study(method=method), workers=0).journal.read_configs()
    assert len({int(16 * config["x"]) for config in configs}) == 16


def test_maximize_reverses_result():
    study = Study(lambda c, i, s: c["n"], {"n": Integer(1, 9)}, [0], budget=99, maximize=True)
    result = tune(study, workers=0)
    assert (result.best, result.experiment.method_name) == ({"n": 9}, "FRace")


def test_grids_beyond_budget_or_limit_are_refused():
    with pytest.raises(RacingError, match="needs a budget of 40"):
        tune(make_table_study([[0] * 8] * 9, 39), workers=0)
    huge = {f"p{i}": Integer(1, 10) for i in range(12)}
    with pytest.raises(RacingError, match="more than 1,000,000"):
        tune(make_bowl_study(space=huge, method=FRace()), workers=0)
