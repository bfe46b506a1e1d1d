"""A table, and its forms as CSV, Markdown and LaTeX, in which names stay text."""

import csv
import io
import re
from collections.abc import Callable, Collection, Sequence
from itertools import chain
from typing import Any, NamedTuple

from jaxfd.errors import printable

_MARKDOWN = str.maketrans(
    {c: f"\\{c}" for c in "\\`*_[]|"}
    | {"&": "&amp;", "<": "&lt;", ">": "&gt;", "$": "&#36;", "~": "&#126;"}
)
_LATEX = str.maketrans(
    {c: f"\\{c}" for c in "&%$#_{}"}
    | {c: f"{{{c}}}" for c in "[]*`"}  # Braced, they make neither ligatures nor options of \\.
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        '"': r"\texttt{\char34}",
        "±": r"$\pm$",
        "\N{MINUS SIGN}": "$-$",
        "\N{RIGHTWARDS ARROW}": r"$\rightarrow$",
    }
)
_FORMULA_STARTS = ("=", "+", "-", "@")
_LATEX_PAGE = 35  # Rows.
_UNKNOWN = "\N{EN DASH}"


class Column(NamedTuple):
    """How a column's values are shown. CSV has them unrounded, and scores as fractions."""

    title: str
    number: Callable[[Any], str] | None = None  # Formats a value; None for a column of text.
    unit: str = ""  # Of the formatted value.
    parts: Sequence[str] = ()  # CSV's columns for a value that is a tuple.
    shown: bool = True  # If not, only CSV has it.


class Table(NamedTuple):
    name: str  # Of its files.
    caption: str
    columns: Sequence[Column]
    rows: Sequence[Sequence[Any]]
    bold: Collection[int] = ()  # Rows.

    def headings(self) -> list[tuple[str, bool]]:
        """Returns each shown column's heading, and whether it holds numbers."""
        return [
            (printable(one.title + f" ({one.unit})" * bool(one.unit)), bool(one.number))
            for one in self.columns
            if one.shown
        ]

    def cells(self) -> list[list[str]]:
        return [
            [
                _UNKNOWN if value is None else printable((column.number or str)(value))
                for column, value in zip(self.columns, row, strict=True)
                if column.shown
            ]
            for row in self.rows
        ]


def table_files(table: Table) -> dict[str, bytes]:
    return {
        f"{table.name}.csv": csv_file(table),
        f"{table.name}.md": _markdown(table).encode(),
        f"{table.name}.tex": _latex(table).encode(),
    }


def csv_file(table: Table) -> bytes:
    def inert(value: Any) -> Any:
        if value is None or isinstance(value, int | float):
            return value
        text = printable(str(value))
        return "'" * text.lstrip().startswith(_FORMULA_STARTS) + text

    def spread(column: Column, value: Any) -> Sequence[Any]:
        return (value or [None] * len(column.parts)) if column.parts else [value]

    titles = [f"{one.title} {part}".strip() for one in table.columns for part in one.parts or [""]]
    rows = (
        [part for cell in zip(table.columns, row, strict=True) for part in spread(*cell)]
        for row in table.rows
    )
    file = io.StringIO()
    # Quoted, a name stays one cell where a spreadsheet also splits at semicolons.
    writer = csv.writer(file, quoting=csv.QUOTE_NONNUMERIC)
    writer.writerows(map(inert, row) for row in chain([titles], rows))
    return file.getvalue().encode("utf-8-sig")  # Excel needs the mark.


def _escaped(table: Table, escapes: dict[int, str], bold: str) -> tuple[str, list[list[str]]]:
    """Returns the caption, and the rows with the headings first."""
    rows = [[heading for heading, _ in table.headings()], *table.cells()]
    rows = [[cell.strip().translate(escapes) for cell in row] for row in rows]
    for index in table.bold:
        rows[index + 1] = [cell and bold.format(cell) for cell in rows[index + 1]]
    return printable(table.caption).translate(escapes), rows


def _markdown(table: Table) -> str:
    caption, (headings, *rows) = _escaped(table, _MARKDOWN, "**{}**")
    rule = ["---:" if numeric else "---" for _, numeric in table.headings()]
    lines = [f"| {' | '.join(row)} |" for row in [headings, rule, *rows]]
    return "\n".join([caption, "", *lines, ""])


def _latex(table: Table) -> str:
    caption, rows = _escaped(table, _LATEX, r"\textbf{{{}}}")
    headings, *body = [" & ".join(row) + r" \\" for row in rows]
    alignment = "".join("r" if numeric else "l" for _, numeric in table.headings())
    lines = [r"% Needs \usepackage{booktabs,graphicx}"]
    # A page at a time, since a table that breaks across pages cannot be shrunk to their width.
    for first in range(0, len(body), _LATEX_PAGE):
        lines += [r"\clearpage\addtocounter{table}{-1}"] * bool(first)
        lines += [
            r"\begin{table}[htbp]\centering",
            rf"\caption{{{'Continued. ' * bool(first)}{caption}}}",
            r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
            rf"\begin{{tabular}}{{{alignment}}}",
            *[r"\toprule", headings, r"\midrule", *body[first : first + _LATEX_PAGE]],
            r"\bottomrule",
            r"\end{tabular}}",
            r"\end{table}",
        ]
    return re.sub(r"([-',])(?=\1)", r"\1{}", "\n".join(lines)) + "\n"  # Doubled, these would merge.
