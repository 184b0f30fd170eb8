"""What the sequence models share whose score is state . item vector."""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor, nn

from listlab.config.settings import SoftmaxSettings
from listlab.data.lists import Lists
from listlab.models.base import DotModel, Queries
from listlab.training.sampling import SequenceBatch, SequenceSampler
from listlab.training.softmax import Barred, softmax_loss
from listlab.training.trainer import GradientModel


def popularity_biases(lists: Lists) -> nn.Parameter:
    """[items, 1]. From zero, the first epochs would be spent on learning just this."""
    logs = np.log1p(lists.item_counts)
    return nn.Parameter(torch.tensor(logs - logs.mean(), dtype=torch.float32)[:, None])


class SoftmaxModel[S: SoftmaxSettings](GradientModel[S], DotModel[S]):
    """f_t(i) = h_t . q_i, where h_t has read the list up to position t."""

    sampler: SequenceSampler

    def encode(self, users: Tensor, items: Tensor) -> Tensor:
        """h: [B, T, d], from left-padded `items` [B, T]."""
        raise NotImplementedError

    def batches(self) -> Iterator[SequenceBatch]:
        return self.sampler(self.settings.batch_size, self.settings.max_steps)

    def softmax(self, states: Tensor, targets: Tensor, weights: Tensor, barred: Barred) -> Tensor:
        return softmax_loss(states, self.item_vectors(), targets, weights, barred, self.settings)

    def loss(self, batch: SequenceBatch) -> Tensor:
        # A query's own items are never ranked, so they are no negatives either.
        states = self.encode(batch.users, batch.inputs)
        return self.softmax(
            states, batch.targets, batch.weights, Barred(batch.inputs, once_read=True)
        )

    def query_vectors(self, queries: Queries) -> Tensor:
        return self.encode(queries.users, queries.history[:, -self.settings.max_length :])[:, -1]
