"""The action `keep`: unless the child satisfies a clause, make one of its literals true.

The candidates are the literals that are unassigned and true in a parent, and the one of lowest
joint gain is selected. One `priority` per literal encodes all of this, so the maximum decides.
"""

import numpy as np

from controllers import rng
from controllers.compilation import Array, Memory, borrowing_kernel, inline_kernel
from controllers.compilation.intrinsics import (
    count_trailing_zeros,
    iterate_row,
    to_signed,
    to_unsigned,
)
from controllers.compilation.simd import compute_less_mask
from solvers.sat.bits import get_bit, list_set_bits
from solvers.sat.clause_actions import NO_RANK, assign_literal, draw_rank
from solvers.sat.index import list_clauses
from solvers.sat.joint_gains import get_joint_gain

_INELIGIBLE, _ALREADY_TRUE = -(2**30), 2**30


def create_repair_buffers(index: Memory, counts: Array) -> Memory:
    return Memory(
        priority=np.empty(2 * index.n_variables, np.int32),
        made_true=np.empty(index.n_variables + 2, np.uint32),
        newly_satisfied=np.empty_like(index.clauses),
        satisfied=np.empty(counts.shape[1], np.uint8),
    )


@borrowing_kernel
def repair_clause(workspace: Memory, clause: int, first: int, second: int) -> None:
    index = workspace.index
    population = workspace.population
    priority = workspace.clause_repair.priority
    a, b = population.values[first], population.values[second]
    for literal in iterate_row(index.literals, index.literals_start, clause):
        variable = literal >> 1
        if get_bit(workspace.assigned, variable):
            _mark_assigned(priority, 2 * variable + get_bit(population.child, variable))
        else:
            _mark_unassigned(
                priority, variable, get_joint_gain(workspace, variable, first, second), a, b
            )
    _repair_word(workspace, clause >> 6, 1 << (clause & 63))


@borrowing_kernel
def repair_all_clauses(workspace: Memory, first: int, second: int) -> None:
    """Repair each eligible clause; all joint gains must have been computed.

    Most clauses are satisfied before they are reached, so those are marked and skipped. The marks
    are updated once per 64 clauses, so `_repair_word` may still visit a satisfied one.
    """
    clause_repair = workspace.clause_repair
    population = workspace.population
    gains = workspace.gains.values
    priority = clause_repair.priority
    made_true = clause_repair.made_true
    satisfied = clause_repair.satisfied
    a, b = population.values[first], population.values[second]
    for variable in range(len(gains)):
        _mark_unassigned(priority, variable, to_signed(gains[variable]), a, b)
    n_assigned = list_set_bits(workspace.assigned, made_true)
    for i in range(n_assigned):
        made_true[i] = 2 * made_true[i] + get_bit(population.child, made_true[i])
        _mark_assigned(priority, to_signed(made_true[i]))

    for clause in range(len(satisfied)):
        satisfied[clause] = 0
    eligible, newly_satisfied = workspace.eligible, clause_repair.newly_satisfied
    for word in range(len(eligible)):
        for i in range(list_clauses(workspace.index, made_true, n_assigned, newly_satisfied)):
            satisfied[newly_satisfied[i]] = 1
        n_assigned = _repair_word(
            workspace, word, eligible[word] & compute_less_mask(satisfied, word, 1)
        )


@borrowing_kernel
def _repair_word(workspace: Memory, word: int, clauses: int) -> int:
    """Repair the `clauses` of one bit set word; list the literals made true, return their count."""
    literals, starts = workspace.index.literals, workspace.index.literals_start
    child = workspace.population.child
    assigned = workspace.assigned
    random = workspace.population.random
    priority = workspace.clause_repair.priority
    made_true = workspace.clause_repair.made_true
    n_assigned = 0
    while clauses:
        clause, clauses = 64 * word + count_trailing_zeros(clauses), clauses & (clauses - 1)
        best = second_best = _INELIGIBLE
        best_literal = candidate_count = 0
        for literal in iterate_row(literals, starts, clause):
            score = to_signed(priority[to_unsigned(literal)])
            candidate_count += score != _INELIGIBLE
            second_best = max(second_best, min(best, score))
            best, best_literal = max(best, score), literal if score > best else best_literal
        if best in (_INELIGIBLE, _ALREADY_TRUE):
            continue
        if best == second_best:
            best_literal = _break_tie(workspace, clause)
        else:
            for _ in range(candidate_count):  # As many draws as a tie; compiles to one addition.
                rng.draw_uint64(random)
        assign_literal(child, assigned, best_literal)
        _mark_assigned(priority, best_literal)
        made_true[to_unsigned(n_assigned)] = best_literal
        n_assigned += 1
    return n_assigned


@inline_kernel
def _break_tie(workspace: Memory, clause: int) -> int:
    best, best_literal = NO_RANK, 0
    for literal in iterate_row(workspace.index.literals, workspace.index.literals_start, clause):
        score = to_signed(workspace.clause_repair.priority[to_unsigned(literal)])
        if score != _INELIGIBLE:
            candidate = draw_rank(score, workspace.population.random)
            best, best_literal = max(best, candidate), literal if candidate > best else best_literal
    return best_literal


@inline_kernel
def _mark_unassigned(priority: Array, variable: int, gain: int, a: Array, b: Array) -> None:
    """Make the literals that the parents `a` and `b` have for `variable` candidates."""
    negative = 2 * variable
    priority[to_unsigned(negative)] = priority[to_unsigned(negative + 1)] = _INELIGIBLE
    priority[to_unsigned(negative + get_bit(a, variable))] = -gain
    priority[to_unsigned(negative + get_bit(b, variable))] = -gain


@inline_kernel
def _mark_assigned(priority: Array, true_literal: int) -> None:
    priority[to_unsigned(true_literal)] = _ALREADY_TRUE
    priority[to_unsigned(true_literal ^ 1)] = _INELIGIBLE
