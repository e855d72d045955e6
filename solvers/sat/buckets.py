"""A bucket queue for sampling a variable of maximum score without a full scan.

There is one bucket for each score from `floor` up. A variable is promoted as soon as its score
rises, but demoted lazily, when it is sampled, so most score changes cost nothing.
"""

import numpy as np

from controllers import rng
from controllers.compilation import Array, Memory, borrowing_kernel, inline_kernel
from controllers.compilation.intrinsics import count_trailing_zeros, to_signed, to_unsigned
from controllers.compilation.simd import compute_less_mask
from solvers.sat.formula import compute_offsets

NO_VARIABLE = -1
_BANNED = np.iinfo(np.int32).max


def create_buckets(index: Memory) -> Memory:
    # A score cannot exceed the occurrences of the variable's commoner literal.
    occurrences = np.diff(index.clauses_start)
    max_score_counts = np.bincount(np.maximum(occurrences[::2], occurrences[1::2]), minlength=2)
    start = compute_offsets(np.cumsum(max_score_counts[::-1])[::-1])
    return Memory(
        variables=np.empty(start[-1], np.uint32),
        start=start,
        stop=start.copy(),
        level=np.empty(index.n_variables, np.int32),  # Its bucket; below `floor` if it has none.
        slot=np.empty(index.n_variables, np.uint32),
        floor=0,
        top=0,  # All higher buckets are empty.
    )


@borrowing_kernel
def fill_buckets(buckets: Memory, scores: Array, floor: int) -> None:
    """Rebuild the buckets from the variables whose score is at least `floor`, which is 0 or 1."""
    for score in range(buckets.top + 1):
        buckets.stop[score] = buckets.start[score]
    buckets.floor, buckets.top = floor, floor - 1
    level = buckets.level
    for variable in range(len(level)):
        level[variable] = floor - 1
    for word in range(len(scores) // 64):
        remaining_bits = ~compute_less_mask(scores, word, floor)
        while remaining_bits:
            variable = to_unsigned(64 * word + count_trailing_zeros(remaining_bits))
            _insert_variable(buckets, variable, scores[variable])
            remaining_bits &= remaining_bits - 1


@inline_kernel
def promote_variable(buckets: Memory, variable: int, score: int) -> None:
    """Move `variable` up if `score` exceeds that of its bucket."""
    if score > buckets.level[variable]:
        if buckets.level[variable] >= buckets.floor:
            _remove_variable(buckets, variable)
        _insert_variable(buckets, variable, score)


@inline_kernel
def sample_best(buckets: Memory, scores: Array, random: rng.RandomState) -> int:
    """Sample uniformly among the best variables; return `NO_VARIABLE` if none reaches `floor`."""
    while buckets.top >= buckets.floor:
        top = to_unsigned(buckets.top)
        start, size = buckets.start[top], to_signed(buckets.stop[top]) - buckets.start[top]
        if size == 0:
            buckets.top -= 1
            continue
        variable = buckets.variables[start + rng.below(random, size)]
        if scores[variable] == top:
            return to_signed(variable)
        _remove_variable(buckets, variable)
        release_variable(buckets, variable, scores[variable])
    return NO_VARIABLE


@inline_kernel
def ban_variable(buckets: Memory, variable: int) -> None:
    """Remove `variable` from its bucket, and ignore promotions until `release_variable`."""
    _remove_variable(buckets, variable)
    buckets.level[variable] = _BANNED


@inline_kernel
def release_variable(buckets: Memory, variable: int, score: int) -> None:
    buckets.level[variable] = buckets.floor - 1
    if score >= buckets.floor:
        _insert_variable(buckets, variable, score)


@inline_kernel
def _insert_variable(buckets: Memory, variable: int, score: int) -> None:
    slot = buckets.stop[to_unsigned(score)]
    buckets.stop[to_unsigned(score)] = slot + 1
    buckets.variables[slot], buckets.slot[variable] = variable, slot
    buckets.level[variable] = score
    buckets.top = max(buckets.top, score)


@inline_kernel
def _remove_variable(buckets: Memory, variable: int) -> None:
    level, slot = to_unsigned(buckets.level[variable]), buckets.slot[variable]
    last = to_unsigned(buckets.stop[level] - 1)
    buckets.stop[level] = last
    moved = buckets.variables[last]
    buckets.variables[slot], buckets.slot[moved] = moved, slot
