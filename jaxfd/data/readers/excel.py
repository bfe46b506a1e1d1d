"""Excel workbooks, through calamine. Each sheet with numbers is a table."""

import datetime
import re
import zipfile
from collections.abc import Iterator, Sequence
from pathlib import Path

import pandas as pd
from python_calamine import CalamineWorkbook, SheetTypeEnum

from jaxfd.data.readers.channel import Channel
from jaxfd.data.readers.layout import HEAD_ROWS, Layout, Rows, find_layout, unread
from jaxfd.data.readers.limits import MAX_CELLS, check_archive, check_count
from jaxfd.data.readers.table import table_variables
from jaxfd.data.readers.variables import Variable, to_channels

_Cells = Sequence[Sequence[object]]


def read_channels(path: Path) -> list[Channel]:
    tables = []
    for name, first_row, cells in _sheets(path):
        # Only numbers that were typed as text can have a decimal comma.
        typed = [[cell.strip() for cell in row if type(cell) is str] for row in cells[:HEAD_ROWS]]
        decimal = "," if unread(typed, ",") < unread(typed, ".") else "."
        head = _as_text(cells[:HEAD_ROWS], decimal)
        if layout := find_layout(head, decimal):
            tables.append((name, first_row, cells, head, layout, decimal))
    return to_channels(
        variable for table in tables for variable in _variables(*table, named=len(tables) > 1)
    )


def read_cells(path: Path) -> list[list[str]]:
    sheets = (_as_text(cells) for _, _, cells in _sheets(path))
    return next((rows for rows in sheets if any(map(any, rows))), [])


def _sheets(path: Path) -> Iterator[tuple[str, int, _Cells]]:
    """Yields each sheet's name, the number of its first filled row, and its cells from there."""
    with zipfile.ZipFile(path) as archive:
        check_archive(archive)
        check_count(sum(_areas(archive)), MAX_CELLS, "cells")
    with CalamineWorkbook.from_path(path) as workbook:
        for about in workbook.sheets_metadata:
            if about.typ == SheetTypeEnum.WorkSheet:
                sheet = workbook.get_sheet_by_name(about.name, load_merged_cells=False)
                yield about.name, (sheet.start or (0, 0))[0] + 1, sheet.to_python()


def _areas(archive: zipfile.ZipFile) -> Iterator[int]:
    """Yields the cells that each sheet says it spans. Empty ones take memory too."""
    for name in archive.namelist():
        with archive.open(name) as member:
            extent = re.search(rb'dimension ref="\w+:([A-Z]{1,3})(\d+)"', member.read(4096))
        if extent:
            columns = sum((letter - 64) * 26**n for n, letter in enumerate(extent[1][::-1]))
            yield columns * int(extent[2])


def _as_text(cells: _Cells, decimal: str = ".") -> list[list[str]]:
    def text(cell: object) -> str:
        if type(cell) is float:
            return str(cell).removesuffix(".0").replace(".", decimal)
        # A timestamp at midnight arrives as a date.
        return f"{cell} 00:00:00" if type(cell) is datetime.date else str(cell).strip()

    return [list(map(text, row)) for row in cells]


def _variables(
    sheet: str, first_row: int, cells: _Cells, head: Rows, layout: Layout, decimal: str, named: bool
) -> Iterator[Variable]:
    def place(row: int) -> str:
        return f"row {first_row + layout.start + row:,} of sheet {sheet!r}"

    body = pd.DataFrame(cells[layout.start :])
    if any(dtype.kind not in "iuf" for dtype in body.dtypes):
        body = body.astype(object).mask(body == "").dropna(how="all").infer_objects()
    return table_variables(body, head, layout, decimal, place, (sheet,) if named else ())
