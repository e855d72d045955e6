import math

import numpy as np
import pytest

import controllers
from research.auto import calibrate, climb_and_kick, design, episodes, train
from research.auto.network import KfacNetwork, LayerGradients
from solvers import sat
from solvers.sat import advice
from solvers.sat.policy.rule import Policy

pytestmark = pytest.mark.slow

CASES = [
    design.Case(sat.LocalSearchEA(work=3000), sat.flat_graph(400, 960, seed=s)) for s in (1, 2)
]


@pytest.mark.parametrize("study", [climb_and_kick.study, calibrate.study])
def test_a_study_runs_with_the_shipped_settings(study):
    for instance in (study.train[0], study.test[0]):
        assert math.isfinite(study.target(study.default, study.load(instance), 1))


def test_the_study_of_climb_and_kick_covers_its_settings_and_the_bandit(shared, monkeypatch):
    monkeypatch.setenv("RACE_DATA", str(shared / "data"))
    study = climb_and_kick.study
    settings = {name: getattr(controllers.ClimbAndKick(), name) for name in study.space}
    assert all(study.space[k].low <= value <= study.space[k].high for k, value in settings.items())
    assert math.isfinite(study.target(settings, study.load(study.train[-1]), 1))


def test_every_family_of_the_design_set_makes_a_case(shared, monkeypatch):
    monkeypatch.setenv("RACE_DATA", str(shared / "data"))
    families = (
        *design.FAMILIES,
        *design.GENERATED,
        *design.FILES,
        "composed",
        "rewritten",
        "small",
    )
    assert tuple(design.CASES_PER_BATCH) == families
    assert all(
        train.estimate_run_cost(design.create_case(family, 4)) > 0
        for family in design.CASES_PER_BATCH
    )


def test_training_and_calibration_share_no_case():
    cases = [*design.list_cases(train.BATCHES), *calibrate.study.train, *calibrate.study.test]
    assert len(set(cases)) == len(cases)


def test_reference_loss_uses_the_best_fixed_weights(monkeypatch):
    perturbing, searching = (0, 0, 0, 0, 1, 0), (0, 0.1, 1, 1, 0.3, 0)
    monkeypatch.setattr(train, "REFERENCE_WEIGHTS", (perturbing, searching))
    solver, formula = CASES[0]
    controller = controllers.Controller(rule=controllers.FixedWeights(searching))
    costs = [solver.run(formula, controller, seed).cost for seed in (2, 3, 4)]
    assert train.compute_reference_loss(CASES[0]) == pytest.approx(np.log1p(costs).mean())


def test_training_favours_cheap_high_regret_unsolved_cases():
    training = train.Training(1, 0, reference_losses=[2, 2, 1.7, 0])
    training.losses[:] = 2, 2, 2, 0
    plain, cheap, high_regret, solved = training.compute_case_probabilities(np.array([4, 1, 4, 4]))
    assert min(cheap, high_regret) > plain > solved > 0


def test_the_default_of_the_calibration_is_auto():
    solver, formula = CASES[0]
    cost = solver.run(formula, controllers.preset("auto"), 3).cost
    assert calibrate.evaluate_config(calibrate.study.default, CASES[0], 3) == math.log1p(cost)


def test_gradients_equal_finite_differences():
    random = np.random.default_rng(0)
    network = KfacNetwork([4, 5, 5, 2], random, momentum=0)
    network.weights = [weights.astype(float) for weights in network.weights]
    inputs, slopes = random.normal(size=(7, 4)), random.normal(size=(7, 2))
    units, before = network.run_forward(inputs)
    for weights, gradient in zip(
        network.weights, network.compute_gradients(units, slopes), strict=True
    ):
        for index in np.ndindex(weights.shape):
            weights[index] += 1e-7
            change = np.sum((network.run_forward(inputs)[1] - before) * slopes)
            weights[index] -= 1e-7
            assert gradient[index] == pytest.approx(change / 1e-7, abs=1e-5)


def test_a_network_learns_a_product():
    random = np.random.default_rng(0)
    network = KfacNetwork([3, 16, 16, 1], random, momentum=0.5)
    for step_size in np.geomspace(0.1, 0.005, 300):
        inputs = np.c_[np.ones(200), random.uniform(-1, 1, (200, 2))].astype("f4")
        units, outputs = network.run_forward(inputs)
        errors = outputs - inputs.prod(axis=1, keepdims=True)
        derivatives = network.run_backward(units, np.ones_like(errors))
        network.apply_gradients(
            [LayerGradients(network.compute_gradients(units, errors), units, derivatives)],
            step_size,
            clip_ratio=1,
        )
    assert errors.std() < 0.05  # from 0.33


def test_outlier_gradient_is_clipped():
    def compute_updated_weights(outlier_scale):
        random = np.random.default_rng(0)
        network = KfacNetwork([3, 2], random, momentum=0)
        gradients = [g / np.linalg.norm(g) for g in random.normal(size=(3, 3, 2))]
        gradients[0] *= outlier_scale
        samples = [random.normal(size=(9, 3))], [random.normal(size=(9, 2))]
        network.apply_gradients(
            [LayerGradients([gradient], *samples) for gradient in gradients], 0.1, clip_ratio=2
        )
        return network.weights[0]

    assert compute_updated_weights(1000) == pytest.approx(compute_updated_weights(2))
    assert compute_updated_weights(1.5) != pytest.approx(compute_updated_weights(2))


def test_td_errors_are_discounted_by_budget():
    td_errors, progress = np.float32([1, 2, 4]), np.float32([0, 0, 0.1])
    assert episodes._sum_discounted_errors(td_errors, progress, 0.1) == pytest.approx([5, 4, 4])


def test_episode_records_the_run_of_the_policy():
    solver, formula = CASES[0]
    run = solver.run(formula, controllers.preset("auto"), 5, trace=True)
    episode = episodes.run_episode(advice.create_policy(), CASES[0], 5)
    assert list(episode.operators) == list(run.trace.operator)
    assert np.expm1(episode.losses[1:]) == pytest.approx(run.trace.best_cost[:-1])
    network = train.Training(1, 0).actor
    network.weights = advice.create_policy().weights
    scores = network.run_forward(episode.inputs)[1]
    assert scores[-1] == pytest.approx(run.controller.rule.scores[:6], abs=1e-3)


def load_trained_policy(directory):
    return Policy(advice.ROLES, list(np.load(directory / "policy.npz").values()))


def test_training_lowers_the_cost(tmp_path):
    train.train_policy(tmp_path, CASES, rounds=150, seed=0)
    solver, formula = CASES[0]
    before, after = (
        sum(
            solver.run(formula, controllers.Controller(rule=rule), seed).cost for seed in range(200)
        )
        for rule in (
            Policy(advice.ROLES, train.Training(1, 0).actor.weights),
            load_trained_policy(tmp_path),
        )
    )
    assert after < 0.85 * before


def test_an_interrupted_training_ends_with_the_same_weights(tmp_path, monkeypatch):
    monkeypatch.setattr(train, "WARM_UP_ROUNDS", 1)
    monkeypatch.setattr(train, "ROUNDS_PER_SAVE", 2)
    train.train_policy(tmp_path / "whole", CASES, rounds=5, seed=0)
    run_round, started_rounds = train.Training.run_round, []

    def fail_once(training, *arguments):
        started_rounds.append(training.completed_rounds)
        if len(started_rounds) == 4:
            raise KeyboardInterrupt
        run_round(training, *arguments)

    monkeypatch.setattr(train.Training, "run_round", fail_once)
    with pytest.raises(KeyboardInterrupt):
        train.train_policy(tmp_path / "parts", CASES, rounds=5, seed=0)
    train.train_policy(tmp_path / "parts", CASES, rounds=5, seed=0)
    assert started_rounds == [0, 1, 2, 3, 2, 3, 4]
    whole, parts = (load_trained_policy(tmp_path / name).weights for name in ("whole", "parts"))
    assert all(map(np.array_equal, whole, parts))
