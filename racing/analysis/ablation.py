"""The end points of an ablation, and the steps of its path."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from racing.analysis.differences import MIN_INSTANCES, compute_paired_difference
from racing.analysis.summary import MetricMeans, format_value, read_incumbent_ids
from racing.errors import JournalError
from racing.experiment import Experiment
from racing.journal.history import read_history
from racing.journal.reader import JournalReader
from racing.numerics import compute_finite_mean
from racing.objectives import Objective
from racing.runs import Status
from racing.space import Config, Point
from racing.space.spec import ExpressionSpec, SpaceSpec, describe_space
from racing.validation import PairedDifference


@dataclass(frozen=True)
class AblationStep:
    """A configuration on the path. ``difference`` is from the previous step."""

    change: str
    config: Config
    mean: float
    failures: int
    timeouts: int
    metrics: MetricMeans
    difference: PairedDifference | None


@dataclass(frozen=True)
class AblationPath:
    """The known steps. The paired tests observe instances if ``by_instance``, or else runs."""

    steps: list[AblationStep]
    objective: Objective
    ablated_set: str
    by_instance: bool
    seed_count: int
    run_count: int
    finished: bool

    def list_differences(self) -> list[PairedDifference]:
        return [step.difference for step in self.steps if step.difference]

    def format_verdict(self) -> str:
        if not self.finished:
            return f"Unfinished, after {self.run_count:,} runs."
        first, last, sign = self.steps[0].mean, self.steps[-1].mean, self.objective.sign
        if math.isnan(last - first):
            return "The default or the winner failed in every run."
        label = self.objective.mean_label
        text = f"From the default to the winner, the {label} goes from {first:.6g} to {last:.6g}."
        if sign * (last - first) >= 0:
            return f"{text} That is no gain."
        gains = np.nan_to_num([-sign * d.mean for d in self.list_differences()], nan=-np.inf)
        return f"{text} The largest gain comes from {self.steps[1 + int(gains.argmax())].change}."


def read_winner_point(journal: JournalReader, experiment: Experiment) -> Point:
    """Return the winner of a finished tuning that had the space and default of ``experiment``."""
    record, final = journal.experiment, journal.metadata.result
    directory = journal.file.parent if journal.file else "The journal"
    if final is None or record.kind != "tuning":
        raise JournalError(f"{directory} holds no finished tuning run.")
    default_ids = [] if record.default_id is None else [record.default_id]
    winner, *defaults = journal.read_points([final.survivor_ids[0], *default_ids])
    has_same_space = _list_parts(record.space) == _list_parts(describe_space(experiment.space))
    # A study without a default is refused by `create_ablation`, with a clearer message.
    if not has_same_space or experiment.default_point not in (None, *defaults):
        raise JournalError(f"{directory} was tuned with another space or default.")
    return winner


def read_ablation(journal: JournalReader) -> AblationPath:
    # Events first: the journal may be growing, and the runs must cover them.
    config_ids = list(dict.fromkeys(read_incumbent_ids(journal)))
    if len(config_ids) == 1:  # the default is announced before it has run
        config_ids = []
    history, objective = read_history(journal), journal.experiment.objective
    runs = history[history.step > 0]
    runs = runs[np.lexsort((runs.seed, runs.instance_index))]
    instance_count = len(np.unique(runs.instance_index))
    by_instance = instance_count >= MIN_INSTANCES
    shape = (instance_count, -1) if by_instance else (-1, 1)
    groups = [runs[runs.config_id == config_id] for config_id in config_ids]
    steps: list[AblationStep] = []
    for index, config in enumerate(journal.read_configs(config_ids)):
        own, change, difference = groups[index], "the default", None
        if index:
            change = _format_change(steps[-1].config, config)
            losses, baseline = own.loss.reshape(shape), groups[index - 1].loss.reshape(shape)
            difference = compute_paired_difference(losses, baseline, objective.sign)
        mean = objective.sign * float(compute_finite_mean(own.loss))
        counts = int(np.isinf(own.loss).sum()), int((own.status == Status.TIMED_OUT).sum())
        columns = own[own.status == Status.OK].metrics.items()
        metrics = {k: float(compute_finite_mean(v)) for k, v in columns if k != objective.metric}
        steps.append(AblationStep(change, config, mean, *counts, metrics, difference))
    return AblationPath(
        steps=steps,
        objective=objective,
        ablated_set=journal.experiment.ablated_set or "train",
        by_instance=by_instance,
        seed_count=len(groups[0]) // instance_count if groups else 0,
        run_count=len(runs),
        finished=journal.metadata.result is not None,
    )


def _format_change(before: Config, after: Config) -> str:
    changed = [
        f"{name}: {format_value(before[name])} → {format_value(value)}"
        for name, value in after.items()
        if name in before and repr(before[name]) != repr(value)
    ]
    activated = [f"{name} = {format_value(v)}" for name, v in after.items() if name not in before]
    return ", ".join(changed) + (f" (with {', '.join(activated)})" if activated else "")


def _list_parts(space: SpaceSpec) -> list[Any]:
    """List what gives a point its meaning. The syntax of an expression does not."""
    parts: list[Any] = list(space.forbidden)
    for p in space.parameters:
        parts += [p.name, p.kind, p.when, p.low, p.high, p.log, p.step, p.values]
    return [part.text if isinstance(part, ExpressionSpec) else part for part in parts]
