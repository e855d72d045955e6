"""The migration from format 1. Nothing else knows that format's keys."""

import json
import math
import sqlite3
from typing import Any

from racing.events import ConfigsEliminated, Event, IncumbentChanged, LogMessage, PhaseStarted
from racing.journal.metadata import (
    ExperimentRecord,
    FinalResult,
    InheritedState,
    InstanceRecord,
    Invocation,
    JobRecord,
    ObjectiveSpec,
    ProvenanceRecord,
    encode_json,
    encode_metadata,
)
from racing.journal.schema import STATEMENTS, TABLES
from racing.runs import COST
from racing.space.spec import ExpressionSpec, ParameterKind, ParameterSpec, SpaceSpec
from racing.validation import PairedDifference, Validation, ValidationEntry

Facts = dict[str, Any]

_COPY_RUNS = """
    INSERT INTO runs SELECT id, config, instance, seed, bound, NULL,
        CASE WHEN status = 'timed out' THEN 'timeout'
             WHEN status = 'failed' AND abs(cost) = 9e999 THEN 'rejected' ELSE status END,
        cost, time, message, elapsed, NULL, NULL, NULL, step
    FROM runs_1"""
_BUDGET_UNITS: Facts = {"runs": "runs", "CpuTime": "cpu_time", "WallTime": "wall_time"}
_PARAMETER_KINDS: Facts = {name.title(): name for name in ("real", "integer", "choice", "ordinal")}
_ABLATED_SETS: Facts = {"training": "train", "test": "test"}
_FINGERPRINT_KEYS = {
    "the space": "space",
    "the parameters": "parameters",
    "the forbidden combinations": "forbidden",
    "the default": "default",
    "the initial configurations": "initial",
    "the method": "method",
    "the seed": "seed",
    "the number of instances": "instance_count",
    "the objective": "objective",
    "the time limit": "timeout",
    "the training instances": "train",
    "the test instances": "test",
    "the target": "target",
    "the sampler's settings": "sampler",
    "the study file": "source",
    "the solvers' weights": "file:policy.npz",
}


def migrate_format_1(connection: sqlite3.Connection) -> None:
    """Rewrite the tables within the caller's transaction. ``configs`` and ``decisions`` stay."""
    execute = connection.execute
    facts = {name: json.loads(text) for name, text in execute("SELECT name, json FROM facts")}
    events = [
        (event_id, step, _convert_event(kind, json.loads(text)))
        for event_id, step, kind, text in execute("SELECT * FROM events ORDER BY id")
    ]
    execute("DROP TABLE facts")
    execute("DROP TABLE events")
    execute("ALTER TABLE runs RENAME TO runs_1")
    for name in ("metadata", "dependencies", "runs", "events"):
        execute(f"CREATE TABLE {name} ({TABLES[name]})")
    execute(_COPY_RUNS)
    execute("DROP TABLE runs_1")
    rows = [(event_id, step, encode_json(event)) for event_id, step, event in events]
    connection.executemany(STATEMENTS["events"], rows)
    if "space" not in facts:  # its writer ended before the first commit
        return
    _copy_evaluated_costs(connection, facts)
    incumbents = [event.config_id for *_, event in events if isinstance(event, IncumbentChanged)]
    metadata = _convert_metadata(facts)
    metadata["inherited"] = InheritedState(
        step_count=execute("SELECT count(step) FROM runs").fetchone()[0],
        decision_count=execute("SELECT count(*) FROM decisions").fetchone()[0],
        event_count=len(events),
        budget_count=len(facts["budgets"]),
        seconds=sum(invocation.seconds for invocation in metadata["invocations"]),
        incumbent_id=incumbents[-1] if incumbents else None,
    )
    connection.executemany(STATEMENTS["metadata"], encode_metadata(**metadata))


def _convert_event(kind: str, fields: list[Any]) -> Event:
    if kind == "Phase":
        title = fields[0]
        if title == "Screening":
            return PhaseStarted(title, "screening")
        return PhaseStarted(title, "race" if title.startswith("Race") else "other")
    event_types = {
        "Elimination": ConfigsEliminated,
        "Leader": IncumbentChanged,
        "Notice": LogMessage,
    }
    event: Event = event_types[kind](*fields)
    return event


def _copy_evaluated_costs(connection: sqlite3.Connection, facts: Facts) -> None:
    """Format 1 holds an evaluator's losses only in its decisions."""
    decisions = connection.execute("SELECT json FROM decisions WHERE kind = 'evaluate' ORDER BY id")
    losses = {
        tuple(run): loss
        for (text,) in decisions.fetchall()
        for run, loss in zip(*json.loads(text), strict=True)
    }
    sign = -1 if facts["maximize"] else 1
    query = "SELECT id, config, instance, seed, bound FROM runs WHERE status = 'ok'"
    rows = [
        (sign * loss if math.isfinite(loss) else math.inf, row[0])
        for row in (connection.execute(query).fetchall() if losses else ())
        if (loss := losses.get(row[1:])) is not None
    ]
    connection.executemany(STATEMENTS["evaluations"], rows)


def _convert_metadata(facts: Facts) -> dict[str, Any]:
    fingerprint = {_convert_key(key): text for key, text in facts.get("fingerprint", {}).items()}
    kept_changes = list(map(_convert_key, facts.get("kept", [])))
    job, result = facts.get("job"), facts.get("result")
    return {
        "experiment": _convert_experiment(facts),
        "provenance": ProvenanceRecord(fingerprint, kept_changes, is_comparable=False),
        "invocations": [
            Invocation(item["date"], item["versions"], item["workers"], item["seconds"])
            for item in facts.get("sittings", [])
        ],
        "result": result
        and FinalResult(
            result["survivors"],
            result["validation"] and _convert_validation(result["validation"]),
            result.get("switches", []),
        ),
        "job": job
        and JobRecord(
            job["address"], job["id"], job["records"], job["runs"], bool(job.get("ended"))
        ),
    }


def _convert_key(phrase: str) -> str:
    return _FINGERPRINT_KEYS.get(phrase) or phrase.replace("the module ", "module:")


def _convert_experiment(facts: Facts) -> ExperimentRecord:
    objective = ObjectiveSpec("mean_rank", COST, facts["maximize"])
    if facts["objective"]:
        objective = ObjectiveSpec("runtime", COST, False, **facts["objective"])
    return ExperimentRecord(
        kind="comparison"
        if "compared" in facts
        else "ablation"
        if "ablated" in facts
        else "tuning",
        space=SpaceSpec(
            list(map(_convert_parameter, facts["space"])),
            list(map(_convert_expression, facts["forbidden"])),
        ),
        instances=list(map(InstanceRecord, facts["instances"])),
        train_count=facts["train"],
        objectives=[objective],
        default_id=facts.get("default"),
        initial_ids=[],
        seed=facts["seed"],
        width=facts["width"],
        budget_unit=_BUDGET_UNITS[facts["unit"]],
        budgets=facts["budgets"],
        method_name=facts.get("method", "The method"),
        deterministic=bool(facts["deterministic"]),
        timeout=facts["timeout"],
        source_name=facts["source"],
        method_option=facts.get("switched"),
        named_configs=facts.get("compared"),
        ablated_set=_ABLATED_SETS.get(facts.get("ablated", "")),
    )


def _convert_parameter(facts: Facts) -> ParameterSpec:
    return ParameterSpec(
        name=facts["name"],
        kind=_PARAMETER_KINDS.get(facts["kind"]) or _infer_parameter_kind(facts),
        when=_convert_expression(facts["when"]),
        low=_convert_expression(facts.get("low")),
        high=_convert_expression(facts.get("high")),
        log=bool(facts.get("log")),
        values=facts.get("values"),
    )


def _infer_parameter_kind(facts: Facts) -> ParameterKind:
    """Format 1 stores the class name, which may be a subclass such as a comparison's `_Names`."""
    if "values" in facts:
        return "choice"
    return "integer" if isinstance(facts.get("low"), int) else "real"


def _convert_expression(value: Any) -> Any:
    return ExpressionSpec(value, None) if isinstance(value, str) else value


def _convert_validation(data: Facts) -> Validation:
    entries = [
        ValidationEntry(
            config_id=entry["number"],
            config={},
            is_default=entry["is_default"],
            mean=_restore_nan(entry["mean"]),
            mean_rank=entry["mean_rank"],
            failures=entry["failures"],
            difference=entry["difference"]
            and PairedDifference(*map(_restore_nan, entry["difference"].values())),
            instance_means=list(map(_restore_nan, entry["instance_means"])),
        )
        for entry in data["entries"]
    ]
    keys = "instances", "also_trained", "seeds", "helped", "verdict"
    return Validation(entries, *(data[key] for key in keys))


def _restore_nan(value: Any) -> Any:
    return math.nan if value is None else value
