"""The 15 state features of Teng et al. (2016), section 3.1, for any problem.

A solver keeps one array of `COUNT` floats and hands it to `controllers.observe` once the parents
are drawn. It supplies costs (lower is better) and distances as fractions of the solution's length.

- The population: `set_population`, or `replace_member` and `features[DIVERSITY]` step by step.
- The last offspring: `decay_offspring`, then `add_offspring` for each child.
- The next parents: `clear_parents`, then `add_parents` for each pair.

Weights that sum to at most 1 keep every feature in [0, 1].
"""

from controllers.compilation import Array, FloatArray, kernel

COUNT = 15
RESTART, DIVERSITY, COST_DIVERSITY = range(3)
NEW_BEST, IMPROVING, WORSENING, EQUAL, IMPROVEMENT, DETERIORATION = range(3, 9)
PARENT_DISTANCE, PARENT_GAP, BETTER_DISTANCE, WORSE_DISTANCE, BETTER_GAP, WORSE_GAP = range(9, 15)


@kernel(forceinline=True, error_model="numpy")
def compute_gap(a: float, b: float) -> float:
    """Return |a − b| / max(a, b), extended to zero and negative costs so that it is in [0, 1]."""
    difference = abs(float(a) - float(b))
    return difference / max(abs(float(a)), abs(float(b)), difference, 1e-300)


@kernel
def set_population(features: FloatArray, costs: Array, diversity: float, restarted: bool) -> None:
    """Recompute the population features, in O(P²)."""
    total = 0.0
    for member in range(1, len(costs)):
        total += _sum_gaps(costs[:member], costs[member])
    features[RESTART] = restarted
    features[DIVERSITY] = diversity
    features[COST_DIVERSITY] = total / _count_pairs(len(costs))


@kernel
def replace_member(features: FloatArray, costs: Array, old_cost: float, new_cost: float) -> None:
    """Update the features after one replacement, in O(P); `costs` already holds `new_cost`."""
    if old_cost != new_cost:
        change = (
            _sum_gaps(costs, new_cost)
            - _sum_gaps(costs, old_cost)
            + compute_gap(old_cost, new_cost)
        )
        _add_clipped(features, COST_DIVERSITY, change / _count_pairs(len(costs)))


@kernel(forceinline=True)
def decay_offspring(features: FloatArray, factor: float) -> None:
    """Scale the offspring features by `factor`: 0 resets them, 1 − weight gives a running mean."""
    for index in range(NEW_BEST, PARENT_DISTANCE):
        features[index] *= factor


@kernel
def add_offspring(
    features: FloatArray, cost: float, first: float, second: float, best: float, weight: float
) -> None:
    """Add a child of `cost`, given its parents' costs and the `best` cost before it was created."""
    better, worse = min(first, second), max(first, second)
    if cost < best:
        _add_clipped(features, NEW_BEST, weight)
    if cost < better:
        _add_clipped(features, IMPROVING, weight)
        _add_clipped(features, IMPROVEMENT, weight * _compute_fraction(better - cost, better))
    elif cost > worse:
        _add_clipped(features, WORSENING, weight)
        _add_clipped(features, DETERIORATION, weight * _compute_fraction(cost - worse, worse))
    else:
        _add_clipped(features, EQUAL, weight)


@kernel(forceinline=True)
def clear_parents(features: FloatArray) -> None:
    for index in range(PARENT_DISTANCE, COUNT):
        features[index] = 0.0


@kernel
def add_parents(
    features: FloatArray,
    costs: Array,
    first: int,
    second: int,
    distance: float,
    first_total: float,
    second_total: float,
    weight: float,
) -> None:
    """Add the distinct members `first` and `second` as parents, in O(P).

    `distance` is the distance between them; each total is the sum of that parent's distances to all
    members.
    """
    better, worse = costs[first], costs[second]
    better_total, worse_total = first_total, second_total
    if worse < better:
        better, worse, better_total, worse_total = worse, better, worse_total, better_total
    parent_gap = compute_gap(better, worse)
    _add_clipped(features, PARENT_DISTANCE, weight * distance)
    _add_clipped(features, PARENT_GAP, weight * parent_gap)
    if len(costs) > 2:
        per_other = weight / (len(costs) - 2)
        _add_clipped(features, BETTER_DISTANCE, per_other * (better_total - distance))
        _add_clipped(features, WORSE_DISTANCE, per_other * (worse_total - distance))
        _add_clipped(features, BETTER_GAP, per_other * (_sum_gaps(costs, better) - parent_gap))
        _add_clipped(features, WORSE_GAP, per_other * (_sum_gaps(costs, worse) - parent_gap))


@kernel(fastmath={"reassoc", "nnan", "nsz"})  # so that the sum is vectorised; costs are finite
def _sum_gaps(costs: Array, cost: float) -> float:
    total = 0.0
    for member in range(len(costs)):
        total += compute_gap(costs[member], cost)
    return total


@kernel(forceinline=True)
def _compute_fraction(amount: float, base: float) -> float:
    """Return a positive `amount` as a fraction of `base`, at most 1."""
    return amount / max(abs(base), amount)


@kernel(forceinline=True)
def _count_pairs(size: int) -> int:
    return max(size * (size - 1) // 2, 1)


@kernel(forceinline=True)
def _add_clipped(features: FloatArray, index: int, amount: float) -> None:
    """Add `amount` to a feature, clipping to [0, 1] against rounding errors."""
    features[index] = min(max(features[index] + amount, 0.0), 1.0)
