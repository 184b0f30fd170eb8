"""Every list gets the items that the most training lists hold."""

import torch
from torch import Tensor

from listlab.models.base import Model, Queries, Session
from listlab.models.factor.settings import PopularitySettings


class Popularity(Model[PopularitySettings]):
    def fit(self, session: Session) -> None:
        self.arrays["counts"] = self.data.lists.item_counts

    def prepare(self) -> None:
        self.counts = torch.tensor(self.arrays["counts"], dtype=torch.float32)

    def score(self, queries: Queries) -> Tensor:
        return self.counts.repeat(len(queries), 1)

    def score_items(self, queries: Queries, items: Tensor) -> Tensor:
        return self.counts[items]
