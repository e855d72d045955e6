import pickle

import numpy as np
import pytest

from solvers import sat
from tests.solvers.sat import naive


def test_cost_counts_false_clauses():
    formula = naive.generate_irregular_formula(20, 100, seed=0)
    for values in np.random.default_rng(0).integers(2, size=(20, 20)):
        assert formula.cost(values) == naive.compute_cost(formula.clauses, values)


@pytest.mark.parametrize("solution", [[0], [0, 2], [-1, 1], [[0, 1]]])
def test_cost_rejects_invalid_solutions(solution):
    with pytest.raises(ValueError, match="0 or 1 for each of the 2 variables"):
        sat.Formula(2, [[1, 2]]).cost(solution)


@pytest.mark.parametrize(
    ("clauses", "error", "message"),
    [
        ([[1], [], [2, 3]], ValueError, "clause 3 holds 3"),
        ([[1, 0]], ValueError, "clause 1 holds 0"),
        ([[1.5]], TypeError, "must be integers"),
    ],
)
def test_invalid_clauses_are_rejected(clauses, error, message):
    with pytest.raises(error, match=message):
        sat.Formula(2, clauses)


def test_pickles():
    formula = naive.generate_irregular_formula(5, 10, seed=0)
    assert pickle.loads(pickle.dumps(formula)).clauses == formula.clauses


@pytest.mark.parametrize("clauses", [[1, 2], [[[1, 2], [1, 3]]], [[1, [2, 3]]]])
def test_clauses_nested_too_little_or_too_deeply(clauses):
    with pytest.raises(TypeError, match="literals"):
        sat.Formula(3, clauses)
