"""Session-based nearest neighbours, weighted by position as in STAN (Garg et al.).

    sim(s, n) = sum over shared items i of decay^(how far i is from the end of s) / sqrt(|s| |n|)
    f(i) = sum over the nearest lists n that hold i of sim(s, n) reach^(distance in n from i to i*)

i* is the latest item of the query s that n holds. With decay = reach = 1 this is Jannach and
Ludewig's plain session K-NN. STAN's third factor needs the lists' times, and is left out.
"""

import numpy as np
import torch
from torch import Tensor

from listlab.models.base import Model, Queries, Session, TrainingData
from listlab.models.neighbourhood.settings import SessionKnnSettings
from listlab.ops.compiled import kernel
from listlab.ops.products import Denominator, top_products


@kernel()
def _votes(
    history: np.ndarray,
    nearest: tuple[np.ndarray, np.ndarray, np.ndarray],
    offsets: np.ndarray,
    items: np.ndarray,
    by_distance: np.ndarray,
    out: np.ndarray,
) -> None:
    starts, neighbours, similarities = nearest
    # Each item's place in the query, from 1. The last entry takes the padding.
    places = np.zeros(out.shape[1] + 1, np.int64)
    for query in range(len(history)):
        places[history[query]] = np.arange(1, history.shape[1] + 1)
        for n in range(starts[query], starts[query + 1]):
            held = items[offsets[neighbours[n]] : offsets[neighbours[n] + 1]]
            anchor = np.argmax(places[held])
            for step in range(len(held)):
                out[query, held[step]] += similarities[n] * by_distance[abs(step - anchor)]
        places[history[query]] = 0


class SessionKNN(Model[SessionKnnSettings]):
    def __init__(self, settings: SessionKnnSettings, data: TrainingData) -> None:
        super().__init__(settings, data)
        lengths = data.lists.lengths
        self.holders = data.lists.matrix.T.tocsr()
        self.sizes = np.stack([np.sqrt(np.maximum(lengths, 1)), np.zeros(len(lengths))])
        self.by_distance = settings.reach ** np.arange(lengths.max(), dtype=np.float32)

    def fit(self, session: Session) -> None:
        """The training lists are the model."""

    def score(self, queries: Queries) -> Tensor:
        lists, bag = self.data.lists, queries.bag(self.n_items, self.settings.decay)
        sizes = np.stack([np.sqrt(np.diff(bag.indptr)), np.zeros(len(queries))])
        nearest = top_products(
            bag,
            self.holders,
            Denominator(0, sizes, self.sizes),
            self.settings.top_k,
            queries.lists.numpy(),
        )
        scores = torch.zeros(len(queries), self.n_items)
        _votes(
            queries.history.contiguous().numpy(),
            (nearest.indptr, nearest.indices, nearest.data),
            lists.offsets,
            lists.items,
            self.by_distance,
            scores.numpy(),
        )
        return scores
