"""The records in a job's log, which is the only output that the Jobs API serves.

A record is a line with a prefix and the JSON list ``[index, kind, content]``.

=======  ===========================================================================================
changes  The number of a change set of the journal, counted from 0, and the compressed change set
event    An encoded `Event`
end      Null, or the error message
=======  ===========================================================================================
"""

import base64
import itertools
import json
import zlib
from typing import Any, Literal

FORMAT_VERSION = "2"
_PREFIX = "@racing "
_record_indices = itertools.count()  # makes each record unique, so a reader can resume after it

RecordKind = Literal["changes", "event", "end"]


def write_record(kind: RecordKind, content: Any) -> None:
    print(f"{_PREFIX}{json.dumps([next(_record_indices), kind, content])}\n", end="", flush=True)


def parse_line(line: str) -> tuple[RecordKind | Literal["text"], Any]:
    """Return a line's kind and content. Other output, and a truncated record, are ``text``."""
    _, prefix, record = line.partition(_PREFIX)  # the study may have printed without a newline
    try:
        _, kind, content = json.loads(record)
    except (ValueError, TypeError):
        return "text", "" if prefix else line
    return kind, content


def compress_json(value: Any) -> str:
    return base64.b64encode(zlib.compress(json.dumps(value).encode())).decode()


def decompress_json(text: str) -> Any:
    return json.loads(zlib.decompress(base64.b64decode(text)))
