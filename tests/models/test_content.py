"""Item features and list titles, and the split that judges new items."""

from functools import cache

import numpy as np
import pandas as pd
import pytest

import listlab
from listlab.errors import UserError
from listlab.models.blend.network import apply_network
from listlab.recommend import Recommender

pytestmark = pytest.mark.xdist_group("blend")

GENRES = ["jazz", "punk", "folk", "soul", "house", "opera"]


def genre_of(item):
    return GENRES[int(item[1:]) % 6]


@cache
def rows():
    """Each list keeps to one genre, which its title names. An item's artist is of one genre."""
    rng = np.random.default_rng(0)
    made = [
        (f"u{n % 40}", f"l{n}", f"{GENRES[n % 6].title()} mix {n}", f"i{item}", f"band{item % 30}")
        for n in range(240)
        for item in rng.choice(50, 10, replace=False) * 6 + n % 6
    ]
    return pd.DataFrame(made, columns=["user", "list", "list_title", "item", "artist"])


def dataset(frame=None, **keys):
    return listlab.Dataset.from_frame(
        rows() if frame is None else frame, features=["artist"], **keys
    )


def ndcg(name, split):
    return listlab.evaluate(listlab.fit(name, split), split, [20])["ndcg@20"].mean()


def test_content_knn_is_the_cosine_of_rarity_weighted_features():
    frame = pd.DataFrame({"list": 1, "item": list("abcde"), "tags": ["x|y", "x", "y|z", "w", "x"]})
    served = listlab.fit("content-knn", listlab.Dataset.from_frame(frame, features=["tags"]))
    x, y, z = np.log(6 / 4), np.log(6 / 3), np.log(6 / 2)
    scores = served.for_items(["a", "b"]).set_index("item")["score"]
    length = np.hypot(x, y)
    profile = np.array([x / length + 1, y / length]) ** 0.7
    of_x, of_y = profile / np.hypot(*profile)
    expected = {"e": of_x, "c": of_y * y / np.hypot(y, z), "d": 0}
    assert scores.to_dict() == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("name", ["content-knn", "blend"])
@pytest.mark.parametrize("kind", ["number", "vector"])
def test_numbers_and_vectors_tell_new_items_apart(name, kind):
    genres = rows()["item"].str[1:].astype(int) % 6
    vectors = genres.map(lambda genre: str((np.eye(6)[genre] + 0.5).tolist()))
    frame = rows().assign(artist=1950 + 10 * genres if kind == "number" else vectors)
    split = dataset(frame).split(method="new-items")
    assert split.stats["features"] == {"artist": kind} and ndcg(name, split) > 0.45


def test_without_features_a_blend_has_nothing_to_tell_new_items_by():
    plain = listlab.Dataset.from_frame(rows()[["list", "item"]])
    assert ndcg("blend", plain.split(method="new-items", test_share=0.3)) == 0


def test_rounding_by_position_breaks_no_tie_between_equal_candidates(monkeypatch):
    def apply_with_rounding_error(columns, arrays):
        return apply_network(columns, arrays) + np.float32(1e-5) * (np.arange(len(columns[0])) % 7)

    monkeypatch.setattr("listlab.models.blend.blend.apply_network", apply_with_rounding_error)
    plain = listlab.Dataset.from_frame(rows()[["list", "item"]])
    assert ndcg("blend", plain.split(method="new-items", test_share=0.3)) == 0


def test_content_knn_needs_features():
    with pytest.raises(UserError, match="needs item features"):
        listlab.fit("content-knn", listlab.Dataset.from_frame(rows()))


def test_new_items_lose_all_their_rows_and_are_ranked_alone():
    split = dataset().split(method="new-items", test_share=0.2)
    train, valid, test = (set(split.rows(part).items) for part in ("train", "valid", "test"))
    assert (len(valid), len(test)) == (30, 60) and len(train | valid | test) == 90 + len(train)
    assert (split.stats["new_items"], split.stats["cold_targets"]) == (60, 0)
    assert set(split.to_frames()["new_items"]["item"]) == set(split.ids("items")[list(test)])
    scores = listlab.evaluate(listlab.fit("content-knn", split), split, [60])
    assert (scores["recall@60"] == 1).all()


def test_only_features_find_new_items():
    split = dataset().split(method="new-items", test_share=0.3)
    assert (
        ndcg("popularity", split) == 0 and ndcg("blend", split) > ndcg("content-knn", split) > 0.3
    )


@pytest.mark.parametrize("name", ["content-knn", "blend"])
def test_features_that_mean_nothing_leave_new_items_at_chance(name):
    rng, lists = np.random.default_rng(0), np.repeat(np.arange(600), 10)
    items = rng.integers(3000, size=len(lists))
    frame = pd.DataFrame({"list": lists, "item": items, "artist": [f"a{n % 97}" for n in items]})
    split = dataset(frame).split(method="new-items")
    recall = listlab.evaluate(listlab.fit(name, split), split, [20])["recall@20"].mean()
    assert recall < 1.5 * 20 / split.stats["new_items"]


@pytest.fixture(scope="module")
def catalogue(tmp_path_factory):
    """The item i600 is jazz and i601 punk, but no list holds them."""
    path = tmp_path_factory.mktemp("items") / "items.csv"
    path.write_text("item,artist\ni0,band0\ni600,band0\ni601,band1\ni602,\n")
    return dataset(items={"path": path, "features": ["artist"]})


@pytest.mark.parametrize("name", ["content-knn", "blend"])
def test_an_item_that_no_list_holds_is_offered_by_its_features(name, catalogue, tmp_path):
    listlab.fit(name, catalogue, params={"blend": {"members": ["bpr"]}}).save(tmp_path)
    served = Recommender.load(tmp_path)
    found = served.for_items(["i0", "i30", "i60"], k=400)
    items = found["item"].tolist()
    assert items.index("i600") < 60 and items.index("i600") < items.index("i601")
    assert "i602" not in items and found["artist"][items.index("i600")] == "band0"
    assert set(served.similar_items("i601", k=5)["item"].map(genre_of)) == {"punk"}


def test_such_an_item_is_not_ranked_in_the_test(catalogue):
    split = catalogue.split()
    scores = listlab.evaluate(listlab.fit("content-knn", split), split, [302])
    assert scores.query("protocol == 'full'")["coverage@302"].mean() == pytest.approx(1)


def test_a_title_starts_a_list(caplog):
    served = listlab.fit("blend", dataset(), members=[])
    for genre in GENRES:
        found = served.for_items(title=f"my best {genre.upper()}!")
        assert set(found["item"].map(genre_of)) == {genre} and "note" not in found
    assert set(served.for_items(title="band7", k=5)["artist"]) == {"band7"}
    assert served.for_items(title="folk", explain=True)["signal"].eq("titles").all()
    assert "knows nothing" not in caplog.text
    assert served.for_items(title="zzz")["note"].str.startswith("popular").all()
    batch = pd.DataFrame({"list": [1, 2], "item": [None, "i1"], "list_title": ["soul", None]})
    genres = served.for_lists(batch, 3)["item"].map(genre_of)
    assert genres.tolist() == ["soul"] * 3 + ["punk"] * 3
