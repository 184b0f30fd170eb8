"""Properties of the subset, the splits and the fixed negatives."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from support import items_of, lists_of

from listlab import storage
from listlab.config.data import SplitSettings, Subset
from listlab.data.lists import PAD
from listlab.data.raw import Raw
from listlab.data.split import make_split
from listlab.data.splitting import code_rows, core_count, draw_negatives, make_holdout
from listlab.data.subset import make_subset
from listlab.data.triples import code_triples
from listlab.errors import UserError
from listlab.store.splits import load_split, save_split

tables = st.lists(
    st.tuples(st.integers(0, 3), st.integers(0, 2), st.integers(0, 9)), min_size=1, max_size=90
).map(lambda rows: pd.DataFrame(rows, columns=["user", "list", "item"]).astype(str))


def table(**lists):
    return pd.DataFrame(
        [("u", name, item) for name, items in lists.items() for item in items],
        columns=["user", "list", "item"],
    )


def stored(folder, raw, task="lists", **settings):
    save_split(folder, make_split(raw, SplitSettings(**settings), task, "d"))
    return load_split(folder)


@given(tables, st.integers(1, 3), st.integers(1, 4), st.integers(1, 2))
def test_the_filters_hold_at_once_and_every_row_is_accounted_for(
    rows, per_item, per_list, per_owner
):
    try:
        kept, dropped = make_subset(
            rows,
            Subset(min_item_lists=per_item, min_list_items=per_list, min_owner_lists=per_owner),
            "d",
        )
    except UserError:
        assume(False)
    assert len(kept) + sum(dropped.values()) == len(rows)
    assert not kept.duplicated().any()
    assert kept.groupby("item").size().min() >= per_item
    assert kept.groupby(["user", "list"]).size().min() >= per_list
    assert kept.groupby("user")["list"].nunique().min() >= per_owner


def test_a_repeat_keeps_its_first_place():
    kept, dropped = make_subset(table(a="xyxzy"), Subset(), "d")
    assert "".join(kept["item"]) == "xyz" and dropped["repeat within a list"] == 2


def test_owners_are_drawn_by_the_documented_recipe():
    names = [f"o{number}" for number in range(20, 0, -1)]
    rows = pd.DataFrame(
        [(user, str(lst), "x") for place, user in enumerate(names) for lst in range(1 + place % 2)],
        columns=["user", "list", "item"],
    )
    kept, _ = make_subset(rows, Subset(owners=4, min_owner_lists=2, seed=7), "d")
    assert set(kept["user"]) == set(np.random.default_rng(7).choice(names[1::2], 4, replace=False))
    assert len(make_subset(rows, Subset(rows=11, min_owner_lists=2), "d")[0]) == 12


def test_filters_that_leave_nothing_say_which_to_lower():
    with pytest.raises(UserError, match=r"none of the 3 rows.*min_item_lists.*data\.d\.subset"):
        make_subset(table(a="xyz"), Subset(min_item_lists=2), "d")


@given(tables)
def test_leave_one_out_holds_out_the_last_two_and_trains_on_short_lists(rows):
    rows = rows.drop_duplicates(ignore_index=True)
    coded = code_rows(Raw(rows), SplitSettings(), "d")
    ids = coded.items["id"].to_numpy()
    for code, (key, group) in enumerate(rows.groupby(["user", "list"], sort=False)):
        items = group["item"].tolist()
        expected = [items[:-2], items[-2:-1], items[-1:]] if len(items) >= 3 else [items, [], []]
        assert [ids[items_of(part, code)].tolist() for part in coded.parts] == expected
        assert (coded.users["id"][coded.lists["user"][code]], coded.lists["id"][code]) == key


@given(
    st.lists(
        st.lists(st.integers(0, 11), min_size=2, max_size=12, unique=True), min_size=1, max_size=6
    ),
    st.integers(1, 12),
)
def test_negatives_are_distinct_trained_outside_the_list_and_all_there_are_if_too_few(lists, count):
    holdout = make_holdout(
        lists_of(*(one[:-1] for one in lists), n_items=12),
        lists_of(*(one[-1:] for one in lists), n_items=12),
        many_targets=False,
    )
    negatives = draw_negatives(holdout, holdout.history, count, np.random.default_rng(0))
    for items, row in zip(lists, negatives, strict=True):
        drawn, eligible = row[row != PAD].tolist(), set(holdout.history.items) - set(items)
        assert len(set(drawn)) == len(drawn) == min(count, len(eligible))
        assert set(drawn) <= eligible


@pytest.mark.parametrize(
    ("histogram", "core"),
    [
        ({1: 90, 2: 30, 3: 10}, 1),
        ({5: 35, 6: 23, 7: 17}, 5),
        # A filtered file, from which repeats were dropped afterwards.
        ({1: 1, 2: 2, 3: 7, 4: 28, 5: 108, 6: 77}, 5),
        ({0: 50, 10: 3, 11: 2}, 10),
    ],
)
def test_a_core_filter_is_recognised_from_the_counts(histogram, core):
    assert core_count(np.repeat(list(histogram), list(histogram.values()))) == core


def test_new_targets_and_queries_without_history_are_counted(tmp_path):
    # The test period has a's p and z, and both rows of c. Only z is in no earlier row.
    rows = table(a="qrpz", b="pqr", c="qr").assign(time=[1, 2, 8, 9, 3, 4, 5, 6, 7])
    split = stored(
        tmp_path, Raw(rows), "top-n", method="time", valid_share=0.2, test_share=0.4, refit=True
    )
    assert (split.stats["cold_targets"], split.stats["queries_without_history"]) == (1, 1)
    # On list data, an item that only validation holds is new to the model too.
    assert stored(tmp_path, Raw(table(a="pxy", b="qyp"))).stats["cold_targets"] == 1


def test_the_test_history_ends_with_the_validation_item(tmp_path):
    split = stored(tmp_path, Raw(table(a="dcba", b="ab")))
    valid, test = split.holdout("valid"), split.holdout("test")
    assert (items_of(valid.history, 0), items_of(valid.targets, 0)) == ([3, 2], [1])
    assert (items_of(test.history, 0), items_of(test.targets, 0)) == ([3, 2, 1], [0])
    assert test.queries.tolist() == [0]
    assert (split.stats["lists_not_tested"], split.stats["queries_short_of_negatives"]) == (1, 1)


@given(
    st.lists(st.integers(1, 40), min_size=1, max_size=9),
    st.floats(0.01, 0.49),
    st.floats(0.01, 0.49),
)
def test_a_tail_split_holds_out_each_lists_last_shares_in_order(lengths, valid_share, test_share):
    rows = table(**{f"l{n}": [f"{i:02}" for i in range(size)] for n, size in enumerate(lengths)})
    settings = SplitSettings(method="tail", valid_share=valid_share, test_share=test_share)
    parts = code_rows(Raw(rows), settings, "d").parts
    for number, size in enumerate(lengths):
        train, valid, test = (items_of(part, number) for part in parts)
        assert train + valid + test == list(range(size))
        assert train and bool(valid) == bool(test) == (size >= 3)
        assert size < 3 or abs(len(test) - test_share * size) <= 1
        assert size < 3 or abs(len(valid) - valid_share * size) <= 1.5


def test_a_tail_query_asks_for_the_whole_tail(tmp_path):
    split = stored(tmp_path, Raw(table(a="abcdefghij")), method="tail", test_share=0.3)
    valid, test = split.holdout("valid"), split.holdout("test")
    assert (items_of(valid.history, 0), items_of(valid.targets, 0)) == ([0, 1, 2, 3, 4, 5], [6])
    assert (items_of(test.history, 0), items_of(test.targets, 0)) == ([*range(7)], [7, 8, 9])
    assert test.negatives is None


@pytest.mark.parametrize(("refit", "negatives", "cold"), [(False, {0, 1}, 2), (True, {0, 1, 2}, 1)])
def test_negatives_and_new_targets_follow_what_the_model_learned(tmp_path, refit, negatives, cold):
    split = stored(tmp_path, Raw(table(a="abcx", b="pxy")), refit=refit)
    assert set(split.holdout("test").negatives[1]) - {PAD} == negatives
    assert split.stats["cold_targets"] == cold


def test_a_time_split_never_trains_on_the_future(tmp_path):
    rows = table(a="pqrst", b="qrs", c="tp").assign(time=[1, 2, 3, 7, 9, 4, 5, 6, 9, 10])
    split = stored(tmp_path, Raw(rows), method="time", valid_share=0.2, test_share=0.3)
    assert [len(split.rows(part).items) for part in ("train", "valid", "test")] == [5, 2, 3]
    test = split.holdout("test")
    # List c begins after the cut: its first item is shown at test time, and never trained on.
    assert test.queries.tolist() == [0, 2]
    assert (
        items_of(test.history, 2),
        items_of(test.targets, 2),
        items_of(split.rows("train"), 2),
    ) == ([4], [0], [])


@pytest.mark.parametrize(
    ("rows", "settings", "message"),
    [
        (table(a="xyz"), {"method": "time"}, "no time column"),
        (table(a="xyz"), {"method": "published"}, "no published split"),
        (table(a="xyz").assign(time=1.0), {"method": "time"}, "the times must differ"),
        (table(a="xy", b="yz"), {}, "needs 3 distinct items"),
    ],
)
def test_a_split_that_cannot_be_made_names_the_cause(tmp_path, rows, settings, message):
    with pytest.raises(UserError, match=message):
        stored(tmp_path, Raw(rows), **settings)


def test_a_published_split_is_kept_and_its_overlap_counted(tmp_path):
    rows = table(a="pqrstpu").assign(part=["train"] * 5 + ["test"] * 2)
    split = stored(
        tmp_path,
        Raw(make_subset(rows, Subset(), "d")[0]),
        "top-n",
        method="published",
        valid_share=0.2,
    )
    assert items_of(split.rows("test"), 0) == [0, 5]
    assert items_of(split.rows("train", "valid"), 0) == [0, 1, 2, 3, 4]
    assert (split.stats["valid_rows"], split.stats["test_pairs_in_training"]) == (1, 1)


def test_ids_survive_as_typed(tmp_path):
    ids = ["007", "7", "1e3", "NA", "null", "=1+1", "é"]
    stored(
        tmp_path, Raw(table(**{"007": ids}), pd.DataFrame({"item": ["NA"], "title": ["A title"]}))
    )
    items = storage.read_frame(tmp_path / "items.parquet").set_index("id")
    assert sorted(items.index) == sorted(ids) and items["title"].dropna().to_dict() == {
        "NA": "A title"
    }


def test_triples_give_items_their_own_codes():
    triples = pd.DataFrame(
        [("b", "z", "g"), ("g", "y", "a"), ("b", "z", "g")], columns=["head", "relation", "tail"]
    )
    assert code_triples(triples, pd.Series(["a", "b"]), "d").tolist() == [[1, 0, 2], [2, 1, 0]]
    with pytest.raises(UserError, match="links no item"):
        code_triples(triples, pd.Series(["1", "2"]), "d")


@given(st.lists(st.integers(1, 12), min_size=1, max_size=30))
def test_an_ordered_split_validates_on_the_end_of_each_list(lengths):
    rows = table(**{f"l{n}": map(str, range(length + 1)) for n, length in enumerate(lengths)})
    rows["part"] = np.where(rows.duplicated("list", keep="last"), "train", "test")
    train, valid, test = code_rows(
        Raw(rows), SplitSettings(method="published-ordered", valid_share=0.2), "d"
    ).parts
    whole = code_rows(Raw(rows), SplitSettings(method="published", valid_share=1e-9), "d").parts
    assert np.array_equal(train.followed_by(valid).items, whole[0].items)
    assert np.array_equal(test.items, whole[2].items)
    assert train.lengths.min() >= 1
    assert (abs(valid.lengths - 0.2 * whole[0].lengths) < 1).all()
