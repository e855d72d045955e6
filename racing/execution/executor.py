"""The interface between the scheduler and whatever performs the runs."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

from racing.runs import Outcome, Run
from racing.space import Point

Task = tuple[Run, Point]


class WorkerLost(NamedTuple):
    """A run that ended through no known fault of its own, and is retried.

    Attributes
    ----------
    is_node_failure
        The node was lost or pre-empted, which never counts. Other losses, such as a kill for lack
        of memory, count as a failure of the run if they recur.
    """

    reason: str
    is_node_failure: bool = False


class CompilationStatus(NamedTuple):
    """A worker's notice that numba has started or finished compiling."""

    is_compiling: bool


TaskReport = tuple[Run, Outcome | WorkerLost]


class Executor(Protocol):
    @property
    def worker_count(self) -> int:
        """The number of runs that can currently be performed at once."""

    @property
    def compiling_count(self) -> int:
        """The number of workers in which numba is compiling."""

    def set_demand(self, run_count: int) -> None:
        """Tell the executor how many runs are queued or in progress, before each wait."""

    def has_capacity(self, queue_depth: int) -> bool:
        """Return whether some worker holds fewer than ``queue_depth`` unfinished runs."""

    def submit(self, batch: Sequence[Task]) -> None:
        """Assign ``batch`` to the worker that holds the fewest runs, without blocking."""

    def wait(self, timeout: float) -> list[TaskReport]:
        """Return the finished runs, blocking about ``timeout`` seconds at most for the first."""

    def close(self) -> None:
        """Terminate the workers, whether or not they are idle."""
