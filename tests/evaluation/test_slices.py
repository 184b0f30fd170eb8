import numpy as np
import pytest
from support import demo_split, lists_of

import listlab
from listlab.data.lists import Holdout
from listlab.evaluation.slices import query_groups


def test_each_query_is_in_the_group_that_describes_it():
    # Item 0 is in three lists, 1 in two, 2 in one and 3 in none. Owner 0 has the first two lists.
    trained = lists_of([0, 1], [0], [0, 1, 2], owners=[0, 0, 1], n_items=4)
    targets = lists_of([2], [1], [3], owners=[0, 0, 1])
    groups = query_groups(Holdout(trained, targets, np.arange(3), None), trained)
    assert groups.to_dict("list") == {
        "list-length": ["2 items", "1 item", "3 items"],
        "target-popularity": ["1 training row", "2 training rows", "0 training rows"],
        "owner-activity": ["2 lists", "2 lists", "1 list"],
        "owner-has-target": ["new to the owner", "in another list", "new to the owner"],
    }


@pytest.mark.parametrize("kind", ["lists", "top-n", "tail"])
def test_slices_recombine_to_the_whole(kind):
    if kind == "tail":
        split = listlab.Dataset.builtin("demo", synthetic={"lists": 200}).split(method="tail")
    else:
        split = demo_split(kind)
    scores = {n: listlab.evaluate(listlab.fit(n, split), split) for n in ("popularity", "rp3beta")}
    found = listlab.compare(scores, metrics=["mrr", "coverage"], split=split)
    keys = ["model", "protocol", "metric"]
    whole, slices = found.results.set_index(keys)["mean"], found.slices
    assert slices["slice"].nunique() == 4 and "mrr@20" in set(slices["metric"])
    assert not slices["metric"].str.contains("coverage|gini|diversity").any()
    for (*cell, _), groups in slices.groupby([*keys, "slice"]):
        assert groups["queries"].sum() == split.stats["test_queries"]
        assert np.average(groups["mean"], weights=groups["queries"]) == pytest.approx(whole[*cell])
