import math
import random

import numpy as np
import pytest

from racing import FRace, IteratedRace, Mean, MeanRank, Real, Runtime, ScreenAndRace, Study, tune
from racing.analysis.scores import ConfigurationScores, _impute_capped_losses
from tests.report.helpers import compute_true_cost, make_known_study, target


def compute_scores(study, seed=0):
    result = tune(study, seed=seed, workers=0)
    return ConfigurationScores(result.journal), result.journal.read_configs()


def timed_target(config, size, seed, *, run):
    return min(abs(target(config, size, seed)), run.bound)


@pytest.mark.parametrize(
    "options",
    [
        {"method": FRace()},
        {"method": IteratedRace()},
        {"method": ScreenAndRace()},
        {"target": lambda *run: -target(*run), "maximize": True},
        {"target": timed_target, "objective": Runtime(2500)},
    ],
    ids=["frace", "iterated", "screen", "maximize", "capped"],
)
def test_scores_and_effects_recover_the_truth_across_scales(options):
    rate_importances, correlations = [], []
    for seed in range(3):
        analysis, configs = compute_scores(make_known_study(**options), seed)
        expected = [compute_true_cost(configs[config_id]) for config_id in analysis.scores]
        assert np.corrcoef(expected, list(analysis.scores.values()))[0, 1] > 0.93
        importances, rate = analysis.model.compute_importances(), analysis.model.effects[0]
        assert importances["irrelevant"] < 0.03
        assert rate.name == "rate"
        rate_importances.append(importances["rate"])
        correlations.append(np.corrcoef(rate.levels, rate.values)[0, 1])
    # Medians, since a search may sample the poor end of the range only once or twice.
    assert np.median(rate_importances) > 0.7  # its variance is 1/3, and the others' under 0.05
    assert np.median(correlations) < -0.95


def test_effects_are_found_among_few_candidates():
    analysis, _ = compute_scores(make_known_study(method=FRace(candidates=6), budget=60))
    assert analysis.model.effects[0].name == "rate"
    assert np.ptp(analysis.model.effects[0].values) > 1


@pytest.mark.parametrize("method", [FRace(), ScreenAndRace()], ids=["frace", "screen"])
def test_noise_is_not_explained(method):
    def noise_target(config, size, seed):
        return random.Random(f"{seed}{config}").random()

    analysis, _ = compute_scores(make_known_study(noise_target, method=method))
    assert analysis.model.explained_fraction < 0.1


def test_failures_count_against_the_parameter_that_causes_them():
    def failing_target(config, size, seed):
        return math.nan if config["irrelevant"] > 35 else random.Random(f"{seed}{config}").random()

    effect = compute_scores(make_known_study(failing_target))[0].model.effects[0]
    assert effect.name == "irrelevant"
    assert effect.values[-5:].min() > effect.values[:20].max()


def test_a_capped_run_is_estimated_above_its_bound():
    estimates = _impute_capped_losses(
        {10: 1.5, 11: 9.0, 0: 0.5}, {0: 1.0, 1: 2.0, 2: 3.0, 3: math.inf}
    )
    assert estimates == {10: 3.0, 11: math.nextafter(9, 10)}


@pytest.mark.parametrize(("objective", "expected_sign"), [(Mean(), 1), (MeanRank(), -1)])
def test_effects_follow_the_objective_where_instances_disagree(objective, expected_sign):
    def disagreeing_target(config, instance, seed):
        noise = random.Random(f"{seed}{config}").gauss(0, 0.01)
        return (2 if instance % 5 == 0 else -0.05) * config["x"] + noise

    space = {"x": Real(0, 1)}
    study = Study(disagreeing_target, space, range(10), budget=400, objective=objective)
    [effect] = compute_scores(study)[0].model.effects
    assert np.sign(effect.values[-1] - effect.values[0]) == expected_sign
