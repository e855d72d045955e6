"""One invocation of an experiment: replay of the journal, the search, and the test runs."""

import contextlib
import dataclasses
import datetime
import importlib.metadata
import math
import platform
import time
from collections.abc import Callable, Sequence

import msgspec

from racing.budget import CpuTime, get_budget_amount, get_budget_unit, resize_budget
from racing.errors import NoWinnerError
from racing.events import Event, LogMessage, Observer, PhaseStarted, ProgressUpdated
from racing.execution.executor import Executor
from racing.execution.scheduler import Scheduler
from racing.experiment import Experiment, apply_evaluated_cost
from racing.journal.metadata import (
    ExperimentRecord,
    FinalResult,
    InstanceRecord,
    Invocation,
    describe_objective,
)
from racing.journal.writer import JournalWriter
from racing.methods.registry import PipelinedMethod, get_default_width, select_method
from racing.methods.rows import create_test_rows, list_row_runs
from racing.methods.search import Search
from racing.objectives import Objective
from racing.provenance.fingerprint import Provenance
from racing.provenance.tracker import DependencyTracker
from racing.runs import Outcome, Run, Status, SwitchFormatter
from racing.space.spec import convert_to_json_value, describe_space
from racing.validation import Validation, ValidationRuns

MAX_VALIDATED_SURVIVORS = 10
_COMMIT_TIMEOUT = 1.0
_MAX_SPECULATIVE_FRACTION = 0.25
_RECORDED_DISTRIBUTIONS = ("racing", "numpy", "scipy", "optuna", "numba", "ray")


def describe_experiment(
    experiment: Experiment, seed: int, width: int | None, instance_digests: list[str] | None
) -> ExperimentRecord:
    """Return the record of a new search. Its configuration ids are set when it starts."""
    digests: Sequence[str | None] = instance_digests or [None] * len(experiment.instances)
    named_configs = {
        name: {str(key): convert_to_json_value(value) for key, value in config.items()}
        for name, config in (experiment.named_configs or {}).items()
    }
    return ExperimentRecord(
        kind=experiment.kind,
        space=describe_space(experiment.space),
        instances=[
            InstanceRecord(experiment.format_instance_name(index), digest)
            for index, digest in enumerate(digests)
        ],
        train_count=experiment.train_count,
        objectives=[describe_objective(experiment.objective)],
        default_id=None,
        initial_ids=[],
        seed=seed,
        width=width or get_default_width(experiment.budget),
        budget_unit=get_budget_unit(experiment.budget),
        budgets=[get_budget_amount(experiment.budget)],
        method_name="The method",
        deterministic=experiment.deterministic,
        timeout=experiment.timeout,
        source_name=experiment.source_name,
        method_option=experiment.method_option,
        named_configs=named_configs or None,
        ablated_set=experiment.ablated_set,
    )


class ExperimentRunner:
    """Replays a journal whose experiment record is set, and continues where the journal ends."""

    def __init__(
        self,
        experiment: Experiment,
        provenance: Provenance,
        journal: JournalWriter,
        executor: Executor,
        observer: Observer,
        *,
        run_ahead: bool,
        keep_results: bool = False,
    ) -> None:
        assert journal.metadata.experiment is not None
        self._record = record = journal.metadata.experiment
        tracker = DependencyTracker(provenance, journal, keep_results)
        if experiment.evaluator is not None:
            evaluator = tracker.observe_evaluator(experiment.evaluator)
            experiment = dataclasses.replace(experiment, evaluator=evaluator)
        self._experiment, self._provenance, self._journal = experiment, provenance, journal
        self._executor, self._observer, self._run_ahead = executor, observer, run_ahead
        self._scheduler = Scheduler(
            executor,
            journal,
            self._is_failure,
            check_outcome=tracker.check_outcome,
            on_tick=self._report_progress,
            get_speculation_limit=self._get_speculation_limit,
        )
        self._search = Search(
            experiment, record.seed, record.width, self._scheduler, journal, self._emit_event
        )
        self._earlier_invocations = journal.metadata.invocations
        self._invocation, self._started_at = _describe_invocation(), time.monotonic()
        self._test_run_count = 0
        self._should_check_width = False

    def run(self, summarize: Callable[[ValidationRuns, Objective], Validation]) -> None:
        """Finish the experiment and store its result. ``summarize`` analyzes the test runs."""
        experiment, journal = self._experiment, self._journal
        if journal.metadata.result is not None and journal.metadata.inherited is not None:
            return  # a migrated search cannot be replayed, and needs no more runs
        survivor_ids = self._spend_budgets()
        validation = None
        if experiment.test_count:
            validation = summarize(self._run_test_set(survivor_ids), experiment.objective)
        self._scheduler.confirm_failures()
        if experiment.kind == "tuning":
            self._warn_of_winner_failures(survivor_ids[0], validation)
        switches: list[list[str]] = []
        if isinstance(target := experiment.target, SwitchFormatter):
            configs = (experiment.get_config(journal.points[i]) for i in survivor_ids)
            switches = list(map(target.format_switches, configs))
        journal.update_metadata(result=FinalResult(survivor_ids, validation, switches))
        self._report_progress()
        if not journal.try_commit(_COMMIT_TIMEOUT):
            text = f"Waiting for another process to finish reading {journal.file}."
            self._observer(LogMessage(text, is_warning=True))

    def _spend_budgets(self) -> list[int]:
        """Take the method through each budget that the search has had, in order."""
        experiment, journal, search = self._experiment, self._journal, self._search
        budgets = [resize_budget(experiment.budget, amount) for amount in self._record.budgets]
        method = select_method(experiment, budgets[0])
        self._update_record(type(method).__name__)
        self._should_check_width = isinstance(method, PipelinedMethod)
        if experiment.kind == "tuning":
            self._observer(LogMessage(f"Objective: {experiment.objective.format_description()}."))
        inherited = journal.inherited
        search.budget_tracker.budget = budgets[0]
        search.inherit_runs(journal.inherited_runs, inherited.incumbent_id, inherited.seconds)
        if isinstance(experiment.budget, CpuTime):
            runs = (run for run in journal.outcomes if run.instance_index < experiment.train_count)
            spent_seconds = sum(journal.outcomes[run].time for run in runs)
            self._scheduler.limit_run_time(experiment.budget.seconds - spent_seconds)
        stages = method.search(search)
        for budget in budgets[inherited.budget_count - 1 :]:
            search.budget_tracker.budget = budget
            survivor_ids = next(stages)
        search.check_success()  # not after each stage, which a larger budget could then never pass
        rejected_ids = search.failures.rejected_ids if experiment.kind == "tuning" else set()
        if not (survivor_ids := [i for i in survivor_ids if i not in rejected_ids]):
            raise NoWinnerError(
                f"The target rejected {len(rejected_ids):,} configurations, and no other "
                "completed a race, so there is no winner. Raise the budget, or pass a default."
                if rejected_ids
                else "The budget did not allow one run of every candidate, so there is no winner. "
                "Raise the budget, or race fewer candidates."
            )
        self._scheduler.set_speculative_runs(())
        self._scheduler.limit_run_time(math.inf)
        if search.registry.is_exhausted:  # not stored, since a larger budget replays the events
            self._observer(self._describe_exhaustion())
        return survivor_ids

    def _update_record(self, method_name: str) -> None:
        experiment, register = self._experiment, self._journal.register_point
        default = experiment.default_point
        self._record = msgspec.structs.replace(
            self._record,
            method_name=method_name,
            default_id=None if default is None else register(default),
            initial_ids=list(map(register, experiment.initial_points)),
        )
        self._journal.update_metadata(experiment=self._record)
        self._journal.try_commit(_COMMIT_TIMEOUT)

    def _describe_exhaustion(self) -> LogMessage:
        registry = self._search.registry
        text = f"The search ran out of new configurations after {len(registry.config_ids):,}."
        if not registry.may_miss_points:
            return LogMessage(text)
        advice = "If more are allowed, pass some of them as initial, and start a new search."
        return LogMessage(f"{text} {advice}", is_warning=True)

    def _run_test_set(self, survivor_ids: list[int]) -> ValidationRuns:
        experiment, record = self._experiment, self._record
        default_ids = [] if record.default_id is None else [record.default_id]
        config_ids = [*survivor_ids[:MAX_VALIDATED_SURVIVORS], *record.initial_ids, *default_ids]
        config_ids = list(dict.fromkeys(config_ids))
        indices = range(experiment.train_count, len(experiment.instances))
        seed_count = experiment.count_test_seeds(len(indices))
        rows = create_test_rows(indices, seed_count, record.seed)
        table = [list_row_runs(config_ids, row) for row in rows]
        self._test_run_count = len(rows) * len(config_ids)
        title = f"Validation: {self._test_run_count:,} runs on the test set"
        self._observer(PhaseStarted(title, "validation"))
        self._scheduler.request_runs(run for runs in table for run in runs)
        outcomes = list(map(self._collect_test_row, table))
        digests = self._provenance.instance_digests
        training_digests = set(digests[: indices.start])
        return ValidationRuns(
            outcomes=[outcomes[i : i + seed_count] for i in range(0, len(rows), seed_count)],
            config_ids=config_ids,
            default_id=record.default_id,
            initial_ids=record.initial_ids,
            instance_indices=indices,
            instance_names=record.list_instance_names()[indices.start :],
            also_trained=[digest in training_digests for digest in digests[indices.start :]],
            winner_training_failures=self._search.failures.count_confirmed(survivor_ids[0]),
        )

    def _collect_test_row(self, runs: list[Run]) -> list[Outcome]:
        outcomes = list(map(self._scheduler.wait_for_outcome, runs))
        costs = self._experiment.evaluate_row(runs, outcomes)
        for run, cost in zip(runs, costs, strict=True):
            if cost is not None:
                self._journal.store_evaluated_cost(run, cost)
        return list(map(apply_evaluated_cost, outcomes, costs))

    def _warn_of_winner_failures(self, winner_id: int, validation: Validation | None) -> None:
        texts = []
        if count := self._search.failures.count_confirmed(winner_id):
            texts.append(f"on {count} training instances")
        if validation and (count := validation.entries[0].failures):
            texts.append(f"in {count} of its test runs")
        if texts:
            text = f"The winner failed {' and '.join(texts)}. Check the errors before you use it."
            self._observer(LogMessage(text, is_warning=True))

    def _is_failure(self, outcome: Outcome) -> bool:
        is_rejection = outcome.status is Status.REJECTED  # a deliberate answer of the target
        return not is_rejection and self._experiment.compute_loss(outcome) == math.inf

    def _emit_event(self, event: Event) -> None:
        self._journal.store_event(event)
        if not self._journal.is_replaying:
            self._observer(event)

    def _report_progress(self) -> None:
        invocation = msgspec.structs.replace(
            self._invocation,
            seconds=time.monotonic() - self._started_at,
            worker_count=self._executor.worker_count,
        )
        self._journal.update_metadata(invocations=[*self._earlier_invocations, invocation])
        self._check_width()
        total = requested = self._test_run_count
        if not total:
            total, requested = self._search.expected_run_count, self._search.requested_count
        finished_count = min(requested - self._scheduler.awaited_count, total)
        self._observer(ProgressUpdated(finished_count, total, self._executor.compiling_count))

    def _get_speculation_limit(self) -> int:
        # An unused run would spend CPU time that the budget does not see.
        if not self._run_ahead or isinstance(self._experiment.budget, CpuTime):
            return 0
        return math.ceil(_MAX_SPECULATIVE_FRACTION * self._search.expected_run_count) - 1

    def _check_width(self) -> None:
        worker_count, width = self._executor.worker_count, self._search.width
        if self._should_check_width and 2 * worker_count > width:
            self._should_check_width = False
            text = (
                f"A width of {width} cannot keep {worker_count} workers busy. Start a new search "
                f"with --width {4 * worker_count}, or {8 * worker_count} if run times vary widely."
            )
            self._observer(LogMessage(text, is_warning=True))


def _describe_invocation() -> Invocation:
    versions = {"python": platform.python_version()}
    for name in _RECORDED_DISTRIBUTIONS:
        with contextlib.suppress(importlib.metadata.PackageNotFoundError):
            versions[name] = importlib.metadata.version(name)
    started_at = datetime.datetime.now(datetime.UTC).isoformat(timespec="seconds")
    return Invocation(started_at, versions, worker_count=0, seconds=0.0)
