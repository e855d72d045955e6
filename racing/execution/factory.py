"""Creating the executor that the user's options select."""

import sys

from racing.errors import StudyError, check_count
from racing.events import Observer
from racing.execution.cores import count_usable_cores
from racing.execution.executor import Executor
from racing.execution.in_process import InProcessExecutor
from racing.execution.target_runner import TargetRunner
from racing.experiment import Experiment

MAX_LOCAL_WORKERS = 4096


def open_executor(
    experiment: Experiment, workers: int | None, ray: bool | str | None, observer: Observer
) -> Executor:
    """Return the executor for the options of `racing.tune`. The caller closes it."""
    if workers is not None:
        check_count("workers", workers, 0)
    if not isinstance(ray, bool | str | None):
        raise StudyError(f'ray must be True or an address such as "host:6379", not {ray!r}.')
    if workers == 0:
        if ray:
            raise StudyError("workers=0 runs in this process, so it cannot be used with Ray.")
        return InProcessExecutor(TargetRunner.from_experiment(experiment))
    if sys.platform == "win32":
        raise StudyError("Worker processes need Linux or macOS. Use WSL, or pass workers=0.")
    # The other executors are imported on demand, since they need POSIX.
    if isinstance(ray, str):
        from racing.cluster.factory import open_cluster_ray

        return open_cluster_ray(experiment, ray.strip(), workers, observer)
    worker_count = workers or max(1, count_usable_cores() // experiment.cpus)
    if worker_count > MAX_LOCAL_WORKERS:
        raise StudyError(f"workers must be at most {MAX_LOCAL_WORKERS:,} on one machine.")
    if ray:
        from racing.cluster.factory import open_private_ray

        return open_private_ray(experiment, worker_count, observer)
    if experiment.gpus:
        raise StudyError("GPUs are allocated by Ray: add --ray, or ray=True.")
    from racing.execution.pool import PoolExecutor

    return PoolExecutor(experiment, worker_count)
