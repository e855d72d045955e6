"""The policy's features: statistics of the feedback so far, scaled to about unit magnitude.

The inputs describe the run, the history of each operator and perturbation, the member in focus and
its mate. The trained weights depend on every formula here.
"""

from collections.abc import Sequence

import numpy as np

from controllers.compilation import Float32Array, Memory, inline_kernel
from controllers.parts import Search
from controllers.rules.perturbations import NO_PERTURBATION
from solvers.sat.policy import layout
from solvers.sat.policy.budget_statistics import (
    ACTIVITY_SIZE,
    create_budget_statistics,
    write_budget_inputs,
)
from solvers.sat.policy.layout import append_inputs, apply_log_scale, apply_softsign

_INITIAL_COST = 1e12  # a member's cost before its first step
REFERENCE_WORK = 10.0  # per step; below this, selection takes longer than the search


def get_input_sizes(n_operators: int) -> tuple[int, int]:
    """Return the numbers of inputs that `write_history_inputs` and `write_step_inputs` write."""
    history_size = (
        layout.OPERATOR_SIZE * n_operators + layout.PERTURBATION_SIZE * layout.N_PERTURBATIONS
    )
    history_size += ACTIVITY_SIZE * (n_operators + layout.N_PERTURBATIONS + layout.N_STAGES)
    return (
        history_size,
        layout.RUN_SIZE + layout.LAST_USE + 3 * n_operators + layout.PERTURBATION,
    )


def create_features(roles: Sequence[int], n_members: int) -> Memory:
    run = np.zeros(layout.RUN_SIZE, np.float32)
    run[layout.BIAS], run[layout.POPULATION] = 1, apply_log_scale(float(n_members), 3.0)
    return Memory(
        roles=np.array(roles),
        run=run,
        operators=np.zeros(len(roles) * layout.OPERATOR_SIZE, np.float32),
        operator_uses=np.zeros(len(roles)),
        perturbations=np.zeros(layout.N_PERTURBATIONS * layout.PERTURBATION_SIZE, np.float32),
        perturbation_uses=np.zeros(layout.N_PERTURBATIONS),
        budget_statistics=create_budget_statistics(
            len(roles) + layout.N_PERTURBATIONS + layout.N_STAGES
        ),
        members=np.zeros((n_members, layout.LAST_USE + 3 * len(roles)), np.float32),
        progress=0.0,
        best_cost=_INITIAL_COST / 2,
        progress_at_best=0.0,
        recent_gains=0.0,
        recent_work=REFERENCE_WORK,
        n_best=0,
        n_perturbed=0,
        total_cost=_INITIAL_COST * n_members,
        # Each member's cost: current, before its last perturbation, and lowest so far.
        costs=np.full(n_members, _INITIAL_COST),
        baseline_costs=np.full(n_members, _INITIAL_COST),
        best_costs=np.full(n_members, _INITIAL_COST),
        steps_since_best=np.zeros(n_members),
        last_perturbations=np.full(n_members, NO_PERTURBATION),
        neutral_steps=np.zeros(n_members),  # consecutive steps with unchanged cost
        # Budget used since its last perturbation began, and local search steps since it ended.
        budget_fractions=np.zeros(n_members),
        search_steps=np.full(n_members, layout.REPAIR_STEPS),
        # Signed and absolute sums of diversity changes since its last perturbation began.
        net_diversity_changes=np.zeros(n_members),
        total_diversity_changes=np.zeros(n_members),
    )


@inline_kernel
def write_history_inputs(features: Memory, inputs: Float32Array) -> None:
    end = append_inputs(
        inputs, append_inputs(inputs, 0, features.operators), features.perturbations
    )
    write_budget_inputs(features.budget_statistics, features.progress, inputs[end:])


@inline_kernel
def write_step_inputs(features: Memory, search: Search, inputs: Float32Array) -> None:
    order = np.sign(features.costs[search.member] - features.costs[search.mate])
    features.run[layout.PARENT_ORDER], features.run[layout.PARENTS_TIED] = order, order == 0
    _update_gaps(features, search.member)
    _update_gaps(features, search.mate)
    end = append_inputs(inputs, 0, features.run)
    end = append_inputs(inputs, end, features.members[search.member])
    append_inputs(inputs, end, features.members[search.mate][: layout.PERTURBATION])


@inline_kernel
def _update_gaps(features: Memory, member: int) -> None:
    row, best_cost = features.members[member], features.best_cost
    gap = features.costs[member] - best_cost
    row[layout.GAP_FINE] = apply_softsign(gap, 2.0)
    row[layout.GAP_MEDIUM] = apply_softsign(gap, 0.15 * best_cost + 1.0)
    row[layout.GAP_COARSE] = apply_softsign(gap, 2.0 * best_cost + 2.0)
    row[layout.IS_BEST] = gap == 0.0
    row[layout.BASELINE_GAP] = apply_softsign(
        features.baseline_costs[member] - best_cost, 0.05 * best_cost + 2.0
    )
