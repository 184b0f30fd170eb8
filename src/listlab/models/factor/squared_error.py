"""What SVD++ and AsySVD share: SGD on the squared error of sampled seen (1) and unseen (0) items.

score = mu + b_u + b_i + q_i . (p_u + deg_u^-0.5 sum over seen j of y_j)
"""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import pad
from torch.optim import Optimizer

from listlab.models.base import DotModel, Queries, TrainingData
from listlab.models.factor.settings import SquaredErrorSettings
from listlab.nn.layers import table, take_or_zero
from listlab.ops.compiled import FAST, draw_seed, kernel, outside, uniform
from listlab.training.trainer import IterativeModel

_STEPS = 1 << 20


@kernel(fastmath=FAST)
def sgd_step(
    p: np.ndarray,
    y: np.ndarray,
    q: np.ndarray,
    biases: np.ndarray,
    lst: int,
    seen: np.ndarray,
    item: int,
    target: float,
    rate: float,
    penalty: float,
    v: np.ndarray,
) -> float:
    """Update for one sample and return its squared error. A part that the model lacks is empty.

    `biases` holds the items', the lists' and last the global one. `v` is scratch space.
    """
    width, scale = q.shape[1], np.float32(len(seen) ** -0.5)
    v[:] = 0
    if len(y):
        for j in seen:
            for k in range(width):
                v[k] += scale * y[j, k]
    if len(p):
        for k in range(width):
            v[k] += p[lst, k]
    error = np.float32(target)
    for k in range(width):
        error -= v[k] * q[item, k]
    if len(biases):
        error -= biases[item] + biases[len(q) + lst] + biases[-1]
        for index in (item, len(q) + lst, len(biases) - 1):
            biases[index] += rate * error
    step, keep = np.float32(rate * error), np.float32(1 - rate * penalty)
    if len(y):
        for j in seen:
            for k in range(width):
                y[j, k] = keep * y[j, k] + step * scale * q[item, k]
    if len(p):
        for k in range(width):
            p[lst, k] = keep * p[lst, k] + step * q[item, k]
    for k in range(width):
        q[item, k] = keep * q[item, k] + step * v[k]
    return float(error * error)


@kernel(fastmath=FAST)
def _epoch(
    p: np.ndarray,
    y: np.ndarray,
    q: np.ndarray,
    biases: np.ndarray,
    indptr: np.ndarray,
    indices: np.ndarray,
    negative_share: float,
    rate: float,
    penalty: float,
    state: np.ndarray,
) -> float:
    loss, scratch = 0.0, np.empty(q.shape[1], np.float32)
    for _ in range(len(indices)):
        lst = uniform(state, len(indptr) - 1)
        seen = indices[indptr[lst] : indptr[lst + 1]]
        if len(seen) == 0:
            continue
        positive = uniform(state, _STEPS) >= negative_share * _STEPS
        item = (
            int(seen[uniform(state, len(seen))])
            if positive
            else outside(state, seen, 0, len(seen), len(q))
        )
        if item >= 0:
            loss += sgd_step(
                p, y, q, biases, lst, seen, item, 1.0 if positive else 0.0, rate, penalty, scratch
            )
    return loss / len(indices)


class SquaredErrorModel[S: SquaredErrorSettings](IterativeModel[S], DotModel[S]):
    def __init__(
        self, settings: S, data: TrainingData, free_vectors: bool, implicit_term: bool
    ) -> None:
        super().__init__(settings, data)
        n_lists = data.lists.n_lists
        self.p = table(n_lists if free_vectors else 0, settings.width, settings.init_sd)
        self.y = table(self.n_items if implicit_term else 0, settings.width, settings.init_sd)
        self.q = table(self.n_items, settings.width, settings.init_sd)
        self.biases = nn.Parameter(
            torch.zeros(self.n_items + n_lists + 1 if settings.biases else 0)
        )

    def train_epoch(self, optimisers: list[Optimizer]) -> float:
        settings, matrix = self.settings, self.data.lists.matrix
        p, y, q, biases = (part.detach().numpy() for part in (self.p, self.y, self.q, self.biases))
        return _epoch(
            p,
            y,
            q,
            biases,
            matrix.indptr,
            matrix.indices,
            settings.negative_share,
            settings.learning_rate,
            settings.penalty,
            draw_seed(),
        )

    # The global and the list's bias move all items alike, so ranking leaves them out.
    def query_vectors(self, queries: Queries) -> Tensor:
        vectors = take_or_zero(self.p, queries.lists) if len(self.p) else torch.zeros(())
        if len(self.y):
            bag = queries.bag(self.n_items)
            summed = bag @ self.y.detach().numpy() / np.sqrt(np.maximum(bag.sum(1), 1))[:, None]
            vectors = vectors + torch.from_numpy(summed)
        return pad(vectors, (0, 1), value=1) if self.settings.biases else vectors

    def item_vectors(self) -> Tensor:
        return (
            torch.cat([self.q, self.biases[: self.n_items, None]], 1)
            if self.settings.biases
            else self.q
        )
