import csv
import shutil

import optuna
import pytest

from racing import Choice, Comparison, RacingError, Real, Runtime, Study, compare, tune
from racing.runs import Outcome, Status
from tests.report.helpers import make_known_study, target


@pytest.fixture(scope="module")
def tuned():
    return tune(make_known_study(budget=120), workers=0)


def test_each_row_of_the_frame_reproduces_its_run(tuned):
    frame = tuned.to_frame()
    assert frame["step"].count() == tuned.evaluations
    assert set(frame["set"]) == {"train", "test"}
    assert (frame["param_scale"].isna() == (frame["param_rule"] == "plain")).all()
    configs = tuned.journal.read_configs()
    for row in frame.itertuples():
        assert row.param_rate == configs[row.config]["rate"]
        assert row.cost == target(configs[row.config], int(row.instance_name), row.seed)


def test_csv_keeps_text_as_text_and_numbers_as_numbers(tmp_path):
    def failing_target(config, instance, seed):
        if config["=cost"] == "@b":
            raise ValueError('é, "quoted"')
        return -1.5

    space = {"=cost": Choice(["=1+1", "@b", " -c", "\td", -2])}
    tune(Study(failing_target, space, ["+x"], budget=25), workers=0).to_csv(tmp_path / "runs.csv")
    with (tmp_path / "runs.csv").open(encoding="utf-8-sig", newline="") as stream:
        rows = list(csv.DictReader(stream))
    assert {row["param_=cost"] for row in rows} == {"'=1+1", "'@b", "' -c", "'\td", "-2"}
    assert {(row["instance_name"], row["cost"]) for row in rows} == {("'+x", "-1.5"), ("'+x", "")}
    assert any(row["message"].endswith('ValueError: é, "quoted"') for row in rows)


def test_a_comparison_exports_its_names_and_values():
    comparison = Comparison(lambda *run: 1, {"a": {"x": 1}, "b": {"name": "y"}}, [0], seeds=1)
    frame = compare(comparison, workers=0).run.to_frame().set_index("name")
    assert (frame.at["a", "param_x"], frame.at["b", "param_name"]) == (1, "y")


@pytest.mark.slow
def test_optuna_reads_the_study_back(tuned, tmp_path, monkeypatch):
    storage = f"sqlite:///{tmp_path}/study.db"
    small = tune(make_known_study(budget=25), workers=0)
    with monkeypatch.context() as patch:  # the rows must be inserted in bulk
        patch.delattr(optuna.Study, "add_trials")
        small.to_optuna(storage, name="mine")
    trials = optuna.load_study(study_name="mine", storage=storage).trials
    configs = small.journal.read_configs()
    assert [trial.params for trial in trials] == [configs[t.user_attrs["config"]] for t in trials]
    assert [trial.params for trial in trials if trial.user_attrs["winner"]] == [small.best]
    for inserted, added in zip(trials, small.to_optuna().trials, strict=True):
        for part in ("number", "state", "values", "params", "distributions", "user_attrs"):
            assert getattr(inserted, part) == getattr(added, part)
    with pytest.raises(RacingError, match="already holds"):
        small.to_optuna(storage, name="mine")
    assert tuned.to_optuna().best_params["rate"] > 0.9


def test_every_metric_has_a_column_and_texts_stay_text(tmp_path):
    def metrics_target(config, instance, seed):
        return {"cost": config["x"], "steps": 7, "exit": "=ok"} | ({"rare": 1} if instance else {})

    result = tune(Study(metrics_target, {"x": Real(0, 1)}, [0, 1], budget=30), workers=0)
    frame = result.to_frame()
    assert (set(frame["metric_steps"]), set(frame["metric_exit"])) == ({7}, {"=ok"})
    assert (frame["metric_rare"].isna() == (frame["instance"] == 0)).all()
    assert "penalized_cost" not in frame
    result.to_csv(tmp_path / "runs.csv")
    with (tmp_path / "runs.csv").open(encoding="utf-8-sig", newline="") as stream:
        assert {row["metric_exit"] for row in csv.DictReader(stream)} == {"'=ok"}


def test_the_penalized_cost_averages_to_the_tables_mean():
    study = Study(
        lambda config, seconds, seed: seconds,
        {"x": Choice([0])},
        [0.05],
        test=[0.1, 0.2, 0.3, 5, 6],
        budget=5,
        objective=Runtime(1),
    )
    result = tune(study, workers=0)
    runs = result.to_frame().query("set == 'test'")
    assert runs["penalized_cost"].mean() == pytest.approx(20.6 / 5)
    assert result.validation.entries[0].mean == pytest.approx(20.6 / 5)


def test_a_rejection_is_exported_as_failed():
    def rejecting_target(config, instance, seed):
        return Outcome(Status.REJECTED) if config["x"] else 1

    result = tune(Study(rejecting_target, {"x": Choice([0, 1])}, [0], budget=20), workers=0)
    assert set(result.to_frame()["status"]) == {"ok", "failed"}
    assert [failure.status for failure in result.failures] == ["failed"]


@pytest.mark.parametrize("name", ["journal.sqlite", "copy.db"])
def test_no_method_overwrites_a_journal(name, tmp_path):
    result = tune(make_known_study(budget=20), workers=0, out=tmp_path)
    shutil.copy(tmp_path / "journal.sqlite", tmp_path / "copy.db")
    file = tmp_path / name
    content = file.read_bytes()
    for write in (result.report, result.to_csv, lambda f: result.to_optuna(f"sqlite:///{f}")):
        with pytest.raises(RacingError, match="overwrite the journal"):
            write(file)
    assert file.read_bytes() == content
