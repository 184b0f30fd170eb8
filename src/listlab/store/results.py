"""A result: a folder named by its key, which appears whole, with a list of what it holds."""

import errno
import os
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TypedDict

from listlab import storage
from listlab.errors import UserError
from listlab.store.digests import fingerprint, unchanged
from listlab.store.directories import compute_checksum, list_files, replace_directory

# Under `results`. A result's name is "STAGE/KEY".
STORE = "store"
# Within the store: checkpoints and journals, by the key of the work that they belong to.
SCRATCH = "scratch"
# Within the store: a record of the results and checkpoints of each study that has no report yet.
UNFINISHED = "unfinished"
# Under `results`: files that stood where listlab writes, and that the store cannot make again.
EARLIER = "earlier"
CONTENTS = "contents.json"
# In a refreshed run: which fit made the choices that it repeats.
ORIGIN = "origin.json"


class Owner(TypedDict):
    """The study that a served model or an export belongs to."""

    study: str
    # Whether the config has a `study` key. Without one, its files tell studies apart.
    is_named: bool
    config_files: list[str]
    # By dataset.
    data_paths: dict[str, str]


@dataclass(frozen=True)
class Contents:
    # Each file's size and CRC-32.
    files: dict[str, list[int]]
    # The stamp of each result that it was made from, by that result's name.
    inputs: dict[str, str]
    # The digest of each file that a user's model read without declaring it.
    reads: dict[str, str | None] = field(default_factory=dict)
    # Of a search: its journal's directory under the store, from which a larger budget continues.
    scratch: str | None = None
    # Of a view: its path under `results`.
    view: str | None = None
    owner: Owner | None = None

    def is_at(self, path: Path) -> bool:
        """Whether this view was written at `path` under `results`, as far as it records that."""
        return self.view in (None, path.as_posix())

    @cached_property
    def stamp(self) -> str:
        """Tells apart two results of one key, as a forced rerun can leave."""
        return fingerprint(self.files, self.inputs, self.reads)

    def write(self, folder: Path) -> None:
        storage.write_json(folder / CONTENTS, asdict(self))


def read_contents(folder: Path) -> Contents | None:
    """None where it is missing or damaged, which makes the folder count as not made."""
    try:
        return Contents(**storage.read_json(folder / CONTENTS))
    except (UserError, TypeError):
        return None


def compute_checksums(directory: Path) -> dict[str, list[int]]:
    """Of every file under `directory`, by its relative path."""
    return {name: compute_checksum(directory / name) for name in list_files(directory)}


def list_written_files(directory: Path) -> dict[str, list[int]]:
    """The checksums that listlab's files in `directory` were written with, by its manifest."""
    contents = read_contents(directory)
    return contents.files | {CONTENTS: compute_checksum(directory / CONTENTS)} if contents else {}


def list_shown_exports(results: Path, report_view: str) -> dict[str, Contents]:
    """The exports in a report that the store still has, by their result's name."""
    shown = read_contents(results / report_view)
    names = (name for name in (shown.inputs if shown else ()) if name.startswith("export/"))
    return {name: contents for name in names if (contents := read_contents(results / STORE / name))}


def origin_of(run: Path) -> str:
    """Names the choices that a served run holds. It stays the same through every refresh."""
    if (run / ORIGIN).exists():
        return str(storage.read_json(run / ORIGIN)["origin"])
    return fingerprint(compute_checksums(run / "model"))


def is_complete(folder: Path, contents: Contents) -> bool:
    return all(os.access(f"{folder}/{name}", os.F_OK) for name in contents.files)


def is_current(folder: Path, contents: Contents, inputs: dict[str, str]) -> bool:
    """Whether it is all there, and was made from the results and files as they now stand."""
    return contents.inputs == inputs and unchanged(contents.reads) and is_complete(folder, contents)


def is_intact(folder: Path, contents: Contents) -> bool:
    return all(compute_checksum(folder / name) == value for name, value in contents.files.items())


def is_unmodified(directory: Path, contents: Contents) -> bool:
    """Whether each file is there, is as it was written, and has no hard link to be written through.

    Only a file whose change time is later than the manifest's is read.
    """
    written_at = (directory / CONTENTS).stat().st_ctime_ns
    for name, checksum in contents.files.items():
        try:
            status = os.stat(f"{directory}/{name}")  # noqa: PTH116 (a study has thousands)
        except OSError:
            return False
        if status.st_nlink > 1 or status.st_size != checksum[0]:
            return False
        if status.st_ctime_ns > written_at and compute_checksum(directory / name) != checksum:
            return False
    return True


def stamps(store: Path, names: Iterable[str]) -> dict[str, str]:
    found = {}
    for name in names:
        if (contents := read_contents(store / name)) is None:
            raise UserError(f"{store / name} is missing; run the same command again.")
        found[name] = contents.stamp
    return found


def publish(
    draft: Path,
    folder: Path,
    inputs: dict[str, str],
    reads: dict[str, str | None],
    replace: bool,
    scratch: str | None = None,
) -> None:
    """One step makes `draft` the result. Of two jobs that make the same one, the first counts."""
    Contents(compute_checksums(draft), inputs, reads, scratch).write(draft)
    if replace:
        backup_directory = folder.parents[2].joinpath(EARLIER, *folder.parts[-3:])
        return replace_directory(draft, folder, list_written_files(folder), backup_directory)
    try:
        draft.rename(folder)
    except OSError as error:
        if error.errno not in (errno.ENOTEMPTY, errno.EEXIST):
            raise
