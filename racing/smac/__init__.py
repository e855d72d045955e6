"""A reader for the scenarios of SMAC and AClib."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from racing.smac.scenario import read_scenario as read_scenario

__all__ = ["read_scenario"]


def __getattr__(name: str) -> Any:
    # Imported on first use: workers need only the runner.
    if name not in __all__:
        raise AttributeError(f"module 'racing.smac' has no attribute {name!r}")
    return getattr(importlib.import_module("racing.smac.scenario"), name)
