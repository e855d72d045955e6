from collections import Counter

import numpy as np
import pytest

from controllers import rng
from solvers.qap import operators

pytestmark = pytest.mark.slow


def generate_parents(count=300):
    """Pairs of many sizes, from equal to unrelated."""
    generator = np.random.default_rng(0)
    for _ in range(count):
        a = generator.permutation(generator.integers(1, 12)).astype(np.uint16)
        b, moved = a.copy(), generator.permutation(len(a))[: generator.integers(len(a) + 1)]
        b[moved] = a[generator.permutation(moved)]
        yield a, b


def create_child(name, a, b, random):
    child = np.empty_like(a)
    operators.apply_crossover(operators.NAMES.index(name), child, a, b, np.empty_like(a), random)
    return child


@pytest.mark.parametrize("name", operators.NAMES)
def test_children_are_permutations(name):
    random = rng.create_state(1)
    for a, b in generate_parents():
        assert sorted(create_child(name, a, b, random)) == sorted(a)
        assert create_child(name, a, a, random).tolist() == a.tolist()


def test_cx_alternates_whole_cycles():
    a, b, random = np.uint16([0, 1, 2, 3, 4, 5]), np.uint16([1, 0, 2, 4, 5, 3]), rng.create_state(1)
    children = {tuple(create_child("cx", a, b, random)) for _ in range(50)}
    assert children == {(0, 1, 2, 4, 5, 3), (1, 0, 2, 3, 4, 5)}


def test_dpx_preserves_the_distance():
    random = rng.create_state(1)
    for a, b in generate_parents():
        child = create_child("dpx", a, b, random)
        if (a != b).sum() == 2:
            assert child.tolist() == a.tolist()
        else:
            assert (child != a).tolist() == (child != b).tolist() == (a != b).tolist()


def test_dpx_draws_its_children_evenly():
    a, random = np.arange(5, dtype=np.uint16), rng.create_state(1)
    counts = Counter(tuple(create_child("dpx", a, np.roll(a, 1), random)) for _ in range(3900))
    assert len(counts) == 13  # the ménage number
    assert all(230 < count < 370 for count in counts.values())


def compute_textbook_pmx(a, b, low, high):
    segment = b[low : high + 1]

    def map_value(value):
        return map_value(a[b.index(value)]) if value in segment else value

    return [*map(map_value, a[:low]), *segment, *map(map_value, a[high + 1 :])]


def compute_textbook_ox(a, b, low, high):
    segment = a[low : high + 1]
    rest = [value for value in b if value not in segment]
    return [*rest[:low], *segment, *rest[low:]]


@pytest.mark.parametrize(
    ("fast", "textbook"),
    [(operators.apply_pmx, compute_textbook_pmx), (operators.apply_ox, compute_textbook_ox)],
)
def test_segment_crossovers_match_the_textbook(fast, textbook):
    for a, b in generate_parents(100):
        for low, high in np.transpose(np.triu_indices(len(a))):
            child = np.empty_like(a)
            fast(child, a, b, np.empty_like(a), low, high)
            assert child.tolist() == textbook(a.tolist(), b.tolist(), low, high)


@pytest.mark.parametrize("count", range(2, 10))
def test_mutation_changes_exactly_count_positions(count):
    p = np.arange(9, dtype=np.uint16)
    operators.mutate_permutation(p, count, np.empty_like(p), rng.create_state(count))
    assert sorted(p) == list(range(9))
    assert (p != np.arange(9)).sum() == count
