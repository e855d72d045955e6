from itertools import product
from random import Random

import pytest

from research.sat_generators import rewrites
from research.sat_generators.encoding import Encoding, PlantedFormula
from research.sat_generators.rewrites import REWRITES, rewrite_formula
from research.sat_generators.sampling import randomize_signs
from solvers import sat

STRENGTHENING_REWRITES = (rewrites.fix_variables, rewrites.merge_variables)


def build_small_encoding(rng, *, is_planted=False):
    """Build random clauses over six variables. A clause may repeat a variable."""
    cnf = Encoding()
    variables = [cnf.add_variable(rng.randrange(2)) for _ in range(6)]
    for length in rng.choices((1, 2, 2, 2, 3, 3, 6), k=rng.randint(8, 24)):
        clause = randomize_signs(rng, rng.choices(variables, k=length))
        if not is_planted or any(map(cnf.get_value, clause)):
            cnf.add_clause(*clause)
    return cnf


def is_satisfiable(clauses):
    """Decide satisfiability by backtracking."""
    if not clauses or not all(clauses):
        return not clauses
    first = min(clauses, key=len)[0]
    return any(
        is_satisfiable(
            [[x for x in clause if x != -literal] for clause in clauses if literal not in clause]
        )
        for literal in (first, -first)
    )


@pytest.mark.parametrize("rewrite", REWRITES)
def test_satisfiability_changes_only_in_the_intended_direction(rewrite):
    outcomes, changed_count = set(), 0
    for rng in map(Random, range(100)):
        cnf = build_small_encoding(rng)
        before = cnf.clauses.copy()
        rewrite(cnf, rng)
        outcomes.add((is_satisfiable(before), is_satisfiable(cnf.clauses)))
        changed_count += cnf.clauses != before
    if rewrite in STRENGTHENING_REWRITES:
        outcomes.discard((True, False))
    if rewrite is rewrites.drop_clause_class:
        outcomes.discard((False, True))
    assert outcomes == {(True, True), (False, False)}
    assert changed_count > 50


@pytest.mark.parametrize("rewrite", REWRITES)
def test_rewrite_preserves_planted_solution(rewrite):
    for rng in map(Random, range(50)):
        cnf = build_small_encoding(rng, is_planted=True)
        rewrite(cnf, rng)
        assert cnf.build_planted_formula().cost(cnf.solution) == 0


def test_rewrite_is_determined_by_seed_and_does_not_mutate_input():
    formula = build_small_encoding(Random(0), is_planted=True).build_planted_formula()
    solution = formula.solution.copy()
    first, repeated, other = (rewrite_formula(formula, Random(seed)) for seed in (0, 0, 1))
    assert first.clauses == repeated.clauses != other.clauses
    assert formula.solution == solution


def test_result_respects_size_limits_and_uses_every_variable(monkeypatch):
    monkeypatch.setattr(rewrites, "MAX_VARIABLES", 8)
    monkeypatch.setattr(rewrites, "MAX_CLAUSES", 20)
    for seed, is_planted in product(range(150), (False, True)):
        rng = Random(seed)
        cnf = build_small_encoding(rng, is_planted=is_planted)
        result = rewrite_formula(
            cnf.build_planted_formula() if is_planted else cnf.build_formula(), rng
        )
        assert result.n_variables <= 8
        assert 0 < result.n_clauses <= 20
        assert all(result.clauses)
        assert len({abs(x) for clause in result.clauses for x in clause}) == result.n_variables
        assert isinstance(result, PlantedFormula) == is_planted
        assert not is_planted or result.cost(result.solution) == 0


def test_single_unit_clause_is_not_eliminated():
    assert all(rewrite_formula(sat.Formula(1, [[1]]), Random(seed)).n_clauses for seed in range(50))
