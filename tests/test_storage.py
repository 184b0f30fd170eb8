"""Stored files are whole or absent, and damage is noticed."""

import errno

import numpy as np
import pandas as pd
import pytest

from listlab import storage
from listlab.errors import UserError

KINDS = [
    (storage.write_json, storage.read_json, {"a": 1}),
    (storage.write_frame, storage.read_frame, pd.DataFrame({"a": [1]})),
    (storage.write_arrays, storage.read_arrays, {"a": np.ones(1)}),
]


@pytest.mark.parametrize(("write", "read", "content"), KINDS)
def test_a_full_disk_leaves_the_old_file_and_nothing_else(
    tmp_path, monkeypatch, write, read, content
):
    def full(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    (tmp_path / "file").write_text("old")
    monkeypatch.setattr("os.fsync", full)
    with pytest.raises(OSError, match="No space"):
        write(tmp_path / "file", content)
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("file", "old")]


@pytest.mark.parametrize(("write", "read", "content"), KINDS)
def test_a_newer_or_damaged_file_is_refused(tmp_path, monkeypatch, write, read, content):
    with monkeypatch.context() as patch:
        patch.setattr(storage, "FORMAT_VERSION", storage.FORMAT_VERSION + 1)
        write(tmp_path / "file", content)
    with pytest.raises(UserError, match="upgrade listlab"):
        read(tmp_path / "file")
    (tmp_path / "file").write_bytes((tmp_path / "file").read_bytes()[:-9])
    with pytest.raises(UserError, match="damaged"):
        read(tmp_path / "file")


def test_a_transposed_array_is_stored_as_it_reads(tmp_path):
    storage.write_arrays(tmp_path / "file", {"a": np.arange(6).reshape(2, 3).T})
    assert storage.read_arrays(tmp_path / "file")["a"].tolist() == [[0, 3], [1, 4], [2, 5]]


@pytest.mark.parametrize(
    ("write", "read", "content"),
    [
        (storage.write_frame, storage.read_frame, pd.DataFrame({"a": np.sin(np.arange(4000))})),
        (storage.write_arrays, storage.read_arrays, {"a": np.sin(np.arange(4000))}),
    ],
)
def test_zeroed_bytes_are_noticed(tmp_path, write, read, content):
    write(tmp_path / "file", content)
    with (tmp_path / "file").open("r+b") as file:
        file.seek(9000)
        file.write(bytes(16))
    with pytest.raises(UserError, match="is damaged"):
        read(tmp_path / "file")


@pytest.mark.parametrize("can_exchange", [True, False])
def test_two_folders_change_places(tmp_path, monkeypatch, can_exchange):
    if not can_exchange:
        monkeypatch.setattr("ctypes.CDLL", lambda *arguments, **options: None)
    for name in ("new", "old"):
        storage.write_text(tmp_path / name / "file", name)
    storage.swap_in(tmp_path / "new", tmp_path / "old")
    found = {file.parent.name: file.read_text() for file in tmp_path.glob("*/file")}
    assert found == {"old": "new", "new": "old"}
