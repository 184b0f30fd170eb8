"""Consistency-aware recommendation (He, Zhang, Liu and Caverlee).

A gate, which sees how far an item lies from the mean of those before it, mixes a current
preference, a general preference and the latest item. The owner's vector is added to the mix.
Every summary is over the prefix alone: one over the whole list would leak each target.
"""

import torch
from torch import Tensor, nn
from torch.nn.functional import softplus

from listlab.data.lists import PAD
from listlab.models.base import TrainingData
from listlab.models.sequence.next_item import NextItemModel, layer_norm
from listlab.models.sequence.settings import CarSettings
from listlab.nn.attention import attend, causal_bias, feed_forward, glorot
from listlab.nn.layers import Linear, take_or_zero
from listlab.training.sampling import SequenceBatch


class CAR(NextItemModel[CarSettings]):
    def __init__(self, settings: CarSettings, data: TrainingData) -> None:
        super().__init__(settings, data)
        width = settings.width
        self.users = nn.Parameter(torch.empty(data.lists.n_users, width))
        # g for the general preference, g' for the list summary that the gate reads.
        self.fixed_queries = nn.Parameter(torch.empty(2, width))
        self.query = Linear(width, width)
        self.keys = nn.ModuleList(Linear(width, width) for _ in range(3))
        self.gate = Linear(2 * width, 3 if settings.latest_item_branch else 2)
        self.input_norm, self.middle_norm, self.output_norm = (layer_norm(width) for _ in range(3))
        self.feed_forward = feed_forward(width, settings.dropout)
        glorot(self)

    def encode(self, users: Tensor, items: Tensor) -> Tensor:
        real = items != PAD
        x, bias = self.embed(items), causal_bias(real)
        n = self.input_norm(x)
        queries = (self.query(n), *self.fixed_queries[:, None, None])
        current, general, summary = (
            attend(query, key(x), x, bias, 1, self.dropout, self.settings.bfloat16)
            for query, key in zip(queries, self.keys, strict=True)
        )
        consistency = (x - bias[:, 0].softmax(-1) @ x).abs()
        shares = self.gate(self.dropout(torch.cat([summary, consistency], -1))).softmax(-1)
        scale = self.settings.width**0.5 * self.settings.reads_owner
        owner = take_or_zero(self.users, users)[:, None].expand_as(x) * scale
        mixed = self.dropout(owner)
        for share, branch in zip(shares.split(1, -1), (current, general, n), strict=False):
            mixed = torch.addcmul(mixed, share, branch)
        y = self.middle_norm(mixed)
        return self.output_norm(y + self.feed_forward(y))

    def original_loss(self, scores: Tensor) -> Tensor:
        return softplus(scores[..., 1:] - scores[..., :1]).mean(-1)

    def loss(self, batch: SequenceBatch) -> Tensor:
        return super().loss(batch) + self.settings.query_penalty * self.fixed_queries.square().sum()
