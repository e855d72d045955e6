from itertools import compress, product

import pytest

from research.sat_generators.encoding import DOMAIN_STYLES, Encoding
from tests.research.helpers import enumerate_solutions, is_satisfied


def solve_encoding(cnf):
    return enumerate_solutions(cnf.build_formula())


@pytest.mark.parametrize(
    "add_at_most",
    [Encoding.add_sequential_counter, Encoding.add_totalizer, Encoding.add_binomial_at_most],
)
@pytest.mark.parametrize("bound", [1, 2])
def test_cardinality_encoding_allows_exactly_the_subsets_within_bound(add_at_most, bound):
    cnf = Encoding()
    add_at_most(cnf, cnf.add_variables(5), bound)
    expected = {bits for bits in product((0, 1), repeat=5) if sum(bits) <= bound}
    assert {values[:5] for values in solve_encoding(cnf)} == expected


@pytest.mark.parametrize("true_count", range(5))
def test_fix_planted_count_allows_exactly_the_subsets_of_that_size(true_count):
    cnf = Encoding()
    cnf.fix_planted_count(cnf.add_planted_variables(i < true_count for i in range(4)))
    expected = [bits for bits in product((0, 1), repeat=4) if sum(bits) == true_count]
    assert solve_encoding(cnf) == expected


def test_unary_count_equals_the_sorted_inputs():
    cnf = Encoding()
    outputs = cnf.add_unary_count(cnf.add_variables(5))
    solutions = solve_encoding(cnf)
    assert len(solutions) == 2**5
    for values in solutions:
        assert [values[output - 1] for output in outputs] == sorted(values[:5], reverse=True)


@pytest.mark.parametrize("bound", range(11))
def test_weighted_at_most_allows_exactly_the_subsets_within_bound(bound):
    cnf, weights = Encoding(), (4, 3, 2, 1)
    cnf.add_weighted_at_most([(weight, cnf.add_variable(0)) for weight in weights], bound)
    assert {values[:4] for values in solve_encoding(cnf)} == {
        bits for bits in product((0, 1), repeat=4) if sum(compress(weights, bits)) <= bound
    }


@pytest.mark.parametrize("gap", range(-4, 5))
def test_precedence_bounds_the_difference(gap):
    cnf = Encoding()
    first, second = cnf.add_ordered_integer(4), cnf.add_ordered_integer(3)
    cnf.add_precedence(first, gap, second)
    allowed = {(sum(values[:3]), sum(values[3:])) for values in solve_encoding(cnf)}
    assert allowed == {(a, b) for a, b in product(range(4), range(3)) if a + gap <= b}


@pytest.mark.parametrize("style", DOMAIN_STYLES)
def test_domain_allows_every_value_and_requires_one(style):
    cnf = Encoding()
    not_equal = cnf.add_domain(style, 5)
    assigned = {
        tuple(v for v in range(5) if not is_satisfied(not_equal[v], values))
        for values in solve_encoding(cnf)
    }
    assert () not in assigned
    assert assigned >= {(value,) for value in range(5)}
