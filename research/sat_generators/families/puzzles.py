"""Logic puzzles, most of them on a grid."""

from collections import defaultdict
from collections.abc import Hashable
from functools import reduce
from itertools import combinations, groupby, pairwise, product
from operator import xor
from random import Random

import numpy as np

from research.sat_generators.encoding import Encoding, PlantedFormula
from research.sat_generators.grids import DIRECTIONS
from research.sat_generators.sampling import choose_at_most_one_encoder, sample_log_uniform
from research.sat_generators.symbols import SymbolEncoding
from solvers import sat


def generate_blocked_queens(rng: Random) -> sat.Formula:
    """Encode n-queens on a board where unit clauses block most squares."""
    cnf, side = Encoding(), sample_log_uniform(rng, 26, 36)
    add_at_most_one, free_fraction = (
        choose_at_most_one_encoder(cnf, rng),
        rng.uniform(4.5, 7) / side,
    )
    lines: dict[Hashable, list[int]] = defaultdict(list)
    for row, column in product(range(side), repeat=2):
        queen = cnf.add_variable(0)
        for line in enumerate((row, column, row + column, row - column)):
            lines[line].append(queen)
        if rng.random() > free_fraction:
            cnf.add_clause(-queen)
    for line in product((0, 1), range(side)):
        cnf.add_clause(*lines[line])
    for queens in lines.values():
        add_at_most_one(queens)
    return cnf.build_formula()


def generate_crossword(rng: Random) -> sat.Formula:
    """Encode a crossword on a torus, in which each cell belongs to two dictionary words."""
    cnf, (length, side) = SymbolEncoding(rng), rng.choice([(4, 8), (4, 12), (5, 10), (6, 12)])
    letter_count = rng.randint(32 // length, 48 // length)
    cells = product(range(side), repeat=2)
    grid = {cell: cnf.add_one_hot(letter_count, rng.randrange(letter_count)) for cell in cells}
    slots = []
    for line, across in product(range(side), (True, False)):
        shift = rng.randrange(length)
        row = [grid[(line, k) if across else (k, line)] for k in range(side)]
        row = row[shift:] + row[:shift]
        slots += [row[start : start + length] for start in range(0, side, length)]
    answers = [tuple(map(cnf.decode_symbol, slot)) for slot in slots]
    random_words = [
        tuple(rng.choices(range(letter_count), k=length)) for _ in range(rng.randint(0, 15))
    ]
    words, has_support_clauses = sorted({*answers, *random_words}), rng.random() < 0.5
    for slot, answer in zip(slots, answers, strict=True):
        placed = {word: cnf.add_variable(word == answer) for word in words}
        cnf.add_clause(*placed.values())
        for (k, cell), letter in product(enumerate(slot), range(letter_count)):
            matching = [variable for word, variable in placed.items() if word[k] == letter]
            cnf.clauses += [[-variable, cell[letter]] for variable in matching]
            if has_support_clauses:
                cnf.add_clause(-cell[letter], *matching)
    return cnf.build_planted_formula()


def generate_edge_matching(seed: int, *, side: int = 6, colour_count: int = 6) -> PlantedFormula:
    """Encode an edge-matching puzzle with rotatable square tiles. The border colour is 0."""
    rng, cnf = np.random.default_rng(seed), Encoding()
    horizontal, vertical = (
        [
            [cnf.add_one_hot(colour_count, c) for c in line]
            for line in np.pad(inner, ((1, 1), (0, 0)))
        ]
        for inner in rng.integers(1, colour_count, (2, side - 1, side))
    )
    for border in (*horizontal[0], *horizontal[-1], *vertical[0], *vertical[-1]):
        cnf.add_clause(border[0])
    cells = [
        (horizontal[r][c], vertical[c + 1][r], horizontal[r + 1][c], vertical[c][r])
        for r, c in np.ndindex(side, side)
    ]
    planted_cells, planted_rotations = rng.permutation(side**2), rng.integers(4, size=side**2)
    rotations = [cnf.add_one_hot(4, rotation) for rotation in planted_rotations]
    positions = [cnf.add_one_hot(side**2, planted_cell) for planted_cell in planted_cells]
    for group in zip(*positions, strict=True):
        cnf.add_exactly_one(group)
    for planted_cell, position in zip(planted_cells, positions, strict=True):
        piece = np.roll(
            [list(map(cnf.get_value, edge)).index(1) for edge in cells[planted_cell]],
            -planted_rotations[planted_cell],
        )
        for cell, rotation, edge in np.ndindex(side**2, 4, 4):
            cnf.add_clause(
                -position[cell],
                -rotations[cell][rotation],
                cells[cell][edge][piece[edge - rotation]],
            )
    return cnf.build_planted_formula()


def generate_minesweeper(
    seed: int, *, side: int = 70, mine_fraction: float = 0.3, revealed_fraction: float = 0.5
) -> PlantedFormula:
    """Encode mine positions consistent with the clues on `revealed_fraction` of the safe cells."""
    rng, cnf = np.random.default_rng(seed), Encoding()
    mined = rng.random((side, side)) < mine_fraction
    revealed = ~mined & (rng.random((side, side)) < revealed_fraction)
    covered = {(r, c): cnf.add_variable(mined[r, c]) for r, c in np.argwhere(~revealed)}
    for r, c in np.argwhere(revealed):
        block = product(range(r - 1, r + 2), range(c - 1, c + 2))
        neighbours = [covered[cell] for cell in block if cell in covered]
        cnf.fix_planted_count(neighbours)
    return cnf.build_planted_formula()


def generate_kakuro(seed: int, *, side: int = 14, wall_fraction: float = 0.25) -> PlantedFormula:
    """Encode Kakuro in the order encoding: each run has distinct digits and a given sum."""
    rng, cnf, wall = np.random.default_rng(seed), Encoding(), np.zeros((side, side), bool)
    runs: dict[tuple[str, int, int], list[list[int]]] = defaultdict(list)
    for r, c in np.ndindex(side, side):
        across, down = runs["across", r, wall[r].sum()], runs["down", c, wall[:, c].sum()]
        unused = sorted(set(range(9)) - {cnf.count_true(cell) for cell in across + down})
        wall[r, c] = not unused or rng.random() < wall_fraction
        if not wall[r, c]:
            across.append(cnf.add_ordered_integer(9, rng.choice(unused)))
            down.append(across[-1])
    for run in (run for run in runs.values() if len(run) > 1):
        for (a, b), digit in product(combinations(run, 2), range(9)):
            premises = a[digit - 1 : digit] + b[digit - 1 : digit]
            cnf.add_clause(
                *(-exceeds for exceeds in premises), *a[digit : digit + 1], *b[digit : digit + 1]
            )
        # The total is constant, so two precedence constraints replace the final adder.
        left_sum, right_sum = (reduce(cnf.add_ordered_sum, run[start::2]) for start in (0, 1))
        complement = [-exceeds for exceeds in reversed(right_sum)]
        gap = cnf.count_true(left_sum) - cnf.count_true(complement)
        cnf.add_precedence(complement, gap, left_sum)
        cnf.add_precedence(left_sum, -gap, complement)
    return cnf.build_planted_formula()


def generate_nonogram(seed: int, *, side: int = 25, filled_fraction: float = 0.5) -> PlantedFormula:
    """Encode a nonogram, with a one-hot start position for each block of each line."""
    rng, cnf = np.random.default_rng(seed), Encoding()
    picture = np.array(
        [cnf.add_planted_variables(row) for row in rng.random((side, side)) < filled_fraction]
    )
    for line in (*picture, *picture.T):
        ends = np.flatnonzero(np.diff([0, *map(cnf.get_value, line), 0]))
        lengths = ends[1::2] - ends[::2]
        leftmost = np.cumsum(lengths + 1) - lengths - 1
        slack = side + 1 - (lengths + 1).sum()
        shifts = [cnf.add_one_hot(slack + 1, shift) for shift in ends[::2] - leftmost]
        for (block, next_block), shift in product(pairwise(shifts), range(1, slack + 1)):
            cnf.add_clause(-block[shift], *next_block[shift:])
        for position, cell in enumerate(line):
            covers = [
                start_variable
                for block, first, length in zip(shifts, leftmost, lengths, strict=True)
                for start, start_variable in enumerate(block, first)
                if start <= position < start + length
            ]
            cnf.add_clause(-cell, *covers)
            for start_variable in covers:
                cnf.add_clause(-start_variable, cell)
    return cnf.build_planted_formula()


def generate_light_up(
    seed: int, *, side: int = 98, wall_fraction: float = 0.2, clue_fraction: float = 0.6
) -> PlantedFormula:
    """Encode Light Up: mutually invisible bulbs light all cells, with counts beside some walls."""
    rng, cnf = np.random.default_rng(seed), Encoding()
    board = np.add.outer(np.arange(side), 1j * np.arange(side))
    wall = rng.random(board.shape) < wall_fraction
    visible_from: dict[complex, list[complex]] = {cell: [] for cell in board[~wall].tolist()}
    lines = board.tolist() + board.T.tolist()
    runs = [
        list(run)
        for line in lines
        for free, run in groupby(line, visible_from.__contains__)
        if free
    ]
    for run in runs:
        for cell in run:
            visible_from[cell] += [other for other in run if other != cell]
    planted_bulbs: set[complex] = set()
    for cell in rng.permutation(board[~wall]).tolist():
        if planted_bulbs.isdisjoint(visible_from[cell]):
            planted_bulbs.add(cell)
    bulb = {cell: cnf.add_variable(cell in planted_bulbs) for cell in visible_from}
    for run in runs:
        cnf.add_at_most_one([bulb[cell] for cell in run])
    for cell, visible in visible_from.items():
        cnf.add_clause(bulb[cell], *(bulb[other] for other in visible))
    for cell in board[wall & (rng.random(board.shape) < clue_fraction)].tolist():
        neighbours = [bulb[cell + step] for step in DIRECTIONS if cell + step in bulb]
        cnf.fix_planted_count(neighbours)
    return cnf.build_planted_formula()


def generate_takuzu(seed: int, *, side: int = 14, clue_fraction: float = 0.25) -> PlantedFormula:
    """Encode Takuzu: binary lines are balanced and distinct, without three equal bits in a row."""
    rng, cnf = np.random.default_rng(seed), Encoding()
    cells = np.array([cnf.add_planted_variables(row) for row in _sample_takuzu_grid(side, rng)])
    cnf.fix_planted_values(cells[rng.random(cells.shape) < clue_fraction])
    for lines in (cells.tolist(), cells.T.tolist()):
        for line in lines:
            cnf.fix_planted_values(cnf.add_unary_count(line))
            for start, sign in product(range(side - 2), (1, -1)):
                cnf.add_clause(*(sign * cell for cell in line[start : start + 3]))
        for line, other in combinations(lines, 2):
            cnf.add_clause(*(cnf.add_gate(xor, *pair) for pair in zip(line, other, strict=True)))
    return cnf.build_planted_formula()


def _sample_takuzu_grid(side: int, rng: np.random.Generator) -> np.ndarray:
    """Start from chequered 2 × 2 tiles, and flip rectangle corners while the grid stays valid."""

    def is_valid(lines: np.ndarray) -> bool:
        triples = lines[:, :-2] + lines[:, 1:-1] + lines[:, 2:]
        return abs(triples).max() < 3 and len(set(map(tuple, lines.tolist()))) == side

    while True:
        signs = np.kron(rng.choice((1, -1), (side // 2, side // 2)), [[1, -1], [-1, 1]])
        if is_valid(signs) and is_valid(signs.T):
            break
    for a, b, c, d in rng.integers(side, size=(50 * side**2, 4)).tolist():
        if signs[a, c] == signs[b, d] != signs[a, d] == signs[b, c]:
            candidate = signs.copy()
            candidate[np.ix_((a, b), (c, d))] *= -1
            signs = candidate if is_valid(candidate) and is_valid(candidate.T) else signs
    return signs > 0


def generate_mastermind(
    seed: int, *, peg_count: int = 16, colour_count: int = 8, guess_count: int = 20
) -> PlantedFormula:
    """Encode the search for a code consistent with the feedback on `guess_count` random guesses."""
    rng, cnf = np.random.default_rng(seed), Encoding()
    secret = np.array(
        [
            cnf.add_one_hot(colour_count, colour)
            for colour in rng.integers(colour_count, size=peg_count)
        ]
    )
    counts = [cnf.add_unary_count(column) for column in secret.T.tolist()]
    for guess in rng.integers(colour_count, size=(guess_count, peg_count)):
        exact_matches = secret[range(peg_count), guess].tolist()
        colour_matches = [
            exceeds for c, count in enumerate(counts) for exceeds in count[: sum(guess == c)]
        ]
        cnf.fix_planted_values(
            cnf.add_unary_count(exact_matches) + cnf.add_unary_count(colour_matches)
        )
    return cnf.build_planted_formula()


def generate_tomography(seed: int, *, side: int = 14) -> PlantedFormula:
    """Encode the reconstruction of a binary image from its row, column and diagonal sums."""
    rng, cnf, lines = np.random.default_rng(seed), Encoding(), defaultdict(list)
    for row, column in np.ndindex(side, side):
        pixel = cnf.add_variable(int(rng.integers(2)))
        for direction, offset in enumerate((row, column, row + column, row - column)):
            lines[direction, offset].append(pixel)
    for line in lines.values():
        cnf.fix_planted_values(_add_gate_counter(cnf, line))
    return cnf.build_planted_formula()


def _add_gate_counter(cnf: Encoding, bits: list[int]) -> list[int]:
    """Return sequential counter outputs, of which the k-th is true iff more than k `bits` are."""
    count = bits[:1]
    for bit in bits[1:]:
        inner = [cnf.add_gate(lambda a, b, c: (a & c) | b, *pair, bit) for pair in pairwise(count)]
        count = [cnf.add_gate(max, count[0], bit), *inner, cnf.add_gate(min, count[-1], bit)]
    return count
