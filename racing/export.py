"""A journal's runs as CSV or as a data frame."""

import csv
import itertools
import math
import os
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from racing.analysis.failures import format_status
from racing.errors import RacingError
from racing.experiment import apply_evaluated_cost
from racing.journal.reader import JournalReader, RunRecord, is_journal
from racing.objectives import Objective, Runtime

if TYPE_CHECKING:
    import pandas

_RUN_COLUMNS = "config", "instance", "instance_name", "seed", "set", "step", "status"
_COST_COLUMNS = "cost", "evaluated_cost", "penalized_cost"
_DETAIL_COLUMNS = "bound", "time", "elapsed", "message"
_FORMULA_PREFIXES = tuple("=+-@＝＋－＠")


def check_output_file(file: str | os.PathLike[str]) -> None:
    """Raise `RacingError` if writing ``file`` would destroy a journal."""
    if is_journal(Path(file)):
        raise RacingError(f"Refusing to overwrite the journal {file}. Pass another file name.")


def write_csv(journal: JournalReader, file: str | os.PathLike[str]) -> None:
    check_output_file(file)
    # The byte-order mark tells spreadsheets that this is UTF-8.
    with open(file, "w", encoding="utf-8-sig", errors="replace", newline="") as stream:
        writer = csv.writer(stream, quoting=csv.QUOTE_NONNUMERIC)
        writer.writerows(map(_escape_formula, row) for row in _generate_rows(journal))


def create_frame(journal: JournalReader) -> "pandas.DataFrame":
    try:
        import pandas
    except ImportError:
        raise RacingError("A data frame needs pandas: pip install pandas") from None
    header, *rows = _generate_rows(journal)
    dtypes = {name: float for name in (*_COST_COLUMNS, "bound") if name in header}
    return pandas.DataFrame(rows, columns=header).astype({"step": "Int64", **dtypes})


def _generate_rows(journal: JournalReader) -> Iterator[list[Any]]:
    """Yield the header, and then a row for each run. None stands for a missing value."""
    # Runs first: the journal may be growing, and the configurations must cover them.
    records, experiment = list(journal.read_runs()), journal.experiment
    parameter_columns, parameter_values = _tabulate_configs(journal)
    objective = experiment.objective
    has_evaluator = any(record.evaluated_cost is not None for record in records)
    cost_mask = True, has_evaluator, isinstance(objective, Runtime)
    metrics = dict.fromkeys(name for record in records for name in record.outcome.metrics or ())
    yield [
        *_RUN_COLUMNS,
        *itertools.compress(_COST_COLUMNS, cost_mask),
        *(f"metric_{name}" for name in metrics),
        *parameter_columns,
        *_DETAIL_COLUMNS,
    ]
    for record in records:
        run, outcome, *_ = record
        is_test = run.instance_index >= experiment.train_count or experiment.ablated_set == "test"
        penalized = _compute_penalized_cost(record, objective) if cost_mask[2] else None
        costs = itertools.compress((outcome.cost, record.evaluated_cost, penalized), cost_mask)
        yield [
            *(run.config_id, run.instance_index, experiment.instances[run.instance_index].name),
            *(run.seed, "test" if is_test else "train", record.step, format_status(outcome.status)),
            *map(_drop_undefined, costs),
            *(_drop_undefined((outcome.metrics or {}).get(name)) for name in metrics),
            *parameter_values[run.config_id],
            *(run.bound, outcome.time, outcome.elapsed, outcome.message),
        ]


def _tabulate_configs(journal: JournalReader) -> tuple[list[str], list[list[Any]]]:
    """Return the names of the parameter columns, and each configuration's values in them."""
    configs, experiment = journal.read_configs(), journal.experiment
    if named := experiment.named_configs:
        declared = ["name"]
        rows = [c | {f"param_{k}": v for k, v in named[c["name"]].items()} for c in configs]
    else:
        declared = [f"param_{parameter.name}" for parameter in experiment.space.parameters]
        rows = [{f"param_{key}": value for key, value in config.items()} for config in configs]
    columns = list(dict.fromkeys(itertools.chain(declared, *rows)))
    return columns, [[row.get(column) for column in columns] for row in rows]


def _compute_penalized_cost(record: RunRecord, objective: Objective) -> float:
    outcome = apply_evaluated_cost(record.outcome, record.evaluated_cost)
    return objective.compute_loss(outcome.status, outcome.get_value(objective.metric))


def _drop_undefined(value: float | str | None) -> float | str | None:
    return None if isinstance(value, float) and not math.isfinite(value) else value


def _escape_formula(value: Any) -> Any:
    """Prefix an apostrophe to text that a spreadsheet would evaluate as a formula."""
    if isinstance(value, str) and (
        value.lstrip().startswith(_FORMULA_PREFIXES) or value.startswith(("\t", "\r", "\n"))
    ):
        return f"'{value}"
    return value
