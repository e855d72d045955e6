"""Screening runs that look for rare instances and for failures, rather than for candidates."""

import math
from collections import deque

from racing.methods.rows import create_retry
from racing.methods.screening.blocks import ScreeningBlocks
from racing.methods.search import Search
from racing.runs import Row, Run

_NEW_BLOCK_RUNS = 8


class InstanceSurvey:
    """Runs the incumbent on unseen instances, repeats failures, and adds blocks for its findings.

    Attributes
    ----------
    queued_runs
        The runs to launch before any further candidate.
    last_random_run
        The last of the random runs that give a new block its first evidence.
    """

    def __init__(self, search: Search, blocks: ScreeningBlocks) -> None:
        self._search, self._blocks = search, blocks
        self.queued_runs: deque[Run] = deque()
        self.last_random_run: Run | None = None
        self._unfinished: set[Run] = set()
        self._losses: dict[Row, float] = {}
        self._originals: dict[Run, Run] = {}
        self._is_calibrating = False

    def start(self, config_id: int, max_count: int) -> None:
        self._losses, self._is_calibrating = {}, False
        self._queue_survey(config_id, self._blocks.take_unseen_rows(max_count))

    def handle_loss(self, run: Run, loss: float) -> Row | None:
        """Record a finished run, and return its block, or None if the model must not see it."""
        blocks, original = self._blocks, self._originals.pop(run, run)
        row = Row(original.instance_index, original.seed)
        if loss == math.inf and row not in blocks.failing_rows and self._is_suspect(original):
            if run is original:  # it may be a flake
                self._originals[retry := create_retry(run)] = run
                self.queued_runs.appendleft(retry)
                return None
            if blocks.add_failing_row(row):
                self._queue_random_runs(row)
        blocks.add_loss(row, loss)
        if original not in self._unfinished:
            return row
        self._unfinished.remove(original)
        if loss < math.inf:
            self._losses[row] = loss
        if not self._unfinished and not self._search.experiment.objective.uses_ranks:
            self._finish_stage(run.config_id)
        return row if row in blocks.failing_rows else None

    def _is_suspect(self, run: Run) -> bool:
        """Return whether a failure may count, rather than show a broken target or instance."""
        failures = self._search.failures
        is_solvable = failures.has_other_success(run.config_id, run.instance_index)
        return (
            is_solvable or run in self._unfinished
        ) and run.config_id not in failures.rejected_ids

    def _finish_stage(self, config_id: int) -> None:
        """Add outliers. If the blocks' weights matter, survey the blocks too, and then set them."""
        blocks = self._blocks
        if self._is_calibrating:
            blocks.calibrate_weights(self._losses)
            return
        outliers = blocks.add_outliers()
        if outliers or blocks.has_disagreed:
            self._is_calibrating = True
            rows = [row for row in dict.fromkeys(blocks.rows) if row not in self._losses]
            self._queue_survey(config_id, rows)
        for row in outliers:
            self._queue_random_runs(row)

    def _queue_survey(self, config_id: int, rows: list[Row]) -> None:
        runs = [Run(config_id, *row) for row in rows]
        self._unfinished = set(runs)
        self.queued_runs += runs

    def _queue_random_runs(self, row: Row) -> None:
        """A new block needs diverse configurations to show a trend."""
        for config_id in self._search.draw(_NEW_BLOCK_RUNS):
            self.last_random_run = Run(config_id, *row)
            self.queued_runs.append(self.last_random_run)
