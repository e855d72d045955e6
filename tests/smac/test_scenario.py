import dataclasses
import json
import random
import re
import shutil
import sys

import pytest
from click.testing import CliRunner

from racing import CpuTime, IteratedRace, Mean, Runtime, WallTime
from racing.cli import main
from racing.errors import StudyError
from racing.execution.target_runner import TargetRunner
from racing.provenance.fingerprint import Provenance
from racing.runs import Run, RunInfo, Status
from racing.scenarios import read_scenario
from racing.smac.options import SmacOptions

PREFIX = "Result of this algorithm run:"
BASE = "algo = ./wrapper\nparamfile = params.pcs\ninstance_file = train.txt\n"
QUALITY = BASE + "run_obj = quality\nruncount_limit = 60\n"
RUNTIME = BASE + "runObj = RUNTIME\ncutoffTime = 5\ntuner-timeout = 100\n"
ECHO_CALL = f'echo "$@" > call; echo "{PREFIX} SAT, 1, 0, 1, 1"'


@pytest.fixture
def write_scenario(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def write_scenario(text=QUALITY, wrapper=ECHO_CALL, files=None):
        directory = tmp_path / "my project"
        defaults = {
            "scenario.txt": text,
            "params.pcs": "n [1, 5] [1]i\nx-y {a, b} [a]\nx-y | n in {5}",
            "train.txt": "one 7\ntwo#2 # a comment\n",
            "wrapper": f"#!/bin/sh\n{wrapper}\n",
        }
        for name, content in (defaults | (files or {})).items():
            (directory / name).parent.mkdir(parents=True, exist_ok=True)
            (directory / name).write_text(content, errors="surrogateescape")
        (directory / "wrapper").chmod(0o755)
        return directory / "scenario.txt"

    return write_scenario


def record_call(file, index=0, bound=None):
    study = read_scenario(file)
    study.target({"n": 5, "x-y": "b"}, study.train[index], 42, run=RunInfo(0, 0, bound, None))
    return (study.target.script.directory / "call").read_text().strip()


def test_the_call_of_smac(write_scenario):
    file = write_scenario(RUNTIME + "cutoff_length = max")
    assert record_call(file, bound=0.25) == "one 7 0.25 2147483647 42 -n 5 -x-y b"
    file = write_scenario(QUALITY + "deterministic = true\ncutoff = 3\ncutoff_length = 10")
    assert record_call(file, 1) == "two#2 0 3.0 10 -1 -n 5 -x-y b"


def test_the_call_of_aclib(write_scenario):
    expected = "--instance one --cutoff 5.0 --seed 42 --config -n 5 -x-y b"
    assert record_call(write_scenario(RUNTIME + "protocol = aclib")) == expected
    wrapper = f": --instance --cutoff --seed --config; {ECHO_CALL}"
    assert record_call(file := write_scenario(RUNTIME, wrapper)) == expected
    assert "protocol = smac" in read_scenario(file).notes[0]
    assert record_call(write_scenario(RUNTIME + "protocol = smac", wrapper)).startswith("one 7")


def test_an_interpreter_runs_in_execdir(write_scenario):
    code = "import sys; open('call', 'w').write(' '.join(sys.argv[1:4]))"
    text = QUALITY.replace("./wrapper", f"'{sys.executable}' -S ./w.py --mem 'a b'")
    file = write_scenario(text + "execdir = work/", files={"work/w.py": code})
    assert record_call(file) == "--mem a b one"
    assert read_scenario(file).target.script.path == file.parent / "work/w.py"


def test_paths_start_in_the_working_directory(write_scenario, monkeypatch):
    directory = write_scenario(files={"sub/scenario.txt": QUALITY}).parent
    monkeypatch.chdir(directory)
    assert read_scenario(directory / "sub/scenario.txt").target.script.directory == directory


JSON_RESULT = '{"status": "SUCCESS", "cost": 7, "runtime": 2.5, "misc": "a, b"}'


@pytest.mark.parametrize(
    ("text", "output", "bound", "status", "loss"),
    [
        (RUNTIME, f"log\n{PREFIX} UNSAT, 1.5, -1, 9, 1, a, b\nlog", None, Status.OK, 1.5),
        (RUNTIME, "Result for ParamILS: sat,2e-1,0,0,1", None, Status.OK, 0.2),
        (RUNTIME, f"{PREFIX} SAT, 5.2, 0, 0, 1", None, Status.TIMED_OUT, 50),
        (RUNTIME, f"{PREFIX} TIMEOUT, 4, 0, 0, 1", None, Status.TIMED_OUT, 50),
        (RUNTIME, f"{PREFIX} TIMEOUT, 2.1, 0, 0, 1", 2, Status.CAPPED, 2),
        (RUNTIME, f"{PREFIX} CRASHED, 0, 0, 0, 1", 2, Status.TIMED_OUT, 50),
        (RUNTIME, f"{PREFIX} {JSON_RESULT}\nResult for ParamILS: SAT,3,0,0,1", None, "ok", 2.5),
        (QUALITY, f"{PREFIX} {JSON_RESULT}", None, Status.OK, 7),
        (QUALITY, f"{PREFIX} TIMEOUT, -1, 0, -3.5, 1", None, Status.OK, -3.5),
    ],
    ids=lambda value: str(value)[-24:],
)
def test_results(write_scenario, text, output, bound, status, loss):
    experiment = read_scenario(write_scenario(text, f"echo '{output}'; exit 10")).experiment
    runner = TargetRunner(experiment)
    outcome = runner.perform_run(Run(0, 0, 1, bound), (1, None), runner.create_stopwatch())
    assert (outcome.status, experiment.compute_loss(outcome)) == (status, loss)


@pytest.mark.parametrize(
    ("text", "output", "message"),
    [
        (RUNTIME, "1.5", "must print"),
        (RUNTIME, f"{PREFIX} SAT, 1", "must print"),
        (RUNTIME, f"{PREFIX} SAT, -1, 0, 0, 1", "runtime is negative"),
        (RUNTIME, f"{PREFIX} ABORT, 0, 0, 0, 1", "reported ABORT"),
        (RUNTIME, f"{PREFIX} DONE, 0, 0, 0, 1", "unknown status"),
        (RUNTIME, f"{PREFIX} SAT, 1, 0, 0, 1\n{PREFIX} SAT, 2, 0, 0, 1", "differ"),
        (QUALITY, f"{PREFIX} CRASHED, 0, 0, 0, 1", "reported CRASHED"),
        (QUALITY, f"{PREFIX} SAT, 0, 0, nan, 1", "quality is not"),
        (QUALITY, f"{PREFIX} {{status", "not valid JSON"),
    ],
    ids=lambda value: value[-20:],
)
def test_failures(write_scenario, text, output, message):
    study = read_scenario(write_scenario(text, f"echo '{output}'"))
    outcome = study.target({"n": 1}, study.train[0], 1, run=RunInfo(0, 0, None, None))
    assert outcome.status is Status.FAILED
    assert message in outcome.message


def test_a_wrapper_that_ignores_the_cutoff_is_killed(write_scenario):
    study = read_scenario(write_scenario(RUNTIME, "exec sleep 60"))
    assert study.target.timeout == 52
    target = dataclasses.replace(study.target, timeout=0.05)
    assert target({}, study.train[0], 1, run=RunInfo(0, 0, 5, None)).status is Status.TIMED_OUT


@pytest.mark.parametrize(
    ("text", "objective", "budget", "unused"),
    [
        (RUNTIME, Runtime(5), CpuTime(100), None),
        (RUNTIME + "overall_obj = mean", Runtime(5, penalty=1), CpuTime(100), None),
        (RUNTIME + "overall_obj = PAR1000", Runtime(5, penalty=1000), CpuTime(100), None),
        (RUNTIME + "adaptive-capping = 0", Runtime(5, capping=False), CpuTime(100), None),
        (RUNTIME + "wallClockLimit = 30", Runtime(5), WallTime(30), "tuner-timeout"),
        (RUNTIME + "numberOfRunsLimit = 20", Runtime(5), 20, "tuner-timeout"),
        (RUNTIME + "numberOfRunsLimit = 21", Runtime(5), CpuTime(100), "numberOfRunsLimit"),
        (QUALITY + "wallclock_limit = 2147483647", Mean(), 60, None),
        (QUALITY + "overall_obj = mean10", Mean(), 60, "overall_obj"),
        (QUALITY + "feature_file = f\nrf-num-trees = 3", Mean(), 60, "feature_file, rf-num-trees"),
    ],
    ids=lambda value: str(value)[-20:],
)
def test_objective_and_budget(write_scenario, text, objective, budget, unused):
    study = read_scenario(write_scenario(text))
    assert (study.objective, study.budget, study.default) == (objective, budget, {"n": 1})
    assert [note.rpartition(": ")[2] for note in study.notes] == [f"{unused}."] * bool(unused)


@pytest.mark.parametrize(
    ("lines", "expected"),
    [
        ("12\n13", [(None, "12"), (None, "13")]),
        ('"a b.cnf","x, y"\n"c",""', [(None, "a b.cnf", "x, y"), (None, "c")]),
        ("5 a\n6 a SAT", [(5, "a"), (6, "a", "SAT")]),
        ('"5", "$HOME", "1"', [(5, "$HOME", "1")]),
    ],
)
def test_instance_lines(write_scenario, lines, expected):
    study = read_scenario(write_scenario(files={"train.txt": lines}))
    assert [(item.seed, *item.arguments) for item in study.train] == expected


def test_listed_seeds_are_used_once(write_scenario):
    files = {"train.txt": "5 a\n6 a"}
    file = write_scenario(QUALITY + "test_instance_file = train.txt", files=files)
    assert record_call(file, 1).split()[4] == "6"
    assert read_scenario(file).deterministic
    assert len(read_scenario(write_scenario(QUALITY + "deterministic = 1", files=files)).train) == 1


@pytest.mark.parametrize(
    ("text", "files", "message"),
    [
        (BASE, {}, "does not set run_obj"),
        (BASE + "run_obj = quality", {}, "runcount_limit is required"),
        (BASE + "run_obj = runlength", {}, "line 4: run_obj must be"),
        (BASE + "run_obj = runtime", {}, "requires a finite cut-off"),
        (QUALITY + "cutof_time = 3", {}, "line 6: .*Did you mean 'cutoff_time'"),
        (QUALITY + "cutoff_time = 1,5", {}, "line 6: cutoff_time must be a number"),
        (QUALITY + "overall_obj = median", {}, "line 6: overall_obj must be"),
        (QUALITY + "runObj = runtime", {}, "line 6: Line 4 sets run_obj"),
        (QUALITY + "seed 3", {}, "line 6: .*key = value"),
        (QUALITY + "protocol = irace", {}, "line 6: protocol must be"),
        (QUALITY + "execdir = none", {}, "line 6: There is no directory"),
        (QUALITY.replace("./wrapper", "./none"), {}, "line 1: There is no program"),
        (QUALITY, {"train.txt": "5 a\nb"}, "train.txt, line 2: Either every line"),
        (QUALITY, {"train.txt": "1,a,5"}, "train.txt, line 1: .*comma is ambiguous"),
        (QUALITY, {"train.txt": "a b c"}, "train.txt, line 1: A line must be"),
        (QUALITY, {"train.txt": "a b", "a b": ""}, "train.txt, line 1: .*quote all"),
        (QUALITY, {"train.txt": '"a" b'}, "train.txt, line 1: .*cannot be read"),
        (QUALITY + "maxTime = 5", {}, r"ambiguous: maxTime \(line 6\).* algo \(line 1\)"),
        ("seed = 1\nexecDir = '.'", {}, "no line that marks"),
    ],
    ids=lambda value: str(value)[-20:],
)
def test_errors(write_scenario, text, files, message):
    with pytest.raises(StudyError, match=message):
        read_scenario(write_scenario(text, files=files))


@pytest.mark.parametrize("name", ["scenario.txt", "train.txt"])
def test_any_mutation_gives_a_study_or_an_error_that_names_the_file(write_scenario, name):
    text = RUNTIME + "seed = 3\noverall_obj = mean10\nruncount-limit = 9\ncutoff_length = 4\n"
    file = write_scenario(text, files={"train.txt": '1 a b\n"2","c d"\n'})
    tokens, rng = re.findall(r"\w+|.|\n", (file.parent / name).read_text()), random.Random(name)
    pieces = [*"\"'#=~\\\n\t .,-\0\udce9٣", "1e999", "0", "1e-320", "9" * 400, "a" * 300, "''"]
    messages = set()
    for _ in range(300):
        mutated, index = list(tokens), rng.randrange(len(tokens))
        mutated[index : index + rng.randint(0, 3)] = rng.choices(pieces, k=rng.randint(0, 2))
        (file.parent / name).write_text("".join(mutated), errors="surrogateescape")
        try:
            read_scenario(file)
            messages.add(None)
        except StudyError as error:
            messages.add(str(error).encode().decode())  # and it can be printed
    assert None in messages
    assert all(re.search(r"my project/\w+\.txt", message) for message in messages if message)


def test_the_fingerprint_follows_content_and_not_location(write_scenario, tmp_path):
    def compute_fingerprint(file):
        return Provenance(read_scenario(file).experiment).compute_fingerprint()

    text = QUALITY.replace("./wrapper", "sh wrapper --solver bin/solver")
    file = write_scenario(text, files={"bin/solver": "#!/bin/sh\n", "one": "1"})
    before, copy = compute_fingerprint(file), shutil.copytree(file.parent, tmp_path / "copy")
    assert compute_fingerprint(copy / file.name) == before
    for name in ("wrapper", "bin/solver", "one"):
        (copy / name).write_text("#!/bin/sh\nchanged")
        before, previous = compute_fingerprint(copy / file.name), before
        assert before != previous, name


def test_public_scenarios(shared, write_scenario):
    files = sorted((shared / "smac-files").glob("*scenario.txt"))
    assert len(files) == 3
    for file in files:
        options = SmacOptions(file)
        assert all(name in options for name in ("algo", "paramfile", "run_obj", "wallclock_limit"))
        with pytest.raises(
            StudyError, match=r"There is no file .*\.pcs"
        ):  # so it is read as SMAC's
            read_scenario(file)
    listed = shared / "smac-files/DE0CH__aclib2__spear-instances-train.txt"
    assert len(read_scenario(write_scenario(f"{QUALITY}test-inst-fn = {listed}")).test) == 5


def test_the_command_line_checks_and_tunes(write_scenario):
    wrapper = f'echo "{PREFIX} SUCCESS, 0, 0, $((($7 - 3) * ($7 - 3))), $5"'
    file = write_scenario(QUALITY + "outdir = out\ntest_instance_file = train.txt", wrapper)
    assert isinstance(read_scenario(file, method="iterated").method, IteratedRace)
    checked = CliRunner().invoke(main, ["check", str(file), "--workers", "0"])
    assert checked.exit_code == 0
    assert "cost 4, answer 'SUCCESS'" in checked.stdout
    tuned = CliRunner().invoke(main, ["tune", str(file), "--workers", "0", "--json"])
    assert "no effect here: outdir" in tuned.stderr
    assert json.loads(tuned.stdout)["switches"] == ["-n", "3"]
