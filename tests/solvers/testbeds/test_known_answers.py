"""Where arithmetic gives the expected outcome, a mean over seeds must lie near it."""

import numpy as np
import pytest

import controllers
from controllers import rng
from solvers import testbeds
from solvers.arrays import sample_binomial

pytestmark = pytest.mark.slow

UNIFORM = controllers.preset("uniform")


def assert_mean(values, expected):
    assert abs(np.mean(values) - expected) < 4 * np.std(values) / len(values) ** 0.5


@pytest.mark.parametrize(
    ("rule", "reward", "best_share"),
    [
        (controllers.Uniform(), 3, 1 / 5),
        # With a floor of 0.1, the other half of the choices goes by reward, or to the best arm.
        (controllers.ProbabilityMatching(exploration=0.5, adaptation=0.02), 10 / 3, 0.1 + 0.5 / 3),
        (controllers.AdaptivePursuit(exploration=0.5, adaptation=0.1), 4, 0.6),
    ],
)
def test_ideal_rewards_in_thierens_scenario(rule, reward, best_share):
    solver, scenario = testbeds.Bandit(steps=100_000), testbeds.Thierens(period=100_000)
    run = solver.run(scenario, controllers.Controller(rule=rule))
    assert 5 - run.cost == pytest.approx(reward, abs=0.02)
    assert run.controller.profile().gain.sum() / run.steps == pytest.approx(reward, abs=0.02)
    assert (run.solution == 4).mean() == pytest.approx(best_share, abs=0.01)


def test_levels_change_only_between_periods():
    first_arm = controllers.Controller(rule=controllers.FixedWeights([1, 0, 0, 0, 0]))
    periods = (
        testbeds.Bandit(steps=700).run(testbeds.Thierens(7), first_arm).solution.reshape(-1, 7)
    )
    assert (periods == periods[:, :1]).all()
    assert set(periods[:, 0]) == set(range(5))


def collect_step_counts(problem, mutation, offspring=1):
    solver = testbeds.OnePlusLambda(offspring=offspring, mutations=[mutation])
    return [solver.run(problem, UNIFORM, seed).steps for seed in range(300)]


@pytest.mark.parametrize("offspring", [1, 5])
def test_onemax_by_single_bits_is_coupon_collecting(offspring):
    expected = sum(1 / (1 - (ones / 40) ** offspring) for ones in range(40))
    assert_mean(collect_step_counts(testbeds.OneMax(40), "1-bit", offspring), expected)


def test_single_bits_walk_the_whole_long_path():
    path = testbeds.LongPath(10, 3)
    assert_mean(collect_step_counts(path, "1-bit"), 10 * (path.length - 1))


@pytest.mark.parametrize("size", [3, 5])
def test_a_mutation_flips_exactly_its_bits(size):
    solver = testbeds.OnePlusLambda(generations=1, mutations=f"{size}-bit")
    run = solver.run(testbeds.OneMax(6), UNIFORM)
    assert (run.cost, run.work) == (6 - size, 1 + 50 * size)


def test_rates_give_binomial_counts():
    random = rng.create_state(1)
    counts = np.array([sample_binomial(20, 0.1, random) for _ in range(20_000)])
    assert_mean(counts, 2)
    assert_mean(counts == 0, 0.9**20)


def test_genetic_algorithm_improves_on_the_royal_road():
    solver = testbeds.GeneticAlgorithm(generations=300)
    collecting = controllers.Controller(collect=1)
    run = solver.run(testbeds.RoyalRoad(), collecting, trace=True)
    assert run.steps == 30_000
    assert run.trace.diversity[0] == pytest.approx(0.5, abs=0.01)
    assert (np.diff(run.trace.cost) <= 0).all()
    assert run.cost < run.trace.cost[0] - 2


def test_unknown_mutation_is_rejected():
    with pytest.raises(ValueError, match="like '3-bit' or '1/n'"):
        testbeds.OnePlusLambda(mutations=["flip"])
