"""Replace a directory in one step, without losing or exposing anything that a user has there.

A file is dropped only if its checksum proves that listlab wrote it and that it is unchanged.
"""

import os
import shutil
import time
import zlib
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from listlab import storage
from listlab.errors import UserError
from listlab.logs import logger

# Each file's size and CRC-32, by its path within a directory.
Checksums = Mapping[str, list[int]]
_SNAKEMAKE_TIMESTAMP = ".snakemake_timestamp"


def compute_checksum(file: Path) -> list[int]:
    """The size and CRC-32 of `file`."""
    checksum = 0
    with file.open("rb") as stream:
        while block := stream.read(1 << 20):
            checksum = zlib.crc32(block, checksum)
        return [stream.tell(), checksum]


def has_checksum(file: Path, expected: list[int] | None) -> bool:
    """Whether `file` is a regular file whose size and CRC-32 are `expected`."""
    if expected is None or file.is_symlink() or not file.is_file():
        return False
    return file.stat().st_size == expected[0] and compute_checksum(file) == expected


def list_files(directory: Path) -> list[str]:
    """The relative paths of all files and symbolic links under `directory`."""
    return sorted(
        path.relative_to(directory).as_posix()
        for path in directory.rglob("*")
        if path.is_symlink() or path.is_file()
    )


def copy_permissions(source: Path, target: Path) -> None:
    """Give `target` the mode and ACLs of `source` and, where permitted, its group and owner."""
    status = source.stat()
    with suppress(OSError):
        os.chown(target, -1, status.st_gid)
        os.chown(target, status.st_uid, -1)
    shutil.copystat(source, target)
    os.utime(target)


def _link_or_copy(source: str | Path, target: str | Path) -> None:
    try:
        os.link(source, target, follow_symlinks=False)
    except OSError:  # another file system, or one without hard links
        shutil.copy2(source, target, follow_symlinks=False)


def _is_real_directory(path: Path) -> bool:
    return path.is_dir() and not path.is_symlink()


def back_up(directory: Path, names: Collection[str], backup_directory: Path) -> None:
    """Put the entries `names` of `directory` under a new `backup_directory`, and log where."""
    if backup_directory.exists():
        backup_directory = backup_directory.with_name(f"{backup_directory.name}-{time.time_ns()}")
    backup_directory.mkdir(mode=0o700, parents=True)
    for name in names:
        source, target = directory / name, backup_directory / name
        target.parent.mkdir(parents=True, exist_ok=True)
        if _is_real_directory(source):
            shutil.copytree(source, target, symlinks=True, copy_function=_link_or_copy)
        else:
            _link_or_copy(source, target)
    for parent in {parent for name in names for parent in Path(name).parents}:
        copy_permissions(directory / parent, backup_directory / parent)
    logger.warning(
        f"{directory} had edited or foreign files where listlab writes ({', '.join(names)}); "
        f"they are now in {backup_directory}."
    )


@dataclass
class _Merge:
    """Carries the user's entries and all permissions from the old directory into the new one."""

    disposable: Checksums
    retained: Collection[str]
    # The user's entries whose names the new directory needs.
    conflicts: list[str] = field(default_factory=list)
    # Symbolic links that stand in the place of one of the new subdirectories.
    links: list[str] = field(default_factory=list)

    def merge_directory(self, old: Path, new: Path, prefix: str = "") -> None:
        for source in sorted(old.iterdir()):
            name, target = prefix + source.name, new / source.name
            if source.is_symlink() and target.is_dir() and not source.is_file():
                self.links.append(name)
            elif _is_real_directory(source) and not target.is_file():
                target.mkdir(exist_ok=True)
                self.merge_directory(source, target, f"{name}/")
                is_ours = any(path.startswith(f"{name}/") for path in self.disposable)
                if is_ours and not any(target.iterdir()):
                    target.rmdir()
            elif source.name != _SNAKEMAKE_TIMESTAMP:
                self._merge_file(source, target, name)
        copy_permissions(old, new)

    def _merge_file(self, source: Path, target: Path, name: str) -> None:
        is_disposable = has_checksum(source, self.disposable.get(name))
        if not is_disposable and (name in self.retained or not target.exists()):
            target.unlink(missing_ok=True)
            return _link_or_copy(source, target)
        if source.is_file() and target.is_file():
            copy_permissions(source, target)
            is_disposable = is_disposable or has_checksum(source, compute_checksum(target))
        if not is_disposable:
            self.conflicts.append(name)


def replace_directory(
    draft: Path,
    directory: Path,
    disposable: Checksums,
    backup_directory: Path | None,
    retained: Collection[str] = (),
) -> None:
    """Switch `directory`, or the target of that symbolic link, to the content of `draft`.

    `draft` comes from `storage.draft_folder(directory)`. Old files that match `disposable` are
    dropped, and all others are kept. Where `draft` has a file of the same name, the old one stays
    if it is in `retained`, and otherwise moves to `backup_directory`; without one, nothing changes
    and a UserError is raised.
    """
    merge = _Merge(disposable, retained)
    if directory.exists():
        merge.merge_directory(directory, draft)
    if merge.conflicts and backup_directory is None:
        raise UserError(
            f"{directory / merge.conflicts[0]} was edited, or was not written by listlab, and "
            "would be overwritten; move it away, or name another directory."
        )
    if merge.conflicts and backup_directory:
        back_up(directory, merge.conflicts, backup_directory)
    for name in merge.links:
        link, prefix = directory / name, f"{name}/"
        with storage.draft_folder(link) as linked_draft:
            for entry in list((draft / name).iterdir()):
                shutil.move(entry, linked_draft)
            replace_directory(
                linked_draft,
                link,
                {
                    path.removeprefix(prefix): checksum
                    for path, checksum in disposable.items()
                    if path.startswith(prefix)
                },
                backup_directory and backup_directory / name,
                [path.removeprefix(prefix) for path in retained if path.startswith(prefix)],
            )
        (draft / name).rmdir()
        (draft / name).symlink_to(link.readlink())
    storage.swap_in(draft, directory.resolve())
