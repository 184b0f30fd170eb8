"""Find and remove the results that no report, served model or unfinished study needs."""

import os
import re
import shutil
from collections import Counter
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from listlab import storage
from listlab.errors import UserError
from listlab.store.directories import has_checksum, list_files
from listlab.store.results import CONTENTS, SCRATCH, STORE, UNFINISHED, Contents, read_contents

_KEPT_VIEWS = ("reports/*", "final/*/*/*")
_OTHER_VIEWS = ("data/*", "graphs/*/*", "tuning/*/*", "runs/*/*/*")
_KEY = re.compile(r"[0-9a-f]{20}")
# What `storage.draft_folder` leaves of a job that was killed.
_DRAFT = re.compile(rf"\.{_KEY.pattern}\.[0-9a-f]{{12}}\.partial")


@dataclass(frozen=True)
class Unused:
    # Directories of the store, and the views that show them, each with the files to remove.
    results: dict[Path, list[str]]
    views: dict[Path, list[str]]
    # Checkpoints, and the drafts of killed jobs, which are removed whole.
    temporary_directories: list[Path]
    # The name of each unfinished study, by the record that keeps its work.
    unfinished_studies: dict[Path, str]

    @property
    def freed_bytes(self) -> int:
        """A file with a hard link that stays frees nothing."""
        listed = {directory: list_files(directory) for directory in self.temporary_directories}
        listed |= self.results | self.views
        paths = [directory / name for directory, names in listed.items() for name in names]
        found = [path.lstat() for path in paths if os.path.lexists(path)]
        links = Counter(status.st_ino for status in found)
        return sum({s.st_ino: s.st_size for s in found if links[s.st_ino] == s.st_nlink}.values())

    def remove(self) -> None:
        for directory, names in (self.views | self.results).items():
            for name in names:
                (directory / name).unlink(missing_ok=True)
            parents = {directory / parent for name in names for parent in Path(name).parents}
            for parent in [*sorted(parents, reverse=True), directory.parent]:
                with suppress(OSError):  # it holds other files
                    parent.rmdir()
        for directory in self.temporary_directories:
            shutil.rmtree(directory)


def _list_removable_files(directory: Path, contents: Contents) -> list[str]:
    """Its unchanged files, and last the manifest, so that an interrupted removal can continue."""
    files = contents.files.items()
    return [
        *(name for name, checksum in files if has_checksum(directory / name, checksum)),
        CONTENTS,
    ]


def _find_used(results: Path, roots: set[str]) -> set[str]:
    """`roots`, and the store paths that they, the reports and the served models were made from."""
    store, used = results / STORE, set(roots)
    pending = [view for pattern in _KEPT_VIEWS for view in results.glob(pattern) if view.is_dir()]
    pending += (store / name for name in roots)
    while pending:
        contents = read_contents(directory := pending.pop())
        if contents is None and (directory / CONTENTS).exists():
            raise UserError(
                f"{directory / CONTENTS} cannot be read, so what it needs is unknown; run its "
                "study again first."
            )
        if contents:
            new = {*contents.inputs, *filter(None, [contents.scratch])} - used
            used |= new
            pending += (store / name for name in new)
    return used


def find_unused(results: Path, stages: Collection[str]) -> Unused:
    """What listlab wrote under `results` for one of `stages`, and no longer needs."""
    store = results / STORE
    records = {path: storage.read_json(path) for path in sorted(store.glob(f"{UNFINISHED}/*.json"))}
    used = _find_used(results, {name for record in records.values() for name in record["paths"]})
    unused, views, temporary_directories = {}, {}, []
    for directory in sorted(
        path for stage in (*stages, SCRATCH) for path in store.glob(f"{stage}/*")
    ):
        stage, key = directory.parts[-2:]
        if f"{stage}/{key}" in used or directory.is_symlink() or not directory.is_dir():
            continue
        if _DRAFT.fullmatch(key) or (stage == SCRATCH and _KEY.fullmatch(key)):
            temporary_directories.append(directory)
        elif _KEY.fullmatch(key) and (contents := read_contents(directory)):
            unused[directory] = _list_removable_files(directory, contents)
    for view in sorted(path for pattern in _OTHER_VIEWS for path in results.glob(pattern)):
        contents = read_contents(view) if view.is_dir() else None
        # A saved run has no inputs, and a user's copy of a view names another path.
        if not (contents and contents.inputs and contents.is_at(view.relative_to(results))):
            continue
        # A view's first input is its subject. A run also shows its split, which others share.
        if next(iter(contents.inputs)) not in used:
            views[view] = _list_removable_files(view, contents)
    studies = {path: record["study"] for path, record in records.items()}
    return Unused(unused, views, temporary_directories, studies)
