"""Find the r-th item outside a row, without rejection. All negative sampling rests on this."""

from collections.abc import Callable
from typing import Any

import numpy as np
import scipy.sparse as sp

# A NumPy array or a torch tensor.


def free_item_index(taken: sp.csr_array) -> dict[str, np.ndarray]:
    """For a [rows, items] matrix with sorted indices.

    `free` counts the items outside each row. `keys` holds, for each taken item, how many free
    ones lie below it, offset by its row so that the whole array is sorted.
    """
    n_items, counts = taken.shape[1], np.diff(taken.indptr).astype(np.int64)
    rows = np.repeat(np.arange(len(counts)), counts)
    free_below = taken.indices - (np.arange(taken.nnz) - taken.indptr[rows])
    return {
        "starts": taken.indptr[:-1].astype(np.int64),
        "free": n_items - counts,
        "keys": rows * (n_items + 1) + free_below,
    }


def free_items[A: Any](
    rows: A, ranks: A, keys: A, starts: A, n_items: int, search: Callable[..., A]
) -> A:
    """The r-th free item is r plus the number of taken items with at most r free ones below.

    `search` is NumPy's or torch's `searchsorted`.
    """
    return ranks + search(keys, rows * (n_items + 1) + ranks, side="right") - starts[rows]
