"""Whole runs of both solvers."""

import os
import pickle
import shutil
import subprocess
import sys
from itertools import combinations

import numpy as np
import pytest

import controllers
from benchmarks import c_baseline
from solvers import features, sat
from solvers.sat import evolution
from solvers.sat.bits import pack_bits, unpack_bits
from solvers.sat.index import get_index
from solvers.sat.population import create_population
from tests.solvers.sat import naive

pytestmark = pytest.mark.slow

UNIFORM = controllers.preset("uniform")
IRREGULAR = naive.generate_irregular_formula(130, 500, seed=0)
for_both_solvers = pytest.mark.parametrize("solver", [sat.LocalSearchEA, sat.CrossoverEA])


def check_degenerate_formulas():
    """Run both solvers on sizes at word boundaries and on nearly empty formulas."""
    formulas = [
        naive.generate_irregular_formula(n, m, n) for n in (1, 2, 63, 64, 65) for m in (1, 64, 300)
    ]
    formulas += [sat.Formula(n, clauses) for n in (0, 3) for clauses in ([], [[]])]
    formulas += [sat.Formula(2, [[1, -1], []]), sat.Formula(1, [[1], [-1]] * 32)]
    solvers = [sat.LocalSearchEA(steps=200, population=2, wave=wave) for wave in "AB"]
    for solver in (*solvers, sat.CrossoverEA(steps=1500, population=5)):
        for formula in formulas:
            run = solver.run(formula, FeatureObservingController(), trace=True)
            assert run.cost == formula.cost(run.solution) <= run.final_cost


class FeatureObservingController:
    """Uniform selection that requests the features."""

    def start(self, n_operators, **options):
        state = UNIFORM.start(n_operators, **options)
        state.needs_features = 1
        return state


def test_degenerate_formulas_stay_in_bounds(request):
    code = f"from {__name__} import check_degenerate_formulas as check; check()"
    environment = os.environ | {"NUMBA_BOUNDSCHECK": "1"}
    process = subprocess.run(
        [sys.executable, "-c", code], env=environment, cwd=request.config.rootpath
    )
    assert process.returncode == 0


@pytest.mark.parametrize(("solver", "n"), [(sat.LocalSearchEA, 2**16), (sat.CrossoverEA, 256)])
def test_a_clause_that_would_wrap_a_narrow_counter(solver, n):
    solver = solver(steps=30, population=3)
    formula = sat.Formula(n, [range(1, n + 1), *IRREGULAR.clauses])
    population = create_population(n, 3, controllers.rng.create_state(1))
    population.child[:] = pack_bits(np.ones(n, int))
    kernels = solver._create_kernels(get_index(formula), population)
    assert kernels.evaluate(kernels.memory, 0) == formula.cost(np.ones(n, int))
    counters = (
        kernels.memory.counts if n == 256 else kernels.memory.clause_states >> kernels.memory.shift
    )
    assert counters[0, 0] == n
    run = solver.run(formula, UNIFORM)
    assert run.cost == formula.cost(run.solution)


@for_both_solvers
def test_search_depends_only_on_the_seed(solver):
    solver = solver(steps=300)
    plain = solver.run(IRREGULAR, UNIFORM, seed=5)
    solver, formula = pickle.loads(pickle.dumps((solver, IRREGULAR)))
    observed = solver.run(formula, FeatureObservingController(), seed=5, trace=True)
    assert (plain.work, plain.solution.tolist()) == (observed.work, observed.solution.tolist())
    assert plain.work != solver.run(IRREGULAR, UNIFORM, seed=6).work
    assert plain.trace is None


@for_both_solvers
def test_budgets(solver):
    run = solver(steps=200).run(IRREGULAR, UNIFORM, trace=True)
    assert run.steps == run.uses.sum() == len(run.trace) == 200
    work = int(run.trace.work[99])
    assert solver(work=work).run(IRREGULAR, UNIFORM).steps == 100
    assert solver(work=work + 1).run(IRREGULAR, UNIFORM).steps == 101
    assert solver(work=work, steps=50).run(IRREGULAR, UNIFORM).steps == 50


@for_both_solvers
def test_trace_and_controller_agree_with_the_result(solver):
    run = solver(steps=300).run(IRREGULAR, UNIFORM, trace=True)
    trace, profile = run.trace, run.controller.profile()
    assert (trace.best_cost[-1], trace.cost[-1]) == (run.cost, run.final_cost)
    assert np.bincount(trace.operator, minlength=len(run.uses)).tolist() == run.uses.tolist()
    assert profile.uses.sum(axis=0).tolist() == run.uses.tolist()
    assert profile.work.sum() == trace.work[-1] == run.work


@for_both_solvers
def test_stops_at_a_model(solver):
    formula = sat.random_ksat(30, 90, seed=1)
    run = solver().run(formula, UNIFORM, trace=True)
    assert run.cost == formula.cost(run.solution) == 0
    assert np.count_nonzero(run.trace.best_cost == 0) == 1


@for_both_solvers
def test_incremental_features_match_a_recount(solver):
    solver = solver(population=6)
    search = solver._create_search(IRREGULAR, controllers.rng.create_state(1))
    state = FeatureObservingController().start(len(solver.operators), seed=1, n_members=6)
    actual = np.zeros(features.COUNT)
    evolution._run_steps(search, state, actual, 25, 10**9, False)
    evolution._update_parent_features(actual, search.population, 0, 1)
    members = [unpack_bits(values, IRREGULAR.n_variables) for values in search.population.values]
    costs = [IRREGULAR.cost(values) for values in members]
    assert search.population.costs.tolist() == costs

    def compute_distance(i, j):
        return np.mean(members[i] != members[j])

    def compute_gap(i, j):
        return abs(costs[i] - costs[j]) / max(costs[i], costs[j])

    pairs, others = list(combinations(range(6), 2)), range(2, 6)
    parents = sorted((0, 1), key=costs.__getitem__)
    overall = [
        np.mean([measure(*pair) for pair in pairs]) for measure in (compute_distance, compute_gap)
    ]
    to_others = [
        np.mean([m(i, j) for j in others]) for m in (compute_distance, compute_gap) for i in parents
    ]
    assert actual[: features.NEW_BEST] == pytest.approx([0, *overall])
    assert actual[features.PARENT_DISTANCE :] == pytest.approx(
        [compute_distance(0, 1), compute_gap(0, 1), *to_others]
    )
    assert actual[features.IMPROVING : features.EQUAL + 1].sum() == pytest.approx(1 - 0.95**25)


@pytest.mark.skipif(not shutil.which("gcc"), reason="the baselines need gcc")
@pytest.mark.parametrize(
    ("baseline", "solver"),
    [
        ("sat_six", sat.LocalSearchEA(steps=100)),
        ("sat_crossover", sat.CrossoverEA(steps=1000, crossovers=["cc"])),
    ],
)
def test_quality_equals_that_of_the_c_baseline(baseline, solver, tmp_path):
    formula, runs = sat.random_ksat(150, 800, seed=1), 300
    (tmp_path / "f.cnf").write_text(naive.format_dimacs(formula))
    with c_baseline.compile_baseline(baseline) as program:
        report = program.run("-O2", tmp_path / "f.cnf", solver.steps, runs, 1)
    costs = [solver.run(formula, UNIFORM, seed=seed).cost for seed in range(runs)]
    assert abs(np.mean(costs) - report["mean_best"]) < 3.5 * np.std(costs) * np.sqrt(2 / runs)


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"steps": 0}, ValueError, "steps must be .* from 1"),
        ({"work": "many"}, (TypeError, ValueError), "work must be an integer"),
        ({"population": 1}, ValueError, "population must be .* from 2"),
        ({"wave": "C"}, ValueError, "wave must be 'A' or 'B'"),
    ],
)
def test_invalid_settings_are_rejected(options, error, message):
    with pytest.raises(error, match=message):
        sat.LocalSearchEA(**options)


def test_path_as_instance_is_rejected():
    with pytest.raises(TypeError, match="Formula, not str; a file must be read first"):
        sat.LocalSearchEA().run("f.cnf", UNIFORM)
