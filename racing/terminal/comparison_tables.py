"""The tables of a comparison."""

import math
import sys
from collections.abc import Sequence

import numpy as np
from rich.table import Table
from rich.text import Text

from racing.analysis.comparison import ComparisonData
from racing.analysis.ranking import ALPHA, MAX_CONFIGS_FOR_ALL_PAIRS, MIN_SEEDS, Ranking
from racing.terminal.formatting import format_number, format_p_value
from racing.terminal.tables import (
    create_table,
    create_table_from_columns,
    format_mean_header,
    list_count_columns,
    list_metric_columns,
)


def create_comparison_tables(data: ComparisonData) -> list[Table]:
    """Return the tables of costs, of totals if they add to the ranks, of ranks, and of pairs."""
    if (ranking := data.ranking) is None:
        return []
    tables = [_create_cost_table(data)]
    if not data.objective.uses_ranks or data.metrics or data.is_timeout.any():
        tables.append(_create_totals_table(data))
    return [*tables, _create_rank_table(ranking), _create_pair_table(ranking, data.costs.shape[1])]


def _create_cost_table(data: ComparisonData) -> Table:
    table, objective = create_table("instance", *data.names), data.objective
    failures, seed_count = np.isinf(data.costs).sum(axis=1), data.costs.shape[1]
    timeouts = (data.is_timeout & np.isfinite(data.costs)).sum(axis=1)
    for index, instance in enumerate(data.instances):
        means, sds = data.means[index].tolist(), data.sds[index].tolist()
        format_spec = _select_format(means, sds)
        keys = [(f, objective.sign * m) for f, m in zip(failures[index], means, strict=True)]
        best = min((key for key in keys if not math.isnan(key[1])), default=None)
        cells = zip(means, sds, failures[index], timeouts[index], strict=True)
        texts = [_format_cell(format_spec, *cell) for cell in cells]
        styles = ["bold" if key == best else "" for key in keys]
        table.add_row(instance, *map(Text, texts, styles))
    header = format_mean_header(objective)
    runs = f"(sd) of {seed_count} runs" if seed_count > 1 else "of one run"
    table.title = f"{header[0].upper()}{header[1:]} {runs}"
    direction = "Higher" if objective.maximize else "Lower"
    table.caption = f"{direction} is better; the best of each row is bold."
    if failures.any():
        table.caption += " Failed runs are counted in brackets and left out of the means."
    if timeouts.any():
        table.caption += " Time-outs are counted in brackets, and cost their penalty."
    return table


def _create_totals_table(data: ComparisonData) -> Table:
    totals, header = list(data.totals.values()), format_mean_header(data.objective, data.mean_label)
    table = create_table_from_columns(
        [
            ("configuration", list(data.totals)),
            (header, [format_number(total.mean) for total in totals]),
            *list_count_columns(totals, data.objective),
            *list_metric_columns([total.metrics for total in totals]),
        ]
    )
    table.title = "Means over all instances"
    table.caption = "The best by the objective comes first."
    return table


def _create_rank_table(ranking: Ranking) -> Table:
    table = create_table("configuration", "mean rank", "wins", "ties", "losses")
    counts = {name: np.zeros(3, dtype=int) for name in ranking.mean_ranks}
    for pair in ranking.pairs:
        counts[pair.first] += pair.wins, pair.ties, pair.losses
        counts[pair.second] += pair.losses, pair.ties, pair.wins
    for name, rank in ranking.mean_ranks.items():
        table.add_row(name, f"{rank:.2f}", *map(str, counts[name]))
    units = "instances" if ranking.by_instance else "pairs of instance and seed"
    table.title = f"Mean ranks over {ranking.blocks:,} {units}"
    table.caption = "Wins count instances against each other configuration. "
    if math.isnan(ranking.p_value):
        table.caption += "Everything is tied."
    else:
        p_text = format_p_value(ranking.p_value)
        relation = p_text if p_text.startswith("<") else f"= {p_text}"
        table.caption += (
            f"Friedman's statistic is {ranking.statistic:.4g} (p {relation}), and "
            f"Nemenyi's critical difference at 5% is {ranking.critical_difference:.2f}."
        )
    return table


def _create_pair_table(ranking: Ranking, seed_count: int) -> Table:
    has_significance = seed_count >= MIN_SEEDS
    headers = ["win/tie/loss", *["significant"] * has_significance, "Nemenyi p", "Wilcoxon p"]
    table = create_table("first", "second", *headers, text_column_count=2)
    has_all_pairs = len(ranking.mean_ranks) <= MAX_CONFIGS_FOR_ALL_PAIRS
    for pair in ranking.pairs if has_all_pairs else ranking.pairs[: len(ranking.mean_ranks) - 1]:
        counts = [f"{pair.wins}/{pair.ties}/{pair.losses}"]
        counts += [f"{pair.significant_wins}/{pair.significant_losses}"] * has_significance
        p_values = pair.nemenyi_p, pair.wilcoxon_p
        p_cells = (Text(format_p_value(p), "bold" * (p < ALPHA)) for p in p_values)
        table.add_row(pair.first, pair.second, *counts, *p_cells)
    table.title = "Pairs" if has_all_pairs else "The best against each other configuration"
    table.caption = "Both p-values are corrected for all pairs, Wilcoxon's by Holm's method."
    if has_significance:
        table.caption += (
            " Significant wins/losses are those that a signed-rank test over the instance's seeds "
            "confirms at 5%, uncorrected."
        )
    return table


def _select_format(means: Sequence[float], sds: Sequence[float]) -> str:
    """Round a row alike: to two digits of its smaller sds, or else three of its means' range."""
    known = [mean for mean in means if not math.isnan(mean)] or [0]
    largest = max(map(abs, known)) or 1
    noise = [sd for sd in sds if sd > 1e-12 * largest]
    if not noise and all(mean == round(mean) for mean in known) and largest < 1e12:
        return ".0f"
    mean_range = min(max(known) - min(known), sys.float_info.max) or largest
    scale = max(min(noise), max(noise) / 30) if noise else mean_range / 10
    decimals = max(1 - math.floor(math.log10(scale)), 0)
    if decimals <= 6 and largest < 1e12:
        return f".{decimals}f"
    return f".{min(max(math.ceil(math.log10(largest / scale)), 2), 9)}e"


def _format_cell(
    format_spec: str, mean: float, sd: float, failures: int = 0, timeouts: int = 0
) -> str:
    text = format_number(mean, format_spec)
    if not math.isnan(sd):
        text += f" ({format(sd, format_spec if format_spec.endswith('f') else '.1e')})"
    counts = {"failed": failures, "timed out": timeouts}
    return text + "".join(f" [{count} {label}]" for label, count in counts.items() if count)
