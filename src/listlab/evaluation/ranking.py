"""Rank held-out items on raw scores. A tie always counts against the target.

Only items with a training row are ranked. Any other item is in the catalogue only because it is
held out, so a model that picked such items would be reading the test set. The new-items split
ranks such items alone.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from itertools import chain

import numpy as np
import torch
from torch import Tensor

from listlab.data.lists import PAD, Holdout, Lists
from listlab.errors import UserError
from listlab.evaluation.ranks import UNRANKED, Ranks
from listlab.models.base import Model, Queries, cells_of
from listlab.ops.chunks import chunk_rows
from listlab.ops.tensors import count_above_sorted, top_k
from listlab.ops.threads import on_threads

# Scoring a sampled candidate gathers its vector.
_CELLS_PER_CANDIDATE = 64


def in_chunks[R](
    model: Model, shown: Lists, lists: np.ndarray, size: int, work: Callable[[np.ndarray], R]
) -> Iterator[tuple[np.ndarray, R]]:
    """Apply `work` to the positions in `lists`, at most `size` at a time.

    A piece is smaller where a long list would pad it past the budget, and is halved if the
    device runs out of memory.
    """
    order, start, budget = model.scoring_order(shown, lists), 0, chunk_rows(1, 1, model.device)
    chunks = []
    while start < len(order):
        chunk = order[start : start + size]
        cells = np.maximum.accumulate(shown.lengths[lists[chunk]]) * np.arange(1, len(chunk) + 1)
        chunks.append(chunk[: max(np.count_nonzero(cells <= budget), 1)])
        start += len(chunks[-1])

    def attempt(chunk: np.ndarray) -> list[tuple[np.ndarray, R]]:
        try:
            return [(chunk, work(chunk))]
        except torch.OutOfMemoryError:
            if len(chunk) == 1:
                raise
        return [done for half in np.array_split(chunk, 2) for done in attempt(half)]

    return chain.from_iterable(on_threads(attempt, chunks, model.scores_side_by_side()))


def refuse_nan(scores: Tensor, model: Model) -> None:
    if scores.isnan().any():
        raise UserError(
            f"{model.settings.card.label} gave a NaN score; lower its learning_rate or take it out "
            "of 'models' and run again, which keeps all finished runs."
        )


def asked(holdout: Holdout, lists: np.ndarray, offered: np.ndarray) -> Queries:
    return replace(Queries.of(holdout.history, lists), offered=torch.from_numpy(offered))


class _Sampled:
    """Ranks each query's one target among its negatives, a chunk of queries at a time."""

    def __init__(self, model: Model, holdout: Holdout) -> None:
        assert holdout.negatives is not None
        self.model, self.holdout = model, holdout
        self.candidates = np.column_stack([holdout.target_items, holdout.negatives])
        self.offered = holdout.ranked(model.data.lists, model.n_items)
        self.found = np.empty((2, len(self.candidates)), np.int64)

    def add(self, chunk: np.ndarray, scores_of: Callable[[Tensor], Tensor]) -> None:
        candidates, device = self.candidates[chunk], self.model.device
        ranked = torch.from_numpy(self.offered[candidates] & (candidates != PAD)).to(device)
        scores = scores_of(torch.from_numpy(candidates).to(device).long().clamp(min=0))
        scores = scores.masked_fill(~ranked, -torch.inf)
        refuse_nan(scores, self.model)
        target, rivals = scores[:, :1], scores[:, 1:]
        ranks = (rivals >= target).sum(1).add_(1).masked_fill_(target[:, 0] == -torch.inf, UNRANKED)
        self.found[:, chunk] = torch.stack([ranks, (rivals == target).sum(1)]).cpu().numpy()

    def ranks(self) -> Ranks:
        (ranks, ties), counts = self.found, self.model.data.lists.item_counts
        return Ranks(
            self.holdout, counts, ranks, ties * (ranks != UNRANKED), self.candidates[:, :0]
        )


@torch.no_grad()
def rank_sampled(model: Model, holdout: Holdout) -> Ranks:
    sampled = _Sampled(model, holdout)

    def work(chunk: np.ndarray) -> None:
        queries = asked(holdout, holdout.queries[chunk], sampled.offered).to(model.device)
        sampled.add(chunk, partial(model.score_items, queries))

    size = chunk_rows(sampled.candidates.shape[1] * _CELLS_PER_CANDIDATE, 1, model.device)
    list(in_chunks(model, holdout.history, holdout.queries, size, work))
    return sampled.ranks()


def _hide(scores: Tensor, items: Tensor, model: Model) -> None:
    cells = cells_of(items)
    refuse_nan(scores[cells], model)
    scores[cells] = -torch.inf


def _close(scores: Tensor, queries: Queries, model: Model) -> Tensor:
    """In place: minus infinity for what may not be recommended."""
    refuse_nan(scores[cells_of(queries.history)], model)
    return queries.close(scores, -torch.inf)


def _best(scores: Tensor, depth: int, model: Model) -> tuple[Tensor, Tensor]:
    values, items = top_k(scores, depth)
    refuse_nan(values, model)
    return items.masked_fill(values == -torch.inf, PAD), values


def open_scores(model: Model, queries: Queries) -> Tensor:
    """[B, items], with minus infinity for the history and for what is not offered."""
    return _close(model.score(queries), queries, model)


def full_chunk(model: Model) -> int:
    return chunk_rows(model.n_items, 128, model.device)


def _rank_batch(
    model: Model, scores: Tensor, targets: Tensor, depth: int, exact: bool
) -> tuple[Tensor, Tensor, Tensor]:
    """The ranks and ties of the padded `targets` [B, T], and the top items [B, depth]."""
    own = scores.gather(1, targets.clamp(min=0)).masked_fill(targets == PAD, -torch.inf)
    _hide(scores, targets, model)
    rivals, values = _best(scores, depth, model)
    if exact:
        from listlab.ops.counting import count_above  # Numba, which recommending can do without

        ahead, ties = count_above(scores, own)
    else:
        ahead, ties = count_above_sorted(values.flip(1), own)
    ranks = ahead + own.argsort(dim=1, descending=True, stable=True).argsort(1) + 1
    missed = own == -torch.inf if exact else (own == -torch.inf) | (ranks > depth)
    # Targets come last in a stable sort, and so lose every tie.
    order = torch.cat([values, own], 1).argsort(dim=1, descending=True, stable=True)[:, :depth]
    top = torch.cat([rivals, targets.masked_fill(missed, PAD)], 1).gather(1, order)
    return ranks.masked_fill(missed, UNRANKED), ties.masked_fill(missed, 0), top


@torch.no_grad()
def rank_full(
    model: Model, holdout: Holdout, depth: int, exact: bool = True, sampled: _Sampled | None = None
) -> Ranks:
    """Rank all trained items, less each query's history, and keep the top `depth`.

    Unless `exact`, a target below that depth is left unranked, which is quicker. `sampled` is
    filled from the same scores.
    """
    depth, ends = min(depth, model.n_items), holdout.n_targets.cumsum()
    offered = holdout.ranked(model.data.lists, model.n_items)

    def work(chunk: np.ndarray) -> list[np.ndarray]:
        lists = holdout.queries[chunk]
        targets = torch.from_numpy(holdout.targets.padded(lists)).to(model.device)
        queries = asked(holdout, lists, offered).to(model.device)
        scores = model.score(queries)
        if sampled:
            sampled.add(chunk, partial(scores.gather, 1))
        _close(scores, queries, model)
        return [one.cpu().numpy() for one in _rank_batch(model, scores, targets, depth, exact)]

    ranks, ties = np.empty((2, ends[-1]), np.int64)
    top = np.empty((len(holdout.queries), depth), np.int32)
    pieces = in_chunks(model, holdout.history, holdout.queries, full_chunk(model), work)
    for chunk, (padded_ranks, padded_ties, top[chunk]) in pieces:
        back = np.arange(-padded_ranks.shape[1], 0)
        real = back >= -holdout.n_targets[chunk, None]
        places = (ends[chunk, None] + back)[real]
        ranks[places], ties[places] = padded_ranks[real], padded_ties[real]
    return Ranks(
        holdout, model.data.lists.item_counts, ranks, ties, top[:, : (top != PAD).sum(1).max()]
    )


def rank(model: Model, holdout: Holdout, depth: int) -> dict[str, Ranks]:
    """Under each protocol that the queries allow."""
    if holdout.negatives is None:
        return {"full": rank_full(model, holdout, depth)}
    if type(model).score_items is not Model.score_items:
        return {"sampled": rank_sampled(model, holdout), "full": rank_full(model, holdout, depth)}
    # The model would score the whole catalogue for the sampled items too.
    sampled = _Sampled(model, holdout)
    full = rank_full(model, holdout, depth, sampled=sampled)
    return {"sampled": sampled.ranks(), "full": full}
