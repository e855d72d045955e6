"""Numbers and sentences that the terminal and the report both show."""

import math
from collections.abc import Sequence

from racing.analysis.failures import Failure
from racing.analysis.summary import ExperimentSummary, MetricMeans

_MAX_BROKEN_INSTANCES = 20


def format_number(value: float, format_spec: str = ".6g") -> str:
    return "-" if math.isnan(value) else format(value, format_spec)


def format_p_value(p_value: float) -> str:
    return "< 0.0001" if p_value < 1e-4 else format_number(p_value, ".2g")


def format_difference(mean: float, low: float, high: float) -> tuple[str, str]:
    """Return the mean and its interval, with an exponent only for very large or small numbers."""
    values = (mean, "+.4g"), (low, "+.3g"), (high, "+.3g")
    mean_text, low_text, high_text = (
        format_number(value, "+.0f" if 999 < abs(value) < 1e9 else format_spec)
        for value, format_spec in values
    )
    return mean_text, "-" if math.isnan(low) else f"{low_text} to {high_text}"


def format_objective(summary: ExperimentSummary) -> str:
    return f"Objective: {summary.experiment.objective.format_description()}."


def format_default_win(summary: ExperimentSummary, means: Sequence[MetricMeans]) -> str:
    """Return what a verdict leaves unsaid if the default won. ``means`` are the survivors'."""
    if not summary.default_won:
        return ""
    own, *others = (m.get(summary.experiment.objective.metric, math.nan) for m in means)
    text = "" if summary.validation else "The default won: the search found nothing better. "
    if count := sum(own == other for other in others):
        survivors = "another survivor" if count == 1 else f"{count:,} other survivors"
        text += f"The default tied with {survivors} on the training set, and wins exact ties."
    return text.strip()


def format_budget_use(summary: ExperimentSummary) -> str:
    """Say what was spent. The text names no local directory, since reports are shared."""
    experiment = summary.experiment
    text = "" if summary.finished else "Unfinished. "
    text += f"{experiment.method_name} used {summary.evaluations:,} training runs"
    text += f" of {experiment.budgets[-1]:,}." if experiment.budget_unit == "runs" else "."
    if summary.unused:
        verb = "was" if summary.unused == 1 else "were"
        text += f" {summary.unused:,} more {verb} started ahead and not used."
    if summary.survivors:
        counts = f"{summary.instances_seen:,} of {experiment.train_count:,}"
        text += f" The best ran on {counts} training instances."
    if summary.kept_changes:
        text += f" {format_kept_changes(summary.kept_changes)}"
    return text


def format_kept_changes(keys: Sequence[str]) -> str:
    from racing.provenance.fingerprint import format_change

    return f"Results were kept across changes to {', '.join(map(format_change, keys))}."


def format_failure_count(failure: Failure) -> str:
    return f"{failure.runs:,} {'run' if failure.runs == 1 else 'runs'} {failure.status}"


def format_other_failures(failures: Sequence[Failure]) -> str:
    return f"{sum(failure.runs for failure in failures):,} more runs had other errors."


def format_broken_instances(instances: Sequence[str]) -> str:
    names = ", ".join(instances[:_MAX_BROKEN_INSTANCES])
    ellipsis = ", …" * (len(instances) > _MAX_BROKEN_INSTANCES)
    return f"Every configuration tried failed on {names}{ellipsis}; that decided nothing."
