"""Digests of settings and of the content of files."""

import hashlib
import json
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

from listlab import storage
from listlab.data.download import Download, fetch

# Only a cache: without it, large files are read once more.
REMEMBERED = Path(".snakemake/listlab/digests")
_SMALL_BYTES = 1 << 20
# A file system's clock may be this coarse, so a younger file can change without its time changing.
_CLOCK_SECONDS = 2


def fingerprint(*values: Any) -> str:
    text = json.dumps(values, sort_keys=True, default=str)
    return hashlib.sha256(text.encode()).hexdigest()[:20]


def _identity(path: Path) -> tuple[int, ...]:
    """Unlike the date that `cp -p` and unzip restore, no program can set the change time."""
    status = path.stat()
    return status.st_size, status.st_ino, status.st_mtime_ns, status.st_ctime_ns


def file_digest(path: Path) -> str:
    """The SHA-256 of a file's content. That of a large file is remembered until it changes."""
    size, *_, changed = identity = _identity(path)
    memory = REMEMBERED / fingerprint(path.absolute(), identity)
    if size > _SMALL_BYTES and memory.exists():
        return memory.read_text()
    settled = time.time() - changed / 1e9 > _CLOCK_SECONDS
    with path.open("rb") as file:
        digest = hashlib.file_digest(file, "sha256").hexdigest()
    if size > _SMALL_BYTES and settled and _identity(path) == identity:
        with suppress(OSError):
            storage.write_text(memory, digest)
    return digest


def path_digest(path: Path) -> str | None:
    """Of a file, or of all files in a folder; None if there is nothing."""
    if path.is_dir():
        files = sorted(file for file in path.rglob("*") if file.is_file())
        return fingerprint([(file.relative_to(path), file_digest(file)) for file in files])
    return file_digest(path) if path.is_file() else None


def fetch_raw(path: Path, download: Download) -> None:
    """Download a missing file so that its key stays what `raw_digest` gave before."""
    if not path.exists():
        fetch(download, path)
        if not download.sha256:
            storage.write_text(_download_note(path), file_digest(path))


def unchanged(digests: dict[str, str | None]) -> bool:
    return all(path_digest(Path(file)) == digest for file, digest in digests.items())


def _download_note(path: Path) -> Path:
    """Beside a download that has no published checksum: the digest with which it arrived."""
    return path.with_name(f".{path.name}.sha256")


def raw_digest(path: Path, download: Download | None = None) -> str | None:
    """What stands for a raw file in a key, which must be known before the file is downloaded.

    Without a published checksum that is its address, for as long as the file is as it arrived.
    """
    digest = path_digest(path)
    if download is None:
        return digest
    note = _download_note(path)
    if digest is None or (note.exists() and note.read_text() == digest):
        return download.sha256 or download.address
    return digest
