"""Readers for irace's files. They need no R, and never execute what they read."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from racing.irace.parameters import read_parameters as read_parameters
    from racing.irace.scenario import Scenario as Scenario
    from racing.irace.scenario import read_scenario as read_scenario

# Imported on first use: workers need only the runner, and SciPy is slow to import.
_MODULES = {"Scenario": "scenario", "read_parameters": "parameters", "read_scenario": "scenario"}

__all__ = list(_MODULES)


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'racing.irace' has no attribute {name!r}")
    return getattr(importlib.import_module(f"racing.irace.{_MODULES[name]}"), name)
