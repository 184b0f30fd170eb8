"""Signals from the training lists that are most like a query. The owner's own lists vote apart.

    sim(s, n) = sum over shared items i of share_s(i) rarity(i) / sqrt(|n|)

Each of the nearest lists gives sim to all its items, and, where order is read, sim reach^d to an
item that stands d steps from the latest item that it shares with the query.
"""

import numpy as np

from listlab.features.content import rarity
from listlab.models.blend.blocks import Block, Sparse
from listlab.models.blend.source import Material, Source
from listlab.models.blend.views import Views
from listlab.ops.compiled import kernel
from listlab.ops.products import Csr, csr_parts, sparse_product, top_per_row
from listlab.ops.selection import column_of, key_of, largest_first

# These bound a query's cost: an item leads to its shortest lists, and a long list votes only for
# what stands near the shared item.
_HOLDERS = 1000
_WINDOW = 150
_REACH = 0.7


@kernel()
def _votes(
    similar: Csr,
    history: np.ndarray,
    users: np.ndarray,
    lists: tuple[np.ndarray, np.ndarray, np.ndarray],
    by_distance: np.ndarray,
    k: int,
    n_items: int,
) -> Csr:
    """Four rows a query: others' votes, plain and by distance, and then the owner's."""
    offsets, items, owners = lists
    # Each item's place in the query, from 1. The last entry takes the padding.
    places = np.zeros(n_items + 1, np.int32)
    sums, found = np.zeros((n_items, 2), np.float32), np.empty(n_items + 1, np.int32)
    starts = np.zeros(4 * len(history) + 1, np.int64)
    room = 4 * len(history) * min(n_items, k * (2 * len(by_distance) + 1))
    columns, values = np.empty(room, np.int32), np.empty(room, np.float32)
    keys = np.empty(len(owners) + 1, np.uint64)
    for query in range(len(history)):
        for step in range(history.shape[1]):
            places[history[query, step]] = step + 1
        first, last = similar[0][query], similar[0][query + 1]
        for own in range(2):
            n_near, count = np.int64(0), 0
            for at in range(first, last):
                keys[n_near] = key_of(similar[2][at], at - first)
                n_near += (owners[similar[1][at]] == users[query]) == own
            largest_first(keys, n_near, k)
            for n in range(min(n_near, k)):  # type: ignore[call-overload]
                at = first + column_of(keys[n])
                near, weight = similar[1][at], similar[2][at]
                held = items[offsets[near] : offsets[near + 1]]
                anchor = latest = 0
                for step in range(len(held)):
                    if places[np.uint32(held[step])] > latest:
                        anchor, latest = step, places[np.uint32(held[step])]
                window = len(by_distance) - 1
                for step in range(max(anchor - window, 0), min(anchor + window + 1, len(held))):
                    item = np.uint32(held[step])
                    found[count] = item
                    count += sums[item, 0] == 0
                    sums[item, 0] += weight
                    sums[item, 1] += weight * by_distance[abs(step - anchor)]
            for kind in range(2):
                signal = 4 * query + 2 * own + kind
                start = starts[signal]
                for a in range(count):
                    columns[start + a], values[start + a] = found[a], sums[found[a], kind]
                    sums[found[a], kind] = 0
                starts[signal + 1] = start + count
        for step in range(history.shape[1]):
            places[history[query, step]] = 0
    return starts, columns, values


def neighbour_source(material: Material) -> Source:
    lists, settings = material.lists, material.settings
    rare = rarity(material.counts, lists.n_lists).clip(min=1e-3)
    weights = lists.matrix.multiply(np.maximum(lists.lengths, 1)[:, None] ** -0.5)
    weights = weights.multiply(rare / rare.max()).T.tocsr()
    holders = csr_parts(material.table("holders", lambda: top_per_row(weights, _HOLDERS)))
    ordered, view = "order" in settings.signals, int(np.argmax(settings.decays))
    window = _WINDOW if ordered else min(int(lists.lengths.max()), 10 * _WINDOW)
    # A power that is too small for float32 would be slow to multiply with.
    by_distance = (_REACH ** np.arange(window + 1)).clip(min=1e-12).astype(np.float32)
    kinds: list[tuple[str, str, bool]] = [
        ("neighbours", "similar lists", True),
        ("order", "near in similar lists", ordered),
        ("owner", "the owner's similar lists", material.has_owners),
        ("owner", "near in the owner's similar lists", material.has_owners and ordered),
    ]
    used = np.flatnonzero([kind[2] for kind in kinds])

    def read(views: Views) -> Block:
        (starts, items, shares), rows = views.shares(with_owner=False)
        queries = views.queries
        left = starts[rows[view, 0] : rows[view, -1] + 2], items, shares
        votes = _votes(
            sparse_product(left, holders, lists.n_lists),
            queries.history.contiguous().numpy(),
            queries.users.numpy() if material.has_owners else np.full(len(queries), -1),
            (lists.offsets, lists.items, lists.owners),
            by_distance,
            settings.neighbours,
            lists.n_items,
        )
        return Sparse(votes, used[:, None] + 4 * np.arange(len(queries)), lists.n_items)

    return Source([kinds[at][:2] for at in used], read)
