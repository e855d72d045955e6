"""The options in a SMAC scenario, under their several spellings."""

import difflib
import re
from pathlib import Path
from typing import Any

from racing.errors import StudyError
from racing.formats.lines import SourceLine, check_text, parse_number, read_lines
from racing.formats.options import MAX_SCENARIO_BYTES, ScenarioOptions

# Case, hyphens and underscores do not matter.
_ALIASES = {
    "algo": "algo-exec ta",
    "execdir": "algo-exec-dir",
    "paramfile": "pcs-file pcs-fn",
    "run_obj": "run-objective",
    "overall_obj": "overall-objective intra-obj intra-instance-obj",
    "cutoff_time": "cutoff algo-cutoff-time target-run-cputime-limit",
    "cutoff_length": "algo-cutoff-length",
    "wallclock_limit": "runtime-limit",
    "tunerTimeout": "cputime-limit algo-runs-timelimit",
    "numberOfRunsLimit": "runcount-limit total-num-runs-limit num-runs-limit ta-run-limit",
    "deterministic": "algo-deterministic",
    "instance_file": "instance-seed-file train-inst-fn",
    "test_instance_file": "test-instance-seed-file test-inst-fn",
    "adaptive_capping": "",
    "seed": "",
    "protocol": "",
    "feature_file": "feature-fn",
    "outdir": "output-dir output-directory",
}
_ASSIGNMENT = re.compile(r"([\w.-]++)\s*+=\s*+(.*)")
_COMMENT = re.compile(r"\s#.*")


def _normalize_key(key: str) -> str:
    return re.sub("[-_]", "", key).lower()


_NAMES = {_normalize_key(k): name for name, keys in _ALIASES.items() for k in (name, *keys.split())}


def get_option_name(key: str) -> str | None:
    """Return the main spelling of a key, or None if it is unknown."""
    return _NAMES.get(_normalize_key(key))


def get_content(line: SourceLine) -> str:
    """Return a line without its comment. Inside a word, # is part of a name."""
    check_text(text := _COMMENT.sub("", line.source).strip())
    return text


class SmacOptions(ScenarioOptions):
    """Lines of ``key = value``. SMAC has hundreds of options, so an unknown one is only unused."""

    def __init__(self, file: Path) -> None:
        super().__init__(file)
        self._keys: dict[str, str] = {}
        for line in read_lines(file, MAX_SCENARIO_BYTES):
            with line.attribute_errors():
                self._assign_value(line)

    def get_key(self, name: str) -> str:
        """Return an option's name as the file spells it."""
        return self._keys.get(name, name)

    def list_unused_keys(self) -> list[str]:
        return list(map(self.get_key, self.list_unused(self._keys)))

    def _assign_value(self, line: SourceLine) -> None:
        if not (assignment := _ASSIGNMENT.fullmatch(get_content(line))):
            raise StudyError("A scenario may only hold lines of key = value.")
        key, value = assignment.groups()
        if (name := get_option_name(key)) is None:
            for match in difflib.get_close_matches(_normalize_key(key[:100]), _NAMES, 1, 0.85):
                raise StudyError(f"{key} is not an option. Did you mean {_NAMES[match]!r}?")
            name = key
        if self._values.get(name, value) != value:
            raise StudyError(f"Line {self._lines[name].number} sets {self._keys[name]} already.")
        self._values[name], self._lines[name], self._keys[name] = value, line, key

    def _convert_number(self, value: Any) -> float | None:
        return parse_number(value)
