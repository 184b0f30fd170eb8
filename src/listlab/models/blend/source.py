"""What a source of signals is, and what it is built from."""

import zlib
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import scipy.sparse as sp

from listlab.data.lists import Lists
from listlab.features.transitions import transitions
from listlab.models.base import TrainingData
from listlab.models.blend.blocks import Block, Products, Sparse, Vectors
from listlab.models.blend.settings import BlendSettings
from listlab.models.blend.views import Views, view_names
from listlab.ops.products import csr_parts, sparse_product

TABLES = "tables"
# The array that says which signals a blend was fitted with, by the checksums of their names.
CHOSEN = "signals"
OWNED = "the owner's count"


def checksum(name: str) -> int:
    return zlib.crc32(name.encode())


@dataclass(frozen=True)
class Source:
    # The group and the name of each of its signals.
    signals: list[tuple[str, str]]
    read: Callable[[Views], Block]
    # Whether the first stage can weigh the roots of its signals at no further cost.
    cheap_roots: bool = True


@dataclass(frozen=True)
class Material:
    settings: BlendSettings
    data: TrainingData
    # The training rows, over all the items that the blend scores.
    lists: Lists
    count_floor: int
    # The model's arrays. A table is taken from them, or built and left there.
    stored: dict[str, np.ndarray]

    def has_chosen(self, name: str) -> bool:
        """Whether the fitted stages have a place for this signal. Before the fit, all have one."""
        return CHOSEN not in self.stored or checksum(name) in self.stored[CHOSEN]

    @cached_property
    def has_owners(self) -> bool:
        if CHOSEN in self.stored:
            return self.has_chosen(OWNED)
        return "owner" in self.settings.signals and bool(self.lists.n_users < self.lists.n_lists)

    @cached_property
    def counts(self) -> np.ndarray:
        return np.maximum(self.lists.item_counts, max(self.count_floor, 1))

    @cached_property
    def transitions(self) -> sp.csr_array:
        return transitions(self.lists)

    @cached_property
    def common(self) -> np.ndarray:
        """Marks the items with a row, or as many of the most frequent as `space_items` allows."""
        counts, most = self.lists.item_counts, self.settings.space_items
        return counts > (np.sort(counts)[-most - 1] if len(counts) > most else 0)

    def array(self, name: str, build: Callable[[], np.ndarray]) -> np.ndarray:
        if (key := f"{TABLES}.{name}") not in self.stored:
            self.stored[key] = np.ascontiguousarray(build(), np.float32)
        return self.stored[key]

    def table(self, name: str, build: Callable[[], sp.csr_array]) -> sp.csr_array:
        keys = [f"{TABLES}.{name}.{part}" for part in ("starts", "columns", "values", "shape")]
        if keys[0] not in self.stored:
            built = build().tocsr()
            self.stored.update(zip(keys, (*csr_parts(built), np.array(built.shape)), strict=True))
        starts, columns, values, shape = (self.stored[key] for key in keys)
        return sp.csr_array((values, columns, starts.astype(np.int32)), shape=tuple(shape))

    def named(self, group: str, name: str, with_owner: bool) -> list[tuple[str, str]]:
        views = view_names(self.settings.decays, with_owner and self.has_owners)
        own = len(self.settings.decays)
        return [(group if at < own else "owner", f"{name}, {one}") for at, one in enumerate(views)]

    def through(
        self, group: str, name: str, *tables: sp.csr_array, with_owner: bool = False
    ) -> Source:
        """Each view times the `tables` in turn."""
        steps = [(csr_parts(table), table.shape[1]) for table in tables]

        def read(views: Views) -> Block:
            matrix, rows = views.shares(with_owner)
            for table, width in steps:
                matrix = sparse_product(matrix, table, width)
            return Sparse(matrix, rows, self.lists.n_items)

        return Source(self.named(group, name, with_owner), read)

    def space(
        self,
        group: str,
        name: str,
        items: np.ndarray,
        vectors: np.ndarray,
        as_queries: np.ndarray | None = None,
    ) -> Source:
        """Each view's sum of its items' `vectors` [n, d], or of their `as_queries`, is a query."""
        scored = Vectors(vectors, items, self.lists.n_items)
        # One more row, for the items that have none.
        summed = np.pad(vectors if as_queries is None else as_queries, ((0, 1), (0, 0)))

        def read(views: Views) -> Block:
            sums = views.sums(summed, scored.places)
            return Products(scored.standardised(sums)[np.ascontiguousarray(views.rows.T)], scored)

        return Source(self.named(group, name, True), read, cheap_roots=False)
