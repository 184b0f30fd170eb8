from itertools import pairwise

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from support import TINY, items_of, lists_of, real

from listlab.ops.compiled import outside
from listlab.training.sampling import (
    Negatives,
    PrefixSampler,
    RowSampler,
    SequenceBatch,
    SequenceSampler,
    TripleSampler,
    batch_length,
)

some_lists = st.lists(st.lists(st.integers(0, 6), max_size=7, unique=True), min_size=1, max_size=20)


@pytest.fixture(autouse=True, scope="module")
def seeded():
    torch.manual_seed(0)


@given(some_lists)
def test_negatives_are_exactly_the_items_outside_the_list(lists):
    drawn = Negatives(lists_of(*lists, n_items=7).matrix)(torch.arange(len(lists)), 300)
    state = np.array([1], np.uint64)
    for items, row in zip(lists, drawn.tolist(), strict=True):
        free, ordered = set(range(7)) - set(items), np.array(sorted(items), np.int32)
        # A list that holds the whole catalogue must not hang the draw.
        assert set(row) == (free or set(range(7)))
        assert {outside(state, ordered, 0, len(items), 7) for _ in range(300)} == (free or {-1})


def test_negatives_are_uniform():
    counts = Negatives(TINY.matrix)(torch.tensor([1]), 50_000).flatten().bincount()
    assert counts[[0, 3, 5, 6, 7]].tolist() == pytest.approx([10_000] * 5, rel=0.04)


def test_a_pass_shows_every_row_once_and_by_owner_avoids_all_their_lists():
    batches = list(RowSampler(TINY, by_owner=True)(4, 100, 20))
    assert sorted(
        (int(lst), int(item))
        for batch in batches
        for lst, item in zip(batch.lists, batch.items[:, 0], strict=True)
    ) == sorted(zip(TINY.row_lists, TINY.items, strict=True))
    first_owner = torch.cat([batch.items[batch.users == 0, 1:] for batch in batches])
    assert first_owner.unique().tolist() == [5, 6, 7]


@given(some_lists, st.integers(1, 5))
def test_a_pass_shows_the_latest_items_of_every_list_once(lists, max_inputs):
    batches = list(SequenceSampler(lists_of(*lists, n_items=7), max_inputs)(2, 100))
    seen = [
        (int(lst), real(items))
        for batch in batches
        for lst, items in zip(batch.lists, batch.items, strict=True)
    ]
    assert sorted(seen) == [
        (number, items[-max_inputs - 1 :]) for number, items in enumerate(lists) if len(items) > 1
    ]
    assert sum(
        float(batch.mean(torch.ones(batch.inputs.shape))) for batch in batches
    ) == pytest.approx(len(batches))


def passed(sampler):
    return [real(items) for batch in sampler(2, 100) for items in batch.items]


@given(some_lists, st.integers(1, 5))
def test_windows_make_every_row_but_the_first_a_target_once(lists, max_inputs):
    windows = passed(SequenceSampler(lists_of(*lists, n_items=7), max_inputs, whole=True))
    assert all(2 <= len(window) <= max_inputs + 1 for window in windows)
    assert sorted(pair for one in windows for pair in pairwise(one)) == sorted(
        pair for one in lists for pair in pairwise(one)
    )


def test_the_cuts_move_from_pass_to_pass():
    torch.manual_seed(0)
    sampler = SequenceSampler(lists_of(range(20)), 4, whole=True)
    assert {window[0] for _ in range(30) for window in passed(sampler)} == set(range(19))


@given(some_lists, st.integers(1, 5))
def test_prefixes_of_the_latest_items(lists, max_inputs):
    latest = [one[-max_inputs - 1 :] for one in lists]
    assert sorted(passed(PrefixSampler(lists_of(*lists, n_items=7), max_inputs))) == sorted(
        one[:end] for one in latest for end in range(2, len(one) + 1)
    )


def test_shuffling_moves_only_the_chosen_lists_and_no_padding():
    torch.manual_seed(0)
    items = torch.tensor([[-1, -1, *range(10)]] * 2)
    batch = SequenceBatch(torch.arange(2), torch.arange(2), items, 1.0)
    kept, moved = batch.shuffled(torch.tensor([False, True])).items.tolist()
    assert kept == items[0].tolist() == sorted(moved) != moved and moved[:2] == [-1, -1]


def test_triples_pair_a_seen_item_with_an_unseen_one():
    triples = [
        triple
        for lists, items in TripleSampler(TINY)(5, 100)
        for triple in zip(lists.tolist(), items.tolist(), strict=True)
    ]
    assert len(triples) >= len(TINY.items)
    assert all(
        seen in items_of(TINY, lst) and unseen not in items_of(TINY, lst)
        for lst, (seen, unseen) in triples
    )


def test_batches_shrink_on_small_data_and_grow_on_large():
    assert [batch_length(examples, 256, 100) for examples in (80, 10_000, 100_000)] == [
        10,
        256,
        1000,
    ]


@pytest.mark.parametrize("whole", [False, True])
def test_prefixes_cover_all_of_a_long_list_only_if_asked(whole):
    batches = PrefixSampler(lists_of([0, 1, 2, 3, 4]), 2, whole)(1, 99)
    found = sorted(real(row) for batch in batches for row in batch.items)
    expected = [[0, 1], [0, 1, 2], [1, 2, 3], [2, 3, 4]] if whole else [[2, 3], [2, 3, 4]]
    assert found == expected
