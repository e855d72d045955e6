"""Blacksmith: adaptive operator management (Maturana et al. 2012, section 7.4.2)."""

import math
from dataclasses import dataclass

import numpy as np

from controllers import rng
from controllers.checks import check_integer
from controllers.compilation import Memory, kernel
from controllers.feedback import Feedback
from controllers.parts import Credit, Rule, Search, bind_forget, bind_rule
from controllers.rng import create_wheel, find_argmax, sample_weighted, set_weight

# Added to a removed operator's last reward, so that each can be reactivated.
_MIN_REACTIVATION_WEIGHT = 0.05


@dataclass(frozen=True, kw_only=True)
class Blacksmith:
    """Keep a subset of the operators active, and replace the worst one at intervals.

    Every operator is tried before a removed one is reactivated, with a probability that grows with
    its last reward. A newly activated operator is selected next.

    Parameters
    ----------
    registry
        Number of active operators, at most K. By default 10, or two thirds of K if that is fewer.
    interval
        Steps between reviews. A review removes the eligible operator of lowest reward, if in the
        lowest third of the registry.
    min_uses
        Applications after which an operator is eligible for removal. By default half the registry.
    """

    registry: int | None = None
    interval: int = 50
    min_uses: int | None = None

    def __post_init__(self) -> None:
        check_integer("interval", self.interval, 1, 10**9)
        for name in ("registry", "min_uses"):
            if getattr(self, name) is not None:
                check_integer(name, getattr(self, name), 1)

    def sample_initial_operators(self, n_operators: int, seed: int) -> np.ndarray:
        """Sample the operators that are active at the start."""
        size = min(self.registry or min(10, math.ceil(2 * n_operators / 3)), n_operators)
        return np.random.default_rng(seed).choice(n_operators, size, replace=False)

    def wrap_rule(
        self, search: Search, inner: Memory, *parts: tuple[Credit | Rule, Memory]
    ) -> Memory:
        """Wrap the bound rule `inner`; `parts` are the credit scheme and rule, with memories."""
        forget_credit, forget_rule = (bind_forget(*part, search) for part in parts)
        memory = Memory(
            inner=inner,
            forget_credit=forget_credit,
            forget_rule=forget_rule,
            interval=self.interval,
            steps_until_review=self.interval,
            min_uses=self.min_uses or max(search.n_arms // 2, 1),
            uses=np.zeros(search.n_arms, np.int64),
            reward=np.zeros(search.n_arms),
            removal_scores=np.zeros(search.n_arms),
            untried=create_wheel(search.arms < 0),
            removed=create_wheel(np.zeros(search.n_operators)),
            new_arm=-1,
        )
        return bind_rule(_select, _update, memory, search)


@kernel
def _select(memory: Memory, search: Search) -> int:
    arm: int = memory.new_arm
    memory.new_arm = -1
    return arm if arm >= 0 else memory.inner.select(search)


@kernel
def _update(memory: Memory, search: Search, arm: int, reward: float, feedback: Feedback) -> None:
    memory.inner.update(search, arm, reward, feedback)
    memory.uses[arm] += 1
    memory.reward[arm] = reward
    memory.steps_until_review -= 1
    if memory.steps_until_review == 0:
        memory.steps_until_review = memory.interval
        worst_arm = _find_removable_arm(memory, search.random)
        if worst_arm >= 0 and search.n_arms < search.n_operators:
            _replace_operator(memory, search, worst_arm)


@kernel
def _find_removable_arm(memory: Memory, random: rng.RandomState) -> int:
    """Return the worst arm with at least `min_uses` uses if it is in the lowest third, else -1."""
    reward, removal_scores = memory.reward, memory.removal_scores
    for arm in range(len(reward)):
        removal_scores[arm] = -reward[arm] if memory.uses[arm] >= memory.min_uses else -math.inf
    worst_arm = find_argmax(removal_scores, random)
    worse_count = 0
    for arm in range(len(reward)):
        worse_count += reward[arm] < reward[worst_arm]
    return (
        worst_arm if removal_scores[worst_arm] > -math.inf and 3 * worse_count < len(reward) else -1
    )


@kernel
def _replace_operator(memory: Memory, search: Search, arm: int) -> None:
    candidates = memory.untried if memory.untried[1] > 0.0 else memory.removed
    old_operator, new_operator = search.operators[arm], sample_weighted(candidates, search.random)
    set_weight(candidates, new_operator, 0.0)
    set_weight(
        memory.removed, old_operator, max(memory.reward[arm], 0.0) + _MIN_REACTIVATION_WEIGHT
    )
    search.operators[arm] = new_operator
    search.arms[old_operator], search.arms[new_operator] = -1, arm
    memory.uses[arm], memory.reward[arm], memory.new_arm = 0, 0.0, arm
    memory.forget_credit(search, arm)
    memory.forget_rule(search, arm)
