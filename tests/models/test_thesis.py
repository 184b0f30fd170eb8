"""Simple-HGN and AMF against dense transcriptions, for outputs and gradients."""

import numpy as np
import pytest
import torch
from support import TINY, build, lists_of, queries_of
from torch.nn.functional import elu, leaky_relu, normalize, softplus

from listlab.models.graph.typed_graph import typed_edges

TRIPLES = np.array([[0, 0, 8], [1, 0, 8], [2, 1, 9], [9, 1, 8], [3, 0, 4]])
BATCH = (torch.tensor([0, 3, 3]), torch.tensor([[1, 7], [5, 0], [2, 4]]))


def check(model, dense):
    """`dense` is the [lists, items] matrix of scores."""
    with torch.no_grad():
        torch.testing.assert_close(model.score(queries_of(TINY)), dense, rtol=1e-4, atol=1e-4)
    pairs = dense[BATCH[0][:, None], BATCH[1]]
    losses = (model.loss(BATCH), softplus(pairs[:, 1] - pairs[:, 0]).mean())
    gradients = [
        torch.autograd.grad(loss, list(model.parameters()), materialize_grads=True)
        for loss in losses
    ]
    torch.testing.assert_close(*losses, rtol=1e-4, atol=1e-5)
    torch.testing.assert_close(*gradients, rtol=2e-3, atol=1e-4)


def test_edge_types():
    # Node 0 is the list, 1 and 2 its items, 3 an entity. Two relations compete for 1 -> 3, and
    # the triple from an entity to itself gives way to the self-loop.
    edges = typed_edges(lists_of([0], n_items=2), np.array([[0, 0, 2], [0, 1, 2], [1, 0, 1]]))
    assert (edges.toarray() - 1).tolist() == [
        [6, 1, -1, -1],
        [0, 6, -1, 5],
        [-1, -1, 6, -1],
        [-1, 4, -1, 6],
    ]


@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"edge_residual": 0.3, "node_residual": True, "layers": (4, 4, 2)},
        {"edge_types": False, "normalise": False, "pretrained": None},
    ],
    ids=str,
)
def test_simple_hgn(changes):
    bpr = build("bpr", width=2)
    model = build(
        "simple-hgn",
        TINY,
        TRIPLES,
        {"bpr": bpr},
        **{"width": 5, "layers": (4, 3), "edge_width": 3, "pretrained_weight": 0.7, **changes},
    )
    settings, types = (
        model.settings,
        torch.tensor(typed_edges(TINY, TRIPLES).toarray() - 1),
    )  # [destination, source]
    outputs, previous = [model.embeddings], None
    for number, layer in enumerate(model.layers):
        x = outputs[-1]
        z = x @ layer.weight
        logits = (z @ layer.node_attention[0])[None] + (z @ layer.node_attention[1])[:, None]
        if settings.edge_types:
            logits = logits + (layer.types @ layer.type_weight)[types] @ layer.type_attention
        weights = leaky_relu(logits, 0.01).masked_fill(types < 0, -torch.inf).softmax(1)
        if number:
            weights = (
                1 - settings.edge_residual
            ) * weights + settings.edge_residual * previous.detach()
        h = (
            weights @ z
            + layer.bias
            + (layer.residual(x) if settings.node_residual and number else 0)
        )
        outputs.append(elu(h) if number < len(model.layers) - 1 else h)
        previous = weights
    f = torch.cat([normalize(h) if settings.normalise else h for h in outputs], 1)
    frozen = 0.7 * bpr.score(queries_of(TINY)).detach() if settings.pretrained else 0
    check(model, f[:6] @ f[6:14].T + frozen)


def test_the_shuffled_control_keeps_the_graphs_shape_and_loses_its_meaning():
    true, shuffled = (
        build("simple-hgn", TINY, TRIPLES, pretrained=None, shuffle_triples=on).graph
        for on in (False, True)
    )
    assert torch.equal(true.types.bincount(), shuffled.types.bincount())
    assert not torch.equal(true.sources, shuffled.sources)


def test_amf_penalises_the_rows_of_each_triple():
    plain, penalised = (
        build("amf", width=4, reference_rows=None, penalty=penalty) for penalty in (0, 0.5)
    )
    squares = plain.p[BATCH[0]].square().sum() + plain.q[BATCH[1]].square().sum()
    torch.testing.assert_close(penalised.loss(BATCH), plain.loss(BATCH) + 0.5 * squares / 3)


def test_amf_gives_a_large_batch_the_loss_of_its_parts():
    model = build("amf", width=4, reference_rows=None)
    doubled = tuple(torch.cat([part, part]) for part in BATCH)
    torch.testing.assert_close(model.loss(doubled), model.loss(BATCH))


def test_amf():
    model = build("amf", width=4, user_rank=2, item_rank=3, reference_rows=None, penalty=0)

    def similarity(rows):
        s = torch.corrcoef(rows) * (1 - torch.eye(len(rows)))
        return s / s.abs().sum(1, keepdim=True)

    def scaled(x, axis):
        return (x - x.amin(axis, keepdim=True)) / (
            x.amax(axis, keepdim=True) - x.amin(axis, keepdim=True)
        )

    check(
        model,
        model.p @ model.q.T
        + similarity(model.p) @ scaled(model.a @ model.b.T, 0)
        + scaled(model.c @ model.d.T, 1) @ similarity(model.q).T,
    )
