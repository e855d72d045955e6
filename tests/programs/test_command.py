import contextlib
import errno
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

import racing
from racing import Choice, Command, Integer, Real, Runtime, Study
from racing.errors import JournalError, ProgramKilledError, StudyError
from racing.execution.factory import open_executor
from racing.programs import process
from racing.runs import Run, Status
from tests.fixtures import wait_until
from tests.programs.helpers import create_run_info, create_shell_command, write_script

BUSY_LOOP = "while :; do :; done"


def has_ended(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def capture_arguments(arguments, config, instance="i", **options):
    outputs = []
    command = create_shell_command(
        r'printf "%s\0" "$@"', *arguments, cost=lambda out: outputs.append(out) or 0, **options
    )
    assert command(config, instance, 7).status is Status.OK
    return outputs[0].split("\0")[:-1]


def test_values_stay_text():
    special_text = "a b; $(touch x) 'q' \"é\" {seed} *"
    actual = capture_arguments(
        ["{instance}", "-v={x.y}", "{seed}", "{{}}", "{r:.1f}"],
        {"x.y": special_text, "r": 1},
        special_text,
    )
    assert actual == [special_text, f"-v={special_text}", "7", "{}", "1.0"]


def test_a_group_with_an_inactive_parameter_is_omitted():
    arguments = [("--a", "{a}"), ("--b", "{b}"), "-b={b}", "{flag}", ("-t", "{bound}")]
    assert capture_arguments(arguments, {"a": 0, "flag": None}) == ["--a", "0"]


def test_parameters_expands_to_the_remaining_ones():
    config = {"a": 1, "b": "x y", "c": 0.5}
    assert capture_arguments(["{a}", "{parameters}"], config) == ["1", "--b", "x y", "--c", "0.5"]
    command = Command(["p", "-v", "{instance}", "{parameters}"], switch="{name}={value}")
    assert command.format_switches(config) == ["a=1", "b=x y", "c=0.5"]


@pytest.mark.parametrize(
    ("text", "options", "cost"),
    [
        ("echo log; echo 2.5; echo; echo 9 >&2", {}, 2.5),
        ("echo 2.5; echo 9 >&2", {"stream": "stderr"}, 9),
        (r"printf 'o 5\r\no 3\r\nend'", {"cost": r"^o (\d+)$"}, 3),
        ("echo a b c", {"cost": lambda out: len(out.split())}, 3),
        ("echo 4; exit 20", {"exit_codes": (10, 20)}, 4),
        ("echo $RACE_COST", {"env": {"RACE_COST": "6"}}, 6),
        (r"printf '\377\n1'", {}, 1),
        ("cat; echo 1", {}, 1),
    ],
)
def test_reads_the_cost(text, options, cost):
    assert create_shell_command(text, **options)({}, None, 1)[:2] == (Status.OK, cost)


def test_stdin_is_relative_to_the_working_directory(tmp_path):
    (tmp_path / "a b").write_text("12")
    assert Command(["cat"], stdin="{instance}", folder=tmp_path)({}, "a b", 1).cost == 12
    assert "cannot start" in Command(["cat"], stdin="{instance}")({}, "a b", 1).message


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("exit 3", "exit code 3"),
        ("kill -SEGV $$", "Segmentation"),
        ("true", "No cost in stdout"),
        ("echo inf", "not a finite"),
    ],
)
def test_a_failure_shows_command_directory_and_output(tmp_path, text, cause):
    outcome = create_shell_command(
        f"echo out; echo err >&2; {text}", "{instance}", folder=tmp_path
    )({}, "a b", 1)
    assert outcome.status is Status.FAILED
    for part in ("stdout: out", "stderr: err", "command: sh -c", "'a b'", f"directory: {tmp_path}"):
        assert part in outcome.message
    assert cause in outcome.message.splitlines()[-1]
    assert create_shell_command("echo 1")({}, None, 1).cost == 1


def test_truncated_output_keeps_both_ends():
    result = process.run_program(
        ["sh", "-c", "echo first; yes 12345 | head -n 5000000; echo z"], None
    )
    assert len(result.stdout) <= 3 * process.KEPT_BYTES
    assert set(result.stdout.split()) == {"first", "12345", "[...]", "z"}


@pytest.mark.parametrize("has_pidfd", [True, False])
@pytest.mark.slow
def test_a_time_out_ends_the_whole_tree(tmp_path, monkeypatch, has_pidfd):
    if not has_pidfd:
        monkeypatch.delattr(os, "pidfd_open", raising=False)
    text = """
        (sleep 60 & echo $! >> pids)
        timeout 60 sleep 60 & echo $! >> pids
        trap '' TERM; echo $$ >> pids; exec >&- 2>&-; sleep 60
    """
    outcome = create_shell_command(text, folder=tmp_path)(
        {}, None, 1, run=create_run_info(timeout=0.5)
    )
    assert outcome.status is Status.TIMED_OUT
    pids = list(map(int, (tmp_path / "pids").read_text().split()))
    assert len(pids) == 3
    assert wait_until(lambda: all(map(has_ended, pids)))
    assert create_shell_command("echo 1")({}, None, 1).cost == 1


def test_a_background_child_does_not_block_the_run():
    outcome = create_shell_command("sleep 600 & echo $!")({}, None, 1)
    assert wait_until(lambda: has_ended(int(outcome.cost)))


def test_the_bound_counts_the_cpu_time_of_children():
    outcome = create_shell_command(f"({BUSY_LOOP}) & wait", cost="cpu time")(
        {}, None, 1, run=create_run_info(0.1, 60)
    )
    assert outcome[:2] == (Status.CAPPED, 0.1)
    assert outcome.time >= 0.1


def test_sleep_counts_as_wall_time_only():
    idle = Command(["sleep", "0.3"], cost="cpu time")({}, None, 1, run=create_run_info(0.2, 60))
    assert idle.status is Status.OK
    assert idle.cost == idle.time
    capped = Command(["sleep", "60"], cost="wall time")({}, None, 1, run=create_run_info(0.1, 60))
    assert capped.status is Status.CAPPED


def test_runs_leak_no_descriptor():
    working, missing = create_shell_command("echo 1"), Command(["./missing"])
    working({}, None, 1)
    before = psutil.Process().num_fds()
    for _ in range(5):
        working({}, None, 1)
        assert missing({}, None, 1).status is Status.FAILED
    assert psutil.Process().num_fds() == before


@pytest.mark.slow
def test_programs_are_killed_with_their_parent(tmp_path):
    code = "from racing import Command; Command(['sh', '-c', 'echo $$ > pid; sleep 60'])({}, 0, 1)"
    environment = os.environ | {"PYTHONPATH": str(Path(racing.__file__).parents[1])}
    file = tmp_path / "pid"
    with subprocess.Popen([sys.executable, "-c", code], cwd=tmp_path, env=environment) as parent:
        started = wait_until(lambda: file.exists() and file.read_text())
        parent.send_signal(signal.SIGKILL)
    assert started
    assert wait_until(lambda: has_ended(int(file.read_text())))


@pytest.mark.parametrize(
    ("arguments", "options", "message"),
    [
        ("echo {x}", {}, "list of arguments"),
        (["echo", "{parameters}", "{rat}"], {}, "Did you mean 'rate'"),
        (["echo", "{rate}"], {}, "never passes 'mode'"),
        (["echo", "{mode}", "--rate", "{rate}"], {}, "Group the two"),
        (["echo", "-{parameters}"], {}, "of its own"),
        (["echo", "{rate"], {}, "literal braces"),
        (["echo", None], {}, "must be a string"),
        (["{mode}", "{rate}"], {}, "must be the program"),
        (["no-such-program", "{parameters}"], {}, "on the PATH"),
        (["./no-such-program", "{parameters}"], {}, "no program"),
        (["echo", "{parameters}"], {"cost": "cpu-time"}, "Did you mean 'cpu time'"),
        (["echo", "{parameters}"], {"cost": "("}, "not a regular expression"),
        (["echo", "{parameters}"], {"files": ["absent.ini"]}, "absent.ini"),
        (["echo", "{parameters}"], {"exit_codes": "10"}, "exit_codes"),
    ],
)
def test_invalid_commands_are_rejected_before_any_run(arguments, options, message):
    space = {"mode": Choice(["a", "b"]), "rate": Real(0, 1, when="mode == 'a'")}
    with pytest.raises(StudyError, match=message):
        Study(Command(arguments, **options), space, [1], budget=10)


@pytest.mark.slow
def test_a_moved_directory_resumes_until_a_program_changes(tmp_path, monkeypatch):
    def run_study(directory, workers=0):
        monkeypatch.chdir(directory)
        command = Command([directory / "wrapper", "{parameters}"], files=["settings"])
        study = Study(command, {"x": Integer(1, 3)}, [1, 2], budget=30)
        return racing.tune(study, workers=workers, out="out"), command.files()

    first, second = tmp_path / "first", tmp_path / "second"
    first.mkdir()
    write_script(first / "wrapper", 'echo >> log; "$(dirname "$0")/solver" "$@"')
    write_script(first / "solver", "echo $2")
    (first / "settings").write_text("a")
    result, files = run_study(first, workers=1)
    assert [file.name for file in files] == ["wrapper", "solver", "settings"]
    assert result.switches == result.to_json()["switches"] == ["--x", "1"]
    shutil.move(first, second)
    calls = (second / "log").read_text()
    assert run_study(second)[0] == result
    assert (second / "log").read_text() == calls
    assert racing.load(second / "out").switches == ["--x", "1"]
    write_script(second / "solver", "echo -$2")
    with pytest.raises(JournalError, match="the target"):
        run_study(second)


@pytest.mark.slow
def test_compares_named_configurations():
    configs = {"plain": {"a": 1}, "more": {"a": 2, "b": 3}}
    comparison = racing.Comparison(
        create_shell_command("echo $#", "{a}", ("-b", "{b}")), configs, [1], seeds=1
    )
    assert racing.compare(comparison, workers=0).means.tolist() == [[1, 3]]


@pytest.mark.slow
def test_tunes_for_cpu_time():
    command = create_shell_command(f'[ "$1" = fast ] || {BUSY_LOOP}', "{mode}", cost="cpu time")
    space = {"mode": Choice(["slow", "fast"])}
    study = Study(command, space, [1], budget=10, objective=Runtime(0.1))
    assert racing.tune(study, workers=0).best == {"mode": "fast"}


@pytest.mark.slow
def test_closing_the_pool_leaves_no_orphan_of_a_run(tmp_path):
    command = create_shell_command("(sleep 60 & echo $! > pid); sleep 60", "{x}", folder=tmp_path)
    study = Study(command, {"x": Integer(1, 2)}, [1], budget=10)
    pool = open_executor(study.experiment, 1, None, lambda event: None)
    file = tmp_path / "pid"
    with contextlib.closing(pool):
        pool.submit([(Run(0, 0, 1), (1,))])
        assert wait_until(lambda: not pool.wait(0.02) and file.exists() and file.read_text())
    assert wait_until(lambda: has_ended(int(file.read_text())))


def test_a_switch_is_not_passed_without_its_bound():
    ungrouped = Command(["echo", "--time", "{bound}", "{instance}"], cost=r"--time (\S+)")
    assert ungrouped({}, 3, 1, run=create_run_info(bound=9)).cost == 9
    with pytest.raises(StudyError, match=r"--time would stay.*Runtime"):
        ungrouped({}, 3, 1)
    assert Command(["echo", ("--time", "{bound}"), "{instance}"])({}, 3, 1).cost == 3


def test_the_last_line_may_overwrite_a_progress_line():
    assert create_shell_command(r"printf '10%%\r42\r\n'")({}, 0, 1).cost == 42


def test_a_conversion_is_rejected():
    with pytest.raises(StudyError, match="!r"):
        Command(["echo", "{name!r}"])


@pytest.mark.parametrize("kill", ["KILL $$", "TERM $$", "HUP $$", "KILL 0"])
def test_an_externally_killed_program_raises(kill):
    with pytest.raises(ProgramKilledError, match="stdout: 5"):
        create_shell_command(f"echo 5; kill -{kill}")({}, None, 1)
    assert create_shell_command("echo 1")({}, None, 1).cost == 1


@pytest.mark.slow
def test_a_program_that_is_killed_once_is_retried(tmp_path):
    text = "if [ $1 = 3 ] && mkdir killed; then kill -9 $$; fi; echo $((($1 - 3) * ($1 - 3)))"
    command = create_shell_command(text, "{n}", folder=tmp_path)
    study = Study(command, {"n": Integer(0, 5)}, range(3), budget=40, deterministic=True)
    result = racing.tune(study, workers=1)
    assert (tmp_path / "killed").exists()
    assert result.best == {"n": 3}
    assert not result.failures


@pytest.mark.parametrize("code", [errno.EMFILE, errno.ENOMEM, errno.EAGAIN])
def test_a_machine_fault_propagates(monkeypatch, code):
    def raise_error(*arguments, **options):
        raise OSError(code, os.strerror(code))

    monkeypatch.setattr(subprocess, "Popen", raise_error)
    with pytest.raises(OSError, match=os.strerror(code)):
        Command(["true"])({}, None, 1)


def test_instances_resolve_in_the_working_directory(tmp_path, monkeypatch):
    directory = tmp_path / "work"
    directory.mkdir()
    for path in (directory / "a.cnf", directory / "7.in", tmp_path / "b.cnf"):
        path.touch()
    monkeypatch.chdir(tmp_path)
    command = Command(["cat", "{instance}"], folder="work")
    assert command.resolve_instance("a.cnf") == directory / "a.cnf"
    assert command.resolve_instance(Path("b.cnf")) == tmp_path / "b.cnf"
    assert [command.resolve_instance(name) for name in ("b.cnf", ".", "..", 7)] == [None] * 4
    piped = Command(["cat"], stdin="{instance}.in", folder="work")
    assert piped.resolve_instance(7) == directory / "7.in"


@pytest.mark.parametrize("name", ["API_TOKEN", "LICENSE_STRING"])
def test_a_secret_from_the_environment_is_masked(monkeypatch, name):
    secret = "s3cr'et-0123456789"
    monkeypatch.setenv(name, secret)
    arguments = [f"--url=u?t={secret}&x={{x}}"]
    failing = create_shell_command('echo "$1"; exit 1', *arguments)
    missing = Command(["./missing", *arguments])
    echoing = Command(["echo", *arguments], metrics={"url": "last line"})
    monkeypatch.delenv(name)  # as on another machine
    masked = f"--url=u?t=${name}&x=1"
    assert failing.format_switches({"x": 1}) == [masked]
    assert echoing({"x": 1}, None, 1).metrics == {"url": masked}
    for command in (failing, missing):
        message = command({"x": 1}, None, 1).message
        assert masked in message
        assert "0123456789" not in message


def test_a_secret_that_the_program_prints_is_masked(monkeypatch):
    monkeypatch.setenv("DB_PASSWORD", "inherited-1")
    command = create_shell_command(
        "echo $DB_PASSWORD $API_KEY; exit 1", env={"API_KEY": "passed-2"}
    )
    assert "stdout: $DB_PASSWORD $API_KEY" in command({}, None, 1).message


@pytest.mark.slow
def test_no_file_of_a_run_directory_holds_a_secret(tmp_path, monkeypatch):
    secret = "hunter22"
    monkeypatch.setenv("API_TOKEN", secret)
    command = create_shell_command('echo "$1" >&2; [ $2 != 2 ] && echo $2', (secret, "{x}"))
    study = Study(command, {"x": Integer(1, 3)}, [1, 2], budget=30)
    result = racing.tune(study, workers=0, out=tmp_path)
    assert result.failures
    assert result.switches == ["$API_TOKEN", "1"]
    contents = b"".join(path.read_bytes() for path in tmp_path.iterdir())
    assert b"stderr: $API_TOKEN" in contents
    assert secret.encode() not in contents


@pytest.mark.slow
def test_a_changed_instance_in_the_working_directory_is_detected(tmp_path):
    (tmp_path / "a.dat").write_text("1")
    command = create_shell_command('cat "$1"', "{instance}", "{x}", folder=tmp_path)
    study = Study(command, {"x": Integer(1, 2)}, ["a.dat"], budget=20)
    racing.tune(study, workers=0, out=tmp_path / "out")
    (tmp_path / "a.dat").write_text("2")
    with pytest.raises(JournalError, match="training instances"):
        racing.tune(study, workers=0, out=tmp_path / "out")
