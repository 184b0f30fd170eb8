"""Rows of (user, list, item), from a DataFrame, a file or a built-in dataset."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from importlib import import_module
from pathlib import Path
from typing import Any

import pandas as pd

from listlab.config.base import parse
from listlab.config.builtin import BUILTIN
from listlab.config.data import Source, SplitSettings
from listlab.data.definition import Definition, check_method, define
from listlab.data.download import fetch
from listlab.data.formats.cells import shown
from listlab.data.formats.registry import FORMATS
from listlab.data.items import describe_items
from listlab.data.raw import Raw
from listlab.data.split import Split, make_split
from listlab.data.subset import cut_down
from listlab.errors import UserError, suggest
from listlab.logs import logger

_FRAME_FORMATS = ("table", "user-item", "recbole")
# What messages call a dataset that has no name in a config.
_UNNAMED = "dataset"


def how_read(about: dict[str, Any]) -> list[tuple[str, str]]:
    """Which column filled which role, each feature's kind, and the columns that were not read."""
    lines = [
        (role, " + ".join(map(shown, names)) or "each file's name")
        for role, names in about.get("columns", {}).items()
    ]
    for role, names in about.get("item_table", {}).items():
        lines += [(f"{role} in the table of items", ", ".join(map(shown, names)))] * bool(names)
    if features := about.get("features"):
        lines.append(
            ("features", ", ".join(f"{shown(n)} ({kind})" for n, kind in features.items()))
        )
    if unread := about.get("unread_columns"):
        lines.append(("not read", ", ".join(map(shown, unread))))
    return lines


def read_rows(
    files: Sequence[Path | pd.DataFrame], item_file: Path | None, source: Source, name: str
) -> Raw:
    raw: Raw = import_module(FORMATS[source.format].reader).read(files, source)
    if raw.rows.empty:
        raise UserError(f"Dataset '{name}' has no rows; check its file.")
    describe_items(raw, item_file, source)
    notes = [f"{role}: {columns}" for role, columns in how_read(raw.about)]
    notes += [f"left out for {reason}: {count:,}" for reason, count in raw.dropped.items()]
    logger.info("; ".join([f"read {len(raw.rows):,} rows", *notes]))
    return raw


def fetched(definition: Definition, files: list[Path]) -> list[Path]:
    """`files`, once those of a built-in dataset that are missing have been downloaded."""
    for path in files:
        if not path.exists() and (download := definition.downloads.get(path)):
            fetch(download, path)
    return files


def _as_text(keys: dict[str, Any]) -> dict[str, Any]:
    return {
        key: os.fspath(value)
        if isinstance(value, os.PathLike)
        else _as_text(value)
        if isinstance(value, dict)
        else value
        for key, value in keys.items()
    }


@dataclass(frozen=True, eq=False, repr=False)
class Dataset:
    """Lists in memory, with repeats dropped and any subset taken.

    The keywords of each constructor are the keys of a dataset's entry in the config, such as
    `columns`, `format` and `subset`.
    """

    raw: Raw
    definition: Definition

    @classmethod
    def from_frame(cls, frame: pd.DataFrame, **keys: Any) -> "Dataset":
        """One row per item, in list order unless there is a `position` or `time` column."""
        if not isinstance(frame, pd.DataFrame):
            raise UserError(
                f"from_frame got a {type(frame).__name__}; give it a pandas DataFrame, or read a "
                "file with Dataset.read."
            )
        definition = define(_UNNAMED, _as_text(keys), in_memory=True)
        if definition.settings.format not in _FRAME_FORMATS:
            raise UserError(
                f"A DataFrame cannot have the format '{definition.settings.format}'; choose from "
                f"{', '.join(_FRAME_FORMATS)}."
            )
        return cls._read([frame], definition)

    @classmethod
    def read(cls, path: str | Path, **keys: Any) -> "Dataset":
        definition = define(_UNNAMED, _as_text({**keys, "path": path}))
        return cls._read(definition.files, definition)

    @classmethod
    def builtin(cls, name: str, raw_dir: str | Path = "resources/raw", **keys: Any) -> "Dataset":
        """Its files are read from `raw_dir`, and downloaded there if they are missing."""
        if name not in BUILTIN:
            raise UserError(f"Dataset '{name}' is not built in; {suggest(name, BUILTIN)}")
        definition = define(name, _as_text(keys), raw_dir)
        fetched(definition, [definition.item_file] if definition.item_file else [])
        return cls._read(fetched(definition, definition.files), definition)

    @classmethod
    def _read(cls, files: Sequence[Path | pd.DataFrame], definition: Definition) -> "Dataset":
        settings, name = definition.settings, definition.name
        raw = read_rows(files, definition.item_file, settings.source, name)
        return cls(cut_down(raw, settings.subset, name), definition)

    @property
    def rows(self) -> pd.DataFrame:
        """`user`, `list` and `item` as text, in list order."""
        return self.raw.rows

    def __repr__(self) -> str:
        return f"Dataset(rows={len(self.rows):,}, task={self.definition.task})"

    def split(self, **keys: Any) -> Split:
        """The keywords are the keys of `split` in the config, such as `method` and `seed`."""
        definition, whole = self.definition, self.definition.settings
        settings = parse(SplitSettings, whole.split.model_dump() | keys, "split")
        check_method(settings.method, definition.task, definition.name)
        split = make_split(self.raw, settings, definition.task, definition.name)
        used = replace(definition, settings=whole.model_copy(update={"split": settings}))
        return replace(split, definition=used)
