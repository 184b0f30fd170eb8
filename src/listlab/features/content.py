"""The items' features in the form in which they are compared."""

from collections.abc import Mapping

import numpy as np
import scipy.sparse as sp

from listlab.features.vectors import unit

_BINS = 20
# A number also counts for the bins beside its own.
_SPREAD = {-2: 0.25, -1: 0.7, 0: 1.0, 1: 0.7, 2: 0.25}

# Sparse for categories, words and numbers; dense for vectors.
type Block = sp.csr_array | np.ndarray


def unit_rows(matrix: sp.csr_array) -> sp.csr_array:
    lengths = np.sqrt(matrix.power(2).sum(1))
    scaled = sp.diags_array(1 / np.maximum(lengths, 1e-12)) @ matrix
    return scaled.astype(np.float32).tocsr()


def rarity(holders: np.ndarray, total: int) -> np.ndarray:
    """The inverse document frequency. What all have weighs nothing."""
    return np.log((1 + total) / (1 + holders))


def _bins(column: sp.csr_array) -> sp.csr_array:
    """Numbers of a similar rank share bins."""
    rows = np.flatnonzero(np.diff(column.indptr))
    ranks = np.searchsorted(np.sort(column.data), column.data) / max(len(rows), 1)
    bins = (ranks * _BINS).astype(int) - min(_SPREAD)
    where = np.tile(rows, len(_SPREAD)), np.concatenate([bins + step for step in _SPREAD])
    weights = np.repeat(list(_SPREAD.values()), len(rows))
    return sp.csr_array((weights, where), (column.shape[0], _BINS + len(_SPREAD)))


def joined(blocks: list[Block]) -> list[Block]:
    """With all the sparse blocks side by side as one."""
    sparse = [block for block in blocks if not isinstance(block, np.ndarray)]
    dense = [block for block in blocks if isinstance(block, np.ndarray)]
    return [sp.hstack(sparse, "csr"), *dense] if sparse else dense


def content_blocks(features: sp.csr_array, arrays: Mapping[str, np.ndarray]) -> list[Block]:
    """A block [items, columns] for each feature that has values. Tokens weigh by their rarity,
    and vectors are centred and have length 1.
    """
    blocks, numeric = arrays["features.blocks"], arrays["features.numeric"]
    found: list[Block] = []
    for number in np.unique(blocks):
        block = features[:, blocks == number]
        if not numeric[number]:
            holders = np.bincount(block.indices, minlength=block.shape[1])
            found.append((block @ sp.diags_array(rarity(holders, block.shape[0]))).tocsr())
        elif block.shape[1] == 1:
            found.append(_bins(block))
        else:
            vectors, known = block.toarray(), np.diff(block.indptr)[:, None] > 0
            found.append(unit((vectors - vectors.sum(0) / max(known.sum(), 1)) * known))
    return found
