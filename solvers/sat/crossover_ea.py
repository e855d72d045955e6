"""The evolutionary algorithm that uses only crossovers."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from controllers import rng
from controllers.compilation import Memory, borrowing_kernel, inline_kernel
from controllers.compilation.intrinsics import copy_array, popcount
from controllers.compilation.simd import compute_less_mask
from solvers.run import check_operators
from solvers.sat.bits import count_differing_bits, count_words, get_prefix_mask
from solvers.sat.crossovers import (
    CROSSOVERS,
    apply_crossover,
    create_crossover_workspace,
    normalize_name,
)
from solvers.sat.evolution import OffspringResult, SolverKernels, SteadyStateEA
from solvers.sat.index import create_changes, list_changes


@dataclass(frozen=True, kw_only=True)
class CrossoverEA(SteadyStateEA):
    """The algorithm on which Maturana et al. (2012, section 7.4) manage 307 crossovers.

    In a step, the winners of two binary tournaments have one child, which replaces the oldest
    member. There is no mutation and no local search.

    Parameters
    ----------
    steps, work
        The budget: children, or 1 for each plus the variables in which it differs from its first
        parent and the clauses that its crossover reads; a block read at once counts as one.
        Given both, the first to run out ends the run; given neither, it is 100,000 steps.
    population
        The number of members.
    crossovers
        Names such as "ff", "cc", "cctm" and "uniform"; all of ``CrossoverEA().operators`` if None.
    """

    population: int = 100
    crossovers: Sequence[str] | None = None
    _default_steps = 100_000
    _in_place = False

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.crossovers is not None:
            names = [
                normalize_name(name) for name in check_operators("crossovers", self.crossovers)
            ]
            # Checked again, as two spellings may name one crossover.
            object.__setattr__(self, "crossovers", check_operators("crossovers", names))

    @property
    def operators(self) -> tuple[str, ...]:
        """The operators' names, in the order in which the controller numbers them."""
        return tuple(self.crossovers or CROSSOVERS)

    def _create_kernels(self, index: Memory, population: Memory) -> SolverKernels:
        words = count_words(index.n_clauses)
        # The padding counts as true clauses.
        counts = np.ones(
            (self.population, 64 * words), "u1" if index.max_clause_length < 256 else "u4"
        )
        false_clauses = np.empty((self.population, words), np.int64)
        workspace = Memory(
            index=index,
            population=population,
            counts=counts,
            false_clauses=false_clauses,
            crossover=create_crossover_workspace(index, population, counts, false_clauses),
            specifications=np.array([CROSSOVERS[name] for name in self.operators], np.int64),
            changes=create_changes(index),
            flipped=np.empty_like(population.child),
        )
        return SolverKernels(workspace, _evaluate_member, _draw_parents, _create_offspring)


@borrowing_kernel
def _evaluate_member(workspace: Memory, member: int) -> int:
    counts = workspace.counts[member]
    incremented = workspace.changes.incremented
    all_variables = workspace.flipped
    for clause in range(workspace.index.n_clauses):
        counts[clause] = 0
    for word in range(len(all_variables)):
        all_variables[word] = get_prefix_mask(workspace.index.n_variables, word)
    n_true, _ = list_changes(
        workspace.index, workspace.changes, all_variables, workspace.population.child
    )
    for i in range(n_true):
        counts[incremented[i]] += 1
    return _find_false_clauses(workspace, member)


@borrowing_kernel
def _draw_parents(workspace: Memory) -> tuple[int, int]:
    return _run_tournament(workspace.population), _run_tournament(workspace.population)


@inline_kernel
def _run_tournament(population: Memory) -> int:
    costs, random = population.costs, population.random
    a, b = rng.below(random, len(costs)), rng.below(random, len(costs))
    return a if costs[a] <= costs[b] else b


@borrowing_kernel
def _create_offspring(
    workspace: Memory, step: int, operator: int, first: int, second: int
) -> OffspringResult:
    values, child = workspace.population.values, workspace.population.child
    specification = workspace.specifications[operator]
    clause_work = apply_crossover(workspace.crossover, specification, first, second)
    flips = count_differing_bits(child, values[first])
    nearest_parent = first if flips <= count_differing_bits(child, values[second]) else second
    oldest = step % len(values)
    _derive_counts(workspace, nearest_parent, oldest)
    cost = _find_false_clauses(workspace, oldest)
    clause_work += workspace.false_clauses.shape[1]  # The scan for the child's false clauses.
    return OffspringResult(oldest, cost, second, flips, 0, clause_work)


@inline_kernel
def _derive_counts(workspace: Memory, parent: int, member: int) -> None:
    """Set the true-literal counts of `member` to the child's, incrementally from `parent`."""
    child, parent_values = workspace.population.child, workspace.population.values[parent]
    counts, flipped = workspace.counts[member], workspace.flipped
    incremented, decremented = workspace.changes.incremented, workspace.changes.decremented
    copy_array(counts, workspace.counts[parent])
    for word in range(len(child)):
        flipped[word] = child[word] ^ parent_values[word]
    n_incremented, n_decremented = list_changes(workspace.index, workspace.changes, flipped, child)
    for i in range(n_incremented):
        counts[incremented[i]] += 1
    for i in range(n_decremented):
        counts[decremented[i]] -= 1


@inline_kernel
def _find_false_clauses(workspace: Memory, member: int) -> int:
    """Recompute the set of false clauses of `member`, and return its cost."""
    counts, false_clauses = workspace.counts[member], workspace.false_clauses[member]
    cost: int = workspace.index.n_empty
    for word in range(len(false_clauses)):
        false_clauses[word] = mask = compute_less_mask(counts, word, 1)
        cost += popcount(mask)
    return cost
