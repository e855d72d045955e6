"""Equations over the integers and over GF(2)."""

from functools import reduce
from itertools import product
from math import isqrt
from random import Random

import numpy as np

from research.sat_generators.encoding import Encoding, PlantedFormula
from research.sat_generators.sampling import sample_log_uniform
from solvers import sat


def generate_linear_equations(rng: Random) -> sat.Formula:
    """Encode sparse equations ±x ± y ± … = c over small integers, in the order encoding."""
    cnf, unknown_count, domain_size = (
        Encoding(),
        sample_log_uniform(rng, 110, 160),
        rng.randint(6, 8),
    )
    unknowns = [
        cnf.add_ordered_integer(domain_size, rng.randrange(domain_size))
        for _ in range(unknown_count)
    ]
    for _ in range(int(unknown_count * rng.uniform(0.6, 0.85))):
        operands = rng.sample(unknowns, rng.randint(3, 4))
        terms = [x if rng.random() < 0.5 else [-exceeds for exceeds in x[::-1]] for x in operands]
        cnf.fix_planted_values(cnf.add_ordered_sum_tree(terms))
    return cnf.build_planted_formula()


def generate_quadratic_equations(rng: Random) -> sat.Formula:
    """Encode sparse quadratic equations over GF(2) that share their monomial variables."""
    cnf, unknown_count, term_count = Encoding(), sample_log_uniform(rng, 90, 350), rng.randint(4, 7)
    unknowns = cnf.add_random_variables(rng, unknown_count)
    monomials = unknowns + [
        cnf.add_and_gate(*rng.sample(unknowns, 2)) for _ in range(2 * unknown_count)
    ]
    for _ in range(int(unknown_count * rng.uniform(1, 1.6))):
        total = reduce(cnf.add_xor_gate, rng.sample(monomials, term_count))
        cnf.fix_planted_values([total])
    return cnf.build_planted_formula()


def build_xor_formula(n_variables: int, n_equations: int, seed: int) -> sat.Formula:
    """Encode `n_equations` random equations x ⊕ y ⊕ z = 0."""
    triples = np.abs(sat.random_ksat(n_variables, n_equations, seed=seed).clauses)
    signs = np.array([(-1, -1, -1), (-1, 1, 1), (1, -1, 1), (1, 1, -1)])
    return sat.Formula(n_variables, (triples[:, None] * signs).reshape(-1, 3).tolist())


def generate_xor(rng: Random) -> sat.Formula:
    variable_count = sample_log_uniform(rng, 400, 3500)
    return build_xor_formula(
        variable_count, int(variable_count * rng.uniform(0.7, 1.05)), rng.getrandbits(32)
    )


def generate_matrix_product(rng: Random) -> sat.Formula:
    """Encode Brent's equations: a matrix multiplication modulo 2 with few scalar products."""
    n, m, p, min_rank = rng.choice([(2, 2, 2, 7), (2, 2, 3, 11), (2, 3, 2, 11)])
    cnf, rank = Encoding(), min_rank + rng.randint(0, 3)
    left, right, result = (
        {cell: cnf.add_variables(rank) for cell in product(range(row_count), range(column_count))}
        for row_count, column_count in ((n, m), (m, p), (n, p))
    )
    for a, b in product(left, right):
        products = list(map(cnf.add_and_gate, left[a], right[b]))
        for c in result:
            terms = rng.sample(list(map(cnf.add_and_gate, products, result[c])), rank)
            cnf.fix_literal(reduce(cnf.add_xor_gate, terms), a[1] == b[0] and c == (a[0], b[1]))
    return cnf.build_formula()


def generate_factoring(seed: int, *, bit_count: int = 24) -> PlantedFormula:
    """Encode a multiplier circuit whose output is a product of two primes of `bit_count` bits."""
    rng, cnf = np.random.default_rng(seed), Encoding()
    p, q = _sample_prime(bit_count, rng), _sample_prime(bit_count, rng)
    a, b = ([cnf.add_variable(factor >> i & 1) for i in range(bit_count)] for factor in (p, q))
    columns: list[list[int]] = [[] for _ in range(2 * bit_count)]
    for i, j in product(range(bit_count), repeat=2):
        columns[i + j].append(cnf.add_gate(min, a[i], b[j]))
    cnf.fix_sum(columns, p * q)
    return cnf.build_planted_formula()


def _sample_prime(bit_count: int, rng: np.random.Generator) -> int:
    while True:
        number = int(rng.integers(2 ** (bit_count - 1), 2**bit_count))
        if all(number % divisor for divisor in range(2, isqrt(number) + 1)):
            return number


def generate_subset_sum(seed: int, *, item_count: int = 40, bit_count: int = 40) -> PlantedFormula:
    """Encode subset sum with adders. The target is the sum of a random subset of the items."""
    rng, cnf = np.random.default_rng(seed), Encoding()
    numbers = rng.integers(2**bit_count, size=item_count).tolist()
    weights = {cnf.add_variable(int(rng.integers(2))): number for number in numbers}
    bit_indices = range(sum(numbers).bit_length())
    columns = [
        [item for item in weights if weights[item] >> bit_index & 1] for bit_index in bit_indices
    ]
    cnf.fix_sum(columns, sum(weights[item] for item in weights if cnf.get_value(item)))
    return cnf.build_planted_formula()
