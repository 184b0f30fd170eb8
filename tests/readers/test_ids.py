"""Ids keep all their digits, or the file is refused."""

import uuid
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml

import listlab
from listlab.cli import main
from listlab.errors import UserError

WRITERS = {
    "csv": lambda rows, path: rows.to_csv(path, index=False),
    "jsonl": lambda rows, path: rows.to_json(path, orient="records", lines=True),
    "parquet": lambda rows, path: rows.to_parquet(path),
    "xlsx": lambda rows, path: rows.to_excel(path, index=False),
}


def make_rows(first_id, dtype):
    return pd.DataFrame({"list": 1, "item": (first_id + np.arange(50)).astype(dtype)})


@pytest.mark.parametrize(("dtype", "limit"), [(np.float64, 2**53), (np.float32, 2**24)])
def test_float_ids_are_read_while_exact_and_then_refused(dtype, limit):
    items = listlab.Dataset.from_frame(make_rows(limit - 50, dtype)).rows["item"]
    assert items.tolist() == [str(number) for number in range(limit - 50, limit)]
    with pytest.raises(UserError, match=r"row 2 has the id .* different ids may have merged"):
        listlab.Dataset.from_frame(make_rows(limit - 1, dtype))


@pytest.mark.parametrize("suffix", WRITERS)
@pytest.mark.parametrize("first_id", [2**53, 2**60])
def test_rounded_ids_are_refused_in_every_format(tmp_path, suffix, first_id):
    WRITERS[suffix](make_rows(first_id, float), path := tmp_path / f"lists.{suffix}")
    with pytest.raises(UserError, match="different ids may have merged"):
        listlab.Dataset.read(path)


def test_an_id_that_excel_shortened_is_refused_and_similar_text_is_not(tmp_path):
    (path := tmp_path / "lists.csv").write_text("list,item\n1,1e+05\n1,12E34\n1,c++\n1,2.0\n")
    assert len(listlab.Dataset.read(path).rows) == 4
    path.write_text("list,item\n1,a\n1,9.78014E+12\n")
    with pytest.raises(UserError, match=r"line 3 has the id 9\.78014E\+12"):
        listlab.Dataset.read(path)


def test_uuids_in_parquet_are_their_text(tmp_path):
    ids = [uuid.UUID(int=index) for index in range(3)]
    pd.DataFrame({"list": 1, "item": ids}).to_parquet(path := tmp_path / "lists.parquet")
    assert listlab.Dataset.read(path).rows["item"].tolist() == list(map(str, ids))


def test_init_gives_different_files_different_names(tmp_path, monkeypatch):
    def get_name(stem):
        Path(f"{stem}.csv").write_text("list,item\n1,a\n")
        main(["init", f"{stem}.csv", "--output", f"{stem}.yaml"])
        return yaml.safe_load(Path(f"{stem}.yaml").read_text())["datasets"][0]

    monkeypatch.chdir(tmp_path)
    stems = ["книги", "歌单", "книги 2026", "歌单 2026", "!", "?", "a b c d e f 1", "a b c d e f 2"]
    assert len(set(map(get_name, stems))) == len(stems)
    assert get_name("Café Lists") == "cafe-lists"
