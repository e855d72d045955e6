"""The result of tuning, read from its journal."""

import functools
import os
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec

from racing.analysis.summary import (
    ExperimentSummary,
    MetricMeans,
    compute_training_means,
    encode_config,
    replace_undefined_numbers,
    summarize_experiment,
)
from racing.experiment import Experiment
from racing.journal.reader import JournalReader, open_journal
from racing.space import Config

if TYPE_CHECKING:
    import optuna
    import pandas


@dataclass(frozen=True, eq=False, repr=False)
class Result(ExperimentSummary):
    """The outcome of tuning, or its state so far.

    Two results are equal if their survivors, evaluations and validation are.

    Attributes
    ----------
    survivors
        The configurations that were not shown to be worse, best first. In an unfinished search,
        the incumbent, if there is one.
    survivor_ids
        The survivors' ids in the journal.
    survivor_switches
        Each survivor's command-line arguments; empty unless the target is a program.
    default
        The study's default configuration, if it has one.
    evaluations
        The number of training runs that the method used.
    unused
        The number of training runs that were started ahead, to fill idle workers, and not used.
    instances_seen
        The number of training instances on which the winner ran.
    validation
        The test-set comparison, if the study has a test set.
    failures
        The failures and time-outs, grouped by error, the largest group first.
    broken_instances
        The instances on which every run failed, with dissimilar configurations or the default.
    out
        The run directory.
    experiment
        The stored description of the study, with its ``objective``, seed and budgets.
    kept_changes
        The fingerprint keys of code and data that changed under ``keep_results``.
    journal
        Every configuration, run and event.
    """

    journal: JournalReader

    @property
    def best(self) -> Config:
        """The winner; empty while an unfinished search has no incumbent."""
        return self.survivors[0] if self.survivors else {}

    @property
    def switches(self) -> list[str] | None:
        """The winner's command-line arguments, if the target is a program."""
        return next(iter(self.survivor_switches), None)

    @functools.cached_property
    def training_means(self) -> list[MetricMeans]:
        """Each survivor's mean of each numeric metric, over the training rows that all share."""
        return compute_training_means(self.journal, self.survivor_ids)

    def to_json(self) -> dict[str, Any]:
        """Return what ``--json`` prints, with None for undefined numbers."""
        survivors = list(map(encode_config, self.survivors))
        data: dict[str, Any] = replace_undefined_numbers(
            {
                "best": survivors[0] if survivors else None,
                "survivors": survivors,
                **({} if self.switches is None else {"switches": self.switches}),
                "objective": self.experiment.objective.format_description(),
                "evaluations": self.evaluations,
                "validation": self._encode_validation(),
                "training_means": None if self.has_test_set else self.training_means,
                "out": self.out and str(self.out),
                "finished": self.finished,
                "unused": self.unused,
                "instances_seen": self.instances_seen,
                "failures": [failure._asdict() for failure in self.failures],
                "broken_instances": self.broken_instances,
            }
        )
        return data

    def report(self, file: str | os.PathLike[str] | None = None) -> Path:
        """Write the HTML report, by default into the run directory, and return its path."""
        from racing.report.page import write_report

        return write_report(self, self.journal, file)

    def to_csv(self, file: str | os.PathLike[str]) -> None:
        """Write a line for each run, with its configuration and metrics."""
        from racing import export

        export.write_csv(self.journal, file)

    def to_frame(self) -> "pandas.DataFrame":
        """Return a row for each run, with its configuration and metrics. This needs pandas."""
        from racing import export

        return export.create_frame(self.journal)

    def to_optuna(self, storage: Any = None, *, name: str | None = None) -> "optuna.Study":
        """Return an Optuna study with a trial for each configuration, in ``storage`` if given."""
        from racing.optuna_database import create_optuna_study

        return create_optuna_study(self, self.journal, storage, name)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Result):
            return NotImplemented
        return self._get_comparison_key() == other._get_comparison_key()

    def __repr__(self) -> str:
        names = "survivors", "evaluations", "finished", "out"
        return f"Result({', '.join(f'{name}={getattr(self, name)!r}' for name in names)})"

    def _repr_html_(self) -> str:
        from racing.report.page import render_notebook_html

        return render_notebook_html(self, self.journal)

    def _get_comparison_key(self) -> object:
        # Encoded, so that a loaded result equals the one that holds the study's own objects.
        survivors = list(map(encode_config, self.survivors))
        return replace_undefined_numbers([survivors, self.evaluations, self._encode_validation()])

    def _encode_validation(self) -> Any:
        if self.validation is None:
            return None
        replace = msgspec.structs.replace
        entries = [replace(e, config=encode_config(e.config)) for e in self.validation.entries]
        return msgspec.to_builtins(replace(self.validation, entries=entries))


def load(directory: str | os.PathLike[str]) -> Result:
    """Read a run directory, finished or not. The study file is not needed."""
    return read_result(open_journal(Path(directory)))


def read_result(journal: JournalReader, experiment: Experiment | None = None) -> Result:
    """Read a journal. With ``experiment``, configurations hold the study's own objects."""
    return Result(**vars(summarize_experiment(journal, experiment)), journal=journal)
