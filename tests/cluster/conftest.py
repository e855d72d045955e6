import os

import pytest

from tests.cluster.local import local_cluster

collect_ignore = ["cluster_main.py"]  # a script, which --doctest-modules would execute


@pytest.fixture(scope="session")
def running_cluster():
    with local_cluster() as cluster:
        yield cluster


@pytest.fixture
def cluster(running_cluster, monkeypatch):
    for name in [name for name in os.environ if name.startswith("RAY_")]:
        monkeypatch.delenv(name)
    for name, value in running_cluster.settings.items():
        monkeypatch.setenv(name, value)
    yield running_cluster
    running_cluster.call("kill_added_nodes")
    running_cluster.call("kill_foreign_actors")
