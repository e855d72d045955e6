import dataclasses
import json
import re
import shutil

import pytest
from click.testing import CliRunner

from racing import CpuTime, FRace, IteratedRace, Mean, MeanRank, Runtime, ScreenAndRace
from racing.cli import main
from racing.errors import StudyError
from racing.irace import read_scenario
from racing.irace.options import OPTION_NAMES, UNSUPPORTED_OPTIONS, IraceOptions
from racing.provenance.fingerprint import Provenance
from tests.fixtures import ROOT

TIMED = "maxExperiments = 0\nmaxTime = 100\n"


def invoke_cli(*arguments):
    invocation = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    assert invocation.exit_code == 0, invocation.output
    return invocation


def test_public_scenarios_are_read(shared):
    files = sorted((shared / "irace-files").glob("*scenario*.txt"))
    assert files
    for file in files:
        if "dependencyFile" in file.read_text():  # no release of irace knows it
            with pytest.raises(StudyError, match=r"line \d+: dependencyFile is not an option"):
                IraceOptions(file)
        else:
            assert IraceOptions(file).get_count("maxExperiments") > 0


def test_constant_expressions_are_evaluated(write_scenario):
    text = """
        .base <- 2 ; parallel = .base^2
        seed <-
            42L  # continued
        deterministic = T
        execDir = file.path("..",
            paste0('my ', "project"))
        testInstances = c("a --b", 4:5)
        targetEvaluator = ""
        configurationsFile = NULL
    """
    study = read_scenario(write_scenario(text))
    assert (study.workers, study.seed, study.deterministic, study.notes) == (4, 42, True, [])
    assert [instance.arguments for instance in study.test] == [["a", "--b"], ["4"], ["5"]]


def test_instances_come_from_files_and_directories(write_scenario):
    options = 'trainInstancesDir = "data"\ntestInstancesDir = "./data/"'
    file = write_scenario(options, files={"data/b c": "", "data/a/z": "", "data/.hidden": ""})
    (data := file.parent / "data").joinpath("a", "cycle").symlink_to(data)
    study = read_scenario(file)
    assert study.train[0].arguments == [f"{data}/one", "--k", "3"]
    assert [study.experiment.format_instance_name(i) for i in range(3)] == [
        "one --k 3",
        "two",
        "three",
    ]
    assert [instance.arguments for instance in study.test] == [[f"{data}/a/z"], [f"{data}/b c"]]


def test_initial_configurations(write_scenario):
    table = 'rate x mode\nNA 1 "a" # first\n2e-05 2 b\n<NA> 9 a\n7 0.5 3 a'
    options = 'configurationsFile = "first.txt"\nforbiddenFile = "no.txt"'
    study = read_scenario(write_scenario(options, files={"first.txt": table, "no.txt": "x == 9"}))
    assert list(study.initial) == [
        {"mode": "a", "x": 1},
        {"mode": "b", "x": 2, "rate": 0.00002},
        {"mode": "a", "x": 3},
    ]
    assert "first.txt, line 4: this configuration is forbidden" in study.notes[0]
    for invalid_table, message in [
        ("mode x\na 10", "line 2: .*outside"),
        ("mdoe x\na 1", "line 1: .*'mode'"),
    ]:
        with pytest.raises(StudyError, match=message):
            read_scenario(write_scenario(options, files={"first.txt": invalid_table}))


@pytest.mark.parametrize(
    ("options", "budget", "objective"),
    [
        (TIMED, CpuTime(100), MeanRank()),
        (TIMED + "boundMax = 5\nboundPar = 10", CpuTime(100), Runtime(5, penalty=10)),
        (TIMED + "boundMax = 5\ncapping = 0", CpuTime(100), MeanRank()),
        ("boundMax = 5", 60, MeanRank()),
        ("boundMax = 5\ncapping = TRUE", 60, Runtime(5, penalty=1)),
        ("maxExperiments = 0\nminExperiments = 10", 96, MeanRank()),
        ("minExperiments = 500", 500, MeanRank()),
        ("maxExperiments = 900; minExperiments = 500", 900, MeanRank()),
        ('testType = "F-test"', 60, MeanRank()),
        ('testType = "t-test"', 60, Mean()),
    ],
)
def test_budgets_and_capping(write_scenario, options, budget, objective):
    study = read_scenario(write_scenario(options))
    assert (study.budget, study.objective) == (budget, objective)


def test_no_search_setting_is_dropped_silently(write_scenario):
    file = write_scenario(
        'firstTest = 4; testType = "t-test"; mu = 7; nbIterations = 2; elitistLimit = 0\n'
        'minNbSurvival = 3; logFile = "x.Rdata"; softRestart = 1'
    )
    shared = {"first_test": 4, "test": "t-test"}
    rest = "These options have no effect here: logFile, softRestart."
    default, iterated = read_scenario(file), read_scenario(file, method="iterated")
    assert default.method == ScreenAndRace(**shared)
    assert "mu, nbIterations, elitistLimit, minNbSurvival; --method iterated" in default.notes[0]
    assert default.notes[1:] == iterated.notes == [rest]
    assert iterated.method == IteratedRace(
        **shared, planned_blocks=7, iterations=2, patience=None, min_survivors=3
    )
    assert read_scenario(file, method="frace").method == FRace(**shared, min_survivors=3)
    assert read_scenario(write_scenario(), method="iterated").method == IteratedRace()


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("maxExperiment = 5", "Did you mean 'maxExperiments'"),
        ("maxTime = 5", "not both"),
        ("maxExperiments = 2.5", "integer"),
        ('parallel = "many"', "must be a number"),
        ("deterministic = 2", "TRUE or FALSE"),
        ("execDir = 3", "string in quotes"),
        ('execDir = "gone"', "no directory"),
        ('execDir = "C:\\Users"', "escape"),
        ('execDir = "gone', "not closed"),
        ('targetRunner = "gone"', "no file"),
        ('targetRunner = "train.txt"', "chmod"),
        ('targetRunnerLauncher = "no-such-program"', "PATH"),
        ('targetCmdline = "{instnce} {targetRunnerArgs}"', "Did you mean 'instance'"),
        ('testType = "ttest"', "Did you mean 't-test'"),
        ("confidence = 1", "confidence"),
        ("blockSize = 2", "divide"),
        ("capping = 1", "boundMax"),
        ('batchmode = "slurm"', "--ray"),
        ("parallel = parallel::detectCores()", "cannot be read"),
        ("targetRunner = function(experiment, scenario) {", "R functions cannot be run"),
        ("repairConfiguration = function(configuration, parameters) {", r"Use \[forbidden\]"),
        ("repairConfiguration <- function(...)\n{", r"Use \[forbidden\]"),
        ('source("other.R")', "name = value"),
        ('seed = system("touch x")', "never run"),
        (".v = c(1, 2); .v = c(.v, .v)", "single value"),
        ("oops", "cannot be read"),
    ],
)
def test_errors_name_the_line(write_scenario, line, message):
    with pytest.raises(StudyError, match=rf"scenario\.txt, line 3: .*{message}"):
        read_scenario(write_scenario(f"{line}\nquiet = 0"))


def test_a_runner_with_windows_line_ends_is_explained(write_scenario):
    with pytest.raises(StudyError, match="Windows line endings"):
        read_scenario(write_scenario(files={"target-runner": "#!/bin/sh\r\necho 1\r\n"}))


def test_the_fingerprint_depends_on_content_and_not_location(write_scenario, tmp_path):
    def compute_fingerprint(file):
        return Provenance(read_scenario(file).experiment).compute_fingerprint()

    files = {"train.txt": "a --with=b.opt", "data/a": "", "b.opt": "", "bin/solve.py": ""}
    file = write_scenario(
        'trainInstancesDir = "data"', runner="python ./bin/solve.py > log", files=files
    )
    expected_files = {*files, "scenario.txt", "parameters.txt", "target-runner"}
    assert {
        str(f.relative_to(file.parent)) for f in read_scenario(file).target.files()
    } == expected_files
    before = compute_fingerprint(file)
    moved = shutil.move(file.parent, tmp_path / "moved") / file.name
    (moved.parent / "log").write_text("output")
    assert compute_fingerprint(moved) == before
    for name in ("data/a", "b.opt", "bin/solve.py"):
        (moved.parent / name).write_text("changed")
        before, old = compute_fingerprint(moved), before
        assert before != old


@pytest.mark.slow
def test_race_tune_runs_a_scenario_and_show_needs_only_the_journal(write_scenario, tmp_path):
    runner = 'while [ "$1" != --x ]; do shift; done; echo $2'
    file, out = (
        write_scenario('seed = 5; mu = 6; testInstancesFile = "train.txt"', runner),
        tmp_path / "out",
    )
    invocation = invoke_cli("tune", file, "--out", out, "--json")
    result = json.loads(invocation.stdout)
    assert result["switches"][:3] == [f"--{result['best']['mode']}", "--x", "1"]
    assert result["evaluations"] <= 60
    assert "--method iterated" in invocation.stderr
    assert (
        json.loads(invoke_cli("tune", file, "--out", out, "--json", "--seed", 5).stdout) == result
    )
    shutil.rmtree(file.parent)
    assert " ".join(result["switches"]) in invoke_cli("show", out).stdout


@pytest.mark.slow
def test_method_replaces_that_of_a_python_study(tmp_path):
    (tmp_path / "study.py").write_text(
        "from racing import *\n"
        "study = Study(lambda c, i, s: c['x'], {'x': Real(0, 1)}, [1], budget=30)"
    )
    options = ["--method", "frace", "--workers", 0, "--out", tmp_path / "out"]
    assert "FRace used" in invoke_cli("tune", tmp_path / "study.py", *options).stdout


@pytest.mark.slow
def test_check_calls_the_evaluator(write_scenario):
    options, evaluator = 'targetEvaluator = "target-evaluator"', "#!/bin/sh\necho 4$1\n"
    output = invoke_cli(
        "check", write_scenario(options, ":", {"target-evaluator": evaluator}), "--workers", 0
    ).stdout
    assert re.findall(r"(?<!rank by )cost (\S+)", output) == ["41", "42", "43", "44"]
    assert "Warning" not in output
    for end, message in [("exit 3", "The evaluator failed"), ("echo Inf", "no finite cost")]:
        file = write_scenario(options, ":", {"target-evaluator": f"#!/bin/sh\n{end}\n"})
        assert message in CliRunner().invoke(main, ["check", str(file), "--workers", "0"]).stderr


def test_the_manual_lists_every_option_and_those_without_effect(write_scenario):
    table = (ROOT / "docs/irace.md").read_text().split("## Options")[1].split("##")[0]
    rows = re.findall(r"(?m)^\| (`.*?) \| (.*)", table)
    meanings = {name: meaning for names, meaning in rows for name in re.findall(r"\w+", names)}
    assert set(meanings) == OPTION_NAMES
    ineffective = [name for name, meaning in meanings.items() if meaning.startswith("No effect")]
    scenario = read_scenario(
        write_scenario("\n".join(f"{name} = 1" for name in ineffective)), method="iterated"
    )
    assert scenario.notes == [f"These options have no effect here: {', '.join(ineffective)}."]
    modules = "irace/scenario", "irace/settings", "formats/options"
    code = "".join((ROOT / f"racing/{module}.py").read_text() for module in modules)
    composed = {"testInstancesDir", "testInstancesFile"}  # from their parts
    unread = {name for name in OPTION_NAMES if f'"{name}"' not in code}
    assert unread == {*ineffective, *composed, *UNSUPPORTED_OPTIONS}


@pytest.mark.parametrize(
    ("name", "expected"),
    [("t.none", "t-test"), ("t.holm", "t-test-holm"), ("t.bonferroni", "t-test-bonferroni")],
)
def test_internal_test_names_of_irace(write_scenario, name, expected):
    assert read_scenario(write_scenario(f'testType = "{name}"')).method.test == expected


def test_typed_na_is_unset_and_getwd_is_the_scenario_directory(write_scenario):
    options = 'seed = NA_integer_; testInstancesDir = file.path(getwd(), "data")'
    file = write_scenario(options, files={"data/a": ""})
    study = read_scenario(file)
    assert (study.seed, study.test[0].arguments) == (0, [f"{file.parent}/data/a"])


def test_default_paths_start_in_the_working_directory(write_scenario, monkeypatch):
    files = {"settings/scenario.txt": "maxExperiments = 60", "Instances/a": ""}
    directory = write_scenario(files=files).parent
    monkeypatch.chdir(directory)
    study = read_scenario("settings/scenario.txt")
    assert study.target.script.directory == directory
    assert study.train[0].arguments == [f"{directory}/Instances/a"]
    assert "working directory" in study.notes[0]
    assert read_scenario("scenario.txt").notes == []


def test_a_scenario_can_be_replaced(write_scenario):
    study = dataclasses.replace(read_scenario(write_scenario("seed = 3")), budget=90)
    assert (study.seed, study.experiment.budget) == (3, 90)


def test_an_f_test_is_kept_under_capping(write_scenario):
    study = read_scenario(write_scenario(TIMED + 'boundMax = 5; testType = "F-test"'))
    assert (study.objective, study.target.bound_max) == (MeanRank(), 5)
    assert "none is capped" in study.notes[0]
