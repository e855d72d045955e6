import pytest

from solvers import data


def test_files_are_found_plain_or_compressed(tmp_path, monkeypatch):
    monkeypatch.setenv("RACE_DATA", str(tmp_path))
    for name in "b.cnf", "a.cnf.xz", "c.cnf", "c.cnf.xz", "d.dat":
        (tmp_path / name).touch()
    (tmp_path / "directory.cnf").mkdir()
    assert [file.name for file in data.find("*.cnf")] == ["a.cnf.xz", "b.cnf", "c.cnf"]
    assert data.path("a.cnf") == tmp_path / "a.cnf.xz"


def test_missing_data_error_names_the_fetch_command(tmp_path, monkeypatch):
    monkeypatch.delenv("RACE_DATA", raising=False)
    with pytest.raises(data.MissingDataError, match=r"RACE_DATA is not set.*race fetch"):
        data.path("qaplib/nug20.dat")
    monkeypatch.setenv("RACE_DATA", str(tmp_path))
    with pytest.raises(data.MissingDataError, match=r"qaplib/nug20.dat.*race fetch"):
        data.path("qaplib/nug20.dat")
