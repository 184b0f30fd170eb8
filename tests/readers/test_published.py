import gzip
import json
import pickle
import zipfile

import pytest

from listlab.config.data import Source
from listlab.data.formats import aotm2011, he, kgat, mpd, nowplaying, table
from listlab.data.formats.triples import ENTITY_PREFIX, read_triples
from listlab.errors import UserError


@pytest.fixture
def write(tmp_path):
    """Text or bytes make a plain file; a dict makes a zip."""

    def run(name, content):
        path = tmp_path / name
        if isinstance(content, dict):
            with zipfile.ZipFile(path, "w") as archive:
                for member, text in content.items():
                    archive.writestr(member, text)
        else:
            path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return run


def joined(frame):
    return ["/".join(map(str, row)) for row in frame.to_numpy().tolist()]


CREATORS = pickle.dumps({1: 7, 2: 8}, protocol=0)


@pytest.mark.parametrize(
    "creators", [CREATORS, CREATORS.replace(b"\n", b"\r\n"), b"(dp1\nL1L\nL7L\nsI2\nL8L\ns.\n"]
)
def test_he(write, creators):
    lists = write("X.txt.zip", {"X.txt": "2 9\r\n1 5\n2 3\n\n2 9", "__MACOSX/._X.txt": "x"})
    raw = he.read([lists, write("X.dict", creators)], Source())
    assert joined(raw.rows) == ["8/2/9", "7/1/5", "8/2/3", "8/2/9"]


@pytest.mark.parametrize(
    ("lists", "creators", "message"),
    [
        ("1 5", pickle.dumps({1: 7}, protocol=2), "protocol-0"),
        ("1 5", pickle.dumps({1: len}, protocol=0), "protocol-0"),
        ("1 5", CREATORS[:-1], "protocol-0"),
        ("3 5", CREATORS, "no creator for list 3"),
        ("1 5\n1 5 6", CREATORS, "line 2"),
        ("1 x", CREATORS, "line 1"),
        ("1 " + "9" * 20, CREATORS, "line 1"),
    ],
)
def test_he_refusals(write, lists, creators, message):
    with pytest.raises(UserError, match=message):
        he.read([write("X.txt", lists), write("X.dict", creators)], Source())


def test_kgat(write):
    paths = [write("train.txt", "1 4 2 \n0 1\n2\n"), write("test.txt", "0 \r\n1 5 4\r\n")]
    raw = kgat.read(paths, Source())
    assert list(raw.rows) == ["user", "list", "item", "part"]
    expected = ["1/1/4/train", "1/1/2/train", "1/1/5/test", "1/1/4/test", "0/0/1/train"]
    assert joined(raw.rows) == expected
    assert raw.catalogue == list("012345")
    with pytest.raises(UserError, match="item id 99999999999"):
        kgat.read([paths[0], write("test.txt", "0 99999999999")], Source())


def test_recbole(write):
    text = "item_id:token\tuser_id:token\ttimestamp:float\n9\t01\t5\n3\t2\t1\n8\t01\t5\n7\t01\t4\n"
    raw = table.read([write("x.inter", text)], Source(format="recbole"))
    assert joined(raw.rows) == ["01/01/7/4.0", "01/01/9/5.0", "01/01/8/5.0", "2/2/3/1.0"]


def test_kgat_triples(write):
    path = write("kg_final.txt.zip", {"kg_final.txt": "0 1 20\n20 0 3\n"})
    assert joined(read_triples([path], Source(format="kgat"))) == ["0/1/20", "20/0/3"]


def test_recbole_triples_keep_entities_and_items_apart(write):
    graph = write("x.kg", "head_id:token\trelation_id:token\ttail_id:token\nm\tr\t1\n1\ts\tn\n")
    links = write("x.link", "item_id:token\tentity_id:token\n1\tm\n2\tn\n3\tn\n")
    entity = ENTITY_PREFIX + "1"
    triples = read_triples([graph, links], Source(format="recbole"))
    assert joined(triples) == [f"1/r/{entity}", f"{entity}/s/2", f"{entity}/s/3"]


def test_own_triples(write):
    text = "Graph\nTail;Head;Relation\nNA;007;by\n"
    triples = read_triples([write("kg.csv", text)], Source(columns={"item": "song"}))
    assert (list(triples), joined(triples)) == (["head", "relation", "tail"], ["007/by/NA"])
    with pytest.raises(UserError, match="line 4 has no head"):
        read_triples([write("kg.csv", text + "a;;by\n")], Source())


def test_aotm2011(write):
    songs = [[["A", "x"], "SO1"], [["B", "y"], None], [["a", "X"], "SO1"], [["", ""], None], ["?"]]
    mixes = [
        {"mix_id": 5, "user": {"name": "ann"}, "playlist": songs},
        {"mix_id": 6, "user": {}, "playlist": songs[:1]},
    ]
    raw = aotm2011.read([write("a.json.gz", gzip.compress(json.dumps(mixes).encode()))], Source())
    assert joined(raw.rows) == ["ann/5/SO1", "ann/5/B | y", "ann/5/SO1"]
    assert joined(raw.items) == ["B | y/B - y/B", "SO1/A - x/A"]
    assert raw.dropped == {"missing id": 2, "malformed row": 1}


@pytest.mark.parametrize("reader", [aotm2011, mpd])
@pytest.mark.parametrize("text", ["[1]", "{}", "[{", "[" * 5000], ids=len)
def test_other_json_is_refused(write, reader, text):
    with pytest.raises(UserError, match="`format`"):
        reader.read([write("a.json", text)], Source())


def test_mpd(write):
    tracks = [
        {"pos": pos, "track_uri": uri, "track_name": uri, "artist_name": "A", "album_name": "Z"}
        for pos, uri in [(10, "b"), (2, "c"), (3, None)]
    ]
    slices = {
        f"mpd.slice.{pid}-{pid + 999}.json": json.dumps(
            {"playlists": [{"pid": pid, "name": "Mix", "tracks": tracks}]}
        )
        for pid in (10000, 2000)
    }
    loose = [write(name, text) for name, text in slices.items()]
    packed = write("mpd.zip", {"stats.txt": ""} | {f"data/{k}": v for k, v in slices.items()})
    for paths in loose, [packed]:
        raw = mpd.read(paths, Source())
        assert joined(raw.rows) == ["2000/2000/c", "2000/2000/b", "10000/10000/c", "10000/10000/b"]
        assert joined(raw.items) == ["b/A - b/A/Z", "c/A - c/A/Z"]
        assert (set(raw.lists["title"]), raw.dropped) == ({"Mix"}, {"missing id": 2})
    with pytest.raises(UserError, match="repeats playlist '2000'"):
        mpd.read([*loose, packed], Source())


def test_nowplaying(write):
    lines = [
        '"user_id", "artistname", "trackname", "playlistname"',
        '"u","A","x, y","Fav"',
        '"v","A","x, y","Fav"',
        '"u","A","cut short',
        r'"u","B","\"z\"","Fav"',
        '"u","B","12" mix","Fav"',
        '"u","","x","Fav"',
        '"u","A","x","y","Fav"',
        '"v","A | B","C","Fav"',
        '"v","A","B | C","Fav"',
    ]
    path = write("a.zip", {"spotify_dataset.csv": "\n".join(lines), "README.txt": "x"})
    raw = nowplaying.read([path], Source())
    assert joined(raw.rows) == [
        "u/Fav/A | x, y",
        'u/Fav/B | "z"',
        'u/Fav/B | 12" mix',
        "v/Fav/A | x, y",
        "v/Fav/A || B | C",
        "v/Fav/A | B | C",
    ]
    assert "A | x, y/A - x, y/A" in joined(raw.items)
    assert raw.dropped == {"missing id": 1, "malformed row": 2}
    with pytest.raises(UserError, match="no column 'user_id'"):
        nowplaying.read([write("a.csv", "")], Source())
