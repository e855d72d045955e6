"""What every preset must do on every solver, with numba's bounds checks on."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.solvers.contract import CASES, CONTROLLERS

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def report():
    # Unoptimised code compiles sooner, and checks the same indices.
    environment = os.environ | {"NUMBA_BOUNDSCHECK": "1", "NUMBA_OPT": "0"}
    command = [sys.executable, "-m", "tests.solvers.contract"]
    root = Path(__file__).parents[2]
    return json.loads(subprocess.check_output(command, env=environment, cwd=root))


def test_out_of_bounds_reads_are_detected(report):
    assert report["caught"] == [True, True]


@pytest.mark.parametrize("controller", CONTROLLERS)
@pytest.mark.parametrize("case", CASES)
def test_contract(report, case, controller):
    outcomes = report[case][controller]
    assert isinstance(outcomes, list), outcomes
    for seen in outcomes:
        assert seen["cost"] == seen["true_cost"] <= seen["final_cost"]
        assert seen["again"] == seen["run"]
        assert len(set(seen["steps"])) == 1
        assert seen["uses"] == seen["traced_uses"] == seen["profiled_uses"]
        assert seen["traced_end"] == seen["end"]
    assert outcomes[0]["other_seed"] != outcomes[0]["run"]
