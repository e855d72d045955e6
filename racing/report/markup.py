"""The terminal's tables as Markdown and LaTeX, in which users' text stays text."""

import re
from collections.abc import Sequence

from rich.table import Table
from rich.text import Text

_LATEX_ESCAPES = {character: f"\\{character}" for character in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    # At the start of a row, these would be read as arguments of the line break before them.
    "[": "{[}",
    "]": "{]}",
    "*": "{*}",
    "→": r"$\rightarrow$",
}
_NUMBER = re.compile(r"(?:[-+\d.,e() ]|to)+")
_UNPRINTABLE = re.compile(r"[\s\x00-\x1f\x7f]+")


def format_tables(tables: Sequence[Table], style: str) -> str:
    """Return the tables in the ``style`` "markdown" or "latex"."""
    return "\n".join(map(_format_latex if style == "latex" else _format_markdown, tables))


def list_cells(table: Table) -> list[list[tuple[str, bool]]]:
    """Return the rows, headers first, as each cell's text and whether it is bold."""
    columns = [[column.header, *column.cells] for column in table.columns]
    return [
        [(str(cell), isinstance(cell, Text) and cell.style == "bold") for cell in row]
        for row in zip(*columns, strict=True)
    ]


def _format_markdown(table: Table) -> str:
    escape = _escape_markdown
    rows = [[f"**{escape(t)}**" if b else escape(t) for t, b in row] for row in list_cells(table)]
    rows.insert(1, ["--:" if column.justify == "right" else ":--" for column in table.columns])
    grid = "\n".join(f"| {' | '.join(row)} |" for row in rows)
    return f"**{escape(table.title)}**\n\n{grid}\n\n{escape(table.caption)}".strip() + "\n"


def _format_latex(table: Table) -> str:
    """Return a float that needs the package booktabs."""
    rows = ([(_escape_latex(text), is_bold) for text, is_bold in row] for row in list_cells(table))
    head, *body = (" & ".join(rf"\textbf{{{t}}}" if b else t for t, b in r) + r" \\" for r in rows)
    alignment = "".join(column.justify[0] for column in table.columns)
    note = str(table.caption or "")
    caption = _escape_latex(f"{table.title}. {note[:1].upper()}{note[1:]}")
    lines = [r"\begin{table}", r"\centering", rf"\caption{{{caption}}}"]
    lines += [rf"\begin{{tabular}}{{{alignment}}}", r"\toprule", head, r"\midrule", *body]
    return "\n".join([*lines, r"\bottomrule", r"\end{tabular}", r"\end{table}", ""])


def _escape_markdown(text: object) -> str:
    return re.sub(r"[\\`*_\[\]<>|&~$]", r"\\\g<0>", _join_lines(text))


def _escape_latex(text: object) -> str:
    line = _join_lines(text)
    if _NUMBER.fullmatch(line) and re.search(r"\d", line):
        return line.replace("-", "$-$")
    escaped = "".join(_LATEX_ESCAPES.get(character, character) for character in line)
    return re.sub(r"([-`',!?])(?=[-`',])", r"\1{}", escaped)  # no ligature such as -- or ''


def _join_lines(text: object) -> str:
    return _UNPRINTABLE.sub(" ", str(text or "")).strip()
