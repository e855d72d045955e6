"""``race solve`` and ``race fetch``.

``race --help`` imports this file, so numpy, numba and pooch are imported only inside commands.
"""

import json
import signal
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import click

DEFAULT_CONTROLLER = "auto"


def _parse_assignments(
    context: click.Context, parameter: click.Parameter, assignments: tuple[str, ...]
) -> dict[str, str]:
    settings = {}
    for assignment in assignments:
        name, _, value = (part.strip() for part in assignment.partition("="))
        if not name or not value:
            raise click.BadParameter(f"expected NAME=VALUE, not {assignment!r}")
        settings[name] = value
    return settings


@click.command()
@click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option(
    "--controller",
    metavar="NAME",
    help=f"The preset that chooses the operators; by default {DEFAULT_CONTROLLER}.",
)
@click.option(
    "--winner",
    metavar="DIR",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help="Use the controller that won in this run directory of a bundled study.",
)
@click.option(
    "--study",
    "study_file",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="With --winner: run this study file and use its build_controller(config).",
)
@click.option(
    "--set",
    "settings",
    metavar="NAME=VALUE",
    multiple=True,
    callback=_parse_assignments,
    help="Change a setting of the controller, such as scale=5, w1=extreme:10 or rule=DMAB.",
)
@click.option(
    "--solver",
    type=click.Choice(["local-search", "crossover", "memetic"], case_sensitive=False),
    help="By default local-search for SAT and memetic for QAP.",
)
@click.option(
    "--steps",
    metavar="N",
    type=click.IntRange(min=1),
    help="The budget in steps; for QAP, generations.",
)
@click.option(
    "--work",
    metavar="N",
    type=click.IntRange(min=1),
    help="The budget in elementary moves (SAT only).",
)
@click.option(
    "--seed",
    metavar="N",
    type=click.IntRange(0, 2**63 - 1),
    default=1,
    show_default=True,
    help="The seed of the first run; each further run adds 1.",
)
@click.option(
    "--runs",
    metavar="N",
    type=click.IntRange(1, 1_000_000),
    default=1,
    show_default=True,
    help="The number of runs.",
)
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
def solve(
    file: Path,
    controller: str | None,
    winner: Path | None,
    study_file: Path | None,
    settings: dict[str, str],
    solver: str | None,
    steps: int | None,
    work: int | None,
    seed: int,
    runs: int,
    as_json: bool,
) -> None:
    """Solve a SAT or QAP instance.

    FILE is DIMACS CNF (.cnf, also with .gz, .xz or .bz2 added) or a QAPLIB instance (.dat).
    Prints the lowest cost, its solution, and each operator's fraction of the steps.
    """
    if controller is not None and winner is not None:
        raise click.UsageError("give --controller or --winner, not both")
    if study_file is not None and winner is None:
        raise click.UsageError("--study needs --winner")

    from controllers.compilation import on_compile
    from solvers import solve_job

    compile_message = "Compiling; this happens once, and later runs start at once."
    try:
        preset_name = (DEFAULT_CONTROLLER if controller is None else controller).lower()
        with _use_default_sigint(), on_compile(lambda: click.echo(compile_message, err=True)):
            choice = solve_job.choose_controller(preset_name, winner, study_file, settings)
            job = solve_job.create_job(
                file, solver=solver, steps=steps, work=work, tuned_solver=choice.tuned_solver
            )
            outcome = solve_job.run_job(job, choice.controller, range(seed, seed + runs))
    except (ValueError, TypeError, OSError, MemoryError) as error:
        raise click.ClickException(str(error) or "out of memory") from None
    report: dict[str, Any] = {
        "file": str(file),
        "controller": choice.name,
        "settings": choice.settings,
        **outcome,
    }
    click.echo(json.dumps(report, default=str) if as_json else solve_job.format_report(report))


@contextmanager
def _use_default_sigint() -> Iterator[None]:
    """Let SIGINT terminate the process, because Python's handler cannot run inside a kernel."""
    previous = signal.getsignal(signal.SIGINT)
    if previous is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, previous)


@click.command()
@click.argument("sets", nargs=-1, metavar="[SET]...")
@click.option(
    "--into",
    type=click.Path(file_okay=False, path_type=Path),
    help="The data directory; by default RACE_DATA.",
)
@click.option("--mirror", metavar="URL", help="Download the archives from this base URL.")
def fetch(sets: tuple[str, ...], into: Path | None, mirror: str | None) -> None:
    """Download QAPLIB and SATLIB instances.

    A SET is qaplib, uf250, uuf250, flat200, satlib or bmc; without one, all are fetched.
    """
    from solvers import data, download

    names = dict.fromkeys(name.lower() for name in sets) or download.SETS
    if unknown := [name for name in names if name not in download.SETS]:
        raise click.UsageError(f"no set {unknown[0]!r}; choose from {', '.join(download.SETS)}")
    if (root := into.expanduser() if into else data.get_data_directory()) is None:
        raise click.UsageError("set RACE_DATA to the data directory, or give --into")
    failed = []
    for archive in (archive for name in names for archive in download.SETS[name]):
        try:
            count = download.fetch_archive(archive, root, mirror=mirror)
            click.echo(f"{archive.name}: {count} in {root / archive.directory}")
        except download.FetchError as error:
            click.echo(error, err=True)
            failed.append(archive.name)
    if failed:
        raise click.ClickException(
            f"could not fetch {', '.join(failed)}. Try again, give --mirror, "
            f"or save the archives in {root / 'downloads'} and run this command again."
        )
    if root != data.get_data_directory():
        click.echo(f"Set RACE_DATA to {root.absolute()} so that studies find the files.")
