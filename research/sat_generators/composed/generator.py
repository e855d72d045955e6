"""Sample the components of a constraint model, and build it within the size limits."""

import math
from collections.abc import Callable, Iterator
from itertools import islice
from random import Random

from research.sat_generators.composed import logic, relations
from research.sat_generators.composed.model import Model, Sort, sample_layout
from research.sat_generators.encoding import DOMAIN_STYLES
from research.sat_generators.sampling import sample_log_uniform
from solvers import sat

ConstraintGenerator = Callable[[Model, Random], Iterator[float]]

MAX_VARIABLES, MAX_CLAUSES = 9000, 60_000
PILOT_POSITION_COUNT = 24

LITERAL_CONSTRAINTS = (
    *(logic.add_cardinalities, logic.add_cardinalities, logic.add_gate_trees, logic.add_parities),
    *(logic.add_planning_steps, logic.add_flows, logic.add_orderings, logic.add_random_clauses),
)
DOMAIN_CONSTRAINTS = (
    *(relations.add_conflicts, relations.add_supports, relations.add_all_different),
    *(relations.add_distances, relations.add_functions, relations.add_lookups),
)
# These yield finitely many constraints, so they only supplement another generator.
SIDE_CONSTRAINTS = (relations.add_unary_constraints, logic.add_global_bound)
LATIN_CONSTRAINTS = (relations.add_latin_squares,) * 3


def generate_composed_formula(rng: Random) -> sat.Formula:
    """Sample a constraint model and its encoding, with about 400 to 7,000 variables.

    About 85% of the results are a `PlantedFormula`. The constraints of the others are planted
    around conflicting solutions.
    """
    target_variables, is_planted = sample_log_uniform(rng, 400, 7000), rng.random() < 0.85
    while True:
        model_seed = rng.getrandbits(64)
        # A small pilot model estimates the variables and clauses per position for this seed.
        pilot = _build_model(model_seed, PILOT_POSITION_COUNT, is_planted=is_planted)
        scale_factor = target_variables / len(pilot.solution)
        max_clauses = min(30 * target_variables, 0.75 * MAX_CLAUSES)
        if scale_factor < 0.8 or scale_factor * len(pilot.clauses) > max_clauses:
            continue
        model = _build_model(
            model_seed, round(scale_factor * PILOT_POSITION_COUNT), is_planted=is_planted
        )
        if 350 <= len(model.solution) <= MAX_VARIABLES and len(model.clauses) <= MAX_CLAUSES:
            return model.build_planted_formula() if is_planted else model.build_formula()


def _build_model(model_seed: int, position_count: int, *, is_planted: bool) -> Model:
    """Build the model of `model_seed`. Draws from `shape_rng` do not depend on `position_count`."""
    shape_rng, rng = Random(model_seed), Random(model_seed + 1)
    sorts = [Sort.sample_sort(shape_rng) for _ in range(shape_rng.choice([1, 1, 2, 2, 3]))]
    model = Model(rng, sorts, position_count, sample_layout(Random(model_seed + 2), position_count))
    # Constraint bits per bit of the unknowns. It exceeds 1 because constraints overlap.
    constraint_ratio = shape_rng.uniform(1.2, 2.3)
    weights = [shape_rng.uniform(0.3, 1) for _ in range(shape_rng.randint(len(sorts), 4))]
    side_flags = [i >= len(sorts) and shape_rng.random() < 0.35 for i in range(len(weights))]
    for i, (weight, is_side) in enumerate(zip(weights, side_flags, strict=True)):
        model.sort_index, model.mixing_probability = i % len(sorts), shape_rng.uniform(0.2, 0.7)
        total_weight = sum(
            weights[j]
            for j in range(model.sort_index, len(weights), len(sorts))
            if not side_flags[j]
        )
        bits = (
            constraint_ratio * position_count * math.log2(model.sort.size) * weight / total_weight
        )
        add_constraints = shape_rng.choice(_get_constraint_generators(model.sort, is_side=is_side))
        constraints = add_constraints(model, Random(shape_rng.random()))
        if not is_side and shape_rng.random() < 0.15:
            constraints = _guard_constraints(model, constraints)
        if is_planted or is_side:
            _consume_constraints(model, constraints, math.inf if is_side else bits)
        else:
            _consume_constraints(model, constraints, bits / 2)
            model.perturb_solution(shape_rng.uniform(0.03, 0.3))
            _consume_constraints(model, constraints, bits * 0.7)
    model.clauses += model.definitions.clauses
    return model


def _get_constraint_generators(sort: Sort, *, is_side: bool) -> tuple[ConstraintGenerator, ...]:
    """Return the generators that apply to `sort`, repeated in proportion to their probability."""
    if is_side:
        return SIDE_CONSTRAINTS + (LATIN_CONSTRAINTS if sort.style in DOMAIN_STYLES else ())
    return LITERAL_CONSTRAINTS if sort.size == 2 else LITERAL_CONSTRAINTS + 3 * DOMAIN_CONSTRAINTS


def _consume_constraints(model: Model, constraints: Iterator[float], remaining_bits: float) -> None:
    for removed_bits in islice(constraints, 100 * model.position_count):
        remaining_bits -= removed_bits
        if remaining_bits <= 0 or len(model.clauses) > MAX_CLAUSES:
            return


def _guard_constraints(model: Model, constraints: Iterator[float]) -> Iterator[float]:
    """Guard each of `constraints` with a selector that either of two trigger literals implies."""
    start = len(model.clauses)
    for removed_bits in constraints:
        triggers = model.sample_literals(2)
        selector = model.add_variable(model.count_true(triggers) > 0)
        for clause in model.clauses[start:]:
            clause.append(-selector)
        model.clauses += [[-trigger, selector] for trigger in triggers]
        yield 0.6 * removed_bits
        start = len(model.clauses)
