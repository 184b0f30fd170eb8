"""Another library's scores."""

import numpy as np
import pandas as pd
import pytest
import torch
from support import demo_split

import listlab
from listlab.errors import UserError
from listlab.models.base import Queries


@pytest.fixture(scope="module")
def own():
    """All of a built-in model's scores as a table, and what `evaluate` makes of that model."""
    split = demo_split()
    fitted, test = listlab.fit("pure-svd", split), split.holdout("test")
    with torch.no_grad():
        scores = fitted.model.score(Queries.of(test.history, test.queries)).numpy()
    table = split.to_frames()["queries"].merge(
        split.ids("items").to_frame(name="item"), how="cross"
    )
    return table.assign(score=scores.ravel()), listlab.evaluate(fitted, split)


@pytest.mark.parametrize(
    "change",
    [
        lambda table: table,
        lambda table: table.sample(frac=1, random_state=0).drop(columns="user"),
        # Differences that float32 would lose.
        lambda table: table.assign(score=table["score"].rank() * 1e-12 + 1),
        lambda table: table.assign(rank=table["score"].rank(ascending=False)).drop(columns="score"),
    ],
)
def test_a_table_gets_the_figures_of_the_model_that_made_it(own, change):
    found = listlab.evaluate(change(own[0]), demo_split())
    pd.testing.assert_frame_equal(
        found.filter(regex="ndcg|clicks"), own[1].filter(regex="ndcg|clicks")
    )


def test_what_a_short_ranking_leaves_out_is_a_miss(own):
    top = own[0].sort_values("score", ascending=False).groupby("list").head(3)
    found = listlab.evaluate(top, demo_split(), cutoffs=[3, 100])
    assert found["hr@100"].equals(found["hr@3"]) and found["hr@3"].mean() < 0.5


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda table: table.assign(item=table["item"].str[1:]), "row 1 has the item .* lacks"),
        (lambda table: table.replace({"list": {"l3": "gone"}}), "list 'gone', which the split"),
        (lambda table: table.drop(columns="score"), "'score' or 'rank'"),
        (lambda table: table.drop(columns="list"), "does not tell the lists apart"),
        (lambda table: table.assign(score=np.nan), "a finite number"),
        (lambda table: pd.concat([table, table[:1].assign(score=7)]), "a second score"),
    ],
)
def test_a_table_that_cannot_be_trusted_is_refused(own, change, message):
    with pytest.raises(UserError, match=message):
        listlab.evaluate(change(own[0]), demo_split())


def test_the_sampled_candidates_alone_do_not_pass_for_a_full_ranking():
    split = listlab.Dataset.builtin("demo", synthetic={"lists": 200}).split(negatives=10)
    with pytest.raises(UserError, match="only the sampled candidates"):
        listlab.evaluate(split.to_frames()["candidates"].assign(score=1), split)


def test_the_frames_for_another_library_hold_no_test_row_but_among_the_candidates():
    data = listlab.Dataset.builtin("demo", synthetic={"lists": 200})
    frames, tested = data.split().to_frames(), data.rows.groupby("list").tail(1)
    assert all(frames[name].merge(tested).empty for name in ("train", "valid", "history"))
    assert len(frames["history"]) == len(frames["train"]) + len(frames["valid"])
    assert len(frames["candidates"].merge(tested)) == len(frames["queries"]) == 200
    assert frames["candidates"].groupby("list")["item"].is_monotonic_increasing.all()
    assert data.split(refit=True).to_frames()["train"].equals(frames["history"])
