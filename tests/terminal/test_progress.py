from types import SimpleNamespace

import pytest

from racing.events import LogMessage, ProgressUpdated
from racing.terminal import progress


def test_a_wait_for_the_first_runs_is_shown_soon(monkeypatch, capsys):
    clock = SimpleNamespace(monotonic=lambda: now)
    monkeypatch.setattr(progress, "time", clock)
    now = 0
    with progress.open_progress() as observer:
        for second, count in [(1, 0), (4, 0), (5, 0), (14, 0), (15, 1), (24, 1), (25, 2), (34, 4)]:
            now = second
            observer(ProgressUpdated(count, 10))
    assert capsys.readouterr().err.splitlines() == [
        "  0 of 10 runs, waited 0:00:04 for the first",
        "  0 of 10 runs, waited 0:00:14 for the first",
        "  1 of 10 runs, waited 0:00:09 for the next",
        "  4 of 10 runs, 0:00:38 left",
    ]


def test_only_warnings_are_emitted_if_progress_is_not_shown(capsys):
    with progress.open_progress(shown=False) as observer:
        observer(LogMessage("information"))
        with pytest.warns(UserWarning, match="warning"):
            observer(LogMessage("warning", is_warning=True))
    assert capsys.readouterr().err == ""


@pytest.mark.parametrize(("count", "text"), [(1, "1 worker"), (2, "2 workers")])
def test_compiling_workers_are_shown(monkeypatch, capsys, count, text):
    monkeypatch.setattr(progress, "time", SimpleNamespace(monotonic=lambda: now))
    now = 0
    with progress.open_progress() as observer:
        now = 4
        observer(ProgressUpdated(0, 10, count))
    assert capsys.readouterr().err == f"  0 of 10 runs, {text} compiling\n"
