"""The resolved form of a study, a comparison or an ablation, which the runner executes."""

import functools
import inspect
import math
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from numbers import Number
from pathlib import Path
from typing import Any, Literal, Protocol, runtime_checkable

from racing.budget import Budget
from racing.objectives import Objective, Runtime
from racing.runs import Outcome, Run, Status
from racing.space import Config, Point, Space

_DEFAULT_TEST_RUNS = 10
_MAX_NAME_LENGTH = 80

ExperimentKind = Literal["tuning", "comparison", "ablation"]
Evaluator = Callable[[Sequence[Run], Sequence[Outcome], Any], Sequence[float]]


@runtime_checkable
class Method(Protocol):
    """A tuning method. Its fields are its settings, and it has no other state."""

    def search(self, search: Any) -> Iterator[list[int]]:
        """Yield the survivors' ids, best first, whenever the budget of the `Search` is spent.

        The generator is resumed only after the budget has been raised.
        """


@dataclass(frozen=True, kw_only=True)
class Experiment:
    """The validated inputs of a run directory.

    Attributes
    ----------
    instances, train_count
        The first ``train_count`` instances are the training set, and the others the test set.
    objective
        Bound to ``instances``, with its direction resolved.
    method
        None selects the default method for the kind, the space and the budget.
    named_configs
        In a comparison, the configuration for each value of the only parameter, ``name``.
    ablated_set
        In an ablation, the set on which it runs.
    source
        The Python study file, which workers import.
    source_name, method_option
        The file name and the ``--method`` that reproduce the experiment on the command line.
    """

    kind: ExperimentKind
    target: Callable[..., Any]
    space: Space
    instances: Sequence[Any]
    train_count: int
    objective: Objective
    budget: Budget
    method: Method | None = None
    load: Callable[[Any], Any] | None = None
    evaluator: Evaluator | None = None
    default_point: Point | None = None
    initial_points: Sequence[Point] = ()
    deterministic: bool = False
    timeout: float | None = None
    test_seeds: int | None = None
    cpus: int = 1
    gpus: float = 0
    named_configs: Mapping[str, Config] | None = None
    ablated_set: Literal["train", "test"] | None = None
    source: Path | None = None
    source_name: str | None = None
    method_option: str | None = None

    @property
    def test_count(self) -> int:
        return len(self.instances) - self.train_count

    @property
    def starting_points(self) -> list[Point]:
        """The default followed by the initial configurations, without duplicates."""
        default = [] if self.default_point is None else [self.default_point]
        return list(dict.fromkeys([*default, *self.initial_points]))

    @property
    def cutoff(self) -> float | None:
        """The cut-off of a `Runtime` objective, and otherwise None."""
        return self.objective.cutoff if isinstance(self.objective, Runtime) else None

    @functools.cached_property
    def takes_run_info(self) -> bool:
        """Whether the target has the keyword-only parameter ``run``."""
        try:
            parameter = inspect.signature(self.target).parameters.get("run")
        except ValueError:  # some compiled functions have no signature
            return False
        return parameter is not None and parameter.kind is parameter.KEYWORD_ONLY

    @property
    def uses_capping(self) -> bool:
        """Whether runs may get a bound below the cut-off."""
        is_requested = isinstance(self.objective, Runtime) and self.objective.capping
        return is_requested and self.takes_run_info and self.evaluator is None

    def get_config(self, point: Point) -> Config:
        """Return the dict that the target receives."""
        config = self.space.get_config(point)
        return config if self.named_configs is None else dict(self.named_configs[config["name"]])

    def compute_loss(self, outcome: Outcome) -> float:
        objective = self.objective
        return objective.compute_loss(outcome.status, outcome.get_value(objective.metric))

    def evaluate_row(self, runs: Sequence[Run], outcomes: Sequence[Outcome]) -> list[float | None]:
        """Return the evaluator's cost for each successful run of a row, and None for the others."""
        indices = [i for i, outcome in enumerate(outcomes) if outcome.status is Status.OK]
        costs: list[float | None] = [None] * len(runs)
        if self.evaluator is not None and indices:
            instance = self.instances[runs[0].instance_index]
            selected = [runs[i] for i in indices], [outcomes[i] for i in indices]
            for index, cost in zip(indices, self.evaluator(*selected, instance), strict=True):
                costs[index] = float(cost) if math.isfinite(cost) else math.inf
        return costs

    def count_test_seeds(self, instance_count: int) -> int:
        """Return how often validation runs a configuration on each of so many instances."""
        if self.deterministic:
            return 1
        return self.test_seeds or math.ceil(_DEFAULT_TEST_RUNS / instance_count)

    def format_instance_name(self, instance_index: int) -> str:
        """Return a short label that contains no absolute path."""
        instance = self.instances[instance_index]
        if isinstance(instance, str | os.PathLike):
            text = str(instance)
            return (os.path.basename(text) if os.path.isabs(text) else text)[-_MAX_NAME_LENGTH:]
        if isinstance(name := getattr(instance, "name", None), str) and name:
            return name[-_MAX_NAME_LENGTH:]
        parts = instance if type(instance) is tuple else (instance,)
        if len(parts) < 8 and all(isinstance(part, Number | str) for part in parts):
            text = ", ".join(map(str, parts))
            if os.sep not in text and len(text) <= _MAX_NAME_LENGTH:
                return text
        test_index = instance_index - self.train_count
        return f"train[{instance_index}]" if test_index < 0 else f"test[{test_index}]"


def apply_evaluated_cost(outcome: Outcome, cost: float | None) -> Outcome:
    """Return ``outcome`` with a cost from `Experiment.evaluate_row`. Infinity is a failure."""
    if cost is None:
        return outcome
    if math.isfinite(cost):
        return outcome._replace(cost=cost)
    message = "The evaluator returned no finite cost."
    return outcome._replace(status=Status.FAILED, cost=math.nan, message=message)
