"""The winner's difference from the default on each test instance."""

from collections.abc import Sequence

import numpy as np

from racing.analysis.differences import compute_paired_difference
from racing.journal.history import RunHistory
from racing.numerics import Floats, compute_finite_mean, subtract_safely
from racing.validation import ValidationEntry


def compute_instance_differences(
    test_runs: RunHistory,
    winner: ValidationEntry,
    default: ValidationEntry,
    sign: int,
    indices: Sequence[int],
) -> Floats:
    """Return the mean difference and its interval, or NaN, for the test instances ``indices``."""
    table = np.full((len(indices), 3), np.nan)
    table[:, 0] = subtract_safely(winner.instance_means, default.instance_means)[list(indices)]
    runs = test_runs[np.lexsort((test_runs.seed, test_runs.instance_index))]
    count = len(winner.instance_means)
    own, baseline = (runs.loss[runs.config_id == entry.config_id] for entry in (winner, default))
    if len(own) != len(baseline) or len(own) <= count or len(own) % count:
        return table
    own, baseline = own.reshape(count, -1), baseline.reshape(count, -1)
    # A journal may lack an evaluator's test costs, which the entries include.
    if np.allclose(sign * compute_finite_mean(own), winner.instance_means, atol=0, equal_nan=True):
        for row, index in enumerate(indices):
            d = compute_paired_difference(own[index, :, None], baseline[index, :, None], sign)
            table[row] = d.mean, d.low, d.high
    return table
