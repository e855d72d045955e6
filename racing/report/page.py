"""Rendering a report as HTML."""

import functools
import os
from pathlib import Path

import jinja2

from racing.analysis.summary import ExperimentSummary
from racing.errors import RacingError
from racing.export import check_output_file
from racing.journal.reader import JournalReader
from racing.report import comparison, tuning
from racing.report.markup import list_cells

FILE_NAME = "report.html"


def write_report(
    summary: ExperimentSummary, journal: JournalReader, file: str | os.PathLike[str] | None
) -> Path:
    """Write the report of any experiment, by default into its directory, and return the file."""
    if file is None and summary.out is None:
        raise RacingError("This run has no directory, so name a file for the report.")
    path = Path(file) if file is not None else Path(summary.out or "", FILE_NAME)
    check_output_file(path)
    create_sections = {
        "tuning": tuning.create_tuning_sections,
        "comparison": comparison.create_comparison_sections,
        "ablation": comparison.create_ablation_sections,
    }[summary.experiment.kind]
    kind, source_name = summary.experiment.kind.title(), summary.experiment.source_name
    directory_name = summary.out.resolve().name if summary.out else ""
    page = _load_template("page.html").render(
        kind=kind,
        title=Path(source_name).stem if source_name else directory_name or kind,
        invocations=journal.metadata.invocations,
        sections=create_sections(summary, journal),
    )
    try:
        path.write_text(page, encoding="utf-8", errors="replace")
    except OSError as error:
        raise RacingError(f"Cannot write {path}: {error.strerror}.") from None
    return path


def render_notebook_html(summary: ExperimentSummary, journal: JournalReader) -> str:
    create_overview = {
        "tuning": tuning.create_tuning_overview,
        "comparison": comparison.create_comparison_overview,
        "ablation": comparison.create_ablation_overview,
    }[summary.experiment.kind]
    return _load_template("fragment.html").render(blocks=create_overview(summary, journal))


@functools.cache
def _load_template(name: str) -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).with_name("templates")),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["list_cells"] = list_cells
    environment.filters["get_type_name"] = lambda block: type(block).__name__
    return environment.get_template(name)
