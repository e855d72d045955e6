import json
import math

import numpy as np
import pytest
import scipy.stats

from racing import RacingError, stats
from racing.stats import PairedTTests, create_rank_test


@pytest.fixture(scope="module")
def cases(shared):
    all_cases = json.loads((shared / "oracle/friedman.json").read_text())["cases"]
    return [case for case in all_cases if np.isfinite(np.array(case["costs"], dtype=float)).all()]


def test_friedman_agrees_with_r_and_irace(cases):
    multi_column = [case for case in cases if case["n_configurations"] >= 3]
    assert len(multi_column) > 30
    for case in multi_column:
        result = stats.friedman(case["costs"])
        assert result.survivors == case["irace"]["f_test"]["survivors"], case["name"]
        expected = case["friedman"] or {}
        if expected.get("statistic") is None:
            assert math.isnan(result.statistic)
        else:
            assert result.statistic == pytest.approx(expected["statistic"], rel=1e-9)
            assert result.p_value == pytest.approx(expected["p_value"], rel=1e-9, abs=0)


def test_two_columns_agree_with_r_where_irace_tests_them(cases):
    tested = [c for c in cases if c["n_configurations"] == 2 and c["irace"]["f_test"]["p_value"]]
    assert len(tested) >= 6
    for case in tested:
        result, expected = stats.friedman(case["costs"]), case["irace"]["f_test"]
        assert result.p_value == pytest.approx(expected["p_value"], rel=1e-9)
        assert result.survivors == expected["survivors"]


@pytest.mark.parametrize("costs", [[[1, 1]] * 5, [[1, 2]] * 3, [[1, 1]] * 5 + [[1, 2]]])
def test_nothing_is_dropped_without_evidence(costs):
    assert stats.friedman(costs).survivors == [0, 1]


@pytest.mark.parametrize("correction", [None, "holm", "bonferroni"])
def test_t_tests_agree_with_irace_away_from_its_shortcuts(cases, correction):
    compared_count = 0
    for case in cases:
        costs = np.array(case["costs"], dtype=float)
        best = costs[:, [costs.mean(axis=0).argmin()]]
        if (costs >= best).all(axis=0).sum() > 1 or not costs.var(axis=0).all():
            continue
        expected = case["irace"]["t_test" + (f"_{correction}" if correction else "")]
        result = stats.t_tests(costs, correction=correction)
        assert result.survivors == expected["survivors"], case["name"]
        assert result.p_value == pytest.approx(expected["p_value"], rel=1e-6)
        compared_count += 1
    assert compared_count >= 10


@pytest.mark.parametrize("seed", range(20))
def test_against_scipy(seed):
    rng = np.random.default_rng(seed)
    tied = rng.integers(0, 5, (rng.integers(8, 70), 4)).astype(float)
    assert (stats.rank_rows(tied) == scipy.stats.rankdata(tied, axis=1)).all()
    assert stats.friedman(tied)[:2] == pytest.approx(scipy.stats.friedmanchisquare(*tied.T))
    approximate = scipy.stats.wilcoxon(tied[:, 0], tied[:, 1], correction=True, method="approx")
    assert stats.wilcoxon(tied[:, 0], tied[:, 1]).p_value == pytest.approx(approximate.pvalue)
    a, b = rng.normal(size=(2, 15))
    assert stats.wilcoxon(a, b).p_value == pytest.approx(scipy.stats.wilcoxon(a, b).pvalue)
    t = scipy.stats.ttest_rel(a, b)
    assert stats.compute_paired_t(a - b)[1:] == pytest.approx((*t.confidence_interval(), t.pvalue))


@pytest.mark.parametrize("column_count", [2, 5])
@pytest.mark.parametrize(
    "create_test", [create_rank_test, lambda column_count: PairedTTests(column_count, "holm")]
)
def test_incremental_and_batch_results_are_equal(column_count, create_test):
    table = np.random.default_rng(1).integers(0, 9, (40, column_count)) + 0.5 * np.arange(
        column_count
    )
    table[7, 1] = np.inf
    incremental = create_test(column_count)
    for row_count in range(1, 41):
        incremental.add_rows(table[row_count - 1 : row_count])
        batch = create_test(column_count)
        batch.add_rows(table[:row_count])
        assert incremental.get_result(0.05).survivors == batch.get_result(0.05).survivors
        assert incremental.get_result(0.05)[:2] == pytest.approx(
            batch.get_result(0.05)[:2], nan_ok=True
        )


def test_invalid_tables_are_rejected():
    with pytest.raises(RacingError, match=r"costs\[1\]\[0\] is NaN"):
        stats.friedman([[1, 2], [math.nan, 1]])
    with pytest.raises(RacingError, match="two or more columns"):
        stats.friedman([1, 2, 3])
    with pytest.raises(RacingError, match="between 0 and 1"):
        stats.friedman([[1, 2]], confidence=95)


@pytest.mark.parametrize(("k", "q"), [(2, 1.960), (3, 2.343), (4, 2.569), (7, 2.949), (10, 3.164)])
def test_nemenyi_critical_difference_against_demsars_table(k, q):
    costs = np.random.default_rng(k).random((14, k))
    expected = q * np.sqrt(k * (k + 1) / (6 * 14))
    assert stats.nemenyi(costs).critical_difference == pytest.approx(expected, rel=4e-4)


@pytest.mark.parametrize("k", [3, 8, 60])
def test_nemenyi_p_values_against_scipys_studentized_range(k):
    costs = np.random.default_rng(k).random((12, k)) + np.linspace(0, 1, k)
    ranks = scipy.stats.rankdata(costs, axis=1).mean(axis=0)
    widths = np.abs(ranks - ranks[0]) / np.sqrt(k * (k + 1) / (12 * 12))
    result = stats.nemenyi(costs)
    assert result.mean_ranks == pytest.approx(ranks)
    expected = scipy.stats.studentized_range.sf(widths, k, np.inf)
    assert result.p_values[0] == pytest.approx(expected, abs=1e-8)
