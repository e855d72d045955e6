from functools import partial

import numpy as np
import pytest

import controllers
from solvers import qap, sat, testbeds, trace
from solvers.run import split_seed


def test_a_trace_grows_with_its_steps():
    rows = trace.create_rows()
    for step in range(300):
        rows = trace.record_step(rows, step, step % 3, 2 * step, 1.0, 2.0, 3.0, 0.5)
    history = trace.Trace.from_rows(rows, 300)
    assert len(rows) < 600
    assert history.operator.tolist() == [0, 1, 2] * 100
    assert history.work.tolist() == list(range(0, 600, 2))
    measures = history.best_cost, history.cost, history.mean_cost, history.diversity
    assert (np.transpose(measures) == [1, 2, 3, 0.5]).all()


def test_seeds_give_distinct_streams():
    seeds = [0, 1, 2, np.uint32(3), 2**64 - 1]
    assert len({part for seed in seeds for part in split_seed(seed)}) == 10


@pytest.mark.parametrize("seed", [-1, 2**64, 1.5, None])
def test_invalid_seed_is_rejected(seed):
    generators = [partial(qap.random_uniform, 5), partial(qap.random_structured, 5)]
    for takes_a_seed in (split_seed, partial(sat.random_ksat, 5, 5), *generators):
        with pytest.raises(ValueError, match="seed must be an integer from 0"):
            takes_a_seed(seed=seed)


def test_a_set_of_operators_has_the_same_order_in_every_process():
    names = sat.CrossoverEA().operators
    assert sat.CrossoverEA(crossovers=set(names)).operators == tuple(sorted(names))


def test_arguments_of_the_wrong_kind_are_explained():
    with pytest.raises(TypeError, match=r"controllers.preset\('pm'\)"):
        testbeds.Bandit().run(testbeds.Thierens(), "pm")
    with pytest.raises(TypeError, match="expected a controller"):
        testbeds.Bandit().run(testbeds.Thierens(), None)
    with pytest.raises(TypeError, match="of type Thierens, not str"):
        testbeds.Bandit().run("file.dat", controllers.preset("pm"))
