"""Run directories: which one an experiment may continue, and locking it."""

import contextlib
import errno
import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import filelock

from racing.errors import JournalError
from racing.events import LogMessage, Observer
from racing.journal.metadata import ExperimentRecord, Metadata
from racing.journal.reader import JournalReader
from racing.journal.schema import FILE_NAME
from racing.provenance.fingerprint import BINDING_KEYS, Provenance, format_change
from racing.space import Point
from racing.space.spec import ExpressionSpec, ParameterSpec

RUNS_DIRECTORY = Path("race-runs")
FORMAT_1_KEY = "format_1"  # the change of a journal whose fingerprint cannot be checked
_FORMAT_1_TEXT_LENGTH = 200


@dataclass(frozen=True)
class Changes:
    """How an experiment differs from a stored one.

    Attributes
    ----------
    binding
        Descriptions of changes that alter the meaning of stored runs or decisions.
    waivable
        Fingerprint keys of changed code and data, which ``keep_results`` accepts.
    """

    binding: list[str]
    waivable: list[str]

    def __bool__(self) -> bool:
        return bool(self.binding or self.waivable)

    def format_list(self) -> str:
        return ", ".join([*self.binding, *map(format_change, self.waivable)])

    def format_advice(self) -> str:
        return "" if self.binding else " To continue with its results, pass --keep-results."


@dataclass(frozen=True)
class ExperimentIdentity:
    """What must agree for a stored experiment to be continued.

    ``record`` has only the current budget. Its width counts only if ``has_explicit_width``.
    """

    record: ExperimentRecord
    provenance: Provenance
    has_explicit_width: bool

    def find_changes(self, metadata: Metadata) -> Changes:
        stored, new = metadata.experiment, self.record
        if stored is None or metadata.provenance is None:
            return Changes([], [])
        if metadata.provenance.is_comparable:
            keys = self.provenance.find_changes(metadata.provenance.fingerprint)
            binding = [format_change(key) for key in keys if key in BINDING_KEYS]
            waivable = [key for key in keys if key not in BINDING_KEYS]
        else:
            binding, waivable = _find_incompatibilities(stored, new), [FORMAT_1_KEY]
        if new.seed != stored.seed:
            binding.append(f"the seed (it was {stored.seed})")
        if self.has_explicit_width and new.width != stored.width:
            binding.append(f"the width (it was {stored.width})")
        if new.budget_unit != stored.budget_unit:
            binding.append(f"the budget's unit (it was {stored.budget_unit})")
        elif new.budgets[-1] < stored.budgets[-1]:
            binding.append(f"the budget (it was {stored.budgets[-1]:,}, and can only rise)")
        return Changes(binding, waivable)

    def check_changes(self, metadata: Metadata, directory: Path, keep_results: bool) -> list[str]:
        """Return the keys of the changes that ``keep_results`` waives. Raise for any other."""
        changes = self.find_changes(metadata)
        if FORMAT_1_KEY in changes.waivable and not changes.binding:
            journal = JournalReader(directory / FILE_NAME)
            if _read_default_point(journal) != self.provenance.experiment.default_point:
                changes.binding.append(format_change("default"))
        if changes.binding or (changes.waivable and not keep_results):
            raise JournalError(
                f"{directory} holds results of another study. Changed: {changes.format_list()}. "
                f"Pass a new run directory.{changes.format_advice()}"
            )
        return changes.waivable


def select_run_directory(
    name: str, identity: ExperimentIdentity, keep_results: bool, observer: Observer
) -> Path:
    """Return the numbered run directory that the experiment continues, or create the next one."""
    numbers = sorted(
        int(suffix)
        for path in (RUNS_DIRECTORY.iterdir() if RUNS_DIRECTORY.is_dir() else ())
        if (suffix := path.name.removeprefix(f"{name}-")).isdecimal() and suffix != path.name
    )
    changed: dict[Path, Changes] = {}
    for directory in (RUNS_DIRECTORY / f"{name}-{number}" for number in reversed(numbers)):
        try:
            metadata = read_stored_metadata(directory)
        except JournalError as error:
            if not changed:  # this is the search that the user most likely means to continue
                raise JournalError(f"{error} Restore or move {directory}, or pass --out.") from None
            continue
        if metadata.provenance is not None:  # otherwise another command may just have created it
            changed[directory] = identity.find_changes(metadata)
            if not changed[directory]:
                return directory
        elif not changed and (directory / FILE_NAME).is_file():
            observer(LogMessage(f"{directory / FILE_NAME} is empty, so it is not continued."))
    if changed and keep_results:
        return next(iter(changed))
    new_directory = _create_numbered_directory(name, max(numbers, default=0) + 1)
    for latest, changes in list(changed.items())[:1]:
        text = f"Changed since {latest}: {changes.format_list()}.{changes.format_advice()}"
        observer(LogMessage(f"{text} Starting {new_directory}."))
    return new_directory


def read_stored_metadata(directory: Path) -> Metadata:
    """Return the metadata of a run directory, which are empty if it has no journal yet."""
    file = directory / FILE_NAME
    if not file.is_file():
        return Metadata()
    reader = JournalReader(file)
    metadata = reader.metadata
    if (metadata.experiment is None or metadata.provenance is None) and reader.count_runs().total:
        raise JournalError(f"The journal {file} is damaged: it has runs but no experiment record.")
    return metadata


@contextlib.contextmanager
def lock_directory(directory: Path) -> Iterator[None]:
    """Create a run directory if necessary, and lock it. The lock ends with the process."""
    lock = filelock.FileLock(directory / ".lock", blocking=False)
    try:
        directory.mkdir(parents=True, exist_ok=True)
        lock.acquire()
    except filelock.Timeout:
        raise JournalError(f"Another process is using {directory}.") from None
    except OSError as error:
        message = f"Cannot create or lock the run directory {directory}: {error.strerror}."
        if error.errno in (errno.ENOLCK, errno.EOPNOTSUPP):
            message += " Its file system does not support locking: choose another run directory."
        raise JournalError(message) from None
    try:
        yield
    finally:
        lock.release()


def _find_incompatibilities(stored: ExperimentRecord, new: ExperimentRecord) -> list[str]:
    """Compare what gives stored runs their meaning, for a journal without a usable fingerprint."""

    def extract_parts(record: ExperimentRecord) -> dict[str, object]:
        objective = record.objectives[0]
        return {
            "the kind of experiment": (record.kind, list(record.named_configs or ())),
            "the parameters": list(map(_summarize_parameter, record.space.parameters)),
            "the forbidden combinations": [rule.text for rule in record.space.forbidden],
            "the number of instances": (record.train_count, len(record.instances)),
            "the objective": (objective.metric, objective.maximize, objective.cutoff),
            "deterministic": record.deterministic,
        }

    stored_parts = extract_parts(stored)
    return [name for name, value in extract_parts(new).items() if value != stored_parts[name]]


def _read_default_point(journal: JournalReader) -> Point | None:
    default_id = journal.experiment.default_id
    return None if default_id is None else journal.read_points([default_id])[0]


def _summarize_parameter(spec: ParameterSpec) -> list[object]:
    """Return what format 1 recorded exactly. It shortened the text of values that are objects."""
    parts = (spec.name, spec.kind, spec.when, spec.low, spec.high, spec.log, *(spec.values or ()))
    texts = (part.text if isinstance(part, ExpressionSpec) else part for part in parts)
    return [text[:_FORMAT_1_TEXT_LENGTH] if isinstance(text, str) else text for text in texts]


def _create_numbered_directory(name: str, number: int) -> Path:
    """Create a directory. ``mkdir`` is atomic, so concurrent commands get different numbers."""
    while True:
        directory = RUNS_DIRECTORY / f"{name}-{number}"
        try:
            directory.mkdir(parents=True)
        except OSError:
            if os.path.lexists(directory):  # otherwise `lock_directory` reports the error
                number += 1
                continue
        return directory
