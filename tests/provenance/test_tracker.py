"""Changes while a search is in progress."""

import subprocess
import sys
from pathlib import Path

import pytest

from racing import Command, Integer, Study, load, tune
from racing.provenance.tracker import DependencyChangedError
from tests.provenance.helpers import tune_study_file, write_files, write_study

pytestmark = pytest.mark.usefixtures("project")


def format_edit(file, text, result="1"):
    """Return code whose first run has another process append ``text`` to ``file``."""
    return (
        "if not os.path.exists('edited'):\n"
        f"    subprocess.run('touch edited; echo \"{text}\" >> {file}', shell=True)\n"
        f"    return {result}\n"
    )


def list_stored_costs():
    return {record.outcome.cost for record in load("run").journal.read_runs()}


@pytest.mark.parametrize(
    ("file", "line"), [("study.py", "helper.COST = 2"), ("helper.py", "COST = 2")]
)
def test_replacement_worker_does_not_run_edited_code(file, line):
    write_files({"helper.py": "COST = 1\n"})
    write_study(format_edit(file, line, "os._exit(1)") + "return helper.COST", "import helper")
    with pytest.raises(DependencyChangedError, match=f"{file} has changed"):
        tune_study_file(workers=1)
    assert 2 not in list_stored_costs()


def test_replacement_worker_accepts_new_comment():
    write_study(format_edit("study.py", "# comment", "os._exit(1)") + "return 1")
    assert tune_study_file(workers=1).finished


@pytest.mark.parametrize("workers", [0, 1])
@pytest.mark.parametrize("line", ["COST = 2", "COST = ("])
def test_late_import_of_edited_module_stops_until_edit_is_undone(workers, line):
    write_files({"late.py": "COST = 1\n"})
    write_study(format_edit("late.py", line) + "import late\nreturn late.COST")
    with pytest.raises(DependencyChangedError, match=r"late\.py has changed"):
        tune_study_file(workers)
    write_files({"late.py": "COST = 1  # comment"})
    assert tune_study_file(workers).finished
    assert list_stored_costs() == {1}


def test_edit_of_module_that_is_already_imported_does_not_stop_search():
    write_files({"helper.py": "COST = 1\n"})
    write_study(format_edit("helper.py", "COST = 2") + "return helper.COST", "import helper")
    assert tune_study_file(workers=1).finished
    assert list_stored_costs() == {1}


@pytest.mark.slow
def test_target_of_script_does_not_import_edited_module():
    write_files({"late.py": "COST = 1\n"})
    write_study(format_edit("late.py", "COST = 2") + "import late\nreturn late.COST")
    with open("study.py", "a") as script:
        script.write("racing.tune(study, workers=1, out='run')")
    process = subprocess.run([sys.executable, "study.py"], capture_output=True, text=True)
    assert "late.py has changed" in process.stderr


EVALUATOR = """
def evaluator(runs, outcomes, instance):
    try:
        from late import COST
    except Exception:
        COST = 3
    return [COST] * len(runs)
"""


def test_evaluator_does_not_import_edited_module():
    write_files({"late.py": "COST = 1\n"})
    write_study(format_edit("late.py", "COST = 2") + "return 0", EVALUATOR, "evaluator=evaluator")
    with pytest.raises(DependencyChangedError, match=r"late\.py has changed"):
        tune_study_file()
    write_files({"late.py": "COST = 1"})
    assert {record.evaluated_cost for record in tune_study_file().journal.read_runs()} == {1}


EDITING_TARGET = """
cost = int(Path("data").read_text())
with open("calls", "a") as log:
    if log.write("x") and log.tell() == 3:
        subprocess.run("echo 22 > data", shell=True)
return cost
"""


@pytest.mark.parametrize("workers", [0, 1])
def test_edited_data_file_stops_search(workers):
    write_files({"data": "1"})
    write_study(EDITING_TARGET)
    with pytest.raises(DependencyChangedError, match="data has changed"):
        tune_study_file(workers)
    assert list_stored_costs() <= {1}


def test_keep_results_accepts_edit_during_search():
    write_files({"data": "1"})
    write_study(EDITING_TARGET)
    assert tune_study_file(keep_results=True).kept_changes == ["file:data"]
    assert list_stored_costs() == {1, 22}


@pytest.mark.parametrize("file", ["solver.sh", "instance"])
def test_replaced_program_or_instance_of_command_stops_search(file):
    script = f"echo x >> calls; [ $(wc -l < calls) = 3 ] && echo '#' >> {file}; echo $1\n"
    write_files({"solver.sh": script, "instance": ""})
    command = Command(["sh", "solver.sh", "{n}", "{instance}"])
    study = Study(command, {"n": Integer(1, 2)}, ["instance"], budget=10)
    with pytest.raises(DependencyChangedError, match=f"{file} has changed"):
        tune(study, workers=0, out="run")
    assert load("run").journal.count_runs().total <= 2
    assert Path("calls").read_text().count("x") >= 3
