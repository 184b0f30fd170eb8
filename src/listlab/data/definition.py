"""Resolve a dataset's entry in the config into its settings and files. Nothing is read yet."""

import glob
import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import islice, takewhile
from pathlib import Path
from typing import Any

from listlab.config.base import merge, parse
from listlab.config.builtin import BUILTIN, SHA256
from listlab.config.data import DEFAULT_SELECT_BY, DatasetSettings, Source, Task
from listlab.data.download import Download
from listlab.data.formats import limits
from listlab.data.formats.registry import FORMATS
from listlab.errors import UserError, suggest


@dataclass(frozen=True)
class Definition:
    name: str
    settings: DatasetSettings
    builtin: bool = False
    files: list[Path] = field(default_factory=list)
    triple_files: list[Path] = field(default_factory=list)
    downloads: dict[Path, Download] = field(default_factory=dict)
    item_file: Path | None = None

    @property
    def task(self) -> Task:
        return FORMATS[self.settings.format].task

    @property
    def has_many_targets(self) -> bool:
        return self.settings.split.has_many_targets(self.task)

    def select_by(self, of_study: str | None) -> str:
        """The dataset's own criterion, else the study's, else its paper's, else the default."""
        if given := self.settings.select_by or of_study:
            if given.startswith("sampled/") and self.has_many_targets:
                raise UserError(
                    f"Dataset '{self.name}' has no sampled ranking, since its queries have many "
                    f"targets; set data.{self.name}.select_by to one such as {DEFAULT_SELECT_BY}."
                )
            return given
        published = self.builtin and not self.has_many_targets and BUILTIN[self.name].select_by
        return published or DEFAULT_SELECT_BY

    @property
    def table_names(self) -> list[str]:
        """The files' own names, where they may name the lists."""
        if len(self.files) < 2 and self.settings.columns.list is not None:
            return []
        shared = os.path.commonpath([file.absolute().parent for file in self.files] or [Path()])
        return [os.path.relpath(file, shared) for file in self.files]

    @property
    def has_features(self) -> bool:
        settings = self.settings
        return bool(settings.features or self.item_file or FORMATS[settings.format].has_features)

    @property
    def has_triples(self) -> bool:
        return bool(self.triple_files) or self.settings.is_synthetic

    @property
    def triple_source(self) -> Source:
        """A knowledge graph that the user names is a plain table, whatever format the rows have."""
        settings = self.settings
        return Source(encoding=settings.encoding) if settings.triples else settings.source


def check_method(method: str, task: Task, name: str) -> None:
    """List data asks for what comes next, so its held-out rows must be the last of their lists."""
    if task == "lists" and method not in ("leave-one-out", "tail", "time", "new-items"):
        raise UserError(
            f"Dataset '{name}' has the split method '{method}', which holds out items from "
            "anywhere in a list and so does not fit list data; choose leave-one-out, tail or "
            "time, or read the file as top-N data with `format: user-item`."
        )


def _settings(name: str, given: Mapping[str, Any]) -> DatasetSettings:
    chosen = str(given.get("format", "table"))
    if chosen not in FORMATS:
        raise UserError(
            f"Config key 'data.{name}.format' is '{chosen}'; {suggest(chosen, FORMATS)}"
        )
    kind = FORMATS[chosen]
    if kind.task == "top-n":
        # As in the thesis: a fifth for testing, and a fifth of the rest for validation.
        split = {"method": kind.method, "valid_share": 0.2, "test_share": 0.2, "refit": True}
        given = merge({"split": split}, given)
    settings = parse(DatasetSettings, given, f"data.{name}")
    check_method(settings.split.method, kind.task, name)
    unread = {"features", "min_rating", "sheet"} & {key for key in given if given[key]}
    if kind.module != "table" and unread:
        raise UserError(
            f"The format '{chosen}' has no columns to choose from; remove "
            f"data.{name}.{min(unread)}, or describe the items under `items`."
        )
    return settings


def _existing(name: str, key: str, value: str | None) -> Path:
    if value is None:
        raise UserError(f"Dataset '{name}' has no path; set data.{name}.{key}.")
    path = Path(value).expanduser()
    if not path.exists():
        raise UserError(
            f"The file '{path}' of dataset '{name}' does not exist (looked from {Path.cwd()}); "
            f"correct data.{name}.{key}."
        )
    return path


def _own_files(name: str, settings: DatasetSettings) -> tuple[list[Path], list[Path]]:
    """The files under a user's `path`: those with the rows, and those with a knowledge graph."""
    path, kind = Path(settings.path or "").expanduser(), FORMATS[settings.format]
    is_pattern = not path.exists() and glob.has_magic(str(path))
    if kind.slices and settings.path and (is_pattern or path.is_dir()):
        root = (
            Path(*takewhile(lambda part: not glob.has_magic(part), path.parts))
            if is_pattern
            else path
        )
        found = root.glob(str(path.relative_to(root))) if is_pattern else root.rglob(kind.slices)
        data = (one for one in found if limits.is_data(one.relative_to(root)) and one.is_file())
        if slices := limits.in_order(islice(data, limits.MAX_FILES + 1)):
            return slices, []
        like = "" if is_pattern or kind.slices == "*" else f" like {kind.slices}"
        raise UserError(f"'{path}' holds no data file{like}; correct data.{name}.path.")
    path = _existing(name, "path", settings.path)
    if not kind.files:
        if path.is_dir():
            raise UserError(f"'{path}' is a folder; set data.{name}.path to the file in it.")
        return [path], []
    rows, triples = (
        [sorted(path.glob(pattern)) for pattern in patterns]
        for patterns in (kind.files, kind.triple_files)
    )
    if any(len(found) != 1 for found in rows):
        raise UserError(
            f"'{path}' is not a folder with one {' and one '.join(kind.files)}; correct "
            f"data.{name}.path."
        )
    return [found[0] for found in rows], [found[0] for found in triples] if all(triples) else []


def define(
    name: str, given: Mapping[str, Any], raw_dir: str | Path = "", in_memory: bool = False
) -> Definition:
    """`given` is the user's entry. Rows that are `in_memory` need no file."""
    # With a path, the name is the user's own, and nothing of the built-in dataset applies.
    builtin = None if given.get("path") or in_memory else BUILTIN.get(name)
    settings = _settings(name, merge(builtin.definition if builtin else {}, given))
    files: list[Path] = []
    triple_files: list[Path] = []
    downloads, item_file = {}, None
    if builtin:
        folder = Path(raw_dir).expanduser() / builtin.folder
        files = [folder / file for file in builtin.files]
        triple_files = [folder / file for file in builtin.triple_files]
        published = files + triple_files
        if builtin.item_file and not builtin.items_optional:
            published.append(item_file := folder / builtin.item_file)
        elif builtin.item_file and (folder / builtin.item_file).exists():
            item_file = folder / builtin.item_file
        downloads = {
            path: Download(
                f"{builtin.address}/{path.name}", SHA256.get(f"{builtin.folder}/{path.name}")
            )
            for path in published
        }
    elif not (settings.is_synthetic or in_memory):
        files, triple_files = _own_files(name, settings)
        limits.Budget(files)
        if pattern := FORMATS[settings.format].item_file:
            item_file = next(iter(sorted(files[0].parent.glob(pattern))), None)
    if settings.items:
        item_file = _existing(name, "items.path", settings.items.path)
        # It may lie in the folder of the lists.
        files = [
            file for file in files if not (file.exists() and file.samefile(item_file))
        ] or files
    if settings.triples:
        triple_files = [_existing(name, "triples", settings.triples)]
    return Definition(
        name, settings, builtin is not None, files, triple_files, downloads, item_file
    )
