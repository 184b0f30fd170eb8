"""Matrix factorisation under Bayesian personalised ranking (Rendle et al.).

    f(i) = v . q_i
    loss = softplus(f(j) - f(i)) + penalty (|v|^2 + |q_i|^2 + |q_j|^2)

It is trained as published, by SGD on one triple at a time, in a compiled loop.
"""

import numpy as np
import torch
from torch import Tensor
from torch.optim import Optimizer

from listlab.models.base import DotModel, Queries, TrainingData
from listlab.models.factor.settings import BprSettings
from listlab.nn.layers import Context, table
from listlab.ops.compiled import FAST, draw_seed, kernel, prefetch, uniform
from listlab.training.trainer import IterativeModel

# An epoch is divided into this many moments, and each row is given one of them.
_MOMENTS = 2**18
# How many triples before its turn a row is asked of the memory.
_AHEAD = 4


@kernel(fastmath=FAST, inline="always")
def sgd_step(
    user: np.ndarray,
    lst: np.ndarray,
    positive: np.ndarray,
    negative: np.ndarray,
    rate: float,
    penalty: float,
    user_share: float,
    list_share: float,
) -> float:
    """Update the rows of one triple, with v = user + lst, and return its ranking loss."""
    margin = np.float32(0)
    for k in range(len(user)):
        margin += (user[k] + lst[k]) * (positive[k] - negative[k])
    odds = np.exp(-abs(margin))
    step = np.float32(rate * (odds if margin > 0 else 1) / (1 + odds))
    keep = np.float32(1 - 2 * rate * penalty)
    for k in range(len(user)):
        v = user[k] + lst[k]
        change = step * (positive[k] - negative[k]) + (keep - np.float32(1)) * v
        user[k] += np.float32(user_share) * change
        lst[k] += np.float32(list_share) * change
        positive[k] = keep * positive[k] + step * v
        negative[k] = keep * negative[k] - step * v
    return max(-margin, 0) + np.log(1 + odds)


@kernel()
def _triples(
    rows: np.ndarray, holder: int, indptr: np.ndarray, indices: np.ndarray, n_items: int, seed: int
) -> np.ndarray:
    """Each of `rows` in a random order, with a negative that its `holder` column lacks, or -1.

    A row's draws depend on its list and item alone, so that more rows do not change them.
    """
    state, moments = np.empty(1, np.uint64), np.empty(len(rows), np.int32)
    negatives, starts = np.empty(len(rows), np.int32), np.zeros(_MOMENTS + 1, np.int64)
    # A list's rows lie together, so its items are marked once for all of them.
    span, held_by = 1, np.zeros(n_items, np.int32)
    while span < n_items:
        span *= 2
    for n in range(len(rows)):
        state[0] = (
            np.uint64(seed) + np.uint64(rows[n, 1]) * np.uint64(2**32) + np.uint64(rows[n, 2])
        )
        moments[n], negatives[n] = uniform(state, _MOMENTS), -1
        starts[moments[n] + 1] += 1
        first, last = indptr[rows[n, holder]], indptr[rows[n, holder] + 1]
        if n == 0 or rows[n, holder] != rows[n - 1, holder]:
            for at in range(first, last):
                held_by[indices[at]] = rows[n, holder] + 1
        while negatives[n] < 0 and last - first < n_items:
            item = uniform(state, span)
            if item < n_items and held_by[item] != rows[n, holder] + 1:
                negatives[n] = item
    for moment in range(_MOMENTS):
        starts[moment + 1] += starts[moment]
    drawn = np.empty((len(rows), 4), np.int32)
    for n in range(len(rows)):
        place = starts[moments[n]]
        starts[moments[n]] += 1
        drawn[place, 0], drawn[place, 1], drawn[place, 2] = rows[n, 0], rows[n, 1], rows[n, 2]
        drawn[place, 3] = negatives[n]
    return drawn


@kernel(fastmath=FAST)
def _epoch(
    users: np.ndarray,
    lists: np.ndarray,
    items: np.ndarray,
    drawn: np.ndarray,
    rate: float,
    penalty: float,
) -> float:
    """`drawn` is [rows, 4]: user, list, item, negative. A table that is not used has no rows."""
    unused = np.zeros((2, items.shape[1]), np.float32)
    loss = 0.0
    for n in range(len(drawn)):
        soon = min(n + _AHEAD, len(drawn) - 1)
        if len(lists):
            prefetch(lists, drawn[soon, 1])
        prefetch(items, drawn[soon, 2])
        prefetch(items, max(drawn[soon, 3], 0))
        if drawn[n, 3] >= 0:
            user = users[drawn[n, 0]] if len(users) else unused[0]
            lst = lists[drawn[n, 1]] if len(lists) else unused[1]
            positive, negative = items[drawn[n, 2]], items[drawn[n, 3]]
            loss += sgd_step(
                user, lst, positive, negative, rate, penalty, len(users) > 0, len(lists) > 0
            )
    return loss / len(drawn)


class BPR(IterativeModel[BprSettings], DotModel[BprSettings]):
    def __init__(self, settings: BprSettings, data: TrainingData) -> None:
        super().__init__(settings, data)
        lists = data.lists
        self.context = Context(settings.context, lists, settings.width, settings.init_sd)
        self.items = table(self.n_items, settings.width, settings.init_sd)
        # Each table has a generator of its own, so that its rows start alike whatever the sizes.
        seeds = np.random.default_rng(torch.initial_seed())
        for vectors, generator in zip(self.parameters(), seeds.spawn(3), strict=False):
            start = generator.standard_normal(vectors.shape, np.float32) * settings.init_sd
            vectors.data = torch.from_numpy(start)
        self.rows = np.stack(
            [lists.owners[lists.row_lists], lists.row_lists, lists.items], 1
        ).astype(np.int32)

    def train_epoch(self, optimisers: list[Optimizer]) -> float:
        settings, lists = self.settings, self.data.lists
        taken = lists.owner_matrix if settings.context == "user" else lists.matrix
        tables = [
            np.empty((0, settings.width), np.float32)
            if vectors is None
            else vectors.detach().numpy()
            for vectors in (self.context.users, self.context.lists, self.items)
        ]
        holder, seed = int(settings.context != "user"), int(draw_seed()[0])
        drawn = _triples(self.rows, holder, taken.indptr, taken.indices, self.n_items, seed)
        return _epoch(
            tables[0], tables[1], tables[2], drawn, settings.learning_rate, settings.penalty
        )

    def query_vectors(self, queries: Queries) -> Tensor:
        return self.context(queries.users, queries.lists)

    def item_vectors(self) -> Tensor:
        return self.items
