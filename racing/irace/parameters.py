"""irace's parameter file and its table of initial configurations."""

import os
import re
from collections.abc import Callable, Collection, Iterable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from racing.errors import StudyError, format_suggestion
from racing.formats.lines import SourceLine, read_lines, split_words
from racing.irace.r_expression import RBound, RCondition
from racing.irace.r_values import convert_to_number, format_fixed_notation
from racing.space import Choice, Config, Integer, Ordinal, Parameter, Range, Real, Space
from racing.space.space import MAX_PARAMETERS

MAX_DIGITS = 15
_DEFAULT_DIGITS = 4
_INACTIVE = ("NA", "<NA>")

_NAME = re.compile(r"[\w.]++")
_SWITCH = re.compile(r'\s*+"([^"]*+)"')
_TYPE = re.compile(r"\s*+([co]|[ir](?:\s*+,\s*+log)?)(?![\w,])")
_DOMAIN = re.compile(r'\s*+(\((?:[^"|]++|"[^"]*+")*+)')
_DOMAIN_DELIMITERS = re.compile(r'"[^"]*"|[(),]')


class IraceSpace(Space):
    """A space with each parameter's command-line switch.

    Attributes
    ----------
    switches
        By parameter name, the text that goes before its value.
    """

    def __init__(
        self,
        parameters: Mapping[str, Parameter],
        forbidden: Iterable[RCondition],
        switches: Mapping[str, str],
    ) -> None:
        super().__init__(parameters, forbidden)
        self.switches = dict(switches)


def format_switches(config: Mapping[str, Any], switches: Mapping[str, str]) -> list[str]:
    """Append each value to its switch, and split the result as irace's shell does."""
    pieces = [
        switch + (value if isinstance(value, str) else format_fixed_notation(value))
        for name, switch in switches.items()
        if (value := config.get(name)) is not None
    ]
    return split_words(" ".join(pieces))


def read_parameters(
    path: str | os.PathLike[str],
    *,
    digits: int | None = None,
    forbidden_file: str | os.PathLike[str] | None = None,
) -> IraceSpace:
    """Read a parameter file as a space: a mapping from names to parameters.

    Values of ``c`` and ``o`` parameters are texts, and conditions follow R's rules.

    Parameters
    ----------
    digits
        irace 3's option: the decimal places of real parameters, unless ``[global]`` sets them.
        With it, bounds may have more places. The default is 4.
    forbidden_file
        irace 3's separate file of forbidden combinations.

    Raises
    ------
    StudyError
        With the file and line of what cannot be read.
    """
    sections = _read_sections(Path(path))
    if forbidden_file is not None:
        sections["[forbidden]"] += read_lines(Path(forbidden_file))
    checks_bounds = digits is None or bool(sections["[global]"])  # as in irace 4
    digits = _DEFAULT_DIGITS if digits is None else digits
    for line in sections["[global]"]:
        digits = _parse_digits(line)
    entries = _parse_entries(sections[""])
    parameters, rules = {}, []
    for name, entry in entries.items():
        with entry.line.attribute_errors():
            parameters[name] = _create_parameter(entry, entries, digits)
            if checks_bounds:
                _check_decimal_places(parameters[name], digits)
    # Evaluating each expression once reveals type errors while their line is known.
    sample_config = {
        name: 1 if isinstance(p, Range) else p.values[0] for name, p in parameters.items()
    }
    for name, parameter in parameters.items():
        with entries[name].line.attribute_errors():
            for expression in filter(callable, [parameter.when, *parameter.dependent_bounds]):
                expression(sample_config)
    for line in sections["[forbidden]"]:
        with line.attribute_errors():
            rules.append(RCondition(line.text, entries))
            rules[-1](sample_config)
    try:
        return IraceSpace(parameters, rules, {name: e.switch for name, e in entries.items()})
    except StudyError as error:
        raise StudyError(f"{path}: {error}") from None


def read_configurations(path: Path, space: Space, add_note: Callable[[str], None]) -> list[Config]:
    """Return the allowed rows of a configurationsFile, without values of inactive parameters."""
    lines = list(read_lines(path))
    if len(lines) < 2:
        raise StudyError(f"{path} needs a line of parameter names, and a line of values below it.")
    with lines[0].attribute_errors():
        header = _parse_header(lines[0].text, space)
    unrestricted, configs = Space(dict(space)), []
    for line in lines[1:]:
        with line.attribute_errors():
            values = _parse_row(split_words(line.text), header, space)
            config = space.get_config(unrestricted.encode_config(values))
        if any(rule(config) for rule in space.forbidden):
            add_note(f"{path}, line {line.number}: this configuration is forbidden, and left out.")
        else:
            configs.append(config)
    return configs


class _ParameterEntry(NamedTuple):
    line: SourceLine
    switch: str
    kind: str
    domain: str
    condition: str | None


def _read_sections(path: Path) -> dict[str, list[SourceLine]]:
    sections: dict[str, list[SourceLine]] = {"": [], "[forbidden]": [], "[global]": []}
    current = sections[""]
    for line in read_lines(path):
        if not line.text.startswith("["):
            current.append(line)
        elif (title := "".join(line.text.lower().split())) in sections:
            current = sections[title]
        else:
            raise line.create_error(
                f"There is no such section.{format_suggestion(title[:100], sections)}"
            )
    if not sections[""]:
        raise StudyError(f"{path} defines no parameter.")
    return sections


def _parse_digits(line: SourceLine) -> int:
    setting = re.fullmatch(r"digits\s*(?:=|<-)\s*([0-9]{1,2})", line.text)
    if not setting or not 1 <= int(setting[1]) <= MAX_DIGITS:
        raise line.create_error(f"[global] may only set digits, from 1 to {MAX_DIGITS}.")
    return int(setting[1])


def _parse_entries(lines: list[SourceLine]) -> dict[str, _ParameterEntry]:
    entries: dict[str, _ParameterEntry] = {}
    for line in lines:
        name, entry = _parse_entry(line)
        if name in entries:
            raise line.create_error(
                f"{name} was defined on line {entries[name].line.number} already."
            )
        if len(entries) == MAX_PARAMETERS:
            raise line.create_error(f"A space may have at most {MAX_PARAMETERS:,} parameters.")
        entries[name] = entry
    return entries


def _parse_entry(line: SourceLine) -> tuple[str, _ParameterEntry]:
    """Split ``name "switch" type (domain) | condition``."""
    if not (name := _NAME.match(line.text)):
        raise line.create_error(
            "A line must begin with a name of letters, digits, dots or underscores."
        )
    if not (switch := _SWITCH.match(line.text, name.end())):
        raise line.create_error(
            f'After {name[0][:100]} must come its switch in double quotes, or "".'
        )
    if not (kind := _TYPE.match(line.text, switch.end())):
        raise line.create_error("After the switch must come the type: c, o, i, r, i,log or r,log.")
    domain = _DOMAIN.match(line.text, kind.end())
    rest = line.text[domain.end() :] if domain else ""
    if not domain or not domain[1].rstrip().endswith(")") or rest.startswith('"'):
        raise line.create_error(
            "After the type must come (values), and then nothing but | condition."
        )
    condition = rest[1:].strip() if rest else None
    return name[0], _ParameterEntry(line, switch[1], kind[1], domain[1].rstrip()[1:-1], condition)


def _create_parameter(entry: _ParameterEntry, names: Collection[str], digits: int) -> Parameter:
    when = None if entry.condition is None else RCondition(entry.condition, names)
    if entry.kind in ("c", "o"):
        values = _split_domain(entry.domain, is_nested=False)
        return Choice(values, when=when) if entry.kind == "c" else Ordinal(values, when=when)
    bounds = [_parse_bound(text, names) for text in _split_domain(entry.domain, is_nested=True)]
    if len(bounds) != 2:
        raise StudyError("A numeric parameter takes two bounds: (lower, upper).")
    log = entry.kind.endswith("log")
    if entry.kind[0] == "i":
        return Integer(*bounds, log=log, when=when)
    return Real(*bounds, log=log, when=when, digits=digits)


def _check_decimal_places(parameter: Parameter, digits: int) -> None:
    for bound in (parameter.low, parameter.high) if isinstance(parameter, Real) else ():
        if isinstance(bound, float) and abs(round(bound, digits) - bound) > 1.5e-8 * abs(bound):
            raise StudyError(
                f"The bound {format_fixed_notation(bound)} has more than {digits} decimal places. "
                "Round it, or raise digits under [global]."
            )


def _split_domain(domain: str, *, is_nested: bool) -> list[str]:
    """Split at commas outside double quotes and, if ``is_nested``, outside parentheses."""
    items, start, depth = [], 0, 0
    for delimiter in _DOMAIN_DELIMITERS.finditer(domain):
        depth += is_nested * ((delimiter[0] == "(") - (delimiter[0] == ")"))
        if delimiter[0] == "," and not depth:
            items.append(domain[start : delimiter.start()].strip())
            start = delimiter.end()
    if last := domain[start:].strip():  # a comma at the end adds no value
        items.append(last)
    if "" in items:
        raise StudyError('A value is missing before a comma. Write "" for an empty one.')
    return [item[1:-1] if re.fullmatch(r'"[^"]*"', item) else item for item in items]


def _parse_bound(text: str, names: Collection[str]) -> RBound | float:
    bound = RBound(text, names)
    if bound.names:
        return bound
    if (number := bound({})) is None:
        raise StudyError(f"The bound {text[:100]} is not a finite number.")
    return number


def _parse_header(text: str, space: Space) -> list[str]:
    names = split_words(text)
    for name in names:
        if name not in space:
            raise StudyError(
                f"{name[:100]!r} is not a parameter.{format_suggestion(name[:100], space)}"
            )
    if len(set(names)) < len(names):
        raise StudyError("A parameter has two columns.")
    return names


def _parse_row(cells: list[str], header: list[str], space: Space) -> Config:
    if len(cells) == len(header) + 1:
        cells = cells[1:]  # R prints a row's name before it, under no heading
    if len(cells) != len(header):
        raise StudyError(f"There are {len(cells)} values for {len(header)} columns.")
    pairs = zip(header, cells, strict=True)
    return {name: _parse_value(cell, space[name]) for name, cell in pairs if cell not in _INACTIVE}


def _parse_value(cell: str, parameter: object) -> Any:
    number = convert_to_number(cell) if isinstance(parameter, Range) else None
    return cell if number is None else number
