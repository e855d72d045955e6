"""Calling the target for one run, in the same way under every executor."""

import dataclasses
import errno
import math
import os
import sys
import time
import traceback
from collections.abc import Mapping
from typing import Any, NoReturn, Self

from racing.budget import CpuTime
from racing.errors import ProgramKilledError
from racing.execution.error_formatting import format_exception, shorten_message
from racing.execution.executor import WorkerLost
from racing.execution.isolation import ArgumentIsolator
from racing.execution.metrics import (
    InvalidReturnError,
    convert_returned_value,
    describe_invalid_metric,
)
from racing.execution.watchdog import Stopwatch, Watchdog
from racing.experiment import Experiment
from racing.runs import COST, Outcome, Run, RunInfo, Status
from racing.space import Point

_GRACE_PERIOD = 2.0  # seconds for a target that enforces its own limits to return
_BOUND_TOLERANCE = 0.01  # solvers stop slightly before the bound that they are given
_RESOURCE_ERRNOS = {errno.EMFILE, errno.ENFILE, errno.ENOSPC, errno.EDQUOT, errno.ENOMEM}
_SPAWN_FUNCTIONS = {"fork", "_fork_exec", "posix_spawn", "posix_spawnp"}


class ResourceExhausted(WorkerLost):
    """The run lacked descriptors, processes, disk space or memory, which may have been leaked."""


class TargetRunner:
    """Performs the runs of an experiment in this process.

    Attributes
    ----------
    path_map
        On a cluster node, the sender's directory for each directory of shipped files.
    """

    def __init__(self, experiment: Experiment) -> None:
        self.experiment = experiment
        self.path_map: Mapping[str, str] = {}
        self._cutoff, self._metric = experiment.cutoff, experiment.objective.metric
        self._measures_cpu_time = isinstance(experiment.budget, CpuTime)
        self._hard_timeout = _compute_hard_timeout(experiment)
        self._loaded_instances: dict[int, Any] = {}
        self._isolator = ArgumentIsolator()

    @classmethod
    def from_experiment(cls, experiment: Experiment) -> Self:
        return cls(strip_driver_fields(experiment))

    def create_stopwatch(self, traceback_descriptor: int | None = None) -> Stopwatch:
        """Return the stopwatch for `perform_run`. The parameter is that of `Watchdog`."""
        return Stopwatch() if self._hard_timeout is None else Watchdog(traceback_descriptor)

    def perform_run(self, run: Run, point: Point, stopwatch: Stopwatch) -> Outcome | WorkerLost:
        process_id, elapsed, seconds = os.getpid(), 0.0, 0.0
        try:
            arguments = self._get_config(point), self._get_instance(run.instance_index), run.seed
            keywords = {"run": self._describe_run(run)} if self.experiment.takes_run_info else {}
            cpu_time = _read_cpu_time() if self._measures_cpu_time else 0.0
            stopwatch.start(self._hard_timeout)
            try:
                returned = self.experiment.target(*arguments, **keywords)
            except BaseException as error:
                if os.getpid() != process_id:
                    _exit_forked_child(error)
                raise
            else:
                if os.getpid() != process_id:
                    _exit_forked_child(SystemExit())
            finally:
                elapsed = stopwatch.stop()
                seconds = _read_cpu_time() - cpu_time if self._measures_cpu_time else elapsed
                self._isolator.check_mutations()
            return self._classify_outcome(run, convert_returned_value(returned), elapsed, seconds)
        except InvalidReturnError as error:
            message = shorten_message(str(error))
        except (Exception, SystemExit) as error:
            if (loss := _find_machine_fault(error)) is not None:
                return loss
            message = format_exception(error)
        return Outcome(Status.FAILED, math.nan, seconds, message, elapsed)

    def _get_config(self, point: Point) -> dict[str, Any]:
        provide = self._isolator.provide
        return {name: provide(value) for name, value in self.experiment.get_config(point).items()}

    def _get_instance(self, index: int) -> Any:
        instances, load = self.experiment.instances, self.experiment.load
        if load is None:
            return self._isolator.provide(instances[index])
        if index not in self._loaded_instances:
            self._loaded_instances[index] = load(instances[index])
        return self._isolator.provide(self._loaded_instances[index], is_loaded=True)

    def _describe_run(self, run: Run) -> RunInfo:
        bound = run.bound or self._cutoff
        return RunInfo(run.config_id, run.instance_index, bound, self.experiment.timeout)

    def _classify_outcome(
        self, run: Run, outcome: Outcome, elapsed: float, measured_seconds: float
    ) -> Outcome:
        status, cost, seconds, message, _, metrics = outcome
        value, timeout = outcome.get_value(self._metric), self.experiment.timeout
        bound = run.bound or self._cutoff
        if status is Status.OK:
            if timeout is not None and elapsed > timeout:
                status, message = Status.TIMED_OUT, f"The run took over {timeout:g} s."
            elif bound is not None and value >= (1 - _BOUND_TOLERANCE) * bound:
                status = Status.CAPPED
            elif not math.isfinite(value):
                status, message = Status.FAILED, describe_invalid_metric(outcome, self._metric)
                cost = cost if math.isfinite(cost) else math.nan
        if status is Status.CAPPED and bound is not None and self._cutoff is not None:
            value = bound
            if self._metric == COST:
                cost = bound
            else:
                metrics = {**(metrics or {}), self._metric: bound}
            if bound >= (1 - _BOUND_TOLERANCE) * self._cutoff:
                status, message = Status.TIMED_OUT, "The run reached the cut-off."
        if not 0 <= seconds < math.inf:
            is_time = bound is not None and self._metric == COST  # a metric may count effort
            seconds = value if is_time and 0 <= value < math.inf else measured_seconds
        return Outcome(
            status, cost, seconds, message and shorten_message(message), elapsed, metrics
        )


def strip_driver_fields(experiment: Experiment) -> Experiment:
    """Return the experiment without what only the driver uses, which need not be picklable."""
    return dataclasses.replace(experiment, method=None, evaluator=None)


def _compute_hard_timeout(experiment: Experiment) -> float | None:
    """Return the wall-clock seconds after which a run's process is terminated."""
    if experiment.timeout is not None:
        return experiment.timeout + _GRACE_PERIOD * experiment.takes_run_info
    return None if experiment.cutoff is None else 2 * (experiment.cutoff + _GRACE_PERIOD)


def _read_cpu_time() -> float:
    """Return the CPU seconds of this process and of its terminated children."""
    times = os.times()
    return time.process_time() + times.children_user + times.children_system


def _find_machine_fault(error: BaseException) -> WorkerLost | None:
    if isinstance(error, ProgramKilledError):
        return WorkerLost(shorten_message(str(error)))
    for cause in (error, error.__cause__, error.__context__):
        if isinstance(cause, OSError) and _is_resource_error(cause):
            return ResourceExhausted(shorten_message(f"{type(cause).__name__}: {cause}."))
    return None


def _is_resource_error(error: OSError) -> bool:
    if error.errno != errno.EAGAIN:
        return error.errno in _RESOURCE_ERRNOS
    # Non-blocking I/O raises EAGAIN too. Only where a process starts does it mean their limit.
    frames = traceback.walk_tb(error.__traceback__)
    return any(_SPAWN_FUNCTIONS.intersection(frame.f_code.co_names) for frame, _ in frames)


def _exit_forked_child(error: BaseException) -> NoReturn:
    """Exit a child that the target forked, which would otherwise report runs as the worker."""
    try:
        if not isinstance(error, SystemExit):
            traceback.print_exception(error)
        sys.stdout.flush()
    finally:
        code = (error.code or 0) if isinstance(error, SystemExit) else 1
        os._exit(code if isinstance(code, int) else 1)
