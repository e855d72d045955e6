"""The scheduler and its fault detector, on a simulated executor and clock."""

import math
import random
from collections import Counter, deque

import pytest

from racing.errors import MachineFaultError
from racing.execution.executor import WorkerLost
from racing.execution.scheduler import Scheduler
from racing.journal.writer import JournalWriter
from racing.runs import Outcome, Run, Status

FAILURE = Outcome(Status.FAILED, math.nan, 1.0, "no licence", 1.0)


def make_success(seconds=1.0):
    return Outcome(Status.OK, 0.0, seconds, "", seconds)


def list_runs(count, config_id=0):
    return [Run(config_id, index, 1) for index in range(count)]


class FakeExecutor:
    """Each wait finishes one run on every busy worker, and advances the clock by a second."""

    def __init__(self, get_report, worker_count):
        self._get_report, self.worker_count = get_report, worker_count
        self.queues = [deque() for _ in range(worker_count)]
        self.batches, self.demands, self.now = [], [], 0.0

    @property
    def submitted(self):
        return [run for batch in self.batches for run in batch]

    def set_demand(self, run_count):
        self.demands.append(run_count)

    def has_capacity(self, queue_depth):
        return min(map(len, self.queues)) < queue_depth

    def submit(self, batch):
        self.batches.append([run for run, _ in batch])
        min(self.queues, key=len).extend(self.batches[-1])

    def wait(self, timeout):
        assert any(self.queues), "The scheduler waits although no run is in progress."
        self.now += 1
        runs = [queue.popleft() for queue in self.queues if queue]
        return [(run, self._get_report(run)) for run in runs]


class Simulation:
    def __init__(self, journal, get_report, worker_count, options):
        self.journal, self.executor = journal, FakeExecutor(get_report, worker_count)
        self.scheduler = Scheduler(
            self.executor,
            journal,
            lambda outcome: outcome.status is Status.FAILED,
            clock=lambda: self.executor.now,
            **options,
        )

    def collect_runs(self, runs):
        self.scheduler.request_runs(runs)
        return list(map(self.scheduler.wait_for_outcome, runs))

    def list_stored_runs(self):
        return [record.run for record in self.journal.create_reader().read_runs()]


@pytest.fixture
def simulate():
    journal = JournalWriter(None)
    for config_id in range(3):
        journal.register_point((config_id,))

    def create_simulation(get_report=lambda run: make_success(), worker_count=1, **options):
        return Simulation(journal, get_report, worker_count, options)

    yield create_simulation
    journal.close()


def test_stored_and_duplicate_requests_are_not_submitted(simulate):
    simulation, runs = simulate(), list_runs(3)
    simulation.journal.store_run(runs[0], make_success(7.0))
    assert simulation.collect_runs(runs + runs)[0].time == 7
    assert simulation.executor.submitted == runs[1:]


def test_long_runs_never_queue_at_a_worker(simulate):
    simulation = simulate(worker_count=3)
    simulation.scheduler.request_runs(runs := list_runs(20))
    for run in runs:
        assert max(map(len, simulation.executor.queues)) == 1 or run in simulation.journal.outcomes
        simulation.scheduler.wait_for_outcome(run)
    assert simulation.executor.now == 7
    assert simulation.executor.demands == [20, 17, 14, 11, 8, 5, 2]


def test_short_runs_are_batched_and_shared_among_workers(simulate):
    simulation = simulate(lambda run: make_success(1e-5), worker_count=2)
    simulation.collect_runs(list_runs(2000))
    assert max(map(len, simulation.executor.batches)) == 256
    simulation.scheduler.request_runs(list_runs(10, 1))
    assert all(simulation.executor.queues)


def test_speculation_stops_at_limit_until_its_runs_are_requested(simulate):
    simulation, speculative = (
        simulate(worker_count=8, get_speculation_limit=lambda: 3),
        list_runs(9, 1),
    )
    simulation.scheduler.set_speculative_runs(speculative)
    simulation.collect_runs([Run(0, 0, 1)])
    simulation.collect_runs([Run(0, 1, 1)])
    assert [run for run in simulation.executor.submitted if run.config_id] == speculative[:3]
    simulation.collect_runs([*speculative[:2], Run(0, 2, 1)])
    assert [run for run in simulation.executor.submitted if run.config_id] == speculative[:5]


@pytest.mark.parametrize(("limit", "expected_ids"), [(0, [0]), (1, [0, 2, 2, 1])])
def test_idle_workers_take_prefetched_before_speculative_runs(simulate, limit, expected_ids):
    simulation = simulate(worker_count=8, get_speculation_limit=lambda: limit)
    simulation.scheduler.set_speculative_runs(list_runs(5, 1))
    simulation.scheduler.prefetch_runs(list_runs(2, 2))
    simulation.collect_runs(list_runs(1))
    assert [run.config_id for run in simulation.executor.submitted] == expected_ids


def test_requested_runs_leave_no_worker_for_speculation(simulate):
    simulation = simulate(worker_count=2, get_speculation_limit=lambda: 100)
    simulation.scheduler.set_speculative_runs(list_runs(5, 1))
    simulation.collect_runs(runs := list_runs(6))
    assert simulation.executor.submitted == runs


@pytest.mark.parametrize(
    ("loss_count", "is_node_failure", "status", "attempt_count"),
    [(2, False, Status.OK, 3), (3, False, Status.FAILED, 3), (20, True, Status.OK, 21)],
)
def test_lost_run_is_retried(simulate, loss_count, is_node_failure, status, attempt_count):
    losses = iter([WorkerLost("Killed.", is_node_failure)] * loss_count)
    simulation = simulate(lambda run: next(losses, make_success()))
    assert simulation.collect_runs(list_runs(1))[0].status is status
    assert len(simulation.executor.submitted) == attempt_count


def test_cancelled_runs_do_not_start_but_started_ones_are_stored(simulate):
    simulation, runs = simulate(worker_count=2), list_runs(6)
    simulation.scheduler.request_runs(runs)
    simulation.scheduler.cancel_runs(runs)
    assert simulation.scheduler.awaited_count == 0
    simulation.collect_runs(runs[5:])
    assert simulation.executor.submitted == simulation.list_stored_runs() == [*runs[:2], runs[5]]


def test_time_limit_starts_only_runs_that_are_waited_for(simulate):
    simulation, runs = simulate(worker_count=2), list_runs(20)
    simulation.scheduler.limit_run_time(3.5)
    simulation.scheduler.request_runs(runs)
    simulation.scheduler.wait_for_outcome(runs[3])
    assert simulation.executor.submitted == runs[:4]
    simulation.scheduler.wait_for_outcome(runs[9])
    assert simulation.executor.submitted == [*runs[:4], runs[9]]


def test_laps_and_ticks_follow_clock(simulate):
    tick_times = []
    simulation = simulate(on_tick=lambda: tick_times.append(simulation.executor.now))
    simulation.collect_runs(list_runs(3))
    assert [simulation.scheduler.measure_lap() for _ in range(2)] == [3, 0]
    assert tick_times == [1, 2, 3]


def test_outcome_that_fails_its_check_is_not_stored(simulate):
    simulation = simulate(check_outcome=lambda run, outcome: 1 / (run.instance_index - 1))
    with pytest.raises(ZeroDivisionError):
        simulation.collect_runs(runs := list_runs(3))
    assert simulation.list_stored_runs() == runs[:1]


def fail_config_1(run):
    return FAILURE if run.config_id == 1 else make_success()


def test_failure_is_provisional_until_later_run_succeeds(simulate):
    simulation, runs = simulate(fail_config_1, worker_count=2), [Run(1, 0, 1), Run(0, 0, 1)]
    simulation.collect_runs(runs)  # the success was submitted before the failure arrived
    assert simulation.list_stored_runs() == runs[1:]
    simulation.collect_runs([Run(2, 0, 1)])
    assert simulation.list_stored_runs() == [*runs, Run(2, 0, 1)]


@pytest.mark.parametrize(("failure_count", "probe_count"), [(0, 0), (1, 1), (20, 3)])
def test_probes_confirm_failures_and_are_not_stored(simulate, failure_count, probe_count):
    simulation, runs = simulate(fail_config_1), list_runs(1) + list_runs(failure_count, 1)
    simulation.collect_runs(runs)
    simulation.scheduler.confirm_failures()
    assert simulation.executor.submitted.count(runs[0]) == 1 + probe_count
    assert simulation.list_stored_runs() == runs


def test_failing_probes_stop_search_and_discard_failures(simulate):
    reports = iter([make_success()] * 5)
    simulation, runs = simulate(lambda run: next(reports, FAILURE)), list_runs(100)
    with pytest.raises(MachineFaultError, match="no licence"):
        simulation.collect_runs(runs)
    assert simulation.list_stored_runs() == runs[:5]
    assert sorted(Counter(simulation.executor.submitted).values())[-4:] == [1, 2, 2, 2]


def test_lost_probe_is_repeated(simulate):
    reports = iter([make_success(), FAILURE, WorkerLost("Pre-empted.", True)])
    simulation = simulate(lambda run: next(reports, make_success()))
    simulation.collect_runs(runs := list_runs(2))
    simulation.scheduler.confirm_failures()
    assert simulation.list_stored_runs() == runs


@pytest.mark.parametrize("seed", range(20))
def test_random_schedule_stores_each_run_once_with_its_own_outcome(simulate, seed):
    rng = random.Random(seed)
    seconds, requested = rng.choice([1e-4, 1.0]), set()

    def get_report(run):
        if rng.random() < 0.2:
            return WorkerLost("Pre-empted.", is_node_failure=True)
        return fail_config_1(run)._replace(cost=run.instance_index, elapsed=seconds)

    simulation = simulate(get_report, rng.randint(1, 6), get_speculation_limit=lambda: 4)
    all_runs = [run for config_id in range(3) for run in list_runs(60, config_id)]
    for _ in range(15):
        simulation.scheduler.set_speculative_runs(rng.sample(all_runs, 10))
        requested.update(runs := rng.sample(all_runs, 8))
        costs = [outcome.cost for outcome in simulation.collect_runs(runs)]
        assert costs == [run.instance_index for run in runs]
        assert len(set(simulation.executor.submitted) - requested) <= 4
    simulation.scheduler.confirm_failures()
    stored = simulation.list_stored_runs()
    assert len(stored) == len(set(stored))
    assert requested <= set(stored)
