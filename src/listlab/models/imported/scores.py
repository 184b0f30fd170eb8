"""Look each query's scores up. An item that the table leaves out is not offered."""

import scipy.sparse as sp
import torch
from torch import Tensor

from listlab.models.base import Model, Queries, Session
from listlab.models.imported.settings import ImportedSettings


class Imported(Model[ImportedSettings]):
    def fit(self, session: Session) -> None:
        """There is nothing to learn."""

    def prepare(self) -> None:
        lists, items, scores = self.data.arrays["scores"]
        self._table = sp.csr_array(
            (scores, (lists, items)), (self.data.lists.n_lists, self.n_items)
        )

    def score(self, queries: Queries) -> Tensor:
        known = self._table[queries.lists.numpy()].tocoo()
        scores = torch.full((len(queries), self.n_items), -torch.inf)
        scores.numpy()[known.row, known.col] = known.data
        return scores
