"""A variable's *joint gain*: the sum of its flip gains in the two parents of a crossover.

A flip makes the variable's false clauses, and breaks those that its true literal alone satisfies.
"""

import numpy as np

from controllers.compilation import Memory, borrowing_kernel, inline_kernel
from controllers.compilation.intrinsics import iterate_row, popcount, to_signed, to_unsigned
from controllers.compilation.simd import BLOCK_SIZE, gather_less_mask
from solvers.sat.bits import get_bit, list_set_bits


def create_gain_cache(index: Memory) -> Memory:
    """Allocate the cache of joint gains. Increment `version` for each new pair of parents."""
    return Memory(
        values=np.empty(index.n_variables, np.int32),
        # A value is valid while its entry in `versions` equals `version`.
        version=0,
        versions=np.zeros(index.n_variables, np.int64),
        block_count=0,  # Blocks of clauses that `get_joint_gain` has read, in either parent.
        # Buffers for `compute_all_gains`.
        critical=np.empty(index.n_clauses, np.int64),
        critical_prefix_sums=np.empty(len(index.literals) + 1, np.int64),
    )


@inline_kernel
def get_joint_gain(workspace: Memory, variable: int, first: int, second: int) -> int:
    """Return the joint gain of `variable`, computing it on a cache miss."""
    gains, variable = workspace.gains, to_unsigned(variable)
    if gains.versions[variable] != gains.version:
        gains.versions[variable] = gains.version
        gains.values[variable] = _compute_joint_gain(workspace, variable, first, second)
    return to_signed(gains.values[variable])


@inline_kernel
def _compute_joint_gain(workspace: Memory, variable: int, first: int, second: int) -> int:
    """Scan the variable's clauses, which are contiguous, negative occurrences first, by blocks."""
    clauses, starts = workspace.index.clauses, workspace.index.clauses_start
    negative = to_unsigned(2 * variable)
    block, middle, stop = to_signed(starts[negative]), starts[negative + 1], starts[negative + 2]
    workspace.gains.block_count += 2 * ((stop - block + BLOCK_SIZE - 1) // BLOCK_SIZE)
    gain = 0
    while block < stop:
        occurrence_mask = (1 << min(stop - block, BLOCK_SIZE)) - 1
        negative_mask = (1 << min(max(middle - block, 0), BLOCK_SIZE)) - 1
        for parent in (to_unsigned(first), to_unsigned(second)):
            counts, values = workspace.counts[parent], workspace.population.values[parent]
            satisfied = occurrence_mask & (negative_mask ^ -get_bit(values, variable))
            gain += popcount(gather_less_mask(counts, clauses, block, 1) & occurrence_mask)
            gain -= popcount(gather_less_mask(counts, clauses, block, 2) & satisfied)
        block += BLOCK_SIZE
    return gain


@borrowing_kernel
def compute_all_gains(workspace: Memory, first: int, second: int) -> None:
    """Write every joint gain to `values`, in long loops without unpredictable branches.

    A clause is *critical* if it has exactly one true literal. With prefix sums of those along the
    index, a literal's break count is one subtraction. Each parent uses one half of a 64-bit word.
    """
    index, gains = workspace.index, workspace.gains.values
    critical, critical_prefix_sums = workspace.gains.critical, workspace.gains.critical_prefix_sums
    counts_a, counts_b = workspace.counts[first], workspace.counts[second]
    for clause in range(len(critical)):
        critical[clause] = (counts_a[clause] == 1) | to_signed(counts_b[clause] == 1) << 32
    clauses, starts = index.clauses, index.clauses_start
    critical_prefix_sums[0] = total = 0
    for i in range(len(index.literals)):
        total += critical[clauses[i]]
        critical_prefix_sums[i + 1] = total

    a, b = workspace.population.values[first], workspace.population.values[second]
    for variable in range(len(gains)):
        true_a, true_b = 2 * variable + get_bit(a, variable), 2 * variable + get_bit(b, variable)
        breaks_a = critical_prefix_sums[starts[true_a + 1]] - critical_prefix_sums[starts[true_a]]
        breaks_b = critical_prefix_sums[starts[true_b + 1]] - critical_prefix_sums[starts[true_b]]
        gains[variable] = -(breaks_a & 0xFFFFFFFF) - (breaks_b >> 32)
    versions = workspace.gains.versions
    version = workspace.gains.version
    false_clauses = workspace.selected
    for variable in range(len(versions)):
        versions[variable] = version
    for parent in (first, second):
        for i in range(list_set_bits(workspace.false_clauses[parent], false_clauses)):
            for literal in iterate_row(index.literals, index.literals_start, false_clauses[i]):
                gains[to_unsigned(literal >> 1)] += 1
