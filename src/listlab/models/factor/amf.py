"""Attention-based matrix factorisation (He).

    r(u, i) = p_u . q_i + sum over v of s_uv au(v, i) + sum over j of s_ij ai(u, j)

s is the Pearson correlation of rows of P or of Q, zero on the diagonal and divided by its absolute
row sum. au is a_v . b_i, min-max scaled over v, and ai is c_u . d_j, scaled over j. Both sums
have low rank, so the score is one dot product and no square matrix is ever built.
"""

from collections.abc import Callable, Iterator

import torch
from torch import Tensor
from torch.nn.functional import softplus

from listlab.models.base import DotModel, Queries, TrainingData
from listlab.models.factor.settings import AmfSettings
from listlab.nn.layers import table, take, take_or_zero
from listlab.nn.pairs import pair_products, squared_lengths
from listlab.nn.unit import unit
from listlab.ops.chunks import chunk_rows
from listlab.ops.tensors import inner_products
from listlab.training.sampling import TripleSampler
from listlab.training.trainer import GradientModel

_FLOOR = 1e-12


def _in_strips(rows: Tensor, others: Tensor, reduce: Callable[[Tensor], Tensor]) -> Tensor:
    return torch.cat(
        [
            reduce(inner_products(strip, others))
            for strip in rows.split(chunk_rows(4 * len(others), 64, rows.device))
        ]
    )


def _extremes(products: Tensor) -> Tensor:
    if products.requires_grad:
        return torch.stack([products.min(1).values, products.max(1).values], 1)
    return torch.stack([products.amin(1), products.amax(1)], 1)


def _rows(vectors: Tensor, index: Tensor | None) -> Tensor:
    return vectors if index is None else take(vectors, index)


def attention_factors(
    similar: Tensor,
    own: Tensor,
    other: Tensor,
    rows: Tensor | None,
    columns: Tensor | None,
    reference: int | None,
) -> tuple[Tensor, Tensor]:
    """Factors of the user term, [rows, k + 1] and [columns, k + 1], from P, A and B.

    From Q, D and C, with items as the rows, they are those of the item term. None means all.
    """
    z = unit(similar, centred=True)
    z_rows, b = _rows(z, rows), _rows(other, columns)
    # A row's correlation with itself is 1, or 0 if the row is constant.
    itself = z_rows.detach().norm(dim=1)
    if reference is None or reference >= len(z):
        mass = _in_strips(z_rows, z, lambda products: products.abs_().sum(1)) - itself
        outermost = own
    else:
        drawn = take(z, torch.randint(len(z), (reference,), device=z.device))
        mass = inner_products(z_rows, drawn).abs().mean(1) * (len(z) - 1)
        # The extremes of a dot product mostly lie among the longest vectors.
        outermost = take(own, own.detach().norm(dim=1).topk(reference).indices)
    low, high = _in_strips(b, outermost, _extremes).unbind(1)
    with_ones = torch.cat([own, torch.ones_like(own[:, :1])], 1)
    # Transposed, since BLAS is ten times slower with the long matrix on the left.
    summed = (with_ones.T @ z @ z_rows.T).T - itself[:, None] * _rows(with_ones, rows)
    return (
        summed / mass.clamp(min=_FLOOR)[:, None],
        torch.cat([b, -low[:, None]], 1) / (high - low).clamp(min=_FLOOR)[:, None],
    )


def _wanted(index: Tensor, n: int) -> tuple[Tensor | None, Tensor]:
    """Which of n rows to compute for `index` (None: all), and where each of its entries then is."""
    if index.numel() >= n:
        return None, index
    return index.flatten(), torch.arange(index.numel(), device=index.device).view_as(index)


class AMF(GradientModel[AmfSettings], DotModel[AmfSettings]):
    def __init__(self, settings: AmfSettings, data: TrainingData) -> None:
        super().__init__(settings, data)
        ranks = (settings.width, settings.user_rank, settings.item_rank)
        self.p, self.a, self.c = (
            table(data.lists.n_lists, rank, settings.init_sd) for rank in ranks
        )
        self.q, self.b, self.d = (table(self.n_items, rank, settings.init_sd) for rank in ranks)
        self.sampler = TripleSampler(data.lists)

    def attention(
        self, lists: Tensor | None, items: Tensor | None, reference: int | None
    ) -> tuple[Tensor, Tensor]:
        """Factors of both attention terms for `lists` and for `items`, k2 + k3 + 2 wide."""
        user_term = attention_factors(self.p, self.a, self.b, lists, items, reference)
        item_term = attention_factors(self.q, self.d, self.c, items, lists, reference)
        return torch.cat([user_term[0], item_term[1]], 1), torch.cat(
            [user_term[1], item_term[0]], 1
        )

    def batches(self) -> Iterator[tuple[Tensor, Tensor]]:
        return self.sampler(self.settings.batch_size, self.settings.max_steps)

    def loss(self, batch: tuple[Tensor, Tensor]) -> Tensor:
        lists, list_of = _wanted(batch[0], len(self.p))
        items, item_of = _wanted(batch[1], len(self.q))
        factors = self.attention(lists, items, self.settings.reference_rows)
        scores = pair_products(self.p, self.q, *batch) + pair_products(*factors, list_of, item_of)
        squares = squared_lengths(self.p, batch[0]) + squared_lengths(self.q, batch[1]).sum(1)
        return (softplus(scores.diff()[:, 0]) + self.settings.penalty * squares).mean()

    def prepare(self) -> None:
        lists, items = self.attention(None, None, None)
        self._lists, self._items = torch.cat([self.p, lists], 1), torch.cat([self.q, items], 1)
        super().prepare()

    def query_vectors(self, queries: Queries) -> Tensor:
        return take_or_zero(self._lists, queries.lists)

    def item_vectors(self) -> Tensor:
        return self._items
