"""The six operators of `LocalSearchEA`. Each changes one member and returns its flips."""

from controllers import rng
from controllers.compilation import Array, Memory, borrowing_kernel, inline_kernel
from controllers.compilation.intrinsics import copy_array, to_unsigned
from controllers.compilation.simd import compute_less_mask
from solvers.sat import buckets
from solvers.sat.bits import count_bits, count_differing_bits, get_prefix_mask
from solvers.sat.flips import flip_selected, flip_variable
from solvers.sat.index import list_changes

# About this many clause states and scores are copied in the time that a flip spends on one clause.
_COPIES_PER_VISIT = 32


@borrowing_kernel
def apply_crossover(workspace: Memory, better: int) -> int:
    """Replace the member by the better child of a one-point crossover with `better`.

    Each child is a parent with the same few variables flipped: those in which the parents differ,
    on the side of the cut that has fewer of them.
    """
    population, index, selected = workspace.population, workspace.index, workspace.selected
    own_values, other_values = population.child, population.values[better]
    cut = 1 + rng.below(population.random, max(index.n_variables - 1, 0))
    for word in range(len(selected)):
        selected[word] = (own_values[word] ^ other_values[word]) & get_prefix_mask(cut, word)
    selected_count = count_bits(selected)
    differing_count = count_differing_bits(own_values, other_values)
    if 2 * selected_count > differing_count:
        selected_count = differing_count - selected_count
        _select_other_side(selected, own_values, other_values)

    own_child_cost, other_child_cost = _compute_child_costs(workspace, better)
    if own_child_cost < other_child_cost + rng.below(population.random, 2):
        return flip_selected(workspace)
    extra_visits = (
        (differing_count - 2 * selected_count) * len(index.literals) / max(index.n_variables, 1)
    )
    if extra_visits * _COPIES_PER_VISIT > index.n_clauses + 2 * index.n_variables:
        _copy_member(workspace, better)
    else:
        _select_other_side(selected, own_values, other_values)
    flip_selected(workspace)
    return differing_count - selected_count


@inline_kernel
def _select_other_side(selected: Array, own_values: Array, other_values: Array) -> None:
    for word in range(len(selected)):
        selected[word] ^= own_values[word] ^ other_values[word]


@inline_kernel
def _compute_child_costs(workspace: Memory, other: int) -> tuple[int, int]:
    """Return the costs of the member and of `other` if they exchanged the selected variables."""
    population, changes, change = workspace.population, workspace.changes, workspace.count_change
    own_states = workspace.clause_states[workspace.member]
    other_states = workspace.clause_states[other]
    shift = workspace.shift
    incremented, decremented = changes.incremented, changes.decremented
    n_incremented, n_decremented = list_changes(
        workspace.index, changes, workspace.selected, population.values[other]
    )
    for i in range(n_incremented):
        change[incremented[i]] += 1
    for i in range(n_decremented):
        change[decremented[i]] -= 1
    own_cost, other_cost = workspace.cost, population.costs[other]
    for clauses, size in ((incremented, n_incremented), (decremented, n_decremented)):
        for i in range(size):
            clause = clauses[i]
            own_count, other_count = own_states[clause] >> shift, other_states[clause] >> shift
            own_cost += (own_count + change[clause] == 0) - (own_count == 0)
            other_cost += (other_count - change[clause] == 0) - (other_count == 0)
            change[clause] = 0  # So a clause listed twice counts once.
    return own_cost, other_cost


@inline_kernel
def _copy_member(workspace: Memory, other: int) -> None:
    copy_array(workspace.population.child, workspace.population.values[other])
    copy_array(workspace.clause_states[workspace.member], workspace.clause_states[other])
    copy_array(workspace.makes[workspace.member], workspace.makes[other])
    copy_array(workspace.gains[workspace.member], workspace.gains[other])
    workspace.cost = workspace.population.costs[other]


@borrowing_kernel
def apply_contagion(workspace: Memory, better: int) -> int:
    """Take the better parent's value for each variable of a false clause."""
    own_values, other_values = workspace.population.child, workspace.population.values[better]
    selected, makes = workspace.selected, workspace.makes[workspace.member]
    for word in range(len(selected)):
        selected[word] = ~compute_less_mask(makes, word, 1) & (
            own_values[word] ^ other_values[word]
        )
    return flip_selected(workspace)


@borrowing_kernel
def apply_badswap(workspace: Memory) -> int:
    """Flip each variable of a false clause."""
    selected, makes = workspace.selected, workspace.makes[workspace.member]
    for word in range(len(selected)):
        selected[word] = ~compute_less_mask(makes, word, 1)
    return flip_selected(workspace)


@borrowing_kernel
def run_local_search(workspace: Memory, min_gain: int, tenure: int, limit: int) -> int:
    """Flip a best variable, excluding the last `tenure`, while its gain is at least `min_gain`."""
    gains = workspace.gains[workspace.member]
    buckets.fill_buckets(workspace.buckets, gains, min_gain)
    for move in range(limit):
        variable = buckets.sample_best(workspace.buckets, gains, workspace.population.random)
        if variable == buckets.NO_VARIABLE or workspace.cost == 0:
            return move
        _apply_tabu_flip(workspace, to_unsigned(variable), gains, move, tenure)
    return limit


@borrowing_kernel
def apply_wave(workspace: Memory) -> int:
    """Flip the variable of highest make, then lowest break, up to n/2 times.

    It stops at the first non-improving flip. With `exhaustive_wave` it continues instead, and flips
    no variable twice.
    """
    makes, gains = workspace.makes[workspace.member], workspace.gains[workspace.member]
    limit: int = workspace.index.n_variables // 2
    buckets.fill_buckets(workspace.buckets, makes, 0 if workspace.exhaustive_wave else 1)
    for move in range(limit):
        if (
            buckets.sample_best(workspace.buckets, makes, workspace.population.random)
            == buckets.NO_VARIABLE
        ):
            return move
        variable = _select_lowest_break(workspace, makes, gains)
        if workspace.cost == 0 or (gains[variable] <= 0 and not workspace.exhaustive_wave):
            return move
        _apply_tabu_flip(
            workspace, variable, makes, move, limit if workspace.exhaustive_wave else 0
        )
    return limit


@inline_kernel
def _select_lowest_break(workspace: Memory, makes: Array, gains: Array) -> int:
    """Select the lowest break, which is the highest gain, among the variables of highest make."""
    by_make, tied, top = workspace.buckets, workspace.indices, workspace.buckets.top
    best, n_tied = -workspace.index.n_clauses, 0
    for slot in range(by_make.start[top], by_make.stop[top]):
        variable = by_make.variables[slot]
        if makes[variable] == top and gains[variable] >= best:
            if gains[variable] > best:
                best, n_tied = gains[variable], 0
            tied[n_tied] = variable
            n_tied += 1
    return to_unsigned(tied[rng.below(workspace.population.random, n_tied)])


@inline_kernel
def _apply_tabu_flip(
    workspace: Memory, variable: int, scores: Array, move: int, tenure: int
) -> None:
    buckets.ban_variable(workspace.buckets, variable)
    flip_variable(workspace, variable, scores)
    workspace.history[move] = variable
    if move >= tenure:
        released = workspace.history[move - tenure]
        buckets.release_variable(workspace.buckets, released, scores[released])
