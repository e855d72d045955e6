"""Each crossover gives exactly the children that a plain reading of its name allows."""

import math
from collections import Counter
from itertools import product

import numpy as np
import pytest

from controllers import preset, rng
from solvers import sat
from solvers.sat import crossover_ea as ea
from solvers.sat.bits import pack_bits, unpack_bits
from solvers.sat.index import get_index
from solvers.sat.population import create_population, insert_child
from tests.solvers.sat import naive

pytestmark = pytest.mark.slow

N = 6
LONG_NAMES = {
    "uniform": "none/none",
    "ff": "ff/none",
    "cc": "all-repair/none",
    "cctm": "all-repair/all-keep",
}


def list_maxima(items, key):
    return [item for item in items if key(item) == max(map(key, items))]


class ReferenceCrossover:
    """A partial child is the set of the literals made true so far."""

    def __init__(self, clauses, parents):
        self.clauses, self.parents = clauses, parents
        self.gains = sum(naive.compute_gains(clauses, parent) for parent in parents)

    def list_children(self, name):
        a, b = self.parents
        if name == "one-point":
            return {(*a[:cut], *b[cut:]) for cut in range(1, N)}
        on_false, on_true = LONG_NAMES.get(name, name).split("/")
        partials = self.apply_stage(self.apply_stage({frozenset()}, on_false, 0), on_true, 2)
        return {child for partial in partials for child in self.list_completions(partial)}

    def list_completions(self, partial):
        inherited = [set(pair) for pair in zip(*self.parents, strict=True)]
        for literal in partial:
            inherited[abs(literal) - 1] = {int(literal > 0)}
        return product(*inherited)

    def list_satisfying_parents(self, clause):
        return [parent for parent in self.parents if naive.compute_cost([clause], parent) == 0]

    def apply_stage(self, partials, name, n_satisfying):
        if name == "none":
            return partials
        selection, action = ("all", "ff") if name == "ff" else name.split("-")
        expected = 1 if name == "ff" else n_satisfying
        clauses = [c for c in self.clauses if len(self.list_satisfying_parents(c)) == expected]
        if selection == "all" or not clauses:
            for clause in clauses:
                partials = self.apply_action(partials, action, clause)
            return partials
        sign = {"one": 0, "shortest": -1, "longest": 1}[selection]
        chosen = list_maxima(clauses, lambda clause: sign * len(clause))
        return set().union(*(self.apply_action(partials, action, clause) for clause in chosen))

    def apply_action(self, partials, action, clause):
        return {
            partial - {-literal for literal in assigned_literals} | set(assigned_literals)
            for partial in partials
            for assigned_literals in self.list_options(partial, action, clause) or [[]]
        }

    def list_keep_candidates(self, partial, clause):
        return [x for x in clause if -x not in partial and self.list_satisfying_parents([x])]

    def list_options(self, partial, action, clause):
        if action == "ff":
            return [
                [
                    x if naive.is_true(x, *self.list_satisfying_parents(clause)) else -x
                    for x in clause
                ]
            ]
        if action in ("set", "clear"):
            return [[x if action == "set" else -x for x in clause]]
        if action in ("repair", "keep") and partial & set(clause):
            return []
        if action == "keep":
            clause = self.list_keep_candidates(partial, clause)
        key = {
            "keep": lambda x: -self.gains[abs(x) - 1],
            "rarest": lambda x: -sum(x in c for c in self.clauses),
            "safest": lambda x: -sum(-x in c for c in self.clauses),
        }.get(action, lambda x: self.gains[abs(x) - 1])
        return [[x] for x in list_maxima(clause, key)]


def create_workspace(solver, formula, parents, seed):
    population = create_population(formula.n_variables, solver.population, rng.create_state(seed))
    workspace = solver._create_kernels(get_index(formula), population).memory
    for member, values in enumerate(parents):
        population.child[:] = pack_bits(values)
        insert_child(population, member, ea._evaluate_member(workspace, member), True)
    return workspace


@pytest.mark.parametrize("seed", range(4))
def test_all_crossovers_against_the_reference(seed):
    random = np.random.default_rng(seed)
    clauses = [
        (random.permutation(N)[:size] + 1) * random.choice((-1, 1), size)
        for size in random.integers(1, 5, 18)
    ]
    formula, solver = sat.Formula(N, clauses), sat.CrossoverEA(population=3)
    first = random.integers(2, size=N)
    parents = [first, naive.flip_variables(first, random.permutation(N)[:2])]
    workspace = create_workspace(solver, formula, parents, seed)
    reference = ReferenceCrossover(formula.clauses, [parent.tolist() for parent in parents])
    for operator, name in enumerate(solver.operators):
        allowed, seen = reference.list_children(name), {}
        for draw in range(5000):
            offspring = ea._create_offspring(workspace, 2, operator, 0, 1)
            seen[tuple(unpack_bits(workspace.population.child, N).tolist())] = offspring
            if draw >= 20 and len(seen) >= len(allowed):
                break
        assert set(seen) == allowed, name
        for child, offspring in seen.items():
            assert offspring.cost == naive.compute_cost(reference.clauses, child)
            assert offspring.flips == np.sum(first != child)


@pytest.mark.parametrize("name", ["cctm", "all-best/one-keep", "ff/all-keep"])
@pytest.mark.parametrize("seed", range(3))
def test_gains_and_clause_repair_on_a_multiword_formula(name, seed):
    """Replay each draw. The frequent variable's clauses fill several blocks."""
    n, random = 150, np.random.default_rng(seed)
    formula = naive.generate_irregular_formula(n, 600, seed)
    clauses = [
        sorted(set(c), key=abs) for c in formula.clauses if c and not set(c) & {-x for x in c}
    ]
    first = random.integers(2, size=n)
    parents = [first, first ^ (random.random(n) < 0.3)]
    workspace = create_workspace(
        sat.CrossoverEA(population=3, crossovers=[name]), formula, parents, seed
    )
    ea._create_offspring(workspace, 2, 0, 0, 1)

    reference, draws, partial = ReferenceCrossover(clauses, parents), rng.create_state(seed), set()
    on_false, on_true = LONG_NAMES.get(name, name).split("/")
    for stage, n_satisfying in ((on_false, 1 if on_false == "ff" else 0), (on_true, 2)):
        action = stage.split("-")[-1]
        selected = [c for c in clauses if len(reference.list_satisfying_parents(c)) == n_satisfying]
        if stage.startswith("one"):
            selected = [selected[rng.below(draws, len(selected))]]
        for clause in selected:
            if not (options := reference.list_options(partial, action, clause)):
                continue
            if action != "ff":
                ranked = (
                    reference.list_keep_candidates(partial, clause) if action == "keep" else clause
                )
                tie_breakers = {literal: rng.draw_uint64(draws) for literal in ranked}
                options.sort(key=lambda option, tie_breakers=tie_breakers: tie_breakers[option[0]])
            partial = partial - {-literal for literal in options[-1]} | set(options[-1])

    child = unpack_bits(workspace.population.child, n)
    assigned = unpack_bits(workspace.crossover.assigned, n)
    assert {v + 1 if child[v] else -v - 1 for v in np.flatnonzero(assigned).tolist()} == partial


@pytest.mark.parametrize(
    "name",
    [
        "one-point",
        "uniform",
        "ff",
        "cctm",
        "all-best/none",
        "all-set/all-safest",
        "one-set/one-clear",
    ],
)
def test_work_counts_the_clauses_that_a_crossover_reads(name):
    formula, scan_work = sat.random_ksat(100, 600, seed=1), 10  # 600 clauses are 10 words.
    parents = np.random.default_rng(1).integers(2, size=(2, 100))
    reference = ReferenceCrossover(formula.clauses, parents)
    false, mixed, true = (
        [c for c in formula.clauses if len(reference.list_satisfying_parents(c)) == n_satisfying]
        for n_satisfying in range(3)
    )
    occurrences = Counter(abs(literal) for clause in formula.clauses for literal in clause)
    scored_variables = {abs(literal) for clause in false for literal in clause}
    gain_work = sum(2 * math.ceil(occurrences[variable] / 16) for variable in scored_variables)
    expected = {
        "one-point": scan_work,
        "uniform": scan_work,
        "ff": 2 * scan_work + len(mixed),
        "cctm": 3 * scan_work + len(false) + len(true),
        "all-best/none": 2 * scan_work + len(false) + gain_work,
        "all-set/all-safest": 3 * scan_work + len(false) + len(true),
        "one-set/one-clear": 3 * scan_work + 2,
    }[name]
    solver = sat.CrossoverEA(population=3, crossovers=[name])
    workspace = create_workspace(solver, formula, parents, 1)
    for _ in range(2):  # No count carries over to the next step.
        assert ea._create_offspring(workspace, 2, 0, 0, 1).clause_work == expected


def test_a_run_adds_clause_work_to_steps_and_flips():
    # With no variables, a step only makes two scans of one word each.
    solver, uniform = sat.CrossoverEA(steps=10, crossovers=["cc"]), preset("uniform")
    assert solver.run(sat.Formula(0, [[]]), uniform).work == 10 * (1 + 2)


def test_crossover_names_are_normalized():
    names = sat.CrossoverEA().operators
    assert len(set(names)) == 307
    assert set(LONG_NAMES) < set(names)
    assert sat.CrossoverEA(crossovers=["CC", "ff"]).operators == ("cc", "ff")
    for short, long in LONG_NAMES.items():
        assert sat.CrossoverEA(crossovers=long).operators == (short,)


@pytest.mark.parametrize(
    ("crossovers", "message"),
    [
        (["cctn"], "unknown crossover 'cctn': did you mean 'cctm'"),
        ([], "at least one"),
        (["cc", "all-repair/none"], "none twice"),
    ],
)
def test_invalid_crossover_names_are_rejected(crossovers, message):
    with pytest.raises(ValueError, match=message):
        sat.CrossoverEA(crossovers=crossovers)
