"""A rule for unknown operators: iterated local search if losses are kept, else choice by yield."""

from dataclasses import asdict, dataclass

import numpy as np

from controllers import rng
from controllers.checks import check_real
from controllers.compilation import Memory, kernel
from controllers.feedback import Feedback
from controllers.parts import Rule, Search
from controllers.rng import sample_weighted, sample_with_exploration
from controllers.rules import perturbations, roles, yields
from controllers.rules.perturbations import NO_PERTURBATION
from controllers.rules.roles import DENORMAL_GUARD, DIVERSIFICATION, LOCAL_SEARCH, MERGE, REPAIR

_PERTURBED, _SEARCHING, _STALLED = range(3)  # perturbed: not yet repaired
# A merge may modify any member, so no perturbation starts while more than this fraction of the
# members is perturbed.
_MAX_PERTURBED_FRACTION = 0.25
_MAX_WAIT_STEPS = 5  # per member
_WORK_ADAPTATION = 0.05
_TOLERANCE_FACTOR = 1.0 + 1e-9  # for rounding errors in sums that should cancel
_FRACTION_SETTINGS = ("adaptation", "kick_adaptation", "exploration", "yield_exploration")
_LOWER_BOUNDS = {"early_caution": -10, "late_caution": -10, "optimism": 0.01, "yield_horizon": 0.1}


@dataclass(frozen=True, kw_only=True)
class ClimbAndKick(Rule):
    """Iterated local search that learns which operators search, perturb and repair.

    An arm's weight in a role is exp(score), with the scores

    - merit: gain_power·ln G + quality_weight·Q − loss_weight·L + diversity_weight·min(D, 0)
    - local search: merit + (1 − L)⁴ · thoroughness·min(E, 0.3)
    - repair: merit + (1 − L)⁴ · (repair_weight·R − thrift·E)
    - diversification: loss_power·ln L' + contrast·S
    - merge: loss_power·ln L' − contrast·S − drain_power·ln(1 + 50·U)

    G, Q and D are the arm's mean reward and changes of quality and diversity, each measured as
    x / (|x| + typical |x|). L is how often it loses quality, E its mean w / (w + mean w) for work
    w, and R the fraction of a perturbation's quality loss that it recovers. Over the perturbations
    that it starts, L' is how often it loses, S the mean sign of its change of diversity, and U the
    fraction of the diversity that it changes.

    A perturbation is one or two merge or diversification steps. It succeeds if the member's quality
    rises, or if a local search step after the repair gains. With the rates s of success and l of
    ending up worse, its weight is odds · s^success_power / (1 + 5·l)^caution.

    Roles need a search that keeps its losses. The evidence is a loss that changes the diversity,
    or an arm that loses three times in four while the gains are at least half of the losses.
    Without it, an arm's weight is 1 / (1 + (0.9 / Y)^yield_power). Y is its credit per unit of
    budget, relative to that of all arms. A reward r earns 2r / (r + typical r). The budget is the
    work, unless `progress` rises equally with every step.

    Parameters
    ----------
    gain_power, quality_weight, loss_weight, diversity_weight, thoroughness, thrift, repair_weight
        See the local search and repair scores.
    leniency
        D starts with this many zeros, so that a few negative samples do not exclude an arm.
    loss_power, contrast, drain_power
        See the diversification and merge scores.
    adaptation
        The minimum weight of a new measurement in an arm's means.
    sharpening
        With K arms, the scores are multiplied by (ln K / ln 6)^sharpening.
    exploration
        The fraction of choices that is spread evenly.
    patience
        A step that changes nothing ends the local search with probability
        w / (w + patience·mean w), because a cheap step is weak evidence of a local optimum.
    scatter, merge_merge, merge_scatter, scatter_scatter
        The odds of these perturbations against a single merge; "scatter" is diversification.
    optimism, success_power
        The initial value of s, and its power.
    early_caution, late_caution
        The exponent caution is interpolated linearly between them as the budget is spent.
    kick_adaptation
        The minimum weight of a new outcome in s and l.
    yield_power, yield_exploration
        See the weight by yield; the fraction of such choices that is spread evenly.
    yield_horizon
        The sums behind Y decay by 1/e over this many credited steps per arm.
    near_miss_credit
        The credit of a loss that is smaller than two typical gains.
    """

    gain_power: float = 2.3
    quality_weight: float = 3.7
    loss_weight: float = 10.0
    diversity_weight: float = 53.0
    leniency: float = 21.0
    thoroughness: float = 40.0
    thrift: float = 21.0
    repair_weight: float = 17.0
    loss_power: float = 5.1
    contrast: float = 12.0
    drain_power: float = 6.4
    adaptation: float = 0.025
    sharpening: float = 1.4
    exploration: float = 0.001
    patience: float = 0.16
    scatter: float = 1.3
    merge_merge: float = 2.7
    merge_scatter: float = 0.05
    scatter_scatter: float = 0.05
    optimism: float = 2.2
    success_power: float = 3.6
    early_caution: float = -1.7
    late_caution: float = 3.2
    kick_adaptation: float = 0.27
    yield_power: float = 6.0
    yield_exploration: float = 0.05
    yield_horizon: float = 10.0
    near_miss_credit: float = 0.5
    needs_diversity = True

    def __post_init__(self) -> None:
        for name, value in asdict(self).items():
            check_real(
                name, value, _LOWER_BOUNDS.get(name, 0), 1 if name in _FRACTION_SETTINGS else 100
            )

    def memory(self, search: Search) -> Memory:
        settings = {name: float(value) for name, value in vars(self).items()}
        member_count = search.n_members
        return Memory(
            roles=roles.create_statistics(search.n_arms, settings),
            perturbations=perturbations.create_statistics(settings),
            yields=yields.create_statistics(search.n_arms, settings),
            keeps_losses=False,
            exploration=settings["exploration"],
            patience=settings["patience"],
            mean_work=0.0,
            # The role and the planned perturbation of the last selection.
            role=LOCAL_SEARCH,
            planned=NO_PERTURBATION,
            # Each member's state, and its last perturbation: planned, applied, and the outcome.
            n_perturbed=member_count,
            wait_steps=0,
            states=np.full(member_count, _PERTURBED),
            plans=np.full(member_count, NO_PERTURBATION),
            applied=np.full(member_count, NO_PERTURBATION),
            quality_lost=np.zeros(member_count),
            quality_gained=np.zeros(member_count),
            improved=np.zeros(member_count, np.bool_),
        )

    @staticmethod
    @kernel
    def select(memory: Memory, search: Search) -> int:
        if memory.yields.is_in_use:
            wheel, exploration = memory.yields.wheel, memory.yields.yield_exploration
            return sample_with_exploration(wheel, search.n_arms, exploration, search.random)
        member, role = search.member, LOCAL_SEARCH
        if memory.states[member] == _PERTURBED and memory.applied[member] != NO_PERTURBATION:
            memory.planned = memory.plans[member]
            role = perturbations.get_next_role(memory.planned, memory.applied[member])
        elif memory.states[member] == _STALLED:
            role = REPAIR  # the cheapest way to wait
            if memory.n_perturbed <= _MAX_PERTURBED_FRACTION * search.n_members:
                memory.planned = sample_weighted(memory.perturbations.wheel, search.random)
                role = perturbations.get_next_role(memory.planned, NO_PERTURBATION)
        memory.role = role
        wheel = memory.roles.wheels[role]
        return sample_with_exploration(wheel, search.n_arms, memory.exploration, search.random)

    @staticmethod
    @kernel(error_model="numpy")
    def update(memory: Memory, search: Search, arm: int, reward: float, feedback: Feedback) -> None:
        if not memory.yields.is_in_use:
            _update_iterated_search(memory, search, arm, reward, feedback)
        if memory.keeps_losses:
            return
        if feedback.quality < 0.0 and feedback.diversity != 0.0:  # a rejection changes nothing
            memory.keeps_losses, memory.yields.is_in_use = True, False
        else:
            yields.record_step(memory.yields, arm, reward, feedback)

    @staticmethod
    @kernel
    def forget(memory: Memory, search: Search, arm: int) -> None:
        roles.reset_arm(memory.roles, arm)
        yields.reset_arm(memory.yields, arm)


@kernel(forceinline=True, error_model="numpy")
def _update_iterated_search(
    memory: Memory, search: Search, arm: int, reward: float, feedback: Feedback
) -> None:
    member = search.member
    if memory.role == REPAIR and memory.states[member] == _STALLED and feedback.quality == 0.0:
        _record_wait_step(memory)  # a waiting step carries no information about the operator
        return
    work = max(feedback.work, DENORMAL_GUARD)
    rate = _WORK_ADAPTATION if memory.mean_work > 0.0 else 1.0
    memory.mean_work += rate * (work - memory.mean_work)
    _update_roles(memory, member, arm, reward, feedback, work / (work + memory.mean_work))
    if memory.role in (MERGE, DIVERSIFICATION):
        _handle_perturbation_step(memory, member, feedback.progress)
    else:
        _handle_search_step(memory, search, feedback.quality, work)
    memory.quality_lost[member] += max(-feedback.quality, 0.0)
    memory.quality_gained[member] += max(feedback.quality, 0.0)


@kernel(forceinline=True)
def _record_wait_step(memory: Memory) -> None:
    """Count a waiting step; on timeout clear perturbed members, which may never be chosen again."""
    memory.wait_steps += 1
    if memory.wait_steps >= _MAX_WAIT_STEPS * len(memory.states):
        memory.n_perturbed = memory.wait_steps = 0
        for member in range(len(memory.states)):
            memory.states[member] = max(memory.states[member], _SEARCHING)


@kernel(forceinline=True, error_model="numpy")
def _update_roles(
    memory: Memory, member: int, arm: int, reward: float, feedback: Feedback, relative_work: float
) -> None:
    perturbed = memory.states[member] == _PERTURBED
    quality_deficit = (
        max(memory.quality_lost[member] - memory.quality_gained[member], 0.0) if perturbed else 0.0
    )
    starts_perturbation = not perturbed and memory.role in (MERGE, DIVERSIFICATION)
    roles.record_use(memory.roles, arm, reward, feedback, quality_deficit)
    if not perturbed:
        roles.record_work(memory.roles, arm, relative_work)
    if starts_perturbation:
        roles.record_perturbation(memory.roles, arm, feedback)
    roles.update_weights(memory.roles, arm, starts_perturbation)


@kernel(forceinline=True, error_model="numpy")
def _handle_perturbation_step(memory: Memory, member: int, progress: float) -> None:
    if memory.states[member] != _PERTURBED:
        _record_last_perturbation(memory, member, progress)
        memory.n_perturbed, memory.wait_steps = memory.n_perturbed + 1, 0
        memory.states[member] = _PERTURBED
        memory.plans[member], memory.applied[member] = memory.planned, NO_PERTURBATION
        memory.quality_lost[member] = 0.0
        memory.quality_gained[member] = 0.0
        memory.improved[member] = False
    memory.applied[member] = perturbations.append_role(memory.applied[member], memory.role)


@kernel(forceinline=True, error_model="numpy")
def _record_last_perturbation(memory: Memory, member: int, progress: float) -> None:
    if memory.applied[member] != NO_PERTURBATION:
        quality_lost, quality_gained = memory.quality_lost[member], memory.quality_gained[member]
        succeeded = memory.improved[member] or quality_gained > quality_lost * _TOLERANCE_FACTOR
        perturbations.record_outcome(
            memory.perturbations,
            memory.applied[member],
            succeeded,
            quality_lost > quality_gained * _TOLERANCE_FACTOR,
            progress,
        )


@kernel(forceinline=True, error_model="numpy")
def _handle_search_step(memory: Memory, search: Search, quality: float, work: float) -> None:
    member = search.member
    if memory.states[member] == _PERTURBED:
        memory.n_perturbed -= 1
    elif quality > 0.0:
        memory.improved[member] = True
    stall_probability = work / (work + memory.patience * memory.mean_work)
    is_conclusive = memory.role == REPAIR or rng.uniform(search.random) < stall_probability
    memory.states[member] = _STALLED if quality == 0.0 and is_conclusive else _SEARCHING
