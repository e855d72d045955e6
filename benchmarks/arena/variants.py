"""Further scenario kinds, derived from the six kinds of `landscapes`."""

from __future__ import annotations

from collections.abc import Callable

import landscapes
import numpy as np
from landscapes import N_TRAIN, Config, Kind, Scenario, _position, _value

STANDARD_KINDS = list(landscapes.KINDS)
landscapes.KINDS |= {
    "two": Kind("rl", "quality", 0.65, 0.3, 0.15, 0.08),
    "levels": Kind("iiiiiicii", "quality", 0.75, 0.3, 0.15, 0.08),
    "wide": Kind("cc" + "rlic" * 25 + "RLIC" * 5, "quality", 0.93, 0.3, 0.15, 0.08),
}


class Task(Scenario):
    """A scenario with the metadata that a tuner receives."""

    instance_count = N_TRAIN
    deterministic = False
    ordinals: tuple[str, ...] = ()  # integers that are offered as ordered lists
    forbidden: tuple[str, ...] = ()  # valid in both Python and R, except for " and "


class DeterministicTask(Task):
    """The noise is a fixed, rugged function of configuration and instance."""

    deterministic = True

    def cost(self, config: Config, instance: int, seed: int) -> float:
        return super().cost(config, instance, 0)


class ExactTask(Task):
    """One instance and no noise: plain function minimisation."""

    deterministic, instance_count = True, 1

    def cost(self, config: Config, instance: int, seed: int) -> float:
        return self.true_cost(config)


class FewInstancesTask(Task):
    """One to five training instances. Regret is still measured on unseen instances."""

    def __init__(self, kind: str, seed: int) -> None:
        super().__init__(kind, seed)
        self.instance_count = 1 + seed % 5


class OrdinalTask(Task):
    def __init__(self, kind: str, seed: int) -> None:
        super().__init__(kind, seed)
        self.ordinals = tuple(parameter.name for parameter in self.space if parameter.type == "int")


class ForbiddenTask(Task):
    """`pair_count` pairs of real parameters each have a forbidden quadrant next to the optimum."""

    def __init__(self, kind: str, seed: int, pair_count: int) -> None:
        super().__init__(kind, seed)
        conditions = []
        for parameter in self.space:
            if parameter.type in ("real", "log"):
                best = _position(parameter, self.optimum[parameter.name])
                sign, step = (">", 0.02) if best < 0.5 else ("<", -0.02)
                conditions.append(f"{parameter.name} {sign} {_value(parameter, best + step):.4f}")
        self.forbidden = tuple(
            " and ".join(conditions[2 * i : 2 * i + 2]) for i in range(pair_count)
        )


class ClusteredTask(Task):
    """Three clusters, of 50, 30 and 20% of the instances, each with a shifted landscape.

    A long local search on the exact mean cost estimates the optimum.
    """

    _CLUSTER_BY_INSTANCE = (0, 1, 0, 2, 0, 1, 0, 2, 0, 1)

    def __init__(self, kind: str, seed: int) -> None:
        super().__init__(kind, seed)
        rng = np.random.default_rng(seed)
        self._shifts = rng.uniform(0, 0.4, (3, len(self.space)))
        random_configs = sorted((self.sample(rng) for _ in range(501)), key=self._compute_mean_cost)
        self.median_cost = self._compute_mean_cost(random_configs[250])
        self.best_cost = min(self._run_local_search(start, rng) for start in random_configs[:3])

    def cost(self, config: Config, instance: int, seed: int) -> float:
        return super().cost(
            self._shift_config(self._CLUSTER_BY_INSTANCE[instance % 10], config), instance, seed
        )

    def regret(self, config: Config) -> float:
        return max(self._compute_mean_cost(config) - self.best_cost, 0) / (
            self.median_cost - self.best_cost
        )

    def _shift_config(self, cluster: int, config: Config) -> Config:
        return {
            parameter.name: _value(
                parameter, 0.6 * _position(parameter, config[parameter.name]) + shift
            )
            for parameter, shift in zip(self.space, self._shifts[cluster], strict=True)
        }

    def _compute_mean_cost(self, config: Config) -> float:
        costs = [self.true_cost(self._shift_config(cluster, config)) for cluster in range(3)]
        return sum(costs[cluster] for cluster in self._CLUSTER_BY_INSTANCE) / 10

    def _run_local_search(self, config: Config, rng: np.random.Generator) -> float:
        best_cost = self._compute_mean_cost(config)
        for _ in range(600):
            parameter = self.space[rng.integers(len(self.space))]
            unit = _position(parameter, config[parameter.name]) + rng.normal(
                0, 10 ** rng.uniform(-2, -0.3)
            )
            neighbour = {**config, parameter.name: _value(parameter, min(max(unit, 0), 0.999999))}
            if (cost := self._compute_mean_cost(neighbour)) <= best_cost:
                config, best_cost = neighbour, cost
        return best_cost


VARIANTS: dict[str, Callable[[int], Task]] = {
    "deterministic": lambda seed: DeterministicTask("branches", seed),
    "exact": lambda seed: ExactTask("branches", seed),
    "few": lambda seed: FewInstancesTask("branches", seed),
    "clusters": lambda seed: ClusteredTask("small", seed),
    "forbidden": lambda seed: ForbiddenTask("valley", seed, 1),
    "narrow": lambda seed: ForbiddenTask("valley", seed, 6),
    "ordinals": lambda seed: OrdinalTask("levels", seed),
    "wide": lambda seed: Task("wide", seed),
    "two": lambda seed: Task("two", seed),
}

ALL_KINDS = [*STANDARD_KINDS, *VARIANTS]
# The kinds for drivers that pass only the space and the instances to their tuner.
BASIC_KINDS = [*STANDARD_KINDS, "clusters", "wide", "two"]


def build_task(kind: str, seed: int) -> Task:
    return VARIANTS[kind](seed) if kind in VARIANTS else Task(kind, seed)
