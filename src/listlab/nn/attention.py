"""Causal attention over left-padded sequences."""

import torch
from torch import Tensor, nn

from listlab.nn.layers import Dropout, Linear
from listlab.ops.tensors import product_type

# Below this many positions, converting to bfloat16 costs more than the products save.
_LONG = 32


def causal_bias(real: Tensor) -> Tensor:
    """[B, 1, T, T]: 0 where position t may read position j, else -inf. `real` is [B, T].

    A padded position reads itself, which keeps its softmax finite; nothing else reads it.
    """
    steps = torch.arange(real.shape[1], device=real.device)
    later = torch.where(steps > steps[:, None], -torch.inf, 0.0)
    bias = later + torch.where(real, 0.0, -torch.inf)[:, None]
    bias.diagonal(dim1=1, dim2=2).zero_()
    return bias[:, None]


def attend(
    queries: Tensor,
    keys: Tensor,
    values: Tensor,
    bias: Tensor,
    heads: int = 1,
    dropout: Dropout | None = None,
    bfloat16: bool = False,
) -> Tensor:
    """Scaled dot-product attention; inputs and output are [B, T, d]."""
    is_long = min(queries.shape[1], keys.shape[1]) >= _LONG
    dtype = product_type(values, bfloat16 and is_long and torch.is_grad_enabled())
    q, k, v = (
        x.to(dtype).unflatten(-1, (heads, -1)).transpose(1, 2) for x in (queries, keys, values)
    )
    logits = torch.add(bias.to(dtype), q @ k.mT, alpha=q.shape[-1] ** -0.5)  # [B, heads, T, T]
    weights = dropout(logits.softmax(-1)) if dropout else logits.softmax(-1)
    return (weights @ v).transpose(1, 2).flatten(2).to(values.dtype)


def feed_forward(width: int, dropout: float) -> nn.Sequential:
    return nn.Sequential(
        Linear(width, width),
        nn.ReLU(),
        Dropout(dropout),
        Linear(width, width),
        Dropout(dropout),
    )


def glorot(module: nn.Module) -> None:
    """TensorFlow's default start, on which SASRec and CAR rely."""
    for name, parameter in module.named_parameters():
        if parameter.dim() == 2:
            nn.init.xavier_uniform_(parameter)
        elif name.endswith("bias"):
            nn.init.zeros_(parameter)
