"""Each of the blend's signals against its equation, on six short lists."""

import numpy as np
import pytest
import scipy.sparse as sp
import torch
from support import TINY, build, items_of, lists_of, queries_of

from listlab.data.lists import PAD
from listlab.features.transitions import transitions
from listlab.features.vectors import unit
from listlab.models.base import Queries, TrainingData
from listlab.models.blend.members import principal_components
from listlab.models.blend.settings import BlendSettings
from listlab.models.blend.signals import Signals
from listlab.models.blend.source import Material
from listlab.models.blend.traits import prior_traits, timeline
from listlab.ops.products import Denominator, csr_parts, sparse_product, top_products
from listlab.ops.selection import largest

pytestmark = pytest.mark.xdist_group("blend")

# Owner 1 continues a new list of the items 4 and 1.
QUERY = Queries(torch.tensor([1]), torch.tensor([PAD]), torch.tensor([[PAD, 4, 1]]))
GROUPS = ("owner", "together", "order", "neighbours")


def signals_of(lists=TINY, members=None, floor=1, **changes):
    settings = BlendSettings(**{"signals": GROUPS, "decays": (0, 0.5), "ranks": (2,), **changes})
    return Signals(Material(settings, TrainingData(lists, {}, members or {}), lists, floor, {}))


@torch.no_grad()
def values(signals, queries=QUERY):
    items = np.tile(np.arange(signals.lists.n_items), (len(queries), 1))
    return dict(zip(signals.names, signals.values(signals.read(queries), items), strict=True))


def assert_close(actual, expected):
    np.testing.assert_allclose(np.ravel(actual), np.ravel(expected), atol=1e-4)


def standardised(scores):
    return (scores - scores.mean()) / scores.std()


def test_transitions_run_both_ways_through_each_view():
    found, roots = values(signals_of()), np.sqrt(TINY.item_counts)
    table = transitions(TINY).toarray() / np.outer(roots, roots)
    assert table[1, 3] == pytest.approx((1 / 2 + 1) / 3)
    assert_close(found["follows, latest item"], table[1])
    assert_close(found["precedes, latest item"], table[:, 1])
    assert_close(found["follows, decay 0.5"], (0.5 * table[4] + table[1]) / 1.5)


def test_together_is_a_shrunk_cosine_in_which_long_lists_count_for_less():
    rows = TINY.matrix.toarray() * (TINY.lengths[:, None] / TINY.lengths.mean()) ** -0.25
    roots = np.sqrt(TINY.item_counts)
    table = rows.T @ rows / (np.outer(roots, roots) + 1) * (1 - np.eye(8))
    found = values(signals_of())
    assert_close(found["together, latest item"], table[1])
    assert_close(found["together, owner's items"], table[:7].mean(0))
    assert_close(found["the owner's count"], [1, 1, 1, 1, 1, 2, 1, 0])


def test_similar_lists_vote_and_the_owners_own_vote_apart():
    rarity = np.log(7 / (1 + TINY.item_counts))
    shares, expected = {4: 1 / 3, 1: 2 / 3}, np.zeros((2, 2, 8))
    for number in range(6):
        held = items_of(TINY, number)
        weight = sum(share * rarity[item] for item, share in shares.items() if item in held)
        anchor = held.index(1) if 1 in held else held.index(4) if 4 in held else 0
        votes = np.array([[1, 0.7 ** abs(step - anchor)] for step in range(len(held))]).T
        expected[int(TINY.owners[number] == 1)][:, held] += votes * weight / len(held) ** 0.5
    found = values(signals_of())
    names = [
        f"{near}{own}similar lists" for own in ("", "the owner's ") for near in ("", "near in ")
    ]
    assert_close([found[name] for name in names], expected / rarity.max())


def test_members_scores_and_spaces_are_standardised_over_the_catalogue():
    bpr = build("bpr", width=5)
    found = values(signals_of(members={"bpr": bpr}))
    assert_close(found["bpr"], standardised(bpr.score(QUERY).detach().numpy()))
    centred = (bpr.items - bpr.items.mean(0)).detach()
    items = unit((centred @ torch.linalg.svd(centred).Vh[:2].T).numpy())
    components = principal_components(bpr, 2)
    assert_close(components @ components.T, items @ items.T)
    assert_close(found["bpr 2, decay 0.5"], standardised(items @ (0.5 * items[4] + items[1])))


def test_the_first_stage_is_linear_in_the_signals_and_their_roots():
    signals, queries = signals_of(members={"bpr": build("bpr")}), queries_of(TINY)
    found = np.stack(list(values(signals, queries).values()))
    weights = np.random.default_rng(0).normal(size=2 * len(found) + 6).astype(np.float32)
    linear, root = weights[:-6].reshape(-1, 2).T
    expected = np.tensordot(linear, found, 1) + np.tensordot(root, found.clip(min=0) ** 0.5, 1)
    with torch.no_grad():
        logits = signals.logits(signals.read(queries), weights, len(queries))
    np.testing.assert_allclose(logits, expected + signals.priors @ weights[-6:], atol=1e-2)


def test_no_table_has_a_huge_value_for_an_item_that_occurs_once():
    lists = lists_of([0, 1, 2], [0, 1, 3], [1, 0, 4])
    assert (
        max(np.abs(one).max() for one in values(signals_of(lists), queries_of(lists)).values()) < 3
    )


def test_item_traits():
    # Item 0 opens two lists of one owner; item 1 closes three lists of two owners.
    lists = lists_of([0, 1], [0, 1], [2, 1], owners=[0, 0, 1])
    expected = np.array([[-0.5 / 5, 0.75 / 6, -0.25 / 4], [1 / 2 - 1, 2 / 3 - 1, 0]])
    assert_close(prior_traits(lists, True), expected)
    assert_close(signals_of(lists, floor=3).traits[:2], expected * [0, 1, 0])
    # The first list has no item of the last, but the second joins them.
    assert np.all(np.diff(timeline(lists_of(*[[0, 1], [1, 2], [2, 3]] * 5))) > 0.5)


def test_without_order_the_order_of_the_training_rows_changes_nothing():
    blind = {"signals": ("together", "neighbours"), "decays": (1,), "lateness": False}
    backwards = lists_of(*(items_of(TINY, n)[::-1] for n in range(6)), owners=TINY.owners)
    one, other = signals_of(**blind), signals_of(backwards, **blind)
    assert_close(one.traits, other.traits)
    assert_close(list(values(one).values()), list(values(other).values()))


@pytest.mark.parametrize("n_columns", [30, 30_000])
def test_sparse_products_are_the_dense_ones(n_columns):
    left = sp.random_array((9, 20), density=0.2, rng=0, format="csr")
    right = sp.random_array((20, n_columns), density=6 / n_columns, rng=1, format="csr")
    expected = (left @ right).toarray()
    starts, columns, found = sparse_product(csr_parts(left), csr_parts(right), n_columns)
    assert_close(sp.csr_array((found, columns, starts), expected.shape).toarray(), expected)
    own = expected.argmax(1)
    expected[np.arange(9), own] = 0
    top = top_products(left, right, Denominator.one(9, n_columns), 3, own).toarray()
    assert_close(top, expected * (expected >= np.sort(expected)[:, -3, None]))


@pytest.mark.parametrize("k", [1, 40, 1000])
def test_the_largest_are_those_of_a_stable_sort(k):
    scores = np.random.default_rng(0).integers(300, size=(3, 1000)).astype(np.float32)
    found, columns = largest(scores, k)
    assert np.array_equal(columns, np.argsort(-scores, kind="stable")[:, :k])
    assert np.array_equal(found, np.take_along_axis(scores, columns, 1))
