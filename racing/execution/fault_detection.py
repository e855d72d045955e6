"""Distinguishing the failures of a configuration from faults of the machine."""

import itertools
from collections.abc import Callable, Iterable

from racing.errors import MachineFaultError
from racing.journal.writer import JournalWriter
from racing.runs import Outcome, Run, Status

_STREAK_LENGTH = 8
_MAX_FAILED_PROBES = 3
_PROBE_CANDIDATES = 200


class FaultDetector:
    """Stores a failure provisionally, until a run that was submitted after it has not failed.

    If no such run arrives, the scheduler submits a *probe*: a repetition of a successful run. When
    probes fail too, the search stops and the provisional failures are discarded.
    """

    def __init__(self, journal: JournalWriter, is_failure: Callable[[Outcome], bool]) -> None:
        self._journal, self._is_failure = journal, is_failure
        self._failure_count = self._confirmed_count = 0
        self._failure_counts_at_submission: dict[Run, int] = {}
        self._probe: Run | None = None
        self._failed_probes: list[Run] = []

    @property
    def has_failure_streak(self) -> bool:
        return self._failure_count - self._confirmed_count >= _STREAK_LENGTH

    @property
    def is_probing(self) -> bool:
        return self._probe is not None

    def note_submitted(self, runs: Iterable[Run]) -> None:
        if self._failure_count > self._confirmed_count:
            self._failure_counts_at_submission |= dict.fromkeys(runs, self._failure_count)

    def store_outcome(self, run: Run, outcome: Outcome) -> None:
        earlier_failure_count = self._failure_counts_at_submission.pop(run, 0)
        has_failed = outcome.status is not Status.OK and self._is_failure(outcome)
        if not has_failed and earlier_failure_count > self._confirmed_count:
            self._journal.confirm_failures(earlier_failure_count - self._confirmed_count)
            self._confirmed_count, self._failed_probes = earlier_failure_count, []
        if run != self._probe:
            self._journal.store_run(run, outcome, is_provisional=has_failed)
            self._failure_count += has_failed
            return
        self._probe = None
        if has_failed:
            self._failed_probes.append(run)
        if len(self._failed_probes) == _MAX_FAILED_PROBES:
            raise MachineFaultError(
                f"The last {self._failure_count - self._confirmed_count:,} runs failed, and so did "
                f"{_MAX_FAILED_PROBES} repetitions of runs that had succeeded, so the cause is not "
                "a configuration. These failures were not stored. Repair the cause, and the same "
                f"command continues. The last error:\n\n{outcome.message}"
            )

    def select_probe(self) -> Run | None:
        """Return a short successful run, or None if there is none or no provisional failure."""
        if self._failure_count == self._confirmed_count:
            return None
        outcomes = self._journal.outcomes
        successes = (run for run in reversed(outcomes) if outcomes[run].status is Status.OK)
        self._probe = min(
            itertools.islice(successes, _PROBE_CANDIDATES),
            key=lambda run: (run in self._failed_probes, outcomes[run].elapsed),
            default=None,
        )
        return self._probe
