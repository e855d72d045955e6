import json
import os
import shutil
import signal
from pathlib import Path

import pytest

import racing
from racing.errors import JournalError
from racing.jobs.client import JobsClient
from racing.jobs.log_format import parse_line
from tests.cluster.helpers import SMALL_STUDY, check_race, start_race
from tests.fixtures import wait_until

pytestmark = pytest.mark.slow

STUDY = """
import json, os, subprocess, time
from pathlib import Path
import racing
from racing import Choice, FRace, Study
from helpers.costs import compute_cost

HERE = Path(__file__).parent
WEIGHTS = json.loads((HERE / "weights.json").read_text())

def target(config, instance, seed):
    with open({gate!r} + ".calls", "a+") as calls:
        print(racing.__file__, file=calls)
        calls.seek(0)
        is_early = len(calls.readlines()) <= 10
    while not (is_early or os.path.exists({gate!r})):
        time.sleep(0.05)
    offset = int(subprocess.check_output(HERE / "bin" / "offset"))
    cost = compute_cost(config["x"], int(Path(instance).read_text()), seed)
    return cost * WEIGHTS["scale"] + offset

study = Study(
    target,
    {{"x": Choice(range(8))}},
    train=sorted(Path("data").glob("*.txt")) + sorted(Path({outside!r}).glob("*.txt")),
    test=[str(HERE.parent / "held-out.txt")],
    budget=60,
    default={{"x": 0}},
    method=FRace(),
)
"""


@pytest.fixture
def project(tmp_path, monkeypatch):
    """A study whose runs, after the first ten, wait until the file ``gate`` exists."""
    home = tmp_path / "home"
    files = {
        "project/study.py": STUDY.format(gate=str(tmp_path / "gate"), outside=str(home / "far")),
        "project/helpers/__init__.py": "",
        "project/helpers/costs.py": "def compute_cost(x, n, s): return (x - 3) ** 2 + n + s % 5",
        "project/weights.json": '{"scale": 2}',
        "project/bin/offset": "#!/bin/sh\necho 7\n",
        "project/.gitignore": "data/\nbin/\n",
        "held-out.txt": "9",
        **{f"project/data/{n}.txt": str(n) for n in range(3)},
        **{f"far/{n}.txt": str(n) for n in range(3, 6)},
    }
    for name, text in files.items():
        (home / name).parent.mkdir(parents=True, exist_ok=True)
        (home / name).write_text(text)
    (home / "project/bin/offset").chmod(0o755)
    monkeypatch.chdir(home / "project")
    return home


def parse_result(output):
    return {k: v for k, v in json.loads(output).items() if k not in ("out", "unused")}


def read_runs(directory):
    try:
        return list(racing.load(directory).journal.read_runs())
    except JournalError:
        return []


def test_a_detached_job_needs_no_local_files_and_gives_the_local_result(
    cluster, project, tmp_path, monkeypatch
):
    (tmp_path / "gate").touch()
    local, _ = check_race("tune", "study.py", "--json", "--workers", 0, "--out", tmp_path / "local")
    stdout, stderr = check_race("submit", "study.py", "--address", cluster.url, "--detach")
    monkeypatch.chdir(tmp_path)
    moved = shutil.move(project, tmp_path / "moved")
    directory = moved / "project/race-runs/study-1"

    followed, progress = check_race("jobs", "follow", directory, "--json")
    assert parse_result(followed) == parse_result(local)
    assert "dropped" in progress
    assert (directory / "report.html").is_file()
    assert "file:../far/3.txt" in racing.load(directory).journal.metadata.provenance.fingerprint
    assert "runtime_resources" in (tmp_path / "gate.calls").read_text()
    assert cluster.token not in stdout + stderr + progress
    assert all(cluster.token.encode() not in file.read_bytes() for file in directory.iterdir())

    job = stdout.strip()
    client = JobsClient(cluster.url)
    assert parse_line(client.read_log_tail(client.get_job(job), 1)) == ("end", None)
    listed = json.loads(check_race("jobs", "list", "--address", cluster.url, "--json")[0])
    assert [row["status"] for row in listed if row["job"] == job] == ["succeeded"]
    collected, _ = check_race("jobs", "collect", job, "--address", cluster.url, "--json")
    assert parse_result(collected) == parse_result(local)


def test_a_stopped_job_resumes_on_the_cluster_or_locally(cluster, project, tmp_path):
    submit, directory = ("submit", "study.py", "--address", cluster.url), "race-runs/study-1"
    with start_race(*submit) as follower:
        wait_until(lambda: len(read_runs(directory)) >= 6 or follower.poll(), 180)
        follower.send_signal(signal.SIGINT)
        _, stderr = follower.communicate()
    assert follower.returncode == 130, stderr
    assert "is still running" in stderr
    [backup_file] = Path(directory).glob("study-*.sqlite")  # the nodes share this disk
    assert "already working" in check_race(*submit, "--detach")[1]
    assert "was stopped" in check_race("jobs", "stop", directory)[1]
    assert not backup_file.exists()
    before = read_runs(directory)
    shutil.copytree(directory, tmp_path / "copy")

    (tmp_path / "gate").touch()
    remote, remote_log = check_race(*submit, "--json")
    local, local_log = check_race(
        "tune", "study.py", "--json", "--workers", 0, "--out", tmp_path / "copy"
    )
    uninterrupted, _ = check_race(
        "tune", "study.py", "--json", "--workers", 0, "--out", tmp_path / "uninterrupted"
    )
    assert parse_result(remote) == parse_result(local) == parse_result(uninterrupted)
    assert all(f"with {len(before)} runs" in text for text in (remote_log, local_log))
    assert [record.outcome.elapsed for record in read_runs(directory)[: len(before)]] == [
        record.outcome.elapsed for record in before
    ]
    assert "Submitted" not in check_race(*submit)[1]


def test_a_job_that_fails_says_why(cluster, tmp_path):
    (tmp_path / "python").write_text(  # simulates a cluster with another Python
        '#!/bin/sh\nexec python "$1" "$2" 2.7 "$4"\n'
    )
    (tmp_path / "python").chmod(0o755)
    (tmp_path / "small.py").write_text(SMALL_STUDY)
    submit = "submit", "small.py", "--address", cluster.url, "--python", tmp_path / "python"
    _, stderr = check_race(*submit, cwd=tmp_path, status=1)
    assert "has failed. The job was submitted with Python 2.7" in stderr


def test_a_wrong_token_is_reported_but_not_printed(cluster):
    wrong = os.environ | {"RAY_AUTH_TOKEN": "not-the-token"}
    _, stderr = check_race("jobs", "list", "--address", cluster.url, env=wrong, status=1)
    assert "valid token" in stderr
    assert "not-the-token" not in stderr
