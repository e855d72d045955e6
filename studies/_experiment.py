"""Options, journals and output shared by the commands that reproduce the papers."""

import re
import shutil
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import racing
from solvers.data import MissingDataError

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from racing.comparison.result import ComparisonResult


@dataclass(frozen=True, kw_only=True)
class Experiment:
    """One invocation of a command. Each part has its own journal under `output_directory`."""

    quick: bool
    run_count: int | None
    workers: int | None
    output_directory: Path
    keep_results: bool
    docs_page: Path | None

    def get_run_count(self, default_count: int) -> int:
        return self.run_count or (2 if self.quick else default_count)

    def run_tuning(self, name: str, study: racing.Study) -> racing.Result:
        return racing.tune(study, **self._get_run_options(name))

    def run_comparison(self, name: str, comparison: racing.Comparison) -> "ComparisonResult":
        return racing.compare(comparison, **self._get_run_options(name))

    def publish_section(self, name: str, *paragraphs: str) -> None:
        """Print and save Markdown, and replace the ``<!-- name -->`` section of `docs_page`."""
        text = "\n\n".join(paragraphs)
        click.echo(f"## {name}\n\n{text}\n")
        (self.output_directory / f"{name}.md").write_text(f"{text}\n", encoding="utf-8")
        if self.docs_page:
            marker = re.escape(f"<!-- {name} -->")
            page = re.sub(
                rf"(?s)({marker}).*?(<!-- end -->)",
                lambda block: f"{block[1]}\n{text}\n{block[2]}",
                self.docs_page.read_text(encoding="utf-8"),
            )
            self.docs_page.write_text(page, encoding="utf-8")

    def save_figure(self, name: str, figure: "Figure") -> None:
        path = self.output_directory / f"{name}.png"
        figure.savefig(path, dpi=90)
        click.echo(f"Wrote {path}", err=True)
        if self.docs_page:
            (image_directory := self.docs_page.parent / "images").mkdir(exist_ok=True)
            shutil.copy(path, image_directory)

    def _get_run_options(self, name: str) -> dict[str, Any]:
        return {
            "workers": self.workers,
            "out": self.output_directory / name,
            "keep_results": self.keep_results,
            "progress": True,
        }


def build_command(
    name: str, paper: str, run_experiment: Callable[[Experiment], None]
) -> click.Command:
    """Build a command that calls `run_experiment`, whose docstring is the help text."""

    @click.command(name, help=run_experiment.__doc__)
    @click.option("--quick", is_flag=True, help="Run a minimal version, as a smoke test.")
    @click.option(
        "--runs",
        "run_count",
        type=click.IntRange(2),
        help="Runs per cell of a comparison. A higher value resumes.  [default: the paper's]",
    )
    @click.option(
        "--workers", type=click.IntRange(0), help="Concurrent runs.  [default: all cores]"
    )
    @click.option(
        "--out",
        "output_directory",
        type=click.Path(file_okay=False, path_type=Path),
        help=f"Directory for journals, tables and figures.  [default: race-runs/{paper}]",
    )
    @click.option("--keep-results", is_flag=True, help="Resume even if code or data changed.")
    @click.option(
        "--docs",
        "docs_page",
        type=click.Path(exists=True, dir_okay=False, path_type=Path),
        help="Also update the tables and figures in this page, such as docs/papers.md.",
    )
    def run_command(output_directory: Path | None, quick: bool, **options: Any) -> None:
        output_directory = output_directory or Path(
            "race-runs", f"{paper}-quick" if quick else paper
        )
        try:
            run_experiment(Experiment(output_directory=output_directory, quick=quick, **options))
        except (racing.RacingError, MissingDataError) as error:
            raise click.ClickException(str(error)) from None
        except KeyboardInterrupt:
            click.echo(f"Interrupted. The same command resumes from {output_directory}.", err=True)
            raise SystemExit(130) from None

    return run_command


def format_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """Format `header` and `rows` as a Markdown table."""
    lines = [f"| {' | '.join(map(str, row))} |" for row in (header, *rows)]
    return "\n".join([lines[0], "|---" * len(header) + "|", *lines[1:]])
