"""Runs the Python and ``sh`` blocks of the last release's manual on the current code.

It takes minutes and needs the git history, so its name keeps it out of the default test run:

    pytest tests/manual/released_manual.py
"""

import subprocess
from pathlib import PurePosixPath

import pytest

from tests import test_docs
from tests.fixtures import ROOT

RELEASE_COMMIT = "abe33df"  # 0.1.0


def run_git(*arguments):
    return subprocess.check_output(["git", *arguments], cwd=ROOT, encoding="utf-8")


def read_released_pages():
    """Return the pages that have code, without the ``console`` blocks, which need stubs."""
    pages = {}
    for name in run_git("ls-tree", "-r", "--name-only", RELEASE_COMMIT).splitlines():
        if any(map(PurePosixPath("/", name).match, (f"/{glob}" for glob in test_docs.PATTERNS))):
            blocks = test_docs.BLOCK.finditer(run_git("show", f"{RELEASE_COMMIT}:{name}"))
            if code := [block[0] for block in blocks if block[1] in ("python", "sh")]:
                pages[name] = "\n".join(code)
    return pages


def pytest_generate_tests(metafunc):
    pages = read_released_pages()
    metafunc.parametrize(("page", "text"), pages.items(), ids=list(pages))


@pytest.mark.slow
def test_released_code_blocks_run(page, text, request, tmp_path, monkeypatch):
    monkeypatch.setitem(test_docs.PAGES, page, text)
    test_docs.test_code_blocks_run(page, request, tmp_path, monkeypatch)
