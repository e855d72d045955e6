import importlib.metadata
import json
import os
import signal
import subprocess
import sys

import click
import pytest
from click.testing import CliRunner

from racing.cli import main
from tests.fixtures import run_race

HEADER = "from racing import *\nimport random\n"
STUDY = "study = Study(lambda c, i, s: c['x'], {'x': Real(0, 1)}, [0], budget=9)\n"


@pytest.fixture
def invoke(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))

    def invoke_command(command, text, *options):
        (tmp_path / "study.py").write_text(HEADER + text)
        return CliRunner().invoke(main, [command, "study.py", "--workers", "0", *options])

    handler = signal.signal(signal.SIGTERM, signal.SIG_DFL)
    yield invoke_command
    signal.signal(signal.SIGTERM, handler)


@pytest.mark.slow
def test_the_starter_study_checks_tunes_and_shows(tmp_path):
    (tmp_path / "solvers.py").write_text("raise SystemExit('a module of the user')")
    assert run_race("init", cwd=tmp_path).returncode == 0
    assert "exists already" in run_race("init", cwd=tmp_path).stderr
    checked = run_race("check", "study.py", cwd=tmp_path).stdout
    assert "should take about" in checked
    assert "Warning" not in checked
    tuned = run_race("tune", "study.py", "--json", "--budget", "150", cwd=tmp_path)
    result = json.loads(tuned.stdout)
    assert result["validation"]["helped"]
    assert result["best"] == result["survivors"][0]
    assert "\x1b" not in tuned.stderr
    (tmp_path / "study.py").unlink()
    assert json.loads(run_race("show", result["out"], "--json", cwd=tmp_path).stdout) == result
    assert "Tuning helped" in run_race("show", result["out"], cwd=tmp_path).stdout


@pytest.mark.slow
def test_prints_of_the_study_stay_off_stdout(tmp_path):
    text = (
        "print('hi')\nstudy = Study(lambda *_: print(0) or 1, {'n': Integer(1, 2)}, [0], budget=10)"
    )
    (tmp_path / "study.py").write_text(HEADER + text)
    for workers in (0, 1):
        process = run_race(
            "tune", "study.py", "--json", "--workers", workers, "--seed", workers, cwd=tmp_path
        )
        assert json.loads(process.stdout)["evaluations"] == 10


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("x = (", "study.py, line 3: SyntaxError"),
        ("\nspace = {'x': Real(1, 0)}", "study.py, line 4: The lower bound"),
        ("Reel(0, 1)", "line 3: NameError: name 'Reel' is not defined. Did you mean 'Real'?"),
        ("Study(min, {}, [], budjet=3)", "line 3: TypeError"),
        ("mine = Study(min, {'x': Real(0, 1)}, [0], budget=9)", "Rename 'mine'"),
        ("tune(Study(min, {'x': Real(0, 1)}, [0], budget=9))", "line 3: A study file must not"),
        ("study = Study(lambda c, i, s: 1 / 0, {'x': Real(0, 1)}, [0], budget=9)", "no winner"),
    ],
)
def test_an_invalid_study_gets_one_message(invoke, text, message):
    result = invoke("tune", text)
    assert result.exit_code == 1
    assert message in result.stderr
    assert "racing/" not in result.stderr


@pytest.mark.parametrize(
    ("cost", "options", "message"),
    [
        ("c['x']", "", "ignore its seed"),
        ("random.random()", "", "not repeatable"),
        ("s", "deterministic=True", "another seed gave another cost"),
        ("c['y']", "", "KeyError"),
    ],
)
def test_check_finds_faults_of_the_target(invoke, cost, options, message):
    text = f"study = Study(lambda c, i, s: {cost}, {{'x': Real(0, 1)}}, [0], budget=9, {options})"
    assert message in invoke("check", text).output


def test_names_are_printed_as_they_are(invoke):
    text = "study = Study(lambda c, i, s: 1, {'[red]': Choice(['[/b]:smile:'])}, [0], budget=9)"
    assert "[red] [/b]:smile:" in " ".join(invoke("tune", text).stdout.split())


def test_help_imports_nothing_heavy():
    code = "import sys, racing.cli as c; c.main(['-h'], standalone_mode=False); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "tune" in loaded
    assert not {"numpy", "numba", "optuna", "ray", "rich", "scipy"} & set(loaded)


def test_init_help_lists_the_examples_without_importing_them():
    code = (
        "import sys, racing.cli as c; c.main(['init', '-h'], standalone_mode=False); "
        "print(*sys.modules)"
    )
    output = subprocess.check_output([sys.executable, "-c", code], text=True)
    for entry in importlib.metadata.entry_points(group="racing.examples"):
        assert f"\n  {entry.name} " in output
        assert entry.module not in output.split()
    assert "Tune the ExCoDyMAB controller" in output


def test_init_refuses_a_name_that_would_be_read_as_a_scenario(tmp_path):
    result = CliRunner().invoke(main, ["init", str(tmp_path / "mine")])
    assert (result.exit_code, list(tmp_path.iterdir())) == (2, [])
    assert "must end in .py" in result.stderr


def test_a_file_after_ray_is_not_taken_for_an_address(invoke):
    invoke("check", STUDY)
    assert "Put --ray after it" in CliRunner().invoke(main, ["tune", "--ray", "study.py"]).stderr


@pytest.mark.parametrize("command", ["check", "tune"])
@pytest.mark.parametrize(("name", "status"), [("SIGINT", 130), ("SIGTERM", 143)])
def test_a_signal_sets_the_exit_status_at_any_time(invoke, command, name, status):
    assert invoke(command, f"import signal\nsignal.raise_signal(signal.{name})").exit_code == status


def test_an_interruption_before_there_is_a_directory_names_none(invoke):
    prefix = "class Big:\n    def get_fingerprint_state(self): raise KeyboardInterrupt\n"
    result = invoke("tune", prefix + STUDY.replace("[0]", "[Big()]"))
    assert (result.exit_code, "None" in result.stderr) == (130, False)


def test_commands_of_other_packages_keep_the_default_sigterm(invoke, monkeypatch):
    """A handler in Python would wait for a compiled solver to return."""
    command = click.Command("solve", callback=lambda: print(signal.getsignal(signal.SIGTERM).name))
    monkeypatch.setattr("solvers.commands.solve", command)
    assert CliRunner().invoke(main, ["solve"]).stdout == "SIG_DFL\n"


@pytest.mark.parametrize("command", ["check", "tune"])
def test_a_file_name_that_is_not_utf8_is_printed(invoke, command):
    names = [os.fsdecode(b"caf\xe9"), "b"]
    text = STUDY.replace("[0]", repr(names)).replace("c['x'],", "1 / (i == 'b'),")
    assert "caf\\udce9" in invoke(command, text.replace("=9", "=30")).stdout


def test_check_shows_the_objective_and_every_metric(invoke):
    text = STUDY.replace("c['x'],", "{'error': s, 'exit': 'ok'},")
    output = invoke("check", text.replace("=9", "=9, objective=Mean('error')")).stdout
    assert "minimize the mean of error" in output
    assert "exit 'ok'" in output
    assert "Warning" not in output


def test_an_unknown_method_is_a_usage_error(invoke):
    result = invoke("tune", STUDY, "--method", "fraec")
    assert result.exit_code == 2
    assert "frace" in result.stderr
    assert "FRace used" in invoke("tune", STUDY, "--method", "FRACE", "--budget", "60").stdout
