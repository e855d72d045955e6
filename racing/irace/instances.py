"""irace's instance files and directories."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

from racing.errors import StudyError
from racing.formats.instances import ScenarioInstance, read_instance_file
from racing.formats.lines import SourceLine, check_text, split_words, strip_comment
from racing.programs.files import list_files
from racing.programs.secrets import MIN_SECRET_LENGTH

_VARIABLE = re.compile(r"\$\{?(\w+)")
# An unquoted # or backslash inside a word may be syntax or part of a file name.
_AMBIGUOUS_WORD = re.compile(r"""[^"'#\\]*+(#\S|\\[\w.\\])""")


def create_instance(words: Sequence[str], prefix: Path | None, directory: Path) -> ScenarioInstance:
    expanded = tuple(os.path.expanduser(os.path.expandvars(word)) for word in words)
    if not expanded or not expanded[0]:
        raise StudyError("An instance's name is empty.")
    name = " ".join(os.path.basename(word) if os.path.isabs(word) else word for word in words)
    secrets = tuple(
        (value, variable)
        for variable in _VARIABLE.findall(" ".join(words))
        if len(value := os.environ.get(variable, "")) >= MIN_SECRET_LENGTH
    )
    return ScenarioInstance(expanded, prefix, directory, name, secrets)


def read_instances(list_file: Path, prefix: Path | None, directory: Path) -> list[ScenarioInstance]:
    return read_instance_file(list_file, lambda line: _parse_instance(line, prefix, directory))


def find_instances(prefix: Path, directory: Path) -> list[ScenarioInstance]:
    names = sorted(str(path.relative_to(prefix)) for path in list_files([prefix]))
    if not names:
        raise StudyError(f"{prefix} contains no file.")
    return [ScenarioInstance((name,), prefix, directory, name) for name in names]


def _parse_instance(line: SourceLine, prefix: Path | None, directory: Path) -> ScenarioInstance:
    first, *rest = line.source.split(maxsplit=1)
    if not _AMBIGUOUS_WORD.match(first):
        return create_instance(split_words(line.text), prefix, directory)
    check_text(first)
    for name in (first, first.replace("\\", "/")):
        if create_instance([name], prefix, directory).exists():
            arguments = split_words(strip_comment("".join(rest)))
            return create_instance([name, *arguments], prefix, directory)
    instance = create_instance(split_words(line.text), prefix, directory)
    if not instance.exists():
        raise StudyError(
            f"There is no file {first[:100]}, so its # or \\ is ambiguous. Put the name in double "
            "quotes, write / between directories, or put a space before a comment."
        )
    return instance
