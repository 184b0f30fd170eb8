"""A split as a folder of Parquet files, and the rows that it is made from."""

from collections.abc import Iterable
from functools import cache
from pathlib import Path

import pyarrow as pa

from listlab import storage
from listlab.data.raw import Raw
from listlab.data.split import ID_MAPS, QUERIES, Split
from listlab.data.splitting import PARTS
from listlab.store.migrations import migrate_split

_RAW_TABLES = ("rows", "items", "lists")


def save_raw(folder: Path, raw: Raw) -> None:
    for name in _RAW_TABLES:
        storage.write_frame(folder / f"{name}.parquet", getattr(raw, name))
    notes = {"dropped": raw.dropped, "catalogue": raw.catalogue, "about": raw.about}
    storage.write_json(folder / "notes.json", notes)


def load_raw(folder: Path) -> Raw:
    tables = {name: storage.read_frame(folder / f"{name}.parquet") for name in _RAW_TABLES}
    return Raw(**tables, **storage.read_json(folder / "notes.json"))


def save_split(
    folder: Path, split: Split, tables: Iterable[str] = PARTS + ID_MAPS + QUERIES
) -> None:
    for name in (*tables, *split.optional_tables):
        storage.write_frame(folder / f"{name}.parquet", split.table(name))
    storage.write_json(folder / "stats.json", split.stats)


def load_split(folder: Path) -> Split:
    @cache
    def table(name: str) -> pa.Table:
        return storage.read_arrow(folder / f"{name}.parquet")

    version, stats = storage.read_versioned(folder / "stats.json")
    split = Split(table, stats)
    migrate_split(version, split)
    return split
