import os
import subprocess
import sys

import numpy as np
import pytest
from click.testing import CliRunner
from scipy.stats import ttest_ind

from racing import Comparison, compare
from studies.maturana2012 import management, tables
from studies.maturana2012.__main__ import main
from tests.fixtures import ROOT

pytestmark = pytest.mark.slow


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("table-7.1", "of the full factorial's 56 runs"),
        ("table-7.2", "| Uuf250 |"),
        ("readings", "| Wave B, final |"),
        ("table-7.3", "| PD-R's wins–losses |"),
        ("figure-7.7", "| PD |"),
    ],
)
def test_quick_mode_prints_and_saves_its_table(shared, tmp_path, name, expected):
    result = CliRunner(env={"RACE_DATA": str(shared / "data")}).invoke(
        main, [name, "--quick", "--workers", "0", "--out", tmp_path], catch_exceptions=False
    )
    assert expected in result.stdout
    assert "nan" not in result.stdout
    assert expected in (tmp_path / f"{name}.md").read_text(encoding="utf-8")
    assert (tmp_path / "maturana-figure-7.7.png").exists() == (name == "figure-7.7")


def test_missing_data_error_names_race_fetch(tmp_path):
    result = subprocess.run(
        [sys.executable, "-m", "studies.maturana2012", "table-7.1"],
        env=os.environ | {"RACE_DATA": str(tmp_path), "PYTHONPATH": str(ROOT)},
        cwd=tmp_path,
        capture_output=True,
        text=True,
    )
    assert result.returncode == 1
    assert "race fetch" in result.stderr
    assert "Traceback" not in result.stderr


def test_only_files_that_cannot_be_fetched_are_skipped(tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("RACE_DATA", str(tmp_path))
    assert tables.find_instance_files({"Schup": "industrial/schup"}) == {}
    assert "Skipping Schup" in capsys.readouterr().err
    for name in ("satlib/f1000", "industrial/bmc-ibm-13"):
        with pytest.raises(FileNotFoundError, match="race fetch"):
            tables.find_instance_files({"row": name})


@pytest.mark.parametrize("row", management.INDUSTRIAL)
def test_either_industrial_file_is_found(tmp_path, monkeypatch, row):
    monkeypatch.setenv("RACE_DATA", str(tmp_path))
    file = tmp_path / f"sat/{management.INDUSTRIAL[row]}.cnf"
    file.parent.mkdir(parents=True)
    file.touch()
    assert management._find_first_file(management.INDUSTRIAL) == {row: file}


def test_no_row_of_table_7_2_is_a_training_file(shared, monkeypatch):
    monkeypatch.setenv("RACE_DATA", str(shared / "data"))
    from studies.excodymab import TRAIN

    assert not {name for name, _ in tables.TABLE_7_2.values()} & set(TRAIN)


def test_wins_and_losses_match_scipy_t_test():
    def sample_cost(config, shift, seed):
        return np.random.default_rng([seed, config["side"]]).normal(shift * config["side"])

    configs = {"a": {"side": 0}, "b": {"side": 1}}
    result = compare(Comparison(sample_cost, configs, np.linspace(-2, 2, 15).tolist()), workers=0)
    test = ttest_ind(result.costs[..., 0], result.costs[..., 1], axis=1)
    wins, losses = (((test.pvalue < 0.05) & (sign * test.statistic > 0)).sum() for sign in (-1, 1))
    assert 0 < wins < wins + losses < 15
    assert tables.format_wins_and_losses(result, 0, 1) == f"{wins}–{losses}"


def test_final_cost_table_averages_each_credit_and_lists_winners():
    names = [f"{credit}-{rule}" for credit in management.CREDITS for rule in management.RULES]
    costs = dict(zip(names, range(12), strict=True)) | {"CC": 3, "CCTM": 2}
    configs = {name: {"cost": cost} for name, cost in costs.items()}
    result = compare(Comparison(lambda config, *_: config["cost"], configs, [0]), workers=0)
    grid, others, verdict = management._format_final_costs(result)
    assert "| PD | 4.0 (0.0) | 5.0 (0.0) | 6.0 (0.0) | 7.0 (0.0) | 5.5 |" in grid
    assert others.startswith("| CC | CCTM |")
    assert verdict.endswith("both CC and CCTM: C-R, C-PM.")


def test_constant_costs_win_only_if_they_differ():
    configs = {"a": {"cost": 1}, "b": {"cost": 1}, "c": {"cost": 2}}
    result = compare(Comparison(lambda config, *_: config["cost"], configs, [0]), workers=0)
    assert tables.format_cells(result, 0) == ["**1.0** (0.0)", "**1.0** (0.0)", "2.0 (0.0)"]
