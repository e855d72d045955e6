"""Operator statistics for each phase of a run, and selection from those of earlier runs."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from controllers import rng
from controllers.compilation import FloatArray, Memory, kernel
from controllers.feedback import Feedback
from controllers.parts import Search, bind_rule
from controllers.rng import create_wheel, sample_weighted

PHASE_COUNT = 10


@dataclass(frozen=True, eq=False)
class Profile:
    """Totals of a run, with a row for each tenth of its budget and a column for each operator.

    Attributes
    ----------
    uses
        Number of applications.
    gain
        Sum of the positive gains.
    work
        Sum of the work.
    """

    uses: NDArray[np.int64]
    gain: FloatArray
    work: FloatArray

    def __post_init__(self) -> None:
        shapes = [np.shape(totals) for totals in (self.uses, self.gain, self.work)]
        if len(set(shapes)) > 1 or shapes[0][:-1] != (PHASE_COUNT,):
            raise ValueError(
                f"uses, gain and work need one shape, ({PHASE_COUNT}, K), not {shapes}"
            )

    @property
    def shares(self) -> FloatArray:
        """Each operator's fraction of all applications."""
        return np.asarray(self.uses.sum(axis=0) / max(self.uses.sum(), 1))

    @property
    def payoff(self) -> FloatArray:
        """Positive gain per unit of work, by phase and operator; 0 where there was no use."""
        return np.asarray(self.gain / np.where(self.work > 0, self.work, np.inf))

    def __add__(self, other: "Profile") -> "Profile":
        """Return the sum of two profiles."""
        if (own_count := len(self.shares)) != (other_count := len(other.shares)):
            raise ValueError(f"cannot pool profiles of {own_count} and {other_count} operators")
        return Profile(self.uses + other.uses, self.gain + other.gain, self.work + other.work)


def wrap_with_profile(profile: Profile, trust: float, search: Search, inner: Memory) -> Memory:
    """Wrap the bound rule `inner` so that a fraction `trust` of selections follows `profile`."""
    if (operator_count := len(profile.shares)) != search.n_operators:
        raise ValueError(
            f"the profile has {operator_count} operators, but the run has {search.n_operators}"
        )
    wheels = np.array([create_wheel(payoff) for payoff in profile.payoff])
    return bind_rule(
        _select, _update, Memory(inner=inner, wheels=wheels, trust=float(trust)), search
    )


@kernel
def _select(memory: Memory, search: Search) -> int:
    wheel, arm = memory.wheels[search.phase], -1
    if wheel[1] > 0.0 and rng.uniform(search.random) < memory.trust:
        arm = search.arms[sample_weighted(wheel, search.random)]
    return arm if arm >= 0 else memory.inner.select(search)


@kernel
def _update(memory: Memory, search: Search, arm: int, reward: float, feedback: Feedback) -> None:
    memory.inner.update(search, arm, reward, feedback)
