"""HyperTeNet+'s bonus for an item that stands near a list's latest items in other lists.

    bonus(i) = sum over the latest items a, and both directions, of g . features(T[a, i])

T is the table of transitions, less the strongest entry that its row had to drop, and the gates g
are linear in the state and in the log count of a. Item vectors cannot hold all of a sparse table,
and this holds its strongest entries exactly.
"""

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor, nn
from torch.nn.functional import pad

from listlab.data.lists import PAD, Lists
from listlab.features.transitions import REACH, transitions
from listlab.models.graph.settings import HyperTeNetSettings
from listlab.nn.buffers import Buffers
from listlab.nn.layers import take

_KEPT = 32
# The gates' scales, at which bonuses of several units are learned within a few epochs.
_STATE_GAIN, _GAIN = 1 / 8, 4.0


def _strongest(table: sp.csr_array) -> tuple[np.ndarray, np.ndarray]:
    """The items and weights of each row, [items + 1, _KEPT]. The last row is for PAD."""
    cells = table.tocoo()
    order = np.lexsort((-cells.data, cells.row))
    ranks = np.arange(cells.nnz) - table.indptr[cells.row]
    kept = ranks <= _KEPT
    items = np.zeros((table.shape[0] + 1, _KEPT + 1), np.int64)
    weights = np.zeros(items.shape, np.float32)
    where = cells.row[kept], ranks[kept]
    items[where], weights[where] = cells.col[order][kept], cells.data[order][kept]
    return items[:, :-1], weights[:, :-1] - weights[:, -1:]


class TransitionSignal(Buffers):
    items: Tensor
    weights: Tensor
    counts: Tensor

    def __init__(self, lists: Lists, settings: HyperTeNetSettings) -> None:
        super().__init__()
        self.latest = latest = settings.transitions
        forward = transitions(lists)
        items, weights = zip(_strongest(forward), _strongest(forward.T.tocsr()), strict=True)
        counts = np.append(np.log1p(lists.item_counts) - 3, 0).astype(np.float32)
        self.keep(items=np.stack(items, 1), weights=np.stack(weights, 1), counts=counts)
        self.from_state = nn.Parameter(torch.zeros(settings.width, latest * 4))
        # A gate for each of the latest items, direction and feature.
        self.base, self.from_count = (nn.Parameter(torch.zeros(latest, 2, 2)) for _ in range(2))

    def forward(
        self, history: Tensor, states: Tensor, targets: Tensor | None = None
    ) -> tuple[Tensor, Tensor]:
        """Items and their bonuses, each [B, T, W], for the last T positions of `history`.

        In training, `targets` [B, T] are the items that follow, and what the list itself gave to
        them is taken out of the table.
        """
        steps, latest = states.shape[1], self.latest
        sources = pad(history, (latest - 1, 0), value=PAD)[:, -(steps + latest - 1) :]
        sources = sources % len(self.items)
        items, weights = take(self.items, sources), take(self.weights, sources)  # [B, S, 2, _KEPT]
        if targets is not None:
            for distance in range(min(REACH, steps)):
                rows = slice(latest - 1, latest - 1 + steps - distance)
                own = items[:, rows, 0] == targets[:, distance:, None]
                weights[:, rows, 0] -= own / (distance + 1)
        weights = weights.clamp_(min=0)
        # The second feature says that there is an entry at all, without a jump at the cut.
        strength, presence = weights.log1p(), (4 * weights).clamp_(max=1)
        # Each becomes [B, T, latest, ...], oldest first.
        items, strength, presence, counts = (
            one.unfold(1, latest, 1).movedim(-1, 2)
            for one in (items, strength, presence, self.counts[sources])
        )
        gates = (states @ self.from_state).unflatten(-1, (latest, 2, 2)) * _STATE_GAIN
        gates = gates + _GAIN * (self.base + self.from_count * counts[..., None, None])
        bonuses = gates[..., :1] * strength + gates[..., 1:] * presence
        return items.flatten(2), bonuses.flatten(2)
