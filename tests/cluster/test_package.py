"""Packages are loaded by a new process, after the sender's files are deleted. No Ray is needed."""

import json
import os
import shutil
import subprocess
import sys
import sysconfig
import zipfile
from pathlib import Path

import pytest
from hatchling.builders.wheel import WheelBuilder

from racing import Choice, RacingError, Study, study_file
from racing.cli.running import read_experiment
from racing.cluster.package import Package, PackageTooLargeError
from tests.fixtures import ROOT

RUN_PACKAGE = """
import json
from racing.cluster.unpacking import PackageSetup
from racing.execution.bundle import unpack_runner
from racing.runs import Run
runner = unpack_runner(PackageSetup(1, driver_directory="/job").prepare_worker()[0])
runs = [Run(0, index, 0) for index in range(len(runner.experiment.instances))]
outcomes = [runner.perform_run(run, (0,), runner.create_stopwatch()) for run in runs]
print(json.dumps([outcome.message or outcome.cost for outcome in outcomes]))
"""
HEADER = "import os, sys, json\nfrom pathlib import Path\nfrom racing import *\n"
HEADER += "HERE = Path(__file__).parent\n"
FOOTER = "\nstudy = Study(target, {'x': Choice([1, 2])}, train, budget=9)\n"
READING_TARGET = "def target(config, instance, seed): return int(Path(instance).read_text())\n"


@pytest.fixture
def home(tmp_path, monkeypatch):
    home = tmp_path / "hôme 1"
    for name, text in {"project/data/a": "1", "project/data/b": "2", "far/c": "3"}.items():
        (home / name).parent.mkdir(parents=True, exist_ok=True)
        (home / name).write_text(text)
    monkeypatch.chdir(home / "project")
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setitem(sys.modules, study_file.MODULE_NAME, None)
    return home


def load_experiment(body):
    Path("study.py").write_text(HEADER + body + FOOTER)
    return read_experiment(Path("study.py"))[0]


def run_on_node(package, deleted_directory):
    node = Path.cwd().parents[1] / "node"
    package.write_archive(node.with_suffix(".zip"), 1 << 25)
    with zipfile.ZipFile(node.with_suffix(".zip")) as archive:
        for entry in archive.infolist():  # with their modes, as Ray does
            os.chmod(archive.extract(entry, node), entry.external_attr >> 16 & 0o777)
    os.chdir(node)
    shutil.rmtree(deleted_directory)
    process = subprocess.run([sys.executable, "-c", RUN_PACKAGE], capture_output=True, text=True)
    assert process.returncode == 0, process.stderr
    return json.loads(process.stdout)


STUDIES = {
    "relative": READING_TARGET + "train = ['data/a', Path('data/b'), '../far/c']",
    "listed by an absolute path": READING_TARGET
    + "train = [*sorted(Path('{home}/project/data').iterdir()), '{home}/far/c']",
    "names in a directory": "DIRECTORIES = [HERE / 'data', Path('{home}/far')]\n"
    "def target(c, name, s): return int((DIRECTORIES[name == 'c'] / name).read_text())\n"
    "train = ['a', 'b', 'c']",
    "read on import": "target = lambda c, i, s: i\n"
    "train = [int(open(f).read()) for f in ('data/a', 'data/b', '{home}/far/c')]",
    "inside objects": "import dataclasses, threading\n"
    "LOCK = threading.Lock()\n"
    "@dataclasses.dataclass\nclass Case: file: Path\n"
    "def target(c, case, s):\n"
    "    with LOCK: return isinstance(case, Case) and int(case.file.read_text())\n"
    "train = [Case(f) for f in [*sorted(HERE.glob('data/*')), HERE.parent / 'far/c']]",
    "directories": "def target(c, i, s): return int(next(i[0].glob(i[1] + '*')).read_text())\n"
    "train = [(HERE / 'data', chr(97)), (HERE / 'data', chr(98)), (HERE.parent / 'far', '')]",
}


@pytest.mark.parametrize("body", STUDIES.values(), ids=STUDIES)
def test_instance_files_are_found_however_they_are_named(home, body):
    assert run_on_node(Package(load_experiment(body.format(home=home))), home) == [1, 2, 3]


def test_a_scenario_is_sent_with_its_runner_and_nothing_else(home):
    Path("scenario.txt").write_text(
        'trainInstancesDir = "data"\nmaxExperiments = 100\nexecDir = "../work"\n'
    )
    Path("parameters.txt").write_text('x "-x " c (1, 2)\n')
    Path("target-runner").write_text('#!/bin/sh\ncat "$4"\n')
    Path("target-runner").chmod(0o755)
    (home / "work").mkdir()
    (home / "work/old-output").touch()
    package = Package(read_experiment(Path("scenario.txt"))[0])
    assert home / "work/old-output" not in package.data_files
    assert run_on_node(package, home) == [1, 2]


def test_a_command_is_sent_with_its_script(home):
    Path("solve.py").write_text("import sys; print(open(sys.argv[1]).read())")
    experiment = load_experiment(
        "target = Command([sys.executable, HERE / ('solve' + '.py'), '{instance}', '{x}'])\n"
        "train = sorted(HERE.glob('data/*'))"
    )
    assert run_on_node(Package(experiment), home) == [1, 2]


def test_included_files_are_sent_and_shared_ones_are_linked(home):
    experiment = load_experiment(
        "def target(c, i, s): return int(open(f'{i}{chr(97 + 2 * (len(i) > 5))}').read())\n"
        "train = ['dat' + 'a/', '../far/']"
    )
    package = Package(experiment, include=[Path("data")], shared=[home / "far"])
    assert package.data_files == {home / "project/data/a", home / "project/data/b"}
    assert run_on_node(package, home / "project") == [1, 3]


def test_an_oversized_package_is_refused_and_its_largest_part_named(home, tmp_path):
    (home / "far/c").write_bytes(os.urandom(6 << 20))
    package = Package(load_experiment(STUDIES["relative"]))
    with pytest.raises(PackageTooLargeError, match=r"limit of 2 MiB.*far, with 6 MiB"):
        package.write_archive(tmp_path / "package.zip", 2 << 20)


def test_what_cannot_be_pickled_is_explained():
    generator = (n for n in range(3))
    study = Study(lambda c, i, s: next(generator), {"x": Choice([1, 2])}, [0], budget=9)
    experiment = study.experiment
    with pytest.raises(RacingError, match="cannot be sent"):
        Package(experiment)


LATE_IMPORT = """
def target(config, instance, seed):
    def inner():
        from mine import late
        return late.COST
    return inner()
train = [0]
"""


@pytest.mark.parametrize("in_script", [True, False])
def test_a_module_that_only_the_target_imports_is_sent(home, monkeypatch, in_script):
    Path("mine").mkdir()
    Path("mine/late.py").write_text("from deeper import COST")
    Path("deeper.py").write_text("COST = 7")
    if in_script:
        monkeypatch.syspath_prepend(Path.cwd())
        exec(LATE_IMPORT, script := {"__name__": "__main__"})
        experiment = Study(script["target"], {"x": Choice([1, 2])}, [0], budget=9).experiment
    else:
        experiment = load_experiment(LATE_IMPORT)
    assert run_on_node(Package(experiment), home) == [7]


@pytest.mark.parametrize(
    ("module", "expected"),
    [
        ("json", {"racing"}),
        ("controllers", {"racing", "controllers"}),
        ("solvers.sat", {"racing", "solvers", "controllers"}),
    ],
)
def test_only_the_own_packages_that_a_study_uses_are_sent(home, tmp_path, module, expected):
    package = Package(load_experiment(f"def target(c, i, s): import {module}\ntrain = [0]"))
    package.write_archive(tmp_path / "package.zip", 1 << 25)
    names = zipfile.ZipFile(tmp_path / "package.zip").namelist()
    assert {name.partition("/")[0] for name in names if "/" in name} == {"files", *expected}
    assert package.code_files == {home / "project/study.py"}
    assert any(name.endswith(".npz") for name in names) == ("solvers" in expected)


@pytest.mark.slow
def test_an_installed_wheel_sends_its_own_packages(home, tmp_path):
    [wheel] = WheelBuilder(str(ROOT)).build(directory=str(tmp_path), versions=["standard"])
    user_base = tmp_path / "user"
    site_packages = Path(sysconfig.get_path("purelib", "posix_user", {"userbase": user_base}))
    shutil.unpack_archive(wheel, site_packages, "zip")
    load_experiment("def target(c, i, s): import solvers.sat\ntrain = [0]")
    code = (
        "import pathlib, racing.cluster.package as p, racing.cli.running as r\n"
        "package = p.Package(r.read_experiment(pathlib.Path('study.py'))[0])\n"
        "print(p.INSTALLATION_ROOT, *sorted(package.own_packages), len(package.code_files))"
    )
    environment = os.environ | {"PYTHONPATH": str(site_packages), "PYTHONUSERBASE": str(user_base)}
    output = subprocess.check_output([sys.executable, "-c", code], env=environment, text=True)
    assert output == f"{site_packages} controllers racing solvers 1\n"
