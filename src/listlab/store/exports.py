"""Write a split's tables into a directory of the user's, for another library."""

from collections.abc import Mapping
from contextlib import suppress
from os.path import lexists
from pathlib import Path

import pandas as pd

from listlab import storage
from listlab.errors import UserError
from listlab.store.directories import copy_permissions, has_checksum
from listlab.store.results import compute_checksums

# The checksums of the files that the last export wrote.
_MANIFEST = ".listlab-export.json"


def export_frames(frames: Mapping[str, pd.DataFrame], directory: Path) -> None:
    """Write each of `frames` as NAME.parquet. Only an earlier export's files are replaced."""
    if (directory / "stats.json").exists() or directory.is_file():
        raise UserError(f"'{directory}' holds a split or is a file; name a new directory.")
    files, written = {f"{name}.parquet": frame for name, frame in frames.items()}, {}
    with suppress(UserError):
        written = storage.read_json(directory / _MANIFEST)["files"]
    unchanged = {name for name in written if has_checksum(directory / name, written[name])}
    with storage.draft_folder(directory / _MANIFEST) as draft:
        for name, frame in files.items():
            storage.write_frame(draft / name, frame)
        checksums = compute_checksums(draft)
        for name in (name for name in files if lexists(directory / name)):
            if not (name in unchanged or has_checksum(directory / name, checksums[name])):
                raise UserError(
                    f"{directory / name} was edited, or is not from an earlier export, and would "
                    "be overwritten; move it away, or name another directory."
                )
            copy_permissions(directory / name, draft / name)
        for name in files:
            (draft / name).replace(directory / name)
    for name in unchanged - files.keys():
        (directory / name).unlink()
    storage.write_json(directory / _MANIFEST, {"files": checksums})
