"""From a model's scores to the k items that a request allows."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor

from listlab.data.lists import PAD
from listlab.evaluation.ranking import refuse_nan
from listlab.models.base import Model, Queries
from listlab.ops.tensors import top_k


@dataclass(frozen=True)
class Filters:
    """They strike items from the scores of the whole catalogue, and change no other score."""

    # The codes of the items that no list may get.
    barred: np.ndarray
    # [users, items]: what the lists of each owner may not get.
    owned: sp.csr_array | None

    @property
    def is_empty(self) -> bool:
        return len(self.barred) == 0 and self.owned is None

    def apply(self, scores: Tensor, users: np.ndarray) -> None:
        scores.index_fill_(1, torch.from_numpy(self.barred).to(scores.device), -torch.inf)
        if self.owned is not None:
            known = np.flatnonzero(users != PAD)
            rows, items = self.owned[users[known]].nonzero()
            scores[torch.from_numpy(known[rows]), torch.from_numpy(items).long()] = -torch.inf


class Chosen(NamedTuple):
    items: np.ndarray  # [B, k], best first, then PAD
    scores: np.ndarray  # [B, k]
    # [B]: the model knew nothing of the list, which got the most popular items.
    popular: np.ndarray


def _find_constant_rows(scores: Tensor, top_values: Tensor) -> Tensor:
    """[B]: whether a row of `scores` has several open items, all of them with one score."""
    best = top_values[:, :1]
    is_constant = ((top_values[:, 1:2] == best) & (best > -torch.inf)).any(1)
    if is_constant.any():
        rows = scores[is_constant]
        is_constant[is_constant.clone()] = ((rows == best[is_constant]) | (rows == -torch.inf)).all(
            1
        )
    return is_constant


class Chooser:
    """Of items with equal scores, the more popular comes first."""

    def __init__(self, model: Model) -> None:
        self.model, lists = model, model.data.lists
        counts = np.pad(lists.item_counts, (0, model.n_items - lists.n_items))
        self.shares = torch.from_numpy(counts / max(lists.n_lists, 1)).float().to(model.device)
        places = np.argsort(np.argsort(-counts, kind="stable"))
        self.standing = torch.from_numpy(-places).float().to(model.device)

    def _settle_ties(self, scores: Tensor, cut: Tensor, k: int) -> Tensor:
        """[B, k]: all items above each row's `cut` [B, 1], and the most popular of those at it."""
        keys = torch.where(scores == cut, self.standing, (scores - cut).sign() * torch.inf)
        return top_k(keys, k)[1]

    def choose(self, scores: Tensor, queries: Queries, k: int, filters: Filters) -> Chosen:
        """`scores` [B, items] has minus infinity for what is not offered, and is changed."""
        values, items = top_k(scores, k + 1 if filters.is_empty else 2)
        refuse_nan(values, self.model)
        # Decided before the filters apply, since the few items that they leave may all tie.
        popular = ~self.model.informed(queries) | _find_constant_rows(scores, values)
        if popular.any():
            scores[popular] = scores[popular].where(scores[popular] == -torch.inf, 0)
        if popular.any() or not filters.is_empty:
            filters.apply(scores, queries.users.cpu().numpy())
            values, items = top_k(scores, k + 1)
        ties = ((values[:, 1:] == values[:, :-1]) & (values[:, 1:] > -torch.inf)).any(1)
        values, items = values[:, :k].clone(), items[:, :k].clone()
        if ties.any():
            tied, best = scores[ties], values[ties]
            cut = best[:, -1:].clamp(min=torch.finfo(best.dtype).min)
            kept = self._settle_ties(tied, cut, k)
            kept = kept.gather(1, self.standing[kept].argsort(dim=1, descending=True))
            best, order = tied.gather(1, kept).sort(dim=1, descending=True, stable=True)
            values[ties], items[ties] = best, kept.gather(1, order)
        closed = values == -torch.inf
        values = torch.where(popular[:, None], self.shares[items], values)
        return Chosen(
            *(one.cpu().numpy() for one in (items.masked_fill(closed, PAD), values, popular))
        )
