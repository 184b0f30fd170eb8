"""The public benchmarks, on invented files of the same forms."""

import json

import pytest

import listlab
from listlab.data.definition import define
from listlab.errors import UserError
from listlab.evaluation.names import default_cutoffs
from listlab.features.items import feature_arrays

LINES = "1 1 2 3 4\n2 2 3 5 1\n3 5 4 1 2\n"
ATTRIBUTES = {"1": [7, 8], "2": [8, None], "3": [], "5": [9], "6": [7]}


def put(folder, files):
    folder.mkdir()
    for name, text in files.items():
        (folder / name).write_text(text)
    return folder


@pytest.mark.parametrize("indent", [None, 2])
def test_attributes_are_features_built_in_or_as_your_own_files(tmp_path, indent):
    attributes = json.dumps(ATTRIBUTES, indent=indent)
    files = {"Toys_and_Games.txt": LINES, "Toys_and_Games_item2attributes.json": attributes}
    lines, items = [tmp_path / "toys" / name for name in files]
    put(tmp_path / "toys", files)
    own = listlab.Dataset.read(lines, format="sequences", items={"path": items})
    for data in (listlab.Dataset.builtin("toys", tmp_path), own):
        split = data.split()
        assert (split.stats["features"], split.stats["unlisted_items"]) == (
            {"attributes": "categories"},
            1,
        )
        arrays = feature_arrays(split)
        assert arrays["features.columns"].tolist() == [0, 1, 1, 2, 0]
        assert arrays["features.offsets"].tolist() == [0, 2, 3, 3, 3, 4, 5]


def test_json_lines_that_open_with_a_list_are_not_taken_for_attributes(tmp_path):
    rows = '{"tags": ["a"], "item": "1"}\n{"tags": ["b"], "item": "2"}\n'
    folder = put(tmp_path / "own", {"lists.txt": LINES, "items.json": rows})
    items = {"path": folder / "items.json", "features": ["tags"]}
    data = listlab.Dataset.read(folder / "lists.txt", format="sequences", items=items)
    assert data.split().stats["features"] == {"tags": "categories"}


def test_attributes_of_other_items_are_refused(tmp_path):
    folder = put(tmp_path / "own", {"lists.txt": LINES, "items.json": '{"x": [1], "y": [2]}'})
    with pytest.raises(UserError, match="none of the lists' items"):
        listlab.Dataset.read(
            folder / "lists.txt", format="sequences", items={"path": folder / "items.json"}
        )


def test_ml_1m_has_genres_if_its_table_of_items_is_there(tmp_path):
    pairs = [f"{line[0]} {item}\n" for line in LINES.splitlines() for item in line.split()[1:]]
    folder = put(tmp_path / "ml-1m", {"ml-1m.txt": "".join(pairs)})
    plain = listlab.Dataset.builtin("ml-1m", tmp_path)
    assert plain.rows["item"].tolist()[4:8] == ["2", "3", "5", "1"]
    assert plain.split().stats["features"] == {}
    (folder / "items.csv").write_text("item,title,genres\n1,Dawn (1990),Drama|War\n")
    features = listlab.Dataset.builtin("ml-1m", tmp_path).split().stats["features"]
    assert features["genres"] == "categories"


def test_the_published_cutoff_is_among_the_defaults():
    assert default_cutoffs("lists", define("beauty", {})) == [5, 10, 20]
    assert default_cutoffs("lists", define("beauty", {}, in_memory=True)) == [5, 20]


def test_the_amazon_files_are_downloaded_with_checksums():
    for name in ("beauty", "toys", "sports"):
        downloads = define(name, {}).downloads
        assert [path.suffix for path in downloads] == [".txt", ".json"]
        assert all(len(download.sha256) == 64 for download in downloads.values())
