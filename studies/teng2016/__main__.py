"""Table 1 and Figures 2 to 5, which all come from one comparison."""

from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure

from racing.stats import adjust_p_values, wilcoxon
from studies._experiment import Experiment, build_command, format_table
from studies.teng2016 import methods, ranks
from studies.teng2016.ranks import Floats, Integers


def run_experiments(experiment: Experiment) -> None:
    """Table 1 and Figures 2 to 5 of Teng et al. 2016, on QAPLIB under RACE_DATA."""
    files = methods.find_instances(experiment.quick)
    controller_table, run_count = methods.build_controllers(files), experiment.get_run_count(10)
    result = experiment.run_comparison(
        "runs", methods.build_comparison(controller_table, files, run_count)
    )
    costs = dict(zip(result.names, result.costs.transpose(2, 0, 1), strict=True))
    families = list(files)
    family_indices = np.repeat(
        range(len(files)), [len(family_files) for family_files in files.values()]
    )
    network_costs = np.stack([costs.pop(name) for name in families], axis=2)
    on_test = ranks.select_on_test_family(network_costs, family_indices)
    held_out = ranks.select_on_other_families(network_costs, family_indices)
    costs = {
        "NN": ranks.get_selected_costs(network_costs, family_indices, on_test),
        "NN, fresh seeds": ranks.get_leave_one_seed_out_costs(network_costs, family_indices),
        "NN, held out": ranks.get_selected_costs(network_costs, family_indices, held_out),
        "NN-S": ranks.get_selected_costs(network_costs, family_indices, np.arange(len(families))),
    } | costs
    means = {name: method_costs.mean(axis=1) for name, method_costs in costs.items()}

    transfer_ranks = ranks.average_by_family(
        ranks.rank_columns(network_costs.mean(axis=1)), family_indices
    )
    experiment.publish_section(
        "table-1",
        _format_table_1(transfer_ranks, families, on_test, held_out),
        f"{len(family_indices)} instances, {run_count} runs of each network on each.",
    )
    _publish_figures(experiment, transfer_ranks, means, families, family_indices)
    experiment.publish_section("shares", _format_operator_usage(controller_table, files))


def _format_operator_usage(
    controller_table: methods.ControllerTable, files: methods.FilesByFamily
) -> str:
    usages = [methods.measure_operator_usage(controller_table, files, network) for network in files]
    rows = [
        [name, *(f"{usage[name]:.0%}" for usage in usages)] for name in methods.FIXED_CONTROLLERS
    ]
    return format_table(["Plays \\ trained on", *files], rows)


def _format_table_1(transfer_ranks: Floats, families: list[str], *selections: Integers) -> str:
    rows = [
        [
            name,
            *(f"{rank:.2f}" for rank in transfer_ranks[i]),
            *(families[selection[i]] for selection in selections),
        ]
        for i, name in enumerate(families)
    ]
    for i, row in enumerate(rows):
        row[i + 1] = f"*{row[i + 1]}*"
    return format_table(["Test \\ train", *families, "NN takes", "Held out takes"], rows)


def _publish_figures(
    experiment: Experiment,
    transfer_ranks: Floats,
    means: dict[str, Floats],
    families: list[str],
    family_indices: Integers,
) -> None:
    def rank_methods(names: list[str]) -> Floats:
        return ranks.rank_columns(np.column_stack([means[name] for name in names]))

    networks = ["NN", "NN-S", "NN-D", "NN, fresh seeds", "NN, held out"]
    all_methods = sorted(means, key=lambda name: not name.startswith("NN"))
    heat_maps = {
        2: (transfer_ranks, families, "training family"),
        3: (
            ranks.average_by_family(rank_methods(networks), family_indices),
            networks,
            "choice of training samples",
        ),
        4: (
            ranks.average_by_family(rank_methods(all_methods), family_indices),
            all_methods,
            "method",
        ),
    }
    for number, (values, columns, label) in heat_maps.items():
        experiment.save_figure(
            f"teng-figure-{number}", _plot_heat_map(values, families, columns, label)
        )
    mean_ranks = dict(
        zip(all_methods, rank_methods(all_methods).mean(axis=0).tolist(), strict=True)
    )
    experiment.save_figure("teng-figure-5", _plot_mean_ranks(mean_ranks))
    experiment.publish_section("figure-5", _format_significance_tests(means, mean_ranks))


def _format_significance_tests(means: dict[str, Floats], mean_ranks: dict[str, float]) -> str:
    """Test each method against N by Wilcoxon's test with Holm's correction. The paper has none."""
    gaps = {name: (mean - means["N"]) / np.maximum(means["N"], 1) for name, mean in means.items()}
    del gaps["N"]
    raw_p_values = [wilcoxon(gap, np.zeros_like(gap)).p_value for gap in gaps.values()]
    p_values = adjust_p_values(np.nan_to_num(raw_p_values, nan=1), "holm")
    test_cells = {
        name: [_format_sign_counts(gap), f"{gap.mean():+.3%}", f"{p_value:.2g}"]
        for (name, gap), p_value in zip(gaps.items(), p_values, strict=True)
    }
    rows = [
        [name, f"{mean_ranks[name]:.2f}", *test_cells.get(name, [""] * 3)]
        for name in sorted(mean_ranks, key=mean_ranks.__getitem__)
    ]
    return format_table(
        ["Method", "Mean rank", "Better / equal / worse than N", "Cost against N", "p"], rows
    )


def _format_sign_counts(gaps: Floats) -> str:
    return " / ".join(str((np.sign(gaps) == sign).sum()) for sign in (-1, 0, 1))


def _plot_heat_map(
    mean_ranks: Floats, families: Sequence[str], columns: Sequence[str], label: str
) -> Figure:
    """Plot `mean_ranks` by test family as a heat map. The paper draws one line per column."""
    rows, values = [*families, "average"], [*mean_ranks, mean_ranks.mean(axis=0)]
    figure = Figure(figsize=(max(0.62 * len(columns) + 1, 3.6), 4.4), layout="constrained")
    axes = figure.subplots()
    axes.imshow(values, cmap="Oranges", vmin=1, vmax=1.5 * mean_ranks.max(), aspect="auto")
    for y, row in enumerate(values):
        for x, value in enumerate(row):
            axes.text(x, y, f"{value:.2f}", ha="center", va="center", fontsize="small")
    axes.axhline(len(families) - 0.5, color="black", linewidth=1)
    axes.set_xticks(range(len(columns)), columns, rotation=40, ha="right", rotation_mode="anchor")
    axes.set_yticks(range(len(rows)), rows)
    axes.set(xlabel=label, ylabel="test family", title="Mean rank; 1 is best")
    return figure


def _plot_mean_ranks(mean_ranks: dict[str, float]) -> Figure:
    """Plot `mean_ranks` as bars in ascending order, with the networks highlighted."""
    names = sorted(mean_ranks, key=mean_ranks.__getitem__)
    colours = ["tab:orange" if name.startswith("NN") else "tab:blue" for name in names]
    figure = Figure(figsize=(6, 3.8), layout="constrained")
    axes = figure.subplots()
    bars = axes.barh(names, [mean_ranks[name] for name in names], color=colours)
    axes.bar_label(bars, fmt="%.2f", padding=2, fontsize="small")
    axes.invert_yaxis()
    axes.margins(x=0.08)
    axes.set(xlabel="mean rank over all instances; 1 is best")
    return figure


main = build_command("teng2016", "teng2016", run_experiments)

if __name__ == "__main__":
    main()
