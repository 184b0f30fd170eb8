import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from listlab.nn import attention
from listlab.nn.layers import Dropout
from listlab.nn.pairs import candidate_products, pair_products
from listlab.nn.sparse import weighted_sums
from listlab.nn.unit import unit
from listlab.ops.selection import largest
from listlab.ops.tensors import inner_products, top_k


@pytest.mark.parametrize("rate", [0.1, 0.5, 0.9])
def test_dropout_drops_its_share_and_keeps_the_mean(rate):
    torch.manual_seed(0)
    dropout, ones = Dropout(rate), torch.ones(333, 1001)
    dropped = dropout(ones)
    assert (dropped == 0).float().mean() == pytest.approx(rate, abs=0.005)
    assert dropped.mean() == pytest.approx(1, abs=0.02)
    assert dropout.eval()(ones) is ones


@given(st.integers(1, 3000), st.integers(1, 12), st.integers(2, 5000))
def test_top_k_equals_torch(columns, k, distinct):
    scores = torch.randint(
        distinct, (3, columns), generator=torch.Generator().manual_seed(columns)
    ).float()
    values, found = top_k(scores, k)
    assert torch.equal(values, scores.topk(min(k, columns)).values)
    assert torch.equal(scores.gather(1, found), values)
    assert all(len(set(row)) == len(row) for row in found.tolist())


def test_inner_products():
    left, right = torch.randn(3, 5), torch.randn(37, 5)
    torch.testing.assert_close(inner_products(left, right), left @ right.T)


def same_with_gradients(ours, plain, *inputs):
    weights = torch.randn_like(plain)
    torch.testing.assert_close(ours, plain)
    torch.testing.assert_close(
        *(torch.autograd.grad((result * weights).sum(), inputs) for result in (ours, plain))
    )


def test_pair_products_with_repeated_rows():
    left, right = (torch.randn(n, 19, requires_grad=True) for n in (4, 5))
    rows, columns = torch.randint(4, (30,)), torch.randint(5, (30, 3))
    plain = (left @ right.T)[rows[:, None], columns]
    same_with_gradients(pair_products(left, right, rows, columns), plain, left, right)


def test_pair_products_of_a_table_with_itself():
    table, rows = torch.randn(4, 3, requires_grad=True), torch.tensor([2, 0, 2])
    plain = table[rows].square().sum(1, keepdim=True)
    same_with_gradients(pair_products(table, table, rows, rows[:, None]), plain, table)


@pytest.mark.parametrize(("width", "item"), [(4, 0), (3, 5), (3, -1)])
def test_the_compiled_products_read_nothing_outside_their_tables(width, item):
    with pytest.raises(IndexError):
        candidate_products(torch.ones(1, width), torch.ones(5, 3), torch.tensor([[item]]))


def test_weighted_sums():
    dense = torch.randn(6, 5, requires_grad=True)
    columns, weights = torch.randint(6, (9, 4)), torch.rand(9, 4)
    plain = (dense[columns] * weights[..., None]).sum(1)
    same_with_gradients(weighted_sums(dense, columns, weights), plain, dense)


def test_unit():
    rows = torch.randn(7, 5, requires_grad=True)
    same_with_gradients(unit(rows), rows / rows.norm(dim=1, keepdim=True), rows)
    assert not unit(torch.zeros(1, 3)).any()
    centred = rows - rows.mean(1, keepdim=True)
    same_with_gradients(unit(rows, True), centred / centred.norm(dim=1, keepdim=True), rows)


@pytest.mark.parametrize("shape", [(8200, 64), (41, 200, 64)])
def test_large_inner_products_and_their_gradients(shape):
    """Large enough for oneDNN, where the CPU suits it."""
    inputs = [(torch.randn(*one) / 8).requires_grad_() for one in (shape, (70, 64), (70,))]
    plain = torch.nn.functional.linear(*inputs)
    weights = torch.randn_like(plain) / 8
    ours, theirs = (
        (out, *torch.autograd.grad((out * weights).sum(), inputs))
        for out in (inner_products(*inputs), plain)
    )
    torch.testing.assert_close(ours, theirs, atol=1e-4, rtol=1e-4)


def test_long_attention_has_short_floats_in_training_alone(monkeypatch):
    short = {True: torch.bfloat16, False: torch.float32}
    monkeypatch.setattr(attention, "product_type", lambda like, allowed: short[allowed])
    x, bias = torch.randn(2, 40, 8), attention.causal_bias(torch.arange(40).expand(2, -1) > 3)
    plain, quick = (attention.attend(x, x, x, bias, 2, None, one) for one in (False, True))
    assert 0 < (quick - plain).norm() < 0.02 * plain.norm()
    with torch.no_grad():
        assert torch.equal(attention.attend(x, x, x, bias, 2, None, True), plain)


@given(st.lists(st.floats(width=32, allow_nan=False), min_size=1, max_size=60), st.integers(1, 9))
def test_the_largest_of_any_floats_are_those_of_a_stable_sort(values, k):
    scores, k = np.array([values * 2], np.float32), min(k, len(values))
    assert np.array_equal(largest(scores, k)[1], np.argsort(-scores, kind="stable")[:, :k])
