"""PureSVD (Cremonesi, Koren and Turrin): scores are R V V', with V from R's truncated SVD."""

import torch
from sklearn.utils.extmath import randomized_svd
from torch import Tensor

from listlab.models.base import DotModel, Queries, Session
from listlab.models.factor.settings import PureSvdSettings


class PureSVD(DotModel[PureSvdSettings]):
    def fit(self, session: Session) -> None:
        matrix = self.data.lists.matrix
        vectors = randomized_svd(matrix, min(self.settings.rank, *matrix.shape), random_state=0)[2]
        self.arrays["vectors"] = vectors.T.copy()

    def query_vectors(self, queries: Queries) -> Tensor:
        return torch.from_numpy(queries.bag(self.n_items) @ self.arrays["vectors"])

    def item_vectors(self) -> Tensor:
        return torch.tensor(self.arrays["vectors"])
