import ipaddress
import json
import os
import signal
import subprocess
import sys

import psutil
import pytest

from racing import Choice, RacingError, Study, tune
from tests.cluster.helpers import SMALL_STUDY, start_race
from tests.fixtures import ROOT, make_bowl_study, wait_until

SLEEPING_STUDY = """
import json, os, time
from racing import Choice, Study

def target(config, instance, seed):
    if config["x"] > 2:
        with open("environment.tmp", "w") as file:
            json.dump(dict(os.environ), file)
        os.rename("environment.tmp", "environment.json")
        time.sleep(600)
    return config["x"]

study = Study(target, {"x": Choice([1, 2, 3])}, [0], budget=9, deterministic=True)
"""


@pytest.mark.slow
def test_ray_listens_on_loopback_is_hidden_from_targets_and_exits_with_the_driver(tmp_path):
    (tmp_path / "study.py").write_text(SLEEPING_STUDY)
    user_environment = os.environ | {"RAY_ADDRESS": "127.0.0.1:1", "RAY_AUTH_MODE": "disabled"}
    with start_race("tune", "study.py", "--ray", cwd=tmp_path, env=user_environment) as driver:
        wait_until(lambda: (tmp_path / "environment.json").exists() or driver.poll(), timeout=180)
        assert driver.poll() is None, driver.stderr.read()
        descendants = psutil.Process(driver.pid).children(recursive=True)
        sockets = [
            s for process in descendants if process.is_running() for s in list_sockets(process)
        ]
        settings = next(p for p in descendants if "racing.cluster.relay" in p.cmdline()).environ()
        driver.kill()

    listeners = [s.laddr.ip for s in sockets if s.status == psutil.CONN_LISTEN]
    assert len(listeners) >= 3
    for text in listeners + [s.raddr.ip for s in sockets if s.raddr]:
        address = ipaddress.ip_address(text)
        assert (getattr(address, "ipv4_mapped", None) or address).is_loopback
    assert settings["RAY_AUTH_MODE"] == "token"
    target_environment = json.loads((tmp_path / "environment.json").read_text())
    assert {k: v for k, v in target_environment.items() if k.startswith(("RAY_", "HOME"))} == {
        k: v for k, v in user_environment.items() if k.startswith(("RAY_", "HOME"))
    }
    wait_until(lambda: not any(map(is_alive, descendants)))
    wait_until(lambda: not os.path.exists(settings["RAY_TMPDIR"]))


def list_sockets(process):
    try:
        return process.net_connections("tcp")
    except psutil.NoSuchProcess:
        return []


def is_alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


@pytest.mark.slow
def test_ray_leaves_this_process_unchanged_and_can_start_again(tmp_path):
    before = dict(os.environ), signal.getsignal(signal.SIGTERM), "ray" in sys.modules
    children = set(psutil.Process().children())
    study = make_bowl_study(budget=100)
    assert tune(study, ray=True, out=tmp_path) == tune(study, workers=0)
    with pytest.raises(RacingError, match="needs 1 CPU and 99 GPU"):
        tune(make_bowl_study(gpus=99), ray=True)
    assert before == (dict(os.environ), signal.getsignal(signal.SIGTERM), "ray" in sys.modules)
    assert set(psutil.Process().children()) <= children


def test_a_finished_study_starts_no_ray(tmp_path, monkeypatch):
    study = make_bowl_study(budget=100)
    finished = tune(study, workers=0, out=tmp_path)
    monkeypatch.setattr("racing.cluster.executor.ProcessGroup", None)
    assert tune(study, ray=True, out=tmp_path) == finished


def test_a_plain_search_imports_neither_cluster_nor_jobs():
    code = f"{SMALL_STUDY}tune(study, workers=0)\nimport sys\nprint(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], cwd=ROOT, text=True).split()
    assert "racing.runner" in modules
    assert not {"racing.cluster", "racing.jobs", "ray"} & set(modules)


def test_missing_ray_says_how_to_install_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "ray", None)
    with pytest.raises(RacingError, match=r'pip install "ray\[default\]"'):
        tune(Study(lambda c, i, s: 0, {"x": Choice([1, 2])}, [0], budget=9), ray=True)
