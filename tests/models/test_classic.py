"""The classic baselines against dense formulas."""

import numpy as np
import pytest
import torch
from support import TINY, build, fit_tiny, lists_of, queries_of

from listlab.models.factor import squared_error
from listlab.models.neighbourhood import slim_bpr

R = TINY.matrix.toarray().astype(float)
POP, DEG = R.sum(0), R.sum(1)


def check(model, expected):
    with torch.no_grad():
        np.testing.assert_allclose(model.score(queries_of(TINY)), expected, rtol=1e-4, atol=1e-5)


def top_per_row(matrix, k):
    kept = np.argsort(-matrix.round(6), axis=1, kind="stable")[:, :k]
    cut = np.zeros_like(matrix)
    np.put_along_axis(cut, kept, np.take_along_axis(matrix, kept, 1), 1)
    return cut


def similarities(x, kind):
    """[target, neighbour] between the rows of x, with shrink 2, alpha 0.3 and beta 0.8."""
    c, h = x @ x.T, 2 + 1e-6
    own, other = np.diag(c)[:, None], np.diag(c)[None]
    values = {
        "overlap": c,
        "cosine": c / (np.sqrt(own * other) + h),
        "asymmetric": c / (own**0.3 * other**0.7 + h),
        "jaccard": c / (own + other - c + h),
        "dice": c / (own + other + h),
        "tversky": c / (c + 0.3 * (own - c) + 0.8 * (other - c) + h),
    }[kind]
    return values * (1 - np.eye(len(x)))


IDF = np.log(R.shape[1] / (1 + DEG))[:, None]
WEIGHTED = {
    "none": R,
    "tf-idf": R * IDF,
    "bm25": R * 2.2 * IDF / (1 + 1.2 * (0.25 + 0.75 * POP / POP.mean())),
}
KNN_CASES = [
    (kind, "none") for kind in ("overlap", "cosine", "asymmetric", "jaccard", "dice", "tversky")
] + [("cosine", "tf-idf"), ("asymmetric", "bm25")]


@pytest.mark.parametrize(("kind", "weighting"), KNN_CASES)
def test_knn(kind, weighting):
    settings, x = (
        {
            "similarity": kind,
            "weighting": weighting,
            "shrink": 2,
            "alpha": 0.3,
            "beta": 0.8,
            "top_k": 3,
        },
        WEIGHTED[weighting],
    )
    check(fit_tiny("item-knn", **settings), x @ top_per_row(similarities(x.T, kind), 3).T)
    near = similarities(x, kind)
    check(fit_tiny("user-knn", direction="own", **settings), top_per_row(near, 3) @ x)
    third = -np.sort(-near, axis=1)[:, 2:3]
    check(
        fit_tiny("user-knn", direction="reverse", **settings), (near * (near >= third - 1e-9)).T @ x
    )


def test_popularity_counts_lists():
    check(fit_tiny("popularity"), np.tile([3, 3, 3, 3, 2, 2, 2, 2], (6, 1)))


@pytest.mark.parametrize("top_k", [None, 3])
@pytest.mark.parametrize("normalise", [False, True])
@pytest.mark.parametrize("beta", [0, 0.4])
def test_walks(top_k, normalise, beta):
    w = POP[:, None] ** -0.7 * (R.T * DEG**-0.7) @ R * POP**-beta * (1 - np.eye(8))
    w = top_per_row(w, top_k)
    w = top_per_row((w / w.sum(1, keepdims=True) if normalise else w).T, top_k).T
    name, more = ("rp3beta", {"beta": beta}) if beta else ("p3alpha", {})
    check(fit_tiny(name, alpha=0.7, top_k=top_k, normalise=normalise, **more), R @ w)


def test_ease(monkeypatch):
    monkeypatch.setattr("listlab.models.neighbourhood.ease._BLOCK", 3)
    g = np.linalg.inv(R.T @ R + 2 * np.eye(8))
    check(fit_tiny("ease", penalty=2), R @ (np.eye(8) - g / np.diag(g)))


def test_ease_gives_an_item_without_rows_no_score():
    lists = lists_of([0, 2], [2], n_items=4)
    scores = fit_tiny("ease", lists, penalty=1).score(queries_of(lists))
    np.testing.assert_allclose(scores, [[1 / 3, 0, 1 / 2, 0], [1 / 3, 0, 0, 0]], atol=1e-6)


def test_pure_svd():
    v = np.linalg.svd(R)[2][:3].T
    check(fit_tiny("pure-svd", rank=3), R @ v @ v.T)


def test_spectral():
    def unit(x):
        return x / np.linalg.norm(x, axis=1, keepdims=True)

    owned = TINY.owner_matrix.toarray()
    stack = np.vstack([R, owned > 0])
    _, values, vectors = np.linalg.svd(
        stack / np.sqrt(stack.sum(1, keepdims=True)) / np.sqrt(stack.sum(0) + 1)
    )
    items = unit(vectors[:4].T * values[:4] ** 2)
    model = fit_tiny(
        "spectral", rank=4, power=2, owner_weight=1, owner_share=0.5, decay=1, popularity=0.3
    )
    check(
        model,
        (unit(R @ items) + 0.5 * unit(owned @ items)[TINY.owners]) @ items.T * (1 + POP) ** 0.3,
    )


def test_ials_solves_the_weighted_least_squares():
    model = fit_tiny("ials", width=2, alpha=3, penalty=0.5, max_epochs=1)
    p, confidence = model.lists.numpy(), 1 + 3 * R
    for item in range(8):
        weighted = p.T * confidence[:, item]
        np.testing.assert_allclose(
            model.items[item],
            np.linalg.solve(weighted @ p + 0.5 * np.eye(2), weighted @ R[:, item]),
            atol=1e-3,
        )


def test_a_slim_step():
    into = np.zeros((4, 4), np.float32)
    into[0, 1], into[3, 1] = 0.4, 0.4
    loss = slim_bpr.sgd_step(
        into, np.zeros(4), np.array([0, 1], np.int32), 0, 3, 0.1, (0.5, 0.25), False, False
    )
    assert loss == pytest.approx(np.log(2))
    expected = np.zeros((4, 4))
    expected[0, 1], expected[3, 0], expected[3, 1] = (
        0.4 + 0.1 * (0.5 - 0.2),
        -0.05,
        0.4 + 0.1 * (-0.5 - 0.1),
    )
    np.testing.assert_allclose(into, expected, atol=1e-6)


def test_slim_keeps_a_sparse_matrix_without_a_diagonal():
    model = fit_tiny("slim-bpr", top_k=2, max_epochs=30)
    weights = model.weights.toarray()
    assert (
        not weights.diagonal().any()
        and 0 < (weights > 0).sum(0).max() <= 2
        and (weights > 0).sum(1).max() <= 2
    )
    check(model, R @ weights)


@pytest.mark.parametrize(
    ("name", "changes"), [("svdpp", {}), ("svdpp", {"implicit_term": True}), ("asysvd", {})]
)
def test_svdpp_and_asysvd(name, changes):
    model = build(name, width=3, biases=True, **changes)
    p, y, q, biases = tables = [model.p, model.y, model.q, model.biases]
    vectors = (p if len(p) else 0) + (
        torch.tensor(R / DEG[:, None] ** 0.5).float() @ y if len(y) else 0
    )
    check(model, (vectors @ q.T + biases[:8]).detach())
    # One step on list 1 = [1, 2, 4] and the unseen item 6.
    error = vectors[1] @ q[6] + biases[6] + biases[8 + 1] + biases[-1]
    touched = (
        q[6].square().sum()
        + (p[1].square().sum() if len(p) else 0)
        + (y[[1, 2, 4]].square().sum() if len(y) else 0)
    )
    gradients = torch.autograd.grad((error**2 + 0.2 * touched) / 2, tables, materialize_grads=True)
    stepped = [table.detach().numpy().copy() for table in tables]
    squared_error.sgd_step(
        *stepped, 1, np.array([1, 2, 4], np.int32), 6, 0.0, 0.1, 0.2, np.empty(3, np.float32)
    )
    for after, before, gradient in zip(stepped, tables, gradients, strict=True):
        np.testing.assert_allclose(after, (before - 0.1 * gradient).detach(), atol=1e-5)
