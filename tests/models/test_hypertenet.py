"""HyperTeNet against a dense transcription of equations 1 to 15: outputs and gradients."""

from dataclasses import replace
from itertools import combinations

import numpy as np
import pytest
import torch
from support import TINY, build, demo, items_of, lists_of, queries_of
from torch.nn.functional import logsigmoid

from listlab.data.lists import PAD
from listlab.training.sampling import SequenceBatch

SMALL = {
    "width": 6,
    "hyper_width": 4,
    "neighbours": 2,
    "dropout": 0,
    "user_dropout": 0,
    "list_dropout": 0,
    "list_mask": 0,
    "target_dropout": 0,
    "bfloat16": False,
}
PLUS = {
    "owner_signal": True,
    "list_mask": 1,
    "scaled_inputs": True,
    "cosine_scale": 3,
    "positions": "relative",
    "heads": 2,
    "transitions": 2,
}
CASES = [
    {"final_score": "output"},
    {"layers": 2, "blocks": 2, "heads": 2, "hyper_heads": 2, "sharpness": 3},
    {"graph_weights": False, "layers": 2, "pairwise_score": "weighted"},
    {"graph_inputs": False},
    {"uhgnn": False},
    {"mgnn": False},
]


def convolved(model, kind):
    """Equations 1 and 2."""
    settings, view = model.settings, getattr(model, kind)
    x = view.table
    if not settings.mgnn:
        return x
    graph = torch.eye(len(x))
    for node, (near, cosines) in enumerate(
        zip(
            *(model.data.arrays[f"{kind}.{part}"] for part in ("neighbours", "similarity")),
            strict=True,
        )
    ):
        graph[node, near] = settings.neighbour_weight * torch.tensor(
            settings.sharpness * cosines
        ).softmax(0)
    for layer in range(settings.layers):
        x = graph @ (x @ view.matrices[layer] if settings.graph_weights else x)
        if settings.graph_weights and layer < settings.layers - 1:
            x = x.relu()
    return x


def inputs(model):
    return [
        convolved(model, kind) if model.settings.graph_inputs else getattr(model, kind).table
        for kind in ("users", "items", "lists")
    ]


def link_probability(model, user, item, lst):
    """Equations 3 to 8."""
    p, q, t = (
        convolved(model, "users")[user],
        convolved(model, "items")[item],
        convolved(model, "lists")[lst],
    )
    if model.settings.pairwise_score == "dot":
        pairwise = torch.sigmoid(p @ q + q @ t + t @ p)
    else:
        pairwise = torch.sigmoid(model.pair_weights[0] @ (p * q) + model.pair_weights[1] @ (t * q))
    if not model.settings.uhgnn:
        return pairwise
    net = model.hyperedges
    v = torch.stack(
        [vectors[index] for vectors, index in zip(inputs(model), (user, item, lst), strict=True)]
    )
    heads = []
    for w_q, w_k, w_v in zip(
        *(layer.weight.chunk(net.heads) for layer in (net.query, net.key, net.value)), strict=True
    ):
        alpha = ((v @ w_q.T) @ (v @ w_k.T).T).softmax(1)
        heads.append(torch.tanh((alpha * (1 - torch.eye(3))) @ (v @ w_v.T)))
    o = torch.sigmoid(net.output((torch.cat(heads, 1) - torch.tanh(v @ net.static.weight.T)) ** 2))
    return (pairwise + o.mean()) / 2


def transition_bonus(signal, lst, items, state):
    """From the other lists alone."""
    table = torch.zeros(TINY.n_items, TINY.n_items)
    for other in set(range(TINY.n_lists)) - {lst}:
        for (early, a), (late, b) in combinations(enumerate(items_of(TINY, other)), 2):
            table[a, b] += 1 / (late - early)
    bonus = 0
    for back, item in enumerate(items[:-3:-1], 1):
        count = np.log1p(TINY.item_counts[item]) - 3
        gates = (state @ signal.from_state).view(2, 2, 2) / 8
        gates = (gates + 4 * (signal.base + signal.from_count * count))[-back]
        for gate, weights in zip(gates, (table[item], table[:, item]), strict=True):
            bonus = bonus + gate[0] * weights.log1p() + gate[1] * (4 * weights).clamp(max=1)
    return bonus


def next_item_logits(model, user, lst, items):
    """Equations 10 to 14, for one unpadded list: the logits of all items after its last."""
    users, vectors, lists = inputs(model)
    context = users[user] + lists[lst] * (model.settings.list_mask < 1)
    settings, steps = model.settings, torch.arange(len(items))
    if settings.cosine_scale:
        vectors = vectors / vectors.norm(dim=1, keepdim=True)
    scale = settings.width**0.5 if settings.scaled_inputs else 1
    x, context = scale * (vectors[items] + context), scale * context
    biases = torch.zeros(settings.heads, len(items), len(items))
    if settings.positions == "relative":
        biases = 4 * model.sequence.positions.T[:, (steps[:, None] - steps).abs()]
    else:
        x = x + model.sequence.positions[: len(items)]
    biases = biases.masked_fill(steps > steps[:, None], -torch.inf)
    for block in model.sequence.blocks:
        n = block.attention_norm(x)
        heads = zip(
            *(layer(n).chunk(block.heads, 1) for layer in (block.query, block.key, block.value)),
            biases,
            strict=True,
        )
        x = x + torch.cat(
            [(q @ k.T / q.shape[1] ** 0.5 + bias).softmax(1) @ v for q, k, v, bias in heads], 1
        )
        x = x + block.outer(block.inner(block.forward_norm(x)).relu())
    state = model.sequence.norm(x[-1]) + context * (settings.final_score == "output+context")
    if settings.cosine_scale:
        state = settings.cosine_scale * state / state.norm()
    logits = vectors @ state
    if settings.transitions:
        logits = logits + transition_bonus(model.transitions, lst, items, state)
    if model.settings.owner_signal:
        others = [
            other for other in range(TINY.n_lists) if TINY.owners[other] == user and other != lst
        ]
        counts = torch.tensor(
            [
                float(sum(item in items_of(TINY, other) for other in others))
                for item in range(TINY.n_items)
            ]
        )
        gates = model.owner_signal.gates(torch.tensor([user]), state[None, None])[0, 0]
        logits = logits + (counts > 0) * (gates[0] + gates[1] * counts.clamp(min=1).log())
    return logits


def assert_same_loss_and_gradients(model, fast, oracle):
    torch.testing.assert_close(fast, oracle, rtol=1e-4, atol=1e-5)
    names, parameters = zip(*model.named_parameters(), strict=True)
    gradients = [
        torch.autograd.grad(loss, parameters, materialize_grads=True) for loss in (fast, oracle)
    ]
    assert sum(gradient.abs().sum() for gradient in gradients[1]) > 0.1
    torch.testing.assert_close(
        *(dict(zip(names, group, strict=True)) for group in gradients), rtol=2e-3, atol=1e-4
    )


def small(**changes):
    model = build("hypertenet", **{**SMALL, **changes})
    for view in (model.users, model.items, model.lists):
        view.table.data *= 0.3  # keeps the sigmoids out of saturation
    return model.ready()


def whole_batch():
    queries = queries_of(TINY)
    return SequenceBatch(
        queries.users, queries.lists, queries.history, float(len(TINY.items) - TINY.n_lists)
    )


@pytest.mark.parametrize("changes", CASES[:-1], ids=str)
@pytest.mark.parametrize(
    "users", [[[0], [1], [2]], [[0, 1, 2], [1, 1, 0], [2, 0, 0]]], ids=["own user", "corrupt users"]
)
def test_graph_phase(changes, users):
    model = small(**changes)
    users, items, lists = (
        torch.tensor(users),
        torch.tensor([[0, 5, 7], [5, 0, 4], [7, 1, 1]]),
        torch.tensor([[0], [3], [4]]),
    )
    terms = []
    for row, column in np.ndindex(3, 3):
        y = link_probability(
            model, users.expand(3, 3)[row, column], items[row, column], lists[row, 0]
        )
        terms.append(-torch.log(y if column == 0 else 1 - y))  # equation 9
    assert_same_loss_and_gradients(
        model, model.graph_loss(users, items, lists), torch.stack(terms).mean()
    )


@pytest.mark.parametrize("changes", [*CASES, {"owner_signal": True}, PLUS], ids=str)
def test_sequence_phase(changes):
    model, batch = small(**changes), whole_batch()
    candidates = model.sequences.candidates(batch, 2)
    terms = []
    for lst in range(TINY.n_lists):
        items = items_of(TINY, lst)
        for known in range(1, len(items)):
            target, *negatives = candidates[lst, known - len(items)].tolist()
            assert target == items[known] and not set(negatives) & set(items)
            logits = next_item_logits(model, TINY.owners[lst], lst, items[:known])
            # Equation 15, with 1 - sigmoid(x) as sigmoid(-x), which does not round to zero.
            terms.append(-logsigmoid(logits[target]) - logsigmoid(-logits[negatives]).sum())
    assert_same_loss_and_gradients(
        model, model.sequence_loss(batch, candidates), torch.stack(terms).mean()
    )


@pytest.mark.parametrize("changes", [{}, PLUS, {**PLUS, "owner_signal": False}], ids=str)
def test_softmax_over_the_whole_catalogue_is_cross_entropy_outside_the_list(changes):
    model = small(loss="softmax", softmax_items=TINY.n_items, **changes)
    terms = []
    for lst in range(TINY.n_lists):
        items = items_of(TINY, lst)
        for known in range(1, len(items)):
            barred = items if model.owner_signal else items[: known + 1]
            outside = [item for item in range(TINY.n_items) if item not in barred]
            logits = next_item_logits(model, TINY.owners[lst], lst, items[:known])
            terms.append(-logits[[items[known], *outside]].log_softmax(0)[0])
    assert_same_loss_and_gradients(model, model.loss(whole_batch()), torch.stack(terms).mean())


@pytest.mark.parametrize("changes", [*CASES, {"owner_signal": True, "list_mask": 1}, PLUS], ids=str)
@torch.no_grad()
def test_scores(changes):
    model = small(**changes)
    scores = model.score(queries_of(TINY))
    for lst in range(TINY.n_lists):
        items = items_of(TINY, lst)
        outside = [item for item in range(TINY.n_items) if item not in items]
        torch.testing.assert_close(
            scores[lst, outside],
            next_item_logits(model, TINY.owners[lst], lst, items)[outside],
            rtol=1e-4,
            atol=1e-5,
        )


@pytest.mark.parametrize("lone_owners", [False, True])
@torch.no_grad()
def test_an_owner_of_one_list_has_no_vector(lone_owners):
    lists = lists_of([0, 1, 2], [1, 3], [2, 3, 0], owners=[0, 0, 1])
    model = build("hypertenet", lists, lone_owners=lone_owners, **SMALL)
    known = queries_of(lists)
    unknown = replace(known, users=torch.full((3,), PAD))
    same = torch.isclose(model.score(known), model.score(unknown)).all(1)
    assert same.tolist() == [False, False, not lone_owners]


def test_a_long_lists_own_items_are_not_in_another_list_of_its_owner():
    signal = build("hypertenet-plus", max_length=2).owner_signal
    window = SequenceBatch(torch.tensor([0]), torch.tensor([0]), torch.tensor([[2, 3]]), 1.0)
    describe = signal.bonus(window, torch.zeros(1, 1, 64))[2]
    assert describe(torch.arange(5))[0, 0].tolist() == [0, 1, 1, 0, 1]


def test_transitions_are_cut_at_a_weight_and_not_at_an_item():
    """Otherwise a training target could be in the table only because its own list put it there."""
    lists = lists_of(*([0, item] for item in range(1, 41)), [0, 7], [0, 7], [0, 9])
    signal = build("hypertenet-plus", lists).transitions
    kept = dict(zip(signal.items[0, 0].tolist(), signal.weights[0, 0].tolist(), strict=True))
    assert {item: weight for item, weight in kept.items() if weight} == {7: 2, 9: 1}


def test_convolving_a_few_rows_equals_convolving_the_graph():
    model, rows = build("hypertenet", demo()[0], **{**SMALL, "layers": 2}), torch.tensor([7, 3, 7])
    weights = torch.randn(3, 6)
    assert_same_loss_and_gradients(
        model,
        (model.lists(rows) * weights).mean(),
        (convolved(model, "lists")[rows] * weights).mean(),
    )


def test_each_phase_has_its_own_adam_state_over_the_shared_tables():
    model = small()
    sequence, graph = optimisers = model.optimisers()
    model.train().train_epoch(optimisers)
    assert model.items.table in sequence.state and model.items.table in graph.state
    assert (
        model.hyperedges.key.weight in graph.state
        and model.hyperedges.key.weight not in sequence.state
    )
    assert (
        model.sequence.positions in sequence.state and model.sequence.positions not in graph.state
    )
