"""A closed-form model: cosines between items in the spectral space of lists and owners.

An item is its row of the weighted singular vectors, scaled to length 1. A list is the sum of its
items, and an owner the sum of all theirs.
"""

import numpy as np
import torch
from torch import Tensor

from listlab.features.spectral import singular_vectors
from listlab.features.vectors import unit
from listlab.models.base import DotModel, Queries, Session
from listlab.models.factor.settings import SpectralSettings
from listlab.nn.layers import take_or_zero


class Spectral(DotModel[SpectralSettings]):
    def fit(self, session: Session) -> None:
        vectors, values = singular_vectors(
            self.data.lists, self.settings.rank, self.settings.owner_weight
        )
        self.arrays["items"] = np.ascontiguousarray(unit(vectors * values**self.settings.power))

    def prepare(self) -> None:
        super().prepare()
        self._owners = torch.from_numpy(unit(self.data.lists.owner_matrix @ self.arrays["items"]))

    def query_vectors(self, queries: Queries) -> Tensor:
        lists = torch.from_numpy(
            unit(queries.bag(self.n_items, self.settings.decay) @ self.arrays["items"])
        )
        return lists + self.settings.owner_share * take_or_zero(self._owners, queries.users)

    def item_vectors(self) -> Tensor:
        lengths = (1.0 + self.data.lists.item_counts) ** self.settings.popularity
        return torch.tensor(self.arrays["items"] * lengths[:, None], dtype=torch.float32)
