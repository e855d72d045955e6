"""Telling irace's scenarios from SMAC's."""

import re
from pathlib import Path

from racing import irace, smac
from racing.errors import StudyError
from racing.formats.lines import read_lines
from racing.formats.options import MAX_SCENARIO_BYTES
from racing.formats.scenario import Scenario
from racing.irace.options import OPTION_NAMES
from racing.smac.options import get_option_name

_KEY = re.compile(r"`?([\w.-]++)`?\s*+(?:=|<-)")


def read_scenario(path: Path, *, method: str | None = None) -> Scenario:
    """Read a scenario in the format to which its options belong."""
    first_keys: dict[str, str] = {}
    for line in read_lines(path, MAX_SCENARIO_BYTES):
        if match := _KEY.match(line.text):
            is_irace, is_smac = match[1] in OPTION_NAMES, get_option_name(match[1]) is not None
            if is_irace != is_smac:  # seed, deterministic and execDir belong to both
                location = f"{match[1]} (line {line.number})"
                first_keys.setdefault("irace" if is_irace else "SMAC", location)
    if len(first_keys) == 2:
        raise StudyError(
            f"{path} is ambiguous: {first_keys['irace']} is an option of irace, and "
            f"{first_keys['SMAC']} one of SMAC. Remove the options of one of them."
        )
    if "SMAC" in first_keys:
        return smac.read_scenario(path, method=method)
    try:
        return irace.read_scenario(path, method=method)
    except StudyError as error:
        if first_keys:
            raise
        raise StudyError(
            f"{path} has no line that marks a scenario of irace, such as maxExperiments = 500, or "
            f"of SMAC, such as algo = ./wrapper. Read as irace's:\n{error}"
        ) from None
