"""Child processes that cannot outlive this process."""

import contextlib
import os
import signal
import subprocess

import psutil


class ProcessGroup:
    """A process group that is killed as a whole when this process ends, even by SIGKILL.

    Its leader is a shell that reads from a pipe, and kills the group when the pipe closes.
    Start members with ``subprocess.Popen(..., process_group=group.id)``.
    """

    def __init__(self) -> None:
        self._leader = subprocess.Popen(
            ["/bin/sh", "-c", "trap '' HUP INT TERM; read line; kill -s KILL 0"],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            process_group=0,
        )
        self.id = self._leader.pid

    def kill(self, member: int | None = None) -> None:
        """Kill the group, and any descendants of a live ``member`` that have left it."""
        descendants: list[psutil.Process] = []
        with contextlib.suppress(psutil.Error):
            descendants = psutil.Process(member).children(recursive=True) if member else []
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(self.id, signal.SIGKILL)
        for descendant in descendants:
            with contextlib.suppress(ProcessLookupError, PermissionError):
                if os.getpgid(descendant.pid) == descendant.pid:  # as for a Command's program
                    os.killpg(descendant.pid, signal.SIGKILL)
            with contextlib.suppress(psutil.Error):
                descendant.kill()
        self._leader.communicate()
