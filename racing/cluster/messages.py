"""The messages between the executor and its relay."""

from typing import NamedTuple

from racing.cluster.actor import WorkerSetup
from racing.errors import RacingError
from racing.events import LogMessage
from racing.execution.executor import WorkerLost

IDLE_TIMEOUT = 30.0


class RelayConfig(NamedTuple):
    """The relay's arguments.

    Attributes
    ----------
    address
        None starts a private Ray.
    max_workers
        None sets no limit on a cluster.
    package_file
        An archive that Ray unpacks on the nodes.
    idle_timeout
        The seconds after which an idle actor on a cluster is released.
    """

    address: str | None
    max_workers: int | None
    cpus: int
    gpus: float
    setup: WorkerSetup
    package_file: str | None = None
    idle_timeout: float = IDLE_TIMEOUT


class WorkerCall(NamedTuple):
    """Pickled tasks for a worker or, in the reply, its pickled reports."""

    worker_id: int
    payload: bytes


class DemandUpdated(NamedTuple):
    run_count: int


class WorkerStarted(NamedTuple):
    worker_id: int


class WorkerStopped(NamedTuple):
    """``loss`` is None if the worker was released because it was idle."""

    worker_id: int
    loss: WorkerLost | None


RelayMessage = WorkerCall | WorkerStarted | WorkerStopped | LogMessage | RacingError
