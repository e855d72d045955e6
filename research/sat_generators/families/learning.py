"""Identification of a planted model from labelled data."""

from functools import reduce
from itertools import product
from random import Random

import numpy as np

from research.sat_generators.encoding import Encoding, PlantedFormula
from research.sat_generators.sampling import sample_log_uniform
from research.sat_generators.symbols import SymbolEncoding
from solvers import sat


def generate_parity(rng: Random) -> sat.Formula:
    """Encode the learning of a parity function from samples with a few corrupted labels."""
    cnf, bit_count = Encoding(), sample_log_uniform(rng, 20, 70)
    secret = cnf.add_random_variables(rng, bit_count)
    sample_count, length = (
        int(bit_count * rng.uniform(1.5, 2.5)),
        rng.randint(bit_count // 4, bit_count // 2),
    )
    corrupted = rng.sample(range(sample_count), rng.randint(1, 8))
    errors = []
    for sample in range(sample_count):
        output = reduce(cnf.add_xor_gate, rng.sample(secret, length))
        errors.append(-output if cnf.get_value(output) != (sample in corrupted) else output)
    cnf.add_sequential_counter(errors, len(corrupted))
    return cnf.build_planted_formula()


def generate_boolean_rank(rng: Random) -> sat.Formula:
    """Encode a low-rank Boolean factorisation of a partially known matrix."""
    cnf, size, rank = Encoding(), sample_log_uniform(rng, 19, 32), rng.randint(5, 9)
    density, known_fraction = (rng.uniform(0.5, 1) / rank) ** 0.5, rng.uniform(0.6, 0.9)
    rows, columns = (
        [[cnf.add_variable(rng.random() < density) for _ in range(rank)] for _ in range(size)]
        for _ in range(2)
    )
    for row, column in rng.sample(list(product(rows, columns)), int(known_fraction * size * size)):
        pairs = list(zip(row, column, strict=True))
        if any(cnf.get_value(a) and cnf.get_value(b) for a, b in pairs):
            cnf.add_clause(*(cnf.add_and_gate(a, b) for a, b in pairs))
        else:
            cnf.clauses += [[-a, -b] for a, b in pairs]
    return cnf.build_planted_formula()


def generate_dnf(rng: Random) -> sat.Formula:
    """Encode the learning of a DNF with few terms from labelled examples."""
    cnf, feature_count, term_count = Encoding(), sample_log_uniform(rng, 18, 28), rng.randint(9, 13)
    terms = []
    for _ in range(term_count):
        required = {feature: rng.getrandbits(1) for feature in rng.sample(range(feature_count), 4)}
        terms.append(
            [[cnf.add_variable(required.get(f) == v) for v in (1, 0)] for f in range(feature_count)]
        )
    for _ in range(sample_log_uniform(rng, 220, 310)):
        example = [rng.getrandbits(1) for _ in range(feature_count)]
        violations = [[term[f][value] for f, value in enumerate(example)] for term in terms]
        accepted = [not any(map(cnf.get_value, literals)) for literals in violations]
        if not any(accepted):
            cnf.clauses += violations
            continue
        accepts = cnf.add_planted_variables(accepted)
        cnf.add_clause(*accepts)
        for term, literals in zip(accepts, violations, strict=True):
            cnf.clauses += [[-term, -literal] for literal in literals]
    return cnf.build_planted_formula()


def generate_decision_tree(rng: Random) -> sat.Formula:
    """Encode the learning of the tests and labels of a complete decision tree from examples."""
    cnf, leaf_count = SymbolEncoding(rng), 2 ** rng.randint(3, 4)
    feature_count, class_count = rng.randint(10, 20), rng.randint(2, 4)
    tests = {
        node: cnf.add_symbol(feature_count, rng.randrange(feature_count))
        for node in range(1, leaf_count)
    }
    labels = {
        leaf: cnf.add_one_hot(class_count, leaf % class_count)
        for leaf in range(leaf_count, 2 * leaf_count)
    }
    for _ in range(sample_log_uniform(rng, 1000, 2600) // leaf_count):
        example, path = [rng.getrandbits(1) for _ in range(feature_count)], [1]
        while path[-1] in tests:
            path.append(2 * path[-1] + example[cnf.decode_symbol(tests[path[-1]])])
        visits = {node: cnf.add_variable(node in path) for node in range(1, 2 * leaf_count)}
        cnf.add_clause(visits[1])
        for node, test in tests.items():
            for feature, value in zip(test, example, strict=True):
                cnf.add_clause(-visits[node], -feature, visits[2 * node + value])
        cnf.clauses += [[-visits[leaf], labels[leaf][path[-1] % class_count]] for leaf in labels]
    return cnf.build_planted_formula()


def generate_dfa_identification(
    seed: int, *, state_count: int = 8, word_count: int = 100, max_length: int = 10
) -> PlantedFormula:
    """Encode the identification of a DFA from labelled binary words, with a state per prefix.

    Half of the planted states accept. Words are uniform among those of 1 to `max_length` letters.
    """
    rng, cnf = np.random.default_rng(seed), Encoding()
    successor = rng.integers(state_count, size=(state_count, 2))
    transitions = [
        [cnf.add_one_hot(state_count, target) for target in targets] for targets in successor
    ]
    accepts = [cnf.add_variable(rank % 2) for rank in rng.permutation(state_count)]
    prefix_states = {"": cnf.add_one_hot(state_count, 0)}
    cnf.add_clause(prefix_states[""][0])
    # Dropping the leading 1 maps distinct integers to distinct words.
    for number in rng.choice(np.arange(2, 2 ** (max_length + 1)), word_count, replace=False):
        word, state = f"{number:b}"[1:], 0
        for end, letter in enumerate(map(int, word)):
            prefix, next_prefix, state = word[:end], word[: end + 1], successor[state, letter]
            if next_prefix not in prefix_states:
                prefix_states[next_prefix] = cnf.add_one_hot(state_count, state)
                for a, b in product(range(state_count), repeat=2):
                    cnf.add_clause(
                        -prefix_states[prefix][a],
                        -transitions[a][letter][b],
                        prefix_states[next_prefix][b],
                    )
        for is_final_state, accepted in zip(prefix_states[word], accepts, strict=True):
            cnf.add_clause(
                -is_final_state, accepted if cnf.get_value(accepts[state]) else -accepted
            )
    return cnf.build_planted_formula()
