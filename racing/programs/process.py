"""Running a program once, without a shell, with limits on its time and output size."""

import contextlib
import errno
import math
import os
import select
import shlex
import signal
import subprocess
import threading
import time
import weakref
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Literal

import psutil

from racing.execution.process_group import ProcessGroup
from racing.programs.secrets import Secrets, find_secrets, mask_secrets

KEPT_BYTES = 4 << 20  # of the start of each stream, and as many of its end
_EXCERPT_LENGTH = 800  # characters of each stream in a failure's message
_DRAIN_TIMEOUT = 0.25  # seconds for which children may write after the program has exited
_MAX_POLL_INTERVAL = 1.0  # with threads, CPU time grows faster than wall-clock time
_MIN_POLL_INTERVAL = 0.005  # half a tick of the kernel's CPU accounting
_TERMINATION_SIGNALS = (signal.SIGKILL, signal.SIGTERM, signal.SIGHUP, signal.SIGINT)

# Reasons why a program cannot start that are faults of the machine, not of a configuration.
MACHINE_ERRNOS = (errno.EMFILE, errno.ENFILE, errno.ENOSPC, errno.ENOMEM, errno.EAGAIN)

LimitKind = Literal["wall", "cpu"]


@dataclass(frozen=True)
class ProgramResult:
    """A program that has exited, or was killed at ``exceeded_limit``."""

    arguments: Sequence[str]
    directory: Path | None
    exit_code: int
    stdout: str
    stderr: str
    cpu_time: float
    wall_time: float
    exceeded_limit: LimitKind | None

    @property
    def was_killed_externally(self) -> bool:
        return self.exceeded_limit is None and -self.exit_code in _TERMINATION_SIGNALS

    def format_exit_status(self) -> str:
        if self.exit_code < 0:
            return f"The program was terminated by a signal: {signal.strsignal(-self.exit_code)}."
        return f"The program ended with exit code {self.exit_code}."

    def format_failure(self, cause: str, secrets: Secrets) -> str:
        """Return the end of the output, the command line and, on the last line, ``cause``."""
        secrets, lines = {**find_secrets(os.environ), **secrets}, []
        for name, text in (("stdout", self.stdout), ("stderr", self.stderr)):
            # Masked before truncation, which could leave a part of a secret.
            excerpt = mask_secrets(text, secrets).rstrip()[-_EXCERPT_LENGTH:]
            lines += [f"{name}: {line}" for line in excerpt.splitlines()[-4:]]
        return "\n".join([*lines, format_call(self.arguments, self.directory, cause, secrets)])


def format_call(
    arguments: Sequence[str], directory: Path | None, cause: str, secrets: Secrets
) -> str:
    """Return what is needed to repeat a failed call, followed by ``cause``."""
    secrets = {**find_secrets(os.environ), **secrets}
    command = shlex.join(mask_secrets(argument, secrets) for argument in arguments)
    location = os.path.abspath(directory or "")
    return f"command: {command}\ndirectory: {location}\n{mask_secrets(cause, secrets)}"


def run_program(
    arguments: Sequence[str],
    directory: Path | None,
    *,
    environment: Mapping[str, str] | None = None,
    stdin: IO[bytes] | None = None,
    wall_limit: float | None = None,
    cpu_limit: float | None = None,
) -> ProgramResult:
    """Run a program until it exits, or kill its process tree at a limit given in seconds."""
    group, start_time = _group_cache.get_group(), time.perf_counter()
    with _OutputCapture() as stdout, _OutputCapture() as stderr:
        process = subprocess.Popen(
            arguments,
            cwd=directory,
            env=environment,
            stdin=stdin or subprocess.DEVNULL,
            stdout=stdout.write_descriptor,
            stderr=stderr.write_descriptor,
            process_group=group.id,
        )
        with contextlib.closing(_ChildProcess(process, [stdout, stderr])) as child:
            exceeded_limit = child.wait(
                start_time + (wall_limit or math.inf), cpu_limit or math.inf
            )
            wall_time = time.perf_counter() - start_time
    texts = stdout.get_text(), stderr.get_text()
    return ProgramResult(
        arguments, directory, process.returncode, *texts, child.cpu_time, wall_time, exceeded_limit
    )


class _ProcessGroupCache(threading.local):
    """Reuses a process group across runs, because creating one starts a process."""

    _group: ProcessGroup | None = None

    def get_group(self) -> ProcessGroup:
        if self._group is None:
            self._group = ProcessGroup()
            self._finalizer = weakref.finalize(threading.current_thread(), self._group.kill)
        return self._group

    def kill(self, member: int | None) -> None:
        self.get_group().kill(member)
        self._finalizer.detach()
        self._group = None


_group_cache = _ProcessGroupCache()


class _OutputCapture:
    """A pipe that keeps the start and the end of its content."""

    def __init__(self) -> None:
        self.read_descriptor, self.write_descriptor = os.pipe()
        self._open_descriptors = [self.read_descriptor, self.write_descriptor]
        self._buffer, self._is_truncated = bytearray(), False

    def __enter__(self) -> "_OutputCapture":
        return self

    def __exit__(self, *error: object) -> None:
        for descriptor in self._open_descriptors:
            os.close(descriptor)

    def close_write_end(self) -> None:
        os.close(self._open_descriptors.pop())

    def read_chunk(self) -> bool:
        """Read the available bytes, and return False at the end of the stream."""
        chunk = os.read(self.read_descriptor, 1 << 16)
        self._buffer += chunk
        if len(self._buffer) > 3 * KEPT_BYTES:
            del self._buffer[KEPT_BYTES:-KEPT_BYTES]
            self._is_truncated = True
        return bool(chunk)

    def get_text(self) -> str:
        content = self._buffer
        if self._is_truncated:  # by whole lines: a truncated number would still parse
            head, tail = content[:KEPT_BYTES], content[KEPT_BYTES:]
            content = head.rpartition(b"\n")[0] + b"\n[...]\n" + tail.partition(b"\n")[2]
        return content.decode(errors="replace")


class _ChildProcess:
    """Waits until a process writes, exits or may have reached a limit."""

    def __init__(self, process: subprocess.Popen[bytes], captures: list[_OutputCapture]) -> None:
        self.cpu_time = 0.0
        self._process = process
        self._open_captures = {capture.read_descriptor: capture for capture in captures}
        self._poll = select.poll()
        for capture in captures:
            capture.close_write_end()
            self._poll.register(capture.read_descriptor, select.POLLIN)
        self._pid_descriptor: int | None = None
        with contextlib.suppress(AttributeError, OSError):  # only Linux 5.3 and later has it
            self._pid_descriptor = os.pidfd_open(process.pid)
            self._poll.register(self._pid_descriptor, select.POLLIN)

    def wait(self, deadline: float, cpu_limit: float) -> LimitKind | None:
        start_time = now = time.perf_counter()
        next_check = now + (
            min(cpu_limit, _MAX_POLL_INTERVAL) if cpu_limit < math.inf else math.inf
        )
        while True:
            timeout = min(deadline, next_check) - now
            if self._pid_descriptor is None:  # then only closed pipes indicate an exit
                timeout = min(
                    timeout, _DRAIN_TIMEOUT if self._open_captures else (now - start_time) / 20
                )
            self._read_output(min(timeout, _MAX_POLL_INTERVAL))
            if self._reap_process(os.WNOHANG):
                return None
            if (now := time.perf_counter()) >= min(deadline, next_check):
                self.cpu_time = max(self.cpu_time, _measure_tree_cpu_time(self._process.pid))
                if now >= deadline or self.cpu_time >= cpu_limit:
                    return "wall" if now >= deadline else "cpu"
                remaining = cpu_limit - self.cpu_time
                next_check = now + min(max(remaining, _MIN_POLL_INTERVAL), _MAX_POLL_INTERVAL)

    def close(self) -> None:
        """Kill the processes that have exceeded a limit or keep the pipes open."""
        if self._pid_descriptor is not None:
            self._poll.unregister(self._pid_descriptor)
            os.close(self._pid_descriptor)
        is_killed = self._process.returncode is None
        if is_killed:
            _group_cache.kill(self._process.pid)
            os.kill(self._process.pid, signal.SIGKILL)  # it may have left the group
            self._reap_process(0)
        deadline = time.perf_counter() + _DRAIN_TIMEOUT
        while self._open_captures and (remaining := deadline - time.perf_counter()) > 0:
            self._read_output(remaining)
        # An external SIGKILL may have been sent to the whole group, including its leader.
        if not is_killed and (self._open_captures or self._process.returncode == -signal.SIGKILL):
            _group_cache.kill(None)

    def _read_output(self, seconds: float) -> None:
        for descriptor, _ in self._poll.poll(1000 * max(seconds, 0)):
            if (
                descriptor in self._open_captures
                and not self._open_captures[descriptor].read_chunk()
            ):
                self._poll.unregister(descriptor)
                del self._open_captures[descriptor]

    def _reap_process(self, options: int) -> bool:
        pid, status, usage = os.wait4(self._process.pid, options)
        if pid:
            self._process.returncode = os.waitstatus_to_exitcode(status)
            self.cpu_time = max(self.cpu_time, usage.ru_utime + usage.ru_stime)
        return bool(pid)


def _measure_tree_cpu_time(pid: int) -> float:
    seconds, members = 0.0, []
    with contextlib.suppress(psutil.Error):
        root = psutil.Process(pid)
        members = [root, *root.children(recursive=True)]
    for member in members:
        with contextlib.suppress(psutil.Error):
            seconds += sum(member.cpu_times()[:4])  # its own, and that of children it has reaped
    return seconds
