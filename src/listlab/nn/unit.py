"""Rows scaled to length 1. Over a whole table, autograd's many passes would be most of a step."""

from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import normalize

from listlab.ops.compiled import FAST, kernel

_FLOOR = 1e-12


@kernel(fastmath=FAST)
def _scale(rows: np.ndarray, centred: bool, out: np.ndarray, scales: np.ndarray) -> None:
    width = rows.shape[1]
    for n in range(len(rows)):
        mean = squares = np.float32(0)
        for k in range(width * centred):
            mean += rows[n, k]
        mean /= np.float32(width)
        for k in range(width):
            squares += (rows[n, k] - mean) * (rows[n, k] - mean)
        scales[n] = 1 / max(np.sqrt(squares), _FLOOR)
        scale = scales[n]
        for k in range(width):
            out[n, k] = (rows[n, k] - mean) * scale


@kernel(fastmath=FAST)
def _gradient(
    incoming: np.ndarray, units: np.ndarray, scales: np.ndarray, centred: bool, out: np.ndarray
) -> None:
    width = units.shape[1]
    for n in range(len(units)):
        mean = along = np.float32(0)
        for k in range(width):
            mean += incoming[n, k]
            along += incoming[n, k] * units[n, k]
        mean, scale = mean * np.float32(centred / width), scales[n]
        for k in range(width):
            out[n, k] = (incoming[n, k] - mean - along * units[n, k]) * scale


class _Unit(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, rows: Tensor, centred: bool) -> Tensor:
        out, scales = rows.new_empty(rows.shape), rows.new_empty(len(rows))
        _scale(rows.detach().contiguous().numpy(), centred, out.numpy(), scales.numpy())
        ctx.save_for_backward(out, scales)
        ctx.centred = centred
        return out

    @staticmethod
    def backward(ctx: Any, incoming: Tensor) -> tuple[Tensor, None]:
        units, scales = (one.detach().numpy() for one in ctx.saved_tensors)
        out = incoming.new_empty(units.shape)
        _gradient(incoming.contiguous().numpy(), units, scales, ctx.centred, out.numpy())
        return out, None


def unit(x: Tensor, centred: bool = False) -> Tensor:
    """If `centred`, each row first loses its mean. A zero row stays zero."""
    if x.is_cpu and x.requires_grad and torch.is_grad_enabled():
        return _Unit.apply(x.flatten(0, -2), centred).view(x.shape)
    return normalize(x - x.mean(-1, keepdim=True) if centred else x, dim=-1, eps=_FLOOR)
