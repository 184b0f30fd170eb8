"""Convolutional sequence embedding (Tang and Wang).

Filters of every height slide over the latest L items, and vertical filters sum them:

    z = ReLU(W [vertical; horizontal] + b),  f(i) = w_i . [z; v] + c_i

Lists are short, so there is one left-padded window per position rather than only whole windows.
"""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import pad, softplus

from listlab.data.lists import PAD, Lists
from listlab.models.base import DotModel, Queries, TrainingData
from listlab.models.sequence.settings import CaserSettings
from listlab.nn.buffers import Buffers
from listlab.nn.layers import Context, Dropout, Linear, dot, table, take, take_or_zero
from listlab.training.sampling import RowBatch, RowSampler
from listlab.training.trainer import GradientModel


class Windows(Buffers):
    """For a row: the items before it in its list, and the items from it on."""

    items: Tensor
    offsets: Tensor

    def __init__(self, lists: Lists, before: int, after: int) -> None:
        super().__init__()
        self.keep(items=lists.items, offsets=lists.offsets, steps=np.arange(-before, after))
        self.sizes = [before, after]

    def forward(self, batch: RowBatch) -> tuple[Tensor, ...]:
        rows = batch.rows[:, None] + self.get_buffer("steps")
        inside = (rows >= self.offsets[batch.lists, None]) & (
            rows < self.offsets[batch.lists + 1, None]
        )
        return torch.where(inside, self.items[rows.clamp(0, len(self.items) - 1)], PAD).split(
            self.sizes, 1
        )


class Caser(GradientModel[CaserSettings], DotModel[CaserSettings]):
    def __init__(self, settings: CaserSettings, data: TrainingData) -> None:
        super().__init__(settings, data)
        width, window = settings.width, settings.window
        self.context = Context(settings.context, data.lists, width, 1 / width)
        self.inputs = table(self.n_items, width, 1 / width)
        self.outputs = table(self.n_items, 2 * width, 1 / (2 * width))
        self.biases = nn.Parameter(torch.zeros(self.n_items))
        self.filters = [
            Linear(height * width, settings.horizontal_filters) for height in range(1, window + 1)
        ]
        self.horizontal = nn.ModuleList(self.filters)
        self.vertical = Linear(window, settings.vertical_filters)
        self.dropout = Dropout(settings.dropout)
        self.mix = Linear(
            settings.vertical_filters * width + settings.horizontal_filters * window, width
        )
        self.sampler = RowSampler(data.lists, by_owner=settings.context == "user")
        self.windows = Windows(data.lists, window, settings.targets)

    def encode(self, users: Tensor, lists: Tensor, window: Tensor) -> Tensor:
        """[B, 2 width], from `window` [B, L]."""
        rows = take_or_zero(self.inputs, window.T)  # [L, B, width]
        features = [
            torch.addmm(self.vertical.bias[:, None], self.vertical.weight, rows.flatten(1))
            .unflatten(1, rows.shape[1:])
            .transpose(0, 1)
            .flatten(1)
        ]
        # One product applies every row of every filter to every item; a filter's response is
        # then a sum along a diagonal.
        n_filters, length = self.settings.horizontal_filters, len(rows)
        filter_rows = torch.cat(
            [
                layer.weight.unflatten(1, (-1, rows.shape[2])).transpose(0, 1).flatten(0, 1)
                for layer in self.filters
            ]
        )
        responses = iter(
            (filter_rows @ rows.flatten(0, 1).T).unflatten(1, rows.shape[:2]).split(n_filters)
        )  # each [filters, L, B]
        for height, layer in enumerate(self.filters, 1):
            first, *rest = (
                next(responses).narrow(1, shift, length - height + 1) for shift in range(height)
            )
            features.append((sum(rest, first).amax(1).T + layer.bias).relu())
        z = self.mix(self.dropout(torch.cat(features, 1))).relu()
        return torch.cat([z, self.context(users, lists)], 1)

    def batches(self) -> Iterator[RowBatch]:
        return self.sampler(
            self.settings.batch_size, self.settings.max_steps, self.settings.negatives
        )

    def loss(self, batch: RowBatch) -> Tensor:
        window, targets = self.windows(batch)
        items = torch.cat([targets.clamp(min=0), batch.items[:, 1:]], 1)
        scores = dot(
            self.encode(batch.users, batch.lists, window)[:, None], take(self.outputs, items)
        ) + take(self.biases, items)
        # A list's first row has no window.
        counted = (window[:, -1:] != PAD).expand_as(items)
        n = targets.shape[1]
        terms = (
            (softplus(-scores[:, :n]), counted[:, :n] & (targets != PAD)),
            (softplus(scores[:, n:]), counted[:, n:]),
        )
        return torch.stack(
            [(losses * real).sum() / real.sum().clamp(min=1) for losses, real in terms]
        ).sum()

    def query_vectors(self, queries: Queries) -> Tensor:
        window = pad(queries.history, (self.settings.window, 0), value=PAD)[
            :, -self.settings.window :
        ]
        return pad(self.encode(queries.users, queries.lists, window), (0, 1), value=1)

    def item_vectors(self) -> Tensor:
        return torch.cat([self.outputs, self.biases[:, None]], 1)
