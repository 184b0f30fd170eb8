"""Read the wanted columns of tables in any container. The content decides, not the file's name."""

import os
import re
import unicodedata
from collections.abc import Iterator, Sequence
from itertools import chain, islice
from pathlib import Path

import pandas as pd

from listlab.config.data import Layout
from listlab.data.formats import limits
from listlab.data.formats.cells import TABLE_STEP, Cells
from listlab.data.formats.delimited import HEADER_LINES, read_delimited
from listlab.data.formats.files import File, unpack
from listlab.data.formats.header import Wanted, words
from listlab.data.formats.records import json_lines, load, read_records
from listlab.data.formats.typed import MAGIC, read_frame, read_parquet
from listlab.data.formats.workbook import SIGNATURES, read_workbook
from listlab.errors import UserError

Tables = Sequence[Path | pd.DataFrame]


def _read_text(file: File, wanted: Wanted, layout: Layout) -> Cells | None:
    lines = file.lines(layout.encoding)
    head = list(islice(lines, HEADER_LINES))
    start = "".join(line[:100] for line in head).lstrip()
    if re.match(r"\[\s*\{", start):
        rows = load(file, layout.encoding)
        return read_records(file, lambda: enumerate(rows, 1), wanted, "row")
    if re.match(r'\{\s*["}]', start):
        return read_records(file, lambda: json_lines(file, layout.encoding), wanted, "line")
    return read_delimited(file, chain(head, lines), wanted, layout) if start else None


def _tables(file: File, wanted: Wanted, layout: Layout) -> Iterator[tuple[str, Cells]]:
    """Each with its path, without the file's endings, and with its sheet."""
    path = re.sub(r"(\.\w{1,8})?(\.gz)?$", "", str(file.path.absolute() / file.member), count=1)
    with file.open() as stream:
        signature = stream.read(4)
    if signature in SIGNATURES:
        for sheet, cells in read_workbook(file, wanted, layout):
            yield f"{path}/{sheet}".rstrip("/"), cells
    elif signature == MAGIC:
        yield path, read_parquet(file, wanted)
    elif text := _read_text(file, wanted, layout):
        yield path, text


def _columns(cells: Cells) -> dict[str, object]:
    frame, found = cells.frame, cells.found
    return {key: ([*map(words, found.names(key))], frame[key].dtype.kind) for key in frame}


def read_named(paths: Tables, wanted: Wanted, layout: Layout) -> tuple[Cells, list[str]]:
    """The rows of all the tables, which must agree in their columns, and each table's own name."""
    if isinstance(paths[0], pd.DataFrame):
        return read_frame(paths[0], wanted), ["list"]
    tables, count = [], 0
    for file in unpack([path for path in paths if isinstance(path, Path)]):
        for path, cells in _tables(file, wanted, layout):
            tables.append((path, cells))
            limits.check_count(file, count := count + len(cells.frame), limits.MAX_ROWS, "rows")
    if not tables:
        raise UserError(f"{paths[0]} is empty; check the dataset's `path`.")
    first, frames = tables[0][1], []
    for number, (_, cells) in enumerate(tables):
        ours, theirs = _columns(first), _columns(cells)
        if odd := [key for key in ours | theirs if ours.get(key) != theirs.get(key)]:
            raise UserError(
                f"{first.name} and {cells.name} differ in their column for '{odd[0]}'; read only "
                "tables of one kind, or settle it under `columns`."
            )
        frames.append(cells.frame.set_axis(cells.frame.index + number * TABLE_STEP))
    shared = os.path.commonpath([Path(path).parent for path, _ in tables])
    names = [unicodedata.normalize("NFC", os.path.relpath(path, shared)) for path, _ in tables]
    return Cells([cells.tables[0] for _, cells in tables], pd.concat(frames), first.found), names


def read_columns(path: Path | pd.DataFrame, wanted: Wanted, layout: Layout) -> Cells:
    return read_named([path], wanted, layout)[0]
