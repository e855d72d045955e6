import math

import numpy as np
import pytest

from racing import Mean, MeanRank, Runtime
from racing.methods.loss_table import LossTable
from racing.methods.rules import Rules

# The first column is slightly better on most rows, and the second has the better mean.
SKEWED_ROWS = [[1, 1.1, 20]] * 14 + [[10, 1.1, 20]]


def create_table(rows, objective, test="friedman"):
    table = LossTable(range(10, 10 + len(rows[0])), Rules(test=test), objective)
    for row in rows:
        table.add_row(row)
    return table


@pytest.mark.parametrize("test", ["friedman", "t-test"])
@pytest.mark.parametrize(("objective", "best"), [(Mean(), 11), (Runtime(99), 11), (MeanRank(), 10)])
def test_objective_ranks_whatever_the_test(objective, best, test):
    table = create_table(SKEWED_ROWS, objective, test)
    assert table.rank_configs() == [best, 21 - best, 12]


@pytest.mark.parametrize(("objective", "expected"), [(Mean(), [0, 1]), (MeanRank(), [0])])
def test_friedman_test_eliminates_better_mean_only_under_mean_rank(objective, expected):
    assert create_table(SKEWED_ROWS, objective).find_survivors()[0] == expected


def test_preferred_candidate_wins_only_ties():
    table = create_table([[1, 1, 2]] * 3, Mean())
    assert [table.rank_configs(i)[0] for i in (None, 11, 12)] == [10, 11, 10]


def test_failure_ranks_last_and_row_of_failures_is_ignored():
    table = create_table([[0, 5, 6]] * 9 + [[math.inf, 5, math.inf], [math.inf] * 3], Mean())
    assert table.rank_configs() == [11, 10, 12]
    assert 1 in table.find_survivors()[0]
    table.keep_columns([0, 2])
    assert table.rank_configs() == [10, 12]


@pytest.mark.parametrize("seed", range(20))
def test_best_mean_survives_and_removing_columns_equals_never_having_them(seed):
    rng = np.random.default_rng(seed)
    rows = rng.lognormal(rng.normal(0, 1, 6), rng.uniform(0, 3, 6), (12, 6))
    table = create_table(rows.tolist(), Mean())
    columns, _ = table.find_survivors()
    assert table.rank_configs() == (10 + rows.mean(axis=0).argsort()).tolist()
    assert rows.mean(axis=0).argmin() in columns
    table.keep_columns([0, 2, 5])
    expected = create_table(rows[:, [0, 2, 5]].tolist(), Mean())
    assert table.find_survivors() == expected.find_survivors()
