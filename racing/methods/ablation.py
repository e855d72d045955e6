"""Methods that run a fixed design: a comparison, and an ablation (Fawcett and Hoos, 2016)."""

import contextlib
import dataclasses
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from racing.budget import get_budget_amount
from racing.errors import StudyError
from racing.events import IncumbentChanged, PhaseStarted
from racing.experiment import Experiment
from racing.methods.rows import create_test_rows, list_row_runs
from racing.methods.search import Search
from racing.numerics import Floats, get_safe_scale
from racing.runs import Row
from racing.space import Point, Space
from racing.stats import rank_rows


@dataclass(frozen=True)
class FullFactorial:
    """Runs every configuration on every row, one pass over the instances after another."""

    def search(self, search: Search) -> Iterator[list[int]]:
        config_ids = list(map(search.registry.register, search.experiment.space.list_grid() or ()))
        stream, start = search.rows(shuffle=False), 0
        while True:
            stop = int(get_budget_amount(search.budget_tracker.budget)) // len(config_ids)
            rows, start = stream.get_rows(start, stop), stop
            title = f"Comparing {len(config_ids)} configurations on {len(rows):,} rows"
            search.emit(PhaseStarted(title))
            _collect_losses(search, config_ids, rows)
            yield config_ids


@dataclass(frozen=True)
class GreedyAblation:
    """Moves from the default to ``winner`` by the best single change, emitted as an incumbent."""

    winner: Point
    instance_indices: range
    seed_count: int
    seed: int

    def search(self, search: Search) -> Iterator[list[int]]:
        registry, objective = search.registry, search.experiment.objective
        rows = create_test_rows(self.instance_indices, self.seed_count, self.seed)
        path = [registry.register(search.starting_points[0])]
        search.emit(IncumbentChanged(path[0]))
        while (current := registry.points[path[-1]]) != self.winner:
            # If every single change is forbidden, the remaining ones are made together.
            points = list(_generate_changes(search.experiment.space, current, self.winner))
            config_ids = list(map(registry.register, points or [self.winner]))
            search.emit(PhaseStarted(f"Step {len(path)}: {len(config_ids)} to try"))
            losses = _collect_losses(search, [path[-1], *config_ids], rows)[:, 1:]
            means = (losses / get_safe_scale(losses)).mean(axis=0)
            ranks = rank_rows(losses).mean(axis=0)
            keys = (means, ranks) if objective.uses_ranks else (ranks, means)
            path.append(config_ids[np.lexsort(keys)[0]])
            search.emit(IncumbentChanged(path[-1]))
        _collect_losses(search, path, rows)  # an evaluator's final costs are for the whole path
        while True:
            yield path[::-1]


def create_ablation(
    experiment: Experiment, winner_point: Point, seed: int, *, on_test: bool, seeds: int | None
) -> Experiment:
    """Return the experiment that moves from the default of ``experiment`` to ``winner_point``."""
    if experiment.default_point is None:
        raise StudyError("Ablation starts from the default, but the study has none.")
    if winner_point == experiment.default_point:
        raise StudyError("The winner is the default, so there is nothing to ablate.")
    if on_test and not experiment.test_count:
        raise StudyError("The study has no test set.")
    split, total = experiment.train_count, len(experiment.instances)
    indices = range(split, total) if on_test else range(split)
    if not seeds or experiment.deterministic:
        seeds = experiment.count_test_seeds(len(indices))
    change_count = len(_list_differing_indices(experiment.default_point, winner_point))
    return dataclasses.replace(
        experiment,
        kind="ablation",
        train_count=total,  # all instances keep their indices, which a target may read
        initial_points=(),
        method=GreedyAblation(winner_point, indices, seeds, seed),
        budget=(change_count * (change_count + 1) // 2 + 1) * len(indices) * seeds,
        ablated_set="test" if on_test else "train",
    )


def _collect_losses(search: Search, config_ids: Sequence[int], rows: Sequence[Row]) -> Floats:
    """Return the scaled loss of each configuration on each row."""
    objective, losses = search.experiment.objective, np.empty((len(rows), len(config_ids)))
    table = [list_row_runs(config_ids, row) for row in rows]
    search.request_runs(run for runs in table for run in runs)
    for index, (row, runs) in enumerate(zip(rows, table, strict=True)):
        search.collect_runs(runs)
        losses[index] = row_losses = search.compute_row_losses(runs)
        losses[index] /= objective.compute_scale(row.instance_index, row_losses)
    return losses


def _generate_changes(space: Space, current: Point, winner: Point) -> Iterator[Point]:
    """Give one parameter the winner's value, together with those that the change activates."""
    current_config, winner_config = space.get_config(current), space.get_config(winner)
    names = list(space)
    for index in _list_differing_indices(current, winner):
        change = {names[index]: winner_config[names[index]]}
        with contextlib.suppress(StudyError):  # forbidden, or outside a dependent bound
            yield space.encode_config(winner_config | current_config | change)


def _list_differing_indices(first: Point, second: Point) -> list[int]:
    pairs = enumerate(zip(first, second, strict=True))
    return [index for index, (a, b) in pairs if a != b and a is not None and b is not None]
