"""A SMAC or AClib scenario, as a study."""

import dataclasses
import os
import re
from pathlib import Path

from racing.budget import Budget, CpuTime, WallTime
from racing.formats.instances import ScenarioInstance
from racing.formats.lines import parse_number, split_words
from racing.formats.options import format_unused_note
from racing.formats.runner import TIMEOUT_MARGIN, Script
from racing.formats.scenario import Scenario
from racing.formats.spaces import read_space_file
from racing.methods.registry import get_method_class
from racing.objectives import Mean, Objective, Runtime
from racing.programs.files import (
    find_program,
    find_referenced_programs,
    needs_shell,
    read_script_text,
)
from racing.smac.instances import create_instance, read_instances
from racing.smac.options import SmacOptions
from racing.smac.runner import UNLIMITED, SmacRunner

_TIMEOUT_FACTOR = 10  # the wrapper enforces the cut-off, often in CPU time
_ACLIB_OPTIONS = {"--instance", "--cutoff", "--seed", "--config"}
_PENALIZED_MEAN = re.compile(r"(?:mean|par)([1-9][0-9]{0,8})?")


def read_scenario(path: str | os.PathLike[str], *, method: str | None = None) -> Scenario:
    """Read a scenario of SMAC or AClib, and the files that it names.

    Parameters
    ----------
    method
        ``"screen"``, ``"iterated"`` or ``"frace"``; by default the best one for the scenario.

    Raises
    ------
    StudyError
        With the file and line of what cannot be read.
    """
    options, notes = SmacOptions(Path(path)), list[str]()
    for name in ("algo", "paramfile", "run_obj"):
        if name not in options:
            raise options.create_error(name, "It is required.")
    if os.path.isfile(os.path.expanduser(options.get_text("paramfile"))):
        options.directory = Path.cwd()  # as in SMAC; otherwise paths start at the scenario
    space, default = read_space_file(options.get_file("paramfile"), notes.append)
    directory = options.get_directory("execdir")
    deterministic, cutoff = options.get_flag("deterministic"), _read_limit(options, "cutoff_time")
    train, test = (
        _read_instances(options, name, directory, keep_seeds=not deterministic)
        for name in ("instance_file", "test_instance_file")
    )
    train = train or [create_instance(["dummy"], directory)]
    objective = _read_objective(options, cutoff)
    script = _read_command(options, directory)
    runner = SmacRunner(
        script=script,
        uses_aclib_call=_select_protocol(options, script, notes) == "aclib",
        minimizes_runtime=isinstance(objective, Runtime),
        deterministic=deterministic,
        cutoff=cutoff,
        cutoff_length=int(_read_limit(options, "cutoff_length") or UNLIMITED),
        timeout=cutoff and _TIMEOUT_FACTOR * cutoff + TIMEOUT_MARGIN,
        inputs=[*options.files, *train, *test],
    )
    budget, seed = _read_budget(options, cutoff, notes), options.get_seed()
    return Scenario(
        runner,
        space,
        train,
        test=test,
        budget=budget,
        default=default,
        objective=objective,
        method=None if method is None else get_method_class(method)(),
        deterministic=deterministic or train[0].seed is not None,  # a listed seed is used once
        test_seeds=1 if test and test[0].seed is not None else None,
        timeout=runner.total_timeout,
        seed=seed,
        notes=notes + format_unused_note(options.list_unused_keys()),
        tuner_name="SMAC",
    )


def _read_limit(options: SmacOptions, name: str) -> float | None:
    """Return a positive number, or None for the values that mean no limit."""
    text = options.get_text(name, "max").lower()
    no_limit = ("max", "inf", "infinity", *(("0", "-1") if name == "cutoff_length" else ()))
    if text in no_limit or (parse_number(text) or 0) >= UNLIMITED:
        return None
    return options.get_number(name, minimum=1e-6, maximum=UNLIMITED)


def _read_instances(
    options: SmacOptions, name: str, directory: Path, *, keep_seeds: bool
) -> list[ScenarioInstance]:
    instances = read_instances(options.get_file(name), directory) if name in options else []
    if keep_seeds:
        return instances
    return list(dict.fromkeys(dataclasses.replace(item, seed=None) for item in instances))


def _read_objective(options: SmacOptions, cutoff: float | None) -> Objective:
    if (kind := options.get_text("run_obj").lower()) not in ("runtime", "quality"):
        raise options.create_error("run_obj", "run_obj must be runtime or quality.")
    overall = options.get_text("overall_obj", "mean10" if kind == "runtime" else "mean")
    if not (match := _PENALIZED_MEAN.fullmatch(overall.lower())):
        raise options.create_error("overall_obj", "overall_obj must be mean, meanK or parK.")
    if kind == "quality":
        if match[1] not in (None, "1"):
            options.mark_unused("overall_obj")
        return Mean()
    if cutoff is None:
        raise options.create_error("cutoff_time", "run_obj = runtime requires a finite cut-off.")
    capping = options.get_flag("adaptive_capping", True)
    return Runtime(cutoff, penalty=int(match[1] or 1), capping=capping)


def _read_budget(options: SmacOptions, cutoff: float | None, notes: list[str]) -> Budget:
    """Return the limit that is expected to be reached first, because a study has one budget."""
    budgets: dict[str, Budget] = {}
    seconds = {}  # until each limit is reached, with one run at a time
    if _read_limit(options, name := "numberOfRunsLimit"):
        budgets[name] = run_count = options.get_count(name, minimum=1)
        seconds[name] = run_count * (cutoff or 0)
    for name, budget_class in (("tunerTimeout", CpuTime), ("wallclock_limit", WallTime)):
        if limit := _read_limit(options, name):
            budgets[name], seconds[name] = budget_class(limit), limit
    if not budgets:
        raise options.create_error(
            "wallclock_limit",
            "A finite wallclock_limit, tunerTimeout or runcount_limit is required.",
        )
    selected = min(seconds, key=seconds.__getitem__)
    if others := [options.get_key(name) for name in budgets if name != selected]:
        notes.append(
            f"The budget is {options.get_key(selected)} = {options.get_text(selected)}. "
            f"Only one budget applies, so these have no effect: {', '.join(others)}."
        )
    return budgets[selected]


def _read_command(options: SmacOptions, directory: Path) -> Script:
    """Split ``algo`` at its script: the program itself, or the file that an interpreter runs."""
    with options.attribute_errors("algo"):
        words = [os.path.expanduser(word) for word in split_words(options.get_text("algo"))]
        program = find_program(words[0], directory)
    if os.sep in words[0]:
        words[0] = str(program)
    if os.sep not in words[0] or not read_script_text(program):  # it may be an interpreter
        for index, word in enumerate(words[1:], 1):
            path = Path(os.path.abspath(directory / word))
            if os.path.isfile(path) and (index == 1 or find_referenced_programs([word], directory)):
                return Script(tuple(words[:index]), path, directory, tuple(words[index + 1 :]))
    return Script(("/bin/sh",) * needs_shell(program), program, directory, tuple(words[1:]))


def _select_protocol(options: SmacOptions, script: Script, notes: list[str]) -> str:
    if (protocol := options.get_text("protocol").lower()) not in ("", "smac", "aclib"):
        raise options.create_error("protocol", "protocol must be smac or aclib.")
    if (
        protocol
        or not set(re.findall(r"--[\w-]+", read_script_text(script.path))) >= _ACLIB_OPTIONS
    ):
        return protocol or "smac"
    notes.append(
        f"{script.path.name} names the options of AClib 2, so it is called with --instance. "
        "For positional arguments, add protocol = smac to the scenario."
    )
    return "aclib"
