"""Random constraint satisfaction problems, and the constraints of configurations and matchings."""

from itertools import product
from math import log
from random import Random

import numpy as np

from research.sat_generators.encoding import Encoding, PlantedFormula
from research.sat_generators.sampling import (
    randomize_signs,
    sample_log_uniform,
    try_add_q_hidden_clause,
)
from research.sat_generators.symbols import SymbolEncoding
from solvers import sat


def generate_binary_csp(rng: Random) -> sat.Formula:
    """Encode sparse binary constraints on small domains, in the support, order or log encoding."""
    cnf, style = Encoding(), rng.choice(["support", "order", "log"])
    variable_count, domain_size, tightness = (
        sample_log_uniform(rng, 120, 450),
        rng.randint(4, 8),
        rng.uniform(0.25, 0.5),
    )
    planted_values = [rng.randrange(domain_size) for _ in range(variable_count)]
    not_equal = [
        cnf.add_domain(style.replace("support", "pairwise"), domain_size, value)
        for value in planted_values
    ]
    pairs = list(product(range(domain_size), repeat=2))
    for _ in range(
        int(variable_count * rng.uniform(0.75, 1) * np.log(domain_size) / -np.log(1 - tightness))
    ):
        x, y = rng.sample(range(variable_count), 2)
        forbidden = {pair for pair in pairs if rng.random() < tightness} - {
            (planted_values[x], planted_values[y])
        }
        if style != "support":
            cnf.clauses += [not_equal[x][a] + not_equal[y][b] for a, b in sorted(forbidden)]
            continue
        for a in range(domain_size):
            cnf.add_clause(
                *not_equal[x][a],
                *(-not_equal[y][b][0] for b in range(domain_size) if (a, b) not in forbidden),
            )
            cnf.add_clause(
                *not_equal[y][a],
                *(-not_equal[x][b][0] for b in range(domain_size) if (b, a) not in forbidden),
            )
    return cnf.build_planted_formula()


def generate_model_rb(
    seed: int, *, variable_count: int = 49, alpha: float = 0.8, tightness: float = 0.25
) -> PlantedFormula:
    """Encode Xu and Li's Model RB at its threshold, without forbidding the planted solution.

    There are r n ln n binary constraints on n = `variable_count` variables of n^`alpha` values,
    with r = −`alpha` / ln(1 − `tightness`).
    """
    rng, cnf, domain_size = np.random.default_rng(seed), Encoding(), round(variable_count**alpha)
    values = rng.integers(domain_size, size=variable_count)
    one_hots = [cnf.add_one_hot(domain_size, value) for value in values]
    for _ in range(round(-alpha / log(1 - tightness) * variable_count * log(variable_count))):
        a, b = rng.choice(variable_count, 2, replace=False)
        candidates = np.delete(np.arange(domain_size**2), values[a] * domain_size + values[b])
        for pair in rng.choice(candidates, round(tightness * domain_size**2), replace=False):
            cnf.add_clause(-one_hots[a][pair // domain_size], -one_hots[b][pair % domain_size])
    return cnf.build_planted_formula()


def generate_finite_model(rng: Random) -> sat.Formula:
    """Encode the search for a binary operation that satisfies equations between ground terms."""
    cnf, order = SymbolEncoding(rng), rng.randint(6, 7)
    table = {
        pair: cnf.add_symbol(order, rng.randrange(order))
        for pair in product(range(order), repeat=2)
    }
    for _ in range(int(order * order * rng.uniform(1.15, 1.4))):
        terms = rng.sample(list(table.values()), rng.randint(3, 4))
        while len(terms) > 1:
            left, right, *terms = terms
            result = cnf.add_symbol(
                order, cnf.decode_symbol(table[cnf.decode_symbol(left), cnf.decode_symbol(right)])
            )
            for (a, b), entry in table.items():
                cnf.copy_symbol(entry, result, -left[a], -right[b])
            terms.insert(rng.randint(0, len(terms)), result)
        cnf.fix_symbols(*terms)
    return cnf.build_planted_formula()


def generate_packages(rng: Random) -> sat.Formula:
    """Encode package version resolution with dependencies and conflicts."""
    cnf, package_count = Encoding(), sample_log_uniform(rng, 150, 900)
    versions = [cnf.add_variables(rng.randint(2, 8)) for _ in range(package_count)]
    for package in versions:
        cnf.add_at_most_one(package)
    dependency_count, required_fraction = rng.randint(2, 4), rng.uniform(0.2, 0.7)
    for index, package in enumerate(versions[1:], 1):
        if rng.random() < required_fraction:
            cnf.add_clause(*package)
        for dependency, version in product(
            rng.choices(versions[:index], k=dependency_count), package
        ):
            start = rng.randrange(len(dependency))
            cnf.add_clause(-version, *dependency[max(0, start - 2) : start + 3])
            if rng.random() < 0.3:
                cnf.add_clause(-version, -rng.choice(rng.choice(versions[:index])))
    return cnf.build_formula()


def generate_configuration(rng: Random) -> sat.Formula:
    """Encode product configuration: mostly Horn rules, many guarded by a few switch variables."""
    cnf, option_count = Encoding(), sample_log_uniform(rng, 600, 2000)
    switches = cnf.add_random_variables(rng, sample_log_uniform(rng, 8, 60))
    options = cnf.add_random_variables(rng, option_count)
    for _ in range(int(option_count * rng.uniform(5.5, 7))):
        a, b, c = rng.sample(options, 3)
        rule = rng.choices([[-a, b], [-a, -b, c], [-a, -b], [a, b, c]], [3, 3, 1, 2])[0]
        if rng.random() < 0.6:
            rule += randomize_signs(rng, [rng.choice(switches)])
        try_add_q_hidden_clause(cnf, rng, rule, 0.55)
    return cnf.build_planted_formula()


def generate_argumentation(
    seed: int,
    *,
    argument_count: int = 2000,
    attacker_count: int = 8,
    accepted_fraction: float = 0.25,
) -> PlantedFormula:
    """Encode a stable extension: a conflict-free set of arguments that attacks all the others."""
    rng, cnf = np.random.default_rng(seed), Encoding()
    planted = rng.random(argument_count) < accepted_fraction
    accepted = np.array(cnf.add_planted_variables(planted))
    for argument, is_accepted in zip(accepted, planted, strict=True):
        candidates = accepted[~planted if is_accepted else accepted != argument]
        attackers = rng.choice(candidates, attacker_count, replace=False)
        while not is_accepted and not any(map(cnf.get_value, attackers)):
            attackers = rng.choice(candidates, attacker_count, replace=False)
        cnf.add_clause(argument, *attackers)
        for attacker in attackers:
            cnf.add_clause(-argument, -attacker)
    return cnf.build_planted_formula()


def generate_stable_matching(
    seed: int, *, size: int = 300, list_length: int = 12, rank_count: int = 5
) -> PlantedFormula:
    """Encode a perfect stable matching with ties and incomplete preference lists.

    Pairs that would block the planted matching are omitted from the lists.
    """
    rng, cnf = np.random.default_rng(seed), Encoding()
    partners, (row_ranks, column_ranks) = (
        rng.permutation(size),
        rng.integers(rank_count, size=(2, size, size)),
    )
    planted = np.eye(size, dtype=bool)[partners]
    row_partner_rank, column_partner_rank = (
        (row_ranks * planted).sum(axis=1, keepdims=True),
        (column_ranks * planted).sum(axis=0),
    )
    blocking = (row_ranks < row_partner_rank) & (column_ranks < column_partner_rank)
    acceptable = planted | (~blocking & (rng.random((size, size)) < list_length / size))
    matched = np.zeros((size, size), int)
    matched[acceptable] = cnf.add_planted_variables(planted[acceptable])
    for options in (*matched, *matched.T):
        cnf.add_exactly_one(options[options > 0].tolist())
    for a, b in np.argwhere(acceptable):
        row_alternatives = matched[a, acceptable[a] & (row_ranks[a] <= row_ranks[a, b])]
        column_alternatives = matched[
            acceptable[:, b] & (column_ranks[:, b] <= column_ranks[a, b]), b
        ]
        cnf.add_clause(*np.union1d(row_alternatives, column_alternatives))
    return cnf.build_planted_formula()
