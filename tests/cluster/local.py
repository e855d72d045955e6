"""A real Ray cluster for tests and benchmarks."""

import contextlib
import json
import os
import subprocess
import sys
from pathlib import Path

from racing.cluster.local import create_private_directory, create_private_environment
from racing.execution.process_group import ProcessGroup
from tests.cluster.helpers import find_free_port


class LocalCluster:
    """Ray on loopback, with a head of two CPUs. This process never imports Ray."""

    def __init__(self, directory, group):
        environment = create_private_environment(directory)
        environment.pop("PYTHONPATH", None)  # the nodes must get Racing from the package
        environment["PATH"] = os.path.dirname(sys.executable) + os.pathsep + os.environ["PATH"]
        self.settings = {k: v for k, v in environment.items() if k.startswith(("RAY_", "no_proxy"))}
        self.token = (directory / "token").read_text()
        port = find_free_port()
        self.url = f"http://127.0.0.1:{port}"
        self.process = subprocess.Popen(
            [sys.executable, "-P", Path(__file__).with_name("cluster_main.py"), str(port)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            cwd=directory,
            env=environment,
            process_group=group.id,
        )

    def call(self, function_name, **options):
        """Call a function of cluster_main.py."""
        print(json.dumps([function_name, options]), file=self.process.stdin, flush=True)
        return self.read_reply()

    def read_reply(self):
        line = next(line for line in self.process.stdout if line.startswith("reply "))
        return json.loads(line.removeprefix("reply "))


@contextlib.contextmanager
def local_cluster():
    with create_private_directory() as directory:
        group = ProcessGroup()
        cluster = LocalCluster(directory, group)
        with cluster.process:
            try:
                cluster.address = cluster.read_reply()
                yield cluster
            finally:
                group.kill(cluster.process.pid)
