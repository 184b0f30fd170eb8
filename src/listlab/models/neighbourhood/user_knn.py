"""User-based nearest neighbours: the similarity-weighted sum of the nearest training lists.

Neighbours are found from the history when a query is scored, so a new list is served like any
other.
"""

import numpy as np
from torch import Tensor

from listlab.models.base import Model, Queries, Session, TrainingData
from listlab.models.neighbourhood.products import (
    Denominator,
    similarity,
    squared_lengths,
    weighted,
)
from listlab.models.neighbourhood.settings import UserKnnSettings
from listlab.ops.products import dense_product, top_products


class UserKNN(Model[UserKnnSettings]):
    def __init__(self, settings: UserKnnSettings, data: TrainingData) -> None:
        super().__init__(settings, data)
        self.rows = weighted(settings, data.lists.matrix, data.lists.item_counts)
        self.columns = self.rows.T.tocsr()
        self.lengths = squared_lengths(self.rows)

    def fit(self, session: Session) -> None:
        if self.settings.direction == "own":
            return
        # A query is among a list's neighbours if it is as near as that list's top_k-th.
        k, n = self.settings.top_k, len(self.lengths)
        nearest = top_products(
            self.rows,
            self.columns,
            similarity(self.settings, self.lengths, self.lengths),
            k,
            np.arange(n),
        )
        floors, full = np.zeros(n, np.float32), np.flatnonzero(np.diff(nearest.indptr) == k)
        floors[full] = nearest[full].data.reshape(-1, k).min(1)
        self.arrays["floors"] = floors * np.float32(1 - 1e-6)

    def score(self, queries: Queries) -> Tensor:
        rows = weighted(self.settings, queries.bag(self.n_items), self.data.lists.item_counts)
        own = queries.lists.cpu().numpy()
        if self.settings.direction == "own":
            nearest = top_products(
                rows,
                self.columns,
                similarity(self.settings, squared_lengths(rows), self.lengths),
                self.settings.top_k,
                own,
            )
        else:
            seen = similarity(self.settings, self.lengths, squared_lengths(rows))
            nearest = top_products(
                rows,
                self.columns,
                Denominator(seen.share, seen.columns, seen.rows),
                len(self.lengths),
                own,
                self.arrays["floors"],
            )
        return dense_product(nearest, self.rows)
