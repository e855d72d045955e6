"""Update of the policy's features after a step. The trained weights depend on each formula."""

from controllers.compilation import Memory, inline_kernel
from controllers.feedback import Feedback
from controllers.parts import Search
from controllers.rules.perturbations import NO_PERTURBATION, append_role
from controllers.rules.roles import LOCAL_SEARCH
from solvers.sat.policy import layout
from solvers.sat.policy.budget_statistics import compute_relative_gain, record_activity
from solvers.sat.policy.features import REFERENCE_WORK
from solvers.sat.policy.layout import DENORMAL_GUARD, apply_log_scale, apply_softsign, update_mean

_TREND_HORIZON = 0.1  # as a fraction of the budget


@inline_kernel
def update_features(features: Memory, search: Search, operator: int, feedback: Feedback) -> None:
    """Update `features` after a step. A step without flips only marks `operator` as idle."""
    member, previous_cost = search.member, features.costs[search.member]
    budget_fraction = feedback.progress - features.progress
    _update_run(features, search, feedback, budget_fraction)
    if feedback.work <= 1.0:
        features.members[member, layout.IDLE + 3 * operator] = 1.0
        return
    _update_perturbation(
        features, member, features.roles[operator], previous_cost, feedback.diversity
    )
    _update_budget_statistics(features, member, operator, previous_cost, budget_fraction)
    _update_member(features, member, operator, previous_cost, feedback)
    _update_operator(features, member, operator, previous_cost, budget_fraction)
    run, best_cost = features.run, features.best_cost
    run[layout.DIVERSITY] = apply_log_scale(feedback.diversity_level, 0.05)
    run[layout.MEAN_GAP] = apply_softsign(
        features.total_cost / search.n_members - best_cost, 0.3 * best_cost + 1.0
    )
    run[layout.PERTURBED_FRACTION] = features.n_perturbed / search.n_members


@inline_kernel
def _update_run(
    features: Memory, search: Search, feedback: Feedback, budget_fraction: float
) -> None:
    run, cost, progress = features.run, feedback.cost, feedback.progress
    previous_cost, features.costs[search.member] = features.costs[search.member], cost
    features.progress = progress
    features.total_cost += cost - previous_cost
    features.n_best += (cost == features.best_cost) - (previous_cost == features.best_cost)
    features.recent_gains *= max(1.0 - budget_fraction / _TREND_HORIZON, 0.0)
    if cost < features.best_cost:
        features.recent_gains += apply_softsign(features.best_cost - cost, cost + 1.0)
        features.best_cost, features.n_best, features.progress_at_best = cost, 1, progress
        run[layout.BEST_COST] = apply_log_scale(cost + 1.0, 20.0)
        run[layout.QUALITY] = apply_log_scale(1.0 - feedback.quality_level, 0.005)
    run[layout.PROGRESS] = 2.0 * progress - 1.0
    run[layout.REMAINING_BUDGET] = apply_softsign(1.0 - progress, 0.03)
    run[layout.IS_STEP_BUDGET] = abs(budget_fraction * search.step - progress) < 1e-6 * progress
    run[layout.STAGNATION] = apply_softsign(progress - features.progress_at_best, 0.05)
    run[layout.TREND] = apply_softsign(features.recent_gains + DENORMAL_GUARD, 0.2)
    features.recent_work += 0.05 * (feedback.work - features.recent_work)
    run[layout.STEP_RATE] = 2.0 - 2.0 * apply_softsign(features.recent_work, REFERENCE_WORK)
    run[layout.BEST_FRACTION] = features.n_best / search.n_members


@inline_kernel
def _update_perturbation(
    features: Memory, member: int, role: int, previous_cost: float, diversity_change: float
) -> None:
    row, perturbs = features.members[member], role != LOCAL_SEARCH
    if perturbs and not row[layout.IS_PERTURBED]:
        _record_perturbation_outcome(features, member, previous_cost)
        features.last_perturbations[member] = NO_PERTURBATION
        features.baseline_costs[member] = previous_cost
        features.net_diversity_changes[member] = features.total_diversity_changes[
            member
        ] = features.budget_fractions[member] = 0.0
    if perturbs:
        features.last_perturbations[member] = perturbation = append_role(
            features.last_perturbations[member], role
        )
        for other in range(layout.N_PERTURBATIONS):
            row[layout.PERTURBATION + other] = other == perturbation - layout.FIRST_PERTURBATION
    features.search_steps[member] = 0 if perturbs else features.search_steps[member] + 1
    features.n_perturbed += perturbs - (row[layout.IS_PERTURBED] > 0.0)
    features.net_diversity_changes[member] += diversity_change
    features.total_diversity_changes[member] += abs(diversity_change)
    total_change = features.total_diversity_changes[member] + DENORMAL_GUARD
    row[layout.DRIFT] = abs(features.net_diversity_changes[member]) / total_change
    row[layout.IS_PERTURBED] = perturbs
    row[layout.SEARCH_LENGTH] = 0.0 if perturbs else 0.7 * row[layout.SEARCH_LENGTH] + 0.3


@inline_kernel
def _record_perturbation_outcome(features: Memory, member: int, cost: float) -> None:
    """Record the member's last perturbation, whose subsequent local search ended at `cost`."""
    perturbation = features.last_perturbations[member] - layout.FIRST_PERTURBATION
    if perturbation < 0:
        return
    features.perturbation_uses[perturbation] += 1.0
    means = features.perturbations[perturbation * layout.PERTURBATION_SIZE :]
    uses = features.perturbation_uses[perturbation] + 2.0
    change, drift = cost - features.baseline_costs[member], features.members[member, layout.DRIFT]
    update_mean(means, layout.BETTER_RATE, uses, 2.0 * (change < 0))
    update_mean(means, layout.WORSE_RATE, uses, 2.0 * (change > 0))
    update_mean(means, layout.MEAN_DRIFT, uses, 2.0 * apply_softsign(drift, 0.1))
    update_mean(means, layout.REVERTED_RATE, uses, 2.0 * ((change == 0) & (drift < 1e-6)))
    update_mean(
        means,
        layout.MEAN_COST_CHANGE,
        uses,
        2.0 * apply_softsign(change, 0.1 * features.best_cost + 1.0),
    )
    update_mean(means, layout.DURATION, uses - 2.0, 2.0 * features.members[member, layout.AGE])
    means[layout.CONFIDENCE] = apply_softsign(uses - 2.0, 8.0)
    update_mean(
        features.run,
        layout.LOCAL_OPTIMUM_GAP,
        15.0,
        2.0 * apply_softsign(cost - features.best_cost, 3.0),
    )


@inline_kernel
def _update_budget_statistics(
    features: Memory, member: int, operator: int, previous_cost: float, budget_fraction: float
) -> None:
    cost, search_steps = features.costs[member], features.search_steps[member]
    improvement = compute_relative_gain(min(previous_cost, features.baseline_costs[member]), cost)
    best_improvement = compute_relative_gain(features.best_costs[member], cost)
    stage = (
        layout.N_PERTURBATIONS
        + (search_steps > layout.LONG_SEARCH_STEPS)
        + (search_steps > layout.VERY_LONG_SEARCH_STEPS)
    )
    perturbation = features.last_perturbations[member] - layout.FIRST_PERTURBATION
    activity = stage if search_steps > layout.REPAIR_STEPS else perturbation
    record_activity(
        features.budget_statistics, operator, budget_fraction, improvement, best_improvement
    )
    record_activity(
        features.budget_statistics,
        len(features.roles) + activity,
        budget_fraction,
        improvement,
        best_improvement,
    )
    features.budget_fractions[member] += budget_fraction


@inline_kernel
def _update_member(
    features: Memory, member: int, operator: int, previous_cost: float, feedback: Feedback
) -> None:
    row, cost = features.members[member], feedback.cost
    for other in range(len(features.roles)):
        last, earlier = layout.LAST_USE + 3 * other, layout.EARLIER_USE + 3 * other
        row[earlier] = 0.5 * (row[earlier] + row[last]) + DENORMAL_GUARD
        row[last], row[layout.IDLE + 3 * other] = other == operator, 0.0
    features.steps_since_best[member] += 1.0
    if cost < features.best_costs[member]:
        features.best_costs[member], features.steps_since_best[member] = cost, 0.0
    features.neutral_steps[member] = (features.neutral_steps[member] + 1.0) * (
        cost == previous_cost
    )
    row[layout.STALL] = 2.0 * apply_softsign(features.neutral_steps[member], 5.0)
    row[layout.OWN_BEST_GAP] = apply_softsign(cost - features.best_costs[member], 2.0)
    row[layout.AGE] = apply_softsign(features.budget_fractions[member], 0.005)
    row[layout.COST_CHANGE] = apply_softsign(cost - previous_cost, 1.0)
    row[layout.BASELINE_CHANGE] = apply_softsign(cost - features.baseline_costs[member], 2.0)
    row[layout.STALENESS] = apply_softsign(features.steps_since_best[member], 20.0)
    row[layout.WORK] = apply_log_scale(feedback.work, features.best_cost + 1.0)


@inline_kernel
def _update_operator(
    features: Memory, member: int, operator: int, previous_cost: float, budget_fraction: float
) -> None:
    features.operator_uses[operator] += 1.0
    means = features.operators[operator * layout.OPERATOR_SIZE :]
    uses, cost = features.operator_uses[operator], features.costs[member]
    update_mean(means, layout.BUDGET, uses, apply_log_scale(budget_fraction, 3e-4))
    update_mean(means, layout.MEAN_WORK, uses, features.members[member, layout.WORK])
    update_mean(
        means,
        layout.IMPROVEMENT_RATE,
        uses,
        2.0 * (cost < min(previous_cost, features.baseline_costs[member])),
    )
    update_mean(means, layout.NEUTRAL_RATE, uses, 1.0 * (cost == previous_cost))
    update_mean(
        means,
        layout.COST_INCREASE,
        uses,
        2.0 * (cost - previous_cost) / (cost + previous_cost + 2.0),
    )
