"""Compare `auto` with uniform choice and the `alns` package in four loops. Nothing here is timed.

python -m benchmarks.user_loops [--quick] [--development] [--preset NAME]... [LOOP]...
"""

from functools import partial

import click
import numpy as np

import controllers
from benchmarks.measurement import print_header, print_row
from benchmarks.user_loops import bin_packing, differential_evolution, flow_shop, routing
from benchmarks.user_loops.loop import Loop
from benchmarks.user_loops.selection import (
    ALNS_SELECTORS,
    ControllerSelector,
    SelectorFactory,
    run_loop,
)
from racing.stats import wilcoxon

LOOPS = {
    "flow-shop": flow_shop.LOOP,
    "routing": routing.LOOP,
    "bin-packing": bin_packing.LOOP,
    "differential-evolution": differential_evolution.LOOP,
}
REPORTED_INSTANCES, DEVELOPMENT_INSTANCES = range(10), range(100, 110)
RUN_COUNT = 10
SIGNIFICANCE_LEVEL = 0.05
UNIFORM = partial(ControllerSelector, controllers.preset("uniform"), False)


def collect_log_costs(
    loop: Loop, selector: SelectorFactory, instances: range, run_count: int
) -> np.ndarray:
    """Return the logarithm of each run's cost, with a row for each instance."""
    return np.log(
        [
            [run_loop(loop, selector, instance, 1000 * instance + run) for run in range(run_count)]
            for instance in instances
        ]
    )


def compute_p_value(differences: np.ndarray) -> float:
    return wilcoxon(differences, np.zeros_like(differences)).p_value if differences.any() else 1.0


def summarize_differences(differences: np.ndarray) -> list[object]:
    """Return the cost ratio, its p-value, and the counts of significant wins and losses."""
    means = [row.mean() for row in differences if compute_p_value(row) < SIGNIFICANCE_LEVEL]
    return [
        f"{np.exp(differences.mean()):.4f}",
        f"{compute_p_value(differences.ravel()):.2g}",
        sum(mean < 0 for mean in means),
        sum(mean > 0 for mean in means),
    ]


@click.command(help=__doc__)
@click.argument("names", nargs=-1, type=click.Choice(list(LOOPS)))
@click.option(
    "--preset",
    "presets",
    multiple=True,
    default=["auto"],
    type=click.Choice(list(controllers.PRESETS)),
)
@click.option("--development", is_flag=True, help="Use the instances and seeds for development.")
@click.option("--quick", is_flag=True, help="One run on one instance of each loop.")
def main(names: tuple[str, ...], presets: tuple[str, ...], development: bool, quick: bool) -> None:
    instances = (DEVELOPMENT_INSTANCES if development else REPORTED_INSTANCES)[
        : 1 if quick else None
    ]
    collect = partial(collect_log_costs, instances=instances, run_count=1 if quick else RUN_COUNT)
    selectors = {
        f"`{preset}`, rejections as {label}": partial(
            ControllerSelector, controllers.preset(preset), reports_losses
        )
        for preset in presets
        for label, reports_losses in (("losses", True), ("0", False))
    }
    for name in names or LOOPS:
        print_header(name, "Cost ÷ uniform", "p", "Instances better", "Instances worse")
        uniform_costs = collect(LOOPS[name], UNIFORM)
        for label, selector in (selectors | ALNS_SELECTORS).items():
            print_row(label, *summarize_differences(collect(LOOPS[name], selector) - uniform_costs))


if __name__ == "__main__":
    main()
