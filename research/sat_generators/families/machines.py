"""Bounded executions of automata and other abstract machines."""

from itertools import pairwise, product
from random import Random

import numpy as np

from research.sat_generators.encoding import Encoding, PlantedFormula
from research.sat_generators.sampling import sample_log_uniform
from research.sat_generators.symbols import SymbolEncoding, Table
from solvers import sat


def _sample_table(rng: Random, value_count: int, *sizes: int) -> Table:
    return {row: rng.randrange(value_count) for row in product(*map(range, sizes))}


def generate_turing(rng: Random) -> sat.Formula:
    """Encode the search for an input on which a Turing machine writes a given circular tape."""
    cnf, cell_count, state_count, letter_count = (
        SymbolEncoding(rng),
        rng.randint(8, 14),
        rng.randint(4, 8),
        4,
    )
    write_table, state_table, direction_table = (
        _sample_table(rng, size, state_count, letter_count)
        for size in (letter_count, state_count, 2)
    )
    move_table: Table = {
        (c, direction): (c + 2 * direction - 1) % cell_count
        for c in range(cell_count)
        for direction in (0, 1)
    }
    tape = [cnf.add_symbol(letter_count, rng.randrange(letter_count)) for _ in range(cell_count)]
    head, state = cnf.add_symbol(cell_count, 0), cnf.add_symbol(state_count, 0)
    cnf.fix_symbols(head, state)
    for _ in range(sample_log_uniform(rng, 16, 50)):
        keys = state, cnf.add_array_read(head, tape)
        tape = cnf.add_array_write(head, cnf.add_lookup(letter_count, write_table, *keys), tape)
        head = cnf.add_lookup(
            cell_count, move_table, head, cnf.add_lookup(2, direction_table, *keys)
        )
        state = cnf.add_lookup(state_count, state_table, *keys)
    cnf.fix_symbols(head, state, *tape)
    return cnf.build_planted_formula()


def generate_registers(rng: Random) -> sat.Formula:
    """Encode the synthesis of a register machine program from a few input-output pairs."""
    cnf, register_count, value_count, opcode_count = (
        SymbolEncoding(rng),
        rng.randint(3, 4),
        rng.randint(4, 6),
        rng.randint(2, 3),
    )
    operations = _sample_table(rng, value_count, opcode_count, value_count, value_count)
    program = [
        [
            cnf.add_symbol(size, rng.randrange(size))
            for size in (opcode_count, register_count, register_count, register_count)
        ]
        for _ in range(rng.randint(5, 9))
    ]
    for _ in range(sample_log_uniform(rng, 5, 14)):
        memory = [
            cnf.add_symbol(value_count, rng.randrange(value_count)) for _ in range(register_count)
        ]
        cnf.fix_symbols(*memory)
        for opcode, left, right, target in program:
            operands = cnf.add_array_read(left, memory), cnf.add_array_read(right, memory)
            memory = cnf.add_array_write(
                target, cnf.add_lookup(value_count, operations, opcode, *operands), memory
            )
        cnf.fix_symbols(*memory)
    return cnf.build_planted_formula()


def generate_rewriting(rng: Random) -> sat.Formula:
    """Encode a derivation between circular words, by rules that rewrite two adjacent letters."""
    cnf, word_length, letter_count = SymbolEncoding(rng), rng.randint(8, 16), rng.randint(3, 6)
    rules = [_sample_table(rng, letter_count, letter_count, letter_count) for _ in range(2)]
    word = [cnf.add_symbol(letter_count, rng.randrange(letter_count)) for _ in range(word_length)]
    cnf.fix_symbols(*word)
    for _ in range(sample_log_uniform(rng, 12, 26)):
        position = cnf.add_symbol(word_length, rng.randrange(word_length))
        pair = cnf.add_array_read(position, word), cnf.add_array_read(position, word[1:] + word[:1])
        for index, rule in zip((position, position[-1:] + position[:-1]), rules, strict=True):
            word = cnf.add_array_write(index, cnf.add_lookup(letter_count, rule, *pair), word)
    cnf.fix_symbols(*word)
    return cnf.build_planted_formula()


def generate_petri_net(rng: Random) -> sat.Formula:
    """Encode reachability in a bounded Petri net whose transitions each move two tokens."""
    cnf, place_count, level_count = (
        SymbolEncoding(rng),
        sample_log_uniform(rng, 10, 22),
        rng.randint(4, 6),
    )
    arcs = [
        rng.sample(range(place_count), 4) for _ in range(int(place_count * rng.uniform(1.2, 2.5)))
    ]
    effects = [dict(zip(ends, (-1, -1, 1, 1), strict=True)) for ends in arcs] + [{}]
    marking = [cnf.add_symbol(level_count, rng.randrange(level_count)) for _ in range(place_count)]
    cnf.fix_symbols(*marking)
    for _ in range(sample_log_uniform(rng, 12, 28)):
        tokens = list(map(cnf.decode_symbol, marking))
        enabled = [
            e for e in effects if all(0 <= tokens[p] + d < level_count for p, d in e.items())
        ]
        fired = rng.choice(enabled)
        firing = cnf.add_symbol(len(effects), effects.index(fired))
        for place, old in enumerate(marking):
            marking[place] = new = cnf.add_symbol(level_count, tokens[place] + fired.get(place, 0))
            changes = {t: e[place] for t, e in zip(firing, effects, strict=True) if place in e}
            cnf.copy_symbol(old, new, *changes)
            for (transition, change), count in product(changes.items(), range(level_count)):
                consequent = [new[count + change]] if 0 <= count + change < level_count else []
                cnf.add_clause(-transition, -old[count], *consequent)
    cnf.fix_symbols(*marking)
    return cnf.build_planted_formula()


def generate_grammar(rng: Random) -> sat.Formula:
    """Encode the search for a word in the intersection of grammars in Chomsky normal form."""
    cnf, word_length, symbol_count = SymbolEncoding(rng), rng.randint(7, 10), rng.randint(5, 7)
    word = [cnf.add_one_hot(symbol_count, rng.randrange(symbol_count)) for _ in range(word_length)]
    for _ in range(rng.randint(2, 3)):
        chart = {(i, i + 1): letter for i, letter in enumerate(word)}
        pairs, cuts = list(product(range(symbol_count), repeat=2)), list(range(1, word_length))
        rules = {pair: rng.randrange(symbol_count) for pair in rng.sample(pairs, symbol_count // 2)}
        tree, roots = {}, {span: cnf.decode_symbol(letter) for span, letter in chart.items()}
        for cut in rng.sample(cuts, word_length - 1):
            i = max(edge for edge in (0, *cuts) if edge < cut)
            j = min(edge for edge in (word_length, *cuts) if edge > cut)
            head = rules.setdefault((roots[i, cut], roots[cut, j]), rng.randrange(symbol_count))
            tree[i, j] = roots[i, j] = head
            cuts.remove(cut)
        for i, j in (
            (i, i + length)
            for length in range(2, word_length + 1)
            for i in range(word_length - length + 1)
        ):
            chart[i, j] = [
                cnf.add_variable(tree.get((i, j)) == head) for head in range(symbol_count)
            ]
            derivations = [[-derived] for derived in chart[i, j]]
            for cut, ((left, right), head) in product(range(i + 1, j), rules.items()):
                derivations[head].append(cnf.add_witness(chart[i, cut][left], chart[cut, j][right]))
            cnf.clauses += derivations
        cnf.add_clause(chart[0, word_length][tree[0, word_length]])
    return cnf.build_planted_formula()


def generate_automaton_preimage(
    seed: int, *, cell_count: int = 200, step_count: int = 8, rule: int = 30
) -> PlantedFormula:
    """Encode a preimage of a ring of cells under `step_count` steps of an elementary `rule`."""
    rng, cnf = np.random.default_rng(seed), Encoding()

    def apply_rule(left: int, centre: int, right: int) -> int:
        return rule >> (4 * left + 2 * centre + right) & 1

    ring = cnf.add_planted_variables(rng.integers(2, size=cell_count))
    for _ in range(step_count):
        ring = [
            cnf.add_gate(apply_rule, ring[i - 1], ring[i], ring[i + 1 - cell_count])
            for i in range(cell_count)
        ]
    cnf.fix_planted_values(ring)
    return cnf.build_planted_formula()


def generate_reset_word(seed: int, *, state_count: int = 100) -> PlantedFormula:
    """Encode a synchronising word of a random automaton, of the length that beam search finds."""
    rng, cnf, word = np.random.default_rng(seed), Encoding(), None
    while word is None:
        successor = rng.integers(state_count, size=(2, state_count)).tolist()
        word = _find_reset_word(successor)
    images = [set(range(state_count))]
    for letter in word:
        images.append({successor[letter][state] for state in images[-1]})
    occupied = [
        [cnf.add_variable(state in image) for state in range(state_count)] for image in images
    ]
    cnf.fix_planted_values(occupied[0])
    for (before, after), letter in zip(
        pairwise(occupied), map(cnf.add_variable, word), strict=True
    ):
        for guard, targets in zip((letter, -letter), successor, strict=True):
            for source, target in zip(before, targets, strict=True):
                cnf.add_clause(guard, -source, after[target])
    cnf.add_at_most_one(occupied[-1])
    return cnf.build_planted_formula()


def _find_reset_word(successor: list[list[int]], beam_width: int = 100) -> list[int] | None:
    beam = {frozenset(range(len(successor[0]))): list[int]()}
    for _ in successor[0]:
        beam = {
            frozenset(targets[state] for state in image): [*beam[image], letter]
            for image in sorted(beam, key=len)[:beam_width]
            for letter, targets in enumerate(successor)
        }
        if len(smallest := min(beam, key=len)) == 1:
            return beam[smallest]
    return None
