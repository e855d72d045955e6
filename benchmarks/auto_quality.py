"""Evaluate the preset `auto` on held-out families. Nothing here is timed.

RACE_DATA=DIR python -m benchmarks.auto_quality [--quick] [PART]...
"""

import math
from collections.abc import Mapping, Sequence
from functools import partial
from statistics import fmean, geometric_mean
from typing import Any

import click

import controllers
import racing
from benchmarks.measurement import print_header, print_row
from controllers import Controller, FixedWeights
from racing.stats import wilcoxon
from research.sat_generators.registry import get_families
from solvers import data, qap, sat
from solvers.run import Solver

FILES = {
    "aim-200": "sat/satlib/aim-200-1_6-yes1-1.cnf",
    "ssa0432": "sat/quirks/ssa0432-003.cnf",
    "ii8a1": "sat/quirks/ii8a1.cnf",
    "grieu-vmpc": "sat/industrial/grieu-vmpc-s05-24s.cnf",
}
GENERATED = {
    **get_families("validation"),
    # These two are relatives of design families.
    "random 4-SAT": partial(sat.random_ksat, 600, 5940, k=4),
    "flat 5-colouring": partial(sat.flat_graph, 300, 2010, colours=5),
}
FORMULAS = (*GENERATED, *FILES)
CROSSOVER_FORMULAS = ("random 4-SAT", "aim-200", "ssa0432", "communities", "job-shop")
QAP_INSTANCES = ("bur26a", "chr25a", "kra30a", "ste36a", "tai30a")
PAPER_PRESETS = (
    *("uniform", "compass", "ex-dmab", "excodymab", "pm", "ap", "mab", "q-learning"),
    *(f"{credit}-{rule}" for credit in ("c", "pd", "pr") for rule in ("r", "pm", "m2", "m2d")),
)
# Weights that are good on all design families: the tuned baseline's starting point.
GOOD_WEIGHTS = (0.005, 0.15, 0.55, 1.0, 0.4, 0.1)
TUNING_RUNS_PER_TEST_RUN = 30
AUTO = controllers.preset("auto")


def load_formula(name: str) -> sat.Formula:
    if name in FILES:
        return sat.read(data.path(FILES[name]))
    return (GENERATED | get_families("blind"))[name](seed=0)


def compute_work_budget(instance: sat.Formula) -> int:
    return int(2000 * math.sqrt(instance.n_variables))


def collect_costs(
    solver: Solver[Any], instance: Any, controller: Controller, seeds: range
) -> list[float]:
    return [solver.run(instance, controller, seed).cost for seed in seeds]


def create_fixed_controller(weights: Mapping[str, float]) -> Controller:
    return Controller(rule=FixedWeights(list(weights.values())))


def tune_weights(solver: sat.LocalSearchEA, instance: sat.Formula, budget: int) -> Controller:
    """Tune on the evaluation `instance` itself, which favours this baseline."""
    study = racing.Study(
        lambda weights, _, seed: math.log1p(
            solver.run(instance, create_fixed_controller(weights), seed).cost
        ),
        {name: racing.Real(0.001, 1, log=True) for name in solver.operators},
        train=["formula"],
        default=dict(zip(solver.operators, GOOD_WEIGHTS, strict=True)),
        budget=budget,
    )
    return create_fixed_controller(racing.tune(study, workers=0).best)


def evaluate_local_search(names: Sequence[str], runs: int, quick: bool) -> None:
    print_header("Formula", "Work", "Uniform", "Tuned weights", "`auto`", "÷ uniform", "÷ tuned")
    ratios = []
    for name in names[: 1 if quick else None]:
        instance = load_formula(name)
        solver = sat.LocalSearchEA(work=compute_work_budget(instance))
        baselines = (
            controllers.preset("uniform"),
            tune_weights(solver, instance, TUNING_RUNS_PER_TEST_RUN * runs),
        )
        *baseline_means, auto_mean = (
            fmean(collect_costs(solver, instance, c, range(runs))) for c in (*baselines, AUTO)
        )
        cells = [f"{mean:.2f}" for mean in (*baseline_means, auto_mean)]
        if (
            min(*baseline_means, auto_mean) == 0
        ):  # always solved by one of the three, so there is no ratio
            print_row(name, f"{solver.work:,}", *cells, "", "")
            continue
        ratios.append([auto_mean / mean for mean in baseline_means])
        print_row(name, f"{solver.work:,}", *cells, *(f"{ratio:.2f}" for ratio in ratios[-1]))
    means = (f"**{geometric_mean(column):.2f}**" for column in zip(*ratios, strict=True))
    print_row("Geometric mean", "", "", "", "", *means)


def compare_with_presets(name: str, solver: Solver[Any], instance: Any, runs: int) -> None:
    """Select the best preset by successive halving, and compare it with `auto` on new seeds."""
    run = partial(collect_costs, solver, instance)
    totals, batch = dict.fromkeys(PAPER_PRESETS, 0.0), max(runs // 10, 1)
    while len(totals) > 1:
        seeds = range(1000 * len(totals), 1000 * len(totals) + batch)
        for preset in totals:
            totals[preset] += sum(run(controllers.preset(preset), seeds))
        totals = dict(sorted(totals.items(), key=lambda item: item[1])[: len(totals) // 2])
    (best,) = totals
    preset_costs, auto_costs = run(controllers.preset(best), range(runs)), run(AUTO, range(runs))
    p = (
        "all equal"
        if auto_costs == preset_costs
        else f"{wilcoxon(auto_costs, preset_costs).p_value:.2g}"
    )
    print_row(name, f"`{best}`", f"{fmean(preset_costs):,.1f}", f"{fmean(auto_costs):,.1f}", p)


def evaluate_crossover(runs: int, quick: bool) -> None:
    print_header("`CrossoverEA`", "Best preset", "Its cost", "`auto`", "p")
    for name in CROSSOVER_FORMULAS[: 1 if quick else None]:
        instance = load_formula(name)
        compare_with_presets(
            name, sat.CrossoverEA(work=100 * compute_work_budget(instance)), instance, runs
        )


def evaluate_memetic(runs: int, quick: bool) -> None:
    print_header("`Memetic`", "Best preset", "Its cost", "`auto`", "p")
    for name in QAP_INSTANCES[: 1 if quick else None]:
        compare_with_presets(name, qap.Memetic(), qap.read(data.path(f"qaplib/{name}.dat")), runs)


PARTS = {
    "local-search": partial(evaluate_local_search, FORMULAS),
    "blind": partial(evaluate_local_search, tuple(get_families("blind"))),
    "crossover": evaluate_crossover,
    "qap": evaluate_memetic,
}


@click.command(help=__doc__)
@click.argument("parts", nargs=-1, type=click.Choice(list(PARTS)))
@click.option("--quick", is_flag=True, help="Three runs on one instance of each part.")
def main(parts: tuple[str, ...], quick: bool) -> None:
    try:
        for part in parts or PARTS:
            PARTS[part](3 if quick else 30, quick)
    except data.MissingDataError as error:
        raise click.ClickException(str(error)) from None


if __name__ == "__main__":
    main()
