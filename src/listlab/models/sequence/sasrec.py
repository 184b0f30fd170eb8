"""Self-attentive sequential recommendation (Kang and McAuley), as the authors' code has it.

That differs from a stock transformer: only the queries are normalised, each residual is added
to the normalised input, attention weights are dropped, and there is no output projection.
"""

from torch import Tensor, nn

from listlab.data.lists import PAD
from listlab.models.base import TrainingData
from listlab.models.sequence.next_item import NextItemModel, layer_norm
from listlab.models.sequence.settings import SasrecSettings
from listlab.nn.attention import attend, causal_bias, feed_forward, glorot
from listlab.nn.layers import Dropout, Linear, pointwise_loss


class Block(nn.Module):
    def __init__(self, settings: SasrecSettings) -> None:
        super().__init__()
        self.heads, self.allows_bfloat16 = settings.heads, settings.bfloat16
        self.query, self.key, self.value = (
            Linear(settings.width, settings.width) for _ in range(3)
        )
        self.query_norm, self.middle_norm = layer_norm(settings.width), layer_norm(settings.width)
        self.dropout = Dropout(settings.dropout)
        self.feed_forward = feed_forward(settings.width, settings.dropout)

    def forward(self, x: Tensor, bias: Tensor) -> Tensor:
        n = self.query_norm(x)
        inputs = self.query(n), self.key(x), self.value(x)
        y = self.middle_norm(
            n + attend(*inputs, bias, self.heads, self.dropout, self.allows_bfloat16)
        )
        return y + self.feed_forward(y)


class SASRec(NextItemModel[SasrecSettings]):
    def __init__(self, settings: SasrecSettings, data: TrainingData) -> None:
        super().__init__(settings, data)
        self.blocks = nn.ModuleList(Block(settings) for _ in range(settings.blocks))
        self.norm = layer_norm(settings.width)
        glorot(self)

    def encode(self, users: Tensor, items: Tensor) -> Tensor:
        x, bias = self.embed(items), causal_bias(items != PAD)
        for block in self.blocks:
            x = block(x, bias)
        return self.norm(x)

    def original_loss(self, scores: Tensor) -> Tensor:
        return pointwise_loss(scores)
