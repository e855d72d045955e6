import importlib
import pkgutil
from itertools import product
from math import factorial

import pytest

from research.sat_generators import families, registry
from research.sat_generators.encoding import PlantedFormula
from research.sat_generators.families.equations import generate_factoring, generate_subset_sum
from research.sat_generators.families.puzzles import generate_kakuro, generate_tomography
from research.sat_generators.families.scheduling import generate_betweenness
from research.sat_generators.registry import get_families
from tests.research.helpers import enumerate_solutions

pytestmark = pytest.mark.slow

TRAINING_FAMILIES = get_families("training")
EVALUATION_FAMILIES = get_families("validation") | get_families("blind")


def test_every_generator_is_registered_in_exactly_one_set():
    modules = pkgutil.iter_modules(families.__path__, f"{families.__name__}.")
    defined = [
        function
        for module in modules
        for name, function in vars(importlib.import_module(module.name)).items()
        if name.startswith("generate_")
    ]
    sets = (registry._TRAINING, registry._VALIDATION, registry._BLIND)
    registered = [function for family_set in sets for function in family_set.values()]
    assert sorted(registered, key=id) == sorted(defined, key=id)
    assert len(TRAINING_FAMILIES | EVALUATION_FAMILIES) == len(registered)


@pytest.mark.parametrize("name", TRAINING_FAMILIES)
def test_training_formula_is_determined_by_seed_and_within_size_limits(name):
    first, repeated, other = map(TRAINING_FAMILIES[name], (0, 0, 1))
    assert first.clauses == repeated.clauses != other.clauses
    for formula in (first, other):
        assert 250 <= formula.n_variables <= 9000
        assert formula.n_clauses <= 80_000
        assert not isinstance(formula, PlantedFormula) or formula.cost(formula.solution) == 0


@pytest.mark.parametrize("name", EVALUATION_FAMILIES)
def test_evaluation_formula_is_determined_by_seed_satisfiable_and_within_size_limits(name):
    first, repeated, other = map(EVALUATION_FAMILIES[name], (1, 1, 2))
    assert first.clauses == repeated.clauses != other.clauses
    for formula in (first, other):
        assert formula.cost(formula.solution) == 0
        assert 500 <= formula.n_variables <= 8000
        assert formula.n_clauses <= 80_000


def test_only_the_factors_satisfy_a_multiplier():
    formula = generate_factoring(1, bit_count=2)
    assignments = product((0, 1), repeat=formula.n_variables)
    inputs = {values[:4] for values in assignments if formula.cost(values) == 0}
    p, q = tuple(formula.solution[:2]), tuple(formula.solution[2:4])
    assert inputs == {p + q, q + p}


@pytest.mark.parametrize(
    "formula",
    [generate_subset_sum(1, item_count=2, bit_count=4), generate_tomography(1, side=2)],
    ids=["subset-sum", "tomography"],
)
def test_small_circuit_has_only_the_planted_solution(formula):
    assert enumerate_solutions(formula) == [tuple(formula.solution)]


def test_kakuro_solutions_are_exactly_the_valid_grids():
    def decode_digits(values):
        return tuple(sum(values[start : start + 8]) for start in range(0, 32, 8))

    formula, runs = generate_kakuro(1, side=2, wall_fraction=0), ((0, 1), (2, 3), (0, 2), (1, 3))
    planted = decode_digits(formula.solution)
    assert set(map(decode_digits, enumerate_solutions(formula))) == {
        grid
        for grid in product(range(9), repeat=4)
        if all(grid[a] != grid[b] and grid[a] + grid[b] == planted[a] + planted[b] for a, b in runs)
    }


def test_betweenness_without_triples_allows_every_total_order():
    formula = generate_betweenness(1, item_count=5, triple_count=0)
    assert len(enumerate_solutions(formula)) == factorial(5)
