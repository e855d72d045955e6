"""A program as the target of a study."""

import contextlib
import math
import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from types import EllipsisType
from typing import Any, Literal

from racing.errors import ProgramKilledError, StudyError
from racing.execution.metrics import MAX_TEXT_LENGTH
from racing.programs.files import find_program, find_referenced_programs, list_files
from racing.programs.metrics import CPU_TIME, WALL_TIME, MetricReader, MetricSource
from racing.programs.process import MACHINE_ERRNOS, ProgramResult, format_call, run_program
from racing.programs.secrets import find_embedded_secrets, find_secrets, mask_secrets
from racing.programs.template import Argument, ArgumentGroup, CommandTemplate
from racing.provenance.digest import compute_file_digest
from racing.runs import COST, Outcome, RunInfo, Status

_DEFAULT_RUN_INFO = RunInfo(0, 0, None, None)
_WALL_TIME_MARGIN = 2.0


class Command:
    """A target that runs a program. No shell is involved, so every value stays text.

    Parameters
    ----------
    arguments
        The program and its arguments. ``{instance}``, ``{seed}``, ``{bound}`` and a parameter's
        name in braces are filled in, as by `str.format`. An argument, or a tuple of them, is left
        out if one of its values is inactive or None. ``"{parameters}"`` expands to all the
        parameters that are not named elsewhere.
    cost
        ``"last line"`` if that is a number, ``"cpu time"``, ``"wall time"``, a regular expression
        whose one group is the cost (the last match counts), or a function of the output, which
        may return a dict of metrics. None reads no cost. The default is ``"last line"``; with
        ``metrics``, that line need not be a number.
    metrics
        Further metrics by name, each given like ``cost``. A value that is not a number is kept as
        a short text, and a metric that is not found is left out.
    stream
        The output that ``cost`` and ``metrics`` read.
    exit_codes
        The exit codes that mean success.
    switch
        How ``{parameters}`` formats each parameter.
    stdin
        A file for the program's standard input, such as ``"{instance}"``.
    folder
        The program's working directory; by default the current one.
    env
        Further environment variables.
    files
        Files and directories that results depend on, besides the programs in ``arguments``.

    Examples
    --------
    >>> solver = Command(
    ...     ["minisat", "-rnd-seed={seed}", "-var-decay={decay}", "{instance}"],
    ...     cost=r"conflicts +: (\\d+)",
    ...     metrics={"seconds": "cpu time", "answer": r"^(\\w*SATISFIABLE)"},
    ...     exit_codes=(10, 20),
    ... )
    """

    def __init__(
        self,
        arguments: Sequence[Argument],
        *,
        cost: MetricSource | EllipsisType | None = ...,
        metrics: Mapping[str, MetricSource] | None = None,
        stream: Literal["stdout", "stderr"] = "stdout",
        exit_codes: Iterable[int] = (0,),
        switch: Argument = ("--{name}", "{value}"),
        stdin: str | os.PathLike[str] | None = None,
        folder: str | os.PathLike[str] | None = None,
        env: Mapping[str, str] | None = None,
        files: Iterable[str | os.PathLike[str]] = (),
    ) -> None:
        self._template = CommandTemplate(arguments, switch)
        self._reader = MetricReader(cost, metrics)
        self._stream, self._stdin = stream, None if stdin is None else ArgumentGroup(stdin)
        self._exit_codes = sorted(_convert_to_list("exit_codes", exit_codes, int))
        self._directory = None if folder is None else Path(folder).absolute()
        self._env = {name: str(value) for name, value in (env or {}).items()}
        self._files = list(map(self._resolve_path, _convert_to_list("files", files, str | Path)))
        if stream not in ("stdout", "stderr"):
            raise StudyError(f'stream must be "stdout" or "stderr", not {stream!r}.')
        if self._stdin and not self._stdin.names <= {"instance"}:
            raise StudyError(f"stdin may only use the placeholder {{instance}}, not {stdin!r}.")
        self._program = self._template.constants[0]
        if isinstance(arguments[0], os.PathLike):  # Path("./solver") drops its dot
            self._program = os.path.join(os.curdir, self._program)
        # Found now, because a worker on another machine has a different environment.
        texts = [
            t for group in (*self._template.groups, self._template.switch) for t in group.texts
        ]
        self._secrets = find_embedded_secrets([*texts, *self._env.values()]) | find_secrets(
            self._env
        )

    def __call__(
        self,
        config: Mapping[str, Any],
        instance: Any,
        seed: int,
        *,
        run: RunInfo = _DEFAULT_RUN_INFO,
    ) -> Outcome:
        """Run the program once.

        Raises
        ------
        ProgramKilledError
            If another process terminated the program.
        OSError
            If the machine lacks the resources to start it.
        """
        values = {"instance": self._convert_instance(instance), "seed": seed, "bound": run.bound}
        arguments = [self._program, *self._template.format_words(config, values)[1:]]
        try:
            result = self._run_program(arguments, values, run)
        except OSError as error:
            if error.errno in MACHINE_ERRNOS:
                raise
            cause = f"The program cannot start: {error}."
            message = format_call(arguments, self._directory, cause, self._secrets)
            return Outcome(Status.FAILED, message=message)
        return self._classify_result(result, run)

    def format_switches(self, config: Mapping[str, Any]) -> list[str]:
        """Return the arguments that pass a configuration, with secrets masked."""
        return [
            mask_secrets(word, self._secrets) for word in self._template.format_switches(config)
        ]

    def files(self) -> list[Path]:
        """Return the user's programs and files that a run needs."""
        words = [self._program] if os.sep in self._program else []
        programs = find_referenced_programs(words + self._template.constants[1:], self._directory)
        fixed_input = self._stdin.format_words({}) if self._stdin else []
        others = list_files([*self._files, *map(self._resolve_path, fixed_input)])
        return list(dict.fromkeys(programs + [path.absolute() for path in others]))

    def resolve_instance(self, instance: Any) -> Path | None:
        """Return the file or directory that ``instance`` names for the program, if there is one."""
        instance = self._convert_instance(instance)
        names = [os.fspath(instance)] if isinstance(instance, str | os.PathLike) else []
        if self._stdin and self._stdin.names:
            names = self._stdin.format_words({"instance": instance}) + names
        working_directory = Path(os.path.abspath(self._directory or ""))
        for name in names:
            path = Path(os.path.abspath(working_directory / name))
            # The working directory and its parents also hold output.
            if os.path.exists(path) and not working_directory.is_relative_to(path):
                return path
        return None

    def get_fingerprint_state(self) -> list[Any]:
        """Return what results depend on. A file is represented by its content, not its path."""
        digests = {str(path): compute_file_digest(path) for path in self.files()}
        template = self._template
        groups = [*template.groups[1:], template.switch, self._stdin or ArgumentGroup(())]
        words = [[digests.get(text, text) for text in group.texts] for group in groups]
        metrics = [self._reader.sources, self._reader.has_optional_cost]
        settings = [metrics, self._stream, self._exit_codes, self._env, self._directory]
        program = [compute_file_digest(self._find_program()), template.groups[0].texts[1:]]
        return [program, words, sorted(digests.values()), settings]

    def check_parameters(self, parameters: Mapping[str, bool]) -> None:
        """Raise unless the program can start and is passed every parameter.

        ``parameters`` tells for each name whether it can be inactive.
        """
        self._template.check_parameters(parameters)
        for path in filter(None, [self._directory, *self._files]):
            if not path.exists():
                raise StudyError(f"The command needs {path}, which does not exist.")
        self._find_program()

    def _resolve_path(self, *parts: str | Path) -> Path:
        return Path(self._directory or "", *parts)

    def _convert_instance(self, instance: Any) -> Any:
        is_relocated = self._directory and isinstance(instance, os.PathLike)
        return os.path.abspath(instance) if is_relocated else instance

    def _find_program(self) -> Path:
        return find_program(self._program, self._directory, self._env.get("PATH"))

    def _run_program(
        self, arguments: list[str], values: dict[str, Any], run: RunInfo
    ) -> ProgramResult:
        wall_limit, cpu_limit = run.timeout, run.bound
        if run.bound is not None and self._reader.uses_wall_time:
            wall_limit, cpu_limit = min(run.bound, run.timeout or math.inf), None
        elif run.bound is not None and run.timeout is None:
            wall_limit = 2 * run.bound + _WALL_TIME_MARGIN  # a blocked program uses no CPU time
        source = self._stdin and self._resolve_path(*self._stdin.format_words(values))
        with source.open("rb") if source else contextlib.nullcontext() as stdin:
            return run_program(
                arguments,
                self._directory,
                environment={**os.environ, **self._env} if self._env else None,
                stdin=stdin,
                wall_limit=wall_limit,
                cpu_limit=cpu_limit,
            )

    def _classify_result(self, result: ProgramResult, run: RunInfo) -> Outcome:
        if result.exceeded_limit == "wall" and run.timeout and result.wall_time >= run.timeout:
            cause = f"The run exceeded timeout={run.timeout:g} s."
            return self._create_failure(result, cause, Status.TIMED_OUT)
        seconds = result.wall_time if self._reader.uses_wall_time else result.cpu_time
        if run.bound is not None and (result.exceeded_limit or seconds >= run.bound):
            cost_is_time = self._reader.sources.get(COST) in (CPU_TIME, WALL_TIME)
            return Outcome(Status.CAPPED, run.bound if cost_is_time else math.nan, result.cpu_time)
        if result.exit_code in self._exit_codes:
            return self._read_outcome(result, run)
        if result.was_killed_externally:
            raise ProgramKilledError(
                result.format_failure(result.format_exit_status(), self._secrets)
            )
        cause = f"{result.format_exit_status()} exit_codes accepts {self._exit_codes}."
        return self._create_failure(result, cause)

    def _read_outcome(self, result: ProgramResult, run: RunInfo) -> Outcome:
        output = result.stdout if self._stream == "stdout" else result.stderr
        try:
            metrics = self._reader.read_metrics(output, result.cpu_time, result.wall_time)
        except Exception as error:  # the user's function may raise anything
            subject = "cost" if list(self._reader.sources) == [COST] else "metrics"
            cause = f"No {subject} in {self._stream}: {type(error).__name__}: {error}"
            return self._create_failure(result, cause)
        has_cost, cost = COST in metrics, float(metrics.pop(COST, math.nan))
        is_unsolved = cost == math.inf and run.bound is not None  # a time-out under `Runtime`
        if has_cost and not (math.isfinite(cost) or is_unsolved):
            return self._create_failure(result, f"The cost is {cost}, not a finite number.")
        for name, value in metrics.items():
            if isinstance(value, str):
                metrics[name] = mask_secrets(value, self._secrets)[:MAX_TEXT_LENGTH]
        return Outcome(Status.OK, cost, result.cpu_time, metrics=metrics or None)

    def _create_failure(
        self, result: ProgramResult, cause: str, status: Status = Status.FAILED
    ) -> Outcome:
        message = result.format_failure(cause, self._secrets)
        return Outcome(status, time=result.cpu_time, message=message)


def _convert_to_list(option: str, value: Any, item_type: Any) -> list[Any]:
    items = list(value) if isinstance(value, Iterable) and not isinstance(value, str) else [value]
    if not all(isinstance(item, item_type) for item in items):
        raise StudyError(f"{option} has an item of the wrong type: {value!r:.200}.")
    return items
