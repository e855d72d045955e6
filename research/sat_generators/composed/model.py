"""The unknowns of a constraint model: each position of a layout has one unknown per sort."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import accumulate
from random import Random

from research.sat_generators.encoding import DOMAIN_STYLES, Encoding
from research.sat_generators.sampling import sample_log_uniform


def sample_layout(rng: Random, position_count: int) -> Callable[[int], int]:
    """Return a random function from a position to a related one, modulo `position_count`."""
    side, radius, group_size = (
        math.isqrt(position_count),
        rng.randint(1, 3),
        sample_log_uniform(rng, 8, 60),
    )
    hub_count, escape_probability = sample_log_uniform(rng, 3, 20), rng.uniform(0.02, 0.3)
    exponent = rng.uniform(0.4, 1)
    weights = list(accumulate(rank**-exponent for rank in range(1, position_count + 1)))

    def sample_uniformly(_: int) -> int:
        return rng.randrange(position_count)

    def sample_in_band(position: int) -> int:
        return position + rng.randint(-group_size, group_size)

    def sample_in_previous_layer(position: int) -> int:
        return (position // group_size - 1) * group_size + rng.randrange(group_size)

    def sample_in_grid(position: int) -> int:
        return position + rng.randint(-radius, radius) + side * rng.randint(-radius, radius)

    def sample_in_line(position: int) -> int:
        step = rng.randrange(side)
        return (
            position // side * side + step if rng.random() < 0.5 else position % side + side * step
        )

    def sample_power_law(_: int) -> int:
        return rng.choices(range(position_count), cum_weights=weights)[0]

    def sample_in_community(position: int) -> int:
        member = position // group_size * group_size + rng.randrange(group_size)
        return sample_uniformly(position) if rng.random() < escape_probability else member

    def sample_in_tree(position: int) -> int:
        ancestor = (position + 1) >> rng.randint(0, radius + 1)
        depth = rng.randint(0, radius + 1)
        return (ancestor << depth) + rng.randrange(1 << depth) - 1

    def sample_hub_or_band(position: int) -> int:
        return (
            rng.randrange(hub_count)
            if rng.random() < escape_probability + 0.1
            else sample_in_band(position)
        )

    layouts = [
        sample_uniformly,
        sample_in_band,
        sample_in_previous_layer,
        sample_in_grid,
        sample_in_line,
        sample_power_law,
        sample_in_community,
        sample_in_tree,
        sample_hub_or_band,
    ]
    return rng.choice(layouts)


@dataclass
class Unknown:
    """A finite-domain variable x, with its planted `value` and the clause for x ≠ v for each v."""

    value: int
    not_equal: list[list[int]]
    value_literals: dict[int, int] = field(default_factory=dict)


@dataclass(frozen=True)
class Sort:
    """The domain and encoding of unknowns. `density` is the planted fraction of non-zero values."""

    style: str
    size: int
    density: float

    @classmethod
    def sample_sort(cls, rng: Random) -> "Sort":
        if rng.random() < 0.35:
            return cls("boolean", 2, rng.choice([0.5, rng.uniform(0.08, 0.5)]))
        style = rng.choice([*DOMAIN_STYLES, "pairwise", "optional"])
        size = min(sample_log_uniform(rng, 3, 40), sample_log_uniform(rng, 6, 60))
        return cls(style, size, rng.uniform(0.4, 0.9) if style == "optional" else 1 - 1 / size)

    def add_unknown(self, cnf: Encoding, value: int) -> Unknown:
        if self.style not in ("boolean", "optional"):
            return Unknown(value, cnf.add_domain(self.style, self.size, value))
        variables = [cnf.add_variable(value == v) for v in range(1, self.size)]
        cnf.add_at_most_one(variables)
        return Unknown(value, [variables, *([-variable] for variable in variables)])

    def sample_values(self, rng: Random, position_count: int) -> list[int]:
        """Sample `position_count` values. `DOMAIN_STYLES` fill Latin squares by rows."""
        size = self.size
        if self.style not in DOMAIN_STYLES:
            return [
                rng.randrange(1, size) * (rng.random() < self.density)
                for _ in range(position_count)
            ]
        values: list[int] = []
        while len(values) < position_count:
            rows, columns, symbols = (rng.sample(range(size), size) for _ in range(3))
            values += [symbols[(row + column) % size] for row in rows for column in columns]
        return values[:position_count]


class Model(Encoding):
    """An encoding with unknowns. New constraints mainly use the sort at `sort_index`."""

    def __init__(
        self,
        rng: Random,
        sorts: list[Sort],
        position_count: int,
        sample_neighbour: Callable[[int], int],
    ) -> None:
        super().__init__()
        self.rng, self.sorts, self.position_count, self.sample_neighbour = (
            rng,
            sorts,
            position_count,
            sample_neighbour,
        )
        self.unknowns = [
            [sort.add_unknown(self, value) for value in sort.sample_values(rng, position_count)]
            for sort in sorts
        ]
        self.sort_index, self.mixing_probability = 0, 0.0
        # Shared gates are stored separately, because a selector must not guard their clauses.
        self.definitions = Encoding()
        self.definitions.solution = self.solution

    @property
    def sort(self) -> Sort:
        return self.sorts[self.sort_index]

    def sample_positions(self, count: int) -> list[int]:
        """Sample `count` distinct related positions, widening the neighbourhood if necessary."""
        positions = [self.rng.randrange(self.position_count)]
        attempt_count = 0
        while len(positions) < min(count, self.position_count):
            attempt_count += 1
            origin = positions[0] if attempt_count < 3 * count else self.rng.choice(positions)
            position = (
                self.sample_neighbour(origin)
                if attempt_count < 9 * count
                else origin + attempt_count
            ) % self.position_count
            if position not in positions:
                positions.append(position)
        return positions

    def sample_scope(self, count: int, *, mix_sorts: bool = True) -> list[Unknown]:
        """Sample `count` unknowns at related positions, from any sort if `mix_sorts`."""
        rng, current, probability = (
            self.rng,
            self.unknowns[self.sort_index],
            self.mixing_probability * mix_sorts,
        )
        positions = self.sample_positions(count)
        return [
            (rng.choice(self.unknowns) if rng.random() < probability else current)[p]
            for p in positions
        ]

    def get_value_literal(self, unknown: Unknown, value: int) -> int:
        """Return a literal for `unknown` = `value`, adding a gate if the encoding has none."""
        if value not in unknown.value_literals:
            not_equal = unknown.not_equal[value]
            unknown.value_literals[value] = -(
                not_equal[0] if len(not_equal) == 1 else self.definitions.add_or_gate(*not_equal)
            )
        return unknown.value_literals[value]

    def sample_literals(self, count: int, planted_probability: float = 0.5) -> list[int]:
        """Sample literals of `count` related unknowns.

        The literal of a non-Boolean unknown refers to its planted value with `planted_probability`.
        """
        return [
            self._sample_literal(unknown, planted_probability)
            for unknown in self.sample_scope(count)
        ]

    def _sample_literal(self, unknown: Unknown, planted_probability: float) -> int:
        if len(unknown.not_equal) == 2:
            return self.get_value_literal(unknown, 1)
        value = (
            unknown.value
            if self.rng.random() < planted_probability
            else self.rng.randrange(len(unknown.not_equal))
        )
        return -self.rng.choice(unknown.not_equal[value])

    def perturb_solution(self, fraction: float) -> None:
        """Change `fraction` of the planted values, so later constraints contradict earlier ones."""
        for unknowns in self.unknowns:
            for unknown in self.rng.sample(unknowns, math.ceil(fraction * self.position_count)):
                unknown.value = self.rng.randrange(len(unknown.not_equal))
                self.solution[abs(unknown.not_equal[-1][0]) - 1] ^= 1
