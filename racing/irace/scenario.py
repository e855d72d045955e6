"""irace's scenario.txt, as a study."""

import contextlib
import dataclasses
import os
import shutil
from pathlib import Path

from racing.budget import Budget, CpuTime
from racing.errors import StudyError
from racing.formats.instances import ScenarioInstance
from racing.formats.lines import split_words
from racing.formats.runner import TIMEOUT_MARGIN, Script
from racing.formats.scenario import Scenario as Scenario
from racing.irace import settings
from racing.irace.instances import create_instance, find_instances, read_instances
from racing.irace.options import UNSUPPORTED_OPTIONS, IraceOptions
from racing.irace.parameters import MAX_DIGITS, IraceSpace, read_configurations, read_parameters
from racing.irace.r_values import convert_to_text
from racing.irace.runner import CMDLINE, IraceEvaluator, IraceRunner, read_cmdline
from racing.objectives import Objective, Runtime
from racing.programs.files import find_program, needs_shell
from racing.space import Config
from racing.study import MAX_INSTANCES

_DEFAULT_FILES = {"parameterFile": "parameters.txt", "targetRunner": "target-runner"}
_DEFAULT_INSTANCE_DIRECTORY = "Instances"  # of irace 3


def read_scenario(path: str | os.PathLike[str], *, method: str | None = None) -> Scenario:
    """Read a scenario of irace 3 or 4, and the files that it names.

    Parameters
    ----------
    method
        ``"screen"``, ``"iterated"`` or ``"frace"``; by default the best one for the scenario.

    Raises
    ------
    StudyError
        With the file and line of what cannot be read.
    """
    return _ScenarioReader(IraceOptions(Path(path))).build_scenario(method)


class _ScenarioReader:
    def __init__(self, options: IraceOptions) -> None:
        self._options = options
        self._notes: list[str] = []
        for name, advice in UNSUPPORTED_OPTIONS.items():
            if options.get_value(name) not in (None, 0, "0"):
                raise options.create_error(name, advice)
        self._default_directory = self._select_default_directory()
        self._exec_directory = options.get_directory("execDir", self._default_directory)

    def build_scenario(self, method_name: str | None) -> Scenario:
        options, space = self._options, self._read_space()
        budget = settings.read_budget(options, space)
        train, test = self._read_training_set(), self._read_instances("test", "testInstances")
        initial = self._read_initial_configs(space)
        objective = settings.read_objective(options, budget, self._notes.append)
        evaluator = self._create_evaluator(len(train))
        runner = self._create_runner(space, budget, objective, evaluator, train, test)
        scenario = Scenario(
            runner,
            space,
            train,
            test=test,
            budget=budget,
            initial=initial,
            default=initial[0] if len(initial) == 1 else None,
            deterministic=options.get_flag("deterministic"),
            timeout=runner.total_timeout,
            objective=objective,
            evaluator=evaluator,
            seed=options.get_seed(),
            workers=options.get_count("parallel") or 1,
        )
        method = settings.read_method(options, scenario.experiment, method_name)
        notes = self._notes + settings.format_unused_options(options, scenario.experiment, method)
        return dataclasses.replace(scenario, method=method, notes=notes)

    def _select_default_directory(self) -> Path:
        """Return the working directory if irace could run from it, otherwise the scenario's."""
        options, working_directory = self._options, Path.cwd()
        required = [file for name, file in _DEFAULT_FILES.items() if name not in options]
        if working_directory.samefile(options.directory) or not all(map(os.path.isfile, required)):
            return options.directory
        if unset := [name for name in (*_DEFAULT_FILES, "execDir") if name not in options]:
            self._notes.append(
                f"As in irace, the defaults of {', '.join(unset)} are relative to the working "
                f"directory, {working_directory}."
            )
        return working_directory

    def _read_space(self) -> IraceSpace:
        return read_parameters(
            self._options.get_file("parameterFile", self._get_default_path("parameterFile")),
            digits=self._options.get_count("digits", minimum=1, maximum=MAX_DIGITS) or None,
            forbidden_file=self._get_optional_file("forbiddenFile"),
        )

    def _read_initial_configs(self, space: IraceSpace) -> list[Config]:
        file = self._get_optional_file("configurationsFile")
        return read_configurations(file, space, self._notes.append) if file else []

    def _read_training_set(self) -> list[ScenarioInstance]:
        options, prefix = self._options, self._default_directory / _DEFAULT_INSTANCE_DIRECTORY
        if not prefix.is_dir() or "instances" in options or "trainInstancesDir" in options:
            instances = self._read_instances("train", "instances")
        elif file := self._get_optional_file("trainInstancesFile"):
            instances = self._read_with_default_prefix(file, prefix)
        else:
            instances = find_instances(prefix, self._exec_directory)
        if not instances:
            raise options.create_error("trainInstancesDir", "It or trainInstancesFile is required.")
        return instances

    def _read_with_default_prefix(self, file: Path, prefix: Path) -> list[ScenarioInstance]:
        """irace 3 prepends ``prefix`` and irace 4 does not, so the existing files decide."""
        if not self._options.is_assigned("trainInstancesDir"):
            with contextlib.suppress(StudyError):  # raised again below if it has another cause
                prefixed = read_instances(file, prefix, self._exec_directory)
                if any(
                    i.exists() and not dataclasses.replace(i, prefix=None).exists()
                    for i in prefixed
                ):
                    return prefixed
        return read_instances(file, None, self._exec_directory)

    def _read_instances(self, set_name: str, vector_option: str) -> list[ScenarioInstance]:
        options, directory_option = self._options, f"{set_name}InstancesDir"
        if vector_option in options:
            with options.attribute_errors(vector_option):
                lines = _list_vector_elements(options.get_value(vector_option))
                return [
                    create_instance(split_words(line), None, self._exec_directory) for line in lines
                ]
        prefix = options.get_path(directory_option) if directory_option in options else None
        if file := self._get_optional_file(f"{set_name}InstancesFile"):
            return read_instances(file, prefix, self._exec_directory)
        if prefix is None:
            return []
        return find_instances(options.get_directory(directory_option), self._exec_directory)

    def _create_evaluator(self, train_count: int) -> IraceEvaluator | None:
        if "targetEvaluator" not in self._options:
            return None
        timeout = self._options.get_number("targetRunnerTimeout") or None
        return IraceEvaluator(self._find_script("targetEvaluator"), train_count, timeout)

    def _create_runner(
        self,
        space: IraceSpace,
        budget: Budget,
        objective: Objective,
        evaluator: IraceEvaluator | None,
        train: list[ScenarioInstance],
        test: list[ScenarioInstance],
    ) -> IraceRunner:
        options, launcher = self._options, self._read_launcher()
        prints_time = isinstance(budget, CpuTime) and evaluator is None
        bound_digits, default_timeout = 0, None
        if isinstance(objective, Runtime):
            bound_digits = options.get_count("boundDigits", maximum=MAX_DIGITS)
            default_timeout = 2 * objective.cutoff + TIMEOUT_MARGIN
        return IraceRunner(
            cmdline=self._read_cmdline(has_launcher=bool(launcher)),
            script=self._find_script("targetRunner", launcher),
            switch_texts=space.switches,
            train_count=len(train),
            bound_max=options.get_number("boundMax") or None,
            bound_digits=bound_digits,
            min_time=options.get_number("minMeasurableTime", 0.01) if prints_time else None,
            prints_cost=evaluator is None,
            retries=options.get_count("targetRunnerRetries", maximum=1000),
            timeout=options.get_number("targetRunnerTimeout") or default_timeout,
            inputs=[*options.files, *([evaluator.script] if evaluator else []), *train, *test],
        )

    def _read_cmdline(self, *, has_launcher: bool) -> tuple[str, ...]:
        options, name = self._options, "targetRunnerLauncherArgs"
        if has_launcher and name in options and "targetCmdline" not in options:
            # In irace 3.5, {targetRunnerArgs} expands to all arguments, not only the switches.
            template = options.get_text(name).replace("{targetRunnerArgs}", CMDLINE)
        else:
            name = "targetCmdline"
            template = options.get_text(name, CMDLINE)
        with options.attribute_errors(name):
            return read_cmdline(template)

    def _read_launcher(self) -> tuple[str, ...]:
        name = "targetRunnerLauncher"
        if not (text := self._options.get_text(name).strip()):
            return ()
        path = self._options.get_path(name)
        with self._options.attribute_errors(name):
            program, *rest = [str(path)] if os.path.isfile(path) else split_words(text) or [""]
            found = find_program(os.path.expanduser(program), self._options.directory)
        return (str(found) if os.sep in program else program, *rest)

    def _find_script(self, name: str, launcher: tuple[str, ...] = ()) -> Script:
        path, text = (
            self._options.get_path(name, self._get_default_path(name)),
            self._options.get_text(name, _DEFAULT_FILES.get(name, "")),
        )
        if not os.path.isfile(path) and os.sep not in text and (found := shutil.which(text)):
            path = Path(found).absolute()
        if not os.path.isfile(path):
            raise self._options.create_error(name, f"There is no file {path}.")
        if not launcher:
            with self._options.attribute_errors(name):
                find_program(str(path), None)
            launcher = ("/bin/sh",) * needs_shell(path)
        return Script(launcher, path, self._exec_directory)

    def _get_default_path(self, name: str) -> Path:
        return self._default_directory / _DEFAULT_FILES.get(name, "")

    def _get_optional_file(self, name: str) -> Path | None:
        return self._options.get_file(name) if name in self._options else None


def _list_vector_elements(vector: object) -> list[str]:
    members = vector if isinstance(vector, tuple) else (vector,)
    groups = [member if isinstance(member, range) else [member] for member in members]
    if sum(map(len, groups)) > MAX_INSTANCES:
        raise StudyError(f"There may be at most {MAX_INSTANCES:,} instances.")
    return [convert_to_text(element) or "" for group in groups for element in group]
