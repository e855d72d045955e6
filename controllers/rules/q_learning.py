"""Tabular Q-learning on a coarse state of the search (Teng et al. 2016, section 4.4)."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from controllers import rng
from controllers.checks import check_real
from controllers.compilation import Memory, kernel
from controllers.feedback import Feedback
from controllers.parts import Rule, Search
from controllers.rng import find_argmax, find_max
from controllers.state import State

_RESTART, _DIVERSITY, _IMPROVING = 0, 1, 4  # positions among the 15 features
_N_STATES = 2 * 3 * 3


@dataclass(frozen=True, kw_only=True)
class QLearning(Rule):
    """ε-greedy Q-learning: Q ← Q + α·(reward + δ·max Q′ − Q).

    The 18 states are our own: restart or not, × diversity (in thirds), × the fraction of improving
    children (none, up to a quarter, more). They come from features 0, 1 and 4.

    Parameters
    ----------
    learning_rate, discount
        α and δ.
    epsilon
        The probability of a uniform choice.
    table
        Q to start from, with a row for each state and a column for each operator; see `after`.
    """

    learning_rate: float = 0.03
    discount: float = 0.9
    epsilon: float = 0.1
    table: Sequence[Sequence[float]] | None = field(default=None, repr=False)
    needs_features = True

    def __post_init__(self) -> None:
        for name in ("learning_rate", "discount", "epsilon"):
            check_real(name, getattr(self, name), 0, 1)
        if self.table is not None:
            table = np.asarray(self.table, np.float64)
            if table.ndim != 2 or len(table) != _N_STATES or not np.isfinite(table).all():
                raise ValueError(f"table must have {_N_STATES} rows of finite numbers")
            object.__setattr__(self, "table", tuple(map(tuple, table.tolist())))

    def after(self, state: State) -> "QLearning":
        """Return this rule with the table that a run has learned."""
        return replace(self, table=state.rule.table)

    def memory(self, search: Search) -> Memory:
        shape = (_N_STATES, search.n_operators)
        table = np.zeros(shape) if self.table is None else np.array(self.table)
        if table.shape != shape:
            raise ValueError(f"the table has {table.shape[1]} operators, but the run {shape[1]}")
        if len(search.features) <= _IMPROVING:
            raise ValueError(f"QLearning needs at least {_IMPROVING + 1} features")
        return Memory(
            table=table,
            active_table=np.ascontiguousarray(table[:, search.operators]),  # the table by arm
            learning_rate=float(self.learning_rate),
            discount=float(self.discount),
            epsilon=float(self.epsilon),
            last_row=0,
            last_arm=-1,
            last_reward=0.0,
        )

    @staticmethod
    @kernel
    def select(memory: Memory, search: Search) -> int:
        row = _learn_pending_step(memory, search)
        if rng.uniform(search.random) < memory.epsilon:
            return rng.below(search.random, search.n_arms)
        return find_argmax(memory.active_table[row], search.random)

    @staticmethod
    @kernel
    def update(memory: Memory, search: Search, arm: int, reward: float, feedback: Feedback) -> None:
        memory.last_row = _learn_pending_step(memory, search)
        memory.last_arm, memory.last_reward = arm, reward

    @staticmethod
    @kernel
    def forget(memory: Memory, search: Search, arm: int) -> None:
        if memory.last_arm == arm:
            memory.last_arm = -1
        for row in range(_N_STATES):
            memory.active_table[row, arm] = memory.table[row, search.operators[arm]]


@kernel
def _learn_pending_step(memory: Memory, search: Search) -> int:
    """Apply the update of the previous step, and return the table row of the current state."""
    features, values = search.features, memory.active_table
    diversity = min(int(3 * features[_DIVERSITY]), 2)
    improving = (features[_IMPROVING] > 0.0) + (features[_IMPROVING] > 0.25)
    row: int = 9 * (features[_RESTART] > 0.5) + 3 * diversity + improving
    last_row, arm = memory.last_row, memory.last_arm
    if arm >= 0:
        target = memory.last_reward + memory.discount * find_max(values[row])
        values[last_row, arm] += memory.learning_rate * (target - values[last_row, arm])
        memory.table[last_row, search.operators[arm]] = values[last_row, arm]
        memory.last_arm = -1
    return row
