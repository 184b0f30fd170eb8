"""Operations on wide rows, in forms several times faster than the plain ones on a CPU."""

from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import linear

_GROUP = 32
_ALIGNMENT = 16
# Torch gives float32 products to MKL, which leaves AVX-512 unused on AMD's CPUs. There oneDNN,
# which torch also holds, is two to three times as fast.
_ONEDNN = torch.backends.cpu.get_cpu_capability() == "AVX512" and hasattr(
    torch.ops.mkldnn, "_linear_pointwise"
)


def aligned(vectors: Tensor) -> Tensor:
    """With zero rows added, since BLAS is faster where the result has whole cache lines."""
    return torch.nn.functional.pad(vectors, (0, 0, 0, -len(vectors) % _ALIGNMENT))


def by_column(vectors: Tensor) -> Tensor:
    """The same table, laid out so that `inner_products` with a few rows is twice as fast."""
    return vectors.T.contiguous().T


def product_type(like: Tensor, bfloat16: bool) -> torch.dtype:
    """bfloat16 if it is allowed and the CPU has it. Elsewhere it is emulated, and far slower."""
    short = bfloat16 and like.is_cpu and torch.cpu._is_avx512_bf16_supported()
    return torch.bfloat16 if short else like.dtype


def _suits_onednn(left: Tensor, right: Tensor) -> bool:
    """oneDNN has a cost per call and per new shape, and copies a transposed `left`."""
    return (
        _ONEDNN
        and left.is_cpu
        and left.dim() == 2
        and left.dtype == right.dtype == torch.float32
        and min(len(left), *right.shape) >= 16
        and left.numel() * len(right) >= 1 << 25
        and (left.is_contiguous() or 4 * len(left) < len(right))
        and (right.is_contiguous() or right.T.is_contiguous())
    )


class _OneDnnProducts(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, left: Tensor, right: Tensor, bias: Tensor | None) -> Tensor:
        ctx.save_for_backward(left, right)
        return torch.ops.mkldnn._linear_pointwise(left, right, bias, "none", [], "")

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        (left, right), wanted = ctx.saved_tensors, ctx.needs_input_grad
        return (
            inner_products(gradient, right.T) if wanted[0] else None,
            gradient.T @ left if wanted[1] else None,
            gradient.sum(0) if wanted[2] else None,
        )


def inner_products(left: Tensor, right: Tensor, bias: Tensor | None = None) -> Tensor:
    """left @ right.T + bias: [..., n], of `left` [..., d] and `right` [n, d]."""
    rows = left.flatten(0, -2) if left.dim() > 2 else left
    if _suits_onednn(rows, right):
        out = _OneDnnProducts.apply(rows, right, bias)
        return out if left is rows else out.unflatten(0, left.shape[:-1])
    return linear(left, right, bias)


def top_k(scores: Tensor, k: int) -> tuple[Tensor, Tensor]:
    """Values (falling) and columns, each [rows, min(k, columns)]. A NaN counts as the largest."""
    n_rows, n_columns = scores.shape
    k = min(k, n_columns)
    stride = n_columns // _GROUP
    if stride < 4 * k:
        values, columns = scores.topk(k)
        return values, columns
    # The top k entries lie in the k groups with the largest maxima, and maxima vectorise well.
    covered = stride * _GROUP
    maxima = scores[:, :covered].unflatten(1, (_GROUP, stride)).amax(1)  # [rows, stride]
    groups = maxima.topk(k, sorted=False).indices
    members = groups[:, :, None] + torch.arange(0, covered, stride, device=scores.device)
    rest = torch.arange(covered, n_columns, device=scores.device).expand(n_rows, -1)
    columns = torch.cat([members.flatten(1), rest], 1)
    values, best = scores.gather(1, columns).topk(k)
    return values, columns.gather(1, best)


def count_above_sorted(rising: Tensor, values: Tensor) -> tuple[Tensor, Tensor]:
    """How many entries of its row are at least each of `values` [rows, n], and how many equal."""
    below = torch.searchsorted(rising, values)
    return rising.shape[1] - below, torch.searchsorted(rising, values, right=True) - below
