"""The self-attention sequence network (equations 10 to 13)."""

import torch
from torch import Tensor, nn

from listlab.models.graph.settings import HyperTeNetSettings
from listlab.nn.attention import attend, causal_bias
from listlab.nn.layers import Dropout, Linear, table, take

# Attention logits differ by several units, which this lets Adam's small steps reach in time.
_GAIN = 4.0


class Block(nn.Module):
    def __init__(self, settings: HyperTeNetSettings) -> None:
        super().__init__()
        width, self.heads, self.allows_bfloat16 = settings.width, settings.heads, settings.bfloat16
        self.query, self.key, self.value, self.inner, self.outer = (
            Linear(width, width) for _ in range(5)
        )
        self.attention_norm, self.forward_norm = nn.LayerNorm(width), nn.LayerNorm(width)
        self.dropout = Dropout(settings.dropout)

    def forward(self, x: Tensor, bias: Tensor) -> Tensor:
        n = self.attention_norm(x)
        inputs = self.query(n), self.key(n), self.value(n)
        x = x + self.dropout(attend(*inputs, bias, self.heads, None, self.allows_bfloat16))
        return x + self.dropout(self.outer(self.inner(self.forward_norm(x)).relu()))


class SequenceNetwork(nn.Module):
    def __init__(self, settings: HyperTeNetSettings) -> None:
        super().__init__()
        self.is_relative = settings.positions == "relative"
        if self.is_relative:
            # [distance, head]. Each head starts with its own preference for recent items.
            slopes = torch.linspace(1, 0, settings.heads + 1)[:-1]
            distances = torch.arange(settings.max_length).log1p()
            self.positions = nn.Parameter(-distances[:, None] * slopes / _GAIN)
        else:
            self.positions = table(settings.max_length, settings.width, settings.init_sd)
        self.dropout = Dropout(settings.dropout)
        self.blocks = nn.ModuleList(Block(settings) for _ in range(settings.blocks))
        self.norm = nn.LayerNorm(settings.width) if settings.scaled_inputs else nn.Identity()

    def forward(self, combined: Tensor, real: Tensor) -> Tensor:
        """`combined` [B, T, width] is item + user + list.

        Absolute positions count from the first real item.
        """
        bias = causal_bias(real)
        if self.is_relative:
            steps = torch.arange(real.shape[1], device=real.device)
            by_distance = take(self.positions, (steps[:, None] - steps).clamp(min=0))
            bias = torch.add(bias, by_distance.permute(2, 0, 1), alpha=_GAIN)
        else:
            combined = combined + take(self.positions, (real.cumsum(1) - 1).clamp(min=0))
        x = self.dropout(combined)
        for block in self.blocks:
            x = block(x, bias)
        return self.norm(x)
