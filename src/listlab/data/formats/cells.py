"""Columns of text that remember where in which file each row stood."""

import unicodedata
from array import array
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from operator import itemgetter

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from listlab.data.formats import limits
from listlab.errors import UserError

_PENDING_ROWS = 3_000
TEXT = pa.large_string()
# A row's index is its line plus this much for each table before its own.
TABLE_STEP = 2**32
ID_KEYS = ("user", "list", "item")
# How exports keep an id from Excel's changes.
EXCEL_TEXT = r'^="([^"]*)"$'
# How a float with too few digits for a long id is printed, by Excel, pandas or Arrow.
_ROUNDED_NUMBER = r"^-?[0-9](\.[0-9]+)?[eE]\+0?(1[1-9]|[2-9][0-9])$|^-?(9|[0-9]{2,})[0-9]{15}\.0$"


def get_exact_integer_limit(float_type: type[np.floating]) -> int:
    """From this magnitude on, one value of `float_type` stands for several integers."""
    return int(2 ** (np.finfo(float_type).nmant + 1))


def shown(value: str) -> str:
    """A value from a file, made short and safe to print on one line."""
    return repr(value if len(value) <= 60 else value[:57] + "...")


@dataclass(frozen=True)
class Found:
    """A table's header, and the places in it that fill each key."""

    header: Sequence[str]
    places: dict[str, tuple[int, ...]]

    @property
    def used(self) -> list[int]:
        return sorted({place for places in self.places.values() for place in places})

    @property
    def id_indices(self) -> list[int]:
        """The columns that hold ids."""
        return [index for key in ID_KEYS for index in self.places.get(key, ())]

    def names(self, key: str) -> list[str]:
        return [self.header[place].strip() for place in self.places[key]]


@dataclass(frozen=True)
class Cells:
    """`frame` has a column for each key, and an empty cell is "".

    All columns are text, except a `time` that Parquet or pandas has typed: that is float seconds.
    """

    # What messages call each table, and its rows.
    tables: list[tuple[str, str]]
    frame: pd.DataFrame
    found: Found = field(default_factory=lambda: Found((), {}))

    @property
    def name(self) -> str:
        return self.tables[0][0]

    def error(self, index: int, problem: str) -> UserError:
        name, unit = self.tables[index // TABLE_STEP]
        return UserError(f"{name}, {unit} {index % TABLE_STEP} {problem}")

    def refuse(self, bad: np.ndarray | pd.Series, key: str, problem: str) -> None:
        """Stop at the first `bad` row, with its value in place of the {} in `problem`."""
        if bad.any():
            values = self.frame[key][np.asarray(bad)]
            raise self.error(values.index[0], problem.replace("{}", shown(values.iloc[0]), 1))


def _clean(column: pa.ChunkedArray) -> pa.ChunkedArray:
    column = pc.fill_null(column, "")
    # Piece by piece, so that a column with nothing to trim is never held twice.
    pairs = ((chunk, pc.utf8_trim_whitespace(chunk)) for chunk in column.chunks)
    column = pa.chunked_array([old if old == new else new for old, new in pairs], TEXT)
    if pc.any(pc.starts_with(column, '="')).as_py():
        column = pc.replace_substring_regex(column, EXCEL_TEXT, r"\1")
    if pc.all(pc.string_is_ascii(column), min_count=0).as_py():
        return column
    distinct = pc.unique(column)
    composed = pa.array([unicodedata.normalize("NFC", one) for one in distinct.to_pylist()], TEXT)
    return column if composed == distinct else composed.take(pc.index_in(column, distinct))


def _joined(key: str, parts: list[pa.ChunkedArray]) -> pa.ChunkedArray:
    """Different parts give different ids, since a bar within one is doubled. An id needs all."""
    if len(parts) == 1:
        return parts[0]
    if key not in ID_KEYS:
        between = pa.scalar(" " if key == "time" else " - ", TEXT)
        return pc.utf8_trim(pc.binary_join_element_wise(*parts, between), " -")
    escaped = [pc.replace_substring(part, "|", "||") for part in parts[:-1]]
    whole = pc.binary_join_element_wise(*escaped, parts[-1], pa.scalar(" | ", TEXT))
    shortest = pc.min_element_wise(*map(pc.binary_length, parts))
    return pc.if_else(pc.equal(shortest, 0), "", whole)


def refuse_rounded_ids(
    name: object,
    column: pa.ChunkedArray,
    is_rounded: pa.ChunkedArray,
    numbers: np.ndarray,
    unit: str,
) -> None:
    """Stop at the first id in `column` that `is_rounded`. `numbers` holds each row's line."""
    if (row := pc.index(is_rounded, True).as_py()) >= 0:
        raise UserError(
            f"{name}, {unit} {numbers[row]} has the id {column[row].as_py()}, a float too large to "
            "hold all its digits, so different ids may have merged; keep that column as text or "
            "integers from its source on."
        )


def make_cells(
    name: object,
    found: Found,
    columns: Mapping[int, pa.ChunkedArray],
    numbers: np.ndarray,
    unit: str,
) -> Cells:
    """`columns` holds the text at each place that is used."""
    for column in columns.values():
        # Bytes are quicker to count than characters, and are never fewer.
        if (pc.max(pc.binary_length(column)).as_py() or 0) <= limits.MAX_FIELD:
            continue
        row = pc.index(pc.greater(pc.utf8_length(column), limits.MAX_FIELD), True).as_py()
        if row >= 0:
            raise UserError(
                f"{name}, {unit} {numbers[row]} has a field longer than the limit of "
                f"{limits.MAX_FIELD:,} characters; shorten it."
            )
    clean = {place: _clean(column) for place, column in columns.items()}
    for index in found.id_indices:
        ids = clean[index]
        # The pattern takes three times as long as this search for its parts.
        if pc.any(pc.or_(pc.match_substring(ids, "+"), pc.ends_with(ids, ".0"))).as_py():
            is_rounded = pc.match_substring_regex(ids, _ROUNDED_NUMBER)
            refuse_rounded_ids(name, ids, is_rounded, numbers, unit)
    keyed = {
        key: _joined(key, [clean[at] for at in places]) for key, places in found.places.items()
    }
    return Cells([(str(name), unit)], pa.table(keyed).to_pandas().set_axis(numbers), found)


def _to_arrow(values: list[str]) -> pa.Array:
    """Joining and splitting again is three times quicker, unless a value holds the joint."""
    parts = pc.split_pattern(pa.array(["\0".join(values)], TEXT), "\0").flatten()
    return parts if len(parts) == len(values) else pa.array(values, TEXT)


class Collector:
    """Gathers rows in Arrow chunks: as Python strings they would take several times the memory."""

    def __init__(self, name: object, found: Found | Sequence[str], unit: str = "line") -> None:
        """In place of what was `found`, a format may give its keys, in its rows' order."""
        if not isinstance(found, Found):
            found = Found((), {key: (place,) for place, key in enumerate(found)})
        self._name, self._found, self._unit = name, found, unit
        self._chunks: dict[int, list[pa.Array]] = {place: [] for place in found.used}
        self._pending: dict[int, list[str]] = {place: [] for place in found.used}
        self._numbers, self._flushed = array("q"), 0

    def add(self, numbers: Iterable[int], rows: Sequence[Sequence[str]]) -> None:
        self._numbers.extend(numbers)
        for place, values in self._pending.items():
            values += map(itemgetter(place), rows)
        if len(self._numbers) - self._flushed >= _PENDING_ROWS:
            self._flush()

    def _flush(self) -> None:
        self._flushed = len(self._numbers)
        limits.check_count(self._name, self._flushed, limits.MAX_ROWS, "rows")
        for place, values in self._pending.items():
            try:
                self._chunks[place].append(_to_arrow(values))
            except UnicodeEncodeError as error:
                value = error.object[: error.end].rpartition("\0")[2]
                raise UserError(
                    f"{self._name} has half of a Unicode character in {shown(value)}; correct that "
                    "value."
                ) from None
            values.clear()

    def finish(self) -> Cells:
        self._flush()
        columns = {at: pa.chunked_array(self._chunks.pop(at)) for at in self._found.used}
        return make_cells(self._name, self._found, columns, np.asarray(self._numbers), self._unit)
