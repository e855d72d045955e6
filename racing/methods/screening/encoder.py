"""The space as a unit cube, in which the model and the proposals work."""

import functools
import math
from collections.abc import Sequence

import numpy as np

from racing.numerics import Floats
from racing.space import Choice, Code, Integer, Ordinal, Parameter, Point, Real, Space

_CACHE_SIZE = 8192
_DIGITS = 5  # finer values would only lengthen the journal and the winner's command line


class UnitCubeEncoder:
    """Maps points to vectors of numbers from 0 to 1, with NaN for inactive parameters.

    Attributes
    ----------
    level_counts
        For each parameter, its number of unordered values; 0 if its values are ordered.
    ordered_indices, choice_indices
        The indices of these two kinds of parameter.
    """

    def __init__(self, space: Space) -> None:
        self._space = space
        # Each new model is built on mostly the same points as the last.
        self._encode_point = functools.lru_cache(_CACHE_SIZE)(lambda p: np.array(space.to_unit(p)))
        counts = [len(p.values) if isinstance(p, Choice) else 0 for p in space.values()]
        self.level_counts, self.dimension = np.array(counts), len(space)
        self.ordered_indices = np.flatnonzero(self.level_counts == 0)
        self.choice_indices = np.flatnonzero(self.level_counts)
        self._bin_counts = np.array(list(map(_count_bins, space.values())))
        parents = {name for condition in space.conditions.values() for name in condition.names}
        self._parent_indices = [index for index, name in enumerate(space) if name in parents]

    def encode_points(self, points: Sequence[Point]) -> Floats:
        return np.reshape(list(map(self._encode_point, points)), (-1, self.dimension))

    def decode_vector(self, vector: Floats) -> Point | None:
        """Return the point of a unit vector, or None if it is forbidden."""
        units = np.nan_to_num(vector, nan=0.5).tolist()
        return self._space.build_point(lambda index, _, parameter: _decode(parameter, units[index]))

    def snap_vectors(self, vectors: Floats) -> Floats:
        """Approximate decoding and encoding ``vectors``, at a fraction of the cost."""
        counts = np.maximum(self._bin_counts, 1)
        centers = (np.minimum(np.floor(vectors * counts), counts - 1) + 0.5) / counts
        vectors = np.where(self._bin_counts > 0, centers, vectors)
        if self._space.conditions:
            masks: dict[bytes, Floats] = {}
            for vector, parents in zip(vectors, vectors[:, self._parent_indices], strict=True):
                if (key := parents.tobytes()) not in masks:
                    masks[key] = self._compute_activity(vector)
                vector *= masks[key]
        return vectors

    def _compute_activity(self, vector: Floats) -> Floats:
        """Return 1 for each active parameter, and NaN for the others."""
        units, mask = vector.tolist(), np.full(len(vector), np.nan)

        def choose_code(index: int, _: str, parameter: Parameter) -> Code:
            mask[index] = 1
            return parameter.from_unit(units[index])

        self._space.build_point(choose_code)
        return mask


def _count_bins(parameter: Parameter) -> float:
    """Return how many values divide the axis into equal parts, or 0 if they do not."""
    if isinstance(parameter, Choice | Ordinal):
        return len(parameter.values)
    if isinstance(parameter, Integer) and not (parameter.log or parameter.dependent_bounds):
        return float((parameter.high - parameter.low) // (parameter.step or 1) + 1)
    if isinstance(parameter, Real) and parameter.step:
        return float(round((parameter.high - parameter.low) / parameter.step) + 1)
    return 0


def _decode(parameter: Parameter, unit: float) -> Code:
    code = parameter.from_unit(unit)
    if not isinstance(parameter, Real) or parameter.low == parameter.high:
        return code
    scale = parameter.high - parameter.low
    if parameter.log:
        scale = min(scale, code)
    return parameter.round_value(round(code, _DIGITS - math.ceil(math.log10(scale))))
