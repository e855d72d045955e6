"""The child process that acts as Ray's driver for the executor.

Ray reads its settings on import, replaces signal handlers, allows one connection per process, and
exits that process when the cluster is lost. A separate process isolates the user's program.
"""

import contextlib
import itertools
import math
import pickle
import queue
import socket
import sys
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from functools import partial
from pathlib import Path
from typing import Any

import ray
from ray import exceptions
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from racing.cluster.actor import LocalSetup, WorkerActor
from racing.cluster.errors import TOKEN_ADVICE, ClusterError
from racing.cluster.messages import (
    DemandUpdated,
    RelayConfig,
    WorkerCall,
    WorkerStarted,
    WorkerStopped,
)
from racing.cluster.scaling import ActorState, ScalingDecision, ScalingPolicy, count_fitting_workers
from racing.errors import RacingError
from racing.events import LogMessage
from racing.execution.channel import Channel
from racing.execution.executor import WorkerLost

_SCALING_INTERVAL = 0.5
_RESOURCE_WARNING_TIMEOUT = 10.0
_MAX_FAILED_STARTS = 5
_OBJECT_STORE_BYTES = 100 << 20
_ADDRESS_ADVICE = (
    "--ray needs the head's own port, usually 6379, and a machine that is one of its nodes. "
    "From any other machine, use race submit."
)


class Relay:
    """Creates and releases actors, and forwards calls to them. Only one thread changes state."""

    def __init__(self, config: RelayConfig, channel: Channel) -> None:
        self._config, self._channel = config, channel
        self._callbacks: queue.SimpleQueue[Callable[[], None] | None] = queue.SimpleQueue()
        self._setup = ray.put(config.setup)
        self._actor_class: Any = ray.remote(WorkerActor).options(
            num_cpus=config.cpus, num_gpus=config.gpus, max_restarts=0, enable_task_events=False
        )
        self._node_probe: Any = ray.remote(lambda: None)
        self._policy = ScalingPolicy(config.max_workers, config.idle_timeout)
        self._worker_ids = itertools.count()
        self._handles: dict[int, Any] = {}
        self._states: dict[int, ActorState] = {}
        self._node_ids: dict[int, str] = {}  # of the running actors
        self._failed_start_count = 0
        self._warning_deadline = time.monotonic() + _RESOURCE_WARNING_TIMEOUT

    def serve(self) -> None:
        threading.Thread(target=self._receive_messages, daemon=True).start()
        while True:
            deadline = time.monotonic() + _SCALING_INTERVAL
            self._callbacks.put(self._scale_actors)  # after the messages that have arrived
            with contextlib.suppress(queue.Empty):
                while (timeout := deadline - time.monotonic()) > 0:
                    if (callback := self._callbacks.get(timeout=timeout)) is None:
                        return
                    callback()

    def _receive_messages(self) -> None:
        while (messages := self._channel.receive()) is not None:
            for message in messages:
                self._callbacks.put(partial(self._handle_message, message))
        self._callbacks.put(None)

    def _handle_message(self, message: WorkerCall | DemandUpdated) -> None:
        if isinstance(message, DemandUpdated):
            self._policy.record_demand(message.run_count, time.monotonic())
        elif (worker_id := message.worker_id) in self._states:
            self._states[worker_id].call_count += 1
            reply = self._handles[worker_id].run_tasks.remote(message.payload)
            self._call_when_done(reply, partial(self._handle_reply, worker_id))

    def _call_when_done(self, reference: Any, callback: Callable[[Future[Any]], None]) -> None:
        reference.future().add_done_callback(
            lambda future: self._callbacks.put(partial(callback, future))
        )

    def _handle_reply(self, worker_id: int, future: Future[Any]) -> None:
        if (state := self._states.get(worker_id)) is None:
            return
        state.changed_at = time.monotonic()
        if error := future.exception():
            self._handle_actor_error(worker_id, error)
        elif state.is_running:
            state.call_count -= 1
            self._channel.send(WorkerCall(worker_id, future.result()))
        else:
            state.is_running, self._failed_start_count = True, 0
            self._node_ids[worker_id] = future.result()
            self._channel.send(WorkerStarted(worker_id))

    def _handle_actor_error(self, worker_id: int, error: BaseException) -> None:
        if isinstance(error, exceptions.RayTaskError) and isinstance(error.cause, RacingError):
            raise error.cause
        has_died = isinstance(error, exceptions.RayActorError)
        is_preempted = isinstance(error, exceptions.RayActorError) and error.preempted
        node_id = self._remove_actor(worker_id)
        if node_id is not None and is_preempted:
            loss = WorkerLost("The worker's node was pre-empted.", is_node_failure=True)
            self._channel.send(WorkerStopped(worker_id, loss))
        elif node_id is not None:
            # The error is the same for a dead node, which Ray lists as alive for several seconds.
            strategy = NodeAffinitySchedulingStrategy(node_id, soft=False)
            probe = self._node_probe.options(
                num_cpus=0, max_retries=0, scheduling_strategy=strategy
            )
            self._call_when_done(probe.remote(), partial(self._report_loss, worker_id, error))
        elif not (
            self._node_ids or is_preempted or isinstance(error, exceptions.ActorUnschedulableError)
        ):
            self._failed_start_count += 1
            if not has_died or self._failed_start_count > _MAX_FAILED_STARTS + len(self._states):
                raise ClusterError(f"Ray could not start a worker:\n\n{error}")

    def _report_loss(self, worker_id: int, error: BaseException, probe: Future[None]) -> None:
        reason = f"Ray lost the worker ({type(error).__name__})."
        loss = WorkerLost(reason, is_node_failure=probe.exception() is not None)
        self._channel.send(WorkerStopped(worker_id, loss))

    def _remove_actor(self, worker_id: int) -> str | None:
        """Kill an actor, and return the id of its node if it was running."""
        ray.kill(self._handles.pop(worker_id))
        del self._states[worker_id]
        return self._node_ids.pop(worker_id, None)

    def _scale_actors(self) -> None:
        now = time.monotonic()
        decision = self._decide_scaling(now)
        for worker_id in decision.released_ids:
            if self._remove_actor(worker_id) is not None:
                self._channel.send(WorkerStopped(worker_id, None))
        for worker_id in itertools.islice(self._worker_ids, decision.request_count):
            handle = self._handles[worker_id] = self._actor_class.remote()
            self._states[worker_id] = ActorState(now)
            reply = handle.start_worker.remote(self._setup)
            self._call_when_done(reply, partial(self._handle_reply, worker_id))

    def _decide_scaling(self, now: float) -> ScalingDecision:
        config = self._config
        if config.address is None:  # nobody else could use what a private Ray's actors release
            capacity = count_fitting_workers(ray.cluster_resources(), config.cpus, config.gpus)
            if not capacity:
                needs = self._format_resources()
                raise ClusterError(f"A run needs {needs}, which Ray does not find here.")
            return ScalingDecision(capacity - len(self._states), [])
        free_count = count_fitting_workers(ray.available_resources(), config.cpus, config.gpus)
        if self._node_ids or not self._states:
            self._warning_deadline = now + _RESOURCE_WARNING_TIMEOUT
        elif now > self._warning_deadline and not free_count:
            self._warning_deadline = math.inf
            needs = self._format_resources()
            text = f"Waiting: workers are still starting, or no node has {needs} free."
            self._channel.send(LogMessage(text, is_warning=True))
        return self._policy.decide_scaling(self._states, free_count, now)

    def _format_resources(self) -> str:
        cpus, gpus = self._config.cpus, self._config.gpus
        return f"{cpus} CPU" + (f" and {gpus:g} GPU" if gpus else "")


def _connect_to_ray(config: RelayConfig) -> None:
    if isinstance(config.setup, LocalSetup):
        ray.init(
            "local",
            num_cpus=(config.max_workers or 1) * config.cpus,
            object_store_memory=_OBJECT_STORE_BYTES + 2 * len(config.setup.bundle),
            include_dashboard=False,
            log_to_driver=False,
        )
        return
    address = config.address
    runtime_env = {"working_dir": config.package_file} if config.package_file else None
    try:
        ray.init(address, runtime_env=runtime_env, log_to_driver=False)
    except exceptions.AuthenticationError:
        raise ClusterError(f"Ray at {address} requires a valid token. {TOKEN_ADVICE}") from None
    except Exception as error:
        advice = f"\n{_ADDRESS_ADVICE}" if isinstance(error, ConnectionError) else ""
        raise ClusterError(f"Cannot join Ray at {address}: {error}{advice}") from None


def main(socket_descriptor: int, config: RelayConfig) -> None:
    channel = Channel(socket.socket(fileno=socket_descriptor))
    channel.socket.set_inheritable(False)
    try:
        _connect_to_ray(config)
        Relay(config, channel).serve()
    except RacingError as error:
        channel.send(error)
    ray.shutdown()


if __name__ == "__main__":
    main(int(sys.argv[1]), pickle.loads(Path(sys.argv[2]).read_bytes()))
