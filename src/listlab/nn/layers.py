"""Small pieces that several models share."""

from typing import Literal

import torch
from torch import Tensor, nn
from torch.nn.functional import softplus

from listlab.data.lists import PAD, Lists
from listlab.ops.tensors import inner_products


def table(rows: int, width: int, sd: float) -> nn.Parameter:
    return nn.Parameter(torch.randn(rows, width) * sd)


def take(vectors: Tensor, index: Tensor) -> Tensor:
    """vectors[index], with a gradient that is faster on a CPU, and the same on every run."""
    return vectors.index_select(0, index.flatten()).unflatten(0, index.shape)


def take_or_zero(vectors: Tensor, index: Tensor) -> Tensor:
    """vectors[index], with a zero vector for PAD."""
    return take(vectors, index.clamp(min=0)) * (index != PAD).to(vectors.dtype)[..., None]


def dot(left: Tensor, right: Tensor) -> Tensor:
    return (left * right).sum(-1)


def pointwise_loss(scores: Tensor) -> Tensor:
    """Binary cross-entropy summed over the last axis, on which the positive comes first."""
    return softplus(-scores[..., 0]) + softplus(scores[..., 1:]).sum(-1)


class Linear(nn.Linear):
    def forward(self, input: Tensor) -> Tensor:
        return inner_products(input, self.weight, self.bias)


class Dropout(nn.Module):
    """Inverted dropout with the rate rounded to 1/256.

    One random word serves eight entries, which on a CPU is about ten times faster than
    `nn.Dropout`.
    """

    def __init__(self, rate: float) -> None:
        super().__init__()
        self.cut = min(round(rate * 256), 255)

    def mask(self, like: Tensor) -> Tensor:
        words = torch.empty(like.numel() // 8 + 1, dtype=torch.int64, device=like.device)
        noise = words.random_(-(2**63), None).view(torch.uint8)[: like.numel()].view(like.shape)
        return noise.to(like.dtype).ge_(self.cut).mul_(256 / (256 - self.cut))

    @property
    def active(self) -> bool:
        return self.training and self.cut > 0

    def forward(self, x: Tensor) -> Tensor:
        return x * self.mask(x) if self.active else x


class Context(nn.Module):
    """The identity slot of BPR-like models: a vector for the list, for its owner, or their sum."""

    def __init__(
        self, kind: Literal["list", "user", "both"], lists: Lists, width: int, sd: float
    ) -> None:
        super().__init__()
        self.users = table(lists.n_users, width, sd) if kind != "list" else None
        self.lists = table(lists.n_lists, width, sd) if kind != "user" else None

    def forward(self, users: Tensor, lists: Tensor) -> Tensor:
        first, *rest = [
            take_or_zero(vectors, index)
            for vectors, index in ((self.users, users), (self.lists, lists))
            if vectors is not None
        ]
        return sum(rest, first)
