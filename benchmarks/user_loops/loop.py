"""The interface of a search loop, and the steps that several loops share."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np

from controllers import Memory, kernel, rng

# The current cost less the candidate's, whether the candidate was accepted, and the work.
StepResult = tuple[float, bool, int]


@dataclass(frozen=True, kw_only=True)
class Loop:
    """A search that leaves the choice of each step's operator to its caller.

    Attributes
    ----------
    create_search
        ``create_search(instance_seed, seed)`` generates an instance and returns the initial state,
        which has a `best_cost`.
    apply_operator
        ``apply_operator(search, operator, member, progress)`` makes and tests one candidate.
    repair_count
        If above 1, the operators are all pairs of a destroy and a repair operator, destroy first.
    member_count
        The population size; members are visited in turn.
    """

    operators: tuple[str, ...]
    create_search: Callable[[int, int], Memory]
    apply_operator: Callable[[Memory, int, int, float], StepResult]
    budget: int
    budget_unit: Literal["steps", "work"]
    repair_count: int = 1
    member_count: int = 1


@kernel
def accept_by_metropolis(gain: float, temperature: float, random: rng.RandomState) -> bool:
    return gain >= 0 or rng.uniform(random) < math.exp(gain / temperature)


@kernel
def draw_permutation(size: int, random: rng.RandomState) -> np.ndarray:
    permutation = np.arange(size)
    for i in range(size - 1):
        j = i + rng.below(random, size - i)
        permutation[i], permutation[j] = permutation[j], permutation[i]
    return permutation


@kernel
def insert_item(sequence: np.ndarray, length: int, index: int, item: int) -> None:
    """Insert `item` into the first `length` entries of `sequence`."""
    for i in range(length, index, -1):
        sequence[i] = sequence[i - 1]
    sequence[index] = item


@kernel
def remove_item(sequence: np.ndarray, length: int, index: int) -> int:
    """Remove and return an item of the first `length` entries of `sequence`."""
    item = sequence[index]
    for i in range(index, length - 1):
        sequence[i] = sequence[i + 1]
    return item


@kernel
def find_item(sequence: np.ndarray, item: int) -> int:
    index = 0
    while sequence[index] != item:
        index += 1
    return index
