"""Parquet files and DataFrames, as the text that a CSV of the same rows would hold."""

import json

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from listlab.data.formats import limits
from listlab.data.formats.cells import (
    TEXT,
    Cells,
    Found,
    get_exact_integer_limit,
    make_cells,
    refuse_rounded_ids,
    shown,
)
from listlab.data.formats.files import File
from listlab.data.formats.header import Wanted
from listlab.data.raw import FEATURE
from listlab.errors import UserError

MAGIC = b"PAR1"


def _text(column: pa.ChunkedArray, may_nest: bool) -> pa.ChunkedArray:
    if may_nest and pa.types.is_nested(column.type):
        values = column.to_pylist()
        texts = [json.dumps(one, ensure_ascii=False, default=str) if one else "" for one in values]
        return pa.chunked_array([texts], TEXT)
    if isinstance(column.type, pa.UuidType):
        return pa.chunked_array([[value and str(value) for value in column.to_pylist()]], TEXT)
    if not pa.types.is_floating(column.type):
        return column.cast(TEXT)
    # One missing value turns a pandas column of integer ids into floats.
    column = pc.if_else(pc.is_nan(column), None, column).cast(pa.float64())
    whole = pc.and_(pc.equal(pc.floor(column), column), pc.less(pc.abs(column), 2.0**63))
    integers = pc.if_else(whole, column, None).cast(pa.int64(), safe=False)
    return pc.coalesce(integers.cast(TEXT), column.cast(TEXT))


def _cells(name: object, found: Found, columns: dict[int, pa.ChunkedArray]) -> Cells:
    features = [
        at for key, places in found.places.items() if key.startswith(FEATURE) for at in places
    ]
    count, texts, seconds = len(columns[found.used[0]]), {}, None
    numbers = np.arange(1, count + 1)
    for place, column in columns.items():
        if place in found.id_indices and pa.types.is_floating(column.type):
            limit = float(get_exact_integer_limit(column.type.to_pandas_dtype()))
            is_rounded = pc.greater_equal(pc.abs(column.cast(pa.float64())), limit)
            refuse_rounded_ids(name, column, is_rounded, numbers, "row")
        is_moment = pa.types.is_timestamp(column.type) or pa.types.is_date(column.type)
        if found.places.get("time") == (place,) and is_moment:
            seconds = (column.to_numpy() - np.datetime64(0, "s")) / np.timedelta64(1, "s")
            column = pa.chunked_array([pa.nulls(count)])
        try:
            texts[place] = _text(column, place in features)
        except pa.ArrowException:
            raise UserError(
                f"{name} holds {shown(str(column.type))} in the column "
                f"{shown(found.header[place])}; store one row for each item, with text or numbers."
            ) from None
    cells = make_cells(name, found, texts, numbers, "row")
    if seconds is not None:
        cells.frame["time"] = seconds
    return cells


def _expanded_size(chunk: pa.Array) -> int:
    if hasattr(chunk, "offsets") and hasattr(chunk, "values"):  # lists
        return _expanded_size(chunk.values)
    if pa.types.is_dictionary(chunk.type):
        lengths = pc.binary_length(chunk.dictionary.cast(TEXT))
        return pc.sum(lengths.take(chunk.indices)).as_py() or 0
    return chunk.nbytes


def read_parquet(file: File, wanted: Wanted) -> Cells:
    # The index of a Parquet file is at its end, so a packed one is unpacked first.
    with file.path.open("rb") as stream:
        is_plain = stream.read(len(MAGIC)) == MAGIC
    source = file.path if is_plain else pa.BufferReader(b"".join(file.chunks()))
    try:
        metadata = pq.read_metadata(source)
        limits.check_count(file, metadata.num_rows, limits.MAX_ROWS, "rows")
        stated = sum(metadata.row_group(n).total_byte_size for n in range(metadata.num_row_groups))
        file.budget.check(file, max(stated, 8 * metadata.num_rows))
        found = wanted.find(file, metadata.schema.to_arrow_schema().names)
        # Repeated text is stored once, so it is measured before it is spelt out for every row.
        stored = pq.ParquetFile(source, read_dictionary=list(range(metadata.num_columns)))
        table = stored.read([found.header[place] for place in found.used], use_threads=False)
    except (pa.ArrowException, OSError):
        raise UserError(f"{file} is a damaged Parquet file; write or copy it again.") from None
    file.budget.spend(file, sum(_expanded_size(one) for column in table for one in column.chunks))
    return _cells(file, found, {place: table[found.header[place]] for place in found.used})


def _arrow(column: pd.Series) -> pa.ChunkedArray:
    if isinstance(column.dtype, pd.CategoricalDtype) and column.dtype.categories.dtype == object:
        column = column.astype(object)  # Arrow has no dictionary of UUIDs
    try:
        values = pa.array(column, from_pandas=True)
    except (pa.ArrowException, OverflowError):  # a mix of types, such as text and numbers
        values = pa.array(column.map(str, na_action="ignore"), from_pandas=True)
    values = pa.chunked_array([values]) if isinstance(values, pa.Array) else values
    return values.cast(values.type.value_type) if pa.types.is_dictionary(values.type) else values


def read_frame(frame: pd.DataFrame, wanted: Wanted) -> Cells:
    if len(frame) == 0:
        raise UserError("The DataFrame has no rows; give it one row for each item of each list.")
    # A named level of the index is a column that `set_index` or `groupby` has moved.
    names = enumerate(frame.index.names)
    levels = [level for level, name in names if name is not None and name not in frame.columns]
    moved = [frame.index.get_level_values(level).to_frame(index=False) for level in levels]
    frame = pd.concat([*moved, frame.reset_index(drop=True)], axis=1)
    found = wanted.find("The DataFrame", [str(name) for name in frame.columns])
    return _cells("The DataFrame", found, {at: _arrow(frame.iloc[:, at]) for at in found.used})
