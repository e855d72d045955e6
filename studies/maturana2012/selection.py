"""Operator selection: the races (Table 7.1), their winners (Table 7.2), and other readings."""

import dataclasses
import functools
import math
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import Any, Literal

import click

from controllers import Controller, preset
from racing import Choice, Comparison, FRace, Ordinal, Result, Study
from solvers import sat
from studies import excodymab
from studies._experiment import Experiment, format_table
from studies.maturana2012 import tables
from studies.maturana2012.targets import count_false_clauses

PAPER_SURVIVORS = {
    ("E(10)", "I(1)", 7, 1): "A",
    ("E(10)", "A(10)", 7, 1): "B",
    ("E(10)", "A(50)", 7, 1): "C",
    ("E(10)", "E(10)", 7, 3): "D",
}
# The paper races the baselines too, but does not give their grids.
BASELINE_SPACES: dict[str, dict[str, Choice | Ordinal]] = {
    "compass": {
        "theta": Ordinal([math.pi / 8, math.pi / 4, 3 * math.pi / 8]),
        "w1": Choice(["A(10)", "A(50)"]),
        "exploration": Ordinal([0.1, 0.3, 0.6]),
    },
    "ex-dmab": {
        "scale": Ordinal([0.1, 1, 10, 100]),
        "threshold": Ordinal([1, 10, 100]),
        "w1": Choice(["E(10)", "E(50)"]),
    },
}
_MAX_SURVIVOR_ROWS = 6
RACED_PRESETS = {"ExCoDyMAB": "excodymab", "Compass": "compass", "Ex-DMAB": "ex-dmab"}
# Each differs from a preset in one point that the paper leaves open.
READINGS = {
    "Uniform": preset("uniform"),
    "ExCoDyMAB": preset("excodymab"),
    "ExCoDyMAB, test fires on a rise": preset("excodymab", detect="rise"),
    "ExCoDyMAB, θ = 0.25 rad": preset("excodymab", theta=0.25),
    "ExCoDyMAB, T = 1": preset("excodymab", per="step"),
    "ExCoDyMAB, T = flips": preset("excodymab", per="work"),
    "Compass": preset("compass"),
    "Compass, θ = 0.25 rad": preset("compass", theta=0.25),
    "Compass, T = 1": preset("compass", per="step"),
    "Compass, T = flips": preset("compass", per="work"),
    "Ex-DMAB": preset("ex-dmab"),
    "Ex-DMAB, test fires on a rise": preset("ex-dmab", detect="rise"),
}
# Small enough for wave B, and hard enough that runs seldom end at 0.
READING_ROWS = ("f1000", "Flat200", "logistics", "Par16", "Uuf250")


def race_preset(experiment: Experiment, preset_name: str) -> tuple[Study, Result]:
    """Race the parameter grid of `preset_name` with the paper's settings."""
    study = excodymab.study
    if preset_name in BASELINE_SPACES:
        target = functools.partial(excodymab.count_false_clauses, preset=preset_name)
        space = BASELINE_SPACES[preset_name]
        budget = math.prod(len(parameter.values) for parameter in space.values()) * len(study.train)
        study = dataclasses.replace(
            study, target=target, space=space, budget=budget, default=None, test=()
        )
    if experiment.quick:
        grid = study.experiment.space.list_grid() or []
        candidates = list(map(study.experiment.get_config, grid[::6][:4]))
        method = FRace(candidates=candidates, block_size=len(excodymab.TRAIN), first_test=1)
        train = excodymab.build_trials(excodymab.TRAIN, 2)
        study = dataclasses.replace(study, method=method, train=train, test=study.test[:5])
    return study, experiment.run_tuning(f"race-{preset_name}", study)


def run_table_7_1(experiment: Experiment) -> None:
    study, result = race_preset(experiment, "excodymab")
    round_counts = _count_rounds(result)
    survivor_rows = [
        [rank, *config.values(), round_counts[tuple(config.values())]]
        for rank, config in enumerate(result.survivors[:_MAX_SURVIVOR_ROWS], 1)
    ]
    paper_rows = [
        [f"Paper's {name}", *values, round_counts.get(values, "not raced")]
        for values, name in PAPER_SURVIVORS.items()
    ]
    factorial_size = len(round_counts) * len(study.train)
    experiment.publish_section(
        "table-7.1",
        format_table(
            ["Survivor", "W1", "W2", "C", "γ", "Rounds in our race"], survivor_rows + paper_rows
        ),
        f"{len(result.survivors)} of {len(round_counts)} configurations survived. The race used "
        f"{result.evaluations:,} of the full factorial's {factorial_size:,} runs: "
        f"**{result.evaluations / factorial_size:.1%}** (paper: 15%).",
    )


def _count_rounds(result: Result) -> dict[tuple[object, ...], int]:
    """Map the parameter values of each configuration to the number of rounds that it ran."""
    run_counts = Counter(
        record.run.config_id for record in result.journal.read_runs() if record.step
    )
    return {
        tuple(config.values()): count // len(excodymab.TRAIN)
        for config, count in zip(
            result.journal.read_configs(list(run_counts)), run_counts.values(), strict=True
        )
        if count
    }


def run_table_7_2(experiment: Experiment) -> None:
    winners = {
        name: race_preset(experiment, preset_name)[1].best
        for name, preset_name in RACED_PRESETS.items()
    }
    controllers = {
        name: excodymab.build_controller(best, RACED_PRESETS[name])
        for name, best in winners.items()
    }
    controllers |= {"Uniform": preset("uniform"), "Paper's setting C": preset("excodymab")}
    files = _find_table_files(("Flat200", "Uuf250") if experiment.quick else tables.TABLE_7_2)
    configs = {name: _build_config(controller) for name, controller in controllers.items()}
    run_count = experiment.get_run_count(50)
    result = experiment.run_comparison(
        "table-7.2", _build_comparison(configs, list(files.values()), run_count)
    )
    rows = [
        [row, *tables.format_cells(result, i), "; ".join(map(str, tables.TABLE_7_2[row][1]))]
        for i, row in enumerate(files)
    ]
    scores = [tables.format_wins_and_losses(result, 0, column) for column in range(1, len(configs))]
    score_row = ["ExCoDyMAB's wins–losses", "", *scores, "18–2; 21–0; 22–0"]
    experiment.publish_section(
        "table-7.2",
        format_table(["Row", *configs, "Paper: the first four"], [*rows, score_row]),
        f"{run_count} runs a cell. The races chose: "
        + "; ".join(f"{name} {_format_config(best)}" for name, best in winners.items())
        + ".",
    )


def run_readings(experiment: Experiment) -> None:
    rows = READING_ROWS[-1:] if experiment.quick else READING_ROWS
    files = list(_find_table_files(rows).values())
    run_count, columns = experiment.get_run_count(50), {}
    for wave in ("A", "B"):
        for cost in ("best", "final"):
            click.echo(f"Wave {wave}, {cost} cost", err=True)
            configs = {
                name: _build_config(controller, wave, cost == "final")
                for name, controller in READINGS.items()
            }
            result = experiment.run_comparison(
                f"readings-{wave}-{cost}", _build_comparison(configs, files, run_count)
            )
            means = [f"{mean:.1f}" for mean in result.means.mean(axis=0)]
            scores = [
                tables.format_wins_and_losses(result, column, 0)
                for column in range(1, len(configs))
            ]
            cells = [f"{mean} ({score})" for mean, score in zip(means[1:], scores, strict=True)]
            columns[f"Wave {wave}, {cost}"] = [means[0], *cells]
    paper = {
        name: f"{sum(tables.TABLE_7_2[row][1][column] for row in rows) / len(rows):.1f}"
        for column, name in enumerate([*RACED_PRESETS, "Uniform"])
    }
    columns["Paper"] = [paper.get(name, "") for name in READINGS]
    experiment.publish_section(
        "readings",
        format_table(["Controller", *columns], zip(READINGS, *columns.values(), strict=True)),
        f"{run_count} runs on each of the rows {', '.join(rows)}.",
    )


def _find_table_files(rows: Iterable[str]) -> dict[str, Path]:
    return tables.find_instance_files({row: tables.TABLE_7_2[row][0] for row in rows})


def _build_config(
    controller: Controller, wave: Literal["A", "B"] = "A", use_final_cost: bool = False
) -> dict[str, Any]:
    solver = sat.LocalSearchEA(steps=5000, wave=wave)
    return {"solver": solver, "controller": controller, "final": use_final_cost}


def _build_comparison(
    configs: dict[str, dict[str, Any]], files: list[Path], run_count: int
) -> Comparison:
    return Comparison(count_false_clauses, configs, files, seeds=run_count, load=sat.read)


def _format_config(config: dict[str, Any]) -> str:
    assignments = (
        f"{name}={value if isinstance(value, str) else format(value, '.3g')}"
        for name, value in config.items()
    )
    return f"`{', '.join(assignments)}`"
