"""The number of cores that this process may use."""

import contextlib
import math
import os
from collections.abc import Iterator
from pathlib import Path


def count_usable_cores(root: Path = Path("/")) -> int:
    """Return the smallest of the CPU affinity, the Slurm allocation and the cgroup quotas."""
    if hasattr(os, "sched_getaffinity"):  # only on Linux
        limits = [len(os.sched_getaffinity(0))]
    else:
        limits = [os.cpu_count() or 1]
    if (allocation := os.environ.get("SLURM_CPUS_PER_TASK", "")).isdecimal():
        limits.append(int(allocation))
    return max(1, min([*limits, *_read_cgroup_quotas(root)]))


def _read_cgroup_quotas(root: Path) -> Iterator[int]:
    """Yield the quotas of this process's cgroup and of its ancestors, in cores."""
    lines = []
    with contextlib.suppress(OSError):
        lines = (root / "proc/self/cgroup").read_text().splitlines()
    for _, controllers, path in (line.split(":", 2) for line in lines):
        if not controllers:  # version 2
            mounts, names = {""}, ["cpu.max"]
        elif "cpu" in controllers.split(","):  # the mount point may list them in another order
            mounts = {controllers, "cpu", "cpu,cpuacct"}
            names = ["cpu.cfs_quota_us", "cpu.cfs_period_us"]
        else:
            continue
        group = Path(path.lstrip("/"))
        for directory in (Path(m, level) for m in mounts for level in (group, *group.parents)):
            files = (root / "sys/fs/cgroup" / directory / name for name in names)
            with contextlib.suppress(OSError, ValueError):  # no such file, or no limit ("max")
                quota, period = map(int, " ".join(map(Path.read_text, files)).split())
                if quota > 0:
                    yield math.ceil(quota / period)
