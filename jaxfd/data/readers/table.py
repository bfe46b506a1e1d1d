"""Turns the cells of a table, from a text file or a sheet, into numbers and times."""

import contextlib
import re
from collections.abc import Callable, Iterator

import numpy as np
import pandas as pd

from jaxfd.data.readers.channel import Unreadable
from jaxfd.data.readers.layout import CLOCK, MISSING, Layout, Rows, kind_of
from jaxfd.data.readers.variables import Variable

_MAX_FOOTER = 50  # Rows.
_DAY = 86_400  # Seconds.


def table_variables(
    body: pd.DataFrame,
    head: Rows,
    layout: Layout,
    decimal: str,
    place: Callable[[int], str],
    group: tuple[str, ...] = (),
) -> Iterator[Variable]:
    """Yields the lines above a table, which may state its rate, and then its columns.

    Args:
        body: The rows from `layout.start` on. Empty cells, and only those, are NA.
        head: The first rows of the file, as text.
        layout: What `find_layout` made of `head`.
        decimal: The decimal mark of numbers that are still text.
        place: Words the position of the row with a given label in `body`, as in "line 7".
        group: The sheet.
    """
    for row in head[: layout.start]:
        yield Variable("", np.array("\t".join(row)), group)
    body = _without_footer(body, layout, decimal)
    columns = {
        n: _parse(body.iloc[:, n], kind, decimal, place)
        for n, kind in enumerate(layout.kinds)
        if kind in ("number", "stamp") or (kind == "empty" and body.dtypes.iloc[n].kind in "iuf")
    }
    columns = {n: column for n, column in columns.items() if not column[1].all()}
    unused = np.logical_and.reduce([empty for _, empty in columns.values()])
    if len(layout.kinds) > 1 and unused.any():  # A lone column's empty cell is a missing value.
        if layout.kinds[0] == "text":
            unused &= body.iloc[:, 0].isna().to_numpy()
        columns = {n: (v[~unused], empty[~unused]) for n, (v, empty) in columns.items()}
    for position, (n, (values, empty)) in enumerate(columns.items()):
        length = len(values) - int(empty[::-1].argmin()) if empty[-1] else len(values)
        if n and not layout.names[n] and empty.mean() > 0.9 and empty[0]:
            row = body.index[body.iloc[:, n].notna()][0]
            raise Unreadable(f"has more cells in {place(row)} than in the rows around it")
        yield Variable(layout.names[n], values[:length], group, layout.units[n] or None, position)


def _without_footer(body: pd.DataFrame, layout: Layout, decimal: str) -> pd.DataFrame:
    """Drops closing rows that begin with a word where the table has values, such as `Mean`."""
    if layout.kinds[0] == "text" or body.dtypes.iloc[0].kind in "iuf":
        return body
    end = len(body)
    for row in range(len(body) - 1, max(0, len(body) - _MAX_FOOTER), -1):
        cell = "" if pd.isna(body.iat[row, 0]) else str(body.iat[row, 0]).strip()
        if kind_of(cell, decimal) == "text" and not re.match(r"[-+.,]?\d", cell):
            end = row
        elif cell:
            break
    return body.iloc[:end]


def _parse(
    cells: pd.Series, kind: str, decimal: str, place: Callable[[int], str]
) -> tuple[np.ndarray, np.ndarray]:
    """Returns a column's values and where it is empty, both [rows]."""
    if cells.dtype.kind in "iuf":
        return cells.to_numpy(), cells.isna().to_numpy()
    if cells.dtype.kind == "M":
        return cells.to_numpy("datetime64[ns]"), cells.isna().to_numpy()
    if kind == "number":
        with contextlib.suppress(ValueError, TypeError):  # Quick where the only text is NaN.
            return cells.to_numpy(object).astype(float), cells.isna().to_numpy()
    text = cells.astype("string").fillna("").str.strip()
    empty = (text == "").to_numpy(bool)
    values = _times(text) if kind == "stamp" else _numbers(text, decimal)
    failed = text[np.isnan(values) & ~empty]
    if len(wrong := failed[~failed.str.fullmatch(MISSING, case=False)]):
        what = "time" if kind == "stamp" else "number"
        raise Unreadable(
            f"has {wrong.iloc[0][:40]!r} in {place(wrong.index[0])}, where a plain {what} should be"
        )
    return values, empty


def _numbers(text: pd.Series, decimal: str) -> np.ndarray:
    text = text.str.replace("\u2212", "-").str.replace(decimal, ".")
    return pd.to_numeric(text, errors="coerce").to_numpy(float, na_value=np.nan)


def _times(text: pd.Series) -> np.ndarray:
    """Parses timestamps. Dates other than ISO's are ambiguous, so there only the clock counts."""
    if re.match(r"\d{4}-\d\d-\d\d([ T]\d\d:[\d:.]+(Z|[-+][\d:]+)?)?$", text.iloc[0]):
        stamps = pd.to_datetime(text, format="ISO8601", utc=True, errors="coerce")
        return stamps.to_numpy("datetime64[ns]")
    parts = text.str.replace(",", ".").str.extract(CLOCK).astype(float)
    seconds = (parts[0].fillna(0) * 3600 + parts[1] * 60 + parts[2]).to_numpy()
    midnights = np.cumsum(np.diff(seconds, prepend=seconds[0]) < 60 - _DAY)
    return pd.to_timedelta(seconds + _DAY * midnights, unit="s").to_numpy()
