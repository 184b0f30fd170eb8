"""Item features and list titles, from the file to a model and to recommendations."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch

import listlab
from listlab.config.settings import Card, Settings
from listlab.errors import UserError
from listlab.models.base import Model

ROWS = pd.DataFrame(
    {
        "list": [*"ppp", *"qqqq"],
        "item": [*"abc", *"cabd"],
        "list_title": ["Road"] * 3 + ["Gym"] * 4,
        "album": ["", "X, Y", "Z", "Z", "X, Y", "", ""],
    }
)
# Item e is in no list, and d is not described.
TABLE = pd.DataFrame(
    {
        "sku": [*"eabc"],
        "name": ["E", "A", "B", "C"],
        "tags": ["new", "calm|old", "old", ""],
        "description": ["", "Red wine", "red, RED hat", ""],
        "price": ["7", "1", "NA", "4"],
        "vector": ["[0.5, 1]", "[1, 0.0]", "", "[-2.0, 3e-1]"],
    }
)


class ContentSettings(Settings):
    card = Card("Content", deterministic=True, serves_new_lists=True)

    def reads_features(self):
        return True


class Content(Model[ContentSettings]):
    def fit(self, session):
        pass

    def score(self, queries):
        features = self.data.features
        return torch.tensor((queries.bag(self.n_items) @ features @ features.T).toarray())


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def dataset(table=TABLE, **items):
    table.to_csv("items.csv", index=False)
    keys = {"path": Path("items.csv"), "id": "sku", "title": "name", "features": list(table)[2:]}
    return listlab.Dataset.from_frame(ROWS, features=["album"], items=keys | items)


def test_every_kind_of_feature_reaches_a_model_as_one_matrix():
    split = dataset().split()
    kinds = ["category", "categories", "text", "number", "vector"]
    assert list(split.stats["features"].values()) == kinds
    assert (split.stats["items"], split.stats["unlisted_items"]) == (4, 1)
    data, low = listlab.fit(Content, split).model.data, -(1.5**0.5)
    # Two albums; calm, new, old; hat, red, wine; the standardised price; the vector.
    expected = [
        [1, 0, 1, 0, 1, 0, 1, 1, low, 1, 0],
        [1, 0, 0, 0, 1, 1, 1, 0, 0, 0, 0],
        [0, 1, 0, 0, 0, 0, 0, 0, 0, -2, 0.3],
        [0] * 11,
    ]
    np.testing.assert_allclose(data.features.toarray(), expected, atol=1e-6)
    assert np.bincount(data.arrays["features.blocks"]).tolist() == [2, 3, 3, 1, 2]


def test_a_saved_run_shows_titles_and_features():
    listlab.fit(Content, dataset()).save("run")
    loaded = listlab.Recommender.load("run", {"content": Content})
    best = loaded.for_items(["a"]).iloc[0].drop(["rank", "score"]).to_dict()
    about = {"album": "X, Y", "tags": "old", "description": "red, RED hat", "price": "NA"}
    assert best == {"item": "b", "title": "B", **about}
    assert loaded.for_all_lists()["list_title"].tolist() == ["Road"]
    assert loaded.split.table("features")["id"].to_pylist() == [*"abcde"]


@pytest.mark.parametrize("cell", ["x|y, z", "x; y, z", '["x", "y, z"]', "['x', 'y, z']", "x, y"])
def test_several_categories_in_one_cell(cell):
    table = pd.DataFrame({"sku": ["a", "b"], "name": "", "genres": [cell, "x"]})
    features = listlab.fit(Content, dataset(table).split()).model.data.features
    assert features[:2, 2:].toarray().tolist() == [[1, 1], [1, 0]]


def test_a_kind_can_be_stated_and_is_then_checked():
    assert dataset(features={"price": "category"}).raw.about["features"]["price"] == "category"
    with pytest.raises(UserError, match=r"'tags' has the value 'calm.old', which is not a number"):
        dataset(features={"tags": "number"})


def test_a_table_of_other_ids_is_refused():
    with pytest.raises(UserError, match="none of the lists' items"):
        dataset(id="name")
    with pytest.raises(UserError, match=r"`items: {id: sku}`"):
        dataset(id=())


def test_recboles_item_file_is_read_by_its_types():
    Path("x.inter").write_text("user_id:token\titem_id:token\n1\t7\n")
    header = "item_id:token\tmovie_title:token_seq\tyear:token\tprice:float\n"
    Path("x.item").write_text(header + "7\tToy Tale\t1995\t2.5\n")
    raw = listlab.Dataset.read(".", format="recbole").raw
    assert raw.about["features"] == {"movie_title": "text", "year": "category", "price": "number"}
    assert raw.items["title"].tolist() == ["Toy Tale"]


def test_lists_in_a_frames_cells_are_features():
    rows = ROWS.assign(tags=[["x", "y"]] * 7, vector=[np.array([0.5, 2])] * 7)
    about = listlab.Dataset.from_frame(rows, features=["tags", "vector"]).raw.about
    assert about["features"] == {"tags": "categories", "vector": "vector"}
