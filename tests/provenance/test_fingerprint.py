"""The digests that are computed before the first run."""

import functools
import subprocess
import sys
import types
from pathlib import Path

import numpy as np
import optuna
import pandas as pd
import pytest
import scipy.sparse

from racing import CpuTime, FRace, Mean, RacingError, Real, tune
from racing.provenance.digest import Digester
from racing.provenance.fingerprint import format_change
from tests.fixtures import ROOT, SPACE, bowl_target, make_bowl_study, run_race
from tests.provenance.helpers import tune_study_file, write_files

DEFAULT = {"x": 0.5, "rule": "a", "window": 1}


def make_scaled_target(factor):
    return lambda config, instance, seed: factor * bowl_target(config, 0, seed)


@pytest.mark.parametrize(
    ("study", "options", "description"),
    [
        ({"space": SPACE | {"x": Real(0, 2)}}, {}, "the parameters. "),
        ({"forbidden": "x > 0.9"}, {}, "the forbidden combinations. "),
        ({"default": DEFAULT | {"x": 0.1}}, {}, "the default. "),
        ({"initial": [DEFAULT | {"x": 0.1}]}, {}, "the initial configurations. "),
        ({"default": None, "initial": [DEFAULT]}, {}, "the default, the initial configurations. "),
        ({"method": FRace(first_test=4)}, {}, "the method"),
        ({"train": [np.zeros(3), np.array([1, 1, 2.0])]}, {}, "the training instances"),
        ({"target": make_scaled_target(2)}, {}, "the target"),
        ({"target": functools.partial(make_scaled_target(1))}, {}, "the target"),
        ({"maximize": True}, {}, "the objective"),
        ({"objective": Mean()}, {}, "the objective"),
        ({"budget": 20}, {}, r"the budget \(it was 30, and can only rise"),
        ({"budget": CpuTime(99)}, {}, r"the budget's unit \(it was runs\). "),
        ({}, {"seed": 1}, "the seed"),
        ({}, {"width": 5}, "the width"),
    ],
)
def test_change_is_named_and_journal_is_untouched(tmp_path, study, options, description):
    def make_base_options():
        train = [np.zeros(3), np.ones(3)]
        options = {"method": FRace(), "budget": 30, "default": DEFAULT}
        return {"target": make_scaled_target(1), "train": train} | options

    first = tune(make_bowl_study(**make_base_options()), workers=0, out=tmp_path)
    before = (tmp_path / "journal.sqlite").read_bytes()
    with pytest.raises(RacingError, match=f"Changed: {description}"):
        tune(make_bowl_study(**make_base_options() | study), workers=0, out=tmp_path, **options)
    assert (tmp_path / "journal.sqlite").read_bytes() == before
    assert tune(make_bowl_study(**make_base_options()), workers=0, out=tmp_path) == first


def make_sampler_study(sampler):
    return make_bowl_study(method=FRace(sampler=sampler), budget=30)


def test_sampler_settings_are_a_change(tmp_path):
    tpe = optuna.samplers.TPESampler
    first = tune(make_sampler_study(tpe(seed=1)), workers=0, out=tmp_path)
    assert (
        tune(make_sampler_study(tpe(seed=2)), workers=0, out=tmp_path) == first
    )  # the search seeds it
    with pytest.raises(RacingError, match=r"Changed: the sampler's settings\. "):
        tune(make_sampler_study(tpe(n_startup_trials=3)), workers=0, out=tmp_path)
    kept = tune(
        make_sampler_study(tpe(n_startup_trials=3)), workers=0, out=tmp_path, keep_results=True
    )
    assert kept.kept_changes == ["sampler"]


SAMPLERS = """
from optuna import samplers as s
from racing.provenance.fingerprint import Provenance
from tests.fixtures import make_bowl_study
import racing
samplers = [
    s.TPESampler(), s.TPESampler(gamma=lambda n: 2), s.TPESampler(gamma=lambda n: 3),
    s.QMCSampler(), s.QMCSampler(scramble=True), s.CmaEsSampler(), s.CmaEsSampler(popsize=5),
    s.NSGAIISampler(), s.NSGAIISampler(swapping_prob=0.1), s.GPSampler(), s.GridSampler({"x": [1]}),
    *(s.PartialFixedSampler({"x": x}, s.RandomSampler()) for x in (0, 1)),
]
for sampler in samplers:
    study = make_bowl_study(method=racing.FRace(sampler=sampler))
    print(Provenance(study.experiment).compute_fingerprint()["sampler"])
"""


@pytest.mark.slow
def test_sampler_digests_are_distinct_and_equal_across_processes():
    command = [sys.executable, "-c", SAMPLERS]
    first, second = (subprocess.check_output(command, cwd=ROOT).split() for _ in range(2))
    assert first == second
    assert len(set(first)) == 13


def test_list_that_target_appends_to_is_no_change(tmp_path):
    calls = []

    def target(config, instance, seed):
        calls.append(seed)
        return config["x"]

    for _ in range(2):
        result = tune(make_bowl_study(target=target, budget=30), workers=0, out=tmp_path)
    assert len(calls) == result.evaluations


def test_edit_of_variable_that_target_mutates_is_a_change(tmp_path):
    options = {"optimum": 0.2}

    def target(config, instance, seed):
        options.update(config)
        return abs(options["x"] - options["optimum"])

    tune(make_bowl_study(target=target, budget=30), workers=0, out=tmp_path)
    options["optimum"] = 0.8
    with pytest.raises(RacingError, match="Changed: the target"):
        tune(make_bowl_study(target=target, budget=30), workers=0, out=tmp_path)


STUDY = """
from pathlib import Path
from racing import Integer, Study
WEIGHT = float(Path("weight.txt").read_text())

def target(config, instance, seed):
    from own import inner
    return WEIGHT * inner.cost(config["n"])

study = Study(target, {"n": Integer(1, 3)}, ["a.txt"], budget=20)
"""


FILES = {"study.py": STUDY, "own/inner.py": "cost = abs\n", "a.txt": "1", "weight.txt": "1"}


@pytest.fixture
def first_result(project):
    write_files(FILES | {"own/__init__.py": ""})
    return tune_study_file()


@pytest.mark.parametrize(
    ("file", "text", "description"),
    [
        ("own/inner.py", "cost = float\n", "the module own.inner"),
        ("a.txt", "2", "the training instances"),
        ("weight.txt", "2", "the target"),
        ("study.py", STUDY + "import os\n", "the study file"),
    ],
)
def test_changed_code_or_data_needs_keep_results(first_result, file, text, description):
    Path(file).write_text(text)
    with pytest.raises(RacingError, match=rf"Changed: {description}\. .*--keep-results"):
        tune_study_file()
    assert list(map(format_change, tune_study_file(keep_results=True).kept_changes)) == [
        description
    ]


@pytest.mark.slow
def test_command_line_starts_new_directory_after_change(project):
    def run_tuning(*options):
        return run_race("tune", "study.py", "--workers", 0, *options, cwd=project).stderr

    write_files(FILES)
    tune_study_file(out="race-runs/study-1")
    Path("a.txt").write_text("2")
    errors = " ".join(run_tuning().split())
    assert "the training instances." in errors
    assert "Starting race-runs/study-2" in errors
    assert "Resuming race-runs/study-2" in run_tuning()
    assert "Changed: the seed" in run_tuning("--keep-results", "--seed", 1)


def test_comments_docstrings_line_ends_and_larger_budget_are_no_change(first_result):
    edited = STUDY.replace("budget=20", "budget=40").replace("seed):", "seed):\n    'Docstring.'")
    Path("study.py").write_text(f"\ufeff# comment\n'Docstring.'\n{edited}", newline="\r\n")
    assert tune_study_file().experiment.budgets == [20, 40]


@pytest.mark.parametrize(
    "create",
    [
        lambda n: pd.DataFrame({"a": [1, n], "b": ["x", "y"]}),
        lambda n: scipy.sparse.csr_array(n * np.eye(3)),
        lambda n: np.ma.masked_equal([1, 2], n),
        lambda n: {"kind": np.float32, "size": np.int64(n), "tags": {"a", "b"}},
        lambda n: types.SimpleNamespace(fingerprint="the same", rng=np.random.default_rng(n)),
    ],
)
def test_instances_are_digested_by_content(create, tmp_path):
    first, same, other = (
        Digester(tmp_path).compute_digest(create(n), read_files=True) for n in (1, 1, 2)
    )
    assert first == same != other


def test_directory_is_digested_by_content_unless_it_holds_working_directory(tmp_path, monkeypatch):
    def compute_digests():
        names = Path("data"), str(tmp_path), "./"
        return [Digester(tmp_path).compute_digest(name, read_files=True) for name in names]

    monkeypatch.chdir(tmp_path)
    Path("data").mkdir()
    before = compute_digests()
    Path("data/new").write_text("1")
    assert [old != new for old, new in zip(before, compute_digests(), strict=True)] == [
        True,
        False,
        False,
    ]


CLASSES = """
class Base:
    def inherited(self): return {}

class Target(Base):
    _private = {}
    @property
    def computed(self): return {}
    @functools.cached_property
    def cached(self): return {}
    @classmethod
    def shared(cls): return {}
"""


def test_every_member_of_notebook_class_is_digested(tmp_path):
    def compute_digest(changed):
        cell = {"__name__": "__main__", "functools": functools}
        exec(CLASSES.format(*(int(part == changed) for part in range(5))), cell)
        return Digester(tmp_path).compute_digest(cell["Target"]())

    assert compute_digest(None) == compute_digest(None)
    assert len({compute_digest(changed) for changed in (None, *range(5))}) == 6


SCRIPT = """
import racing

def target(config, instance, seed):
    from late import COST
    return COST

study = racing.Study(target, {"n": racing.Integer(1, 2)}, [0], budget=10)
racing.tune(study, workers=0, out="run")
"""


@pytest.mark.slow
def test_module_imported_inside_target_of_script_is_digested(tmp_path):
    (tmp_path / "script.py").write_text(SCRIPT)
    for cost in (1, 2):
        (tmp_path / "late.py").write_text(f"COST = {cost}")
        process = subprocess.run([sys.executable, "script.py"], cwd=tmp_path, capture_output=True)
    assert b"Changed: the module late." in process.stderr
