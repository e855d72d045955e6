"""The Ray actor that reserves the resources of one worker."""

import os
import pickle
import select
import signal
import sys
import tempfile
import time
from dataclasses import dataclass
from typing import Protocol

from racing.execution.executor import TaskReport, WorkerLost
from racing.execution.worker import Worker

_REPORT_INTERVAL = 0.25
_NODE_SHUTDOWN_DELAY = 0.5
_DEVICE_SUFFIXES = ("_VISIBLE_DEVICES", "_VISIBLE_CORES", "_VISIBLE_CHIPS", "_DEVICE_SELECTOR")


class WorkerSetup(Protocol):
    def prepare_worker(self) -> tuple[bytes, dict[str, str]]:
        """Configure the actor's process, and return its worker's bundle and environment."""


@dataclass(frozen=True)
class LocalSetup:
    """Gives a worker on the driver's machine the driver's environment instead of Ray's."""

    bundle: bytes
    environment: dict[str, str]
    working_directory: str
    import_path: list[str]
    has_gpus: bool

    def prepare_worker(self) -> tuple[bytes, dict[str, str]]:
        os.chdir(self.working_directory)
        sys.path[:] = self.import_path
        devices = {k: v for k, v in os.environ.items() if k.endswith(_DEVICE_SUFFIXES)}
        return self.bundle, self.environment | (devices if self.has_gpus else {})


class WorkerActor:
    """Owns the same child process as the local pool, so crashes and hangs are handled alike."""

    def start_worker(self, setup: WorkerSetup) -> str:
        """Start the child process, and return the id of the actor's node."""
        import ray  # the executor imports this module too, and must not load Ray

        # Ray blocks SIGINT, and the target's programs would inherit the mask.
        signal.pthread_sigmask(signal.SIG_UNBLOCK, {signal.SIGINT})
        bundle, environment = setup.prepare_worker()
        bundle_file = tempfile.TemporaryFile()  # noqa: SIM115
        bundle_file.write(bundle)
        bundle_file.flush()
        self._worker = Worker(bundle_file, environment)
        return ray.get_runtime_context().get_node_id()

    def run_tasks(self, batch: bytes) -> bytes:
        """Add tasks, and return when all have finished or, after `_REPORT_INTERVAL`, when any has.

        It also returns when compilation starts or ends. Tasks and reports stay pickled, which
        bypasses the relay and Ray's slower serializer.
        """
        worker, deadline = self._worker, time.monotonic() + _REPORT_INTERVAL
        worker.submit(pickle.loads(batch))
        reports: list[TaskReport] = []
        was_compiling = worker.is_compiling
        while worker.tasks and not (reports and time.monotonic() > deadline):
            select.select([worker], [], [], _REPORT_INTERVAL)
            reports += worker.read_reports()
            if worker.is_compiling != was_compiling:
                break
        if any(isinstance(report, WorkerLost) for _, report in reports):
            # A node that shuts down may kill the child first. That loss must not be counted.
            time.sleep(_NODE_SHUTDOWN_DELAY)
        return pickle.dumps((reports, worker.is_compiling))
