"""Candidates from any Optuna sampler, through Optuna's ask-and-tell interface."""

import contextlib
import copy
import random
import statistics
import threading
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import optuna
from optuna import samplers
from optuna.distributions import (
    BaseDistribution,
    CategoricalDistribution,
    FloatDistribution,
    IntDistribution,
)
from optuna.samplers import BaseSampler
from optuna.trial import FrozenTrial, TrialState

from racing.errors import StudyError
from racing.methods.search import Search
from racing.space import Choice, Code, Integer, Ordinal, Parameter, Point, Real, Space

SamplerSource = BaseSampler | Callable[[int], BaseSampler]

_SPARE_ASKS = 8  # beyond 1.5 times the requested count, to replace forbidden points and duplicates
_CHECK_TRIALS = 16  # more than the random start-up trials of Optuna's samplers
_STATELESS_SAMPLERS = (samplers.TPESampler, samplers.GPSampler, samplers.RandomSampler)
_VALUE_SAMPLERS = (samplers.PartialFixedSampler, samplers.GridSampler)  # their settings name values


class SamplerProposer:
    """Asks a sampler for new configurations, and tells it their scores.

    Optuna never changes a value once told, but scores change as evidence grows. A stateless
    sampler therefore gets a new study with the current scores for each batch. Any other sampler
    keeps one study, which a resumed search rebuilds from its decisions when it is next needed.
    """

    def __init__(self, search: Search, source: SamplerSource) -> None:
        self._search, self._source, self._space = search, source, search.experiment.space
        self._seed = search.decide("sampler_seed", self._check_sampler)
        self._is_stateless = type(create_sampler(source, self._seed)) in _STATELESS_SAMPLERS
        self._study: optuna.Study | None = None
        self._unapplied_batches: list[dict[str, Any]] = []
        self._untold_ids: dict[int, int] = {}  # by trial number
        self._anchor_ids: list[int] = []
        self._trial_count = 0

    def propose(
        self,
        count: int,
        compute_scores: Callable[[Sequence[int]], Mapping[int, float]] | None = None,
    ) -> list[int]:
        """Register new configurations. Random ones replace duplicates and forbidden points."""
        search = self._search
        if not count:
            return []
        computed = []

        def compute_batch(rng: np.random.Generator) -> dict[str, Any]:
            required_ids = [*self._anchor_ids, *self._untold_ids.values()]
            scores = compute_scores(required_ids) if compute_scores else {}
            with self._translate_errors():
                computed.append(self._ask_batch(count, scores, int(rng.integers(2**31))))
            return computed[0]

        batch = search.decide("sampler", compute_batch)
        known_count = len(search.registry.config_ids)
        asked_ids = [point and search.registry.register(point) for point in batch["points"]]
        new_ids = list(search.registry.config_ids.values())[known_count:]
        if not self._is_stateless:
            self._unapplied_batches += [] if computed else [batch]
            told_ids = [self._untold_ids.pop(number) for number, _ in batch["told"]]
            self._anchor_ids = self._anchor_ids or told_ids
            numbered_ids = enumerate(asked_ids, self._trial_count)
            self._untold_ids |= {number: i for number, i in numbered_ids if i is not None}
            self._trial_count += len(asked_ids)
        return new_ids + search.draw(count - len(new_ids))

    def _ask_batch(self, count: int, scores: Mapping[int, float], seed: int) -> dict[str, Any]:
        registry, told = self._search.registry, []
        if self._is_stateless:
            study = _create_study(create_sampler(self._source, seed))
            study.add_trials(
                create_trial(self._space, registry.points[config_id], score)
                for config_id, score in sorted(scores.items())
            )
        else:
            # Scores are relative to the configurations of the moment; anchors keep them comparable.
            anchor_scores = [scores[i] for i in self._anchor_ids if i in scores]
            offset = statistics.fmean(anchor_scores or [0])
            told = [(n, scores[i] - offset) for n, i in self._untold_ids.items() if i in scores]
            study = self._update_study(told)
        points: list[Point | None] = []
        new_points: set[Point] = set()
        while len(new_points) < count and len(points) < count + count // 2 + _SPARE_ASKS:
            points.append(point := _ask_point(study, self._space))
            if point is not None and point not in registry.config_ids:
                new_points.add(point)
        return {"told": told, "points": points}

    def _update_study(self, told: list[tuple[int, float]]) -> optuna.Study:
        """Repeat the calls of the stored batches, and then tell the new scores."""
        study = self._study = self._study or _create_study(create_sampler(self._source, self._seed))
        for batch in [*self._unapplied_batches, {"told": told, "points": []}]:
            for number, score in batch["told"]:
                study.tell(number, score, skip_if_finished=True)
            for _ in batch["points"]:
                _ask_point(study, self._space)
        self._unapplied_batches.clear()
        return study

    def _check_sampler(self, rng: np.random.Generator) -> int:
        """Try the sampler before any run is spent, and return its seed."""
        seed = int(rng.integers(2**31))
        if type(self._source) is not samplers.TPESampler:
            with self._translate_errors():
                study = _create_study(create_sampler(self._source, seed))
                for number in range(_CHECK_TRIALS):
                    _ask_point(study, self._space)
                    study.tell(number, rng.random(), skip_if_finished=True)
        return seed

    @contextlib.contextmanager
    def _translate_errors(self) -> Iterator[None]:
        try:
            with silence_optuna():
                yield
        except Exception as error:
            name = (
                type(self._source).__name__ if isinstance(self._source, BaseSampler) else "sampler"
            )
            message = f"{name} cannot be used with this study: {type(error).__name__}: {error}"
            raise StudyError(message) from error


def create_sampler(source: SamplerSource, seed: int) -> BaseSampler:
    """Call a factory, or copy a sampler and seed every random generator inside the copy."""
    if not isinstance(source, BaseSampler):
        return source(seed)
    parts: dict[int, Any] = {}
    sampler, rng = _copy_sampler(source, parts), np.random.default_rng(seed)
    for part in parts.values():
        getattr(part, "rng", None)  # Optuna creates a generator on the first use of this property
    parts = {}
    sampler = _copy_sampler(sampler, parts)
    for part in parts.values():
        part_seed = int(rng.integers(2**31)) if isinstance(part, _SEEDED_TYPES) else 0
        if isinstance(part, np.random.RandomState | random.Random):
            part.seed(part_seed)
        elif isinstance(part, np.random.Generator):
            part.bit_generator.state = type(part.bit_generator)(part_seed).state
        elif isinstance(part, samplers.QMCSampler):  # its scrambling has no generator to seed
            vars(part)["_seed"] = part_seed
    return sampler


_SEEDED_TYPES = (np.random.RandomState, random.Random, np.random.Generator, samplers.QMCSampler)


def _copy_sampler(sampler: BaseSampler, memo: dict[int, Any]) -> BaseSampler:
    """Deep-copy a sampler. ``memo`` receives the copy of each of its parts."""
    locks = (part for part in vars(sampler).values() if isinstance(part, type(threading.Lock())))
    memo |= {id(lock): threading.Lock() for lock in locks}
    return copy.deepcopy(sampler, memo)


def describe_sampler(source: SamplerSource) -> Any:
    """Return the settings of a sampler, without its own seeds, for the fingerprint."""
    return create_sampler(source, 0) if isinstance(source, BaseSampler) else source


def create_trial(space: Space, point: Point, score: float) -> FrozenTrial:
    values, distributions = {}, {}
    for (name, parameter), code, unit in zip(
        space.items(), point, space.to_unit(point), strict=True
    ):
        if code is not None:
            distributions[name] = distribution = _get_distribution(parameter, by_value=False)
            values[name] = (
                unit if parameter.dependent_bounds else distribution.to_external_repr(code)
            )
    return optuna.trial.create_trial(params=values, distributions=distributions, value=score)


def _create_study(sampler: BaseSampler) -> optuna.Study:
    study = optuna.create_study(sampler=sampler)
    vars(study)["stop"] = lambda: None  # an exhausted grid calls it, which raises outside optimize
    return study


def _ask_point(study: optuna.Study, space: Space) -> Point | None:
    """Ask for one trial. If it is forbidden, mark it as failed and return None."""
    trial, by_value = study.ask(), isinstance(study.sampler, _VALUE_SAMPLERS)

    def suggest_code(index: int, name: str, parameter: Parameter) -> Code:
        distribution = _get_distribution(parameter, by_value=by_value)
        if isinstance(distribution, CategoricalDistribution):
            value = trial.suggest_categorical(name, distribution.choices)
            return int(distribution.to_internal_repr(value))
        if isinstance(distribution, IntDistribution):
            low, high = distribution.low, distribution.high
            return min(max(trial.suggest_int(name, low, high, log=distribution.log), low), high)
        assert isinstance(distribution, FloatDistribution)
        number = trial.suggest_float(
            name, distribution.low, distribution.high, log=distribution.log
        )
        if isinstance(parameter, Real) and not parameter.dependent_bounds:
            return parameter.round_value(number)
        return parameter.from_unit(number)

    if (point := space.build_point(suggest_code)) is None:
        study.tell(trial, state=TrialState.FAIL)
    return point


def _get_distribution(parameter: Parameter, *, by_value: bool) -> BaseDistribution:
    """Return Optuna's form of a parameter. An ordinal is an index unless ``by_value`` is set."""
    if parameter.dependent_bounds:  # samplers model fixed ranges, so they get the relative position
        return FloatDistribution(0, 1)
    if isinstance(parameter, Real):
        return FloatDistribution(parameter.low, parameter.high, log=parameter.log)
    if isinstance(parameter, Integer):
        return IntDistribution(parameter.low, parameter.high, log=parameter.log)
    assert isinstance(parameter, Choice | Ordinal)
    values = parameter.values
    if isinstance(parameter, Ordinal) and not by_value:
        return IntDistribution(0, len(values) - 1)
    are_plain = all(isinstance(value, str | float | int | None) for value in values)
    are_distinct = are_plain and len(set(values)) == len(values)
    return CategoricalDistribution(values if are_distinct else parameter.list_codes())


@contextlib.contextmanager
def silence_optuna() -> Iterator[None]:
    verbosity = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        optuna.logging.set_verbosity(verbosity)
