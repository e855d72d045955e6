"""Recording (state, operator, reward) during a run, to train FALCON later."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from controllers.checks import check_operators
from controllers.compilation import FloatArray, Memory, kernel
from controllers.feedback import Feedback
from controllers.parts import Search, bind_rule

_COLUMNS = ("features", "operators", "rewards", "next_features")


@dataclass(frozen=True, eq=False)
class Samples:
    """Steps of one or more runs, a row each (Teng et al. 2016, section 5.2).

    Attributes
    ----------
    features, next_features
        The state of the search before and after the step.
    operators, rewards
        What was applied, and the credit scheme's reward for it.
    n_operators
        The number of operators in the run.
    """

    features: FloatArray
    operators: NDArray[np.int64]
    rewards: FloatArray
    next_features: FloatArray
    n_operators: int

    def __post_init__(self) -> None:
        shape = np.shape(self.features)
        shapes = [np.shape(getattr(self, column)) for column in _COLUMNS]
        if len(shape) != 2 or shapes != [shape, shape[:1], shape[:1], shape]:
            raise ValueError(f"{', '.join(_COLUMNS)} need a row for each sample, not {shapes}")
        check_operators(self.operators, self.n_operators)
        for column in _COLUMNS:
            if not np.isfinite(getattr(self, column)).all():
                raise ValueError(f"{column} must be finite")

    def __len__(self) -> int:
        return len(self.operators)

    @classmethod
    def join(cls, runs: Iterable["Samples"]) -> "Samples":
        """Concatenate the samples of several runs."""
        runs = list(runs)
        sizes = {(run.n_operators, np.shape(run.features)[1]) for run in runs}
        if len(sizes) != 1:
            raise ValueError(f"samples need one size of (operators, features), not {sorted(sizes)}")
        columns = {name: np.concatenate([getattr(run, name) for run in runs]) for name in _COLUMNS}
        return cls(**columns, n_operators=runs[0].n_operators)


def create_log(capacity: int, search: Search) -> Memory:
    return Memory(
        count=0,
        features=np.zeros((capacity, len(search.features))),
        operators=np.zeros(capacity, np.int64),
        rewards=np.zeros(capacity),
    )


def wrap_with_log(log: Memory, search: Search, inner: Memory) -> Memory:
    """Wrap the bound rule `inner` so that each update is appended to `log`."""
    return bind_rule(_select, _update, Memory(inner=inner, log=log), search)


def read_log(log: Memory, n_operators: int) -> Samples:
    features, operators, rewards = (getattr(log, name)[: log.count].copy() for name in _COLUMNS[:3])
    # No state is recorded after the last step, so its features are repeated.
    next_features = np.concatenate([features[1:], features[-1:]])
    return Samples(features, operators, rewards, next_features, n_operators)


@kernel
def _select(memory: Memory, search: Search) -> int:
    arm: int = memory.inner.select(search)
    return arm


@kernel
def _update(memory: Memory, search: Search, arm: int, reward: float, feedback: Feedback) -> None:
    memory.inner.update(search, arm, reward, feedback)
    log = memory.log
    if log.count < len(log.rewards):
        for i in range(len(search.features)):
            log.features[log.count, i] = search.features[i]
        log.operators[log.count], log.rewards[log.count] = search.operators[arm], reward
        log.count += 1
