"""Argument lists with placeholders."""

import itertools
import os
import string
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from racing.errors import StudyError, format_suggestion

Word = str | os.PathLike[str] | int | float
Argument = Word | Sequence[Word]

RUN_NAMES = ("instance", "seed", "bound")
REMAINING_PARAMETERS = "parameters"


class ArgumentGroup:
    """Arguments that are passed together, or not at all if a placeholder has no value."""

    def __init__(self, argument: Argument) -> None:
        words = argument if isinstance(argument, list | tuple) else [argument]
        self._words = [_parse_word(word) for word in words]
        self.texts = [str(word) for word in words]
        self.names = {name for word in self._words for _, name, _ in word if name is not None}

    def format_words(self, values: Mapping[str, Any]) -> list[str]:
        for name in self.names:
            if values.get(name) is None:
                return []
        return [
            "".join(
                [
                    text if name is None else text + format(values[name], format_spec)
                    for text, name, format_spec in word
                ]
            )
            for word in self._words
        ]


class CommandTemplate:
    """A command line. ``switch`` formats each parameter that ``{parameters}`` expands to."""

    def __init__(self, arguments: Sequence[Argument], switch: Argument) -> None:
        if not isinstance(arguments, list | tuple) or not arguments:
            raise StudyError(
                'Command takes a list of arguments, such as ["./solver", "{instance}"], '
                f"not {arguments!r:.200}. A string is not split by a shell."
            )
        self.groups, self.switch = list(map(ArgumentGroup, arguments)), ArgumentGroup(switch)
        self._placeholder_names = {name for group in self.groups for name in group.names}
        self._ungrouped_switches = _find_ungrouped_switches(self.groups)
        if self.groups[0].names or not self.groups[0].texts:
            raise StudyError(
                "The first argument must be the program, without placeholders. "
                "Each further argument is an item of its own in the list."
            )
        if any(
            REMAINING_PARAMETERS in group.names and group.texts != ["{parameters}"]
            for group in self.groups
        ):
            raise StudyError("{parameters} must be an argument of its own.")
        if not {"value"} <= self.switch.names <= {"name", "value"}:
            raise StudyError(f"switch must use {{value}}, and may use {{name}}, not {switch!r}.")

    @property
    def constants(self) -> list[str]:
        return [word for group in self.groups for word in group.format_words({})]

    def format_words(self, config: Mapping[str, Any], run: Mapping[str, Any]) -> list[str]:
        if run["bound"] is None and "bound" in self._ungrouped_switches:
            self._check_switches(["bound"], "is empty, as it is without a Runtime objective")
        return self._format_groups(self.groups, config, run)

    def format_switches(self, config: Mapping[str, Any]) -> list[str]:
        """Return the arguments that depend on the configuration."""
        groups = [group for group in self.groups if group.names.difference(RUN_NAMES)]
        return self._format_groups(
            groups, config, {name: _UnfilledPlaceholder(name) for name in RUN_NAMES}
        )

    def check_parameters(self, parameters: Mapping[str, bool]) -> None:
        """Raise unless every parameter is passed. A value is true if its key can be absent."""
        reserved = (*RUN_NAMES, REMAINING_PARAMETERS)
        for name in sorted(self._placeholder_names.difference(reserved, parameters)):
            hint = (
                format_suggestion(name, [*reserved, *parameters])
                or " Literal braces are {{ and }}."
            )
            raise StudyError(f"The command names {{{name}}}, which is not a parameter.{hint}")
        for name in parameters:
            if name in reserved:
                raise StudyError(
                    f"{{{name}}} is a reserved placeholder in a Command: rename {name!r}."
                )
            if (
                name not in self._placeholder_names
                and REMAINING_PARAMETERS not in self._placeholder_names
            ):
                raise StudyError(
                    f"The command never passes {name!r}. Add {{{name}}} or {{parameters}} to it."
                )
        self._check_switches(filter(parameters.get, self._ungrouped_switches), "is inactive")

    def _check_switches(self, absent_names: Iterable[str], reason: str) -> None:
        for switch, value in (self._ungrouped_switches[name] for name in absent_names):
            raise StudyError(
                f"{switch} would stay when {value} {reason}. Group the two, as in "
                f"{(switch, value)}, or move them apart if they are unrelated."
            )

    def _format_groups(
        self, groups: list[ArgumentGroup], config: Mapping[str, Any], run: Mapping[str, Any]
    ) -> list[str]:
        values, words = {**config, **run}, []
        for group in groups:
            if REMAINING_PARAMETERS not in group.names:
                words += group.format_words(values)
                continue
            for name, value in config.items():
                if name not in self._placeholder_names:
                    words += self.switch.format_words({"name": name, "value": value})
        return words


def _find_ungrouped_switches(groups: Sequence[ArgumentGroup]) -> dict[str, tuple[str, str]]:
    """Return by name each placeholder that follows a switch outside its group, with that switch."""
    found: dict[str, tuple[str, str]] = {}
    for previous, group in itertools.pairwise(groups):
        pair = [*previous.texts, *group.texts]
        if len(pair) == 2 and not previous.names and pair[0][:1] + pair[1][:1] == "-{":
            found |= dict.fromkeys(group.names, (pair[0], pair[1]))
    return found


class _UnfilledPlaceholder(str):
    def __format__(self, format_spec: str) -> str:
        return "{" + self + "}"


def _parse_word(word: object) -> list[tuple[str, str | None, str]]:
    """Split a word into literals, each with the name and format of the next placeholder."""
    if isinstance(word, os.PathLike | int | float):
        return [(str(word), None, "")]
    if not isinstance(word, str):
        raise StudyError(f"An argument must be a string, a path or a number, not {word!r:.200}.")
    try:
        pieces = list(string.Formatter().parse(word))
    except ValueError as error:
        raise StudyError(f"In {word!r}: {error}. Write {{{{ and }}}} for literal braces.") from None
    if any(conversion not in (None, "s") for *_, conversion in pieces):
        raise StudyError(f"In {word!r}: a placeholder takes a format after a colon, but no !r.")
    return [(text, name, format_spec or "") for text, name, format_spec, _ in pieces]
