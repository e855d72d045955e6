"""The keys and digests of observed dependencies, and the patterns that exclude some of them."""

import fnmatch
import functools
import importlib.metadata
import os
import re
import sys
import tempfile
from pathlib import Path

from racing.errors import StudyError
from racing.experiment import Experiment
from racing.journal.metadata import Metadata
from racing.provenance.digest import compute_file_digest, compute_source_digest, compute_text_digest
from racing.provenance.recorder import Resource, Signature, read_signature
from racing.provenance.sources import is_user_file

IGNORE_FILE_NAME = ".raceignore"
OBSERVED_TAGS = ("file:", "env:", "package:")
MISSING = "missing"

# docs/resuming.md lists these patterns.
DEFAULT_IGNORED = {
    "env": """
        SLURM_* PBS_* LSB_* SGE_* OAR_* JOB_ID RAY_* KUBERNETES_* *_VISIBLE_DEVICES *_NUM_THREADS
        TOKEN *_TOKEN *SECRET* *PASSWORD* *API_KEY *ACCESS_KEY* *LICEN[CS]E* *_PROXY *_proxy
        TMPDIR TMP TEMP HOME USER LOGNAME HOSTNAME PWD PATH TERM COLUMNS DISPLAY SSH_* XDG_*
        RACE_*""",
    "file": """
        /dev/* /proc/* /sys/* /run/* /etc/* /usr/share/fonts/* /usr/share/zoneinfo/*
        /usr/lib/os-release /bin/*sh /usr/bin/*sh */bin/python* */bin/fc-list */bin/uname
        */sbin/ldconfig .cache/* */.cache/* ~/Library/Caches/* *.nbc *.nbi *.pyc *matplotlibrc
        *fontlist-*.json *.lock *.lic *.pem ~/.netrc ~/.aws/* ~/.ssh/*""",
    "package": "certifi cloudpickle coverage ipykernel ipython pip pytest ray rich setuptools tqdm",
}


class Manifest:
    """Names the resources that runs use, and computes their current digests.

    Attributes
    ----------
    root
        The directory to which the paths in keys are relative.
    """

    def __init__(self, experiment: Experiment) -> None:
        self.root = _find_root_directory(experiment)
        self._environment = dict(os.environ)
        self._file_digests: dict[tuple[Path, Signature | None], str] = {}
        markers = (".git", "pyproject.toml")
        repositories = (d for d in self.root.parents if any(os.path.exists(d / m) for m in markers))
        self._project_directories = [self.root, Path.cwd(), next(repositories, self.root)]
        self._ignored = _compile_ignore_patterns(self.root / IGNORE_FILE_NAME)

    def list_keys(self, resource: Resource) -> list[str]:
        """Return the keys of a resource that are not ignored. A package can have several."""
        kind, name = resource
        if kind == "package":
            names = _find_distributions(name, tuple(sys.path))
        else:
            names = [self.format_path(name) if kind == "file" else name]
        return [key for name in names if not self._ignored.match(key := f"{kind}:{name}")]

    def format_path(self, path: str) -> str:
        """Return a form of an absolute path that stays valid when the project moves."""
        if any(path.startswith(f"{directory}{os.sep}") for directory in self._project_directories):
            path = os.path.relpath(path, self.root)
        elif path.startswith(home := os.path.expanduser("~") + os.sep):
            path = os.path.join("~", path.removeprefix(home))
        return os.fsencode(path).decode(errors="backslashreplace").replace(os.sep, "/")

    def resolve_path(self, key: str) -> Path:
        name = re.sub(r"\\x(..)", lambda m: chr(0xDC00 + int(m[1], 16)), key.removeprefix("file:"))
        return Path(os.path.normpath(self.root / os.path.expanduser(name)))

    def compute_digest(self, key: str) -> str:
        """Return a distribution's version, the digest of a file or a variable, or `MISSING`."""
        kind, _, name = key.partition(":")
        try:
            if kind == "package":
                return importlib.metadata.version(name)
            if kind == "env":
                return compute_text_digest(f"{name}={self._environment[name]}")
            path = self.resolve_path(key)
            if (version := (path, read_signature(str(path)))) not in self._file_digests:
                self._file_digests[version] = _compute_path_digest(path)
            return self._file_digests[version]
        except (importlib.metadata.PackageNotFoundError, KeyError, OSError):
            return MISSING

    def has_changed(self, key: str, stored_digest: str) -> bool:
        if self._ignored.match(key) or (digest := self.compute_digest(key)) == stored_digest:
            return False
        is_temporary = key.startswith(f"file:{tempfile.gettempdir()}/")
        return not (is_temporary and digest == MISSING)


def list_recorded_files(experiment: Experiment, metadata: Metadata) -> list[Path]:
    """Return the existing files that a journal's runs have read, and the ignore file."""
    manifest = Manifest(experiment)
    keys = metadata.provenance.fingerprint if metadata.provenance else {}
    paths = [manifest.resolve_path(key) for key in keys if key.startswith("file:")]
    return list(filter(Path.is_file, [*paths, manifest.root / IGNORE_FILE_NAME]))


def _compute_path_digest(path: Path) -> str:
    if path.suffix == ".py":
        return compute_source_digest(path.read_bytes())
    return compute_text_digest(compute_file_digest(path))


def _find_root_directory(experiment: Experiment) -> Path:
    """Return the directory of the study file or of the user's script, or else the current one."""
    script = vars(sys.modules["__main__"]).get("__file__") or ""
    is_user_script = script.endswith(".py") and is_user_file(script)
    file = experiment.source or (script if is_user_script else None)
    return Path.cwd() if file is None else Path(file).resolve().parent


def _compile_ignore_patterns(file: Path) -> re.Pattern[str]:
    patterns = [f"{kind}:{word}" for kind, text in DEFAULT_IGNORED.items() for word in text.split()]
    lines = file.read_text("utf-8-sig", "replace").splitlines() if file.is_file() else []
    for number, line in enumerate(map(str.strip, lines), 1):
        if line.startswith(OBSERVED_TAGS):
            patterns.append(line)
        elif line and not line.startswith("#"):
            raise StudyError(
                f"{file}, line {number}: a pattern must start with file:, env: or package:, "
                f"unlike {line!r}."
            )
    return re.compile("|".join(map(fnmatch.translate, patterns)))


@functools.cache
def _find_distributions(package: str, import_path: tuple[str, ...]) -> list[str]:
    """Return the distributions that provide a package. ``import_path`` only keys the cache."""
    if any(importlib.metadata.distributions(name=package)):  # the index below is slow to build
        return [package.lower()]
    return sorted({name.lower() for name in _index_distributions(import_path).get(package, ())})


@functools.cache
def _index_distributions(import_path: tuple[str, ...]) -> dict[str, list[str]]:
    return dict(importlib.metadata.packages_distributions())
