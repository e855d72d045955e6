"""The executor that performs runs in worker processes on this machine."""

import contextlib
import resource
import select
import tempfile
import time
from collections.abc import Sequence

from racing.execution.bundle import pack_experiment
from racing.execution.executor import Task, TaskReport
from racing.execution.worker import Worker, get_worker_environment, translate_startup_errors
from racing.experiment import Experiment

_LIVENESS_INTERVAL = 0.25


class PoolExecutor:
    """An `Executor` that starts a worker only when all the others are busy."""

    def __init__(self, experiment: Experiment, worker_count: int) -> None:
        self.worker_count = worker_count
        self._environment = get_worker_environment(experiment.cpus)
        bundle = pack_experiment(experiment)
        with translate_startup_errors():
            self._bundle_file = tempfile.TemporaryFile()  # noqa: SIM115
            self._bundle_file.write(bundle)
            self._bundle_file.flush()
        self._workers: list[Worker] = []
        self._descriptors: dict[Worker, int] = {}
        self._poll = select.poll()
        self._checked_at = time.monotonic()
        _raise_descriptor_limit(4 * worker_count + 256)

    @property
    def compiling_count(self) -> int:
        return sum(worker.is_compiling for worker in self._workers)

    def set_demand(self, run_count: int) -> None:
        pass

    def has_capacity(self, queue_depth: int) -> bool:
        can_grow = len(self._workers) < self.worker_count
        return can_grow or any(len(worker.tasks) < queue_depth for worker in self._workers)

    def submit(self, batch: Sequence[Task]) -> None:
        if len(self._workers) < self.worker_count and all(w.tasks for w in self._workers):
            self._workers.append(Worker(self._bundle_file, self._environment))
            self._register(self._workers[-1])
        min(self._workers, key=lambda worker: len(worker.tasks)).submit(batch)

    def wait(self, timeout: float) -> list[TaskReport]:
        readable = {descriptor for descriptor, _ in self._poll.poll(1000 * timeout)}
        if time.monotonic() > self._checked_at + _LIVENESS_INTERVAL:
            readable, self._checked_at = set(self._descriptors.values()), time.monotonic()
        reports = []
        for worker in [w for w, descriptor in self._descriptors.items() if descriptor in readable]:
            reports += worker.read_reports()
            if worker.fileno() != self._descriptors[worker]:
                self._poll.unregister(self._descriptors[worker])
                self._register(worker)
        return reports

    def close(self) -> None:
        while self._workers:
            self._workers.pop().close()
        self._bundle_file.close()

    def _register(self, worker: Worker) -> None:
        self._poll.register(worker, select.POLLIN)
        self._descriptors[worker] = worker.fileno()


def _raise_descriptor_limit(count: int) -> None:
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if 0 <= soft < count:
        with contextlib.suppress(ValueError):  # above the hard limit
            resource.setrlimit(resource.RLIMIT_NOFILE, (count, hard))
