"""Tables that come as rows of text: with a separator between fields, or from a sheet.

The csv module does the parsing. The parsers of pandas and Arrow are faster, but they cannot tell
the line of a row, and Arrow's lets an unclosed quote swallow the rest of the file.
"""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain, islice
from operator import itemgetter
from typing import Any

from listlab.config.data import Layout
from listlab.data.formats import limits
from listlab.data.formats.cells import Cells, Collector, shown
from listlab.data.formats.header import Wanted
from listlab.data.formats.roles import is_sure
from listlab.errors import UserError

SEPARATORS = (",", ";", "\t", "|", "::")
HEADER_LINES = 100
# Rows held as Python lists. With more, the garbage collector would double the time.
CHUNK = 300
_QUOTES_FIX = (
    "enclose the whole value in double quotes and double those inside it, or set `quotes: false`."
)
Row = list[str]
Batch = tuple[Iterable[int], list[Row]]


def separator_of(layout: Layout) -> str | None:
    return {"\\t": "\t", "tab": "\t", "space": " "}.get(layout.separator or "", layout.separator)


def _filled(row: Row) -> int:
    return sum(bool(cell.strip()) for cell in row)


def find_header(rows: list[Row], wanted: Wanted, layout: Layout) -> tuple[int, int]:
    """The header's score and place: the first row with the most wanted names.

    If none has all that are needed, it is the first row of the usual width, to quote in the error.
    """
    best, place = 0, 0
    for at, row in enumerate(rows if layout.header else []):
        if best and at > place + 5:
            break
        # Some exports open with a table of one row about the list, and then an empty line.
        follows = at == place + 3 and not _filled(rows[at - 1]) and row != rows[place]
        if (score := wanted.score(row)) > best or (follows and score and score == best):
            best, place = score, at
    if best or not (widths := Counter(len(row) for row in rows if _filled(row))):
        return best, place
    usual = max(widths, key=lambda width: (widths[width], width))
    wide = (
        at for at, row in enumerate(rows) if len(row) == usual and _filled(row) > min(usual - 1, 1)
    )
    first = next(at for at, row in enumerate(rows) if _filled(row))
    return 0, next(wide, first) if layout.header else first


def from_rows(
    name: object, first: Row, batches: Iterator[Batch], wanted: Wanted, layout: Layout, unit: str
) -> Cells:
    """`first` is the header or, where there is none, the first row, which `batches` then holds."""
    header = first if layout.header else [str(number + 1) for number in range(len(first))]
    found = wanted.find(name, header)
    picked = [first[place].strip() for place in found.used]
    is_counting = first in ([str(n + start) for n in range(len(first))] for start in (0, 1))
    if layout.header and all(map(str.isdigit, picked)) and not is_counting:
        raise UserError(f"{name} seems to have no header; set `header: false` to count columns.")
    if not layout.header and any(is_sure("item", one) for one in picked):
        raise UserError(
            f"{name} opens with the header {shown(', '.join(first))}; set `header: true`."
        )
    width = max(place for place, cell in enumerate(header, 1) if cell.strip())
    collector, odd = Collector(name, found, unit), {"", header[0]}
    for numbers, rows in batches:
        if set(map(len, rows)) == {width} and odd.isdisjoint(map(itemgetter(0), rows)):
            collector.add(numbers, rows)
            continue
        for number, row in zip(numbers, rows, strict=True):
            if "".join(row[width:]).strip():
                raise UserError(
                    f"{name}, {unit} {number} has {len(row)} fields where the first has {width}; "
                    "name every column, and put double quotes around a value with the separator."
                )
            # The header comes again where files were joined end to end.
            if _filled(row) and not (layout.header and row[:width] == header[:width]):
                collector.add([number], [row + [""] * (width - len(row))])
    return collector.finish()


def _split(lines: Iterable[str], separator: str, layout: Layout) -> Iterator[Row]:
    if len(separator) > 1:
        return (line.rstrip("\n").split(separator) for line in lines)
    quoting: Any = csv.QUOTE_MINIMAL if layout.quotes else csv.QUOTE_NONE
    return csv.reader(
        lines, delimiter=separator, skipinitialspace=True, quoting=quoting, strict=True
    )


def _first_row(lines: list[str], separator: str, layout: Layout) -> Row:
    with suppress(csv.Error):
        return next(_split(lines, separator, layout), [])
    return []


def _swallows_rows(row: Row, separator: str) -> bool:
    """Whether a quoted value is cut by line breaks and separators exactly as rows would be."""
    for place, cell in enumerate(row):
        counts = [len(re.findall(f"{re.escape(separator)}(?! )", one)) for one in cell.split("\n")]
        if counts == [len(row) - 1 - place, *[len(row) - 1] * (len(counts) - 2), place]:
            return len(row) > 1
    return False


def _batches(
    name: object, lines: Iterator[str], separator: str, layout: Layout, done: int
) -> Iterator[Batch]:
    reader = _split(lines, separator, layout)
    start, error = done, None
    while not error:
        rows: list[Row] = []
        try:
            rows += islice(reader, CHUNK)
        except csv.Error as failure:
            error = failure
        if not (rows or error):
            return
        numbers: range | list[int] = range(done + 1, done + len(rows) + 1)
        if start + getattr(reader, "line_num", 0) > done + len(rows):  # some rows span lines
            numbers = []
            for row in rows:
                numbers.append(done + len(numbers) + 1)
                if breaks := "".join(row).count("\n"):
                    if _swallows_rows(row, separator):
                        raise UserError(
                            f"{name}, line {numbers[-1]} opens a quote that swallows rows; "
                            + _QUOTES_FIX
                        )
                    done += breaks
        done += len(rows)
        yield numbers, rows
    if "limit" in str(error):
        cause = f"an unclosed quote or a field over the limit of {limits.MAX_FIELD:,} characters"
        raise UserError(f"{name}, line {done + 1} has {cause}; close or shorten it.")
    raise UserError(
        f"{name}, line {done + 1} has a quote that is not closed at the end of its field; "
        + _QUOTES_FIX
    )


def read_delimited(name: object, lines: Iterator[str], wanted: Wanted, layout: Layout) -> Cells:
    head, given = list(islice(lines, HEADER_LINES)), separator_of(layout)
    present = [given] if given else [one for one in SEPARATORS if one in "".join(head)]
    readings = []
    for separator in present or [",", " "]:
        rows = [_first_row(head[at:], separator, layout) for at in range(len(head))]
        score, place = find_header(rows, wanted, layout)
        # Of two separators that serve, the right one cuts the most rows as it cuts the header.
        alike = sum(len(row) == len(rows[place]) > 1 for row in rows[place:])
        readings.append(((score, alike, _filled(rows[place])), separator, place, rows[place]))
    _, separator, place, first = max(readings, key=lambda reading: reading[0])
    above = place + layout.header * (1 + "".join(first).count("\n"))
    batches = _batches(name, chain(head[above:], lines), separator, layout, above)
    return from_rows(name, first or [head[place]], batches, wanted, layout, "line")
