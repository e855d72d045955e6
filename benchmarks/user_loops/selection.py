"""Adapters that let a controller or a scheme of the `alns` package choose a loop's operators."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple, Protocol

import numpy as np
from alns.Outcome import Outcome
from alns.select import AlphaUCB, RouletteWheel, SegmentedRouletteWheel

import controllers
from benchmarks.user_loops.loop import Loop

# For a new best solution, a better one, an accepted one and a rejected one.
ALNS_SCORES = [5, 2, 1, 0.5]


class Step(NamedTuple):
    gain: float
    accepted: bool
    is_new_best: bool
    work: int
    progress: float


class Selector(Protocol):
    def select(self, member: int) -> int: ...

    def update(self, operator: int, step: Step) -> None: ...


SelectorFactory = Callable[[Loop, int], Selector]


class ControllerSelector:
    """Reports a rejected candidate as its loss if `reports_losses`, and as 0 otherwise."""

    def __init__(
        self, controller: controllers.Controller, reports_losses: bool, loop: Loop, seed: int
    ) -> None:
        self.state = controller.start(len(loop.operators), seed=seed, n_members=loop.member_count)
        self.reports_losses, self.has_population = reports_losses, loop.member_count > 1

    def select(self, member: int) -> int:
        if self.has_population:
            self.state.focus(member)
        return self.state.select()

    def update(self, operator: int, step: Step) -> None:
        gain = step.gain if step.accepted or self.reports_losses else 0.0
        self.state.update(operator, gain, work=step.work, progress=step.progress)


class AlnsSelector:
    """The package's schemes see one of four outcomes, so the way of reporting does not apply."""

    def __init__(self, scheme_class: type, loop: Loop, seed: int, **settings: Any) -> None:
        self.repair_count, self.random = loop.repair_count, np.random.default_rng(seed)
        self.scheme = scheme_class(
            ALNS_SCORES,
            num_destroy=len(loop.operators) // loop.repair_count,
            num_repair=loop.repair_count,
            **settings,
        )

    def select(self, member: int) -> int:
        destroy, repair = self.scheme(self.random, None, None)
        return int(destroy * self.repair_count + repair)

    def update(self, operator: int, step: Step) -> None:
        if step.is_new_best:
            outcome = Outcome.BEST
        elif step.gain > 0:
            outcome = Outcome.BETTER
        else:
            outcome = Outcome.ACCEPT if step.accepted else Outcome.REJECT
        self.scheme.update(None, *divmod(operator, self.repair_count), outcome)


ALNS_SELECTORS: dict[str, SelectorFactory] = {
    "`RouletteWheel`": partial(AlnsSelector, RouletteWheel, decay=0.8),
    "`SegmentedRouletteWheel`": partial(
        AlnsSelector, SegmentedRouletteWheel, decay=0.8, seg_length=100
    ),
    "`AlphaUCB`": partial(AlnsSelector, AlphaUCB, alpha=0.05),
}


def run_loop(loop: Loop, create_selector: SelectorFactory, instance_seed: int, seed: int) -> float:
    """Return the best cost of one run."""
    search, selector = loop.create_search(instance_seed, seed), create_selector(loop, seed)
    step_count, spent, best_cost = 0, 0, search.best_cost
    while spent < loop.budget:
        member = step_count % loop.member_count
        operator = selector.select(member)
        gain, accepted, work = loop.apply_operator(search, operator, member, spent / loop.budget)
        step_count, spent = step_count + 1, spent + (work if loop.budget_unit == "work" else 1)
        previous_best, best_cost = best_cost, search.best_cost if gain > 0 else best_cost
        selector.update(
            operator, Step(gain, accepted, best_cost < previous_best, work, spent / loop.budget)
        )
    return float(best_cost)
