"""Random sampling of allowed configurations, even if nearly all are forbidden."""

import functools
import itertools
import math
import random
from collections.abc import Collection, Iterable, Iterator, Sequence

from numpy.random import Generator

from racing.space.space import Point, Space

# Consecutive rejections after which a sampling strategy is abandoned.
MAX_REJECTED_SAMPLES = 2_000
_MAX_REJECTED_WALKS = 200

_MAX_SEARCH_ATTEMPTS = 500_000  # finds an allowed fraction of 1e-5 with probability 0.99
_EXTRA_SEARCH_ATTEMPTS = 20_000  # for further starts, once one is known
_FULL_SEARCH_DIMENSION = 8  # with more parameters, a search gets fewer attempts
_MAX_STARTS = 64
_STEPS_PER_WALK = 48
_MAX_INTERVAL_SHRINKS = 40

_UnitVector = list[float]


class FeasibleRegion:
    """The allowed subset of the unit cube of those parameters that decide what is allowed."""

    def __init__(self, space: Space, names: Sequence[str]) -> None:
        self._space, self._dimension = space, len(names)
        self._subspace = space.create_subspace(names, space.forbidden)
        self._unconstrained = space.create_subspace(names)
        self._indices = [index for index, name in enumerate(space) if name in self._subspace]

    def has_uniform_hit(self, attempt_count: int) -> bool:
        """Return whether any of ``attempt_count`` uniform vectors of a fixed seed is allowed."""
        rng = random.Random(0)
        return any(
            self._is_feasible(_sample_uniform(rng, self._dimension)) for _ in range(attempt_count)
        )

    def sample_walks(self, rng: random.Random, known: Sequence[Point]) -> Iterator[Point | None]:
        """Yield the approximately uniform end points of random walks from allowed points."""
        recent = [self._encode_point(point, rng) for point in known[-_MAX_STARTS:]]
        starts = recent + self._independent_starts or list(
            itertools.islice(self._find_feasible_vectors(_MAX_SEARCH_ATTEMPTS), 1)
        )
        while starts:
            vector = rng.choice(starts)
            for _ in range(_STEPS_PER_WALK):
                vector = self._take_step(vector, self._sample_direction(starts, rng), rng)
            starts.append(vector)
            units = _sample_uniform(rng, len(self._space))
            for index, unit in zip(self._indices, vector, strict=True):
                units[index] = unit
            yield self._space.from_unit(units)

    @functools.cached_property
    def _independent_starts(self) -> list[_UnitVector]:
        """Additional starts, because a walk may not reach a disconnected component."""
        return list(
            itertools.islice(self._find_feasible_vectors(_EXTRA_SEARCH_ATTEMPTS), _MAX_STARTS)
        )

    def _find_feasible_vectors(self, attempt_count: int) -> Iterator[_UnitVector]:
        """Yield allowed vectors, resampling a violated rule's parameters (Moser and Tardos)."""
        rng, space, all_axes = random.Random(1), self._unconstrained, range(self._dimension)
        axis = {name: index for index, name in enumerate(space)}
        rules = [
            (rule, [axis[name] for name in space.include_ancestors(rule.names)])
            for rule in self._subspace.forbidden
        ]
        vector = _sample_uniform(rng, self._dimension)
        for _ in range(
            attempt_count * _FULL_SEARCH_DIMENSION // max(self._dimension, _FULL_SEARCH_DIMENSION)
        ):
            violated_axes = None
            if (point := space.from_unit(vector)) is not None:
                config = space.get_config(point)
                violated_axes = next((axes for rule, axes in rules if rule(config)), None)
                if violated_axes is None:
                    yield list(vector)
            for index in violated_axes or all_axes:
                vector[index] = rng.random()

    def _sample_direction(self, starts: Sequence[_UnitVector], rng: random.Random) -> _UnitVector:
        """Return an axis, a diagonal of two, or the line between two starts.

        The last kinds lead along a thin region, such as that of ``a + b`` near 1.
        """
        kind = rng.randrange(4)
        if kind < 2:
            line = [a - b for a, b in zip(rng.choice(starts), rng.choice(starts), strict=True)]
            if length := max(map(abs, line)):
                return [delta / length for delta in line]
        line = [0.0] * self._dimension
        for index in rng.choices(range(self._dimension), k=1 + kind % 2):
            line[index] = rng.choice((-1, 1))
        return line

    def _take_step(
        self, vector: _UnitVector, direction: _UnitVector, rng: random.Random
    ) -> _UnitVector:
        """Move along a line, whose interval shrinks at each rejection as in slice sampling."""
        components = [(unit, delta) for unit, delta in zip(vector, direction, strict=True) if delta]
        low = max(((delta < 0) - unit) / delta for unit, delta in components)
        high = min(((delta > 0) - unit) / delta for unit, delta in components)
        for _ in range(_MAX_INTERVAL_SHRINKS):
            length = rng.uniform(low, high)
            moved = [unit + length * delta for unit, delta in zip(vector, direction, strict=True)]
            if self._is_feasible(moved):
                return moved
            low, high = (length, high) if length < 0 else (low, length)
        return vector

    def _is_feasible(self, vector: _UnitVector) -> bool:
        return self._subspace.from_unit(vector) is not None

    def _encode_point(self, point: Point, rng: random.Random) -> _UnitVector:
        units = self._subspace.to_unit(tuple(point[index] for index in self._indices))
        return [rng.random() if math.isnan(unit) else unit for unit in units]


def _sample_uniform(rng: random.Random, dimension: int) -> _UnitVector:
    return [rng.random() for _ in range(dimension)]


class RandomSampler:
    """Samples by rejection, then from the space's grid, then by random walks.

    Its cached state depends only on the space, so a resumed search samples the same points.
    """

    def __init__(self, space: Space) -> None:
        self._space = space

    def sample_points(
        self, rng: Generator, count: int, excluded: Collection[Point] = ()
    ) -> list[Point]:
        """Sample distinct points outside ``excluded``; fewer only if no more can be found."""
        found: dict[Point, None] = {}

        def collect_points(proposals: Iterable[Point | None], max_rejections: int) -> None:
            rejection_count, proposals = 0, iter(proposals)
            while len(found) < count and rejection_count < max_rejections:
                point = next(proposals, None)
                if point is None or point in excluded or point in found:
                    rejection_count += 1
                else:
                    found[point], rejection_count = None, 0

        if not self._is_sparse:
            vectors = (rng.random(len(self._space)).tolist() for _ in itertools.count())
            collect_points(map(self._space.from_unit, vectors), MAX_REJECTED_SAMPLES)
        if len(found) < count and self._grid is not None:
            remaining = [point for point in self._grid if point not in excluded]
            collect_points((remaining[i] for i in rng.permutation(len(remaining))), len(remaining))
        elif len(found) < count and self._region is not None:
            walk_rng = random.Random(int(rng.integers(2**63)))
            collect_points(
                self._region.sample_walks(walk_rng, list(itertools.chain(excluded, found))),
                _MAX_REJECTED_WALKS,
            )
        return list(found)

    @property
    def may_miss_points(self) -> bool:
        """Whether allowed points may remain after `sample_points` returned fewer than ``count``."""
        return self._region is not None and self._grid is None

    @functools.cached_property
    def _is_sparse(self) -> bool:
        """Whether the allowed fraction is too small for rejection sampling."""
        return self._region is not None and not self._region.has_uniform_hit(MAX_REJECTED_SAMPLES)

    @functools.cached_property
    def _grid(self) -> list[Point] | None:
        return self._space.list_grid()

    @functools.cached_property
    def _region(self) -> FeasibleRegion | None:
        names = self._space.list_constrained_names()
        return FeasibleRegion(self._space, names) if names else None
