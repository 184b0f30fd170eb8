"""What SASRec and CAR share: their inputs, their decay and their choice of loss."""

import torch
from torch import Tensor, nn
from torch.optim import Optimizer

from listlab.config.settings import SequenceSettings
from listlab.data.lists import PAD
from listlab.models.base import TrainingData
from listlab.models.sequence.softmax_model import SoftmaxModel
from listlab.nn.layers import Dropout, take
from listlab.nn.pairs import candidate_products
from listlab.training.sampling import SequenceBatch, SequenceSampler


def layer_norm(width: int) -> nn.LayerNorm:
    return nn.LayerNorm(width, eps=1e-8)


class NextItemModel[S: SequenceSettings](SoftmaxModel[S]):
    betas = (0.9, 0.98)

    def __init__(self, settings: S, data: TrainingData) -> None:
        super().__init__(settings, data)
        self.items = nn.Parameter(torch.empty(self.n_items, settings.width))
        self.positions = nn.Parameter(torch.empty(settings.max_length, settings.width))
        self.dropout = Dropout(settings.dropout)
        self.sampler = SequenceSampler(data.lists, settings.max_length, settings.whole_lists)

    def original_loss(self, scores: Tensor) -> Tensor:
        """[B, T], from `scores` [B, T, 1 + negatives]."""
        raise NotImplementedError

    def embed(self, items: Tensor) -> Tensor:
        """Positions count from the right, so the newest item always has the last one."""
        x = torch.add(
            self.positions[-items.shape[1] :],
            take(self.items, items.clamp(min=0)),
            alpha=self.settings.width**0.5,
        )
        return self.dropout(x) * (items != PAD).float()[..., None]

    def optimisers(self) -> list[Optimizer]:
        """As in the authors' code, weight decay applies to the embedding tables alone."""
        tables = list(self.parameters(recurse=False))
        layers = [parameter for child in self.children() for parameter in child.parameters()]
        return [self.adam([{"params": tables}, {"params": layers, "weight_decay": 0.0}])]

    def loss(self, batch: SequenceBatch) -> Tensor:
        if self.settings.loss == "softmax":
            return super().loss(batch)
        states = self.encode(batch.users, batch.inputs)
        candidates = self.sampler.candidates(batch, self.settings.negatives)
        return batch.mean(self.original_loss(candidate_products(states, self.items, candidates)))

    def item_vectors(self) -> Tensor:
        return self.items
