"""Atomic, versioned, checksummed files and folders. Nothing is ever pickled.

NumPy, pandas and Arrow are imported where they are used, so that planning a study needs none.
"""

from __future__ import annotations

import ctypes
import errno
import json
import os
import shutil
import uuid
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from listlab.errors import UserError

if TYPE_CHECKING:
    import numpy as np
    import pandas as pd
    import pyarrow as pa

FORMAT_VERSION = 5
_KEY = "listlab_format"
# An array, not metadata: safetensors writes several metadata keys in a random order.
_CHECKSUM = "listlab_checksum"
_AT_FDCWD, _RENAME_EXCHANGE = -100, 2


def _unique_beside(path: Path) -> Path:
    return path.with_name(f".{path.name}.{uuid.uuid4().hex[:12]}.partial")


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yield a temporary path that becomes `path` only once it is whole and on disk."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = _unique_beside(path)
    try:
        yield partial
        with partial.open("rb+") as written:
            os.fsync(written.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


@contextmanager
def draft_folder(destination: Path) -> Iterator[Path]:
    """A hidden folder beside `destination` or, for a symbolic link, beside its target.

    It is no more readable than `destination`. Whatever it holds at the end is removed.
    """
    draft = _unique_beside(destination.resolve())
    mode = destination.stat().st_mode | 0o700 if destination.exists() else 0o777
    draft.mkdir(mode & 0o777, parents=True)
    try:
        yield draft
    finally:
        # A directory that the user made read-only could not be emptied.
        for directory, _, _ in draft.walk():
            with suppress(OSError):
                directory.chmod(0o700)
        shutil.rmtree(draft, ignore_errors=True)


def swap_in(new: Path, destination: Path) -> None:
    """Put the folder `new` at `destination` in one step. What stood there is then at `new`.

    Where the file system cannot exchange two names (NFS, macOS), it takes two quick renames.
    """
    if not destination.exists():
        new.rename(destination)
        return
    exchange = getattr(ctypes.CDLL(None, use_errno=True), "renameat2", None)
    if exchange:
        if exchange(_AT_FDCWD, bytes(new), _AT_FDCWD, bytes(destination), _RENAME_EXCHANGE) == 0:
            return
        if (code := ctypes.get_errno()) not in (errno.EINVAL, errno.ENOSYS, errno.EOPNOTSUPP):
            raise OSError(code, os.strerror(code), str(destination))
    aside = destination.rename(_unique_beside(destination))
    try:
        new.rename(destination)
    finally:
        aside.rename(new if destination.exists() else destination)


@contextmanager
def _reading(path: Path, damage: type[Exception] = ValueError) -> Iterator[None]:
    try:
        yield
    except FileNotFoundError:
        raise UserError(f"{path} is missing; run the pipeline again or copy it back.") from None
    except PermissionError:
        raise
    except (ValueError, damage) as error:
        cause = " ".join(str(error).split())
        raise UserError(f"{path} is damaged ({cause}); delete it and run again.") from None


def _checked_version(path: Path, version: str | bytes | int | None) -> int:
    if version is None:
        raise UserError(f"{path} has no listlab format version; use a file that listlab wrote.")
    if int(version) > FORMAT_VERSION:
        raise UserError(f"{path} has format version {int(version)}; upgrade listlab to open it.")
    return int(version)


def write_text(path: Path, text: str) -> None:
    with atomic(path) as partial:
        partial.write_text(text, encoding="utf-8")


def write_json(path: Path, content: Mapping[str, Any]) -> None:
    write_text(path, json.dumps({_KEY: FORMAT_VERSION, **content}, indent=1) + "\n")


def read_versioned(path: Path) -> tuple[int, dict[str, Any]]:
    """A JSON file's format version, and its content."""
    with _reading(path):
        content: dict[str, Any] = json.loads(path.read_bytes())
        if not isinstance(content, dict):
            raise ValueError("it is not a JSON object")
    return _checked_version(path, content.pop(_KEY, None)), content


def read_json(path: Path) -> dict[str, Any]:
    return read_versioned(path)[1]


def write_frame(path: Path, frame: pd.DataFrame | pa.Table) -> None:
    import pyarrow as pa
    import pyarrow.parquet as pq

    if not isinstance(frame, pa.Table):
        frame = pa.Table.from_pandas(frame, preserve_index=False)
    table = frame.replace_schema_metadata({_KEY: str(FORMAT_VERSION)})
    with atomic(path) as partial:
        pq.write_table(table, partial, compression="zstd", write_page_checksum=True)


def read_arrow(path: Path, columns: list[str] | None = None) -> pa.Table:
    import pyarrow.parquet as pq

    with _reading(path, OSError):
        table = pq.ParquetFile(path, page_checksum_verification=True).read(columns)
        _checked_version(path, (table.schema.metadata or {}).get(_KEY.encode()))
    return table


def read_frame(path: Path) -> pd.DataFrame:
    frame: pd.DataFrame = read_arrow(path).to_pandas()
    return frame


def _checksum(arrays: Mapping[str, np.ndarray]) -> int:
    value = 0
    for name, array in sorted(arrays.items()):
        value = zlib.crc32(array.reshape(-1).data, zlib.crc32(name.encode(), value))
    return value


def write_arrays(path: Path, arrays: Mapping[str, np.ndarray]) -> None:
    import numpy as np
    from safetensors import SafetensorError
    from safetensors.numpy import save_file

    # safetensors writes the buffer as it lies in memory, so a transposed view would be scrambled.
    ordered = {name: np.asarray(array, order="C") for name, array in arrays.items()}
    ordered[_CHECKSUM] = np.array(_checksum(ordered))
    with atomic(path) as partial:
        partial.touch()
        mode = partial.stat().st_mode
        try:
            save_file(ordered, partial, {_KEY: str(FORMAT_VERSION)})
        except SafetensorError as error:
            raise OSError(f"{path} cannot be written: {error}") from None
        # The library ignores the umask, which would lock out a lab's other users.
        partial.chmod(mode)


def read_arrays(path: Path) -> dict[str, np.ndarray]:
    from safetensors import SafetensorError, safe_open

    with _reading(path, SafetensorError), safe_open(path, "numpy") as stored:
        version = _checked_version(path, (stored.metadata() or {}).get(_KEY))
        arrays = {name: stored.get_tensor(name) for name in stored.keys()}  # noqa: SIM118
        # Format 1 has no checksum.
        if version > 1 and arrays.pop(_CHECKSUM, None) != _checksum(arrays):
            raise ValueError("its checksum is wrong")
    return arrays
