import numpy as np
import pytest

from controllers.windows import Window, clear_window, push_value


@pytest.mark.parametrize("size", [1, 2, 7])
@pytest.mark.parametrize(
    ("kind", "summary"),
    [("average", np.mean), ("extreme", max), ("instantaneous", lambda values: values[-1])],
)
def test_summary_matches_a_list(kind, summary, size):
    random = np.random.default_rng(1)
    windows, seen = Window(kind, size).create_memory(2), [[], []]
    for step in range(600):
        arm, value = int(random.integers(2)), random.integers(-4, 3) / 10
        if step % 97 == 0:
            clear_window(windows, arm)
            seen[arm].clear()
        seen[arm].append(value)
        assert push_value(windows, arm, value) == pytest.approx(summary(seen[arm][-size:]))


@pytest.mark.parametrize("sign", [1, -1])
def test_an_average_follows_values_that_shrink_by_many_orders(sign):
    values = sign * np.random.default_rng(0).random(1000) * np.geomspace(1e6, 1e-30, 1000)
    windows = Window("average", 10).create_memory(1)
    means = [push_value(windows, 0, value) for value in values]
    assert means[9:] == pytest.approx(np.convolve(values, [0.1] * 10, "valid"), rel=1e-4, abs=0)


def test_a_window_of_zeros_averages_exactly_zero():
    windows = Window("average", 3).create_memory(1)
    means = [push_value(windows, 0, value) for value in (0.1, 0.2, 0.3, 0.0, 0.0, 0.0)]
    assert means[-1] == 0.0
