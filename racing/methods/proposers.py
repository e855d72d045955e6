"""Sources of new candidates."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

from racing.methods.search import Search

# Given configuration ids, returns finite scores (lower is better) for those of them that have run,
# and for a representative sample of the others. It is called only when a decision is not stored.
ScoreFunction = Callable[[Sequence[int]], Mapping[int, float]]


class Proposer(Protocol):
    def propose(self, count: int, compute_scores: ScoreFunction | None = None) -> list[int]:
        """Register ``count`` new configurations, or fewer if the space is exhausted."""


@dataclass(frozen=True)
class RandomProposer:
    search: Search

    def propose(self, count: int, compute_scores: ScoreFunction | None = None) -> list[int]:
        return self.search.draw(count)


def create_proposer(search: Search, sampler: Any) -> Proposer:
    """Return the proposer for the option ``sampler``. Optuna is imported only if it is set."""
    if sampler is None:
        return RandomProposer(search)
    from racing.methods.sampler import SamplerProposer

    return SamplerProposer(search, sampler)
