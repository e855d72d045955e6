import functools
import json
import random
import sys

import optuna
import pytest

from racing import Real, Study, read_optuna_objective, tune
from racing.errors import StudyError
from racing.runs import Status
from tests.fixtures import run_race


def nested_objective(trial, instance, seed):
    kind = trial.suggest_categorical("model-kind", ["svm", "net", None])
    rate = trial.suggest_float("rate", 1e-5, 1, log=True)
    shift = trial.suggest_float("shift", -1, 1)
    count = trial.suggest_int("count", 0, 1000, step=5)
    fast = trial.suggest_categorical("fast", [True, False])
    if kind == "svm":
        if trial.suggest_categorical("kernel", ["poly", "rbf", "linear"]) == "poly":
            trial.suggest_int("degree", 2, 5)
        else:
            trial.suggest_float("tolerance", 0, 1, step=0.1)
    elif kind == "net":
        for index in range(trial.suggest_int("layers", 1, 3)):
            trial.suggest_int(f"units{index}", 4, 128, log=True)
    if rate < 0.003:
        trial.suggest_float("warmup", 0, 1)
    if kind is None or (not fast and shift > 0):
        trial.suggest_float("either", 0, 1)
    if 300 <= count < 720 or count > 990:
        trial.suggest_float("middle", 0, 1)
    return float(len(trial.params))


def test_the_space_activates_exactly_what_optuna_suggests():
    target, space = read_optuna_objective(nested_objective, None)
    assert space["warmup"].when == "rate < 0.003"
    assert space["units1"].when == "layers in (2, 3)"
    assert "shift > 0.0" in space["either"].when
    assert space["tolerance"] == Real(0, 1, step=0.1, when="kernel in ('rbf', 'linear')")
    rng = random.Random(0)
    for _ in range(300):
        config = space.get_config(space.from_unit([rng.random() for _ in space]))
        nested_objective(trial := optuna.trial.FixedTrial(config), None, 0)
        assert trial.params == config
        assert target(config, None, 0) == len(config)


def test_overlapping_alternatives_on_ranges():
    def objective(trial, instance, seed):
        x, y = trial.suggest_float("x", 0, 1), trial.suggest_int("y", 0, 100)
        if (x > 0.4 and y > 20) or (x >= 0.2 and y > 23):
            trial.suggest_float("z", 0, 1)

    condition = read_optuna_objective(objective, None)[1].conditions["z"]
    points = [(0.4, 21), (0.41, 21), (0.41, 20), (0.2, 24), (0.2, 23), (0.19, 99)]
    assert [condition({"x": x, "y": y}) for x, y in points] == [0, 1, 0, 1, 0, 0]


def test_independent_switches_are_not_enumerated():
    def objective(trial, calls, seed):
        calls.append(seed)
        for index in range(16):
            if trial.suggest_categorical(f"use{index}", [True, False]):
                trial.suggest_float(f"x{index}", 0, 1)

    _, space = read_optuna_objective(objective, calls := [])
    assert [space[f"x{i}"].when for i in range(16)] == [f"use{i} == True" for i in range(16)]
    assert len(calls) < 2000


def branch_objective(trial, solve, seed):
    if trial.suggest_categorical("a", [0, 1]):
        return solve(trial.suggest_float("b", 0, 1))
    try:
        cost = solve()
    except Exception:
        cost = 1
    trial.report(cost, 0)
    trial.set_user_attr("cost", cost)
    return cost


def comprehension_objective(trial, solve, seed):
    sizes = [trial.suggest_int(name, 0, 1) for name in "a"]
    sizes += tuple(
        trial.suggest_int(name, 0, 1)  # evaluated by the outer call
        for name in "b"
    )
    return solve(sizes)


def suggest_value(trial, name):
    return trial.suggest_int(name, 0, 1)


def helper_objective(trial, solve, seed):
    return solve(suggest_value(trial, "a"), suggest_value(trial, name="b"))


class Model:
    def __init__(self, trial):
        self.trial = trial

    def __call__(self, trial, solve, seed):
        return helper_objective(trial, solve, seed)


@pytest.mark.parametrize(
    "objective",
    [
        branch_objective,
        comprehension_objective,
        helper_objective,
        functools.partial(branch_objective),
        Model(None),
        lambda trial, solve, seed: branch_objective(trial, solve, seed),
    ],
)
def test_discovery_performs_no_run(objective):
    runs, tracer = [], sys.gettrace()
    _, space = read_optuna_objective(objective, lambda *values: runs.append(values))
    assert (list(space), runs) == (["a", "b"], [])
    assert sys.gettrace() is tracer


def alias_objective(trial, solve, seed):
    suggest = trial.suggest_int
    solve(suggest("a", 0, 1))
    return suggest("b", 0, 1)


def attribute_objective(trial, solve, seed):
    model = Model(trial)
    solve(suggest_value(trial, "a"))
    return suggest_value(model.trial, "b")


def closure_objective(trial, solve, seed):
    def suggest(name):
        return trial.suggest_int(name, 0, 1)

    solve(suggest("a"))
    return suggest("b")


@pytest.mark.parametrize("objective", [alias_objective, attribute_objective, closure_objective])
def test_a_kept_trial_is_followed_through_few_runs(objective):
    runs = []
    _, space = read_optuna_objective(objective, runs.append)
    assert list(space) == ["a", "b"]
    assert len(runs) <= 3


def late_objective(trial, solve, seed):
    solve(trial.suggest_int("a", 0, 1))
    return trial.suggest_int("b", 0, 1) + 1


def test_a_probe_is_not_repeated():
    runs = []
    assert list(read_optuna_objective(late_objective, runs.append)[1]) == ["a", "b"]
    assert len(runs) <= 4


def suggest_sum(trial):
    return trial.suggest_float("x", 0, 1) + trial.suggest_float("y", 0, 1)


@pytest.mark.parametrize(
    ("objective", "message"),
    [
        (lambda t, i, s: t.suggest_int("b", 0, t.suggest_int("a", 1, 5)), "'b' from both"),
        (lambda t, i, s: suggest_sum(t) > 1 and t.suggest_int("z", 0, 1), "'z' cannot be disc"),
        (lambda t, i, s: 0, "no parameter"),
        (lambda t: 0, "TypeError"),
        (lambda t, i, s: t.study.best_value, "trial.study is not available"),
    ],
)
def test_what_cannot_be_discovered(objective, message):
    with pytest.raises(StudyError, match=message):
        read_optuna_objective(objective, None)


def test_an_undiscovered_suggestion_fails_the_run():
    def objective(trial, size, seed):
        return trial.suggest_int("n", 0, max(size, 3)) + (size < 0 and trial.suggest_int("m", 0, 1))

    target, _ = read_optuna_objective(objective, 1)
    with pytest.raises(StudyError, match=r"suggests 'm' .* found: nothing"):
        target({"n": 1}, -1, 0)
    with pytest.raises(StudyError, match=r"suggests 'n' .*high=9.* found: .*high=3"):
        target({"n": 1}, 9, 0)


def test_pruning_rejects_a_configuration():
    def objective(trial, instance, seed):
        if (n := trial.suggest_int("n", 0, 4)) == 2 or trial.should_prune():
            raise optuna.TrialPruned
        return abs(n - 2.2) + trial.suggest_int("m", 0, 1)

    target, space = read_optuna_objective(objective, 0)
    assert space["m"].when is None
    assert target({"n": 2, "m": 0}, 0, 0).status is Status.REJECTED
    assert tune(Study(target, space, range(5), budget=200), workers=0).best == {"n": 3, "m": 0}


@pytest.mark.slow
def test_tuning_on_the_pool():
    study = Study(*read_optuna_objective(nested_objective, 0), range(3), budget=40)
    result = tune(study, workers=1)
    assert not result.failures
    assert result.best == tune(study, workers=0).best


@pytest.mark.slow
def test_a_study_file_runs_and_resumes(tmp_path):
    (tmp_path / "study.py").write_text(
        "import racing\n"
        "def objective(trial, size, seed):\n"
        "    return size + abs(trial.suggest_float('x', 0, 1, step=0.1) - 0.3)\n"
        "study = racing.Study(*racing.read_optuna_objective(objective, 1), [1, 2], budget=200)\n"
    )
    for workers in (1, 0):
        process = run_race("tune", "study.py", "--json", "--workers", workers, cwd=tmp_path)
        assert json.loads(process.stdout)["best"] == {"x": 0.3}, process.stderr
    assert [path.name for path in (tmp_path / "race-runs").glob("study*")] == ["study-1"]
