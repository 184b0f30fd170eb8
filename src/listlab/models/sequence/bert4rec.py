"""BERT4Rec (Sun et al.): a two-way transformer that fills in the masked items of a list.

    f(i) = GELU(W h + b) . e_i + b_i,  where h is the output at a mask

A query is its list with a mask after it, so some training lists have their last item masked alone.
"""

import math

import torch
from torch import Tensor, nn
from torch.nn.functional import gelu, pad

from listlab.data.lists import PAD
from listlab.models.base import Queries, TrainingData
from listlab.models.sequence.post_norm import Embedding, FeedForward, SelfAttention, linear
from listlab.models.sequence.settings import Bert4recSettings
from listlab.models.sequence.softmax_model import SoftmaxModel, popularity_biases
from listlab.training.sampling import SequenceBatch, SequenceSampler
from listlab.training.softmax import Barred


class BERT4Rec(SoftmaxModel[Bert4recSettings]):
    def __init__(self, settings: Bert4recSettings, data: TrainingData) -> None:
        super().__init__(settings, data)
        width, dropout, blocks = settings.width, settings.dropout, range(settings.blocks)
        self.mask_token = self.n_items
        self.embedding = Embedding(self.n_items + 1, settings.max_length + 1, width, dropout)
        self.attention = nn.ModuleList(SelfAttention(settings) for _ in blocks)
        self.feed_forward = nn.ModuleList(FeedForward(width, dropout) for _ in blocks)
        self.output = linear(width, width)
        # A mask then starts out as the mean of its list. From BERT's small random start, the
        # network stays at the level of popularity for hundreds of steps.
        for name, layer in self.named_modules():
            if isinstance(layer, nn.Linear) and name.endswith(("value", "output")):
                nn.init.eye_(layer.weight)
        self.biases = popularity_biases(data.lists)
        self.sampler = SequenceSampler(data.lists, settings.max_length, settings.whole_lists)

    def states_at(self, tokens: Tensor, places: Tensor) -> Tensor:
        """[B, M, width + 1], at `places` [B, M] of the left-padded `tokens` [B, T]."""
        x = self.embedding(tokens)
        bias = x.new_zeros(tokens.shape).masked_fill(tokens == PAD, -torch.inf)[:, None, None]
        for attention, feed_forward in zip(self.attention, self.feed_forward, strict=True):
            last = attention is self.attention[-1]
            x = feed_forward(
                attention(x.take_along_dim(places[..., None], 1) if last else x, x, bias)
            )
        return pad(gelu(self.output(x)), (0, 1), value=1)

    def draw_masks(self, items: Tensor) -> tuple[Tensor, Tensor]:
        """Distinct places [B, M], and which of them are masked: one at least in each list."""
        share, real = self.settings.mask_share, items != PAD
        last_alone = torch.rand(len(items), device=items.device) < self.settings.last_share
        order = torch.rand(items.shape, device=items.device) - 2.0 * ~real
        order[:, -1] += last_alone
        places = order.topk(math.ceil(share * items.shape[1])).indices
        counts = (share * real.sum(1)).round().clamp(min=1).masked_fill(last_alone, 1)
        return places, torch.arange(places.shape[1], device=items.device) < counts[:, None]

    def loss(self, batch: SequenceBatch) -> Tensor:
        places, masked = self.draw_masks(batch.items)
        targets = batch.items.gather(1, places)
        tokens = batch.items.scatter(1, places, targets.masked_fill(masked, self.mask_token))
        states = self.states_at(tokens, places)
        shown = Barred(tokens.masked_fill(tokens == self.mask_token, PAD))
        return self.softmax(states, targets.clamp(min=0), masked / masked.sum(), shown)

    def query_vectors(self, queries: Queries) -> Tensor:
        tokens = pad(queries.history[:, -self.settings.max_length :], (0, 1), value=self.mask_token)
        return self.states_at(tokens, torch.full_like(tokens[:, :1], tokens.shape[1] - 1))[:, 0]

    def item_vectors(self) -> Tensor:
        return torch.cat([self.embedding.tokens[:-1], self.biases], 1)
