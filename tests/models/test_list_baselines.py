"""Each list baseline against its equations, written one list and one item at a time."""

import numpy as np
import pytest
import torch
from support import TINY, build, demo_split, fit_demo, fitted, items_of, queries_of
from torch.nn.functional import softplus

import listlab
from listlab.data.lists import PAD
from listlab.models.factor.bpr import sgd_step
from listlab.models.metric.adversarial import noise
from listlab.training.sampling import RowBatch, SequenceBatch

LISTS = [(int(TINY.owners[lst]), lst, items_of(TINY, lst)) for lst in range(TINY.n_lists)]


def close(actual, expected):
    torch.testing.assert_close(actual, expected, rtol=1e-4, atol=1e-4)


@torch.no_grad()
def check_scores(model, score):
    expected = [
        [float(score(user, lst, items, item)) for item in range(TINY.n_items)]
        for user, lst, items in LISTS
    ]
    close(model.score(queries_of(TINY)), torch.tensor(expected))


def context(slot, user, lst):
    return (0 if slot.users is None else slot.users[user]) + (
        0 if slot.lists is None else slot.lists[lst]
    )


def row_batch(rows, negatives):
    rows = torch.tensor(rows)
    lists = torch.tensor(TINY.row_lists)[rows]
    return RowBatch(
        torch.tensor(TINY.owners)[lists],
        lists,
        torch.cat([torch.tensor(TINY.items)[rows, None], torch.tensor(negatives)], 1),
        rows,
    )


@pytest.mark.parametrize("kind", ["list", "user", "both"])
def test_bpr_scores(kind):
    model = build("bpr", width=3, context=kind)
    assert (model.context.users is None, model.context.lists is None) == (
        kind == "list",
        kind == "user",
    )
    check_scores(
        model, lambda user, lst, items, item: context(model.context, user, lst) @ model.items[item]
    )


def test_a_bpr_step_descends_its_loss():
    rows = torch.randn(4, 3, generator=torch.Generator().manual_seed(0), requires_grad=True)
    v, positive, negative = rows[0] + rows[1], rows[2], rows[3]
    ranking = softplus(v @ negative - v @ positive)
    (ranking + 0.1 * (v @ v + positive @ positive + negative @ negative)).backward()
    stepped = rows.detach().numpy().copy()
    assert sgd_step(*stepped, 0.5, 0.1, True, True) == pytest.approx(ranking.item(), rel=1e-5)
    close(torch.tensor(stepped), (rows - 0.5 * rows.grad).detach())


def gmf_score(model, user, lst, item):
    return model.output @ (context(model.context, user, lst) * model.items[item])


def neumf_score(model, user, lst, item):
    z = torch.cat([context(model.mlp_context, user, lst), model.mlp_items[item]])
    for layer in (model.first, *model.rest):
        z = layer(z).relu()
    return gmf_score(model, user, lst, item) + model.mlp_output @ z


@pytest.mark.parametrize(("name", "score"), [("gmf", gmf_score), ("neumf", neumf_score)])
@pytest.mark.parametrize("kind", ["list", "user", "both"])
def test_gmf_and_neumf(name, score, kind):
    model = build(name, width=3, context=kind)
    check_scores(model, lambda user, lst, items, item: score(model, user, lst, item))
    f = [score(model, 0, 1, item) + model.bias for item in (2, 6, 7)]
    close(
        model.loss(row_batch([5], [[6, 7]])),
        (softplus(-f[0]) + softplus(f[1]) + softplus(f[2])) / 3,
    )


def caser_score(model, user, lst, items, item):
    e = torch.cat([torch.zeros(3, 4), model.inputs[items]])[-3:]
    features = [g @ e + b for g, b in zip(model.vertical.weight, model.vertical.bias, strict=True)]
    for height, layer in enumerate(model.horizontal, 1):
        features.append(
            torch.stack(
                [layer(e[t : t + height].flatten()).relu() for t in range(4 - height)]
            ).amax(0)
        )
    z = model.mix(torch.cat(features)).relu()
    return (
        model.outputs[item] @ torch.cat([z, context(model.context, user, lst)]) + model.biases[item]
    )


def test_caser():
    model = build(
        "caser",
        width=4,
        window=3,
        targets=2,
        vertical_filters=2,
        horizontal_filters=2,
        context="both",
    )
    check_scores(model, lambda *query: caser_score(model, *query))
    # Rows 4 to 6 are list 1 = [1, 2, 4]. Its first row has no window, and its last only one target.
    positives = [
        caser_score(model, 0, 1, items, item) for items, item in (([1], 2), ([1], 4), ([1, 2], 4))
    ]
    negatives = [caser_score(model, 0, 1, items, item) for items, item in (([1], 6), ([1, 2], 7))]
    close(
        model.loss(row_batch([4, 5, 6], [[5], [6], [7]])),
        softplus(-torch.stack(positives)).mean() + softplus(torch.stack(negatives)).mean(),
    )


def embedded(model, items):
    return 2 * model.items[items] + model.positions[-len(items) :]


def attention(query, keys, values):
    return (keys @ query / 2).softmax(0) @ values


def sasrec_state(model, user, items):
    x = embedded(model, items)
    for block in model.blocks:
        n = block.query_norm(x)
        read = [
            attention(block.query(n[t]), block.key(x[: t + 1]), block.value(x[: t + 1]))
            for t in range(len(x))
        ]
        y = block.middle_norm(n + torch.stack(read))
        x = y + block.feed_forward[3](block.feed_forward[0](y).relu())
    return model.norm(x[-1])


def car_state(model, user, items):
    x = embedded(model, items)
    n = model.input_norm(x[-1])
    current, general, summary = (
        attention(query, key(x), x)
        for query, key in zip((model.query(n), *model.fixed_queries), model.keys, strict=True)
    )
    w = model.gate(torch.cat([summary, (x[-1] - x.mean(0)).abs()])).softmax(0)
    y = model.middle_norm(
        w[0] * current + w[1] * general + (w[2] * n if len(w) == 3 else 0) + 2 * model.users[user]
    )
    return model.output_norm(y + model.feed_forward[3](model.feed_forward[0](y).relu()))


@pytest.mark.parametrize(
    ("name", "state", "changes"),
    [
        ("sasrec", sasrec_state, {"blocks": 2}),
        ("car", car_state, {}),
        ("car", car_state, {"latest_item_branch": False}),
    ],
)
def test_sasrec_and_car_scores(name, state, changes):
    model = build(name, width=4, max_length=4, **changes)
    check_scores(
        model, lambda user, lst, items, item: state(model, user, items[-4:]) @ model.items[item]
    )


@pytest.mark.parametrize(("name", "state"), [("sasrec", sasrec_state), ("car", car_state)])
def test_sasrec_is_pointwise_and_car_pairwise(name, state):
    model = build(name, width=4, negatives=1, loss="original")
    model.sampler.negatives.forward = lambda rows, *shape: torch.full((len(rows), *shape), 0)
    f = model.items @ state(model, 2, [6])
    expected = (
        softplus(-f[7]) + softplus(f[0])
        if name == "sasrec"
        else softplus(f[0] - f[7]) + 0.05 * model.fixed_queries.square().sum()
    )
    close(
        model.loss(
            SequenceBatch(
                torch.tensor([2]), torch.tensor([4]), torch.tensor([[PAD, PAD, 6, 7]]), 1.0
            )
        ),
        expected,
    )


@pytest.mark.parametrize("name", ["sasrec", "car", "hypertenet", "hypertenet-plus"])
@torch.no_grad()
def test_sequence_models_cannot_see_later_positions(name):
    model = build(name, width=4, **({"neighbours": 2} if name.startswith("hypertenet") else {}))

    def states(items):
        items, users = torch.tensor([items]), torch.tensor([1])
        if name.startswith("hypertenet"):
            return model.encode(model.users(users), model.lists(users), items, model.items())[0]
        return model.encode(users, items)[0]

    before, after = states([PAD, 2, 5, 6, 1]), states([PAD, 2, 5, 0, 7])
    assert torch.equal(before[1:3], after[1:3])
    assert not torch.allclose(before[3], after[3])


def distance(a, x, y):
    return (a * (x - y)).square().sum()


def amdr_score(w, user, lst, item):
    return -(
        distance(w["a"], w["P"][user], w["Q"][item])
        + distance(w["b"], w["R"][lst], w["Q"][item])
        + 2 * w["c"][item]
    )


def test_amdr_scores():
    model = build("amdr", width=3)
    check_scores(model, lambda user, lst, items, item: amdr_score(model.perturbed, user, lst, item))


@pytest.mark.parametrize("hardest", [True, False])
def test_an_adversarial_step_descends_the_clean_and_the_perturbed_loss(hardest):
    model = build("amdr", width=3, hardest_negative=hardest, epsilon=0.5, adversarial_weight=0.3)
    weights = dict(model.perturbed)

    def loss(w):
        gaps = torch.stack(
            [amdr_score(w, 0, 1, other) - amdr_score(w, 0, 1, 2) for other in (5, 6, 7)]
        )
        return 256 * (softplus(gaps.max()) if hardest else softplus(gaps).mean())

    gradients = dict(
        zip(weights, torch.autograd.grad(loss(weights), list(weights.values())), strict=True)
    )
    shifted = {
        name: weight + noise(weight.detach(), gradients[name], 0.5)
        for name, weight in weights.items()
    }
    expected = torch.autograd.grad(loss(weights) + 0.3 * loss(shifted), list(weights.values()))
    model.adversarial = True
    model.loss(row_batch([5], [[5, 6, 7]])).backward()
    torch.testing.assert_close(
        [weight.grad for weight in weights.values()], list(expected), rtol=1e-3, atol=1e-3
    )


def test_adversarial_noise_is_normalised_per_row():
    weight = torch.tensor([[2.0, -2.0], [2.0, -2.0]])
    close(
        noise(weight, torch.tensor([[3.0, 4.0], [0.0, 0.0]]), 0.5),
        torch.tensor([[0.6, 0.8], [0.0, 0.0]]),
    )
    close(noise(weight[0], torch.tensor([-0.01, 7.0]), 0.5), torch.tensor([-1.0, 1.0]))


def amass_score(model, user, members, item):
    w = model.perturbed

    def distances(name):
        z = (
            w[f"W_{name}"] @ torch.cat([w[f"P_{name}"][user], w[f"Q_{name}"][item]])
            + model.offsets[name]
        ).relu()
        return torch.stack(
            [distance(w[f"a_{name}"], z, w[f"Q_{name}"][member]) for member in members]
        )

    return -((-distances("attention")).softmax(0) @ distances("output") + w["c"][item])


def test_amass_scores():
    model = build("amass", width=3)
    check_scores(model, lambda user, lst, items, item: amass_score(model, user, items, item))


def test_amass_hides_the_positive_from_itself_and_from_its_negatives():
    model = build("amass", width=3, dropout=0).train()
    batch = SequenceBatch(torch.tensor([0]), torch.tensor([1]), torch.tensor([[PAD, 1, 2, 4]]), 2.0)
    scores = model.candidate_scores(
        dict(model.perturbed), batch, torch.tensor([[[0, 0], [1, 5], [2, 6], [4, 7]]])
    )
    cases = [([2, 4], (1, 5)), ([1, 4], (2, 6)), ([1, 2], (4, 7))]
    close(
        scores[0, 1:],
        torch.stack(
            [
                torch.stack([amass_score(model, 0, members, item) for item in items])
                for members, items in cases
            ]
        ),
    )


def test_the_plain_model_is_kept_unless_an_adversarial_epoch_beats_it():
    plain = fit_demo("amdr", max_epochs=4, adversarial_epochs=0)
    changes = {"adversarial_epochs": 1, "epsilon": 1000, "adversarial_weight": 1000}
    result = listlab.fit("amdr", demo_split(), max_epochs=4, **changes)
    wrecked, (*before, last) = result.model, result.curve["validation"]
    assert result.curve["stage"].tolist() == ["plain"] * 4 + ["adversarial"]
    kept = wrecked.notes["best epoch (adversarial)"] == 0
    assert kept == (last <= max(before))
    assert kept == np.array_equal(
        plain.snapshot()["weights.perturbed.Q"], wrecked.snapshot()["weights.perturbed.Q"]
    )


@pytest.mark.xdist_group("amasr")
def test_amasr_mixes_raw_scores_with_beta_on_amass():
    model, queries = fit_demo("amasr", beta=0.25), queries_of(fitted("amdr").data.lists)[:5]
    with torch.no_grad():
        close(
            model.score(queries),
            0.75 * fitted("amdr").score(queries) + 0.25 * fitted("amass").score(queries),
        )
