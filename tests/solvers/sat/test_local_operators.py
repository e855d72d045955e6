"""Each operator does what its description says, and leaves every count exact."""

from collections import Counter
from functools import reduce
from operator import xor

import numpy as np
import pytest
from scipy.stats import chisquare

from controllers import rng
from solvers import sat
from solvers.sat import local_search as ea
from solvers.sat.bits import pack_bits, unpack_bits
from solvers.sat.flips import create_workspace, evaluate_member, flip_selected
from solvers.sat.index import get_index
from solvers.sat.population import create_population, insert_child
from tests.solvers.sat import naive

pytestmark = pytest.mark.slow

N = 70


def create_populated_workspace(formula, members, seed=0, exhaustive_wave=False):
    population = create_population(formula.n_variables, len(members), rng.create_state(seed))
    workspace = create_workspace(get_index(formula), population, exhaustive_wave=exhaustive_wave)
    for member, values in enumerate(members):
        population.child[:] = pack_bits(values)
        insert_child(population, member, evaluate_member(workspace, member), True)
    return workspace


class OperatorApplication:
    """One application of an operator to random parents, the worse one first."""

    def __init__(self, operator, seed, distance=0.5, exhaustive_wave=False):
        formula = naive.generate_irregular_formula(N, 200, seed)
        random = np.random.default_rng(seed)
        self.clauses = clauses = formula.clauses
        one = random.integers(2, size=N)
        parents = [one, one ^ (random.random(N) < distance)]
        self.parent, self.mate = sorted(parents, key=formula.cost, reverse=True)
        workspace = create_populated_workspace(
            formula, [self.parent, self.mate], seed, exhaustive_wave
        )
        self.offspring = ea._create_offspring(workspace, 0, operator, 0, 1)
        self.child = unpack_bits(workspace.population.child, N).astype(int)
        self.moves = workspace.history[: self.offspring.greedy_moves].tolist()
        assert (self.offspring.replaced_member, self.offspring.cost) == (
            0,
            formula.cost(self.child),
        )
        assert workspace.makes[0, :N].tolist() == naive.compute_makes(clauses, self.child).tolist()
        assert workspace.gains[0, :N].tolist() == naive.compute_gains(clauses, self.child).tolist()
        clause_states = workspace.clause_states[0].copy()
        evaluate_member(workspace, 0)
        assert workspace.clause_states[0].tolist() == clause_states.tolist()

    def replay_moves(self):
        """The makes and gains before each move, then those at the end with no move."""
        values = self.parent
        for variable in self.moves:
            yield (
                variable,
                naive.compute_makes(self.clauses, values),
                naive.compute_gains(self.clauses, values),
            )
            values = naive.flip_variables(values, [variable])
        assert values.tolist() == self.child.tolist()
        yield (
            None,
            naive.compute_makes(self.clauses, values),
            naive.compute_gains(self.clauses, values),
        )


@pytest.mark.parametrize("flip_count", [0, 1, 5, 30, N])
def test_few_and_many_simultaneous_flips_leave_every_count_exact(flip_count):
    formula, random = sat.random_ksat(N, 300, seed=1), np.random.default_rng(flip_count)
    parent, selected = random.integers(2, size=N), random.permutation(N) < flip_count
    workspace = create_populated_workspace(formula, [parent])
    workspace.cost, workspace.selected[:] = formula.cost(parent), pack_bits(selected)
    assert flip_selected(workspace) == flip_count

    child, clauses = parent ^ selected, formula.clauses
    assert unpack_bits(workspace.population.child, N).tolist() == child.tolist()
    assert workspace.cost == naive.compute_cost(clauses, child)
    assert workspace.makes[0, :N].tolist() == naive.compute_makes(clauses, child).tolist()
    assert workspace.gains[0, :N].tolist() == naive.compute_gains(clauses, child).tolist()
    for clause, state in zip(clauses, workspace.clause_states[0], strict=True):
        satisfying = [abs(literal) - 1 for literal in clause if naive.is_true(literal, child)]
        assert state == len(satisfying) << workspace.shift | reduce(xor, satisfying, 0)


@pytest.mark.parametrize("distance", [0.0, 0.05, 0.5])
@pytest.mark.parametrize("seed", range(8))
def test_crossover_keeps_the_better_child(seed, distance):
    step = OperatorApplication(ea.CROSSOVER, seed, distance)
    siblings = [
        step.parent ^ step.mate ^ step.child
        for cut in range(1, N)
        for head, tail in ((step.parent, step.mate), (step.mate, step.parent))
        if [*head[:cut], *tail[cut:]] == step.child.tolist()
    ]
    assert step.offspring.cost <= naive.compute_cost(step.clauses, siblings[0])
    assert step.offspring.flips == np.sum(step.child != step.parent)


@pytest.mark.parametrize("seed", range(3))
def test_contagion_and_badswap(seed):
    step = OperatorApplication(ea.CONTAGION, seed)
    in_false = naive.compute_makes(step.clauses, step.parent) > 0
    assert step.child.tolist() == np.where(in_false, step.mate, step.parent).tolist()
    assert OperatorApplication(ea.BADSWAP, seed).child.tolist() == (step.parent ^ in_false).tolist()


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    ("operator", "min_gain", "tenure"), [(ea.HILL_CLIMBING, 1, 0), (ea.TUNNELING, 0, N // 4)]
)
def test_local_search_takes_a_best_allowed_flip(operator, min_gain, tenure, seed):
    step = OperatorApplication(operator, seed)
    for move, (variable, _, gains) in enumerate(step.replay_moves()):
        gains[step.moves[max(move - tenure, 0) : move]] = -1
        if variable is None:
            assert gains.max() < min_gain or move == N
        else:
            assert gains[variable] == gains.max() >= min_gain


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("exhaustive", [False, True])
def test_wave_takes_the_highest_make_then_the_lowest_break(exhaustive, seed):
    step = OperatorApplication(ea.WAVE, seed, exhaustive_wave=exhaustive)
    for move, (variable, makes, gains) in enumerate(step.replay_moves()):
        if exhaustive:
            makes[step.moves[:move]] = -1
        best = max(zip(makes, gains, strict=True))
        if variable is None:
            assert move == N // 2 or (best[1] <= 0 and not exhaustive)
        else:
            assert (makes[variable], gains[variable]) == best
            assert exhaustive or best[1] > 0


@pytest.mark.parametrize("operator", [ea.HILL_CLIMBING, ea.WAVE])
def test_ties_are_broken_evenly(operator):
    formula = sat.Formula(6, [[1, 2, 3, 4], [5, 6], [-5]])
    workspace = create_populated_workspace(formula, np.zeros((2, 6), int))
    first_moves = Counter()
    for _ in range(1000):
        workspace.population.child[:] = 0
        evaluate_member(workspace, 0)
        ea._create_offspring(workspace, 0, operator, 0, 1)
        first_moves[workspace.history[0]] += 1
    assert set(first_moves) == {0, 1, 2, 3, 5}
    assert chisquare(list(first_moves.values())).pvalue > 0.001
