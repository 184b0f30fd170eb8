import tracemalloc

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from support import demo, lists_of

from listlab.data.lists import PAD, Holdout
from listlab.errors import UserError
from listlab.evaluation.evaluate import per_query_metrics
from listlab.evaluation.ranking import in_chunks, rank, rank_full, rank_sampled
from listlab.evaluation.ranks import UNRANKED, from_table, to_table
from listlab.models.base import Model, TrainingData
from listlab.models.registry import MODELS
from listlab.ops.counting import count_above
from listlab.ops.tensors import count_above_sorted


class Fixed(Model):
    def __init__(self, lists, scores, untrained=()):
        lists = lists_of(np.setdiff1d(range(lists.n_items), untrained), n_items=lists.n_items)
        super().__init__(MODELS["popularity"](), TrainingData(lists))
        self.scores = torch.tensor(scores, dtype=torch.float32)

    def score(self, queries):
        return self.scores.repeat(len(queries), 1)


def one_query(history, targets, n_items, negatives=None):
    return Holdout(
        lists_of(history, n_items=n_items),
        lists_of(targets, n_items=n_items),
        np.array([0]),
        negatives and np.array([negatives]),
    )


def test_a_constant_scorer_gets_no_more_than_chance():
    train, _, test = demo()
    means = (
        per_query_metrics(rank(Fixed(train, np.ones(train.n_items)), test, 20), [5, 20])
        .groupby("protocol")
        .mean()
    )
    assert (means[["hr@5", "hr@20", "ndcg@20", "map@20"]] == 0).all().all()


@given(
    st.lists(st.integers(0, 4), min_size=8, max_size=8),
    st.permutations(range(8)),
    st.integers(0, 3),
    st.integers(1, 3),
    st.integers(1, 10),
)
def test_full_ranking_is_a_sort_in_which_targets_lose_ties(scores, items, n_seen, n_targets, depth):
    history, targets = items[:n_seen], items[n_seen : n_seen + n_targets]
    holdout = one_query(history, targets, 8)
    ranking = rank_full(Fixed(holdout.history, scores), holdout, depth)
    order = sorted(items[n_seen:], key=lambda item: (-scores[item], item in targets))
    shown = ranking.top[0][ranking.top[0] != PAD].tolist()
    assert [(scores[item], item in targets) for item in shown] == [
        (scores[item], item in targets) for item in order[:depth]
    ]
    assert len(set(shown)) == len(shown) and not set(shown) & set(history)
    assert ranking.ranks.tolist() == [order.index(item) + 1 for item in targets]
    rivals = [scores[item] for item in order if item not in targets]
    assert ranking.ties.tolist() == [rivals.count(scores[item]) for item in targets]
    quick = rank_full(Fixed(holdout.history, scores), holdout, depth, exact=False)
    assert quick.ranks.tolist() == np.where(ranking.ranks > depth, UNRANKED, ranking.ranks).tolist()


@pytest.mark.parametrize("width", [1, 30])
def test_every_way_of_counting_rivals_agrees(width):
    scores, values = (torch.randint(9, (4, n)).float() for n in (50, width))
    pairs = scores[:, None], values[..., None]
    expected = torch.ge(*pairs).sum(2), torch.eq(*pairs).sum(2)
    torch.testing.assert_close(count_above(scores, values), expected)
    torch.testing.assert_close(count_above_sorted(scores.sort().values, values), expected)


@pytest.mark.parametrize("task", ["lists", "top-n"])
def test_stored_rankings_give_every_metric_without_the_model(task):
    train, _, test = demo(task)
    protocols = rank(Fixed(train, np.arange(train.n_items) % 50, untrained=[3, 4]), test, 500)
    stored = from_table(to_table(protocols), test, protocols["full"].item_counts)
    assert per_query_metrics(stored, [3, 500]).equals(per_query_metrics(protocols, [3, 500]))


def test_one_long_list_costs_memory_by_its_rows():
    lists, n_items = [range(150_000), *([n] for n in range(200))], 150_002
    history = lists_of(*lists, n_items=n_items)
    targets = lists_of(*[[150_000]] * len(lists), n_items=n_items)
    holdout = Holdout(history, targets, np.arange(len(lists)), np.full((len(lists), 1), 150_001))
    model = Fixed(history, np.arange(n_items))
    tracemalloc.start()
    table = per_query_metrics(rank(model, holdout, 20), [20])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    # Padding every query to the long one would take 240 MB for each array.
    assert peak < 200e6 and (table["mrr@20"] == 0.5).all()


def test_sampled_ranking_counts_ties_and_skips_padding():
    holdout = one_query([5], [1], 6, [2, 3, 4, PAD])
    assert rank_sampled(Fixed(holdout.history, [9, 2, 1, 2, 3, 9]), holdout).ranks.tolist() == [3]
    assert rank_sampled(Fixed(holdout.history, [9, 2, 1, 2, 3, 9]), holdout).ties.tolist() == [1]


def test_an_item_without_a_training_row_is_never_ranked():
    scores = [0, 1, 9, np.nan, 2]
    rivals, target = one_query([0], [1], 5, [2, 3, 4]), one_query([0], [2], 5, [1, 4])
    model = Fixed(rivals.history, scores, untrained=[2, 3])
    assert rank_sampled(model, rivals).ranks.tolist() == [2]
    assert rank_full(model, rivals, 3).top.tolist() == [[4, 1]]
    table = per_query_metrics(rank(model, target, 1000), [1000])
    assert table["hr@1000"].tolist() == [0, 0]


def test_a_target_that_is_also_in_the_history_is_never_hit():
    holdout = one_query([0], [0, 1], 3)
    assert rank_full(Fixed(holdout.history, [3, 1, 2]), holdout, 3).ranks.tolist() == [UNRANKED, 2]


@pytest.mark.parametrize(
    "item", [0, 1, 2, 700, 2999], ids=["history", "target", "negative", "middle", "last"]
)
def test_a_nan_score_fails(item):
    holdout, scores = one_query([0], [1], 3000, [2]), np.arange(3000.0)
    scores[item] = np.nan
    with pytest.raises(UserError, match="NaN"):
        rank_full(Fixed(holdout.history, scores), holdout, 5)
    if item in (1, 2):
        with pytest.raises(UserError, match="NaN"):
            rank_sampled(Fixed(holdout.history, scores), holdout)


def test_running_out_of_device_memory_shrinks_the_chunk():
    def work(chunk):
        if len(chunk) > 3:
            raise torch.OutOfMemoryError
        return chunk * 2

    lists = lists_of(*[[0]] * 20)
    pieces = in_chunks(Fixed(lists, [0]), lists, np.arange(20), 16, work)
    assert np.concatenate([result for _, result in pieces]).tolist() == list(range(0, 40, 2))
