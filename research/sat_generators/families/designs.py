"""Combinatorial designs and sequences."""

from collections import defaultdict
from itertools import combinations, pairwise, permutations, product
from random import Random

import numpy as np
from scipy.optimize import linear_sum_assignment

from research.sat_generators.encoding import Encoding, PlantedFormula
from research.sat_generators.sampling import choose_at_most_one_encoder, sample_log_uniform
from solvers import sat


def generate_covering_array(rng: Random) -> sat.Formula:
    """Encode a covering array: any `strength` columns contain every combination of symbols."""
    shapes = [(2, 3, 11, 7, 9), (2, 4, 16, 5, 6), (3, 2, 10, 6, 7), (2, 2, 6, 13, 17)]
    strength, symbol_count, row_count, min_columns, max_columns = rng.choice(shapes)
    cnf, row_count = Encoding(), row_count + rng.randint(0, 1)
    columns = [
        [cnf.add_one_hot(symbol_count, 0) for _ in range(row_count)]
        for _ in range(rng.randint(min_columns, max_columns))
    ]
    for subset in combinations(columns, strength):
        for values in product(range(symbol_count), repeat=strength):
            witnesses = cnf.add_variables(row_count)
            cnf.add_clause(*witnesses)
            for column, value in zip(subset, values, strict=True):
                cnf.clauses += [[-w, x[value]] for w, x in zip(witnesses, column, strict=True)]
    return cnf.build_formula()


def generate_langford(rng: Random) -> sat.Formula:
    """Encode a Langford pairing: k entries lie between the two occurrences of each k."""
    cnf, order = Encoding(), 4 * rng.randint(7, 9) - rng.randint(0, 1)
    add_at_most_one = choose_at_most_one_encoder(cnf, rng)
    contains = [cnf.add_variables(order) for _ in range(2 * order)]
    for k in range(order):
        starts = cnf.add_variables(2 * order - k - 2)
        cnf.add_clause(*starts)
        cnf.add_at_most_one(starts)
        for position, start in enumerate(starts):
            cnf.clauses += [
                [-start, contains[position][k]],
                [-start, contains[position + k + 2][k]],
            ]
        for position, numbers in enumerate(contains):
            supports = (starts[i] for i in (position, position - k - 2) if 0 <= i < len(starts))
            cnf.add_clause(-numbers[k], *supports)
    for numbers in contains:
        cnf.add_clause(*numbers)
        add_at_most_one(numbers)
    return cnf.build_formula()


def generate_all_interval(rng: Random) -> sat.Formula:
    """Encode an all-interval series: a permutation whose adjacent differences are distinct."""
    cnf, length = Encoding(), sample_log_uniform(rng, 16, 29)
    add_at_most_one = choose_at_most_one_encoder(cnf, rng)
    values = [cnf.add_variables(length) for _ in range(length)]
    intervals = [cnf.add_variables(length - 1) for _ in range(length - 1)]
    for table in (values, intervals):
        for line in (*table, *zip(*table, strict=True)):
            cnf.add_clause(*line)
            add_at_most_one(line)
    for (first, second), interval in zip(pairwise(values), intervals, strict=True):
        for a, b in combinations(range(length), 2):
            cnf.add_clause(-first[a], -second[b], interval[b - a - 1])
            cnf.add_clause(-first[b], -second[a], interval[b - a - 1])
    return cnf.build_formula()


def generate_golomb(rng: Random) -> sat.Formula:
    """Encode a Golomb ruler with a mark in each of its equal segments."""
    cnf, mark_count = Encoding(), rng.randint(8, 10)
    length = int(mark_count * mark_count * rng.uniform(0.52, 0.66))
    marks = cnf.add_variables(length)
    for segment in range(mark_count):
        cnf.add_clause(
            *marks[segment * length // mark_count : (segment + 1) * length // mark_count]
        )
    for distance in range(1, length - 1):
        pairs = zip(marks, marks[distance:], strict=False)
        cnf.add_ladder([cnf.add_and_gate(a, b) for a, b in pairs])
    return cnf.build_formula()


def generate_quasigroup(seed: int, *, order: int = 35, hole_count: int = 400) -> PlantedFormula:
    """Encode the completion of a Latin square with `hole_count` erased cells."""
    rng, cnf = np.random.default_rng(seed), Encoding()
    square = _sample_latin_square(order, rng)
    erased = rng.permutation(order**2).reshape(order, order) < hole_count
    groups = defaultdict(list)
    for row, column in np.argwhere(erased):
        for symbol in np.intersect1d(square[row, erased[row]], square[erased[:, column], column]):
            variable = cnf.add_variable(symbol == square[row, column])
            groups["cell", row, column].append(variable)
            groups["row", row, symbol].append(variable)
            groups["column", column, symbol].append(variable)
    for group in groups.values():
        cnf.add_exactly_one(group)
    return cnf.build_planted_formula()


def _sample_latin_square(order: int, rng: np.random.Generator) -> np.ndarray:
    """Sample each row as a random matching of the columns to their unused symbols."""
    rows, used = [], np.zeros((order, order), bool)
    for _ in range(order):
        columns, symbols = linear_sum_assignment(np.where(used, np.inf, rng.random(used.shape)))
        used[columns, symbols] = True
        rows.append(symbols)
    return np.array(rows)


def generate_magic_square(
    seed: int, *, order: int = 7, clue_fraction: float = 0.2
) -> PlantedFormula:
    """Encode the completion of a magic square of binary numbers. `order` is a prime above 3."""
    rng, cnf, (r, c) = np.random.default_rng(seed), Encoding(), np.indices((order, order))
    high, low = (rng.permutation(order)[(r + slope * c) % order] for slope in (2, 3))
    square, bit_indices = order * high + low, range((order**2 - 1).bit_length())
    bits = np.array([[cnf.add_variable(int(n) >> i & 1) for i in bit_indices] for n in square.flat])
    cnf.fix_planted_values(bits[rng.random(order**2) < clue_fraction].flat)
    for number in range(order**2):
        in_cell = [cnf.add_variable(number == planted) for planted in square.flat]
        cnf.add_clause(*in_cell)
        for selector, digits in zip(in_cell, bits.tolist(), strict=True):
            cnf.clauses += [
                [-selector, digits[i] if number >> i & 1 else -digits[i]] for i in bit_indices
            ]
    cells = order * r + c
    for line in (*cells, *cells.T, cells.diagonal(), cells[::-1].diagonal()):
        carries: list[list[int]] = [[] for _ in range(order.bit_length())]
        cnf.fix_sum(bits[line].T.tolist() + carries, int(square[0].sum()))
    return cnf.build_planted_formula()


def generate_block_design(
    seed: int, *, point_count: int = 11, clue_fraction: float = 0.1
) -> PlantedFormula:
    """Encode the completion of a Paley design. `point_count` is a prime that is 3 modulo 4."""
    rng, cnf = np.random.default_rng(seed), Encoding()
    differences = (
        np.subtract.outer(rng.permutation(point_count), rng.permutation(point_count)) % point_count
    )
    paley = np.isin(differences, np.arange(1, point_count) ** 2 % point_count)
    incidence = np.array([cnf.add_planted_variables(row) for row in paley])
    cnf.fix_planted_values(incidence[rng.random(incidence.shape) < clue_fraction])
    for line in incidence.tolist() + incidence.T.tolist():
        cnf.fix_planted_values(cnf.add_unary_count(line))
    for a, b in combinations(incidence.tolist(), 2):
        cnf.fix_planted_values(
            cnf.add_unary_count([cnf.add_gate(min, *pair) for pair in zip(a, b, strict=True)])
        )
    return cnf.build_planted_formula()


def generate_costas_array(seed: int, *, order: int = 18, clue_count: int = 2) -> PlantedFormula:
    """Encode the completion of a Costas array. `order` + 1 is a prime.

    Welch's construction is planted. Only vectors narrower than half of `order` are compared, since
    any repeated vector implies a repeat among those.
    """
    rng, cnf, vectors = np.random.default_rng(seed), Encoding(), defaultdict(list)
    powers = ([pow(base, i, order + 1) - 1 for i in range(order)] for base in range(2, order + 1))
    welch = np.roll(rng.choice([p for p in powers if len(set(p)) == order]), rng.integers(order))
    dots = np.array([cnf.add_one_hot(order, row) for row in welch])
    for group in dots.T.tolist():
        cnf.add_exactly_one(group)
    cnf.fix_planted_values(rng.choice(dots[range(order), welch], clue_count, replace=False))
    for a, b in combinations(range(order), 2):
        if 2 * (b - a) < order:
            offsets = {
                k: cnf.add_variable(k == welch[b] - welch[a]) for k in range(1 - order, order) if k
            }
            for low, high in permutations(range(order), 2):
                cnf.add_clause(-dots[a, low], -dots[b, high], offsets[high - low])
            for offset, variable in offsets.items():
                vectors[b - a, offset].append(variable)
    for group in vectors.values():
        cnf.add_at_most_one(group)
    return cnf.build_planted_formula()
