"""Adaptive capping, on a scheduler that reads running times from a table."""

import math
import random

import pytest

from racing import CpuTime, FRace, Integer, Runtime, Study
from racing.journal.writer import JournalWriter
from racing.methods.capping import Capping
from racing.methods.race import Race
from racing.methods.search import Search
from racing.runs import Outcome, Row, Status

ROWS = [Row(index, 1) for index in range(4)]  # on four rows, the limit is twice the best total


class TableScheduler:
    """`times[config_id][instance_index]` is a time. A negative one fails once before it holds."""

    def __init__(self, times, journal):
        self._times, self._journal = times, journal

    def wait_for_outcome(self, run):
        seconds = self._times[run.config_id][run.instance_index]
        self._times[run.config_id][run.instance_index] = abs(seconds)
        status = Status.CAPPED if run.bound and seconds >= run.bound else Status.OK
        cost = min(abs(seconds), run.bound or math.inf)
        outcome = Outcome(Status.FAILED if seconds < 0 else status, cost, cost)
        self._journal.store_run(run, outcome)
        return outcome

    def request_runs(self, runs):
        pass

    cancel_runs = set_speculative_runs = request_runs

    def measure_lap(self):
        return 0


@pytest.fixture
def create_search():
    journal = JournalWriter(None)

    def create_search(times, budget=1000):
        space, instances = {"n": Integer(0, len(times))}, range(len(times[0]))
        options = {"budget": budget, "objective": Runtime(100)}
        study = Study(lambda *_, run: 0, space, instances, **options)
        search = Search(study.experiment, 0, 4, TableScheduler(times, journal), journal, id)
        search.budget_tracker.budget = budget
        for config_id in range(len(times)):
            search.registry.register([config_id])
        return search

    yield create_search
    journal.close()


def list_bounds(search, config_id):
    return [run.bound for run in search.outcomes if run.config_id == config_id]


def test_bound_is_what_remains_of_limit(create_search):
    search = create_search([[1] * 4, [1.5] * 4, [5] * 4])
    assert list(Capping(search, 1, {}).run_rows([0, 1, 2], ROWS, ())) == [0, 1]
    assert [list_bounds(search, i) for i in range(3)] == [[None] * 4, [8, 6.5, 5, 3.5], [8, 3]]


def test_exempt_candidate_and_bounds_above_cutoff_are_not_capped(create_search):
    search = create_search([[20] * 4, [90] * 4, [90] * 4])
    assert list(Capping(search, 1, {}).run_rows([0, 1, 2], ROWS, {1})) == [0, 1]
    assert [list_bounds(search, i) for i in (1, 2)] == [[None] * 4, [None, 70]]


def test_weights_scale_totals_and_bounds(create_search):
    search = create_search([[1] * 4, [1] * 4])
    Capping(search, 1, {ROWS[0]: 4}).run_rows([0, 1], ROWS, ())
    assert list_bounds(search, 1) == [3.5, 10, 9, 8]


@pytest.mark.parametrize("incumbent_times", [[0] * 4, [-1, 1, 1, 1]])
def test_total_of_zero_or_with_failure_sets_no_limit(create_search, incumbent_times):
    search = create_search([list(incumbent_times), [50] * 4])
    assert list(Capping(search, 1, {}).run_rows([0, 1], ROWS, ())) == [0, 1]


def test_end_of_time_budget_leaves_later_rows_incomplete(create_search):
    search = create_search([[1] * 4, [1] * 4], CpuTime(5))
    capping = Capping(search, 1, {})
    assert list(capping.run_rows([0, 1], ROWS[:2], ())) == [0, 1]
    assert capping.run_rows([0, 1], ROWS[2:], ()) is None


def test_flake_on_slow_instance_does_not_cap_the_others(create_search):
    search = create_search([[-50, *[1] * 6], [50, *[1] * 6]], budget=15)
    assert Race(search, [0, 1], search.rows(shuffle=False), FRace()).run() == [0, 1]
    assert {outcome.status for outcome in search.outcomes.values()} == {Status.OK, Status.FAILED}


@pytest.mark.parametrize("seed", range(20))
def test_best_total_is_never_capped_and_no_total_exceeds_limit(create_search, seed):
    rng = random.Random(seed)
    times = [[min(rng.lognormvariate(0, 1.5), 90) for _ in ROWS] for _ in range(12)]
    search = create_search(times)
    completed = Capping(search, 1, {}).run_rows(range(12), ROWS, ())
    assert min(range(12), key=lambda i: sum(times[i])) in completed
    for config_id in range(12):
        spent = sum(o.time for run, o in search.outcomes.items() if run.config_id == config_id)
        assert spent <= 2 * sum(times[0]) + 1e-9
