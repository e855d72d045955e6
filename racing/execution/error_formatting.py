"""Formatting tracebacks and captured output as the message of an unsuccessful run."""

import contextlib
import os
import re
import traceback

_MAX_MESSAGE_LENGTH = 4000
_OUTPUT_TAIL_BYTES = 1 << 16
_LEADING_DIRECTORIES = re.compile(r'File "/[^"\n]*/(?=[^/"\n]+/[^/"\n]+")')  # all but the last
_FAULTHANDLER_EXTRAS = re.compile(r"\n(?:Extension modules:|Current thread's C stack)")
_PACKAGE_PREFIX = os.path.dirname(os.path.dirname(__file__)) + os.sep


def format_exception(error: BaseException) -> str:
    """Format a traceback without the frames of this package."""
    summary = traceback.TracebackException.from_exception(error)
    summary.stack[:] = [f for f in summary.stack if not f.filename.startswith(_PACKAGE_PREFIX)]
    return shorten_message("".join(summary.format()))


def shorten_message(message: str) -> str:
    """Truncate the middle of a message, and remove absolute paths and invalid Unicode."""
    message = message.strip().encode(errors="replace").decode()
    working_directory = os.sep
    with contextlib.suppress(FileNotFoundError):  # the target has removed it
        working_directory = os.getcwd()
    for directory, prefix in ((working_directory, ""), (os.path.expanduser("~"), "~" + os.sep)):
        if directory != os.sep:
            message = message.replace(directory + os.sep, prefix)
    message = _LEADING_DIRECTORIES.sub(r'File ".../', message)
    if len(message) <= _MAX_MESSAGE_LENGTH:
        return message
    head_length = _MAX_MESSAGE_LENGTH // 4
    return f"{message[:head_length]}\n[...]\n{message[head_length - _MAX_MESSAGE_LENGTH :]}"


def prepend_output(descriptor: int, message: str) -> str:
    """Return ``message`` preceded by the end of a file of captured output."""
    offset = max(os.fstat(descriptor).st_size - _OUTPUT_TAIL_BYTES, 0)
    output = os.pread(descriptor, _OUTPUT_TAIL_BYTES, offset).decode(errors="replace")
    output = _FAULTHANDLER_EXTRAS.split(output)[0].rstrip()
    return shorten_message(f"{output[-_MAX_MESSAGE_LENGTH // 2 :]}\n{message}")
