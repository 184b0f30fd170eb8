import sys
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from support import TINY, demo, demo_split, lists_of
from torch.nn.functional import softplus

from listlab.config.data import SkipGram
from listlab.data.formats.synthetic import THEME_SIZE
from listlab.data.lists import PAD
from listlab.features.knn import nearest_neighbours
from listlab.features.skipgram import learn, skipgram_embeddings
from listlab.features.spectral import spectral_embeddings
from listlab.features.vectors import unit
from listlab.features.walks import random_walks


def test_walks_start_everywhere_and_follow_edges():
    edges = TINY.matrix.toarray()
    rounds = list(random_walks(TINY.matrix, 3, 7, np.random.default_rng(0)))
    assert [sorted(walks[:, 0]) for walks in rounds] == [list(range(14))] * 3
    steps = np.sort([walks[:, step : step + 2] for walks in rounds for step in range(6)]).reshape(
        -1, 2
    )
    assert edges[steps[:, 0], steps[:, 1] - 6].all()


def test_blocks_give_the_neighbours_of_the_dense_matrix(monkeypatch):
    monkeypatch.setattr("listlab.ops.chunks._CELLS", {"cpu": 1})
    vectors = np.random.default_rng(0).normal(size=(700, 8))
    cosines = unit(vectors) @ unit(vectors).T - 9 * np.eye(700)
    neighbours, similarity = nearest_neighbours(vectors, 4, 10**6)
    assert np.array_equal(neighbours, np.argsort(-cosines, axis=1)[:, :4])
    np.testing.assert_allclose(similarity, -np.sort(-cosines, axis=1)[:, :4], atol=1e-5)


@pytest.mark.parametrize(("nodes", "width"), [(6000, 8), (2500, 7), (12, 8)])
def test_the_approximate_index_finds_nearly_all_of_them_and_repeats_itself(nodes, width):
    vectors = np.random.default_rng(0).normal(size=(nodes, width))
    exact = nearest_neighbours(vectors, 10, 10**6)[0]
    approximate, cosines = nearest_neighbours(vectors, 10, 1)
    assert (exact[:, :, None] == approximate[:, None]).any(2).mean() > 0.95
    assert not (approximate == np.arange(nodes)[:, None]).any()
    unit = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
    np.testing.assert_allclose(cosines, np.einsum("nd,nkd->nk", unit, unit[approximate]), atol=1e-5)
    np.testing.assert_array_equal(approximate, nearest_neighbours(vectors, 10, 1)[0])


def test_a_node_without_rows_has_no_neighbours_and_is_nobodys():
    neighbours, _ = nearest_neighbours(np.array([[1.0, 0], [0, 0], [1, 1]]), 2, 10)
    assert neighbours.tolist() == [[2, PAD], [PAD, PAD], [0, PAD]]


EMBED = [
    lambda lists: skipgram_embeddings(lists, SkipGram()),
    lambda lists: spectral_embeddings(lists, 8),
]


@pytest.mark.parametrize("embed", EMBED, ids=["skipgram", "spectral"])
def test_embeddings_repeat_and_find_the_themes(embed):
    lists, ids = demo()[0], demo_split().table("items")["id"].to_pylist()
    first, again = embed(lists), embed(lists)
    assert {kind: len(vectors) for kind, vectors in first.items()} == {
        "users": lists.n_users,
        "lists": lists.n_lists,
        "items": lists.n_items,
    }
    assert all(np.array_equal(first[kind], again[kind]) for kind in first)
    themes = np.array([int(item[1:]) // THEME_SIZE for item in ids])
    assert (themes[nearest_neighbours(first["items"], 5, 10**6)[0]] == themes[:, None]).mean() > 0.8


@pytest.mark.parametrize("embed", EMBED, ids=["skipgram", "spectral"])
def test_nodes_without_rows_get_zero_vectors(embed):
    vectors = embed(lists_of([0, 1], [], [1, 3], owners=[0, 1, 2], n_items=4))
    assert [vectors[kind].any(1).tolist() for kind in ("items", "lists")] == [
        [True, True, False, True],
        [True, False, True],
    ]


def test_a_skip_gram_step_follows_the_gradient_of_its_loss():
    torch.manual_seed(0)
    inputs, outputs = tables = [torch.randn(4, 6, requires_grad=True) for _ in range(2)]
    logits = outputs[[3, 0, 2]] @ inputs[1]
    (softplus(-logits[0]) + softplus(logits[1:]).sum()).backward()
    ours = [table.detach().numpy().copy() for table in tables]
    # The positive, where it is also drawn as a negative, does not count as one.
    learn(ours[0], 1, ours[1], np.array([3, 0, 3, 2]), 0.1, np.empty((2, 10), np.float32))
    for found, table in zip(ours, tables, strict=True):
        np.testing.assert_allclose(found, (table - 0.1 * table.grad).detach(), atol=1e-6)


def test_macos_never_loads_faiss_beside_torch(monkeypatch):
    vectors = np.random.default_rng(0).normal(size=(2500, 8))
    exact = nearest_neighbours(vectors, 5, 10**6)[0]
    monkeypatch.setattr("listlab.features.knn.sys", SimpleNamespace(platform="darwin"))
    monkeypatch.setitem(sys.modules, "faiss", None)
    assert np.array_equal(nearest_neighbours(vectors, 5, 1)[0], exact)
