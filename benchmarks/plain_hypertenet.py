"""HyperTeNet computed the straightforward way, as a yardstick for the fast path.

It follows the published computation in what costs time: every step passes messages edge by edge
over all three graphs, every list is padded to 200, and graphs and encoder run again for each
negative. Depth and width are those that listlab is timed with: two convolutions and two blocks, 48
wide. An epoch is extrapolated from a few steps.
"""

import math
import statistics
from collections.abc import Callable
from itertools import pairwise
from pathlib import Path

import numpy as np
import torch
from common import THREADS, Figures, serve, timed
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy, pad

from listlab import storage
from listlab.store.splits import load_split

WIDTHS, LENGTH = (48, 48, 48), 200
GRAPH_BATCH, SEQUENCE_BATCH, GRAPH_NEGATIVES, SEQUENCE_NEGATIVES = 2048, 256, 5, 2


class Convolutions(nn.Module):
    def __init__(self, neighbours: np.ndarray) -> None:
        super().__init__()
        nodes = torch.arange(len(neighbours))
        self.sources = torch.cat([torch.tensor(neighbours).long().clamp(min=0).flatten(), nodes])
        self.targets = torch.cat([nodes.repeat_interleave(neighbours.shape[1]), nodes])
        scale = self.targets.bincount() ** -0.5
        self.weights = (scale[self.sources] * scale[self.targets])[:, None]
        self.table = nn.Parameter(torch.randn(len(nodes), WIDTHS[0]) * 0.1)
        self.layers = nn.ModuleList(nn.Linear(*shape) for shape in pairwise(WIDTHS))

    def forward(self) -> Tensor:
        x: Tensor = self.table
        for layer in self.layers:
            x = layer(x)
            x = torch.zeros_like(x).index_add(
                0, self.targets, x.index_select(0, self.sources) * self.weights
            )
            x = x.relu() if layer is self.layers[0] else x
        return x


class Plain(nn.Module):
    def __init__(self, graphs: dict[str, np.ndarray]) -> None:
        super().__init__()
        width = WIDTHS[-1]
        self.views = nn.ModuleList(
            Convolutions(graphs[f"{kind}.neighbours"]) for kind in ("users", "items", "lists")
        )
        self.attention, self.link = (
            nn.MultiheadAttention(width, 1, batch_first=True),
            nn.Linear(width, 1),
        )
        self.positions = nn.Parameter(torch.zeros(LENGTH, width))
        self.encoder = nn.TransformerEncoder(
            nn.TransformerEncoderLayer(width, 1, width, 0.3, batch_first=True),
            2,
            enable_nested_tensor=False,
        )

    def hyperedges(self, *triples: Tensor) -> Tensor:
        p, q, t = (view()[rows] for view, rows in zip(self.views, triples, strict=True))
        nodes = torch.stack([p, q, t], 1)
        dynamic = self.attention(nodes, nodes, nodes)[0].tanh()
        return ((p * q + q * t).sum(1).sigmoid() + self.link(dynamic).sigmoid().mean((1, 2))) / 2

    def next_items(
        self, users: Tensor, lists: Tensor, history: Tensor, candidates: Tensor
    ) -> Tensor:
        p, q, t = (view() for view in self.views)
        context = (p[users] + t[lists])[:, None]
        states = self.encoder(
            q[history] + context + self.positions,
            nn.Transformer.generate_square_subsequent_mask(LENGTH),
        )
        return ((states + context) * q[candidates]).sum(-1).sigmoid()


def epoch(dataset: str, steps: int) -> Figures:
    lists = load_split(Path("results/data", dataset)).rows("train")
    model = Plain(storage.read_arrays(Path("results/graphs", dataset, "skipgram/k50.safetensors")))
    owners, optimiser = torch.tensor(lists.owners), torch.optim.Adam(model.parameters())

    # A graph-phase batch is 2,048 examples, negatives included.
    def graph_loss() -> Tensor:
        chosen = torch.randint(lists.n_lists, (GRAPH_BATCH,))
        labels = (torch.arange(GRAPH_BATCH) % (1 + GRAPH_NEGATIVES) == 0).float()
        return binary_cross_entropy(
            model.hyperedges(owners[chosen], torch.randint(lists.n_items, (GRAPH_BATCH,)), chosen),
            labels,
        )

    def sequence_loss() -> Tensor:
        chosen = torch.randint(lists.n_lists, (SEQUENCE_BATCH,))
        items = pad(torch.tensor(lists.padded(chosen.numpy())).clamp(min=0), (LENGTH, 0))[
            :, -LENGTH - 1 :
        ]
        candidates = [
            items[:, 1:],
            *torch.randint(lists.n_items, (SEQUENCE_NEGATIVES, SEQUENCE_BATCH, LENGTH)),
        ]
        scores = torch.stack(
            [model.next_items(owners[chosen], chosen, items[:, :-1], one) for one in candidates]
        )
        return binary_cross_entropy(
            scores, (torch.arange(len(scores)) == 0).float()[:, None, None].expand_as(scores)
        )

    def step_seconds(loss: Callable[[], Tensor]) -> float:
        times = [
            timed(lambda: (optimiser.zero_grad(), loss().backward(), optimiser.step()))
            for _ in range(1 + steps)
        ]
        return statistics.median(times[1:])

    graph_steps = math.ceil(len(lists.items) * (1 + GRAPH_NEGATIVES) / GRAPH_BATCH)
    return {
        "seconds": graph_steps * step_seconds(graph_loss)
        + math.ceil(lists.n_lists / SEQUENCE_BATCH) * step_seconds(sequence_loss)
    }


if __name__ == "__main__":
    torch.set_num_threads(THREADS)
    serve(epoch)
