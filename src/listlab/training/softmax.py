"""The softmax loss that all sequence models share, over the catalogue or over shared negatives.

The scores are by far the largest tensor of a step. So they are made a few rows at a time, and each
piece is turned into its gradient while it is still in the cache.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import pad

from listlab.config.settings import SoftmaxSettings
from listlab.data.lists import PAD
from listlab.nn.layers import dot, take
from listlab.ops.chunks import cached_rows
from listlab.ops.tensors import inner_products, product_type
from listlab.ops.threads import on_threads

_LEAST_ROWS = 256
_BARRED = -1e4
# Features [B, k, n] of the negatives, given their items [n].
Features = Callable[[Tensor], Tensor]


class Barred(NamedTuple):
    """The items that are no rivals of a list's targets."""

    items: Tensor  # [B, W], which may hold PAD
    # Whether the w-th is barred only from position w on.
    once_read: bool = False


class _CrossEntropy(torch.autograd.Function):
    """The scores have a spare last column, which takes what is barred and then the positive."""

    @staticmethod
    def forward(
        ctx: Any,
        positive: Tensor,  # [B, T]
        states: Tensor,  # [B, T, d]
        vectors: Tensor,  # [n, d]
        gates: Tensor | None,  # [B, T, k]
        extras: Tensor | None,  # [B, T, C]
        cells: Tensor,  # [B, T, C] the columns that they are added to
        features: Tensor,  # [B, k, n + 1]
        barred: Tensor,  # [B, W] columns
        applies: Tensor,  # [T, W] at which positions
        own: Tensor,  # [B, T, 1] the targets' columns
        weights: Tensor,  # [B, T]
        dtype: torch.dtype,
    ) -> Tensor:
        (n_lists, steps), scale = positive.shape, weights[..., None]
        rows, weighted = states.to(dtype), (states * scale).to(dtype)
        columns = pad(vectors.to(dtype), (0, 0, 0, 1))
        shares, of_states = torch.empty_like(positive), torch.empty_like(states)
        of_gates = None if gates is None else torch.empty_like(gates)
        of_extras = None if extras is None else torch.empty_like(extras)

        def piece(part: slice) -> Tensor:
            """Fills its rows of the gradients. Returns its part of the vectors': [d, n + 1]."""
            scores = inner_products(rows[part], columns)  # [b, T, n + 1]
            if gates is not None:
                known = features[part].to(dtype)
                scores.baddbmm_(gates[part].to(dtype), known)
            # By flat places, since `scatter_` would copy bfloat16 scores to float32 and back.
            flat = scores.view(-1)
            starts = torch.arange(0, len(flat), len(columns), device=flat.device).view(-1, steps, 1)
            if extras is not None:
                flat.index_add_(
                    0, (starts + cells[part]).flatten(), extras[part].flatten().to(dtype)
                )
            for closed in (torch.where(applies, barred[part, None], len(vectors)), own[part]):
                flat.index_fill_(0, (starts + closed).flatten(), _BARRED)
            scores[..., -1] = positive[part]
            chances = torch.softmax(scores, -1, out=scores)
            shares[part] = chances[..., -1]
            of_states[part] = inner_products(chances, columns.T)
            if of_gates is not None:
                of_gates[part] = chances @ known.mT
            if of_extras is not None:
                chances[..., -1] = 0
                of_extras[part] = chances.take(starts + cells[part])
            across = weighted[part].flatten(0, 1).T.contiguous()
            return inner_products(across, chances.flatten(0, 1).T)

        size = max(cached_rows(len(vectors), _LEAST_ROWS, states.device) // steps, 1)
        parts = [slice(start, start + size) for start in range(0, n_lists, size)]
        total = vectors.new_zeros(columns.T.shape)
        for of_columns in on_threads(piece, parts, states.is_cpu):
            total += of_columns
        of_vectors = total.T[:-1].contiguous()
        ctx.gradients = (
            (shares - 1) * weights,
            of_states * scale,
            of_vectors,
            None if of_gates is None else of_gates * scale,
            None if of_extras is None else of_extras * scale,
        )
        return -(shares.clamp(min=1e-30).log() * weights).sum()

    @staticmethod
    def backward(ctx: Any, incoming: Tensor) -> tuple[Tensor | None, ...]:
        return *(None if one is None else one * incoming for one in ctx.gradients), *[None] * 7


def bonus_of(items: Tensor, favoured: Tensor, bonuses: Tensor) -> Tensor:
    """What `items` [B, T, C] get, where the items `favoured` [B, T, W] get `bonuses`."""
    return dot(bonuses[:, :, None], favoured[:, :, None] == items[..., None])


def softmax_loss(
    states: Tensor,
    vectors: Tensor,
    targets: Tensor,
    weights: Tensor,
    barred: Barred,
    settings: SoftmaxSettings,
    bonus: tuple[Tensor, Tensor, Features] | None = None,
    sparse_bonus: tuple[Tensor, Tensor] | None = None,
) -> Tensor:
    """The sum of `weights` [B, T] times -log of each target's share, with scores state . vector.

    `states` is [B, T, d] and `vectors` [items, d]. A target competes with `softmax_items` uniform
    items, less itself and the `barred` ones. `bonus` adds to the scores:
    the targets' own [B, T], and for the negatives gates [B, T, k] times features.
    `sparse_bonus` adds to a few items of each position, as in `bonus_of`.
    """
    n_items, device = len(vectors), vectors.device
    is_full = settings.softmax_items >= n_items
    items = (torch.arange if is_full else torch.randperm)(n_items, device=device)
    items = items[: settings.softmax_items]
    # One more entry, so that PAD is sent to the spare column as well.
    slots = torch.full((n_items - PAD,), len(items), device=device)
    slots[items] = torch.arange(len(items), device=device)
    applies = targets.new_ones((targets.shape[1], barred.items.shape[1]), dtype=torch.bool)
    own = slots[targets, None]
    bars = slots[barred.items], applies.tril() if barred.once_read else applies, own
    positive, gates, features = dot(states, take(vectors, targets)), None, states.new_empty(0)
    if bonus:
        of_targets, gates, describe = bonus
        positive, features = positive + of_targets, pad(describe(items), (0, 1))
    extras, cells = None, own
    if sparse_bonus:
        favoured, extras = sparse_bonus
        positive, cells = (
            positive + bonus_of(targets[..., None], *sparse_bonus)[..., 0],
            slots[favoured],
        )
    negatives = vectors if is_full else take(vectors, items)
    dtype = product_type(states, settings.bfloat16)
    loss: Tensor = _CrossEntropy.apply(
        positive, states, negatives, gates, extras, cells, features, *bars, weights, dtype
    )
    return loss
