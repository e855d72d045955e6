"""Variable flips with incremental update of a member's cost, makes and gains.

A variable's *make* is the number of false clauses that contain it, its *break* the number that it
alone satisfies, and its *gain* is make − break. A clause's *state* has its count of true literals
in the high bits and the XOR of their variables in the low bits, so it identifies a sole true
literal without a search of the clause.
"""

import numpy as np

from controllers.compilation import Array, Memory, borrowing_kernel, inline_kernel
from controllers.compilation.intrinsics import iterate_row, to_signed, to_unsigned
from solvers.sat.bits import count_words, get_bit, list_set_bits
from solvers.sat.buckets import create_buckets, promote_variable
from solvers.sat.index import create_changes

# About this many clauses are recounted in the time that a flip spends on updating scores for one.
_RECOUNTS_PER_VISIT = 2


def create_workspace(index: Memory, population: Memory, *, exhaustive_wave: bool) -> Memory:
    size, n, words = len(population.costs), index.n_variables, count_words(index.n_variables)
    shift = n.bit_length()
    fits_32_bits = shift + index.max_clause_length.bit_length() <= 32
    return Memory(
        index=index,
        population=population,
        exhaustive_wave=exhaustive_wave,
        shift=shift,
        clause_states=np.empty((size, index.n_clauses), np.uint32 if fits_32_bits else np.int64),
        # The padding stays below every floor.
        makes=np.full((size, 64 * words), -1, np.int32),
        gains=np.full((size, 64 * words), -1, np.int32),
        # The member being changed, whose values are in the population's `child` meanwhile.
        member=0,
        cost=0,
        buckets=create_buckets(index),
        changes=create_changes(index),
        count_change=np.zeros(index.n_clauses, np.int32),
        selected=np.empty(words, np.int64),
        indices=np.empty(n + 2, np.uint32),
        clause_indices=np.empty(index.n_clauses, np.uint32),
        history=np.empty(max(n, index.n_clauses), np.uint32),
    )


@borrowing_kernel
def evaluate_member(workspace: Memory, member: int) -> int:
    """Recompute the clause states, makes and gains of `member` from `child`; return its cost."""
    index, values = workspace.index, workspace.population.child
    clause_states, count_unit = workspace.clause_states[member], 1 << workspace.shift
    for clause in range(len(clause_states)):
        clause_states[clause] = 0
    for variable in range(index.n_variables):
        _toggle_literal(index, clause_states, 2 * variable + get_bit(values, variable), count_unit)
    return _recount_scores(workspace, member)


@inline_kernel
def _toggle_literal(index: Memory, clause_states: Array, literal: int, count_change: int) -> None:
    """Add `literal` to the true literals in the states of its clauses, or remove it."""
    for clause in iterate_row(index.clauses, index.clauses_start, literal):
        clause_states[clause] = (to_signed(clause_states[clause]) ^ (literal >> 1)) + count_change


@borrowing_kernel
def _recount_scores(workspace: Memory, member: int) -> int:
    """Recompute the makes and gains of `member` from its clause states; return its cost."""
    index, count_unit = workspace.index, 1 << workspace.shift
    clause_states = workspace.clause_states[member]
    makes = workspace.makes[member]
    gains = workspace.gains[member]
    for variable in range(index.n_variables):
        makes[variable] = gains[variable] = 0
    # Two branch-free filters: the clauses with at most one true literal, then the false ones.
    clauses, n_clauses = workspace.clause_indices, 0
    for clause in range(len(clause_states)):
        clauses[to_unsigned(n_clauses)] = clause
        n_clauses += clause_states[clause] < 2 * count_unit
    n_false = 0
    for i in range(n_clauses):
        clause = clauses[i]
        clause_state = to_signed(clause_states[clause])
        gains[to_unsigned(clause_state & (count_unit - 1))] -= clause_state != 0
        clauses[to_unsigned(n_false)] = clause
        n_false += clause_state == 0
    for i in range(n_false):
        for literal in iterate_row(index.literals, index.literals_start, clauses[i]):
            makes[literal >> 1] += 1
            gains[literal >> 1] += 1
    cost: int = index.n_empty + n_false
    return cost


@inline_kernel
def flip_variable(workspace: Memory, variable: int, scores: Array | None) -> None:
    """Flip `variable`, and promote in the buckets the variables whose `scores` may have risen."""
    member = to_unsigned(workspace.member)
    values = workspace.population.child
    buckets = workspace.buckets
    clause_states = workspace.clause_states[member]
    makes = workspace.makes[member]
    gains = workspace.gains[member]
    clauses, clauses_start = workspace.index.clauses, workspace.index.clauses_start
    literals, literals_start = workspace.index.literals, workspace.index.literals_start
    count_unit = 1 << workspace.shift
    was_true, gain = 2 * variable + get_bit(values, variable), gains[variable]
    values[variable >> 6] ^= 1 << (variable & 63)
    workspace.cost -= gain

    for clause in iterate_row(clauses, clauses_start, was_true):
        clause_state = (to_signed(clause_states[clause]) ^ variable) - count_unit
        clause_states[clause] = clause_state
        if clause_state == 0:
            for literal in iterate_row(literals, literals_start, clause):
                other = literal >> 1
                makes[other] += 1
                gains[other] += 1
                if scores is not None:
                    promote_variable(buckets, other, scores[other])
        elif clause_state < 2 * count_unit:
            gains[to_unsigned(clause_state - count_unit)] -= 1

    for clause in iterate_row(clauses, clauses_start, was_true ^ 1):
        clause_state = to_signed(clause_states[clause])
        clause_states[clause] = (clause_state ^ variable) + count_unit
        if clause_state == 0:
            for literal in iterate_row(literals, literals_start, clause):
                makes[literal >> 1] -= 1
                gains[literal >> 1] -= 1
        elif clause_state < 2 * count_unit:
            other = to_signed(to_unsigned(clause_state - count_unit))
            gains[other] += 1
            if scores is not None:
                promote_variable(buckets, other, scores[other])

    gains[variable] = -gain


@borrowing_kernel
def flip_selected(workspace: Memory) -> int:
    """Flip each variable in the bit set `selected`; return their count."""
    index, variables = workspace.index, workspace.indices
    size = list_set_bits(workspace.selected, variables)
    if size * len(index.literals) * _RECOUNTS_PER_VISIT > index.n_clauses * index.n_variables:
        _flip_and_recount(workspace, size)
    else:
        for i in range(size):
            flip_variable(workspace, variables[i], None)
    return size


@inline_kernel
def _flip_and_recount(workspace: Memory, size: int) -> None:
    """Flip the `size` listed variables without the score updates that later flips would undo."""
    index, variables, values = workspace.index, workspace.indices, workspace.population.child
    clause_states, count_unit = workspace.clause_states[workspace.member], 1 << workspace.shift
    for i in range(size):
        was_true = 2 * variables[i] + get_bit(values, variables[i])
        _toggle_literal(index, clause_states, was_true, -count_unit)
        _toggle_literal(index, clause_states, was_true ^ 1, count_unit)
    for word in range(len(values)):
        values[word] ^= workspace.selected[word]
    workspace.cost = _recount_scores(workspace, workspace.member)
