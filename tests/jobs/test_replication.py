"""Publishing, collecting and submitting, against a fake client."""

import contextlib
import json
import shutil

import pytest

import racing
from racing import RacingError, tune
from racing.directories import lock_directory
from racing.events import LogMessage
from racing.jobs import driver, log_format, submission
from racing.jobs.client import JobInfo
from racing.jobs.collector import Collector, LogReader
from racing.jobs.driver import JobPublisher
from racing.jobs.records import DivergedJournalError, find_job_record
from racing.journal.replication import JournalReplica
from racing.journal.writer import JournalWriter
from racing.plan import ExperimentPlan
from racing.runs import Outcome, Run, Status
from tests.cluster.helpers import SMALL_STUDY, check_race, find_free_port
from tests.fixtures import make_bowl_study

JOB = JobInfo("job-1", "running", 0.0, "study.py", "run", log_format.FORMAT_VERSION, "", "node")


class FakeClient:
    """Each poll reveals `step` more characters of the log. The job ends after all of them."""

    address = "http://127.0.0.1:1"

    def __init__(self, log, step=10**9, serves_tails=True):
        self.log, self.step, self.serves_tails = log, step, serves_tails
        self.position = self.sent_count = 0

    def get_job(self, job_id):
        has_ended = self.position >= len(self.log)
        self.position += self.step
        return JOB._replace(status="succeeded") if has_ended else JOB

    def find_job(self, job_id):
        return None

    def read_log(self, job_id):
        return self.count_traffic(self.log[: self.position].replace("\r", "\n"))

    def read_log_tail(self, job, line_count):
        lines = self.log[: self.position].split("\n")[-line_count - 1 :]
        return self.count_traffic("\n".join(lines)) if self.serves_tails else None

    def count_traffic(self, text):
        self.sent_count += len(text)
        return text


@pytest.fixture(autouse=True)
def skip_poll_delays(monkeypatch):
    monkeypatch.setattr("racing.jobs.collector._MAX_POLL_INTERVAL", 0)


@pytest.fixture
def result(tmp_path):
    return tune(make_bowl_study(budget=100), workers=0, out=tmp_path / "remote")


@pytest.fixture
def log_lines(result, tmp_path, capsys):
    """A job's log of `result`, with the study's own output between the records."""
    JobPublisher(tmp_path / "invisible", JOB.job_id).publish_journal(result.journal.file)
    lines = capsys.readouterr().out.splitlines(keepends=True)
    return [f"output\nunterminated {line}" for line in lines]


def collect_job(client, directory, action=Collector.collect_log):
    with lock_directory(directory), contextlib.closing(Collector(client, JOB, directory)) as c:
        action(c)
    return directory


def list_runs(result):
    return [(record.run, record.outcome.cost, record.step) for record in result.journal.read_runs()]


@pytest.mark.parametrize("serves_tails", [True, False])
def test_a_log_fills_a_directory_in_any_chunks_and_repeatedly(
    result, log_lines, tmp_path, serves_tails
):
    collect_job(FakeClient("".join([*log_lines[:2], log_lines[2][:60]])), tmp_path / "local")
    for action in (Collector.follow_log, Collector.collect_log):
        client = FakeClient("".join(log_lines), 97, serves_tails)
        collected = racing.load(collect_job(client, tmp_path / "local", action))
        assert list_runs(collected) == list_runs(result)
        assert (collected.survivors, collected.evaluations) == (
            result.survivors,
            result.evaluations,
        )


@pytest.mark.parametrize("step", [100, 5000])
def test_polling_yields_each_line_once_with_linear_traffic(capsys, step):
    for index in range(2000):
        log_format.write_record("event", "repeated")
        print("same\rsame\n" * (index % 3), end="")
    client = FakeClient(capsys.readouterr().out, step)
    reader, lines = LogReader(client), []
    while not (job := client.get_job(JOB.job_id)).has_ended:
        lines += reader.read_new_lines(job)
    assert lines == client.log.splitlines()
    assert client.sent_count < 5 * len(client.log)


def test_a_large_commit_is_split_into_pages(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(driver, "_PAGE_SIZE", 10)
    publisher = JobPublisher(tmp_path, JOB.job_id)
    with contextlib.closing(JournalWriter(tmp_path / "file", publisher.publish_commit)) as journal:
        for seed in range(25):
            journal.store_run(Run(0, 0, seed), Outcome(Status.OK, 1, 1))
    records = [log_format.parse_line(line)[1] for line in capsys.readouterr().out.splitlines()]
    assert [len(log_format.decompress_json(page)["runs"]) for _, page in records] == [10, 10, 5]


@pytest.mark.filterwarnings("ignore:job-1 may still be working")
def test_a_diverged_directory_is_not_overwritten(log_lines, tmp_path):
    collect_job(FakeClient("".join(log_lines)), tmp_path / "local")
    tune(make_bowl_study(budget=300), workers=0, out=tmp_path / "local")
    for name in ("local", "remote"):
        with pytest.raises(DivergedJournalError, match="--out"):
            collect_job(FakeClient("".join(log_lines)), tmp_path / name)


def test_a_gap_in_the_log_is_detected(log_lines, tmp_path):
    with pytest.raises(RacingError, match="gap"):
        collect_job(FakeClient("".join(log_lines[:1] + log_lines[2:])), tmp_path / "local")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("action", "warns"), [(Collector.collect_log, True), (Collector.follow_log, False)]
)
def test_tuning_locally_warns_unless_the_job_was_seen_to_end(
    tmp_path, capsys, recwarn, action, warns
):
    (tmp_path / "study.py").write_text(SMALL_STUDY)
    make_plan().open_journal(tmp_path).close()
    JobPublisher(tmp_path, JOB.job_id).publish_journal(tmp_path / "journal.sqlite")
    directory = collect_job(FakeClient(capsys.readouterr().out), tmp_path / "local", action)
    tune(make_bowl_study(budget=20), workers=0, out=shutil.copytree(directory, tmp_path / "copy"))
    assert any("job-1 may still be working" in str(w.message) for w in recwarn) == warns
    _, stderr = check_race("tune", tmp_path / "study.py", "--out", directory, "--workers", 0)
    assert ("job-1 may still be working" in stderr) == warns


def make_plan():
    return ExperimentPlan(make_bowl_study(budget=100).experiment, 0, None, False)


def create_submitted_directory(directory, address):
    with lock_directory(directory):
        make_plan().open_journal(directory).close()
    with contextlib.closing(JournalReplica(directory / "journal.sqlite")) as replica:
        replica.apply_changes([], address=address, job_id=JOB.job_id, change_count=0)
    return directory


@pytest.fixture
def orphaned_directory(result, tmp_path):
    """A run directory on a shared disk, whose job finished on a cluster that no longer exists."""
    directory = create_submitted_directory(tmp_path / "shared", f"127.0.0.1:{find_free_port()}")
    with contextlib.closing(JobPublisher(directory, JOB.job_id)) as publisher:
        publisher.publish_journal(result.journal.file)
    return directory


@pytest.mark.slow
def test_collecting_recovers_a_lost_job_from_shared_storage(result, orphaned_directory):
    stdout, stderr = check_race("jobs", "collect", orphaned_directory, "--json")
    assert "Cannot reach" in stderr
    assert json.loads(stdout)["best"] == result.best
    assert list_runs(racing.load(orphaned_directory)) == list_runs(result)


def test_submitting_recovers_a_lost_job_from_shared_storage(result, orphaned_directory):
    request = submission.Submission("study.py", make_plan())
    assert request.submit_job(FakeClient(""), orphaned_directory, lambda event: None) is None
    assert list_runs(racing.load(orphaned_directory)) == list_runs(result)


def test_a_job_outlives_its_run_directory(result, tmp_path, capsys):
    directory = create_submitted_directory(tmp_path / "shared", FakeClient.address)
    publisher = JobPublisher(directory, JOB.job_id)
    shutil.rmtree(directory)
    publisher.publish_journal(result.journal.file)
    client, events = FakeClient(capsys.readouterr().out), []
    with contextlib.closing(Collector(client, JOB, tmp_path, events.append)) as collector:
        collector.collect_log()
    assert [event.is_warning for event in events if isinstance(event, LogMessage)] == [False, True]
    assert list_runs(racing.load(tmp_path)) == list_runs(result)


def test_an_oversized_upload_says_what_to_do(tmp_path, monkeypatch):
    monkeypatch.setattr(submission, "MAX_UPLOAD_BYTES", 1000)
    request = submission.Submission("study.py", make_plan())
    with pytest.raises(RacingError, match="--shared"):
        request.submit_job(FakeClient(""), tmp_path, lambda event: None)
    assert find_job_record(tmp_path) is None  # or `tune` would warn of a job that never existed
