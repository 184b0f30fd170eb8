"""The documented folders under `results`. Each shows stored results, and switches in one step.

A view holds copies, so nothing that is done to it reaches the store or another view.
"""

import os
import shutil
from dataclasses import dataclass
from pathlib import Path

from listlab import storage
from listlab.errors import UserError
from listlab.store.directories import back_up, compute_checksum, list_files, replace_directory
from listlab.store.results import (
    CONTENTS,
    EARLIER,
    STORE,
    Contents,
    Owner,
    list_written_files,
    read_contents,
    stamps,
)


@dataclass(frozen=True)
class Part:
    """The files of one result that a view shows."""

    result: str
    # The folder within the view.
    into: str = ""
    # Only the files and folders of these names; by default all.
    only: tuple[str, ...] = ()


def keeps_edits(view: str) -> bool:
    """A report is there to be edited. An edit to a split or a model would give wrong answers."""
    return view.startswith("reports/")


def _copy_parts(store: Path, parts: list[Part], draft: Path) -> dict[str, list[int]]:
    """Returns the checksum of each file in `draft`."""
    files = {}
    for part in parts:
        if (contents := read_contents(store / part.result)) is None:
            raise UserError(f"{store / part.result} is missing; run the same command again.")
        for name, checksum in contents.files.items():
            if not part.only or name.partition("/")[0] in part.only:
                target = draft / part.into / name
                target.parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(store / part.result / name, target)
                files[target.relative_to(draft).as_posix()] = checksum
    return files


def _back_up_whole(directory: Path, backup_directory: Path) -> dict[str, list[int]]:
    """Returns the checksums of the files that were backed up. Hidden entries, as `.git`, stay."""
    names = sorted(entry.name for entry in directory.iterdir() if not entry.name.startswith("."))
    back_up(directory, names, backup_directory)
    files = (name for name in list_files(directory) if not name.startswith("."))
    return {
        name: compute_checksum(directory / name) for name in files if (directory / name).is_file()
    }


def show(results: Path, view: str, parts: list[Part], owner: Owner | None = None) -> None:
    """Switch the directory `view` under `results` to `parts`. `owner` is that of a served model."""
    directory, store, backup_directory = results / view, results / STORE, results / EARLIER / view
    inputs = stamps(store, (part.result for part in parts))
    with storage.draft_folder(directory) as draft:
        files = _copy_parts(store, parts, draft)
        Contents(files, inputs, view=view, owner=owner).write(draft)
        shown, disposable = read_contents(directory), list_written_files(directory)
        is_from_store = shown and shown.inputs
        # The store cannot make such a run again, and its files are of use only together.
        if not is_from_store and any(os.path.lexists(directory / name) for name in files):
            disposable = _back_up_whole(directory, backup_directory)
        unchanged = [name for name in files if disposable.get(name) == files[name]]
        retained = unchanged if is_from_store and keeps_edits(view) else []
        replace_directory(draft, directory, disposable, backup_directory, retained)
    # `is_unmodified` verifies only the files that changed after this.
    os.utime(directory / CONTENTS)
