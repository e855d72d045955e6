import importlib
import sys

import pytest


@pytest.fixture
def project(tmp_path, monkeypatch):
    """An importable working directory."""
    directory = tmp_path / "project"
    directory.mkdir()
    monkeypatch.chdir(directory)
    monkeypatch.setattr(sys, "path", [str(directory), *sys.path])
    monkeypatch.setattr(sys, "dont_write_bytecode", True)  # it would hide edits within a second
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")
    importlib.invalidate_caches()
    return directory
