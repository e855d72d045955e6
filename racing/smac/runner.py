"""The wrapper protocols of SMAC and of AClib 2."""

import json
import math
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from racing.formats.instances import ScenarioInstance
from racing.formats.lines import parse_number
from racing.formats.runner import FailureFactory, ScenarioRunner
from racing.programs.process import ProgramResult
from racing.runs import Outcome, RunInfo, Status

UNLIMITED = 2**31 - 1

_RESULT_LINE = re.compile(
    r"^[ \t]*(?:Final )?Result (?:for|of) (?:this algorithm run|this wrapper|ParamILS|SMAC|HAL)"
    r"[ \t]*:[ \t]*(.*)",
    re.MULTILINE | re.IGNORECASE,
)
_SOLVED = ("SAT", "UNSAT", "SUCCESS", "SATISFIABLE", "UNSATISFIABLE")
_CRASHED = ("CRASHED", "MEMOUT")


@dataclass(frozen=True, kw_only=True)
class SmacRunner(ScenarioRunner):
    """The target of a SMAC scenario. It reads the results of either protocol.

    Attributes
    ----------
    uses_aclib_call
        Pass named options, as AClib 2 does, instead of positional arguments.
    minimizes_runtime
        The cost is the reported runtime instead of the reported quality.
    """

    uses_aclib_call: bool
    minimizes_runtime: bool
    deterministic: bool
    cutoff: float | None
    cutoff_length: int

    def check_parameters(self, parameters: Mapping[str, bool]) -> None:
        """Accept all: every parameter is passed by its name."""

    def format_switches(self, config: Mapping[str, Any]) -> list[str]:
        return [word for name, value in config.items() for word in (f"-{name}", str(value))]

    def get_fingerprint_state(self) -> list[Any]:
        flags = [self.uses_aclib_call, self.minimizes_runtime, self.deterministic]
        return [self.script, flags, self.cutoff, self.cutoff_length]

    def _format_arguments(
        self, config: Mapping[str, Any], instance: ScenarioInstance, seed: int, run: RunInfo
    ) -> list[str]:
        name, info, *_ = *instance.arguments, "0"
        cutoff = str(float(run.bound or self.cutoff or UNLIMITED))
        seed = -1 if self.deterministic else seed if instance.seed is None else instance.seed
        if self.uses_aclib_call:
            words = ["--instance", name, "--cutoff", cutoff, "--seed", str(seed), "--config"]
        else:
            words = [name, info, cutoff, str(self.cutoff_length), str(seed)]
        return [*self.script.command, *words, *self.format_switches(config)]

    def _read_outcome(self, result: ProgramResult, create_failure: FailureFactory) -> Outcome:
        try:
            status, runtime, quality = _parse_result(result.stdout)
        except ValueError as error:
            return create_failure(f"{error} {result.format_exit_status()}")
        # A wrapper may report 0 or -1, with which a CPU budget would never end.
        seconds = max(runtime or 0, result.cpu_time)
        if status not in (*_SOLVED, "TIMEOUT"):
            is_penalized = self.minimizes_runtime and status in _CRASHED
            failure = create_failure(
                f"The wrapper reported {status}.",
                Status.TIMED_OUT if is_penalized else Status.FAILED,
            )
            return failure._replace(time=seconds)
        other_name, other = ("quality", quality) if self.minimizes_runtime else ("time", runtime)
        metrics: dict[str, float | str] = {"answer": status}
        if other is not None:
            metrics[other_name] = other
        if not self.minimizes_runtime:
            if quality is None:
                return create_failure("The reported quality is not a finite number.")
            return Outcome(Status.OK, quality, seconds, metrics=metrics)
        if status == "TIMEOUT":
            return Outcome(Status.CAPPED, math.nan, seconds, metrics=metrics)
        if runtime is None or runtime < 0:
            return create_failure("The reported runtime is negative or not a finite number.")
        return Outcome(Status.OK, runtime, seconds, metrics=metrics)


def _parse_result(output: str) -> tuple[str, float | None, float | None]:
    """Return the status, runtime and quality. AClib's JSON precedes a less precise SMAC line."""
    results = _RESULT_LINE.findall(output)
    if objects := [text for text in results if text.startswith("{")]:
        try:
            values = json.loads(objects[-1])
        except ValueError as error:
            raise ValueError(f"The result is not valid JSON: {error}.") from None
        fields = [str(values.get(key)) for key in ("status", "runtime", "runlength", "cost")]
    elif not results or len(fields := results[-1].split(",")) < 5:
        raise ValueError(
            "The wrapper must print "
            "'Result of this algorithm run: STATUS, runtime, runlength, quality, seed'."
        )
    elif len({tuple(text.replace(" ", "").split(",")[:4]) for text in results}) > 1:
        raise ValueError(f"The wrapper printed {len(results)} result lines that differ.")
    if (status := fields[0].strip().upper()) not in (*_SOLVED, *_CRASHED, "TIMEOUT", "ABORT"):
        raise ValueError(f"The wrapper reported the unknown status {status[:40]!r}.")
    return status, parse_number(fields[1].strip()), parse_number(fields[3].strip())
