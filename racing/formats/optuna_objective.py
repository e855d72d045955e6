"""A define-by-run Optuna objective as a target."""

import time
import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from optuna import TrialPruned
from optuna.distributions import (
    BaseDistribution,
    CategoricalDistribution,
    FloatDistribution,
    IntDistribution,
)

from racing.errors import StudyError
from racing.formats.discovery import SpaceDiscovery, SuggestValue
from racing.formats.early_exit import call_until_last_use
from racing.runs import Outcome, Status
from racing.space import Config, Space

_SLOW_DISCOVERY_SECONDS = 10
_ATTRIBUTES_WITHOUT_SUGGESTION = frozenset(
    ("params", "report", "set_user_attr", "should_prune", "user_attrs", "number")
)


def read_optuna_objective(
    objective: Callable[..., Any], instance: Any
) -> tuple["OptunaTarget", Space]:
    """Return a target that calls ``objective(trial, instance, seed)``, and its space.

    The space and its conditions are discovered by calls with varied values. Each call is stopped
    once it can suggest nothing more, so it normally ends before the expensive part.

    Parameters
    ----------
    instance
        The instance for these calls, as the objective receives it.

    Raises
    ------
    StudyError
        If a range varies between calls, or a condition is not made of comparisons with constants.

    Examples
    --------
    >>> def objective(trial, size, seed):
    ...     if trial.suggest_categorical("rule", ["flat", "deep"]) == "deep":
    ...         return size / trial.suggest_int("depth", 1, 9)
    ...     return size
    >>> target, space = read_optuna_objective(objective, 10)
    >>> space["depth"].when
    "rule == 'deep'"
    """

    def probe_objective(suggest_value: SuggestValue) -> bool:
        trial = _Trial(suggest_value)
        return call_until_last_use(
            lambda: objective(trial, instance, 0), trial, _ATTRIBUTES_WITHOUT_SUGGESTION
        )

    discovery, started_at = SpaceDiscovery(probe_objective), time.monotonic()
    space = discovery.discover_space()
    if (seconds := time.monotonic() - started_at) > _SLOW_DISCOVERY_SECONDS:
        warnings.warn(
            f"Discovering the space took {seconds:.0f} s. Make all suggestions before the "
            "expensive part of the objective, and keep no other reference to trial.",
            stacklevel=2,
        )
    return OptunaTarget(objective, discovery.distributions), space


class OptunaTarget:
    """Answers an objective's suggestions from a configuration."""

    def __init__(
        self, objective: Callable[..., Any], distributions: Mapping[str, BaseDistribution]
    ) -> None:
        self._objective, self._distributions = objective, dict(distributions)
        # Decides whether the objective is sent to workers by name or as code.
        self.__module__ = getattr(objective, "__module__", __name__)

    def __call__(self, config: Config, instance: Any, seed: int) -> Any:
        def suggest_value(name: str, distribution: BaseDistribution) -> Any:
            known = self._distributions.get(name)
            if name in config and distribution == known:
                return config[name]
            finding = "inactive here" if distribution == known else known or "nothing"
            raise StudyError(
                f"The objective suggests {name!r} from {distribution} under {config}, but "
                f"discovery found: {finding}. Suggest it unconditionally and with a fixed range, "
                "or write the space by hand."
            )

        try:
            return self._objective(_Trial(suggest_value), instance, seed)
        except TrialPruned as error:
            return Outcome(Status.REJECTED, message=f"The objective raised {error!r}.")


class _Trial:
    """The part of ``optuna.Trial`` that needs no ``optuna.Study``. The names are Optuna's."""

    number = 0

    def __init__(self, suggest_value: SuggestValue) -> None:
        self._suggest_value = suggest_value
        self.params: Config = {}
        self.user_attrs: dict[str, Any] = {}

    def __getattr__(self, name: str) -> Any:
        raise AttributeError(f"trial.{name} is not available outside an Optuna study.")

    def suggest_float(
        self, name: str, low: float, high: float, *, step: float | None = None, log: bool = False
    ) -> Any:
        return self._suggest(name, FloatDistribution(low, high, log=log, step=step))

    def suggest_int(self, name: str, low: int, high: int, step: int = 1, log: bool = False) -> Any:
        return self._suggest(name, IntDistribution(low, high, log=log, step=step))

    def suggest_categorical(self, name: str, choices: Sequence[Any]) -> Any:
        return self._suggest(name, CategoricalDistribution(choices))

    def suggest_uniform(self, name: str, low: float, high: float) -> Any:
        return self.suggest_float(name, low, high)

    def suggest_loguniform(self, name: str, low: float, high: float) -> Any:
        return self.suggest_float(name, low, high, log=True)

    def suggest_discrete_uniform(self, name: str, low: float, high: float, q: float) -> Any:
        return self.suggest_float(name, low, high, step=q)

    def report(self, value: float, step: int) -> None:
        """Do nothing: races drop configurations between runs."""

    def should_prune(self) -> bool:
        return False

    def set_user_attr(self, key: str, value: Any) -> None:
        self.user_attrs[key] = value

    def _suggest(self, name: str, distribution: BaseDistribution) -> Any:
        self.params[name] = value = self._suggest_value(name, distribution)
        return value
