"""The runs of a journal as arrays."""

import dataclasses
import math
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from racing.experiment import apply_evaluated_cost
from racing.journal.reader import JournalReader
from racing.numerics import Floats, Ints
from racing.runs import COST


@dataclass(frozen=True)
class RunHistory:
    """One element for each run, sorted by ``step``. An evaluator's costs have been applied.

    Attributes
    ----------
    step
        0 for test runs and for runs that the method did not use.
    status
        Values of `Status`.
    loss
        As the objective defines it, before scaling. It is infinite for a failure.
    metrics
        Every numeric metric by name, including ``cost``. NaN marks a run that lacks it.
    """

    config_id: Ints
    instance_index: Ints
    seed: Ints
    step: Ints
    status: NDArray[np.str_]
    loss: Floats
    elapsed: Floats
    metrics: dict[str, Floats]

    def __len__(self) -> int:
        return len(self.step)

    def __getitem__(self, selection: Any) -> Self:
        arrays = [getattr(self, field.name)[selection] for field in dataclasses.fields(self)[:-1]]
        metrics = {name: values[selection] for name, values in self.metrics.items()}
        return type(self)(*arrays, metrics=metrics)  # type: ignore[misc]

    def get_row_ids(self) -> Ints:
        """Number the pairs of instance and seed in the order of their first use."""
        keys = self.instance_index << 32 | self.seed
        _, first_indices, row_ids = np.unique(keys, return_index=True, return_inverse=True)
        return np.argsort(np.argsort(first_indices))[row_ids]


def read_history(journal: JournalReader) -> RunHistory:
    records, objective = list(journal.read_runs()), journal.experiment.objective
    outcomes = [apply_evaluated_cost(record.outcome, record.evaluated_cost) for record in records]
    names = dict.fromkeys([COST, *(name for o in outcomes for name in o.metrics or ())])
    metrics = {name: np.array([o.get_value(name) for o in outcomes], dtype=float) for name in names}
    statuses = [outcome.status for outcome in outcomes]
    values = metrics.get(objective.metric, np.full(len(records), math.nan)).tolist()
    history = RunHistory(
        config_id=np.array([record.run.config_id for record in records], dtype=np.int64),
        instance_index=np.array([record.run.instance_index for record in records], dtype=np.int64),
        seed=np.array([record.run.seed for record in records], dtype=np.int64),
        step=np.array([record.step or 0 for record in records], dtype=np.int64),
        status=np.array(statuses, dtype=np.str_),
        loss=np.array(list(map(objective.compute_loss, statuses, values)), dtype=float),
        elapsed=np.array([outcome.elapsed for outcome in outcomes], dtype=float),
        metrics={name: column for name, column in metrics.items() if not np.isnan(column).all()},
    )
    return history[np.argsort(history.step, kind="stable")]
