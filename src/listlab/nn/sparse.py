"""A fixed sparse matrix, or a few of its rows, times a dense one."""

from typing import Any

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor
from torch.nn.functional import embedding_bag

from listlab.nn.buffers import Buffers
from listlab.ops.compiled import kernel


class SparseRows(Buffers):
    """CSR arrays. On a CPU `embedding_bag` multiplies them twice as fast as a CSR tensor does."""

    indptr: Tensor
    indices: Tensor
    values: Tensor
    # The values in the other type that was last asked for.
    converted: Tensor

    def __init__(self, matrix: sp.csr_array) -> None:
        super().__init__()
        self.keep(
            indptr=matrix.indptr.astype(np.int32),
            indices=matrix.indices.astype(np.int32),
            values=matrix.data.astype(np.float32),
            converted=np.empty(0, np.float32),
        )

    def forward(self, dense: Tensor, values: Tensor | None = None) -> Tensor:
        """No gradient. `values` replaces the matrix's own."""
        if values is None and dense.dtype not in (self.values.dtype, self.converted.dtype):
            self.converted = self.values.to(dense.dtype)
        own = self.values if dense.dtype == self.values.dtype else self.converted
        weights = own if values is None else values.detach()
        return embedding_bag(
            self.indices,
            dense.detach().contiguous(),
            self.indptr,
            mode="sum",
            per_sample_weights=weights.to(dense.dtype),
            include_last_offset=True,
        )


class _Product(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, dense: Tensor, matrix: "SparseMatrix") -> Tensor:
        ctx.matrix = matrix
        return matrix.rows(dense)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None]:
        return ctx.matrix.columns(gradient), None


class SparseMatrix(torch.nn.Module):
    """Its transpose is built once, for the gradient."""

    def __init__(self, matrix: sp.csr_array) -> None:
        super().__init__()
        self.rows, self.columns = SparseRows(matrix), SparseRows(matrix.T.tocsr())

    def forward(self, dense: Tensor) -> Tensor:
        return _Product.apply(dense, self)


@kernel()
def _spread(
    gradient: np.ndarray, columns: np.ndarray, weights: np.ndarray, out: np.ndarray
) -> None:
    for n in range(len(columns)):
        source = gradient[n]
        for c in range(columns.shape[1]):
            target, weight = out[columns[n, c]], weights[n, c]
            for k in range(len(source)):
                target[k] += weight * source[k]


class _WeightedSums(torch.autograd.Function):
    """Torch's own gradient sorts the columns first, which on a CPU costs more than all the rest."""

    @staticmethod
    def forward(ctx: Any, dense: Tensor, columns: Tensor, weights: Tensor) -> Tensor:
        ctx.columns, ctx.weights, ctx.shape = columns.numpy(), weights.numpy(), dense.shape
        return embedding_bag(columns, dense.detach(), mode="sum", per_sample_weights=weights)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        out = gradient.new_zeros(ctx.shape)
        _spread(gradient.contiguous().numpy(), ctx.columns, ctx.weights, out.numpy())
        return out, None, None


def weighted_sums(dense: Tensor, columns: Tensor, weights: Tensor) -> Tensor:
    """Row n is the sum over c of weights[n, c] dense[columns[n, c]]. The weights are fixed."""
    if dense.is_cpu:
        return _WeightedSums.apply(dense, columns, weights)
    return embedding_bag(columns, dense, mode="sum", per_sample_weights=weights)
