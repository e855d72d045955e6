"""The parent's handle on a worker process, which is replaced when it dies or keeps failing."""

import contextlib
import json
import math
import os
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from typing import IO

from racing.errors import MachineFaultError, StudyError
from racing.execution.channel import Channel
from racing.execution.error_formatting import prepend_output
from racing.execution.executor import CompilationStatus, Task, TaskReport, WorkerLost
from racing.execution.process_group import ProcessGroup
from racing.execution.target_runner import ResourceExhausted
from racing.provenance.recorder import Dependencies, attach_dependencies
from racing.runs import Outcome, Status

# Unlike multiprocessing, a plain interpreter never executes the user's main script again.
_BOOTSTRAP_CODE = (
    "import json, sys; sys.path[:] = json.loads(sys.argv[1]); "
    "from racing.execution.worker_main import main; main(*map(int, sys.argv[2:]))"
)
_THREAD_COUNT_VARIABLES = (
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS",
    "NUMBA_NUM_THREADS",
)
_EXTERNAL_SIGNALS = ("SIGKILL", "SIGTERM", "SIGHUP", "SIGINT")
_INITIAL_FAILURE_LIMIT = 4
_FAILURE_BACKOFF_FACTOR = 4
_EXIT_TIMEOUT = 5


def get_worker_environment(cpus: int) -> dict[str, str]:
    """Return this process's environment, with a fixed hash seed and at most ``cpus`` threads."""
    environment = {"PYTHONHASHSEED": "0", **os.environ}
    for name in _THREAD_COUNT_VARIABLES:
        exported = environment.get(name, "")
        if not (exported.isdecimal() and 0 < int(exported) < cpus):
            environment[name] = str(cpus)
    return environment


@contextlib.contextmanager
def translate_startup_errors() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise MachineFaultError(
            f"Cannot start a worker process: {error}. Check the free space in TMPDIR and the "
            "limits on processes and open files. The same command then continues."
        ) from None


class Worker:
    """Performs tasks in order in a child process. A crash or a hang affects only its own run.

    After several consecutive failures, or if it has exhausted a resource, the process is replaced
    and the last run repeated, since the state of the process may be the cause.

    Parameters
    ----------
    bundle_file
        An open file that holds a bundle from `racing.execution.bundle`.
    """

    _process: subprocess.Popen[bytes]
    _channel: Channel
    _startup_dependencies: Dependencies | None
    _failure_count: int

    def __init__(self, bundle_file: IO[bytes], environment: Mapping[str, str]) -> None:
        self.tasks: deque[Task] = deque()
        self._bundle_file, self._environment = bundle_file, environment
        self._failure_limit, self._is_repeating_failure = _INITIAL_FAILURE_LIMIT, False
        self._start_process()

    def fileno(self) -> int:
        """Return a descriptor that signals new reports. It changes with the process."""
        return self._channel.socket.fileno()

    def submit(self, batch: Sequence[Task]) -> None:
        if not self.tasks:
            self._run_started_at = time.monotonic()
        self.tasks.extend(batch)
        self._channel.send(list(batch))

    def read_reports(self) -> list[TaskReport]:
        """Return the finished runs, without blocking."""
        has_exited = self._process.poll() is not None  # its children may keep the socket open
        self._channel.flush()
        messages = self._channel.receive()
        if messages is None or (has_exited and not messages):
            return self._handle_exit()
        reports: list[TaskReport] = []
        for message in messages:
            if isinstance(message, CompilationStatus):
                self.is_compiling = message.is_compiling
                continue
            self._run_started_at = time.monotonic()
            if isinstance(message, str):
                raise StudyError(f"A worker could not load the study:\n\n{message}")
            if isinstance(message, Dependencies):
                self._is_ready, self._startup_dependencies = True, message
                continue
            should_repeat = self._should_repeat(message)
            if not should_repeat:
                reports.append(self._finish_task(message))
            if should_repeat or isinstance(message, ResourceExhausted):
                self._replace_process()
                break
        return reports

    def close(self) -> None:
        self._group.kill(self._process.pid if self._process.poll() is None else None)
        self._process.kill()
        self._process.wait()
        for resource in (self._channel.socket, self._output_file, self._traceback_file):
            resource.close()

    def _finish_task(self, report: Outcome | WorkerLost) -> TaskReport:
        if isinstance(report, Outcome):
            report = attach_dependencies(report, self._startup_dependencies)
            self._is_used, self._startup_dependencies = True, None
        self.is_compiling = False
        return self.tasks.popleft()[0], report

    def _should_repeat(self, report: Outcome | WorkerLost) -> bool:
        if isinstance(report, WorkerLost):
            return self._is_used and isinstance(report, ResourceExhausted)
        has_failed = report.status is Status.FAILED
        if self._is_repeating_failure:  # the repetition shows whether replacing the process helps
            self._failure_limit = self._failure_limit * _FAILURE_BACKOFF_FACTOR if has_failed else 1
        self._failure_count = self._failure_count + 1 if has_failed else 0
        self._is_repeating_failure = self._is_used and self._failure_count >= self._failure_limit
        return self._is_repeating_failure

    def _start_process(self) -> None:
        self._is_ready = self._is_used = self.is_compiling = False
        self._startup_dependencies = None
        self._failure_count, self._run_started_at = 0, time.monotonic()
        with translate_startup_errors():
            parent_socket, child_socket = socket.socketpair()
            parent_socket.setblocking(False)
            self._channel = Channel(parent_socket)
            self._output_file = tempfile.TemporaryFile("a+b")  # noqa: SIM115
            self._traceback_file = tempfile.TemporaryFile("a+b")  # noqa: SIM115
            self._group = ProcessGroup()
            descriptors = [
                f.fileno() for f in (child_socket, self._bundle_file, self._traceback_file)
            ]
            import_path = json.dumps(list(map(os.path.abspath, sys.path)))
            arguments = ["-P", "-u", "-c", _BOOTSTRAP_CODE, import_path, *map(str, descriptors)]
            with child_socket:
                self._process = subprocess.Popen(
                    [sys.executable, *arguments],
                    stdin=subprocess.DEVNULL,
                    stdout=self._output_file,
                    stderr=self._output_file,
                    pass_fds=descriptors,
                    env=self._environment,
                    process_group=self._group.id,
                )

    def _replace_process(self) -> None:
        self.close()
        self._start_process()
        self._channel.send(list(self.tasks))

    def _handle_exit(self) -> list[TaskReport]:
        report = self._describe_exit()
        if not self._is_ready and isinstance(report, Outcome):
            raise StudyError(f"A worker could not start:\n\n{report.message}")
        reports = [self._finish_task(report)] if self.tasks else []
        self._is_repeating_failure = False
        self._replace_process()
        return reports

    def _describe_exit(self) -> Outcome | WorkerLost:
        try:
            code = self._process.wait(_EXIT_TIMEOUT)
        except subprocess.TimeoutExpired:
            return WorkerLost("The worker closed its connection.")
        status = Status.FAILED
        if os.fstat(self._traceback_file.fileno()).st_size:
            status, reason = Status.TIMED_OUT, "The run was terminated at its time limit."
            reason = prepend_output(self._traceback_file.fileno(), reason)
        elif names := [name for name in _EXTERNAL_SIGNALS if signal.Signals[name] == -code]:
            return WorkerLost(f"The worker was killed by {names[0]}, perhaps for lack of memory.")
        elif code < 0:
            reason = f"The run crashed: {signal.strsignal(-code)}."
        else:
            reason = f"The run ended its process with exit status {code}."
        elapsed = time.monotonic() - self._run_started_at
        message = prepend_output(self._output_file.fileno(), reason)
        return Outcome(status, math.nan, elapsed, message, elapsed)
