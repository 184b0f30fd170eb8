"""A refresh in memory. tests/workflow/test_refresh.py has the pipeline's."""

from functools import cache

import pandas as pd
import pytest
from support import at_most

import listlab
from listlab.errors import UserError

pytestmark = pytest.mark.xdist_group("refresh")


@cache
def rows():
    return listlab.Dataset.builtin("demo", synthetic={"users": 60, "lists": 600, "items": 300}).rows


def with_rows(*more):
    added = pd.DataFrame(more, columns=["user", "list", "item"])
    return listlab.Dataset.from_frame(pd.concat([added[:1], rows(), added[1:]]))


@cache
def served(name):
    return listlab.fit(name, with_rows(), params=at_most(20 if name == "bpr" else 6))


def churn(before, after):
    old, new = (one.for_all_lists(1).set_index("list")["item"] for one in (before, after))
    return (old != new[old.index]).mean()


@pytest.mark.parametrize("name", ["blend", "hypertenet"])
def test_the_same_rows_give_the_same_model(name):
    again = listlab.refresh(served(name), with_rows())
    pd.testing.assert_frame_equal(again.for_all_lists(), served(name).for_all_lists())


@pytest.mark.parametrize("name", ["blend", "bpr", "ials", "spectral"])
def test_a_new_owner_list_and_item_that_sort_first_change_little(name):
    after = listlab.refresh(served(name), with_rows(("a", "a", "a")))
    assert after.model.settings == served(name).model.settings
    assert after.model.notes == served(name).model.notes
    assert churn(served(name), after) < 0.05
    assert len(after.for_list("a")) == 10


def test_new_rows_are_learned_and_a_neural_member_waits_for_enough_of_them():
    before, member = served("blend"), served("blend").model.data.parents["sasrec"]
    pairs = [(f"v{n}", f"m{n}", item) for n in range(40) for item in ("fresh", "newer")]
    few, many = (listlab.refresh(before, with_rows(*some)) for some in (pairs[:20], pairs))
    assert few.for_items(["fresh"], 1)["item"].tolist() == ["newer"]
    assert few.model.data.parents["sasrec"] is member
    assert len(few.model.data.parents["bpr"].data.lists.items) == len(rows()) + 20
    assert many.model.data.parents["sasrec"].n_items == member.n_items + 2


def test_a_saved_model_is_refreshed_with_its_own_seed(tmp_path):
    before = listlab.fit("bpr", with_rows(), seed=7, max_epochs=3)
    before.save(tmp_path)
    loaded = listlab.Recommender.load(tmp_path)
    assert churn(before, listlab.refresh(loaded, with_rows())) == 0
    assert churn(before, listlab.refresh(loaded, with_rows(), seed=0)) > 0.2


def test_a_removed_row_leaves_every_member():
    after = listlab.refresh(served("blend"), listlab.Dataset.from_frame(rows()[:-1]))
    for model in (after.model, *after.model.data.parents.values()):
        assert len(model.data.lists.items) == len(rows()) - 1


def test_a_blend_keeps_the_signals_that_it_was_chosen_with():
    plain = rows().assign(user=rows()["list"])
    before = listlab.fit("blend", listlab.Dataset.from_frame(plain), members=[])
    after = listlab.refresh(
        before, listlab.Dataset.from_frame(rows().assign(list_title="mix")), accept=True
    )
    assert after.model.signals.names == before.model.signals.names and churn(before, after) < 0.05
    with pytest.raises(UserError, match="chosen with the features"):
        listlab.refresh(before, listlab.Dataset.from_frame(plain.assign(tag="x"), features=["tag"]))
    titled = listlab.fit(
        "blend", listlab.Dataset.from_frame(plain.assign(list_title="mix")), members=[]
    )
    with pytest.raises(UserError, match="signals that these rows do not give"):
        listlab.refresh(titled, listlab.Dataset.from_frame(plain))
