"""What the neighbourhood models share: similarities, weights, and a stored item-item table."""

import numpy as np
import scipy.sparse as sp
from torch import Tensor

from listlab.config.settings import Settings
from listlab.models.base import Model, Queries
from listlab.models.neighbourhood.settings import KnnSettings
from listlab.ops.products import Denominator, csr_parts, dense_product


def squared_lengths(matrix: sp.csr_array) -> np.ndarray:
    return matrix.power(2).sum(1)


def similarity(settings: KnnSettings, targets: np.ndarray, neighbours: np.ndarray) -> Denominator:
    """The similarity's denominator, from the squared lengths of the two sides' vectors."""
    a, b, h = settings.alpha, settings.beta, settings.shrink + 1e-6
    none, nothing = np.zeros(len(targets)), np.zeros(len(neighbours))
    if settings.similarity == "overlap":
        return Denominator(0, np.stack([none, none + 1]), np.stack([nothing, nothing]))
    if settings.similarity in ("cosine", "asymmetric"):
        a = 0.5 if settings.similarity == "cosine" else a
        return Denominator(
            0,
            np.stack([targets**a, none + h]),
            np.stack([np.maximum(neighbours, 1e-12) ** (1 - a), nothing]),
        )
    share, a, b = {"jaccard": (-1, 1, 1), "dice": (0, 1, 1), "tversky": (1 - a - b, a, b)}[
        settings.similarity
    ]
    return Denominator(
        share, np.stack([none, a * targets + h]), np.stack([nothing, b * neighbours])
    )


def weighted(settings: KnnSettings, rows: sp.csr_array, item_counts: np.ndarray) -> sp.csr_array:
    """TF-IDF or BM25 of binary `rows`, with items as the documents and lists as the terms."""
    if settings.weighting == "none" or settings.similarity in ("jaccard", "dice", "tversky"):
        return rows
    degrees = np.diff(rows.indptr)
    values = np.repeat(np.log(rows.shape[1] / (1 + degrees)).clip(min=0), degrees)
    if settings.weighting == "bm25":
        values *= 2.2 / (1 + 1.2 * (0.25 + 0.75 * item_counts[rows.indices] / item_counts.mean()))
    return sp.csr_array((values.astype(np.float32), rows.indices, rows.indptr), shape=rows.shape)


class ItemItemModel[S: Settings](Model[S]):
    """score = history @ W, with W[j, i] from seen item j to candidate i, stored sparse."""

    def store(self, weights: sp.csr_array) -> None:
        self.arrays = dict(zip(("indptr", "indices", "data"), csr_parts(weights), strict=True))

    def prepare(self) -> None:
        stored = self.arrays
        self.weights = sp.csr_array(
            (stored["data"], stored["indices"], stored["indptr"].astype(np.int32)),
            shape=(self.n_items, self.n_items),
        )

    def profile(self, queries: Queries) -> sp.csr_array:
        return queries.bag(self.n_items)

    def score(self, queries: Queries) -> Tensor:
        return dense_product(self.profile(queries), self.weights)
