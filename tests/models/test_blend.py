from dataclasses import replace
from functools import cache

import lightgbm
import numpy as np
import pandas as pd
import pytest
import torch
from support import demo, demo_split, fitted, lists_of

import listlab
from listlab.data.shape import traits
from listlab.evaluation.names import ALL_SIGNALS, WITHOUT
from listlab.evaluation.ranking import rank, rank_sampled
from listlab.models.base import Queries
from listlab.models.blend.candidates import Candidates
from listlab.models.blend.contributions import estimated_ndcg
from listlab.models.blend.forest import apply_forest, forest_arrays
from listlab.models.blend.lessons import lessons_from
from listlab.models.blend.retrieval import fit_softmax
from listlab.training.devices import fast_math
from listlab.training.validation import validate

pytestmark = pytest.mark.xdist_group("blend")


@cache
def without_members(**changes):
    return listlab.fit("blend", demo_split(), members=(), **changes).model


def test_it_beats_each_member_on_test_queries():
    test, blend = demo()[2], fitted("blend")
    assert set(blend.data.parents) == {"sasrec", "bpr", "ials"}
    assert all(
        validate(blend, test) > validate(member, test) for member in blend.data.parents.values()
    )


def test_it_works_on_top_n_data():
    test, blend = replace(demo("top-n")[2], select_by="full/recall@20"), fitted("blend", "top-n")
    assert validate(blend, test) > 0.6
    assert "order" not in blend.signals.groups and not blend.settings.lateness


@torch.no_grad()
def test_retrieved_items_rank_above_the_rest_which_keep_their_order():
    model, test = without_members(candidates=15), demo()[2]
    queries = Queries.of(test.history, test.queries[:20])
    signals = model.signals
    logits = signals.logits(signals.read(queries), model.arrays["weights"], len(queries))
    first = queries.close(torch.from_numpy(logits), -1e9).argsort(descending=True)[:, :100]
    final = model.score(queries).argsort(descending=True)[:, :100]
    assert torch.equal(first[:, :15].sort().values, final[:, :15].sort().values)
    assert not torch.equal(first[:, :15], final[:, :15])
    assert (first[:, 15:] == final[:, 15:]).float().mean() > 0.99


@torch.no_grad()
def test_threads_change_no_score():
    model, test = without_members(), demo()[2]
    queries, found = Queries.of(test.history, test.queries), []
    for threads in (1, 3):
        with fast_math(threads):
            found.append(model.score(queries))
            assert torch.get_num_threads() == threads
    torch.testing.assert_close(*found, atol=1e-4, rtol=1e-4)


def test_one_function_ranks_under_both_protocols():
    model, test = without_members(candidates=15), demo()[2]
    assert np.array_equal(rank(model, test, 20)["sampled"].ranks, rank_sampled(model, test).ranks)


@torch.no_grad()
def test_its_scores_are_the_logits_of_chances():
    model, test = without_members(), demo()[2]
    queries = Queries.of(test.history, test.queries)
    chances = model.score(queries).sigmoid()
    best, items = chances.max(1)
    assert chances.sum(1).mean() == pytest.approx(1, abs=0.3)
    assert best.mean() == pytest.approx((items.numpy() == test.target_items).mean(), abs=0.1)


def test_it_learns_the_order_and_says_what_that_adds():
    test, blind = demo()[2], {"signals": ("owner", "together"), "decays": (1.0,), "lateness": False}
    ordered = without_members()
    assert validate(ordered, test) > validate(without_members(**blind), test) + 0.05
    without = {name: one for name, one in ordered.notes.items() if name.startswith(WITHOUT)}
    assert min(without, key=without.get) == WITHOUT + "order"
    assert without[WITHOUT + "order"] < ordered.notes[ALL_SIGNALS] - 0.02


def test_drawn_rows_stand_for_those_passed_over():
    hits, chances = np.array([0, 0, 1, 0, 1], bool), np.array([1, 0.5, 0.5, 0.04, 1])
    table = Candidates(np.empty((0, 5)), hits, np.array([3, 3, 3, 8, 8]), chances, np.ones(5, int))
    # The first target has 1 + 2 items ahead, and the second 25.
    assert estimated_ndcg(table, -np.arange(5.0)) == pytest.approx(1 / np.log2(5))


def test_earlier_cuts_are_asked_of_signals_that_never_saw_them():
    model, (train, valid, _) = without_members(), demo()
    (_, first), *cuts = lessons_from(valid, model.signals, model._material()).parts
    assert len(cuts) > 1 and first.history is valid.history
    for signals, holdout in cuts:
        assert signals.lists.matrix.multiply(holdout.targets.matrix).nnz == 0
        assert holdout.history.matrix.multiply(holdout.targets.matrix).nnz == 0
        assert train.matrix.multiply(holdout.targets.matrix).nnz == len(holdout.queries)
    with_members = fitted("blend")
    assert len(lessons_from(valid, with_members.signals, with_members._material()).parts) == 1


def test_the_first_stage_finds_the_weights_that_made_its_data():
    torch.manual_seed(0)
    inputs, truth = torch.randn(4000, 8, 3), torch.tensor([2.0, -1.0, 0.0])
    winners = (inputs @ truth).softmax(1).multinomial(1)
    ordered = inputs.gather(1, ((winners + torch.arange(8)) % 8)[..., None].expand(-1, -1, 3))
    found = fit_softmax(ordered, torch.ones(4000, 8, dtype=torch.bool), torch.zeros(3), 1.0)
    torch.testing.assert_close(found, truth, atol=0.1, rtol=0)


def test_counts_below_the_floor_are_hidden():
    model = without_members(count_floor=6)
    counts, feature = model.data.lists.item_counts, model.signals.popularity
    assert len(np.unique(counts[counts <= 6])) > 3 and len(np.unique(feature[counts <= 6])) == 1
    assert len(np.unique(feature[counts > 6])) == len(np.unique(counts[counts > 6]))


def test_order_carries_signal_only_where_steps_recur_beyond_chance():
    lists, rng = demo()[0], np.random.default_rng(0)
    order = np.argsort(lists.row_lists + rng.random(len(lists.items)))
    assert "orderless" not in traits(lists)
    assert "orderless" in traits(replace(lists, items=lists.items[order]))
    assert {"orderless", "thin"} <= set(traits(lists_of(*np.arange(900).reshape(-1, 9))))


def test_it_fits_no_member_that_the_data_rules_out():
    rows = pd.DataFrame({"list": np.arange(3000) // 10, "item": np.arange(3000)})
    split = listlab.Dataset.from_frame(rows).split()
    served = listlab.fit("blend", split)
    assert served.model.settings.members == () and not split.built
    assert len(served.for_list(3, k=7)) == 7


def test_trees_can_take_the_networks_place():
    test, trees = demo()[2], without_members(epochs=0, trees=100, min_leaf=5)
    assert trees.notes["trees"] > 5 and not any(key.startswith("network") for key in trees.arrays)
    assert validate(trees, test) > 0.9 * validate(without_members(), test)


def test_a_seed_varies_it_even_with_members_that_have_none():
    first, again, other = (
        listlab.fit("blend", demo_split(), seed=seed, members=["rp3beta"]).model.arrays["weights"]
        for seed in (1, 1, 2)
    )
    assert np.array_equal(first, again) and not np.array_equal(first, other)


@pytest.mark.parametrize("leaves", [2, 32])
def test_the_stored_trees_predict_what_lightgbm_does(leaves):
    rng = np.random.default_rng(0)
    table = np.column_stack([rng.normal(size=(1500, 3)), rng.integers(3, size=1500)]).astype(
        np.float32
    )
    parameters = {
        "num_leaves": leaves,
        "min_data_in_leaf": 3,
        "use_missing": False,
        "verbose": -1,
        "num_threads": 1,
    }
    booster = lightgbm.train(
        parameters, lightgbm.Dataset(table, np.sin(table).prod(1) + table[:, 3]), 20
    )
    predicted = apply_forest(table.T.copy(), **forest_arrays(booster.dump_model()))
    np.testing.assert_allclose(predicted, booster.predict(table), atol=1e-5)
