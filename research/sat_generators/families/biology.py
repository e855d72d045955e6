"""Problems from computational biology."""

from itertools import pairwise, product
from random import Random

import numpy as np

from research.sat_generators.encoding import Encoding, PlantedFormula
from research.sat_generators.grids import build_grid, sample_disjoint_walks
from research.sat_generators.sampling import sample_log_uniform
from research.sat_generators.symbols import SymbolEncoding
from solvers import sat


def generate_gene_attractor(
    seed: int,
    *,
    gene_count: int = 400,
    regulator_count: int = 3,
    period: int = 6,
    marker_count: int = 5,
) -> PlantedFormula:
    """Encode a cycle of a synchronous Boolean network with `marker_count` observed genes."""
    rng, cnf = np.random.default_rng(seed), Encoding()
    cycle = rng.integers(2, size=(period, gene_count))
    expressed = np.array([cnf.add_planted_variables(state) for state in cycle])
    cnf.fix_planted_values(expressed[:, :marker_count].flat)
    for gene, next_values in enumerate(np.roll(cycle, -1, axis=0).T):
        while True:
            sources = rng.choice(gene_count, regulator_count, replace=False)
            rows = np.ravel_multi_index(tuple(cycle[:, sources].T), (2,) * regulator_count)
            table = rng.integers(2, size=2**regulator_count)
            table[rows] = next_values
            if (table[rows] == next_values).all():
                break
        for time in range(period):
            cases = product(*((source, -source) for source in expressed[time - 1, sources]))
            for guard, output in zip(cases, table, strict=True):
                cnf.add_clause(*guard, expressed[time, gene] * (2 * output - 1))
    return cnf.build_planted_formula()


def generate_protein_folding(
    seed: int, *, residue_count: int = 28, side: int = 7
) -> PlantedFormula:
    """Encode a lattice fold with at least the hydrophobic contacts of a planted compact fold.

    The more buried half of the residues in the planted fold is hydrophobic.
    """
    rng, cnf, (edges, neighbours) = np.random.default_rng(seed), Encoding(), build_grid(side)
    fold: list[int] = []
    while len(fold) < residue_count:
        (fold,) = sample_disjoint_walks(neighbours, 1, residue_count, rng)
    burial_scores = [len(set(neighbours[cell]) & set(fold)) + rng.random() for cell in fold]
    positions = np.array([cnf.add_one_hot(side**2, cell) for cell in fold])
    for group in positions.T:
        cnf.add_at_most_one(group)
    for (residue, next_residue), cell in product(pairwise(positions), range(side**2)):
        cnf.add_clause(-residue[cell], *next_residue[neighbours[cell]])
    is_hydrophobic = [
        cnf.add_or_gate(*cell)
        for cell in positions[np.argsort(burial_scores)[residue_count // 2 :]].T
    ]
    contacts = [cnf.add_gate(min, is_hydrophobic[a], is_hydrophobic[b]) for a, b in edges]
    cnf.add_clause(cnf.add_unary_count(contacts)[cnf.count_true(contacts) - 1])
    return cnf.build_planted_formula()


def generate_haplotypes(
    seed: int, *, haplotype_count: int = 16, site_count: int = 30, genotype_count: int = 40
) -> PlantedFormula:
    """Encode pure parsimony: each genotype is the sum of two of `haplotype_count` haplotypes."""
    rng, cnf = np.random.default_rng(seed), Encoding()
    planted = rng.random((haplotype_count, site_count)) < rng.uniform(0.05, 0.5, site_count)
    alleles = np.array([cnf.add_planted_variables(haplotype) for haplotype in planted])
    for parents in rng.integers(haplotype_count, size=(genotype_count, 2)):
        parent_domains = [
            cnf.add_domain("multivalued", haplotype_count, parent) for parent in parents
        ]
        for site, (first, second) in zip(alleles.T, planted[parents].T, strict=True):
            phase = cnf.add_variable(first) if first != second else None
            for not_equal, sign in zip(parent_domains, (1, -1), strict=True):
                for guard, allele in zip(not_equal, site, strict=True):
                    if phase is None:
                        cnf.add_clause(*guard, allele if first else -allele)
                    else:
                        cnf.add_clause(*guard, -sign * phase, allele)
                        cnf.add_clause(*guard, sign * phase, -allele)
    return cnf.build_planted_formula()


def generate_superstring(rng: Random) -> sat.Formula:
    """Encode the search for a short common superstring of many fragments."""
    cnf, word_length, letter_count = (
        SymbolEncoding(rng),
        sample_log_uniform(rng, 60, 110),
        rng.randint(2, 5),
    )
    word = [cnf.add_one_hot(letter_count, rng.randrange(letter_count)) for _ in range(word_length)]
    for _ in range(int(word_length * rng.uniform(0.5, 0.7))):
        length = rng.randint(6, 11)
        start = rng.randint(0, word_length - length)
        fragment = list(map(cnf.decode_symbol, word[start : start + length]))
        starts = [cnf.add_variable(i == start) for i in range(word_length - length + 1)]
        cnf.add_clause(*starts)
        for i, starts_here in enumerate(starts):
            cnf.clauses += [
                [-starts_here, word[i + k][letter]] for k, letter in enumerate(fragment)
            ]
    return cnf.build_planted_formula()
