"""Changes between two invocations, and what must not count as one."""

import os
import shutil
import sys
from pathlib import Path

import pytest

from racing import RacingError, load
from racing.provenance.manifest import DEFAULT_IGNORED, list_recorded_files
from racing.provenance.recorder import DependencyRecorder
from racing.study_file import load_study
from tests.fixtures import ROOT, run_race
from tests.provenance.helpers import tune_study_file, write_files, write_study

pytestmark = pytest.mark.usefixtures("project")

HELPER = """
import functools
TEXT = open("data/a").read()
read = functools.cache(lambda: open("data/b").read())
"""


def list_observed_keys(result, tags=("file:", "env:")):
    return [key for key in result.journal.metadata.provenance.fingerprint if key.startswith(tags)]


@pytest.mark.parametrize("workers", [0, 1])
@pytest.mark.parametrize(
    ("header", "body", "file"),
    [
        ("", "return len(Path('data', 'a').read_text())", "data/a"),
        ("import helper", "return len(helper.TEXT)", "data/a"),
        ("import helper\nhelper.read()", "return len(helper.read())", "data/b"),
        ("import importlib", "return importlib.import_module('plu' + 'gin').COST", "plugin.py"),
        ("", "return subprocess.call(['./solver'])", "solver"),
    ],
    ids=["target", "import", "cache", "dynamic_import", "program"],
)
def test_changed_file_is_named(workers, header, body, file):
    write_files({"data/a": "1", "data/b": "1", "plugin.py": "COST = 1", "solver": "#!/bin/sh"})
    write_files({"helper.py": HELPER})
    Path("solver").chmod(0o755)
    write_study(body, header)
    first = tune_study_file(workers)
    os.utime(file, (0, 0))
    assert tune_study_file(workers) == first
    Path(file).write_text(Path(file).read_text() + "\nOTHER = 2")
    with pytest.raises(RacingError, match=rf"Changed: the file {file}\."):
        tune_study_file(workers)
    assert tune_study_file(workers, keep_results=True).kept_changes == [f"file:{file}"]
    assert tune_study_file(workers) == first


def test_file_that_evaluator_reads_is_recorded():
    write_files({"scale": "1"})
    evaluator = "lambda runs, *_: [float(Path('scale').read_text())] * len(runs)"
    write_study("return 1", options=f"evaluator={evaluator}")
    assert list_observed_keys(tune_study_file()) == ["file:scale"]


@pytest.mark.parametrize("workers", [0, 1])
def test_variable_is_stored_as_digest_and_its_change_named(workers, monkeypatch):
    write_study("return len(os.getenv('MODE', '')) + len(os.environ.get('UNSET', ''))")
    monkeypatch.setenv("MODE", "confidential")
    tune_study_file(workers)
    assert b"confidential" not in Path("run/journal.sqlite").read_bytes()
    monkeypatch.setenv("UNSET", "1")
    with pytest.raises(RacingError, match=r"Changed: the environment variable UNSET\."):
        tune_study_file(workers)


@pytest.mark.parametrize("workers", [0, 1])
def test_upgrade_of_indirectly_imported_distribution_is_named(workers, project):
    def install(name, code, version):
        files = {f"{name}.py": code, f"{name}_dist.dist-info/top_level.txt": name}
        files[f"{name}_dist.dist-info/METADATA"] = f"Name: {name}_dist\nVersion: {version}"
        write_files({f"site-packages/{file}": text for file, text in files.items()})

    install("wrapper", "import backend", "1.0")
    install("backend", "", "1.0")
    sys.path.append(str(project / "site-packages"))
    write_study("import wrapper\nreturn 1")
    fingerprint = tune_study_file(workers).journal.metadata.provenance.fingerprint
    assert fingerprint["package:wrapper_dist"] == "1.0"
    install("backend", "", "2.0")
    with pytest.raises(RacingError, match=r"Changed: the version of backend_dist\."):
        tune_study_file(workers)


UNOBSERVED_TARGET = """
import tempfile
Path("log").write_text(Path("log").read_text() + "line")
subprocess.run(f"echo {seed} > solution", shell=True, env={**os.environ, "A": "1"})
Path("solution").read_text()
with tempfile.TemporaryDirectory() as directory:
    Path(directory, "data").write_text("1")
    Path(directory, "data").read_text()
os.environ["OWN"] = str(seed)
os.environ["OWN"], os.environ.get("SLURM_JOB_ID"), os.environ.get("HF_TOKEN"), os.environ.copy()
return int(Path("data").read_text())
"""


@pytest.mark.parametrize("workers", [0, 1])
def test_outputs_copies_and_ignored_variables_are_not_dependencies(workers, monkeypatch):
    monkeypatch.setenv("OWN", "")
    write_files({"log": "", "solution": "", "data": "1"})
    write_study(UNOBSERVED_TARGET, "BUDGET = os.environ.get('BUDGET')")
    result = tune_study_file(workers)
    assert not result.failures
    assert list_observed_keys(result) == ["file:data"]


def test_source_that_is_only_hashed_during_import_is_no_dependency():
    write_files({"helper.py": "STAMP = hash(open('unused.py').read())", "unused.py": ""})
    write_files({"settings.py": "1"})
    write_study("return eval(Path('settings.py').read_text())", "import helper")
    assert list_observed_keys(tune_study_file()) == ["file:settings.py"]


def test_ignore_file_applies_to_stored_dependencies():
    write_files({"notes/a": "1"})
    write_study("return len(Path('notes/a').read_text())")
    first = tune_study_file()
    write_files({"notes/a": "22", ".raceignore": "# comment\n\nfile:notes/*\n"})
    assert tune_study_file() == first
    write_files({".raceignore": "notes/*"})
    with pytest.raises(RacingError, match="line 1"):
        tune_study_file()


def test_default_ignore_patterns_are_documented():
    page = (ROOT / "docs/resuming.md").read_text()
    patterns = " ".join(DEFAULT_IGNORED.values()).split()
    assert [pattern for pattern in patterns if f"`{pattern}`" not in page] == []


def test_only_temporary_files_outside_project_may_disappear(tmp_path):
    write_files({tmp_path / "extracted": "1", "data": "1"})
    write_study("return len(Path('../extracted').read_text() + Path('data').read_text())")
    first = tune_study_file()
    (tmp_path / "extracted").unlink()
    assert tune_study_file() == first
    Path("data").unlink()
    with pytest.raises(RacingError, match="the file data"):
        tune_study_file()


def test_dependencies_follow_moved_project(project, tmp_path):
    write_files({"data": "1"})
    write_study("return int((HERE / 'data').read_text())", "HERE = Path(__file__).parent")
    first = tune_study_file()
    os.chdir(moved := shutil.copytree(project, tmp_path / "moved"))
    (project / "data").write_text("2")
    assert tune_study_file() == first
    experiment = load_study(Path("study.py")).experiment
    assert list_recorded_files(experiment, first.journal.metadata) == [moved / "data"]


def test_shipped_paths_map_to_those_of_sender(project):
    write_files({"data": "1"})
    recorder = DependencyRecorder()
    with recorder:
        Path("data").read_text()
        os.getenv("NODE_SETTING")
    dependencies = recorder.take_dependencies({str(project): "/sender"})
    assert dependencies.inputs == {("file", "/sender/data"): None}


LIBRARY_HEADER = """
import numba

@numba.njit(cache=True)
def square(x):
    return x * x
"""
LIBRARY_TARGET = """
import matplotlib.pyplot as plt, scipy.optimize, scipy.stats
plt.figure(figsize=(1, 1)).text(0, 0, "text").figure.savefig("plot.png")
plt.close()
scipy.stats.qmc.Sobol(2).random(2)
return scipy.optimize.minimize_scalar(square).x + config["n"]
"""


@pytest.mark.slow
def test_real_libraries_cause_no_false_alarm():
    write_study(LIBRARY_TARGET, LIBRARY_HEADER, "deterministic=True")
    cold = tune_study_file(workers=1, out="cold")
    assert run_race("tune", "study.py", "--workers", 0, "--out", "warm", cwd=".").returncode == 0
    for result in (cold, load("warm")):
        assert not result.failures
        assert list_observed_keys(result) == []
        packages = set(list_observed_keys(result, "package:"))
        assert {"package:numba", "package:scipy", "package:matplotlib"} <= packages
        assert not {"package:racing", "package:msgspec", "package:optuna"} & packages
    shutil.rmtree("__pycache__")
    assert tune_study_file(workers=1, out="cold") == cold
