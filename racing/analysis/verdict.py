"""The decision whether tuning helped, and its text."""

import math
from dataclasses import dataclass

from racing.analysis.differences import ALPHA, MAX_READABLE_RATIO, MIN_OBSERVATIONS
from racing.objectives import Objective, RelativeMean, Runtime
from racing.validation import PairedDifference, ValidationEntry

# A gain in costs or in failures does not count if the other is worse at this level. Three
# failures against none reach it.
_VETO_ALPHA = 0.2
_NO_EVIDENCE = "There is no clear evidence that tuning helped"


@dataclass(frozen=True)
class VerdictInput:
    """The figures on which the verdict rests.

    Attributes
    ----------
    default
        None if the study has none, and ``winner`` if the default won.
    run_count
        The number of test runs of each configuration.
    by_instance
        Whether an observation is an instance, rather than a run.
    failure_direction, failure_p_value
        The paired test of failures. The direction is positive if the winner fails more often.
    """

    objective: Objective
    winner: ValidationEntry
    default: ValidationEntry | None
    run_count: int
    training_failures: int
    by_instance: bool
    failure_direction: int
    failure_p_value: float
    relative_difference: PairedDifference | None


def decide_verdict(data: VerdictInput) -> tuple[bool | None, str]:
    """Return `Validation.helped` and the text, which opens with the winner's failures, if any."""
    helped, conclusion = _decide_conclusion(data)
    sentences = [conclusion, _format_relative_change(data), _format_timeouts(data)]
    if failures := _format_test_failures(data):
        sentences.insert(0 if data.winner.failures else len(sentences), failures)
    if count := data.training_failures:
        sentences.insert(0, f"The winner failed on {_format_count(count, 'training instance')}.")
    return helped, " ".join(filter(None, sentences))


def format_scope(also_trained: list[bool], *, by_instance: bool, seed_count: int) -> str:
    """Return the sentences that limit a verdict, each with a leading space."""
    if all(also_trained):
        return " All test instances are training instances too, so this holds for new seeds only."
    text = ""
    if count := sum(also_trained):
        text = f" Left out: {_format_count(count, 'test instance')} also in the training set."
    if not by_instance and seed_count > 1:
        text += " With so few test instances, this holds for new seeds on these instances only."
    return text


def _decide_conclusion(data: VerdictInput) -> tuple[bool | None, str]:
    winner, default = data.winner, data.default
    always_fails = winner.failures == data.run_count
    if default is winner:
        text = "Tuning did not help: the default itself won the race."
        return False if always_fails else None, text
    if always_fails:
        return False, "Tuning did not help: the winner has no successful test run."
    if default is None:
        return None, (
            f"The winner's test {data.objective.mean_label} is {winner.mean:.6g}. "
            "Give the study a default to learn whether tuning helped."
        )

    direction, p_value = _test_objective(data)
    scope = "where both succeeded" if winner.failures or default.failures else "on the test set"
    figures = f"{scope}, {_format_figures(data)}"
    failure_figures = f"often than the default (p = {data.failure_p_value:.2g}). W{figures[1:]}"
    if direction > 0 and p_value < ALPHA:
        return False, f"Tuning made things worse: {figures}"
    if data.failure_direction > 0 and data.failure_p_value < ALPHA:
        return False, f"Tuning did not help: the winner fails more {failure_figures}"
    if direction < 0 and p_value < ALPHA:
        if data.failure_direction > 0 and data.failure_p_value < _VETO_ALPHA:
            return None, f"{_NO_EVIDENCE}: the winner may fail more {failure_figures}"
        return True, f"Tuning helped: {figures}"
    if default.failures == data.run_count >= MIN_OBSERVATIONS and not winner.failures:
        return True, "Tuning helped with failures: only the winner has successful test runs."
    if data.failure_direction < 0 and data.failure_p_value < ALPHA:
        if direction > 0 and p_value < _VETO_ALPHA:
            return None, f"{_NO_EVIDENCE}: the winner may be worse but fails less {failure_figures}"
        return True, f"Tuning helped with failures: the winner fails less {failure_figures}"
    return None, f"{_NO_EVIDENCE}: {figures}"


def _test_objective(data: VerdictInput) -> tuple[float, float]:
    """Return the direction, which is positive if the winner is worse, and the p-value."""
    difference = data.winner.difference
    if isinstance(data.objective, RelativeMean):
        difference = data.relative_difference
    assert difference is not None
    if data.objective.uses_ranks:
        return difference.losses - difference.wins, difference.rank_p_value
    return data.objective.sign * difference.mean, difference.p_value


def _format_figures(data: VerdictInput) -> str:
    difference, objective = data.winner.difference, data.objective
    assert difference is not None
    assert data.default is not None
    if math.isnan(difference.mean):
        return "there is no pair of costs to compare."
    unit = "instance" if data.by_instance else "run"
    counts = f"better on {_format_count(difference.wins, unit)} and worse on {difference.losses}"
    means = _format_means(difference.mean, data.default.mean, objective.mean_label)
    disagrees = objective.sign * difference.mean * (difference.losses - difference.wins) < 0
    if objective.uses_ranks:
        test = f"the winner is {counts} (sign test, p = {difference.rank_p_value:.2g})."
        return f"{test} {'Rank and mean disagree: its' if disagrees else 'Its'} {means}."
    if isinstance(objective, RelativeMean):
        relative = data.relative_difference
        assert relative is not None
        return (
            f"the winner's mean difference from the default is {_format_fraction(relative.mean)} "
            f"of each instance's scale ({_format_test(relative, unit, is_relative=True)})."
        )
    text = f"the winner's {means} ({_format_test(difference, unit, is_relative=False)})."
    if disagrees:
        return f"{text} Rank and mean disagree: the winner is {counts}."
    return f"{text} The winner is {counts}." if math.isnan(difference.low) else text


def _format_means(difference: float, default_mean: float, label: str) -> str:
    if difference == 0:
        return f"{label} equals the default's"
    side = "lower" if difference < 0 else "higher"
    text = f"{label} is {abs(difference):.4g} {side} than the default's {default_mean:.6g}"
    if default_mean > 0 and (ratio := abs(difference) / default_mean) < MAX_READABLE_RATIO:
        text += f", or {ratio:.1%}"
    return text


def _format_test(difference: PairedDifference, unit: str, *, is_relative: bool) -> str:
    if math.isnan(difference.p_value):
        return f"no interval or test, which need {MIN_OBSERVATIONS} {unit}s with distinct runs"
    p_value = f"p = {difference.p_value:.2g}"
    if math.isnan(difference.low):
        return f"{p_value}; no interval, because too few {unit}s determine the mean"
    return f"{_format_interval(difference, is_relative=is_relative)}, {p_value}"


def _format_interval(difference: PairedDifference, *, is_relative: bool) -> str:
    if is_relative:
        bounds = map(_format_fraction, (difference.low, difference.high))
        return f"95% interval {' to '.join(bounds)}"
    return f"95% interval of the difference {difference.low:+.4g} to {difference.high:+.4g}"


def _format_relative_change(data: VerdictInput) -> str:
    change = data.relative_difference
    if change is None or isinstance(data.objective, RelativeMean):
        return ""
    interval = "no interval"
    if not math.isnan(change.low):
        interval = _format_interval(change, is_relative=True)
    return (
        "Costs differ more than tenfold between instances, so the largest weigh most. "
        f"The geometric mean relative change is {_format_fraction(change.mean)} ({interval}); "
        "objective=RelativeMean() weighs all instances alike."
    )


def _format_test_failures(data: VerdictInput) -> str:
    winner, default, total = data.winner, data.default, _format_count(data.run_count, "test run")
    if default is None or default is winner:
        text = f"The winner failed in {winner.failures} of {total}, which its figures leave out."
        return text if winner.failures else ""
    if winner.failures:
        return (
            f"The winner failed in {winner.failures} of {total}, "
            f"and the default in {default.failures}."
        )
    return f"The default failed in {default.failures} of {total}." if default.failures else ""


def _format_timeouts(data: VerdictInput) -> str:
    if not isinstance(data.objective, Runtime):
        return ""  # they are among the failures
    winner, default = data.winner, data.default
    text = f"The winner timed out in {winner.timeouts} of {_format_count(data.run_count, 'run')}"
    if default is None or default is winner:
        return f"{text}." if winner.timeouts else ""
    has_timeouts = winner.timeouts or default.timeouts
    return f"{text}, and the default in {default.timeouts}." if has_timeouts else ""


def _format_fraction(value: float) -> str:
    return f"{value:+.1%}" if abs(value) < MAX_READABLE_RATIO else f"{value:+.3g} times"


def _format_count(count: int, noun: str) -> str:
    return f"{count} {noun}" if count == 1 else f"{count} {noun}s"
