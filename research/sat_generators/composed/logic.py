"""Constraints on literals. The generators follow the protocol described in `relations`."""

import math
from collections.abc import Iterator
from itertools import combinations, permutations
from random import Random

from research.sat_generators.composed.model import Model
from research.sat_generators.encoding import compute_parity
from research.sat_generators.sampling import (
    randomize_signs,
    sample_log_uniform,
    try_add_q_hidden_clause,
)


def _add_at_most(model: Model, literals: list[int], bound: int, method: str) -> None:
    if bound == 0 or (method == "binomial" and math.comb(len(literals), bound + 1) <= 130):
        model.add_binomial_at_most(literals, bound)
    elif bound < len(literals):
        (model.add_sequential_counter if method == "counter" else model.add_totalizer)(
            literals, bound
        )


def _add_planted_count(model: Model, literals: list[int], method: str) -> None:
    count = model.count_true(literals)
    if method == "adder":
        model.fix_sum([literals, *([] for _ in range(len(literals).bit_length() - 1))], count)
    else:
        _add_at_most(model, literals, count, method)
        _add_at_most(model, [-x for x in literals], len(literals) - count, method)


def add_cardinalities(model: Model, shape_rng: Random) -> Iterator[float]:
    """Require at most, at least or exactly as many true literals as in the planted solution."""
    method = shape_rng.choice(["binomial", "binomial", "counter", "totalizer", "adder"])
    width = (
        shape_rng.randint(4, 8) if method == "binomial" else sample_log_uniform(shape_rng, 5, 16)
    )
    signs, planted_probability = (
        shape_rng.choice([[1], [1, -1], [0], [0]]),
        shape_rng.uniform(0.1, 0.5),
    )
    while True:
        literals, sign = model.sample_literals(width, planted_probability), model.rng.choice(signs)
        if sign and method != "adder":
            literals = [sign * x for x in literals]
            _add_at_most(model, literals, model.count_true(literals), method)
            yield 0.7
        else:
            _add_planted_count(model, literals, method)
            yield math.log2(width) / 2 + 0.7


def add_global_bound(model: Model, shape_rng: Random) -> Iterator[float]:
    """Add one bound on the number of unknowns that have the last value of their domain."""
    unknowns = model.unknowns[model.sort_index]
    literals = [model.get_value_literal(unknown, model.sort.size - 1) for unknown in unknowns]
    bound, method = model.count_true(literals), shape_rng.choice(["counter", "totalizer", "adder"])
    if method == "adder" or bound > 25:
        _add_planted_count(model, literals, "adder")
    else:
        _add_at_most(model, literals, bound, method)
    yield 2


def add_gate_trees(model: Model, shape_rng: Random) -> Iterator[float]:
    """Add gate trees with fixed outputs, defined by equivalences or by one-way implications."""
    fan_in, depth = shape_rng.choice([(2, 2), (2, 3), (3, 2), (4, 2)])
    xor_fraction, is_equivalence = shape_rng.choice([0, 0, 0.3]), shape_rng.random() < 0.6

    def add_random_gate(inputs: list[int]) -> int:
        if model.rng.random() < xor_fraction:
            return model.add_xor_gate(*inputs[:2])
        if is_equivalence:
            return -model.add_or_gate(*inputs)
        gate = model.add_variable(model.count_true(inputs) > 0)
        if model.rng.random() < 0.5:
            model.add_clause(-gate, *inputs)
        else:
            model.solution[-1] = int(model.count_true(inputs) == len(inputs))
            model.clauses += [[-gate, literal] for literal in inputs]
        return gate

    while True:
        wires = randomize_signs(model.rng, model.sample_literals(fan_in**depth))
        while len(wires) > 1:
            wires = [add_random_gate(wires[i : i + fan_in]) for i in range(0, len(wires), fan_in)]
        model.fix_planted_values([wires[0]])
        yield 0.6 if is_equivalence else 0.3


def add_parities(model: Model, shape_rng: Random) -> Iterator[float]:
    width, chunk_size = shape_rng.randint(3, 7), shape_rng.randint(2, 4)
    while True:
        literals = model.sample_literals(width)
        while len(literals) > 1:
            total = model.add_gate(compute_parity, *literals[:chunk_size])
            literals = [total, *literals[chunk_size:]]
        model.fix_planted_values([literals[0]])
        yield 1


def add_planning_steps(model: Model, shape_rng: Random) -> Iterator[float]:
    """Add transitions between layers of facts, in which only an action's effect changes a fact."""
    width, extra_actions, precondition_count = (
        sample_log_uniform(shape_rng, 6, 30),
        shape_rng.randint(1, 3),
        shape_rng.randint(1, 3),
    )
    rng, before = model.rng, model.sample_literals(width)
    width = len(before)
    while True:
        after = [
            x for x in model.sample_literals(2 * width) if x not in before and -x not in before
        ]
        after = (after + before)[:width]
        causes: dict[int, list[int]] = {sign * x: [] for x in after for sign in (1, -1)}
        for fact in list(range(width)) * (1 + extra_actions):
            effect = after[fact] if model.get_value(after[fact]) else -after[fact]
            changed = model.get_value(before[fact]) != model.get_value(after[fact])
            is_applied = changed and not model.count_true(causes[effect])
            action = model.add_variable(is_applied)
            effects = randomize_signs(rng, [after[fact], rng.choice(after)])
            implied = effects + randomize_signs(rng, rng.sample(before, precondition_count))
            if is_applied:
                implied = [x if model.get_value(x) else -x for x in implied]
            model.clauses += [[-action, literal] for literal in implied]
            for literal in implied[:2]:
                causes[literal].append(action)
        for old, new in zip(before, after, strict=True):
            model.add_clause(old, -new, *causes[new])
            model.add_clause(-old, new, *causes[-new])
        before = after
        yield 0.2 * width


def add_flows(model: Model, shape_rng: Random) -> Iterator[float]:
    """Treat literals as arcs, and fix the planted flow balance or degree of each node."""
    degree, sign = shape_rng.randint(4, 7), shape_rng.choice([1, -1])
    method = shape_rng.choice(["binomial", "binomial", "totalizer"])
    while True:
        nodes: list[list[int]] = [[] for _ in range(max(3, model.position_count // degree))]
        for _ in range(len(nodes) * degree // 2):
            tail, head = (
                position * len(nodes) // model.position_count
                for position in model.sample_positions(2)
            )
            unknown = model.rng.choice(model.unknowns[model.sort_index])
            arc = model.get_value_literal(
                unknown, model.rng.choice([unknown.value, len(unknown.not_equal) - 1])
            )
            nodes[tail].append(arc)
            nodes[head].append(sign * arc)
        for arcs in nodes:
            _add_planted_count(
                model, [x for x in dict.fromkeys(arcs) if -x not in arcs][:10], method
            )
            yield 1.5


def add_orderings(model: Model, shape_rng: Random) -> Iterator[float]:
    """Add a transitive order on positions, and clauses that link it to literals."""
    width, rank = (
        shape_rng.randint(4, 8),
        model.rng.sample(range(model.position_count), model.position_count),
    )
    earlier: dict[tuple[int, int], int] = {}
    while True:
        positions = model.sample_positions(width)
        for a, b in combinations(positions, 2):
            if (a, b) not in earlier:
                earlier[a, b] = model.add_variable(rank[a] < rank[b])
                earlier[b, a] = -earlier[a, b]
        for a, b, c in permutations(positions, 3):
            if a < min(b, c):
                model.add_clause(-earlier[a, b], -earlier[b, c], -earlier[c, a])
        for _ in range(width**2):
            a, b, c = model.rng.sample(positions, 3)
            clause = [
                earlier[a, b],
                earlier[b, c],
                *randomize_signs(model.rng, model.sample_literals(1)),
            ]
            if model.count_true(clause):
                model.add_clause(*clause)
        yield width / 2


def add_random_clauses(model: Model, shape_rng: Random) -> Iterator[float]:
    """Add random q-hidden clauses, whose signs do not reveal the planted solution."""
    widths = shape_rng.choice([[3], [3], [4], [2, 3, 3, 4], [2, 5], [3, 6]])
    positive_fraction, q = (
        shape_rng.choice([0.5, shape_rng.uniform(0.2, 0.8)]),
        shape_rng.uniform(0.4, 0.8),
    )
    while True:
        literals = model.sample_literals(model.rng.choice(widths), 0.2)
        clause = [x if model.rng.random() < positive_fraction else -x for x in literals]
        if try_add_q_hidden_clause(model, model.rng, clause, q):
            yield -math.log2(1 - 0.5 ** len(clause))
