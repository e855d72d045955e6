"""The evolutionary algorithm with six operators."""

from dataclasses import dataclass
from typing import Literal

from controllers import Memory, Rule
from controllers.compilation import borrowing_kernel
from controllers.compilation.intrinsics import copy_array
from solvers.arrays import draw_pair
from solvers.sat import advice
from solvers.sat.evolution import OffspringResult, SolverKernels, SteadyStateEA
from solvers.sat.flips import create_workspace, evaluate_member
from solvers.sat.local_operators import (
    apply_badswap,
    apply_contagion,
    apply_crossover,
    apply_wave,
    run_local_search,
)

_NAMES = ("crossover", "contagion", "hill-climbing", "tunneling", "badswap", "wave")
CROSSOVER, CONTAGION, HILL_CLIMBING, TUNNELING, BADSWAP, WAVE = range(len(_NAMES))


@dataclass(frozen=True, kw_only=True)
class LocalSearchEA(SteadyStateEA):
    """The six-operator algorithm on which Maturana et al. (2012, section 7.3) test controllers.

    A step applies one operator to a random member, or to the worse of two, and keeps the result
    even if it is worse.

    Parameters
    ----------
    steps, work
        The budget: operators applied, or 1 for each of them plus the variables that it flips.
        Given both, the first to run out ends the run; given neither, it is 5,000 steps.
    population
        The number of members.
    wave
        Wave "A" stops at the first flip that would not improve. "B" flips half of all variables.
    """

    population: int = 3
    wave: Literal["A", "B"] = "A"
    _default_steps = 5000
    _in_place = True

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.wave not in ("A", "B"):
            raise ValueError(f"wave must be 'A' or 'B', not {self.wave!r}")

    @property
    def operators(self) -> tuple[str, ...]:
        """The operators' names, in the order in which the controller numbers them."""
        return _NAMES

    def _create_kernels(self, index: Memory, population: Memory) -> SolverKernels:
        workspace = create_workspace(index, population, exhaustive_wave=self.wave == "B")
        return SolverKernels(workspace, evaluate_member, _draw_parents, _create_offspring)

    def _get_advice(self) -> Rule:
        return advice.create_policy()


@borrowing_kernel
def _draw_parents(workspace: Memory) -> tuple[int, int]:
    return draw_pair(len(workspace.population.costs), workspace.population.random)


@borrowing_kernel
def _create_offspring(
    workspace: Memory, step: int, operator: int, first: int, second: int
) -> OffspringResult:
    population, n = workspace.population, workspace.index.n_variables
    is_binary = operator <= CONTAGION
    member, other = first, second
    if is_binary and population.costs[second] > population.costs[first]:
        member, other = second, first
    workspace.member, workspace.cost = member, population.costs[member]
    copy_array(population.child, population.values[member])

    greedy_moves = 0
    if operator == CROSSOVER:
        flips = apply_crossover(workspace, other)
    elif operator == CONTAGION:
        flips = apply_contagion(workspace, other)
    elif operator == BADSWAP:
        flips = apply_badswap(workspace)
    elif operator == WAVE:
        flips = greedy_moves = apply_wave(workspace)
    else:
        parameters = (0, n // 4, n) if operator == TUNNELING else (1, 0, workspace.index.n_clauses)
        flips = greedy_moves = run_local_search(workspace, *parameters)
    return OffspringResult(
        member, workspace.cost, second if is_binary else first, flips, greedy_moves, 0
    )
