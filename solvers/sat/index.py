"""A formula as kernels read it: the literals of each clause and the clauses of each literal.

Variables count from 0, and literal 2v + b is true when variable v has value b. Repeated literals,
tautologies and empty clauses are left out.
"""

from weakref import WeakKeyDictionary

import numpy as np

from controllers.compilation import Array, Memory, borrowing_kernel, inline_kernel
from controllers.compilation.intrinsics import copy_range, to_signed, to_unsigned
from controllers.compilation.simd import BLOCK_SIZE
from solvers.sat.bits import get_bit, list_set_bits
from solvers.sat.formula import Formula, compute_offsets

_index_cache: WeakKeyDictionary[Formula, Memory] = WeakKeyDictionary()


def get_index(formula: Formula) -> Memory:
    """Return the read-only index of `formula`, which is built once per process."""
    if formula not in _index_cache:
        _index_cache[formula] = _build_index(formula)
    return _index_cache[formula]


def _build_index(formula: Formula) -> Memory:
    input_lengths = np.diff(formula._starts)
    clauses, literals = _simplify_clauses(
        np.repeat(np.arange(formula.n_clauses), input_lengths),
        2 * (np.abs(formula._literals) - 1) + (formula._literals > 0),
    )
    lengths = np.bincount(clauses)
    lengths = lengths[lengths > 0]
    by_literal = np.sort(literals << 32 | np.repeat(np.arange(len(lengths)), lengths))
    return Memory(
        n_variables=formula.n_variables,
        n_clauses=len(lengths),
        n_empty=np.count_nonzero(input_lengths == 0),
        max_clause_length=lengths.max(initial=0),
        literals=literals.astype(np.uint32),
        literals_start=compute_offsets(lengths),
        clauses=np.pad(by_literal.astype(np.uint32), (0, BLOCK_SIZE)),
        clauses_start=compute_offsets(np.bincount(literals, minlength=2 * formula.n_variables)),
    )


def _simplify_clauses(clauses: Array, literals: Array) -> tuple[Array, Array]:
    """Drop repeated literals and tautologies from (clause, literal) pairs."""
    pairs = np.sort(clauses << 32 | literals)
    difference = pairs ^ np.append(-1, pairs[:-1])
    clauses = pairs >> 32
    kept = (difference != 0) & ~np.isin(clauses, clauses[difference == 1])
    return clauses[kept], pairs[kept] & 0xFFFFFFFF


@inline_kernel
def get_row_length(starts: Array, item: int) -> int:
    """Return the number of literals of a clause, or of clauses of a literal."""
    return to_signed(starts[to_unsigned(item + 1)]) - to_signed(starts[to_unsigned(item)])


def create_changes(index: Memory) -> Memory:
    """Allocate lists of the clauses whose true-literal count a set of flips raises or lowers."""
    return Memory(
        variables=np.empty(index.n_variables + 2, np.uint32),
        incremented=np.empty_like(index.clauses),
        decremented=np.empty_like(index.clauses),
    )


@borrowing_kernel
def list_changes(index: Memory, changes: Memory, flipped: Array, values: Array) -> tuple[int, int]:
    """Fill `changes` for flips that lead to `values`; return the sizes of the two lists.

    A loop over one long list, unlike a short loop for each variable, has no branch to mispredict.
    """
    variables = changes.variables
    incremented = changes.incremented
    decremented = changes.decremented
    clauses, starts = index.clauses, index.clauses_start
    n_incremented = n_decremented = to_signed(0)
    for i in range(list_set_bits(flipped, variables)):
        literal = 2 * variables[i] + get_bit(values, variables[i])
        n_incremented = _append_row(
            incremented, n_incremented, clauses, starts[literal], starts[literal + 1]
        )
        literal ^= 1
        n_decremented = _append_row(
            decremented, n_decremented, clauses, starts[literal], starts[literal + 1]
        )
    return n_incremented, n_decremented


@inline_kernel
def list_clauses(index: Memory, literals: Array, n_literals: int, indices: Array) -> int:
    """Write the clauses of `n_literals` distinct `literals` to `indices`; return their count."""
    clauses, starts, size = index.clauses, index.clauses_start, to_signed(0)
    for i in range(n_literals):
        size = _append_row(indices, size, clauses, starts[literals[i]], starts[literals[i] + 1])
    return size


@inline_kernel
def _append_row(indices: Array, size: int, clauses: Array, start: int, stop: int) -> int:
    """Copy in whole blocks, mostly a single one; the next call overwrites the excess."""
    copied, length = 0, to_signed(stop) - start
    while True:
        copy_range(indices, size + copied, clauses, start + copied, BLOCK_SIZE)
        copied += BLOCK_SIZE
        if copied >= length:
            return size + length
