import pytest

from racing.execution.cores import count_usable_cores
from racing.execution.worker import get_worker_environment

VERSION_1_FILES = {"cpu,cpuacct/cpu.cfs_quota_us": "9", "cpu,cpuacct/cpu.cfs_period_us": "9"}


@pytest.fixture(autouse=True)
def set_six_cores(monkeypatch):
    monkeypatch.setattr("os.sched_getaffinity", lambda _: range(6), raising=False)
    monkeypatch.delenv("SLURM_CPUS_PER_TASK", raising=False)


@pytest.mark.parametrize(
    ("cgroup", "files"),
    [
        ("0::/job/step", {"job/cpu.max": "50000 100000", "job/step/cpu.max": "max 100000"}),
        ("3:cpu,cpuacct:/", VERSION_1_FILES),
        ("3:cpuacct,cpu:/", VERSION_1_FILES),
    ],
)
def test_cgroup_quota_limits_cores(tmp_path, cgroup, files):
    assert count_usable_cores(tmp_path) == 6
    texts = {"proc/self/cgroup": cgroup} | {f"sys/fs/cgroup/{k}": v for k, v in files.items()}
    for name, text in texts.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    assert count_usable_cores(tmp_path) == 1


@pytest.mark.parametrize(("allocation", "expected"), [("4", 4), ("32", 6), ("", 6)])
def test_slurm_allocation_limits_cores(tmp_path, monkeypatch, allocation, expected):
    monkeypatch.setenv("SLURM_CPUS_PER_TASK", allocation)
    assert count_usable_cores(tmp_path) == expected


@pytest.mark.parametrize(("exported", "expected"), [("32", "4"), ("2", "2"), ("8,2", "4")])
def test_thread_count_is_at_most_cpus(monkeypatch, exported, expected):
    monkeypatch.setenv("OMP_NUM_THREADS", exported)
    assert get_worker_environment(4)["OMP_NUM_THREADS"] == expected
