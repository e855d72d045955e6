"""Progress on stderr: a bar on a terminal or in a notebook, and plain lines elsewhere."""

import contextlib
import datetime
import sys
import time
import warnings
from collections.abc import Iterator

from racing.events import (
    ConfigsEliminated,
    Event,
    LogMessage,
    Observer,
    PhaseStarted,
    ProgressUpdated,
)

_LINE_INTERVAL = 10.0
_REDRAW_INTERVAL = 0.25
_MIN_REPORTED_WAIT = 3.0  # seconds, as when a worker loads the instances
_MAX_LISTED_CONFIGS = 4


def open_progress(shown: bool = True) -> contextlib.AbstractContextManager[Observer]:
    """Return a context that provides an observer. Unless ``shown``, it emits only warnings."""
    if not shown:
        return contextlib.nullcontext(_emit_warning)
    if type(sys.stderr).__module__.startswith("ipykernel"):
        return contextlib.closing(_NotebookProgress())
    return _open_terminal_bar() if sys.stderr.isatty() else contextlib.nullcontext(_LineProgress())


def _emit_warning(event: Event) -> None:
    if isinstance(event, LogMessage) and event.is_warning:
        warnings.warn(event.text, stacklevel=2)


def _format_event(event: Event) -> str | None:
    match event:
        case PhaseStarted(text) | LogMessage(text):
            return text
        case ConfigsEliminated(row_count, config_ids, survivor_count, reason):
            configs = ", ".join(f"#{config_id}" for config_id in config_ids)
            if len(config_ids) > _MAX_LISTED_CONFIGS:
                configs = f"{len(config_ids):,} candidates"
            return f"  row {row_count}: dropped {configs} ({reason}), {survivor_count:,} left"
    return None


def _format_duration(seconds: float) -> str:
    return str(datetime.timedelta(seconds=round(seconds)))


class _TimeEstimator:
    """Estimates the remaining time from the later half of the samples, which excludes start-up."""

    def __init__(self) -> None:
        self._samples: list[tuple[float, int]] = []
        self._changed_at, self._count = time.monotonic(), 0

    def format_progress(self, progress: ProgressUpdated) -> str:
        now, count, total = time.monotonic(), progress.finished_count, progress.total_count
        if count < self._count:
            self._samples.clear()  # validation counts from zero
        if count != self._count:
            self._changed_at, self._count = now, count
            if count:
                self._samples.append((now, count))
        text = f"{count:,} of {total:,} runs"
        if worker_count := progress.compiling_count:
            return f"{text}, {worker_count:,} worker{'s' * (worker_count > 1)} compiling"
        if len(self._samples) >= 3:
            start, start_count = self._samples[len(self._samples) // 2 - 1]
            remaining = (total - count) * (now - start) / (count - start_count)
            return f"{text}, {_format_duration(remaining)} left"
        if (wait := now - self._changed_at) >= _MIN_REPORTED_WAIT:
            return f"{text}, waited {_format_duration(wait)} for the {'next' if count else 'first'}"
        return text


class _LineProgress:
    """Prints each event, and the progress after ``delay`` and then every ``interval`` seconds."""

    def __init__(self, delay: float = _MIN_REPORTED_WAIT, interval: float = _LINE_INTERVAL) -> None:
        self._estimator, self._interval = _TimeEstimator(), interval
        self._next_update_at = time.monotonic() + delay

    def __call__(self, event: Event) -> None:
        if isinstance(event, ProgressUpdated):
            text = self._estimator.format_progress(event)
            if time.monotonic() >= self._next_update_at:
                self._next_update_at = time.monotonic() + self._interval
                self._show_progress(event, text)
        elif line := _format_event(event):
            print(line, file=sys.stderr, flush=True)

    def _show_progress(self, progress: ProgressUpdated, text: str) -> None:
        print(f"  {text}", file=sys.stderr, flush=True)


class _NotebookProgress(_LineProgress):
    """One output that is updated in place. Rich's bar would need ipywidgets."""

    def __init__(self) -> None:
        from IPython.display import display

        super().__init__(_REDRAW_INTERVAL, _REDRAW_INTERVAL)
        self._output = display({"text/plain": "starting"}, raw=True, display_id=True)

    def _show_progress(self, progress: ProgressUpdated, text: str) -> None:
        attributes = f'value="{progress.finished_count}" max="{progress.total_count}"'
        html = f"<progress {attributes}></progress> {text}"
        self._output.update({"text/plain": text, "text/html": html}, raw=True)

    def close(self) -> None:
        self._output.update({"text/plain": ""}, raw=True)


@contextlib.contextmanager
def _open_terminal_bar() -> Iterator[Observer]:
    from rich.console import Console
    from rich.progress import BarColumn, Progress, SpinnerColumn, TextColumn

    console = Console(stderr=True, markup=False, highlight=False, emoji=False)
    columns = SpinnerColumn(), BarColumn(), TextColumn("{task.description}", markup=False)
    bar = Progress(
        *columns, console=console, transient=True, refresh_per_second=1 / _REDRAW_INTERVAL
    )
    task, estimator = bar.add_task("starting", total=None), _TimeEstimator()

    def show_event(event: Event) -> None:
        if isinstance(event, ProgressUpdated):
            text, total = estimator.format_progress(event), event.total_count or None
            bar.update(task, completed=event.finished_count, total=total, description=text)
        elif line := _format_event(event):
            style = "yellow" if isinstance(event, LogMessage) and event.is_warning else None
            console.print(line, style="bold" if isinstance(event, PhaseStarted) else style)

    with bar:
        yield show_event
