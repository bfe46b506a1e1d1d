"""CSV, TSV and other text tables, through pandas."""

import csv
import itertools
import re
import warnings
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TextIO

import pandas as pd

from jaxfd.data.readers.channel import Channel, Unreadable
from jaxfd.data.readers.layout import (
    HEAD_ROWS,
    Layout,
    Rows,
    check_grouping,
    find_layout,
    last_rows,
    unread,
)
from jaxfd.data.readers.table import table_variables
from jaxfd.data.readers.variables import to_channels

_SEPARATORS = "\t;|, "  # Of two that fit equally well, the earlier is taken.
_MAX_LINE = 100_000  # Characters.
_NOT_TEXT = "is not UTF-8 text; if it is a table, save it as CSV UTF-8"


def read_channels(path: Path) -> list[Channel]:
    with _open(path) as file:
        lines = _head(file)
    separator, decimal = _dialect(lines)
    head = [_split(line, separator) for line in lines]
    layout = find_layout(head, decimal, spaced=separator == " ")
    if layout is None:
        raise Unreadable(f"holds no table of numbers{_example(lines)}")
    while layout.start and lines[layout.start - 1] == '""':  # A lone column's missing value.
        layout = layout._replace(start=layout.start - 1)
    if separator == ";" or decimal == ",":
        check_grouping(head[layout.start :], ".")
    _check_end(path, separator, layout)

    with path.open("rb") as raw, warnings.catch_warnings(action="ignore"):  # Of mixed columns.
        with _open(path, "latin-1") as file:  # One character per byte, to count the bytes.
            raw.seek(sum(map(len, itertools.islice(file, layout.start))))
        # pandas reads a path on all cores, but loose quotes or empty lines upset its line count.
        countable = re.compile(f'([^"]|"[^"{separator}]*")+')
        by_path = all(map(countable.fullmatch, lines[: layout.start]))
        try:
            body = pd.read_csv(
                path.resolve() if by_path else raw,
                skiprows=layout.start if by_path else 0,
                compression=None,
                sep=r"\s+" if separator == " " else separator,
                decimal=decimal,
                header=None,
                names=range(len(layout.kinds)),
                index_col=False,
                keep_default_na=False,  # A written NaN is a sample, unlike an empty cell.
                na_values=[""],
                parse_dates=[n for n, kind in enumerate(layout.kinds) if kind == "stamp"],
                date_format="ISO8601",  # Other timestamps stay text.
                skipinitialspace=any(' "' in line for line in lines[layout.start :]),  # Slow.
                encoding_errors="replace",
            )
        except pd.errors.ParserError as error:
            if not (found := re.search(r"in line (\d+), saw", str(error))):
                raise
            line = int(found[1]) + (0 if by_path else layout.start)
            raise Unreadable(f"has more cells in line {line:,} than in the rows above") from error

    def place(row: int) -> str:
        with _open(path) as file:
            filled = (n for n, text in enumerate(file) if n >= layout.start and text.strip())
            return f"line {next(itertools.islice(filled, row, None), row) + 1:,}"

    return to_channels(table_variables(body, head, layout, decimal, place))


def read_cells(path: Path) -> list[list[str]]:
    with _open(path) as file:
        lines = _head(file)

        def rows_alike(separator: str) -> int:
            widths = Counter(len(_split(line, separator)) for line in lines)
            return max((count for width, count in widths.items() if width > 1), default=0)

        file.seek(0)
        separator = max(_SEPARATORS.strip(" "), key=rows_alike)
        reader = csv.reader(file, delimiter=separator, skipinitialspace=True)
        rows = [[cell.strip() for cell in row] for row in reader]
    if any("\ufffd" in cell for row in rows for cell in row):
        raise Unreadable(_NOT_TEXT)
    return rows


def _open(path: Path, encoding: str = "utf-8-sig") -> TextIO:
    return path.open(encoding=encoding, errors="replace", newline="")


def _head(file: TextIO) -> list[str]:
    def lines() -> Iterator[str]:
        while line := file.readline(_MAX_LINE):
            if "\0" in line:
                raise Unreadable(_NOT_TEXT)
            if len(line) == _MAX_LINE:
                raise Unreadable(
                    f"has a line of {_MAX_LINE:,} characters or more; "
                    "a table holds one channel per column and one sample per row"
                )
            yield line.rstrip("\r\n")

    return list(itertools.islice(lines(), HEAD_ROWS))


def _split(line: str, separator: str) -> list[str]:
    if separator == " ":
        line = line.replace("\t", " ").strip()
    if '"' in line or separator == " ":
        cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
    else:
        cells = line.split(separator)
    return list(map(str.strip, cells))


def _dialect(lines: Sequence[str]) -> tuple[str, str]:
    """The separator and decimal mark that leave the least text unread."""
    sample = [row[0] for row in last_rows([[line.strip() and line] for line in lines])]
    split = {separator: [_split(line, separator) for line in sample] for separator in _SEPARATORS}
    left = {
        (separator, decimal): unread(rows, decimal)
        for separator, rows in split.items()
        for decimal in ".,"
        if separator == "\t" or any(len(row) > 1 for row in rows)
    }
    best = min(left, key=left.__getitem__)
    lone = best == ("\t", ",") and all(len(row) == 1 for row in split["\t"])
    if lone and left.get((",", ".")) == left[best] and _are_pairs(lines):
        return ",", "."
    return best


def _are_pairs(lines: Sequence[str]) -> bool:
    """Whether lines such as `12,5` are two whole numbers rather than one with a decimal comma."""
    rows: Rows = [_split(line, ",") for line in lines]
    pairs = [row for row in rows if len(row) == 2 and re.fullmatch(r"[-+]?\d+,\d+", ",".join(row))]
    if not pairs or any(whole == "-0" or re.match(r"0\d", part) for whole, part in pairs):
        return False
    if header := [row for row in rows[: rows.index(pairs[0])] if unread([row], ".")]:
        return len(header[-1]) == 2
    if all(int(a[0]) < int(b[0]) for a, b in itertools.pairwise(pairs)):
        return True
    raise Unreadable(
        f"has lines such as {','.join(pairs[0])!r}, which may be two columns or one with a "
        "decimal comma; add a header row that names each column"
    )


def _check_end(path: Path, separator: str, layout: Layout) -> None:
    """Refuses a file that stops in the middle of a row."""
    with path.open("rb") as raw:
        raw.seek(max(0, path.stat().st_size - _MAX_LINE))
        tail = raw.read()
    if tail.endswith((b"\n", b"\r")) or len(lines := tail.splitlines()) < 2:
        return
    before, last = (_split(line.decode(errors="replace"), separator) for line in lines[-2:])
    begins_a_row = last and re.match(r"[-+.\d]", last[0])
    if begins_a_row and len(last) < min(len(before), len(layout.kinds)) and before[len(last)]:
        raise Unreadable("is cut off: it ends in the middle of a row")


def _example(lines: Sequence[str]) -> str:
    filled = [(number, line.strip()) for number, line in enumerate(lines, 1) if line.strip()]
    return f" (line {filled[-1][0]:,} is {filled[-1][1][:60]!r})" if filled else ""
