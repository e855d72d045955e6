"""SMAC's instance files."""

import csv
import dataclasses
import os
import re
from pathlib import Path

from racing.errors import StudyError
from racing.formats.instances import ScenarioInstance, read_instance_file
from racing.formats.lines import SourceLine
from racing.smac.options import get_content

_SEED = re.compile(r"-?[0-9]{1,18}")


def read_instances(list_file: Path, directory: Path) -> list[ScenarioInstance]:
    """Read lines of ``[seed] name [info]``. If one line has a seed, all must have one."""
    has_seeds: list[bool] = []

    def parse_line(line: SourceLine) -> ScenarioInstance:
        cells = _split_cells(get_content(line), directory)
        has_seeds.append(len(cells) > 1 and _SEED.fullmatch(cells[0]) is not None)
        if has_seeds[-1] != has_seeds[0]:
            raise StudyError("Either every line begins with a seed, or none does.")
        seed = int(cells.pop(0)) if has_seeds[0] else None
        if len(cells) > 2 or not cells[0]:
            raise StudyError(
                'A line must be [seed] name [info]. For cells with spaces, write "name","info".'
            )
        instance = create_instance(cells, directory)
        if "," in cells[0] and '"' not in line.text and not instance.exists():
            raise StudyError(
                f"There is no file {cells[0][:100]}, so its comma is ambiguous. Put each cell in "
                "double quotes."
            )
        return dataclasses.replace(instance, seed=seed)

    return read_instance_file(list_file, parse_line)


def create_instance(cells: list[str], directory: Path) -> ScenarioInstance:
    name = os.path.basename(cells[0]) if os.path.isabs(cells[0]) else cells[0]
    return ScenarioInstance(tuple(filter(None, cells)), None, directory, name)


def _split_cells(text: str, directory: Path) -> list[str]:
    if text.startswith('"'):
        try:
            return next(csv.reader([text], skipinitialspace=True, strict=True))
        except csv.Error as error:
            raise StudyError(f"The quoted cells cannot be read: {error}.") from None
    cells = text.split()
    if '"' in text or (len(cells) > 1 and os.path.isfile(directory / text)):
        raise StudyError('For a name with spaces, quote all cells, as in "name","info".')
    return cells
