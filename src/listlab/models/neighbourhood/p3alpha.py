"""Three-step random walks (Cooper et al.).

    W[j, i] = pop_j^-alpha pop_i^-beta sum over lists u of R_uj R_ui deg_u^-alpha,   W[i, i] = 0

Without a top-K cut W is never built: a query takes the walk itself, in two sparse products.
"""

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor

from listlab.models.base import Queries, Session, TrainingData
from listlab.models.neighbourhood.products import ItemItemModel
from listlab.models.neighbourhood.settings import P3alphaSettings
from listlab.ops.products import Denominator, dense_product, top_per_row, top_products


def _power(counts: np.ndarray, exponent: float) -> sp.dia_array:
    return sp.diags_array((np.maximum(counts, 1.0) ** -exponent).astype(np.float32))


def _inverse(sums: np.ndarray) -> sp.dia_array:
    return sp.diags_array(
        np.divide(1, sums, out=np.zeros(len(sums)), where=sums > 0).astype(np.float32)
    )


class P3alpha[S: P3alphaSettings](ItemItemModel[S]):
    def __init__(self, settings: S, data: TrainingData, beta: float = 0.0) -> None:
        super().__init__(settings, data)
        lists = data.lists
        self.to_lists = (_power(lists.item_counts, settings.alpha) @ lists.matrix.T).tocsr()
        self.to_items = (
            _power(lists.lengths, settings.alpha) @ lists.matrix @ _power(lists.item_counts, beta)
        ).tocsr()
        self.returns = self.to_lists.multiply(self.to_items.T).sum(
            1
        )  # the diagonal, which must not count

    def fit(self, session: Session) -> None:
        k, n = self.settings.top_k, self.n_items
        if k is None:
            return
        ones = Denominator.one(n, n)
        weights = top_products(self.to_lists, self.to_items, ones, k, np.arange(n))
        if self.settings.normalise:
            weights = _inverse(weights.sum(1)) @ weights
        self.store(top_per_row(weights.T.tocsr(), k).T.tocsr())

    def prepare(self) -> None:
        if self.settings.top_k is not None:
            super().prepare()
        elif self.settings.normalise:
            walks = self.to_lists @ self.to_items.sum(1)
            # An item that only leads back to itself has a row of zeros, up to rounding.
            self.row_scale = _inverse(
                np.where(walks > self.returns * (1 + 1e-5), walks - self.returns, 0)
            )

    def score(self, queries: Queries) -> Tensor:
        if self.settings.top_k is not None:
            return super().score(queries)
        start = self.profile(queries)
        start = start @ self.row_scale if self.settings.normalise else start
        scores = dense_product(start @ self.to_lists, self.to_items)
        seen = start.tocoo()
        scores[torch.tensor(seen.row), torch.tensor(seen.col)] -= torch.tensor(
            seen.data * self.returns[seen.col]
        )
        return scores
