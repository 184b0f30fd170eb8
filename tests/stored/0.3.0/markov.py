"""A model of your own, in one file: what follows a list's last item?"""

import numpy as np
import scipy.sparse as sp
import torch
from pydantic import Field

from listlab.config.settings import Card, Range, Settings
from listlab.models.base import Model, Queries
from listlab.training.session import Session


class MarkovSettings(Settings):
    card = Card(
        "Markov chain",
        deterministic=True,
        serves_new_lists=True,
        reads_history=True,
        sequential=True,
        search={"decay": Range(0.05, 1.0)},
    )
    decay: float = Field(0.5, gt=0, le=1, description="The j-th latest item weighs decay ** j.")


class Markov(Model[MarkovSettings]):
    def fit(self, session: Session) -> None:
        lists = self.data.lists
        same_list = lists.row_lists[:-1] == lists.row_lists[1:]
        self.arrays["steps"] = np.stack([lists.items[:-1], lists.items[1:]])[:, same_list]

    def prepare(self) -> None:
        before, after = self.arrays["steps"]
        shape = (self.n_items, self.n_items)
        self.counts = sp.csr_array((np.ones(len(before), np.float32), (before, after)), shape)

    def score(self, queries: Queries) -> torch.Tensor:
        recent = queries.bag(self.n_items, self.settings.decay)
        return torch.from_numpy((recent @ self.counts).toarray())
