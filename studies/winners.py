"""The controller that won a study, for ``race solve --winner``."""

import importlib
import runpy
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import racing
from solvers.solve_job import ControllerChoice

# The parameters that are always active identify a bundled study, also after its ranges were edited.
# `qap_controller` has the parameters and the `build_controller` of `quickstart`.
_PARAMETERS = {  # always active, conditional
    "quickstart": ("C gamma theta w1 w2", "w1_size w2_size"),
    "excodymab": ("w1 w2 scale threshold", ""),
    "blacksmith": (
        "credit w1 w1_size w2 w2_size rule registry interval",
        "theta exploration patience",
    ),
    "controller": (
        "credit per w1 w1_size w2 w2_size rule blacksmith",
        "theta scale threshold exploration vigilance",
    ),
    "vigilance": (
        "vigilance reward_vigilance perform_vigilance choice learning_rate readout target",
        "",
    ),
}


def load_winner(directory: Path, study_file: Path | None) -> ControllerChoice:
    """Pass the winner in `directory` to `build_controller` of `study_file` or a bundled study."""
    config = _read_winner(directory)
    if study_file is None:
        namespace = vars(importlib.import_module(f"studies.{_find_study(directory, config)}"))
    else:
        namespace = runpy.run_path(str(study_file))
    if "build_controller" not in namespace:
        raise ValueError(f"{study_file} defines no function build_controller(config)")
    try:
        controller = namespace["build_controller"](config)
    except KeyError as error:
        raise ValueError(
            f"build_controller does not fit the winner of {directory}, {config}: no key {error}"
        ) from None
    return ControllerChoice(f"winner of {directory}", controller, config, namespace.get("SOLVER"))


def _read_winner(directory: Path) -> dict[str, Any]:
    try:
        result = racing.load(directory)
    except racing.RacingError as error:
        raise ValueError(f"cannot read a winner from {directory}: {error}") from None
    if not result.finished:
        raise ValueError(f"{directory} has no winner yet; finish its run with race tune")
    if not result.survivors:
        raise ValueError(f"{directory} has no winner: no configuration survived")
    return dict(result.best)


def _find_study(directory: Path, config: Mapping[str, Any]) -> str:
    for name, (required, conditional) in _PARAMETERS.items():
        if set(config) - set(conditional.split()) == set(required.split()):
            return name
    raise ValueError(
        f"no bundled study has the parameters of the winner of {directory} ({', '.join(config)}); "
        "give --study FILE, a file that defines build_controller(config)"
    )
