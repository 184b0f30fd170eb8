"""Simple-HGN for recommendation (Lv et al.).

    l_ji = LeakyReLU(a_src . z_j + a_dst . z_i + a_edge . (We E_type)),   z = W dropout(h)
    h'_i = act(sum over j of softmax_j(l_ji) z_j + b)

The score is the sum of the cosines of a user and an item in every layer, plus that of a frozen,
pre-trained BPR model. The published L2 penalty is constant, and so left out.
"""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import elu, leaky_relu, softplus

from listlab.errors import UserError
from listlab.models.base import DotModel, Queries, TrainingData
from listlab.models.graph.settings import SimpleHgnSettings
from listlab.models.graph.typed_graph import TypedGraph, typed_edges
from listlab.nn.buffers import Buffers
from listlab.nn.layers import Dropout, table, take_or_zero
from listlab.nn.pairs import pair_products
from listlab.nn.unit import unit
from listlab.ops.tensors import inner_products
from listlab.training.sampling import TripleSampler
from listlab.training.trainer import GradientModel


def _xavier(rows: int, columns: int) -> nn.Parameter:
    return table(rows, columns, (4 / (rows + columns)) ** 0.5)


class Layer(nn.Module):
    def __init__(
        self, inputs: int, outputs: int, n_types: int, first: bool, settings: SimpleHgnSettings
    ) -> None:
        super().__init__()
        self.settings = settings
        self.dropout = Dropout(settings.dropout)
        self.weight, self.bias = _xavier(inputs, outputs), nn.Parameter(torch.zeros(outputs))
        self.node_attention = table(2, outputs, (2 / outputs) ** 0.5)  # source, destination
        self.types, self.type_weight = (
            table(n_types, settings.edge_width, 1),
            _xavier(settings.edge_width, settings.edge_width),
        )
        self.type_attention = nn.Parameter(
            torch.randn(settings.edge_width) * (2 / settings.edge_width) ** 0.5
        )
        self.residual: nn.Module | None = None
        if settings.node_residual and not first:
            self.residual = (
                nn.Identity() if inputs == outputs else nn.Linear(inputs, outputs, bias=False)
            )

    def forward(
        self, h: Tensor, graph: TypedGraph, previous: Tensor | None
    ) -> tuple[Tensor, Tensor]:
        """The new vectors before their activation, and the weight of each edge."""
        x = self.dropout(h)
        z = inner_products(x, self.weight.T)
        source, destination = self.node_attention @ z.T
        logits = source.gather(0, graph.sources) + destination.gather(0, graph.destinations)
        if self.settings.edge_types:
            logits = logits + (self.types @ self.type_weight @ self.type_attention).gather(
                0, graph.types
            )
        weights = graph.softmax(leaky_relu(logits, 0.01))
        if previous is not None and self.settings.edge_residual:
            weights = torch.lerp(weights, previous.detach(), self.settings.edge_residual)
        h = graph.aggregate(weights, z) + self.bias
        return (h if self.residual is None else h + self.residual(x)), weights


def _shuffled(triples: np.ndarray, n_items: int) -> np.ndarray:
    """The same graph with the items' places exchanged, so that it says nothing about them."""
    entities = np.arange(max(n_items, triples[:, [0, 2]].max() + 1))
    entities[:n_items] = np.random.default_rng(0).permutation(n_items)
    return np.stack([entities[triples[:, 0]], triples[:, 1], entities[triples[:, 2]]], 1)


class SimpleHGN(GradientModel[SimpleHgnSettings], DotModel[SimpleHgnSettings]):
    def __init__(self, settings: SimpleHgnSettings, data: TrainingData) -> None:
        super().__init__(settings, data)
        triples = data.arrays["triples"]
        self.graph = TypedGraph(
            typed_edges(
                data.lists,
                _shuffled(triples, self.n_items) if settings.shuffle_triples else triples,
            )
        )
        self.embeddings = _xavier(self.graph.n_nodes, settings.width)
        self.layers = nn.ModuleList(
            Layer(*widths, self.graph.n_types, number == 0, settings)
            for number, widths in enumerate(pairwise((settings.width, *settings.layers)))
        )
        self.frozen = Buffers()
        self.frozen.keep(vectors=self._pretrained())
        self.sampler = TripleSampler(data.lists)

    @torch.no_grad()
    def _pretrained(self) -> np.ndarray:
        """m: [lists + items, width]."""
        lists, name = self.data.lists, self.settings.pretrained
        if name is None:
            return np.zeros((lists.n_lists + self.n_items, 0), np.float32)
        parent = self.data.parents[name]
        if not isinstance(parent, DotModel):
            raise UserError(
                f"Simple-HGN's 'pretrained' model '{name}' has no embeddings; name one such as bpr "
                "or ials."
            )
        chunks = np.array_split(np.arange(lists.n_lists), lists.n_lists // 4096 + 1)
        queries = [
            parent.query_vectors(Queries.of(lists, chunk).to(parent.device)) for chunk in chunks
        ]
        return (
            torch.cat([*queries, parent.item_vectors()]).cpu().numpy()
            * self.settings.pretrained_weight**0.5
        )

    def blocks(self) -> list[Tensor]:
        """The parts of f, the frozen one last; each is [lists + items, its width]."""
        outputs: list[Tensor] = [self.embeddings]
        weights = None
        for layer in self.layers:
            h, weights = layer(outputs[-1], self.graph, weights)
            outputs.append(h if layer is self.layers[-1] else elu(h))
        outputs = [h[: self.data.lists.n_lists + self.n_items] for h in outputs]
        learned = [unit(h) for h in outputs] if self.settings.normalise else outputs
        return [*learned, self.frozen.get_buffer("vectors")]

    def batches(self) -> Iterator[tuple[Tensor, Tensor]]:
        return self.sampler(self.settings.batch_size, self.settings.max_steps)

    def loss(self, batch: tuple[Tensor, Tensor]) -> Tensor:
        n = self.data.lists.n_lists
        scores = [pair_products(f[:n], f[n:], *batch) for f in self.blocks()]
        return softplus(torch.stack(scores).sum(0).diff()).mean()

    def prepare(self) -> None:
        self._vectors = torch.cat(self.blocks(), 1)
        super().prepare()

    def query_vectors(self, queries: Queries) -> Tensor:
        return take_or_zero(self._vectors, queries.lists)

    def item_vectors(self) -> Tensor:
        return self._vectors[self.data.lists.n_lists :]
