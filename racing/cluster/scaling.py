"""How many actors to hold and to request on a shared or autoscaling cluster."""

import math
from collections import deque
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

_MIN_REQUEST_LIMIT = 16


@dataclass
class ActorState:
    """``changed_at`` is the time of the request or, once the actor runs, of its last reply."""

    changed_at: float
    is_running: bool = False
    call_count: int = 0  # unanswered calls


class ScalingDecision(NamedTuple):
    request_count: int
    released_ids: list[int]


class ScalingPolicy:
    """Requests an actor for each waiting run. Unplaced actors are what an autoscaler reacts to.

    The demand is its maximum over a third of ``idle_timeout``, because a race's queue empties and
    refills far more often than an actor can start.
    """

    def __init__(self, max_workers: int | None, idle_timeout: float) -> None:
        self._max_workers = max_workers or math.inf
        self._idle_timeout, self._window = idle_timeout, idle_timeout / 3
        self._samples: deque[tuple[float, int]] = deque()

    def record_demand(self, run_count: int, now: float) -> None:
        self._samples.append((now, run_count))

    def decide_scaling(
        self, actors: Mapping[int, ActorState], free_count: int, now: float
    ) -> ScalingDecision:
        """Decide, given the actors, oldest first, and how many more fit into free resources."""
        running = {key: actor for key, actor in actors.items() if actor.is_running}
        pending_ids = [key for key in actors if key not in running]
        waiting_count = max(self._get_peak_demand(now) - len(running), 0)
        # The limit keeps a queue of a million runs from becoming a million actors.
        needed_count = min(waiting_count, max(len(running), _MIN_REQUEST_LIMIT))
        # Free resources are taken beyond the demand, since speculative runs can use them.
        pending_target = max(needed_count, free_count) if waiting_count else 0
        request_count = min(pending_target - len(pending_ids), self._max_workers - len(actors))
        released_ids = [
            key
            for key in pending_ids[pending_target:]
            if now > actors[key].changed_at + self._window  # a newer one may just be starting
        ]
        released_ids += (
            key
            for key, actor in running.items()
            if not actor.call_count and now > actor.changed_at + self._idle_timeout
        )
        return ScalingDecision(int(max(request_count, 0)), released_ids)

    def _get_peak_demand(self, now: float) -> int:
        while self._samples and self._samples[0][0] < now - self._window:
            self._samples.popleft()
        return max((run_count for _, run_count in self._samples), default=0)


def count_fitting_workers(resources: Mapping[str, float], cpus: int, gpus: float) -> int:
    """Return how many workers fit into Ray resources. A fraction cannot span two GPUs."""
    count = int(resources.get("CPU", 0) // cpus)
    if not gpus:
        return count
    gpu_count = resources.get("GPU", 0)
    return min(count, int(gpu_count // gpus if gpus >= 1 else gpu_count * int(1 / gpus)))
