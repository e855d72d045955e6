"""The user's specifications of an experiment: `Study` and `Comparison`."""

import inspect
import itertools
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, Protocol, runtime_checkable

from racing.budget import Budget, TimeBudget
from racing.errors import StudyError, check_count, check_positive
from racing.experiment import Evaluator, Experiment, Method
from racing.objectives import Mean, MeanRank, Objective, RelativeMean, Runtime
from racing.runs import COST, ProgramTarget
from racing.space import Choice, Config, Expression, Parameter, Space

MAX_INSTANCES = 1_000_000
MAX_COMPARED_CONFIGS = 500
MAX_COMPARISON_RUNS = 20_000_000


@runtime_checkable
class ObjectiveProvider(Protocol):
    """A method whose settings imply the objective of a study that names none."""

    def get_default_objective(self) -> Objective | None: ...


@dataclass(frozen=True, kw_only=True)
class _RunOptions:
    """The options that `Study` and `Comparison` share."""

    load: Callable[[Any], Any] | None = None
    objective: Objective | None = None
    maximize: bool = False
    deterministic: bool = False
    timeout: float | None = None
    evaluator: Evaluator | None = None
    cpus: int = 1
    gpus: float = 0
    experiment: Experiment = field(init=False, repr=False, compare=False)

    def _set_experiment(
        self, default_objective: Objective, parameters: Mapping[str, bool], **fields: Any
    ) -> None:
        """Validate and store. ``parameters`` tells for each key whether a config can lack it."""
        self._check_options()
        objective = default_objective if self.objective is None else self.objective
        if self.evaluator is not None and objective.metric != COST:
            raise StudyError(
                f"An evaluator replaces the metric {COST!r}, so it is incompatible with "
                f"objective={objective!r}."
            )
        experiment = Experiment(
            objective=objective.bind(fields["instances"], maximize=self.maximize),
            load=self.load,
            evaluator=self.evaluator,
            deterministic=bool(self.deterministic),
            timeout=self.timeout and float(self.timeout),
            cpus=int(self.cpus),
            gpus=self.gpus,
            **fields,
        )
        _check_target(experiment, parameters)
        self._set_field("experiment", experiment)

    def _set_field(self, name: str, value: Any) -> None:
        object.__setattr__(self, name, value)

    def _check_options(self) -> None:
        for name, function in (("load", self.load), ("evaluator", self.evaluator)):
            if not (function is None or callable(function)):
                raise StudyError(f"{name} must be a function, not {function!r}.")
        if not isinstance(self.objective, Mean | RelativeMean | MeanRank | Runtime | None):
            raise StudyError(
                "objective must be Mean(), RelativeMean(), MeanRank() or Runtime(cutoff), "
                f"not {self.objective!r}."
            )
        if self.timeout is not None:
            check_positive("timeout", self.timeout)
        check_count("cpus", self.cpus)
        if self.gpus:
            check_positive("gpus", self.gpus)
            if self.gpus > 1 and self.gpus % 1:
                raise StudyError(f"gpus must be below 1 or an integer, not {self.gpus}.")


@dataclass(frozen=True)
class Study(_RunOptions):
    """What to tune, on which instances, and for how long.

    A study is immutable: ``dataclasses.replace(study, budget=500)`` returns a variant.

    Parameters
    ----------
    target
        ``target(config, instance, seed)`` performs one run. It returns the cost, or a dict of
        metrics. ``config`` is a dict of the active parameters.
    space
        Parameters by name.
    train, test
        Instances: any picklable objects. The test set never affects the choice of the winner.
    budget
        The maximum number of training runs, or a `CpuTime` or `WallTime`.
    default
        The baseline configuration.
    initial
        Further configurations that are tried first and validated.
    method
        By default `FRace` if the budget can race the whole space, otherwise `ScreenAndRace`.
    objective
        `Mean`, `RelativeMean`, `MeanRank` or `Runtime`. The default is `Mean`, but `MeanRank` with
        an ``evaluator`` or an explicit `FRace` or `IteratedRace` that asks for no t-test.
    maximize
        Sets the direction of an objective that states none.
    load
        Converts an instance into what the target receives, once in each worker.
    forbidden
        Conditions, as text, that exclude a configuration.
    deterministic
        The seed has no effect, so a configuration runs at most once on an instance.
    timeout
        Wall-clock seconds after which a run is terminated. Loading and compiling do not count.
    evaluator
        ``evaluator(runs, outcomes, instance)`` recomputes the costs of a complete row.
    test_seeds
        Seeds for each test instance; by default enough for ten runs of a configuration.
    cpus, gpus
        The resources of one run.

    Examples
    --------
    >>> from racing import Real
    >>> study = Study(lambda c, size, seed: size * c["x"], {"x": Real(0, 1)}, [1, 2], budget=50)
    >>> study.train
    (1, 2)
    """

    target: Callable[..., Any]
    space: Mapping[str, Parameter]
    train: Sequence[Any]
    _: KW_ONLY
    budget: Budget
    test: Sequence[Any] = ()
    default: Mapping[str, Any] | None = None
    initial: Sequence[Mapping[str, Any]] = ()
    method: Method | None = None
    forbidden: str | Sequence[str | Expression] = ()
    test_seeds: int | None = None

    def __post_init__(self) -> None:
        self._set_field("train", _list_instances("train", self.train, is_required=True))
        self._set_field("test", _list_instances("test", self.test, is_required=False))
        self._check_search_options()
        self._set_field("initial", tuple(self.initial))
        space = self._build_space()
        default = None if self.default is None else space.encode_config(self.default, "The default")
        self._set_experiment(
            self._get_default_objective(),
            {
                name: name in space.conditions or bool(p.dependent_bounds)
                for name, p in space.items()
            },
            kind="tuning",
            target=self.target,
            space=space,
            instances=(*self.train, *self.test),
            train_count=len(self.train),
            budget=self.budget if isinstance(self.budget, TimeBudget) else int(self.budget),
            method=self.method,
            default_point=default,
            initial_points=tuple(
                space.encode_config(config, f"initial[{index}]")
                for index, config in enumerate(self.initial)
            ),
            test_seeds=self.test_seeds and int(self.test_seeds),
        )

    def _get_default_objective(self) -> Objective:
        method = self.method
        implied = method.get_default_objective() if isinstance(method, ObjectiveProvider) else None
        return implied or (Mean() if self.evaluator is None else MeanRank())

    def _build_space(self) -> Space:
        inherited = self.space.forbidden if isinstance(self.space, Space) else []
        rules: Any = self.forbidden or ()
        rules = [rules] if isinstance(rules, str) or callable(rules) else rules
        return Space(self.space, [*inherited, *rules])

    def _check_search_options(self) -> None:
        if not isinstance(self.budget, TimeBudget):
            check_count("budget", self.budget)
        if self.test_seeds is not None:
            check_count("test_seeds", self.test_seeds)
        if isinstance(self.initial, Mapping) or not isinstance(self.initial, Iterable):
            raise StudyError(f"initial must be a list of configurations, not {self.initial!r}.")
        if isinstance(self.method, type) or not isinstance(self.method, Method | None):
            raise StudyError(
                f"method must be FRace(), IteratedRace() or ScreenAndRace(), not {self.method!r}."
            )


@dataclass(frozen=True)
class Comparison(_RunOptions):
    """Named configurations that run on every instance with the same seeds.

    Parameters
    ----------
    target
        As for `Study`.
    configs
        The dicts that the target receives, by name. They need not have the same keys.
    instances
        Any picklable objects.
    seeds
        Runs of each configuration on each instance. Raising it continues a comparison.
    objective
        By default `MeanRank`.

    ``load``, ``maximize``, ``deterministic``, ``timeout``, ``evaluator``, ``cpus`` and ``gpus``
    are as for `Study`.
    """

    target: Callable[..., Any]
    configs: Mapping[str, Mapping[str, Any]]
    instances: Sequence[Any]
    _: KW_ONLY
    seeds: int = 10

    def __post_init__(self) -> None:
        configs = _copy_named_configs(self.configs)
        self._set_field("instances", _list_instances("instances", self.instances, is_required=True))
        check_count("seeds", self.seeds)
        seed_count = 1 if self.deterministic else int(self.seeds)
        run_count = len(configs) * len(self.instances) * seed_count
        if run_count > MAX_COMPARISON_RUNS:
            raise StudyError(
                f"A comparison may have at most {MAX_COMPARISON_RUNS:,} runs, not {run_count:,}."
            )
        keys = dict.fromkeys(key for config in configs.values() for key in config)
        self._set_experiment(
            MeanRank(),
            {key: any(key not in config for config in configs.values()) for key in keys},
            kind="comparison",
            target=self.target,
            space=Space({"name": Choice(list(configs))}),
            instances=self.instances,
            train_count=len(self.instances),
            budget=run_count,
            named_configs=configs,
        )


def _check_target(experiment: Experiment, parameters: Mapping[str, bool]) -> None:
    target = experiment.target
    if not callable(target):
        raise StudyError(f"target must be a function, not {target!r}.")
    keywords = {"run": None} if experiment.takes_run_info else {}
    try:
        inspect.signature(target).bind({}, None, 0, **keywords)
    except ValueError:  # some compiled functions have no signature
        pass
    except TypeError as error:
        raise StudyError(f"target must accept (config, instance, seed): {error}.") from None
    if isinstance(target, ProgramTarget):
        target.check_parameters(parameters)


def _list_instances(name: str, value: Any, *, is_required: bool) -> tuple[Any, ...]:
    value = () if value is None else value
    if isinstance(value, str | bytes | os.PathLike | Mapping) or not isinstance(value, Iterable):
        raise StudyError(f"{name} must be a list of instances, not {value!r:.200}.")
    if isinstance(value, set | frozenset):
        value = sorted(value, key=repr)  # the order of a set differs between processes
    instances = tuple(itertools.islice(value, MAX_INSTANCES + 1))
    if len(instances) > MAX_INSTANCES:
        raise StudyError(f"{name} may hold at most {MAX_INSTANCES:,} instances.")
    if is_required and not instances:
        raise StudyError(f"{name} is empty. If it lists files, check their directory and pattern.")
    return instances


def _copy_named_configs(configs: Any) -> dict[str, Config]:
    if not isinstance(configs, Mapping) or not 2 <= len(configs) <= MAX_COMPARED_CONFIGS:
        raise StudyError(
            f"configs must be a dict of 2 to {MAX_COMPARED_CONFIGS:,} named configurations, "
            'such as {"slow": {"rate": 1}, "fast": {"rate": 4}}.'
        )
    for name, config in configs.items():
        if not isinstance(name, str):
            raise StudyError(f"A configuration's name must be a string, not {name!r}.")
        if not isinstance(config, Mapping):
            raise StudyError(f"configs[{name!r}] must be a dict, not {config!r:.200}.")
    return {name: dict(config) for name, config in configs.items()}
