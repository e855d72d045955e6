"""`race fetch` against a loopback server: every call names it as the mirror."""

import io
import re
import tarfile
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pytest
from click.testing import CliRunner

from solvers import data, download
from solvers.commands import fetch


class MirrorServer:
    def __init__(self, directory, url):
        self.directory, self.url = directory, url

    def publish_archive(self, name, files, *others):
        with tarfile.open(self.directory / f"{name}.tar.gz", "w:gz") as archive:
            for member in others:
                archive.addfile(member)
            for path, text in files.items():
                member = tarfile.TarInfo(path)
                member.size = len(text)
                archive.addfile(member, io.BytesIO(text.encode()))

    def run_fetch(self, *arguments):
        return CliRunner().invoke(fetch, [*arguments, "--mirror", self.url], catch_exceptions=False)


class QuietHandler(SimpleHTTPRequestHandler):
    def log_message(self, *arguments):
        pass


@pytest.fixture
def server(tmp_path, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    (directory := tmp_path / "site").mkdir()
    with HTTPServer(("127.0.0.1", 0), partial(QuietHandler, directory=directory)) as http_server:
        threading.Thread(target=http_server.serve_forever, args=(0.01,), daemon=True).start()
        yield MirrorServer(directory, f"http://127.0.0.1:{http_server.server_port}/")
        http_server.shutdown()


@pytest.fixture(autouse=True)
def root(tmp_path, monkeypatch):
    monkeypatch.setenv("RACE_DATA", str(tmp_path / "data"))
    return tmp_path / "data"


def list_files(directory):
    return {
        file.relative_to(directory).as_posix() for file in directory.rglob("*") if not file.is_dir()
    }


def test_sets_are_unpacked_where_studies_look(server, root):
    server.publish_archive("qapdata", {"nug5.dat": "instance", "README": "x", "._nug5.dat": "x"})
    server.publish_archive("qapsoln", {"qapsoln/nug5.sln": "solution"})
    server.publish_archive(
        "uf250-1065", {"ai/hoos/Shortcuts/UF250.1065.100/uf250-01.cnf": "formula"}
    )
    assert server.run_fetch("qaplib", "UF250").exit_code == 0
    assert list_files(root / "qaplib") == {"nug5.dat", "nug5.sln"}
    assert data.path("sat/uf250/uf250-01.cnf").read_text() == "formula"


def test_second_fetch_needs_no_download_and_overwrites_nothing(server, root):
    server.publish_archive("flat200-479", {"flat200-1.cnf": "one", "flat200-2.cnf": "two"})
    server.run_fetch("flat200")
    (server.directory / "flat200-479.tar.gz").unlink()
    (root / "sat/flat200/flat200-1.cnf").write_text("edited")
    (root / "sat/flat200/flat200-2.cnf").unlink()
    assert server.run_fetch("flat200").exit_code == 0
    assert [file.read_text() for file in data.find("sat/flat200/*.cnf")] == ["edited", "two"]


def test_members_are_never_extracted_outside_the_directory(server, root, tmp_path):
    link = tarfile.TarInfo("link.cnf")
    link.type, link.linkname = tarfile.SYMTYPE, str(tmp_path / "site")
    paths = ["../../../up.cnf", f"{tmp_path}/absolute.cnf", "link.cnf/through.cnf", "..\\back.cnf"]
    server.publish_archive("uf250-1065", dict.fromkeys(paths, "x"), link)
    assert server.run_fetch("uf250").exit_code == 0
    assert list_files(tmp_path) == {
        "site/uf250-1065.tar.gz",
        "data/downloads/uf250-1065.tar.gz",
        *(f"data/sat/uf250/{name}.cnf" for name in ("up", "absolute", "through")),
    }


def test_one_failure_does_not_stop_the_rest(server, root):
    server.publish_archive("uuf250-1065", {"a.cnf": "x"})
    result = server.run_fetch("uf250", "uuf250")
    assert result.exit_code == 1
    assert "404" in result.stderr
    assert "could not fetch uf250-1065.tar.gz" in result.stderr
    assert list_files(root / "sat") == {"uuf250/a.cnf"}


@pytest.mark.parametrize("defect", ["error page", "truncated", "other files", "too large"])
def test_invalid_archive_is_reported_and_not_kept(server, root, monkeypatch, defect):
    name = "a.txt" if defect == "other files" else "a.cnf"
    server.publish_archive("uf250-1065", {name: " ".join(map(str, range(50_000)))})
    archive = server.directory / "uf250-1065.tar.gz"
    corrupt = {"error page": b"<html>", "truncated": archive.read_bytes()[:50_000]}
    archive.write_bytes(corrupt.get(defect, archive.read_bytes()))
    if defect == "too large":
        monkeypatch.setattr(download, "MAX_UNPACKED_BYTES", 1000)
    assert "is not the expected archive" in server.run_fetch("uf250").stderr
    assert not list_files(root)


def test_directory_and_set_names_are_validated(server, monkeypatch, tmp_path):
    assert "choose from qaplib" in server.run_fetch("tsplib").stderr
    monkeypatch.delenv("RACE_DATA")
    assert "set RACE_DATA" in server.run_fetch("uf250").stderr
    server.publish_archive("uf250-1065", {"a.cnf": "x"})
    assert "Set RACE_DATA to" in server.run_fetch("uf250", "--into", str(tmp_path / "other")).stdout
    assert (tmp_path / "other/sat/uf250/a.cnf").exists()


def test_the_layout_is_that_of_the_reference_data(shared):
    archives = [archive for archives in download.SETS.values() for archive in archives]
    directories = ["qaplib/*.dat", "qaplib/*.sln", "sat/satlib/**/*.cnf*", "sat/*[0-9]/*.cnf"]
    files = [file for pattern in directories for file in (shared / "data").glob(pattern)]
    assert len(files) > 300
    for file in files:
        assert any(
            shared / "data" / archive.directory == file.parent
            and re.fullmatch(archive.members, file.name.removesuffix(".xz"))
            for archive in archives
        ), file
