"""The compiled loop of the memetic algorithm. It allocates nothing, unless it keeps a trace.

`search` is the memory that `Memetic` sets up: its settings, population, descent and counters.
"""

import controllers
from controllers.compilation import FloatArray, Memory, kernel
from solvers import features, trace
from solvers.arrays import count_differences, draw_pair, shuffle_array
from solvers.qap.descent import run_descent, shuffle_swaps
from solvers.qap.operators import apply_crossover, mutate_permutation
from solvers.qap.population import (
    compute_mean_cost,
    compute_mean_distance,
    compute_total_distance,
    get_permutation,
    select_survivors,
    set_counted,
)

REWARDS = ("teng", "francesca")
_TENG = 0


@kernel
def run_generations(search: Memory, controller: controllers.State, tracing: bool) -> FloatArray:
    """Run all generations; afterwards the first member is the best permutation found."""
    population, rows = search.population, trace.create_rows()
    observing = controllers.needs_features(controller)
    _initialize_population(search)
    first_mean = mean = compute_mean_cost(population)
    diversity, stall_count, restarted = _compute_diversity(population), 0, False
    for generation in range(search.generations):
        work_before, mean_before, diversity_before = search.descent.swap_count, mean, diversity
        _draw_parents(search)
        if observing:
            _update_features(search, diversity, restarted)
            controllers.observe(controller, search.features)
        operator = controllers.select(controller)
        search.uses[operator] += 1
        best = population.costs[0]
        reward = _create_offspring(search, search.crossovers[operator], observing)
        select_survivors(population, len(population.rows))
        mean, diversity = compute_mean_cost(population), _compute_diversity(population)
        # Feedback precedes the restart, whose effect is not credited to the operator.
        feedback = controllers.Feedback(
            quality=(mean_before - mean) / max(abs(first_mean), 1.0),
            diversity=diversity - diversity_before,
            gain=reward,
            work=1 + search.descent.swap_count - work_before,
            quality_level=features.compute_gap(first_mean, min(mean, first_mean)),
            diversity_level=diversity,
            progress=generation / search.generations,
        )
        controllers.update(controller, operator, feedback)
        stall_count = stall_count + 1 if mean == mean_before else 0
        restarted = (
            compute_mean_distance(population) < search.restart_distance
            or stall_count >= search.stall
        )
        if restarted:
            _restart_population(search, best, observing)
            mean = compute_mean_cost(population)
            diversity = _compute_diversity(population)
            stall_count = 0
        if tracing:
            work, best = generation + 1 + search.descent.swap_count, population.costs[0]
            rows = trace.record_step(rows, generation, operator, work, best, best, mean, diversity)
    return rows


@kernel(forceinline=True)
def _compute_diversity(population: Memory) -> float:
    return compute_mean_distance(population) / len(population.assignment_counts)


@kernel
def _initialize_population(search: Memory) -> None:
    population = search.population
    shuffle_swaps(search.descent)
    for index in range(population.size):
        shuffle_array(get_permutation(population, index), search.random)
        population.costs[index] = run_descent(search.descent, population.rows[index])
    select_survivors(population, population.size)


@kernel
def _draw_parents(search: Memory) -> None:
    parents = search.parents
    for pair in range(len(parents)):
        parents[pair, 0], parents[pair, 1] = draw_pair(search.population.size, search.random)


@kernel
def _update_features(search: Memory, diversity: float, restarted: bool) -> None:
    """Set the population features, and the parent features as means over the pairs."""
    population, state = search.population, search.features
    costs, length = population.costs[: population.size], len(population.assignment_counts)
    features.set_population(state, costs, diversity, restarted)
    features.clear_parents(state)
    for pair in range(len(search.parents)):
        first, second = search.parents[pair, 0], search.parents[pair, 1]
        features.add_parents(
            state,
            costs,
            first,
            second,
            count_differences(
                get_permutation(population, first), get_permutation(population, second)
            )
            / length,
            compute_total_distance(population, first) / length,
            compute_total_distance(population, second) / length,
            1 / len(search.parents),
        )


@kernel
def _create_offspring(search: Memory, crossover: int, observing: bool) -> float:
    """Create a locally optimal child for each pair of parents; return their mean reward."""
    population, costs = search.population, search.population.costs
    weight, total = 1 / len(search.parents), 0.0
    shuffle_swaps(search.descent)
    features.decay_offspring(search.features, 0.0)
    for pair in range(len(search.parents)):
        first, second = search.parents[pair, 0], search.parents[pair, 1]
        index = population.size + pair
        child = get_permutation(population, index)
        a = get_permutation(population, first)
        b = get_permutation(population, second)
        apply_crossover(crossover, child, a, b, search.scratch, search.random)
        if count_differences(child, a) == 0:  # Members are local optima already.
            cost = costs[first]
        elif count_differences(child, b) == 0:
            cost = costs[second]
        else:
            cost = run_descent(search.descent, population.rows[index])
        costs[index] = cost
        reward = compute_child_reward(
            search.reward, cost, min(costs[first], costs[second]), costs[0]
        )
        total += min(reward, search.reward_cap)
        if observing:
            features.add_offspring(
                search.features, cost, costs[first], costs[second], costs[0], weight
            )
    return total * weight


@kernel(forceinline=True)
def compute_child_reward(reward_type: int, cost: int, better_parent: int, best: int) -> float:
    """Return min(best / cost, 1) if `cost` < `better_parent`, else 0 (Teng et al. 2016, 3.3).

    The "francesca" reward multiplies that by the relative improvement on the better parent.
    """
    if cost >= better_parent:
        return 0.0
    cost_ratio = 1.0 - features.compute_gap(min(best, cost), cost)
    return (
        cost_ratio
        if reward_type == _TENG
        else cost_ratio * features.compute_gap(cost, better_parent)
    )


@kernel
def _restart_population(search: Memory, best: int, observing: bool) -> None:
    """Mutate and improve every member but the first; `best` is from before this generation."""
    population, new_best_count = search.population, 0
    for index in range(1, population.size):
        set_counted(population, index, False)
        mutate_permutation(
            get_permutation(population, index), search.mutation, search.scratch, search.random
        )
        population.costs[index] = run_descent(search.descent, population.rows[index])
        new_best_count += population.costs[index] < best
    select_survivors(population, population.size)
    if observing:
        child_count, state = len(search.parents), search.features
        new_best_count += round(state[features.NEW_BEST] * child_count)
        state[features.NEW_BEST] = new_best_count / (child_count + population.size - 1)
