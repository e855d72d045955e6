"""Printing results on stdout, and keeping the study's own output off it."""

import contextlib
import json
import os
import sys
from collections.abc import Iterator
from typing import TYPE_CHECKING

import click

if TYPE_CHECKING:
    from racing.comparison.result import AnalysisResult
    from racing.result import Result


@contextlib.contextmanager
def redirect_stdout_to_stderr() -> Iterator[None]:
    """Redirect ``sys.stdout`` and, for compiled code and child processes, descriptor 1."""
    sys.stdout.flush()
    saved = os.dup(1)
    os.dup2(2, 1)
    try:
        with contextlib.redirect_stdout(sys.stderr):
            yield
    finally:
        os.dup2(saved, 1)
        os.close(saved)


def print_result(result: "Result", as_json: bool, style: str | None = None) -> None:
    """Print any kind of result: as JSON, as tables in the markup ``style``, or for a terminal."""
    if as_json:
        click.echo(json.dumps((_analyze_result(result) or result).to_json()))
    elif style:
        click.echo(format_result_tables(result, style), nl=False)
    else:
        from racing.analysis.summary import read_displayed_means
        from racing.terminal.summary import create_console, print_tables, print_tuning_summary

        if analysis := _analyze_result(result):
            print_tables(result, analysis.create_tables(), analysis.verdict, create_console())
        else:
            means = read_displayed_means(result, result.journal)
            print_tuning_summary(result, means, create_console())


def format_result_tables(result: "Result", style: str) -> str:
    from racing.analysis.summary import read_displayed_means
    from racing.report.markup import format_tables
    from racing.terminal.tables import create_tuning_tables

    if analysis := _analyze_result(result):
        return format_tables(analysis.create_tables(), style)
    means = read_displayed_means(result, result.journal)
    return format_tables(create_tuning_tables(result, means), style)


def write_report(result: "Result") -> None:
    try:
        click.echo(f"Report: {result.report()}", err=True)
    except (Exception, KeyboardInterrupt) as error:  # the result must still be printed
        click.echo(f"No report was written ({error!r}). Try: race report {result.out}", err=True)


def _analyze_result(result: "Result") -> "AnalysisResult | None":
    """Return the result of a comparison or an ablation, and None for tuning."""
    if result.experiment.kind == "tuning":
        return None
    from racing.comparison.result import AblationResult, ComparisonResult

    return (AblationResult if result.experiment.kind == "ablation" else ComparisonResult)(result)
