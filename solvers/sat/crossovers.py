"""The 307 crossovers of Maturana et al. (2012, section 7.4.2).

The child starts unassigned. A first stage acts on clauses that are false in both parents, a second
on clauses that are true in both, and each variable left then comes from a random parent.
"""

from difflib import get_close_matches
from itertools import product

import numpy as np

from controllers import rng
from controllers.compilation import Array, Memory, borrowing_kernel, inline_kernel
from controllers.compilation.intrinsics import copy_array, count_trailing_zeros, popcount, to_signed
from solvers.sat.bits import (
    blend_bits,
    count_bits,
    count_words,
    get_prefix_mask,
    list_set_bits,
    pack_bits,
)
from solvers.sat.clause_actions import (
    BEST,
    CLEAR,
    INHERIT,
    KEEP,
    NO_RANK,
    RAREST,
    REPAIR,
    SAFEST,
    SET,
    apply_action,
    draw_rank,
)
from solvers.sat.clause_repair import create_repair_buffers, repair_all_clauses, repair_clause
from solvers.sat.index import get_row_length
from solvers.sat.joint_gains import compute_all_gains, create_gain_cache

# Clause selections of a stage.
ONE, SHORTEST, LONGEST, ALL, NONE, TRUE_IN_ONE, ONE_POINT = range(7)

_SELECTIONS = {"all": ALL, "one": ONE, "shortest": SHORTEST, "longest": LONGEST}
_FALSE_ACTIONS = {"best": BEST, "repair": REPAIR, "set": SET, "rarest": RAREST}
_TRUE_ACTIONS = {"keep": KEEP, "set": SET, "safest": SAFEST, "clear": CLEAR}
_SHORT_NAMES = {
    "none/none": "uniform",
    "all-repair/none": "cc",
    "all-repair/all-keep": "cctm",
    "ff/none": "ff",
}


def _list_stages(actions: dict[str, int]) -> dict[str, tuple[int, int]]:
    pairs = product(_SELECTIONS, actions)
    return {"none": (NONE, 0)} | {f"{s}-{a}": (_SELECTIONS[s], actions[a]) for s, a in pairs}


CROSSOVERS = {
    _SHORT_NAMES.get(f"{first}/{second}", f"{first}/{second}"): (*on_false, *on_true)
    for first, on_false in (_list_stages(_FALSE_ACTIONS) | {"ff": (TRUE_IN_ONE, INHERIT)}).items()
    for second, on_true in _list_stages(_TRUE_ACTIONS).items()
} | {"one-point": (ONE_POINT, 0, NONE, 0)}


def normalize_name(name: str) -> str:
    """Return the key in `CROSSOVERS` for a short or long `name`, in any letter case."""
    name = str(name).lower()
    name = _SHORT_NAMES.get(name, name)
    if name not in CROSSOVERS:
        hint = "".join(f"did you mean {c!r}? " for c in get_close_matches(name, CROSSOVERS, 1))
        raise ValueError(f"unknown crossover {name!r}: {hint}see CrossoverEA().operators")
    return name


def create_crossover_workspace(
    index: Memory, population: Memory, counts: Array, false_clauses: Array
) -> Memory:
    """Allocate crossover buffers, given each member's true-literal counts and false clauses."""
    n, lengths = index.n_variables, np.diff(index.literals_start)
    shortest = lengths.min(initial=index.max_clause_length)
    return Memory(
        index=index,
        population=population,
        counts=counts,
        false_clauses=false_clauses,
        # The clauses that ONE, SHORTEST and LONGEST try first.
        preferred=np.array(
            [
                pack_bits(lengths > 0),
                pack_bits(lengths == shortest),
                pack_bits(lengths == index.max_clause_length),
            ]
        ),
        eligible=np.empty(false_clauses.shape[1], np.int64),
        narrowed=np.empty(false_clauses.shape[1], np.int64),
        selected=np.empty(index.n_clauses + 2, np.uint32),
        assigned=np.empty(count_words(n), np.int64),
        gains=create_gain_cache(index),
        clause_repair=create_repair_buffers(index, counts),
    )


@borrowing_kernel
def apply_crossover(workspace: Memory, specification: Array, first: int, second: int) -> int:
    """Write the child of the members `first` and `second` to `population.child`.

    Return the work of reading clauses: 1 per selected clause, 1 per 64 clauses that a stage scans,
    and 1 per block of clauses that is read for a gain in one parent.
    """
    population, assigned = workspace.population, workspace.assigned
    child, a, b = population.child, population.values[first], population.values[second]
    if specification[0] == ONE_POINT:
        cut = 1 + rng.below(population.random, max(population.n_variables - 1, 0))
        for word in range(len(child)):
            child[word] = blend_bits(get_prefix_mask(cut, word), a[word], b[word])
        return 0
    workspace.gains.version += 1
    workspace.gains.block_count = 0
    if specification[2] == ALL and specification[3] == KEEP:
        compute_all_gains(workspace, first, second)
    for word in range(len(child)):
        assigned[word] = 0
    work = 0
    for stage in range(2):
        selection, action = specification[2 * stage], specification[2 * stage + 1]
        if selection == NONE:
            continue
        _find_eligible(workspace, selection, stage == 1, first, second)
        if action == KEEP and selection == ALL:
            n_selected = count_bits(workspace.eligible)
            repair_all_clauses(workspace, first, second)
        else:
            n_selected = _select_clauses(workspace, selection)
            if action != KEEP:
                apply_action(workspace, action, n_selected, first, second)
            elif n_selected:
                repair_clause(workspace, to_signed(workspace.selected[0]), first, second)
        work += len(workspace.eligible) + n_selected
    for word in range(len(child)):
        inherited = blend_bits(to_signed(rng.draw_uint64(population.random)), a[word], b[word])
        child[word] = blend_bits(assigned[word], child[word], inherited)
    return work + to_signed(workspace.gains.block_count)


@inline_kernel
def _find_eligible(
    workspace: Memory, selection: int, true_in_both: bool, first: int, second: int
) -> None:
    eligible, all_clauses = workspace.eligible, workspace.preferred[ONE]
    a, b = workspace.false_clauses[first], workspace.false_clauses[second]
    for word in range(len(eligible)):
        if true_in_both:
            eligible[word] = all_clauses[word] & ~(a[word] | b[word])
        else:
            eligible[word] = a[word] ^ b[word] if selection == TRUE_IN_ONE else a[word] & b[word]


@borrowing_kernel
def _select_clauses(workspace: Memory, selection: int) -> int:
    """Write the eligible clauses that `selection` takes to `selected`; return their count."""
    narrowed, selected, random = workspace.narrowed, workspace.selected, workspace.population.random
    if selection in (ALL, TRUE_IN_ONE):
        return list_set_bits(workspace.eligible, selected)
    copy_array(narrowed, workspace.eligible)
    for word in range(len(narrowed)):
        narrowed[word] &= workspace.preferred[selection, word]
    size = count_bits(narrowed)
    if size > 0:
        selected[0] = _find_nth_set_bit(narrowed, rng.below(random, size))
        return 1
    size, best = list_set_bits(workspace.eligible, selected), NO_RANK
    for i in range(size):
        length = get_row_length(workspace.index.literals_start, selected[i])
        candidate = draw_rank(length if selection == LONGEST else -length, random)
        if candidate > best:
            best, selected[0] = candidate, selected[i]
    return min(size, 1)


@inline_kernel
def _find_nth_set_bit(bits: Array, n: int) -> int:
    word = 0
    while n >= popcount(bits[word]):
        n, word = n - popcount(bits[word]), word + 1
    remaining_bits = bits[word]
    for _ in range(n):
        remaining_bits &= remaining_bits - 1
    return 64 * word + count_trailing_zeros(remaining_bits)
