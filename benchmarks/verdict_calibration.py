"""Measure the error rate, coverage and power of the test-set verdict on simulated costs."""

import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

import click
import numpy as np
from scipy import special

from racing.analysis.differences import MIN_INSTANCES
from racing.analysis.validation import summarize_validation
from racing.numerics import Floats
from racing.objectives import Mean, MeanRank, Objective, RelativeMean
from racing.runs import Outcome, Status
from racing.validation import Validation, ValidationRuns

MAX_FALSE_POSITIVE_RATE = 0.06
MIN_COVERAGE = 0.9
MIN_POWER_RATIO = 0.8

_DEFAULT_TEST_RUNS = 10

Shape = tuple[int, int, int]  # repetitions, instances, seeds
Sampler = Callable[[np.random.Generator, Shape], Floats]


def sample_gaussian(rng: np.random.Generator, shape: Shape) -> Floats:
    return rng.normal(size=shape)


def sample_log_normal(rng: np.random.Generator, shape: Shape) -> Floats:
    """Sample with sigma = 1 and mean 1."""
    return rng.lognormal(-0.5, 1, shape)


def sample_constant(rng: np.random.Generator, shape: Shape) -> Floats:
    return np.ones(shape)


def sample_ties(rng: np.random.Generator, shape: Shape) -> Floats:
    return rng.integers(0, 3, shape).astype(float)


def sample_near_one(rng: np.random.Generator, shape: Shape) -> Floats:
    return rng.normal(1, 0.05, shape)


class Scenario(NamedTuple):
    """The distributions of the winner's and the default's costs.

    Attributes
    ----------
    factor, shift
        Applied to the winner's costs.
    max_scale
        Each instance has a log-uniform scale between 1 and this.
    """

    winner: Sampler
    default: Sampler
    factor: float = 1
    shift: float = 0
    max_scale: float = 1
    failure_rate: float = 0
    ignores_seed: bool = False
    objective: Objective = Mean()


class Rates(NamedTuple):
    """Fractions of the repetitions. ``coverage`` is among those that have an interval."""

    helped: float
    coverage: float
    withheld: float
    t_test_helped: float


_GAUSSIAN = Scenario(sample_gaussian, sample_gaussian)
_SKEWED = Scenario(sample_log_normal, sample_constant)
_MIXED = Scenario(sample_near_one, sample_near_one, max_scale=1e6)
NULLS = {
    "Gaussian": _GAUSSIAN,
    "Gaussian, 10% failures": _GAUSSIAN._replace(failure_rate=0.1),
    "Log-normal": Scenario(sample_log_normal, sample_log_normal),
    "Log-normal against constant": _SKEWED,
    "Log-normal against constant, 10% failures": _SKEWED._replace(failure_rate=0.1),
    "Constant against log-normal": Scenario(sample_constant, sample_log_normal),
    "Log-normal against constant, mixed scales": _SKEWED._replace(max_scale=1e6),
    "Ties": Scenario(sample_ties, sample_ties),
    "Mixed scales": _MIXED,
    "`RelativeMean`, mixed scales": _MIXED._replace(objective=RelativeMean()),
    "`MeanRank`, 2% failures": _GAUSSIAN._replace(objective=MeanRank(), failure_rate=0.02),
    "Gaussian, seed ignored": _GAUSSIAN._replace(ignores_seed=True),
    "Log-normal against constant, seed ignored": _SKEWED._replace(ignores_seed=True),
}
# The hardest null that is known: the scales hide the skewness but add little variance.
LIMITS = {"Log-normal against constant, scales 1 to 3": _SKEWED._replace(max_scale=3)}
GAINS = {
    "Mixed scales, 90% lower": _MIXED._replace(factor=0.1),
    "Mixed scales, 30% lower": _MIXED._replace(factor=0.7),
}
SKEWED_GAINS = {
    "Log-normal, 60% lower": NULLS["Log-normal"]._replace(factor=0.4),
    "Log-normal, scales 1 to 30, 60% lower": NULLS["Log-normal"]._replace(factor=0.4, max_scale=30),
}


def count_seeds(instance_count: int) -> int:
    return math.ceil(_DEFAULT_TEST_RUNS / instance_count)


def sample_costs(scenario: Scenario, instance_count: int, repetitions: int, seed: int) -> Floats:
    """Return ``costs[repetition, instance, seed, configuration]``, with NaN for a failure."""
    rng, seed_count = np.random.default_rng([seed, instance_count]), count_seeds(instance_count)
    shape = (repetitions, instance_count, 1 if scenario.ignores_seed else seed_count)
    winner = scenario.factor * scenario.winner(rng, shape) + scenario.shift
    costs = np.stack([winner, scenario.default(rng, shape)], axis=-1)
    costs *= scenario.max_scale ** rng.random((repetitions, instance_count, 1, 1))
    costs = costs.repeat(seed_count // shape[2], axis=2)
    return np.where(rng.random(costs.shape) < scenario.failure_rate, np.nan, costs)


def validate_costs(costs: Floats, objective: Objective) -> Iterator[Validation]:
    indices = range(costs.shape[1])
    names, also_trained = list(map(str, indices)), [False] * len(indices)
    for table in costs:
        outcomes = [
            [
                [Outcome(Status.FAILED if math.isnan(cost) else Status.OK, cost) for cost in row]
                for row in rows
            ]
            for rows in table.tolist()
        ]
        runs = ValidationRuns(outcomes, [1, 0], 0, [], indices, names, also_trained)
        yield summarize_validation(runs, objective)


def measure_rates(scenario: Scenario, instance_count: int, repetitions: int, seed: int) -> Rates:
    costs = sample_costs(scenario, instance_count, repetitions, seed)
    # `factor` is only used with samplers of mean 1.
    mean_scale = special.exprel(math.log(scenario.max_scale))
    expected = float((scenario.factor - 1 + scenario.shift) * mean_scale)
    helped_count = covered_count = interval_count = 0
    for validation in validate_costs(costs, scenario.objective):
        difference = validation.entries[0].difference
        if isinstance(scenario.objective, RelativeMean):
            difference = validation.relative_difference
        assert difference is not None
        helped_count += validation.helped is True
        interval_count += not math.isnan(difference.low)
        covered_count += difference.low <= expected <= difference.high
    return Rates(
        helped=helped_count / repetitions,
        coverage=covered_count / interval_count if interval_count else math.nan,
        withheld=1 - interval_count / repetitions,
        t_test_helped=_compute_t_test_rate(costs),
    )


def create_power_scenario(instance_count: int, t_test_power: float) -> Scenario:
    """Return Gaussian costs whose difference a paired t-test finds with ``t_test_power``."""
    quantile = special.stdtrit(instance_count - 1, 0.975)
    noncentrality = float(special.nctdtrinc(instance_count - 1, 1 - t_test_power, quantile))
    error = math.sqrt(2 / (instance_count * count_seeds(instance_count)))
    return _GAUSSIAN._replace(shift=-noncentrality * error)


def _compute_t_test_rate(costs: Floats) -> float:
    differences = (costs[..., 0] - costs[..., 1]).mean(axis=2)
    count = differences.shape[1]
    margins = special.stdtrit(count - 1, 0.975) * differences.std(axis=1, ddof=1) / math.sqrt(count)
    return float((differences.mean(axis=1) + margins < 0).mean())


def _print_row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def _print_header(title: str, sizes: list[int]) -> None:
    print()
    _print_row(title, *(f"{size} instances" for size in sizes))
    print("|---" * (len(sizes) + 1) + "|")


def _format_rates(rates: Rates) -> str:
    coverage = "-" if math.isnan(rates.coverage) else f"{rates.coverage:.1%}"
    return f"{rates.helped:.1%} / {coverage} / {rates.withheld:.0%}"


def _format_power(rates: Rates) -> str:
    return f"{rates.helped:.1%} / {rates.t_test_helped:.1%}"


@click.command(help=__doc__)
@click.option("--repetitions", default=2000, type=click.IntRange(1), show_default=True)
@click.option(
    "--instances",
    multiple=True,
    default=(3, 5, 10, 20, 50),
    type=click.IntRange(3),
    show_default=True,
    help="A number of test instances. Can be repeated.",
)
@click.option("--seed", default=2029, show_default=True)
def main(repetitions: int, instances: tuple[int, ...], seed: int) -> None:
    sizes = list(instances)
    nulls: list[Rates] = []
    _print_header("No difference: helped / coverage / withheld", sizes)
    for name, scenario in NULLS.items():
        # From 10 instances on there is one seed, so ignoring it repeats another row.
        row_sizes = [size for size in sizes if not scenario.ignores_seed or count_seeds(size) > 1]
        cells = {size: measure_rates(scenario, size, repetitions, seed) for size in row_sizes}
        nulls += cells.values()
        _print_row(name, *(_format_rates(cells[size]) if size in cells else "" for size in sizes))

    # With fewer instances, the interval is not about the mean over all scales.
    sizes = [size for size in sizes if size >= MIN_INSTANCES]
    for title, scenarios in ("Known limit", LIMITS), ("Gain", GAINS):
        _print_header(f"{title}: helped / coverage / withheld", sizes)
        for name, scenario in scenarios.items():
            row = [measure_rates(scenario, size, repetitions, seed) for size in sizes]
            _print_row(name, *map(_format_rates, row))

    sizes = [size for size in sizes if size >= _DEFAULT_TEST_RUNS]
    ratios: list[float] = []
    _print_header("Power: helped / paired t-test", sizes)
    for power in 0.5, 0.8:
        row = [measure_rates(create_power_scenario(n, power), n, repetitions, seed) for n in sizes]
        ratios += [rates.helped / rates.t_test_helped for rates in row if rates.t_test_helped]
        _print_row(f"Gaussian, t-test power {power:.0%}", *map(_format_power, row))
    for name, scenario in SKEWED_GAINS.items():
        row = [measure_rates(scenario, size, repetitions, seed) for size in sizes]
        _print_row(name, *map(_format_power, row))

    false_positive_rate = max(rates.helped for rates in nulls)
    coverage = min(rates.coverage for rates in nulls if rates.withheld < 1)
    print(f"\nWorst null: helped {false_positive_rate:.1%} (limit {MAX_FALSE_POSITIVE_RATE:.0%}).")
    print(f"Worst null: coverage {coverage:.1%} (limit {MIN_COVERAGE:.0%}).")
    if ratios:
        print(f"Worst Gaussian power ratio: {min(ratios):.1%} (limit {MIN_POWER_RATIO:.0%}).")


if __name__ == "__main__":
    main()
