"""The environment of a private Ray: loopback only, with a token, and no outgoing connections."""

import contextlib
import os
import secrets
import site
import subprocess
import tempfile
from collections.abc import Iterator, Mapping
from pathlib import Path

_MAX_PARENT_LENGTH = 20  # Ray's socket paths add about 85 bytes, and are limited to 103
# EOF without a line means that the owner was killed, and Ray may write for a little longer.
_CLEANUP_SCRIPT = '''trap '' HUP INT TERM; read line || sleep 3; rm -rf "$1"'''


@contextlib.contextmanager
def create_private_directory() -> Iterator[Path]:
    """Create a temporary directory with a short path, which is removed even after SIGKILL."""
    is_short = len(tempfile.gettempdir()) <= _MAX_PARENT_LENGTH
    directory = tempfile.mkdtemp(prefix="race", dir=None if is_short else "/tmp")
    with subprocess.Popen(
        ["/bin/sh", "-c", _CLEANUP_SCRIPT, "sh", directory],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        process_group=0,
    ) as cleanup_process:
        try:
            yield Path(directory)
        finally:
            cleanup_process.communicate(b"\n")


def create_private_environment(directory: Path) -> dict[str, str]:
    """Prepare an empty directory, and return the environment in which to import and start Ray."""
    (directory / "ray_bootstrap_config.yaml").write_text("{}")  # prevents cloud metadata queries
    token_file = directory / "token"
    token_file.touch(0o600)
    token_file.write_text(secrets.token_hex(32))
    return remove_ray_variables(os.environ) | {
        "HOME": str(directory),
        "PYTHONUSERBASE": site.getuserbase(),
        "RAY_TMPDIR": str(directory),
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # selects loopback on Linux too
        "RAY_AUTH_MODE": "token",
        "RAY_AUTH_TOKEN_PATH": str(token_file),
        "RAY_USAGE_STATS_ENABLED": "0",
        "RAY_USAGE_STATS_REPORT_URL": "disabled",  # the setting above still posts one record
        "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",
        "RAY_GRAFANA_HOST": "DISABLED",
        "RAY_memory_monitor_refresh_ms": "0",  # unlike the kernel, it ignores a run's memory use
        "no_proxy": "127.0.0.1,localhost",
    }


def remove_ray_variables(environment: Mapping[str, str]) -> dict[str, str]:
    return {name: value for name, value in environment.items() if not name.startswith("RAY_")}
