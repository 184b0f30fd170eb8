"""Item vectors from a truncated SVD of the list-item and owner-item matrices, stacked."""

import numpy as np
import scipy.sparse as sp
from scipy.linalg import lu, qr, svd

from listlab.data.lists import Lists
from listlab.features.vectors import unit

_ITERATIONS = 7


def normalised(matrix: sp.csr_array, item_offset: int = 0) -> sp.csr_array:
    """Each entry over the roots of its row's number of entries and of its column's sum."""
    row_scale = np.maximum(np.diff(matrix.indptr), 1) ** -0.5
    item_scale = np.maximum(matrix.sum(0) + item_offset, 1) ** -0.5
    return (sp.diags_array(row_scale) @ matrix @ sp.diags_array(item_scale)).astype(np.float32)


def leading_vectors(
    matrix: sp.csr_array, rank: int, columns: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """Right singular vectors [columns, rank] and values [rank] of a normalised matrix.

    They come from Halko, Martinsson and Tropp's subspace iteration. A column starts from random
    numbers that depend only on its code, which `columns` gives if it is not its position. So a few
    more rows or columns change the result by little.
    """
    rank = min(rank, *matrix.shape)
    codes = np.arange(matrix.shape[1]) if columns is None else columns
    size = codes[-1] + 1, min(rank + rank // 4 + 8, *matrix.shape)
    basis = np.random.default_rng(0).standard_normal(size, np.float32)[codes]
    matrix = matrix.astype(np.float32)
    transposed = matrix.T.tocsr()
    # The spectrum is flat, so it takes many iterations to find its top.
    for _ in range(_ITERATIONS):
        basis = lu(transposed @ (matrix @ basis), permute_l=True, check_finite=False)[0]
    left = qr(matrix @ basis, mode="economic", check_finite=False)[0]
    vectors, values, _ = svd(transposed @ left, full_matrices=False, check_finite=False)
    return vectors[:, :rank], values[:rank]


def singular_vectors(
    lists: Lists, rank: int, owner_weight: float = 1.0
) -> tuple[np.ndarray, np.ndarray]:
    """Right singular vectors [items, rank] and values [rank] of the degree-normalised stack."""
    stack = lists.matrix
    # With one list per owner the second half would only repeat the first.
    if owner_weight and lists.n_users < lists.n_lists:
        stack = sp.vstack(
            [stack, lists.owner_matrix.sign() * np.float32(owner_weight)], format="csr"
        )
    vectors, values = leading_vectors(normalised(stack, item_offset=1), rank)
    return vectors * (lists.item_counts > 0)[:, None], values


def spectral_embeddings(lists: Lists, rank: int, power: float = 1.0) -> dict[str, np.ndarray]:
    vectors, values = singular_vectors(lists, rank)
    items = unit(vectors * values**power)
    return {
        "items": items,
        "lists": unit(lists.matrix @ items),
        "users": unit(lists.owner_matrix @ items),
    }
