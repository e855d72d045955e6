"""Loading the experiment of a package that Ray has extracted on a node."""

import contextlib
import dataclasses
import json
import os
import platform
import sys
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path
from typing import Any, cast

import msgspec

from racing import study_file
from racing.cluster.local import remove_ray_variables
from racing.cluster.pickling import load_relocated, relocate_path
from racing.errors import StudyError
from racing.execution.bundle import pack_factory_call
from racing.execution.target_runner import TargetRunner
from racing.execution.worker import get_worker_environment
from racing.experiment import Experiment
from racing.provenance.recorder import Signature, read_signature

MANIFEST_FILE = "manifest.json"
MIRROR_DIRECTORY = "files"
BY_NAME_FILE = "by-name.pickle"  # completed by importing the study file
BY_VALUE_FILE = "by-value.pickle"  # self-contained


class PackageManifest(msgspec.Struct, frozen=True):
    """The sender's paths, and the signature of each file outside ``racing``."""

    installation_root: str
    own_packages: list[str]
    working_directory: str
    import_path: list[str]
    shared_paths: list[str]
    source: str | None
    file_stats: dict[str, Signature | None]

    def matches_originals(self) -> bool:
        """Return whether this machine sees the sender's own files."""
        return os.path.isdir(self.working_directory) and all(
            read_signature(file) == stat for file, stat in self.file_stats.items()
        )

    def map_to_sender(self, directory: Path) -> dict[str, str]:
        """Return the sender's directories for those of a package extracted in ``directory``."""
        packages = {f"{directory}/{n}": f"{self.installation_root}/{n}" for n in self.own_packages}
        return {str(directory / MIRROR_DIRECTORY): "", **packages}

    def find_spec(self, name: str, path: Any, target: Any = None) -> ModuleSpec | None:
        """As an import hook, find the sender's originals of Racing's other packages."""
        is_own = name in self.own_packages
        return PathFinder.find_spec(name, [self.installation_root]) if is_own else None


@dataclasses.dataclass(frozen=True)
class PackageSetup:
    """Gives a worker the experiment of the package in the actor's working directory.

    ``driver_directory`` is where a job's driver has the package. It is None if the driver is the
    sender, whose own files a node then prefers to the copies.
    """

    cpus: int
    driver_directory: str | None = None

    def prepare_worker(self) -> tuple[bytes, dict[str, str]]:
        # Files that the worker opened itself would be recorded as dependencies of the runs.
        directory = Path.cwd()
        bundle = pack_factory_call(self._create_runner, directory, *_read_package(directory))
        return bundle, remove_ray_variables(get_worker_environment(self.cpus))

    def _create_runner(
        self, directory: Path, manifest: PackageManifest, pickles: dict[str, bytes]
    ) -> TargetRunner:
        if self.driver_directory is None and manifest.matches_originals():
            sys.meta_path.insert(0, manifest)
            return TargetRunner.from_experiment(_unpickle_experiment("", manifest, pickles))
        experiment = _unpickle_experiment(str(directory / MIRROR_DIRECTORY), manifest, pickles)
        runner = TargetRunner.from_experiment(experiment)
        runner.path_map = manifest.map_to_sender(directory)
        if self.driver_directory is not None:
            runner.path_map = {str(directory): self.driver_directory}
        return runner


def load_experiment(directory: Path) -> Experiment:
    """Adopt the sender's working directory and import path, and return the experiment."""
    return _unpickle_experiment(str(directory / MIRROR_DIRECTORY), *_read_package(directory))


def _read_package(directory: Path) -> tuple[PackageManifest, dict[str, bytes]]:
    pickles = {file.name: file.read_bytes() for file in directory.glob("*.pickle")}
    return read_manifest(directory), pickles


def _unpickle_experiment(
    root: str, manifest: PackageManifest, pickles: dict[str, bytes]
) -> Experiment:
    """``root`` is the mirror directory, or "" to use the sender's own files."""
    for path in manifest.shared_paths if root else ():
        _link_shared_path(Path(root + path), Path(path))
    sys.path[:] = [*(root + path for path in manifest.import_path), *map(os.path.abspath, sys.path)]
    os.chdir(root + manifest.working_directory)
    if manifest.source is not None:
        try:
            study = study_file.load_study(Path(relocate_path(manifest.source, root)))
        except StudyError as error:
            # The file may list a directory by its absolute path, and its functions still work.
            if BY_VALUE_FILE not in pickles or "ModuleNotFoundError" in str(error):
                raise
        else:
            sent, omitted_fields, global_data = load_relocated(pickles[BY_NAME_FILE], root)
            vars(sys.modules[study_file.MODULE_NAME]).update(global_data)
            imported = {name: getattr(study.experiment, name) for name in omitted_fields}
            return dataclasses.replace(cast(Experiment, sent), **imported)
    return cast(Experiment, load_relocated(pickles[BY_VALUE_FILE], root))


def read_manifest(directory: Path) -> PackageManifest:
    return msgspec.convert(json.loads((directory / MANIFEST_FILE).read_bytes()), PackageManifest)


def _link_shared_path(link: Path, shared_path: Path) -> None:
    """Make a path that the node already has appear among the copies."""
    if not shared_path.exists():
        raise StudyError(f"--shared names {shared_path}, but {platform.node()} does not have it.")
    link.parent.mkdir(parents=True, exist_ok=True)
    if link.is_dir() and not link.is_symlink():  # it holds code, which is always sent
        for child in shared_path.iterdir():
            if child.exists():
                _link_shared_path(link / child.name, child)
    with contextlib.suppress(FileExistsError):
        link.symlink_to(shared_path)
