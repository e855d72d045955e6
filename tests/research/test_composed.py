from random import Random

import pytest

from research.sat_generators.composed.generator import generate_composed_formula
from research.sat_generators.encoding import PlantedFormula

pytestmark = pytest.mark.slow


def test_formula_is_determined_by_seed():
    first, repeated, other = (generate_composed_formula(Random(seed)) for seed in (0, 0, 1))
    assert first.clauses == repeated.clauses != other.clauses


@pytest.mark.parametrize("seed", range(20))
def test_formula_respects_size_limits_and_planted_solution(seed):
    formula = generate_composed_formula(Random(seed))
    assert 350 <= formula.n_variables <= 9000
    assert formula.n_clauses <= 60_000
    assert all(formula.clauses)
    assert not isinstance(formula, PlantedFormula) or formula.cost(formula.solution) == 0
