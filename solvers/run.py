"""Run setup, the result type and the argument checks shared by all solvers."""

import os
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, Protocol, TypeVar

import numpy as np
from numpy.typing import NDArray

from controllers import Controller, Rule, State, rng
from controllers.checks import check_integer
from controllers.compilation import Array, FloatArray
from solvers.trace import Trace

MAX_COUNT = 10**18
MAX_POPULATION = 10_000
InstanceT = TypeVar("InstanceT", contravariant=True)


@dataclass(frozen=True, kw_only=True, eq=False)
class Run:
    """The result of one run of a solver.

    Attributes
    ----------
    cost
        The lowest cost ever seen; an exact `int` for SAT and QAP.
    solution
        The solution that has this cost.
    final_cost
        The lowest cost in the last population.
    steps
        The number of operator selections.
    work
        The deterministic count of effort: steps, moves and, for SAT crossovers, clause reads.
    operators, uses
        The operators' names, and the number of steps of each.
    controller
        The controller's state at the end, with all that it learned.
    trace
        The history step by step, with ``trace=True``.
    """

    cost: float
    solution: Array = field(repr=False)
    final_cost: float
    steps: int
    work: int
    operators: tuple[str, ...] = field(repr=False)
    uses: NDArray[np.int64] = field(repr=False)
    controller: State = field(repr=False)
    trace: Trace | None = field(default=None, repr=False)

    @property
    def shares(self) -> dict[str, float]:
        """Each operator's fraction of the steps; all zero if no step was made."""
        return compute_shares(self.operators, self.uses)


class Solver(Protocol[InstanceT]):
    """The interface of every solver."""

    @property
    def operators(self) -> tuple[str, ...]:
        """The operators' names, in the order in which the controller numbers them."""

    def run(
        self, instance: InstanceT, controller: Controller, seed: int = 1, trace: bool = False
    ) -> Run:
        """Make one run; the same seed gives the same run, with or without a `trace`."""


def compute_shares(operators: tuple[str, ...], uses: NDArray[np.int64]) -> dict[str, float]:
    return dict(zip(operators, (uses / max(uses.sum(), 1)).tolist(), strict=True))


def check_count(name: str, value: Any, low: int = 1, high: int = MAX_COUNT) -> int:
    """Validate a budget or size, and return it as the `int` that kernels take."""
    check_integer(name, value, low, high)
    return int(value)


def check_instance(instance: object, *expected_types: type) -> None:
    if not isinstance(instance, expected_types):
        names = " or ".join(expected_type.__name__ for expected_type in expected_types)
        hint = "; a file must be read first" if isinstance(instance, str | os.PathLike) else ""
        actual_name = type(instance).__name__
        raise TypeError(f"the instance must be of type {names}, not {actual_name}{hint}")


def check_operators(name: str, selection: Iterable[str]) -> tuple[str, ...]:
    """Validate operator names and return them as a tuple; a string counts as one name."""
    if isinstance(selection, set | frozenset):  # Its order differs from process to process.
        selection = sorted(selection)
    names = (selection,) if isinstance(selection, str) else tuple(selection)
    if not names or len(set(names)) < len(names):
        raise ValueError(
            f"{name} must name at least one operator and none twice, not {selection!r}"
        )
    return names


def check_seed(seed: int) -> int:
    return check_count("seed", seed, 0, 2**64 - 1)


def split_seed(seed: int) -> tuple[int, int]:
    """Check a run's seed and derive two unrelated ones: the search's and the controller's."""
    search, controller = np.random.SeedSequence(check_seed(seed)).generate_state(2, np.uint64) >> 1
    return int(search), int(controller)


class RunContext:
    """The search's random state and the controller's state for one run."""

    def __init__(
        self,
        operators: tuple[str, ...],
        controller: Controller,
        seed: int,
        trace: bool,
        n_members: int = 1,
        advice: Rule | None = None,
    ) -> None:
        if not hasattr(controller, "start"):
            name = controller if isinstance(controller, str) else "auto"
            raise TypeError(f"expected a controller, such as controllers.preset({name!r})")
        search_seed, controller_seed = split_seed(seed)
        self.operators, self.tracing = operators, bool(trace)
        self.random = rng.create_state(search_seed)
        self.state = controller.start(
            len(operators), seed=controller_seed, n_members=n_members, advice=advice
        )

    def create_result(
        self,
        rows: FloatArray,
        uses: NDArray[np.int64],
        *,
        cost: float,
        solution: Array,
        work: int,
        final_cost: float | None = None,
    ) -> Run:
        """Create the `Run`. `final_cost` defaults to `cost`, as for an elitist solver."""
        steps = int(uses.sum())
        return Run(
            cost=cost,
            solution=solution,
            final_cost=cost if final_cost is None else final_cost,
            steps=steps,
            work=work,
            operators=self.operators,
            uses=uses,
            controller=self.state,
            trace=Trace.from_rows(rows, steps) if self.tracing else None,
        )
