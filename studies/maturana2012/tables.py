"""The instances, published values and statistics of Tables 7.2 and 7.3."""

from collections.abc import Mapping
from pathlib import Path

import click
from scipy.stats import ttest_ind_from_stats

from racing.comparison.result import ComparisonResult
from solvers import data

# Row -> (file, published mean false clauses of ExCoDyMAB, Compass, Ex-DMAB and uniform choice).
# The paper abbreviates file names, so only 4blocks, f1000 and medium are certain matches. The rows
# Color, Simon and Velev-sss have no known file.
TABLE_7_2 = {
    "4blocks": ("satlib/4blocks", (2.8, 6, 6.2, 13.4)),
    "aim": ("satlib/aim-200-1_6-yes1-1", (1, 1, 1.2, 3.6)),
    "f1000": ("satlib/f1000", (10.3, 30.9, 16.4, 55.8)),
    "CBS": ("satlib/CBS_k3_n100_m449_b90_0", (0.6, 0.4, 1, 7)),
    "Flat200": ("flat200/flat200-1", (7.2, 10.6, 10.7, 37.7)),
    "logistics": ("satlib/logistics.a", (6.5, 7.6, 8.8, 17.9)),
    "medium": ("satlib/medium", (1.5, 0, 1.8, 8.8)),
    "Par16": ("satlib/par16-1", (15.2, 64, 24.1, 131.1)),
    "sw100-p0": ("satlib/sw100-8-p0-c5/sw100-1", (9.2, 12.8, 12.5, 25.9)),
    "sw100-p1": ("satlib/sw100-8-lp1-c5/sw100-1", (0, 0.5, 1.1, 11.3)),
    "Uf250": ("uf250/uf250-01", (0.9, 1.8, 1.7, 9.1)),
    "Uuf250": ("uuf250/uuf250-01", (2.5, 4.5, 3.1, 12.7)),
    "G125": ("satlib/g125.17", (8.8, 20.6, 13.5, 28.8)),
    "Goldb-heqc": ("industrial/goldb-heqc-k2mul", (72.9, 112.2, 133.2, 609.7)),
    "Grieu-vmpc": ("industrial/grieu-vmpc-s05-24s", (16.7, 15.2, 19.6, 24.1)),
    "Hoons-vbmc": ("industrial/hoons-vbmc-lucky7", (69.7, 268.1, 248.3, 784.5)),
    "Manol-pipe": ("industrial/manol-pipe-c9", (163, 389.6, 321, 1482.4)),
    "Schup": ("industrial/schup-l2s-abp4-1-k31", (306.6, 807.9, 623.7, 1639.5)),
    "Velev-eng": ("industrial/velev-engi-uns-1.0-4nd", (18.3, 29.5, 118, 394)),
}


def find_instance_files(names: Mapping[str, str]) -> dict[str, Path]:
    """Map each row of `names` to its file, skipping missing files that cannot be fetched."""
    files = {}
    for row, name in names.items():
        try:
            files[row] = data.path(f"sat/{name}.cnf")
        except data.MissingDataError:
            if not name.startswith("industrial/") or name.startswith("industrial/bmc"):
                raise
            click.echo(f"Skipping {row}: put SAT Race's sat/{name}.cnf in RACE_DATA.", err=True)
    return files


def is_significantly_better(
    result: ComparisonResult, instance_index: int, first: int, second: int
) -> bool:
    """Test whether column `first` has a lower mean than `second`: Student's t, 95% confidence."""
    means, sds, run_count = (
        result.means[instance_index],
        result.sds[instance_index],
        result.costs.shape[1],
    )
    if means[first] >= means[second]:
        return False
    test = ttest_ind_from_stats(
        means[first], sds[first], run_count, means[second], sds[second], run_count
    )
    return bool(test.pvalue < 0.05)


def is_tied_with_best(result: ComparisonResult, instance_index: int, column: int) -> bool:
    """Test whether `column` is not significantly worse than the column with the lowest mean."""
    return not is_significantly_better(
        result, instance_index, int(result.means[instance_index].argmin()), column
    )


def format_wins_and_losses(result: ComparisonResult, first: int, second: int) -> str:
    """Format the numbers of instances on which column `first` wins and loses against `second`."""
    instances = range(len(result.instances))
    wins = sum(is_significantly_better(result, i, first, second) for i in instances)
    losses = sum(is_significantly_better(result, i, second, first) for i in instances)
    return f"{wins}–{losses}"


def format_cells(result: ComparisonResult, instance_index: int) -> list[str]:
    """Format the mean (sd) of each column, in bold if it is tied with the best."""
    summaries = zip(result.means[instance_index], result.sds[instance_index], strict=True)
    return [
        f"**{mean:.1f}** ({sd:.1f})"
        if is_tied_with_best(result, instance_index, column)
        else f"{mean:.1f} ({sd:.1f})"
        for column, (mean, sd) in enumerate(summaries)
    ]
