"""The actions that a crossover applies to its child for each selected clause."""

import numpy as np

from controllers import rng
from controllers.compilation import Array, Memory, borrowing_kernel, inline_kernel
from controllers.compilation.intrinsics import iterate_row, to_signed, to_unsigned
from solvers.sat.bits import blend_bits, evaluate_literal, get_bit
from solvers.sat.index import get_row_length
from solvers.sat.joint_gains import get_joint_gain

BEST, REPAIR, RAREST, KEEP, SAFEST, SET, CLEAR, INHERIT = range(8)
NO_RANK = np.iinfo(np.int64).min


@borrowing_kernel
def apply_action(workspace: Memory, action: int, n_selected: int, first: int, second: int) -> None:
    """Apply an action other than `KEEP` to each selected clause; later assignments overwrite."""
    literals, starts = workspace.index.literals, workspace.index.literals_start
    child = workspace.population.child
    assigned = workspace.assigned
    values = workspace.population.values
    selected = workspace.selected
    if action == INHERIT:
        first_counts = workspace.counts[first]
        for i in range(n_selected):
            donor = values[to_unsigned(second if first_counts[selected[i]] == 0 else first)]
            for literal in iterate_row(literals, starts, selected[i]):
                assign_literal(child, assigned, literal & ~1 | get_bit(donor, literal >> 1))
    elif action in (SET, CLEAR):
        for i in range(n_selected):
            for literal in iterate_row(literals, starts, selected[i]):
                assign_literal(child, assigned, literal ^ (action == CLEAR))
    else:
        for i in range(n_selected):
            satisfied = 0
            if action == REPAIR:
                for literal in iterate_row(literals, starts, selected[i]):
                    satisfied |= get_bit(assigned, literal >> 1) & evaluate_literal(child, literal)
            if not satisfied:
                assign_literal(
                    child, assigned, _select_literal(workspace, action, selected[i], first, second)
                )


@inline_kernel
def _select_literal(workspace: Memory, action: int, clause: int, first: int, second: int) -> int:
    """Return the literal of `clause` with the highest score under `action`."""
    index, random = workspace.index, workspace.population.random
    best_rank, best_literal = NO_RANK, 0
    for literal in iterate_row(index.literals, index.literals_start, clause):
        if action in (RAREST, SAFEST):
            score = -get_row_length(index.clauses_start, literal ^ (action == SAFEST))
        else:
            score = get_joint_gain(workspace, literal >> 1, first, second)
        candidate = draw_rank(score, random)
        best_rank, best_literal = (
            max(best_rank, candidate),
            literal if candidate > best_rank else best_literal,
        )
    return best_literal


@inline_kernel
def assign_literal(child: Array, assigned: Array, literal: int) -> None:
    word, mask = to_unsigned(literal >> 7), 1 << (literal >> 1 & 63)
    assigned[word] |= mask
    child[word] = blend_bits(mask, -(literal & 1), child[word])


@inline_kernel
def draw_rank(score: int, random: rng.RandomState) -> int:
    """Return a key that orders by `score` and breaks ties at random, without branching."""
    return score << 32 | to_signed(rng.draw_uint64(random) >> np.uint64(32))
