"""Timing a run, and enforcing its timeout, also inside compiled code."""

import faulthandler
import sys
import threading
import time
from collections.abc import Iterator
from types import FrameType

_SAMPLE_INTERVAL = 0.02
_COMPILATION_MARGIN = 1.0  # seconds added to the deadline, in case the next sample is late
_MAX_EXCLUDED_SECONDS = 600.0
_MAX_TIMER_SECONDS = 1e9  # a cut-off may count steps, and exceed what the timer can hold
_COMPILER_FUNCTIONS = frozenset({"_compile_for_args", "compile"})  # also while it awaits its cache


class Stopwatch:
    """Measures the wall-clock time of runs that have no timeout."""

    def start(self, timeout: float | None) -> None:
        self._started_at = time.perf_counter()

    def stop(self) -> float:
        """Return the seconds that count against the run."""
        return time.perf_counter() - self._started_at

    def close(self) -> None:
        pass


class Watchdog(Stopwatch):
    """A stopwatch that excludes compiling and importing, and exits the process at the timeout.

    It uses ``faulthandler``, whose timer does not need the GIL.

    Parameters
    ----------
    traceback_descriptor
        Receives the stack at the timeout. If it is None, the timeout is not enforced.
    """

    def __init__(self, traceback_descriptor: int | None) -> None:
        self._descriptor = traceback_descriptor
        self._thread_id = threading.get_ident()
        self._lock = threading.Lock()
        self._closed = threading.Event()
        self._timeout: float | None = None
        self._started_at = self._sampled_at = self._excluded_seconds = 0.0
        threading.Thread(target=self._sample_stacks, daemon=True).start()

    def start(self, timeout: float | None) -> None:
        with self._lock:
            self._timeout, self._excluded_seconds = timeout, 0.0
            self._set_timer((timeout or 0) + 5 * _SAMPLE_INTERVAL)
            self._started_at = self._sampled_at = time.perf_counter()

    def stop(self) -> float:
        elapsed = time.perf_counter() - self._started_at
        with self._lock:
            self._timeout = None
            if self._descriptor is not None:
                faulthandler.cancel_dump_traceback_later()
            return max(elapsed - self._excluded_seconds, 0)

    def close(self) -> None:
        self._closed.set()

    def _set_timer(self, seconds: float) -> None:
        if self._descriptor is not None:
            seconds = min(seconds, _MAX_TIMER_SECONDS)
            faulthandler.dump_traceback_later(seconds, file=self._descriptor, exit=True)

    def _sample_stacks(self) -> None:
        was_excluded = False
        while not self._closed.wait(_SAMPLE_INTERVAL):
            with self._lock:
                if self._timeout is None or self._excluded_seconds > _MAX_EXCLUDED_SECONDS:
                    continue
                now = time.perf_counter()
                is_excluded = is_compiling(self._thread_id) or _is_importing(self._thread_id)
                if is_excluded or was_excluded:
                    self._excluded_seconds += min(now - self._sampled_at, _COMPILATION_MARGIN)
                    remaining = self._timeout - (now - self._started_at - self._excluded_seconds)
                    self._set_timer(max(remaining, 0) + _COMPILATION_MARGIN)
                self._sampled_at, was_excluded = now, is_excluded


def is_compiling(thread_id: int) -> bool:
    """Return whether the thread is in a run, and in numba's compiler."""
    return any(
        frame.f_code.co_name in _COMPILER_FUNCTIONS
        and frame.f_globals.get("__name__") == "numba.core.dispatcher"
        for frame in _iterate_run_frames(thread_id)
    )


def _is_importing(thread_id: int) -> bool:
    return any(frame.f_code.co_name == "_find_and_load" for frame in _iterate_run_frames(thread_id))


def _iterate_run_frames(thread_id: int) -> Iterator[FrameType]:
    frame = sys._current_frames().get(thread_id)
    while frame is not None and frame.f_code.co_name != "perform_run":
        yield frame
        frame = frame.f_back
