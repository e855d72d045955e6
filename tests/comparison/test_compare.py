import itertools
import json
import random

import numpy as np
import pytest
from scipy import stats

from racing import Comparison, Mean, RacingError, RelativeMean, Runtime, compare
from racing.comparison.result import ComparisonResult
from tests.report.helpers import interrupt_after

CONFIGS = {"a": {"shift": 0.0}, "b": {"shift": 0.1, "extra": 1}, "c": {"shift": 1.0}}
SCALES = [1, 3, 10, 30, 100, 300, 1000, 3000]


def noisy_target(config, scale, seed):
    return scale * (1 + config["shift"] + random.Random(f"{seed}{config}").random())


def run_comparison(target=noisy_target, instances=SCALES, out=None, workers=0, **options):
    return compare(Comparison(target, CONFIGS, instances, **options), workers=workers, out=out)


def test_each_configuration_gets_its_own_dict_and_the_same_rows():
    calls = []
    result = run_comparison(lambda *call: calls.append(call) or noisy_target(*call), seeds=3)
    assert result.costs.shape == (8, 3, 3)
    rows = list(dict.fromkeys((scale, seed) for _, scale, seed in calls))
    assert len(calls) == 3 * len(rows) == 72
    for i, (scale, seed) in enumerate(rows):
        expected = [noisy_target(config, scale, seed) for config in CONFIGS.values()]
        assert result.costs[i % 8, i // 8].tolist() == expected
    assert result.means == pytest.approx(result.costs.mean(axis=1))
    assert result.sds == pytest.approx(result.costs.std(axis=1, ddof=1))


def test_statistics_against_scipy():
    result = run_comparison()
    ranking, means = result.ranking, dict(zip(result.names, result.means.T, strict=True))
    expected = stats.friedmanchisquare(*means.values())
    assert (ranking.statistic, ranking.p_value) == pytest.approx(tuple(expected))
    raw = [stats.wilcoxon(means[p.first], means[p.second]).pvalue for p in ranking.pairs]
    holm = itertools.accumulate((p * (3 - i) for i, p in enumerate(sorted(raw))), max)
    assert sorted(p.wilcoxon_p for p in ranking.pairs) == pytest.approx([min(p, 1) for p in holm])
    for pair in ranking.pairs:
        first, second = (
            result.costs[..., result.names.index(n)] for n in (pair.first, pair.second)
        )
        better = means[pair.first] < means[pair.second]
        is_significant = stats.wilcoxon(first, second, axis=1).pvalue < 0.05
        assert (pair.wins, pair.losses) == (better.sum(), (~better).sum())
        assert pair.significant_wins == (better & is_significant).sum()
    assert list(ranking.mean_ranks)[-1] == "c"


def test_many_configurations_list_only_the_pairs_of_the_best():
    configs = {f"c{i}": {"shift": i} for i in range(14)}
    result = compare(Comparison(noisy_target, configs, SCALES, seeds=6), workers=0)
    assert len(result.ranking.pairs) == 14 * 13 // 2
    assert "| c0 | c13 | 8/0/0 | 8/0 |" in result.markdown()
    assert "| c1 | c13 |" not in result.markdown()


def test_few_instances_are_ranked_run_by_run():
    result = run_comparison(instances=[1, 1000], seeds=6)
    assert (result.ranking.by_instance, result.ranking.blocks) == (False, 12)
    expected = stats.friedmanchisquare(*result.costs.reshape(-1, 3).T)
    assert result.ranking.p_value == pytest.approx(expected.pvalue)


def test_maximize_keeps_the_costs_and_reverses_the_ranks():
    low, high = run_comparison(), run_comparison(maximize=True)
    assert (low.costs == high.costs).all()
    assert list(high.ranking.mean_ranks) == list(low.ranking.mean_ranks)[::-1]


def test_a_failure_ranks_last_and_stays_out_of_the_mean():
    result = run_comparison(
        lambda c, scale, seed: c["shift"] + 1 / (c["shift"] > 0 or seed % 2), seeds=20
    )
    assert np.isinf(result.costs[..., 0]).any()
    assert (result.means[:, 0] == 1).all()
    assert result.ranking.mean_ranks == {"b": 1, "c": 2, "a": 3}
    assert json.dumps(result.to_json(), allow_nan=False)


def test_a_time_out_costs_its_penalty():
    result = run_comparison(lambda c, scale, seed: 5 * c["shift"], seeds=1, objective=Runtime(2))
    assert result.means[0].tolist() == [0, 0.5, 20]
    assert "| configuration | PAR10 | failures | time-outs |" in result.markdown()
    assert "| c | 20 | 0 | 8 |" in result.markdown()


def test_an_evaluators_costs_are_the_ones_shown():
    def compute_gaps(runs, outcomes, instance):
        return [outcome.cost - min(o.cost for o in outcomes) for outcome in outcomes]

    assert (run_comparison(seeds=2, evaluator=compute_gaps).costs.min(axis=2) == 0).all()


@pytest.mark.slow
def test_more_seeds_continue_a_directory_and_other_configs_are_refused(tmp_path):
    run_comparison(seeds=2, out=tmp_path, workers=1)
    more = run_comparison(seeds=4, out=tmp_path)
    assert more.run.journal.count_runs().total == 96
    assert (ComparisonResult.load(tmp_path).costs == run_comparison(seeds=4).costs).all()
    other = Comparison(noisy_target, CONFIGS | {"c": {"shift": 2}}, SCALES, seeds=4)
    with pytest.raises(RacingError, match="another study"):
        compare(other, workers=0, out=tmp_path)


@pytest.mark.parametrize(
    ("configs", "instances", "seeds", "message"),
    [
        ({"a": {}}, [1], 1, "2 to 500 named"),
        ({"a": {}, 2: {}}, [1], 1, "name must be a string"),
        ({"a": {}, "b": 3}, [1], 1, r"configs\['b'\] must be a dict"),
        (CONFIGS, [], 1, "instances is empty"),
        (CONFIGS, [1], 0, "seeds must be"),
        (CONFIGS, [1], 10**9, "at most"),
    ],
)
def test_invalid_arguments_are_named(configs, instances, seeds, message):
    with pytest.raises(RacingError, match=message):
        Comparison(noisy_target, configs, instances, seeds=seeds)


@pytest.mark.parametrize("calls", [0, 1, 10, 30])
def test_an_interrupted_comparison_is_read_and_resumed(calls, tmp_path):
    interrupted = interrupt_after(calls, noisy_target)
    with pytest.raises(KeyboardInterrupt):
        run_comparison(interrupted, seeds=2, out=tmp_path)
    partial = ComparisonResult.load(tmp_path)
    assert "Unfinished" in partial.report().read_text(encoding="utf-8")
    complete, known = (
        run_comparison(interrupted, seeds=2, out=tmp_path).costs,
        np.isfinite(partial.costs),
    )
    assert (complete == run_comparison(seeds=2).costs).all()
    assert (complete[known] == partial.costs[known]).all()


@pytest.mark.parametrize("option", [{"budget": 5}, {"default": {"shift": 1}}, {"test_seeds": 2}])
def test_options_of_tuning_are_refused_by_name(option):
    with pytest.raises(TypeError, match=next(iter(option))):
        Comparison(noisy_target, CONFIGS, SCALES, **option)


@pytest.mark.parametrize(
    ("objective", "best"), [(None, "a"), (Mean(), "b"), (RelativeMean(reference=float), "a")]
)
def test_the_best_is_named_by_the_objective(objective, best):
    def target(config, scale, seed):
        return scale * (1 + config["shift"] + (scale == 3000 and not config["shift"]) / 2)

    result = run_comparison(target, seeds=1, objective=objective)
    assert result.best == result.to_json()["best"] == best
    assert result.verdict.startswith(f"{best} has the best")
    assert "a has the best mean rank" in result.verdict


def test_metrics_reach_the_arrays_tables_and_json():
    def target(config, scale, seed):
        return {"cost": config["shift"], "steps": scale, "exit": "ok"}

    result = run_comparison(target, instances=[1, 3], seeds=2)
    assert list(result.metrics) == ["steps"]
    assert result.metrics["steps"][:, 0, 0].tolist() == [1, 3]
    assert result.to_json()["totals"]["c"]["metrics"] == {"steps": 2}
    assert "| configuration | mean | failures | steps |" in result.markdown()
