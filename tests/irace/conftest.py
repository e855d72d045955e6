import pytest

PARAMETERS = """\
mode "--" c (a, b)
x "--x " i (1, 9)
rate "-r=" r (0.00001, 0.00009) | mode == "b"
[global]
digits = 5
"""


@pytest.fixture
def write_scenario(tmp_path):
    """Write a small irace directory, with further options and files, and return its scenario."""

    def write_scenario(options="", runner='echo "$@" >> calls; echo 1', files=None):
        directory = tmp_path / "my project"
        defaults = {
            "scenario.txt": f'maxExperiments = 60\ntrainInstancesFile = "train.txt"\n{options}',
            "parameters.txt": PARAMETERS,
            "train.txt": "one --k 3\n  two # a comment\n\nthree",
            "target-runner": f"#!/bin/sh\n{runner}\n",
        }
        for name, text in (defaults | (files or {})).items():
            (directory / name).parent.mkdir(parents=True, exist_ok=True)
            (directory / name).write_text(text, errors="surrogateescape")
            (directory / name).chmod(0o755 if name.startswith("target-") else 0o644)
        return directory / "scenario.txt"

    return write_scenario
