"""The names that format 2 stores. Changing one needs a new format and a migration."""

import contextlib
import json
import sqlite3

import msgspec.inspect
import pytest

from racing import FRace, IteratedRace, WallTime, tune
from racing.errors import NoWinnerError
from racing.events import Event
from racing.journal import schema
from racing.journal.database import connect_for_writing
from racing.journal.metadata import Metadata
from racing.provenance.manifest import OBSERVED_TAGS
from racing.runs import Status
from tests.fixtures import make_bowl_study

COLUMNS = {
    "metadata": "key json",
    "dependencies": "key digest",
    "configs": "id point",
    "runs": "id config instance seed bound fidelity status cost time message elapsed metrics "
    "origin evaluated_cost step",
    "decisions": "id kind json",
    "events": "id step json",
}
FINGERPRINT_TAGS = (
    "kind parameters forbidden default initial method instance_count objective timeout train test "
    "configs target"
)
# By the path of a JSON value: the keys of an object, or the alternatives of a tag.
METADATA_NAMES = {
    "": "experiment provenance invocations result job inherited",
    "experiment": "kind space instances train_count objectives default initial seed width "
    "budget_unit budgets method deterministic timeout source method_option named_configs "
    "ablated_set constraints fidelities",
    "experiment.kind": "ablation comparison tuning",
    "experiment.space": "parameters forbidden",
    "experiment.space.parameters": "name kind when low high log digits step values literals",
    "experiment.space.parameters.kind": "choice integer ordinal real",
    **{
        f"experiment.space.{path}{suffix}": names
        for path in ("parameters.when", "parameters.low", "parameters.high", "forbidden")
        for suffix, names in [("", "text syntax"), (".syntax", "python r")]
    },
    "experiment.instances": "name digest group",
    "experiment.objectives": "kind metric maximize references cutoff penalty capping",
    "experiment.objectives.kind": "mean mean_rank relative_mean runtime",
    "experiment.budget_unit": "cpu_time runs wall_time",
    "experiment.ablated_set": "test train",
    "provenance": "fingerprint kept comparable",
    "invocations": "started_at versions workers seconds",
    "result": "survivors validation switches",
    "result.validation": "entries instances also_trained seeds helped verdict relative_difference",
    "result.validation.entries": "config_id config is_default mean mean_rank failures difference "
    "instance_means timeouts is_initial metrics",
    **dict.fromkeys(
        ["result.validation.entries.difference", "result.validation.relative_difference"],
        "mean low high p_value wins losses rank_p_value",
    ),
    "job": "address id changes runs ended",
    "inherited": "steps decisions events budgets seconds incumbent",
}
EVENT_NAMES = {
    "type=phase": "title kind",
    "type=phase.kind": "other race screening validation",
    "type=elimination": "rows configs survivors reason",
    "type=incumbent": "config",
    "type=message": "text warning",
    "type=progress": "finished total compiling",
}


def generate_names(info, path=""):
    if isinstance(info, msgspec.inspect.StructType):
        path += f"{info.tag_field}={info.tag}" if info.tag else ""
        yield path, {field.encode_name for field in info.fields}
        for field in info.fields:
            yield from generate_names(field.type, f"{path}.{field.encode_name}".lstrip("."))
    elif isinstance(info, msgspec.inspect.LiteralType):
        yield path, set(info.values)
    elif isinstance(info, msgspec.inspect.UnionType):
        for member in info.types:
            yield from generate_names(member, path)
    elif isinstance(info, msgspec.inspect.CollectionType):
        yield from generate_names(info.item_type, path)


def test_tables_and_columns():
    with contextlib.closing(connect_for_writing(None)) as connection:
        sql = """SELECT t.name, group_concat(c.name, ' ')
            FROM sqlite_master t, pragma_table_info(t.name) c GROUP BY t.name"""
        assert dict(connection.execute(sql)) == COLUMNS
        sql = "SELECT * FROM pragma_application_id, pragma_user_version"
        assert connection.execute(sql).fetchone() == (0x52616365, 2)


@pytest.mark.parametrize(("root", "expected"), [(Metadata, METADATA_NAMES), (Event, EVENT_NAMES)])
def test_json_keys_and_tags(root, expected):
    names = dict(generate_names(msgspec.inspect.type_info(root)))
    assert names == {path: set(text.split()) for path, text in expected.items()}


def test_tags_of_statuses_changes_and_dependencies():
    tags = [schema.STATUS_TAGS[status] for status in Status]
    assert tags == ["ok", "failed", "timeout", "capped", "rejected"]
    assert set(schema.STATEMENTS) == {*COLUMNS, "steps", "evaluations"}
    assert OBSERVED_TAGS == ("file:", "env:", "package:")


def keep_costs(runs, outcomes, instance):
    return [outcome.cost for outcome in outcomes]


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, {"draw", "screen", "finalists"}),
        ({"method": FRace(2), "budget": WallTime(0.01)}, {"draw", "clock"}),
        (
            {"method": IteratedRace(), "evaluator": keep_costs},
            {"sampler_seed", "sampler", "rows", "evaluate"},
        ),
    ],
)
def test_decision_kinds_and_fingerprint_keys(options, expected, tmp_path):
    with contextlib.suppress(NoWinnerError):  # a slow machine completes no row in the time
        tune(make_bowl_study(**{"budget": 100} | options), workers=0, out=tmp_path)
    with contextlib.closing(sqlite3.connect(tmp_path / "journal.sqlite")) as connection:
        kinds = {kind for (kind,) in connection.execute("SELECT kind FROM decisions")}
        [(text,)] = connection.execute("SELECT json FROM metadata WHERE key = 'provenance'")
    assert kinds == expected
    tags = {key.partition(":")[0] for key in json.loads(text)["fingerprint"]}
    assert tags - {"sampler", "module"} == set(FINGERPRINT_TAGS.split())
