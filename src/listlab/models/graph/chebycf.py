"""ChebyCF (Kim, Sung, Han and Lee), and GF-CF (Shen et al.): fixed filters of a list's item set r.

With N the normalised list-item matrix, V its leading right singular vectors and D the item counts:

    ChebyCF:  f = D^beta (p(1 - 2 N'N) + alpha V V') D^-beta r
    GF-CF:    f = N'N r + alpha D^beta V V' D^-beta r

p is the polynomial that interpolates a plateau, which falls from 1 through 1/2 to 0.
"""

import numpy as np
import torch
from numpy.polynomial import chebyshev
from torch import Tensor

from listlab.features.spectral import leading_vectors, normalised
from listlab.models.base import Model, Queries, Session, TrainingData, in_parts
from listlab.models.graph.settings import ChebyCfSettings
from listlab.nn.sparse import SparseMatrix
from listlab.ops.tensors import inner_products

# Queries that are filtered together: few enough that their signals stay in the cache.
_SIGNALS = 64


def coefficients(order: int, flatness: float) -> np.ndarray:
    """As in the authors' code, the nodes take the plateau's values at the Chebyshev extrema."""
    extrema = chebyshev.chebpts2(order + 1).round(12)
    plateau = (1 - np.sign(extrema) * np.abs(extrema) ** flatness) / 2
    return np.asarray(chebyshev.chebfit(chebyshev.chebpts1(order + 1), plateau, order))


class ChebyCF(Model[ChebyCfSettings]):
    def __init__(self, settings: ChebyCfSettings, data: TrainingData) -> None:
        super().__init__(settings, data)
        self.edges = SparseMatrix(normalised(data.lists.matrix))
        self.scale = np.maximum(data.lists.item_counts, 1).astype(np.float32) ** settings.beta
        self.coefficients = coefficients(settings.order, settings.flatness).tolist()

    def fit(self, session: Session) -> None:
        vectors, values = leading_vectors(normalised(self.data.lists.matrix), self.settings.rank)
        # Past the matrix's own rank the vectors are arbitrary.
        self.arrays["vectors"] = np.ascontiguousarray(vectors[:, values > 1e-5])

    def _walk(self, signals: Tensor) -> Tensor:
        return self.edges.columns(self.edges.rows(signals))

    def _polynomial(self, signals: Tensor) -> Tensor:
        """[items, B], by the recurrence T_k+1 = 2 L T_k - T_k-1 with L = 1 - 2 N'N."""
        first, second, *rest = self.coefficients
        before, now = signals, signals.sub(self._walk(signals), alpha=2)
        total = first * before + second * now
        for coefficient in rest:
            before, now = now, self._walk(now).mul_(-4).add_(now, alpha=2).sub_(before)
            total.add_(now, alpha=coefficient)
        return total

    def score(self, queries: Queries) -> Tensor:
        bag, vectors = queries.bag(self.n_items).sign(), self.arrays["vectors"]
        damped, scale = bag.multiply(1 / self.scale).tocsr(), torch.from_numpy(self.scale)

        def filtered(part: slice) -> Tensor:
            if self.settings.filter == "gf-cf":
                return self._walk(torch.from_numpy(bag[part].T.toarray("C"))).T
            return self._polynomial(torch.from_numpy(damped[part].T.toarray("C"))).T * scale

        ideal = inner_products(torch.from_numpy(damped @ vectors), torch.from_numpy(vectors))
        return (ideal * scale * self.settings.alpha).add_(
            in_parts(len(queries), _SIGNALS, filtered)
        )
