"""The study that a scenario file describes."""

from collections.abc import Sequence
from dataclasses import dataclass

from racing.study import Study


@dataclass(frozen=True, kw_only=True)
class Scenario(Study):
    """A study from irace's or SMAC's files, with the options that control its execution.

    Attributes
    ----------
    seed, workers
        For `tune`: the scenario's ``seed``, or 0, and irace's ``parallel``, or 1.
    notes
        Messages for the user, such as the options that have no effect.
    tuner_name
        The tuner whose format the scenario has.
    """

    seed: int = 0
    workers: int = 1
    notes: Sequence[str] = ()
    tuner_name: str = "irace"
