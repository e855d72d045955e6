"""The typed metadata of a journal, which make it readable without its study.

Tags and field names in quotes are storage keys, and must not change.
"""

import json
from typing import Any, Literal, TypeVar

import msgspec
from msgspec import Struct, field

from racing.budget import BudgetUnit
from racing.experiment import ExperimentKind
from racing.objectives import Mean, MeanRank, Objective, RelativeMean, Runtime
from racing.space.spec import SpaceSpec
from racing.validation import Validation

T = TypeVar("T")


class ObjectiveSpec(Struct, frozen=True, omit_defaults=True):
    kind: Literal["mean", "relative_mean", "mean_rank", "runtime"] = field(name="kind")
    metric: str = field(name="metric")
    maximize: bool = field(name="maximize")
    reference_values: tuple[float, ...] | None = field(name="references", default=None)
    cutoff: float = field(name="cutoff", default=0)
    penalty: float = field(name="penalty", default=0)
    capping: bool = field(name="capping", default=False)

    def load(self) -> Objective:
        if self.kind == "runtime":
            return Runtime(
                self.cutoff, penalty=self.penalty, capping=self.capping, metric=self.metric
            )
        if self.kind == "relative_mean":
            values = self.reference_values
            return RelativeMean(self.metric, maximize=self.maximize, reference_values=values)
        return (Mean if self.kind == "mean" else MeanRank)(self.metric, maximize=self.maximize)


def describe_objective(objective: Objective) -> ObjectiveSpec:
    metric, maximize = objective.metric, bool(objective.maximize)
    if isinstance(objective, Runtime):
        cutoff, penalty = float(objective.cutoff), float(objective.penalty)
        return ObjectiveSpec("runtime", metric, False, None, cutoff, penalty, objective.capping)
    if isinstance(objective, RelativeMean):
        return ObjectiveSpec("relative_mean", metric, maximize, objective.reference_values)
    return ObjectiveSpec("mean_rank" if objective.uses_ranks else "mean", metric, maximize)


class InstanceRecord(Struct, frozen=True, omit_defaults=True):
    """``digest`` covers the content. Journals in memory and of format 1 have none."""

    name: str = field(name="name")
    digest: str | None = field(name="digest", default=None)
    group: str | None = field(name="group", default=None)


class ExperimentRecord(Struct, frozen=True, kw_only=True):
    """The stored form of an `Experiment`, whose fields it mirrors, with its run options.

    Attributes
    ----------
    budgets
        Each budget that the search has had, in ``budget_unit``.
    method_name
        For display only.
    """

    kind: ExperimentKind = field(name="kind")
    space: SpaceSpec = field(name="space")
    instances: list[InstanceRecord] = field(name="instances")
    train_count: int = field(name="train_count")
    objectives: list[ObjectiveSpec] = field(name="objectives")
    default_id: int | None = field(name="default")
    initial_ids: list[int] = field(name="initial")
    seed: int = field(name="seed")
    width: int = field(name="width")
    budget_unit: BudgetUnit = field(name="budget_unit")
    budgets: list[int | float] = field(name="budgets")
    method_name: str = field(name="method")
    deterministic: bool = field(name="deterministic")
    timeout: float | None = field(name="timeout")
    source_name: str | None = field(name="source")
    method_option: str | None = field(name="method_option")
    named_configs: dict[str, dict[str, Any]] | None = field(name="named_configs")
    ablated_set: Literal["train", "test"] | None = field(name="ablated_set")
    constraints: list[str] = field(name="constraints", default_factory=list)
    fidelities: list[float] = field(name="fidelities", default_factory=list)

    @property
    def objective(self) -> Objective:
        return self.objectives[0].load()

    def list_instance_names(self) -> list[str]:
        return [instance.name for instance in self.instances]


class ProvenanceRecord(Struct, frozen=True):
    """What the results depend on.

    Attributes
    ----------
    fingerprint
        A digest for each key, which is a fixed tag, optionally followed by a colon and a name.
        `JournalReader` adds the inputs from the table ``dependencies``.
    kept_changes
        The keys that changed while ``keep_results`` was set.
    is_comparable
        False for the digests of format 1, which this release cannot recompute.
    """

    fingerprint: dict[str, str] = field(name="fingerprint")
    kept_changes: list[str] = field(name="kept", default_factory=list)
    is_comparable: bool = field(name="comparable", default=True)


class Invocation(Struct, frozen=True):
    """One start of the runner. ``started_at`` is an ISO 8601 time in UTC."""

    started_at: str = field(name="started_at")
    versions: dict[str, str] = field(name="versions")
    worker_count: int = field(name="workers")
    seconds: float = field(name="seconds")


class FinalResult(Struct, frozen=True):
    """The end of an experiment. The entries of ``validation`` have an empty ``config``.

    ``switches`` holds each survivor's command-line arguments if the target is a program.
    """

    survivor_ids: list[int] = field(name="survivors")
    validation: Validation | None = field(name="validation")
    switches: list[list[str]] = field(name="switches", default_factory=list)


class JobRecord(Struct, frozen=True):
    """The last cluster job that was submitted from the run directory.

    Attributes
    ----------
    change_count, run_count
        How many of the job's change sets have been applied, and the journal's runs at that time.
    has_ended
        Whether the job was collected after its end.
    """

    address: str = field(name="address")
    job_id: str = field(name="id")
    change_count: int = field(name="changes")
    run_count: int = field(name="runs")
    has_ended: bool = field(name="ended", default=False)


class InheritedState(Struct, frozen=True):
    """The extent of a migrated search, which is charged to the budget but not replayed."""

    step_count: int = field(name="steps")
    decision_count: int = field(name="decisions")
    event_count: int = field(name="events")
    budget_count: int = field(name="budgets")
    seconds: float = field(name="seconds")
    incumbent_id: int | None = field(name="incumbent")


class Metadata(Struct, frozen=True):
    """The ``metadata`` table, with a row for each field. ``result`` is None until the end."""

    experiment: ExperimentRecord | None = field(name="experiment", default=None)
    provenance: ProvenanceRecord | None = field(name="provenance", default=None)
    invocations: list[Invocation] = field(name="invocations", default_factory=list)
    result: FinalResult | None = field(name="result", default=None)
    job: JobRecord | None = field(name="job", default=None)
    inherited: InheritedState | None = field(name="inherited", default=None)


_METADATA_KEYS = {info.name: info.encode_name for info in msgspec.structs.fields(Metadata)}


def encode_json(value: Any) -> str:
    """Serialize a record. Unlike msgspec's encoder, the standard library's keeps NaN."""
    return json.dumps(msgspec.to_builtins(value), separators=(",", ":"))


def decode_json(text: str, record_type: type[T]) -> T:
    return msgspec.convert(json.loads(text), record_type, str_keys=True)


def encode_metadata(**fields: Any) -> list[tuple[str, str]]:
    """Return the table rows for these fields of `Metadata`."""
    return [(_METADATA_KEYS[name], encode_json(value)) for name, value in fields.items()]


def decode_metadata(rows: list[tuple[str, str]]) -> Metadata:
    return msgspec.convert({key: json.loads(text) for key, text in rows}, Metadata, str_keys=True)
