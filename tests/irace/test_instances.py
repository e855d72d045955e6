import pytest

from racing.errors import StudyError
from racing.irace import read_scenario


def read_arguments(file):
    return [instance.arguments for instance in read_scenario(file).train]


@pytest.mark.parametrize(
    ("line", "existing", "expected"),
    [
        ("run#1.cnf --k 3 # comment", "run#1.cnf", ["run#1.cnf", "--k", "3"]),
        ("run#comment", "run", ["run"]),
        ('"run#1.cnf"', "other", ["run#1.cnf"]),
        ("name# comment", "other", ["name"]),
        ("sub\\a.cnf", "sub/a.cnf", ["sub/a.cnf"]),
        ("sub\\a.cnf", "sub\\a.cnf", ["sub\\a.cnf"]),
        (".\\sub\\a.cnf", "sub/a.cnf", ["./sub/a.cnf"]),
        ("a\\ b.cnf", "a b.cnf", ["a b.cnf"]),
    ],
)
def test_an_ambiguous_line_names_the_existing_file(write_scenario, line, existing, expected):
    assert read_arguments(write_scenario(files={"train.txt": line, existing: ""})) == [expected]


@pytest.mark.parametrize("line", ["run#1.cnf", "sub\\a.cnf"])
def test_an_ambiguous_line_without_a_file_is_rejected(write_scenario, line):
    with pytest.raises(StudyError, match=r"line 1: .*ambiguous"):
        read_scenario(write_scenario(files={"train.txt": line}))


def test_system_files_and_run_directories_are_not_instances(write_scenario):
    names = ["a", "Thumbs.db", "desktop.ini", "race-runs/x-1/report.html", "out/journal.sqlite"]
    options = 'trainInstancesFile = ""; trainInstancesDir = "data"'
    file = write_scenario(options, files={f"data/{name}": "" for name in names})
    assert read_arguments(file) == [[f"{file.parent}/data/a"]]


@pytest.mark.parametrize(
    ("options", "existing", "is_prefixed"),
    [
        ("", ["Instances/a"], True),
        ("", ["Instances/b"], False),
        ("", ["Instances/a", "a"], False),
        ('trainInstancesDir = ""', ["Instances/a"], False),
    ],
)
def test_the_default_directory_of_irace_3(write_scenario, options, existing, is_prefixed):
    file = write_scenario(options, files={"train.txt": "a"} | dict.fromkeys(existing, ""))
    assert read_arguments(file) == [[f"{file.parent}/Instances/a" if is_prefixed else "a"]]
