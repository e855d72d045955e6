"""Shortcuts for running a study in process and reading its runs."""

import contextlib
import itertools
import random

import pytest

from racing import tune
from racing.journal.writer import JournalWriter


def draw_noise(deviation, *key):
    return random.Random(repr(key)).gauss(0, deviation)


def list_winners(study, seed_count=10):
    return [tune(study, seed=seed, workers=0).best for seed in range(seed_count)]


def list_used_runs(result):
    """Return the `RunRecord` of each run that the method used, in its order."""
    return sorted((r for r in result.journal.read_runs() if r.step), key=lambda r: r.step)


def list_used_costs(result):
    return [(record.run, record.outcome.cost) for record in list_used_runs(result)]


def sum_run_times(result):
    return sum(record.outcome.time for record in result.journal.read_runs())


@contextlib.contextmanager
def interrupt_periodically(period):
    """Raise KeyboardInterrupt after every `period`-th run has been stored."""
    run_numbers, store_run = itertools.count(1), JournalWriter.store_run

    def store_and_interrupt(*arguments, **options):
        store_run(*arguments, **options)
        if next(run_numbers) % period == 0:
            raise KeyboardInterrupt

    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.setattr(JournalWriter, "store_run", store_and_interrupt)
        yield


def tune_with_interruptions(study, out, period):
    with interrupt_periodically(period):
        for interruption_count in range(100):
            with contextlib.suppress(KeyboardInterrupt):
                result = tune(study, workers=0, out=out, keep_results=True)
                assert interruption_count
                return result
    pytest.fail("Resuming makes no progress.")
