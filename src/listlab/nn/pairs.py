"""Dot products between chosen rows of two tables."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from listlab.nn.layers import dot, take
from listlab.ops.compiled import FAST, kernel


def _within(index: np.ndarray, table: np.ndarray) -> bool:
    return index.size == 0 or bool(index.min() >= 0 and index.max() < len(table))


@kernel(fastmath=FAST)
def _products(
    left: np.ndarray, right: np.ndarray, rows: np.ndarray, columns: np.ndarray
) -> np.ndarray:
    out = np.empty(columns.shape, left.dtype)
    for n in range(len(rows)):
        x = left[rows[n]]
        for c in range(columns.shape[1]):
            y, total = right[columns[n, c]], np.float32(0)
            for k in range(len(x)):
                total += x[k] * y[k]
            out[n, c] = total
    return out


@kernel(fastmath=FAST)
def _add_gradients(
    left: np.ndarray,
    right: np.ndarray,
    rows: np.ndarray,
    columns: np.ndarray,
    incoming: np.ndarray,
    of_left: np.ndarray,
    of_right: np.ndarray,
) -> None:
    for n in range(len(rows)):
        x, dx = left[rows[n]], of_left[rows[n]]
        for c in range(columns.shape[1]):
            y, dy, weight = right[columns[n, c]], of_right[columns[n, c]], incoming[n, c]
            for k in range(len(x)):
                dx[k] += weight * y[k]
            for k in range(len(x)):
                dy[k] += weight * x[k]


def _arrays(*tensors: Tensor) -> list[np.ndarray]:
    return [tensor.detach().contiguous().numpy() for tensor in tensors]


class _Compiled(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, *inputs: Tensor) -> Tensor:
        ctx.save_for_backward(*inputs)
        ctx.is_one_table = inputs[0] is inputs[1]
        left, right, rows, columns = _arrays(*inputs)
        # Compiled code checks no bounds, and a user's model may give a table of the wrong shape.
        if left.shape[1] != right.shape[1] or not (_within(rows, left) and _within(columns, right)):
            raise IndexError("The tables differ in width, or lack a row that is asked for.")
        return torch.from_numpy(_products(left, right, rows, columns))

    @staticmethod
    def backward(ctx: Any, incoming: Tensor) -> tuple[Tensor | None, ...]:
        left, right, *_ = inputs = ctx.saved_tensors
        of_left = left.new_zeros(left.shape)
        of_right = of_left if ctx.is_one_table else right.new_zeros(right.shape)
        _add_gradients(*_arrays(*inputs, incoming, of_left, of_right))
        return of_left, None if ctx.is_one_table else of_right, None, None


def pair_products(left: Tensor, right: Tensor, rows: Tensor, columns: Tensor) -> Tensor:
    """left[rows[n]] . right[columns[n, c]]: [n, C].

    On a CPU, copying out the rows would cost several times more than the products do.
    """
    if left.is_cpu:
        return _Compiled.apply(left, right, rows, columns)
    return dot(take(left, rows)[:, None], take(right, columns))


def squared_lengths(vectors: Tensor, index: Tensor) -> Tensor:
    """Of the rows that `index` names, in its shape."""
    rows = index.flatten()
    return pair_products(vectors, vectors, rows, rows[:, None]).view(index.shape)


def candidate_products(states: Tensor, vectors: Tensor, candidates: Tensor) -> Tensor:
    """Of `states` [..., d] with the rows of `vectors` that `candidates` [..., C] names."""
    flat = states.flatten(0, -2)
    rows = torch.arange(len(flat), device=flat.device)
    return pair_products(flat, vectors, rows, candidates.flatten(0, -2)).view(candidates.shape)
