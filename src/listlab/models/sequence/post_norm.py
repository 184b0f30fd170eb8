"""The parts of BERT's encoder, which BERT4Rec and BSARec share."""

from torch import Tensor, nn

from listlab.config.settings import AttentionSettings
from listlab.nn.attention import attend
from listlab.nn.layers import Dropout, Linear, table, take

START_SD = 0.02


def linear(inputs: int, outputs: int) -> nn.Linear:
    layer = Linear(inputs, outputs)
    nn.init.normal_(layer.weight, std=START_SD)
    nn.init.zeros_(layer.bias)
    return layer


class Residual(nn.Module):
    """LayerNorm(x + Dropout(change))"""

    def __init__(self, width: int, dropout: float) -> None:
        super().__init__()
        self.norm, self.dropout = nn.LayerNorm(width), Dropout(dropout)

    def forward(self, x: Tensor, change: Tensor) -> Tensor:
        return self.norm(x + self.dropout(change))


class Embedding(nn.Module):
    def __init__(self, n_tokens: int, length: int, width: int, dropout: float) -> None:
        super().__init__()
        self.tokens = table(n_tokens, width, START_SD)
        self.positions = table(length, width, START_SD)
        self.norm, self.dropout = nn.LayerNorm(width), Dropout(dropout)

    def forward(self, tokens: Tensor) -> Tensor:
        """[B, T, width]. Positions count from the right."""
        x = take(self.tokens, tokens.clamp(min=0)) + self.positions[-tokens.shape[1] :]
        return self.dropout(self.norm(x))


class SelfAttention(nn.Module):
    def __init__(self, settings: AttentionSettings) -> None:
        super().__init__()
        width, self.heads, self.allows_bfloat16 = settings.width, settings.heads, settings.bfloat16
        self.residual = Residual(width, settings.dropout)
        self.query, self.key, self.value, self.output = (linear(width, width) for _ in range(4))

    def forward(self, asking: Tensor, x: Tensor, bias: Tensor) -> Tensor:
        """`asking` [B, Q, width] is those positions of `x` whose outputs are needed."""
        inputs = self.query(asking), self.key(x), self.value(x)
        read = attend(*inputs, bias, self.heads, self.residual.dropout, self.allows_bfloat16)
        return self.residual(asking, self.output(read))


class FeedForward(nn.Module):
    def __init__(self, width: int, dropout: float) -> None:
        super().__init__()
        self.inner, self.outer = linear(width, 4 * width), linear(4 * width, width)
        self.residual = Residual(width, dropout)

    def forward(self, x: Tensor) -> Tensor:
        return self.residual(x, self.outer(nn.functional.gelu(self.inner(x))))
