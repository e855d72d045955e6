"""The contents of the reports of a comparison and of an ablation."""

from typing import Any

from racing.analysis.ablation import read_ablation
from racing.analysis.comparison import read_comparison
from racing.analysis.summary import ExperimentSummary
from racing.journal.history import read_history
from racing.journal.reader import JournalReader
from racing.report.blocks import Code, Figure, Section, Verdict
from racing.report.diagnostics import create_diagnostic_sections, format_command
from racing.report.svg import create_interval_chart
from racing.terminal.comparison_tables import create_comparison_tables
from racing.terminal.formatting import format_objective
from racing.terminal.tables import create_ablation_tables, create_table


def create_comparison_sections(summary: ExperimentSummary, journal: JournalReader) -> list[Section]:
    from racing.report import diagram  # it imports matplotlib

    data, experiment = read_comparison(journal), summary.experiment
    overview = [Verdict(data.format_verdict()), format_objective(summary)]
    sections = [Section("", overview)]
    if data.ranking is not None:
        costs, *totals, ranks, pairs = create_comparison_tables(data)
        drawing = diagram.convert_to_svg(diagram.draw_critical_difference_diagram(data.ranking))
        caption = (
            "Mean ranks, the best on the left. A bar joins configurations that Friedman's and "
            "Nemenyi's tests do not tell apart at 5%."
        )
        sections = [
            Section("", [*overview, *totals]),
            Section("Ranks", [Figure([("", drawing)], caption), ranks, pairs]),
            Section("Costs", [costs]),
        ]
    configs = create_table("name", "configuration", text_column_count=2)
    for name, config in (experiment.named_configs or {}).items():
        configs.add_row(name, repr(config))
    command = Code("Python", f"racing.compare(comparison, seed={experiment.seed})")
    if experiment.source_name:
        options = "--seed", experiment.seed, "--seeds", data.costs.shape[1]
        command = Code("Command", format_command(summary, "compare", *options))
    recipe = [command, configs]
    return sections + create_diagnostic_sections(summary, journal, read_history(journal), recipe)


def create_comparison_overview(summary: ExperimentSummary, journal: JournalReader) -> list[Any]:
    data = read_comparison(journal)
    verdict = Verdict(data.format_verdict())
    return [verdict, format_objective(summary), *create_comparison_tables(data)]


def create_ablation_sections(summary: ExperimentSummary, journal: JournalReader) -> list[Section]:
    path = read_ablation(journal)
    verdict, options = Verdict(path.format_verdict()), ["--on", path.ablated_set]
    blocks = [verdict, format_objective(summary), *create_ablation_tables(path)]
    if path.steps:
        names = [step.change for step in path.steps[1:]]
        intervals = [(d.mean, d.low, d.high) for d in path.list_differences()]
        axis, sign = "difference from the line above", path.objective.sign
        chart = create_interval_chart(names, intervals, axis, sign)
        caption = "Bars are 95% intervals, where the data support one."
        blocks.append(Figure([("The effect of each change", chart)], caption))
        options += ["--seeds", str(path.seed_count)]
    recipe = [Code("Command", format_command(summary, "ablate", "DIRECTORY", *options))]
    diagnostics = create_diagnostic_sections(summary, journal, read_history(journal), recipe)
    return [Section("", blocks), *diagnostics]


def create_ablation_overview(summary: ExperimentSummary, journal: JournalReader) -> list[Any]:
    return list(create_ablation_sections(summary, journal)[0].blocks[:3])
