"""Interfaces of credit schemes and selection rules, for built-in and user-defined parts.

A part is a frozen dataclass of settings. Its `memory` method creates its state for one run, which
its kernels receive as their first argument. Parts select among *arms*, indexed from 0. An arm is an
operator, unless a manager keeps only some operators active and replaces them.
"""

from abc import ABC, abstractmethod
from typing import Any, ClassVar

import numpy as np
from numba import types

from controllers import rng
from controllers.compilation import CompiledMethod, Memory, kernel
from controllers.feedback import FEEDBACK_TYPE, Feedback


class Search(Memory):
    """The run state that all parts of a controller may read.

    Attributes
    ----------
    n_arms, n_operators
        The number of active operators, and of all operators.
    operators, arms
        The operator on each arm, and the arm of each operator (-1 if it is inactive).
    step, phase
        The number of updates so far, and the current tenth of the budget, from 0 to 9.
    n_members, member, mate
        The number of tracked population members, the index of the member that the step modifies,
        and the index of the second parent of a binary operator.
    features
        The latest observed state of the search.
    random
        The controller's generator, for the functions of `controllers.rng`.
    """

    @classmethod
    def create(
        cls,
        active_operators: np.ndarray,
        n_operators: int,
        n_features: int,
        n_members: int,
        random: rng.RandomState,
    ) -> "Search":
        arms = np.full(n_operators, -1)
        arms[active_operators] = np.arange(len(active_operators))
        return cls(
            n_arms=len(active_operators),
            n_operators=n_operators,
            operators=active_operators,
            arms=arms,
            step=0,
            phase=0,
            n_members=n_members,
            member=0,
            mate=0,
            features=np.zeros(n_features),
            random=random,
        )


class Part:
    """Base class of credit schemes and selection rules."""

    needs_diversity: ClassVar[bool] = False
    needs_features: ClassVar[bool] = False

    def memory(self, search: Search) -> Memory:
        """Create the settings and the mutable data that the kernels use in one run."""
        return Memory()

    @staticmethod
    @kernel
    def forget(memory: Memory, search: Search, arm: int) -> None:
        """Reset the statistics of `arm`, to which a manager has just assigned another operator."""


class Credit(Part, ABC):
    """Base class of credit schemes, which turn feedback into a reward."""

    @staticmethod
    @abstractmethod
    def assign(memory: Memory, search: Search, arm: int, feedback: Feedback) -> float:
        """Return the reward of the arm that was just applied; higher is better."""


class Rule(Part, ABC):
    """Base class of selection rules, which select arms based on rewards."""

    @staticmethod
    @abstractmethod
    def select(memory: Memory, search: Search) -> int:
        """Return the arm to apply next."""

    @staticmethod
    @kernel
    def update(memory: Memory, search: Search, arm: int, reward: float, feedback: Feedback) -> None:
        """Update the statistics of `arm`, which was just applied, with `reward`."""


def bind_rule(select: Any, update: Any, memory: Memory, search: Search) -> Memory:
    """Bind a rule's kernels to `memory`. The result has the same numba type for every rule."""
    search_type = search._numba_type_
    return Memory(
        select=CompiledMethod(select, memory, types.int64(search_type)),
        update=CompiledMethod(
            update, memory, types.none(search_type, types.int64, types.float64, FEEDBACK_TYPE)
        ),
    )


def bind_assign(credit: Credit, memory: Memory, search: Search) -> CompiledMethod:
    return CompiledMethod(
        credit.assign, memory, types.float64(search._numba_type_, types.int64, FEEDBACK_TYPE)
    )


def bind_forget(part: Part, memory: Memory, search: Search) -> CompiledMethod:
    return CompiledMethod(part.forget, memory, types.none(search._numba_type_, types.int64))
