import os
import shutil
import sys

from racing.cluster.package import Package
from racing.cluster.unpacking import load_experiment
from racing.irace import read_scenario
from racing.provenance.fingerprint import Provenance
from racing.runs import RunInfo


def test_a_packaged_scenario_runs_without_the_original_directory(
    write_scenario, tmp_path, monkeypatch
):
    def compute_fingerprint(experiment):
        return Provenance(experiment).compute_fingerprint()

    files = {"train.txt": "a", "data/a": "5", "target-solver": '#!/bin/sh\ncat "$4"'}
    file = write_scenario(
        'execDir = "work"; trainInstancesDir = "data"', '../target-solver "$@"', files
    )
    (file.parent / "work").mkdir()
    (file.parent / "work" / "notes").touch()
    monkeypatch.chdir(file.parent)
    monkeypatch.setattr(sys, "path", list(sys.path))
    experiment = read_scenario(file.name).experiment
    before = compute_fingerprint(experiment)
    Package(experiment).write_archive(tmp_path / "sent.zip", 2**30)
    shutil.rmtree(file.parent)
    shutil.unpack_archive(tmp_path / "sent.zip", tmp_path / "node")
    for program in (tmp_path / "node").rglob("target-*"):
        program.chmod(0o755)  # as Ray does, unlike zipfile
    os.chdir(tmp_path)

    unpacked = load_experiment(tmp_path / "node")
    run = RunInfo(0, 0, None, None)
    assert unpacked.target({"mode": "a", "x": 1}, unpacked.instances[0], 1, run=run).cost == 5
    assert compute_fingerprint(unpacked) == before
