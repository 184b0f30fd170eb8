"""The first stage: a softmax over the whole catalogue that is linear in the signals.

Walk scores have a long tail, which a linear model would overrate, so it gets their roots too.
"""

import numpy as np
import torch
from torch import Tensor

from listlab.data.lists import PAD
from listlab.models.base import Queries
from listlab.models.blend.blocks import Block
from listlab.models.blend.lessons import Batch, Lessons, among
from listlab.models.blend.signals import Signals
from listlab.ops.selection import largest

# The logit of what is not offered: finite, so that it can be added to.
CLOSED = -1e9
_QUERIES = 10_000
_NEGATIVES = 63
_STEPS = 12
# With nothing to learn from, each signal votes with this weight per typical value.
_VOTE = 0.1
# A title is nearly all that an empty list has.
_TITLE_VOTE = 1.0
_PENALTY = 10.0


def retrieve(
    signals: Signals, queries: Queries, blocks: list[Block], weights: np.ndarray, count: int
) -> tuple[Tensor, np.ndarray, np.ndarray]:
    """All logits [B, items], and the best `count` logits and their items, each [B, count]."""
    logits = queries.close(torch.from_numpy(signals.logits(blocks, weights, len(queries))), CLOSED)
    return logits, *largest(logits.numpy(), min(count, logits.shape[1]))


def fit_softmax(inputs: Tensor, shown: Tensor, start: Tensor, penalty: float) -> Tensor:
    """The weights that put column 0 of `inputs` [n, C, weights] first among those `shown` [n, C].

    Newton's method, with `penalty` on the squared distance from `start`.
    """

    def loss_of(weights: Tensor) -> tuple[float, Tensor]:
        logs = (inputs @ weights).masked_fill_(~shown, -torch.inf).log_softmax(1)
        return float(
            penalty * (weights - start).square().sum() / 2 - logs[:, 0].double().sum()
        ), logs.exp()

    weights = start
    loss, chances = loss_of(weights)
    for _ in range(_STEPS):
        gradient = penalty * (weights - start).double()
        hessian = penalty * torch.eye(len(start), dtype=torch.float64)
        for part, shares in zip(inputs.split(128), chances.split(128), strict=True):
            centred = part - shares[:, None] @ part
            gradient -= centred[:, 0].sum(0)
            flat = centred.mul_(shares.clamp(min=1e-12).sqrt()[..., None]).flatten(0, 1)
            hessian += flat.T @ flat
        step = torch.linalg.solve(hessian, gradient).float()
        for size in 0.5 ** np.arange(12):
            tried, tried_chances = loss_of(weights - size * step)
            if tried < loss:
                break
        if not tried < loss - 1e-4 * len(inputs):
            return weights - size * step if tried < loss else weights
        weights, loss, chances = weights - size * step, tried, tried_chances
    return weights


def _contests(batch: Batch, per_query: int, used: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Up to `per_query` targets of each query, each before uniformly drawn negatives.

    Returns their inputs [n, 1 + negatives, weights that are `used`], and which of those count.
    """
    signals, targets, offered = batch.signals, batch.targets, batch.queries.offered
    assert offered is not None
    pool = offered.nonzero()[:, 0]
    drawn = pool[torch.randint(len(pool), (len(targets), _NEGATIVES))].sort().values.numpy()
    # Of an item that is asked for twice, only the later place is sure to be filled.
    counted = np.diff(drawn, append=PAD) != 0
    counted &= ~among(drawn, np.hstack([targets, batch.queries.history.numpy()]), len(offered))
    order = (torch.rand(targets.shape).numpy() - (targets == PAD)).argsort(1)[:, -per_query:]
    chosen = np.take_along_axis(targets, order, 1)
    items = np.hstack([drawn, np.where(chosen == PAD, chosen[:, -1:], chosen)])
    values = signals.values(batch.blocks, items)
    pairs = np.stack([values, np.sqrt(values.clip(min=0))], 1).reshape(-1, *items.shape)
    inputs = np.concatenate([pairs.transpose(1, 2, 0), signals.priors[items]], 2)[..., used]
    rows, places = np.nonzero(chosen != PAD)
    columns = np.tile(np.arange(-1, _NEGATIVES), (len(rows), 1))
    columns[:, 0] = _NEGATIVES + places
    shown = np.pad(counted[rows], ((0, 0), (1, 0)), constant_values=True)
    return inputs[rows[:, None], columns], shown


def fit_first_stage(signals: Signals, lessons: Lessons, started: bool) -> np.ndarray:
    """The weights for `Signals.logits`: for lists that have items, or else for empty ones."""
    every_root, n_priors = signals.settings.all_roots, signals.priors.shape[1]
    pairs = [(1, one.cheap_roots or every_root) for one in signals.sources for _ in one.signals]
    # Popularity is the first prior. A softmax has no use for the last, which is a constant.
    used = np.append(pairs, np.arange(n_priors) < n_priors - 1).astype(bool)
    votes = [
        (_TITLE_VOTE if group == "titles" and not started else _VOTE, 0) for group in signals.groups
    ]
    weights = np.append(votes, _VOTE * (np.arange(n_priors) == 0))
    if len(lessons):
        most = _QUERIES if started else _QUERIES // 5
        parts = [
            _contests(batch, max(most // len(lessons), 1), used)
            for batch in lessons.batches(most, started)
        ]
        inputs, shown = (torch.from_numpy(np.concatenate(one)) for one in zip(*parts, strict=True))
        sizes = inputs[:, :2].square().mean((0, 1)).sqrt()
        typical = torch.where(sizes > 1e-6, sizes, 1)
        start = torch.tensor(weights[used], dtype=torch.float32)
        weights[used] = fit_softmax(inputs.div_(typical), shown, start, _PENALTY) / typical
    return weights.astype(np.float32)
