"""A scenario's budget, objective and method."""

import dataclasses
import math
from collections.abc import Callable
from typing import Any

from racing.budget import Budget, CpuTime
from racing.errors import format_suggestion
from racing.experiment import Experiment, Method
from racing.formats.options import ScenarioOptions, format_unused_note
from racing.irace.options import OPTION_NAMES
from racing.methods.frace import FRace
from racing.methods.iterated import IteratedRace
from racing.methods.registry import get_method_class, select_default_method
from racing.methods.rules import TESTS, Rules
from racing.methods.screening import ScreenAndRace
from racing.objectives import Mean, MeanRank, Objective, Runtime
from racing.space import Space

_ITERATED_ONLY_OPTIONS = (
    "elitist",
    "elitistLimit",
    "elitistNewInstances",
    "minNbSurvival",
    "mu",
    "nbConfigurations",
    "nbExperimentsPerIteration",
    "nbIterations",
)
_TESTS = {name: name for name in TESTS} | {
    "f-test": "friedman",
    "t.none": "t-test",
    "t.holm": "t-test-holm",
    "t.bonferroni": "t-test-bonferroni",
}


def read_budget(options: ScenarioOptions, space: Space) -> Budget:
    run_count, seconds = options.get_count("maxExperiments"), options.get_number("maxTime")
    if run_count and seconds:
        raise options.create_error("maxTime", "Set maxExperiments or maxTime, not both.")
    if seconds:
        return CpuTime(seconds)
    if minimum := options.get_count("minExperiments"):
        return max(run_count, minimum, _compute_minimum_budget(space))
    if run_count:
        return run_count
    raise options.create_error("maxExperiments", "A budget is required: maxExperiments or maxTime.")


def read_objective(
    options: ScenarioOptions, budget: Budget, add_note: Callable[[str], None]
) -> Objective:
    cutoff, test = options.get_number("boundMax"), _read_test(options)
    caps_by_default = (
        isinstance(budget, CpuTime) and cutoff > 0 and options.get_flag("elitist", True)
    )
    if not options.get_flag("capping", caps_by_default):
        return MeanRank() if test in (None, "friedman") else Mean()
    if not cutoff:
        raise options.create_error("capping", "Capping requires boundMax, the cut-off.")
    if test == "friedman":  # `Runtime` always races by t-tests
        add_note(
            "The F-test compares ranks, so every run gets boundMax and none is capped. "
            "For capping, remove testType."
        )
        return MeanRank()
    return Runtime(cutoff, penalty=options.get_number("boundPar", 1, minimum=1))


def read_method(
    options: ScenarioOptions, experiment: Experiment, name: str | None
) -> Method | None:
    """Return the method with the scenario's settings, or None if the default method has them.

    A method with settings cannot change when the budget is raised, so it is never `FRace`.
    """
    settings = _read_shared_settings(options, experiment.train_count)
    method_class: Callable[..., Method]
    if name is not None:
        method_class = get_method_class(name)
    elif settings:
        method_class = ScreenAndRace if experiment.evaluator is None else IteratedRace
    else:
        method_class = type(select_default_method(experiment, experiment.budget))
    if method_class is IteratedRace:
        settings |= _read_iterated_settings(options, experiment.budget)
    elif method_class is FRace and name is not None:
        settings["candidates"] = options.get_count("nbConfigurations") or None
        settings["min_survivors"] = options.get_count("minNbSurvival") or 1
    method = method_class(**settings)
    # With None, the method is selected for the first budget and kept when the budget is raised.
    return method if name or method != method_class() else None


def format_unused_options(
    options: ScenarioOptions, experiment: Experiment, method: Method | None
) -> list[str]:
    method = method or select_default_method(experiment, experiment.budget)
    notes = []
    ignored = (
        [] if isinstance(method, IteratedRace) else options.list_unused(_ITERATED_ONLY_OPTIONS)
    )
    if ignored:
        notes.append(
            f"{type(method).__name__} ignores {', '.join(ignored)}; --method iterated uses them."
        )
    return notes + format_unused_note(options.list_unused(OPTION_NAMES.difference(ignored)))


def _compute_minimum_budget(space: Space) -> int:
    """Return the smallest budget that irace accepts under its default settings."""
    race_count = int(2 + math.log2(len(space)))
    return (race_count + 1) * race_count * (5 + race_count)


def _read_test(options: ScenarioOptions) -> str | None:
    if (test := options.get_text("testType").lower()) and test not in _TESTS:
        raise options.create_error(
            "testType", f"There is no such test.{format_suggestion(test, _TESTS)}"
        )
    return _TESTS.get(test)


def _read_shared_settings(options: ScenarioOptions, train_count: int) -> dict[str, Any]:
    settings: dict[str, Any] = {}
    counts = {"firstTest": "first_test", "eachTest": "each_test", "blockSize": "block_size"}
    for option, setting in counts.items():
        if option in options:
            settings[setting] = options.get_count(option, minimum=1)
    if train_count % settings.get("block_size", 1):
        raise options.create_error("blockSize", f"It does not divide {train_count} instances.")
    if "sampleInstances" in options:
        settings["shuffle"] = options.get_flag("sampleInstances")
    if "confidence" in options:
        settings["confidence"] = options.get_number("confidence", maximum=1)
        with options.attribute_errors("confidence"):
            Rules(confidence=settings["confidence"])
    if test := _read_test(options):
        settings["test"] = test
    defaults = dataclasses.asdict(Rules())
    return {name: value for name, value in settings.items() if value != defaults[name]}


def _read_iterated_settings(options: ScenarioOptions, budget: Budget) -> dict[str, Any]:
    iterations = options.get_count("nbIterations")
    if not iterations and isinstance(budget, int):
        runs_per_iteration = options.get_count("nbExperimentsPerIteration")
        iterations = runs_per_iteration and max(budget // runs_per_iteration, 1)
    return {
        "iterations": iterations or None,
        "min_survivors": options.get_count("minNbSurvival") or None,
        "candidates": options.get_count("nbConfigurations") or None,
        "elitist": options.get_flag("elitist", True),
        "new_blocks": options.get_count("elitistNewInstances", 1),
        "patience": options.get_count("elitistLimit", 2) or None,
        "planned_blocks": options.get_count("mu", minimum=1) or None,
    }
