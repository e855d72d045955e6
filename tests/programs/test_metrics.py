import json
import math

import pytest

import racing
from racing import Command, Integer, Mean, Runtime, Study
from racing.errors import StudyError
from racing.runs import Status
from tests.programs.helpers import create_run_info, create_shell_command

METRICS = {"nodes": r"nodes (\d+)", "answer": r"^s (.*)", "absent": r"gap (\d+)"}
SCRIPT = "echo nodes 3; echo nodes 12; echo s OPTIMUM FOUND; "
EXPECTED = {"nodes": 12, "answer": "OPTIMUM FOUND"}


@pytest.mark.parametrize(
    ("last_command", "options", "cost"),
    [
        ("echo 4", {}, 4),
        ("echo done", {}, math.nan),
        ("echo 4", {"cost": None}, math.nan),
        ("echo o 5", {"cost": r"^o (\d+)"}, 5),
    ],
)
def test_metrics_are_read_beside_the_cost(last_command, options, cost):
    outcome = create_shell_command(SCRIPT + last_command, metrics=METRICS, **options)({}, 0, 1)
    assert (outcome.status, outcome.metrics) == (Status.OK, EXPECTED)
    assert outcome.cost == pytest.approx(cost, nan_ok=True)


def test_times_functions_and_long_texts():
    metrics = {"cpu": "cpu time", "wall": "wall time", "size": len, "text": "last line"}
    outcome = Command(["echo", "x" * 500], metrics=metrics)({}, 0, 1)
    assert outcome.metrics["cpu"] == outcome.time
    assert outcome.metrics["wall"] > 0
    assert (outcome.metrics["size"], outcome.metrics["text"]) == (501, "x" * 200)


def test_a_cost_function_may_return_a_dict():
    text = json.dumps({"cost": 2, "steps": 7, "state": "ok", "gap": None})
    outcome = Command(["echo", "{instance}"], cost=json.loads)({}, text, 1)
    assert (outcome.cost, outcome.metrics) == (2, {"steps": 7, "state": "ok"})


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"metrics": METRICS}, "none of the metrics"),
        ({"metrics": {"size": len}, "cost": "last line"}, "not a number"),
        ({"metrics": {"size": len}, "cost": r"o (\d)"}, "nothing matches"),
        ({"metrics": {"size": int}}, "ValueError"),
    ],
)
def test_unreadable_output_fails_the_run(options, cause):
    outcome = Command(["echo", "text"], **options)({}, 0, 1)
    assert outcome.status is Status.FAILED
    assert cause in outcome.message


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"cost": None}, "requires metrics"),
        ({"metrics": ["cpu time"]}, "must be a dict"),
        ({"metrics": {"cost": "cpu time"}}, "option cost"),
        ({"metrics": {"time": "cpu-time"}}, "Did you mean 'cpu time'"),
    ],
)
def test_invalid_options_are_rejected(options, message):
    with pytest.raises(StudyError, match=message):
        Command(["echo"], **options)


def test_a_wall_time_metric_without_a_cost_selects_the_clock_of_the_bound():
    command = Command(["sleep", "1"], metrics={"seconds": "wall time"})
    assert command({}, 0, 1, run=create_run_info(0.1, 60)).status is Status.CAPPED


def test_metrics_are_part_of_the_fingerprint():
    first, second = (Command(["echo"], metrics={"m": source}) for source in ("(a)", "(b)"))
    assert first.get_fingerprint_state() != second.get_fingerprint_state()


@pytest.mark.slow
def test_tunes_for_a_named_metric():
    command = Command(["echo", "score {n}"], cost=None, metrics={"score": r"score (\d+)"})
    objective = Mean("score", maximize=True)
    study = Study(command, {"n": Integer(1, 4)}, [1, 2], budget=40, objective=objective)
    assert racing.tune(study, workers=0).best == {"n": 4}


@pytest.mark.slow
@pytest.mark.parametrize("slow_command", ["sleep 60", "echo time inf"])
def test_tunes_for_the_running_time_in_a_named_metric(slow_command):
    source = "wall time" if "sleep" in slow_command else r"time (\S+)"
    script = f"if [ $1 = 1 ]; then {slow_command}; else echo time 0.01; fi"
    command = create_shell_command(script, "{n}", metrics={"seconds": source})
    objective = Runtime(0.5, metric="seconds", capping=False)
    study = Study(command, {"n": Integer(1, 2)}, [1], budget=10, objective=objective)
    result = racing.tune(study, workers=0)
    assert result.best == {"n": 2}
    assert {record.outcome.status for record in result.journal.read_runs()} == {
        Status.OK,
        Status.TIMED_OUT,
    }
