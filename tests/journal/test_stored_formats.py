"""Journals of released formats keep opening, whole. The stored files must never be rewritten."""

import json
import shutil
from pathlib import Path

import pytest

import racing
from tests.journal.examples.projects import (
    CASES,
    EXAMPLES,
    digest_csv_columns,
    invoke_cli,
    restore_journal,
)
from tests.report.helpers import Page

FIRST_EXAMPLE = Path(__file__).with_name("format_1")
BEST = {"x": 0.29902, "rule": "a"}
STORED_NAMES = [
    *(f"format_1/{case}_{state}" for case in CASES for state in ("finished", "unfinished")),
    "format_2/metrics_finished",
]


@pytest.fixture(autouse=True)
def enter_temporary_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def select_expected_keys(actual, expected):
    """Drop the keys that later releases have added, and give `config_id` its name in 0.1.0."""
    if isinstance(actual, dict) and isinstance(expected, dict):
        actual = {"number": actual.get("config_id")} | actual
        return {key: select_expected_keys(actual[key], value) for key, value in expected.items()}
    if isinstance(actual, list) and isinstance(expected, list) and len(actual) == len(expected):
        return list(map(select_expected_keys, actual, expected))
    return pytest.approx(actual, rel=1e-9) if isinstance(actual, float) else actual


@pytest.mark.parametrize("name", STORED_NAMES)
def test_show_and_export_equal_those_of_the_writing_release(name):
    file = restore_journal(EXAMPLES / f"{name}.sql", Path("run"))
    content, expected = file.read_bytes(), json.loads((EXAMPLES / f"{name}.json").read_text())
    shown = json.loads(invoke_cli("show", "run", "--json").stdout)
    for step in expected["show"].get("steps", [])[1:]:  # computed on reading, by a newer test
        for key in ("low", "high", "p_value"):
            del step["difference"][key]
    assert select_expected_keys(shown, expected["show"]) == expected["show"]
    assert racing.load("run").evaluations == expected["show"]["evaluations"]
    assert invoke_cli("export", "run", "runs.csv").exit_code == 0
    assert select_expected_keys(digest_csv_columns("runs.csv"), expected["csv"]) == expected["csv"]
    assert file.read_bytes() == content


@pytest.mark.slow
@pytest.mark.parametrize("name", STORED_NAMES)
def test_tables_report_and_optuna_export_do_not_change_file(name):
    file = restore_journal(EXAMPLES / f"{name}.sql", Path("run"))
    content, result = file.read_bytes(), racing.load("run")
    assert invoke_cli("show", "run").stdout
    assert invoke_cli("report", "run").exit_code == 0
    page = Page(Path("run/report.html").read_text(encoding="utf-8"))
    assert page.is_drawable()
    assert result.validation is None or result.validation.verdict in page.text
    run_ids = {record.run.config_id for record in result.journal.read_runs() if record.step}
    assert len(result.to_optuna().trials) == len(run_ids)
    assert file.read_bytes() == content


@pytest.fixture
def first_example():
    shutil.copy(FIRST_EXAMPLE / "study.py", ".")
    return restore_journal(FIRST_EXAMPLE / "journal.sql", Path())


@pytest.mark.usefixtures("first_example")
def test_format_1_is_read():
    result = racing.load(".")
    assert (result.best, result.evaluations, result.validation.helped) == (BEST, 59, True)
    assert result.failures[0].message.endswith("ValueError: too high")
    assert len(result.to_frame()) == 59 + 3 * 5
    page = result.report().read_text()
    assert "Tuning helped" in page
    assert "first tried" in page  # its screening is recognized


@pytest.mark.usefixtures("first_example")
def test_finished_format_1_needs_no_new_run():
    options = ["--out", ".", "--json", "--keep-results", "--workers", "0"]
    assert json.loads(invoke_cli("tune", "study.py", *options).stdout)["best"] == BEST
    assert len(racing.load(".").to_frame()) == 59 + 3 * 5


@pytest.mark.parametrize(
    ("old", "new", "change"),
    [
        ('"x": 0.8', '"x": 0.7', "the default"),
        ('"x": Real(0, 1)', '"x": Real(0, 2)', "the parameters"),
        ("range(1, 7)", "range(1, 6)", "the number of instances"),
        ("budget=60", "budget=60, maximize=True", "the objective"),
    ],
)
def test_format_1_refuses_incompatible_study(first_example, old, new, change):
    study, content = Path("study.py"), first_example.read_bytes()
    study.write_text(study.read_text().replace(old, new))
    invocation = invoke_cli("tune", "study.py", "--out", ".", "--keep-results", "--workers", "0")
    assert f"Changed: {change}" in invocation.stderr
    assert first_example.read_bytes() == content
