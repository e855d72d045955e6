import itertools
import pickle

import numpy as np
import pytest

import controllers
from controllers import rng
from solvers import features, qap
from solvers.qap import evolution
from solvers.qap.population import compute_mean_distance, create_population, select_survivors
from tests.solvers.naive_features import compute_parent_features, compute_population_features

pytestmark = pytest.mark.slow

UNIFORM = controllers.preset("uniform")
COLLECTING = controllers.Controller(collect=1000)


@pytest.mark.parametrize("largest", [20, 7 * 10**7])
def test_finds_the_enumerated_optimum(largest):
    a, b = np.random.default_rng(0).integers(-largest, largest, (2, 6, 6))
    optimum = min(
        sum(int(a[i, j]) * int(b[p[i], p[j]]) for i in range(6) for j in range(6))
        for p in itertools.permutations(range(6))
    )
    assert qap.Memetic(generations=5).run(qap.Instance(a, b), UNIFORM).cost == optimum


@pytest.mark.parametrize(
    ("name", "optimum"),
    [("nug20", 2570), ("bur26a", 5426670), ("lipa20a", 3683), ("els19", 17212548), ("esc16f", 0)],
)
def test_finds_qaplib_optima(shared, name, optimum):
    instance = qap.read(shared / f"data/qaplib/{name}.dat")
    assert min(qap.Memetic().run(instance, UNIFORM, seed).cost for seed in range(3)) == optimum


def test_survivors_are_the_best_distinct_candidates():
    generator, population = np.random.default_rng(0), create_population(3, 5, 3)
    for indices in [range(5)] + [range(5, 8)] * 30:
        for index in indices:
            p = population.genes[population.rows[index]] = generator.permutation(3)
            population.costs[index] = p[0]
        distinct = {tuple(p) for p in population.genes[population.rows[: indices.stop]]}
        select_survivors(population, indices.stop)
        members = population.genes[population.rows[:5]]
        assert population.costs[:5].tolist() == members[:, 0].tolist()
        assert len({tuple(p) for p in members}) == min(len(distinct), 5)
        assert members[: len(distinct), 0].tolist() == sorted(p[0] for p in distinct)[:5]
        assert compute_mean_distance(population) == pytest.approx(
            (members[:, None] != members).sum() / 20
        )


@pytest.mark.parametrize("restart_distance", [0, 99])
def test_the_observed_state_is_that_of_the_population(restart_distance):
    instance = qap.random_uniform(18)

    def run_for(generations):
        solver = qap.Memetic(generations=generations, restart_distance=restart_distance)
        search, state = solver._create_search(instance, rng.create_state(1)), COLLECTING.start(4)
        evolution.run_generations(search, state, False)
        return search, state

    population, (longer, state) = run_for(3)[0].population, run_for(4)
    members, costs = population.genes[population.rows[:40]], population.costs[:40]
    assert costs.tolist() == [instance.cost(p) for p in members]
    observed = state.samples().features[3]
    assert observed[:3] == pytest.approx(
        [int(restart_distance > 0), *compute_population_features(members, costs)]
    )
    parents = [compute_parent_features(members, costs, *pair) for pair in longer.parents]
    assert observed[9:] == pytest.approx(np.mean(parents, axis=0))
    assert observed[4:7].sum() == pytest.approx(1)
    offspring = 59 if restart_distance else 20
    assert observed[3] * offspring == pytest.approx(round(observed[3] * offspring))


def test_a_stall_restarts():
    flat = qap.Instance(np.zeros((9, 9)), np.ones((9, 9)))
    run = qap.Memetic(generations=11, stall=5, restart_distance=0).run(flat, COLLECTING)
    assert np.flatnonzero(run.controller.samples().features[:, features.RESTART]).tolist() == [
        5,
        10,
    ]


@pytest.mark.parametrize(
    ("kind", "cost", "better_parent", "best", "reward"),
    [
        ("teng", 100, 125, 80, 0.8),
        ("teng", 70, 125, 80, 1),
        ("teng", 125, 125, 80, 0),
        ("teng", 0, 5, 0, 1),
        ("teng", -80, -50, -100, 0.8),
        ("francesca", 100, 125, 80, 0.8 * 0.2),
    ],
)
def test_rewards(kind, cost, better_parent, best, reward):
    actual = evolution.compute_child_reward(
        evolution.REWARDS.index(kind), cost, better_parent, best
    )
    assert actual == pytest.approx(reward)


def test_reward_cap_makes_the_reward_a_fraction_of_improving_children():
    run = qap.Memetic(generations=9, reward_cap=0.5).run(qap.random_uniform(20), COLLECTING)
    improving = run.controller.samples().features[1:, features.IMPROVING]
    gains = run.controller.profile().gain.sum()
    assert 0 < 0.5 * improving.sum() <= gains + 1e-9 <= 0.5 * (improving.sum() + 1)


def test_single_crossover_equals_fixed_weights_on_it():
    instance, pmx_only = qap.random_structured(20), controllers.FixedWeights([0, 0, 1, 0])
    single = qap.Memetic(generations=9, crossovers="pmx").run(instance, UNIFORM)
    weighted = qap.Memetic(generations=9).run(instance, controllers.Controller(rule=pmx_only))
    assert single.shares == {"pmx": 1.0}
    assert (single.cost, single.work) == (weighted.cost, weighted.work)


def test_instances_from_other_processes_compile_nothing_new():
    solver = qap.Memetic(generations=np.int32(3), stall=np.uint8(9))
    instance = qap.random_uniform(9)
    expected = qap.Memetic(generations=3).run(instance, UNIFORM).work
    signatures, buffers = list(evolution.run_generations.signatures), []
    pickled = pickle.dumps(instance, protocol=5, buffer_callback=buffers.append)
    copy = pickle.loads(pickled, buffers=[bytes(buffer) for buffer in buffers])
    assert solver.run(copy, UNIFORM, np.int64(1), trace=1).work == expected
    assert evolution.run_generations.signatures == signatures


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("generations", 0),
        ("generations", 2.5),
        ("population", 1),
        ("offspring", 0),
        ("crossovers", []),
        ("crossovers", ["cx", "cx"]),
        ("crossovers", ["erx"]),
        ("restart_distance", -1),
        ("mutation", 0),
        ("reward", "rank"),
        ("reward_cap", 2),
    ],
)
def test_settings_are_checked(name, value):
    with pytest.raises(ValueError, match=name.removesuffix("s")):
        qap.Memetic(**{name: value})
