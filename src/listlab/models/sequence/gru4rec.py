"""GRU4Rec (Hidasi, Karatzoglou, Baltrunas and Tikk), in Hidasi and Karatzoglou's later form.

    h_t = GRU(e_t, h_t-1),  f(i) = h_t . e_i + b_i

One table serves inputs and outputs, and the loss is cross-entropy over shared negatives.
"""

import torch
from torch import Tensor, nn
from torch.nn.functional import pad

from listlab.data.lists import PAD
from listlab.models.base import TrainingData
from listlab.models.sequence.settings import Gru4recSettings
from listlab.models.sequence.softmax_model import SoftmaxModel, popularity_biases
from listlab.nn.layers import Dropout, table, take
from listlab.training.sampling import SequenceSampler


class GRU4Rec(SoftmaxModel[Gru4recSettings]):
    def __init__(self, settings: Gru4recSettings, data: TrainingData) -> None:
        super().__init__(settings, data)
        self.items = table(self.n_items, settings.width, 0.05)
        self.biases = popularity_biases(data.lists)
        self.gru = nn.GRU(settings.width, settings.width, batch_first=True)
        self.input_dropout = Dropout(settings.dropout)
        self.state_dropout = Dropout(settings.state_dropout)
        self.sampler = SequenceSampler(data.lists, settings.max_length, settings.whole_lists)

    def encode(self, users: Tensor, items: Tensor) -> Tensor:
        # The padding is rotated to the right and back, so that every list starts from a zero state.
        length, padding = items.shape[1], (items == PAD).sum(1, keepdim=True)
        steps = torch.arange(length, device=items.device)
        rotated = items.gather(1, (steps + padding) % length).clamp(min=0)
        states = self.gru(self.input_dropout(take(self.items, rotated)))[0]
        states = states.take_along_dim(((steps - padding) % length)[..., None], 1)
        return pad(self.state_dropout(states) * (items != PAD)[..., None], (0, 1), value=1)

    def item_vectors(self) -> Tensor:
        return torch.cat([self.items, self.biases], 1)
