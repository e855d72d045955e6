"""The commands that read a run directory: show, report and export."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from racing.cli import options
from racing.cli.output import format_result_tables, print_result

if TYPE_CHECKING:
    from racing.result import Result

_DATABASE_SUFFIXES = ".db", ".sqlite3"
_TABLE_STYLES = {".md": "markdown", ".tex": "latex"}
_SUFFIXES = ".csv", *_DATABASE_SUFFIXES, *_TABLE_STYLES, ".pdf", ".svg", ".png"


@click.command()
@options.directory_argument
@options.format_option
@options.json_option
def show(directory: Path, style: str | None, as_json: bool) -> None:
    """Show the result in a run directory, finished or not."""
    from racing.result import load

    print_result(load(directory), as_json, style)


@click.command()
@options.directory_argument
@click.option(
    "--out",
    type=click.Path(dir_okay=False, path_type=Path),
    help="The file to write.  [default: DIRECTORY/report.html]",
)
def report(directory: Path, out: Path | None) -> None:
    """Write a run directory's report: one page that works offline."""
    from racing.result import load

    click.echo(load(directory).report(out))


@click.command()
@options.directory_argument
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path))
@click.option("--name", help="The name of the Optuna study.  [default: the directory's]")
def export(directory: Path, file: Path, name: str | None) -> None:
    """Write the results in DIRECTORY to FILE, whose suffix selects the format.

    \b
    .csv            every run
    .db, .sqlite3   an Optuna study, for optuna-dashboard
    .md, .tex       the tables
    .pdf .svg .png  a comparison's critical-difference diagram
    """
    from racing.export import check_output_file
    from racing.result import load

    check_output_file(file)
    if file.suffix.lower() not in _SUFFIXES:
        raise click.UsageError(f"FILE must end in one of {', '.join(_SUFFIXES)}.")
    if not file.parent.is_dir():
        raise click.UsageError(f"There is no directory {file.parent}.")
    try:
        _write_export(load(directory), file, name)
    except OSError as error:
        raise click.FileError(str(file), error.strerror) from None
    click.echo(file)


def _write_export(result: "Result", file: Path, name: str | None) -> None:
    suffix = file.suffix.lower()
    if suffix == ".csv":
        result.to_csv(file)
    elif suffix in _DATABASE_SUFFIXES:
        _write_optuna_database(result, file, name)
    elif suffix in _TABLE_STYLES:
        if not (text := format_result_tables(result, _TABLE_STYLES[suffix])):
            raise click.ClickException(f"{result.out} is unfinished and has no tables yet.")
        file.write_text(text, encoding="utf-8", errors="replace")
    else:
        from racing.comparison.result import ComparisonResult

        ComparisonResult(result).diagram().savefig(file, dpi=300)


def _write_optuna_database(result: "Result", file: Path, name: str | None) -> None:
    import sqlalchemy

    address = sqlalchemy.URL.create("sqlite", database=str(file)).render_as_string()
    try:
        result.to_optuna(address, name=name)
    except sqlalchemy.exc.DBAPIError as error:
        raise click.FileError(str(file), str(error.orig)) from None
