"""`read_space`: the spaces of SMAC, ConfigSpace and Optuna."""

import os
import sys
import warnings
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from racing.errors import StudyError
from racing.formats.configspace import SUFFIXES, convert_configspace, load_configspace
from racing.formats.pcs import read_pcs
from racing.space import Choice, Config, Integer, Parameter, Real, Space


def read_space(source: Any) -> tuple[Space, Config | None]:
    """Return a space, with its conditions and forbidden combinations, and its default.

    What has no effect here, such as a prior, is named in a warning.

    Parameters
    ----------
    source
        A ``ConfigurationSpace``, a dict of Optuna distributions, which has no default, or a path.
        A ``.json``, ``.yaml`` or ``.yml`` file is ConfigSpace's, and any other is a PCS file.

    Raises
    ------
    StudyError
        With the file and line of what cannot be read.

    Examples
    --------
    >>> from optuna.distributions import IntDistribution
    >>> space, default = read_space({"size": IntDistribution(0, 8, step=4)})
    >>> list(space["size"].list_codes()), default
    ([0, 4, 8], None)
    """
    notes: list[str] = []
    configspace = sys.modules.get("ConfigSpace")
    if isinstance(source, str | os.PathLike):
        space, default = read_space_file(Path(source), notes.append)
    elif configspace is not None and isinstance(source, configspace.ConfigurationSpace):
        space, default = _select_active_defaults(*convert_configspace(source, notes.append))
    elif isinstance(source, Mapping):
        return Space({name: convert_distribution(name, d) for name, d in source.items()}), None
    else:
        raise StudyError(
            "read_space takes a path, a ConfigurationSpace or a dict of Optuna distributions, "
            f"not {source!r:.200}."
        )
    for note in notes:
        warnings.warn(note, stacklevel=2)
    return space, default


def read_space_file(path: Path, add_note: Callable[[str], None]) -> tuple[Space, Config]:
    is_pcs = path.suffix.lower() not in SUFFIXES
    loaded: Any = read_pcs(path) if is_pcs else load_configspace(path, add_note)
    try:
        space, defaults = loaded if is_pcs else convert_configspace(loaded, add_note)
        return _select_active_defaults(space, defaults)
    except StudyError as error:
        raise StudyError(f"{path}: {error}") from None


def convert_distribution(name: str, distribution: Any, when: str | None = None) -> Parameter:
    """Return the parameter for one of Optuna's distributions."""
    from optuna.distributions import CategoricalDistribution, FloatDistribution, IntDistribution

    try:
        if isinstance(distribution, CategoricalDistribution):
            return Choice(distribution.choices, when=when)
        if not isinstance(distribution, FloatDistribution | IntDistribution):
            raise StudyError(f"{distribution!r:.200} is not an Optuna distribution.")
        low, high, log, step = (getattr(distribution, a) for a in ("low", "high", "log", "step"))
        if isinstance(distribution, FloatDistribution):
            return Real(low, high, log=log, step=step, when=when)
        return Integer(low, high, log=log, step=None if step == 1 else step, when=when)
    except StudyError as error:
        raise StudyError(f"Parameter {name!r}: {error}") from None


def _select_active_defaults(space: Space, defaults: Config) -> tuple[Space, Config]:
    return space, space.get_config(space.encode_config(defaults, "The default"))
