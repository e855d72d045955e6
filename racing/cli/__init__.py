"""The ``race`` command. Its modules import the rest of the package only when a command runs."""

import importlib
import importlib.metadata
import io
import itertools
import os
import signal
import sys
from typing import Any

import click

from racing.errors import RacingError

_COMMAND_MODULES = {
    **dict.fromkeys(["ablate", "check", "compare", "init", "tune"], "studies"),
    **dict.fromkeys(["export", "report", "show"], "results"),
    "jobs": "jobs",
    "submit": "submit",
}
_PLUGIN_GROUP = "racing.commands"


class _LazyGroup(click.Group):
    """The built-in commands, and those that other packages register as entry points."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted(
            {*_COMMAND_MODULES, *importlib.metadata.entry_points(group=_PLUGIN_GROUP).names}
        )

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        command = None
        if cmd_name in _COMMAND_MODULES:
            module = importlib.import_module(f"racing.cli.{_COMMAND_MODULES[cmd_name]}")
            command = getattr(module, cmd_name)
        else:
            for entry in importlib.metadata.entry_points(group=_PLUGIN_GROUP, name=cmd_name):
                command = entry.load()
        return command

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except RacingError as error:
            raise click.ClickException(str(error)) from None
        except KeyboardInterrupt as interrupt:
            raise SystemExit(143 if isinstance(interrupt, _Terminated) else 130) from None


@click.group(cls=_LazyGroup, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="racing")
@click.pass_context
def main(context: click.Context) -> None:
    """Tune an algorithm over problem instances by racing its configurations."""
    if _needs_hash_seed():
        os.environ["PYTHONHASHSEED"] = "0"
        os.execv(sys.executable, [sys.executable, *sys.orig_argv[1:]])
    if isinstance(sys.stdout, io.TextIOWrapper) and sys.stdout.errors == "strict":
        sys.stdout.reconfigure(errors="backslashreplace")  # an undecodable name must not raise
    # A plugin may run compiled code, during which a Python handler would not be called.
    if context.invoked_subcommand in _COMMAND_MODULES:
        signal.signal(signal.SIGTERM, _raise_terminated)


def _needs_hash_seed() -> bool:
    """Return whether runs in this process would iterate over sets in another order than workers.

    Python fixes the order when it starts. A debugger or another launcher is never restarted.
    """
    arguments = sys.argv[1:]
    launcher = sys.orig_argv[1 : len(sys.orig_argv) - len(arguments)]
    programs = [os.path.basename(word) for word in launcher if not word.startswith("-")]
    return (
        ("--workers=0" in arguments or ("--workers", "0") in itertools.pairwise(arguments))
        and programs in (["race"], ["racing"])
        and "PYTHONHASHSEED" not in os.environ
        and os.name == "posix"
    )


def _raise_terminated(signal_number: int, frame: object) -> None:
    raise _Terminated


class _Terminated(KeyboardInterrupt):
    """SIGTERM, which gets the same cleanup as Ctrl-C."""
