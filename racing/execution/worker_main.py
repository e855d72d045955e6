"""The entry point of a worker process."""

import contextlib
import faulthandler
import mmap
import os
import socket
import sys
import threading
import time
from pathlib import Path

from racing.errors import RacingError
from racing.execution.bundle import unpack_runner
from racing.execution.channel import Channel
from racing.execution.error_formatting import format_exception, prepend_output
from racing.execution.executor import CompilationStatus
from racing.execution.target_runner import ResourceExhausted
from racing.execution.watchdog import is_compiling
from racing.provenance.recorder import Dependencies, DependencyRecorder, attach_dependencies
from racing.runs import Outcome, Status

_STDOUT = 1  # a file, which the parent reads after a crash
_COMPILATION_POLL_INTERVAL = 0.5


def main(socket_descriptor: int, bundle_descriptor: int, traceback_descriptor: int) -> None:
    """Send an error text or the dependencies of loading, and then one report for each task."""
    faulthandler.enable()
    with contextlib.suppress(OSError):  # Linux's OOM killer should prefer a worker to the driver
        Path("/proc/self/oom_score_adj").write_text("800")
    for descriptor in (socket_descriptor, bundle_descriptor, traceback_descriptor):
        os.set_inheritable(descriptor, False)
    channel, recorder = Channel(socket.socket(fileno=socket_descriptor)), DependencyRecorder()
    try:
        with mmap.mmap(bundle_descriptor, 0, access=mmap.ACCESS_READ) as bundle, recorder:
            runner = unpack_runner(bundle)
    except Exception as error:
        channel.send(str(error) if isinstance(error, RacingError) else format_exception(error))
        return
    os.ftruncate(_STDOUT, 0)
    channel.send(recorder.take_dependencies(runner.path_map) or Dependencies({}, set()))
    stopwatch = runner.create_stopwatch(traceback_descriptor)
    if "numba" in sys.modules:
        arguments = channel, threading.get_ident()
        threading.Thread(target=_report_compilation, args=arguments, daemon=True).start()
    while (batches := channel.receive()) is not None:
        for run, point in (task for batch in batches for task in batch):
            with recorder:
                report = runner.perform_run(run, point, stopwatch)
            if isinstance(report, Outcome):
                dependencies = recorder.take_dependencies(runner.path_map)
                report = attach_dependencies(_take_output(report), dependencies)
            channel.send(report)
            if isinstance(report, ResourceExhausted):
                return  # the parent starts a new process for the remaining tasks


def _report_compilation(channel: Channel, thread_id: int) -> None:
    status = CompilationStatus(False)
    while True:
        time.sleep(_COMPILATION_POLL_INTERVAL)
        if is_compiling(thread_id) != status.is_compiling:
            status = CompilationStatus(not status.is_compiling)
            channel.send(status)


def _take_output(outcome: Outcome) -> Outcome:
    """Clear the captured output, after adding it to the message of an unsuccessful run."""
    if os.lseek(_STDOUT, 0, os.SEEK_END):
        if outcome.status is not Status.OK:
            outcome = outcome._replace(message=prepend_output(_STDOUT, outcome.message))
        os.ftruncate(_STDOUT, 0)
    return outcome
