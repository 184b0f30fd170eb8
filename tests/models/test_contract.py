"""What every model promises."""

from functools import cache
from typing import get_args

import numpy as np
import pandas as pd
import pytest
import torch
from support import (
    CPU,
    at_most,
    data_for,
    demo,
    fit_demo,
    fitted,
    lists_of,
    queries_of,
    recipe,
    split_for,
)
from torch.nn.functional import pad

from listlab.config.builtin import BUILTIN
from listlab.config.data import SplitSettings
from listlab.config.settings import Range
from listlab.data.lists import PAD, Holdout
from listlab.errors import UserError
from listlab.evaluation.metrics import compute
from listlab.evaluation.ranking import rank_full
from listlab.models.base import DotModel, Queries
from listlab.models.registry import MODELS
from listlab.recommend import Recommender
from listlab.store.saved import load_model, save_model
from listlab.training.fitting import fit
from listlab.training.session import Session

SPLIT_METHODS = get_args(SplitSettings.model_fields["method"].annotation)


@pytest.fixture(params=[pytest.param(name, marks=pytest.mark.xdist_group(name)) for name in MODELS])
def name(request):
    return request.param


@pytest.fixture(params=["lists", "top-n"])
def task(request, name):
    if request.param not in MODELS[name].card.tasks:
        pytest.skip("The model does not take such data.")
    return request.param


@cache
def brief(name, task):
    """Only the test of what a model learns needs its whole training."""
    return fit_demo(name, epochs=2, task=task)


def some_queries(name, task):
    test = demo(task)[2]
    return Queries.of(test.history, test.queries[:24])


@torch.no_grad()
def scores(model, queries):
    return model.score(queries)


def assert_same(actual, expected):
    torch.testing.assert_close(actual, expected, rtol=1e-4, atol=1e-4)


@pytest.mark.slow
def test_learns_the_planted_structure(name, task):
    test = demo(task)[2]
    recall = compute("recall@20", rank_full(fitted(name, task), test, 20)).mean()
    # Chance is 20 of about 170 items; a model that finds a list's theme picks among 30.
    assert recall > (0.13 if name == "popularity" else 0.4)


@torch.no_grad()
def test_full_scores_equal_one_at_a_time_scores(name, task):
    with torch.enable_grad():
        model, queries = brief(name, task), some_queries(name, task)[:4]
    one_by_one = [
        model.score_items(queries, torch.full((4, 1), item)) for item in range(0, model.n_items, 7)
    ]
    assert_same(torch.cat(one_by_one, 1), model.score(queries)[:, ::7])


def test_batch_size_and_padding_change_no_score(name, task):
    model, queries = brief(name, task), some_queries(name, task)
    together = scores(model, queries)
    for row in range(0, len(queries), 5):
        history = queries.history[row]
        alone = Queries(
            queries.users[row, None], queries.lists[row, None], history[history != PAD][None]
        )
        assert_same(scores(model, alone)[0], together[row])
    assert_same(
        scores(
            model, Queries(queries.users, queries.lists, pad(queries.history, (5, 0), value=PAD))
        ),
        together,
    )


def test_scores_are_the_callers_to_change(name, task):
    model, queries = brief(name, task), some_queries(name, task)
    before = scores(model, queries).clone()
    scores(model, queries).fill_(-torch.inf)
    assert torch.equal(scores(model, queries), before)


def test_save_and_load_change_no_score(name, task, tmp_path):
    model, queries = brief(name, task), some_queries(name, task)
    save_model(tmp_path / "model", model)
    loaded = load_model(tmp_path / "model", {}, CPU)
    assert torch.equal(scores(loaded, queries), scores(model, queries))
    assert {file.suffix for file in tmp_path.rglob("*") if file.is_file()} == {
        ".json",
        ".safetensors",
    }


def test_the_seed_alone_decides_the_result(name, task):
    queries = some_queries(name, task)
    first, again, other = (
        scores(fit_demo(name, seed, epochs=1, task=task), queries) for seed in (1, 1, 2)
    )
    assert torch.equal(first, again)
    family = [name, *MODELS[name]().parents()]
    assert torch.equal(first, other) == all(MODELS[one].card.deterministic for one in family)


def test_unknown_owners_and_lists_and_empty_histories_get_finite_scores(name, task):
    queries = some_queries(name, task)[:3]
    nobody = torch.full((3,), PAD)
    history = queries.history.clone()
    history[0] = PAD
    assert scores(brief(name, task), Queries(nobody, nobody, history)).isfinite().all()


def test_the_card_is_true_about_reading_history(name, task):
    model, queries = brief(name, task), some_queries(name, task)
    other = Queries(queries.users, queries.lists, queries.history.roll(1, 0))
    assert (
        torch.equal(scores(model, queries), scores(model, other))
        != model.settings.card.reads_history
    )


@cache
def served(name, task):
    return Recommender(brief(name, task), split_for(name, task))


def by_hand(recommender, history, owner=PAD, known_list=PAD):
    """The score of every item with a training row outside `history`, by id."""
    model, given = recommender.model, ([owner], [known_list], [list(history)])
    found = scores(model, Queries(*map(torch.tensor, given)))[0].numpy()
    allowed = model.scorable().copy()
    allowed[history] = False
    return pd.Series(found, recommender.split.ids("items"))[allowed]


def assert_is_top(table, expected, k):
    """Any order among equal scores will do."""
    assert table["rank"].tolist() == list(range(1, min(k, len(expected)) + 1))
    assert table["item"].is_unique and set(table["item"]) <= set(expected.index)
    if "note" not in table or not table["note"].any():
        for scored in (table["score"], expected[table["item"]]):
            np.testing.assert_allclose(scored, expected.nlargest(k), rtol=1e-3, atol=1e-3)


def test_filters_apply_before_the_cut(name, task):
    recommender = served(name, task)
    known, ids, lists = recommender.known, *map(recommender.split.ids, ("items", "lists"))
    whole = by_hand(recommender, known.padded(np.array([5]))[0], known.owners[5], 5)
    best, worst = whole.nlargest(20).index, whole.nsmallest(30).index
    owned = ids[known.owner_matrix[[known.owners[5]]].indices]
    for options, expected in [
        ({}, whole),
        ({"exclude": best}, whole.drop(best)),
        ({"only": worst}, whole[worst]),
        ({"only": worst[:4], "exclude": worst[:1]}, whole[worst[1:4]]),
        ({"exclude_owned": True}, whole.drop(owned, errors="ignore")),
    ]:
        assert_is_top(recommender.for_list(lists[5], 10, **options), expected, 10)
    export = recommender.for_all_lists(10, exclude=best, exclude_owned=True)
    expected = whole.drop([*best, *owned], errors="ignore")
    assert_is_top(export[export["list"] == lists[5]], expected, 10)


def test_a_batch_is_answered_list_by_list(name, task):
    recommender, lists = served(name, task), {"a": [3, 40, 41], "b": [90], "c": [7, 8, 9, 10, 120]}
    ids, owners = recommender.split.ids("items"), {"a": 2, "b": PAD, "c": 0}
    users = np.append(recommender.split.ids("users"), None)
    rows = [(users[owners[key]], key, ids[item]) for key, items in lists.items() for item in items]
    batch = pd.DataFrame(rows, columns=["user", "list", "item"])
    if not recommender.model.serves_new_lists():
        with pytest.raises(UserError, match="cannot serve a new list"):
            recommender.for_lists(batch)
        return
    table = recommender.for_lists(batch, 6, exclude=ids[::2])
    for key, items in lists.items():
        expected = by_hand(recommender, items, owners[key]).drop(ids[::2], errors="ignore")
        assert_is_top(table[table["list"] == key], expected, 6)


def test_similar_items_are_what_the_item_leads_to_or_its_nearest_vectors(name, task):
    recommender = served(name, task)
    model, ids = recommender.model, recommender.split.ids("items")
    item = int(model.data.lists.item_counts.argmax())
    expected = by_hand(recommender, [item])
    if not (model.serves_new_lists() and model.settings.card.reads_history):
        if not isinstance(model, DotModel):
            with pytest.raises(UserError, match="cannot compare items"):
                recommender.similar_items(ids[item])
            return
        vectors = model.item_vectors().detach()
        expected = pd.Series(torch.cosine_similarity(vectors, vectors[item]), ids)[expected.index]
    found = recommender.similar_items(ids[item], 8, only=ids[::3])
    assert_is_top(found, expected[expected.index.isin(ids[::3])], 8)


def test_an_owner_gets_a_first_item(name, task):
    recommender = served(name, task)
    table = recommender.for_user(recommender.split.ids("users")[1], 7, exclude_owned=True)
    owned = recommender.split.ids("items")[recommender.known.owner_matrix[[1]].indices]
    assert len(table) == 7 and not table["item"].isin(owned).any()


def test_the_first_reason_is_the_item_without_which_the_score_falls_most(name):
    recommender = served(name, MODELS[name].card.tasks[0])
    known, ids, lists = recommender.known, *map(recommender.split.ids, ("items", "lists"))
    if not MODELS[name].card.reads_history:
        with pytest.raises(UserError, match="does not read a list's items"):
            recommender.for_list(lists[5], explain=True)
        return
    (best,) = recommender.for_list(lists[5], 1, explain=True).itertuples()
    history = known.padded(np.array([5]))[0]
    losses = pd.Series(
        {
            ids[item]: best.score
            - by_hand(recommender, history[history != item], known.owners[5], 5)[best.item]
            for item in history
        }
    )
    assert len(best.because) <= 3 and set(best.because) <= set(losses.index)
    assert losses[best.because[:1]].sum() == pytest.approx(max(losses.max(), 0), abs=1e-3)


def test_the_search_space_holds_only_valid_settings(name):
    cls = MODELS[name]
    for key, space in cls.card.search.items():
        for value in (space.low, space.high) if isinstance(space, Range) else space:
            assert getattr(cls(**{key: value}), key) == value


def test_presets_are_valid_and_name_real_data(name):
    cls = MODELS[name]
    assert set(cls.card.presets) <= {*BUILTIN, *cls.card.tasks, *SPLIT_METHODS}
    for values in (*cls.card.presets.values(), *cls.card.by_shape.values()):
        assert cls(**values).model_dump(include=set(values)) == values


def test_fits_degenerate_data(name):
    """One list holds the whole catalogue, one a single item, and one nothing."""
    lists = lists_of([0, 1, 2, 3], [1], [], [2, 0], owners=[0, 0, 1, 1])
    validation = Holdout(
        lists,
        lists_of([], [2], [], [1], owners=[0, 0, 1, 1], n_items=4),
        np.array([1, 3]),
        np.array([[0, 3], [3, PAD]]),
    )

    def fit_one(model):
        chosen = recipe(model, **at_most(1)[model])
        settings = chosen.settings
        data = data_for(
            settings,
            lists,
            np.array([[0, 0, 4]]),
            {parent: fit_one(parent) for parent in settings.parents()},
        )
        return fit(chosen, data, Session(validation=validation), CPU)

    assert scores(fit_one(name), queries_of(lists)).isfinite().all()
