import gzip
import json
import zipfile

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from listlab.config.data import Source
from listlab.data.formats import delimited, limits, table
from listlab.errors import UserError

CLEAN = "user,list,item\nu2,9,30\nu1,5,20\nu2,9,10\n"
ROWS = [["u2", "9", "30"], ["u2", "9", "10"], ["u1", "5", "20"]]


@pytest.fixture
def path(tmp_path):
    return tmp_path / "lists.csv"


@pytest.fixture
def read(path):
    def run(content=None, **settings):
        if content is not None:
            path.write_bytes(content.encode() if isinstance(content, str) else content)
        return table.read([path], Source(**settings))

    return run


def rows(raw):
    return raw.rows[["user", "list", "item"]].to_numpy().tolist()


SAVED = {
    "clean": CLEAN,
    "semicolon": CLEAN.replace(",", ";"),
    "tab": CLEAN.replace(",", "\t"),
    "pipe": CLEAN.replace(",", "|"),
    "bom": "\ufeff" + CLEAN,
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "header case": CLEAN.replace("user,list,item", " User ,LIST, Item "),
    "spaces": CLEAN.replace(",", " , "),
    "title": 'My 12" records; 2024,,\n\n' + CLEAN,
    "title with an open quote": '"Best of\n' + CLEAN,
    "title with column names": "Export by user, list, item\n" + CLEAN,
    "sep line": "sep=;\n" + CLEAN.replace(",", ";"),
    "empty rows": CLEAN.replace("\n", "\n\n,,\n  \n,,,,\n"),
    "trailing separators": CLEAN.replace("\n", ",,\n"),
    "trailing in rows only": CLEAN.replace("0\n", "0,\n"),
    "index column": ",user,list,item\n0,u2,9,30\n1,u1,5,20\n2,u2,9,10",
    "joined files": CLEAN.replace("u1", "\ufeffuser,list,item\nu1"),
    "two colons": CLEAN.replace(",", "::"),
    "aligned with spaces": CLEAN.replace(",", "   "),
    "excel's utf-16": CLEAN.replace(",", "\t").replace("\n", "\r\n").encode("utf-16"),
    "big-endian utf-16": ("\ufeff" + CLEAN).encode("utf-16-be"),
    "formula ids": CLEAN.replace("30", '="30"').replace("20", '"=""20"""'),
    "other names": CLEAN.replace("user,list,item", "userId,PLAYLIST_ID,Item-ID"),
    "recbole's types": CLEAN.replace("user,list,item", "user_id:token,list:token,item_id:token"),
    "json array": json.dumps(
        [dict(zip(("user", "list", "item"), row, strict=True)) for row in ROWS]
    ),
    "gzip": gzip.compress(CLEAN.encode()),
    "json lines": '{"User":"u2","list":9,"item":30}\n\n{"item":"20","list":5,"user":"u1"}\n'
    '{"user":"u2","list":9,"item":10,"tags":[]}',
}


@pytest.mark.parametrize("name", SAVED)
def test_saved_forms_match_the_clean_file(read, name):
    raw = read(SAVED[name])
    assert rows(raw) == ROWS
    assert list(raw.rows) == ["user", "list", "item"]
    assert raw.dropped == {}


def test_zip(read, path):
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("__MACOSX/._a.csv", "x")
        archive.writestr("README.txt", "x")
        archive.writestr("export/a.csv", CLEAN)
    assert rows(read()) == ROWS
    with zipfile.ZipFile(path, "a") as archive:
        archive.writestr("b.csv", CLEAN)
    assert len(rows(read())) == 2 * len(ROWS)


@pytest.mark.parametrize("kind", ["Int64", "float64", "float32", "category", "string"])
def test_parquet_ids_are_the_text_of_the_csv(read, path, kind):
    items = pd.Series([30, 20, None, 10], dtype="Int64").astype(kind)
    pd.DataFrame(
        {"User": ["u2", "u1", "u1", "u2"], "list": [9, 5, 5, 9], "item": items}
    ).to_parquet(path)
    for raw in read(), read(gzip.compress(path.read_bytes())):
        assert (rows(raw), raw.dropped) == (ROWS, {"missing id": 1})


def test_parquet_times_and_large_floats(read, path):
    times = pa.array([86400, 3600], pa.timestamp("s", "Europe/Paris"))
    pq.write_table(pa.table({"list": [1, 1], "item": [1.5, 1e15], "time": times}), path)
    for raw in read(), read(time_format="%d/%m/%Y"):
        assert raw.rows["item"].tolist() == ["1000000000000000", "1.5"]
        assert raw.rows["time"].tolist() == [3600, 86400]


def test_parquet_with_nested_items(read, path):
    pq.write_table(pa.table({"list": [1], "item": [[1, 2]]}), path)
    with pytest.raises(UserError, match="one row for each item"):
        read()


def test_parquet_expansion_limit(read, path):
    items = pa.DictionaryArray.from_arrays([0] * 2000, ["x" * 100_000])
    pq.write_table(pa.table({"list": [1] * 2000, "item": items}), path, store_schema=False)
    with pytest.raises(UserError, match="expands past"):
        read()


def test_ids_stay_as_typed(read):
    ids = ["007", "7", "1e3", "NA", "null", "None", "nan", "1.0", "1", "#x", "é", "a\0b", "9" * 30]
    text = "list,item\n" + "".join(f"a,{item}\n" for item in ids)
    lines = "".join(json.dumps({"list": "a", "item": item}) + "\n" for item in ids)
    for content in text, lines:
        assert rows(read(content)) == [["a", "a", item] for item in ids]
    assert rows(read('{"list": 1.0, "item": 1e3}')) == [["1.0", "1.0", "1e3"]]


def test_quoted_fields_and_titles(read):
    raw = read('list,item,title\na,"x,1",\na,"x,1","One\n""two"""\na,y,12" mix\nb,y,Other\n')
    assert raw.rows["item"].tolist() == ["x,1", "x,1", "y", "y"]
    assert dict(raw.items.to_numpy()) == {"x,1": 'One\n"two"', "y": '12" mix'}


def test_missing_ids_are_counted_and_need_no_time(read):
    raw = read("user,list,item,time\nu,a,1,5\n,a,2,\nu,,3,x\nu,a, ,5\nTotal\n")
    assert (rows(raw), raw.dropped) == ([["u", "a", "1"]], {"missing id": 4})


def test_position_beats_time_and_ties_keep_file_order(read):
    text = "list,item,position,time\nb,z,10,1\na,q,1,1\nb,y,2,3\nb,x,2.0,2\nb,w,10,1\n"
    assert "".join(read(text).rows["item"]) == "yxzwq"
    assert "".join(read(text.replace("position", "other")).rows["item"]) == "zwxyq"


def test_one_name_with_two_owners_is_two_lists(read):
    raw = read("user,list,item,position\nu,fav,a,2\nv,fav,b,1\nu,fav,c,3\n")
    assert "".join(raw.rows["item"]) == "acb"


def test_rows_span_chunks(read, monkeypatch):
    monkeypatch.setattr(delimited, "CHUNK", 2)
    assert rows(read(CLEAN)) == ROWS


def test_renamed_columns(read):
    assert rows(read(CLEAN.replace("item", "Song  Id"), columns={"item": "song id"})) == ROWS
    with pytest.raises(UserError, match="no column 'added'"):
        read(CLEAN, columns={"time": "added"})


def test_encoding(read):
    content = "list,item\na,é\n".encode("cp1252")
    assert rows(read(content, encoding="cp1252")) == [["a", "a", "é"]]
    assert rows(read(CLEAN.encode("utf-16"), encoding="utf-16")) == ROWS
    for encoding in "utf-8-sig", "klingon":
        with pytest.raises(UserError, match="`encoding`"):
            read(content, encoding=encoding)


def test_user_item(read):
    raw = read("user,item,time\nu,a,2\nv,b,1\nu,c,1\n", format="user-item")
    assert rows(raw) == [["u", "u", "c"], ["u", "u", "a"], ["v", "v", "b"]]


REFUSED = {
    "cannot be opened": None,
    "is empty": "\n",
    "no row with a value": "list,item\n",
    "no row with a value for": "list,item,date\n",
    "format: user-item": "user,item\nu,1\n",
    "no column 'item', only 'list', 'song'": "Title\nlist;song\na;1\n",
    "2 columns named 'item'": "list,item,Item\na,1,2\n",
    "line 5 has 3 fields": 'Title\nlist,item\na,"1\n2"\na,1,2\n',
    "line 2 has 3 fields": "list,item,\na,Hello, world\n",
    "line 3 has a quote": 'list,item\na,1\na,"2\na,3\n',
    "line 2 has a quote": 'list,item\na,"2\na,"3"\n',
    "line 4 has no position": "list,item,position\na,1,1\n\na,2,\n",
    "line 2 has the position 'inf'": "list,item,position\na,1,inf\n",
    "line 3 .* thousands": "list,item,position\na,1,999\na,2,1.000\n",
    "line 2 is not one whole JSON": '{"list":1,"item":1}\n{"list":1,\n',
    "neither text nor a number": '{"list":1,"item":[1,2]}\n',
    "half of a Unicode": '{"list":1,"item":"\\ud800"}\n',
    "no column 'item', only 'list', 'id'": '{"list":1,"id":1}\n',
    "line 2 opens a quote that swallows": 'list,item,title\na,1,"x\na,2,y"\n',
    "damaged or cut short": gzip.compress(CLEAN.encode())[:-10],
    "damaged Parquet": b"PAR1 and no more",
    "line 2 .* over the limit": "list,item\na," + "x" * 140_000,
    "line 1 has a field longer": json.dumps({"list": 1, "item": "x" * 140_000}),
}


@pytest.mark.parametrize("message", REFUSED)
def test_refusals_name_the_cause(read, message):
    with pytest.raises(UserError, match=message):
        read(REFUSED[message])


def test_expansion_limit(read, path, monkeypatch):
    monkeypatch.setattr(limits, "FREE_BYTES", 1000)
    monkeypatch.setattr(limits, "MAX_RATIO", 10)
    content = CLEAN + "\n" * 100_000
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("a.csv", content)
    for packed in path.read_bytes(), gzip.compress(content.encode()):
        with pytest.raises(UserError, match="expands past"):
            read(packed)


@pytest.mark.parametrize("limit", ["MAX_BYTES", "MAX_LINE", "MAX_ROWS"])
def test_size_limits(read, monkeypatch, limit):
    monkeypatch.setattr(limits, limit, 2)
    with pytest.raises(UserError, match="limit of 2 "):
        read(CLEAN)


def test_optional_columns_are_found_under_their_usual_names(tmp_path):
    path = tmp_path / "lists.csv"
    path.write_text("User_ID,list,item,Timestamp\nann,a,late,1700000009\nann,a,early,1700000001\n")
    rows = table.read([path], Source()).rows
    assert rows[["user", "item"]].to_numpy().tolist() == [["ann", "early"], ["ann", "late"]]
    path.write_text("list,item,date,timestamp\na,x,2024-01-31,1700000001\n")
    with pytest.raises(UserError, match="'date' and 'timestamp'"):
        table.read([path], Source())
