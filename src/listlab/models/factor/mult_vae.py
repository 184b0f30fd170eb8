"""Mult-VAE (Liang, Krishnan, Hoffman and Jebara): a variational autoencoder of a list's item set x.

    mu, log sigma^2 = encoder(Dropout(x / |x|)),  z = mu + sigma noise,  f = decoder(z)
    loss = -sum over i in x of log softmax(f)_i + beta KL(N(mu, sigma^2) || N(0, 1))

Each half has one tanh layer. Beta rises linearly from 0, and scoring takes z = mu.
"""

from collections.abc import Iterator

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor, nn
from torch.nn.functional import embedding_bag, pad

from listlab.models.base import DotModel, Queries, TrainingData
from listlab.models.factor.settings import MultVaeSettings
from listlab.nn.attention import glorot
from listlab.nn.layers import Dropout, Linear
from listlab.ops.tensors import inner_products, product_type
from listlab.training.sampling import batch_length
from listlab.training.trainer import GradientModel


class MultVAE(GradientModel[MultVaeSettings], DotModel[MultVaeSettings]):
    steps: Tensor

    def __init__(self, settings: MultVaeSettings, data: TrainingData) -> None:
        super().__init__(settings, data)
        hidden = settings.hidden
        self.inputs = nn.Parameter(torch.empty(self.n_items, hidden))
        self.input_bias = nn.Parameter(torch.empty(hidden))
        self.encoder = Linear(hidden, 2 * settings.width)
        self.decoder = Linear(settings.width, hidden)
        self.outputs = Linear(hidden, self.n_items)
        self.dropout = Dropout(settings.dropout)
        self.register_buffer("steps", torch.zeros(1, dtype=torch.int64))
        glorot(self)

    def _cells(self, sets: sp.csr_array) -> list[Tensor]:
        """Where each set starts, and each entry's row, item and value in x / |x|."""
        sizes = np.diff(sets.indptr)
        rows = np.repeat(np.arange(len(sizes)), sizes)
        parts = sets.indptr[:-1].astype(int), rows, sets.indices.astype(int), sizes[rows] ** -0.5
        return [torch.from_numpy(part).to(self.device) for part in parts]

    def encode(self, starts: Tensor, items: Tensor, values: Tensor) -> tuple[Tensor, ...]:
        """mu and log sigma^2, each [B, width]."""
        values = self.dropout(values.to(self.inputs.dtype))
        summed = embedding_bag(items, self.inputs, starts, mode="sum", per_sample_weights=values)
        return self.encoder((summed + self.input_bias).tanh()).chunk(2, 1)

    def batches(self) -> Iterator[sp.csr_array]:
        lists, settings = self.data.lists, self.settings
        usable = np.flatnonzero(lists.lengths)
        order = usable[torch.randperm(len(usable)).numpy()]
        size = batch_length(len(order), settings.batch_size, settings.max_steps)
        for start in range(0, len(order), size):
            yield lists.matrix[order[start : start + size]]

    def loss(self, batch: sp.csr_array) -> Tensor:
        starts, rows, items, values = self._cells(batch)
        mean, log_variance = self.encode(starts, items, values)
        hidden = self.decoder(mean + torch.randn_like(mean) * (log_variance / 2).exp()).tanh()
        dtype = product_type(hidden, self.settings.bfloat16)
        scores = inner_products(
            *(one.to(dtype) for one in (hidden, self.outputs.weight, self.outputs.bias))
        )
        likelihood = scores.to(hidden.dtype).log_softmax(1)[rows, items].sum()
        divergence = (mean.square() + log_variance.exp() - log_variance - 1).sum() / 2
        self.steps += 1
        beta = self.settings.beta * (self.steps[0] / self.settings.anneal_steps).clamp(max=1)
        return (beta * divergence - likelihood) / len(starts)

    def query_vectors(self, queries: Queries) -> Tensor:
        starts, _, items, values = self._cells(queries.bag(self.n_items))
        return pad(self.decoder(self.encode(starts, items, values)[0]).tanh(), (0, 1), value=1)

    def item_vectors(self) -> Tensor:
        return torch.column_stack([self.outputs.weight, self.outputs.bias])
