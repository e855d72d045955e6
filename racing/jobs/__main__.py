"""The entry point of a job. It needs only the standard library until it has checked the node."""

import json
import signal
import sys

from racing.errors import RacingError
from racing.jobs.log_format import write_record


def main(submitted_version: str, options: str) -> str | None:
    """Run the job, and return its error message if it fails."""
    version = "{}.{}".format(*sys.version_info)
    if version != submitted_version:
        return (
            f"The job was submitted with Python {submitted_version}, but the cluster runs it with "
            f"{version} ({sys.executable}). Submit it with {version}, or name the cluster's Python "
            "with --python."
        )
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # Ray stops a job with SIGTERM
    try:
        from racing.jobs.driver import DriverOptions, run_job

        run_job(DriverOptions(**json.loads(options)))
    except ModuleNotFoundError as error:
        return (
            f"{sys.executable} on the cluster has no module {error.name!r}. "
            "Install it on every node, or have Ray do so with --pip."
        )
    except RacingError as error:
        return str(error)
    except KeyboardInterrupt:
        return "The job was stopped."
    return None


if __name__ == "__main__":
    error_message = main(*sys.argv[1:])
    write_record("end", error_message)
    sys.exit(error_message is not None)
