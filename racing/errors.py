"""User-facing exceptions and argument checks."""

import difflib
from collections.abc import Iterable
from numbers import Integral, Real


class RacingError(Exception):
    """Base class of errors that the command line reports without a traceback."""


class StudyError(RacingError, ValueError):
    """An invalid study, space or method."""


class EmptySpaceError(StudyError):
    """The forbidden conditions exclude every configuration."""

    def __init__(self) -> None:
        super().__init__(
            "No allowed configuration was found: check the forbidden conditions. "
            "If they allow very few configurations, pass one of those as default."
        )


class JournalError(RacingError):
    """A run directory that cannot be read, written or resumed."""


class NoWinnerError(RacingError):
    """The search ended without a successful configuration."""


class MachineFaultError(RacingError):
    """Runs that succeeded earlier now fail, so the cause lies outside the configurations."""


class ProgramKilledError(Exception):
    """Raised by a target whose child process was killed from outside. The run is retried."""


def format_suggestion(word: object, known: Iterable[object]) -> str:
    """Return " Did you mean ...?" if ``word`` is close to an item of ``known``, otherwise ""."""
    by_text = {str(item).lower(): item for item in known}
    matches = difflib.get_close_matches(str(word).lower(), by_text, n=1)
    return f" Did you mean {by_text[matches[0]]!r}?" if matches else ""


def check_count(name: str, value: object, minimum: int = 1) -> None:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < minimum:
        raise StudyError(f"{name} must be an integer of at least {minimum}, not {value!r}.")


def check_positive(name: str, value: object) -> None:
    if isinstance(value, bool) or not isinstance(value, Real) or not 0 < float(value) < 1e300:
        raise StudyError(f"{name} must be a positive number, not {value!r}.")
