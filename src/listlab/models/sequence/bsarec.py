"""BSARec (Shin, Choi, Wi and Park): self-attention beside a filter of the list's frequencies.

    filtered = low(x) + beta (x - low(x)),  where low keeps the lowest Fourier frequencies
    block(x) = FFN(alpha LayerNorm(x + filtered) + (1 - alpha) attention(x))

The filter reads both ways, so each prefix of a list is a sequence of its own, as in the authors'
code. Padding is zero here and not a learned vector, so that it need not be computed.
"""

import torch
from torch import Tensor, nn

from listlab.data.lists import PAD
from listlab.models.base import TrainingData
from listlab.models.sequence.post_norm import Embedding, FeedForward, Residual, SelfAttention
from listlab.models.sequence.settings import BsarecSettings
from listlab.models.sequence.softmax_model import SoftmaxModel
from listlab.nn.attention import causal_bias
from listlab.training.sampling import PrefixSampler, SequenceBatch
from listlab.training.softmax import Barred


def low_pass(length: int, frequencies: int) -> Tensor:
    """The filter as a [length, length] matrix, of which a short list needs only a corner."""
    return torch.fft.irfft(torch.fft.rfft(torch.eye(length))[:, :frequencies], length)


class Block(nn.Module):
    def __init__(self, settings: BsarecSettings) -> None:
        super().__init__()
        width, dropout, self.alpha = settings.width, settings.dropout, settings.alpha
        self.root_beta = nn.Parameter(torch.randn(width))
        self.residual = Residual(width, dropout)
        self.attention = SelfAttention(settings)
        self.feed_forward = FeedForward(width, dropout)

    def forward(self, x: Tensor, bias: Tensor, low: Tensor, outputs: int) -> Tensor:
        """The last `outputs` positions, from `x` [B, T, width]."""
        asking = x[:, -outputs:]
        smooth = torch.bmm(low[-outputs:, -x.shape[1] :].expand(len(x), -1, -1), x)
        filtered = self.residual(asking, torch.lerp(smooth, asking, self.root_beta**2))
        attended = self.attention(asking, x, bias[:, :, -outputs:])
        return self.feed_forward(torch.lerp(attended, filtered, self.alpha))


class BSARec(SoftmaxModel[BsarecSettings]):
    low: Tensor

    def __init__(self, settings: BsarecSettings, data: TrainingData) -> None:
        super().__init__(settings, data)
        length = settings.max_length
        self.embedding = Embedding(self.n_items, length, settings.width, settings.dropout)
        self.blocks = nn.ModuleList(Block(settings) for _ in range(settings.blocks))
        self.register_buffer("low", low_pass(length, settings.frequencies), persistent=False)
        self.sampler = PrefixSampler(data.lists, length, settings.whole_lists)

    def encode(self, users: Tensor, items: Tensor) -> Tensor:
        """[B, 1, width]: the last position alone."""
        real = items != PAD
        x, bias = self.embedding(items), causal_bias(real)
        for block in self.blocks:
            outputs = 1 if block is self.blocks[-1] else items.shape[1]
            x = block(x * real[..., None], bias, self.low, outputs)
        return x

    def loss(self, batch: SequenceBatch) -> Tensor:
        states, targets = self.encode(batch.users, batch.inputs), batch.targets[:, -1:]
        weights = torch.full_like(states[..., 0], 1 / len(states))
        # As in the authors' code, the list's own items are negatives too.
        return self.softmax(states, targets, weights, Barred(batch.inputs[:, :0]))

    def item_vectors(self) -> Tensor:
        return self.embedding.tokens
