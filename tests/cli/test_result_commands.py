import json
import sqlite3
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner

import racing
from racing.cli import main
from tests.fixtures import run_race

TUNING = """
from racing import Choice, Study

def target(config, instance, seed):
    return instance * (config["a"] + 2 * config["b"])

space = {"a": Choice([1, 2]), "b": Choice([1, 2])}
study = Study(target, space, [1, 2], test=[3], budget=40, default={"a": 2, "b": 2})
"""
COMPARISON = """
from racing import Comparison

def target(config, instance, seed):
    return instance * config["x"]

study = Comparison(target, {"one": {"x": 1}, "two": {"x": 2}}, range(1, 7), seeds=2)
"""


@pytest.fixture(autouse=True)
def write_study_files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setattr("signal.signal", lambda *arguments: None)
    Path("tuning.py").write_text(TUNING)
    Path("comparison.py").write_text(COMPARISON)


def invoke_race(line, exit_code=0):
    result = CliRunner().invoke(main, line.split(), catch_exceptions=False)
    assert result.exit_code == exit_code, result.output
    return result.stderr if exit_code else result.stdout


def test_tune_writes_the_report_that_report_writes():
    invoke_race("tune tuning.py --workers 0 --out run --method frace")
    invoke_race("report run --out again.html")
    assert Path("run/report.html").read_bytes() == Path("again.html").read_bytes()
    assert (
        b"race tune tuning.py --seed 0 --width 16 --method frace --budget 40"
        in Path("again.html").read_bytes()
    )


def test_a_fault_in_the_report_does_not_cost_the_result(monkeypatch):
    monkeypatch.setattr("racing.report.tuning.create_tuning_sections", lambda *_: 1 / 0)
    result = CliRunner().invoke(main, ["tune", "tuning.py", "--workers", "0", "--json"])
    assert (result.exit_code, json.loads(result.stdout)["best"]) == (0, {"a": 1, "b": 1})
    assert "No report was written (ZeroDivisionError" in result.stderr


@pytest.mark.slow
def test_compare_continues_with_more_seeds_and_show_reads_it():
    first = json.loads(
        run_race("compare", "comparison.py", "--workers", 1, "--json", cwd=".").stdout
    )
    assert first["ranking"]["mean_ranks"] == {"one": 1, "two": 2}
    Path("comparison.py").write_text(COMPARISON.replace("seeds=2", "seeds=3"))
    assert "Mean (sd) of 3 runs" in invoke_race("compare comparison.py --workers 0")
    assert "| one | 1.00 | 6 | 0 | 0 |" in invoke_race(
        "show race-runs/comparison-1 --format markdown"
    )
    more = json.loads(invoke_race("compare comparison.py --workers 0 --seeds 4 --json"))
    assert (more["out"], more["evaluations"]) == (first["out"], 48)
    assert "study = Comparison" in invoke_race("compare tuning.py", exit_code=1)


@pytest.mark.parametrize("command", ["show .", "compare comparison.py", "ablate tuning.py ."])
@pytest.mark.parametrize("options", ["--json --format latex", "--format latex --json"])
def test_json_and_a_format_are_refused_together(command, options):
    assert "--json or --format, not both" in invoke_race(f"{command} {options}", exit_code=2)
    assert not Path("race-runs").exists()


def test_ablate_has_a_directory_of_its_own():
    invoke_race("tune tuning.py --workers 0 --out run")
    steps = json.loads(invoke_race("ablate tuning.py run --workers 0 --json"))["steps"]
    assert [step["mean"] for step in steps] == [18, 12, 9]
    assert "b: 2 → 1" in invoke_race("show race-runs/tuning-ablation-1")
    assert "a: 2 → 1" in Path("race-runs/tuning-ablation-1/report.html").read_text("utf-8")


@pytest.mark.slow
def test_export_goes_by_the_suffix():
    invoke_race("compare comparison.py --workers 0 --out run")
    starts = {"a.CSV": b'\xef\xbb\xbf"config"', "a.tex": b"\\begin", "a.pdf": b"%PDF"}
    for name, start in (starts | {"a?50%.db": b"SQLite"}).items():
        invoke_race(f"export run {name}")
        assert Path(name).read_bytes().startswith(start)
    assert sqlite3.connect("a?50%.db").execute("SELECT count(*) FROM trials").fetchone() == (2,)
    assert "must end in" in invoke_race("export run a.xlsx", exit_code=2)
    assert "no directory" in invoke_race("export run missing/a.csv", exit_code=2)
    Path("text.db").write_text("not a database" * 20)
    assert "not a database" in invoke_race("export run text.db", exit_code=1)


@pytest.mark.parametrize("option", ["--method frace", "--budget 5"])
def test_a_comparison_takes_no_search_option(option):
    assert "--seeds" in invoke_race(f"tune comparison.py --workers 0 {option}", exit_code=2)


def test_the_optuna_winner_of_a_comparison_has_the_best_rank():
    Path("comparison.py").write_text(COMPARISON.replace("seeds=2", "seeds=2, maximize=True"))
    invoke_race("compare comparison.py --workers 0 --out run")
    study = racing.load("run").to_optuna()
    assert [trial.user_attrs["winner"] for trial in study.trials] == [False, True]
    assert study.user_attrs["best"] == {"name": "two"}


def test_a_run_without_tables_exports_no_empty_file():
    Path("comparison.py").write_text(COMPARISON.replace("return", "raise KeyboardInterrupt  #"))
    invoke_race("compare comparison.py --workers 0 --out run", exit_code=130)
    assert "no tables yet" in invoke_race("export run a.tex", exit_code=1)
    assert not Path("a.tex").exists()


def test_the_reports_command_does_not_round_a_budget():
    text = TUNING.replace("Choice, Study", "*").replace("budget=40", "budget=CpuTime(0.001)")
    Path("tuning.py").write_text(text)
    invoke_race("tune tuning.py --workers 0 --out run")
    assert "--seed 0 --width 16</pre>" in Path("run/report.html").read_text("utf-8")


def test_tune_refuses_a_comparison():
    assert "race compare comparison.py" in invoke_race("tune comparison.py", exit_code=1)


@pytest.mark.parametrize("suffix", [".csv", ".db", ".md", ".svg"])
def test_no_command_overwrites_a_journal(suffix):
    invoke_race("compare comparison.py --workers 0 --out run")
    journal, link = Path("run/journal.sqlite"), Path(f"link{suffix}")
    link.symlink_to(journal)
    content = journal.read_bytes()
    for line in (f"report run --out {journal}", f"export run {link}"):
        assert "overwrite the journal" in invoke_race(line, exit_code=1)
    assert journal.read_bytes() == content
