"""The hyperedge scorer (equations 4 to 7)."""

import torch
from torch import Tensor, nn

from listlab.nn.layers import Linear, dot


def tanh(x: Tensor) -> Tensor:
    """Through the sigmoid, whose CPU kernel is several times faster."""
    return (2 * x).sigmoid().mul(2).sub_(1)


class Hyperedges(nn.Module):
    def __init__(self, width: int, hyper_width: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.static, self.query, self.key, self.value = (
            Linear(width, heads * hyper_width, bias=False) for _ in range(4)
        )
        self.output = Linear(heads * hyper_width, 1)

    def forward(self, nodes: list[Tensor]) -> list[Tensor]:
        """The logit of o_j for each of the three nodes: [B, C].

        A node is [B, C, width], or [B, 1, width] where a positive and its negatives share it,
        and is then projected only once.
        """
        queries, keys, values = (
            [layer(node).unflatten(-1, (self.heads, -1)) for node in nodes]
            for layer in (self.query, self.key, self.value)
        )
        logits = []
        for j, node in enumerate(nodes):
            energies = torch.broadcast_tensors(*(dot(queries[j], key) for key in keys))
            shares = torch.stack(energies).softmax(0)[..., None].unbind()  # each [B, C, heads, 1]
            # A node's own share counts in the softmax, but not in the sum.
            first, second = (k for k in range(3) if k != j)
            dynamic = tanh(
                torch.addcmul(shares[first] * values[first], shares[second], values[second])
            ).flatten(-2)
            gap = dynamic - tanh(self.static(node))
            logits.append((gap * gap) @ self.output.weight[0] + self.output.bias)
        return logits
