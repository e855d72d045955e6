import contextlib

import msgspec
import pytest

from racing import Choice, Real, Runtime, Study
from racing.journal.writer import JournalWriter
from racing.result import read_result
from racing.runner import describe_experiment
from racing.runs import Outcome, Run, Status

SPACE = {"x": Real(1, 10_000, log=True), "rule": Choice(["a", "b"]), "fixed": Choice([0])}
POINTS = [(1.0, 0, 0), (2.0, 1, 0), (50.0, 0, 0), (200.0, 0, 0), (300.0, 1, 0)]
FAILED, SUCCEEDED = Outcome(Status.FAILED, time=0), Outcome(Status.OK, cost=1, time=0)


def build_result(outcomes, points=POINTS, default_id=None, objective=None):
    """Return a result whose only instance has `outcomes`, a dict by configuration id."""
    study = Study(lambda *run: 0, SPACE, ["hard"], budget=9, objective=objective)
    record = describe_experiment(study.experiment, 0, None, None)
    with contextlib.closing(JournalWriter(None)) as journal:
        journal.update_metadata(experiment=msgspec.structs.replace(record, default_id=default_id))
        for point in points:
            journal.register_point(point)
        for config_id, outcome in outcomes.items():
            journal.store_run(Run(config_id, 0, 1), outcome)
            journal.mark_used(Run(config_id, 0, 1))
        return read_result(journal.create_reader())


@pytest.mark.parametrize(
    ("failed_ids", "options", "expected"),
    [
        pytest.param([0, 1, 3], {}, ["hard"], id="spread"),
        pytest.param([0, 1, 2], {}, [], id="less than half of the range"),
        pytest.param([0, 2, 3], {}, [], id="one choice"),
        pytest.param([0, 4], {}, [], id="two configurations"),
        pytest.param([0, 1, 2], {"default_id": 0}, ["hard"], id="with the default"),
        pytest.param([0, 1], {"default_id": 0}, [], id="two with the default"),
        pytest.param([0, 1], {"points": POINTS[::4]}, ["hard"], id="all that exist"),
    ],
)
def test_an_instance_is_blamed_only_on_diverse_failures(failed_ids, options, expected):
    assert build_result(dict.fromkeys(failed_ids, FAILED), **options).broken_instances == expected


def test_one_success_clears_an_instance():
    assert not build_result({0: FAILED, 1: FAILED, 3: FAILED, 4: SUCCEEDED}).broken_instances


def test_a_time_out_is_a_failure_unless_it_is_a_cost():
    outcomes = dict.fromkeys(range(5), Outcome(Status.TIMED_OUT, time=1))
    assert build_result(outcomes).broken_instances == ["hard"]
    assert build_result(outcomes, objective=Runtime(1)).broken_instances == []


def test_errors_that_differ_only_in_numbers_form_one_group():
    messages = ["KeyError", "trace\nIndex 3", "Index 41", "Index 41"]
    result = build_result({i: FAILED._replace(message=text) for i, text in enumerate(messages)})
    assert result.failures == [
        ("failed", 3, 1, "hard", 1, "trace\nIndex 3"),
        ("failed", 1, 0, "hard", 1, "KeyError"),
    ]
