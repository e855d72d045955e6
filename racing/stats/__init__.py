"""Paired tests on tables of costs: rows are instances, columns are configurations."""

from racing.stats.base import SequentialTest, TestResult, get_significance_level
from racing.stats.means import Correction, PairedTTests, adjust_p_values, compute_paired_t, t_tests
from racing.stats.ranks import (
    FriedmanTest,
    create_rank_test,
    friedman,
    nemenyi,
    rank_rows,
    wilcoxon,
)

__all__ = [
    "Correction",
    "FriedmanTest",
    "PairedTTests",
    "SequentialTest",
    "TestResult",
    "adjust_p_values",
    "compute_paired_t",
    "create_rank_test",
    "friedman",
    "get_significance_level",
    "nemenyi",
    "rank_rows",
    "t_tests",
    "wilcoxon",
]
