"""The multi-view graph network: a table and its K-NN graph convolutions (equations 1 and 2)."""

import numpy as np
import scipy.sparse as sp
import torch
from scipy.special import softmax
from torch import Tensor, nn

from listlab.data.lists import PAD
from listlab.models.graph.settings import HyperTeNetSettings
from listlab.nn.buffers import Buffers
from listlab.nn.layers import table, take
from listlab.nn.sparse import SparseMatrix, weighted_sums
from listlab.ops.tensors import inner_products, product_type


def adjacency(
    neighbours: np.ndarray, similarity: np.ndarray, settings: HyperTeNetSettings
) -> tuple[np.ndarray, np.ndarray]:
    """Columns and weights of each row of equation 2's matrix, [nodes, 1 + K], the node itself
    first.
    """
    real = neighbours != PAD
    shares = softmax(np.where(real, settings.sharpness * similarity, -1e9), axis=1) * real
    nodes = np.arange(len(neighbours))[:, None]
    weights = np.hstack([np.ones(nodes.shape), settings.neighbour_weight * shares])
    return np.hstack([nodes, np.where(real, neighbours, nodes)]), weights.astype(np.float32)


class View(Buffers):
    """The embeddings of one kind of node: users, items or lists."""

    columns: Tensor
    weights: Tensor

    def __init__(
        self, n_nodes: int, graph: dict[str, np.ndarray], settings: HyperTeNetSettings
    ) -> None:
        super().__init__()
        self.table = table(n_nodes, settings.width, settings.init_sd)
        self.layers = settings.layers if settings.mgnn else 0
        self.allows_bfloat16 = settings.bfloat16
        # Starting from the identity, the layers smooth the table from the first step on.
        self.matrices = nn.ParameterList(
            torch.eye(settings.width) for _ in range(self.layers if settings.graph_weights else 0)
        )
        if self.layers:
            columns, weights = adjacency(graph["neighbours"], graph["similarity"], settings)
            self.keep(columns=columns, weights=weights)
            indptr = np.arange(n_nodes + 1) * columns.shape[1]
            self.graph = SparseMatrix(
                sp.csr_array((weights.ravel(), columns.ravel(), indptr), shape=(n_nodes, n_nodes))
            )

    def plain(self, rows: Tensor | None = None) -> Tensor:
        return self.table if rows is None else take(self.table, rows)

    def forward(self, rows: Tensor | None = None) -> Tensor:
        """The convolved embeddings of `rows`, or of all nodes."""
        if not self.layers:
            return self.plain(rows)
        x = self._hidden() if self.layers > 1 else self.table
        if rows is None:
            x = self.graph(x)
        elif rows.numel() < len(x):
            # Only the batch's own neighbourhoods are summed.
            columns, weights = (take(part, rows.flatten()) for part in (self.columns, self.weights))
            x = weighted_sums(x, columns, weights).unflatten(0, rows.shape)
        else:
            return take(self._last_matrix(self.graph(x)), rows)
        return self._last_matrix(x)

    def _hidden(self) -> Tensor:
        """All layers but the last. They pass over every node at every step."""
        x = self.table.to(product_type(self.table, self.allows_bfloat16 and self.training))
        for layer in range(self.layers - 1):
            x = self.graph(x)
            if self.matrices:
                x = inner_products(x, self.matrices[layer].to(x.dtype).T).relu_()
        return x.to(self.table.dtype)

    def _last_matrix(self, x: Tensor) -> Tensor:
        return inner_products(x, self.matrices[-1].T) if self.matrices else x
