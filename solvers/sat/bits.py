"""Bit sets stored as arrays of 64-bit words."""

import numpy as np

from controllers.compilation import Array, borrowing_kernel, inline_kernel
from controllers.compilation.intrinsics import count_trailing_zeros, popcount, to_unsigned


def count_words(size: int) -> int:
    return max((size + 63) // 64, 1)


def pack_bits(flags: Array) -> Array:
    """Return the bit set of the positions where `flags` is true."""
    packed = np.zeros(8 * count_words(len(flags)), np.uint8)
    packed[: (len(flags) + 7) // 8] = np.packbits(flags, bitorder="little")
    return packed.view(np.int64)


def unpack_bits(bits: Array, size: int) -> Array:
    return np.unpackbits(bits.view(np.uint8), count=size, bitorder="little")


@inline_kernel
def get_bit(bits: Array, position: int) -> int:
    value: int = bits[to_unsigned(position >> 6)] >> (position & 63) & 1
    return value


@inline_kernel
def evaluate_literal(values: Array, literal: int) -> int:
    """Return 1 if literal 2v + b is true, that is if variable v has value b; else 0."""
    return get_bit(values, literal >> 1) ^ (literal & 1) ^ 1


@inline_kernel
def blend_bits(mask: int, where_set: int, where_clear: int) -> int:
    return where_set & mask | where_clear & ~mask


@inline_kernel
def get_prefix_mask(position: int, word: int) -> int:
    """Return the mask of the bits in `word` whose positions are below `position`."""
    offset = position - 64 * word
    return -1 if offset >= 64 else (1 << max(offset, 0)) - 1


@borrowing_kernel
def count_bits(bits: Array) -> int:
    total = 0
    for word in range(len(bits)):
        total += popcount(bits[word])
    return total


@borrowing_kernel
def count_differing_bits(first: Array, second: Array) -> int:
    total = 0
    for word in range(len(first)):
        total += popcount(first[word] ^ second[word])
    return total


@borrowing_kernel
def list_set_bits(bits: Array, indices: Array) -> int:
    """Write the set positions to `indices`, which needs two spare entries; return their count."""
    size = 0
    for word in range(len(bits)):
        remaining_bits, bit_count = bits[word], popcount(bits[word])
        # Most words hold at most two. Writing two regardless saves a mispredicted branch.
        for k in range(2):
            indices[to_unsigned(size + k)] = 64 * word + count_trailing_zeros(remaining_bits)
            remaining_bits &= remaining_bits - 1
        k = 2
        while remaining_bits:
            indices[to_unsigned(size + k)] = 64 * word + count_trailing_zeros(remaining_bits)
            k, remaining_bits = k + 1, remaining_bits & (remaining_bits - 1)
        size += bit_count
    return size
