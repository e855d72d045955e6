"""Tune an algorithm over problem instances by racing its configurations."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from racing.budget import CpuTime as CpuTime
    from racing.budget import WallTime as WallTime
    from racing.errors import RacingError as RacingError
    from racing.formats.optuna_objective import read_optuna_objective as read_optuna_objective
    from racing.formats.spaces import read_space as read_space
    from racing.methods.frace import FRace as FRace
    from racing.methods.iterated import IteratedRace as IteratedRace
    from racing.methods.screening import ScreenAndRace as ScreenAndRace
    from racing.objectives import Mean as Mean
    from racing.objectives import MeanRank as MeanRank
    from racing.objectives import RelativeMean as RelativeMean
    from racing.objectives import Runtime as Runtime
    from racing.programs.command import Command as Command
    from racing.result import Result as Result
    from racing.result import load as load
    from racing.runs import Outcome as Outcome
    from racing.runs import RunInfo as RunInfo
    from racing.runs import Status as Status
    from racing.space import Choice as Choice
    from racing.space import Integer as Integer
    from racing.space import Ordinal as Ordinal
    from racing.space import Real as Real
    from racing.study import Comparison as Comparison
    from racing.study import Study as Study
    from racing.tuning import compare as compare
    from racing.tuning import tune as tune

# Names are imported on first use, which keeps the start-up of the command and of workers short.
_MODULES = {
    "Choice": "space",
    "Command": "programs.command",
    "Comparison": "study",
    "CpuTime": "budget",
    "FRace": "methods.frace",
    "Integer": "space",
    "IteratedRace": "methods.iterated",
    "Mean": "objectives",
    "MeanRank": "objectives",
    "Ordinal": "space",
    "Outcome": "runs",
    "RacingError": "errors",
    "Real": "space",
    "RelativeMean": "objectives",
    "Result": "result",
    "RunInfo": "runs",
    "Runtime": "objectives",
    "ScreenAndRace": "methods.screening",
    "Status": "runs",
    "Study": "study",
    "WallTime": "budget",
    "compare": "tuning",
    "load": "result",
    "read_optuna_objective": "formats.optuna_objective",
    "read_space": "formats.spaces",
    "tune": "tuning",
}
_SUBPACKAGES = ("irace", "smac", "stats")

__all__ = list(_MODULES)


def __getattr__(name: str) -> Any:
    if name in _SUBPACKAGES:
        return importlib.import_module(f"racing.{name}")
    if name not in _MODULES:
        raise AttributeError(f"module 'racing' has no attribute {name!r}")
    return getattr(importlib.import_module(f"racing.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, *_SUBPACKAGES]
