"""Item-based nearest neighbours: each candidate keeps its top_k most similar items."""

import numpy as np
import scipy.sparse as sp

from listlab.models.base import Queries, Session
from listlab.models.neighbourhood.products import (
    ItemItemModel,
    similarity,
    squared_lengths,
    weighted,
)
from listlab.models.neighbourhood.settings import ItemKnnSettings
from listlab.ops.products import top_products


class ItemKNN(ItemItemModel[ItemKnnSettings]):
    def fit(self, session: Session) -> None:
        rows = weighted(self.settings, self.data.lists.matrix, self.data.lists.item_counts)
        columns = rows.T.tocsr()
        lengths = squared_lengths(columns)
        nearest = top_products(
            columns,
            rows,
            similarity(self.settings, lengths, lengths),
            self.settings.top_k,
            np.arange(self.n_items),
            ordered=False,
        )
        self.store(nearest.T.tocsr())

    def profile(self, queries: Queries) -> sp.csr_array:
        return weighted(self.settings, queries.bag(self.n_items), self.data.lists.item_counts)
