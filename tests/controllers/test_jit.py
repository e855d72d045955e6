import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import controllers
from controllers.compilation import cache

pytestmark = pytest.mark.slow

CALLEE = """
from controllers.compilation import kernel
@kernel
def value(): return {}
"""
BLOCKING_CALLEE = """
import time, numba.extending
def value(): ...
@numba.extending.overload(value)
def never_finishes_compiling():
    print("stalled")
    time.sleep(120)
"""
FAILING_FLOCK = """
import errno, fcntl
def flock(*arguments): raise OSError(errno.{}, "locks are not supported")
fcntl.flock = flock
"""
CALLER = """
from controllers.compilation import kernel, on_compile
from .callee import value
@kernel
def twice(): return 2 * value()
with on_compile(lambda: print("notice", end=" ")):
    print(twice(), "compiled" if twice.stats.cache_misses else "loaded")
"""


@pytest.fixture
def project(tmp_path):
    package = tmp_path / "first" / "toy"
    package.mkdir(parents=True)
    (package / "callee.py").write_text(CALLEE.format(1))
    (package / "caller.py").write_text(CALLER)
    return package.parent


def start_process(directory, **settings):
    environment = os.environ | {
        "NUMBA_CACHE_DIR": str(directory.parent / "cache"),
        "NUMBA_BOUNDSCHECK": "0",
        "PYTHONPATH": str(Path(controllers.__file__).parents[1]),
    }
    command = [sys.executable, "-B", "-m", "toy.caller"]
    return subprocess.Popen(
        command, cwd=directory, env=environment | settings, stdout=subprocess.PIPE, text=True
    )


def read_output(process):
    return process.communicate(timeout=120)[0].strip()


def test_compiles_once_for_all_workers_and_copies_and_again_after_a_change(project):
    workers = [start_process(project) for _ in range(2)]
    assert sorted(read_output(worker).split()[-1] for worker in workers) == ["compiled", "loaded"]
    copy = shutil.copytree(project, project.with_name("uploaded"))
    assert read_output(start_process(copy)) == "2 loaded"
    assert read_output(start_process(copy, NUMBA_BOUNDSCHECK="1")) == "notice 2 compiled"
    (copy / "toy" / "callee.py").write_text(CALLEE.format(5))
    assert read_output(start_process(copy)) == "notice 10 compiled"


def test_killing_the_compiling_process_releases_the_lock(project):
    (project / "toy" / "callee.py").write_text(BLOCKING_CALLEE)
    holder = start_process(project, PYTHONUNBUFFERED="1")
    assert holder.stdout.readline() == "notice stalled\n"
    holder.kill()
    read_output(holder)
    (project / "toy" / "callee.py").write_text(CALLEE.format(1))
    assert read_output(start_process(project)) == "notice 2 compiled"


def test_a_kernel_sent_by_value_runs_where_its_module_is_missing(project):
    (project / "lone.py").write_text(CALLEE.format(7))
    (project / "toy" / "caller.py").write_text(
        "import lone, pickle; lone.value(); open('sent', 'wb').write(pickle.dumps(lone.value))"
    )
    read_output(start_process(project))
    (project / "toy" / "caller.py").write_text(
        "import pickle, sys; sys.path.pop(0); print(pickle.load(open('sent', 'rb'))())"
    )
    assert read_output(start_process(project)) == "7"


def test_least_recently_used_directories_are_evicted(tmp_path):
    for age in range(cache._MAX_CACHE_DIRECTORIES + 1):
        (tmp_path / str(age)).mkdir()
        os.utime(tmp_path / str(age), (0, 1000 - age))
    assert cache._prepare_directory(tmp_path / "new")
    kept = {directory.name for directory in tmp_path.iterdir()}
    assert kept == {"new", *map(str, range(cache._MAX_CACHE_DIRECTORIES - 1))}


def test_unwritable_cache_directory_only_warns(tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setattr(cache, "_get_cache_root", lambda: tmp_path / "file")
    with pytest.warns(UserWarning, match="set NUMBA_CACHE_DIR"):
        assert controllers.kernel(lambda: 3)() == 3


@pytest.mark.parametrize("locator", ["InTreeCacheLocator", "UserProvidedCacheLocator"])
def test_cache_locator_override_does_not_leave_stale_kernels(project, locator):
    def run_caller():
        return read_output(start_process(project, NUMBA_CACHE_LOCATOR_CLASSES=locator))

    assert run_caller() == "notice 2 compiled"
    assert run_caller() == "2 loaded"
    (project / "toy" / "callee.py").write_text(CALLEE.format(5))
    assert run_caller() == "notice 10 compiled"


@pytest.mark.skipif(sys.platform == "win32", reason="the test replaces fcntl.flock")
@pytest.mark.parametrize("error_name", ["ENOLCK", "ENOSYS", "EOPNOTSUPP"])
def test_kernels_are_compiled_and_cached_without_file_locks(project, error_name):
    (project / "toy" / "__init__.py").write_text(FAILING_FLOCK.format(error_name))
    assert read_output(start_process(project)) == "notice 2 compiled"
    assert read_output(start_process(project)) == "2 loaded"


def test_unlocked_writers_of_different_signatures_do_not_share_a_data_file(tmp_path, monkeypatch):
    monkeypatch.setattr(cache, "_get_cache_root", lambda: tmp_path)
    first, second = (cache.KernelCache(read_output)._cache_file for _ in range(2))
    Path(first._cache_path).mkdir()
    first.save("int64", "integer code")
    first_index = Path(first._index_path).read_bytes()
    # The second writer read the index before the first saved it, but the first's rename came last.
    second.flush()
    second.save("float64", "float code")
    Path(first._index_path).write_bytes(first_index)
    assert first.load("int64") == "integer code"
