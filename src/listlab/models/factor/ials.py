"""Implicit alternating least squares (Hu, Koren and Volinsky), by the `implicit` library.

    minimise  sum over all (u, i) of c_ui (R_ui - p_u . q_i)^2 + penalty (|P|^2 + |Q|^2)

with c = 1 + alpha where R = 1, and 1 elsewhere. The published logarithmic confidence is, on
binary data, the same with another alpha.
"""

import numpy as np
import scipy.sparse as sp
import torch
from implicit.cpu.als import AlternatingLeastSquares
from torch import Tensor, nn
from torch.optim import Optimizer

from listlab.models.base import DotModel, Queries, TrainingData
from listlab.models.factor.settings import IalsSettings
from listlab.nn.layers import take_or_zero
from listlab.ops.thread_limits import limit_blas_threads
from listlab.ops.threads import cores
from listlab.training.trainer import IterativeModel


class IALS(IterativeModel[IalsSettings], DotModel[IalsSettings]):
    def __init__(self, settings: IalsSettings, data: TrainingData) -> None:
        super().__init__(settings, data)
        self.lists = nn.Parameter(
            torch.zeros(data.lists.n_lists, settings.width), requires_grad=False
        )
        self.items = nn.Parameter(
            torch.rand(self.n_items, settings.width) * settings.width**-0.5, requires_grad=False
        )
        confidence = sp.csr_matrix(data.lists.matrix * np.float32(1 + settings.alpha))
        self.sides = (confidence, confidence.T.tocsr())

    def train_epoch(self, optimisers: list[Optimizer]) -> float:
        lists, items = self.lists.numpy(), self.items.numpy()
        # The library has threads of its own, and BLAS's would fight them. It solves each row
        # apart, so their number changes no result.
        with limit_blas_threads():
            solve = AlternatingLeastSquares().solver
            for side, tables in zip(self.sides, ((lists, items), (items, lists)), strict=True):
                solve(side, *tables, self.settings.penalty, num_threads=cores())
        # The factors' size stands in for the loss: it is cheap, and enough to notice divergence.
        return float(np.einsum("ij,ij", lists, lists) + np.einsum("ij,ij", items, items))

    def query_vectors(self, queries: Queries) -> Tensor:
        return take_or_zero(self.lists, queries.lists)

    def item_vectors(self) -> Tensor:
        return self.items
