"""Random formulas: k-SAT with several variable distributions, and other clause shapes."""

from itertools import product
from random import Random

import numpy as np

from research.sat_generators.encoding import Encoding, PlantedFormula
from research.sat_generators.sampling import (
    randomize_signs,
    sample_log_uniform,
    try_add_q_hidden_clause,
)
from solvers import sat


def generate_uniform(rng: Random) -> sat.Formula:
    """Generate random k-SAT near the threshold. The clause limit restricts the size for large k."""
    k, threshold, max_variables = rng.choice(
        [(3, 4.26, 6000)] * 3 + [(5, 21.1, 1500), (6, 43.4, 700), (7, 87.8, 400)]
    )
    variable_count = sample_log_uniform(rng, 500 if k == 3 else 300, max_variables)
    density = threshold * rng.uniform(0.93, 1.05)
    return sat.random_ksat(
        variable_count, int(variable_count * density), k=k, seed=rng.getrandbits(32)
    )


def generate_mixed_lengths(rng: Random) -> sat.Formula:
    """Generate random clauses of two, three and more literals."""
    variable_count, binary_ratio, max_length = (
        sample_log_uniform(rng, 800, 5000),
        rng.uniform(0.2, 0.9),
        rng.randint(5, 9),
    )
    lengths = [2] * int(binary_ratio * variable_count) + [3] * int(
        (4.0 - 3.1 * binary_ratio) * variable_count
    )
    lengths += rng.choices(range(4, max_length + 1), k=2 * variable_count)
    return sat.Formula(
        variable_count,
        [randomize_signs(rng, rng.sample(range(1, variable_count + 1), k)) for k in lengths],
    )


def generate_geometric(rng: Random) -> sat.Formula:
    """Generate planted 3-SAT in which the variables of a clause are close on a torus."""
    cnf, side, radius = Encoding(), sample_log_uniform(rng, 25, 75), rng.randint(1, 4)
    grid = [cnf.add_random_variables(rng, side) for _ in range(side)]
    window, density = list(product(range(radius + 1), repeat=2)), rng.uniform(4.2, 6)
    while len(cnf.clauses) < density * side**2:
        x, y = rng.randrange(side), rng.randrange(side)
        clause = randomize_signs(rng, (grid[x - i][y - j] for i, j in rng.sample(window, 3)))
        # Planting the complement too keeps the signs unbiased.
        if 0 < cnf.count_true(clause) < 3:
            cnf.add_clause(*clause)
    return cnf.build_planted_formula()


def generate_deceptive(rng: Random) -> sat.Formula:
    """Generate q-hidden 3-SAT, whose majority signs are opposite to the planted solution."""
    cnf, variable_count, q = Encoding(), sample_log_uniform(rng, 600, 2000), rng.uniform(0.3, 0.55)
    variables = cnf.add_random_variables(rng, variable_count)
    density = rng.uniform(4.6, 6.5)
    while len(cnf.clauses) < density * variable_count:
        clause = randomize_signs(rng, rng.sample(variables, 3))
        try_add_q_hidden_clause(cnf, rng, clause, q)
    return cnf.build_planted_formula()


def generate_communities(
    seed: int,
    *,
    group_count: int = 40,
    group_size: int = 75,
    ratio: float = 4.2,
    local_fraction: float = 0.8,
) -> PlantedFormula:
    """Generate 3-SAT in which `local_fraction` of the clauses lie in one group; others span three.

    The complement of the solution is planted too, so the signs are unbiased.
    """
    rng, cnf = np.random.default_rng(seed), Encoding()
    variables = cnf.add_planted_variables(rng.integers(2, size=group_count * group_size))
    true_literals = rng.permutation([v if cnf.get_value(v) else -v for v in variables]).reshape(
        group_count, group_size
    )
    for _ in range(round(ratio * len(variables))):
        group_indices = rng.choice(
            group_count, 1 if rng.random() < local_fraction else 3, replace=False
        )
        literals = true_literals[group_indices, rng.choice(group_size, 3, replace=False)]
        cnf.add_clause(*literals * (1, -1, rng.choice((1, -1))))
    return cnf.build_planted_formula()


def generate_scale_free(
    seed: int, *, variable_count: int = 3000, ratio: float = 4.2, exponent: float = 0.5
) -> PlantedFormula:
    """Generate 3-SAT that samples the variable of rank i in proportion to i^−`exponent`.

    The complement of the solution is planted too, so the signs are unbiased.
    """
    rng, cnf = np.random.default_rng(seed), Encoding()
    variables = cnf.add_planted_variables(rng.integers(2, size=variable_count))
    true_literals = rng.permutation([v if cnf.get_value(v) else -v for v in variables])
    weights = np.arange(1.0, variable_count + 1) ** -exponent
    probabilities = weights / weights.sum()
    for _ in range(round(ratio * variable_count)):
        literals = rng.choice(true_literals, 3, replace=False, p=probabilities)
        cnf.add_clause(*rng.permutation(literals) * (1, -1, rng.choice((1, -1))))
    return cnf.build_planted_formula()


def generate_fixed_shape(
    seed: int, *, variable_count: int = 1000, ratio: float = 1.1
) -> PlantedFormula:
    """Generate disjunctions of three two-literal conjunctions, each with an auxiliary variable.

    The complement of the solution satisfies the disjunctions too.
    """
    rng, cnf = np.random.default_rng(seed), Encoding()
    variables, remaining = (
        np.array(cnf.add_planted_variables(rng.integers(2, size=variable_count))),
        variable_count * ratio,
    )
    while remaining > 0.5:
        terms = rng.choice(variables, (3, 2), replace=False) * rng.choice((1, -1), (3, 2))
        true_counts = [cnf.get_value(a) + cnf.get_value(b) for a, b in terms.tolist()]
        if {0, 2} <= set(true_counts):
            auxiliaries, remaining = (
                [cnf.add_variable(count == 2) for count in true_counts],
                remaining - 1,
            )
            cnf.add_clause(*auxiliaries)
            for auxiliary, literal in zip(np.repeat(auxiliaries, 2), terms.flat, strict=True):
                cnf.add_clause(-auxiliary, literal)
    return cnf.build_planted_formula()


def generate_set_splitting(
    seed: int, *, element_count: int = 2000, set_size: int = 4, ratio: float = 4.9
) -> PlantedFormula:
    """Encode a 2-colouring of `element_count` elements in which no random set is monochromatic."""
    rng, cnf = np.random.default_rng(seed), Encoding()
    colours = np.array(cnf.add_planted_variables(rng.integers(2, size=element_count)))
    while len(cnf.clauses) < 2 * round(ratio * element_count):
        members = rng.choice(colours, set_size, replace=False)
        if 0 < cnf.count_true(members) < set_size:
            cnf.add_clause(*members)
            cnf.add_clause(*-members)
    return cnf.build_planted_formula()
