"""Converting losses, which are comparable only within a block, into values that one model fits."""

from typing import NamedTuple

import numpy as np

from racing.numerics import Floats, Ints, Mask, get_safe_scale

_SAMPLE_COUNT = 8  # each sample is also used with its sign reversed
_LINEAR_LIMIT = 3.0  # times the expected running time; a longer run counts by its logarithm


class BlockObservations(NamedTuple):
    """Runs as arrays. The loss of a capped run is a lower bound, and that of a failure infinite."""

    blocks: Ints
    losses: Floats
    is_capped: Mask

    def find_failures(self) -> Mask:
        """Mark the failures, except in blocks where every run failed."""
        has_failed = np.isinf(self.losses)
        return np.asarray(has_failed & (self.compute_block_means(has_failed) < 1))

    def compute_block_means(self, values: Floats | Mask) -> Floats:
        """Return for each run the mean of ``values`` over its block."""
        sums = np.bincount(self.blocks, values)[self.blocks]
        return np.asarray(sums / np.bincount(self.blocks)[self.blocks])

    def center_columns(self, table: Floats) -> Floats:
        """Subtract from each row of ``table`` the mean of the rows of its block."""
        order = np.argsort(self.blocks, kind="stable")
        _, indices, sizes = np.unique(self.blocks, return_inverse=True, return_counts=True)
        sums = np.add.reduceat(table[order], np.cumsum(sizes) - sizes)
        return np.asarray(table - (sums / sizes[:, None])[indices])

    def standardize_losses(self) -> tuple[Floats, Floats]:
        """Return the losses in standard deviations of their block, and those deviations.

        A failure counts as the block's mean, and a capped run as twice its bound.
        """
        is_finite = np.isfinite(self.losses)
        losses = np.where(is_finite, self.losses / get_safe_scale(self.losses), 0) * (
            1 + self.is_capped
        )
        means = self.compute_block_means(losses) / np.maximum(
            self.compute_block_means(is_finite), 1e-9
        )
        centered = is_finite * (losses - means)
        spreads = np.sqrt(self.compute_block_means(centered**2))
        spreads[spreads <= 1e-12 * np.abs(means)] = 0  # rounding errors of equal losses
        return centered / np.where(spreads > 0, spreads, np.inf), spreads


def compute_rank_targets(runs: BlockObservations, means: Floats, noise: float) -> Floats:
    """Give the k-th best run of a block the k-th lowest value that the model expects there.

    Only the order of the losses matters, and a block of strong candidates is not mistaken for an
    average one. With equal ``means`` these are the normal scores of the ranks.
    """
    errors = noise * np.random.default_rng(len(means)).standard_normal((_SAMPLE_COUNT, len(means)))
    samples = means + np.vstack([errors, -errors])
    offsets = runs.blocks * (np.ptp(samples) + 1)  # so that one sort orders every block
    expected = np.sort(samples + offsets).mean(axis=0) - np.sort(offsets)
    order = np.lexsort((runs.losses, runs.blocks))
    blocks, losses = runs.blocks[order], runs.losses[order]
    ties = np.cumsum(np.r_[False, (blocks[1:] != blocks[:-1]) | (losses[1:] != losses[:-1])])
    targets = np.empty(len(means))
    targets[order] = (np.bincount(ties, expected) / np.bincount(ties))[ties]
    targets[runs.find_failures()] = targets.max()
    return np.asarray((targets - targets.mean()) / max(targets.std(), 1e-3))


def compute_time_targets(runs: BlockObservations, means: Floats | None) -> Floats:
    """Return the working response of a model of the logarithm of the *mean* running time.

    Each block has its own scale. A capped run is expected to need its mean time once more.
    """
    longest = runs.losses[np.isfinite(runs.losses)].max(initial=1e-9)
    times = np.clip(runs.losses, 1e-9 * longest, 2 * longest)
    if means is None:
        logs = np.log(times * (1 + runs.is_capped))
        return np.asarray(logs - runs.compute_block_means(logs))
    ratios = times * np.exp(-means)
    ratios /= np.exp(runs.compute_block_means(np.log(ratios)))
    finished_fraction = np.maximum(runs.compute_block_means(~runs.is_capped), 0.01)
    for _ in range(3):
        ratios *= finished_fraction / runs.compute_block_means(_compress_tail(ratios))
    ratios = _compress_tail(ratios) + runs.is_capped
    targets = means + ratios / runs.compute_block_means(ratios) - 1
    return np.asarray(targets - targets.mean())


def _compress_tail(ratios: Floats) -> Floats:
    excess = np.log(np.maximum(ratios / _LINEAR_LIMIT, 1))
    return np.asarray(np.minimum(ratios, _LINEAR_LIMIT) + _LINEAR_LIMIT * excess)
