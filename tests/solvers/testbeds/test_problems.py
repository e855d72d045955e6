import itertools

import numpy as np
import pytest

from solvers.testbeds import LongPath, OneMax, RoyalRoad, Thierens


def build_path(bits, k):
    path = ["0", "1"]
    while len(path[0]) < bits:
        bridge = [("1" * j).rjust(k, "0") + path[-1] for j in range(1, k)]
        path = ["0" * k + p for p in path] + bridge + ["1" * k + p for p in reversed(path)]
    return path


@pytest.mark.parametrize(("bits", "k"), [(1, 3), (4, 1), (7, 2), (10, 3), (9, 4)])
def test_a_long_path_is_the_one_its_definition_builds(bits, k):
    problem, path = LongPath(bits, k), build_path(bits, k)
    assert problem.length == len(path)
    for point in map("".join, itertools.product("01", repeat=bits)):
        height = path.index(point) if point in path else -point.count("1")
        assert problem.cost(list(map(int, point))) == len(path) - 1 - height


def test_the_default_path_has_its_known_length():
    assert LongPath().length == 262_142


@pytest.mark.parametrize(
    ("blocks", "fitness"),
    [
        ([8] * 16, 12.8),
        ([], 0),
        ([4, 3, 5, 7], 0.08 + 0.06 - 0.02 - 0.06),
        ([8, 8], 1.3 + 1),
        ([0, 8, 8], 1.3),
        ([8] * 8 + [1], 3.1 + 1.9 + 1.3 + 1 + 0.02),
    ],
)
@pytest.mark.parametrize("ignored", [0, 1])
def test_royal_road_fitness(blocks, fitness, ignored):
    regions = np.zeros((16, 15), int)
    regions[:, 8:] = ignored
    for region, ones in enumerate(blocks):
        regions[region, :ones] = 1
    assert RoyalRoad().cost(regions.ravel()) == pytest.approx(12.8 - fitness)


def test_invalid_problems_and_solutions_are_rejected():
    with pytest.raises(ValueError, match="multiple of k = 3"):
        LongPath(50, 3)
    with pytest.raises(ValueError, match="expected 3 values"):
        OneMax(3).cost([0, 1, 2])


@pytest.mark.parametrize("levels", [[], [5], [-1], [0.5], [[1]]])
def test_only_levels_have_a_regret(levels):
    with pytest.raises(ValueError, match="each from 0 to 4"):
        Thierens().cost(levels)


def test_a_path_of_numpy_sizes_has_its_true_length():
    assert LongPath(np.uint8(49), np.uint8(3)).length == 4 * 2**16 - 2
