"""Neural matrix factorisation (He et al.): GMF beside an MLP with tables of its own.

z_0 = [v'; q'_i],  z_k = ReLU(W_k z_(k-1) + b_k),  f(i) = h_g . (v * q_i) + h_m . z_K + b
"""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn.functional import linear

from listlab.models.base import Queries, TrainingData
from listlab.models.factor.gmf import GMF, INIT_SD, output_weights
from listlab.models.factor.settings import NeumfSettings
from listlab.nn.attention import glorot
from listlab.nn.layers import Context, Linear, table, take
from listlab.ops.chunks import chunk_rows


class NeuMF(GMF):
    def __init__(self, settings: NeumfSettings, data: TrainingData) -> None:
        super().__init__(settings, data)
        widths = [settings.width << layer for layer in range(settings.layers, -1, -1)]
        self.mlp_context = Context(settings.context, data.lists, widths[0] // 2, INIT_SD)
        self.mlp_items = table(self.n_items, widths[0] // 2, INIT_SD)
        self.first, *rest = (Linear(*shape) for shape in pairwise(widths))
        self.rest = nn.ModuleList(rest)
        glorot(self.first)
        glorot(self.rest)
        self.output = output_weights(settings.width, 2 * settings.width)
        self.mlp_output = output_weights(settings.width, 2 * settings.width)

    # The first layer is a sum of a query part and an item part, each computed once.
    def _query_part(self, users: Tensor, lists: Tensor) -> Tensor:
        return linear(
            self.mlp_context(users, lists), self.first.weight.chunk(2, 1)[0], self.first.bias
        )

    def _item_part(self) -> Tensor:
        return linear(self.mlp_items, self.first.weight.chunk(2, 1)[1])

    def _mlp(self, first_layer: Tensor) -> Tensor:
        z = first_layer.relu_()
        for layer in self.rest:
            z = layer(z).relu_()
        return z @ self.mlp_output

    def logits(self, users: Tensor, lists: Tensor, items: Tensor) -> Tensor:
        first_layer = self._query_part(users, lists)[:, None] + take(self._item_part(), items)
        return super().logits(users, lists, items) + self._mlp(first_layer)

    def prepare(self) -> None:
        super().prepare()
        self._items = self._item_part()

    def score_items(self, queries: Queries, items: Tensor) -> Tensor:
        first_layer = take(self._items, items).add_(
            self._query_part(queries.users, queries.lists)[:, None]
        )
        return super().score_items(queries, items) + self._mlp(first_layer)

    def score(self, queries: Queries) -> Tensor:
        # With the user as context, all of an owner's lists share one row of scores.
        ids = queries.users if self.settings.context == "user" else queries.lists
        distinct, inverse = ids.unique(return_inverse=True)
        first = torch.empty_like(distinct).scatter_(
            0, inverse, torch.arange(len(ids), device=ids.device)
        )
        parts = self._query_part(queries.users[first], queries.lists[first])[
            :, None
        ]  # [distinct, 1, width]
        # Small blocks keep every layer of the MLP within the innermost caches.
        step = chunk_rows(64 * parts.numel(), 16, self.device)
        scores = torch.cat([self._mlp(parts + block) for block in self._items.split(step)], 1)
        return super().score(queries).add_(scores[inverse])
