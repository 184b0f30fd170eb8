import csv
import io
import uuid

import numpy as np
import pandas as pd
import pytest

import listlab
from listlab.cli import main
from listlab.errors import UserError
from listlab.recommend import Recommender

LISTS = {
    ("ann", "mix"): "007 b x y",
    ("bob", "mix"): "007 b =c x y",
    ("bob", "1"): "b =c y x",
    ("bob", "2"): "d e",
}


def make_run(folder, name, **settings):
    rows = pd.DataFrame(
        [(*key, item) for key, items in LISTS.items() for item in items.split()],
        columns=["user", "list", "item"],
    )
    rows["title"] = rows["item"].map({"b": 'Say "B", twice', "=c": "@C"})
    listlab.fit(name, listlab.Dataset.from_frame(rows).split(), **settings).save(folder)
    return str(folder)


@pytest.fixture
def run(tmp_path):
    """Scores are plain co-occurrence counts in the training rows."""
    return make_run(tmp_path, "item-knn", similarity="overlap", weighting="none")


def test_a_known_list_gets_none_of_its_items_not_even_held_out_ones(run):
    table = Recommender.load(run).for_list("mix", k=9, user="ann")
    assert table.iloc[0].tolist() == [1, "=c", 3.0, "@C"]
    assert set(table["item"]) == {"=c", "d", "e"}


def test_an_item_known_only_from_held_out_rows_is_not_recommended(run):
    assert set(Recommender.load(run).for_items(["d"], k=9)["item"]) == {"007", "b", "=c", "e"}


def test_the_command_prints_csv_and_names_unknown_seeds(run, capsys):
    main(["recommend", run, "--items", "007", "7", "--user", "nobody", "-k", "2"])
    printed = capsys.readouterr()
    assert printed.out == 'rank,item,score,title\n1,b,2.0,"Say ""B"", twice"\n2,\'=c,1.0,\'@C\n'
    assert (
        "Skipping unknown items: '7'" in printed.err and "User 'nobody' is unknown" in printed.err
    )


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--list", "mix"], r"2 users have a list 'mix' \(ann, bob\)"),
        (["--list", "3"], "List '3' is not known"),
        (["--list", "1", "--user", "ann"], "of user 'ann' is not known"),
        (["--items", "p", "q"], r"None of the items \('p', 'q'\)"),
        (["--list", "1", "-k", "0"], "at least one"),
        ([], "Say what to continue"),
        (["--user", "eve"], "User 'eve' is not known"),
        (["--similar", "q"], "None of the items"),
        (["--list", "1", "--only", "q"], "None of the items"),
        (["--list", "1", "--title", "x"], "--title is a new list's"),
        (["--batch", "absent.csv"], "not a file"),
        (["--list", "1", "--exclude-file", "absent.txt"], "cannot be read"),
    ],
)
def test_a_request_that_cannot_be_served_says_why(run, arguments, message):
    with pytest.raises(SystemExit, match=message):
        main(["recommend", run, *arguments])


def test_a_model_of_ids_refuses_a_new_list(tmp_path):
    with pytest.raises(UserError, match="BPR cannot serve a new list"):
        Recommender.load(make_run(tmp_path, "bpr", max_epochs=1)).for_items(["b"])


def test_a_known_owner_changes_a_new_lists_scores(tmp_path):
    recommender = Recommender.load(make_run(tmp_path, "spectral"))
    scores = [
        recommender.for_items(["007"], user=user).set_index("item")["score"]["d"]
        for user in (None, "bob")
    ]
    assert scores[1] > scores[0] + 0.05


def test_a_folder_that_is_no_run(tmp_path):
    with pytest.raises(UserError, match="not a run folder"):
        Recommender.load(tmp_path)


@pytest.mark.parametrize(
    ("ask", "message"),
    [
        (lambda one: one.for_list("1", k=-2), "k is -2"),
        (lambda one: one.for_all_lists(k=-2), "k is -2"),
        (lambda one: one.for_list("1", k=2.5), "k is 2.5"),
        (lambda one: one.for_list("1", k="3"), "k is '3'"),
        (lambda one: one.for_list("1", k=True), "k is True"),
        (lambda one: one.for_list(["1"]), "is a list"),
        (lambda one: one.for_list(None), "is a NoneType"),
        (lambda one: one.for_items([["b"], ["d"]]), "for_lists takes many lists"),
        (lambda one: one.for_items(["b", 1.5]), "1.5 in 'items' is a float"),
        (lambda one: one.for_items(["b", np.nan]), "nan in 'items' is a float"),
        (lambda one: one.for_items(b"b"), "is a bytes"),
        (lambda one: one.for_items({"b": 1}), "'items' is a dict"),
        (lambda one: one.for_items([]), "has no items"),
        (lambda one: one.for_items(["b"], user=["ann"]), "in 'user' is a list"),
        (lambda one: one.for_items(title=7), "give it as text"),
        (lambda one: one.for_items(["b"], exclude=[("d",)]), "in 'exclude' is a tuple"),
        (lambda one: one.for_items(["b"], exlude=["d"]), "no option 'exlude'.*exclude"),
        (lambda one: one.for_items(["b"], exclude_owned="no"), "True or False"),
        (lambda one: one.for_items(["b"], exclude_owned=True), "has no owner"),
        (lambda one: one.similar_items("b", exclude_owned=True), "has no owner"),
        (
            lambda one: one.for_lists(
                pd.DataFrame({"list": [1], "item": "b", "user": None}), exclude_owned=True
            ),
            "give the batch a column 'user'",
        ),
        (lambda one: one.for_items([np.float32(2**24)]), "is a float32"),
        (lambda one: one.for_lists([["b"], ["d"]]), "The batch is a list"),
        (lambda one: one.for_lists(pd.DataFrame({"item": ["b"]})), "columns list and item"),
        (
            lambda one: one.for_lists(pd.DataFrame({"list": [1], "item": [["b"]]})),
            "one row for each",
        ),
        (lambda one: one.for_lists(pd.DataFrame({"list": [None], "item": ["b"]})), "has no list"),
    ],
)
def test_a_bad_request_names_its_cause(run, ask, message):
    with pytest.raises(UserError, match=message):
        ask(Recommender.load(run))


def test_integer_ids_from_a_frame_find_their_items():
    rows = pd.DataFrame(
        {"user": 7, "list": np.arange(12) // 4, "item": [1, 2, 3, 4, 1, 2, 5, 6, 2, 3, 5, 9]}
    )
    served = listlab.fit("item-knn", listlab.Dataset.from_frame(rows))
    expected = served.for_items(["1", "2"], user="7", exclude=["3"])
    for items in (rows["item"][:2], np.array([1.0, 2.0]), (1, 2)):
        found = served.for_items(items, np.int64(10), rows["user"][0], exclude=3)
        pd.testing.assert_frame_equal(found, expected)
    batch = served.for_lists(rows[:2], exclude=np.array([3]))
    pd.testing.assert_frame_equal(batch.drop(columns=["user", "list"]), expected)
    assert set(served.for_list(np.int32(0))["item"]) == {"5", "6", "9"}
    assert served.for_list(0, only=[]).empty


def test_equal_scores_go_by_popularity_and_a_list_of_which_nothing_is_known_says_so(caplog):
    held = {1: "a b z", 2: "c z y", 3: "d z y", 4: "e z y x", 5: "alone"}
    rows = [(key, item) for key, items in held.items() for item in items.split()]
    data = listlab.Dataset.from_frame(pd.DataFrame(rows, columns=["list", "item"]))
    served = listlab.fit("item-knn", data)
    assert served.for_items(["a"], k=3)["item"].tolist() == ["b", "z", "y"]
    assert "knows nothing" not in caplog.text
    alone = served.for_list(5, k=2, explain=True)
    assert alone[["item", "score", "because"]].to_numpy().tolist() == [
        ["z", pytest.approx(0.8), []],
        ["y", pytest.approx(0.6), []],
    ]
    assert "knows nothing of this list" in caplog.text
    export = served.for_all_lists(1)
    assert export["note"].str.startswith("popular").tolist() == [False] * 4 + [True]


def test_an_owners_items_stand_in_for_a_model_that_reads_no_owner(run):
    served = Recommender.load(run)
    assert served.for_user("ann", 3)["item"].tolist() == ["=c", "b", "007"]
    assert served.for_user("ann", exclude_owned=True)["item"].tolist() == ["=c", "d", "e"]


@pytest.mark.parametrize(
    "content",
    [
        "list,item\nn1,007\nn1,b\nn2,d\nn3,nobody\n",
        "\ufeffMy lists\n\nPlaylist;Track ID;Position\r\n"
        "n1;b;2\r\n;;\r\nn2;d;1\r\nn1;007;1\r\nn3;;\r\n",
    ],
)
def test_the_command_answers_a_batch_with_filters_and_reasons(run, content, tmp_path, capsys):
    (batch := tmp_path / "new.csv").write_text(content)
    (barred := tmp_path / "barred.txt").write_text("\ufeffx\r\n\r\n y \r\n")
    main(
        ["recommend", run, "--batch", str(batch), "--exclude-file", str(barred), "--explain", "-k1"]
    )
    assert capsys.readouterr().out.splitlines() == [
        "list,rank,item,score,title,because,note",
        "n1,1,'=c,3.0,'@C,b|007,",
        "n2,1,e,1.0,,d,",
        'n3,1,b,0.75,"Say ""B"", twice",,popular: the model knows nothing of this list',
    ]


@pytest.mark.parametrize("spelling", ["=c", " =c ", "'=c", '"\'=c"', '="=c"'])
def test_an_id_is_excluded_however_a_file_spells_it(run, spelling, caplog):
    items = Recommender.load(run).for_items(["007"], exclude=[spelling])["item"].tolist()
    assert "=c" not in items and "b" in items and not caplog.text


def test_unknown_excluded_ids_are_named(run, caplog):
    Recommender.load(run).for_items(["007"], exclude=["b", "typo"])
    assert caplog.messages == ["Unknown items in 'exclude' exclude nothing: 'typo'"]


@pytest.mark.parametrize("filters", [{"only": ["d", "e"]}, {"exclude": ["b", "=c"]}])
def test_a_filter_that_leaves_only_tied_items_changes_no_score(run, filters):
    served = Recommender.load(run)
    expected = served.for_items(["007"]).query("item in ['d', 'e']").drop(columns="rank")
    actual = served.for_items(["007"], **filters).drop(columns="rank")
    pd.testing.assert_frame_equal(actual, expected.reset_index(drop=True))


def test_a_carriage_return_in_a_title_starts_no_line(tmp_path, capsys):
    rows = pd.DataFrame({"list": [1, 1, 1, 2], "item": list("abcd"), "title": "a\r=1+1"})
    listlab.fit("popularity", listlab.Dataset.from_frame(rows)).save(tmp_path)
    main(["recommend", str(tmp_path), "--list", "1"])
    lines = list(csv.reader(io.StringIO(capsys.readouterr().out, newline="")))
    assert [line[3] for line in lines] == ["title", "a\r=1+1"]


@pytest.mark.parametrize("dtype", [object, "category"])
def test_uuids_are_ids(dtype):
    ids = [uuid.UUID(int=index) for index in range(4)]
    rows = pd.DataFrame({"list": [ids[0]] * 3 + [ids[1]], "item": ids}, dtype=dtype)
    served = listlab.fit("popularity", listlab.Dataset.from_frame(rows))
    assert served.for_list(ids[1], exclude=ids[:2])["item"].tolist() == [str(ids[2])]
