"""Commands that run a shell script."""

from racing import Command
from racing.runs import RunInfo


def create_shell_command(script, *arguments, **options):
    return Command(["sh", "-c", script, "sh", *arguments], **options)


def create_run_info(bound=None, timeout=None):
    return RunInfo(0, 0, bound, timeout)


def write_script(path, text):
    path.write_text(f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)
    return path
