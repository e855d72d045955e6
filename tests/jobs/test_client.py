"""The client and the commands, against HTTP servers on loopback that imitate Ray's."""

import contextlib
import http.server
import json
import subprocess
import sys
import threading
import zipfile

import pytest

from racing import RacingError
from racing.jobs.client import JobsClient, normalize_address
from tests.cluster.helpers import check_race, find_free_port

VERSION_ROUTE = {"/api/version": {"ray_version": "2.61.0"}}
RELEASE_1_JOB = {
    "submission_id": "old-1",
    "status": "SUCCEEDED",
    "metadata": {"racing_study": "old.py", "racing_folder": "nowhere", "racing_format": "1"},
}


@contextlib.contextmanager
def serve_json(routes, token=None):
    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            is_authorized = token is None or self.headers["Authorization"] == f"Bearer {token}"
            self.send_response((200 if self.path in routes else 404) if is_authorized else 401)
            self.end_headers()
            self.wfile.write(json.dumps(routes.get(self.path) if is_authorized else {}).encode())

        def do_PUT(self):  # never responds
            while self.rfile.read(1):
                pass

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


@pytest.mark.parametrize("text", [" 127.0.0.1:8265\n", "HTTP://127.0.0.1:8265/#/jobs"])
def test_an_address_is_normalized(text):
    assert normalize_address(text) == "http://127.0.0.1:8265"


@pytest.mark.parametrize(
    "text", ["http://me:secret@127.0.0.1", "127.0.0.1/?token=secret", "ray://127.0.0.1", ":secret"]
)
def test_a_bad_address_is_refused_without_being_repeated(text):
    with pytest.raises(RacingError, match="The address must") as caught:
        normalize_address(text)
    assert "secret" not in str(caught.value)


def test_an_unreachable_server_is_reported():
    _, stderr = check_race("jobs", "list", "--address", f"127.0.0.1:{find_free_port()}", status=1)
    assert "Cannot reach Ray's Jobs server" in stderr


@pytest.mark.parametrize(
    ("version", "message"), [({"ray_version": "2.9.0"}, "Ray 2.9.0"), ({}, "not Ray's Jobs server")]
)
def test_an_old_ray_or_another_server_is_reported(version, message):
    with (
        serve_json({"/api/version": version}) as address,
        pytest.raises(RacingError, match=message),
    ):
        JobsClient(address)


@pytest.mark.parametrize("location", ["RAY_AUTH_TOKEN", "RAY_AUTH_TOKEN_PATH", "HOME"])
def test_the_token_is_read_from_each_of_rays_locations(location, tmp_path, monkeypatch):
    for name in ("RAY_AUTH_TOKEN", "RAY_AUTH_TOKEN_PATH"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("HOME", str(tmp_path / "empty"))
    (tmp_path / ".ray").mkdir()
    (token_file := tmp_path / ".ray/auth_token").write_text("token\n")
    values = {"RAY_AUTH_TOKEN": "token", "RAY_AUTH_TOKEN_PATH": token_file, "HOME": tmp_path}
    with serve_json(VERSION_ROUTE | {"/api/jobs/": []}, token="token") as address:
        with pytest.raises(RacingError, match="valid token"):
            JobsClient(address)
        monkeypatch.setenv(location, str(values[location]))
        assert JobsClient(address).list_jobs() == []


STALLED_UPLOAD = """
import sys
from racing.jobs import client
jobs_client = client.JobsClient(sys.argv[1])
client._READ_TIMEOUT = 1
jobs_client.submit_job("job", "true", {"working_dir": sys.argv[2]}, "study.py", "run")
"""


@pytest.mark.slow
def test_a_stalled_upload_times_out(tmp_path):
    with zipfile.ZipFile(archive := tmp_path / "package.zip", "w") as package:
        package.writestr("study.py", "")
    with serve_json(VERSION_ROUTE) as address:
        command = [sys.executable, "-c", STALLED_UPLOAD, address, archive]
        process = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert f"Cannot reach Ray's Jobs server at http://{address} (TimeoutError)" in process.stderr


def test_a_job_of_another_log_format_is_listed_but_not_collected(tmp_path):
    routes = VERSION_ROUTE | {"/api/jobs/": [RELEASE_1_JOB], "/api/jobs/old-1": RELEASE_1_JOB}
    with serve_json(routes) as address:
        assert [job.study_name for job in JobsClient(address).list_jobs()] == ["old.py"]
        _, stderr = check_race(
            "jobs", "collect", "old-1", "--address", address, cwd=tmp_path, status=1
        )
    assert "another release" in stderr
    assert not list(tmp_path.rglob("*.sqlite"))
