import numpy as np
import pytest
from click.testing import CliRunner

from controllers import Samples
from studies.teng2016 import methods, ranks
from studies.teng2016.__main__ import main

pytestmark = pytest.mark.slow


def test_ties_get_the_minimum_rank():
    assert ranks.rank_columns(np.array([[5.0, 3, 3, 9]])).tolist() == [[3, 1, 1, 4]]


def test_selection_excludes_the_network_of_the_test_family():
    costs, family_indices = 1 - np.eye(4)[:, None, :].repeat(2, axis=1), np.arange(4)
    for select_networks in (ranks.select_on_test_family, ranks.select_on_other_families):
        assert (select_networks(costs, family_indices) != family_indices).all()


def test_held_out_selection_ignores_the_test_family():
    rng, family_indices = np.random.default_rng(0), np.repeat(range(5), 3)
    costs = rng.random((15, 4, 5))
    expected = ranks.select_on_other_families(costs, family_indices)[0]
    for _ in range(20):
        costs[family_indices == 0] = rng.random((3, 4, 5))
        assert ranks.select_on_other_families(costs, family_indices)[0] == expected


def test_only_selection_on_the_test_family_is_biased_by_noise():
    family_indices = np.repeat(range(10), 2)
    noise = np.random.default_rng(0).normal(size=(20, 20, 10, 10))

    def compute_mean_cost(select_networks):
        return np.mean(
            [
                ranks.get_selected_costs(
                    costs, family_indices, select_networks(costs, family_indices)
                )
                for costs in noise
            ]
        )

    assert compute_mean_cost(ranks.select_on_test_family) < -0.2
    assert compute_mean_cost(ranks.select_on_other_families) == pytest.approx(0, abs=0.06)
    cross_validated = [ranks.get_leave_one_seed_out_costs(costs, family_indices) for costs in noise]
    assert np.mean(cross_validated) == pytest.approx(0, abs=0.08)


def test_nn_d_has_no_sample_of_the_test_family():
    def build_samples(reward):
        states = np.zeros((50, 15))
        return Samples(states, np.zeros(50, int), np.full(50, reward), states, 4)

    samples = methods.sample_other_families(
        {"bur": build_samples(0.1), "chr": build_samples(0.2), "els": build_samples(0.3)}, "chr"
    )
    assert set(samples.rewards) == {0.1, 0.3}


def test_instance_counts_match_qaplib_from_bur26a_to_scr20(shared, monkeypatch):
    monkeypatch.setenv("RACE_DATA", str(shared / "data"))
    sizes = [len(files) for files in methods.find_instances(quick=False).values()]
    assert sizes == [8, 14, 1, 20, 5, 3, 16, 15, 3, 3]


def test_quick_mode_writes_all_outputs_and_resumes(shared, tmp_path):
    runner = CliRunner(env={"RACE_DATA": str(shared / "data")})
    page = tmp_path / "page.md"
    page.write_text("before\n<!-- table-1 -->\nstale\n<!-- end -->\nafter\n")
    arguments = ["--quick", "--workers", "0", "--out", tmp_path / "out"]
    first = runner.invoke(main, [*arguments, "--docs", page], catch_exceptions=False)
    assert "| NN, held out |" in first.stdout
    table = (tmp_path / "out/table-1.md").read_text()
    assert page.read_text() == f"before\n<!-- table-1 -->\n{table}<!-- end -->\nafter\n"
    assert len(list(tmp_path.glob("images/teng-figure-[2-5].png"))) == 4
    resumed = runner.invoke(main, arguments, catch_exceptions=False)
    assert "Resuming" in resumed.stderr
    assert resumed.stdout == first.stdout


def test_missing_data_error_names_race_fetch(tmp_path):
    result = CliRunner(env={"RACE_DATA": str(tmp_path)}).invoke(main, ["--out", tmp_path / "out"])
    assert result.exit_code == 1
    assert "race fetch" in result.stderr
