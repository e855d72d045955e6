"""The rank statistics of a comparison (Demšar, 2006)."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from racing.analysis.differences import MIN_INSTANCES
from racing.numerics import Floats, compute_finite_mean, subtract_safely
from racing.stats import FriedmanTest, adjust_p_values, nemenyi, wilcoxon

MAX_CONFIGS_FOR_ALL_PAIRS = 12  # with more, only the best is compared with each other one
ALPHA = 0.05
MIN_SEEDS = 6  # the fewest with which a signed-rank test can reach ALPHA
_MAX_LISTED_NAMES = 5


@dataclass(frozen=True)
class Pair:
    """Two configurations, of which ``first`` has the better mean rank.

    Attributes
    ----------
    wins, ties, losses
        The instances on which the mean of ``first`` is better, equal and worse.
    significant_wins, significant_losses
        Those on which a signed-rank test over the instance's seeds has p < 0.05, uncorrected.
        Beyond twelve configurations, None unless ``first`` is the best.
    nemenyi_p, wilcoxon_p
        Nemenyi's test, and Wilcoxon's signed-rank test with Holm's correction for all pairs.
    """

    first: str
    second: str
    wins: int
    ties: int
    losses: int
    significant_wins: int | None
    significant_losses: int | None
    nemenyi_p: float
    wilcoxon_p: float


@dataclass(frozen=True)
class Ranking:
    """Mean ranks and their tests.

    Attributes
    ----------
    mean_ranks
        By name, best first. Fewer failures rank before a better mean.
    blocks, by_instance
        How many observations were ranked, and whether they are instances. With fewer than five
        instances they are single runs, and the tests apply to these instances only.
    statistic, p_value
        Friedman's test, corrected for ties; NaN if everything is tied.
    critical_difference
        Nemenyi's, at 5%.
    """

    mean_ranks: dict[str, float]
    blocks: int
    by_instance: bool
    statistic: float
    p_value: float
    critical_difference: float
    pairs: list[Pair]

    def format_verdict(self) -> str:
        """State which configuration has the best rank, and against which that is significant."""
        best, *others = self.mean_ranks
        if math.isnan(self.p_value):
            return "All configurations did equally well."
        text = f"{best} has the best mean rank, {self.mean_ranks[best]:.2f}"
        similar = next((group[1:] for group in self.find_groups() if best in group), [])
        if len(similar) == len(others):
            text += ", but the ranks do not show it to be better than any other."
        elif similar:
            is_short = len(similar) <= _MAX_LISTED_NAMES
            names = ", ".join(similar) if is_short else f"the next {len(similar)}"
            text += f". By rank it is significantly better than all but {names}."
        else:
            text += ", and by rank is significantly better than every other."
        scope = " With so few instances, this holds for new seeds on these instances only."
        return text if self.by_instance else text + scope

    def find_groups(self) -> list[list[str]]:
        """Return the maximal groups of two or more whose ranks do not differ significantly."""
        names, ranks = list(self.mean_ranks), np.array(list(self.mean_ranks.values()))
        if not self.p_value < ALPHA:
            return [names]
        ends = ranks.searchsorted(ranks + self.critical_difference).tolist()
        return [
            names[start:end]
            for start, end in enumerate(ends)
            if end - start > 1 and (start == 0 or end > ends[start - 1])
        ]


def compute_ranking(losses: Floats, names: Sequence[str]) -> Ranking | None:
    """Rank ``losses[instance, seed, configuration]`` on the rows that have no NaN."""
    is_complete = ~np.isnan(losses.max(axis=2))
    tables = [rows[mask] for rows, mask in zip(losses, is_complete, strict=True) if mask.any()]
    if not tables:
        return None
    instances = _BlockMeans(tables)
    by_instance = len(tables) >= MIN_INSTANCES or bool(is_complete.sum() == len(tables))
    blocks = instances if by_instance else _BlockMeans(list(losses[is_complete][:, None]))
    sort_keys = blocks.compute_sort_keys()
    friedman = FriedmanTest(len(names))
    friedman.add_rows(sort_keys)
    statistic, p_value, _ = friedman.get_result(ALPHA)
    ranks, critical_difference, nemenyi_p = nemenyi(sort_keys)
    order = np.argsort(ranks, kind="stable").tolist()
    index_pairs = list(itertools.combinations(order, 2))
    raw_p = np.array([_compute_signed_rank_p(blocks.subtract(*pair)) for pair in index_pairs])
    has_all_pairs = len(names) <= MAX_CONFIGS_FOR_ALL_PAIRS
    pairs = [
        Pair(
            names[a],
            names[b],
            *_count_signs(instances.subtract(a, b)),
            *_count_significant(tables if has_all_pairs or a == order[0] else None, a, b),
            float(nemenyi_p[a, b]),
            holm_p,
        )
        for (a, b), holm_p in zip(index_pairs, adjust_p_values(raw_p, "holm").tolist(), strict=True)
    ]
    mean_ranks = {names[column]: float(ranks[column]) for column in order}
    return Ranking(
        mean_ranks, len(sort_keys), by_instance, statistic, p_value, critical_difference, pairs
    )


class _BlockMeans:
    """Independent observations: the failure count and the mean loss of each table of runs."""

    def __init__(self, tables: Sequence[Floats]) -> None:
        self._failures = np.array([np.isinf(table).sum(axis=0) for table in tables])
        self._means = np.nan_to_num([compute_finite_mean(table.T) for table in tables])

    def compute_sort_keys(self) -> Floats:
        """Return numbers that sort each block by failures, and then by mean."""
        indices = np.unique(self._means, return_inverse=True)[1].reshape(self._means.shape)
        return np.asarray(self._failures * indices.size + indices, dtype=float)

    def subtract(self, a: int, b: int) -> Floats:
        excess = self._failures[:, a] - self._failures[:, b]
        by_mean = subtract_safely(self._means[:, a], self._means[:, b])
        return np.where(excess, np.copysign(np.inf, excess), by_mean)


def _count_signs(differences: Floats) -> tuple[int, int, int]:
    return int((differences < 0).sum()), int((differences == 0).sum()), int((differences > 0).sum())


def _compute_signed_rank_p(differences: Floats) -> float:
    p_value = wilcoxon(differences, np.zeros(len(differences))).p_value
    return 1.0 if math.isnan(p_value) else p_value


def _count_significant(
    tables: Sequence[Floats] | None, a: int, b: int
) -> tuple[int | None, int | None]:
    if tables is None:
        return None, None
    survivors = [wilcoxon(t[:, a], t[:, b]).survivors for t in tables if len(t) >= MIN_SEEDS]
    return survivors.count([0]), survivors.count([1])
