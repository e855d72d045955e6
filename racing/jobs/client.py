"""A client of Ray's Jobs server, through its REST API, with timeouts and clear errors."""

import contextlib
import logging
import os
import re
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import quote, urlsplit

from racing.cluster.errors import TOKEN_ADVICE, ClusterError, require_ray
from racing.jobs.log_format import FORMAT_VERSION

_MIN_RAY_VERSION = (2, 61)
_CONNECT_TIMEOUT = 5
_READ_TIMEOUT = 120
_MIN_UPLOAD_RATE = 20_000  # bytes per second
_UNAUTHORIZED = (401, 403)
# Storage keys, by which every release recognizes the jobs of the others.
_STUDY_KEY, _DIRECTORY_KEY, _FORMAT_KEY = "racing_study", "racing_folder", "racing_format"


class JobInfo(NamedTuple):
    """A job of Racing. ``started_at`` is a Unix time, and ``node_id`` that of its driver."""

    job_id: str
    status: str
    started_at: float
    study_name: str
    directory: str
    format_version: str
    message: str
    node_id: str | None

    @property
    def has_ended(self) -> bool:
        return self.status not in ("pending", "running")

    def check_format(self) -> None:
        if self.format_version != FORMAT_VERSION:
            raise ClusterError(
                f"{self.job_id} was submitted by another release of Racing: its log has format "
                f"{self.format_version}, not {FORMAT_VERSION}. Follow or collect it with that "
                "release, and then continue its run directory with the newer of the two."
            )


def normalize_address(text: str) -> str:
    """Return a Jobs server's URL. Errors do not repeat ``text``, which may hold a secret."""
    text = text.strip()
    with contextlib.suppress(ValueError):
        url = urlsplit(text if "://" in text else f"http://{text}")
        if "@" in url.netloc or url.query:
            raise ClusterError(f"The address must not hold a password or token. {TOKEN_ADVICE}")
        if url.scheme in ("http", "https") and url.hostname and url.port != 0:
            return f"{url.scheme}://{url.netloc}{url.path.rstrip('/')}"
    raise ClusterError("The address must be that of Ray's Jobs server, such as http://HOST:8265.")


class JobsClient:
    """Checks on creation that the server answers, accepts the token and is recent enough."""

    def __init__(self, address: str) -> None:
        require_ray("requests")
        self.address = normalize_address(address)
        self._headers: dict[str, str] = {}
        response = self._send_request("GET", "version", _CONNECT_TIMEOUT)
        if response.status_code in _UNAUTHORIZED and (token := _read_token()):
            self._headers = {"Authorization": f"Bearer {token}"}
            response = self._send_request("GET", "version", _CONNECT_TIMEOUT)
        if response.status_code in _UNAUTHORIZED:
            self._parse_response(response)
        if not (match := re.search(r'"ray_version": *"((\d+)\.(\d+)[^"]*)"', response.text)):
            raise ClusterError(f"{self.address} is not Ray's Jobs server, whose port is 8265.")
        if (int(match[2]), int(match[3])) < _MIN_RAY_VERSION:
            minimum = "{}.{}".format(*_MIN_RAY_VERSION)
            raise ClusterError(
                f"{self.address} runs Ray {match[1]}. Racing needs {minimum} or later there."
            )

    def submit_job(
        self, job_id: str, command: str, runtime_env: dict[str, Any], study: str, directory: str
    ) -> None:
        """Submit through Ray's SDK, because the upload is not part of the REST API."""
        os.environ["RAY_AUTH_MODE"] = "token" if self._headers else "disabled"
        for name in ("RAY_ADDRESS", "RAY_API_SERVER_ADDRESS"):  # they would override the address
            os.environ.pop(name, None)
        from ray.job_submission import JobSubmissionClient

        for name in ("ray", "ray.dashboard.modules.dashboard_sdk", "ray.dashboard.modules.job.sdk"):
            logging.getLogger(name).setLevel(logging.ERROR)
        metadata = {_STUDY_KEY: study, _DIRECTORY_KEY: directory, _FORMAT_KEY: FORMAT_VERSION}
        timeout = _READ_TIMEOUT + os.path.getsize(runtime_env["working_dir"]) / _MIN_UPLOAD_RATE

        def submit() -> None:
            JobSubmissionClient(self.address, headers=dict(self._headers)).submit_job(
                submission_id=job_id, entrypoint=command, runtime_env=runtime_env, metadata=metadata
            )

        with self._translate_errors():
            _call_with_timeout(submit, timeout)  # the SDK's requests have no timeout

    def list_jobs(self) -> list[JobInfo]:
        jobs = map(_parse_job, self._parse_response(self._send_request("GET", "jobs/")))
        return sorted(filter(None, jobs), key=lambda job: job.started_at)

    def find_job(self, job_id: str) -> JobInfo | None:
        response = self._send_request("GET", f"jobs/{quote(job_id, safe='')}")
        return None if response.status_code == 404 else _parse_job(self._parse_response(response))

    def get_job(self, job_id: str) -> JobInfo:
        if (job := self.find_job(job_id)) is None:
            raise ClusterError(f"{self.address} has no job {job_id}. See race jobs list.")
        return job

    def stop_job(self, job_id: str) -> None:
        self._parse_response(self._send_request("POST", f"jobs/{job_id}/stop"))

    def read_log(self, job_id: str) -> str:
        return str(self._parse_response(self._send_request("GET", f"jobs/{job_id}/logs"))["logs"])

    def read_log_tail(self, job: JobInfo, line_count: int) -> str | None:
        """Return the log's last lines, or None if the server or a proxy refuses the state API."""
        query = f"node_id={job.node_id}&filename=job-driver-{job.job_id}.log&lines={line_count}"
        response = self._send_request("GET", f"v0/logs/file?{query}")
        return response.content.decode(errors="replace") if response.ok else None

    def _send_request(self, method: str, path: str, timeout: float = _READ_TIMEOUT) -> Any:
        import requests

        with self._translate_errors():
            url = f"{self.address}/api/{path}"
            return requests.request(method, url, headers=self._headers, timeout=timeout)

    def _parse_response(self, response: Any) -> Any:
        if response.status_code in _UNAUTHORIZED:
            raise ClusterError(f"{self.address} requires a valid token. {TOKEN_ADVICE}")
        with self._translate_errors():
            if not response.ok:
                raise RuntimeError(f"status {response.status_code}: {response.text:.2000}")
            return response.json()

    @contextlib.contextmanager
    def _translate_errors(self) -> Iterator[None]:
        import requests

        try:
            yield
        except (requests.ConnectionError, requests.Timeout, ConnectionError, TimeoutError) as error:
            raise ClusterError(
                f"Cannot reach Ray's Jobs server at {self.address} ({type(error).__name__}). "
                "Check the address, whose port is usually 8265, and any tunnel to it."
            ) from None
        except (RuntimeError, requests.RequestException) as error:
            raise ClusterError(f"{self.address} answered with an error: {error}") from None


def _call_with_timeout(function: Callable[[], None], timeout: float) -> None:
    """Raise `TimeoutError` after ``timeout`` seconds. The thread does not delay the exit."""
    future: Future[None] = Future()

    def call() -> None:
        try:
            future.set_result(function())
        except Exception as error:
            future.set_exception(error)

    threading.Thread(target=call, daemon=True).start()
    future.result(timeout)


def _read_token() -> str:
    """Return the token from the locations that Ray documents, or "" if there is none."""
    token = os.environ.get("RAY_AUTH_TOKEN", "").strip()
    with contextlib.suppress(OSError, UnicodeError):
        file = os.environ.get("RAY_AUTH_TOKEN_PATH") or Path.home() / ".ray/auth_token"
        token = token or Path(file).read_text().strip()
    # The error about an invalid header would print the token.
    return token if token.isascii() and token.isprintable() else ""


def _parse_job(details: dict[str, Any]) -> JobInfo | None:
    metadata = details.get("metadata") or {}
    if _FORMAT_KEY not in metadata or not details.get("submission_id"):
        return None
    return JobInfo(
        job_id=details["submission_id"],
        status=details["status"].lower(),
        started_at=(details.get("start_time") or 0) / 1000,
        study_name=metadata[_STUDY_KEY],
        directory=metadata[_DIRECTORY_KEY],
        format_version=metadata[_FORMAT_KEY],
        message=details.get("message") or "",
        node_id=details.get("driver_node_id"),
    )
