"""The results of a comparison and of an ablation, read from their journals."""

import abc
import os
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import msgspec

from racing.analysis.ablation import read_ablation
from racing.analysis.comparison import ConfigTotals, read_comparison
from racing.analysis.ranking import Ranking
from racing.analysis.summary import encode_config, replace_undefined_numbers
from racing.errors import JournalError
from racing.result import Result, load

if TYPE_CHECKING:
    from matplotlib.figure import Figure
    from rich.table import Table


class AnalysisResult(abc.ABC):
    """A result that consists of a verdict and tables.

    Attributes
    ----------
    run
        The underlying `Result`, with ``finished``, ``failures``, ``out`` and ``journal``.
    """

    kind: str

    def __init__(self, run: Result) -> None:
        if run.experiment.kind != self.kind:
            raise JournalError(f"{run.out} holds no {self.kind}.")
        self.run = run

    @classmethod
    def load(cls, directory: str | os.PathLike[str]) -> Self:
        """Read a run directory, finished or not."""
        return cls(load(directory))

    @property
    @abc.abstractmethod
    def verdict(self) -> str:
        """The conclusion as text."""

    @abc.abstractmethod
    def create_tables(self) -> "list[Table]": ...

    @abc.abstractmethod
    def _get_json_fields(self) -> dict[str, Any]: ...

    def to_json(self) -> dict[str, Any]:
        """Return what ``--json`` prints, with None for undefined numbers."""
        run = self.run
        data = msgspec.to_builtins(self._get_json_fields()) | {
            "objective": run.experiment.objective.format_description(),
            "verdict": self.verdict,
            "evaluations": run.evaluations,
            "failures": [failure._asdict() for failure in run.failures],
            "finished": run.finished,
            "out": run.out and str(run.out),
        }
        return dict(replace_undefined_numbers(data))

    def markdown(self) -> str:
        """Return the tables as Markdown."""
        from racing.report.markup import format_tables

        return format_tables(self.create_tables(), "markdown")

    def latex(self) -> str:
        """Return the tables as LaTeX, for a document that uses the package booktabs."""
        from racing.report.markup import format_tables

        return format_tables(self.create_tables(), "latex")

    def report(self, file: str | os.PathLike[str] | None = None) -> Path:
        """Write the HTML report, by default into the run directory, and return its path."""
        return self.run.report(file)

    def __repr__(self) -> str:
        return f"<{self.kind.title()}: {self.verdict}>"

    def _repr_html_(self) -> str:
        return self.run._repr_html_()


class ComparisonResult(AnalysisResult):
    """The outcome of a comparison, or its state so far.

    Attributes
    ----------
    names, instances
        The names of the configurations and of the instances, in the given order.
    costs
        The objective's metric, as ``costs[instance, seed, configuration]``. A failed run is
        infinitely bad, and a pending one is NaN.
    means, sds
        ``[instance, configuration]``, over the runs that succeeded. The sd divides by n - 1.
    metrics
        Each other numeric metric by name, indexed like ``costs``. NaN marks a missing value.
    """

    kind = "comparison"

    def __init__(self, run: Result) -> None:
        super().__init__(run)
        self._data = data = read_comparison(run.journal)
        self.names, self.instances, self.metrics = data.names, data.instances, data.metrics
        self.costs, self.means, self.sds = data.costs, data.means, data.sds

    @property
    def ranking(self) -> Ranking | None:
        """Mean ranks, wins and tests; None until all configurations have run on some row."""
        return self._data.ranking

    @property
    def totals(self) -> dict[str, ConfigTotals]:
        """Each configuration's figures over all instances, the best by the objective first."""
        return self._data.totals

    @property
    def best(self) -> str | None:
        """The name of the best configuration by the objective; None while ``ranking`` is."""
        return next(iter(self.totals), None)

    @property
    def verdict(self) -> str:
        return self._data.format_verdict()

    def diagram(self) -> "Figure":
        """Draw the critical-difference diagram. A bar joins ranks that do not differ at 5%."""
        from racing.report.diagram import draw_critical_difference_diagram

        if self.ranking is None:
            raise JournalError("Nothing can be compared yet.")
        return draw_critical_difference_diagram(self.ranking)

    def create_tables(self) -> "list[Table]":
        from racing.terminal.comparison_tables import create_comparison_tables

        return create_comparison_tables(self._data)

    def _get_json_fields(self) -> dict[str, Any]:
        return {
            "names": self.names,
            "instances": self.instances,
            "seeds": self.costs.shape[1],
            "means": self.means.tolist(),
            "sds": self.sds.tolist(),
            "best": self.best,
            "totals": self.totals,
            "ranking": self.ranking,
        }


class AblationResult(AnalysisResult):
    """The path from the default to the winner, as far as it is known, in ``steps``."""

    kind = "ablation"

    def __init__(self, run: Result) -> None:
        super().__init__(run)
        self._path = read_ablation(run.journal)
        self.steps = self._path.steps

    @property
    def verdict(self) -> str:
        return self._path.format_verdict()

    def create_tables(self) -> "list[Table]":
        from racing.terminal.tables import create_ablation_tables

        return create_ablation_tables(self._path)

    def _get_json_fields(self) -> dict[str, Any]:
        return {"steps": [vars(s) | {"config": encode_config(s.config)} for s in self.steps]}
