"""Arguments and options that several commands share."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]


def _combine_decorators(*decorators: Decorator) -> Decorator:
    def decorate(command: Callable[..., Any]) -> Callable[..., Any]:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return decorate


def _parse_ray(
    context: click.Context, option: click.Parameter, value: str | None
) -> bool | str | None:
    if value and os.path.isfile(value):
        raise click.BadParameter(f"{value} is a file, not an address. Put --ray after it.")
    return True if value == "" else value


def _check_json(context: click.Context, option: click.Parameter, value: bool) -> bool:
    if value and context.params.get("style"):
        raise click.UsageError("Give --json or --format, not both.")
    return value


def _parse_method(context: click.Context, option: click.Parameter, value: str | None) -> str | None:
    if value is None:
        return None
    from racing.methods.registry import list_method_names

    return click.Choice(list_method_names(), case_sensitive=False).convert(value, option, context)


study_argument = click.argument(
    "file", type=click.Path(exists=True, dir_okay=False, path_type=Path)
)
directory_argument = click.argument("directory", type=click.Path(exists=True, path_type=Path))
json_option = click.option(
    "--json", "as_json", is_flag=True, callback=_check_json, help="Print one JSON object."
)
format_option = click.option(
    "--format",
    "style",
    type=click.Choice(["markdown", "latex"], case_sensitive=False),
    is_eager=True,  # so that --json can see it
    help="Print the tables for a document.",
)
directory_options = _combine_decorators(
    click.option(
        "--out",
        type=click.Path(file_okay=False, path_type=Path),
        help="Run directory.  [default: race-runs/NAME-N]",
    ),
    click.option(
        "--keep-results", is_flag=True, help="Continue a run although its code or data changed."
    ),
)
search_options = _combine_decorators(
    click.option("--seed", type=click.IntRange(0), help="Seed of the search.  [default: 0]"),
    click.option(
        "--budget",
        type=click.IntRange(1),
        help="Replace the study's budget: runs, or seconds if that is a time.",
    ),
    click.option(
        "--method",
        metavar="NAME",
        callback=_parse_method,
        help="Replace the study's method: screen, iterated, frace, or an installed one.",
    ),
    click.option(
        "--width", type=click.IntRange(1), help="Runs kept in flight. It affects the result."
    ),
    directory_options,
    click.option(
        "--run-ahead/--no-run-ahead",
        default=True,
        help="Fill idle workers with runs that will probably be requested.",
    ),
)
executor_options = _combine_decorators(
    click.option(
        "--workers",
        type=click.IntRange(0),
        help="Runs at a time; 0 stays in this process.  [default: every usable core]",
    ),
    click.option(
        "--ray",
        metavar="[ADDRESS]",
        is_flag=False,
        flag_value="",
        callback=_parse_ray,
        help="Run on a private local Ray, or on the cluster at ADDRESS.",
    ),
)
# For the commands whose results are tables.
table_options = _combine_decorators(directory_options, executor_options, format_option, json_option)
