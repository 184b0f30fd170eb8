"""Simple-HGN's graph of users, items and entities, with softmax and sums over its edges.

Nothing here holds a vector per edge: memory is O(edges + nodes x width).
"""

from typing import Any

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor

from listlab.data.lists import Lists
from listlab.nn.buffers import Buffers
from listlab.nn.pairs import pair_products
from listlab.nn.sparse import SparseRows

# Edges at a time, since a GPU does copy out a vector for each.
_EDGES = 1 << 21


def typed_edges(lists: Lists, triples: np.ndarray) -> sp.csr_array:
    """[nodes, nodes]: entry (i, j) is 1 + the type of the edge j -> i.

    Lists come first among the nodes, then entities, of which the items are the first. The types:
    list -> item, item -> list, each relation forward and inverse, and the self-loop. Where several
    compete for a pair of nodes, the highest wins.
    """
    heads, relations, tails = triples.astype(np.int64).T
    n_nodes = lists.n_lists + max(lists.n_items, heads.max() + 1, tails.max() + 1)
    heads, tails, items = (entities + lists.n_lists for entities in (heads, tails, lists.items))
    nodes = np.arange(n_nodes)
    groups = [
        (lists.row_lists, items, 0),
        (items, lists.row_lists, 1),
        (heads, tails, 2 + 2 * relations),
        (tails, heads, 3 + 2 * relations),
        (nodes, nodes, 4 + 2 * relations.max()),
    ]
    pairs = np.concatenate([target * n_nodes + source for source, target, _ in groups])
    types = np.concatenate([np.broadcast_to(kind, len(source)) for source, _, kind in groups])
    order = np.lexsort((-types, pairs))
    pairs, first = np.unique(pairs[order], return_index=True)
    return sp.csr_array(
        (types[order][first] + 1, np.divmod(pairs, n_nodes)), shape=(n_nodes, n_nodes)
    )


class _Aggregation(torch.autograd.Function):
    """A Z, where A holds the edges' weights. For a gradient G: dA_ij = G_i . Z_j, dZ = A' G."""

    @staticmethod
    def forward(ctx: Any, weights: Tensor, vectors: Tensor, graph: "TypedGraph") -> Tensor:
        ctx.graph = graph
        ctx.save_for_backward(weights, vectors)
        return graph.incoming(vectors, weights)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, Tensor, None]:
        graph, (weights, vectors) = ctx.graph, ctx.saved_tensors
        of_weights = [
            pair_products(gradient, vectors, destinations, sources[:, None])[:, 0]
            for destinations, sources in zip(
                graph.destinations.split(_EDGES), graph.sources.split(_EDGES), strict=True
            )
        ]
        by_source = weights.index_select(0, graph.by_source)
        return torch.cat(of_weights), graph.outgoing(gradient, by_source), None


class TypedGraph(Buffers):
    """Edges are sorted by their destination."""

    sources: Tensor
    destinations: Tensor
    types: Tensor
    indptr: Tensor
    by_source: Tensor

    def __init__(self, edges: sp.csr_array) -> None:
        super().__init__()
        self.n_nodes, self.n_types = edges.shape[0], int(edges.data.max())
        columns = {
            "sources": edges.indices,
            "destinations": np.repeat(np.arange(self.n_nodes), np.diff(edges.indptr)),
            "types": edges.data - 1,
            "indptr": edges.indptr,
            "by_source": np.argsort(edges.indices, kind="stable"),
        }
        self.keep(**{name: column.astype(np.int64) for name, column in columns.items()})
        self.incoming, self.outgoing = SparseRows(edges), SparseRows(edges.T.tocsr())

    def softmax(self, logits: Tensor) -> Tensor:
        """Over the edges that enter each node."""
        largest = torch.segment_reduce(logits.detach(), "max", offsets=self.indptr, unsafe=True)
        weights = (logits - largest.gather(0, self.destinations)).exp()
        totals = torch.zeros_like(largest).scatter_add(0, self.destinations, weights)
        return weights * totals.reciprocal().gather(0, self.destinations)

    def aggregate(self, weights: Tensor, vectors: Tensor) -> Tensor:
        """Each node's weighted sum over its incoming edges: [nodes, width]."""
        return _Aggregation.apply(weights, vectors, self)
