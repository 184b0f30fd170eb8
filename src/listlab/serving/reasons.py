"""Which of a list's items did most for a recommendation: those without which its score falls most.

The model is asked again with each item left out in turn, so it need only read the list's items.
"""

from dataclasses import replace

import numpy as np
import torch

from listlab.data.lists import PAD
from listlab.evaluation.ranking import full_chunk
from listlab.models.base import Model, Queries

REASONS = 3
# Each of a list's latest items, up to this many, costs one more query.
LATEST = 500
# An item is named only if it did this much beside the one that did most.
_LEAST_SHARE = 0.1


def _without(queries: Queries, steps: np.ndarray) -> Queries:
    """Each query without the item at its step. The earlier items close the gap."""
    history, columns = queries.history, torch.arange(queries.history.shape[1])
    sources = columns - (columns <= torch.from_numpy(steps)[:, None]).long()
    return replace(
        queries, history=history.gather(1, sources.clamp(min=0)).masked_fill(sources < 0, PAD)
    )


def because(model: Model, queries: Queries, items: np.ndarray) -> np.ndarray:
    """[B, k, REASONS] items of the history for the recommended `items` [B, k], padded with PAD."""
    history = queries.history.numpy()
    first = max(history.shape[1] - LATEST, 0)
    rows, steps = np.nonzero(history[:, first:] != PAD)
    asked = torch.from_numpy(items.clip(min=0))

    def scores(of: Queries, among: torch.Tensor) -> np.ndarray:
        return model.score_items(of.to(model.device), among.to(model.device)).cpu().numpy()

    whole = scores(queries, asked)
    losses = np.full((*items.shape, history.shape[1] - first), -np.inf, np.float32)
    for start in range(0, len(rows), size := full_chunk(model)):
        row, step = rows[start : start + size], steps[start : start + size]
        chosen = torch.from_numpy(row)
        losses[row, :, step] = whole[row] - scores(
            _without(queries[chosen], first + step), asked[chosen]
        )
    order = np.argsort(-losses, 2, kind="stable")[..., :REASONS]
    largest = np.take_along_axis(losses, order, 2)
    found = history[np.arange(len(history))[:, None, None], first + order]
    # Rounding makes a score move a little even where the item played no part.
    mattered = largest > np.maximum(
        _LEAST_SHARE * largest[..., :1], 1e-5 * np.abs(whole[..., None])
    )
    return np.pad(
        np.where(mattered, found, PAD),
        ((0, 0), (0, 0), (0, REASONS - order.shape[2])),
        constant_values=PAD,
    )
