"""A sequential neural model of your own: a GRU reads a list and predicts each next item."""

from collections.abc import Iterator

import torch
from torch import Tensor, nn

from listlab.config.settings import Card, GradientSettings, Range
from listlab.models.base import DotModel, Queries, TrainingData
from listlab.training.sampling import SequenceBatch, SequenceSampler
from listlab.training.trainer import GradientModel


class GruSettings(GradientSettings):
    card = Card(
        "GRU",
        gpu=True,
        serves_new_lists=True,
        reads_history=True,
        sequential=True,
        search={"learning_rate": Range(1e-3, 3e-2, log=True), "dropout": (0.1, 0.3, 0.5)},
    )
    learning_rate: float = 0.01
    batch_size: int = 128
    dropout: float = 0.3
    max_length: int = 50
    negatives: int = 30


class Gru(GradientModel[GruSettings], DotModel[GruSettings]):
    def __init__(self, settings: GruSettings, data: TrainingData) -> None:
        super().__init__(settings, data)
        self.items = nn.Parameter(0.1 * torch.randn(self.n_items, settings.width))
        self.cell = nn.GRUCell(settings.width, settings.width)
        self.dropout = nn.Dropout(settings.dropout)
        self.sampler = SequenceSampler(data.lists, settings.max_length)

    def states(self, items: Tensor) -> Tensor:
        """[B, T, width], from items [B, T] that are padded on the left with -1."""
        inputs = self.dropout(self.items[items.clamp(min=0)])
        state, states = torch.zeros_like(inputs[:, 0]), []
        for step in range(items.shape[1]):
            # The state stays zero over the padding, so a list scores the same in any batch.
            state = self.cell(inputs[:, step], state) * (items[:, step, None] >= 0)
            states.append(state)
        return torch.stack(states, 1)

    def batches(self) -> Iterator[SequenceBatch]:
        return self.sampler(self.settings.batch_size, self.settings.max_steps)

    def loss(self, batch: SequenceBatch) -> Tensor:
        candidates = self.sampler.candidates(batch, self.settings.negatives)  # [B, T, 1 + n]
        scores = torch.einsum("btd,btnd->btn", self.states(batch.inputs), self.items[candidates])
        return batch.mean(-scores.log_softmax(-1)[..., 0])

    def query_vectors(self, queries: Queries) -> Tensor:
        return self.states(queries.history[:, -self.settings.max_length :])[:, -1]

    def item_vectors(self) -> Tensor:
        return self.items
