"""Time `qap.Memetic` beside the textbook C program, and compare the costs that they reach.

    RACE_DATA=... python -m benchmarks.qap_speed [--scale 1] [INSTANCE ...]

Both sides choose crossovers uniformly and make 100 generations with the paper's settings.
Run it on an idle machine. It takes about two minutes, and prints Markdown.
"""

import argparse
import time
from statistics import fmean, geometric_mean, stdev

from scipy.stats import mannwhitneyu

import controllers
from benchmarks.c_baseline import BaselineProgram, compile_baseline
from benchmarks.measurement import print_header, print_row
from solvers import data, qap

GENERATIONS = 100
# Runs of each side. The instances span eleven QAPLIB families and the sizes from 19 to 100.
RUNS = {
    "els19": 60,
    "nug20": 60,
    "chr25a": 50,
    "bur26a": 30,
    "kra30a": 40,
    "esc32a": 40,
    "ste36a": 20,
    "tho40": 20,
    "tai50b": 10,
    "lipa60a": 6,
    "sko81": 5,
    "tai100a": 5,
}
COLUMNS = "runs", "C build", "C ms", "our ms", "ratio", "C cost (sd)", "our cost (sd)", "p"


def run_c(baseline: BaselineProgram, path: object, runs: int) -> tuple[str, float, list[float]]:
    """Select the faster flags on a tenth of `runs`; return them, CPU ms per run, and the costs."""
    flags, _ = baseline.run_fastest(path, GENERATIONS, max(runs // 10, 1), 0)
    reports = [baseline.run(flags, path, GENERATIONS, 1, seed) for seed in range(1, runs + 1)]
    milliseconds = fmean(report["cpu_ms_per_run"] for report in reports)
    return flags, milliseconds, [report["mean_best"] for report in reports]


def run_memetic(instance: qap.Instance, runs: int) -> tuple[float, list[float]]:
    solver = qap.Memetic(generations=GENERATIONS, restart_distance=10)
    uniform = controllers.preset("uniform")
    qap.Memetic(generations=1).run(instance, uniform)  # compiles, or loads the cache
    start_time = time.process_time()
    costs = [solver.run(instance, uniform, seed).cost for seed in range(1, runs + 1)]
    return 1e3 * (time.process_time() - start_time) / runs, costs


def compare_instance(baseline: BaselineProgram, name: str, runs: int) -> float:
    """Print one row of the table, and return how many times faster we are."""
    path = data.path(f"qaplib/{name}.dat")
    flags, c_ms, c_costs = run_c(baseline, path, runs)
    our_ms, our_costs = run_memetic(qap.read(path), runs)
    identical = len({*c_costs, *our_costs}) == 1
    p_value = 1 if identical else mannwhitneyu(c_costs, our_costs).pvalue
    quality = [f"{fmean(costs):,.0f} ({stdev(costs):,.0f})" for costs in (c_costs, our_costs)]
    speed = [f"{c_ms:.1f}", f"{our_ms:.2f}", f"{c_ms / our_ms:.1f}"]
    print_row(name, runs, f"`{flags}`", *speed, *quality, f"{p_value:.2f}")
    return c_ms / our_ms


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("instances", nargs="*", default=list(RUNS), help="names in QAPLIB")
    parser.add_argument("--scale", type=float, default=1, help="multiplies the numbers of runs")
    options = parser.parse_args()
    print_header(f"Memetic, {GENERATIONS} generations", *COLUMNS)
    with compile_baseline("qap_memetic") as baseline:
        ratios = [
            compare_instance(baseline, name, max(2, round(options.scale * RUNS.get(name, 10))))
            for name in options.instances
        ]
    print(f"\nGeometric mean {geometric_mean(ratios):.1f}x, lowest {min(ratios):.1f}x.")
    print("p: two-sided Mann-Whitney test that the costs differ.")


if __name__ == "__main__":
    try:
        main()
    except data.MissingDataError as error:
        raise SystemExit(error) from None
