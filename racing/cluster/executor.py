"""The executor that performs runs on Ray, in one actor for each worker."""

import contextlib
import math
import os
import pickle
import select
import socket
import subprocess
import sys
import tempfile
import time
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from racing.cluster.errors import ClusterError
from racing.cluster.local import create_private_directory, create_private_environment
from racing.cluster.messages import (
    DemandUpdated,
    RelayConfig,
    RelayMessage,
    WorkerCall,
    WorkerStarted,
    WorkerStopped,
)
from racing.errors import RacingError
from racing.events import LogMessage, Observer
from racing.execution.channel import Channel
from racing.execution.error_formatting import prepend_output
from racing.execution.executor import Task, TaskReport, WorkerLost
from racing.execution.process_group import ProcessGroup
from racing.runs import Run

_SHUTDOWN_TIMEOUT = 3
_DEMAND_INTERVAL = 0.25
_QUEUE_DEPTH_FACTOR = 2  # short runs queue deeper than on the pool, which saves calls
_PRIVATE_VARIABLES = {  # disable records that only a dashboard would show
    "RAY_enable_metrics_collection": "false",
    "RAY_event_stats": "false",
    "RAY_task_events_report_interval_ms": "0",
}
_CLUSTER_VARIABLES = {
    "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",  # it would upload the whole working directory
    "RAY_OVERRIDE_JOB_RUNTIME_ENV": "1",  # upload the package even inside a user's own job
    "RAY_NUM_REDIS_GET_RETRIES": "1",  # these two fail within seconds if the port is not Ray's
    "RAY_py_gcs_connect_timeout_s": "5",
}


@dataclass
class _RemoteWorker:
    worker_id: int
    sent_runs: deque[Run] = field(default_factory=deque)
    buffered_tasks: list[Task] = field(default_factory=list)
    call_count: int = 0  # unanswered calls
    needs_health_check: bool = False  # until it has answered them all
    is_compiling: bool = False

    @property
    def task_count(self) -> int:
        return len(self.sent_runs) + len(self.buffered_tasks)

    @property
    def is_call_due(self) -> bool:
        """A call costs as much as a short run, so one queues behind another only if as large."""
        if self.call_count == 0:
            return self.task_count > 0
        return self.call_count == 1 and len(self.buffered_tasks) >= max(len(self.sent_runs), 1)


class RayExecutor:
    """Starts or joins Ray at the first submission, so a finished experiment does neither.

    Parameters
    ----------
    create_config
        Receives a directory for temporary files.
    """

    def __init__(self, create_config: Callable[[Path], RelayConfig], observer: Observer) -> None:
        self._create_config, self._observer = create_config, observer
        self._exit_stack = contextlib.ExitStack()
        self._is_started = False
        self._workers: dict[int, _RemoteWorker] = {}
        self._unassigned_batches: deque[Sequence[Task]] = deque()
        self._peak_demand, self._demand_sent_at = 0, -math.inf

    @property
    def worker_count(self) -> int:
        return len(self._workers)

    @property
    def compiling_count(self) -> int:
        return sum(worker.is_compiling for worker in self._workers.values())

    def set_demand(self, run_count: int) -> None:
        self._peak_demand = max(self._peak_demand, run_count)
        # Repeated even if unchanged: without updates, the relay's demand falls to zero.
        if self._is_started and time.monotonic() > self._demand_sent_at + _DEMAND_INTERVAL:
            self._channel.send(DemandUpdated(self._peak_demand))
            self._peak_demand, self._demand_sent_at = 0, time.monotonic()

    def has_capacity(self, queue_depth: int) -> bool:
        limit = 1 if queue_depth == 1 else _QUEUE_DEPTH_FACTOR * queue_depth
        return not self._is_started or any(
            worker.task_count < limit and not worker.needs_health_check
            for worker in self._workers.values()
        )

    def submit(self, batch: Sequence[Task]) -> None:
        if not self._is_started:
            self._start_relay()
        if healthy := [w for w in self._workers.values() if not w.needs_health_check]:
            self._assign_tasks(min(healthy, key=lambda worker: worker.task_count), batch)
        else:
            self._unassigned_batches.append(batch)

    def wait(self, timeout: float) -> list[TaskReport]:
        if not self._is_started:
            return []
        self._channel.flush()
        self._poll.poll(1000 * timeout)
        if (messages := self._channel.receive()) is None:
            text = prepend_output(self._output.fileno(), "The connection to Ray ended.")
            raise ClusterError(text)
        reports = [report for message in messages for report in self._handle_message(message)]
        for worker in self._workers.values() if self._unassigned_batches else ():
            if self._unassigned_batches and not worker.call_count:
                self._assign_tasks(worker, self._unassigned_batches.popleft())
        return reports

    def close(self) -> None:
        self._exit_stack.close()

    def _assign_tasks(self, worker: _RemoteWorker, batch: Sequence[Task] = ()) -> None:
        worker.buffered_tasks += batch
        if worker.is_call_due:
            self._call_worker(worker)

    def _call_worker(self, worker: _RemoteWorker) -> None:
        """Send the buffered tasks. An empty call fetches further reports, or is a health check."""
        self._channel.send(WorkerCall(worker.worker_id, pickle.dumps(worker.buffered_tasks)))
        worker.sent_runs.extend(run for run, _ in worker.buffered_tasks)
        worker.buffered_tasks.clear()
        worker.call_count += 1

    def _handle_message(self, message: RelayMessage) -> list[TaskReport]:
        match message:
            case WorkerCall(worker_id, payload):
                return self._handle_reply(self._workers[worker_id], payload)
            case WorkerStarted(worker_id):
                self._workers[worker_id] = _RemoteWorker(worker_id)
            case WorkerStopped(worker_id, loss):
                return self._remove_worker(worker_id, loss)
            case LogMessage():
                self._observer(message)
            case RacingError():
                raise message
        return []

    def _handle_reply(self, worker: _RemoteWorker, payload: bytes) -> list[TaskReport]:
        reply: tuple[list[TaskReport], bool] = pickle.loads(payload)
        reports, worker.is_compiling = reply
        for run, _ in reports:
            worker.sent_runs.remove(run)
        worker.call_count -= 1
        worker.needs_health_check &= worker.call_count > 0
        self._assign_tasks(worker)
        return reports

    def _remove_worker(self, worker_id: int, loss: WorkerLost | None) -> list[TaskReport]:
        removed = self._workers.pop(worker_id)
        if removed.buffered_tasks:
            self._unassigned_batches.append(removed.buffered_tasks)
        # Others may have died with it, and a retry that is sent to them would be charged again.
        for worker in self._workers.values() if loss else ():
            if not worker.needs_health_check:
                worker.needs_health_check = True
                self._call_worker(worker)
        loss = loss or WorkerLost("The worker had been released.", is_node_failure=True)
        return [(run, loss) for run in removed.sent_runs]

    def _start_relay(self) -> None:
        self._is_started, enter_context = True, self._exit_stack.enter_context
        directory = enter_context(create_private_directory())
        config, config_file = self._create_config(directory), directory / "relay.pickle"
        config_file.write_bytes(pickle.dumps(config))
        self._output = enter_context(tempfile.TemporaryFile("a+b"))  # noqa: SIM115
        parent_socket, child_socket = socket.socketpair()
        enter_context(parent_socket).setblocking(False)
        self._channel, self._poll = Channel(parent_socket), select.poll()
        self._poll.register(parent_socket, select.POLLIN)
        group, is_private = ProcessGroup(), config.address is None
        arguments = [str(child_socket.fileno()), str(config_file)]
        with child_socket:
            relay = subprocess.Popen(
                [sys.executable, "-P", "-m", "racing.cluster.relay", *arguments],
                stdin=subprocess.DEVNULL,
                stdout=self._output,
                stderr=self._output,
                pass_fds=[child_socket.fileno()],
                cwd=directory if is_private else None,  # Ray adds it to its own import path
                env=_create_relay_environment(directory, is_private),
                process_group=group.id,
            )
        self._exit_stack.callback(self._stop_relay, relay, group, is_private)

    def _stop_relay(
        self, relay: subprocess.Popen[bytes], group: ProcessGroup, is_private: bool
    ) -> None:
        if not is_private:  # a clean disconnection makes the cluster record a successful job
            self._channel.socket.close()
            with contextlib.suppress(subprocess.TimeoutExpired):
                relay.wait(_SHUTDOWN_TIMEOUT)
        group.kill(relay.pid if relay.poll() is None else None)
        relay.kill()
        relay.wait()


def _create_relay_environment(directory: Path, is_private: bool) -> dict[str, str]:
    if is_private:
        environment = create_private_environment(directory) | _PRIVATE_VARIABLES
    else:
        environment = _CLUSTER_VARIABLES | dict(os.environ)
    path = [str(Path(__file__).parents[2]), *environment.get("PYTHONPATH", "").split(os.pathsep)]
    return environment | {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, filter(None, path)))}
