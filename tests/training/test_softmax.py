"""The piecewise softmax against the plain one."""

import pytest
import torch

from listlab.config.settings import SoftmaxSettings
from listlab.training import softmax


def both_losses(settings, once_read=False):
    torch.manual_seed(0)
    states, vectors = (torch.randn(*shape, requires_grad=True) for shape in ((90, 7, 5), (40, 5)))
    targets, weights = torch.randint(40, (90, 7)), torch.rand(90, 7)
    items = torch.randint(-1, 40, (90, 7))
    barred = items[:, None].repeat(1, 7, 1)
    barred = (barred + 1).tril() - 1 if once_read else barred
    torch.manual_seed(1)
    rivals = torch.zeros(90, 7, 41, dtype=torch.bool)
    rivals[..., torch.randperm(40)[: settings.softmax_items]] = True
    rivals.scatter_(2, barred % 41, False).scatter_(2, targets[..., None], True)
    scores = (states @ vectors.T).masked_fill(~rivals[..., :40], -torch.inf)
    plain = -(scores.log_softmax(2).gather(2, targets[..., None])[..., 0] * weights).sum()
    torch.manual_seed(1)
    ours = softmax.softmax_loss(
        states, vectors, targets, weights, softmax.Barred(items, once_read), settings
    )
    return [(loss, *torch.autograd.grad(2 * loss, (states, vectors))) for loss in (ours, plain)]


@pytest.mark.parametrize("count", [9, 40, 1000])
@pytest.mark.parametrize("once_read", [False, True])
def test_pieces_give_the_plain_loss_and_gradients(count, once_read, monkeypatch):
    monkeypatch.setattr("listlab.ops.chunks._CELLS", {"cpu": 1})
    ours, plain = both_losses(SoftmaxSettings(softmax_items=count, bfloat16=False), once_read)
    torch.testing.assert_close(ours, plain, rtol=1e-4, atol=1e-4)


def test_short_floats_stay_within_two_percent(monkeypatch):
    monkeypatch.setattr(softmax, "product_type", lambda like, allowed: torch.bfloat16)
    for ours, plain in zip(*both_losses(SoftmaxSettings()), strict=True):
        assert 0 < (ours - plain).norm() < 0.02 * plain.norm()
