"""The recent baselines against their equations, written one list at a time."""

import numpy as np
import pytest
import torch
from support import TINY, build, fit_tiny, items_of, lists_of, queries_of
from torch.nn.functional import gelu, softplus

from listlab.data.lists import PAD
from listlab.models.base import Queries
from listlab.training.sampling import SequenceBatch

LISTS = [items_of(TINY, lst) for lst in range(TINY.n_lists)]
SMALL = {"width": 4, "dropout": 0, "bfloat16": False}
R = TINY.matrix.toarray().astype(float)
NORMALISED = R / np.sqrt(R.sum(1, keepdims=True) * R.sum(0))


def close(actual, expected):
    torch.testing.assert_close(actual, torch.as_tensor(expected).float(), rtol=1e-4, atol=1e-4)


@torch.no_grad()
def check_scores(model, scores_of):
    close(model.score(queries_of(TINY)), torch.stack([scores_of(items) for items in LISTS]))


def cross_entropy(scores, target, barred):
    rivals = [item for item in range(len(scores)) if item not in (*barred, target)]
    return -scores[[target, *rivals]].log_softmax(0)[0]


def whole_batch():
    queries = queries_of(TINY)
    return SequenceBatch(queries.users, queries.lists, queries.history, 1.0)


def gru_scores(model, items):
    gru, h = model.gru, torch.zeros(4)
    for item in items:
        x_r, x_z, x_n = (gru.weight_ih_l0 @ model.items[item] + gru.bias_ih_l0).chunk(3)
        h_r, h_z, h_n = (gru.weight_hh_l0 @ h + gru.bias_hh_l0).chunk(3)
        reset, update = (x_r + h_r).sigmoid(), (x_z + h_z).sigmoid()
        h = (1 - update) * (x_n + reset * h_n).tanh() + update * h
    return model.items @ h + model.biases[:, 0]


def test_gru4rec_scores_and_loss():
    model = build("gru4rec", state_dropout=0, **SMALL)
    check_scores(model, lambda items: gru_scores(model, items))
    terms = [
        cross_entropy(gru_scores(model, items[:known]), items[known], items[:known])
        for items in LISTS
        for known in range(1, len(items))
    ]
    close(model.loss(whole_batch()), sum(terms))


def attended(layer, x, hidden):
    heads = zip(
        *(part(x).chunk(layer.heads, 1) for part in (layer.query, layer.key, layer.value)),
        strict=True,
    )
    read = [
        (q @ k.T / q.shape[1] ** 0.5).masked_fill(hidden, -torch.inf).softmax(1) @ v
        for q, k, v in heads
    ]
    return layer.residual.norm(x + layer.output(torch.cat(read, 1)))


def fed_forward(layer, x):
    return layer.residual.norm(x + layer.outer(gelu(layer.inner(x))))


def embedded(layer, tokens):
    return layer.norm(layer.tokens[tokens] + layer.positions[-len(tokens) :])


def bert_scores(model, tokens):
    """[positions, items]"""
    x = embedded(model.embedding, tokens)
    for attention, forward in zip(model.attention, model.feed_forward, strict=True):
        x = fed_forward(forward, attended(attention, x, torch.tensor(False)))
    return gelu(model.output(x)) @ model.embedding.tokens[:-1].T + model.biases[:, 0]


def test_bert4rec_fills_a_mask_after_the_list():
    model = build("bert4rec", **SMALL)
    check_scores(model, lambda items: bert_scores(model, [*items, TINY.n_items])[-1])


def test_bert4rec_learns_the_masked_items_without_seeing_them():
    model, batch = build("bert4rec", mask_share=0.5, last_share=0.3, **SMALL), whole_batch()
    torch.manual_seed(1)
    places, masked = model.draw_masks(batch.items)
    terms = []
    for items, at, chosen in zip(LISTS, places, masked, strict=True):
        hidden = (at[chosen] - batch.items.shape[1] + len(items)).tolist()
        assert min(hidden) >= 0 and len(hidden) == len(set(hidden))
        assert len(hidden) == round(len(items) / 2) or hidden == [len(items) - 1]
        tokens = [TINY.n_items if step in hidden else item for step, item in enumerate(items)]
        scores = bert_scores(model, tokens)
        terms += [cross_entropy(scores[step], items[step], tokens) for step in hidden]
    torch.manual_seed(1)
    close(model.loss(batch), torch.stack(terms).mean())


def bsarec_scores(model, items):
    length = model.settings.max_length
    x, future = embedded(model.embedding, items), torch.ones(len(items), len(items)).triu(1).bool()
    for block in model.blocks:
        spectrum = torch.fft.rfft(torch.cat([torch.zeros(length - len(x), 4), x]), dim=0)
        kept = spectrum * (torch.arange(len(spectrum)) < 2)[:, None]
        low = torch.fft.irfft(kept, length, dim=0)[-len(x) :]
        filtered = block.residual.norm(x + low + block.root_beta**2 * (x - low))
        x = fed_forward(
            block.feed_forward, 0.7 * filtered + 0.3 * attended(block.attention, x, future)
        )
    return model.embedding.tokens @ x[-1]


def test_bsarec_scores_and_loss():
    model = build("bsarec", max_length=7, frequencies=2, alpha=0.7, heads=2, **SMALL)
    check_scores(model, lambda items: bsarec_scores(model, items))
    terms = [cross_entropy(bsarec_scores(model, one[:-1]), one[-1], []) for one in LISTS]
    close(model.loss(whole_batch()), torch.stack(terms).mean())


def test_session_knn_by_hand():
    lists = lists_of([0, 1, 2, 3], [4, 0], [5, 1, 6, 7, 8, 9, 10, 11, 12])
    model = fit_tiny("session-knn", lists, top_k=2, decay=0.5, reach=0.1)
    nobody = torch.tensor([PAD])
    scores = model.score(Queries(nobody, nobody, torch.tensor([[PAD, 0, 1]])))[0]
    # The first list shares both items, the second the older and the third the latest.
    first, second, third = (1.5 / 8**0.5, 0.5 / 4**0.5, 1 / 18**0.5)
    assert second > third
    close(scores[2:7], [first * 0.1, first * 0.01, second * 0.1, 0, 0])


def test_lightgcn_scores_and_loss():
    model, n = build("lightgcn", width=3, layers=2, penalty=0.3), TINY.n_items
    graph = torch.zeros(n + TINY.n_lists, n + TINY.n_lists)
    graph[n:, :n] = torch.tensor(NORMALISED)
    graph = graph + graph.T
    free = model.nodes
    vectors = (free + graph @ free + graph @ graph @ free) / 3
    scores = vectors[n:] @ vectors[:n].T
    close(model.score(queries_of(TINY)), scores)
    expected = softplus(scores[1, 7] - scores[1, 4]) + 0.15 * free[[n + 1, 4, 7]].square().sum()
    loss = model.loss((torch.tensor([1]), torch.tensor([[4, 7]])))
    close(loss, expected)
    close(*(torch.autograd.grad(one, free)[0] for one in (loss, expected)))


def test_mult_vae_scores_and_loss():
    model, x = (
        build("mult-vae", hidden=5, beta=0.4, anneal_steps=4, **SMALL),
        torch.tensor(R).float(),
    )
    inputs = x / x.norm(dim=1, keepdim=True)
    mean, log_variance = model.encoder((inputs @ model.inputs + model.input_bias).tanh()).chunk(
        2, 1
    )

    def decoded(z):
        return model.outputs(model.decoder(z).tanh())

    close(model.score(queries_of(TINY)), decoded(mean))
    posterior = torch.distributions.Normal(mean, (log_variance / 2).exp())
    divergence = torch.distributions.kl_divergence(posterior, torch.distributions.Normal(0, 1))
    for beta in (0.1, 0.2, 0.3, 0.4, 0.4):
        torch.manual_seed(0)
        z = mean + posterior.scale * torch.randn_like(mean)
        expected = beta * divergence.sum(1) - (decoded(z).log_softmax(1) * x).sum(1)
        torch.manual_seed(0)
        close(model.loss(TINY.matrix), expected.mean())


def ideal(rank):
    vectors = np.linalg.svd(NORMALISED)[2][:rank]
    return vectors.T @ vectors


def test_chebycf_filters_each_frequency_by_the_interpolated_plateau():
    model = fit_tiny("chebycf", order=4, flatness=2, rank=2, alpha=0.3, beta=0.4)
    nodes = np.cos((np.arange(4, -1, -1) + 0.5) * np.pi / 5)
    polynomial = np.polyfit(nodes, [1, 0.75, 0.5, 0.25, 0], 4)
    strengths, vectors = np.linalg.eigh(NORMALISED.T @ NORMALISED)
    smooth = vectors * np.polyval(polynomial, 1 - 2 * strengths) @ vectors.T
    scale = R.sum(0) ** 0.4
    close(model.score(queries_of(TINY)), R / scale @ (smooth + 0.3 * ideal(2)) * scale)


@pytest.mark.parametrize("rank", [2, 100])
def test_gf_cf(rank):
    model, scale = (
        fit_tiny("chebycf", filter="gf-cf", rank=rank, alpha=0.3, beta=0.5),
        R.sum(0) ** 0.5,
    )
    passed = ideal(min(rank, np.linalg.matrix_rank(R)))
    expected = R @ NORMALISED.T @ NORMALISED + 0.3 * (R / scale @ passed) * scale
    close(model.score(queries_of(TINY)), expected)
