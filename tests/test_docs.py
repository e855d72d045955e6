"""Runs the manual's code blocks, page by page, in an empty directory.

Python blocks share one script. One whose first line is ``# NAME.py`` is also saved as that file.
An ``sh`` block runs as it is written, and a ``console`` block in its page's `DocEnvironment`. In a
block with ``$`` prompts, the other lines must be the output.
"""

import contextlib
import os
import re
import subprocess
import sys
from pathlib import Path

import click
import pytest

from racing.cli import main
from tests.fixtures import ROOT
from tests.manual.doc_environments import DOC_ENVIRONMENTS, DocEnvironment

PATTERNS = "README.md", "docs/*.md", "examples/*/README.md"
PAGES = {str(p.relative_to(ROOT)): p.read_text() for g in PATTERNS for p in sorted(ROOT.glob(g))}
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
NETWORK_COMMAND = re.compile(r"race (?:fetch|submit|jobs) .*|race .* --ray [^-].*")


def build_script(text, environment):
    parts = []
    for language, code in BLOCK.findall(text):
        if language == "python":
            if named := re.match(r"# (\S+\.py)\n", code):
                parts.append(f"__import__('pathlib').Path({named[1]!r}).write_text({code!r})")
            parts.append(code)
        elif language != "text":
            parts.append(
                format_shell_call(code, {"sh": DocEnvironment(), "console": environment}[language])
            )
    return "\n".join(parts)


def format_shell_call(code, environment):
    output = ""
    if commands := re.findall(r"^\$ (.*)", code, re.MULTILINE):
        code, output = "\n".join(commands), re.sub(r"(?m)^\$ .*\n", "", code)
    for old, new in environment.replacements.items():
        code = code.replace(old, new)
    for line in NETWORK_COMMAND.findall(code):
        assert any(f":{port}" in line for port in environment.ports), f"No local server for {line}"
    functions = "".join(f"{name}() {{ {body}\n}}\n" for name, body in environment.stubs.items())
    call = f"__import__('subprocess').check_output({['bash', '-ec', functions + code]}, text=True)"
    return f"assert {output!r} in (_printed := {call}), _printed"


@pytest.mark.slow
@pytest.mark.parametrize("page", [page for page, text in PAGES.items() if BLOCK.search(text)])
def test_code_blocks_run(page, request, tmp_path, monkeypatch):
    (directory := tmp_path / "with space").mkdir()
    monkeypatch.chdir(directory)
    context = contextlib.nullcontext(DocEnvironment())
    if "```console" in PAGES[page]:
        context = DOC_ENVIRONMENTS[page](request)
    with context as environment:
        Path("page.py").write_text(build_script(PAGES[page], environment))
        inherited = {name: text for name, text in os.environ.items() if not name.startswith("RAY_")}
        path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
        process = subprocess.run(
            [sys.executable, "page.py"],
            env=inherited | environment.variables | {"PATH": path, "MPLBACKEND": "agg"},
            capture_output=True,
            text=True,
            timeout=500,
        )
        assert process.returncode == 0, process.stderr[-3000:]


@pytest.mark.parametrize("page", PAGES)
def test_commands_in_the_text_exist_and_take_their_options(page):
    for line in re.findall(r"`race ([^`]+)`", BLOCK.sub("", PAGES[page])):
        command, words = main, re.findall(r"[^\s\[\]]+", line)
        while isinstance(command, click.Group) and words and re.fullmatch("[a-z]+", words[0]):
            command = command.get_command(None, words.pop(0))
            assert command, line
        known = {name for p in command.params for name in p.opts + p.secondary_opts} | {"--help"}
        assert {word for word in words if word.startswith("--")} <= known, line


@pytest.mark.parametrize("page", PAGES)
def test_link_targets_exist(page):
    links = re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)", BLOCK.sub("", PAGES[page]))
    for target, anchor in links:
        file = (ROOT / page).parent / target if target else ROOT / page
        assert file.exists()
        assert not anchor or anchor in list_anchors(file), file


def list_anchors(file):
    headings = re.findall(r"(?m)^#+ (.*)", BLOCK.sub("", file.read_text()))
    return [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]
