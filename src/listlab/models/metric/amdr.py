"""Adversarial Mahalanobis distance-based recommender (Tran, Sweeney and Lee).

f(i) = -(|a * (p_u - q_i)|^2 + |b * (r_l - q_i)|^2 + 2 c_i)
"""

from collections.abc import Iterator

import torch
from torch import Tensor, nn

from listlab.models.base import DotModel, Queries, TrainingData
from listlab.models.metric.adversarial import AdversarialModel, Weights
from listlab.models.metric.settings import AmdrSettings
from listlab.nn.layers import table, take, take_or_zero
from listlab.training.sampling import RowBatch, RowSampler


class AMDR(AdversarialModel[AmdrSettings], DotModel[AmdrSettings]):
    def __init__(self, settings: AmdrSettings, data: TrainingData) -> None:
        super().__init__(settings, data)
        width, lists = settings.width, data.lists
        self.perturbed.update(
            {
                "P": table(lists.n_users, width, 1 / width),
                "R": table(lists.n_lists, width, 1 / width),
                "Q": table(self.n_items, width, 1 / width),
                "a": nn.Parameter(torch.ones(width)),
                "b": nn.Parameter(torch.rand(width)),
                "c": nn.Parameter(torch.zeros(self.n_items)),
            }
        )
        self.sampler = RowSampler(lists)

    def batches(self) -> Iterator[RowBatch]:
        return self.sampler(
            self.settings.batch_size, self.settings.max_steps, self.settings.negatives
        )

    def loss(self, batch: RowBatch) -> Tensor:
        return self.objective(batch, batch.items)

    def candidate_scores(self, weights: Weights, batch: RowBatch, items: Tensor) -> Tensor:
        q = take(weights["Q"], items)  # [B, C, width]
        scores = -2 * take(weights["c"], items)
        for vectors, index, metric in (("P", batch.users, "a"), ("R", batch.lists, "b")):
            gap = self.dropout(q - take(weights[vectors], index)[:, None])
            scores = scores - (gap * gap) @ weights[metric].square()
        return scores

    # Expanding the squares turns the score into one dot product of length width + 2.
    def query_vectors(self, queries: Queries) -> Tensor:
        w = self.perturbed
        p, r = take_or_zero(w["P"], queries.users), take_or_zero(w["R"], queries.lists)
        a, b = w["a"].square(), w["b"].square()
        own = ((p * p) @ a + (r * r) @ b)[:, None]
        return torch.cat([2 * (a * p + b * r), torch.ones_like(own), -own], 1)

    def item_vectors(self) -> Tensor:
        w = self.perturbed
        own = (w["Q"].square() @ (w["a"].square() + w["b"].square()) + 2 * w["c"])[:, None]
        return torch.cat([w["Q"], -own, torch.ones_like(own)], 1)
