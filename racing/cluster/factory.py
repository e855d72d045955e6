"""Creating the executor for a private Ray or for an existing cluster."""

import os
import socket
import sys
from pathlib import Path
from urllib.parse import urlsplit

from racing.cluster.actor import LocalSetup
from racing.cluster.errors import ClusterError, require_ray
from racing.cluster.executor import RayExecutor
from racing.cluster.messages import IDLE_TIMEOUT, RelayConfig
from racing.cluster.package import Package, PackageTooLargeError
from racing.cluster.unpacking import PackageSetup
from racing.events import LogMessage, Observer
from racing.execution.bundle import pack_experiment
from racing.execution.target_runner import strip_driver_fields
from racing.execution.worker import get_worker_environment
from racing.experiment import Experiment

_MAX_PACKAGE_BYTES = 500 << 20  # Ray's limit is 512 MiB, including its own message
_CONNECT_TIMEOUT = 5


def open_private_ray(experiment: Experiment, worker_count: int, observer: Observer) -> RayExecutor:
    require_ray()
    setup = LocalSetup(
        pack_experiment(experiment),
        get_worker_environment(experiment.cpus),
        os.getcwd(),
        list(map(os.path.abspath, sys.path)),
        has_gpus=bool(experiment.gpus),
    )
    config = RelayConfig(None, worker_count, experiment.cpus, experiment.gpus, setup)
    return RayExecutor(lambda directory: config, observer)


def open_cluster_ray(
    experiment: Experiment, address: str, workers: int | None, observer: Observer
) -> RayExecutor:
    require_ray()
    endpoint = _parse_endpoint(address)

    def create_config(directory: Path) -> RelayConfig:
        if endpoint is not None:
            _check_connection(address, endpoint)
        archive = directory / "package.zip"
        _write_package(strip_driver_fields(experiment), archive, observer)
        cpus, gpus = experiment.cpus, experiment.gpus
        setup = PackageSetup(cpus)
        return RelayConfig(address, workers, cpus, gpus, setup, str(archive), IDLE_TIMEOUT)

    return RayExecutor(create_config, observer)


def _write_package(experiment: Experiment, archive: Path, observer: Observer) -> None:
    try:
        Package(experiment).write_archive(archive, _MAX_PACKAGE_BYTES)
    except PackageTooLargeError as error:
        Package(experiment, shared=[Path(os.sep)]).write_archive(archive, _MAX_PACKAGE_BYTES)
        text = f"{error} Only code is sent: the nodes must have the data at the same paths."
        observer(LogMessage(text, is_warning=True))


def _parse_endpoint(address: str) -> tuple[str, int] | None:
    if address == "auto":
        return None
    try:
        url = urlsplit(address if "://" in address else f"//{address}")
        if url.scheme in ("http", "https"):
            raise ClusterError(
                f"{address} is the address of a Jobs server. Use it with race submit --address, "
                "or give --ray the head's own address, such as HOST:6379."
            )
        if url.hostname and url.port and url.scheme in ("", "ray"):
            return url.hostname, url.port
    except ValueError:
        pass
    raise ClusterError(f"A Ray address is HOST:PORT, ray://HOST:PORT or auto, not {address!r}.")


def _check_connection(address: str, endpoint: tuple[str, int]) -> None:
    """Fail early, since Ray would retry for minutes."""
    try:
        socket.create_connection(endpoint, _CONNECT_TIMEOUT).close()
    except OSError as error:
        raise ClusterError(f"Cannot reach Ray at {address}: {error.strerror or error}.") from None
