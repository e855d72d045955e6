import random

import pytest

from racing import CpuTime, WallTime
from racing.methods.budget_tracker import BudgetTracker


def create_tracker(budget, run_times=(), laps=()):
    tracker = BudgetTracker(iter(laps).__next__)
    tracker.budget = budget
    for seconds in run_times:
        tracker.charge_run(seconds)
    return tracker


def test_run_budget_counts_finished_and_pending_runs_exactly():
    for budget in range(1, 120):
        tracker = create_tracker(budget)
        for count in range(budget):
            assert tracker.count_affordable_runs(1, 1) == budget - count - 1
            tracker.charge_run(5)
        assert (tracker.get_spent_fraction(), tracker.estimate_total_runs()) == (1, budget)


def test_fraction_limits_affordable_runs():
    tracker = create_tracker(100, [1] * 20)
    assert [tracker.count_affordable_runs(f, 5) for f in (0.1, 0.5, 2)] == [0, 25, 75]


def test_cpu_time_charges_pending_runs_at_mean_time():
    tracker = create_tracker(CpuTime(100), [1, 3])
    assert tracker.get_spent_fraction(3) == pytest.approx(0.1)
    assert (tracker.count_affordable_runs(1, 3), tracker.estimate_total_runs()) == (45, 50)


def test_estimate_forgets_slow_first_run():
    tracker = create_tracker(CpuTime(10), [3] + [0.01] * 20)
    assert tracker.count_affordable_runs(1, 0) == 680


def test_instant_runs_give_finite_estimate():
    assert create_tracker(CpuTime(1), [0, 0]).count_affordable_runs(1, 0) == 100_000


def test_wall_time_reads_clock_only_after_new_runs():
    tracker = create_tracker(WallTime(10), [99, 99], laps=[2, 3])
    assert [tracker.get_spent_fraction() for _ in range(3)] == [0.2] * 3
    assert tracker.count_affordable_runs(1, 0) == 8
    tracker.charge_run(99)
    assert tracker.estimate_total_runs() == 10  # without reading the clock
    assert tracker.get_spent_fraction() == 0.5


@pytest.mark.parametrize("seed", range(5))
def test_time_budget_affords_a_run_exactly_while_time_is_left(seed):
    rng, tracker, total = random.Random(seed), create_tracker(CpuTime(200)), 0
    while total < 250:
        assert bool(tracker.count_affordable_runs(1, 0)) == (total < 200)
        tracker.charge_run(seconds := rng.lognormvariate(0, 2))
        total += seconds
        assert tracker.get_spent_fraction() == pytest.approx(total / 200)
