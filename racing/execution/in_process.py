"""The executor that performs runs in the calling process, for debugging."""

import contextlib
import os
import time
from collections import deque
from collections.abc import Sequence

from racing.execution.executor import Task, TaskReport
from racing.execution.target_runner import TargetRunner
from racing.provenance.recorder import DependencyRecorder, attach_dependencies
from racing.runs import Outcome


class InProcessExecutor:
    """An `Executor` that does not protect the search from a crash or a hang of the target."""

    worker_count = 1
    compiling_count = 0  # a run blocks the progress display

    def __init__(self, runner: TargetRunner) -> None:
        self._runner, self._stopwatch = runner, runner.create_stopwatch()
        self._recorder = DependencyRecorder()
        self._tasks: deque[Task] = deque()
        self._interrupt: KeyboardInterrupt | None = None
        self._driver_directory = self._target_directory = os.getcwd()

    def set_demand(self, run_count: int) -> None:
        pass

    def has_capacity(self, queue_depth: int) -> bool:
        return not self._tasks

    def submit(self, batch: Sequence[Task]) -> None:
        self._tasks.extend(batch)

    def wait(self, timeout: float) -> list[TaskReport]:
        if self._interrupt:
            raise self._interrupt
        deadline = time.monotonic() + timeout
        reports: list[TaskReport] = []
        if self._target_directory != self._driver_directory:
            with contextlib.suppress(OSError):
                os.chdir(self._target_directory)
        try:
            while self._tasks and time.monotonic() < deadline:
                run, point = self._tasks.popleft()
                with self._recorder:
                    report = self._runner.perform_run(run, point, self._stopwatch)
                if isinstance(report, Outcome):
                    report = attach_dependencies(report, self._recorder.take_dependencies())
                reports.append((run, report))
        except KeyboardInterrupt as interrupt:  # deferred, so that these reports are stored
            self._interrupt = interrupt
        finally:
            self._restore_directory()
        return reports

    def close(self) -> None:
        self._stopwatch.close()

    def _restore_directory(self) -> None:
        """Confine the target's ``chdir`` to its own runs, as a worker process does."""
        try:
            self._target_directory = os.getcwd()
        except FileNotFoundError:  # the target has removed it
            self._target_directory = ""
        if self._target_directory != self._driver_directory:
            os.chdir(self._driver_directory)
