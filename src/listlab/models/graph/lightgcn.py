"""LightGCN (He, Deng, Wang, Li, Zhang and Wang), on the graph of lists and items.

    E = the mean over k = 0..K of A^k E_0,  where A is the symmetrically normalised adjacency
    loss = softplus(f(j) - f(i)) + penalty / 2 (|e_0l|^2 + |e_0i|^2 + |e_0j|^2),  f(i) = e_l . e_i

Every step propagates over the whole graph, so batches are far larger than the published ones.
"""

from collections.abc import Iterator
from typing import Any

import scipy.sparse as sp
import torch
from torch import Tensor
from torch.nn.functional import softplus

from listlab.features.spectral import normalised
from listlab.models.base import DotModel, Queries, TrainingData
from listlab.models.graph.settings import LightGcnSettings
from listlab.nn.layers import table, take_or_zero
from listlab.nn.pairs import pair_products, squared_lengths
from listlab.nn.sparse import SparseRows
from listlab.training.sampling import TripleSampler
from listlab.training.trainer import GradientModel


class _Smoothing(torch.autograd.Function):
    """The mean of A^k E. The operator is symmetric, so it also gives its own gradient."""

    @staticmethod
    def forward(ctx: Any, nodes: Tensor, graph: SparseRows, layers: int) -> Tensor:
        ctx.operator, total = (graph, layers), nodes
        for _ in range(layers):
            total = graph(total).add_(nodes)
        return total.div_(layers + 1) if layers else total.clone()

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        return _Smoothing.apply(gradient, *ctx.operator), None, None


class LightGCN(GradientModel[LightGcnSettings], DotModel[LightGcnSettings]):
    def __init__(self, settings: LightGcnSettings, data: TrainingData) -> None:
        super().__init__(settings, data)
        edges = normalised(data.lists.matrix)
        # The items are the first nodes, and the lists follow.
        self.graph = SparseRows(sp.block_array([[None, edges.T], [edges, None]], format="csr"))
        self.nodes = table(sum(edges.shape), settings.width, settings.init_sd)
        self.sampler = TripleSampler(data.lists)

    def propagated(self) -> Tensor:
        """[nodes, width]"""
        return _Smoothing.apply(self.nodes, self.graph, self.settings.layers)

    def batches(self) -> Iterator[tuple[Tensor, Tensor]]:
        return self.sampler(self.settings.batch_size, self.settings.max_steps)

    def loss(self, batch: tuple[Tensor, Tensor]) -> Tensor:
        lists, items, vectors = batch[0] + self.n_items, batch[1], self.propagated()
        scores = pair_products(vectors, vectors, lists, items)
        sizes = squared_lengths(self.nodes, torch.column_stack([lists, items])).sum(1)
        return (softplus(scores[:, 1] - scores[:, 0]) + self.settings.penalty / 2 * sizes).mean()

    def prepare(self) -> None:
        self._vectors = self.propagated().detach()
        super().prepare()

    def query_vectors(self, queries: Queries) -> Tensor:
        return take_or_zero(self._vectors[self.n_items :], queries.lists)

    def item_vectors(self) -> Tensor:
        return self._vectors[: self.n_items]
