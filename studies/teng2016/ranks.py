"""The paper's statistic, the rank of the mean cost on each instance, and network selection."""

import numpy as np
from numpy.typing import NDArray
from scipy.stats import rankdata

Floats = NDArray[np.float64]
Integers = NDArray[np.int64]


def rank_columns(means: Floats) -> Floats:
    """Rank the columns of each row of `means`. Ties get their minimum rank, as in Table 1."""
    return np.asarray(rankdata(means, method="min", axis=1), np.float64)


def average_by_family(values: Floats, family_indices: Integers) -> Floats:
    """Average the rows of `values` per family. `family_indices[row]` is zero-based."""
    return np.array(
        [values[family_indices == index].mean(axis=0) for index in range(family_indices.max() + 1)]
    )


def select_on_test_family(costs: Floats, family_indices: Integers) -> Integers:
    """Select, per test family, the other family whose network ranks best on it (the paper's NN).

    ``costs[instance, seed, network]`` has one network per family, in family order.
    """
    return _argmin_off_diagonal(average_by_family(rank_columns(costs.mean(axis=1)), family_indices))


def select_on_other_families(costs: Floats, family_indices: Integers) -> Integers:
    """Select, per test family, the other family whose network ranks best on the remaining ones.

    Costs on the test family, and those of a network on its own family, are excluded.
    """
    table = average_by_family(rank_columns(costs.mean(axis=1)), family_indices)
    np.fill_diagonal(table, np.nan)
    test_families = range(len(table))
    return _argmin_off_diagonal(
        np.array([np.nanmean(np.delete(table, t, axis=0), axis=0) for t in test_families])
    )


def get_selected_costs(costs: Floats, family_indices: Integers, selection: Integers) -> Floats:
    """Return ``costs[instance, seed]`` of the network that `selection` assigns to each family."""
    return costs[np.arange(len(costs)), :, selection[family_indices]]


def get_leave_one_seed_out_costs(costs: Floats, family_indices: Integers) -> Floats:
    """Return the costs of NN when the network for each seed is selected on the other seeds."""
    selections = (
        select_on_test_family(np.delete(costs, s, axis=1), family_indices)
        for s in range(costs.shape[1])
    )
    return np.column_stack(
        [
            get_selected_costs(costs, family_indices, selection)[:, s]
            for s, selection in enumerate(selections)
        ]
    )


def _argmin_off_diagonal(table: Floats) -> Integers:
    return np.asarray(np.where(np.eye(len(table), dtype=bool), np.inf, table).argmin(axis=1))
