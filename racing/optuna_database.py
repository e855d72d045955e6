"""A journal's configurations as an Optuna study."""

import datetime
import json
import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

import optuna
import sqlalchemy
from optuna.distributions import distribution_to_json
from optuna.storages import RDBStorage
from optuna.trial import FrozenTrial, TrialState

from racing.analysis.comparison import read_comparison
from racing.analysis.scores import ConfigurationScores
from racing.analysis.summary import ExperimentSummary, encode_config
from racing.errors import RacingError
from racing.export import check_output_file
from racing.journal.reader import JournalReader
from racing.methods.sampler import create_trial, silence_optuna
from racing.objectives import Runtime


def create_optuna_study(
    summary: ExperimentSummary, journal: JournalReader, storage: Any, name: str | None
) -> optuna.Study:
    """Create a study with a trial for each configuration that ran. Its value is the score."""
    name = name or (summary.out.resolve().name if summary.out else "racing")
    survivor_ids = summary.survivor_ids
    if summary.experiment.kind == "comparison" and summary.finished:
        comparison = read_comparison(journal)  # the journal lists the configurations unranked
        survivor_ids = list(map(comparison.names.index, comparison.totals))
    trials = list(_generate_trials(journal, survivor_ids, summary.finished))
    with silence_optuna():
        storage = _open_database(storage) if isinstance(storage, str) else storage
        try:
            study = optuna.create_study(storage=storage, study_name=name, direction="minimize")
        except optuna.exceptions.DuplicatedStudyError:
            raise RacingError(
                f"The storage already holds a study named {name!r}. Give another name."
            ) from None
        study.set_metric_names(["score"])
        best = journal.read_configs(survivor_ids[:1])
        study.set_user_attr("best", encode_config(best[0]) if best else None)
        if isinstance(storage, RDBStorage) and trials:
            _insert_trials(storage.engine, storage.get_study_id_from_name(name), trials)
        else:
            study.add_trials(trials)
    return study


def _open_database(address: str) -> RDBStorage:
    url = sqlalchemy.make_url(address)
    if url.get_backend_name() == "sqlite" and url.database:
        check_output_file(url.database)
    return RDBStorage(address)


def _generate_trials(
    journal: JournalReader, survivor_ids: list[int], is_finished: bool
) -> Iterator[FrozenTrial]:
    analysis, survivors = ConfigurationScores(journal), set(survivor_ids)
    has_penalty = isinstance(analysis.objective, Runtime)
    for config_id, run_count in sorted(Counter(analysis.runs.config_id.tolist()).items()):
        mean, score = float(analysis.mean_costs[config_id]), analysis.scores.get(config_id)
        trial = create_trial(analysis.space, analysis.points[config_id], score or 0.0)
        if math.isnan(mean) and not has_penalty:
            trial.state, trial.values = TrialState.FAIL, None
        elif score is None:
            trial.state, trial.values = TrialState.PRUNED, None
        trial.user_attrs = {
            "config": config_id,
            "runs": run_count,
            "mean_cost": None if math.isnan(mean) else mean,
            "survivor": config_id in survivors,
            "winner": is_finished and config_id == survivor_ids[0],
        }
        yield trial


def _insert_trials(engine: sqlalchemy.Engine, study_id: int, trials: Sequence[FrozenTrial]) -> None:
    """Write the rows of ``Study.add_trials``, which takes several queries for each parameter."""
    schema, now = sqlalchemy.MetaData(), datetime.datetime.now(datetime.UTC)
    schema.reflect(engine)
    table = schema.tables["trials"]
    common = {"study_id": study_id, "datetime_start": now, "datetime_complete": now}
    rows = [common | {"number": i, "state": trial.state.name} for i, trial in enumerate(trials)]
    query = sqlalchemy.select(table.c.trial_id).where(table.c.study_id == study_id)
    with engine.begin() as connection:
        connection.execute(table.insert(), rows)
        trial_ids = connection.scalars(query.order_by(table.c.number)).all()
        for name, detail_rows in _list_detail_rows(trial_ids, trials).items():
            connection.execute(schema.tables[name].insert(), detail_rows)


def _list_detail_rows(
    trial_ids: Sequence[int], trials: Sequence[FrozenTrial]
) -> dict[str, list[dict[str, Any]]]:
    rows: dict[str, list[dict[str, Any]]] = defaultdict(list)
    distributions = {name: d for trial in trials for name, d in trial.distributions.items()}
    encoded = {name: distribution_to_json(d) for name, d in distributions.items()}
    for trial_id, trial in zip(trial_ids, trials, strict=True):
        key: dict[str, Any] = {"trial_id": trial_id}
        for value in trial.values or ():
            row = {"objective": 0, "value": value, "value_type": "FINITE"}
            rows["trial_values"].append(key | row)
        for name, value in trial.params.items():
            code = distributions[name].to_internal_repr(value)
            row = {"param_name": name, "param_value": code, "distribution_json": encoded[name]}
            rows["trial_params"].append(key | row)
        for name, value in trial.user_attrs.items():
            row = {"key": name, "value_json": json.dumps(value)}
            rows["trial_user_attributes"].append(key | row)
    return rows
