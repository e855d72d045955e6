"""The default method and width, and methods by the names that ``--method`` takes."""

import dataclasses
import importlib.metadata
from typing import Any, Protocol, runtime_checkable

from racing.budget import Budget
from racing.errors import StudyError, format_suggestion
from racing.experiment import Experiment, Method
from racing.methods.ablation import FullFactorial
from racing.methods.frace import FRace
from racing.methods.iterated import IteratedRace
from racing.methods.rules import Rules
from racing.methods.screening import ScreenAndRace

ENTRY_POINT_GROUP = "racing.methods"
_BUILT_IN_METHODS = {"screen": ScreenAndRace, "iterated": IteratedRace, "frace": FRace}
_COVERAGE_FRACTION = 0.7  # of the budget
_MAX_TIMED_GRID = 16  # the number of runs that a time budget buys is not known in advance


@runtime_checkable
class PipelinedMethod(Protocol):
    """A method that keeps ``Search.width`` runs in flight, and so cannot use more workers."""

    @property
    def is_pipelined(self) -> bool: ...


def select_method(experiment: Experiment, budget: Budget) -> Method:
    """Return the experiment's own method, or else the default for its first budget."""
    if experiment.kind == "comparison":
        return FullFactorial()
    return experiment.method or select_default_method(experiment, budget)


def select_default_method(experiment: Experiment, budget: Budget) -> Method:
    max_grid_size = _MAX_TIMED_GRID
    if isinstance(budget, int):
        max_grid_size = budget // FRace().count_initial_rows(experiment)
    if experiment.space.is_finite and (grid := experiment.space.list_grid(max_grid_size)):
        if experiment.objective.uses_ranks or not isinstance(budget, int):
            return FRace()
        # A few rare instances can dominate a mean, so the first test waits for as many as possible.
        row_count = min(int(_COVERAGE_FRACTION * budget) // len(grid), experiment.train_count)
        return FRace(first_test=max(row_count, FRace().first_test))
    return ScreenAndRace() if experiment.evaluator is None else IteratedRace()


def get_default_width(budget: Budget) -> int:
    """Return 16 up to a budget of 4,000 runs, doubling with the budget up to 1,024."""
    run_count = budget if isinstance(budget, int) else 0
    return min(1024, 16 << max(0, (run_count - 1) // 4000).bit_length())


def list_method_names() -> list[str]:
    plugins = importlib.metadata.entry_points(group=ENTRY_POINT_GROUP).names
    return [*_BUILT_IN_METHODS, *sorted(plugins - set(_BUILT_IN_METHODS))]


def get_method_class(name: str) -> Any:
    if name.lower() in _BUILT_IN_METHODS:
        return _BUILT_IN_METHODS[name.lower()]
    for entry_point in importlib.metadata.entry_points(group=ENTRY_POINT_GROUP, name=name):
        return entry_point.load()
    names = list_method_names()
    hint = format_suggestion(name, names)
    raise StudyError(f"method must be one of {', '.join(names)}, not {name!r}.{hint}")


def switch_method(method: Method | None, name: str) -> Method:
    """Return the named method, with those settings of ``method`` that all methods share."""
    method_class = get_method_class(name)
    if method is not None and type(method) is method_class:
        return method
    settings: dict[str, Any] = {}
    if isinstance(method, Rules) and issubclass(method_class, Rules):
        settings = {field.name: getattr(method, field.name) for field in dataclasses.fields(Rules)}
    new_method: Method = method_class(**settings)
    return new_method
