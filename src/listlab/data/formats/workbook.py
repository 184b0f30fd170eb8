"""Excel and OpenDocument workbooks. Each sheet is a table."""

import io
import re
import zipfile
from collections.abc import Iterator
from typing import Any

from listlab.config.data import Layout
from listlab.data.formats import limits
from listlab.data.formats.cells import Cells
from listlab.data.formats.delimited import HEADER_LINES, find_header, from_rows
from listlab.data.formats.files import ZIP, File
from listlab.data.formats.header import Wanted
from listlab.errors import UserError, suggest

SIGNATURES = (*ZIP, b"\xd0\xcf\x11\xe0")


def _check_size(file: File, archive: zipfile.ZipFile) -> None:
    """A sheet is loaded as a full grid, with a copy of a shared text in each cell that uses it."""
    stated = sum(entry.file_size for entry in archive.infolist())
    limits.check_count(file, stated, limits.MAX_DOCUMENT, "bytes")
    file.budget.spend(file, stated)
    parts = [archive.read(name) for name in archive.namelist() if name.endswith(".xml")]
    lengths = [len(one) for part in parts for one in re.split(rb"<(?:\w+:)?si\b", part)[1:]]
    for part in parts:
        if places := re.findall(rb"""\sr=["']([A-Za-z]+)([0-9]{1,10})""", part):
            letters = max({column.upper() for column, _ in places}, key=lambda c: (len(c), c))
            width = sum((letter - 64) * 26**n for n, letter in enumerate(letters[::-1]))
            cells = width * max(int(row) for _, row in places)
            limits.check_count(file, cells, limits.MAX_CELLS, "cells in a sheet")
        shared = map(int, re.findall(rb"""\st=["']s["'][^>]*>\s*<(?:\w+:)?v>([0-9]{1,9})""", part))
        file.budget.spend(file, sum(lengths[number] for number in shared if number < len(lengths)))


def _text(value: Any) -> str:
    """A sheet holds every number as a float, ids included."""
    is_exact = isinstance(value, float) and value.is_integer() and abs(value) < 2**53
    return str(int(value) if is_exact else value)


def read_workbook(file: File, wanted: Wanted, layout: Layout) -> Iterator[tuple[str, Cells]]:
    """Each sheet's cells, with its name where there are several."""
    import python_calamine as calamine

    content = io.BytesIO(b"".join(file.chunks()))
    try:
        if content.getvalue().startswith(ZIP):
            _check_size(file, zipfile.ZipFile(content))
        content.seek(0)
        book = calamine.CalamineWorkbook.from_filelike(content)
        if layout.sheet not in (None, *book.sheet_names):
            raise UserError(
                f"{file} has no such sheet; {suggest(layout.sheet or '', book.sheet_names)}"
            )
        visible = calamine.SheetVisibleEnum.Visible
        names = [one.name for one in book.sheets_metadata if one.visible == visible]
        names = [layout.sheet] if layout.sheet else names
        sheets = [book.get_sheet_by_name(name, load_merged_cells=False) for name in names]
    except (calamine.CalamineError, zipfile.BadZipFile):
        raise UserError(
            f"{file} is no workbook that can be opened; save it as .xlsx or CSV."
        ) from None
    sheets = [sheet for sheet in sheets if sheet.height]
    for sheet in sheets:
        rows = [list(map(_text, row)) for row in sheet.to_python(skip_empty_area=False)]
        place = find_header(rows[:HEADER_LINES], wanted, layout)[1]
        above, label = place + layout.header, sheet.name * (len(sheets) > 1)
        name = f"{file}, in the sheet {label!r} (`sheet` chooses one)" if label else file
        batch = range(above + 1, len(rows) + 1), rows[above:]
        yield label, from_rows(name, rows[place], iter([batch]), wanted, layout, "row")
