"""The cosine of an item's TF-IDF features with the list's, which are the sum of its items'.

A feature that is a vector adds a cosine of its own.

It learns nothing from the lists, so it scores an item that no list holds like any other.
"""

import numpy as np
import torch
from torch import Tensor

from listlab.features.content import content_blocks, joined, unit_rows
from listlab.features.vectors import unit
from listlab.models.base import FeatureModel, Queries, Session
from listlab.models.neighbourhood.settings import ContentKnnSettings
from listlab.ops.products import dense_product


class ContentKNN(FeatureModel[ContentKnnSettings]):
    def fit(self, session: Session) -> None:
        """The features are the model."""

    def prepare(self) -> None:
        blocks = joined(content_blocks(self.data.all_features, self.data.arrays))
        self.vectors = [block for block in blocks if isinstance(block, np.ndarray)]
        tokens = [unit_rows(block) for block in blocks if not isinstance(block, np.ndarray)]
        self.tokens = [(block, block.T.tocsr()) for block in tokens]

    def score(self, queries: Queries) -> Tensor:
        bag = queries.bag(self.n_items, self.settings.decay)
        scores = torch.zeros(len(queries), self.n_items)
        for block, holders in self.tokens:
            scores += dense_product(unit_rows((bag @ block).power(self.settings.power)), holders)
        for block in self.vectors:
            scores += torch.from_numpy(unit(bag @ block) @ block.T)
        return scores
