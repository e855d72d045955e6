import errno
import subprocess

import pytest

import racing
from racing.errors import ProgramKilledError, RacingError
from racing.irace import read_scenario
from racing.runs import Outcome, Run, RunInfo, Status

CONFIG = {"mode": "b", "x": 3, "rate": 0.00002}
RECORDING_RUNNER = r'printf "%s|" "$@" > calls; echo 1 1'
SWITCHES = "--b|--x|3|-r=0.00002|"
TIMED = "maxExperiments = 0\nmaxTime = 100\n"


def call_runner(file, instance=0, bound=None):
    study = read_scenario(file)
    run = RunInfo(6, instance, bound, study.timeout)
    return study.target(CONFIG, study.experiment.instances[instance], 99, run=run)


@pytest.mark.parametrize(
    ("options", "instance", "bound", "expected"),
    [
        ("", 0, None, "7|1|99|one|--k|3|"),
        ('testInstancesFile = "train.txt"', 4, None, "7|2t|99|two|"),
        (
            'targetRunnerLauncher = "sh"\n'
            'targetRunnerLauncherArgs = "-e {targetRunner} first {targetRunnerArgs}"',
            1,
            None,
            "first|7|2|99|two|",
        ),
        ("boundMax = 1e5", 1, None, "7|2|99|two|100000|"),
        (TIMED + "boundMax = 5", 1, 1.2, "7|2|99|two|2|"),
        (TIMED + "boundMax = 5; boundDigits = 2", 1, 1.1, "7|2|99|two|1.1|"),
        (TIMED + "boundMax = 4.5", 1, 4.5, "7|2|99|two|4.5|"),
        (
            """targetCmdline = "-i={instance} 's {seed}' {bound} {targetRunnerArgs}" """,
            0,
            None,
            "-i=one|--k|3|s 99|",
        ),
    ],
)
def test_arguments(write_scenario, options, instance, bound, expected):
    file = write_scenario(options, RECORDING_RUNNER)
    assert call_runner(file, instance, bound).status is Status.OK
    assert (file.parent / "calls").read_text() == expected + SWITCHES


@pytest.mark.parametrize(
    "options",
    [
        'targetRunner = "plain"; targetRunnerLauncher = "sh"',
        'targetRunner = "plain"; targetRunnerLauncher = "sh"\n'
        'targetCmdline = "-e {targetRunner} {targetRunnerArgs}"',
        'targetRunner = "target-plain"',
    ],
)
def test_runners_that_need_a_launcher(write_scenario, options):
    files = {"plain": "cat cost", "target-plain": "cat cost", "work/cost": "4"}
    assert call_runner(write_scenario(f'execDir = "work"\n{options}', files=files)).cost == 4


@pytest.mark.parametrize(
    ("options", "runner", "cost", "time"),
    [
        ("", r"printf ' -1.5e2\t3\r\n'", -150, 3),
        ("", "echo 3 >&2; echo 1; echo 2", 1, 2),
        ("", "echo 1 2 >&2", 1, 2),
        (TIMED, "echo warning >&2; echo 5 0", 5, 0.01),
    ],
)
def test_output(write_scenario, options, runner, cost, time):
    assert call_runner(write_scenario(options, runner))[:3] == (Status.OK, cost, time)


@pytest.mark.parametrize(
    ("options", "runner", "message"),
    [
        ("", "echo 1; exit 2", "exit code 2"),
        ("", "true", "'cost [time]'"),
        ("", "echo NaN", "'cost [time]'"),
        ("", "echo cost: 1", "'cost [time]'"),
        ("", "echo 1 2 3", "'cost [time]'"),
        ("", "echo 1 -2", "negative"),
        (TIMED, "echo 1", "'cost time'"),
    ],
)
def test_invalid_output_fails_only_the_run(write_scenario, options, runner, message):
    outcome = call_runner(write_scenario(options, runner))
    assert outcome.status is Status.FAILED
    assert message in outcome.message
    assert "target-runner' 7 1 99 one" in outcome.message


@pytest.mark.parametrize("word", ["Inf", "inf", "-Inf", "Inf 2"])
def test_inf_rejects(write_scenario, word):
    assert call_runner(write_scenario(TIMED, f"echo {word}")).status is Status.REJECTED


def test_retries_and_time_out(write_scenario):
    runner = "echo >> tries; case $(wc -l < tries) in *1) exit 1;; *2) sleep 60;; esac; echo 8"
    options = "targetRunnerTimeout = 0.5; targetRunnerRetries = "
    file = write_scenario(options + "1", runner)
    assert call_runner(file).status is Status.TIMED_OUT
    (file.parent / "tries").unlink()
    assert call_runner(write_scenario(options + "2", runner)).cost == 8


@pytest.mark.slow
def test_the_evaluator_gives_the_costs(write_scenario):
    runner = 'echo $7 > "c$1-$2-$3"'
    evaluator = '#!/bin/sh\necho "$@" >> calls; cat "c$1-$2-$3"'
    files = {"target-evaluator": evaluator, "train.txt": "one\ntwo"}
    file = write_scenario(
        'targetEvaluator = "target-evaluator"; maxExperiments = 40', runner, files
    )
    result = racing.tune(read_scenario(file), workers=0)
    assert not result.failures
    assert result.best["x"] == min(config["x"] for config in result.journal.read_configs())
    for line in (file.parent / "calls").read_text().splitlines():
        config, _, _, instance, count, *row_ids = line.split()
        assert (instance in ("one", "two"), config in row_ids) == (True, True)
        assert int(count) == len(row_ids)
    study = read_scenario(file)
    with pytest.raises(RacingError, match="The evaluator failed"):
        study.evaluator([Run(500, 0, 1)], [Outcome(Status.OK)], study.train[0])


@pytest.mark.slow
def test_capping_passes_bounds_and_keeps_to_the_time(write_scenario):
    runner = "echo $5 >> bounds; t=$(($8 < $5 ? $8 : $5)); echo $t $t"
    options = "maxExperiments = 0; maxTime = 400; boundMax = 8"
    file = write_scenario(options, runner, {"train.txt": "one\ntwo"})
    result = racing.tune(read_scenario(file), workers=0)
    assert result.best["x"] == 1
    assert min(map(int, (file.parent / "bounds").read_text().split())) < 8
    assert 300 < sum(r.outcome.time for r in result.journal.read_runs() if r.step) < 420


@pytest.mark.parametrize(("output", "metrics"), [("5 0", {"time": 0}), ("5", None)])
def test_the_printed_time_is_a_metric(write_scenario, output, metrics):
    assert call_runner(write_scenario("", f"echo {output}")).metrics == metrics


def test_an_externally_killed_runner_raises_after_its_retries(write_scenario):
    runner = "mkdir killed && kill -TERM $$; echo 8"
    file = write_scenario("", runner)
    with pytest.raises(ProgramKilledError, match="signal"):
        call_runner(file)
    (file.parent / "killed").rmdir()
    assert call_runner(write_scenario("targetRunnerRetries = 1", runner)).cost == 8


def test_a_machine_fault_propagates(write_scenario, monkeypatch):
    def raise_error(*arguments, **options):
        raise OSError(errno.ENFILE, "file table overflow")

    monkeypatch.setattr(subprocess, "Popen", raise_error)
    with pytest.raises(OSError, match="file table"):
        call_runner(write_scenario())


def test_the_timeout_applies_to_the_evaluator(write_scenario):
    options = 'targetEvaluator = "target-evaluator"; targetRunnerTimeout = 0.2'
    study = read_scenario(write_scenario(options, files={"target-evaluator": "sleep 60"}))
    with pytest.raises(RacingError, match="targetRunnerTimeout"):
        study.evaluator([Run(0, 0, 1)], [Outcome(Status.OK)], study.train[0])


def test_a_variable_in_an_instance_line_is_passed_but_not_stored(write_scenario, monkeypatch):
    monkeypatch.setenv("ACCESS", "hunter22")
    runner = 'echo "$5" | tee received; exit 1'
    file = write_scenario("", runner, {"train.txt": "one --access=${ACCESS}"})
    assert read_scenario(file).experiment.format_instance_name(0) == "one --access=${ACCESS}"
    message = call_runner(file).message
    assert (file.parent / "received").read_text() == "--access=hunter22\n"
    assert "stdout: --access=$ACCESS" in message
    assert "hunter22" not in message
