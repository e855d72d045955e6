import contextlib
import os
import shutil
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from racing import Choice, FRace, RacingError, Study, tune
from racing.cli.running import read_experiment
from racing.cluster.factory import open_cluster_ray
from racing.execution.executor import WorkerLost
from racing.runs import Run
from tests.cluster.helpers import find_free_port
from tests.execution.contract import IsolatedExecutorContract
from tests.fixtures import make_bowl_study, wait_until

RAY_TIMEOUT = 180


@pytest.mark.slow
class TestRay(IsolatedExecutorContract):
    @pytest.fixture
    def tune_options(self, cluster):
        return {"ray": cluster.address}


def open_executor(experiment, cluster):
    executor = open_cluster_ray(experiment, cluster.address, None, lambda event: None)
    return contextlib.closing(executor)


def poll_reports(executor):
    executor.set_demand(1)
    return executor.wait(0.05)


def wait_for_report(executor):
    [(_, report)] = wait_until(lambda: poll_reports(executor), RAY_TIMEOUT)
    return report


@pytest.mark.slow
def test_a_node_that_joins_and_is_killed_during_a_race_changes_nothing(cluster, tmp_path):
    def compute_cost(config, instance, seed):
        return (config["x"] - 4) ** 2 + (seed * (config["x"] + 1)) % 7

    def target(config, instance, seed):
        import psutil

        on_guest = any("guest" in " ".join(p.cmdline()[1:]) for p in psutil.Process().parents()[:2])
        (tmp_path / f"{'guest' if on_guest else 'head'}-{os.getpid()}").touch()
        while on_guest or not (tmp_path / "killed").exists():
            time.sleep(0.05)
        return compute_cost(config, instance, seed)

    def add_and_kill_node():
        try:
            wait_until(lambda: len(list(tmp_path.glob("head-*"))) == 2, RAY_TIMEOUT)
            cluster.call("add_node", num_cpus=3, resources={"guest": 1})
            wait_until(lambda: len(list(tmp_path.glob("guest-*"))) == 3, RAY_TIMEOUT)
        finally:
            cluster.call("kill_added_nodes")
            (tmp_path / "killed").touch()

    def make_study(function):
        return Study(function, {"x": Choice(range(9))}, range(12), budget=90, method=FRace())

    with ThreadPoolExecutor() as threads:
        autoscaler = threads.submit(add_and_kill_node)
        result = tune(make_study(target), ray=cluster.address)
    autoscaler.result()
    assert result == tune(make_study(compute_cost), workers=0)


@pytest.mark.slow
def test_only_a_loss_on_a_live_node_counts(cluster, tmp_path):
    actor_file = tmp_path / "actor"

    def target(config, instance, seed):
        (tmp_path / "new").write_text(str(os.getppid()))
        (tmp_path / "new").rename(actor_file)
        time.sleep(600)

    def lose_run(cause):
        actor_file.unlink(missing_ok=True)
        executor.submit([(Run(0, 0, 0), (0,))])
        wait_until(lambda: poll_reports(executor) or actor_file.exists(), RAY_TIMEOUT)
        cause()
        loss = wait_for_report(executor)
        assert isinstance(loss, WorkerLost)
        return loss

    study = Study(target, {"x": Choice([1, 2])}, [0], budget=9, cpus=3)  # too large for the head
    with open_executor(study.experiment, cluster) as executor:
        cluster.call("add_node", num_cpus=3)
        assert not lose_run(
            lambda: os.kill(int(actor_file.read_text()), signal.SIGKILL)
        ).is_node_failure
        assert lose_run(lambda: cluster.call("kill_added_nodes")).is_node_failure
        cluster.call("add_node", num_cpus=3)
        assert lose_run(lambda: cluster.call("kill_added_nodes", preempt=True)).is_node_failure


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:Waiting")
def test_demand_follows_the_runs_of_two_studies_beside_a_foreign_actor(
    cluster, tmp_path, monkeypatch
):
    def target(config, instance, seed):
        (tmp_path / f"started-{instance}-{config['x']}").touch()
        while not (tmp_path / f"finish-{config['x']}").exists():
            time.sleep(0.05)
        return config["x"]

    def run_study(name):
        study = Study(target, {"x": Choice([1, 2])}, [name], budget=9, deterministic=True)
        return tune(study, ray=cluster.address)

    def wait_for_actors(running, pending):
        wait_while_tuning(lambda: cluster.call("count_actors") == [running, pending])

    def wait_while_tuning(condition):
        wait_until(lambda: condition() or any(f.done() for f in futures), RAY_TIMEOUT)
        assert not [future.result() for future in futures if future.done()]

    monkeypatch.setattr("racing.cluster.factory.IDLE_TIMEOUT", 4)
    cluster.call("start_foreign_actor")
    with ThreadPoolExecutor() as threads:
        futures = [threads.submit(run_study, name) for name in "ab"]
        try:
            wait_for_actors(running=1, pending=3)
            cluster.call("add_node", num_cpus=3)  # what an autoscaler would do
            wait_while_tuning(lambda: len(list(tmp_path.glob("started-*"))) == 4)
            wait_for_actors(running=4, pending=0)
            (tmp_path / "finish-1").touch()
            wait_for_actors(running=2, pending=0)
        finally:
            for value in (1, 2):
                (tmp_path / f"finish-{value}").touch()
    assert [future.result().best for future in futures] == [{"x": 1}] * 2
    wait_until(lambda: cluster.call("count_actors") == [0, 0])


@pytest.mark.slow
def test_a_run_gets_its_cpus_and_gpu_on_a_node_without_the_files(cluster, tmp_path, monkeypatch):
    project = tmp_path / "project"
    project.mkdir()
    (project / "instance").write_text("40")
    (project / "remote_reader.py").write_text("def read(path): return int(open(path).read())")
    (project / "study.py").write_text(
        "import os, signal, remote_reader\n"
        "from racing import *\n"
        "def target(config, instance, seed):\n"
        "    assert not [name for name in os.environ if name.startswith('RAY_')]\n"
        "    assert not signal.pthread_sigmask(signal.SIG_BLOCK, [])\n"
        "    assert os.environ['CUDA_VISIBLE_DEVICES'] == '0'\n"
        "    return remote_reader.read(instance) + int(os.environ['NUMBA_NUM_THREADS'])\n"
        "train = [os.path.abspath('instance')]\n"
        "study = Study(target, {'x': Choice([1, 2])}, train, budget=9, cpus=3, gpus=1)\n"
    )
    monkeypatch.chdir(project)
    monkeypatch.syspath_prepend(project)
    with open_executor(read_experiment(Path("study.py"))[0], cluster) as executor:
        executor.submit([(Run(0, 0, 0), (0,))])
        monkeypatch.chdir(tmp_path)
        shutil.rmtree(project)
        cluster.call("add_node", num_cpus=7, num_gpus=1)  # Ray does not verify either number
        outcome = wait_for_report(executor)
        assert (outcome.message, outcome.cost, executor.worker_count) == ("", 43, 1)


@pytest.mark.slow
def test_workers_limits_the_actors_and_the_package_is_no_dependency(cluster, tmp_path):
    study = Study(lambda c, i, s: os.getpid(), {"x": Choice(range(50))}, range(2), budget=100)
    journal = tune(study, ray=cluster.address, workers=1, out=tmp_path).journal
    assert len({record.outcome.cost for record in journal.read_runs()}) == 1
    assert not [key for key in journal.metadata.provenance.fingerprint if "_ray_pkg_" in key]


@pytest.mark.slow
def test_a_wrong_token_is_reported(cluster, monkeypatch):
    monkeypatch.setenv("RAY_AUTH_TOKEN", "not-the-token")
    with pytest.raises(RacingError, match="valid token"):
        tune(make_bowl_study(), ray=cluster.address)


@pytest.mark.slow
def test_another_python_version_is_reported(cluster, tmp_path, monkeypatch):
    (tmp_path / "sitecustomize.py").write_text(
        "import collections, sys\n"
        "Version = collections.namedtuple('Version', 'major minor micro releaselevel serial')\n"
        "sys.version_info = Version(*sys.version_info)._replace(micro=99)\n"
    )
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    with pytest.raises(RacingError, match=r"(?s)Version mismatch.*Python: 3\.\d+\.99"):
        tune(make_bowl_study(), ray=cluster.address)


@pytest.mark.parametrize(
    ("address", "message"),
    [
        ("127.0.0.1:{}", "Cannot reach Ray"),
        ("http://127.0.0.1:{}", "race submit --address"),
        ("study.py", "HOST:PORT"),
        ("127.0.0.1:port", "HOST:PORT"),
    ],
)
def test_a_bad_address_is_explained(address, message):
    with pytest.raises(RacingError, match=message):
        tune(make_bowl_study(), ray=address.format(find_free_port()))


@pytest.mark.slow
def test_editing_a_module_that_nodes_use_in_place_stops_the_search(cluster, tmp_path, monkeypatch):
    def target(config, instance, seed):
        Path("edited_late.py").write_text("COST = 2")
        import edited_late

        return edited_late.COST

    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    Path("edited_late.py").write_text("COST = 1")
    with pytest.raises(RacingError, match=r"edited_late.* changed"):
        tune(make_bowl_study(target=target, budget=10), ray=cluster.address, workers=1)
