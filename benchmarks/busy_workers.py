"""Worker utilisation: the fraction of worker time spent in runs that the method uses.

python -m benchmarks.busy_workers [--quick] [sleeping] [short] [simulated]

--quick uses minimal sizes, as a smoke test, and does not start Ray.
"""

import functools
import heapq
import math
import random
import time
from collections.abc import Sequence
from typing import Any
from unittest import mock

from benchmarks.measurement import print_header, print_row, run_parts
from racing import FRace, IteratedRace, Real, ScreenAndRace, Study, tune
from racing.execution.executor import Task, TaskReport
from racing.runs import Outcome, Status
from racing.space import Space

SPACE = {f"p{i}": Real(0, 1) for i in range(8)}
SIGMA = 0.8


def compute_cost(config: dict[str, float], instance: int, seed: int) -> float:
    distance = sum((x - 0.3) ** 2 * 0.7**i for i, x in enumerate(config.values()))
    return distance + random.Random(f"{seed}{config}").gauss(0, 0.05)


def sample_duration(config: dict[str, float], seed: int, mean_seconds: float) -> float:
    return random.Random(f"{config}{seed}").lognormvariate(
        math.log(mean_seconds) - SIGMA**2 / 2, SIGMA
    )


# Both targets report their start timestamp as the run's time, which gives the makespan.
def run_sleeping_target(
    mean_seconds: float, config: dict[str, float], instance: int, seed: int
) -> Outcome:
    start_time = time.time()
    time.sleep(sample_duration(config, seed, mean_seconds))
    return Outcome(Status.OK, compute_cost(config, instance, seed), start_time)


def run_cpu_bound_target(config: dict[str, float], instance: int, seed: int) -> Outcome:
    start_time, deadline = time.time(), time.thread_time() + 0.005
    while time.thread_time() < deadline:
        pass
    return Outcome(Status.OK, compute_cost(config, instance, seed), start_time)


def measure_utilisation(
    target: Any, method: Any, budget: int, **options: Any
) -> tuple[float, float, int]:
    """Return the makespan in seconds, the seconds spent in used runs, and the unused run count."""
    result = tune(Study(target, SPACE, range(100), budget=budget, method=method), **options)
    records = list(result.journal.read_runs())
    runs = [record.outcome for record in records]
    used_runs = [record.outcome for record in records if record.step]
    makespan = max(run.time + run.elapsed for run in used_runs) - min(run.time for run in runs)
    return makespan, sum(run.elapsed for run in used_runs), result.unused


def benchmark_sleeping_runs(quick: bool) -> None:
    workers, budget, mean_seconds = (2, 200, 0.002) if quick else (32, 2000, 0.5)
    target = functools.partial(run_sleeping_target, mean_seconds)
    print_header(
        f"{workers} workers, {budget:,} runs of {mean_seconds} s",
        "width",
        "useful work",
        "unused runs",
    )
    for method, width in [
        (ScreenAndRace(), 256),
        (ScreenAndRace(), 128),
        (FRace(), 16),
        (IteratedRace(), 16),
    ]:
        makespan, used_seconds, unused_count = measure_utilisation(
            target, method, budget, workers=workers, width=width
        )
        utilisation = used_seconds / (workers * makespan)
        print_row(type(method).__name__, width, f"{utilisation:.0%}", unused_count)


def benchmark_short_runs(quick: bool) -> None:
    budget = 60 if quick else 2000
    executors: dict[str, dict[str, Any]] = {
        "one core, s": {"workers": 0},
        "pool of 2": {"workers": 2},
    }
    if not quick:
        executors["Ray with 2"] = {"workers": 2, "ray": True}
    print_header(f"{budget:,} runs of 5 ms", *executors)
    for method in (ScreenAndRace(), FRace(), IteratedRace()):
        serial_seconds, *parallel_seconds = (
            measure_utilisation(run_cpu_bound_target, method, budget, **options)[0]
            for options in executors.values()
        )
        speedups = [f"{serial_seconds / seconds:.2f}x" for seconds in parallel_seconds]
        print_row(type(method).__name__, f"{serial_seconds:.1f}", *speedups)


class SimulatedExecutor:
    """An executor whose runs use no CPU and complete after their sampled wall-clock duration."""

    compiling_count = 0

    def __init__(self, workers: int, mean_seconds: float) -> None:
        self.worker_count, self._mean_seconds, self._space = workers, mean_seconds, Space(SPACE)
        self._running: list[tuple[float, TaskReport]] = []

    def set_demand(self, run_count: int) -> None:
        pass

    def has_capacity(self, queue_depth: int) -> bool:
        return len(self._running) < self.worker_count

    def submit(self, batch: Sequence[Task]) -> None:
        now = time.time()
        for run, point in batch:
            config = self._space.get_config(point)
            elapsed = sample_duration(config, run.seed, self._mean_seconds)
            outcome = Outcome(
                Status.OK, compute_cost(config, run.instance_index, run.seed), now, "", elapsed
            )
            now += elapsed
            heapq.heappush(self._running, (now, (run, outcome)))

    def wait(self, timeout: float) -> list[TaskReport]:
        time.sleep(min(timeout, max(self._running[0][0] - time.time(), 0)))
        reports = []
        while self._running and self._running[0][0] <= time.time():
            reports.append(heapq.heappop(self._running)[1])
        return reports

    def close(self) -> None:
        pass


def benchmark_simulated_workers(quick: bool) -> None:
    workers, budget, means = (16, 200, [0.001]) if quick else (1024, 30_000, [0.1, 1.0])
    title = f"{workers:,} simulated workers, {budget:,} runs"
    print_header(title, "mean run, s", "useful work", "runs a second")
    for method in (ScreenAndRace(), FRace()):
        for mean_seconds in means:
            executor = SimulatedExecutor(workers, mean_seconds)
            with mock.patch("racing.plan.open_executor", return_value=executor):
                makespan, used_seconds, _ = measure_utilisation(
                    compute_cost, method, budget, width=4 * workers
                )
            utilisation = used_seconds / (workers * makespan)
            throughput = used_seconds / mean_seconds / makespan
            print_row(
                type(method).__name__, mean_seconds, f"{utilisation:.0%}", f"{throughput:,.0f}"
            )


if __name__ == "__main__":
    run_parts(
        __doc__,
        {
            "sleeping": benchmark_sleeping_runs,
            "short": benchmark_short_runs,
            "simulated": benchmark_simulated_workers,
        },
    )
