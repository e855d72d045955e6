"""The wheel holds the four packages, and works without the checkout."""

import os
import subprocess
import sys
import sysconfig
import zipfile

import pytest
from hatchling.builders.wheel import WheelBuilder

from tests.fixtures import ROOT


@pytest.mark.slow
def test_the_wheel_runs_a_bundled_study_outside_the_checkout(tmp_path):
    [wheel] = WheelBuilder(str(ROOT)).build(directory=str(tmp_path), versions=["standard"])
    installed = tmp_path / "installed"
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(installed)
    typed = {marker.parent.name for marker in installed.glob("*/py.typed")}
    packages = {path.name for path in installed.iterdir() if path.suffix != ".dist-info"}
    assert typed == packages == {"racing", "controllers", "solvers", "studies"}

    def run_race(*arguments):
        # -S skips the .pth file of an editable install; only the dependencies are reused.
        path = [str(installed), sysconfig.get_path("purelib"), sysconfig.get_path("platlib")]
        environment = os.environ | {"PYTHONPATH": os.pathsep.join(path)}
        command = [sys.executable, "-S", "-m", "racing", *arguments]
        return subprocess.check_output(command, cwd=tmp_path, env=environment, text=True)

    run_race("init", "--example", "quickstart")
    assert (tmp_path / "quickstart.py").read_text() == (ROOT / "studies/quickstart.py").read_text()
    run_race("init")  # the starter, since the examples would first compile the solvers
    run_race("tune", "study.py", "--budget", "60", "--workers", "0")
    assert "Validation" in (tmp_path / "race-runs/study-1/report.html").read_text()
