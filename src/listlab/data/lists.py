"""Ordered lists of item codes: the form in which models and the evaluator see data."""

import hashlib
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import scipy.sparse as sp

from listlab.config.data import DEFAULT_SELECT_BY

PAD = -1


@dataclass(frozen=True)
class Lists:
    """List `l` is owned by `owners[l]`, and is `items[offsets[l]:offsets[l + 1]]`, oldest first."""

    offsets: np.ndarray  # [lists + 1]
    items: np.ndarray  # [rows]
    owners: np.ndarray  # [lists]
    n_users: int
    n_items: int

    @classmethod
    def from_rows(
        cls, lists: np.ndarray, items: np.ndarray, owners: np.ndarray, n_users: int, n_items: int
    ) -> "Lists":
        offsets = np.zeros(len(owners) + 1, np.int64)
        np.cumsum(np.bincount(lists, minlength=len(owners)), out=offsets[1:])
        ordered = items[np.argsort(lists, kind="stable")].astype(np.int64)
        return cls(offsets, ordered, owners.astype(np.int64), n_users, n_items)

    @property
    def n_lists(self) -> int:
        return len(self.owners)

    @cached_property
    def lengths(self) -> np.ndarray:
        return np.diff(self.offsets)

    @cached_property
    def row_lists(self) -> np.ndarray:
        """The list of each row."""
        return np.repeat(np.arange(self.n_lists), self.lengths)

    @cached_property
    def steps(self) -> np.ndarray:
        """The place of each row in its list, from 0."""
        return np.arange(len(self.items)) - self.offsets[self.row_lists]

    @cached_property
    def item_counts(self) -> np.ndarray:
        return np.bincount(self.items, minlength=self.n_items)

    @cached_property
    def matrix(self) -> sp.csr_array:
        """Binary, [lists, items], with sorted indices."""
        return self._count(self.row_lists, self.n_lists).sign()

    @cached_property
    def owner_matrix(self) -> sp.csr_array:
        """In how many of their lists each owner has each item: [users, items]."""
        return self._count(self.owners[self.row_lists], self.n_users)

    def owner_rows(self) -> tuple[np.ndarray, np.ndarray]:
        """Each owner's rows, and those of them whose item is in more than one of their lists."""
        owned = self.owner_matrix
        return owned.sum(1).astype(float), owned.multiply(owned > 1).sum(1).astype(float)

    def _count(self, rows: np.ndarray, n_rows: int) -> sp.csr_array:
        ones = np.ones(len(rows), np.float32)
        where = (rows.astype(np.int32), self.items.astype(np.int32))
        return sp.csr_array((ones, where), shape=(n_rows, self.n_items))

    def padded(self, lists: np.ndarray, longest: int | None = None) -> np.ndarray:
        """The latest `longest` items of each of `lists`, left-padded: [len(lists), width]."""
        width = max(int(self.lengths[lists].max(initial=1)), 1)
        width = min(width, longest or width)
        rows = self.offsets[lists + 1, None] + np.arange(-width, 0)
        real = rows >= self.offsets[lists, None]
        padded = np.full(rows.shape, PAD, np.int64)
        padded[real] = self.items[rows[real]]
        return padded

    def select(self, rows: np.ndarray) -> "Lists":
        """The same lists with only the rows that the mask `rows` keeps."""
        before = np.concatenate([[0], np.cumsum(rows)])
        return replace(self, offsets=before[self.offsets], items=self.items[rows])

    def followed_by(self, later: "Lists") -> "Lists":
        lists = np.concatenate([self.row_lists, later.row_lists])
        order = np.argsort(lists, kind="stable")
        items = np.concatenate([self.items, later.items])[order]
        return replace(self, offsets=self.offsets + later.offsets, items=items)


@dataclass(frozen=True)
class Holdout:
    """Items to find: each list in `queries` shows its `history` and is asked for its `targets`."""

    history: Lists
    targets: Lists
    queries: np.ndarray  # [queries] list codes
    negatives: np.ndarray | None  # [queries, n], PAD where too few items are eligible
    # The count at which a core filter cut the data. An item with fewer training rows than this
    # must recur among the held-out rows, so nothing may be learned from such items.
    core: int = 1
    # Only items with this many training rows are ranked. Any other target is a miss.
    min_count: int = 1
    # The protocol and metric by which epochs and settings are chosen on these queries.
    select_by: str = DEFAULT_SELECT_BY
    # [items]: under the new-items split, the items that are ranked. None has a training row.
    pool: np.ndarray | None = None

    def ranked(self, trained_on: Lists, n_items: int) -> np.ndarray:
        """[n_items]: the items that are ranked. A model may know more than the lists' own."""
        counts = trained_on.item_counts
        ranked = counts >= self.min_count if self.pool is None else self.pool
        return np.pad(ranked, (0, n_items - len(ranked)))

    @cached_property
    def n_targets(self) -> np.ndarray:
        """[queries]"""
        return self.targets.lengths[self.queries]

    @cached_property
    def target_queries(self) -> np.ndarray:
        """For each target of each query in turn, that query's position in `queries`."""
        return np.repeat(np.arange(len(self.queries)), self.n_targets)

    @cached_property
    def target_items(self) -> np.ndarray:
        """The item of each of those targets."""
        shift = self.targets.offsets[self.queries + 1] - self.n_targets.cumsum()
        return self.targets.items[np.arange(self.n_targets.sum()) + shift[self.target_queries]]

    def digest(self) -> str:
        """The same for two holdouts only if they ask the same questions."""
        arrays = [self.history.items, self.targets.items, self.queries, self.negatives]
        asked = b"".join(array.tobytes() for array in arrays if array is not None)
        return hashlib.sha256(asked).hexdigest()[:16]

    def select(self, keep: np.ndarray) -> "Holdout":
        """Only the queries that `keep`, a mask or their positions, names."""
        negatives = None if self.negatives is None else self.negatives[keep]
        return replace(self, queries=self.queries[keep], negatives=negatives)

    def sample(self, count: int) -> "Holdout":
        """At most `count` of the queries; always the same ones."""
        if len(self.queries) <= count:
            return self
        rng = np.random.default_rng(0)
        return self.select(np.sort(rng.choice(len(self.queries), count, replace=False)))

    def among_common(self, trained_on: Lists, min_count: int) -> "Holdout":
        """Without the targets and candidates that have fewer than `min_count` training rows."""
        if self.pool is not None:
            return self
        targets = self.targets.select(trained_on.item_counts[self.targets.items] >= min_count)
        common = replace(self, targets=targets, min_count=min_count)
        return common.select(targets.lengths[self.queries] > 0)
