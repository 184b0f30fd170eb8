"""HyperTeNet+'s bonus for an item that the owner has used in another list."""

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor, nn

from listlab.data.lists import Lists
from listlab.models.graph.settings import HyperTeNetSettings
from listlab.nn.buffers import Buffers
from listlab.nn.layers import dot
from listlab.training.sampling import SequenceBatch
from listlab.training.softmax import Features

# Inputs and outputs are scaled up so that the bonus, of several units, is learned in a few epochs.
_GAIN = 4.0


class Counts(Buffers):
    """A sparse matrix whose cells can be looked up on any device."""

    keys: Tensor
    counts: Tensor

    def __init__(self, matrix: sp.csr_array) -> None:
        super().__init__()
        cells, self.n_items = matrix.tocoo(), matrix.shape[1]
        # The last key is a sentinel above all others, so a search always lands on an entry.
        keys = cells.row.astype(np.int64) * self.n_items + cells.col
        self.keep(
            keys=np.append(keys, np.iinfo(np.int64).max),
            counts=np.append(cells.data, np.float32(0)),
        )

    def forward(self, rows: Tensor, items: Tensor) -> Tensor:
        """[B, C], for `items` [B or 1, C]. The row PAD is empty."""
        distinct, inverse = (
            rows.unique(return_inverse=True)
            if len(items) == 1 and rows.is_cpu
            else (rows, slice(None))
        )
        wanted = distinct[:, None] * self.n_items + items
        found = torch.searchsorted(self.keys, wanted)
        return (self.counts[found] * (self.keys[found] == wanted))[inverse]


class OwnerSignal(Buffers):
    """bonus = g_0 + g_1 log(count) where count > 0; g is linear in the state and the owner's
    habits.
    """

    habits: Tensor

    def __init__(self, lists: Lists, settings: HyperTeNetSettings) -> None:
        super().__init__()
        # In how many training lists each owner has each item.
        self.used = Counts(lists.owner_matrix)
        # The loss bars the items of a window, but not those of the rest of a longer list.
        is_cut = lists.lengths > settings.max_length + 1
        self.held = Counts(lists.select(is_cut[lists.row_lists]).matrix) if is_cut.any() else None
        rows, repeated = lists.owner_rows()
        habits = np.stack(
            [
                np.ones(len(rows)),
                np.log1p(rows) / 4 - 1,
                np.log((repeated + 1) / (rows + 10)) / 2 + 1,
            ],
            1,
        )
        self.keep(habits=habits.astype(np.float32))
        self.from_state = nn.Parameter(torch.zeros(settings.width, 2))
        self.from_habits = nn.Parameter(torch.zeros(3, 2))

    def gates(self, users: Tensor, states: Tensor) -> Tensor:
        """[B, T, 2]"""
        return (
            states @ self.from_state / _GAIN
            + (self.habits[users] @ self.from_habits * _GAIN)[:, None]
        )

    def bonus(self, batch: SequenceBatch, states: Tensor) -> tuple[Tensor, Tensor, Features]:
        """As `softmax_loss` takes it."""
        gates = self.gates(batch.users, states)
        # The target's own list is not another list.
        elsewhere = (self.used(batch.users, batch.targets) - 1).clamp(min=0)

        def of_negatives(items: Tensor) -> Tensor:
            counts = self.used(batch.users, items[None])
            own = self.held(batch.lists, items[None]) if self.held else 0
            return self.features(counts - own).mT

        return dot(gates, self.features(elsewhere)), gates, of_negatives

    @staticmethod
    def features(counts: Tensor) -> Tensor:
        """[..., 2]"""
        return torch.stack([counts.clamp(max=1), counts.clamp(min=1).log()], -1)
