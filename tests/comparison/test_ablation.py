import pytest

from racing import Choice, RacingError, Study, load, tune
from racing.analysis.ablation import read_winner_point
from racing.comparison.result import AblationResult
from racing.methods.ablation import create_ablation
from racing.plan import ExperimentPlan
from tests.report.helpers import interrupt_after

BIT = Choice([0, 1])
SPACE = {"small": BIT, "large": BIT, "gate": BIT, "child": Choice([0, 1], when="gate == 1")}
GAINS = {"small": 1, "large": 10, "gate": 1, "child": 3}


def target(config, size, seed):
    return size * (20 - sum(GAINS[name] * value for name, value in config.items()))


def make_study(target=target, **options):
    settings = {"test": [2, 4], "budget": 200, "default": {"small": 0, "large": 0, "gate": 0}}
    return Study(target, SPACE, [1, 10, 100], **settings | options)


def run_ablation(study, tuned, on_test=True, out=None):
    winner = read_winner_point(tuned.journal, study.experiment)
    experiment = create_ablation(study.experiment, winner, 0, on_test=on_test, seeds=None)
    plan = ExperimentPlan(experiment, 0, None, False)
    return AblationResult(plan.run(out, lambda event: None, workers=0, ray=None, run_ahead=True))


def tune_and_ablate(study, directory, on_test=True):
    tuned = tune(study, workers=0, out=directory)
    return run_ablation(study, tuned, on_test), tuned


@pytest.mark.parametrize("sign", [1, -1])
def test_the_ablation_takes_the_largest_gain_first(sign, tmp_path):
    study = make_study(lambda *run: sign * target(*run), maximize=sign < 0)
    result, tuned = tune_and_ablate(study, tmp_path)
    changes = ["the default", "large: 0 → 1", "gate: 0 → 1 (with child = 1)", "small: 0 → 1"]
    assert [step.change for step in result.steps] == changes
    assert [sign * step.mean for step in result.steps] == [60, 30, 18, 15]
    assert result.steps[-1].config == tuned.best
    assert result.run.evaluations == (1 + 3 + 2 + 1) * 10
    assert result.verdict.endswith("comes from large: 0 → 1.")


def test_the_ablation_avoids_what_is_forbidden(tmp_path):
    result, _ = tune_and_ablate(make_study(forbidden="large != small"), tmp_path, on_test=False)
    changes = ["gate: 0 → 1 (with child = 1)", "small: 0 → 1, large: 0 → 1"]
    assert [step.change for step in result.steps[1:]] == changes


@pytest.mark.parametrize(("call_count", "step_count"), [(0, 0), (25, 0), (45, 2)])
def test_an_unfinished_ablation_shows_the_steps_so_far(call_count, step_count, tmp_path):
    tuned = tune(make_study(), workers=0, out=tmp_path / "tuned")
    study = make_study(interrupt_after(call_count, target))
    with pytest.raises(KeyboardInterrupt):
        run_ablation(study, tuned, out=tmp_path / "ablation")
    partial = AblationResult(load(tmp_path / "ablation"))
    assert len(partial.steps) == step_count
    assert "Unfinished" in partial.report().read_text(encoding="utf-8")


def test_what_cannot_be_ablated_is_refused(tmp_path):
    tuned = tune(make_study(), workers=0, out=tmp_path / "a")
    for study, message in [
        (make_study(default=None), "has none"),
        (make_study(test=()), "no test set"),
        (make_study(default=tuned.best), "another space or default"),
        (make_study(forbidden="large != small"), "another space or default"),
    ]:
        with pytest.raises(RacingError, match=message):
            run_ablation(study, tuned)
    with pytest.raises(RacingError, match="nothing to ablate"):
        tune_and_ablate(make_study(default=tuned.best), tmp_path / "b")


def test_the_table_has_a_column_for_each_metric(tmp_path):
    study = make_study(lambda config, *rest: {"cost": target(config, *rest), "size": len(config)})
    result, _ = tune_and_ablate(study, tmp_path)
    assert [step["metrics"]["size"] for step in result.to_json()["steps"]] == [3, 3, 4, 4]
    assert "| gain so far | size |" in result.markdown()


def test_only_a_tuning_can_be_ablated(tmp_path):
    result, _ = tune_and_ablate(make_study(), tmp_path)
    with pytest.raises(RacingError, match="no finished tuning"):
        run_ablation(make_study(), result.run)
