"""Exports as people have them. The files are invented, and have the shapes of real ones."""

import gzip
import io
import json
import re
import shutil
import unicodedata
import zipfile
from datetime import date, datetime, time
from pathlib import Path

import openpyxl
import pandas as pd
import pytest
import yaml

import listlab
from listlab.cli import main
from listlab.data.formats import limits
from listlab.errors import UserError

FILES = Path(__file__).parent / "files"
PER_USER = {"format": "user-item"}
NUMBERED = {**PER_USER, "header": False, "columns": {"user": 1, "item": 2}}
TIMED = {**NUMBERED, "columns": {"user": 1, "item": 2, "time": 4}}
SESSIONS = {"list": "session_id", "item": "item_id", "position": "timeframe"}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def read(content, **keys):
    Path("a.csv").write_bytes(content.encode() if isinstance(content, str) else content)
    return listlab.Dataset.read("a.csv", **keys)


def counts(data):
    rows = data.rows
    return (
        rows["user"].nunique(),
        rows.groupby(["user", "list"]).ngroups,
        rows["item"].nunique(),
        len(rows),
    )


def first_list(data):
    return " ".join(next(iter(data.rows.groupby(["user", "list"], sort=False)))[1]["item"])


@pytest.mark.parametrize(
    ("file", "keys", "expected", "first"),
    [
        ("username.csv", {}, (2, 2, 6, 6), "a b c"),
        ("created-at.csv", {}, (2, 2, 8, 8), "r1 r2 r3 r4"),
        ("release-year.csv", {"columns": {"time": None}}, (1, 1, 3, 3), "1 2 3"),
        ("release-year.csv", {"columns": {"time": "date"}}, (1, 1, 3, 3), "2 1 3"),
        ("ratings.csv", {**PER_USER, "min_rating": 4}, (4, 4, 9, 12), "11 21 31"),
        ("ratings.csv", {**PER_USER, "min_rating": "any"}, (4, 4, 10, 15), "11 21 31 99"),
        ("no-header.csv", TIMED, (2, 2, 4, 6), "50 2 40"),
        ("anonymous-sessions.csv", {"columns": SESSIONS | {"user": None}},
         (3, 3, 6, 9), "12 13 11"),
        ("shelf-export.csv", {"columns": {"list": "Exclusive Shelf", "item": "ISBN13"}},
         (2, 2, 2, 2), "9790000000011"),
        ("stray-quotes.tsv", {"quotes": False}, (1, 1, 4, 4), "1 2 3 4"),
        ("file-per-list", {"columns": {"item": "Track URI"}}, (2, 2, 5, 6), None),
        ("file-per-list/*.csv", {"columns": {"item": "track_uri"}}, (2, 2, 5, 6), None),
        ("Playlist1.json", {"format": "spotify-account"}, (1, 2, 4, 5), None),
        ("headerless/lines.txt", {"format": "sequences"}, (2, 2, 4, 6), "10 20 30"),
        ("headerless/pairs.txt", NUMBERED, (2, 2, 4, 6), "10 20 30"),
        ("headerless/pairs.txt", {**NUMBERED, "separator": " "}, (2, 2, 4, 6), "10 20 30"),
        ("headerless/ratings.dat", {**TIMED, "separator": "::"}, (2, 2, 4, 6), "10 20 30"),
        ("headerless/u.data", TIMED, (2, 2, 4, 6), "10 20 30"),
        ("song-called-time.csv", {"columns": {"item": ["Artist name", "Track name"]}},
         (1, 1, 4, 4), None),
    ],
)  # fmt: skip
def test_each_export_gives_its_right_value(file, keys, expected, first):
    data = listlab.Dataset.read(FILES / file, **keys)
    assert counts(data) == expected and first in (None, first_list(data))


@pytest.mark.parametrize(
    ("file", "keys", "message"),
    [
        ("release-year.csv", {}, "only years.*{time: date}.*{time: null}"),
        ("ratings.csv", PER_USER, "`min_rating: 4`.*`min_rating: any`"),
        ("user-item-count", {"format": "kgat"}, "line 2 is a second line for the user '0'"),
        ("headerless/pairs.txt", {"format": "sequences"}, "second line.*`header: false`"),
        ("no-header.csv", {**PER_USER, "columns": {"user": "1", "item": "2"}}, "`header: false`"),
        ("no-header.csv", {}, "`header: false`"),
        ("username.csv", {"header": False, "columns": {"list": 2, "item": 3}}, "`header: true`"),
        ("anonymous-sessions.csv", {"columns": SESSIONS}, "'NA'.*{user: user_id}.*{user: null}"),
        ("stray-quotes.tsv", {}, "line 2 opens a quote.*`quotes: false`"),
        ("song-called-time.csv", {}, r"only 'Track name'.*{item: \[Artist name, Track name\]}"),
        ("wide-header.csv", {}, "'Playlist', 'Added At'.*{item: Track URI}"),
        ("file-per-list/road_trip.csv", {"columns": {"item": "Track URI"}}, "{list: null}"),
    ],
)
def test_a_doubt_stops_with_the_line_that_settles_it(file, keys, message):
    with pytest.raises(UserError, match=message):
        listlab.Dataset.read(FILES / file, **keys)


@pytest.mark.parametrize(
    "name", ["creator", "customer_id", "UserName", "OWNER-ID", "user_id:token"]
)
def test_an_owner_under_another_name_keeps_lists_apart(name):
    assert counts(read((FILES / "username.csv").read_text().replace("username", name)))[:2] == (
        2,
        2,
    )


@pytest.mark.parametrize("name", ["Date Added", "played_at", "utc_time", "addedAt", "rank", "Pos."])
def test_an_order_under_another_name_is_followed(name):
    assert (
        first_list(read(f"list,item,{name}\na,late,20240502\na,early,20240501\n")) == "early late"
    )


@pytest.mark.parametrize(
    ("names", "role"),
    [
        ("account", "user"),
        ("user_id,owner", "user"),
        ("sort_order", "position"),
        ("rank,timestamp", "position"),
        ("Date Read", "time"),
        ("lastModifiedDate", "time"),
        ("added_at,played_at", "time"),
    ],
)
def test_a_name_that_only_suggests_a_role_is_asked_about(names, role):
    text = f"list,item,{names}\na,x{',1' * len(names.split(','))}\n"
    with pytest.raises(UserError, match=f"{{{role}: .*{{{role}: null}}"):
        read(text)
    assert counts(read(text, columns={role: None})) == (1, 1, 1, 1)


def test_columns_that_describe_the_item_fill_no_role_and_are_reported():
    names = ["Album Release Date", "Track Number", "Time Signature", "Average Rating", "Label"]
    about = read(f"Playlist,track_id,{','.join(names)}\na,x,1999-01-01,3,4,4.2,Verve\n").raw.about
    assert about["columns"] == {"item": ["track_id"], "list": ["Playlist"]}
    assert about["unread_columns"] == names


def test_a_date_that_belongs_to_the_item_is_not_taken_for_the_order():
    rows = "".join(f"{name},{item},2001-01-0{item}\n" for name in "ab" for item in range(1, 7))
    with pytest.raises(UserError, match="one value for each item"):
        read("list,item,date\n" + rows)


@pytest.mark.parametrize(
    ("name", "good", "bad"),
    [
        ("label", 1, 0),
        ("My Rating", '"4,5"', '"0,5"'),
        ("liked", "TRUE", "false"),
        ("stars", 5, "NA"),
    ],
)
def test_low_ratings_are_never_counted_as_liked(name, good, bad):
    text = f"list,item,{name}\na,x,{good}\na,y,{bad}\n"
    with pytest.raises(UserError, match="min_rating"):
        read(text)
    data = read(text, min_rating=1)
    assert first_list(data) == "x" and sum(data.raw.dropped.values()) == 1


def test_a_time_is_made_of_a_date_and_a_clock():
    text = "list,item,Date,Time\na,c,31/1/2024,1:05 PM\na,b,31/1/2024,9:00\na,a,30/1/24,23:00"
    assert first_list(read(text, columns={"time": ["Date", "Time"]})) == "a b c"
    with pytest.raises(UserError, match=r"\[DATE, CLOCK\]"):
        read(text)


def test_parts_of_an_id_never_run_together():
    text = "list,a,b\nl,x | y,z\nl,x,y | z\nl,,z\n"
    data = read(text, columns={"item": ["a", "b"]})
    assert counts(data)[2] == 2 and data.raw.dropped["missing id"] == 1


def test_two_spellings_of_an_accent_are_one_id():
    composed, apart = (unicodedata.normalize(form, "Café") for form in ("NFC", "NFD"))
    rows = [(name, item) for name in (composed, apart, "b") for item in (name, "x", "y", "z")]
    data = listlab.Dataset.from_frame(pd.DataFrame([*rows, ("b", apart)], columns=["list", "item"]))
    assert counts(data) == (2, 2, 5, 9)
    model = listlab.fit("item-knn", data)
    assert model.for_list(apart)["item"].tolist() == ["b"]
    assert model.for_items([apart]).equals(model.for_items([composed]))


def test_a_list_below_a_table_about_it_is_found():
    about = "Export v7\nDate,Name,Tags,URL\n2024-01-31,Best,,u0\n\n"
    text = about + "Position,Name,Year,URL\n2,B,1999,u2\n1,A,2001,u1\n"
    assert first_list(read(text, columns={"item": "URL", "list": None})) == "u1 u2"


def test_a_key_that_first_appears_late_in_json_lines_is_read():
    lines = [{"list": 1, "item": n} for n in range(1500)] + [{"list": 1, "item": "x", "rating": 1}]
    with pytest.raises(UserError, match="min_rating"):
        read("\n".join(map(json.dumps, lines)))


def test_the_files_of_a_folder_or_zip_name_the_lists():
    shutil.copytree(FILES / "file-per-list", "lists/2023")
    Path("lists/Vol. 2.csv.gz").write_bytes(
        gzip.compress(Path("lists/2023/road_trip.csv").read_bytes())
    )
    for name in (".DS_Store", "README.txt", "~$open.xlsx", "nothing.csv"):
        Path("lists", name).write_text("" if name == "nothing.csv" else "x")
    for path in "lists", shutil.make_archive("packed", "zip", ".", "lists"):
        data = listlab.Dataset.read(path, columns={"item": "Track URI"})
        assert list(data.rows["list"].unique()) == ["2023/road_trip", "2023/slow_sunday", "Vol. 2"]
    Path("lists/odd.csv").write_text("Track URI,Added At\nt,2024-01-31\nu,soon\n")
    with pytest.raises(UserError, match=r"odd\.csv, line 3 has the time 'soon'"):
        listlab.Dataset.read("lists", columns={"item": "Track URI", "title": None})
    Path("lists/odd.csv").write_text("Track URI,Track Name\nt,T\n")
    with pytest.raises(UserError, match="differ in their column for 'time'"):
        listlab.Dataset.read("lists", columns={"item": "Track URI"})


def test_numbered_parts_of_one_table_are_read_in_their_order():
    for part in 10, 2:
        Path(f"part{part}.csv").write_text(f"list,item\na,{part}\n")
    assert first_list(listlab.Dataset.read("part*.csv")) == "2 10"


def workbook(**sheets):
    book, saved = openpyxl.Workbook(), io.BytesIO()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(saved)
    return saved.getvalue()


def test_a_workbook_reads_as_its_csv_does():
    rows = [["My lists"], [], [None, "List", "Item", "Added at"]]
    rows += [
        [None, "a", 9790000000011, datetime(2024, 2, 1, 9)],
        [],
        [None, "a", "007", date(2024, 2, 1)],
    ]
    assert first_list(read(workbook(lists=rows))) == "007 9790000000011"
    both = workbook(notes=[["Read me"]], lists=rows)
    assert counts(read(both, sheet="lists"))[3] == 2
    with pytest.raises(UserError, match=r"sheet 'notes' .`sheet` chooses one"):
        read(both)
    timed = [["item", "day", "at"], [1, date(2024, 2, 1), time(9)], [2, date(2024, 2, 1), time(8)]]
    data = read(workbook(gym=timed, road=timed), columns={"time": ["day", "at"]})
    assert (list(data.rows["list"].unique()), first_list(data)) == (["gym", "road"], "2 1")


def test_a_workbook_that_would_fill_the_memory_is_refused():
    def with_parts(parts):
        saved = io.BytesIO(workbook(a=[["list", "item"]]))
        with zipfile.ZipFile(saved, "a", zipfile.ZIP_DEFLATED) as archive:
            for name, text in parts.items():
                archive.writestr(name, text)
        return saved.getvalue()

    with pytest.raises(UserError, match="cells in a sheet"):
        read(with_parts({"xl/worksheets/sheet9.xml": '<c r="XFD1048576"><v>1</v></c>'}))
    repeated = {"xl/s.xml": f"<si>{'x' * 30_000}</si>", "xl/t.xml": '<c t="s"><v>9</v></c>' * 9000}
    with pytest.raises(UserError, match="expands past"):
        read(with_parts(repeated | {"xl/s.xml": repeated["xl/s.xml"] * 10}))


@pytest.mark.parametrize(
    ("limit", "value", "message"),
    [
        ("MAX_FILES", 3, "limit of 3 files"),
        ("MAX_BYTES", 200, "with the other files is larger"),
        ("MAX_ROWS", 3, "limit of 3 rows"),
        ("FREE_BYTES", 50_000, "expands past"),
    ],
)
def test_the_limits_hold_for_a_folders_files_together(monkeypatch, limit, value, message):
    for number in range(4):
        Path(f"{number}.csv.gz").write_bytes(gzip.compress(b"item\nx\n" + b"\n" * 20_000))
    monkeypatch.setattr(limits, "MAX_RATIO", 2)
    monkeypatch.setattr(limits, limit, value)
    with pytest.raises(UserError, match=message):
        listlab.Dataset.read(".")


def test_spotifys_account_data_keeps_its_details_and_playlists_of_one_name_apart():
    for number in 1, 2:
        shutil.copy(FILES / "Playlist1.json", f"Playlist{number}.json")
    Path("Userdata.json").write_text("{}")
    raw = listlab.Dataset.read(".", format="spotify-account").raw
    assert list(raw.rows["list"].unique()) == ["Road", "Gym", "Road (2)", "Gym (2)"]
    assert raw.items.iloc[0].tolist() == ["spotify:track:aaaaaa", "Band - Song a", "Band", "Album"]


@pytest.mark.parametrize(
    ("file", "expected"),
    [
        ("file-per-list", (2, 2, 5, 6)),
        ("Playlist1.json", (1, 2, 4, 5)),
        ("ratings.csv", (4, 4, 9, 12)),
        ("release-year.csv", (1, 1, 3, 3)),
        ("song-called-time.csv", (1, 1, 4, 4)),
        ("wide-header.csv", (1, 1, 3, 3)),
        ("anonymous-sessions.csv", (3, 3, 6, 9)),
        ("headerless/pairs.txt", (2, 2, 4, 6)),
        ("headerless/lines.txt", (2, 2, 4, 6)),
        ("headerless/ratings.dat", (2, 2, 3, 4)),
    ],
)
def test_init_writes_a_config_that_reads_what_it_printed(capsys, file, expected):
    main(["init", str(FILES / file)])
    printed = capsys.readouterr().out
    assert re.search("{} owners?, {} lists?, {} items, {} rows".format(*expected), printed)
    written = Path("study.yaml").read_text()
    (keys,) = yaml.safe_load(written)["data"].values()
    assert counts(listlab.Dataset.read(**keys)) == expected
    with pytest.raises(SystemExit, match="exists already"):
        main(["init", str(FILES / file)])
    assert Path("study.yaml").read_text() == written


def test_init_keeps_odd_column_names_as_text():
    odd = ["no", "a: [b", "x\nmodels: [bpr]", "#1 \u2028 é"]
    pd.DataFrame([["l", "i", *"abcd"]], columns=["list", "item", *odd]).to_csv("a.csv", index=False)
    main(["init", "a.csv"])
    config = yaml.safe_load(re.sub("# features", "features", Path("study.yaml").read_text()))
    assert config["data"]["a"]["features"] == odd and "bpr" not in config["models"]


ALBUMS = "Track URI,Track Name,Artist Name(s),Album Name,Album Release Date,Added By,Added At\n"
SHELVES = "Book Id,Title,My Rating,Average Rating,Date Read,Date Added,Shelves,Exclusive Shelf\n"
FILMS = "Export v7\nDate,Name,Tags,URL\n2024-01-31,Best,,u\n\nPosition,Name,Year,URL\n"
TWO_FILES = ("a.csv", "b.csv")
# For each recipe, files with one list of two items, of which the one called x comes first.
SAMPLES = {
    "A table": {"lists.csv": "user,list,item\nu,l,x\nu,l,y\n"},
    "Exportify": {
        f"exports/{name}": ALBUMS + "y,Y,A,B,1990,me,2024-02-01\nx,X,A,B,1999,you,2024-01-31\n"
        for name in TWO_FILES
    },
    "Letterboxd": {f"lists/{name}": FILMS + "2,Y,1990,y\n1,X,1999,x\n" for name in TWO_FILES},
    "TuneMyMusic": {"library.csv": "Track name,Artist name,Playlist name\nA,x,l\nA,y,l\n"},
    "Goodreads": {
        "library.csv": SHELVES + "y,Y,0,4.1,,2024/02/01,,read\nx,X,5,3.9,,2024/01/31,,read\n"
    },
    "MovieLens `ratings.csv`": {
        "ratings.csv": "userId,movieId,rating,timestamp\n1,y,4,2\n1,z,1,3\n1,x,5,1\n",
        "movies.csv": "movieId,title,genres\nx,X (1999),Drama|War\n",
    },
    "MovieLens `ratings.dat`": {"ratings.dat": "1::y::4::2\n1::z::1::3\n1::x::5::1\n"},
    'A "user item"': {"ml-1m.txt": "1 x\n1 y\n"},
    "A line per list": {"Beauty.txt": "1 x y\n"},
    "Sessions": {"views.csv": "session_id;user_id;item_id;timeframe\n1;NA;y;2\n1;7;x;1\n"},
    "RecBole": {"ml-100k/a.inter": "user_id:token\titem_id:token\trating:float\n1\tx\t1\n1\ty\t1"},
}


@pytest.mark.parametrize("export", SAMPLES)
def test_the_recipes_in_the_docs_work(export):
    page = (Path(__file__).parents[2] / "docs/data-formats.md").read_text()
    (entry,) = re.findall(rf"^\| {re.escape(export)}.* \| `({{.*}})` \|$", page, re.MULTILINE)
    for name, text in SAMPLES[export].items():
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_text(text)
    assert re.fullmatch(
        "x( . A)? y( . A)?", first_list(listlab.Dataset.read(**yaml.safe_load(entry)))
    )
