"""The only event loop: it serves runs from the journal, and sends the others to an executor."""

import itertools
import math
import time
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator

from racing.execution.executor import Executor, WorkerLost
from racing.execution.fault_detection import FaultDetector
from racing.journal.writer import JournalWriter
from racing.runs import Outcome, Run, Status

_TICK_INTERVAL = 0.1
_BATCH_SECONDS = 0.02
_MAX_BATCH_SIZE = 256
_MAX_ATTEMPTS = 3


class Scheduler:
    """Keeps workers busy with requested runs and, where they would idle, with speculative ones.

    Parameters
    ----------
    is_failure
        Whether an outcome counts against its configuration, unless the machine is at fault.
    check_outcome
        Called before an outcome is stored. It may raise to stop the search.
    on_tick
        Called about ten times a second while runs are awaited.
    get_speculation_limit
        Returns how many runs may have been started speculatively and not requested since.
    """

    def __init__(
        self,
        executor: Executor,
        journal: JournalWriter,
        is_failure: Callable[[Outcome], bool],
        *,
        check_outcome: Callable[[Run, Outcome], None] = lambda run, outcome: None,
        on_tick: Callable[[], None] = lambda: None,
        get_speculation_limit: Callable[[], int] = lambda: 0,
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        self._executor, self._journal, self._outcomes = executor, journal, journal.outcomes
        self._on_tick, self._get_speculation_limit = on_tick, get_speculation_limit
        self._check_outcome = check_outcome
        self._fault_detector = FaultDetector(journal, is_failure)
        self._queue: deque[Run] = deque()
        self._unfinished: set[Run] = set()
        self._awaited: set[Run] = set()
        self._speculative_runs: Iterator[Run] = iter(())
        self._prefetched_runs: Iterator[Run] = iter(())
        self._unrequested = set(journal.unused_runs)
        self._loss_counts: Counter[Run] = Counter()
        self._seconds_per_run = math.inf
        self._remaining_seconds = math.inf
        self._clock = clock
        self._lap_started_at = self._ticked_at = clock()

    @property
    def awaited_count(self) -> int:
        """The number of requested runs that are unfinished."""
        return len(self._awaited)

    def request_runs(self, runs: Iterable[Run]) -> None:
        for run in runs:
            self._unrequested.discard(run)
            if run in self._outcomes:
                continue
            self._awaited.add(run)
            if run not in self._unfinished:
                self._unfinished.add(run)
                self._queue.append(run)
        self._submit_requested()

    def cancel_runs(self, runs: Iterable[Run]) -> None:
        """Withdraw requests. Runs that have been submitted still finish, and are stored."""
        cancelled = set(runs)
        self._awaited -= cancelled
        self._unfinished -= cancelled.intersection(self._queue)
        self._queue = deque(run for run in self._queue if run not in cancelled)

    def limit_run_time(self, seconds: float) -> None:
        """Once further runs have used this much time, start only runs that are waited for."""
        self._remaining_seconds = seconds

    def set_speculative_runs(self, runs: Iterable[Run]) -> None:
        self._speculative_runs = iter(runs)

    def prefetch_runs(self, runs: Iterable[Run]) -> None:
        self._prefetched_runs = iter(runs)

    def wait_for_outcome(self, run: Run) -> Outcome:
        """Block until a requested run has finished."""
        while run not in self._outcomes:
            if self._remaining_seconds <= 0 and run in self._queue:
                self._queue.remove(run)
                self._submit([run])
            self._submit_speculative()
            self._receive_reports()
            if self._fault_detector.has_failure_streak:
                self.confirm_failures()
            self._submit_requested()
        return self._outcomes[run]

    def confirm_failures(self) -> None:
        """Check that the machine did not cause the latest failures, or raise MachineFaultError."""
        detector = self._fault_detector
        while (probe := detector.select_probe()) is not None:
            self._submit([probe])
            while detector.is_probing:
                self._receive_reports()

    def measure_lap(self) -> float:
        """Return the seconds since the last call."""
        started_at, self._lap_started_at = self._lap_started_at, self._clock()
        return self._lap_started_at - started_at

    def _get_batch_size(self) -> int:
        return max(1, int(min(_MAX_BATCH_SIZE, _BATCH_SECONDS / self._seconds_per_run)))

    def _submit_requested(self) -> None:
        # Short runs queue at the workers to cover this loop's pauses. A long run never does,
        # since it could wait behind a longer one while another worker is idle.
        batch_size = self._get_batch_size()
        queue_depth = 1 if batch_size == 1 else 2 * batch_size
        while (
            self._queue and self._remaining_seconds > 0 and self._executor.has_capacity(queue_depth)
        ):
            even_size = math.ceil(len(self._queue) / max(self._executor.worker_count, 1))
            count = 1 if self._loss_counts[self._queue[0]] else min(batch_size, even_size)
            self._submit([self._queue.popleft() for _ in range(count)])

    def _submit_speculative(self) -> None:
        while self._executor.has_capacity(1) and (limit := self._get_speculation_limit()) > 0:
            batch = self._take_unstarted(self._prefetched_runs, self._get_batch_size())
            if not batch:
                count = min(self._get_batch_size(), limit - len(self._unrequested))
                batch = self._take_unstarted(self._speculative_runs, count)
                self._unrequested.update(batch)
            if not batch:
                return
            self._unfinished.update(batch)
            self._submit(batch)

    def _take_unstarted(self, runs: Iterator[Run], count: int) -> list[Run]:
        new = (run for run in runs if run not in self._outcomes and run not in self._unfinished)
        return list(itertools.islice(new, max(count, 0)))

    def _submit(self, runs: list[Run]) -> None:
        points = self._journal.points
        self._fault_detector.note_submitted(runs)
        self._executor.submit([(run, points[run.config_id]) for run in runs])

    def _receive_reports(self) -> None:
        self._executor.set_demand(len(self._unfinished) + self._fault_detector.is_probing)
        for run, report in self._executor.wait(_TICK_INTERVAL):
            outcome = self._handle_loss(run, report) if isinstance(report, WorkerLost) else report
            if outcome is not None:
                self._check_outcome(run, outcome)
                self._unfinished.discard(run)
                self._awaited.discard(run)
                self._fault_detector.store_outcome(run, outcome)
                seconds = max(outcome.elapsed, 1e-6)
                if self._remaining_seconds < math.inf:  # a batch must not overrun the limit either
                    self._remaining_seconds -= outcome.time
                    seconds = max(seconds, outcome.time)
                self._update_duration_estimate(seconds)
        if self._clock() >= self._ticked_at + _TICK_INTERVAL:
            self._ticked_at = self._clock()
            self._on_tick()
            self._journal.commit_if_due()

    def _handle_loss(self, run: Run, loss: WorkerLost) -> Outcome | None:
        """Retry a lost run, or return its failure after the last attempt."""
        self._loss_counts[run] += not loss.is_node_failure
        if self._loss_counts[run] >= _MAX_ATTEMPTS:
            del self._loss_counts[run]
            message = f"{loss.reason} This happened in all {_MAX_ATTEMPTS} attempts."
            return Outcome(Status.FAILED, math.nan, 0.0, message)
        if run in self._unfinished:
            self._queue.appendleft(run)
        else:  # a probe, which must not wait for the queue
            self._submit([run])
        return None

    def _update_duration_estimate(self, seconds: float) -> None:
        # The limit lets the estimate recover quickly from a first run that had to compile.
        previous = min(self._seconds_per_run, 4 * _BATCH_SECONDS)
        self._seconds_per_run = previous + (seconds - previous) / 8
