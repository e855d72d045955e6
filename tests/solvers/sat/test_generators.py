from collections import Counter
from itertools import combinations, product

import numpy as np
import pytest
from scipy.stats import chisquare

from solvers import sat


def test_random_ksat_is_uniform_over_clauses():
    counts = Counter(map(frozenset, sat.random_ksat(5, 8000, seed=1).clauses))
    assert {len({abs(literal) for literal in clause}) for clause in counts} == {3}
    assert len(counts) == 10 * 8
    assert chisquare(list(counts.values())).pvalue > 0.001


@pytest.mark.parametrize("generate", [sat.random_ksat, sat.flat_graph])
def test_generators_are_deterministic_per_seed(generate):
    assert generate(30, 60, seed=1).clauses == generate(30, 60, seed=1).clauses
    assert generate(30, 60, seed=1).clauses != generate(30, 60, seed=2).clauses


@pytest.mark.parametrize(("n", "n_edges", "colours"), [(200, 479, 3), (13, 54, 4), (9, 0, 3)])
def test_flat_graphs_are_simple_and_flat(n, n_edges, colours):
    formula = sat.flat_graph(n, n_edges, colours=colours)
    per_vertex = 1 + len(list(combinations(range(colours), 2)))
    assert formula.n_variables == n * colours
    assert len(set(map(frozenset, formula.clauses))) == n * per_vertex + n_edges * colours
    ends = (-np.array(formula.clauses[n * per_vertex :: colours], int) - 1) // colours
    mean = n_edges / len(list(combinations(range(colours), 2))) / (n // colours)
    assert np.bincount(ends.ravel(), minlength=n).max() <= (colours - 1) * (np.ceil(mean) + 1)


@pytest.mark.parametrize("seed", range(3))
def test_flat_graphs_can_be_coloured(seed):
    formula = sat.flat_graph(6, 11, seed=seed)
    costs = [formula.cost(np.eye(3)[list(c)].ravel()) for c in product(range(3), repeat=6)]
    assert min(costs) == 0
    assert max(costs) == 11


def test_flat_graphs_have_the_degrees_of_satlib(shared):
    def compute_degrees(formula):
        negated = [-literal - 1 for clause in formula.clauses for literal in clause if literal < 0]
        return np.bincount(negated) - 2

    expected = [
        compute_degrees(sat.read(path)) for path in (shared / "data/sat/flat200").glob("*.cnf")
    ]
    actual = [compute_degrees(sat.flat_graph(200, 479, seed=seed)) for seed in range(10)]
    assert (np.mean(actual), np.max(actual)) == (np.mean(expected), np.max(expected))
    assert np.std(actual) == pytest.approx(np.std(expected), rel=0.1)


def test_impossible_sizes():
    with pytest.raises(ValueError, match=r"k must be .* 1 to 2,"):
        sat.random_ksat(2, 5)
    with pytest.raises(ValueError, match=r"n_edges must be .* 0 to 12,"):
        sat.flat_graph(6, 13)
