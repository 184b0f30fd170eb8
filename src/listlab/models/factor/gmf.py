"""Generalised matrix factorisation (He et al.): f(i) = h . (v * q_i) + b, under cross-entropy."""

from collections.abc import Iterator

import torch
from torch import Tensor, nn

from listlab.models.base import DotModel, Queries, TrainingData
from listlab.models.factor.settings import NcfSettings
from listlab.nn.layers import Context, dot, pointwise_loss, table, take
from listlab.training.sampling import RowBatch, RowSampler
from listlab.training.trainer import GradientModel

INIT_SD = 0.01


def output_weights(width: int, fan_in: int) -> nn.Parameter:
    return nn.Parameter((2 * torch.rand(width) - 1) * (3 / fan_in) ** 0.5)


class GMF(GradientModel[NcfSettings], DotModel[NcfSettings]):
    def __init__(self, settings: NcfSettings, data: TrainingData) -> None:
        super().__init__(settings, data)
        self.context = Context(settings.context, data.lists, settings.width, INIT_SD)
        self.items = table(self.n_items, settings.width, INIT_SD)
        self.output = output_weights(settings.width, settings.width)
        self.bias = nn.Parameter(torch.zeros(()))
        self.sampler = RowSampler(data.lists, by_owner=settings.context == "user")

    def batches(self) -> Iterator[RowBatch]:
        return self.sampler(
            self.settings.batch_size, self.settings.max_steps, self.settings.negatives
        )

    def logits(self, users: Tensor, lists: Tensor, items: Tensor) -> Tensor:
        return (
            dot((self.context(users, lists) * self.output)[:, None], take(self.items, items))
            + self.bias
        )

    def loss(self, batch: RowBatch) -> Tensor:
        return (
            pointwise_loss(self.logits(batch.users, batch.lists, batch.items)).sum()
            / batch.items.numel()
        )

    # The bias moves all items alike, so ranking leaves it out.
    def query_vectors(self, queries: Queries) -> Tensor:
        return self.context(queries.users, queries.lists) * self.output

    def item_vectors(self) -> Tensor:
        return self.items
