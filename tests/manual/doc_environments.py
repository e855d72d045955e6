"""What each page's ``console`` blocks need: files, servers on loopback, and smaller sizes.

Each context manager prepares the working directory, yields a `DocEnvironment`, and may then check
the files that the page has written.
"""

import contextlib
import os
import shlex
import shutil
import subprocess
import sys
import tarfile
import threading
from dataclasses import dataclass, field
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from pathlib import Path

import pytest

import racing
from tests.cluster.helpers import SMALL_STUDY
from tests.cluster.local import local_cluster
from tests.fixtures import ROOT

PARSE_ONLY = shlex.quote(str(Path(__file__).with_name("parse_only.py")))


@dataclass(frozen=True)
class DocEnvironment:
    """``replacements`` apply to the blocks' text, and ``stubs`` are shell code by program name.

    ``ports`` are those of the servers that were started for the page.
    """

    replacements: dict = field(default_factory=dict)
    stubs: dict = field(default_factory=dict)
    variables: dict = field(default_factory=dict)
    ports: tuple = ()


@contextlib.contextmanager
def prepare_clone(request):
    """The current virtual environment replaces .venv, and ``make test`` is stubbed."""
    shutil.copy(ROOT / "Makefile", ".")
    Path("studies").symlink_to(ROOT / "studies")
    Path(".venv/bin").mkdir(parents=True)
    race = shlex.join([sys.executable, "-P", "-m", "racing"])
    for name, code in {"race": f'{race} "$@" --budget 50 --workers 1', "pytest": ""}.items():
        (program := Path(".venv/bin", name)).write_text(f"#!/bin/sh\n{code}\n")
        program.chmod(0o755)
    yield DocEnvironment({"make ": "make --old-file=.venv/installed "})


@contextlib.contextmanager
def prepare_cluster(request):
    """The tunnels and SLURM are stubbed, and all commands use one running cluster."""
    Path("study.py").write_text(SMALL_STUDY)
    with local_cluster() as ray:
        jobs_port, head_port = (address.rpartition(":")[2] for address in (ray.url, ray.address))
        print_token = 'cat "$RAY_AUTH_TOKEN_PATH"'
        yield DocEnvironment(
            replacements={
                "8265": jobs_port,
                "$head:$port": ray.address,
                "/tmp/ray-$SLURM_JOB_ID": "$RAY_TMPDIR",
                "TOKEN=...": f"TOKEN=$({print_token})",
                "--detach": "--detach --seed 1",  # or it would find the study finished
            },
            stubs=dict.fromkeys(["ssh", "kubectl", "ray", "srun"], ":")
            | {"hostname": "echo 127.0.0.1", "openssl": print_token},
            variables=ray.settings | {"SLURM_JOB_ID": "1", "SLURM_JOB_NUM_NODES": "4"},
            ports=(jobs_port, head_port),
        )


@contextlib.contextmanager
def prepare_benchmarks(request):
    """Racing's benchmarks run at a small size. The peers need R or SMAC, so are only parsed."""
    shutil.copytree(ROOT / "benchmarks", "benchmarks")
    python_stub = f"""case "$*" in
        *peer_irace* | *peer_smac*) command python {PARSE_ONLY} "$@" ;;
        ours.py*) command python "$@" --kinds two --seeds 100 --budgets 50 ;;
        *real_targets*) command python "$@" --targets evolution --seeds 100 --budgets 30 ;;
        *) command python "$@" ;;
    esac"""
    yield DocEnvironment(stubs={"python": python_stub})


@contextlib.contextmanager
def prepare_dashboard(request):
    """Optuna's own command opens the database, as the dashboard would have to be installed."""
    open_database = 'optuna studies --storage "$1" | grep study-1'
    yield DocEnvironment(stubs={"pip": ":", "optuna-dashboard": open_database})


@contextlib.contextmanager
def prepare_instances(request):
    data = request.getfixturevalue("shared") / "data"
    shutil.copy(data / "qaplib/nug20.dat", ".")
    Path("site").mkdir()
    for name, member in [
        ("qapdata", "qaplib/nug20.dat"),
        ("qapsoln", "qaplib/nug20.sln"),
        ("uf250-1065", "sat/uf250/uf250-01.cnf"),
    ]:
        with tarfile.open(f"site/{name}.tar.gz", "w:gz") as archive:
            archive.add(data / member, member)
    handler = partial(SimpleHTTPRequestHandler, directory=os.path.abspath("site"))
    with HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        port = str(server.server_port)
        replacements = {"~/": "./", "race fetch": f"race fetch --mirror http://127.0.0.1:{port}"}
        try:
            yield DocEnvironment(replacements, variables={"no_proxy": "127.0.0.1"}, ports=(port,))
        finally:
            server.shutdown()


@contextlib.contextmanager
def prepare_minisat(request):
    if not shutil.which("minisat"):
        pytest.skip("minisat is not installed")
    ignored = shutil.ignore_patterns("formulas", "race-runs")
    shutil.copytree(ROOT / "examples/minisat", ".", ignore=ignored, dirs_exist_ok=True)
    replacements = {
        "make_formulas.py": "make_formulas.py --variables 100 --count 6",
        "study.py": "study.py --budget 1 --workers 1",
        "scenario.txt": "scenario.txt --budget 60 --workers 1",
    }
    yield DocEnvironment(replacements, stubs={"sudo": ":"})
    for result in map(racing.load, ["race-runs/study-1", "race-runs/scenario-1"]):
        assert result.validation
        assert not result.failures
        solve = ["minisat", *result.switches, "formulas/test/test-00.cnf"]
        assert subprocess.run(solve, capture_output=True).returncode in (10, 20)


DOC_ENVIRONMENTS = {
    "README.md": prepare_clone,
    "docs/clusters.md": prepare_cluster,
    "docs/methods.md": prepare_benchmarks,
    "docs/results.md": prepare_dashboard,
    "docs/solvers.md": prepare_instances,
    "examples/minisat/README.md": prepare_minisat,
}
