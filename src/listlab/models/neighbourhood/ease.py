"""EASE (Steck): G = (R'R + lambda Id)^-1, W[j, i] = -G[j, i] / G[i, i], W[i, i] = 0."""

import numpy as np
import torch
from scipy.linalg.lapack import spotrf, spotri
from torch import Tensor

from listlab.errors import UserError
from listlab.models.base import Model, Queries, Session
from listlab.models.neighbourhood.settings import EaseSettings
from listlab.ops.products import dense_product

_BLOCK = 512


class EASE(Model[EaseSettings]):
    def fit(self, session: Session) -> None:
        # An item without rows has no weights, so it stays out of the inverse.
        live = np.flatnonzero(self.data.lists.item_counts)
        rows = self.data.lists.matrix[:, live]
        gram = dense_product(rows.T.tocsr(), rows).numpy()
        gram[np.diag_indices_from(gram)] += self.settings.penalty
        # The transpose is in Fortran order, which lets LAPACK work in place.
        factor, failed = spotrf(gram.T, overwrite_a=True)
        if failed:
            raise UserError("EASE's matrix cannot be inverted; raise its penalty.")
        weights = spotri(factor, overwrite_c=True)[0].T  # only its lower triangle is filled
        diagonal = weights.diagonal().copy()
        np.fill_diagonal(weights, 0)
        for start in range(0, len(live), _BLOCK):
            weights[start : start + _BLOCK, start:] += weights[
                start:, start : start + _BLOCK
            ].T.copy()
        weights /= -diagonal
        self.arrays = {"live": live, "weights": weights}

    def score(self, queries: Queries) -> Tensor:
        live = self.arrays["live"]
        scores = torch.from_numpy(queries.bag(self.n_items)[:, live] @ self.arrays["weights"])
        if len(live) == self.n_items:
            return scores
        return torch.zeros(len(queries), self.n_items).index_copy_(1, torch.tensor(live), scores)
