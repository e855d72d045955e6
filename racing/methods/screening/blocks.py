"""The rows on which candidates are screened, and how well they represent the training set."""

import math
import statistics
from collections import defaultdict, deque

import numpy as np

from racing.methods.rows import PrefixedRows
from racing.methods.rules import Rules
from racing.methods.screening.model import BlockProperties
from racing.methods.search import Search
from racing.numerics import get_safe_scale
from racing.runs import Row

RUNS_PER_BLOCK = 26
_MIN_BLOCKS, _MAX_BLOCKS = 4, 250
_MIN_DISTINCT_ROWS = 32  # with fewer instances than this, each may get several seeds
_RECENT_COUNT = 24
_BOUND_QUANTILE, _BOUND_FACTOR = 0.25, 2.0
_MAX_OUTLIERS, _OUTLIER_FACTOR = 3, 5.0
_MAX_FAILING_BLOCKS = 8
_PRIORITY_FRACTION = 0.25  # of the regular blocks' runs, for the failing and outlying blocks


class ScreeningBlocks:
    """The rows of the screening. The runs on a row form a block, within which they compare.

    The regular blocks are the first rows of the stream. Rows with a recurring failure or an
    outlying loss become blocks too, and get extra runs.

    Attributes
    ----------
    rows
        The cycle in which runs are assigned to blocks. A row may occur repeatedly.
    seen_count
        How many rows of the stream are blocks or have been surveyed.
    has_disagreed
        Whether a model has found that the mean and the consensus of the blocks differ.
    """

    def __init__(self, search: Search, rules: Rules) -> None:
        self._experiment, self._block_size = search.experiment, rules.block_size
        self._stream = rules.create_rows(search)
        self._recent: dict[Row, deque[float]] = defaultdict(lambda: deque(maxlen=_RECENT_COUNT))
        self._ranges: dict[Row, tuple[float, float]] = {}
        self._block_ids: dict[Row, int] = {}
        self._weights: dict[Row, float] = {}
        self._regular_count = self.seen_count = 0
        self.has_disagreed = False
        self.rows: list[Row] = []
        self.outlier_rows: list[Row] = []
        self.failing_rows: dict[Row, None] = {}

    def plan_blocks(self, run_count: int) -> None:
        """Choose the number of blocks for ``run_count`` runs. Once set, it only grows by half."""
        instance_count = self._experiment.train_count
        min_count = min(_MIN_BLOCKS, math.ceil(run_count / _MIN_BLOCKS))
        count = max(run_count // RUNS_PER_BLOCK, min_count)
        count = min(count, max(instance_count, _MIN_DISTINCT_ROWS), _MAX_BLOCKS)
        # Whole passes weigh every instance alike.
        multiple = instance_count if count > instance_count else self._block_size
        count = math.ceil(count / multiple) * multiple
        if count >= 1.5 * self._regular_count:
            self._regular_count, self.seen_count = count, max(self.seen_count, count)
            self._update_rows()

    def get_block_id(self, row: Row) -> int:
        return self._block_ids.setdefault(row, len(self._block_ids))

    def add_loss(self, row: Row, loss: float) -> None:
        if loss < math.inf:
            self._recent[row].append(loss)
            low, high = self._ranges.get(row, (loss, loss))
            self._ranges[row] = min(low, loss), max(high, loss)
            if len(self._recent[row]) == 1 and row in self.failing_rows:
                self._update_rows()

    def get_bound(self, row: Row) -> float | None:
        """Return the time beyond which a run is clearly worse than the good ones of its block."""
        cutoff, times = self._experiment.cutoff, self._recent[row]
        if not (cutoff and self._experiment.uses_capping and times):
            return None
        bound = _BOUND_FACTOR * sorted(times)[int(_BOUND_QUANTILE * len(times))]
        return bound if 0 < bound < cutoff else None

    def take_unseen_rows(self, max_count: int) -> list[Row]:
        """Return up to ``max_count`` rows of instances that have not run yet."""
        stop = min(self.seen_count + max_count, self._experiment.train_count)
        rows = self._stream.get_rows(self.seen_count, stop)
        self.seen_count += len(rows)
        return rows

    def add_failing_row(self, row: Row) -> bool:
        """Record a recurring failure, and return whether its row is a new block."""
        is_new = row not in self.rows and len(self.failing_rows) < _MAX_FAILING_BLOCKS
        self.failing_rows[row] = None
        self._update_rows()
        return is_new

    def add_outliers(self) -> list[Row]:
        """Make blocks of the surveyed rows whose losses lie far outside those of all blocks."""
        levels = self._scale_levels(
            {row: statistics.median_low(losses) for row, losses in self._recent.items() if losses}
        )
        center = statistics.median(levels.values() or [0])
        distances = {row: abs(level - center) for row, level in levels.items()}
        limit = _OUTLIER_FACTOR * max(distances.get(row, 0) for row in self.rows)
        outliers = [row for row, distance in distances.items() if distance > limit]
        outliers = sorted(outliers, key=distances.__getitem__)[-_MAX_OUTLIERS:]
        self.outlier_rows += outliers
        self._update_rows()
        return outliers

    def calibrate_weights(self, losses: dict[Row, float]) -> None:
        """Weigh the blocks so that they reproduce one configuration's mean of ``losses``.

        These are the weights of the regression estimator (Cochran, 1977).
        """
        levels = self._scale_levels(losses)
        block_levels = {row: levels[row] for row in self.rows if row in levels}
        values = np.array(list(block_levels.values()))
        if len(values) and (variance := values.var()):
            slope = (statistics.fmean(levels.values()) - values.mean()) / variance
            min_weight = len(values) / self._experiment.train_count / 2
            weights = np.maximum(1 + slope * (values - values.mean()), min(min_weight, 0.5))
            self._weights = dict(zip(block_levels, weights.tolist(), strict=True))

    @property
    def needs_all_blocks(self) -> bool:
        """Whether instances disagree or dominate, so that a few random rows could mislead."""
        return self.has_disagreed or bool(self.outlier_rows)

    def find_dominant_row(self) -> Row:
        """Return the block whose losses span the widest range in the objective."""
        spans = {row: high - low for row, (low, high) in self._ranges.items()}
        weights = self.get_weights()
        return max(weights, key=lambda r: weights[r] * spans.get(r, 0) / self._compute_scale(r))

    def get_weights(self) -> dict[Row, float]:
        """Return how many instances each block represents, relative to the average block."""
        return {row: self._weights.get(row, 1.0) for row in self.rows}

    def describe_blocks(self) -> BlockProperties:
        weights, rows = self.get_weights(), self._block_ids
        return BlockProperties(
            np.array([weights.get(row, 0) / self._compute_scale(row) for row in rows]),
            np.array([row in self.failing_rows and bool(self._recent[row]) for row in rows]),
            self.has_disagreed,
        )

    def create_race_rows(self, first_rows: list[Row]) -> PrefixedRows:
        """Return ``first_rows``, followed by the unseen rows and, if those end, the seen ones."""
        if not self._experiment.deterministic:
            return PrefixedRows(first_rows, self._stream, self.seen_count)
        rows = self._stream.get_rows(0, self._experiment.train_count)
        order = [*first_rows, *rows[self.seen_count :], *reversed(rows)]
        return PrefixedRows(list(dict.fromkeys(order)), self._stream, len(rows))

    def _compute_scale(self, row: Row) -> float:
        return self._experiment.objective.compute_scale(row.instance_index, self._recent[row])

    def _scale_levels(self, losses: dict[Row, float]) -> dict[Row, float]:
        """Convert a loss on each row to the objective's unit, in a range that can be squared."""
        levels = {row: loss / self._compute_scale(row) for row, loss in losses.items()}
        divisor = float(get_safe_scale(np.array(list(levels.values()))))
        return {row: level / divisor for row, level in levels.items()}

    def _update_rows(self) -> None:
        rows = self._stream.get_rows(0, self._regular_count)
        # A row on which nothing succeeds says nothing about the configurations.
        failing = [
            row for row in list(self.failing_rows)[:_MAX_FAILING_BLOCKS] if self._recent[row]
        ]
        if priority_rows := list(dict.fromkeys(failing + self.outlier_rows)):
            rows += priority_rows * max(
                round(_PRIORITY_FRACTION * len(rows) / len(priority_rows)), 1
            )
        self.rows = rows
