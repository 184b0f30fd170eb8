"""JSON: whole documents, and tables with an object for each row."""

import json
import re
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache
from itertools import islice
from typing import Any

from listlab.data.formats import limits
from listlab.data.formats.cells import Cells, Collector
from listlab.data.formats.files import File
from listlab.data.formats.header import Wanted, words
from listlab.data.raw import FEATURE
from listlab.errors import UserError

# Numbers stay text, so that an id keeps its spelling and all its digits. NaN is a missing value.
_DECODER = json.JSONDecoder(parse_int=str, parse_float=str, parse_constant=lambda _: None)
Records = Iterable[tuple[int, Any]]


def load(file: File, encoding: str) -> Any:
    """Numbers come back as text."""
    pieces, size = [], 0
    for piece in file.text(encoding):
        pieces.append(piece)
        limits.check_count(
            file, size := size + len(piece), limits.MAX_DOCUMENT, "characters of JSON"
        )
    try:
        return _DECODER.decode("".join(pieces))
    except json.JSONDecodeError as error:
        raise UserError(
            f"{file} is not valid JSON at line {error.lineno}, column {error.colno}; "
            "download it again, or check the dataset's `format`."
        ) from None
    except RecursionError:
        raise UserError(f"{file} is nested too deeply; check the dataset's `format`.") from None


def json_lines(file: File, encoding: str) -> Iterator[tuple[int, Any]]:
    for number, line in enumerate(file.lines(encoding), 1):
        try:
            yield from [(number, _DECODER.decode(line))] if line.strip() else []
        except (ValueError, RecursionError):
            yield number, None


def lists_by_key(file: File, encoding: str) -> dict[str, list[Any]] | None:
    """The file's content, if it is one JSON object with a list under every key."""
    try:
        if not re.match(r'\s*\{\s*"[^"]*"\s*:\s*\[', next(file.text(encoding), "")):
            return None
        document: dict[str, list[Any]] = load(file, encoding)
    except UserError:  # another kind of table, whose own reader reports any true fault
        return None
    return document if all(isinstance(value, list) for value in document.values()) else None


def read_records(
    file: File, records: Callable[[], Records], wanted: Wanted, unit: str, known: Iterable[str] = ()
) -> Cells:
    """The header is the keys of the first records, and any that are `known` to come later."""

    def checked() -> Iterator[tuple[int, dict[str, Any]]]:
        for number, record in records():
            if not isinstance(record, dict):
                raise UserError(
                    f"{file}, {unit} {number} is not one whole JSON object; write one object per "
                    "line, or set the dataset's `format`."
                )
            yield number, record

    keys = [*(key for _, record in islice(checked(), 1000) for key in record), *known]
    header = {words(key): key for key in keys}
    found = wanted.find(file, list(header.values()))
    nested = [at for key, ats in found.places.items() if key.startswith(FEATURE) for at in ats]
    collector, used = Collector(file, found, unit), found.used

    @lru_cache(maxsize=1024)
    def spellings(names: tuple[str, ...]) -> list[str | None] | None:
        """This record's key for each place; None if it has a new key that fills a role."""
        own = {words(name): name for name in names}
        new = [name for key, name in own.items() if key not in header]
        if new and wanted.find(file, [*header.values(), *new]).places != found.places:
            return None
        return [own.get(key) if at in used else None for at, key in enumerate(header)]

    for number, record in checked():
        if (names := spellings(tuple(record))) is None:
            return read_records(file, records, wanted, unit, [*known, *record])
        row = ["" if name is None or record[name] is None else record[name] for name in names]
        for at in used:
            if isinstance(row[at], bool) or (isinstance(row[at], list) and at in nested):
                row[at] = json.dumps(row[at], ensure_ascii=False)
            elif isinstance(row[at], list | dict):
                raise UserError(
                    f"{file}, {unit} {number} has a value that is neither text nor a number; "
                    "write one object for each item, with plain values."
                )
        if any(record.values()):
            collector.add([number], [row])
    return collector.finish()
