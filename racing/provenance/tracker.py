"""Storing the dependencies of runs, and stopping a search when one of them changes."""

import functools
import os
import time
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import msgspec

from racing.errors import JournalError
from racing.experiment import Evaluator
from racing.journal.schema import OUTPUT_DIGEST
from racing.journal.writer import JournalWriter
from racing.provenance.digest import compute_source_digest
from racing.provenance.fingerprint import Provenance, format_change
from racing.provenance.manifest import IGNORE_FILE_NAME, MISSING
from racing.provenance.recorder import (
    Dependencies,
    DependencyRecorder,
    ObservedOutcome,
    Resource,
    Signature,
    read_signature,
)
from racing.runs import FileProvider, Outcome, Run

_MAX_FILES_CHECKED_PER_RUN = 100
_CHECK_INTERVAL_PER_FILE = 1e-4  # keeps the checks of more files to a few percent of the time


class DependencyChangedError(JournalError):
    """Code or data changed while a search was in progress."""


class DependencyTracker:
    """Checks each outcome before it is stored, and adds its dependencies to the journal.

    Parameters
    ----------
    keep_results
        Record a change in the journal instead of raising `DependencyChangedError`.
    """

    def __init__(self, provenance: Provenance, journal: JournalWriter, keep_results: bool) -> None:
        self._provenance, self._manifest = provenance, provenance.manifest
        self._journal, self._keep_results = journal, keep_results
        self._started_at, self._next_check_at = time.time_ns(), 0.0
        # The signature of each file when its content was last found to be the expected one.
        self._signatures = {path: file.signature for path, file in provenance.sources.items()}
        # A program's reads cannot be observed, so the files that it declares are polled.
        self._declared_signatures: dict[str, Signature | None] = {}
        self._instance_files: list[list[str]] = []
        if isinstance(target := provenance.experiment.target, FileProvider):
            self._target_files = self._declare(target.files())
            files = map(provenance.list_instance_files, provenance.experiment.instances)
            self._instance_files = list(map(self._declare, files))

    def check_outcome(self, run: Run, outcome: Outcome) -> None:
        if self._instance_files:
            self._check_declared_files(run.instance_index)
        if isinstance(outcome, ObservedOutcome):
            for dependencies in outcome.dependencies:
                self.add_dependencies(dependencies)

    def observe_evaluator(self, evaluator: Evaluator) -> Evaluator:
        """Return a wrapper that tracks the dependencies of an evaluator."""
        recorder = DependencyRecorder()

        @functools.wraps(evaluator)
        def evaluate(*arguments: Any) -> Any:
            try:
                with recorder:
                    return evaluator(*arguments)
            finally:
                self.add_dependencies(recorder.take_dependencies())

        return evaluate

    def add_dependencies(self, dependencies: Dependencies | None) -> None:
        if dependencies is None:
            return
        for resource in dependencies.outputs:
            for key in self._manifest.list_keys(resource):
                self._journal.store_dependency(key, OUTPUT_DIGEST)
        for resource, signature in dependencies.inputs.items():
            kind, name = resource
            if kind == "file" and (path := os.path.realpath(name)) in self._provenance.sources:
                self._check_source(path, signature)
            elif kind == "file":
                self._add_file(resource, signature, resource in dependencies.fresh_inputs)
            else:
                for key in self._manifest.list_keys(resource):
                    self._add_digest(key)

    def _check_source(self, path: str, signature: Signature | None) -> None:
        if signature in (None, self._signatures[path]):  # a shipped copy cannot change
            return
        source, file = self._provenance.sources[path], Path(path)
        content = file.read_bytes() if file.is_file() else b""
        if compute_source_digest(content) != compute_source_digest(source.content):
            self._handle_change(source.key, self._manifest.format_path(path))
        self._signatures[path] = signature

    def _add_file(self, resource: Resource, signature: Signature | None, is_fresh: bool) -> None:
        path = resource[1]
        for key in self._manifest.list_keys(resource):
            stored = self._journal.dependencies.get(key)
            if stored == OUTPUT_DIGEST or (
                stored and signature in (None, self._signatures.get(path))
            ):
                return
            if (current := read_signature(path)) is None:  # temporary, or only on a cluster node
                return
            if stored is None and is_fresh and current[1] >= self._started_at:
                self._journal.store_dependency(key, OUTPUT_DIGEST)
                return
            if stored is None and signature not in (None, current):  # edited since it was read
                self._handle_change(key)
            self._add_digest(key)
            self._signatures[path] = current

    def _add_digest(self, key: str) -> None:
        stored, digest = self._journal.dependencies.get(key), self._manifest.compute_digest(key)
        if stored in (digest, OUTPUT_DIGEST) or (digest == MISSING and key.startswith("file:")):
            return
        if stored is not None:
            self._handle_change(key)
        self._journal.store_dependency(key, digest)

    def _declare(self, files: Iterable[Path]) -> list[str]:
        paths = [p for p in map(os.path.abspath, files) if self._manifest.list_keys(("file", p))]
        self._declared_signatures |= {path: read_signature(path) for path in paths}
        return paths

    def _check_declared_files(self, instance_index: int) -> None:
        paths = self._instance_files[instance_index]
        if time.monotonic() >= self._next_check_at:
            paths = self._target_files + paths
            if (count := len(self._target_files)) > _MAX_FILES_CHECKED_PER_RUN:
                self._next_check_at = time.monotonic() + count * _CHECK_INTERVAL_PER_FILE
        for path in paths:
            if (signature := read_signature(path)) != self._declared_signatures[path]:
                self._handle_change(f"file:{self._manifest.format_path(path)}")
                self._declared_signatures[path] = signature

    def _handle_change(self, key: str, file_name: str | None = None) -> None:
        if not self._keep_results:
            subject = format_change(key if file_name is None else f"file:{file_name}")
            advice = (
                "" if file_name else f" If it affects no result, add {key} to {IGNORE_FILE_NAME}."
            )
            raise DependencyChangedError(
                f"{subject[0].upper()}{subject[1:]} has changed since tuning began, and results of "
                "different code or data are not mixed. To continue, undo the change or pass "
                f"--keep-results.{advice}"
            )
        if (record := self._journal.metadata.provenance) and key not in record.kept_changes:
            record = msgspec.structs.replace(record, kept_changes=[*record.kept_changes, key])
            self._journal.update_metadata(provenance=record)
