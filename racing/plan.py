"""An experiment with its run options, and the steps that take it through a run directory."""

import contextlib
import functools
import os
import shlex
import tempfile
from collections.abc import Iterator
from pathlib import Path

import msgspec

from racing import study_file
from racing.analysis.validation import summarize_validation
from racing.directories import (
    ExperimentIdentity,
    lock_directory,
    read_stored_metadata,
    select_run_directory,
)
from racing.errors import MachineFaultError, RacingError, check_count
from racing.events import LogMessage, Observer
from racing.execution.factory import open_executor
from racing.experiment import Experiment
from racing.journal.metadata import Metadata, ProvenanceRecord
from racing.journal.reader import JournalReader
from racing.journal.schema import FILE_NAME
from racing.journal.writer import JournalWriter
from racing.provenance.fingerprint import Provenance
from racing.provenance.manifest import OBSERVED_TAGS
from racing.provenance.tracker import DependencyChangedError
from racing.result import Result, read_result
from racing.runner import ExperimentRunner, describe_experiment


class ExperimentPlan:
    """An experiment and the options that determine its result."""

    def __init__(
        self, experiment: Experiment, seed: int, width: int | None, keep_results: bool
    ) -> None:
        study_file.check_not_loading()
        check_count("seed", seed, 0)
        if width is not None:
            check_count("width", width)
        self.experiment, self._seed, self._width = experiment, int(seed), width and int(width)
        self._keep_results = keep_results
        self._provenance = Provenance(experiment)

    @functools.cached_property
    def identity(self) -> ExperimentIdentity:
        digests = self._provenance.instance_digests
        record = describe_experiment(self.experiment, self._seed, self._width, digests)
        return ExperimentIdentity(record, self._provenance, self._width is not None)

    def select_directory(self, name: str, observer: Observer) -> Path:
        """Return the directory under ``race-runs`` that this plan continues, or a new one."""
        return select_run_directory(name, self.identity, self._keep_results, observer)

    def run(
        self,
        directory: Path | None,
        observer: Observer,
        *,
        workers: int | None,
        ray: bool | str | None,
        run_ahead: bool,
    ) -> Result:
        """Run or resume the experiment. If ``directory`` is None the journal stays in memory."""
        with contextlib.ExitStack() as stack:
            if directory is not None:
                stack.enter_context(lock_directory(directory))
            journal = stack.enter_context(contextlib.closing(self.open_journal(directory)))
            if directory is None:
                stack.enter_context(self._save_if_interrupted(journal, observer))
            else:
                _warn_of_running_job(journal.metadata, directory, observer)
            if journal.outcomes:
                observer(LogMessage(f"Resuming {directory} with {len(journal.outcomes):,} runs."))
            executor = open_executor(self.experiment, workers, ray, observer)
            stack.callback(executor.close)
            runner = ExperimentRunner(
                self.experiment,
                self._provenance,
                journal,
                executor,
                observer,
                run_ahead=run_ahead,
                keep_results=self._keep_results,
            )
            if workers == 0 or self.experiment.evaluator is not None:
                stack.callback(self._provenance.record_target_state)
            runner.run(summarize_validation)
            return read_result(journal.create_reader(), self.experiment)

    def open_journal(self, directory: Path | None) -> JournalWriter:
        """Check the journal of a locked directory against this plan, and record the plan in it."""
        if directory is None:
            journal = JournalWriter(None)
            record = describe_experiment(self.experiment, self._seed, self._width, None)
            journal.update_metadata(experiment=record)
            return journal
        file, stored = directory / FILE_NAME, Metadata()
        if file.is_file():
            # Read first: a refusal must not migrate the file.
            metadata = read_stored_metadata(directory)
            if JournalReader(file).count_runs().total:
                stored = metadata
            elif metadata.job is None:  # without runs, no results can be mixed
                file.unlink()
        waived = self.identity.check_changes(stored, directory, self._keep_results)
        record, result = self.identity.record, None
        if (previous := stored.experiment) is not None:
            budgets = list(dict.fromkeys([*previous.budgets, *record.budgets]))
            record = msgspec.structs.replace(
                record,
                budgets=budgets,
                width=previous.width,
                default_id=previous.default_id,
                initial_ids=previous.initial_ids,
                method_name=previous.method_name,
            )
            if budgets == previous.budgets:
                result = stored.result
                if result is not None and stored.inherited is not None:
                    record = msgspec.structs.replace(record, objectives=previous.objectives)
        kept_changes = [*(stored.provenance.kept_changes if stored.provenance else ()), *waived]
        provenance = ProvenanceRecord(
            self._provenance.compute_fingerprint(), list(dict.fromkeys(kept_changes))
        )
        journal = JournalWriter(file)
        journal.update_metadata(experiment=record, provenance=provenance, result=result)
        for key in waived:
            if key.startswith(OBSERVED_TAGS):
                journal.store_dependency(key, self._provenance.manifest.compute_digest(key))
        self._store_import_dependencies(journal)
        return journal

    def _store_import_dependencies(self, journal: JournalWriter) -> None:
        """Store what this process used before the first run, which a run may not use again."""
        manifest, sources = self._provenance.manifest, self._provenance.sources
        loaded = study_file.get_load_inputs(self.experiment.source)
        for kind, name in [*self._provenance.list_imported_packages(), *loaded]:
            if kind == "file" and os.path.realpath(name) in sources:
                continue
            for key in manifest.list_keys((kind, name)):
                if key not in journal.dependencies:
                    journal.store_dependency(key, manifest.compute_digest(key))

    @contextlib.contextmanager
    def _save_if_interrupted(self, journal: JournalWriter, observer: Observer) -> Iterator[None]:
        """Copy a journal in memory to a temporary run directory, if the search can continue."""
        try:
            yield
        except (KeyboardInterrupt, MachineFaultError, DependencyChangedError) as error:
            if journal.outcomes:
                try:
                    directory = self._save_journal(journal)
                    text = f"The finished runs are saved. To continue, pass out={str(directory)!r}."
                except (OSError, RacingError) as cause:
                    text = f"The finished runs could not be saved: {cause}"
                error.add_note(text)
                observer(LogMessage(text, is_warning=True))
            raise

    def _save_journal(self, journal: JournalWriter) -> Path:
        assert journal.metadata.experiment is not None
        instances = self.identity.record.instances
        journal.update_metadata(
            experiment=msgspec.structs.replace(journal.metadata.experiment, instances=instances),
            provenance=ProvenanceRecord(self._provenance.compute_fingerprint()),
        )
        self._store_import_dependencies(journal)
        directory = Path(tempfile.mkdtemp(prefix="race-interrupted-"))
        journal.save_copy(directory / FILE_NAME)
        return directory


def _warn_of_running_job(metadata: Metadata, directory: Path, observer: Observer) -> None:
    """Warn before a directory continues without its job, whose server may be unreachable."""
    if (job := metadata.job) is None or job.has_ended or metadata.result is not None:
        return
    name = shlex.quote(str(directory))
    text = (
        f"{job.job_id} may still be working on {directory} at {job.address}. Tuning here "
        f"repeats its work and does not stop it. To stop it: race jobs stop {name}. "
        f"To follow it instead: race jobs follow {name} --out NEW_DIRECTORY."
    )
    observer(LogMessage(text, is_warning=True))
