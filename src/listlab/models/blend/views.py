"""The ways in which the blend reads a query: as several weighted sets of items."""

from functools import cached_property

import numpy as np
import scipy.sparse as sp
import torch

from listlab.data.lists import PAD, Lists
from listlab.models.base import Queries
from listlab.ops.compiled import FAST, kernel
from listlab.ops.products import Csr

_OWNER_ITEMS = 2000
# A table is not consulted for an item that weighs less than this beside the latest.
_NEGLIGIBLE = 0.02


def view_names(decays: tuple[float, ...], with_owner: bool) -> list[str]:
    names = [{0.0: "latest item", 1.0: "whole list"}.get(one, f"decay {one:g}") for one in decays]
    return names + ["owner's items"] * with_owner


def owned_lists(lists: Lists) -> Lists:
    """A list for each owner, of all their items."""
    owned = lists.owner_matrix
    offsets, items = owned.indptr.astype(np.int64), owned.indices.astype(np.int64)
    return Lists(offsets, items, np.arange(lists.n_users), lists.n_users, lists.n_items)


@kernel(fastmath=FAST)
def _sum_rows(
    rows: np.ndarray, places: np.ndarray, weights: np.ndarray, vectors: np.ndarray, out: np.ndarray
) -> None:
    for entry in range(len(rows)):
        total, vector, weight = out[rows[entry]], vectors[places[entry]], weights[entry]
        for k in range(len(total)):
            total[k] += weight * vector[k]


class Views:
    """One per decay, in which the j-th latest item weighs decay ** j, and the owner's items.

    `matrix` has a row for each decay and query, and then one for each distinct owner. `rows`
    [views, B] says which is whose.
    """

    def __init__(
        self, queries: Queries, decays: tuple[float, ...], owned: Lists | None, n_items: int
    ) -> None:
        self.queries, history = queries, queries.history.numpy()
        rows, steps = np.nonzero(history != PAD)
        ages = history.shape[1] - 1 - steps
        self.n_decays, n = len(decays), len(queries)
        self.rows = np.arange(len(decays) * n).reshape(-1, n)
        # Each part has the rows, items and weights of its entries.
        parts = [
            (rows + first, history[rows, steps], float(decay) ** ages)
            for first, decay in zip(self.rows[:, 0], decays, strict=True)
        ]
        self.users, self.owner_of = np.unique(queries.users.numpy(), return_inverse=True)
        n_rows = self.rows.size
        if owned:
            self.owner_items = owned.padded(self.users.clip(min=0), _OWNER_ITEMS)
            self.owner_items[self.users == PAD] = PAD
            rows, steps = np.nonzero(self.owner_items != PAD)
            parts.append((n_rows + rows, self.owner_items[rows, steps], np.ones(len(rows))))
            self.rows = np.vstack([self.rows, n_rows + self.owner_of])
            n_rows += len(self.users)
        rows, items, weights = map(np.concatenate, zip(*parts, strict=True))
        kept = weights > 1e-9
        self._entry_rows, items = rows[kept], items[kept].astype(np.int32)
        starts = np.searchsorted(self._entry_rows, np.arange(n_rows + 1)).astype(np.int32)
        weights = weights[kept].astype(np.float32)
        self.matrix = sp.csr_array((weights, items, starts), shape=(n_rows, n_items))

    def sums(self, vectors: np.ndarray, places: np.ndarray) -> np.ndarray:
        """Each row's weighted sum of `vectors`, in which item i has the row `places[i]`."""
        out = np.zeros((self.matrix.shape[0], vectors.shape[1]), np.float32)
        _sum_rows(self._entry_rows, places[self.matrix.indices], self.matrix.data, vectors, out)
        return out

    @cached_property
    def _shares(self) -> Csr:
        matrix = self.matrix
        weights = matrix.data * (matrix.data >= _NEGLIGIBLE)
        shares = weights / np.bincount(self._entry_rows, weights)[self._entry_rows]
        return matrix.indptr.astype(np.int64), matrix.indices, shares.astype(np.float32)

    def shares(self, with_owner: bool) -> tuple[Csr, np.ndarray]:
        """The rows of `matrix`, each summing to 1, and which is whose."""
        if with_owner:
            return self._shares, self.rows
        starts, items, shares = self._shares
        rows = self.rows[: self.n_decays]
        return (starts[: rows.size + 1], items, shares), rows

    @cached_property
    def owners(self) -> Queries:
        """Each distinct owner's items, as a new list."""
        nobody = torch.full((len(self.users),), PAD)
        return Queries(nobody, nobody, torch.from_numpy(self.owner_items))
