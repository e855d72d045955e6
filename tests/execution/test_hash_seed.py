"""The command iterates over a set of strings in the same order with any executor."""

import json

import pytest

from tests.fixtures import run_race

STUDY = """
from racing import Choice, Study
NAMES = [f"name{index}" for index in range(50)]

def target(config, instance, seed):
    return list(set(NAMES)).index(config["name"])

study = Study(target, {"name": Choice(NAMES)}, [0], budget=250, deterministic=True)
"""


@pytest.mark.slow
def test_workers_0_gives_the_result_of_the_pool(tmp_path, monkeypatch):
    def find_winner(out, *options):
        process = run_race("tune", "study.py", "--json", "--out", out, *options, cwd=tmp_path)
        assert process.returncode == 0, process.stderr
        return json.loads(process.stdout)["best"]

    monkeypatch.delenv("PYTHONHASHSEED", raising=False)
    (tmp_path / "study.py").write_text(STUDY)
    expected = find_winner("pool", "--workers", 1)
    assert find_winner("separate", "--workers", 0) == expected
    assert find_winner("joined", "--workers=0") == expected
