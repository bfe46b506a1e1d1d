"""Finds the table among the first rows of a text file or sheet.

The one rule: the last rows show what each column holds, the table starts at the first row that
looks like them, and the nearest row above that labels its columns is the header.
"""

import re
from collections import Counter
from collections.abc import Sequence
from typing import Literal, NamedTuple

from jaxfd.data.readers.channel import Unreadable
from jaxfd.data.readers.limits import MAX_CHANNELS
from jaxfd.data.readers.names import fold, is_unit, says_time
from jaxfd.data.readers.rates import rate_in_line

HEAD_ROWS = 1000  # The table must start in the first half of these.
MISSING = r"[-+]?nan|n/?a|null|none|#n/a|#div/0!|#(?:value|num|ref)!"
CLOCK = r"(?:(\d{1,2}):)?(\d{1,2}):(\d\d(?:[.,]\d+)?)"
_DATE = r"(?:\d{1,4}|[a-z]{3,9})[-/. ](?:\d\d?|[a-z]{3,9}),?[-/. ]\d{1,4},?"
_STAMP = re.compile(rf"(?:{_DATE}[ t_]|\d+ days? )?{CLOCK} ?(?:[ap]m|z|utc|[-+][\d:]+)?", re.I)
_NUMBER = {
    mark: re.compile(
        rf"[-+\u2212]?(?:(?:\d+(?:[{mark}]\d*)?|[{mark}]\d+)(?:e[-+]?\d+)?|inf|infinity)|{MISSING}",
        re.I,
    )
    for mark in ".,"
}
_NEAR_NUMBER = re.compile(r"[-+]?\d[\d.,'\s]*(.{0,6})")  # With thousands set off, or a unit.

Kind = Literal["number", "stamp", "text", "empty"]
Rows = Sequence[Sequence[str]]


class Layout(NamedTuple):
    """Where a table starts, and the kind, name and unit of each column ("" if it has none)."""

    start: int
    kinds: list[Kind]
    names: list[str]
    units: list[str]


def kind_of(cell: str, decimal: str) -> Kind:
    if not cell:
        return "empty"
    if _NUMBER[decimal].fullmatch(cell if cell.isascii() else fold(cell)):
        return "number"
    return "stamp" if _STAMP.fullmatch(cell) else "text"


def last_rows(rows: Rows) -> Rows:
    """The filled rows that are most likely to lie within the table."""
    filled = [row for row in rows if any(row)]
    return filled[len(filled) // 2 :][-40:]


def unread(rows: Rows, decimal: str) -> int:
    """How many characters are in cells that are neither numbers nor times."""
    return sum(len(cell) for row in rows for cell in row if kind_of(cell, decimal) == "text")


def find_layout(rows: Rows, decimal: str, *, spaced: bool = False) -> Layout | None:
    """Returns the layout of the table in `rows` of stripped cells, if they hold numbers.

    `spaced` says that cells were split at spaces, which splits some names too.
    """
    sample = last_rows(rows)
    if (width := max(map(len, sample), default=0)) > MAX_CHANNELS:
        raise Unreadable(
            f"has {width:,} columns or more, past the limit of {MAX_CHANNELS:,}; "
            "a table holds one channel per column and one sample per row"
        )
    kinds = _column_kinds(sample, decimal)
    if "number" not in kinds or (start := _start(rows, kinds, decimal)) is None:
        return None
    if _numbers_columns(rows[start : start + 4]) and not any(map(any, rows[:start])):
        start += 1
    # Columns that end early are empty in the last rows.
    first = _column_kinds(rows[start : start + 10], decimal)
    width = max(len(kinds), *map(len, rows[start:]))
    kinds = [
        early if late == "empty" else late
        for early, late in zip(
            _pad(first, width, "empty"), _pad(kinds, width, "empty"), strict=True
        )
    ]
    above = [row for row in rows[:start] if any(row) and not any(rate_in_line("\t".join(row)))]
    if spaced:
        above = [row for row in map(_rejoin, above) if len(row) == width]
    # One more column shows whether a row above is wider than the table.
    padded = [_pad(row, width + 1, "") for row in above]
    names, units = _header(padded, [*kinds, "empty"], decimal)
    if decimal == ",":
        check_grouping(rows[start:], decimal)
    return Layout(start, kinds, names[:width], units[:width])


def check_grouping(body: Rows, mark: str) -> None:
    """Refuses a column of whole numbers in which `mark` may be setting off the thousands."""
    grouped = re.compile(rf"[-+]?[1-9]\d{{0,2}}[{mark}]\d{{3}}")
    for n in range(max(map(len, body), default=0)):
        cells = [row[n] for row in body[:200] if n < len(row) and row[n]]
        marked = [cell for cell in cells if mark in cell]
        if 0 < len(marked) < len(cells) and all(map(grouped.fullmatch, marked)):
            raise Unreadable(
                f"has {marked[0]!r} among whole numbers, where {mark!r} may mark decimals or "
                "thousands; save it without thousands separators"
            )


def _pad(row: Sequence, width: int, filler: str) -> list:
    return [*row[:width], *[filler] * (width - len(row))]


def _column_kinds(rows: Rows, decimal: str) -> list[Kind]:
    """The commonest kind of filled cell in each column, over the rows that hold a number."""
    rows = [row for row in rows if any(kind_of(cell, decimal) == "number" for cell in row)]
    kinds: list[Kind] = []
    for n in range(max(map(len, rows), default=0)):
        cells = [row[n] for row in reversed(rows) if n < len(row) and row[n]]
        counts = Counter(kind_of(cell, decimal) for cell in cells)
        kind = counts.most_common(1)[0][0] if counts else "empty"
        # Badly spelt numbers must be refused, not passed over as labels, which would repeat.
        if kind == "text" and len(set(filter(_is_near_number, cells))) > max(2, len(cells) / 2):
            kind = "number"
        kinds.append(kind)
    return kinds


def _is_near_number(cell: str) -> bool:
    match = _NEAR_NUMBER.fullmatch(cell)
    return match is not None and (not match[1] or is_unit(match[1]))


def _start(rows: Rows, kinds: Sequence[Kind], decimal: str) -> int | None:
    """The first row whose first value is of its column's kind, other than settings."""
    valued = [n for n, kind in enumerate(kinds) if kind in ("number", "stamp")]
    run: list[int] = []
    for number, row in enumerate(rows):
        found = [(kind_of(row[n], decimal), kinds[n]) for n in valued if n < len(row) and row[n]]
        if len(row) == 1 < len(valued) and not run:  # A title, even if it is a number.
            continue
        if found and (found[0][0] == found[0][1] or _is_spoilt(row, valued, decimal)):
            run.append(number)
            if len(run) > 50:
                break
        elif run and len(kinds) > 1 and [kind for kind, _ in found] == ["text"] * len(valued):
            # Numbers above a header are settings if they are few, or each follows its own label.
            labels = {rows[n][0] for n in run if kind_of(rows[n][0], decimal) == "text"}
            if len(run) > 2 and len(labels) < 0.8 * len(run):
                break
            run = []
    return run[0] if run else None


def _is_spoilt(row: Sequence[str], valued: Sequence[int], decimal: str) -> bool:
    """Whether this is a row of the table with a slip in its first value, such as `ca. 0.5`."""
    first, *others = [row[n] for n in valued if n < len(row)]
    slip = _is_near_number(first) or (len(others) > 1 and re.search(r"\s[-+]?[\d.,]+$", first))
    return bool(slip) and all(kind_of(cell, decimal) == "number" for cell in others)


def _numbers_columns(rows: Rows) -> bool:
    """Whether the first row is the header 0, 1, 2, ... that pandas gives to unnamed columns."""
    if len(rows) < 4 or len(rows[0]) < 2 or not all(map(any, rows)):
        return False
    indexed = not rows[0][0] and bool(rows[1][0])
    if list(rows[0][indexed:]) != [str(n) for n in range(len(rows[0]) - indexed)]:
        return False
    # At time 0 a signal can well be 1, but then the next time is a later one.
    times = [row[0].replace(",", ".") for row in rows]
    if indexed or any(kind_of(time, ".") != "number" for time in times):
        return indexed
    timed = float(times[0]) < float(times[1]) < float(times[2]) < float(times[3])
    return not timed and all(re.search("[.,]", cell) for cell in rows[1])


def _rejoin(row: Sequence[str]) -> list[str]:
    """Drops a comment sign, and puts a unit in brackets back with its name."""
    cells: list[str] = []
    for cell in row[row[0] in ("#", "%") :]:
        if cells and cell.startswith(("(", "[")) and not cells[-1].endswith((")", "]")):
            cells[-1] += f" {cell}"
        else:
            cells.append(cell)
    return cells


def _header(above: Rows, kinds: Sequence[Kind], decimal: str) -> tuple[list[str], list[str]]:
    """Returns names and units from the rows `above` the table, padded to its width."""
    valued = [n for n, kind in enumerate(kinds) if kind in ("number", "stamp")]
    blank = [""] * len(kinds)

    def labels(row: Sequence[str]) -> list[str]:
        return [row[n] for n in valued if row[n]]

    def is_header(row: Sequence[str]) -> bool:  # A title fills only its first cell.
        if any(kind_of(cell, decimal) == "number" and not cell.isdigit() for cell in labels(row)):
            return False
        return len(labels(row)) >= min(2, len(valued)) or (not row[0] and bool(labels(row)))

    rows = [[row[0].lstrip("#% "), *row[1:]] for row in above]
    units = blank
    if len(rows) > 1 and is_header(rows[-2]) and (last := labels(rows[-1])):
        timed = says_time(rows[-2][valued[0]]) and is_unit(rows[-1][valued[0]] or "?")
        if timed or all(map(is_unit, last)):
            units = [unit.strip("()[] ") for unit in rows.pop()]
    headers = [row for row in reversed(rows) if is_header(row)]
    if not headers:
        return blank, units
    # Any other row must fit exactly: in `Legend, a, b` the names stand one column too far right.
    all_words = all(kind_of(cell, decimal) == "text" for cell in labels(headers[0]))
    fits = all(bool(headers[0][n]) == (kind != "empty") for n, kind in enumerate(kinds) if n)
    if not (fits or (all_words and headers[0] is rows[-1])):
        return blank, units

    # Columns headed alike take their names from the nearest row that tells them apart.
    names = list(headers[0])
    alike = [n for n in valued if names[n] and labels(names).count(names[n]) > 1]
    for row in headers[1:]:
        if len({row[n] for n in alike if kind_of(row[n], decimal) == "text"}) == len(alike):
            return [row[n] if n in alike else name for n, name in enumerate(names)], units
    return names, units
