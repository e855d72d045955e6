"""The digests of an experiment, with one key for each part so that a change can be named."""

import dataclasses
import functools
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple, Protocol, runtime_checkable

from racing.experiment import Experiment
from racing.methods.rules import Rules
from racing.provenance.digest import Digester, compute_source_digest
from racing.provenance.manifest import OBSERVED_TAGS, Manifest
from racing.provenance.recorder import Resource, Signature, read_signature
from racing.provenance.sources import (
    find_imported_modules,
    find_installed_package,
    find_user_modules,
)
from racing.runs import FileProvider
from racing.space import Expression, Point

# A change of these alters the meaning of stored runs or decisions, so `keep_results` cannot apply.
BINDING_KEYS = frozenset(
    (
        "kind",
        "parameters",
        "forbidden",
        "default",
        "initial",
        "method",
        "instance_count",
        "objective",
    )
)
_DESCRIPTIONS = {
    "kind": "the kind of experiment",
    "space": "the space",
    "parameters": "the parameters",
    "forbidden": "the forbidden combinations",
    "default": "the default",
    "initial": "the initial configurations",
    "method": "the method",
    "seed": "the seed",
    "instance_count": "the number of instances",
    "objective": "the objective",
    "timeout": "the time limit",
    "train": "the training instances",
    "test": "the test instances",
    "target": "the target",
    "configs": "the compared configurations",
    "sampler": "the sampler's settings",
    "source": "the study file",
    "format_1": "the journal's format (the fingerprint of format 1 cannot be checked)",
    "module": "the module",
    "file": "the file",
    "env": "the environment variable",
    "package": "the version of",
}

# For each state in which runs in this process left a target, the state in which it started.
_initial_target_digests: dict[str, str] = {}


@runtime_checkable
class InstanceResolver(Protocol):
    """A target that interprets an instance as a path relative to its own directory."""

    def resolve_instance(self, instance: Any) -> Path | None: ...


class SourceFile(NamedTuple):
    """A file of the user's code, as it was before the first run."""

    key: str
    signature: Signature | None
    content: bytes


def format_change(key: str) -> str:
    """Describe a key of a fingerprint, such as ``file:data.csv``."""
    tag, _, name = key.partition(":")
    return f"{_DESCRIPTIONS.get(tag, tag)} {name}".strip()


class Provenance:
    """The code and data of an experiment, as they are before its first run."""

    def __init__(self, experiment: Experiment) -> None:
        self.experiment, self.manifest = experiment, Manifest(experiment)
        self._digester = Digester(self.manifest.root)
        self._target_digester = Digester(self.manifest.root)
        target = experiment.target
        self._resolver = target if isinstance(target, InstanceResolver) else None

    @functools.cached_property
    def instance_digests(self) -> list[str]:
        instances = map(self._resolve_instance, self.experiment.instances)
        return [self._digester.compute_digest(item, read_files=True) for item in instances]

    @functools.cached_property
    def sources(self) -> dict[str, SourceFile]:
        """The study file and the user's modules that it or the target imports, by real path."""
        _ = self._target_digest  # digesting collects the modules
        modules = find_user_modules(self._target_digester.modules, self.experiment.source)
        keys = {path: f"module:{name}" for name, path in modules.items()}
        if self.experiment.source is not None:
            keys[self.experiment.source] = "source"
        return {
            os.path.realpath(path): SourceFile(key, signature, path.read_bytes())
            for path, key in keys.items()
            if (signature := read_signature(str(path))) is not None
        }

    def list_imported_packages(self) -> list[Resource]:
        """Return the installed packages that the user's code refers to or imports."""
        _ = self._fingerprint  # digesting collects the modules
        modules = self._digester.modules | self._target_digester.modules
        paths = find_imported_modules(modules, self.experiment.source).values()
        names = {find_installed_package(os.path.realpath(p)) or "racing" for p in paths}
        return [("package", name) for name in sorted(names - {"racing"})]

    def list_instance_files(self, instance: Any) -> list[Path]:
        """Return the files that an instance names for a program."""
        if isinstance(instance, FileProvider):
            return instance.files()
        path = self._resolve_instance(instance)
        return [path] if isinstance(path, Path) else []

    def compute_fingerprint(self) -> dict[str, str]:
        """Return the digests that are known without performing a run."""
        return dict(self._fingerprint)

    def find_changes(self, stored: Mapping[str, str]) -> list[str]:
        """Return the keys whose digests differ from those of a stored fingerprint."""
        current = self._fingerprint
        return [
            key
            for key in {**current, **stored}
            if (
                self.manifest.has_changed(key, stored[key])
                if key.startswith(OBSERVED_TAGS)
                else stored.get(key) != current.get(key)
            )
        ]

    def record_target_state(self) -> None:
        """Declare that runs caused any change to the target's variables, such as a filled cache."""
        initial_digest = self._target_digest
        self._target_digester.clear_memo()
        _initial_target_digests[self._compute_target_digest()] = initial_digest

    @functools.cached_property
    def _target_digest(self) -> str:
        digest = self._compute_target_digest()
        return _initial_target_digests.get(digest, digest)

    def _compute_target_digest(self) -> str:
        functions = [self.experiment.target, self.experiment.load, self.experiment.evaluator]
        return self._target_digester.compute_digest(functions)

    @functools.cached_property
    def _fingerprint(self) -> dict[str, str]:
        experiment, instances = self.experiment, self.instance_digests
        space, method, default = experiment.space, experiment.method, experiment.default_point
        parts = {
            "kind": [experiment.kind, experiment.ablated_set],
            "parameters": [(name, _list_settings(parameter)) for name, parameter in space.items()],
            "forbidden": list(map(str, space.forbidden)),
            "default": default and self._list_values(default),
            "initial": list(map(self._list_values, experiment.initial_points)),
            "method": _list_settings(method),
            "instance_count": [experiment.train_count, experiment.test_count],
            "objective": [_list_settings(experiment.objective), experiment.deterministic],
            "timeout": experiment.timeout,
            "train": instances[: experiment.train_count],
            "test": instances[experiment.train_count :],
            "configs": experiment.named_configs and dict(experiment.named_configs),
        }
        if isinstance(method, Rules) and method.sampler is not None:
            from racing.methods.sampler import describe_sampler  # imports Optuna, which is slow

            parts["sampler"] = describe_sampler(method.sampler)
        fingerprint = {key: self._digester.compute_digest(part) for key, part in parts.items()}
        fingerprint["target"] = self._target_digest
        for source in self.sources.values():
            fingerprint[source.key] = compute_source_digest(source.content)
        for name, file in find_user_modules(self._digester.modules).items():
            if (key := f"module:{name}") not in fingerprint and file.is_file():
                fingerprint[key] = compute_source_digest(file.read_bytes())
        return fingerprint

    def _resolve_instance(self, instance: Any) -> Any:
        return (self._resolver and self._resolver.resolve_instance(instance)) or instance

    def _list_values(self, point: Point) -> list[Any]:
        """Return a configuration in a form that is independent of the order of parameters."""
        return sorted(self.experiment.space.get_config(point).items())


def _list_settings(settings: Any) -> Any:
    """Return the name of a dataclass and those of its fields that differ from their defaults.

    A release can then add an option without changing any fingerprint.
    """
    if not dataclasses.is_dataclass(settings):
        return settings
    values = {}
    for field in dataclasses.fields(settings):
        value = getattr(settings, field.name)
        if field.name == "sampler" and value is not None:
            values[field.name] = type(value).__name__  # its settings have their own key
        elif isinstance(value, Expression):
            values[field.name] = str(value)
        elif value != field.default:
            values[field.name] = value
    return [type(settings).__name__, values]
