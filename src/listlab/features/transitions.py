"""How often one item follows another."""

import numpy as np
import scipy.sparse as sp

from listlab.data.lists import Lists
from listlab.ops.products import Denominator, top_products

# How many steps apart two items may stand.
REACH = 8


def transitions(lists: Lists) -> sp.csr_array:
    """[items, items]: entry (a, b) sums 1 / distance over the lists in which b follows a."""
    shape, items = (lists.n_items, lists.n_items), lists.items.astype(np.int32)
    total = sp.csr_array(shape, dtype=np.float32)
    for distance in range(1, REACH + 1):
        rows = np.flatnonzero(lists.row_lists[:-distance] == lists.row_lists[distance:])
        weights = np.full(len(rows), 1 / distance, np.float32)
        total += sp.csr_array((weights, (items[rows], items[rows + distance])), shape)
    return total


def strongest(table: sp.csr_array, sizes: np.ndarray, k: int) -> sp.csr_array:
    """The k largest of each row, once entry (a, b) is divided by the root of both `sizes`."""
    roots, rows = np.sqrt(np.maximum(sizes, 1)), sp.eye_array(len(sizes), format="csr")
    return top_products(rows, table, Denominator.product(roots, roots), k, np.full(len(sizes), -1))
