"""Signals from tables and spaces of the training rows: what follows what, what goes together."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import scipy.sparse as sp

from listlab.data.lists import PAD
from listlab.features.spectral import leading_vectors, normalised
from listlab.features.transitions import strongest
from listlab.features.vectors import unit
from listlab.models.blend.blocks import Block, Sparse
from listlab.models.blend.source import OWNED, Material, Source
from listlab.models.blend.views import Views
from listlab.ops.products import Denominator, csr_parts, top_products

# Pairs are counted within pieces of a list, since their number is the square of its length.
_PIECE = 1000
_SHRINK = 1.0


def _two_steps(table: sp.csr_array, k: int) -> sp.csr_array:
    n = table.shape[0]
    # Divided by the lengths of the row and of the column, no entry passes 1.
    rows, columns = (np.sqrt(table.power(2).sum(side)) for side in (1, 0))
    return top_products(table, table, Denominator.product(rows, columns, 1e-2), k, np.arange(n))


def _together(material: Material) -> sp.csr_array:
    """The cosines of common items over the lists, of which a long one counts for less."""
    lists = material.lists.select(material.common[material.lists.items])
    pieces = np.cumsum(lists.steps % _PIECE == 0) - 1
    weights = (material.lists.lengths[lists.row_lists] / material.lists.lengths.mean()) ** -0.25
    shape = pieces.max(initial=0) + 1, lists.n_items
    rows = sp.csr_array((weights.astype(np.float32), (pieces, lists.items)), shape)
    roots = np.sqrt(material.counts)
    denominator, k = Denominator.product(roots, roots, _SHRINK), material.settings.table_size
    return top_products(rows.T.tocsr(), rows, denominator, k, np.arange(lists.n_items))


def together_sources(material: Material) -> Iterator[Source]:
    settings, lists = material.settings, material.lists
    table = material.table("together", partial(_together, material))
    yield material.through("together", "together", table, with_owner=True)
    further = material.table("together twice", lambda: _two_steps(table, settings.table_size))
    yield material.through("together", "together in two steps", further)
    common = np.flatnonzero(material.common)
    if len(common) < 2 or not settings.list_ranks:
        return

    def build() -> np.ndarray:
        rows = [lists.matrix, *[lists.owner_matrix.sign()] * material.has_owners]
        stack = normalised(sp.vstack(rows, "csr")[:, common], item_offset=1)
        vectors, values = leading_vectors(stack, max(settings.list_ranks), common)
        return vectors * values

    vectors = material.array("list space", build)
    for rank in settings.list_ranks:
        yield material.space("together", f"list space {rank}", common, unit(vectors[:, :rank]))


def order_sources(material: Material) -> Iterator[Source]:
    settings, k = material.settings, material.settings.table_size
    forward = material.table("forward", lambda: strongest(material.transitions, material.counts, k))
    backward = material.table(
        "backward", lambda: strongest(material.transitions.T.tocsr(), material.counts, k)
    )
    yield material.through("order", "follows", forward)
    yield material.through("order", "precedes", backward)
    common = np.flatnonzero(material.common)

    def further() -> sp.csr_array:
        only = sp.diags_array(material.common.astype(np.float32))
        return _two_steps((only @ (forward + backward / 2) @ only).tocsr(), k)

    yield material.through("order", "near in two steps", material.table("near twice", further))
    if len(common) < 2 or not settings.order_ranks:
        return

    def build() -> np.ndarray:
        """[2, items, rank]: each item as what follows, and as what is followed."""
        table = material.transitions[common][:, common]
        table = table + table.T / 2
        scale = [sp.diags_array((table.sum(side) + 1) ** -0.5) for side in (1, 0)]
        table = (scale[0] @ table @ scale[1]).tocsr()
        vectors, values = leading_vectors(table, max(settings.order_ranks), common)
        return np.stack([vectors * values, table @ vectors])

    later, earlier = material.array("order space", build)
    for rank in settings.order_ranks:
        sides = unit(later[:, :rank]), unit(earlier[:, :rank])
        yield material.space("order", f"order space {rank}", common, *sides)


def owner_source(material: Material) -> Source:
    owned = material.lists.owner_matrix
    # One more row, which is empty, for an unknown owner.
    starts, items, counts = csr_parts(owned)
    matrix = np.append(starts, starts[-1]), items, counts

    def read(views: Views) -> Block:
        users = views.queries.users.numpy()
        return Sparse(matrix, np.where(users == PAD, owned.shape[0], users)[None], owned.shape[1])

    return Source([("owner", OWNED)], read)
