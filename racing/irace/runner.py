"""irace's protocols for the target-runner and the target-evaluator."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from racing.errors import RacingError, StudyError, format_suggestion
from racing.formats.instances import ScenarioInstance
from racing.formats.lines import split_words
from racing.formats.runner import FailureFactory, ScenarioRunner, Script
from racing.irace.parameters import format_switches
from racing.irace.r_values import convert_to_number, format_fixed_notation
from racing.programs.process import ProgramResult, run_program
from racing.runs import Outcome, Run, RunInfo, Status

CMDLINE = "{configurationID} {instanceID} {seed} {instance} {bound} {targetRunnerArgs}"

_PLACEHOLDER = re.compile(r"(?<!\$)\{(\w+)\}")
_PLACEHOLDER_NAMES = (*_PLACEHOLDER.findall(CMDLINE), "targetRunner")
_INFINITY = re.compile(r"[+-]?inf(inity)?", re.IGNORECASE)


@dataclass(frozen=True, kw_only=True)
class IraceRunner(ScenarioRunner):
    """The target of an irace scenario.

    Attributes
    ----------
    cmdline
        The words of ``targetCmdline``, as `read_cmdline` gives them.
    switch_texts
        The text before each parameter's value.
    train_count
        The number of training instances.
    bound_max, bound_digits
        The bound of a run that is not capped, if there is one, and the precision of caps.
    min_time
        If set, the runner must print its time, and shorter times are raised to this.
    prints_cost
        False if an evaluator gives the costs.
    """

    cmdline: tuple[str, ...]
    switch_texts: Mapping[str, str]
    train_count: int
    bound_max: float | None = None
    bound_digits: int = 0
    min_time: float | None = None
    prints_cost: bool = True

    def check_parameters(self, parameters: Mapping[str, bool]) -> None:
        for name in parameters:
            if name not in self.switch_texts:
                raise StudyError(f"The parameter file has no switch for {name!r}.")

    def format_switches(self, config: Mapping[str, Any]) -> list[str]:
        return format_switches(config, self.switch_texts)

    def get_fingerprint_state(self) -> list[Any]:
        limits = [self.bound_max, self.bound_digits, self.min_time]
        return [self.script, self.cmdline, dict(self.switch_texts), limits]

    def _format_arguments(
        self, config: Mapping[str, Any], instance: ScenarioInstance, seed: int, run: RunInfo
    ) -> list[str]:
        values = {
            "configurationID": [str(run.config_id + 1)],
            "instanceID": [format_instance_id(run.instance_index, self.train_count)],
            "seed": [str(seed)],
            "instance": instance.arguments,
            "bound": self._format_bound(run.bound),
            "targetRunnerArgs": self.format_switches(config),
            "targetRunner": [str(self.script.path)],
        }
        words = [word for template in self.cmdline for word in _format_word(template, values)]
        return [*self.script.launcher, *words]

    def _format_bound(self, cap: float | None) -> list[str]:
        if self.bound_max is None:
            return []
        scale = 10**self.bound_digits
        rounded = math.ceil(round(cap * scale, 6)) / scale if cap else math.inf
        return [format_fixed_notation(min(max(rounded, 1 / scale), self.bound_max))]

    def _read_outcome(self, result: ProgramResult, create_failure: FailureFactory) -> Outcome:
        if result.exit_code:
            return create_failure(result.format_exit_status())
        fields = ["cost"] * self.prints_cost + ["time"]
        required_count = len(fields) - (self.min_time is None)
        numbers = _parse_numbers(result, required_count)
        if self.prints_cost and numbers and math.isinf(numbers[0]):
            return create_failure(
                "The runner rejected the configuration with Inf.", Status.REJECTED
            )
        if numbers is None or not required_count <= len(numbers) <= len(fields):
            expected = " ".join(f if i < required_count else f"[{f}]" for i, f in enumerate(fields))
            return create_failure(f"The runner must print '{expected}' and nothing else.")
        printed = dict(zip(fields, numbers, strict=False))
        seconds = printed.get("time", result.cpu_time)
        if not 0 <= seconds < math.inf:
            return create_failure("The time that the runner printed is negative or infinite.")
        cost = printed.pop("cost", 0.0)  # the evaluator replaces the 0
        return Outcome(Status.OK, cost, max(seconds, self.min_time or 0), metrics=printed or None)


@dataclass(frozen=True)
class IraceEvaluator:
    """Calls the target-evaluator for the cost of each run of a complete row."""

    script: Script
    train_count: int
    timeout: float | None = None

    def __call__(
        self, runs: Sequence[Run], outcomes: Sequence[Outcome], instance: ScenarioInstance
    ) -> list[float]:
        row_arguments = [str(len(runs)), *(str(run.config_id + 1) for run in runs)]
        return [self._evaluate_run(run, instance, row_arguments) for run in runs]

    def _evaluate_run(
        self, run: Run, instance: ScenarioInstance, row_arguments: list[str]
    ) -> float:
        script = self.script
        ids = [str(run.config_id + 1), format_instance_id(run.instance_index, self.train_count)]
        arguments = [*script.command, *ids, str(run.seed)]
        arguments += [*instance.arguments, *row_arguments]
        try:
            result = run_program(arguments, script.directory, wall_limit=self.timeout)
        except OSError as error:
            raise RacingError(f"The evaluator {script.path} cannot start: {error}.") from None
        if result.exceeded_limit:
            cause = f"It exceeded targetRunnerTimeout={self.timeout:g} s."
        elif result.exit_code:
            cause = result.format_exit_status()
        elif (numbers := _parse_numbers(result, 1)) and len(numbers) <= 2:
            return numbers[0]
        else:
            cause = "It must print 'cost [time]' and nothing else."
        raise RacingError(
            f"The evaluator failed.\n{result.format_failure(cause, dict(instance.secrets))}"
        )


def read_cmdline(text: str) -> tuple[str, ...]:
    """Split ``targetCmdline``, with the runner first unless it has a placeholder."""
    names = _PLACEHOLDER.findall(text)
    for name in names:
        if name not in _PLACEHOLDER_NAMES:
            hint = format_suggestion(name[:100], _PLACEHOLDER_NAMES)
            raise StudyError(f"{{{name}}} is not a placeholder.{hint}")
    if "targetRunnerArgs" not in names:
        raise StudyError("Without {targetRunnerArgs} the runner would get no parameter.")
    return (*["{targetRunner}"] * ("targetRunner" not in names), *split_words(text))


def format_instance_id(index: int, train_count: int) -> str:
    return str(index + 1) if index < train_count else f"{index - train_count + 1}t"


def _format_word(template: str, values: Mapping[str, list[str]]) -> list[str]:
    """Substitute placeholders. A value of several words splits the word, as in a shell."""
    pieces = _PLACEHOLDER.split(template)
    if pieces[::2] == ["", ""]:
        return values[pieces[1]]
    pieces[1::2] = ["\0".join(values[name]) for name in pieces[1::2]]
    return "".join(pieces).split("\0")


def _parse_numbers(result: ProgramResult, required_count: int) -> list[float] | None:
    """Read stderr only if stdout has too few words, so that warnings are ignored."""
    words = result.stdout.split(maxsplit=3)
    if len(words) < required_count:
        words += result.stderr.split(maxsplit=3)
    numbers = [math.inf if _INFINITY.fullmatch(word) else convert_to_number(word) for word in words]
    return None if None in numbers else [number for number in numbers if number is not None]
