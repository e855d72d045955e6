"""Constraints on the values of unknowns.

Each generator samples its parameters from `shape_rng`. It then adds one constraint per iteration,
which the planted solution satisfies, and yields the approximate entropy in bits that the constraint
removes.
"""

import math
from collections.abc import Callable, Iterator
from itertools import combinations, product
from operator import add, mul, xor
from random import Random

from research.sat_generators.composed.model import Model, Unknown

FUNCTIONS: list[Callable[[int, int], int]] = [add, mul, xor, max, lambda x, y: abs(x - y)]


def add_conflicts(model: Model, shape_rng: Random) -> Iterator[float]:
    tightness = shape_rng.uniform(0.1, 0.6)
    arity = shape_rng.choice([2, 3]) if model.sort.size < 6 else 2
    while True:
        unknowns = model.sample_scope(arity + (model.sort.size == 2))
        planted = tuple(unknown.value for unknown in unknowns)
        row_count = math.prod(len(unknown.not_equal) for unknown in unknowns)
        forbidden_count = min(math.ceil(tightness * row_count), 150)
        for _ in range(forbidden_count):
            row = tuple(model.rng.randrange(len(unknown.not_equal)) for unknown in unknowns)
            if row != planted:
                model.add_clause(
                    *(
                        x
                        for unknown, v in zip(unknowns, row, strict=True)
                        for x in unknown.not_equal[v]
                    )
                )
        yield 1.44 * forbidden_count / row_count


def add_supports(model: Model, shape_rng: Random) -> Iterator[float]:
    density, is_bidirectional = shape_rng.uniform(0.25, 0.7), shape_rng.random() < 0.6
    while True:
        a, b = model.sample_scope(2)
        pairs = product(range(len(a.not_equal)), range(len(b.not_equal)))
        allowed = [p for p in pairs if model.rng.random() < density or p == (a.value, b.value)]
        _add_support_clauses(model, a, b, allowed)
        if is_bidirectional:
            _add_support_clauses(model, b, a, [(w, v) for v, w in allowed])
        yield -math.log2(density)


def _add_support_clauses(
    model: Model, a: Unknown, b: Unknown, allowed: list[tuple[int, int]]
) -> None:
    clauses = [list(not_equal) for not_equal in a.not_equal]
    for v, w in allowed:
        clauses[v].append(model.get_value_literal(b, w))
    model.clauses += clauses


def _add_disequalities(model: Model, unknowns: list[Unknown]) -> float:
    size = model.sort.size
    for a, b in combinations(unknowns, 2):
        for value in range(model.sort.style == "optional", size):
            model.add_clause(*a.not_equal[value], *b.not_equal[value])
    return -sum(math.log2(1 - used_count / size) for used_count in range(len(unknowns)))


def add_all_different(model: Model, shape_rng: Random) -> Iterator[float]:
    width = shape_rng.choice([2, 3, model.sort.size])
    while True:
        distinct = {
            unknown.value: unknown for unknown in model.sample_scope(width, mix_sorts=False)
        }
        yield _add_disequalities(model, list(distinct.values()))


def add_latin_squares(model: Model, shape_rng: Random) -> Iterator[float]:
    """Make the rows, and possibly the columns, of the planted Latin squares permutations."""
    size, unknowns, has_columns = (
        model.sort.size,
        model.unknowns[model.sort_index],
        shape_rng.random() < 0.7,
    )
    lines = [unknowns[start : start + size] for start in range(0, model.position_count, size)]
    for start, column in product(
        range(0, model.position_count * has_columns, size**2), range(size)
    ):
        lines.append(unknowns[start + column : start + size**2 : size])
    for line in lines:
        if len(line) == size:
            for value in range(size):
                model.add_clause(*(model.get_value_literal(unknown, value) for unknown in line))
        yield _add_disequalities(model, line) / 2


def add_distances(model: Model, shape_rng: Random) -> Iterator[float]:
    """Require a minimum gap between two values, in the planted order or in a selectable one."""
    size, disjunctive = model.sort.size, shape_rng.random() < 0.7
    max_gap = max(1, round(size * shape_rng.uniform(0.1, 0.5)))
    while True:
        a, b = sorted(model.sample_scope(2, mix_sorts=False), key=lambda unknown: unknown.value)
        gap = min(b.value - a.value, max_gap)
        if gap and disjunctive:
            a, b = model.rng.sample([a, b], 2)
            selector = model.add_variable(a.value < b.value)
            _add_precedence(model, a, gap, b, -selector)
            _add_precedence(model, b, gap, a, selector)
        elif gap:
            _add_precedence(model, a, gap, b)
        yield -math.log2((size - gap) * (size - gap + 1) / size**2 / (2 - disjunctive)) * (gap > 0)


def _add_precedence(model: Model, a: Unknown, gap: int, b: Unknown, *guard: int) -> None:
    if model.sort.style == "order":
        first, second = (
            [not_equal[-1] for not_equal in unknown.not_equal[:-1]] for unknown in (a, b)
        )
        model.add_precedence(first, gap, second, *guard)
        return
    for value, not_equal in enumerate(a.not_equal):
        model.add_clause(
            *guard,
            *not_equal,
            *(model.get_value_literal(b, w) for w in range(value + gap, len(b.not_equal))),
        )


def add_functions(model: Model, shape_rng: Random) -> Iterator[float]:
    """Add constraints z = f(x, y) + c, with c chosen to satisfy the planted values."""
    function = shape_rng.choice(FUNCTIONS)
    while True:
        x, y, z = model.sample_scope(3)
        shift = z.value - function(x.value, y.value)
        for v, w in product(range(len(x.not_equal)), range(len(y.not_equal))):
            result = (function(v, w) + shift) % len(z.not_equal)
            model.add_clause(*x.not_equal[v], *y.not_equal[w], model.get_value_literal(z, result))
        yield math.log2(len(z.not_equal))


def add_lookups(model: Model, shape_rng: Random) -> Iterator[float]:
    """Add constraints y = table[x], on a few variable tables that all constraints share."""
    size, is_bidirectional = model.sort.size, shape_rng.random() < 0.5
    contents = [model.rng.sample(range(size), size) for _ in range(shape_rng.randint(2, 8))]
    tables = [(values, [model.add_one_hot(size, value) for value in values]) for values in contents]
    while True:
        x, *others = model.sample_scope(4, mix_sorts=False)
        values, table = model.rng.choice(tables)
        matches = [y for y in others if y.value == values[x.value]][:1]
        for y, v, w in product(matches, range(size), range(size)):
            model.add_clause(*x.not_equal[v], *y.not_equal[w], table[v][w])
            if is_bidirectional:
                model.add_clause(*x.not_equal[v], -table[v][w], model.get_value_literal(y, w))
        yield math.log2(size) * len(matches)


def add_unary_constraints(model: Model, shape_rng: Random) -> Iterator[float]:
    """Fix some unknowns at their planted values, or exclude one other value of each."""
    fixes_values = shape_rng.random() < 0.5
    for unknown in model.rng.sample(
        model.unknowns[model.sort_index], int(model.position_count * shape_rng.uniform(0.05, 0.3))
    ):
        value = model.rng.randrange(len(unknown.not_equal))
        if fixes_values:
            model.add_clause(model.get_value_literal(unknown, unknown.value))
        elif value != unknown.value:
            model.add_clause(*unknown.not_equal[value])
        yield math.log2(len(unknown.not_equal)) if fixes_values else 1 / len(unknown.not_equal)
