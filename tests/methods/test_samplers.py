"""Optuna samplers as sources of candidates."""

import ast
import importlib.util
import math
import random
import statistics

import optuna
import pytest
from optuna import samplers

from racing import FRace, IteratedRace, Ordinal, RacingError, Real, ScreenAndRace, Study, tune
from tests.fixtures import ROOT, bowl_target, make_bowl_study
from tests.methods.helpers import list_used_costs, tune_with_interruptions


class HillClimbingSampler(samplers.BaseSampler):
    """Learns only in `after_trial`, and marks its proposals by setting `mark` to 0.125."""

    def __init__(self):
        self.rng, self.best = random.Random(), None

    def infer_relative_search_space(self, study, trial):
        return {}

    def sample_relative(self, study, trial, search_space):
        return {}

    def sample_independent(self, study, trial, name, distribution):
        if name == "mark":
            return 0.125
        if self.best is None:
            return self.rng.random()
        return min(max(self.rng.gauss(self.best[1], 0.05), 0), 1)

    def after_trial(self, study, trial, state, values):
        if values and (self.best is None or values[0] < self.best[0]):
            self.best = values[0], trial.params["x"]


def make_marked_study(method_class):
    space, method = (
        {"x": Real(0, 1), "mark": Real(0, 1)},
        method_class(sampler=HillClimbingSampler()),
    )
    return Study(lambda c, *_: abs(c["x"] - 0.3), space, range(8), budget=250, method=method)


def read_configs(method, seed=0, **options):
    study = make_bowl_study(method=method, **{"budget": 100} | options)
    return tune(study, seed=seed, workers=0).journal.read_configs()


@pytest.mark.parametrize("method_class", [IteratedRace, ScreenAndRace])
def test_sampler_with_state_in_after_trial_learns(method_class):
    configs = tune(make_marked_study(method_class), workers=0).journal.read_configs()
    distances = [abs(config["x"] - 0.3) for config in configs if config["mark"] == 0.125]
    assert statistics.mean(distances[-15:]) < 0.1  # uniform sampling gives 0.29


@pytest.mark.slow
@pytest.mark.parametrize("method_class", [IteratedRace, ScreenAndRace])
def test_sampler_with_state_resumes_identically(method_class, tmp_path):
    study = make_marked_study(method_class)
    result, expected = tune_with_interruptions(study, tmp_path, 43), tune(study, workers=0)
    assert result == expected
    assert list_used_costs(result) == list_used_costs(expected)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["TPE", "QMC", "CmaEs", "Random", "NSGAII"])
def test_sampler_works_and_follows_seed(name):
    def run_study(seed):
        method = IteratedRace(sampler=getattr(samplers, f"{name}Sampler")())
        return tune(make_bowl_study(method=method, budget=400), seed=seed, workers=0)

    result = run_study(1)
    assert result.best["rule"] == "a"
    assert result.best["x"] == pytest.approx(0.3, abs=0.15)
    assert result == run_study(1) != run_study(2)


@pytest.mark.parametrize(
    "create_sampler",
    [lambda: samplers.QMCSampler(scramble=True), lambda: samplers.NSGAIISampler(population_size=4)],
)
def test_internal_seeds_follow_seed_of_search(create_sampler):
    first, same, other = (
        read_configs(IteratedRace(sampler=create_sampler()), s) for s in (1, 1, 2)
    )
    assert first == same != other


def test_sampler_factory_receives_seed():
    seeds = []

    def create_sampler(seed):
        seeds.append(seed)
        return samplers.RandomSampler(seed)

    first, same, other = (read_configs(FRace(sampler=create_sampler), seed) for seed in (1, 1, 2))
    assert first == same != other
    assert {type(seed) for seed in seeds} == {int}


def test_sampler_receives_failures_as_worst_values():
    told = []

    class RecordingSampler(samplers.RandomSampler):
        def before_trial(self, study, trial):
            told[:] = study.get_trials(states=[optuna.trial.TrialState.COMPLETE])

    def target(config, instance, seed):
        return math.nan if config["x"] > 0.7 else bowl_target(config, instance, seed)

    tune(make_bowl_study(target=target, method=IteratedRace(sampler=RecordingSampler())), workers=0)
    failing = [trial.value for trial in told if trial.params["x"] > 0.7]
    assert min(failing) > max(trial.value for trial in told if trial.params["x"] <= 0.7)


ORDINAL_SPACE = {"x": Real(0, 1), "size": Ordinal([2, 4, 8])}


def test_partial_fixed_sampler_fixes_value_of_ordinal():
    sampler = samplers.PartialFixedSampler({"size": 2}, samplers.TPESampler())
    configs = read_configs(IteratedRace(sampler=sampler), space=ORDINAL_SPACE)
    assert {config["size"] for config in configs} == {2}


def test_grid_sampler_lists_values_of_ordinal():
    sampler = samplers.GridSampler({"x": [0.25, 0.75], "size": [2, 8]})
    configs = read_configs(FRace(4, sampler=sampler), space=ORDINAL_SPACE)
    assert {tuple(c.values()) for c in configs} == {(0.25, 2), (0.25, 8), (0.75, 2), (0.75, 8)}


@pytest.mark.parametrize("name", ["GPSampler", "BruteForceSampler"])
def test_unusable_sampler_is_refused_before_first_run(method, name):
    if name == "GPSampler" and importlib.util.find_spec("torch"):
        pytest.skip("torch is installed")
    calls, method = [], type(method)(sampler=getattr(samplers, name)())
    with pytest.raises(RacingError, match=f"{name} cannot be used"):
        tune(make_bowl_study(target=lambda *run: calls.append(run), method=method), workers=0)
    assert not calls


def test_sampler_class_is_refused():
    with pytest.raises(RacingError, match="sampler must be"):
        IteratedRace(sampler=samplers.TPESampler)


def test_only_public_optuna_names_are_used():
    names = set()
    sources = (file.read_text() for file in (ROOT / "racing").rglob("*.py"))
    for node in (
        n for source in sources if "optuna" in source for n in ast.walk(ast.parse(source))
    ):
        if isinstance(node, ast.ImportFrom):
            names |= {f"{node.module}.{alias.name}" for alias in node.names}
        elif isinstance(node, ast.Import):
            names |= {alias.name for alias in node.names}
        elif isinstance(node, ast.Attribute):
            names.add(ast.unparse(node))
    optuna_names = {name for name in names if name.startswith(("optuna.", "samplers."))}
    assert "optuna.create_study" in optuna_names
    assert not {name for name in optuna_names if "._" in name and not name.endswith("__")}
