"""A sparse item-item model trained under BPR: x = sum over seen j of (W[j, a] - W[j, b]).

Seen item a leaves itself out of the sum, since W[a, a] stays 0.
"""

import numpy as np
import scipy.sparse as sp
from torch.optim import Optimizer

from listlab.models.base import Session
from listlab.models.neighbourhood.products import ItemItemModel
from listlab.models.neighbourhood.settings import SlimBprSettings
from listlab.ops.compiled import FAST, draw_seed, kernel, outside, uniform
from listlab.ops.products import top_per_row
from listlab.training.trainer import IterativeModel

_BLOCK = 1024


@kernel(fastmath=FAST)
def sgd_step(
    into: np.ndarray,
    squares: np.ndarray,
    seen: np.ndarray,
    a: int,
    b: int,
    rate: float,
    penalties: tuple[float, float],
    adagrad: bool,
    symmetric: bool,
) -> float:
    """`into[i, j]` is W[j, i], so that a sample touches two rows. Returns its loss."""
    margin = 0.0
    for j in seen:
        margin += into[a, j] - into[b, j]
    gradient = 1 / (1 + np.exp(margin))
    for side in range(2):
        item, sign, penalty = b if side else a, 1 - 2 * side, penalties[side]
        squares[item] += gradient**2
        step = sign * gradient / (np.sqrt(squares[item]) + 1e-8 if adagrad else 1.0)
        for j in seen:
            if j != item:
                into[item, j] += rate * (step - penalty * into[item, j])
                if symmetric:
                    into[j, item] = into[item, j]
    return np.logaddexp(0.0, -margin)


@kernel(fastmath=FAST)
def _epoch(
    into: np.ndarray,
    squares: np.ndarray,
    indptr: np.ndarray,
    indices: np.ndarray,
    rate: float,
    penalties: tuple[float, float],
    adagrad: bool,
    symmetric: bool,
    state: np.ndarray,
) -> float:
    n_lists, loss = len(indptr) - 1, 0.0
    for _ in range(n_lists):
        lst = uniform(state, n_lists)
        seen = indices[indptr[lst] : indptr[lst + 1]]
        b = outside(state, seen, 0, len(seen), len(into))
        if len(seen) and b >= 0:
            a = seen[uniform(state, len(seen))]
            loss += sgd_step(
                into,
                squares,
                seen,
                a,
                b,
                rate,
                penalties,
                adagrad,
                symmetric,
            )
    return loss / n_lists


class SlimBPR(IterativeModel[SlimBprSettings], ItemItemModel[SlimBprSettings]):
    def fit(self, session: Session) -> None:
        self.arrays = {
            "into": np.zeros((self.n_items, self.n_items), np.float32),
            "squares": np.zeros(self.n_items),
        }
        super().fit(session)
        self.store(self._pruned())

    def train_epoch(self, optimisers: list[Optimizer]) -> float:
        settings, matrix = self.settings, self.data.lists.matrix
        penalties = (float(settings.positive_penalty), float(settings.negative_penalty))
        return _epoch(
            self.arrays["into"],
            self.arrays["squares"],
            matrix.indptr,
            matrix.indices,
            settings.learning_rate,
            penalties,
            settings.adagrad,
            settings.symmetric,
            draw_seed(),
        )

    def _pruned(self) -> sp.csr_array:
        """W's largest positive weights: top_k for each seen item, then for each candidate."""
        into, k = self.arrays["into"], self.settings.top_k
        positive = sp.vstack(
            [
                sp.csr_array(into[start : start + _BLOCK].clip(min=0))
                for start in range(0, len(into), _BLOCK)
            ]
        )
        return top_per_row(top_per_row(positive.T.tocsr(), k).T.tocsr(), k).T.tocsr()

    def prepare(self) -> None:
        if "into" in self.arrays:
            self.weights = self._pruned()
        else:
            super().prepare()
