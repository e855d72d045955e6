"""The sections that every report has: failures, time, and how to reproduce the experiment."""

import datetime
import shlex
from collections.abc import Iterator
from typing import Any

import numpy as np
from rich.table import Table
from rich.text import Text

from racing.analysis.summary import ExperimentSummary
from racing.journal.history import RunHistory
from racing.journal.metadata import Invocation, Metadata
from racing.journal.reader import JournalReader
from racing.provenance.fingerprint import format_change
from racing.report.blocks import Code, Collapsible, Figure, Note, Section
from racing.report.svg import create_bar_chart, shorten_text
from racing.runs import Status
from racing.terminal import formatting
from racing.terminal.tables import create_table

_MAX_FAILURE_GROUPS, _MAX_INSTANCES = 10, 5


def create_diagnostic_sections(
    summary: ExperimentSummary, journal: JournalReader, history: RunHistory, recipe: list[Any]
) -> list[Section]:
    """Return the last sections. ``recipe`` holds the blocks that say how to rerun."""
    invocations = journal.metadata.invocations
    return [
        Section("Failures", list(_generate_failure_blocks(summary, journal))),
        Section("Time", list(_generate_time_blocks(summary, history, invocations))),
        Section("Reproducing", [*recipe, *_generate_provenance_blocks(journal.metadata)]),
    ]


def format_command(summary: ExperimentSummary, name: str, *arguments: object) -> str:
    source = summary.experiment.source_name or "study.py"
    return shlex.join(["race", name, source, *map(str, arguments)])


def _generate_failure_blocks(summary: ExperimentSummary, journal: JournalReader) -> Iterator[Any]:
    if not summary.failures:
        yield "No run failed or timed out."
    if summary.broken_instances:
        yield Note(formatting.format_broken_instances(summary.broken_instances))
    for failure in summary.failures[:_MAX_FAILURE_GROUPS]:
        [config] = journal.read_configs([failure.config])
        first = f"The first was #{failure.config} on {failure.instance} with seed {failure.seed}."
        title = formatting.format_failure_count(failure)
        blocks = [first, Code("Configuration", repr(config))]
        if message := Text.from_ansi(failure.message).plain:
            title += ": " + shorten_text(message.strip().rpartition("\n")[2], 140)
            blocks.append(Code("Message", message))
        yield Collapsible(title, blocks)
    if others := summary.failures[_MAX_FAILURE_GROUPS:]:
        yield formatting.format_other_failures(others)


def _generate_time_blocks(
    summary: ExperimentSummary, runs: RunHistory, invocations: list[Invocation]
) -> Iterator[Any]:
    if not runs.elapsed.any():
        yield "No time has been spent on runs."
        return
    is_used, is_test = runs.step > 0, runs.instance_index >= summary.experiment.train_count
    masks = {
        "runs that succeeded": is_used & (runs.status == Status.OK),
        "runs that were capped": is_used & (runs.status == Status.CAPPED),
        "runs that timed out": is_used & (runs.status == Status.TIMED_OUT),
        "runs that failed": is_used & np.isin(runs.status, [Status.FAILED, Status.REJECTED]),
        "runs started ahead, unused": ~is_used & ~is_test,
        "runs on the test set": is_test,
    }
    parts = {
        f"{mask.sum():,} {label}": float(runs.elapsed[mask].sum())
        for label, mask in masks.items()
        if mask.any()
    }
    available = sum(item.seconds * max(item.worker_count, 1) for item in invocations)
    parts["start-up, deciding and idling"] = max(available - float(runs.elapsed.sum()), 0)
    total, labels = sum(parts.values()), list(map(_format_duration, parts.values()))
    percentages = {name: 100 * seconds / total for name, seconds in parts.items()}
    wall_time = _format_duration(sum(invocation.seconds for invocation in invocations))
    median, longest = map(_format_duration, np.quantile(runs.elapsed, [0.5, 1]))
    caption = f"{wall_time} on the clock. The median run took {median} and the longest {longest}."
    yield Figure([("", create_bar_chart(percentages, labels, "the workers' time, %"))], caption)
    table = _create_instance_time_table(runs, summary.experiment.list_instance_names())
    yield Collapsible("The instances that took the most time", [table])


def _create_instance_time_table(runs: RunHistory, names: list[str]) -> Table:
    totals, counts = (
        np.bincount(runs.instance_index, runs.elapsed),
        np.bincount(runs.instance_index),
    )
    table = create_table("instance", "runs", "time", "share")
    for i in np.argsort(-totals)[: min(_MAX_INSTANCES, np.count_nonzero(totals))]:
        percentage = f"{totals[i] / totals.sum():.0%}"
        table.add_row(names[i], f"{counts[i]:,}", _format_duration(totals[i]), percentage)
    return table


def _generate_provenance_blocks(metadata: Metadata) -> Iterator[Any]:
    provenance = metadata.provenance
    if provenance and provenance.kept_changes:
        yield Note(formatting.format_kept_changes(provenance.kept_changes))
    table = create_table("started (UTC)", "lasted", "workers", "versions", text_column_count=4)
    for item in metadata.invocations:
        versions = ", ".join(f"{name} {version}" for name, version in item.versions.items())
        start, duration = item.started_at[:16].replace("T", " "), _format_duration(item.seconds)
        table.add_row(start, duration, str(item.worker_count), versions)
    yield table
    if provenance and provenance.fingerprint:
        digests = create_table("part", "digest", text_column_count=2)
        for key, digest in provenance.fingerprint.items():
            digests.add_row(format_change(key) if provenance.is_comparable else key, digest)
        yield Collapsible("Fingerprints of the code and data", [digests])


def _format_duration(seconds: float) -> str:
    if seconds >= 100:
        return str(datetime.timedelta(seconds=round(seconds)))
    if seconds >= 0.9995:
        return f"{seconds:.3g}\xa0s"
    return f"{seconds * 1e3:.3g}\xa0ms" if seconds >= 0.9995e-3 else f"{seconds * 1e6:.3g}\xa0µs"
