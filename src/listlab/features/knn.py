"""Nearest neighbours by cosine, in blocks: no n x n matrix is ever held."""

import sys

import numpy as np
import torch

from listlab.data.lists import PAD
from listlab.features.vectors import unit
from listlab.ops.chunks import chunk_rows
from listlab.ops.tensors import inner_products, top_k
from listlab.ops.threads import on_threads

_QUERIES = 4096  # per search, since the index makes a lookup table for each
_TOO_FEW_TO_INDEX = 2000


def _exact(vectors: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray]:
    n = len(vectors)
    similarity, neighbours = np.empty((n, k), np.float32), np.empty((n, k), np.int64)
    step = chunk_rows(n, 128)
    table = torch.from_numpy(vectors)

    def search(start: int) -> None:
        block = inner_products(table[start : start + step], table)
        block.diagonal(start).fill_(-torch.inf)
        values, columns = top_k(block, k)
        similarity[start : start + step], neighbours[start : start + step] = (
            values.numpy(),
            columns.numpy(),
        )

    list(on_threads(search, range(0, n, step)))
    return neighbours, similarity


def _approximate(vectors: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray]:
    """An inverted file that is scanned at 4 bits per dimension, with the best rescored exactly.

    With a fixed number of probes, work grows as n ** 1.5.
    """
    import faiss

    n, width = vectors.shape
    layout = f"IVF{int(n**0.5)},PQ{width}x4fs,RFlat"
    index = faiss.index_factory(width, layout, faiss.METRIC_INNER_PRODUCT)
    index.train(vectors)
    index.add(vectors)
    for name, value in (("nprobe", 64), ("k_factor_rf", 3)):
        faiss.ParameterSpace().set_index_parameter(index, name, value)
    found = [index.search(vectors[at : at + _QUERIES], k + 1) for at in range(0, n, _QUERIES)]
    similarity, neighbours = map(np.vstack, zip(*found, strict=True))
    # Drop the node itself or, where it was not found, the furthest neighbour.
    keep = np.argsort(neighbours == np.arange(n)[:, None], axis=1, kind="stable")[:, :k]
    return np.take_along_axis(neighbours, keep, 1), np.take_along_axis(similarity, keep, 1)


def nearest_neighbours(
    vectors: np.ndarray, k: int, exact_up_to: int
) -> tuple[np.ndarray, np.ndarray]:
    """Neighbours and their cosines, each [nodes, k], nearest first and PAD where there are too few.

    A zero vector marks a node without training rows. It has no neighbours and is nobody's.
    """
    live = np.flatnonzero(vectors.any(1))
    neighbours = np.full((len(vectors), k), PAD, np.int32)
    similarity = np.zeros((len(vectors), k), np.float32)
    found = min(k, len(live) - 1)
    if found > 0:
        # On macOS, faiss and torch each bring an OpenMP library, and two of those crash a process.
        is_exact = len(live) <= max(exact_up_to, _TOO_FEW_TO_INDEX) or sys.platform == "darwin"
        search = _exact if is_exact else _approximate
        nearest, cosines = search(unit(vectors[live]), found)
        neighbours[live, :found] = np.where(nearest >= 0, live[nearest], PAD)
        similarity[live, :found] = np.where(nearest >= 0, cosines, 0)
    return neighbours, similarity


def knn_graphs(
    embeddings: dict[str, np.ndarray], k: int, exact_up_to: int
) -> dict[str, np.ndarray]:
    graphs = {}
    for kind, vectors in embeddings.items():
        graphs[f"{kind}.neighbours"], graphs[f"{kind}.similarity"] = nearest_neighbours(
            vectors, k, exact_up_to
        )
    return graphs
