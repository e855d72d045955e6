import numpy as np
import pytest
from scipy import stats

from controllers import rng
from controllers.rng import create_wheel, find_argmax, sample_weighted, set_weight

pytestmark = pytest.mark.slow


def test_splitmix64_reference_outputs():
    random = np.zeros(1, np.uint64)
    assert [rng.draw_uint64(random) for _ in range(2)] == [0xE220A8397B1DCDAF, 0x6E789E6AA1B965F4]


def test_draws_are_uniform():
    random = rng.create_state(1)
    assert stats.chisquare(np.bincount([rng.below(random, 7) for _ in range(7000)])).pvalue > 0.01
    assert stats.kstest([rng.uniform(random) for _ in range(5000)], "uniform").pvalue > 0.01


def test_wheel_follows_changed_weights():
    wheel, random = create_wheel([1, 5, 0, 2, 1]), rng.create_state(2)
    set_weight(wheel, 1, 0.0)
    counts = np.bincount([sample_weighted(wheel, random) for _ in range(8000)])
    assert counts / 8000 == pytest.approx([0.25, 0, 0, 0.5, 0.25], abs=0.02)
    assert counts[1] == counts[2] == 0


def test_ties_are_broken_evenly():
    scores, random = np.array([3.0, 3, 1, -np.inf, 3]), rng.create_state(3)
    counts = np.bincount([find_argmax(scores, random) for _ in range(6000)])
    assert counts / 6000 == pytest.approx([1 / 3, 1 / 3, 0, 0, 1 / 3], abs=0.02)
