"""Packaging an experiment, with all that it needs, for machines that have none of it.

The archive holds Racing's own packages at its root. The user's files are at their absolute paths
below `MIRROR_DIRECTORY`, so paths relative to the study file or the working directory stay valid.
"""

import contextlib
import dataclasses
import itertools
import json
import os
import sys
import zipfile
from collections.abc import Generator, Iterator, Mapping, Sequence
from pathlib import Path
from types import FunctionType, ModuleType
from typing import Any, TypeGuard

import msgspec

from racing import study_file
from racing.cluster import dependencies
from racing.cluster.dependencies import INSTALLATION_ROOT, list_files, make_absolute
from racing.cluster.errors import ClusterError
from racing.cluster.pickling import RelocatablePickle
from racing.cluster.unpacking import (
    BY_NAME_FILE,
    BY_VALUE_FILE,
    MANIFEST_FILE,
    MIRROR_DIRECTORY,
    PackageManifest,
)
from racing.errors import StudyError
from racing.execution.bundle import PICKLING_ERRORS, find_unimportable_modules
from racing.experiment import Experiment
from racing.journal.metadata import Metadata
from racing.provenance.manifest import list_recorded_files
from racing.provenance.recorder import read_signature
from racing.provenance.sources import find_user_modules
from racing.runs import FileProvider

_MAX_FILE_COUNT = 200_000
_CHUNK_BYTES = 1 << 22
_IMPORTABLE_FIELDS = ("target", "load", "evaluator", "method")


class PackageTooLargeError(ClusterError):
    """The archive would exceed a limit."""


class Package:
    """The files and pickles of an experiment.

    Parameters
    ----------
    include
        Further files and directories.
    shared
        Files and directories that the nodes have at the same paths.
    metadata
        Of the journal to be resumed, which lists the files that its runs have read.

    Attributes
    ----------
    code_files, data_files
        The user's files that are sent.
    own_packages
        The packages of Racing's distribution that are sent.
    """

    def __init__(
        self,
        experiment: Experiment,
        include: Sequence[Path] = (),
        shared: Sequence[Path] = (),
        metadata: Metadata | None = None,
    ) -> None:
        study_module = sys.modules.get(study_file.MODULE_NAME)
        is_imported = study_module is not None and study_module.__file__ == str(experiment.source)
        self._source = experiment.source if is_imported else None
        self._pickles = _pickle_experiment(experiment, self._source)
        self._shared_paths = list(map(make_absolute, shared))
        self._working_directories = _list_working_directories(experiment.target)
        self._find_code_files()
        self.data_files: set[Path] = set()
        recorded = set(list_recorded_files(experiment, metadata or Metadata()))
        recorded.difference_update(_list_package_files(self.own_packages))
        include = [*include, *itertools.filterfalse(dependencies.is_system_file, recorded)]
        for file in self._find_data_files(experiment, include):
            if not (file in self.code_files or any(map(file.is_relative_to, self._shared_paths))):
                self.data_files.add(file)
            if len(self.data_files) > _MAX_FILE_COUNT:
                message = f"The study has over {_MAX_FILE_COUNT:,} files, such as {file}."
                raise PackageTooLargeError(message)

    def write_archive(
        self, file: Path, max_bytes: int, extra_contents: Mapping[str, bytes] | None = None
    ) -> None:
        """Write a ZIP file, and raise as soon as it exceeds ``max_bytes``."""
        pickles = {name: pickle.data for name, pickle in self._pickles.items()}
        contents = {MANIFEST_FILE: self._encode_manifest(), **pickles, **(extra_contents or {})}
        files = {
            str(p.relative_to(INSTALLATION_ROOT)): p for p in _list_package_files(self.own_packages)
        }
        files |= {f"{MIRROR_DIRECTORY}{p}": p for p in sorted(self.code_files | self.data_files)}
        with zipfile.ZipFile(
            file, "w", zipfile.ZIP_DEFLATED, compresslevel=1, strict_timestamps=False
        ) as archive:
            for directory in self._working_directories:
                archive.mkdir(f"{MIRROR_DIRECTORY}{directory}")
            with contextlib.closing(_write_entries(archive, contents, files)) as chunks:
                for _ in chunks:
                    if file.stat().st_size > max_bytes:
                        break
        if file.stat().st_size > max_bytes:
            raise PackageTooLargeError(self._describe_excess(max_bytes, contents))

    def _find_code_files(self) -> None:
        packages = dependencies.list_distribution_packages()
        names = set().union(*(pickle.modules for pickle in self._pickles.values()))
        modules = {}
        for name, file in find_user_modules(names, self._source).items():
            package = name.partition(".")[0]
            if not (package in packages and file.is_relative_to(INSTALLATION_ROOT / package)):
                modules[name] = make_absolute(file)
        self._import_roots = [_get_import_root(name, file) for name, file in modules.items()]
        self.code_files = {*modules.values(), *filter(None, [self._source])}
        self.own_packages = dependencies.find_used_packages(packages, names, self.code_files)

    def _find_data_files(self, experiment: Experiment, include: Sequence[Path]) -> Iterator[Path]:
        plain_instances = [item for item in experiment.instances if not _provides_files(item)]
        yield from dependencies.find_instance_files(RelocatablePickle(plain_instances).strings)
        strings = set().union(*(pickle.strings for pickle in self._pickles.values()))
        yield from dependencies.find_referenced_files(strings, self.code_files)
        for provider in filter(_provides_files, [experiment.target, *experiment.instances]):
            for path in map(make_absolute, provider.files()):
                if not (provider is experiment.target and dependencies.is_system_file(path)):
                    yield from list_files(path)
        for path in include:
            yield from list_files(make_absolute(path))

    def _encode_manifest(self) -> bytes:
        files = sorted(self.code_files | self.data_files)
        parents = {directory for file in files for directory in file.parents}
        import_path = [entry for entry in map(make_absolute, sys.path) if entry in parents]
        other_packages = self.own_packages - {"racing"}  # of which actors always use the copy
        files += _list_package_files(other_packages)
        manifest = PackageManifest(
            installation_root=str(INSTALLATION_ROOT),
            own_packages=sorted(other_packages),
            working_directory=os.getcwd(),
            import_path=list(dict.fromkeys(map(str, import_path + self._import_roots))),
            shared_paths=[str(path) for path in self._shared_paths if path.name],
            source=None if self._source is None else str(self._source),
            file_stats={str(file): read_signature(str(file)) for file in files},
        )
        # Unlike msgspec's encoder, this one accepts file names that are not valid UTF-8.
        return json.dumps(msgspec.structs.asdict(manifest)).encode()

    def _describe_excess(self, max_bytes: int, contents: Mapping[str, bytes]) -> str:
        sizes = {"the study's objects": max(map(len, contents.values()))}
        for file in self.data_files:
            sizes[str(file.parent)] = sizes.get(str(file.parent), 0) + file.stat().st_size
        largest = max(sizes, key=sizes.__getitem__)
        return (
            f"The upload would exceed Ray's limit of {max_bytes / 2**20:,.0f} MiB. "
            f"Its largest part is {largest}, with {sizes[largest] / 2**20:,.0f} MiB."
        )


def _list_package_files(packages: set[str]) -> list[Path]:
    return [file for name in sorted(packages) for file in list_files(INSTALLATION_ROOT / name)]


def _write_entries(
    archive: zipfile.ZipFile, contents: Mapping[str, bytes], files: Mapping[str, Path]
) -> Generator[None, None, None]:
    """Write the entries, and yield after each chunk."""
    for name, data in contents.items():
        # Without a date, an unchanged study gives the same archive, which the nodes have cached.
        archive.writestr(zipfile.ZipInfo(name), data, zipfile.ZIP_DEFLATED, 1)
        yield
    for name, path in files.items():
        entry = zipfile.ZipInfo.from_file(path, name, strict_timestamps=False)
        entry.compress_type = zipfile.ZIP_DEFLATED
        try:
            with path.open("rb") as source, archive.open(entry, "w") as destination:
                while chunk := source.read(_CHUNK_BYTES):
                    destination.write(chunk)
                    yield
        except PermissionError:
            raise ClusterError(f"The study needs {path}, which cannot be read.") from None


def _pickle_experiment(experiment: Experiment, source: Path | None) -> dict[str, RelocatablePickle]:
    """Pickle an experiment for nodes that can import its study file, and for those that cannot."""
    by_value = find_unimportable_modules(experiment)
    try:
        if source is None:
            return {BY_VALUE_FILE: RelocatablePickle(experiment, by_value)}
        omitted: dict[str, Any] = {
            name: None
            for name in _IMPORTABLE_FIELDS
            if _should_import(getattr(experiment, name), by_value)
        }
        sent = dataclasses.replace(experiment, **omitted)
        by_name = sent, list(omitted), study_file.get_global_data(source)
        pickles = {BY_NAME_FILE: RelocatablePickle(by_name, by_value)}
    except PICKLING_ERRORS as error:
        raise StudyError(
            f"The study cannot be sent to other machines: {error}. Create that object inside "
            "the target or in load, or move the target to a module or study file."
        ) from None
    with contextlib.suppress(*PICKLING_ERRORS):
        by_value = [*by_value, sys.modules[study_file.MODULE_NAME]]
        pickles[BY_VALUE_FILE] = RelocatablePickle(experiment, by_value)
    return pickles


def _should_import(value: Any, by_value: Sequence[ModuleType]) -> bool:
    """Return whether a node takes ``value`` from the study file instead of from the pickle."""
    if isinstance(value, FunctionType) and not (value.__closure__ or value.__defaults__):
        return True  # it holds no path to relocate, and a pickled lambda has no source line
    return _try_pickling(value, by_value) is None


def _try_pickling(value: Any, by_value: Sequence[ModuleType] = ()) -> RelocatablePickle | None:
    with contextlib.suppress(*PICKLING_ERRORS):
        return RelocatablePickle(value, by_value)
    return None


def _provides_files(value: Any) -> TypeGuard[FileProvider]:
    return isinstance(value, FileProvider) and callable(value.files)  # NpzFile.files is a list


def _list_working_directories(target: Any) -> list[Path]:
    """Return this process's and a program's working directory, which must exist even if empty."""
    pickle = _try_pickling(target) if _provides_files(target) else None
    paths = (path for path in (pickle.strings if pickle else ()) if isinstance(path, Path))
    return sorted({Path.cwd(), *(make_absolute(path) for path in paths if path.is_dir())})


def _get_import_root(module_name: str, file: Path) -> Path:
    depth = module_name.count(".") + (file.stem == "__init__")
    return file.parents[min(depth, len(file.parents) - 1)]
