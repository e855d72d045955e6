"""State recovery, preimages and differential trails of cryptographic primitives."""

from itertools import product
from operator import xor

import numpy as np

from research.sat_generators.encoding import (
    Encoding,
    PlantedFormula,
    compute_carry,
    compute_parity,
    select_bit,
)

_PRESENT_SBOX = (12, 5, 6, 11, 9, 0, 10, 13, 3, 14, 15, 8, 4, 7, 1, 2)
_MD4_INITIAL_STATE = (0x67452301, 0xEFCDAB89, 0x98BADCFE, 0x10325476)
# Each round's function, constant, rotations and order of message words (RFC 1320).
_MD4_ROUNDS = (
    (select_bit, 0, (3, 7, 11, 19), range(16)),
    (
        compute_carry,
        0x5A827999,
        (3, 5, 9, 13),
        [i % 4 * 4 + i // 4 for i in range(16)],
    ),
)


def generate_stream_cipher(seed: int, *, keystream_length: int = 200) -> PlantedFormula:
    """Encode state recovery for two coupled shift registers, as in Bivium, from the keystream."""
    rng, cnf = np.random.default_rng(seed), Encoding()

    def compute_feedback(tapped: int, left: int, right: int, own_tap: int) -> int:
        return tapped ^ (left & right) ^ own_tap

    a, b = (cnf.add_planted_variables(rng.integers(2, size=length)) for length in (93, 84))
    for _ in range(keystream_length):
        from_a, from_b = cnf.add_gate(xor, a[65], a[92]), cnf.add_gate(xor, b[68], b[83])
        output = cnf.add_gate(xor, from_a, from_b)
        cnf.fix_planted_values([output])
        into_a = cnf.add_gate(compute_feedback, from_b, b[81], b[82], a[68])
        into_b = cnf.add_gate(compute_feedback, from_a, a[90], a[91], b[77])
        a, b = [into_a, *a[:-1]], [into_b, *b[:-1]]
    return cnf.build_planted_formula()


def generate_hash_preimage(seed: int, *, step_count: int = 24) -> PlantedFormula:
    """Encode a preimage of the MD4 state after `step_count` steps of the first two rounds."""
    rng, cnf = np.random.default_rng(seed), Encoding()
    message = [cnf.add_planted_variables(word) for word in rng.integers(2, size=(16, 32))]
    true_literal = cnf.add_variable(1)
    cnf.add_clause(true_literal)

    def encode_constant(number: int) -> list[int]:
        return [true_literal if number >> i & 1 else -true_literal for i in range(32)]

    a, b, c, d = map(encode_constant, _MD4_INITIAL_STATE)
    for step in range(step_count):
        function, offset, rotations, order = _MD4_ROUNDS[step // 16]
        mixed = [cnf.add_gate(function, *bits) for bits in zip(b, c, d, strict=True)]
        total = _add_word_adder(cnf, _add_word_adder(cnf, a, mixed), message[order[step % 16]])
        if offset:
            total = _add_word_adder(cnf, total, encode_constant(offset))
        a, b, c, d = d, np.roll(total, rotations[step % 4]).tolist(), b, c
    cnf.fix_planted_values(a + b + c + d)
    return cnf.build_planted_formula()


def _add_word_adder(cnf: Encoding, a: list[int], b: list[int]) -> list[int]:
    """Return `a` + `b` from a ripple-carry adder that discards the final carry."""
    total, carry = [], list[int]()
    for pair in zip(a, b, strict=True):
        total.append(cnf.add_gate(compute_parity, *pair, *carry))
        if len(total) < len(a):
            carry = [cnf.add_gate(compute_carry, *pair, *carry)]
    return total


def generate_differential_trail(seed: int, *, round_count: int = 8) -> PlantedFormula:
    """Encode a trail through PRESENT with at most the active S-boxes of a greedy trail."""
    rng, cnf = np.random.default_rng(seed), Encoding()
    transitions = {(a ^ b, x ^ y) for (a, x), (b, y) in product(enumerate(_PRESENT_SBOX), repeat=2)}
    cubes = _cover_complement(np.array([a + 16 * b for a, b in transitions]), 8)
    difference = int(rng.integers(1, 16)) << 4 * int(rng.integers(16))
    state, active = [cnf.add_variable(difference >> i & 1) for i in range(64)], []
    cnf.fix_planted_values(state)
    for _ in range(round_count):
        outputs = []
        for inputs in (state[i : i + 4] for i in range(0, 64, 4)):
            nibble = sum(cnf.get_value(bit) << i for i, bit in enumerate(inputs))
            candidates = rng.permutation(sorted(b for a, b in transitions if a == nibble)).tolist()
            min_weight_output = min(candidates, key=int.bit_count)
            outputs += [cnf.add_variable(min_weight_output >> i & 1) for i in range(4)]
            active.append(cnf.add_or_gate(*inputs))
            bits = list(enumerate(inputs + outputs[-4:]))
            for mask, point in cubes:
                cnf.add_clause(
                    *(-bit if point >> i & 1 else bit for i, bit in bits if mask >> i & 1)
                )
        state = [outputs[4 * i % 63] for i in range(63)] + outputs[63:]
    cnf.fix_planted_values(state)
    cnf.add_sequential_counter(active, cnf.count_true(active))
    return cnf.build_planted_formula()


def _cover_complement(allowed: np.ndarray, width: int) -> list[tuple[int, int]]:
    """Return greedily expanded (mask, point) cubes that cover the complement of `allowed`."""
    cubes: list[tuple[int, int]] = []
    for word in np.setdiff1d(range(2**width), allowed).tolist():
        if all((word ^ point) & mask for mask, point in cubes):
            mask = 2**width - 1
            for bit in range(width):
                if ((allowed ^ word) & (mask - 2**bit)).all():
                    mask -= 2**bit
            cubes.append((mask, word))
    return cubes
