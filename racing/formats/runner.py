"""Calling a scenario's program, whatever its protocol."""

import abc
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from racing.errors import ProgramKilledError
from racing.formats.instances import ScenarioInstance
from racing.programs.files import find_referenced_programs
from racing.programs.process import MACHINE_ERRNOS, ProgramResult, format_call, run_program
from racing.programs.secrets import Secrets
from racing.provenance.digest import compute_file_digest
from racing.runs import Outcome, RunInfo, Status

TIMEOUT_MARGIN = 2.0

# Takes a cause and optionally a status, and adds the call and its output to the message.
FailureFactory = Callable[..., Outcome]


@dataclass(frozen=True)
class Script:
    """A user's program, the fixed words before and after it, and its working directory."""

    launcher: tuple[str, ...]
    path: Path
    directory: Path
    arguments: tuple[str, ...] = ()

    @property
    def command(self) -> list[str]:
        return [*self.launcher, str(self.path), *self.arguments]

    def files(self) -> list[Path]:
        referenced = find_referenced_programs(self.command, self.directory)
        return list(dict.fromkeys([self.path, *referenced]))

    def get_fingerprint_state(self) -> list[Any]:
        return [
            list(map(os.path.basename, self.launcher)),
            list(map(compute_file_digest, self.files())),
            *self.arguments,
        ]


@dataclass(frozen=True, kw_only=True)
class ScenarioRunner(abc.ABC):
    """The target of a scenario. A subclass formats the arguments and reads the output.

    Attributes
    ----------
    timeout
        Wall-clock seconds for each attempt.
    inputs
        The scenario's own files and instances.
    """

    script: Script
    retries: int = 0
    timeout: float | None = None
    inputs: Sequence[Path | Script | ScenarioInstance] = ()

    def __call__(
        self, config: Mapping[str, Any], instance: ScenarioInstance, seed: int, *, run: RunInfo
    ) -> Outcome:
        arguments, secrets = (
            self._format_arguments(config, instance, seed, run),
            dict(instance.secrets),
        )
        failed_seconds = 0.0
        for _ in range(1 + self.retries):
            try:
                result = run_program(arguments, self.script.directory, wall_limit=self.timeout)
            except OSError as error:
                if error.errno in MACHINE_ERRNOS:
                    raise
                cause = f"The runner cannot start: {error}."
                message = format_call(arguments, self.script.directory, cause, secrets)
                return Outcome(Status.FAILED, message=message)
            outcome = self._classify_result(result, secrets)
            if outcome.status in (Status.OK, Status.CAPPED, Status.REJECTED):
                return outcome
            failed_seconds += outcome.time
        if result.was_killed_externally:
            raise ProgramKilledError(outcome.message)
        return outcome._replace(time=failed_seconds)

    @property
    def total_timeout(self) -> float | None:
        """The study's timeout, which covers all attempts."""
        return self.timeout and (1 + self.retries) * (self.timeout + TIMEOUT_MARGIN)

    def files(self) -> list[Path]:
        """Return every file that the scenario is known to need."""
        groups = ([i] if isinstance(i, Path) else i.files() for i in (self.script, *self.inputs))
        return list(dict.fromkeys(Path(os.path.abspath(f)) for group in groups for f in group))

    def _classify_result(self, result: ProgramResult, secrets: Secrets) -> Outcome:
        def create_failure(cause: str, status: Status = Status.FAILED) -> Outcome:
            message = result.format_failure(cause, secrets)
            return Outcome(status, time=result.cpu_time, message=message)

        if result.exceeded_limit:
            return create_failure(
                f"The run exceeded its timeout of {self.timeout:g} s.", Status.TIMED_OUT
            )
        return self._read_outcome(result, create_failure)

    @abc.abstractmethod
    def _format_arguments(
        self, config: Mapping[str, Any], instance: ScenarioInstance, seed: int, run: RunInfo
    ) -> list[str]: ...

    @abc.abstractmethod
    def _read_outcome(self, result: ProgramResult, create_failure: FailureFactory) -> Outcome: ...
