"""Table 7.3 and Figure 7.7: Blacksmith over 307 crossovers against single ones (section 7.4.5)."""

import functools
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from controllers import Blacksmith, preset
from racing import Comparison
from racing.comparison.result import ComparisonResult
from solvers import sat
from studies._experiment import Experiment, format_table
from studies.maturana2012 import tables
from studies.maturana2012.targets import CURVE_POINT_COUNT, count_false_clauses, run_and_save_curve

# The paper does not name its instances. These are of its three kinds: crafted, random, industrial.
INSTANCES = {
    "C: flat200-1": "flat200/flat200-1",
    "C: sw100-8-p0": "satlib/sw100-8-p0-c5/sw100-1",
    "C: par16-1": "satlib/par16-1",
    "C: logistics.a": "satlib/logistics.a",
    "R: uf250-01": "uf250/uf250-01",
    "R: uuf250-01": "uuf250/uuf250-01",
    "R: f1000": "satlib/f1000",
}
# The first existing file is used; ``race fetch`` downloads only the second.
INDUSTRIAL = {
    "I: hoons-vbmc-lucky7": "industrial/hoons-vbmc-lucky7",
    "I: bmc-ibm-13": "industrial/bmc-ibm-13",
}
CREDITS = ("C", "PD", "PR")
RULES = ("R", "PM", "M2", "M2D")
CROSSOVERS = ("FF", "CC", "CCTM", "Uniform")
BASELINES = (*CROSSOVERS, "R307")


def run_table_7_3(experiment: Experiment) -> None:
    files = _find_table_files(experiment)
    names = ("PD-PM", "PD-R", "FF", "CC", "CCTM", "R307")
    configs = {name: _build_config(name, experiment) for name in names}
    run_count = experiment.get_run_count(25)
    comparison = Comparison(
        count_false_clauses, configs, list(files.values()), seeds=run_count, load=sat.read
    )
    result = experiment.run_comparison("table-7.3", comparison)
    rows = [[row, *tables.format_cells(result, i)] for i, row in enumerate(files)]
    top_counts = [
        sum(tables.is_tied_with_best(result, i, j) for i in range(len(files)))
        for j in range(len(names))
    ]
    rows.append([f"Top results of {len(files)}", *map(str, top_counts)])
    rows.append(["Paper, of 26", "17", "19", "", "5", "5", ""])
    for column, name in enumerate(names[:2]):
        scores = [
            "" if j == column else tables.format_wins_and_losses(result, column, j)
            for j in range(len(names))
        ]
        rows.append([f"{name}'s wins–losses", *scores])
    experiment.publish_section(
        "table-7.3", format_table(["Instance", *names], rows), f"{run_count} runs a cell."
    )


def run_figure_7_7(experiment: Experiment) -> None:
    *_, file = _find_table_files(experiment).values()
    names = [name for credit in CREDITS for name in _get_controller_names(credit)]
    names += ["PD-PM-20", "PD-R-20", *BASELINES]
    configs = {name: _build_config(name, experiment) for name in names}
    curve_directory = (experiment.output_directory / "figure-7.7" / "curves").absolute()
    target, run_count = (
        functools.partial(run_and_save_curve, curve_directory),
        experiment.get_run_count(25),
    )
    result = experiment.run_comparison(
        "figure-7.7", Comparison(target, configs, [file], seeds=run_count, load=sat.read)
    )
    experiment.publish_section("figure-7.7", *_format_final_costs(result))
    experiment.save_figure(
        "maturana-figure-7.7", _plot_convergence(curve_directory, configs["CC"]["solver"].steps)
    )


def _find_table_files(experiment: Experiment) -> dict[str, Path]:
    """Return the file of each row of Table 7.3. Figure 7.7 uses the last one."""
    if experiment.quick:
        return _find_first_file(INSTANCES)
    return tables.find_instance_files(INSTANCES) | _find_first_file(INDUSTRIAL)


def _find_first_file(names: dict[str, str]) -> dict[str, Path]:
    """Return the first row of `names` whose file exists, without looking up later rows."""
    return next(
        filter(None, (tables.find_instance_files({row: name}) for row, name in names.items()))
    )


def _get_controller_names(credit: str) -> list[str]:
    return [f"{credit}-{rule}" for rule in RULES]


def _build_config(name: str, experiment: Experiment) -> dict[str, Any]:
    """Build the configuration `name`: a crossover, R307 (uniform) or CREDIT-RULE[-REGISTRY]."""
    crossovers, controller = [name.lower()] if name in CROSSOVERS else None, preset("uniform")
    if "-" in name:
        credit, rule, *registry = name.lower().split("-")
        manager = Blacksmith(registry=int(registry[0]) if registry else 10)
        controller = preset(f"{credit}-{rule}", manager=manager)
    solver = sat.CrossoverEA(steps=500 if experiment.quick else 100_000, crossovers=crossovers)
    return {"name": name, "solver": solver, "controller": controller}


def _format_final_costs(result: ComparisonResult) -> list[str]:
    """Format the credit-by-rule table, the other columns, and the winners over CC and CCTM."""
    get_column = result.names.index
    cells = dict(zip(result.names, tables.format_cells(result, 0), strict=True))
    grid = []
    for credit in CREDITS:
        mean = result.means[0, list(map(get_column, _get_controller_names(credit)))].mean()
        grid.append([credit, *map(cells.pop, _get_controller_names(credit)), f"{mean:.1f}"])
    winners = [
        name
        for name in result.names
        if all(
            tables.is_significantly_better(result, 0, get_column(name), get_column(baseline))
            for baseline in ("CC", "CCTM")
        )
    ]
    return [
        format_table(["Credit", *RULES, "Mean"], grid),
        format_table(list(cells), [list(cells.values())]),
        f"False clauses at the end of {result.costs.shape[1]} runs on {result.instances[0]}. "
        f"These beat both CC and CCTM: {', '.join(winners) or 'none'}.",
    ]


def _plot_convergence(curve_directory: Path, step_count: int) -> Figure:
    """Plot one panel per credit scheme and one for the baselines, each with CC as the reference."""
    panels = {credit: [*_get_controller_names(credit), "CC"] for credit in CREDITS}
    panels["Baselines"] = list(BASELINES)
    figure = Figure(figsize=(10, 3.4), layout="constrained")
    for axes, (title, names) in zip(
        figure.subplots(1, 4, sharey=True), panels.items(), strict=True
    ):
        for name in names:
            curve = np.mean(
                [np.load(file) for file in (curve_directory / name).glob("*.npy")], axis=0
            )
            style = "k--" if name == "CC" else "-"
            axes.plot(
                np.linspace(0, step_count / 1000, CURVE_POINT_COUNT), curve, style, label=name
            )
        axes.set(title=title, xlabel="thousands of crossovers", yscale="log")
        axes.grid(alpha=0.3)
        axes.legend(fontsize="x-small", ncols=2, loc="center right", bbox_to_anchor=(1, 0.75))
    figure.supylabel("fewest false clauses so far", fontsize="medium")
    return figure
